"""The marginal distributions of a solved model. They need nothing of the model, and so can be stored.

In both kinds, a moment that does not exist is infinite, and one that is not determined is NaN.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Univariate
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.tables import CdfTable

# Within the support, no probability is given as 0 or 1, but as one of these.
_NEARLY_ZERO = 1e-300
_NEARLY_ONE = 1 - 2.0**-53
# Discrete values that differ by a smaller share differ by rounding alone.
_ROUNDING = 1e-13


class Continuous(Univariate):
    """A table on the real line, carried through monotone steps."""

    may_be_undetermined = True

    def __init__(self, table: CdfTable, steps: Sequence[Step], mean: float, variance: float) -> None:
        self._table = table
        self._steps = steps
        self._mean = mean
        self._variance = variance
        # Falling steps exchange the tails.
        self._sign = 1 if links.rises(steps) else -1

    def with_moments(self, mean: float, variance: float) -> "Continuous":
        return Continuous(self._table, self._steps, mean, variance)

    def support(self) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            low, high = np.sort(links.forward(self._steps, np.array([-np.inf, np.inf])))
        return float(low), float(high)

    def _score(self, x: Values) -> Array:
        """Returns Φ⁻¹(F(x)), which is infinite outside the support."""
        with np.errstate(all="ignore"):
            return self._sign * self._table.score(links.inverse(self._steps, np.asarray(x, dtype=float)))

    def _probability(self, score: Array) -> Values:
        within_support = np.clip(ndtr(score), _NEARLY_ZERO, _NEARLY_ONE)
        return np.where(np.isinf(score), score > 0, within_support)[()]

    def cdf(self, x: Values) -> Values:
        return self._probability(self._score(x))

    def sf(self, x: Values) -> Values:
        return self._probability(-self._score(x))

    def logcdf(self, x: Values) -> Values:
        return log_ndtr(self._score(x))

    def logsf(self, x: Values) -> Values:
        return log_ndtr(-self._score(x))

    def logpdf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            y = links.inverse(self._steps, np.asarray(x, dtype=float))
            log_density = self._table.log_density(y) - links.log_slope(self._steps, y)
            return np.where(np.isinf(y), -np.inf, log_density)[()]

    def _quantile(self, score: Array) -> Values:
        """Returns the value that has this normal score. An infinite score gives an end of the support."""
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(score)
            y = self._table.quantile(self._sign * np.where(is_finite, score, 0))
            return links.forward(self._steps, np.where(is_finite, y, self._sign * score))[()]

    def ppf(self, q: Values) -> Values:
        return self._quantile(ndtri(np.asarray(q, dtype=float)))

    def isf(self, q: Values) -> Values:
        return self._quantile(-ndtri(np.asarray(q, dtype=float)))

    def mean(self) -> float:
        return self._mean

    def var(self) -> float:
        return self._variance

    def state(self) -> dict[str, Any]:
        """Returns strict JSON, for `from_state`."""
        return {
            "centre": self._table.centre,
            "scale": self._table.scale,
            "knots": self._table.knots.tolist(),
            "scores": self._table.scores.round(9).tolist(),
            "steps": [list(step) for step in self._steps],
            **_moments_state(self),
        }


class Discrete(Univariate):
    """The probabilities of some increasing values."""

    discrete = True
    may_be_undetermined = True

    def __init__(self, values: Array, probabilities: Array, mean: float, variance: float) -> None:
        self._values = values
        self._probabilities = np.maximum(probabilities / probabilities.sum(), _NEARLY_ZERO)
        self._mean = mean
        self._variance = variance
        # At k: the probability of the first k values, and that of the rest. Each is summed from its own end.
        self._below = np.r_[0, np.minimum(np.cumsum(self._probabilities)[:-1], _NEARLY_ONE), 1]
        self._above = np.r_[1, np.minimum(np.cumsum(self._probabilities[::-1])[-2::-1], _NEARLY_ONE), 0]

    def support(self) -> tuple[float, float]:
        return float(self._values[0]), float(self._values[-1])

    def _count_up_to(self, x: Values) -> Array:
        """Returns how many of the values are at most x. One that differs from x by rounding alone is x."""
        x = np.asarray(x, dtype=float)
        return np.searchsorted(self._values, x * (1 + np.sign(x) * _ROUNDING), side="right")

    def _count_below(self, x: Values) -> Array:
        """Returns how many of the values are less than x, by more than rounding."""
        x = np.asarray(x, dtype=float)
        return np.searchsorted(self._values, x * (1 - np.sign(x) * _ROUNDING), side="left")

    def cdf(self, x: Values) -> Values:
        return self._below[self._count_up_to(x)]

    def sf(self, x: Values) -> Values:
        return self._above[self._count_up_to(x)]

    def logpdf(self, x: Values) -> Values:
        count = self._count_up_to(x)
        is_a_value = count > self._count_below(x)
        return np.where(is_a_value, np.log(self._probabilities[count - 1]), -np.inf)[()]

    def ppf(self, q: Values) -> Values:
        q = np.asarray(q, dtype=float)
        index = np.minimum(np.searchsorted(self._below[1:], q), self._values.size - 1)
        return np.where((q >= 0) & (q <= 1), self._values[index], np.nan)[()]

    def mean(self) -> float:
        return self._mean

    def var(self) -> float:
        return self._variance

    def state(self) -> dict[str, Any]:
        """Returns strict JSON, for `from_state`."""
        return {"values": self._values.tolist(), "probabilities": self._probabilities.tolist(), **_moments_state(self)}


type Marginal = Continuous | Discrete


def _moments_state(marginal: Univariate) -> dict[str, Any]:
    """JSON has no infinity or NaN. So a null is a moment that does not exist, unless it is listed as undetermined."""
    mean, variance = marginal.stats()
    moments = {"mean": mean, "variance": variance}
    state: dict[str, Any] = {key: float(value) if np.isfinite(value) else None for key, value in moments.items()}
    undetermined = [key for key, value in moments.items() if np.isnan(value)]
    if undetermined:
        state["undetermined"] = undetermined
    return state


def _stored_moment(state: Mapping[str, Any], key: str) -> float:
    if state[key] is not None:
        return float(state[key])
    return np.nan if key in state.get("undetermined", ()) else np.inf


def from_state(state: Mapping[str, Any]) -> Marginal:
    """Rebuilds a marginal from what its `state` returned."""
    mean = _stored_moment(state, "mean")
    variance = _stored_moment(state, "variance")
    if "values" in state:
        return Discrete(np.array(state["values"], float), np.array(state["probabilities"], float), mean, variance)

    # As one array, so that unequal lengths are an error.
    knots, scores = np.array([state["knots"], state["scores"]], dtype=float)
    steps = [(name, float(a), float(b)) for name, a, b in state["steps"]]
    if any(name not in links.NAMES for name, _, _ in steps):
        raise ValueError("a marginal has an unknown link")
    return Continuous(CdfTable(float(state["centre"]), float(state["scale"]), knots, scores), steps, mean, variance)
