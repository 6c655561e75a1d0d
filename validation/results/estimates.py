"""A summary's numbers as text, the same in every sentence and table, and with no more digits than are known."""

import math
from typing import Literal

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.standard_errors import CdfError, StandardErrors, standard_errors
from conjcheck.validation.results.records.base import Errors, Summary
from conjcheck.validation.results.wording import interval_ends, number

# A centre this near to 0, as a share of the interval on either side, is 0 but for rounding and quadrature.
_NEGLIGIBLE = 1e-6
# A CDF that is known this well gives every summary to a thousandth of a percent of an sd, which is as good as exact.
_NEGLIGIBLE_BIAS = 4e-6


def _recorded(errors: StandardErrors) -> Errors:
    return Errors(**errors._asdict())


def _is_exact(error: CdfError) -> bool:
    return not error.variance and error.bias < _NEGLIGIBLE_BIAS


def errors_of(marginal: Distribution, error: CdfError) -> Errors | None:
    """The standard errors of a distribution's summary, given the error of its CDF. None if it is as good as exact."""
    return None if _is_exact(error) else _recorded(standard_errors(marginal, error))


def errors_in(reference: Reference, name: str) -> Errors | None:
    """The standard errors of the summary of one of a reference's entries. None if it is as good as exact."""
    return None if _is_exact(reference.cdf_error(name)) else _recorded(reference.standard_errors(name))


def _to_known_digits(summary: Summary, statistic: str, text: str) -> str:
    """Shortens the `text` of one statistic to the digits that its standard error allows.

    However unsure they are, the interval's ends stay apart, and what cannot be 0 keeps a digit.
    """
    value = getattr(summary, statistic)
    if value is None:
        return text
    coarsest = math.inf
    excludes_zero = False
    if summary.lower is not None and summary.upper is not None:
        coarsest = (summary.upper - summary.lower) / 2
        excludes_zero = summary.lower * summary.upper > 0
    if statistic == "sd" or excludes_zero:
        coarsest = min(coarsest, abs(value))
    return to_error(text, value, getattr(summary.errors, statistic, None), coarsest)


def point(summary: Summary, statistic: Literal["mean", "median", "map"], digits: int = 4) -> str:
    """A point estimate, or a dash if there is none."""
    value = getattr(summary, statistic, None)
    if value is None:
        return "–"
    # This is positive only if the interval covers 0.
    distance_to_nearer_end = min(-(summary.lower or 0), summary.upper or 0)
    if abs(value) < _NEGLIGIBLE * distance_to_nearer_end:
        return "0"
    return _to_known_digits(summary, statistic, number(value, summary.sd, digits))


def spread(summary: Summary) -> str:
    """The sd."""
    return _to_known_digits(summary, "sd", number(summary.sd))


def ends(summary: Summary) -> str:
    """The 95% interval."""
    lower, upper = interval_ends(summary.lower, summary.upper)
    return f"{_to_known_digits(summary, 'lower', lower)} to {_to_known_digits(summary, 'upper', upper)}"


def median(summary: Summary) -> str:
    """The median, with the interval."""
    return f"{point(summary, 'median', 3)} ({ends(summary)})"


def mean(summary: Summary) -> str:
    """The mean with the interval; or the median, where there is no mean."""
    if summary.mean is None:
        return f"median {median(summary)}"
    return f"{point(summary, 'mean')} ({ends(summary)})"
