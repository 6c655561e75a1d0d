"""Finds which priors matter in a solved model: each is raised to a power, and the model is solved again.

The idea is that of Kallioinen et al. (2024), who approximate by importance sampling. An exact solution is found again
exactly, and a weighted one is reweighted where its Pareto k allows.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.advice.sensitivity import conclusions
from conjcheck.validation.advice.solved_conflict import find_conflict
from conjcheck.validation.advice.tempering import (
    EFFORT,
    SD_ABOVE,
    SD_BELOW,
    CentreAndWidth,
    centre_and_width,
    summary_of,
)
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.results.analysis import shift_text, widening_text
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck

POWER = 0.5
# In posterior sds. Halving a prior's weight moves an estimate about two thirds as far as quartering it, which closed
# forms are held to.
NOTABLE_SHIFT = 0.33
# As a fraction of the width. A parameter that its normal prior alone confines grows 41% wider.
NOTABLE_WIDENING = 0.25
# The priors that are varied.
_MOST_PRIORS = 8
# The entries that are watched for a change, and the first of those that are summarised under every prior.
_MOST_WATCHED = 200
_MOST_SHOWN = 6


def scale_priors(
    posterior: Posterior, priors: Priors, unscalable: Collection[str], rng: np.random.Generator, progress: Progress
) -> PriorCheck:
    """Weakens each prior in turn, and says what changes. Those of the `unscalable` variables are no belief to vary."""
    solution = posterior.reference
    assert isinstance(solution, Solution)
    question = posterior.queries.question
    scalable = [name for name in solution.hyperpriors if name not in unscalable]
    varied = scalable[:_MOST_PRIORS]
    watched = _watched_entries(posterior, solution, scalable, unscalable)
    baseline = {entry: centre_and_width(solution.marginals[entry]) for entry in watched}
    shown = watched[:_MOST_SHOWN]

    weaker = []
    for step, name in enumerate(varied, 1):
        progress(ProgressReport(f"Advice: solving again with a weaker prior on {name} ({step} of {len(varied)})"))
        weaker.append(_under_weaker_prior(solution, name, baseline, shown, question))

    findings = []
    for name, alternative in zip(varied, weaker, strict=True):
        # A prior that is in conflict with the data cannot be halved unnoticed, so only those that matter are checked.
        conflict = find_conflict(solution, name, priors, rng) if _importance(alternative) > 1 else None
        if conflict:
            findings.append(conflict)
    findings += _sensitivity_findings(weaker)
    if not scalable:
        findings.append(_remark("No prior has a weight to vary: each is flat, or is written as a Potential."))
    elif len(scalable) > _MOST_PRIORS:
        findings.append(_remark(f"The priors of {', '.join(scalable[_MOST_PRIORS:])} were not varied."))

    shifted = [alternative.shifted_parameter for alternative in weaker if alternative.shifted_parameter]
    summaries = {entry: summary_of(solution, entry) for entry in [*shown, *shifted]}
    yours = Alternative(name="yours", prior={}, parameters=summaries)
    answer = question.answer(solution) if question else None
    if question and answer and any(alternative.probability is not None for alternative in weaker):
        yours.probability = answer.probability
        yours.probability_error = answer.total_error
        flagged, text = conclusions(question, [yours, *weaker])
        findings.append(Finding(topic="question", flagged=flagged, sentence=f"{text}."))
    return PriorCheck(sensitivity=[yours, *weaker], findings=findings, question=answer)


def _watched_entries(
    posterior: Posterior, solution: Solution, scalable: Collection[str], unscalable: Collection[str]
) -> list[str]:
    """The entries to watch: those of the variables with scalable priors first, and of small ones before large."""
    variables = sorted(solution.variables, key=lambda variable: (variable.name not in scalable, len(variable.entries)))
    candidates = {}
    for variable in variables:
        if variable.name not in unscalable or not variable.labels:
            candidates.update(dict.fromkeys(variable.entries, variable))
    entries = [entry for entry in posterior.shown(candidates) if entry in solution.marginals]
    return entries[:_MOST_WATCHED]


def _under_weaker_prior(
    solution: Solution, name: str, baseline: Mapping[str, CentreAndWidth], shown: list[str], question: Question | None
) -> Alternative:
    """Solves again with one prior weakened, and records the largest shift and widening from the `baseline`."""
    record = Alternative(name=f"{name} weaker", prior={"power": POWER}, scaled=name)
    needed = set(baseline)
    if question:
        needed.update(question.parameters)
    try:
        weakened = solution.with_prior_powers({name: POWER}, only=needed, effort=EFFORT)
        answer = question.answer(weakened) if question else None
    except InputError as refusal:
        record.note = str(refusal)
        return record
    if answer:
        record.probability = answer.probability
        record.probability_error = answer.total_error

    marginals = weakened.marginals
    shifts = {}
    widenings = {}
    for entry, before in baseline.items():
        if entry in marginals:
            after = centre_and_width(marginals[entry])
            shifts[entry] = (after.centre - before.centre) / before.width
            widenings[entry] = after.width / before.width - 1

    shifted = max(shifts, key=lambda entry: abs(shifts[entry]))
    record.shifted_parameter = shifted
    record.shifted_centre = "mean" if is_discrete(marginals[shifted]) else "median"
    record.shift = shifts[shifted]
    record.shift_error = _quantile_error(solution, weakened, shifted, [0.5]) / baseline[shifted].width

    widened = max(widenings, key=widenings.__getitem__)
    record.widened_parameter = widened
    record.widening = widenings[widened]
    # A width is half the distance between two quantiles.
    width_error = _quantile_error(solution, weakened, widened, [SD_BELOW, SD_ABOVE]) / 2
    record.widening_error = width_error / baseline[widened].width

    record.parameters = {entry: summary_of(weakened, entry) for entry in [*shown, shifted] if entry in marginals}
    return record


def _quantile_error(first: Solution, second: Solution, entry: str, levels: list[float]) -> float:
    """The standard error of a sum of an entry's quantiles in two solutions. Their errors are nearly independent."""
    errors = []
    for solution in (first, second):
        errors += [solution.quantile_error(entry, level) for level in levels]
    return math.hypot(*errors)


