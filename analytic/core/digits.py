"""A number in print, with no digit that its error leaves in doubt."""

import math
from decimal import Decimal, InvalidOperation


def to_error(text: str, value: float, error: float | None, coarsest: float = math.inf) -> str:
    """`text`, which shows `value`, or as much less that a unit of the last digit is at least the standard error.

    That unit is never above `coarsest`, so that a value which cannot be zero need not be printed as one.
    """
    if not error or not 0 < error < math.inf or not math.isfinite(value):
        return text
    exponent = math.ceil(math.log10(error) - 1e-9)
    if 0 < coarsest < math.inf:
        exponent = min(exponent, math.floor(math.log10(coarsest)))
    try:
        if int(Decimal(text.replace(",", "")).as_tuple().exponent) >= exponent:
            return text
    except InvalidOperation:  # words in place of a number
        return text
    rounded = round(value, -exponent)
    sign = "+" if text.startswith("+") else ""
    if not rounded and not -7 < exponent < 1:
        return "0"
    if rounded and ("e" in text or exponent < -12):
        return f"{rounded:{sign}.{math.floor(math.log10(abs(rounded))) - exponent}e}"
    return f"{rounded:{sign}z,.{max(-exponent, 0)}f}"
