"""Checks whether the data conflict with one prior of a user's model.

With a solution, this is the node-splitting check of Presanis et al. (2013). It asks whether a draw from the prior, and
one from the posterior without that prior, nearly always lie on the same side of each other. Data that say little of a
parameter leave it far wider than its prior, which is no conflict, so the two centres must be far apart in their own
widths too.

With draws alone, the prior cannot be taken out. But on the scale where the prior is standard normal, a posterior with
the mean m and the variance v has a mean that varies, over data from the prior, with the variance 1 - v. For a normal
likelihood, m / √(1 - v) is exactly the z of the check above.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable, flatten
from conjcheck.analytic.derived import of_draws
from conjcheck.analytic.distributions.base import Distribution, describe, is_discrete
from conjcheck.analytic.solver.solution import Solution
from conjcheck.analytic.standard_errors import CdfError
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Priors
from conjcheck.validation.advice.conflict import CONFLICT_BELOW
from conjcheck.validation.advice.tempering import EFFORT, FAINT_POWERS, SD_ABOVE, SD_BELOW, centre_and_width, summary_of
from conjcheck.validation.cases.model import SoundDraws
from conjcheck.validation.results.estimates import ends, errors_of
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.base import Summary

_PRIOR_DRAWS = 4000
# Normal scores reach only as far as the prior's draws do, so there are up to so many, with so many values in all.
_MOST_PRIOR_DRAWS = 100_000
_MOST_PRIOR_VALUES = 4_000_000
# A posterior that is hardly narrower than its prior is taken to have lost this share of the variance, since that share
# is then known too roughly to divide by.
_LEAST_LEARNED = 0.25
# With a p-value from the draws above this, the model is not worth solving without its prior.
_FAR_FROM_CONFLICT = 5 * CONFLICT_BELOW
# A faint prior has let go once weakening it again moves the median by less than so many widths. That is tried so often.
_SETTLED = 0.2
_MOST_WEAKENINGS = 4


def solve_without_prior(solution: Solution, name: str, effort: float) -> Solution | None:
    """One variable's posterior under the faintest power of its prior that can be solved, if any can."""
    entries = _variable(solution.variables, name).entries
    for power in FAINT_POWERS:
        try:
            return solution.with_prior_powers({name: power}, only=entries, effort=effort)
        except InputError:
            continue
    return None


def find_conflict(without_prior: Solution, name: str, priors: Priors, rng: np.random.Generator) -> Finding | None:
    """A finding on the entry of one variable that conflicts most with its prior, if any does."""
    prior_draws = _prior_draws(priors, _variable(without_prior.variables, name), _PRIOR_DRAWS, rng)
    p_values = {}
    for entry, values in prior_draws.items():
        if entry in without_prior.marginals and not is_discrete(without_prior.marginals[entry]):
            p_values[entry] = _conflict_p(values, without_prior.marginals[entry])
    return _finding(p_values, prior_draws, partial(_what_the_data_say, without_prior, name))


def _what_the_data_say(faint: Solution, name: str, entry: str) -> str:
    """A prior in the wrong units holds a posterior back even when faint, so it is weakened until it lets go."""
    for _ in range(_MOST_WEAKENINGS):
        try:
            fainter = faint.with_prior_powers({name: FAINT_POWERS[0]}, only=[entry], effort=EFFORT)
        except InputError:
            break
        before = centre_and_width(faint.marginals[entry])
        after = centre_and_width(fainter.marginals[entry])
        if abs(after.centre - before.centre) < _SETTLED * before.width:
            return f"they say {ends(summary_of(fainter, entry))}"
        faint = fainter
    return f"they pull it at least as far as {ends(summary_of(faint, entry))}"


def conflict_in_draws(
    model: ProbabilisticModel, name: str, draws: SoundDraws, rng: np.random.Generator
) -> Finding | None:
    """The same from posterior draws. It misses a conflict with a prior so tight that the data hardly move it."""
    prior_draws, entries = _draws_on_both_sides(model, name, draws, _MOST_PRIOR_DRAWS, rng)
    p_values = {
        entry: _p_of_posterior(*_in_prior_scores(prior_draws[entry], values, draws.weights))
        for entry, values in entries.items()
    }

    def on_posterior(entry: str) -> str:
        posterior = summary_of_draws(rng.choice(entries[entry], _PRIOR_DRAWS, p=draws.weights), draws.ess)
        return f"they pull it out to {ends(posterior)}"

    return _finding(p_values, prior_draws, on_posterior)


