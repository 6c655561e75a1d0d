"""The base class of models that have a single scalar parameter, called theta here."""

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
    """Gives much of `Model` from the distributions of the parameter, of y, and of a sufficient statistic."""

    parameter: ClassVar[Variable]

    @abstractmethod
    def _distribution(self) -> Distribution:
        """Return the distribution of the parameter, which is known to be proper."""

    @abstractmethod
    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        """Return the distribution of y, broadcast over the parameter and the design's columns."""

    @abstractmethod
    def statistic(self, rows: Rows) -> Statistic:
        """Return a scalar sufficient statistic of the rows."""

    def statistic_predictive(self, rows: Rows) -> Distribution | None:
        """Return the statistic's prior predictive distribution, if it has a closed form."""
        return None

    def lower_bound(self) -> float:
        """Return the least value that the parameter can have."""
        lower, _ = BOUNDS[self.parameter.support]
        return lower

    @cached_property
    def distribution(self) -> Distribution:
        """The distribution of the parameter."""
        return self.require_proper()._distribution()

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.parameter,)

    def _marginals(self) -> Iterable[Distribution]:
        return [self.distribution]

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        return {self.parameter.name: self.distribution.rvs(size=size, random_state=rng)}

    def pivots(self, params: Params) -> list[Pivot]:
        name = self.parameter.name
        return [Pivot(name, self.distribution, params[name])]

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        theta = params[self.parameter.name][:, None]
        with np.errstate(all="ignore"):
            likelihood = self.likelihood(theta, rows.columns)
            return likelihood.rvs((len(theta), len(rows)), random_state=rng).astype(float)

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        predictive = self.statistic_predictive(rows)
        statistic = self.statistic(rows)
        if predictive is None:
            return numeric_conflict(self.distribution, statistic, rng)
        return exact_conflict(predictive, statistic.observed, statistic.log_jacobian)

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        """Return the hyperparameters of the conjugate prior that has probability `tail` beyond each end.

        Raises a ValueError if there is no such prior.
        """
        raise ValueError

    def _weight_by_quartiles(self, conjugate: "OneParameter", rows: Rows) -> dict[str, float]:
        """Return the weight of the conjugate prior with the same quartiles, for a prior that has no pseudo-count."""
        try:
            with np.errstate(all="ignore"):
                lower = self.distribution.ppf(0.25)
                upper = self.distribution.ppf(0.75)
                hyperparameters = conjugate._solve_interval(lower, upper, tail=0.25)
        except ValueError:
            return {}
        return conjugate.reference_prior().changed(**hyperparameters).weight(rows)
