"""What an analysis gives beyond its parameters: derived quantities, predictions, rival models and the best group."""

from collections.abc import Sequence

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.variables import label_text
from conjcheck.reports.content.table import Cell, Table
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
from conjcheck.validation.results.estimates import median
from conjcheck.validation.results.records.analyses import Estimate, Prediction, Rival
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord, standings
from conjcheck.validation.results.wording import BOUND_PER_ERROR, chance_error, rounded_up, sentence

MOST_ROWS = 60
_MOST_INPUTS = 6


def _cut(rows: list[list[str]]) -> list[list[str]]:
    more = [f"{len(rows) - MOST_ROWS:,} more in results.json", *[""] * (len(rows[0]) - 1)]
    return rows if len(rows) <= MOST_ROWS else [*rows[:MOST_ROWS], more]


def _error(basis: str, error: float) -> str:
    return f"{basis}, {rounded_up(error):.2g}" if error else basis


def derived(case: CaseRecord) -> Table | None:
    if not case.derived or not case.exact:
        return None
    rows = [
        [name, each.expression, median(case.exact.parameters[name]), _error(each.basis, each.error)]
        for name, each in case.derived.items()
    ]
    note = (
        "The error bounds that of any probability that the quantity lies below a value. A weighted one is counted in "
        "draws, and its bound holds 99 times in 100."
    )
    return Table(
        "Derived quantities", ["Quantity", "Definition", "Median (95% interval)", "Basis and error"], _cut(rows), note
    )


def _input(row: Prediction, name: str) -> str:
    value = row.inputs.get(name)
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else label_text(value)
    return f"{text} (unseen)".strip() if name.casefold() in map(str.casefold, row.new_groups) else text


def row_label(row: Prediction) -> str:
    return ", ".join(f"{name} {text}" for name in list(row.inputs)[:3] if (text := _input(row, name)))


def _estimate(summary: Summary | None) -> str:
    return "–" if summary is None else median(summary)


def _level_chance(row: Prediction, level: str) -> str:
    probability = (row.probabilities or {})[level]
    return to_error(f"{probability:.3f}", probability, chance_error(probability, row.new.error))


def predictions(case: CaseRecord) -> Table | None:
    if not case.predictions:
        return None
    names, sampled = list(case.predictions[0].inputs)[:_MOST_INPUTS], case.mcmc.parameters if case.mcmc else {}
    columns = {"Row": [str(row.row) for row in case.predictions]}
    found = [(name, [_input(row, name) for row in case.predictions]) for name in names]
    found += [
        ("Expected value", [_estimate(row.mean) for row in case.predictions]),
        ("The same by MCMC", [_estimate(sampled.get(predicted_name("mean", row.row))) for row in case.predictions]),
        ("A new observation", [_estimate(row.new) for row in case.predictions]),
    ]
    for level in case.predictions[0].probabilities or ():
        found.append((f"P({level})", [_level_chance(row, level) for row in case.predictions]))
    header, cells = zip(*columns.items(), *(each for each in found if set(each[1]) != {"–"}), strict=True)
    estimates: list[Estimate] = [each for row in case.predictions for each in (row.mean, row.new) if each]
    counted = max((each.error for each in estimates if each.basis == "weighted"), default=0)
    note = "Each is a posterior median with its 95% interval. The expected value of a binomial is its probability."
    if "Binomial" not in case.statement and "binomial" not in case.model.split():
        note = note.partition(" The expected")[0]
    if case.model == "meta-analysis":
        note += " A new observation is a new study's own effect, on the scale of mu."
    note += " An unseen group is one that the data lack, and has effects of its own." * any(
        r.new_groups for r in case.predictions
    )
    note += (
        f" They are counted in draws, and no CDF is off by more than {rounded_up(counted):.2g}, 99 times in 100."
        * bool(counted)
    )
    return Table("Predictions", header, _cut([list(row) for row in zip(*cells, strict=True)]), note)


