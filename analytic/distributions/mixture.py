"""Finite mixtures, and continuous ones through their quadrature nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Distribution, Univariate, is_discrete, log_density, weighted_moment

# A node with no more weight than this matters to the moments alone.
_NEGLIGIBLE_WEIGHT = 1e-20


class Mixed(Univariate):
    """A finite mixture, given as (weight, distribution) parts whose weights sum to one.

    A part may hold many components, as in `Compound`: a vector of weights, and a distribution with vector arguments.
    """

    def __init__(self, parts: Sequence[tuple[Values, Distribution]]) -> None:
        self.parts = [(np.atleast_1d(weights), part) for weights, part in parts if np.any(weights > 0)]
        self.weights = np.concatenate([weights for weights, _ in self.parts])
        _, first_part = self.parts[0]
        self.discrete = is_discrete(first_part)

    def _by_component(self, evaluate: Callable[[Distribution], Values], batch_shape: tuple[int, ...] = ()) -> Array:
        """Return `evaluate(part)` for every part, joined into an array shaped (*batch_shape, component)."""
        with np.errstate(all="ignore"):
            blocks = [np.broadcast_to(evaluate(part), (*batch_shape, len(weights))) for weights, part in self.parts]
        return np.concatenate(blocks, axis=-1)

    def _by_component_at(self, evaluate: Callable[[Distribution, Array], Values], x: Values) -> Array:
        """Return `evaluate(part, x)` for every part, shaped (*x.shape, component)."""
        x = np.asarray(x, dtype=float)
        return self._by_component(lambda part: evaluate(part, x[..., None]), x.shape)

    def support(self) -> tuple[float, float]:
        lower_ends = self._by_component(lambda part: part.support()[0])
        upper_ends = self._by_component(lambda part: part.support()[1])
        return lower_ends.min(), upper_ends.max()

    def logpdf(self, x: Values) -> Values:
        return logsumexp(self._by_component_at(log_density, x), b=self.weights, axis=-1)

    def cdf(self, x: Values) -> Values:
        cdfs = self._by_component_at(lambda part, points: part.cdf(points), x)
        return np.minimum(cdfs @ self.weights, 1)

    def sf(self, x: Values) -> Values:
        tails = self._by_component_at(lambda part, points: part.sf(points), x)
        return np.minimum(tails @ self.weights, 1)

    def mean(self) -> float:
        return weighted_moment(self.weights, self._by_component(lambda part: part.mean()))

    def var(self) -> float:
        mean = self.mean()
        mean_squared_deviations = self._by_component(lambda part: part.var() + (part.mean() - mean) ** 2)
        return weighted_moment(self.weights, mean_squared_deviations)

    def ppf(self, q: Values) -> Values:
        quantiles = super().ppf(q)
        # Bisection ends at the jump of the CDF, or just above it.
        return np.floor(quantiles) if self.discrete else quantiles

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        """Draw from a mixture whose parts are single components. `Compound` has its own way."""
        rng = np.random.default_rng(random_state)
        draws = [part.rvs(size=size, random_state=rng) for _, part in self.parts]
        chosen_parts = rng.choice(len(draws), size, p=self.weights / self.weights.sum())
        return np.choose(chosen_parts, draws)


class Compound(Mixed):
    """The distribution `given(node)`, mixed over weighted nodes. `given` must take a vector of nodes.

    Nodes far out in the tails are used only for the moments, which they may dominate.
    """

    def __init__(self, nodes: Array, weights: Array, given: Callable[[Array], Distribution]) -> None:
        has_weight = weights > _NEGLIGIBLE_WEIGHT
        self._given = given
        self._nodes = nodes[has_weight]
        self._all_nodes = nodes
        self._all_weights = weights
        super().__init__([(weights[has_weight], given(self._nodes))])

    def _with_all_nodes(self) -> Mixed:
        return Mixed([(self._all_weights, self._given(self._all_nodes))])

    def mean(self) -> float:
        return self._with_all_nodes().mean()

    def var(self) -> float:
        return self._with_all_nodes().var()

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        chosen_nodes = rng.choice(self._nodes, size, p=self.weights / self.weights.sum())
        return self._given(chosen_nodes).rvs(random_state=rng)
