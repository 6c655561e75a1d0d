"""The table of one case's posterior under other priors."""

from collections.abc import Sequence

from conjcheck.analytic.core.phrases import keys_text
from conjcheck.reports.content import terms
from conjcheck.reports.content.table import MISSING, Table, TableColumn, filled, header_of, rows_of
from conjcheck.validation.results import estimates
from conjcheck.validation.results.analysis import shift_text, widening_text
from conjcheck.validation.results.records.advice import Alternative
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import chance

# How many parameters have a column of estimates.
_MOST_PARAMETER_COLUMNS = 2
# A prior's keys are cut to this many characters.
_LONGEST_KEYS = 70


def _parameters_to_show(yours: Alternative, others: Sequence[Alternative]) -> list[str]:
    """Returns the first parameter, and then those that move most. The stronger prior, which nobody holds, is last."""
    by_shift = sorted(others, key=lambda prior: (prior.name == "stronger", -abs(prior.shift or 0)))
    names = list(yours.parameters)
    moved = [prior.shifted_parameter for prior in by_shift if prior.shifted_parameter in yours.parameters]
    distinct = [name for name in dict.fromkeys([*names[:1], *moved, *names]) if name]
    return distinct[:_MOST_PARAMETER_COLUMNS]


def _estimate_column(priors: Sequence[Alternative], name: str) -> TableColumn:
    """Returns one parameter's estimate under each prior, as the centre that its shifts were computed from."""
    others = priors[1:]
    moving_it = [prior for prior in others if prior.shifted_parameter == name]
    as_median = any(prior.shifted_centre == "median" for prior in moving_it or others)
    cells = []
    for prior in priors:
        if name not in prior.parameters:
            cells.append(MISSING)
            continue
        summary = prior.parameters[name]
        cells.append(f"median {estimates.median(summary)}" if as_median else estimates.mean(summary))
    return TableColumn(name, cells, "estimates")


def _keys_cell(prior: Alternative) -> str:
    if prior.note:
        return prior.note
    if prior.name == "reference":
        return ""
    text = keys_text(prior.prior, digits=4)
    return text if len(text) < _LONGEST_KEYS else f"{text[: _LONGEST_KEYS - 3]}..."


def _shift_cell(prior: Alternative, *, with_parameter: bool) -> str:
    if prior.shift is None:
        return MISSING
    text = shift_text(prior) if prior.is_shift_in_sds else f"{shift_text(prior)} half-widths"
    return f"{text} in {prior.shifted_parameter}" if with_parameter else text


def _pareto_k_cell(prior: Alternative) -> str:
    return MISSING if prior.pareto_k is None else f"{prior.pareto_k:z.2f}"


def _widening_cell(prior: Alternative) -> str:
    return MISSING if prior.widening is None else f"{widening_text(prior)} in {prior.widened_parameter}"


def _bayes_factor_cell(prior: Alternative) -> str:
    return MISSING if prior.log_bayes_factor is None else f"{prior.log_bayes_factor:+z.2f}"


def _probability_cell(prior: Alternative) -> str:
    return MISSING if prior.probability is None else chance(prior.probability, prior.probability_error)


def sensitivity(case: CaseRecord) -> Table | None:
    """Returns a row for the user's prior, and one for each other prior that was tried."""
    check = case.prior_check
    if check is None or len(check.sensitivity) < 2:
        return None
    priors = check.sensitivity
    yours, *others = priors
    # A solved model's other priors are its own, with one of them raised to a power.
    is_power_scaled = any(prior.scaled or prior.pareto_k is not None for prior in others)

    columns = [TableColumn("Prior", ["alternative" if prior.label else prior.name for prior in priors])]
    keys = [_keys_cell(prior) for prior in priors]
    columns.append(TableColumn("Change", keys) if is_power_scaled else TableColumn("Keys", keys, "keys"))
    columns += [_estimate_column(priors, name) for name in _parameters_to_show(yours, others)]
    with_parameter = len(yours.parameters) > 1 or is_power_scaled
    shifts = [MISSING] + [_shift_cell(prior, with_parameter=with_parameter) for prior in others]
    question = check.question.question if check.question else "greater"
    columns += [
        TableColumn("Largest shift (sd)", shifts, "shift"),
        TableColumn("Largest widening", [_widening_cell(prior) for prior in priors], "widening"),
        TableColumn("Pareto k", [_pareto_k_cell(prior) for prior in priors], "pareto_k"),
        TableColumn("Log Bayes factor", [_bayes_factor_cell(prior) for prior in priors], "log_bayes_factor"),
        TableColumn(f"P({question})", [_probability_cell(prior) for prior in priors]),
    ]
    columns = filled(columns)

    used_terms = [column.term for column in columns]
    if not all(prior.is_shift_in_sds for prior in others):
        used_terms.append("half-widths")
    if is_power_scaled:
        title = "Weaker priors"
        used_terms.append("power")
    else:
        title = "Other priors"
        used_terms += [prior.name for prior in others]
    return Table(title, header_of(columns), rows_of(columns), terms.explain(used_terms, terms.OF_PRIORS))
