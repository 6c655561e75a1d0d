"""Which prior matters in a solved model: each is raised to a power, and the model solved again.

The idea is that of Kallioinen et al. (2024), who approximate by importance sampling. An exact solution is found again
exactly, and a weighted one is reweighted where its Pareto k allows.
"""

import math
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.derived import of_draws
from conjcheck.analytic.distributions.base import Distribution, describe, is_discrete
from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.advice.prior_check import CONFLICT_BELOW
from conjcheck.validation.advice.sensitivity import conclusions
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.results.analysis import shift_text, widening_text
from conjcheck.validation.results.estimates import ends, errors_in, errors_of
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary

POWER = 0.5
# Halving a prior's weight moves an estimate about two thirds as far as quartering it, which closed forms are held to.
NOTABLE_SHIFT = 0.33
# A parameter that its normal prior alone confines grows 41% wider.
NOTABLE_WIDENING = 0.25
_MOST_PRIORS, _MOST_ENTRIES = 8, 200
# The powers of a prior that stand for none: the first that can be solved.
FAINT = (0.001, 0.1)
_PRIOR_DRAWS = 4000
# Advice is not worth the minutes that a harder posterior can take. This is a multiple of the model's own work.
EFFORT = 1.5


def _place(marginal: Distribution) -> tuple[float, float]:
    """A centre and a width that heavy tails do not sway. The width is the sd, for a normal or a discrete one."""
    if is_discrete(marginal):
        return float(marginal.mean()), max(float(marginal.std()), 0.25)
    lower, median, upper = marginal.ppf([0.1587, 0.5, 0.8413])
    return float(median), max(float(upper - lower) / 2, 1e-300)


def _summary(solution: Solution, entry: str) -> Summary:
    return Summary(**describe(solution.marginals[entry]), errors=errors_in(solution, entry))


def _weakened(
    solution: Solution, name: str, own: dict[str, tuple[float, float]], shown: list[str], question: Question | None
) -> Alternative:
    record = Alternative(name=f"{name} weaker", prior={"power": POWER}, scaled=name)
    try:
        weakened = solution.powered(
            {name: POWER}, only={*own, *(question.parameters if question else ())}, effort=EFFORT
        )
        answer = question and question.answer(weakened)
    except InputError as refusal:
        record.note = str(refusal)
        return record
    if answer:
        record.probability = answer.probability
        record.probability_error = answer.total_error
    marginals = weakened.marginals
    places = {entry: _place(marginals[entry]) for entry in own if entry in marginals}
    shifts = {entry: (centre - own[entry][0]) / own[entry][1] for entry, (centre, _) in places.items()}
    widening = {entry: width / own[entry][1] - 1 for entry, (_, width) in places.items()}
    record.shifted_parameter = max(shifts, key=lambda entry: abs(shifts[entry]))
    record.widened_parameter = max(widening, key=widening.__getitem__)
    record.shift, record.widening = shifts[record.shifted_parameter], widening[record.widened_parameter]
    both = (solution, weakened)
    centre_errors = [each.quantile_error(record.shifted_parameter, 0.5) for each in both]
    record.shift_error = math.hypot(*centre_errors) / own[record.shifted_parameter][1]
    # A width is half the distance between two quantiles, whose errors are nearly independent.
    end_errors = [each.quantile_error(record.widened_parameter, level) for each in both for level in (0.1587, 0.8413)]
    record.widening_error = math.hypot(*end_errors) / 2 / own[record.widened_parameter][1]
    record.shifted_centre = "mean" if is_discrete(marginals[record.shifted_parameter]) else "median"
    shown = [*shown, record.shifted_parameter]
    record.parameters = {entry: _summary(weakened, entry) for entry in shown if entry in marginals}
    return record


def _importance(other: Alternative) -> float:
    return max(abs(other.shift or 0) / NOTABLE_SHIFT, (other.widening or 0) / NOTABLE_WIDENING)


def _effect(other: Alternative) -> str:
    if abs(other.shift or 0) / NOTABLE_SHIFT >= (other.widening or 0) / NOTABLE_WIDENING:
        return f"moves the {other.shifted_centre} of {other.shifted_parameter} by {shift_text(other)} posterior sd"
    return f"makes {other.widened_parameter} {widening_text(other).removeprefix('+')} wider"


