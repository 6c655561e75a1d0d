"""Numbers and priors as they appear in sentences and tables."""

import json
import math
from collections.abc import Mapping
from typing import Any


def number(value: float | None, spread: float | None = None, digits: int = 4) -> str:
    """With enough digits to show a difference of a hundredth of `spread`."""
    if value is None or math.isnan(value):
        return "–"
    if value and spread and math.isfinite(value / spread):
        digits = min(15, max(digits, 3 + math.ceil(math.log10(max(abs(value) / spread, 1)))))
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def interval(lower: float | None, upper: float | None) -> str:
    width = None if lower is None or upper is None else 4 * (upper - lower)
    return f"{number(lower, width, 3)} to {number(upper, width, 3)}"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def _toml(value: Any, digits: int) -> str:
    if isinstance(value, Mapping):
        return f"{{{keys_text(value, digits)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_toml(item, digits) for item in value)}]"
    return f"{value:.{digits}g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def keys_text(keys: Mapping[str, Any], digits: int = 10) -> str:
    """As `--prior` takes them."""
    return ", ".join(f"{key}={_toml(value, digits)}" for key, value in keys.items())
