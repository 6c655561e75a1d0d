"""What every conjugate model of one parameter offers: other ways to state its prior."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from conjcheck.analytic.core.domains import POSITIVE, REAL
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import checked, immutable
from conjcheck.analytic.core.variables import BOUNDS, Support
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.priors.nonconjugate import NonConjugate
from conjcheck.analytic.updating.one_parameter import OneParameter


@immutable
class ScalarConjugate(OneParameter):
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
    def with_prior(cls, density: Density, **known: Any) -> OneParameter:
        """This likelihood under a prior that is not conjugate."""
        return NonConjugate(density=density, conjugate=cls.reference(**known))
