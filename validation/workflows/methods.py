"""Writes the sentence that a paper's methods section needs, from a case's record. It is built of clauses."""

import math
import re
from typing import Any, Literal

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import keys_text, listed
from conjcheck.mcmc_models.engines.registry import ENGINES
from conjcheck.validation.results import estimates, plans
from conjcheck.validation.results.analysis import favoured, on_borrowing, on_ranking
from conjcheck.validation.results.records.advice import Alternative, PriorCheck
from conjcheck.validation.results.records.analyses import (
    Compared,
    Derivation,
    Design,
    Estimate,
    PlanRow,
    Prediction,
    Rival,
)
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Mcmc
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.storage import versions
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import (
    bayes_factor,
    chance,
    plural,
    rounded_up,
    weighting_text,
    with_events,
)

# The most parameters whose medians are quoted.
_MOST_QUOTED = 8
# A plan with more sample sizes than this has only some quoted.
_MOST_SIZES = 4
# More predicted rows than this are only counted.
_MOST_PREDICTED = 4
# The most warnings on a comparison that are quoted.
_MOST_WARNINGS = 3
# The most of those that are on one model.
_MOST_WARNINGS_PER_MODEL = 2


def methods_sentence(record: CaseRecord) -> str | None:
    """What was fitted, what was found, and how it was checked. None where nothing was fitted to data."""
    exact = record.exact
    if exact is None or record.is_prior_alone or not (record.n or exact.method):
        return None
    clauses = _on_contrast(record, exact, record.contrast) if record.contrast else _on_fit(record, exact)
    answer = record.question
    if answer:
        probability = chance(answer.probability, answer.total_error)
        clauses.append(f"the posterior probability that {answer.question} was {probability}")
    clauses += _on_predictions(record.predictions or [])
    clauses += _on_error_from_draws(record)
    clauses += _on_best_group(record)
    # A closed form's other priors have their Bayes factors with the advice, where there is any.
    if record.rival or not record.prior_check:
        clauses += _on_comparison(record.comparison)
    if record.borrowed:
        clauses.append(on_borrowing(record.borrowed))
    if record.mcmc and record.verdict:
        clauses.append(f"{_run_text(record.mcmc)}, {_verdict_text(record)}")
    if record.prior_check:
        clauses += _on_advice(record, record.prior_check)
    return _with_version(clauses)


def plan_sentence(record: CaseRecord, design: Design, rows: list[PlanRow]) -> str:
    """The sentence for a plan. Of many sizes, it quotes the largest and those that first reach the usual power."""
    priors = _main_prior_text(record)
    if design.control_prior is not None:
        priors += f" for the treated arm and {_prior_text(design.control_prior)} for the control"
    clauses = [
        f"Under {_model_text(record)} and {priors}, the study succeeds if the posterior probability that "
        f"{design.question} reaches {design.threshold:g}, and its chances were computed exactly"
    ]
    if record.borrowed:
        clauses.append(on_borrowing(record.borrowed))

    sizes = sorted({row.n for row in rows})
    if len(sizes) > _MOST_SIZES:
        first_with_power = {row.n for row in plans.smallest_with_power(design, rows).values() if row}
        sizes = sorted({sizes[-1], *first_with_power})
    clauses += [plans.chances_at(design, rows, n) for n in sizes]
    power = plans.power_reached(design, rows)
    if power:
        clauses.append(power)
    return _with_version(clauses)


def _with_version(clauses: list[str]) -> str:
    return f"{'; '.join(clauses)} (conjcheck {versions().get('conjcheck', '')})."


# The model and its estimates.


def _prior_text(keys: dict[str, Any]) -> str:
    return f"the prior {keys_text(keys)}" if keys else "the reference prior"


def _main_prior_text(record: CaseRecord) -> str:
    return _prior_text({} if record.reference_prior else record.prior)


def _model_text(record: CaseRecord) -> str:
    text = f"the {record.model} model"
    if record.statement:
        text += f" ({record.statement})"
    if record.known:
        text += f" with known {keys_text(record.known)}"
    return text


def _on_fit(record: CaseRecord, exact: Exact) -> list[str]:
    """What was fitted, and the medians of the quantities that matter; or else the first parameter's estimate."""
    fitted = f"We fitted {_fit_text(record, exact)}"
    quoted = _quoted_names(record, exact)
    if not quoted:
        name, summary = next(iter(exact.parameters.items()))
        return [f"{fitted}, giving for {name} a posterior {_estimate_text(summary)}"]
    medians = [f"{_with_definition(record, name)} {estimates.median(exact.parameters[name])}" for name in quoted]
    return [fitted, *record.choices, f"the posterior medians (95% intervals) were {', '.join(medians)}"]