def _relative_shift(alternative: Alternative) -> float:
    return abs(alternative.shift or 0) / NOTABLE_SHIFT


def _relative_widening(alternative: Alternative) -> float:
    return (alternative.widening or 0) / NOTABLE_WIDENING


def _importance(alternative: Alternative) -> float:
    """How much a prior matters. Above 1, it is notable."""
    return max(_relative_shift(alternative), _relative_widening(alternative))


def _effect(alternative: Alternative) -> str:
    """The more notable of a weaker prior's two effects, as a predicate."""
    if _relative_shift(alternative) >= _relative_widening(alternative):
        centre = f"the {alternative.shifted_centre} of {alternative.shifted_parameter}"
        return f"moves {centre} by {shift_text(alternative)} posterior sd"
    return f"makes {alternative.widened_parameter} {widening_text(alternative).removeprefix('+')} wider"


def _remark(sentence: str) -> Finding:
    return Finding(topic="sensitivity", flagged=False, sentence=sentence)


def _sensitivity_findings(weaker: list[Alternative]) -> list[Finding]:
    """A finding for each prior that matters, or else for the one that matters most; then one for each refusal."""
    solved = [alternative for alternative in weaker if alternative.shift is not None]
    solved.sort(key=_importance, reverse=True)
    findings = []
    for alternative in solved:
        if _importance(alternative) > 1:
            effect = _effect(alternative)
            sentence = f"The estimate depends on the prior of {alternative.scaled}: at half its weight, it {effect}."
            findings.append(Finding(topic="sensitivity", flagged=True, sentence=sentence))
    if solved and not findings:
        largest = f"the prior of {solved[0].scaled} matters most, and at half its weight it {_effect(solved[0])}"
        findings.append(_remark(f"The estimate depends little on the priors: {largest}."))
    for alternative in weaker:
        if alternative.note:
            refusal = f"there is no answer: {alternative.note.rstrip('.')}"
            findings.append(_remark(f"With the prior of {alternative.scaled} at half its weight {refusal}."))
    return findings
