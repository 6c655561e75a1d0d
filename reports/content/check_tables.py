"""The tables of how one case was judged: each run of the sampler, and each check."""

from collections.abc import Sequence

from conjcheck.reports.content import terms
from conjcheck.reports.content.checklist.items import faults_among
from conjcheck.reports.content.table import Cell, Table
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check, Run
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import number

# The kinds of check of which each parameter has its own, and how many of those a table lists.
_PER_PARAMETER_KINDS = ("moment", "distribution", "invariance", "predictive", "rank")
_MOST_PER_PARAMETER = 100
_OUTCOME_ORDER = (Verdict.DISAGREE, Verdict.INCONCLUSIVE, "skipped", Verdict.AGREE)


def outcome_of(case: CaseRecord, run: Run) -> tuple[Verdict, str]:
    """Returns a run's verdict and reason. The last run's are the case's, which also rest on the density and control."""
    if run is case.runs[-1] and case.verdict:
        return case.verdict, case.reason
    return run.verdict, run.reason


def length_of(run: Run) -> str:
    text = f"{run.chains} × {run.draws:,}"
    return f"{text}, cautious" if run.careful else text


def runs(case: CaseRecord) -> Table | None:
    """Returns a row for each run, if there were several."""
    if len(case.runs) < 2:
        return None
    rows = []
    for position, run in enumerate(case.runs, 1):
        verdict, reason = outcome_of(case, run)
        rows.append([f"Run {position}", Cell(verdict, tone=verdict), length_of(run), reason])
    note = f"The verdict, the estimates, the figures and the checks are those of run {len(rows)}."
    return Table("Runs", ["Run", "Outcome", "Draws", "Finding"], rows, note)


def _listed_checks(checks: Sequence[Check]) -> list[Check]:
    """Returns the checks to list, the worst first. Only the tests on single parameters are ever cut short."""
    listed = []
    per_parameter = 0
    for check in sorted(checks, key=lambda check: (_OUTCOME_ORDER.index(check.outcome), -abs(check.z or 0))):
        if check.kind in _PER_PARAMETER_KINDS and check.outcome != "skipped":
            per_parameter += 1
            if per_parameter > _MOST_PER_PARAMETER:
                continue
        listed.append(check)
    return listed


def _number_or_blank(value: float | None) -> str:
    return "" if value is None else number(value, digits=4)


def _check_row(check: Check) -> list[str]:
    return [
        check.kind,
        check.quantity,
        f"{check.statistic}: {check.detail}" if check.detail else check.statistic,
        Cell(check.outcome, tone=None if check.outcome == "skipped" else check.outcome),
        "" if check.z is None else f"{check.z:+z.1f}",
        _number_or_blank(check.adjusted_p),
        _number_or_blank(check.value),
        _number_or_blank(check.tolerance),
    ]


def faults(case: CaseRecord) -> Table | None:
    """Returns a row for each check that failed or is in doubt."""
    return _table("Checks that did not pass", faults_among(case.checks))


def others(case: CaseRecord) -> Table | None:
    """Returns a row for each check that passed or was skipped."""
    checks = [check for check in case.checks if check.outcome in (Verdict.AGREE, "skipped")]
    return _table("Checks that passed or were skipped", checks)


def _table(title: str, checks: Sequence[Check]) -> Table | None:
    listed = _listed_checks(checks)
    if not listed:
        return None
    if len(listed) < len(checks):
        title += f" ({len(listed)} of {len(checks):,}; checks.csv has all)"
    else:
        title += f" ({len(listed)})"
    used_terms = ["z", "adjusted_p", "value"]
    for check in listed:
        used_terms += [terms.of_check(check), check.outcome]
        if check.kind in ("predictive", "invariance"):
            used_terms.append(check.kind)
    header = ["Kind", "Quantity", "Statistic", "Outcome", "z", "Adjusted p", "Value", "Limit"]
    rows = [_check_row(check) for check in listed]
    return Table(title, header, rows, terms.explain(used_terms, terms.OF_CHECKS))
