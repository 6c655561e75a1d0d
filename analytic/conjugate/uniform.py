"""The model of data that are uniform from zero to an unknown upper end."""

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
    """Data `y` that are uniform from zero to an unknown end, `upper`, which has a Pareto prior.

    Parameters
    ----------
    shape : float
        The prior's tail index, which counts as a number of observations.
    minimum : float
        The least value that the prior allows for the upper end.

    Examples
    --------
    The shape gains n, and the minimum rises to the largest y.

    >>> import conjcheck as cc
    >>> cc.ParetoUniform(shape=1, minimum=5).update(y=[3, 8])
    ParetoUniform(shape=3.0, minimum=8.0)
    """

    name = "pareto-uniform"
    statement = "y ~ Uniform(0, upper); upper ~ Pareto(shape, minimum)"
    parameter = Variable("upper", Support.POSITIVE)
    roles: ClassVar = {"y": NONNEGATIVE}
    reference_keys: ClassVar = {"shape": 0.0, "minimum": 0.0}

    shape: float = hyper(NONNEGATIVE)
    minimum: float = hyper(NONNEGATIVE)

    def improper_because(self) -> str | None:
        if self.shape <= 0 or self.minimum <= 0:
            return "it needs a positive shape and minimum, or a positive y"
        return None

    def lower_bound(self) -> float:
        return self.minimum

    def log_kernel(self, params: Params) -> Values:
        upper = params["upper"]
        return np.where(upper >= self.minimum, -(self.shape + 1) * np.log(upper), -np.inf)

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
        """Return the predictive distribution of the largest of n observations.

        Its CDF is a power of y below the prior's minimum, and above that it has the prior's own Pareto tail.
        """
        share_below = self.shape / (self.shape + n)
        below_minimum = stats.powerlaw(n, scale=self.minimum)
        return Mixed([(share_below, below_minimum), (1 - share_below, self.distribution)])

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._largest_of(1)

    def statistic(self, rows: Rows) -> Statistic:
        largest = rows.y[rows.count > 0].max()
        return Statistic(largest, stats.powerlaw, lambda upper: {"a": rows.n, "scale": upper}, is_scale=True)

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return self._largest_of(rows.n)

    def _tempered(self, strength: float) -> Self:
        return self.changed(shape=strength * self.shape)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"upper": self.shape}

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        # The probability above x is (minimum / x)^shape, which must be 1 − tail at `lower`, and tail at `upper`.
        shape = np.log((1 - tail) / tail) / np.log(upper / lower)
        return {"shape": shape, "minimum": lower * (1 - tail) ** (1 / shape)}
