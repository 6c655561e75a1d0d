"""What a solved model supplies to a comparison: its response, its evidence and its cross-validation."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.advice.scoring import PRIOR_DRAWS, LogPriors, PriorCosts, prior_costs, score_of
from conjcheck.validation.cases.parts import Response
from conjcheck.validation.results.records.analyses import Score


def response_of(model: ProbabilisticModel, table_rows: Array | None) -> Response:
    if not model.observed or not model.observed.values:
        return Response(np.empty(0))
    arrays = list(model.observed.values.values())
    values = np.atleast_1d(arrays[0]) if len(arrays) == 1 else np.concatenate([array.ravel() for array in arrays])
    return Response(values, 1.0, table_rows, model.has_discrete_data)


def _log_priors(priors: Priors, variable: str, draws: Params) -> LogPriors:
    log_prior = priors.log_density(variable, draws)
    return LogPriors(np.reshape(draws[variable], (len(log_prior), -1)), log_prior)


def _at_own_draws(priors: Priors, variable: str, posterior_draws: Params) -> LogPriors | None:
    """The log prior of a variable that depends on no other, at draws of it. None if it cannot be drawn from."""
    try:
        values = priors.draws(variable, PRIOR_DRAWS, np.random.default_rng(0))
    except NotImplementedError:
        return None
    others = {name: np.asarray(draws)[:PRIOR_DRAWS] for name, draws in posterior_draws.items()}
    return _log_priors(priors, variable, others | {variable: values})


def score_solved(
    model: ProbabilisticModel,
    solution: Solution,
    name: str,
    prior_texts: Mapping[str, str],
    unscalable: Collection[str],
    rng: np.random.Generator,
) -> Score:
    observed = model.observed
    priors = model.priors
    scored = partial(score_of, name, solution, rng=rng)
    if not solution.problem.improper:
        scored = partial(scored, why_no_evidence="whose density may lack constants or have a flat prior")
    reason = model.missing_parts.get("observed")
    if observed is None or reason or (priors and not observed.values):
        return scored(reason or "it has no observed variable", np.empty(0), lambda draws: {})
    transforms = {variable: priors.transform(variable) for variable in solution.hyperpriors} if priors else {}

    def log_likelihood(draws: Params) -> Array:
        """Shaped (draw, observation)."""
        return np.hstack([values.reshape(len(values), -1) for values in observed.log_likelihood(draws).values()])

    def costs_by_variable(draws: Params) -> dict[str, PriorCosts]:
        """What each prior costs the evidence. A flat prior has a width only between bounds."""
        costs = {}
        for variable, transform in transforms.items():
            assert priors
            if transform == "interval" or (transform in (None, "log") and variable not in unscalable):
                at_posterior = _log_priors(priors, variable, draws)
                at_prior = _at_own_draws(priors, variable, draws)
                is_scale = transform == "log"
                costs[variable] = prior_costs(at_posterior, at_prior, is_positive=is_scale, is_scale=is_scale)
        return costs

    counts = np.ones(log_likelihood(solution.resample(1, rng)).shape[1])
    score = scored(log_likelihood, counts, costs_by_variable)
    if not observed.values:
        score.warnings.append(f"The outcome of {name} could not be read: make sure that it is that of the others.")
    # An ordered prior lacks a constant, so the evidence can be compared only with that under the same prior.
    ordered = [str(prior_texts.get(variable)) for variable, transform in transforms.items() if transform == "ordered"]
    score.unnormalised = "; ".join(ordered) or None
    return score
