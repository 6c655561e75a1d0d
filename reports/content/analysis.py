"""What an analysis gives beyond its parameters: derived quantities, predictions, rival models and the best group."""

from collections.abc import Sequence

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.core.variables import label_text
from conjcheck.reports.content.question_tables import median_cell
from conjcheck.reports.content.table import MISSING, Cell, Table, TableColumn, filled, header_of, omission_row, rows_of
from conjcheck.validation.results.analysis import (
    chance_of_best,
    expected_loss,
    factor_error,
    favoured,
    gap_error,
    on_borrowing,
    on_ranking,
    predicted_name,
)
from conjcheck.validation.results.records.analyses import Prediction, Rival
from conjcheck.validation.results.records.case import CaseRecord, standings
from conjcheck.validation.results.wording import BOUND_PER_ERROR, chance_error, rounded_up

_MOST_ROWS = 60
# How many of a new row's inputs have a column in the table.
_MOST_INPUT_COLUMNS = 6
# How many of them name the row in a figure.
_MOST_INPUTS_IN_LABEL = 3
# How many warnings the opening quotes, where there are several comparisons.
_MOST_WARNINGS = 3


def _cut_short(rows: list[list[str]]) -> list[list[str]]:
    if len(rows) <= _MOST_ROWS:
        return rows
    return [*rows[:_MOST_ROWS], omission_row(len(rows) - _MOST_ROWS, len(rows[0]))]


def derived(case: CaseRecord) -> Table | None:
    """Returns a row for each function of the parameters that was asked for."""
    if not case.derived or not case.exact:
        return None
    rows = []
    for name, quantity in case.derived.items():
        basis = f"{quantity.basis}, {rounded_up(quantity.error):.2g}" if quantity.error else quantity.basis
        rows.append([name, quantity.expression, median_cell(case.exact.parameters[name]), basis])
    header = ["Quantity", "Definition", "Median (95% interval)", "Basis and error"]
    note = (
        "The error bounds that of any probability that the quantity lies below a value. A weighted one is counted in "
        "draws, and its bound holds 99 times in 100."
    )
    return Table("Derived quantities", header, _cut_short(rows), note)


def _input_text(prediction: Prediction, name: str) -> str:
    value = prediction.inputs.get(name)
    if value is None:
        text = ""
    elif isinstance(value, float):
        text = f"{value:.6g}"
    else:
        text = label_text(value)
    is_unseen = any(name.casefold() == column.casefold() for column in prediction.new_groups)
    return f"{text} (unseen)".strip() if is_unseen else text


def row_label(prediction: Prediction) -> str:
    """Returns the first few inputs of a new row, as in "dose 2, ward A"."""
    texts = {name: _input_text(prediction, name) for name in list(prediction.inputs)[:_MOST_INPUTS_IN_LABEL]}
    return ", ".join(f"{name} {text}" for name, text in texts.items() if text)


def is_binomial(case: CaseRecord) -> bool:
    """Returns whether the response counts successes. A record says so only in its statement or its model's name."""
    return "Binomial" in case.statement or "binomial" in case.model.split()


def _level_chance(prediction: Prediction, level: str) -> str:
    """Returns the probability of one level of an ordered response, with the digits that its error allows."""
    assert prediction.probabilities
    probability = prediction.probabilities[level]
    return to_error(f"{probability:.3f}", probability, chance_error(probability, prediction.new.error))


def _predictions_note(case: CaseRecord, rows: Sequence[Prediction]) -> str:
    note = "Each is a posterior median with its 95% interval."
    if is_binomial(case):
        note += " The expected value of a binomial is its probability."
    if case.model == "meta-analysis":
        note += " A new observation is a new study's own effect, on the scale of mu."
    if any(row.new_groups for row in rows):
        note += " An unseen group is one that the data lack, and has effects of its own."
    estimates = [row.new for row in rows] + [row.mean for row in rows if row.mean]
    error = max((estimate.error for estimate in estimates if estimate.basis == "weighted"), default=0)
    if error:
        note += f" They are counted in draws, and no CDF is off by more than {rounded_up(error):.2g}, 99 times in 100."
    return note


def predictions(case: CaseRecord) -> Table | None:
    """Returns a row for each new row of inputs, with its expected value and a new observation."""
    rows = case.predictions
    if not rows:
        return None
    columns = [TableColumn("Row", [str(row.row) for row in rows])]
    for name in list(rows[0].inputs)[:_MOST_INPUT_COLUMNS]:
        columns.append(TableColumn(name, [_input_text(row, name) for row in rows]))
    sampled = case.mcmc.parameters if case.mcmc else {}
    sampled_means = [sampled.get(predicted_name("mean", row.row)) for row in rows]
    columns += [
        TableColumn("Expected value", [median_cell(row.mean) for row in rows]),
        TableColumn("The same by MCMC", [median_cell(summary) for summary in sampled_means]),
        TableColumn("A new observation", [median_cell(row.new) for row in rows]),
    ]
    if rows[0].probabilities:
        for level in rows[0].probabilities:
            columns.append(TableColumn(f"P({level})", [_level_chance(row, level) for row in rows]))
    columns = filled(columns)
    return Table("Predictions", header_of(columns), _cut_short(rows_of(columns)), _predictions_note(case, rows))


