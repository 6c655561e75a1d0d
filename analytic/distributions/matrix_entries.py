"""Single entries of Wishart and inverse Wishart matrices."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.mixture import Compound


class _OffDiagonal(Compound):
    """Given its row's diagonal entry, an off-diagonal one is normal or t. The diagonal is integrated out."""

    def __init__(
        self, diagonal: Distribution, given: Callable[[Array], Distribution], slope: float, moments: tuple[float, float]
    ) -> None:
        # The trapezoid rule over normal scores converges geometrically once a step is narrower than `given`.
        scores = np.linspace(-8, 8, int(np.clip(48 * slope, 161, 20001)))
        nodes = np.where(scores < 0, diagonal.ppf(stats.norm.cdf(scores)), diagonal.isf(stats.norm.sf(scores)))
        weights = stats.norm.pdf(scores)
        super().__init__(np.clip(nodes, 1e-150, 1e150), weights / weights.sum(), given)
        self._moments = moments

    def mean(self) -> float:
        return self._moments[0]

    def var(self) -> float:
        return self._moments[1]


def wishart_covariance(df: float, scale: Array, i: Array, j: Array) -> Array:
    """The covariance between the entries (i[k], j[k]) for every pair of k."""
    return df * (scale[np.ix_(i, i)] * scale[np.ix_(j, j)] + scale[np.ix_(i, j)] * scale[np.ix_(j, i)])


def inverse_wishart_covariance(df: float, scale: Array, i: Array, j: Array) -> Array:
    spare = df - len(scale)
    if spare <= 3:
        return np.full((len(i), len(i)), np.inf)
    numerator = 2 * np.outer(scale[i, j], scale[i, j]) + wishart_covariance(spare - 1, scale, i, j)
    return numerator / (spare * (spare - 1) ** 2 * (spare - 3))


def _regression(scale: Array, i: int, j: int) -> tuple[float, float, float]:
    """The slope of j on i, the residual scale, and how sharply i determines j."""
    slope = scale[i, j] / scale[i, i]
    residual = scale[j, j] - slope * scale[i, j]
    return slope, residual, abs(slope) * np.sqrt(2 * scale[i, i] / residual)


def wishart_entry(df: float, scale: Array, i: int, j: int) -> Distribution:
    diagonal = stats.gamma(df / 2, scale=2 * scale[i, i])
    if i == j:
        return diagonal
    slope, residual, sharpness = _regression(scale, i, j)
    moments = df * scale[i, j], wishart_covariance(df, scale, np.array([i]), np.array([j])).item()
    return _OffDiagonal(diagonal, lambda d: stats.norm(slope * d, np.sqrt(residual * d)), sharpness, moments)


def inverse_wishart_entry(df: float, scale: Array, i: int, j: int) -> Distribution:
    spare = df - len(scale)
    diagonal = stats.invgamma((spare + 1) / 2, scale=scale[i, i] / 2)
    if i == j:
        return diagonal
    slope, residual, sharpness = _regression(scale, i, j)
    spread = np.sqrt(residual / (scale[i, i] * (spare + 2)))
    mean = scale[i, j] / (spare - 1) if spare > 1 else np.inf
    moments = mean, inverse_wishart_covariance(df, scale, np.array([i]), np.array([j])).item()
    # Few degrees of freedom stretch the diagonal's tail over many decades.
    sharpness = (sharpness + 1) * max(1, 8 / (spare + 1))
    return _OffDiagonal(diagonal, lambda d: stats.t(spare + 2, slope * d, spread * d), sharpness, moments)
