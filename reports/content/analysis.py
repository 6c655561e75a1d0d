"""What an analysis gives beyond its parameters: derived quantities, predictions, rival models and the best group."""

from collections.abc import Sequence

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import sentence
from conjcheck.analytic.core.variables import label_text
from conjcheck.reports.content import lifetimes
from conjcheck.reports.content.question_tables import median_cell
from conjcheck.reports.content.table import MISSING, Cell, Table, TableColumn, filled, header_of, omission_row, rows_of
from conjcheck.validation.results.analysis import (
    chance_of_best,
    expected_loss,
    factor_error,
    gap_error,
    on_borrowing,
    on_ranking,
    predicted_name,
)
from conjcheck.validation.results.records.analyses import Prediction, Rival
from conjcheck.validation.results.records.case import CaseRecord, standings
from conjcheck.validation.results.wording import (
    BOUND_PER_ERROR,
    bayes_factor,
    chance_error,
    rounded_up,
    strength_of_evidence,
)

_MOST_ROWS = 60
# How many of a new row's inputs have a column in the table.
_MOST_INPUT_COLUMNS = 6
# How many of them name the row in a figure.
_MOST_INPUTS_IN_LABEL = 3
# A difference in elpd tells two models apart only if it is this large, and this many times its standard error.
_LEAST_GAP = 4
_CLEAR_GAP = 2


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
    return [table for table in (lifetimes.by_arm(case), derived(case), predictions(case)) if table]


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


def on_borrowed_prior(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns a sentence on the first borrowed prior, if any is."""
    return [sentence(on_borrowing(case.borrowed)) for case in cases if case.borrowed][:1]


def _by_evidence(rivals: Sequence[Rival]) -> str | None:
    """Returns a clause on the model with the greatest evidence, against the next."""
    ranked = [rival for rival in rivals if rival.log_bayes_factor is not None]
    if len(ranked) < 2:
        return None
    best, second, *others = sorted(ranked, key=lambda rival: -(rival.log_bayes_factor or 0))
    log_factor = second.log_bayes_factor or 0
    factor = bayes_factor(log_factor, factor_error(second, rivals))
    against = f"the next best, “{second.name}”" if others else f"“{second.name}”"
    strength = strength_of_evidence(log_factor)
    return f"the data favour “{best.name}” {strength}, by a Bayes factor of {factor} against {against}"


def _by_prediction(rivals: Sequence[Rival]) -> str | None:
    """Returns a clause on the model with the greatest elpd, against the next."""
    ranked = [rival for rival in rivals if rival.elpd_difference is not None]
    if len(ranked) < 2:
        return None
    best, second, *_ = sorted(ranked, key=lambda rival: -(rival.elpd_difference or 0))
    gap = abs(second.elpd_difference or 0)
    size = f"by {_with_error(gap, 1, shown=second.elpd_difference_se, numerical=gap_error(second, rivals))} in elpd"
    if gap < max(_LEAST_GAP, _CLEAR_GAP * (second.elpd_difference_se or 0)):
        return f"leave-one-out cannot tell “{best.name}” from “{second.name}”, as the first leads only {size}"
    return f"leave-one-out prefers “{best.name}” to “{second.name}”, {size}"


def on_rivals(cases: Sequence[CaseRecord]) -> str:
    """Returns which model is best and how surely, if there is just one comparison."""
    comparisons = _comparisons(cases)
    if len(comparisons) != 1:
        return ""
    clauses = [_by_evidence(comparisons[0]), _by_prediction(comparisons[0])]
    return " ".join(sentence(clause) for clause in clauses if clause)


def warnings_on_rivals(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns every warning, under its group's name if there are several comparisons."""
    comparisons = _comparisons(cases)
    warnings = []
    for rivals in comparisons:
        for rival in rivals:
            prefix = f"{rival.group or 'A comparison'}: " if len(comparisons) > 1 else ""
            warnings += [prefix + warning for warning in rival.warnings]
    return warnings


def on_best_group(cases: Sequence[CaseRecord]) -> str:
    """Returns which group is likeliest to be the best, if there is just one ranking."""
    rankings = {case.ranked_with or case.name for case in cases if case.best or case.best_within}
    groups = standings(cases)
    if len(rankings) != 1 or not groups:
        return ""
    leader = max(groups, key=lambda label: groups[label].probability or 0)
    return sentence(on_ranking(leader, groups[leader]))