def _fit_text(record: CaseRecord, exact: Exact) -> str:
    """The model and its data, with a closed form's prior or with a solved model's method."""
    model = _model_text(record)
    data = record.counts
    if record.left_out:
        data += f" ({plural(record.left_out, 'incomplete row')} left out)"
    if not exact.method:
        return f"{model} to {data} under {_main_prior_text(record)}"

    # The statement holds the priors, and data that enter by a Potential cannot be counted.
    fitted = f"{model} to {data}" if record.n else model
    means = "weighted draws" if exact.ess else "numerical integration"
    error = f"error in any marginal CDF at most {rounded_up(exact.error or 0):.2g}"
    return f"{fitted} by {means} ({exact.method}; {error}{weighting_text(exact.ess, exact.pareto_k)})"


def _quoted_names(record: CaseRecord, exact: Exact) -> list[str]:
    """The quantities to quote: those that were asked about, those that were derived, and those the model reports."""
    reported = record.reported
    names = [name for name in exact.parameters if name.partition("[")[0] in reported or name in reported]
    if exact.method or record.derived:
        question = record.question.question if record.question else ""
        asked = [name for name in exact.parameters if _mentions(question, name) and name not in names]
        names = list(dict.fromkeys([*asked, *record.derived, *names]))
    return names[:_MOST_QUOTED]


def _mentions(question: str, name: str) -> bool:
    """Whether the name is in the question as a whole, and not as part of a longer one."""
    # The plain search saves compiling a pattern for each of many thousand names.
    return name in question and bool(re.search(rf"(?<![\w\[]){re.escape(name)}(?![\w\[])", question))


def _with_definition(record: CaseRecord, name: str) -> str:
    """A name, with its expression if it is derived. A regression's ratios need none."""
    derivation = record.derived.get(name)
    if not derivation or derivation.expression == name or "_ratio[" in name:
        return name
    return f"{name} = {derivation.expression},"


def _estimate_text(summary: Summary) -> str:
    kind: Literal["mean", "median"] = "median" if summary.mean is None else "mean"
    return f"{kind} {estimates.point(summary, kind)} (95% interval {estimates.ends(summary)})"


def _on_contrast(record: CaseRecord, exact: Exact, compared: Compared) -> list[str]:
    arms = [
        f"{arm.group} ({with_events(arm.amount, arm.events)}, under {_prior_text(arm.prior)})" for arm in compared.arms
    ]
    medians = [f"{name.replace('_', ' ')} {estimates.median(summary)}" for name, summary in exact.parameters.items()]
    return [
        f"We fitted {_model_text(record)} separately to {' and '.join(arms)}",
        f"the posterior probability that {compared.parameter} is greater in {compared.arms[0].group} was "
        f"{chance(compared.probability_greater or 0)}",
        f"the posterior medians (95% intervals) were {', '.join(medians)}",
    ]


# The analyses beside the posterior.


def _on_predictions(predictions: list[Prediction]) -> list[str]:
    if len(predictions) > _MOST_PREDICTED:
        return [f"{len(predictions):,} new rows were predicted"]
    clauses = []
    for prediction in predictions:
        inputs = [f"{name} = {value}" for name, value in prediction.inputs.items() if value is not None]
        where = ", ".join(inputs) if inputs else f"row {prediction.row}"
        if prediction.new_groups:
            where += f" (a new {listed(prediction.new_groups)})"
        expected = f"the expected value was {estimates.median(prediction.mean)} and " if prediction.mean else ""
        clauses.append(f"at {where}, {expected}a new observation was {estimates.median(prediction.new)}")
    return clauses


def _on_error_from_draws(record: CaseRecord) -> list[str]:
    """The largest error among the derived quantities and the predictions that rest on posterior draws."""
    quantities: list[Derivation | Estimate] = list(record.derived.values())
    for prediction in record.predictions or []:
        if prediction.mean:
            quantities.append(prediction.mean)
        quantities.append(prediction.new)
    error = max((quantity.error for quantity in quantities if quantity.basis == "weighted"), default=0)
    if not error:
        return []
    kinds = []
    if any(derivation.basis == "weighted" for derivation in record.derived.values()):
        kinds.append("derived quantities")
    if record.predictions:
        kinds.append("predictions")
    return [f"{listed(kinds)} that rest on posterior draws had an error in any CDF of at most {rounded_up(error):.2g}"]


