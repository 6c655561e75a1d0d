"""Single entries of Wishart and inverse Wishart matrices."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.mixture import Compound

# Past this the diagonal all but fixes an off-diagonal entry, and it is the noise that is integrated out.
_SHARP = 20


class _Quadratic:
    """The distribution of a d + b √d, where d is a diagonal entry, for vectors of a and b."""

    def __init__(self, diagonal: Distribution, a: Values, b: Values) -> None:
        self._diagonal, (self._a, self._b) = diagonal, np.broadcast_arrays(a, b)

    def _crossings(self, x: Values) -> tuple[Array, Array, Array]:
        """The two values of d at which the entry is x, or zero for none; and the slope in √d there."""
        slope = np.sqrt(np.maximum(self._b**2 + 4 * self._a * x, 0))
        low, high = (
            np.maximum((side * slope - np.sign(self._a) * self._b) / (2 * np.abs(self._a)), 0) for side in (-1, 1)
        )
        return low**2, high**2, slope

    def _tail(self, x: Values, is_between: Array) -> Values:
        low, high, _ = self._crossings(x)
        below = self._diagonal.cdf(low)
        return np.where(is_between, self._diagonal.cdf(high) - below, self._diagonal.sf(high) + below)

    def cdf(self, x: Values) -> Values:
        return self._tail(x, self._a > 0)

    def sf(self, x: Values) -> Values:
        return self._tail(x, self._a < 0)

    def logpdf(self, x: Values) -> Values:
        *crossings, slope = self._crossings(x)
        density = sum(np.where(d > 0, 2 * np.sqrt(d) * self._diagonal.pdf(d), 0) for d in crossings)
        return np.log(np.where(slope > 0, density / slope, 0))

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def rvs(self, random_state: np.random.Generator) -> Values:
        d = self._diagonal.rvs(self._a.shape, random_state=random_state)
        return self._a * d + self._b * np.sqrt(d)


class _OffDiagonal(Compound):
    """Given its row's diagonal entry, an off-diagonal one is normal or t. `inner` is the one integrated out."""

    def __init__(
        self, inner: Distribution, given: Callable[[Array], Distribution], slope: float, moments: tuple[float, float]
    ) -> None:
        # The trapezoid rule over normal scores converges geometrically once a step is narrower than `given`.
        scores = np.linspace(-8, 8, int(np.clip(48 * slope, 161, 20001)))
        nodes = np.where(scores < 0, inner.ppf(stats.norm.cdf(scores)), inner.isf(stats.norm.sf(scores)))
        weights = stats.norm.pdf(scores)
        least = 1e-150 if inner.support()[0] == 0 else -1e150
        super().__init__(np.clip(nodes, least, 1e150), weights / weights.sum(), given)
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
    if sharpness > _SHARP:
        return _OffDiagonal(stats.norm(0, np.sqrt(residual)), lambda z: _Quadratic(diagonal, slope, z), 0, moments)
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
    if sharpness > _SHARP:
        return _OffDiagonal(stats.t(spare + 2, slope, spread), lambda t: _Quadratic(diagonal, t, 0.0), 0, moments)
    # Few degrees of freedom stretch the diagonal's tail over many decades.
    sharpness = (sharpness + 1) * max(1, 8 / (spare + 1))
    return _OffDiagonal(diagonal, lambda d: stats.t(spare + 2, slope * d, spread * d), sharpness, moments)
