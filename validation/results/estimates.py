"""A summary's numbers as text, the same in every sentence and table, and with no more digits than are known."""

import math
from typing import Literal

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.standard_errors import CdfError, StandardErrors, standard_errors
from conjcheck.validation.results.records.base import Errors, Summary
from conjcheck.validation.results.wording import interval, number

# A centre this near to 0, as a share of the interval on either side, is 0 but for rounding and quadrature.
_NEGLIGIBLE = 1e-6
# A CDF that is known this well gives every summary to a thousandth of a percent of an sd, which is as good as exact.
_NEGLIGIBLE_BIAS = 4e-6


def _recorded(errors: StandardErrors) -> Errors:
    return Errors(**errors._asdict())


def _is_exact(error: CdfError) -> bool:
    return not error.variance and error.bias < _NEGLIGIBLE_BIAS


def errors_of(marginal: Distribution, error: CdfError) -> Errors | None:
    return None if _is_exact(error) else _recorded(standard_errors(marginal, error))


def errors_in(reference: Reference, name: str) -> Errors | None:
    return None if _is_exact(reference.cdf_error(name)) else _recorded(reference.standard_errors(name))


def _known(summary: Summary, statistic: str, text: str) -> str:
    """However unsure they are, the interval's ends stay apart, and what cannot be 0 keeps a digit."""
    value, lower, upper = getattr(summary, statistic), summary.lower, summary.upper
    if value is None:
        return text
    coarsest = math.inf if lower is None or upper is None else (upper - lower) / 2
    if statistic == "sd" or (lower or 0) * (upper or 0) > 0:
        coarsest = min(coarsest, abs(value))
    return to_error(text, value, getattr(summary.errors, statistic, None), coarsest)


def point(summary: Summary, statistic: Literal["mean", "median", "map"], digits: int = 4) -> str:
    value = getattr(summary, statistic, None)
    if value is None:
        return "–"
    if abs(value) < _NEGLIGIBLE * min(-(summary.lower or 0), summary.upper or 0):
        return "0"
    return _known(summary, statistic, number(value, summary.sd, digits))


def spread(summary: Summary) -> str:
    return _known(summary, "sd", number(summary.sd))


def ends(summary: Summary) -> str:
    """The 95% interval."""
    lower, upper = interval(summary.lower, summary.upper).split(" to ")
    return f"{_known(summary, 'lower', lower)} to {_known(summary, 'upper', upper)}"


def median(summary: Summary) -> str:
    """With its interval."""
    return f"{point(summary, 'median', 3)} ({ends(summary)})"


def mean(summary: Summary) -> str:
    """With its interval; or the median, where there is no mean."""
    return f"median {median(summary)}" if summary.mean is None else f"{point(summary, 'mean')} ({ends(summary)})"