def of_case(case: CaseRecord) -> list[Table]:
    """Returns the tables that belong in one case's section."""
    return [table for table in (derived(case), predictions(case)) if table]


def _comparisons(cases: Sequence[CaseRecord]) -> list[list[Rival]]:
    """Returns each set of rival models once, though every case in it holds a copy."""
    return list({case.compared_with: case.comparison for case in cases if case.comparison}.values())


def _with_error(value: float | None, places: int, *, shown: float | None = None, numerical: float | None = None) -> str:
    """Returns a value with the `shown` error after it. The `numerical` standard error limits its digits."""
    if value is None:
        return MISSING
    text = to_error(f"{value:z,.{places}f}", value, numerical)
    if shown and round(shown, places):
        text += f" ± {shown:,.{places}f}"
    return text


def _rival_row(rival: Rival, rivals: list[Rival]) -> list[str]:
    name = f"{rival.name}: {rival.group}" if rival.group else rival.name
    evidence_standard_error = (rival.log_evidence_error or 0) / BOUND_PER_ERROR
    return [
        Cell(name, tone="advice" if rival.warnings else None),
        _with_error(rival.log_evidence, 2, shown=rival.log_evidence_error, numerical=evidence_standard_error),
        _with_error(rival.log_bayes_factor, 2, numerical=factor_error(rival, rivals)),
        _with_error(rival.elpd_loo, 1, shown=rival.elpd_loo_se, numerical=rival.elpd_loo_mcse),
        _with_error(rival.elpd_difference, 1, shown=rival.elpd_difference_se, numerical=gap_error(rival, rivals)),
        _with_error(rival.pareto_k, 2),
    ]


def comparison(cases: Sequence[CaseRecord]) -> Table | None:
    """Returns a row for each rival model, with its evidence and its leave-one-out score."""
    rows = [_rival_row(rival, rivals) for rivals in _comparisons(cases) for rival in rivals]
    if not rows:
        return None
    header = ["Model", "Log evidence", "Log Bayes factor", "elpd (LOO)", "elpd difference", "Largest Pareto k"]
    note = (
        "Higher is better, and the factor and the difference are against the best model. The evidence is the "
        "probability of the data under the priors, with its numerical error. The elpd scores each row as predicted "
        "from the others (leave-one-out), with its standard error; it is unreliable where k is above 0.7."
    )
    return Table("Models side by side", header, _cut_short(rows), note)


def best(cases: Sequence[CaseRecord]) -> Table | None:
    """Returns a row for each ranked group, the likeliest to be the best first."""
    groups = standings(cases)
    if not groups:
        return None
    labels = sorted(groups, key=lambda label: -(groups[label].probability or 0))
    rows = [[label, chance_of_best(groups[label]), expected_loss(groups[label])] for label in labels]
    parameter = groups[labels[0]].parameter
    error = max(standing.error or 0 for standing in groups.values())
    note = (
        f"P(best) is the posterior probability that the group's {parameter} is the greatest, to within "
        f"{rounded_up(error):.2g}. The expected loss is how far it is expected to fall short of the greatest."
    )
    return Table("The best group", ["Group", "P(best)", "Expected loss"], _cut_short(rows), note)


def across(cases: Sequence[CaseRecord]) -> list[Table]:
    """Returns the tables that span several cases."""
    return [table for table in (comparison(cases), best(cases)) if table]


def _on_borrowed_prior(cases: Sequence[CaseRecord]) -> str:
    for case in cases:
        if case.borrowed:
            return sentence(on_borrowing(case.borrowed))
    return ""


def _on_rivals(cases: Sequence[CaseRecord]) -> str:
    """Returns which model the data favour, with any warnings; but of several comparisons, only the warnings."""
    comparisons = _comparisons(cases)
    if len(comparisons) == 1:
        sentences = [sentence(clause) for clause in favoured(comparisons[0])]
        for rival in comparisons[0]:
            sentences += rival.warnings
        return " ".join(sentences)
    warnings = []
    for rivals in comparisons:
        for rival in rivals:
            warnings += [f"{rival.group or 'A comparison'}: {warning}" for warning in rival.warnings]
    text = " ".join(warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        text += f" {len(warnings) - _MOST_WARNINGS:,} more are in results.json."
    return text


def _on_best_group(cases: Sequence[CaseRecord]) -> str:
    """Returns which group is likeliest to be the best, if there is just one ranking."""
    rankings = {case.ranked_with or case.name for case in cases if case.best or case.best_within}
    groups = standings(cases)
    if len(rankings) != 1 or not groups:
        return ""
    leader = max(groups, key=lambda label: groups[label].probability or 0)
    return sentence(on_ranking(leader, groups[leader]))


def paragraphs(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns what a report's opening says of the analyses.

    Closed forms under several priors give their Bayes factors in their advice instead.
    """
    texts = [_on_borrowed_prior(cases), _on_rivals(cases), _on_best_group(cases)]
    return [text for text in texts if text]
