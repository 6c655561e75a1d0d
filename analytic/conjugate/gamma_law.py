"""The gamma distribution of a rate or a precision, or the inverse gamma of its reciprocal."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import gammainccinv, gammaincinv, gammaln, xlogy

from conjcheck.analytic.core.domains import Values
from conjcheck.analytic.core.variables import Point
from conjcheck.analytic.distributions.base import Distribution


class GammaLaw(NamedTuple):
    shape: float
    rate: float  # the inverse gamma calls this its scale
    inverted: bool

    @classmethod
    def through(cls, lower: float, upper: float, tail: float, *, inverted: bool) -> "GammaLaw":
        """The law with `tail` below `lower` and above `upper`."""

        def excess(log_shape: float) -> float:
            shape = np.exp(log_shape)
            return gammaincinv(shape, tail) * upper / lower - gammainccinv(shape, tail)

        shape = np.exp(brentq(excess, np.log(-np.log1p(-tail)) - 1, 40))
        return cls(shape, gammaincinv(shape, tail) * (upper if inverted else 1 / lower), inverted)

    def as_rate(self, value: Values) -> Values:
        """The parameter as the gamma-distributed quantity, or back again."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.divide(1.0, value) if self.inverted else value

    def improper_because(self) -> str | None:
        if self.shape <= 0:
            return "its shape is not positive, so there are too few rows or events"
        if self.rate <= 0:
            return f"its {'scale' if self.inverted else 'rate'} is zero, so the data have no spread or total yet"
        return None

    def distribution(self) -> Distribution:
        if self.inverted:
            return stats.invgamma(self.shape, scale=self.rate)
        return stats.gamma(self.shape, scale=1 / self.rate)

    @property
    def _power(self) -> float:
        return self.shape + (1 if self.inverted else -1)

    def log_kernel(self, value: Values) -> Values:
        rate = self.as_rate(value)
        return np.where((rate >= 0) & (rate < np.inf), xlogy(self._power, rate) - self.rate * rate, -np.inf)

    def log_normaliser(self) -> float:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def mode(self, name: str, normals: int = 0) -> Point:
        """The joint mode with `normals` means or weights, each of which adds half a power."""
        power = self._power + normals / 2
        if power > 0:
            return Point({name: self.as_rate(power / self.rate)})
        note = "the mode is on the boundary" + (": the density is unbounded at 0" if power < 0 else "")
        return Point({name: 0.0}, note, power < 0)
