"""The marginal distributions of a solved model. They need nothing of the model, and so can be stored."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Univariate
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.tables import Table

_NEARLY_ONE = 1 - 2.0**-53


class Continuous(Univariate):
    """A table on the real line, carried through monotone steps.

    A moment that does not exist is infinite, and one that is not determined is NaN.
    """

    may_be_undetermined = True

    def __init__(self, table: Table, steps: Sequence[Step], mean: float, variance: float) -> None:
        self._table, self._steps, self._mean, self._variance = table, steps, mean, variance
        self._sign = 1 if links.rises(steps) else -1

    def with_moments(self, mean: float, variance: float) -> "Continuous":
        return Continuous(self._table, self._steps, mean, variance)

    def support(self) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            low, high = np.sort(links.forward(self._steps, np.array([-np.inf, np.inf])))
        return float(low), float(high)

    def _score(self, x: Values) -> Array:
        with np.errstate(all="ignore"):
            return self._sign * self._table.score(links.inverse(self._steps, np.asarray(x, dtype=float)))

    def _probability(self, score: Array) -> Values:
        return np.where(np.isinf(score), score > 0, np.clip(ndtr(score), 1e-300, _NEARLY_ONE))[()]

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
            return np.where(np.isinf(y), -np.inf, self._table.log_density(y) - links.log_slope(self._steps, y))[()]

    def _quantile(self, score: Array) -> Values:
        with np.errstate(all="ignore"):
            y = self._table.quantile(self._sign * np.where(np.isfinite(score), score, 0))
            return links.forward(self._steps, np.where(np.isfinite(score), y, self._sign * score))[()]

    def ppf(self, q: Values) -> Values:
        return self._quantile(ndtri(np.asarray(q, dtype=float)))

    def isf(self, q: Values) -> Values:
        return self._quantile(-ndtri(np.asarray(q, dtype=float)))

    def mean(self) -> float:
        return self._mean

    def var(self) -> float:
        return self._variance

    def state(self) -> dict[str, Any]:
        table = self._table
        return {
            "centre": table.centre,
            "scale": table.scale,
            "knots": table.knots.tolist(),
            "scores": table.scores.round(9).tolist(),
            "steps": [list(step) for step in self._steps],
        } | _stored_moments(self)


class Discrete(Univariate):
    discrete = may_be_undetermined = True

    def __init__(self, values: Array, probabilities: Array, mean: float, variance: float) -> None:
        """The values increase."""
        self._values, self._mean, self._variance = values, mean, variance
        self._probabilities = np.maximum(probabilities / probabilities.sum(), 1e-300)
        self._below = np.r_[0, np.minimum(np.cumsum(self._probabilities)[:-1], _NEARLY_ONE), 1]
        self._above = np.r_[1, np.minimum(np.cumsum(self._probabilities[::-1])[-2::-1], _NEARLY_ONE), 0]

    def support(self) -> tuple[float, float]:
        return float(self._values[0]), float(self._values[-1])

    def _count(self, x: Values, side: int = 1) -> Array:
        """Of the values up to x, or below it. One that differs from x by rounding alone is x."""
        x = np.asarray(x, dtype=float)
        return np.searchsorted(self._values, x * (1 + side * np.sign(x) * 1e-13), side="right" if side > 0 else "left")

    def cdf(self, x: Values) -> Values:
        return self._below[self._count(x)]

    def sf(self, x: Values) -> Values:
        return self._above[self._count(x)]

    def logpdf(self, x: Values) -> Values:
        count = self._count(x)
        return np.where(count > self._count(x, -1), np.log(self._probabilities[count - 1]), -np.inf)[()]

    def ppf(self, q: Values) -> Values:
        q = np.asarray(q, dtype=float)
        found = self._values[np.minimum(np.searchsorted(self._below[1:], q), self._values.size - 1)]
        return np.where((q >= 0) & (q <= 1), found, np.nan)[()]

    def mean(self) -> float:
        return self._mean

    def var(self) -> float:
        return self._variance

    def state(self) -> dict[str, Any]:
        return {"values": self._values.tolist(), "probabilities": self._probabilities.tolist()} | _stored_moments(self)


type Marginal = Continuous | Discrete


def _stored_moments(marginal: Univariate) -> dict[str, Any]:
    """A null does not exist, unless it is listed as undetermined."""
    moments = dict(zip(("mean", "variance"), marginal.stats(), strict=True))
    undetermined = [key for key, value in moments.items() if np.isnan(value)]
    stored = {key: float(value) if np.isfinite(value) else None for key, value in moments.items()}
    return stored | ({"undetermined": undetermined} if undetermined else {})


def from_state(state: Mapping[str, Any]) -> Marginal:
    missing = dict.fromkeys(state.get("undetermined", ()), np.nan)
    mean, variance = (
        missing.get(key, np.inf) if state[key] is None else float(state[key]) for key in ("mean", "variance")
    )
    if "values" in state:
        return Discrete(np.array(state["values"], float), np.array(state["probabilities"], float), mean, variance)
    knots, scores = np.array([state["knots"], state["scores"]], dtype=float)
    steps = [(name, float(a), float(b)) for name, a, b in state["steps"]]
    if not {name for name, _, _ in steps} <= links.NAMES:
        raise ValueError("a marginal has an unknown link")
    return Continuous(Table(float(state["centre"]), float(state["scale"]), knots, scores), steps, mean, variance)
