"""The marginal distributions and covariances of single entries of Wishart and inverse Wishart matrices.

A diagonal entry is gamma or inverse gamma. Given the diagonal entry d of its row, an off-diagonal entry is
slope × d + √d × (normal noise) in a Wishart matrix, and d × (Student t noise about the slope) in an inverse Wishart
one. Its marginal is a mixture over d, or over the noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import LARGEST, Array, Values
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.mixture import Compound

# Past this sharpness the diagonal all but fixes an off-diagonal entry, and it is the noise that is integrated out.
_MOST_SHARPNESS = 20
# The mixture's nodes are evenly spaced over the normal scores up to this size.
_LARGEST_SCORE = 8
_NODES_PER_SHARPNESS = 48
_FEWEST_NODES = 161
_MOST_NODES = 20001
# A node of a positive variable is kept this far from zero.
_SMALLEST_NODE = 1e-150


class _QuadraticInRoot:
    """The distribution of a d + b √d, where d is a diagonal entry, for vectors of a and b."""

    def __init__(self, diagonal: Distribution, a: Values, b: Values) -> None:
        self._diagonal = diagonal
        self._a, self._b = np.broadcast_arrays(a, b)

    def _crossings(self, x: Values) -> tuple[Array, Array, Array]:
        """Return the two values of d at which a d + b √d = x, or zero for none, and the absolute slope in √d there."""
        slope = np.sqrt(np.maximum(self._b**2 + 4 * self._a * x, 0))
        signed_b = np.sign(self._a) * self._b
        low_root = np.maximum((-slope - signed_b) / (2 * np.abs(self._a)), 0)
        high_root = np.maximum((slope - signed_b) / (2 * np.abs(self._a)), 0)
        return low_root**2, high_root**2, slope

    def _tail(self, x: Values, is_between: Array) -> Values:
        """Return the probability that d is between the two crossings or, where `is_between` is false, outside them."""
        low, high, _ = self._crossings(x)
        below = self._diagonal.cdf(low)
        return np.where(is_between, self._diagonal.cdf(high) - below, self._diagonal.sf(high) + below)

    def cdf(self, x: Values) -> Values:
        return self._tail(x, is_between=self._a > 0)

    def sf(self, x: Values) -> Values:
        return self._tail(x, is_between=self._a < 0)

    def _density_of_root(self, d: Array) -> Array:
        """Return the density of √d, at the root of each d."""
        return np.where(d > 0, 2 * np.sqrt(d) * self._diagonal.pdf(d), 0)

    def logpdf(self, x: Values) -> Values:
        low, high, slope = self._crossings(x)
        density = self._density_of_root(low) + self._density_of_root(high)
        return np.log(np.where(slope > 0, density / slope, 0))

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def rvs(self, random_state: np.random.Generator) -> Values:
        d = self._diagonal.rvs(self._a.shape, random_state=random_state)
        return self._a * d + self._b * np.sqrt(d)


class _OffDiagonal(Compound):
    """An off-diagonal entry: `given(value)` mixed over the values of `mixing`, with its exact mean and variance.

    The rule is the trapezoid rule over normal scores. It converges geometrically once a step is narrower than `given`,
    so the number of nodes grows with `sharpness`.
    """

    def __init__(
        self,
        mixing: Distribution,
        given: Callable[[Array], Distribution],
        sharpness: float,
        mean: float,
        variance: float,
    ) -> None:
        node_count = int(np.clip(_NODES_PER_SHARPNESS * sharpness, _FEWEST_NODES, _MOST_NODES))
        scores = np.linspace(-_LARGEST_SCORE, _LARGEST_SCORE, node_count)
        nodes = np.where(scores < 0, mixing.ppf(stats.norm.cdf(scores)), mixing.isf(stats.norm.sf(scores)))
        weights = stats.norm.pdf(scores)
        least = _SMALLEST_NODE if mixing.support()[0] == 0 else -LARGEST
        super().__init__(np.clip(nodes, least, LARGEST), weights / weights.sum(), given)
        self._mean = mean
        self._variance = variance

    def mean(self) -> float:
        return self._mean

    def var(self) -> float:
        return self._variance


def wishart_covariance(df: float, scale: Array, i: Array, j: Array) -> Array:
    """Return the covariance matrix of the entries (i[k], j[k]) of a Wishart matrix, shaped (k, k)."""
    return df * (scale[np.ix_(i, i)] * scale[np.ix_(j, j)] + scale[np.ix_(i, j)] * scale[np.ix_(j, i)])


def inverse_wishart_covariance(df: float, scale: Array, i: Array, j: Array) -> Array:
    """Return the same for an inverse Wishart matrix. It is infinite unless df exceeds the dimension by more than 3."""
    excess_df = df - len(scale)
    if excess_df <= 3:
        return np.full((len(i), len(i)), np.inf)
    numerator = 2 * np.outer(scale[i, j], scale[i, j]) + wishart_covariance(excess_df - 1, scale, i, j)
    return numerator / (excess_df * (excess_df - 1) ** 2 * (excess_df - 3))


class _ScaleRegression(NamedTuple):
    """The regression of coordinate j on coordinate i, with the scale matrix taken as their covariance."""

    slope: float
    residual_variance: float
    # How closely the diagonal entry determines the off-diagonal one: the signal that it gives, over the noise.
    sharpness: float


def _regress(scale: Array, i: int, j: int) -> _ScaleRegression:
    slope = scale[i, j] / scale[i, i]
    residual_variance = scale[j, j] - slope * scale[i, j]
    sharpness = abs(slope) * np.sqrt(2 * scale[i, i] / residual_variance)
    return _ScaleRegression(slope, residual_variance, sharpness)


def wishart_entry(df: float, scale: Array, i: int, j: int) -> Distribution:
    """Return the distribution of entry (i, j) of a Wishart(df, scale) matrix."""
    diagonal = stats.gamma(df / 2, scale=2 * scale[i, i])
    if i == j:
        return diagonal
    slope, residual_variance, sharpness = _regress(scale, i, j)
    mean = df * scale[i, j]
    variance = wishart_covariance(df, scale, np.array([i]), np.array([j])).item()
    if sharpness > _MOST_SHARPNESS:
        noise = stats.norm(0, np.sqrt(residual_variance))
        return _OffDiagonal(noise, lambda z: _QuadraticInRoot(diagonal, slope, z), 0, mean, variance)

    def given_diagonal(d: Array) -> Distribution:
        return stats.norm(slope * d, np.sqrt(residual_variance * d))

    return _OffDiagonal(diagonal, given_diagonal, sharpness, mean, variance)


def inverse_wishart_entry(df: float, scale: Array, i: int, j: int) -> Distribution:
    """Return the distribution of entry (i, j) of an InverseWishart(df, scale) matrix."""
    excess_df = df - len(scale)
    diagonal = stats.invgamma((excess_df + 1) / 2, scale=scale[i, i] / 2)
    if i == j:
        return diagonal
    slope, residual_variance, sharpness = _regress(scale, i, j)
    noise_df = excess_df + 2
    noise_scale = np.sqrt(residual_variance / (scale[i, i] * noise_df))
    mean = scale[i, j] / (excess_df - 1) if excess_df > 1 else np.inf
    variance = inverse_wishart_covariance(df, scale, np.array([i]), np.array([j])).item()
    if sharpness > _MOST_SHARPNESS:
        noise = stats.t(noise_df, slope, noise_scale)
        return _OffDiagonal(noise, lambda t: _QuadraticInRoot(diagonal, t, 0.0), 0, mean, variance)

    def given_diagonal(d: Array) -> Distribution:
        return stats.t(noise_df, slope * d, noise_scale * d)

    # Few degrees of freedom stretch the diagonal's tail over many decades, which takes more nodes.
    tail_stretch = max(1, 8 / (excess_df + 1))
    return _OffDiagonal(diagonal, given_diagonal, (sharpness + 1) * tail_stretch, mean, variance)
