"""The multivariate normal and Student t, with marginals and conditionals of any partition."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import solve_triangular
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.distributions.base import Distribution


def normal_or_t(df: float, loc: Values, scale: Values) -> Distribution:
    """Return a Student t, or a normal if `df` is infinite."""
    return stats.norm(loc, scale) if df == np.inf else stats.t(df, loc, scale)


class Elliptical:
    """The distribution of `loc + root @ z`, with z standard normal, or spherical t if `df` is finite.

    `loc` is shaped (d,), and `root` (d, k) for any k from d up. The shape matrix `root @ root.T` is kept as a lower
    triangular root, because forming it squares the condition number.
    """

    def __init__(self, loc: Array, root: Array, labels: Sequence[str], df: float = np.inf) -> None:
        self.loc = loc
        self.labels = tuple(labels)
        self.df = df
        self._root = np.linalg.qr(root.T, mode="r").T

    @property
    def shape(self) -> Array:
        """The shape matrix, which for a normal is the covariance."""
        return self._root @ self._root.T

    def mean(self) -> Array:
        return self.loc if self.df > 1 else np.full_like(self.loc, np.nan)

    def cov(self) -> Array:
        return self.shape / (1 - 2 / self.df) if self.df > 2 else np.full_like(self._root, np.nan)

    def logpdf(self, x: Values) -> Values:
        """Return the log density at points shaped (..., d)."""
        d = len(self.loc)
        offsets = np.asarray(x, dtype=float) - self.loc
        z = solve_triangular(self._root, offsets.reshape(-1, d).T, lower=True)
        squared_distance = (z**2).sum(axis=0).reshape(offsets.shape[:-1])
        log_volume = np.log(np.abs(np.diag(self._root))).sum()
        if self.df == np.inf:
            return -squared_distance / 2 - d / 2 * np.log(2 * np.pi) - log_volume
        constant = gammaln((self.df + d) / 2) - gammaln(self.df / 2) - d / 2 * np.log(self.df * np.pi)
        return constant - log_volume - (self.df + d) / 2 * np.log1p(squared_distance / self.df)

    def pdf(self, x: Values) -> Values:
        return np.exp(self.logpdf(x))

    def rvs(self, size: Any = (), random_state: Any = None) -> Array:
        """Return draws shaped (*size, d)."""
        rng = np.random.default_rng(random_state)
        batch_shape = tuple(np.atleast_1d(size).astype(int))
        z = rng.standard_normal((*batch_shape, len(self.loc)))
        if self.df < np.inf:
            z /= np.sqrt(rng.chisquare(self.df, (*batch_shape, 1)) / self.df)
        return self.loc + z @ self._root.T

    def entries(self) -> list[Distribution]:
        """Return the univariate marginal of each entry."""
        scales = np.linalg.norm(self._root, axis=1)
        return [normal_or_t(self.df, loc, scale) for loc, scale in zip(self.loc, scales, strict=True)]

    def along(self, weights: Array) -> Distribution:
        """Return the distribution of the entries' weighted sum."""
        return normal_or_t(self.df, weights @ self.loc, np.linalg.norm(weights @ self._root))

    def marginal(self, labels: Sequence[str | int]) -> "Elliptical":
        """Return the joint distribution of these entries, which are named by label or by position."""
        kept = self._positions(labels)
        return Elliptical(self.loc[kept], self._root[kept], [self.labels[i] for i in kept], self.df)

    def conditional(self, given: Mapping[str | int, float]) -> "Elliptical":
        """Return the joint distribution of the other entries, given the values of these."""
        fixed = self._positions(list(given))
        free = [i for i in range(len(self.loc)) if i not in fixed]
        if not free:
            raise InputError("a conditional must leave at least one entry free")
        # With the fixed entries first, the triangular root makes them depend on the first k entries of z alone.
        k = len(fixed)
        ordered = self.marginal(fixed + free)
        offsets = np.array(list(given.values())) - ordered.loc[:k]
        z = solve_triangular(ordered._root[:k, :k], offsets, lower=True)
        loc = ordered.loc[k:] + ordered._root[k:, :k] @ z
        # A t is wider, the further out its fixed entries are.
        stretch = 1 if self.df == np.inf else np.sqrt((self.df + z @ z) / (self.df + k))
        return Elliptical(loc, stretch * ordered._root[k:, k:], ordered.labels[k:], self.df + k)

    def _positions(self, labels: Sequence[str | int]) -> list[int]:
        for label in labels:
            if label not in self.labels and label not in range(len(self.labels)):
                raise unknown("label", label, self.labels)
        positions = [self.labels.index(label) if isinstance(label, str) else int(label) for label in labels]
        if len(set(positions)) < len(positions):
            raise InputError(f"an entry is named twice in {list(labels)}")
        return positions
