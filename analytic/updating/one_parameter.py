"""Models with a single scalar parameter."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.fields import immutable
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import BOUNDS, Params, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import Conflict, Statistic, exact_conflict, numeric_conflict
from conjcheck.analytic.updating.model import Model


@immutable
class OneParameter(Model):
    parameter: ClassVar[Variable]

    @abstractmethod
    def _distribution(self) -> Distribution: ...

    @abstractmethod
    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        """The distribution of y, broadcast over the parameter and the design."""

    @abstractmethod
    def statistic(self, rows: Rows) -> Statistic: ...

    def statistic_predictive(self, rows: Rows) -> Distribution | None:
        """The statistic's prior predictive distribution, where it has a closed form."""
        return None

    def lower_bound(self) -> float:
        return BOUNDS[self.parameter.support][0]

    @cached_property
    def distribution(self) -> Distribution:
        return self.require_proper()._distribution()

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.parameter,)

    def _marginals(self) -> Iterable[Distribution]:
        return [self.distribution]

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return {self.variables[0].name: self.distribution.rvs(size=size, random_state=rng)}

    def pivots(self, params: Params) -> list[Pivot]:
        name = self.variables[0].name
        return [Pivot(name, self.distribution, params[name])]

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        theta = params[self.variables[0].name][:, None]
        with np.errstate(all="ignore"):
            return self.likelihood(theta, rows.columns).rvs((len(theta), len(rows)), random_state=rng).astype(float)

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        predictive, statistic = self.statistic_predictive(rows), self.statistic(rows)
        if predictive is None:
            return numeric_conflict(self.distribution, statistic, rng)
        return exact_conflict(predictive, statistic.observed, statistic.log_stretch)

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        """The keys of the conjugate prior that has `tail` below `lower` and above `upper`."""
        raise ValueError

    def _weight_by_quartiles(self, conjugate: "OneParameter", rows: Rows) -> dict[str, float]:
        """For a prior with no pseudo-count of its own: that of the conjugate prior with the same quartiles."""
        try:
            with np.errstate(all="ignore"):
                keys = conjugate._solve_interval(self.distribution.ppf(0.25), self.distribution.ppf(0.75), 0.25)
        except ValueError:
            return {}
        return conjugate.reference_prior().changed(**keys).weight(rows)
