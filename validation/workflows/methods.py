"""A sentence for a methods section."""

import math
import re
from typing import Any, Literal

from conjcheck.analytic.core.digits import to_error
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.results import estimates, plans
from conjcheck.validation.results.analysis import favoured, on_borrowing, on_ranking
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.analyses import Compared, Design, PlanRow
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.storage import versions
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import (
    bayes_factor,
    chance,
    keys_text,
    listed,
    plural,
    rounded_up,
    weighting_text,
    with_events,
)

_MOST_QUOTED, _MOST_SIZES, _MOST_PREDICTED = 8, 4, 4


def _prior(keys: dict[str, Any]) -> str:
    return f"the prior {keys_text(keys)}" if keys else "the reference prior"


def _model(record: CaseRecord) -> str:
    known = f" with known {keys_text(record.known)}" if record.known else ""
    return f"the {record.model} model" + (f" ({record.statement})" if record.statement else "") + known


def _estimate(summary: Summary) -> str:
    kind: Literal["mean", "median"] = "median" if summary.mean is None else "mean"
    return f"{kind} {estimates.point(summary, kind)} (95% interval {estimates.ends(summary)})"


def _median(name: str, summary: Summary) -> str:
    return f"{name} {estimates.median(summary)}"


def _defined(record: CaseRecord, name: str) -> str:
    """A regression's ratios need no definition."""
    found = record.derived.get(name)
    return name if not found or found.expression == name or "_ratio[" in name else f"{name} = {found.expression},"


def _beyond_parameters(record: CaseRecord) -> list[str]:
    clauses, rows = [], record.predictions or []
    for row in rows[: _MOST_PREDICTED * (len(rows) <= _MOST_PREDICTED)]:
        inputs = ", ".join(f"{name} = {value}" for name, value in row.inputs.items() if value is not None)
        expected = f"the expected value was {estimates.median(row.mean)} and " if row.mean else ""
        where = f" (a new {listed(row.new_groups)})" if row.new_groups else ""
        clauses.append(
            f"at {inputs or f'row {row.row}'}{where}, {expected}a new observation was {estimates.median(row.new)}"
        )
    clauses += [f"{len(rows):,} new rows were predicted"] * (len(rows) > _MOST_PREDICTED)
    laws: list[Any] = [*record.derived.values(), *(each for row in rows for each in (row.mean, row.new) if each)]
    if error := max((each.error for each in laws if each.basis == "weighted"), default=0):
        what = " and ".join(
            [
                *["derived quantities"] * any(d.basis == "weighted" for d in record.derived.values()),
                *["predictions"] * bool(rows),
            ]
        )
        clauses.append(
            f"{what} that rest on posterior draws had an error in any CDF of at most {rounded_up(error):.2g}"
        )
    ranked = {str(record.group): record.best} if record.best else record.best_within
    if found := [item for item in ranked.items() if item[1].probability is not None]:
        clauses.append(on_ranking(*max(found, key=lambda item: item[1].probability or 0)))
    # A closed form's other priors have their Bayes factors with the advice, where there is any.
    if record.rival or not record.prior_check:
        clauses += favoured(record.comparison)
        clauses += [
            warning[0].lower() + warning[1:].partition(": ")[0].rstrip(".")
            for row in record.comparison
            for warning in row.warnings[:2]
        ][:3]
    return clauses + ([on_borrowing(record.borrowed)] if record.borrowed else [])


def _signed(clauses: list[str]) -> str:
    return f"{'; '.join(clauses)} (conjcheck {versions().get('conjcheck', '')})."


def _fitted(record: CaseRecord, exact: Exact) -> list[str]:
    left_out = f" ({plural(record.left_out, 'incomplete row')} left out)" if record.left_out else ""
    data = record.counts + left_out
    quoted = [name for name in exact.parameters if name.partition("[")[0] in record.reported or name in record.reported]
    # What was asked about comes first.
    asked = record.question.question if record.question else ""
    named = [
        name
        for name in exact.parameters
        if name in asked and re.search(rf"(?<![\w\[]){re.escape(name)}(?![\w\[])", asked)
    ]
    if exact.method or record.derived:
        quoted = list(dict.fromkeys([*(name for name in named if name not in quoted), *record.derived, *quoted]))
    fitted = f"{_model(record)} to {data} under {_prior({} if record.reference_prior else record.prior)}"
    if exact.method:
        # The statement holds the priors, and data that enter by a Potential cannot be counted.
        fitted = f"{_model(record)}{f' to {data}' if record.n else ''} by "
        fitted += f"{'weighted draws' if exact.ess else 'numerical integration'} ({exact.method}; "
        fitted += f"error in any marginal CDF at most {rounded_up(exact.error or 0):.2g}"
        fitted += f"{weighting_text(exact.ess, exact.pareto_k)})"
    if quoted:
        medians = ", ".join(_median(_defined(record, name), exact.parameters[name]) for name in quoted[:_MOST_QUOTED])
        return [f"We fitted {fitted}", *record.choices, f"the posterior medians (95% intervals) were {medians}"]
    name, first = next(iter(exact.parameters.items()))
    return [f"We fitted {fitted}, giving for {name} a posterior {_estimate(first)}"]


