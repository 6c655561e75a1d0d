"""Models with a single scalar parameter."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from analytic.conflict import Conflict, Statistic, exact_conflict, numeric_conflict
from analytic.densities import Density
from analytic.distributions.base import Distribution
from analytic.domains import POSITIVE, REAL, Array, Values
from analytic.errors import InputError
from analytic.fields import checked, immutable
from analytic.model import Model, Pivot
from analytic.rows import Rows
from analytic.variables import BOUNDS, Params, Support, Variable


@immutable
class OneParameter(Model):
    parameter: ClassVar[Variable]

    @classmethod
    def from_interval(cls, interval: Sequence[float], *, mass: float = 0.95, **known: Any) -> Self:
        """The prior that has `mass` inside `interval`, and equal tails outside."""
        ends, mass = np.atleast_1d(checked("interval", interval, REAL, 1)), checked("mass", mass, POSITIVE)
        lower, upper = BOUNDS[cls.parameter.support]
        if cls.parameter.support is Support.CIRCLE:
            lower, upper = -2 * np.pi, 2 * np.pi
        if len(ends) != 2 or not lower < ends[0] < ends[1] < upper:
            raise InputError(f"interval must be two rising values of {cls.parameter.name} in ({lower:g}, {upper:g})")
        if mass >= 1:
            raise InputError(f"mass must be below 1, not {mass:g}")
        try:
            solved = cls._solve_interval(ends[0], ends[1], (1 - mass) / 2)
        except ValueError:
            raise InputError(f"no {cls.name} prior has mass {mass:g} in the interval {ends.tolist()}") from None
        return cls(**solved, **known)

    @classmethod
    def with_prior(cls, density: Density, **known: Any) -> "OneParameter":
        """This likelihood under a prior that is not conjugate."""
        from analytic.nonconjugate import NonConjugate

        return NonConjugate(density=density, conjugate=cls.reference(**known))

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        raise ValueError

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

    def completed(self, rows: Rows, rng: np.random.Generator) -> Array:
        if "event" not in self.roles:
            return rows.y
        lifetime = self.likelihood(self.distribution.rvs(random_state=rng), rows.columns)
        beyond = lifetime.isf(rng.random(len(rows)) * lifetime.sf(rows.y))
        return np.where((rows["event"] == 1) | ~np.isfinite(beyond), rows.y, beyond)

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        predictive, statistic = self.statistic_predictive(rows), self.statistic(rows)
        if predictive is None:
            return numeric_conflict(self.distribution, statistic, rng)
        return exact_conflict(predictive, statistic.observed)

    def weight(self, rows: Rows) -> dict[str, float]:
        """Without a conjugate's pseudo-count: the rows that would give a posterior as narrow as this prior."""
        from_data = self.reference_prior().posterior(rows)
        if rows.n == 0 or from_data.improper_because():
            return {}
        name = self.variables[0].name
        prior, data = (np.ptp(d.ppf([0.25, 0.75])) for d in (self.distribution, from_data.marginals[name]))
        return {name: rows.n * (data / prior) ** 2}