def of_case(case: CaseRecord) -> list[Table]:
    return [table for table in (derived(case), predictions(case)) if table]


def _comparisons(cases: Sequence[CaseRecord]) -> list[list[Rival]]:
    return list({case.compared_with: case.comparison for case in cases if case.comparison}.values())


def _with_error(value: float | None, places: int, *, shown: float | None = None, numerical: float | None = None) -> str:
    """The `shown` error follows it, and the `numerical` standard error limits its digits."""
    if value is None:
        return "–"
    text = to_error(f"{value:z,.{places}f}", value, numerical)
    return text + (f" ± {shown:,.{places}f}" if shown and round(shown, places) else "")


def comparison(cases: Sequence[CaseRecord]) -> Table | None:
    rows = [
        [
            Cell(row.name + (f": {row.group}" if row.group else ""), tone="advice" if row.warnings else None),
            _with_error(
                row.log_evidence,
                2,
                shown=row.log_evidence_error,
                numerical=(row.log_evidence_error or 0) / BOUND_PER_ERROR,
            ),
            _with_error(row.log_bayes_factor, 2, numerical=factor_error(row, rivals)),
            _with_error(row.elpd_loo, 1, shown=row.elpd_loo_se, numerical=row.elpd_loo_mcse),
            _with_error(row.elpd_difference, 1, shown=row.elpd_difference_se, numerical=gap_error(row, rivals)),
            _with_error(row.pareto_k, 2),
        ]
        for rivals in _comparisons(cases)
        for row in rivals
    ]
    header = ["Model", "Log evidence", "Log Bayes factor", "elpd (LOO)", "elpd difference", "Largest Pareto k"]
    note = (
        "Higher is better, and the factor and the difference are against the best model. The evidence is the "
        "probability of the data under the priors, with its numerical error. The elpd scores each row as predicted "
        "from the others (leave-one-out), with its standard error; it is unreliable where k is above 0.7."
    )
    return Table("Models side by side", header, _cut(rows), note) if rows else None


def best(cases: Sequence[CaseRecord]) -> Table | None:
    if not (found := standings(cases)):
        return None
    ordered = sorted(found.items(), key=lambda item: -(item[1].probability or 0))
    rows = [[label, chance_of_best(each), expected_loss(each)] for label, each in ordered]
    parameter, error = ordered[0][1].parameter, max(each.error or 0 for each in found.values())
    note = (
        f"P(best) is the posterior probability that the group's {parameter} is the greatest, to within "
        f"{rounded_up(error):.2g}. The expected loss is how far it is expected to fall short of the greatest."
    )
    return Table("The best group", ["Group", "P(best)", "Expected loss"], _cut(rows), note)


def across(cases: Sequence[CaseRecord]) -> list[Table]:
    return [table for table in (comparison(cases), best(cases)) if table]


def paragraphs(cases: Sequence[CaseRecord]) -> list[str]:
    """For a report's opening. Closed forms under several priors say their Bayes factors in their advice."""
    said = [
        sentence(on_borrowing(each)) for each in {id(c.borrowed): c.borrowed for c in cases if c.borrowed}.values()
    ][:1]
    if len(sets := _comparisons(cases)) == 1:
        said.append(" ".join([*map(sentence, favoured(sets[0])), *(each for row in sets[0] for each in row.warnings)]))
    elif warnings := [
        f"{row.group or 'A comparison'}: {each}" for rows in sets for row in rows for each in row.warnings
    ]:
        said.append(" ".join(warnings[:3]) + f" {len(warnings) - 3:,} more are in results.json." * (len(warnings) > 3))
    if len({case.ranked_with or case.name for case in cases if case.best or case.best_within}) == 1 and (
        found := standings(cases)
    ):
        said.append(sentence(on_ranking(*max(found.items(), key=lambda item: item[1].probability or 0))))
    return list(filter(None, said))
