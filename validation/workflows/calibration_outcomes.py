"""The outcome of one simulation of a calibration: how the true values rank among the draws, and the draws' errors.

Ranks follow Talts et al. (2018), with the log likelihood as a test quantity after Modrák et al. (2023).
"""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.error_bars import ErrorBars, effective_size
from conjcheck.validation.checks.draws.scores import Precision, all_scores, invalid_draws, normal_scores
from conjcheck.validation.checks.draws.statistics import Tester

# Chains with a smaller effective sample size than this have not mixed.
LEAST_MIXED_ESS = 20
# The most draws among which a true value is ranked.
_MOST_RANKED_DRAWS = 99
# A test of one simulation's draws with a larger z than this shows a gross error.
_GROSS_Z = 6


class SimulationOutcome(TypedDict, total=False):
    """The journal stores this as JSON, and `checks.calibration` reads it. A key is absent where it does not apply."""

    # Why the simulation is left out.
    failure: str
    # The true value's rank among the draws, from 0 to 1, by quantity.
    ranks: dict[str, float]
    # Where the exact posterior is known: the errors of the normal scores' mean and variance, and their squared bias.
    errors: dict[str, list[float]]
    # Whether the draws are impossible, or far from the exact posterior.
    gross: bool
    # Whether the draws are grossly wrong or did not mix, which earns a first fit a second.
    suspect: bool
    # Present if there was a second, more careful fit. It holds what was found, if that fit was grossly wrong too.
    rerun: str | None


def are_too_short(draws: Params) -> bool:
    """Whether chains, shaped (chain, draw, ...), are too short to judge."""
    return next(iter(draws.values())).shape[1] < FEWEST_DRAWS


def rank_ess(draws: Array) -> Array:
    """The effective sample size of the ranks of each of several quantities, shaped (quantity, chain, draw)."""
    pooled = np.nan_to_num(draws).reshape(len(draws), -1)
    ranks = stats.rankdata(pooled, axis=1).reshape(draws.shape)
    return np.array([effective_size(chains) for chains in ranks])


def rank_of(truth: float, draws: Array, ess: float, rng: np.random.Generator) -> float:
    """The rank of a true value among draws, which is uniform on (0, 1) for a right sampler.

    For that, the draws are thinned to independence, and ties fall at random.
    """
    kept_count = int(np.clip(ess / 3, 1, _MOST_RANKED_DRAWS))
    kept = draws.ravel()[np.linspace(0, draws.size - 1, kept_count).astype(int)]
    below = np.sum(kept < truth)
    tied = np.sum(kept == truth)
    return float((below + rng.random() * (tied + 1)) / (len(kept) + 1))


def conjugate_outcome(
    prior: Model, posterior: ClosedForm, rows: Rows, truth: Params, draws: Params, rng: np.random.Generator
) -> SimulationOutcome:
    """One simulation's ranks, and the errors of its draws against its exact posterior."""
    if are_too_short(draws):
        return {"suspect": False, "gross": False, "failure": "the chains are too short"}
    precision = Precision.of(draws)
    invalid = invalid_draws(posterior, draws, precision)
    if invalid:
        return {"suspect": True, "gross": True, "failure": ": ".join(invalid)}
    ranks = _conjugate_ranks(prior, rows, truth, draws, rng)

    tester = Tester(ErrorBars(Drawn(dict(draws), "chains")))
    errors = {}
    is_gross = False
    is_unmixed = False
    uniform_scores = all_scores(posterior, draws, precision, rng)[0]
    for name, uniform in uniform_scores.items():
        errors[name] = _score_errors(normal_scores(uniform))
        tests = tester.moments(name, uniform)
        if any(abs(test.z) > _GROSS_Z for test in tests):
            is_gross = True
        if tests[0].ess < LEAST_MIXED_ESS:
            is_unmixed = True
    if not np.isfinite(list(errors.values())).all():
        return {"suspect": False, "gross": False, "failure": "draws overflow"}

    outcome = SimulationOutcome(suspect=is_gross or is_unmixed, gross=is_gross, ranks=ranks, errors=errors)
    if is_unmixed:
        outcome["failure"] = "the chains did not mix"
    return outcome


def _conjugate_ranks(
    prior: Model, rows: Rows, truth: Params, draws: Params, rng: np.random.Generator
) -> dict[str, float]:
    sampled = _test_quantities(prior, rows, draws)
    true_values = _test_quantities(prior, rows, truth)
    sizes = rank_ess(np.array(list(sampled.values())))
    ranks = {}
    for (name, values), ess in zip(sampled.items(), sizes, strict=True):
        ranks[name] = rank_of(true_values[name][0], np.nan_to_num(values), ess, rng)
    return ranks


def _test_quantities(prior: Model, rows: Rows, params: Params) -> Mapping[str, Array]:
    """Every entry of the parameters, and the log likelihood."""
    return flatten(prior.variables, params) | {"log likelihood": prior.log_likelihood(params, rows)}


def _score_errors(z: Array) -> list[float]:
    """How far scores are from standard normal: in their mean, in their variance, and as a squared bias."""
    # The product of two halves' errors estimates a squared bias, which cannot cancel between simulations.
    first_half, second_half = np.array_split(z.ravel(), 2)
    return [float(z.mean()), float(np.mean(z**2) - 1), float(first_half.mean() * second_half.mean())]