def _compared(record: CaseRecord, exact: Exact, compared: Compared) -> list[str]:
    arms = " and ".join(
        f"{arm.group} ({with_events(arm.amount, arm.events)}, under {_prior(arm.prior)})" for arm in compared.arms
    )
    sizes = [_median(name.replace("_", " "), each) for name, each in exact.parameters.items()]
    return [
        f"We fitted {_model(record)} separately to {arms}",
        f"the posterior probability that {compared.parameter} is greater in {compared.arms[0].group} was "
        f"{chance(compared.probability_greater or 0)}",
        f"the posterior medians (95% intervals) were {', '.join(sizes)}",
    ]


def plan_sentence(record: CaseRecord, design: Design, rows: list[PlanRow]) -> str:
    """Of many sizes, it quotes the largest and those that first reach the usual power."""
    prior = _prior({} if record.reference_prior else record.prior)
    control = (
        ""
        if design.control_prior is None
        else f" for the treated arm and {_prior(design.control_prior)} for the control"
    )
    sizes = sorted({row.n for row in rows})
    if len(sizes) > _MOST_SIZES:
        sizes = sorted({sizes[-1], *(row.n for row in plans.smallest_powered(design, rows).values() if row)})
    return _signed(
        [
            f"Under {_model(record)} and {prior}{control}, the study succeeds if the posterior probability that "
            f"{design.question} reaches {design.threshold:g}, and its chances were computed exactly",
            *([on_borrowing(record.borrowed)] if record.borrowed else []),
            *(plans.chances_at(design, rows, n) for n in sizes),
            *filter(None, [plans.power_reached(design, rows)]),
        ]
    )


def _on_other_priors(check: PriorCheck) -> list[str]:
    """Of every prior that the report's table lists."""
    others, clauses = check.sensitivity[1:], []
    if shifts := [abs(other.shift) for other in others if other.shift is not None]:
        how = "halving the weight of a prior" if others[0].scaled else plural(len(shifts), "other prior")
        error = max(other.shift_error or 0 for other in others)
        most = max(*shifts, 0.01, 10 ** math.ceil(math.log10(error)) if error else 0)
        clauses.append(f"{how} moved the estimates by at most {to_error(f'{most:.2f}', most, error)} sd")
    chances = [(other.probability, other.probability_error or 0) for other in others if other.probability is not None]
    if check.question and chances:
        ends = dict.fromkeys(chance(*end) for end in (min(chances), max(chances)))
        clauses.append(f"under the other priors the probability that {check.question.question} was {' to '.join(ends)}")
    for other in others:
        if other.name.startswith("alternative") and (logarithm := other.log_bayes_factor) is not None:
            sides = ["the prior used", _prior(other.prior)][:: -1 if logarithm > 0 else 1]
            clauses.append(f"the Bayes factor for {sides[0]} over {sides[1]} was {bayes_factor(logarithm)}")
    return clauses


def methods_sentence(record: CaseRecord) -> str | None:
    if record.exact is None or record.is_prior_alone or not (record.n or record.exact.method):
        return None
    clauses = _compared(record, record.exact, record.contrast) if record.contrast else _fitted(record, record.exact)
    if answer := record.question:
        clauses.append(
            f"the posterior probability that {answer.question} was {chance(answer.probability, answer.total_error)}"
        )
    clauses += _beyond_parameters(record)
    if record.mcmc and record.verdict:
        engine = ENGINES.get(record.mcmc.sampler)
        sampler = engine.title if engine else "the supplied draws"
        run = f"MCMC by {sampler}, {plural(record.mcmc.chains, 'chain')} of {record.mcmc.draws:,} draws"
        if engine and not engine.is_mcmc:
            run = f"{sampler}, with {record.mcmc.chains * record.mcmc.draws:,} draws"
        run += " in whitened coordinates" * (record.mcmc.geometry == "whitened")
        run += f" with {plural(record.mcmc.divergences, 'divergence')}" if record.mcmc.divergences else ""
        of_mean, of_sd = (rounded_up(value or 0) for value in (record.resolution, record.sd_resolution))
        outcome = {
            Verdict.AGREE: f"agreed with the {record.basis} posterior at a resolution of {of_mean:.2g} sd "
            f"in a mean and {100 * of_sd:.2g}% in an sd",
            Verdict.DISAGREE: f"disagreed with the {record.basis} posterior",
            Verdict.INCONCLUSIVE: f"could not be shown to agree with the {record.basis} posterior",
        }
        clauses.append(f"{run}, {outcome[record.verdict]}")
    if check := record.prior_check:
        if check.conflict_p is not None:
            clauses.append(f"the prior-data conflict p-value was {check.conflict_p:.2g}")
        clauses += _on_other_priors(check)
        if any(finding.topic == "fit" for finding in record.flagged):
            clauses.append("posterior predictive checks showed that the likelihood fits badly")
    return _signed(clauses)