def _on_best_group(record: CaseRecord) -> list[str]:
    """The standing of the case's own group, or that of the likeliest best among the groups within it."""
    standings = {str(record.group): record.best} if record.best else record.best_within
    probabilities = {label: best.probability for label, best in standings.items() if best.probability is not None}
    if not probabilities:
        return []
    leader = max(probabilities, key=lambda label: probabilities[label])
    return [on_ranking(leader, standings[leader])]


def _on_comparison(rivals: list[Rival]) -> list[str]:
    warnings = []
    for rival in rivals:
        warnings += rival.warnings[:_MOST_WARNINGS_PER_MODEL]
    return [*favoured(rivals), *map(_as_clause, warnings[:_MOST_WARNINGS])]


def _as_clause(warning: str) -> str:
    """A stored warning without its capital, its full stop, or the detail after its colon."""
    gist = warning.partition(": ")[0].rstrip(".")
    return gist[0].lower() + gist[1:]


# The checks.


def _run_text(mcmc: Mcmc) -> str:
    """The sampler, and how long it ran."""
    engine = ENGINES.get(mcmc.sampler)
    length = f"{plural(mcmc.chains, 'chain')} of {mcmc.draws:,} draws"
    if engine is None:
        text = f"the supplied fit, of {length}"
    elif engine.is_mcmc:
        text = f"MCMC by {engine.title}, {length}"
    else:
        text = f"{engine.title}, with {mcmc.chains * mcmc.draws:,} draws"
    if mcmc.geometry == "whitened":
        text += " in whitened coordinates"
    if mcmc.divergences:
        text += f" with {plural(mcmc.divergences, 'divergence')}"
    return text


def _verdict_text(record: CaseRecord) -> str:
    posterior = f"the {record.basis} posterior"
    if record.verdict == Verdict.DISAGREE:
        return f"disagreed with {posterior}"
    if record.verdict == Verdict.INCONCLUSIVE:
        return f"could not be shown to agree with {posterior}"
    in_mean = rounded_up(record.resolution or 0)
    in_sd = rounded_up(record.sd_resolution or 0)
    return f"agreed with {posterior} at a resolution of {in_mean:.2g} sd in a mean and {100 * in_sd:.2g}% in an sd"


def _on_advice(record: CaseRecord, check: PriorCheck) -> list[str]:
    """The prior's conflict with the data, every other prior that the report's table lists, and any bad fit."""
    clauses = []
    if check.conflict_p is not None:
        clauses.append(f"the prior-data conflict p-value was {check.conflict_p:.2g}")
    elif any(finding.topic == "conflict" for finding in record.flagged):
        clauses.append("the data conflicted with a prior")
    others = check.sensitivity[1:]
    clauses += _on_largest_shift(others)
    if check.question:
        clauses += _on_range_of_answers(check.question.question, others)
    clauses += _on_stated_alternatives(others)
    if any(finding.topic == "fit" for finding in record.flagged):
        clauses.append("posterior predictive checks showed that the likelihood misses the data")
    return clauses


def _on_largest_shift(others: list[Alternative]) -> list[str]:
    shifts = [abs(other.shift) for other in others if other.shift is not None]
    if not shifts:
        return []
    cause = plural(len(shifts), "other prior")
    if others[0].scaled:
        cause = "halving the weight of a prior" if all(other.power == 0.5 for other in others) else "weakening a prior"
    error = max(other.shift_error or 0 for other in others)
    # The bound must not be printed as 0, so it is at least one unit of the last digit that is known.
    bound = max(*shifts, 0.01)
    if error:
        bound = max(bound, 10 ** math.ceil(math.log10(error)))
    return [f"{cause} moved the estimates by at most {to_error(f'{bound:.2f}', bound, error)} sd"]


def _on_range_of_answers(question: str, others: list[Alternative]) -> list[str]:
    answers = [(other.probability, other.probability_error or 0) for other in others if other.probability is not None]
    if not answers:
        return []
    least = chance(*min(answers))
    greatest = chance(*max(answers))
    extent = least if least == greatest else f"{least} to {greatest}"
    kind = "weaker" if others[0].scaled else "other"
    return [f"under the {kind} priors the probability that {question} was {extent}"]


def _on_stated_alternatives(others: list[Alternative]) -> list[str]:
    """The Bayes factor between the prior that was used and each alternative that the user gave."""
    clauses = []
    for other in others:
        if not other.is_stated or other.log_bayes_factor is None:
            continue
        if other.log_bayes_factor > 0:
            sides = f"{_prior_text(other.prior)} over the prior used"
        else:
            sides = f"the prior used over {_prior_text(other.prior)}"
        clauses.append(f"the Bayes factor for {sides} was {bayes_factor(other.log_bayes_factor)}")
    return clauses
