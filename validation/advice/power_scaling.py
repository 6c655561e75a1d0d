"""Finds which priors matter in a solved model: each is raised to a power, and the model is solved again.

The idea is that of Kallioinen et al. (2024), who approximate by importance sampling. An exact solution is found again
exactly, and a weighted one is reweighted where its Pareto k allows. Where that would take too long, their own method
stands in, on draws from the solution.
"""

import math
from collections.abc import Collection, Mapping
from functools import cache, partial

import numpy as np

from conjcheck.analytic.core.errors import ImproperPosterior, InputError
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.advice.reweighting import Reweighter, draws_of_solution
from conjcheck.validation.advice.sensitivity import conclusions
from conjcheck.validation.advice.solved_conflict import (
    conflict_in_draws,
    find_conflict,
    is_plainly_in_accord,
    solve_without_prior,
)
from conjcheck.validation.advice.tempering import (
    BRIEF_EFFORT,
    EFFORT,
    SD_ABOVE,
    SD_BELOW,
    CentreAndWidth,
    centre_and_width,
    summary_of,
)
from conjcheck.validation.advice.weaker_priors import (
    MOST_PRIORS,
    MOST_SHOWN,
    MOST_WATCHED,
    POWER,
    importance,
    sensitivity_findings,
    watched_variables,
    weaker_prior,
)
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck


def scale_priors(
    posterior: Posterior,
    model: ProbabilisticModel,
    unscalable: Collection[str],
    rng: np.random.Generator,
    *,
    is_brief: bool = False,
) -> PriorCheck:
    """Weakens each prior in turn, and says what changes. Those of the `unscalable` variables are no belief to vary."""
    solution = posterior.reference
    assert isinstance(solution, Solution) and model.priors
    question = posterior.queries.question
    scalable = [name for name in solution.hyperpriors if name not in unscalable]
    varied = scalable[:MOST_PRIORS]
    watched = _watched_entries(posterior, solution, scalable, unscalable)
    baseline = {entry: centre_and_width(solution.marginals[entry]) for entry in watched}
    shown = watched[:MOST_SHOWN]
    reweighter = cache(partial(_reweighter, solution, model, watched, rng))

    effort = BRIEF_EFFORT / max(len(varied), 1) if is_brief and not question else EFFORT

    weaker = []
    for step, name in enumerate(varied, 1):
        report(ProgressReport(f"Advice: weakening the prior of {name} ({step} of {len(varied)})"))
        try:
            weaker.append(_under_weaker_prior(solution, name, baseline, shown, question, effort))
        except ImproperPosterior as refusal:
            weaker.append(weaker_prior(name, note=str(refusal)))
        except InputError:
            weaker.append(reweighter().under_weaker_prior(name))

    findings = []
    # A prior that is in conflict with the data cannot be halved unnoticed, so only those that matter are checked.
    for name in [name for name, alternative in zip(varied, weaker, strict=True) if importance(alternative) > 1]:
        report(ProgressReport(f"Advice: looking for a conflict with the prior of {name}"))
        if is_brief and is_plainly_in_accord(model, name, reweighter().draws, rng):
            continue
        if without_prior := solve_without_prior(solution, name, BRIEF_EFFORT if is_brief else EFFORT):
            conflict = find_conflict(without_prior, name, model.priors, rng)
        else:
            conflict = conflict_in_draws(model, name, reweighter().draws, rng)
        if conflict:
            findings.append(conflict)
    findings += sensitivity_findings(weaker, scalable)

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
    candidates = {}
    for variable in watched_variables(solution.variables, scalable, unscalable):
        candidates.update(dict.fromkeys(variable.entries, variable))
    entries = [entry for entry in posterior.shown(candidates) if entry in solution.marginals]
    return entries[:MOST_WATCHED]


def _reweighter(
    solution: Solution, model: ProbabilisticModel, watched: list[str], rng: np.random.Generator
) -> Reweighter:
    assert model.density
    sds = {entry: solution.described[entry]["sd"] for entry in watched}
    return Reweighter(model.density, draws_of_solution(solution, model.density, rng), watched, sds)


def _under_weaker_prior(
    solution: Solution,
    name: str,
    baseline: Mapping[str, CentreAndWidth],
    shown: list[str],
    question: Question | None,
    effort: float,
) -> Alternative:
    """Solves again with one prior weakened, and records the largest shift and widening from the `baseline`.

    Raises `Unsolvable` if that cannot be done.
    """
    record = weaker_prior(name)
    needed = set(baseline)
    if question:
        needed.update(question.parameters)
    weakened = solution.with_prior_powers({name: POWER}, only=needed, effort=effort)
    answer = question.answer(weakened) if question else None
    if answer:
        record.probability = answer.probability
        record.probability_error = answer.total_error

    marginals = weakened.marginals
    # A shift is in the sds that are printed beside it.
    sds = {entry: solution.described[entry]["sd"] for entry in baseline}
    units = {entry: sds[entry] or before.width for entry, before in baseline.items()}
    shifts = {}
    widenings = {}
    for entry, before in baseline.items():
        if entry in marginals:
            after = centre_and_width(marginals[entry])
            shifts[entry] = (after.centre - before.centre) / units[entry]
            widenings[entry] = after.width / before.width - 1

    shifted = max(shifts, key=lambda entry: abs(shifts[entry]))
    record.shifted_parameter = shifted
    record.shifted_centre = "mean" if is_discrete(marginals[shifted]) else "median"
    record.shift = shifts[shifted]
    record.is_shift_in_sds = bool(sds[shifted])
    record.shift_error = _quantile_error(solution, weakened, shifted, [0.5]) / units[shifted]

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