def is_plainly_in_accord(model: ProbabilisticModel, name: str, draws: SoundDraws, rng: np.random.Generator) -> bool:
    """Whether the draws alone rule a conflict out: each entry is far narrower than its prior, and well inside it."""
    prior_draws, entries = _draws_on_both_sides(model, name, draws, _PRIOR_DRAWS, rng)
    for entry, values in entries.items():
        mean, variance = _in_prior_scores(prior_draws[entry], values, draws.weights)
        if 1 - variance < _LEAST_LEARNED or _p_of_posterior(mean, variance) * len(entries) < _FAR_FROM_CONFLICT:
            return False
    return bool(entries)


def _draws_on_both_sides(
    model: ProbabilisticModel, name: str, draws: SoundDraws, most: int, rng: np.random.Generator
) -> tuple[dict[str, Array], dict[str, Array]]:
    """By entry, up to so many draws from a variable's prior; and the posterior's draws of those that are continuous."""
    assert model.density and model.priors
    if model.priors.transform(name) == "ordered":  # its entries' priors are not those that are drawn
        return {}, {}
    variable = _variable(model.density.variables, name)
    count = int(np.clip(_MOST_PRIOR_VALUES / len(variable.entries), _PRIOR_DRAWS, most))
    prior_draws = _prior_draws(model.priors, variable, count, rng)
    entries = model.density.entries_at(draws.positions, list(prior_draws))
    return prior_draws, {entry: values for entry, values in entries.items() if (values != np.round(values)).any()}


def _variable(variables: Iterable[Variable], name: str) -> Variable:
    return next(variable for variable in variables if variable.name == name)


def _prior_draws(priors: Priors, variable: Variable, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """By entry. There are none of an improper prior, or of one that is only a density."""
    try:
        draws = priors.draws(variable.name, count, rng)
    except NotImplementedError:
        return {}
    return flatten([variable], {variable.name: draws})


def summary_of_draws(draws: Array, ess: float = np.inf) -> Summary:
    """`ess` is that of whatever these draws were taken from."""
    distribution = of_draws(draws, CdfError(0.0, 0.25 / ess, ess, ess))
    return Summary(**describe(distribution), errors=errors_of(distribution, distribution.error_parts))


def _finding(
    p_values: Mapping[str, float], prior_draws: Mapping[str, Array], on_data: Callable[[str], str]
) -> Finding | None:
    """On the entry with the least p-value, if that is small for so many. `on_data` words what the data say of it."""
    if not p_values:
        return None
    entry = min(p_values, key=p_values.__getitem__)
    adjusted_p = p_values[entry] * len(p_values)
    if adjusted_p >= CONFLICT_BELOW:
        return None
    stated_p = "p below 0.0001" if adjusted_p < 1e-4 else f"p = {adjusted_p:.1g}"
    sentence = (
        f"The data conflict with the prior of {entry}: with 95% probability it says "
        f"{ends(summary_of_draws(prior_draws[entry]))}, and {on_data(entry)} ({stated_p})."
    )
    return Finding(topic="conflict", flagged=True, sentence=sentence)


def _in_prior_scores(prior_draws: Array, posterior_draws: Array, weights: Array) -> tuple[float, float]:
    """The posterior's mean and variance, in the prior's normal scores."""
    ranks = np.searchsorted(np.sort(prior_draws), posterior_draws)
    scores = ndtri((ranks + 0.5) / (len(prior_draws) + 1))
    mean = scores @ weights
    return mean, (scores - mean) ** 2 @ weights


def _p_of_posterior(mean: float, variance: float) -> float:
    """The p-value of that mean."""
    return 2 * ndtr(-abs(mean) / np.sqrt(max(1 - variance, _LEAST_LEARNED)))


def _conflict_p(prior_draws: Array, from_data: Distribution) -> float:
    """The larger of two p-values: for the order of the two draws, and for the distance between the centres."""
    chance_below = np.mean(from_data.cdf(prior_draws))
    centre, width = centre_and_width(from_data)
    lower, median, upper = np.quantile(prior_draws, [SD_BELOW, 0.5, SD_ABOVE])
    distance = abs(centre - median) / np.hypot(width, (upper - lower) / 2)
    return 2 * max(min(chance_below, 1 - chance_below), ndtr(-distance))
