"""The exponential of a variable with a power-law right tail, such as the log-t."""

import numpy as np

from conjcheck.analytic.core.domains import Values
from conjcheck.analytic.distributions.base import Distribution, Univariate


def _log(x: Values) -> Values:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0.0))


class Exponentiated(Univariate):
    """It has no moments: no power-law tail can tame the exponential."""

    def __init__(self, logarithm: Distribution) -> None:
        self.logarithm = logarithm

    def support(self) -> tuple[float, float]:
        return np.exp(self.logarithm.support()[0]), np.inf

    def logpdf(self, x: Values) -> Values:
        with np.errstate(invalid="ignore"):
            return np.where(np.greater(x, 0), self.logarithm.logpdf(_log(x)) - _log(x), -np.inf)[()]

    def cdf(self, x: Values) -> Values:
        return self.logarithm.cdf(_log(x))

    def sf(self, x: Values) -> Values:
        return self.logarithm.sf(_log(x))

    def ppf(self, q: Values) -> Values:
        with np.errstate(over="ignore"):
            return np.exp(self.logarithm.ppf(q))

    def mean(self) -> float:
        return np.inf

    def var(self) -> float:
        return np.inf
