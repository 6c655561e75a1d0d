"""What a set of importance weights is worth. A log weight that is NaN counts as a weight of zero."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array

# Past this the weights' average converges too slowly for any error estimate to hold (Vehtari and others, 2024).
MOST_PARETO_K = 0.7
# Where a weight would be this far above the mean, in logs, a run may well have no draw at all.
UNSEEN = np.log(100)
# Weights that differ by a smaller share of the greatest are equal.
_ROUNDING = 1e-7
# A tail of fewer weights has no shape.
_LEAST_TAIL = 10
# The log of the least power to which weights are raised.
_LEAST_LOG_POWER = -700
# That power makes log weights equal that are within this of the greatest.
_DEEPEST = 1e290
# The prior for Pareto k has this mean, and is worth so many weights.
_PRIOR_SHAPE = 0.5
_PRIOR_COUNT = 10


def normalised(log_weights: Array) -> Array:
    """Returns weights that sum to 1."""
    return softmax(np.fmax(log_weights, -np.inf))


def effective_size(log_weights: Array) -> float:
    """Returns Kish's (1965) effective sample size, (Σ w)² / Σ w²."""
    return float(np.nan_to_num(1 / np.square(normalised(log_weights)).sum()))


def rejection_bound(weights: Array, uncovered: float) -> float:
    """Returns a bound for rejection sampling: the least of the weights above which they have less than this mass."""
    descending = np.sort(weights)[::-1]
    mass_above = np.cumsum(descending) - descending * np.arange(1, descending.size + 1)
    return descending[max(int(np.searchsorted(mass_above, uncovered)) - 1, 0)]


def tempered(log_weights: Array, least_size: float) -> Array:
    """Returns the weights raised to the greatest power up to 1 that leaves this effective size, and normalised.

    This is the tempering of Koblents and Míguez (2015).
    """
    log_weights = np.fmax(log_weights, -np.inf)
    greatest = log_weights.max()
    # A weight that is too small for any power to raise counts as none.
    log_weights = np.where(log_weights > greatest - _DEEPEST, log_weights - greatest, -np.inf)
    least_size = min(least_size, np.isfinite(log_weights).sum() / 2)
    if effective_size(log_weights) >= least_size:
        return normalised(log_weights)

    def surplus_size(log_power: float) -> float:
        return effective_size(np.exp(log_power) * log_weights) - least_size

    power = np.exp(brentq(surplus_size, _LEAST_LOG_POWER, 0, xtol=0.05))
    return normalised(power * log_weights)


def pareto_k(log_weights: Array) -> float:
    """Returns the shape of a generalised Pareto fitted to the largest weights. Their variance is finite under ½.

    The tail and the weak prior are those of Vehtari, Simpson, Gelman, Yao and Gabry (2024), and the estimate is the
    posterior mean of Zhang and Stephens (2009). SciPy's maximum likelihood is slow, and ArviZ belongs to the side of
    the samplers, which the reference must not depend on.
    """
    weights = np.sort(normalised(log_weights))
    tail_size = int(min(weights.size / 5, 3 * np.sqrt(weights.size)))
    excess = weights[-tail_size:] - weights[-tail_size - 1]
    # Weights tie where the states are few, and then only those above the ties make a tail.
    excess = excess[excess > _ROUNDING * weights[-1]]
    count = excess.size
    if count < _LEAST_TAIL:
        # With no tail to fit, the weights are bounded, unless one of them dwarfs the rest.
        return -1.0 if weights[-1] * weights.size < np.exp(UNSEEN) else np.inf

    # A rate is Zhang and Stephens's θ = −shape / scale. Its posterior mean is taken over a grid of its prior.
    quartile = excess[count // 4]
    grid_size = 30 + int(np.sqrt(count))
    rates = 1 / excess[-1] + (1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    log_likelihoods = count * (np.log(-rates / shapes) - shapes - 1)
    rate = softmax(log_likelihoods) @ rates
    return float((np.log1p(-rate * excess).sum() + _PRIOR_COUNT * _PRIOR_SHAPE) / (count + _PRIOR_COUNT))
