"""A test's result in words: the quantity, the direction and the size of the error."""

import math
from collections.abc import Mapping
from typing import Any

from conjcheck.validation.checks.draws.statistics import QUARTILES, TAILS, Test
from conjcheck.validation.results.records.draws import Sampled


def in_own_units(test: Test, exact: Mapping[str, Any], sampled: Sampled) -> Test:
    """Sizes a mean or a spread by the parameter's own sd, where it has one, and not by its normal score."""
    sd = exact["sd"]
    if sd and test.statistic == "mean" and sampled.mean is not None and sampled.mcse_mean is not None:
        return test._replace(size=((sampled.mean - exact["mean"]) / sd, sampled.mcse_mean / sd))
    if sd and test.statistic == "spread" and sampled.sd is not None and sampled.mcse_sd is not None:
        return test._replace(size=(sampled.sd / sd - 1, sampled.mcse_sd / sd))
    return test


def _with_error(value: float, error: float) -> str:
    if not (math.isfinite(value) and 1e-9 * value < error < math.inf and value < 1e9):
        return f"{value:.3g}"
    places = min(max(-math.floor(math.log10(error)), 0), 6)
    return f"{value:,.{places}f} ± {error:,.{places}f}"


def worded(test: Test) -> str:
    quantity, statistic = test.quantity, test.statistic
    size, error = test.size or (test.z, 0.0)
    if statistic == "mean":
        return f"{quantity} is too {'high' if size > 0 else 'low'} by {_with_error(abs(size), error)} sd"
    if statistic == "spread":
        direction = "large" if size > 0 else "small"
        return f"the sd of {quantity} is too {direction} by {_with_error(100 * abs(size), 100 * error)}%"
    if statistic in TAILS:
        level = TAILS[statistic]
        share, expected = (size, level) if level < 0.5 else (1 - size, 1 - level)
        held = f"it holds {_with_error(100 * share, 100 * error)}% of the draws"
        return f"the {statistic} of {quantity} is too {'heavy' if share > expected else 'light'}: {held}"
    if statistic in QUARTILES:
        below = f"{_with_error(100 * size, 100 * error)}% of the draws lie below the true one"
        return f"the {statistic} of {quantity} is too {'high' if test.z > 0 else 'low'}: {below}"
    if statistic == "most extreme draw":
        return f"the most extreme draw of {quantity} is far too {'high' if test.z > 0 else 'low'}"
    if statistic == "range":
        return f"no draw of {quantity} reaches the outer {100 * size:.2g}% of its posterior"
    if statistic == "log evidence":
        return f"the log evidence is too {'high' if size > 0 else 'low'} by {_with_error(abs(size), error)}"
    subject = statistic if quantity == "joint distribution" else f"{statistic} of {quantity}"
    return f"the {subject} is off by {abs(test.z):.1f} standard errors"
