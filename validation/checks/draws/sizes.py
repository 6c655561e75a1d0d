"""States a test's result for the user: the quantity, the direction, and the size of the error in its own units."""

import math
from collections.abc import Mapping
from typing import Any

from conjcheck.validation.checks.draws.statistics import QUARTILES, TAILS, Test
from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.verdicts import JOINT_DISTRIBUTION


def in_own_units(test: Test, exact: Mapping[str, Any], sampled: Sampled) -> Test:
    """Sizes a mean or a spread by the parameter's `exact` sd, where it has one, and not by its normal score."""
    sd = exact["sd"]
    if not sd:
        return test
    # Draws that never move have no Monte Carlo error.
    if test.statistic == "mean" and sampled.mean is not None:
        return test._replace(size=((sampled.mean - exact["mean"]) / sd, (sampled.mcse_mean or 0) / sd))
    if test.statistic == "spread" and sampled.sd is not None:
        return test._replace(size=(sampled.sd / sd - 1, (sampled.mcse_sd or 0) / sd))
    return test


def describe_failure(test: Test) -> str:
    """What a failed test has found, as a clause."""
    quantity = test.quantity
    statistic = test.statistic
    size, error = test.size or (test.z, 0.0)
    if statistic == "mean":
        return f"{quantity} is too {_high_or_low(size)} by {_with_error(abs(size), error)} sd"
    if statistic == "spread":
        direction = "large" if size > 0 else "small"
        return f"the sd of {quantity} is too {direction} by {_percentage(abs(size), error)}"
    if statistic in TAILS:
        # The size is the share of the draws below the level, but an upper tail holds those above it.
        level = TAILS[statistic]
        share = size if level < 0.5 else 1 - size
        direction = "heavy" if share > min(level, 1 - level) else "light"
        return f"the {statistic} of {quantity} is too {direction}: it holds {_percentage(share, error)} of the draws"
    if statistic in QUARTILES:
        evidence = f"{_percentage(size, error)} of the draws lie below the true one"
        return f"the {statistic} of {quantity} is too {_high_or_low(test.z)}: {evidence}"
    if statistic == "most extreme draw":
        return f"the most extreme draw of {quantity} is far too {_high_or_low(test.z)}"
    if statistic == "range":
        return f"no draw of {quantity} reaches the outer {100 * size:.2g}% of its posterior"
    if statistic == "log evidence":
        return f"the log evidence is too {_high_or_low(size)} by {_with_error(abs(size), error)}"
    subject = statistic if quantity == JOINT_DISTRIBUTION else f"{statistic} of {quantity}"
    return f"the {subject} is off by {abs(test.z):.1f} standard errors"


def _high_or_low(error: float) -> str:
    return "high" if error > 0 else "low"


def _percentage(share: float, error: float) -> str:
    return f"{_with_error(100 * share, 100 * error)}%"


def _with_error(value: float, error: float) -> str:
    """A value and its standard error, both to the error's first digit. An error of no use is left out."""
    if not (math.isfinite(value) and 1e-9 * value < error < math.inf and value < 1e9):
        return f"{value:.3g}"
    places = min(max(-math.floor(math.log10(error)), 0), 6)
    return f"{value:,.{places}f} ± {error:,.{places}f}"
