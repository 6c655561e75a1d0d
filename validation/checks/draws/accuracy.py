"""Realised errors: how far these draws' numbers are from the reference's, whether or not the chains mixed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.validation.checks.draws.scores import Precision, edges
from conjcheck.validation.results.closeness import worst_error
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import CLOSE
from conjcheck.validation.results.wording import by_variable

# From this kurtosis on, a few rare draws decide an sd, and thousands of exact ones often miss it by more than is close.
_HEAVY_KURTOSIS = 15
# A weighted reference does not know the tails that make a kurtosis. But Student's t has that one where its central
# 99% is this many times as wide as its central 68%.
_HEAVY_REACH = 4
# Heavy tails do not excuse an sd that is too large by more than this fraction.
_MOST_CHANCE_SD_ERROR = 2.0
# The normal scores over which a kurtosis is integrated.
_NODES = np.linspace(-4.75, 4.75, 96)
# By the field of a summary that holds an error, the statistic of its check.
_STATISTICS = {"mean_error": "mean error", "sd_error": "sd error", "coverage": "coverage"}


def with_realised_errors(
    parameters: Mapping[str, Sampled], reference: Reference, precision: Precision
) -> dict[str, Sampled]:
    """The summaries, with their errors. A moment that does not exist, or is not determined, has no error."""
    summaries = {}
    for name, sampled in parameters.items():
        exact = reference.described[name]
        errors = {"coverage": _coverage(sampled, reference.marginals[name], precision)}
        if exact["sd"] and sampled.mean is not None:
            errors["mean_error"] = float((sampled.mean - exact["mean"]) / exact["sd"])
        if exact["sd"] and sampled.sd is not None:
            errors["sd_error"] = float(sampled.sd / exact["sd"] - 1)
        summaries[name] = sampled.model_copy(update=errors)
    return summaries


def _coverage(sampled: Sampled, marginal: Distribution, precision: Precision) -> float | None:
    """The exact probability of the draws' 95% interval, with both of its ends."""
    if sampled.lower is None or sampled.upper is None:
        return None
    with np.errstate(all="ignore"):
        if is_discrete(marginal):
            below, through = marginal.cdf(np.array([np.ceil(sampled.lower) - 1, np.floor(sampled.upper)]))
        else:
            below, through = marginal.cdf(np.array([sampled.lower, sampled.upper]))
            # An end that has rounded to an edge of the support stands for all the mass there.
            lowest, highest = edges(marginal, precision)
            if sampled.lower < lowest:
                below = 0.0
            if sampled.upper > highest:
                through = 1.0
    return float(through - below) if np.isfinite(through - below) else None


def set_aside_heavy_tails(
    parameters: Mapping[str, Sampled], reference: Reference
) -> tuple[dict[str, Sampled], list[Check]]:
    """Takes out the error of each sd that exact draws would miss too, since it is no measure of these draws.

    Returns the summaries without those errors and, if there were any, a check that reports them.
    """
    summaries = dict(parameters)
    errors = {}
    for name, sampled in parameters.items():
        error = sampled.sd_error
        if error is None or not CLOSE["sd_error"] < abs(error) < _MOST_CHANCE_SD_ERROR:
            continue
        if _is_heavy_tailed(reference.marginals[name], reference.described[name]):
            errors[name] = error
            summaries[name] = sampled.model_copy(update={"sd_error": None})
    if not errors:
        return summaries, []
    names = by_variable(list(errors))
    worst = max(errors.values(), key=abs)
    detail = f"the tails of {names} are too heavy for these draws to give an sd (one is off by {abs(worst):.0%})"
    check = Check(
        kind="diagnostic", quantity=names, statistic="heavy tails", outcome="skipped", value=worst, detail=detail
    )
    return summaries, [check]


def _is_heavy_tailed(marginal: Distribution, exact: Mapping[str, Any]) -> bool:
    with np.errstate(all="ignore"):
        standardised = (marginal.ppf(ndtr(_NODES)) - exact["mean"]) / exact["sd"]
        kurtosis = softmax(-(_NODES**2) / 2) @ standardised**4
        lowest, low, high, highest = marginal.ppf(np.array([0.005, 0.16, 0.84, 0.995]))
    return bool(kurtosis > _HEAVY_KURTOSIS or highest - lowest >= _HEAVY_REACH * (high - low))


def accuracy_checks(parameters: Mapping[str, Sampled]) -> list[Check]:
    """A check of the worst error of each kind that is known."""
    checks = []
    for kind, statistic in _STATISTICS.items():
        if worst := worst_error(parameters, kind):
            check = Check.diagnostic(worst.name, statistic, worst.is_close, value=worst.size, tolerance=CLOSE[kind])
            checks.append(check)
    return checks
