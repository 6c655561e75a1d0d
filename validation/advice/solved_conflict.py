"""Checks whether the data conflict with one prior of a solved model.

This is the node-splitting check of Presanis et al. (2013). It asks whether a draw from the prior, and one from the
posterior without that prior, nearly always lie on the same side of each other. Data that say little of a parameter
leave it far wider than its prior, which is no conflict, so the two centres must be far apart in their own widths too.
"""

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.derived import of_draws
from conjcheck.analytic.distributions.base import Distribution, describe, is_discrete
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.advice.conflict import CONFLICT_BELOW
from conjcheck.validation.advice.tempering import EFFORT, FAINT_POWERS, SD_ABOVE, SD_BELOW, centre_and_width, summary_of
from conjcheck.validation.results.estimates import ends, errors_of
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.base import Summary

_PRIOR_DRAWS = 4000


def find_conflict(solution: Solution, name: str, priors: Priors, rng: np.random.Generator) -> Finding | None:
    """A finding on the entry of one variable that conflicts most with its prior, if any does."""
    variable = next(variable for variable in solution.variables if variable.name == name)
    try:
        draws = priors.draws(name, _PRIOR_DRAWS, rng)
    except NotImplementedError:  # an improper prior, or one that is only a density
        return None
    without_prior = _solve_without_prior(solution, variable)
    if without_prior is None:
        return None

    # The draws are shaped (draw, ...), and an entry's index applies to all but the first axis.
    prior_draws = {entry: draws.T[index[::-1]] for entry, index in variable.entries.items()}
    p_values = {}
    for entry, values in prior_draws.items():
        if entry in without_prior.marginals and not is_discrete(without_prior.marginals[entry]):
            p_values[entry] = _conflict_p(values, without_prior.marginals[entry])
    if not p_values:
        return None
    entry = min(p_values, key=p_values.__getitem__)
    adjusted_p = p_values[entry] * len(p_values)
    if adjusted_p >= CONFLICT_BELOW:
        return None

    prior = of_draws(prior_draws[entry], CdfError(0.0))
    prior_summary = Summary(**describe(prior), errors=errors_of(prior, prior.error_parts))
    stated_p = "p below 0.0001" if adjusted_p < 1e-4 else f"p = {adjusted_p:.1g}"
    sentence = (
        f"The data conflict with the prior of {entry}: with 95% probability it says {ends(prior_summary)}, "
        f"and they say {ends(summary_of(without_prior, entry))} ({stated_p})."
    )
    return Finding(topic="conflict", flagged=True, sentence=sentence)


def _solve_without_prior(solution: Solution, variable: Variable) -> Solution | None:
    """The variable's posterior under the faintest power of its prior that can be solved, if any can."""
    for power in FAINT_POWERS:
        try:
            return solution.with_prior_powers({variable.name: power}, only=variable.entries, effort=EFFORT)
        except InputError:
            continue
    return None


def _conflict_p(prior_draws: Array, from_data: Distribution) -> float:
    """The larger of two p-values: for the order of the two draws, and for the distance between the centres."""
    chance_below = np.mean(from_data.cdf(prior_draws))
    centre, width = centre_and_width(from_data)
    lower, median, upper = np.quantile(prior_draws, [SD_BELOW, 0.5, SD_ABOVE])
    distance = abs(centre - median) / np.hypot(width, (upper - lower) / 2)
    return 2 * max(min(chance_below, 1 - chance_below), ndtr(-distance))
