"""The exponential of a variable with a power-law right tail, such as the log-t."""

import numpy as np

from conjcheck.analytic.core.domains import Values
from conjcheck.analytic.distributions.base import Distribution, Univariate


def _log(x: Values) -> Values:
    """Return log x, or minus infinity where x is not positive."""
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0.0))


class Exponentiated(Univariate):
    """The distribution of exp(X), where X has the distribution `logarithm`.

    Its mean and variance are infinite, because the exponential grows faster than any power-law tail falls.
    """

    def __init__(self, logarithm: Distribution) -> None:
        self.logarithm = logarithm

    def support(self) -> tuple[float, float]:
        log_lower, _ = self.logarithm.support()
        return np.exp(log_lower), np.inf

    def logpdf(self, x: Values) -> Values:
        log_x = _log(x)
        with np.errstate(invalid="ignore"):
            return np.where(np.greater(x, 0), self.logarithm.logpdf(log_x) - log_x, -np.inf)[()]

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
