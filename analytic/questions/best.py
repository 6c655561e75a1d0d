"""Which of several quantities is greatest, and what is lost by choosing each.

For independent ones, with G = Π Fⱼ the CDF of the greatest: P(i is greatest) = ∫ Πⱼ≠ᵢ Fⱼ dFᵢ, and the expected loss is
E[max] − E[xᵢ] = ∫ (Fᵢ − G) dx.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.distributions.base import Distribution, is_discrete, moments
from conjcheck.analytic.distributions.tabulated import Circular

# The grid is made of every quantity's quantiles at these normal scores.
_SCORES = np.linspace(-6.5, 6.5, 2001)
# From this many quantities up,
_MANY_QUANTITIES = 50
# each gives only one in so many of those quantiles.
_THINNING_FOR_MANY = 20
# The grid is then thinned to keep to this many values of the CDFs in all.
_MOST_CDF_VALUES = 4_000_000
# A CDF is raised to at least this, so that its log is finite.
_SMALLEST_CDF = 1e-300
# A ranking whose probabilities may be off by this much is refused.
_WORST_ERROR = 0.01


class Standing(NamedTuple):
    """Each quantity's chance of being the greatest, and its expected shortfall from the greatest."""

    probability: Array
    # NaN where a mean does not exist.
    expected_loss: Array
    # A bound on the error of each probability.
    error: float


def _integrate(grid: Array, cdfs: Array) -> tuple[Array, float]:
    """Return each quantity's chance of being the greatest, and E[max], from CDFs shaped (quantity, grid point).

    Within a cell of the grid each Fᵢ is taken as a power of G, so that the quantities' shares of its mass add up.
    """
    log_cdfs = np.log(cdfs.clip(_SMALLEST_CDF))
    cell_masses = np.diff(np.exp(log_cdfs.sum(axis=0)))
    log_rises = np.diff(log_cdfs)
    total_rises = log_rises.sum(axis=0)
    # Where no CDF rises, every share is zero.
    shares = log_rises / np.where(total_rises > 0, total_rises, np.inf)
    expected_maximum = cell_masses @ (grid[1:] + grid[:-1]) / 2 / cell_masses.sum()
    return shares @ cell_masses, float(expected_maximum)


def _grid_of(quantiles: Array) -> Array:
    """Return sorted points that cover the distribution of the maximum, from quantiles shaped (quantity, score)."""
    # The maximum is hardly ever below any quantity's lowest quantile.
    grid = np.unique(quantiles[quantiles >= quantiles[:, 0].max()])
    stride = 1 + len(grid) * len(quantiles) // _MOST_CDF_VALUES
    return np.union1d(grid[::stride], grid[-1:])


def of_independent(marginals: Sequence[Distribution]) -> Standing:
    """Rank independent quantities, by quadrature."""
    if any(is_discrete(marginal) or isinstance(marginal, Circular) for marginal in marginals):
        raise InputError("best is for continuous parameters that are not angles")
    scores = _SCORES if len(marginals) < _MANY_QUANTITIES else _SCORES[::_THINNING_FOR_MANY]
    with np.errstate(all="ignore"):
        quantiles = np.array([marginal.ppf(ndtr(scores)) for marginal in marginals])
        grid = _grid_of(quantiles)
        cdfs = np.array([marginal.cdf(grid) for marginal in marginals])
    probabilities, expected_maximum = _integrate(grid, cdfs)
    coarse_probabilities, _ = _integrate(grid[::2], cdfs[:, ::2])
    error = np.abs(probabilities - coarse_probabilities).max() + abs(1 - probabilities.sum())
    if np.isnan(error) or error >= _WORST_ERROR:
        raise InputError("the posteriors pile up too near one end of their range to be ranked")

    means = np.array([moments(marginal)[0] for marginal in marginals], dtype=float)
    if np.isnan(means).any():
        # If one quantity has no mean then nor has the maximum, and no loss is defined.
        losses = np.full(len(marginals), np.nan)
    else:
        losses = expected_maximum - means
        # A clear leader's loss is far smaller than the errors of those two terms, so it is integrated directly.
        leader = int(quantiles[:, 0].argmax())
        losses[leader] = np.trapezoid(cdfs[leader] - cdfs.prod(axis=0), grid)
    return Standing(probabilities.clip(0, 1), losses.clip(0), float(error))


def of_joint(values: Array, error: float) -> Standing:
    """Rank quantities from joint draws (draw, quantity), whose distribution has this error. Ties share the place."""
    losses = values.max(axis=1, keepdims=True) - values
    is_greatest = losses == 0
    shares = is_greatest / is_greatest.sum(axis=1, keepdims=True)
    return Standing(shares.mean(axis=0), losses.mean(axis=0), error)
