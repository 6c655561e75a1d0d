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
# A quantile is moved by this many standard errors of the CDF. So long a step shows a gap between two modes, across
# which the quantile would jump.
_STEP_IN_ERRORS = 4.0
# The step never makes a tail probability smaller by more than this factor.
_MOST_TAIL_SHRINKAGE = 10
# The normal scores over which a kurtosis is taken.
_SCORES = np.linspace(-5.5, 5.5, 111)
_NORMAL_KURTOSIS = 3.0


class CdfError(NamedTuple):
    """The error of one marginal CDF."""

    # A bound on its deterministic error.
    bias: float
    # Its Monte Carlo variance, where that is greatest.
    variance: float = 0.0
    # The independent draws that it is worth for the mean and sd of a normal score.
    ess: float = np.inf
    # The least that it is worth for the probability of any interval.
    least_ess: float = np.inf

    def at(self, probability: float) -> float:
        """Return the standard error of the CDF where it has this value."""
        binomial_sd = np.sqrt(probability * (1 - probability))
        return float(binomial_sd * (2 * self.bias + 1 / np.sqrt(self.least_ess)))


class StandardErrors(NamedTuple):
    """The standard errors of a marginal's summaries. That of a missing moment is None."""

    mean: float | None
    sd: float | None
    median: float
    # The ends of the central 95% interval.
    lower: float
    upper: float


def quantile_error(marginal: Distribution, error: CdfError, probability: float) -> float:
    """Return a quantile's standard error, from the larger of its moves when the CDF is off in either direction."""
    step = _STEP_IN_ERRORS * error.at(probability)
    if step == 0:
        return 0.0
    below = max(probability - step, probability / _MOST_TAIL_SHRINKAGE)
    above = min(probability + step, 1 - (1 - probability) / _MOST_TAIL_SHRINKAGE)
    with np.errstate(all="ignore"):
        quantiles = marginal.ppf(np.array([below, probability, above]))
    return float(np.diff(quantiles).max() / _STEP_IN_ERRORS)


def standard_errors(marginal: Distribution, error: CdfError) -> StandardErrors:
    """Return the standard errors of the summaries of a marginal whose CDF has this error."""
    median_error = quantile_error(marginal, error, 0.5)
    lower_error = quantile_error(marginal, error, 0.025)
    upper_error = quantile_error(marginal, error, 0.975)
    mean_error, sd_error = _moment_errors(marginal, error, tail_error=max(lower_error, upper_error))
    return StandardErrors(mean_error, sd_error, median_error, lower_error, upper_error)


def _moment_errors(marginal: Distribution, error: CdfError, tail_error: float) -> tuple[float | None, float | None]:
    """Return the standard errors of the mean and the sd."""
    mean, sd = moments(marginal)
    if mean is None:
        return None, None
    if sd is None:
        # The far tail decides the error of a mean that has no sd.
        return tail_error, None
    error_in_sds = _SDS_PER_BIAS * error.bias + 1 / np.sqrt(error.ess)
    if error_in_sds == 0 or sd == 0:
        return 0.0, 0.0
    mean_error = sd * error_in_sds
    # An sd is never taken to be better known than a normal's.
    kurtosis = max(_kurtosis(marginal), _NORMAL_KURTOSIS)
    return float(mean_error), float(mean_error * np.sqrt(kurtosis - 1) / 2)


def _kurtosis(marginal: Distribution) -> float:
    weights = stats.norm.pdf(_SCORES)
    with np.errstate(all="ignore"):
        values = marginal.ppf(stats.norm.cdf(_SCORES))
        squares = np.square(values - np.average(values, weights=weights))
        kurtosis = np.average(squares**2, weights=weights) / np.average(squares, weights=weights) ** 2
    return float(np.nan_to_num(kurtosis, nan=_NORMAL_KURTOSIS))
