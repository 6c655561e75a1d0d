"""Uniform data from zero to an unknown upper end."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats

from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import NONNEGATIVE, Values
from conjcheck.analytic.core.fields import hyper, immutable
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.mixture import Mixed
from conjcheck.analytic.updating.conflict import Statistic


@immutable
class ParetoUniform(ScalarConjugate):
    """Uniform data from zero to an unknown upper end."""

    name = "pareto-uniform"
    statement = "y ~ Uniform(0, upper); upper ~ Pareto(shape, minimum)"
    parameter = Variable("upper", Support.POSITIVE)
    roles: ClassVar = {"y": NONNEGATIVE}
    reference_keys: ClassVar = {"shape": 0.0, "minimum": 0.0}

    shape: float = hyper(NONNEGATIVE)
    minimum: float = hyper(NONNEGATIVE)

    def improper_because(self) -> str | None:
        return "it needs a positive shape and minimum, or a positive y" if min(self.shape, self.minimum) <= 0 else None

    def lower_bound(self) -> float:
        return self.minimum

    def log_kernel(self, params: Params) -> Values:
        return np.where(params["upper"] >= self.minimum, -(self.shape + 1) * np.log(params["upper"]), -np.inf)

    def log_normaliser(self) -> float:
        return -np.log(self.shape) - self.shape * np.log(self.minimum)

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        return self.changed(shape=self.shape + rows.n, minimum=max(self.minimum, rows.y.max())), 0.0

    def _distribution(self) -> Distribution:
        return stats.pareto(self.shape, scale=self.minimum)

    def mode(self) -> Point:
        return Point({"upper": self.minimum}, "the mode is on the boundary")

    def _estimate(self, rows: Rows) -> Point:
        return Point({"upper": rows.y.max()})

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.uniform(0, theta)

    def _largest_of(self, n: float) -> Distribution:
        within = self.shape / (self.shape + n)
        return Mixed([(within, stats.powerlaw(n, scale=self.minimum)), (1 - within, self.distribution)])

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._largest_of(1)

    def statistic(self, rows: Rows) -> Statistic:
        return Statistic(
            rows.y[rows.count > 0].max(), stats.powerlaw, lambda upper: {"a": rows.n, "scale": upper}, is_scale=True
        )

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return self._largest_of(rows.n)

    def _tempered(self, strength: float) -> Self:
        return self.changed(shape=strength * self.shape)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"upper": self.shape}

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        shape = np.log((1 - tail) / tail) / np.log(upper / lower)
        return {"shape": shape, "minimum": lower * (1 - tail) ** (1 / shape)}
