"""Advice on a model that gives at most the sum of its log priors, and cannot be run forwards, as a Stan program does.

All the priors are weakened together, by reweighting draws (see `reweighting.py`). The rest is named as skipped.
"""

import numpy as np

from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.advice.reweighting import MOST_DRAWS, Reweighter, affordable_draws, draws_of_solution
from conjcheck.validation.advice.weaker_priors import (
    MOST_WATCHED,
    effect,
    importance,
    remark,
    watched_variables,
    weaker_prior,
)
from conjcheck.validation.cases.model import SoundDraws
from conjcheck.validation.results.records.advice import Finding, PriorCheck

# What "the prior of" is followed by, in a sentence.
_ALL = "all the parameters"
# The model cannot be solved again, so more of a solution's draws are taken than usual, if so many nanoseconds allow.
_DRAWS = 16_000
_WORK = 1e9
# Nanoseconds for drawing one coordinate.
_COORDINATE_WORK = 200


def name_what_is_skipped(model: ProbabilisticModel, rng: np.random.Generator) -> PriorCheck:
    missing = model.missing_parts
    findings = []
    if reason := missing.get("simulator"):
        sentence = f"The prior predictive and the likelihood are not checked against the data: {reason}."
        findings.append(Finding(topic="fit", flagged=False, sentence=sentence))
    if reason := missing.get("log_prior"):
        findings.append(remark(f"No prior was varied: {reason}."))
    if reason := missing.get("observed"):
        sentence = f"Leave-one-out cannot compare this model with others: {reason}."
        findings.append(Finding(topic="evidence", flagged=False, sentence=sentence))
    return PriorCheck(findings=findings)


def scale_whole_prior(
    model: ProbabilisticModel, posterior: Solution | SoundDraws | None, rng: np.random.Generator
) -> PriorCheck:
    density = model.density
    assert density and model.log_prior
    if posterior is None:
        return PriorCheck(findings=[remark("No prior was varied: that takes a solved posterior or a usable fit.")])
    if isinstance(posterior, Solution):
        count = np.clip(_WORK / (model.log_prior.work + _COORDINATE_WORK * density.problem.size), MOST_DRAWS, _DRAWS)
        draws = draws_of_solution(posterior, density, rng, int(count))
    else:
        draws = affordable_draws(posterior, density)
    variables = watched_variables(density.variables, density.free_names, unscalable=())
    watched = [entry for variable in variables for entry in variable.entries]
    reweighter = Reweighter(density, draws, watched[:MOST_WATCHED])

    weaker = reweighter.weakened(weaker_prior(_ALL), model.log_prior(reweighter.draws.positions)[0])
    if weaker.note:
        finding = remark(f"The prior could not be varied: {weaker.note}.")
    elif importance(weaker) > 1:
        sentence = f"The estimate depends on the prior: {effect(weaker)}."
        finding = Finding(topic="sensitivity", flagged=True, sentence=sentence)
    else:
        finding = remark(f"The estimate depends little on the prior: {effect(weaker)}.")
    return PriorCheck(sensitivity=[reweighter.as_stated([weaker.shifted_parameter]), weaker], findings=[finding])
