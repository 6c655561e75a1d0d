"""Several fits of one model, side by side."""

from collections.abc import Sequence

from conjcheck.reports.content.checklist.draws import least_ess
from conjcheck.reports.content.table import MISSING, Cell, Table, TableColumn, filled, header_of, rows_of
from conjcheck.validation.results.closeness import worst_error
from conjcheck.validation.results.headline import BASES
from conjcheck.validation.results.records.case import CaseRecord, weakest_basis
from conjcheck.validation.results.verdicts import Verdict

_NOTE = (
    "All the fits were held to the same standard. An error is the largest in any parameter, in posterior sds for a "
    "mean and in percent for an sd. Coverage is the least true probability of any 95% interval."
)


def are_several(cases: Sequence[CaseRecord]) -> bool:
    """Whether these are fits that were given together, and not samplers that were compared here."""
    return len(cases) > 1 and any(case.contest is not None and case.has_given_fit for case in cases)


def measures(case: CaseRecord) -> dict[str, object]:
    """A fit's row, as values."""
    parameters = case.mcmc.parameters if case.mcmc else {}
    row: dict[str, object] = {"usable": case.usable, "verdict": case.verdict, "basis": case.basis}
    for kind in ("mean_error", "sd_error", "coverage"):
        error = worst_error(parameters, kind)
        row[kind] = error.size if error else None
    row["least_ess"] = _least_ess(case)
    row["divergences"] = _divergences(case)
    row["remedy"] = case.remedy.step if case.remedy else None
    return row


def _least_ess(case: CaseRecord) -> float | None:
    slowest = least_ess(case)
    return slowest[0] if slowest else None


def _divergences(case: CaseRecord) -> int | None:
    return case.mcmc.divergences if case.mcmc else None


def _use_cell(case: CaseRecord) -> str:
    if case.usable:
        return Cell("yes", tone=Verdict.AGREE)
    if case.verdict is Verdict.DISAGREE:
        return Cell("no", tone=Verdict.DISAGREE)
    return Cell("not yet", tone=Verdict.INCONCLUSIVE)


def _error_cell(case: CaseRecord, kind: str, template: str) -> str:
    error = worst_error(case.mcmc.parameters, kind) if case.mcmc else None
    return f"{template.format(error.size)} in {error.name}" if error else MISSING


def _count_cell(count: float | None) -> str:
    return MISSING if count is None else f"{count:,.0f}"


def side_by_side(cases: Sequence[CaseRecord]) -> Table:
    """Returns a row for each fit, in the order in which they were given."""
    columns = filled(
        [
            TableColumn("Fit", [Cell(case.name, case=position) for position, case in enumerate(cases)]),
            TableColumn("Usable", [_use_cell(case) for case in cases]),
            TableColumn("Error in a mean", [_error_cell(case, "mean_error", "{:+z.2f} sd") for case in cases]),
            TableColumn("Error in an sd", [_error_cell(case, "sd_error", "{:+z.0%}") for case in cases]),
            TableColumn("Coverage", [_error_cell(case, "coverage", "{:.0%}") for case in cases]),
            TableColumn("Least ESS", [_count_cell(_least_ess(case)) for case in cases]),
            TableColumn("Divergences", [_count_cell(_divergences(case)) for case in cases]),
        ]
    )
    return Table("Fits side by side", header_of(columns), rows_of(columns), _NOTE)


def tally(cases: Sequence[CaseRecord]) -> str:
    """Returns a sentence on which fits to use, and on what basis."""
    usable = [f"“{case.name}”" for case in cases if case.usable]
    text = f"Use {' or '.join(usable)}." if usable else "Use none of these fits."
    if basis := weakest_basis(cases):
        text += f" The {len(cases)} fits were checked {BASES[basis]}."
    return text


def steps(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns a line for each fit that cannot be used, with what to do about it."""
    return [f"{case.name}: {case.remedy.step if case.remedy else case.reason}" for case in cases if not case.usable]
