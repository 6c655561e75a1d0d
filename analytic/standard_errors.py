"""How well each summary of a marginal is known, from the error of its CDF.

A quantile's error is that of the CDF there, carried through the quantile function (Woodruff, 1952). The variance of an
sd is (kurtosis − 1) sd² / 4n, by the delta method.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from conjcheck.analytic.distributions.base import Distribution, moments

# A CDF that is off by b at its centre moves a normal's mean by √(2π) b sds, and its sd by less.
_SDS_PER_BIAS = np.sqrt(2 * np.pi)
# In standard errors of the CDF. So long a step shows a gap between two modes, across which a quantile would jump.
_REACH = 4.0
# The normal scores over which a kurtosis is taken.
_SCORES = np.linspace(-5.5, 5.5, 111)


class CdfError(NamedTuple):
    """The error of one marginal CDF: a bound on its bias, and its Monte Carlo variance where that is greatest."""

    bias: float
    variance: float = 0.0
    # The independent draws that it is worth: for the mean and sd of a normal score, and for any interval's probability.
    ess: float = np.inf
    least_ess: float = np.inf

    def at(self, probability: float) -> float:
        """The standard error of the CDF where it has this value."""
        binomial_sd = np.sqrt(probability * (1 - probability))
        return float(binomial_sd * (2 * self.bias + 1 / np.sqrt(self.least_ess)))


class StandardErrors(NamedTuple):
    """Of a marginal's summaries, with `lower` and `upper` for the central 95% interval. None for a missing moment."""

    mean: float | None
    sd: float | None
    median: float
    lower: float
    upper: float


def quantile_error(marginal: Distribution, error: CdfError, probability: float) -> float:
    """From the farther that the quantile moves when the CDF is off either way."""
    step = _REACH * error.at(probability)
    if not step:
        return 0.0
    below = max(probability - step, probability / 10)
    above = min(probability + step, 1 - (1 - probability) / 10)
    with np.errstate(all="ignore"):
        quantiles = marginal.ppf(np.array([below, probability, above]))
    return float(np.diff(quantiles).max() / _REACH)


def standard_errors(marginal: Distribution, error: CdfError) -> StandardErrors:
    median, lower, upper = (quantile_error(marginal, error, level) for level in (0.5, 0.025, 0.975))
    mean, sd = moments(marginal)
    if mean is None:
        return StandardErrors(None, None, median, lower, upper)
    share = _SDS_PER_BIAS * error.bias + 1 / np.sqrt(error.ess)
    if sd is None:
        # The far tail decides the error of a mean that has no sd.
        return StandardErrors(max(lower, upper), None, median, lower, upper)
    if not share or not sd:
        return StandardErrors(0.0, 0.0, median, lower, upper)
    excess = max(_kurtosis(marginal) - 1, 2)
    return StandardErrors(float(sd * share), float(sd * share * np.sqrt(excess) / 2), median, lower, upper)


def _kurtosis(marginal: Distribution) -> float:
    weights = stats.norm.pdf(_SCORES)
    with np.errstate(all="ignore"):
        values = marginal.ppf(stats.norm.cdf(_SCORES))
        squares = np.square(values - np.average(values, weights=weights))
        kurtosis = np.average(squares**2, weights=weights) / np.average(squares, weights=weights) ** 2
    return float(np.nan_to_num(kurtosis, nan=3.0))