def _findings(others: list[Alternative]) -> list[Finding]:
    solved = sorted((other for other in others if other.shift is not None), key=_importance, reverse=True)
    sentences = [
        (True, f"The estimate depends on the prior of {other.scaled}: at half its weight, it {_effect(other)}.")
        for other in solved
        if _importance(other) > 1
    ]
    if solved and not sentences:
        most = f"the prior of {solved[0].scaled} matters most, and at half its weight it {_effect(solved[0])}"
        sentences = [(False, f"The estimate depends little on the priors: {most}.")]
    sentences += [
        (
            False,
            f"With the prior of {other.scaled} at half its weight there is no answer: {other.note}".rstrip(".") + ".",
        )
        for other in others
        if other.note
    ]
    return [Finding(topic="sensitivity", flagged=flagged, sentence=sentence) for flagged, sentence in sentences]


def _conflict(solution: Solution, name: str, priors: Priors, rng: np.random.Generator) -> list[Finding]:
    """Whether a draw from the prior and one from the posterior without that prior lie on one side of each other.

    This is the node-splitting check of Presanis et al. (2013). Data that say little of a parameter leave it far wider
    than its prior, which is no conflict, so the two centres must be far apart in their own widths too.
    """
    variable, found = next(each for each in solution.variables if each.name == name), []
    try:
        draws = priors.draws(name, _PRIOR_DRAWS, rng)
    except NotImplementedError:  # an improper prior, or one that is only a density
        return []
    for power in FAINT:
        with suppress(InputError):
            faint = solution.powered({name: power}, only=variable.entries, effort=EFFORT)
            break
    else:
        return []
    for entry, index in variable.entries.items():
        if entry in faint.marginals and not is_discrete(data := faint.marginals[entry]):
            prior, (centre, width) = draws.T[index[::-1]], _place(data)
            lower, middle, upper = np.quantile(prior, [0.1587, 0.5, 0.8413])
            below, apart = np.mean(data.cdf(prior)), abs(centre - middle) / np.hypot(width, (upper - lower) / 2)
            found.append((2 * max(min(below, 1 - below), ndtr(-apart)), entry, prior))
    if not found or (worst := min(found, key=lambda each: each[0]))[0] * len(found) >= CONFLICT_BELOW:
        return []
    p, entry, prior = worst
    counted = of_draws(prior, CdfError(0.0))
    believed = Summary(**describe(counted), errors=errors_of(counted, counted.error_parts))
    sentence = (
        f"The data conflict with the prior of {entry}: with 95% probability it says "
        f"{ends(believed)}, and they say {ends(_summary(faint, entry))} "
        f"(p {'below 0.0001' if p * len(found) < 1e-4 else f'= {p * len(found):.1g}'})."
    )
    return [Finding(topic="conflict", flagged=True, sentence=sentence)]


def scale_priors(
    posterior: Posterior, priors: Priors, unscalable: Collection[str], rng: np.random.Generator, progress: Progress
) -> PriorCheck:
    """The priors of the `unscalable` variables are no belief to vary."""
    solution = posterior.reference
    assert isinstance(solution, Solution)
    question = posterior.queries.question
    names = [name for name in solution.hyperpriors if name not in unscalable]
    variables = sorted(solution.variables, key=lambda variable: (variable.name not in names, len(variable.entries)))
    entries = posterior.shown({e: v for v in variables if v.name not in unscalable or not v.labels for e in v.entries})
    own = {
        e: _place(solution.marginals[e])
        for e in islice(filter(solution.marginals.__contains__, entries), _MOST_ENTRIES)
    }
    shown, others = list(islice(own, 6)), list[Alternative]()
    for name in names[:_MOST_PRIORS]:
        step = f"{len(others) + 1} of {len(names[:_MOST_PRIORS])}"
        progress(ProgressReport(f"Advice: solving again with a weaker prior on {name} ({step})"))
        others.append(_weakened(solution, name, own, shown, question))
    # A prior that is in conflict with the data cannot be halved unnoticed.
    moving = [str(other.scaled) for other in others if _importance(other) > 1]
    findings = [*(each for name in moving for each in _conflict(solution, name, priors, rng)), *_findings(others)]
    if len(names) > _MOST_PRIORS or not names:
        left = f"The priors of {', '.join(names[_MOST_PRIORS:])} were not varied."
        sentence = left if names else "No prior has a weight to vary: each is flat, or is written as a Potential."
        findings.append(Finding(topic="sensitivity", flagged=False, sentence=sentence))
    shown += filter(None, (other.shifted_parameter for other in others))
    yours = Alternative(name="yours", prior={}, parameters={e: _summary(solution, e) for e in shown})
    answer = question and question.answer(solution)
    if question and answer and any(other.probability is not None for other in others):
        yours.probability = answer.probability
        yours.probability_error = answer.total_error
        flagged, said = conclusions(question, [yours, *others])
        findings.append(Finding(topic="question", flagged=flagged, sentence=f"{said}."))
    return PriorCheck(sensitivity=[yours, *others], findings=findings, question=answer)
