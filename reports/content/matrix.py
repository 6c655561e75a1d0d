"""Samplers side by side: targets by samplers, once for the first runs and once for the careful second runs."""

from collections.abc import Callable, Sequence

from conjcheck.reports.content.check_tables import outcome_of
from conjcheck.reports.content.table import Cell, Table
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import LargestError, Run
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import number, plural

_TERMS = (
    "An error is the largest in any parameter, {scale}; it is positive where the draws are too high or too wide, and "
    "includes Monte Carlo error. ESS is the fewest independent draws that any mean or spread is worth, and says "
    "nothing of bias. Seconds are CPU time, with tuning and without compiling. Gradients are those of the kept draws."
)
_OWN_SCALE = "against its own posterior sd"
# Older files have errors on this scale alone.
_NORMAL_SCALE = "after mapping its exact posterior to a standard normal"


def _error(named: LargestError | None, of_scores: float | None, form: str) -> str:
    size = named.size if named else of_scores
    return "–" if size is None else form.format(size) + (f" in {named.quantity}" if named else "")


def _rate(ess: float | None, cost: float | None) -> str:
    return number(ess / cost, digits=2) if ess and cost else "–"


_MEASURES: dict[str, Callable[[Run], str]] = {
    "error in a mean": lambda run: _error(run.largest_errors.get("mean"), run.mean_error, "{:+z.2f} sd"),
    "error in an sd": lambda run: _error(run.largest_errors.get("spread"), run.sd_error, "{:+z.0%}"),
    "ESS a second": lambda run: _rate(run.ess, run.seconds),
    "ESS a gradient": lambda run: _rate(run.ess, run.gradients),
}


def _first(case: CaseRecord) -> Run | None:
    return case.runs[0] if case.runs else None


def _careful(case: CaseRecord) -> Run | None:
    return case.runs[-1] if case.runs and case.runs[-1].careful else None


def _column(position: int, case: CaseRecord, run: Run | None) -> list[str]:
    if run is None:
        return [Cell("no draws", tone=case.verdict, case=position), *["–"] * len(_MEASURES)]
    verdict, _ = outcome_of(case, run)
    return [Cell(verdict, tone=verdict, case=position), *(measure(run) for measure in _MEASURES.values())]


def _matrix(title: str, samplers: Sequence[str], columns: dict[tuple[str, str], list[str]], note: str) -> Table:
    rows: list[list[str]] = []
    for target in dict.fromkeys(target for target, _ in columns):
        found = [columns.get((target, sampler), [""] * (1 + len(_MEASURES))) for sampler in samplers]
        for measure, *cells in zip(["verdict", *_MEASURES], *found, strict=True):
            if set(cells) - {"", "–"}:
                rows.append([target * (measure == "verdict"), measure, *cells])
    return Table(title, ["Target", "Measure", *samplers], rows, note, whole=True, is_matrix=True)


def matrices(cases: Sequence[CaseRecord]) -> list[Table]:
    entered = {(c.contest.target, c.contest.sampler): (i, c) for i, c in enumerate(cases) if c.contest}
    if not entered:
        return []
    samplers = list(dict.fromkeys(sampler for _, sampler in entered))
    first = {key: _column(i, case, _first(case)) for key, (i, case) in entered.items()}
    careful = {key: _column(i, case, run) for key, (i, case) in entered.items() if (run := _careful(case))}
    scale = _OWN_SCALE if any(run.largest_errors for case in cases for run in case.runs) else _NORMAL_SCALE
    tables = [_matrix("First run, with the usual settings", samplers, first, _TERMS.format(scale=scale))]
    if careful:
        note = (
            "Only where the first run did not agree: longer, and with more cautious settings. It decides the case, "
            "and is the run that the sentences quote."
        )
        tables.append(_matrix("Careful second run", samplers, careful, note))
    return tables


def tally(cases: Sequence[CaseRecord]) -> list[str]:
    """A sentence on how often each sampler agreed, if they were set side by side."""
    by_sampler: dict[str, list[CaseRecord]] = {}
    for case in cases:
        if case.contest:
            by_sampler.setdefault(case.contest.sampler, []).append(case)
    sentences = []
    for sampler, own in by_sampler.items():
        agreed = [case for case in own if case.verdict == Verdict.AGREE]
        at_once = sum(not _careful(case) for case in agreed)
        later = f"; after a careful second run, on {len(agreed):,}" * (at_once < len(agreed))
        sentences.append(f"In its first run {sampler} agrees on {at_once:,} of {plural(len(own), 'target')}{later}.")
    return sentences
