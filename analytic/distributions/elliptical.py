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
    return stats.norm(loc, scale) if df == np.inf else stats.t(df, loc, scale)


class Elliptical:
    """`loc + root @ z`, with z standard normal, or spherical t if `df` is finite.

    The shape matrix is kept as a root because forming it squares the condition number.
    """

    def __init__(self, loc: Array, root: Array, labels: Sequence[str], df: float = np.inf) -> None:
        self.loc, self.labels, self.df = loc, tuple(labels), df
        self._root = np.linalg.qr(root.T, mode="r").T

    @property
    def shape(self) -> Array:
        return self._root @ self._root.T

    def mean(self) -> Array:
        return self.loc if self.df > 1 else np.full_like(self.loc, np.nan)

    def cov(self) -> Array:
        return self.shape / (1 - 2 / self.df) if self.df > 2 else np.full_like(self._root, np.nan)

    def logpdf(self, x: Values) -> Values:
        offsets, d = np.asarray(x, dtype=float) - self.loc, len(self.loc)
        standard = solve_triangular(self._root, offsets.reshape(-1, d).T, lower=True)
        distance = (standard**2).sum(axis=0).reshape(offsets.shape[:-1])
        log_volume = np.log(np.abs(np.diag(self._root))).sum()
        if self.df == np.inf:
            return -distance / 2 - d / 2 * np.log(2 * np.pi) - log_volume
        constant = gammaln((self.df + d) / 2) - gammaln(self.df / 2) - d / 2 * np.log(self.df * np.pi)
        return constant - log_volume - (self.df + d) / 2 * np.log1p(distance / self.df)

    def pdf(self, x: Values) -> Values:
        return np.exp(self.logpdf(x))

    def rvs(self, size: Any = (), random_state: Any = None) -> Array:
        rng, leading = np.random.default_rng(random_state), tuple(np.atleast_1d(size).astype(int))
        z = rng.standard_normal((*leading, len(self.loc)))
        if self.df < np.inf:
            z /= np.sqrt(rng.chisquare(self.df, (*leading, 1)) / self.df)
        return self.loc + z @ self._root.T

    def entries(self) -> list[Distribution]:
        scales = np.linalg.norm(self._root, axis=1)
        return [normal_or_t(self.df, loc, scale) for loc, scale in zip(self.loc, scales, strict=True)]

    def along(self, weights: Array) -> Distribution:
        """The distribution of the entries' weighted sum."""
        return normal_or_t(self.df, weights @ self.loc, np.linalg.norm(weights @ self._root))

    def marginal(self, labels: Sequence[str | int]) -> "Elliptical":
        """The distribution of these entries, named by label or by position."""
        kept = self._positions(labels)
        return Elliptical(self.loc[kept], self._root[kept], [self.labels[i] for i in kept], self.df)

    def conditional(self, given: Mapping[str | int, float]) -> "Elliptical":
        """The distribution of the other entries, given these values."""
        fixed = self._positions(list(given))
        free, k = [i for i in range(len(self.loc)) if i not in fixed], len(fixed)
        if not free:
            raise InputError("a conditional must leave at least one entry free")
        ordered = self.marginal(fixed + free)
        z = solve_triangular(ordered._root[:k, :k], np.array(list(given.values())) - ordered.loc[:k], lower=True)
        stretch = 1 if self.df == np.inf else np.sqrt((self.df + z @ z) / (self.df + k))
        loc = ordered.loc[k:] + ordered._root[k:, :k] @ z
        return Elliptical(loc, stretch * ordered._root[k:, k:], ordered.labels[k:], self.df + k)

    def _positions(self, labels: Sequence[str | int]) -> list[int]:
        for label in labels:
            if label not in self.labels and label not in range(len(self.labels)):
                raise unknown("label", label, self.labels)
        positions = [self.labels.index(label) if isinstance(label, str) else int(label) for label in labels]
        if len(set(positions)) < len(positions):
            raise InputError(f"an entry is named twice in {list(labels)}")
        return positions
