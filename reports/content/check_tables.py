"""How one case was judged: each run of the sampler, and each check."""

from conjcheck.reports.content import terms
from conjcheck.reports.content.table import Cell, Table
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Run
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import number

_MOST_TESTS = 100
# The kinds of which each parameter has its own.
_TESTS = ("moment", "distribution", "invariance", "predictive", "rank")
_URGENCY = {Verdict.DISAGREE: 0, Verdict.INCONCLUSIVE: 1, "skipped": 2}


def outcome_of(case: CaseRecord, run: Run) -> tuple[Verdict, str]:
    """The last run's is the case's, which also rests on the density and the control."""
    return (case.verdict, case.reason) if run is case.runs[-1] and case.verdict else (run.verdict, run.reason)


def runs(case: CaseRecord) -> Table | None:
    if len(case.runs) < 2:
        return None
    rows = []
    for position, run in enumerate(case.runs, 1):
        verdict, reason = outcome_of(case, run)
        draws = f"{run.chains} × {run.draws:,}" + ", more cautious" * run.careful
        rows.append([f"Run {position}", Cell(verdict, tone=verdict), draws, reason])
    note = f"The verdict, the estimates, the figures and the checks are those of run {len(rows)}."
    return Table("Runs", ["Run", "Outcome", "Draws", "Finding"], rows, note)


def checks(case: CaseRecord) -> Table | None:
    """The worst come first. Only the tests on single parameters are ever cut short."""
    ordered, tests = [], 0
    for check in sorted(case.checks, key=lambda check: _URGENCY.get(check.outcome, 3)):
        is_test = check.kind in _TESTS and check.outcome != "skipped"
        tests += is_test
        if not is_test or tests <= _MOST_TESTS:
            ordered.append(check)
    rows = [
        [
            check.kind,
            check.quantity,
            check.statistic + (f": {check.detail}" if check.detail else ""),
            Cell(check.outcome, tone=None if check.outcome == "skipped" else check.outcome),
            "" if check.z is None else f"{check.z:+z.1f}",
            *(
                "" if value is None else number(value, digits=4)
                for value in (check.adjusted_p, check.value, check.tolerance)
            ),
        ]
        for check in ordered
    ]
    is_cut = len(rows) < len(case.checks)
    title = f"Checks ({len(rows)}{f' of {len(case.checks):,}; checks.csv has all' * is_cut})"
    header = ["Kind", "Quantity", "Statistic", "Outcome", "z", "Adjusted p", "Value", "Limit"]
    used = [*header, *(terms.of_check(check) for check in ordered), *(check.outcome for check in ordered)]
    used += [check.kind for check in ordered if check.kind in ("predictive", "invariance")]
    return Table(title, header, rows, terms.explain(used, terms.OF_CHECKS)) if rows else None
