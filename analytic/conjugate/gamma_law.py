"""The gamma distribution of a rate or a precision, or the inverse gamma distribution of its reciprocal."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import gammainccinv, gammaincinv, gammaln, xlogy

from conjcheck.analytic.core.domains import Values
from conjcheck.analytic.core.variables import Point
from conjcheck.analytic.distributions.base import Distribution

# The search for the shape that matches an interval goes no higher than this.
_LARGEST_LOG_SHAPE = 40


class GammaLaw(NamedTuple):
    """The distribution of x, where x is Gamma(shape, rate) or, if `inverted`, 1/x is. It may be improper."""

    shape: float
    rate: float  # the inverse gamma calls this its scale
    inverted: bool

    @classmethod
    def from_interval(cls, lower: float, upper: float, tail: float, *, inverted: bool) -> "GammaLaw":
        """Return the law that has probability `tail` below `lower`, and as much above `upper`."""

        # The ratio of two quantiles depends on the shape alone, and is the same for x as for 1/x.
        def excess(log_shape: float) -> float:
            shape = np.exp(log_shape)
            return gammaincinv(shape, tail) * upper / lower - gammainccinv(shape, tail)

        smallest_log_shape = np.log(-np.log1p(-tail)) - 1
        shape = np.exp(brentq(excess, smallest_log_shape, _LARGEST_LOG_SHAPE))
        # The gamma's lower quantile is at `lower` or, for an inverse gamma, at 1 / `upper`.
        rate = gammaincinv(shape, tail) * (upper if inverted else 1 / lower)
        return cls(shape, rate, inverted)

    def as_rate(self, value: Values) -> Values:
        """Convert x to the quantity that is gamma distributed, or back again."""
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
        """The power of `as_rate(x)` in the density of x."""
        return self.shape + 1 if self.inverted else self.shape - 1

    def log_kernel(self, value: Values) -> Values:
        gamma_value = self.as_rate(value)
        is_inside = (gamma_value >= 0) & (gamma_value < np.inf)
        return np.where(is_inside, xlogy(self._power, gamma_value) - self.rate * gamma_value, -np.inf)

    def log_normaliser(self) -> float:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def mode(self, name: str, normals: int = 0) -> Point:
        """Return the mode of x, under this name.

        With `normals`, it is the joint mode with that many normal means or weights whose spread x sets. Each of them
        adds half a power.
        """
        power = self._power + normals / 2
        if power > 0:
            return Point({name: self.as_rate(power / self.rate)})
        if power < 0:
            return Point({name: 0.0}, "the mode is on the boundary: the density is unbounded at 0", unbounded=True)
        return Point({name: 0.0}, "the mode is on the boundary")
