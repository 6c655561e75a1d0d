"""Finite mixtures, and continuous ones through their quadrature nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Distribution, Univariate, is_discrete, log_density, weighted_moment


class Mixed(Univariate):
    """Each part is a distribution with its weight; or, for `Compound`, a vectorised one with a vector of weights."""

    def __init__(self, parts: Sequence[tuple[Values, Distribution]]) -> None:
        self.parts = [(np.atleast_1d(weights), part) for weights, part in parts if np.any(weights > 0)]
        self.weights = np.concatenate([weights for weights, _ in self.parts])
        self.discrete = is_discrete(self.parts[0][1])

    def _across(self, evaluate: Callable[[Distribution], Values], leading: tuple[int, ...] = ()) -> Array:
        with np.errstate(all="ignore"):
            blocks = [np.broadcast_to(evaluate(part), (*leading, len(weights))) for weights, part in self.parts]
        return np.concatenate(blocks, axis=-1)

    def _at(self, evaluate: Callable[[Distribution, Array], Values], x: Values) -> Array:
        x = np.asarray(x, dtype=float)
        return self._across(lambda part: evaluate(part, x[..., None]), x.shape)

    def support(self) -> tuple[float, float]:
        return self._across(lambda part: part.support()[0]).min(), self._across(lambda part: part.support()[1]).max()

    def logpdf(self, x: Values) -> Values:
        return logsumexp(self._at(log_density, x), b=self.weights, axis=-1)

    def cdf(self, x: Values) -> Values:
        return np.minimum(self._at(lambda part, at: part.cdf(at), x) @ self.weights, 1)

    def sf(self, x: Values) -> Values:
        return np.minimum(self._at(lambda part, at: part.sf(at), x) @ self.weights, 1)

    def mean(self) -> float:
        return weighted_moment(self.weights, self._across(lambda part: part.mean()))

    def var(self) -> float:
        mean = self.mean()
        return weighted_moment(self.weights, self._across(lambda part: part.var() + (part.mean() - mean) ** 2))

    def ppf(self, q: Values) -> Values:
        found = super().ppf(q)
        return np.floor(found) if self.discrete else found

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        draws = [part.rvs(size=size, random_state=rng) for _, part in self.parts]
        return np.choose(rng.choice(len(draws), size, p=self.weights / self.weights.sum()), draws)


class Compound(Mixed):
    """`given(node)`, mixed over weighted nodes. Only the moments need the nodes far out in the tails."""

    def __init__(self, nodes: Array, weights: Array, given: Callable[[Array], Distribution]) -> None:
        felt = weights > 1e-20
        super().__init__([(weights[felt], given(nodes[felt]))])
        self._nodes, self._given = nodes[felt], given
        self._whole = lambda: Mixed([(weights, given(nodes))])

    def mean(self) -> float:
        return self._whole().mean()

    def var(self) -> float:
        return self._whole().var()

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        return self._given(rng.choice(self._nodes, size, p=self.weights / self.weights.sum())).rvs(random_state=rng)
