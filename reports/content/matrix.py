"""Samplers side by side: targets by samplers, once for the first runs and once for the last."""

from collections.abc import Sequence

from conjcheck.reports.content.check_tables import length_of, outcome_of
from conjcheck.reports.content.checklist.draws import telling_faults
from conjcheck.reports.content.checklist.items import faults_among
from conjcheck.reports.content.table import MISSING, Cell, Table
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import LargestError, Run
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import number, plural

# The rows that each target has, in the order of `_cells`.
_MEASURES = (
    "verdict",
    "first check not passed",
    "run",
    "error in a mean",
    "error in an sd",
    "ESS a second",
    "ESS a gradient",
)
_FIRST_NOTE = (
    "An error is the largest in any parameter, {scale}; it is positive where the draws are too high or too wide, and "
    "includes Monte Carlo error. ESS is the fewest independent draws that any mean or spread is worth, and says "
    "nothing of bias. Seconds are CPU time, with tuning and without compiling. Gradients are those of the kept draws."
)
_LAST_NOTE = (
    "Only where the first run did not settle the case. A cautious run has more careful settings. The last run decides "
    "the case, and is the one that the sentences quote."
)
_PARAMETER_SCALE = "against its own posterior sd"
# Where no parameter has an sd to measure an error by, as under heavy tails.
_NORMAL_SCALE = "after mapping its exact posterior to a standard normal"

# A cell for each measure, by target and sampler.
type CellsByPair = dict[tuple[str, str], list[str]]


def _error_cell(largest: LargestError | None, of_normal_scores: float | None, template: str) -> str:
    """Returns the largest error and the parameter that has it, or else the error of the normal scores."""
    if largest is None:
        return MISSING if of_normal_scores is None else template.format(of_normal_scores)
    if largest.size is None:
        return MISSING
    return f"{template.format(largest.size)} in {largest.quantity}"


def _efficiency_cell(ess: float | None, cost: float | None) -> str:
    return number(ess / cost, digits=2) if ess and cost else MISSING


def _fault_cell(case: CaseRecord, run: Run) -> str:
    """Returns the check that best shows why a run does not agree."""
    verdict, _ = outcome_of(case, run)
    checks = case.checks if run is case.runs[-1] else run.checks
    faults = telling_faults(checks) or faults_among(checks)
    if verdict == Verdict.AGREE or not faults:
        return MISSING
    return f"{faults[0].statistic} of {faults[0].quantity}"


def _cells(position: int, case: CaseRecord, run: Run | None) -> list[str]:
    """Returns a cell for each measure of one run. The first links to the case at `position`."""
    if run is None:
        return [Cell("no draws", tone=case.verdict, case=position)] + [MISSING] * (len(_MEASURES) - 1)
    verdict, _ = outcome_of(case, run)
    return [
        Cell(verdict, tone=verdict, case=position),
        _fault_cell(case, run),
        f"no. {case.runs.index(run) + 1}: {length_of(run)}",
        _error_cell(run.largest_errors.get("mean"), run.mean_error, "{:+z.2f} sd"),
        _error_cell(run.largest_errors.get("spread"), run.sd_error, "{:+z.0%}"),
        _efficiency_cell(run.ess, run.seconds),
        _efficiency_cell(run.ess, run.gradients),
    ]


def _matrix(title: str, samplers: Sequence[str], cells_by_pair: CellsByPair, note: str) -> Table:
    """Returns a column for each sampler, and for each target a row for each measure that some sampler has."""
    blanks = [""] * len(_MEASURES)
    rows = []
    for target in dict.fromkeys(target for target, _ in cells_by_pair):
        columns = [cells_by_pair.get((target, sampler), blanks) for sampler in samplers]
        for index, measure in enumerate(_MEASURES):
            cells = [column[index] for column in columns]
            if any(cell not in ("", MISSING) for cell in cells):
                rows.append([target if index == 0 else "", measure, *cells])
    return Table(title, ["Target", "Measure", *samplers], rows, note, whole=True, is_matrix=True)


def matrices(cases: Sequence[CaseRecord]) -> list[Table]:
    """Returns the table of first runs and that of any last ones, or nothing if no samplers were compared."""
    positions = {}
    for position, case in enumerate(cases):
        if case.contest:
            positions[case.contest.target, case.contest.sampler] = position
    if not positions:
        return []

    first: CellsByPair = {}
    last: CellsByPair = {}
    for pair, position in positions.items():
        case = cases[position]
        first[pair] = _cells(position, case, case.runs[0] if case.runs else None)
        if len(case.runs) > 1:
            last[pair] = _cells(position, case, case.runs[-1])

    samplers = list(dict.fromkeys(sampler for _, sampler in positions))
    has_largest_errors = any(run.largest_errors for case in cases for run in case.runs)
    note = _FIRST_NOTE.format(scale=_PARAMETER_SCALE if has_largest_errors else _NORMAL_SCALE)
    tables = [_matrix("First run, with the usual settings", samplers, first, note)]
    if last:
        tables.append(_matrix("Last run, where there were several", samplers, last, _LAST_NOTE))
    return tables


def tally(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns a sentence for each sampler on how often it agreed, if samplers were compared."""
    cases_by_sampler: dict[str, list[CaseRecord]] = {}
    for case in cases:
        if case.contest:
            cases_by_sampler.setdefault(case.contest.sampler, []).append(case)
    sentences = []
    for sampler, its_cases in cases_by_sampler.items():
        agreed = [case for case in its_cases if case.verdict == Verdict.AGREE]
        at_once = sum(len(case.runs) < 2 for case in agreed)
        text = f"In its first run {sampler} agrees on {at_once:,} of {plural(len(its_cases), 'target')}"
        if at_once < len(agreed):
            text += f"; after further runs, on {len(agreed):,}"
        sentences.append(f"{text}.")
    return sentences
