"""Printing a number without the digits that its standard error leaves in doubt."""

import math
from decimal import Decimal, InvalidOperation

# Keeps rounding in the logarithm from costing a digit when the error is an exact power of ten.
_LOG_SLACK = 1e-9
# A number whose last digit has a smaller exponent than this is written in scientific notation.
_SMALLEST_FIXED_EXPONENT = -12
# A zero is written with its decimal places, as in 0.000, if it has at most this many.
_MOST_PLACES_OF_ZERO = 6


def to_error(text: str, value: float, error: float | None, coarsest: float = math.inf) -> str:
    """Shorten `text`, which shows `value`, until a unit of its last digit is at least the standard error.

    That unit is never above `coarsest`, so that a value which cannot be zero need not be printed as zero.
    """
    if not error or not 0 < error < math.inf or not math.isfinite(value):
        return text
    exponent = math.ceil(math.log10(error) - _LOG_SLACK)
    if 0 < coarsest < math.inf:
        exponent = min(exponent, math.floor(math.log10(coarsest)))
    try:
        shown_exponent = int(Decimal(text.replace(",", "")).as_tuple().exponent)
    except InvalidOperation:  # words in place of a number
        return text
    if shown_exponent >= exponent:
        return text
    return _rounded_like(text, value, exponent)


def _rounded_like(text: str, value: float, exponent: int) -> str:
    """Write `value` to the nearest 10**exponent, with the notation and explicit sign of `text`."""
    rounded = round(value, -exponent)
    sign = "+" if text.startswith("+") else ""
    if rounded == 0 and not 0 <= -exponent <= _MOST_PLACES_OF_ZERO:
        return "0"
    if rounded != 0 and ("e" in text or exponent < _SMALLEST_FIXED_EXPONENT):
        places = math.floor(math.log10(abs(rounded))) - exponent
        return f"{rounded:{sign}.{places}e}"
    places = max(-exponent, 0)
    return f"{rounded:{sign}z,.{places}f}"
