"""What every conjugate model of one parameter offers: other ways to state its prior."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from conjcheck.analytic.core.domains import POSITIVE, REAL
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import checked, immutable
from conjcheck.analytic.core.keywords import given, hinting
from conjcheck.analytic.core.variables import BOUNDS, Support
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.priors.nonconjugate import NonConjugate
from conjcheck.analytic.updating.one_parameter import OneParameter


def _known(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Of the known values that any such model has, those that were given."""
    return given(ScalarConjugate.with_prior, arguments)


@immutable
class ScalarConjugate(OneParameter):
    @classmethod
    @hinting
    def from_interval(
        cls,
        interval: Sequence[float],
        *,
        mass: float = 0.95,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: float | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
    ) -> Self:
        """The prior that has `mass` inside `interval`, and equal tails outside."""
        known = _known(locals())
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
    @hinting
    def from_mean(
        cls,
        mean: float,
        *,
        n: float | None = None,
        sd: float | None = None,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: float | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
    ) -> Self:
        """The prior with this mean, and either this sd or the weight of `n` trials, exposure or observations."""
        known = _known(locals())
        if (n is None) == (sd is None):
            raise InputError("give either n or sd beside mean")
        flat, mean = cls.reference(**known), checked("mean", mean, REAL)
        lower, upper = BOUNDS[cls.parameter.support]
        if not lower < mean < upper:
            raise InputError(f"mean must be a value of {cls.parameter.name} in ({lower:g}, {upper:g}), not {mean:g}")
        key, size = ("n", n) if sd is None else ("sd", sd)
        size = checked(key, size, POSITIVE)
        try:
            solved: dict[str, Any] = flat._solve_weight(mean, size) if sd is None else flat._solve_sd(mean, size)
        except ArithmeticError:
            raise InputError(f"{key}: {size:g} is too small beside a mean of {mean:g}") from None
        if min(value for name, value in solved.items() if name != "mean") <= 0:
            raise InputError(f"no {cls.name} prior has mean {mean:g} and {key} {size:g}")
        return cls(**solved, **known)

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        raise InputError(f"state a {self.name} prior by {' and '.join(self.keys('prior'))}, or by an interval")

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        return ScalarConjugate._solve_weight(self, mean, sd)

    @classmethod
    @hinting
    def with_prior(
        cls,
        density: Density,
        *,
        noise_sd: float | None = None,
        noise_kappa: float | None = None,
        mu: float | None = None,
        successes: float | None = None,
        data_shape: float | None = None,
        minimum: float | None = None,
    ) -> OneParameter:
        """This likelihood under a prior that is not conjugate."""
        return cls._with_prior(density, _known(locals()))

    @classmethod
    def _with_prior(cls, density: Density, known: Mapping[str, Any]) -> OneParameter:
        return NonConjugate(density=density, conjugate=cls.reference(**known))
