"""A summary's numbers as text, the same in every sentence and table, and with no more digits than are known."""

import math

from conjcheck.validation.results.records.analyses import Estimate
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.reference import ExactParameter
from conjcheck.validation.results.wording import interval, number

# A centre this near to 0, as a share of the interval on either side, is 0 but for rounding and quadrature.
_NEGLIGIBLE = 1e-6


def _monte_carlo_error(summary: Summary) -> float | None:
    """Of a weighted answer. Heavy tails inflate that of its mean, but not that of its quantiles."""
    if not isinstance(summary, ExactParameter | Estimate) or not summary.mcse_mean:
        return None
    width = 0 if summary.lower is None or summary.upper is None else summary.upper - summary.lower
    return min(summary.mcse_mean, width / 100 or math.inf)


def _to_error(value: float, error: float, summary: Summary) -> str:
    """To the first digit that is in doubt. What cannot be 0 keeps two digits."""
    places = -math.floor(math.log10(error))
    if value and (summary.lower or 0) * (summary.upper or 0) > 0:
        places = max(places, 1 - math.floor(math.log10(abs(value))))
    if value % 1 == 0 or not -9 < places < 7:
        return number(round(value, places), digits=15)
    return f"{round(value, places):z,.{max(places, 0)}f}"


def point(summary: Summary, value: float | None, digits: int = 4) -> str:
    """A mean, a median or a mode of that summary."""
    if value is None:
        return "–"
    if abs(value) < _NEGLIGIBLE * min(-(summary.lower or 0), summary.upper or 0):
        return "0"
    error = _monte_carlo_error(summary)
    return _to_error(value, error, summary) if error else number(value, summary.sd, digits)


def spread(summary: Summary) -> str:
    error = _monte_carlo_error(summary)
    return _to_error(summary.sd, error, summary) if error and summary.sd else number(summary.sd)


def ends(summary: Summary) -> str:
    """The 95% interval."""
    error, lower, upper = _monte_carlo_error(summary), summary.lower, summary.upper
    if error and lower is not None and upper is not None:
        return f"{_to_error(lower, error, summary)} to {_to_error(upper, error, summary)}"
    return interval(lower, upper)


def median(summary: Summary) -> str:
    """With its interval."""
    return f"{point(summary, summary.median, 3)} ({ends(summary)})"


def mean(summary: Summary) -> str:
    """With its interval; or the median, where there is no mean."""
    return f"median {median(summary)}" if summary.mean is None else f"{point(summary, summary.mean)} ({ends(summary)})"


def as_coarse_as(summary: Summary, own: ExactParameter | None) -> Summary:
    """A summary that was found from the same weighted draws as `own` is known no better."""
    return ExactParameter.model_validate(summary.model_dump() | {"mcse_mean": own.mcse_mean}) if own else summary
