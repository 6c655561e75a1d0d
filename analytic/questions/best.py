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

# Each contender gives the grid its quantiles at these scores. The grid is thinned to keep to so many CDF values.
_SCORES, _MOST_VALUES = np.linspace(-6.5, 6.5, 2001), 4_000_000
_WORST_ERROR = 0.01


class Standing(NamedTuple):
    probability: Array
    # NaN where a mean does not exist.
    expected_loss: Array
    # A bound on the error of each probability.
    error: float


def _on_grid(grid: Array, cdfs: Array) -> tuple[Array, float]:
    """The probabilities and E[max]. Within a cell each Fᵢ is taken as a power of G, so that the shares add up."""
    logs = np.log(cdfs.clip(1e-300))
    rises, masses = np.diff(logs), np.diff(np.exp(logs.sum(axis=0)))
    shares = rises / np.where(rises.sum(axis=0) > 0, rises.sum(axis=0), np.inf)
    return shares @ masses, float(masses @ (grid[1:] + grid[:-1]) / 2 / masses.sum())


def of_independent(marginals: Sequence[Distribution]) -> Standing:
    if any(is_discrete(each) or isinstance(each, Circular) for each in marginals):
        raise InputError("best is for continuous parameters that are not angles")
    with np.errstate(all="ignore"):
        scores = _SCORES[:: 1 if len(marginals) < 50 else 20]
        quantiles = np.array([each.ppf(ndtr(scores)) for each in marginals])
        grid = np.unique(quantiles[quantiles >= quantiles[:, 0].max()])
        grid = np.union1d(grid[:: 1 + len(grid) * len(marginals) // _MOST_VALUES], grid[-1:])
        cdfs = np.array([each.cdf(grid) for each in marginals])
    (probability, greatest), (coarse, _) = _on_grid(grid, cdfs), _on_grid(grid[::2], cdfs[:, ::2])
    if not (error := np.abs(probability - coarse).max() + abs(1 - probability.sum())) < _WORST_ERROR:
        raise InputError("the posteriors pile up too near one end of their range to be ranked")
    means = np.array([moments(each)[0] for each in marginals], dtype=float)
    losses = greatest - means
    # A clear leader's loss is far smaller than the errors of those two terms.
    leader = int(quantiles[:, 0].argmax())
    losses[leader] = np.trapezoid(cdfs[leader] - cdfs.prod(axis=0), grid)
    return Standing(probability.clip(0, 1), losses.clip(0) + 0 * means.sum(), float(error))


def of_joint(values: Array, error: float) -> Standing:
    """From draws (draw, quantity), whose distribution has this error. Those that tie share the place."""
    losses = values.max(axis=1, keepdims=True) - values
    return Standing(
        np.mean((losses == 0) / (losses == 0).sum(axis=1, keepdims=True), axis=0), losses.mean(axis=0), error
    )
