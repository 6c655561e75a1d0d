"""What a set of importance weights is worth."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array

# Past this the weights' average converges too slowly for any error estimate to hold (Vehtari and others, 2024).
MOST_PARETO_K = 0.7
# Where a weight would be this far above the mean, in logs, a run may well have no draw at all.
UNSEEN = np.log(100)
# Weights that differ by a smaller share are equal, and a tail of fewer weights has no shape.
_ROUNDING, _LEAST_TAIL = 1e-7, 10
# The least power, e⁻⁷⁰⁰, makes log weights equal that are within this of the greatest.
_DEEPEST = 1e290


def normalised(log_weights: Array) -> Array:
    return softmax(np.fmax(log_weights, -np.inf))


def effective_size(log_weights: Array) -> float:
    """Kish's (1965): (Σ w)² / Σ w²."""
    return float(np.nan_to_num(1 / np.square(normalised(log_weights)).sum()))


def tempered(log_weights: Array, least_size: float) -> Array:
    """Weights raised to the greatest power up to 1 that leaves this effective size (Koblents and Míguez, 2015)."""
    # A weight that is too small for any power to raise counts as none.
    log_weights = np.fmax(log_weights, -np.inf)
    log_weights = np.where(log_weights > log_weights.max() - _DEEPEST, log_weights - log_weights.max(), -np.inf)
    least_size = min(least_size, np.isfinite(log_weights).sum() / 2)
    if effective_size(log_weights) >= least_size:
        return normalised(log_weights)

    def spare(log_power: float) -> float:
        return effective_size(np.exp(log_power) * log_weights) - least_size

    return normalised(np.exp(brentq(spare, -700, 0, xtol=0.05)) * log_weights)


def pareto_k(log_weights: Array) -> float:
    """The shape of a generalised Pareto fitted to the largest weights. Their variance is finite if it is under ½.

    The tail and the weak prior are those of Vehtari, Simpson, Gelman, Yao and Gabry (2024), and the estimate is the
    posterior mean of Zhang and Stephens (2009). SciPy's maximum likelihood is slow, and ArviZ is the other side's.
    """
    weights = np.sort(normalised(log_weights))
    count = int(min(weights.size / 5, 3 * np.sqrt(weights.size)))
    excess = weights[-count:] - weights[-count - 1]
    # Weights tie where the states are few, and then only those above the ties make a tail.
    excess = excess[excess > _ROUNDING * weights[-1]]
    if (count := excess.size) < _LEAST_TAIL:
        return -1.0 if weights[-1] * weights.size < np.exp(UNSEEN) else np.inf
    quartile = excess[count // 4]
    grid = 30 + int(np.sqrt(count))
    rates = 1 / excess[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = softmax(count * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float((np.log1p(-rate * excess).sum() + 5) / (count + 10))
