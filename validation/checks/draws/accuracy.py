"""Realised error: how far these draws' numbers are from the reference's, whether or not the chains mixed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.validation.checks.draws.scores import Precision, edges
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import CLOSE
from conjcheck.validation.results.wording import by_variable

# From this kurtosis on, a few rare draws decide an sd, and thousands of exact ones often miss it by more than is close.
_HEAVY_KURTOSIS = 15
# A weighted reference does not know the tails that make a kurtosis. But Student's t has that one where its central
# 99% is this many times as wide as its central 68%.
_HEAVY_REACH = 4
# An sd that is too large by more than this is no longer put down to those.
_MOST_CHANCE_SD_ERROR = 2.0
_SCORES = np.linspace(-4.75, 4.75, 96)


def _coverage(sampled: Sampled, marginal: Distribution, precision: Precision) -> float | None:
    if sampled.lower is None or sampled.upper is None:
        return None
    with np.errstate(all="ignore"):
        if is_discrete(marginal):
            below, through = marginal.cdf(np.array([np.ceil(sampled.lower) - 1, np.floor(sampled.upper)]))
        else:
            below, through = marginal.cdf(np.array([sampled.lower, sampled.upper]))
            # An end that has rounded to an edge of the support stands for all the mass there.
            lowest, highest = edges(marginal, precision)
            below = 0.0 if sampled.lower < lowest else below
            through = 1.0 if sampled.upper > highest else through
    return float(through - below) if np.isfinite(through - below) else None


def add_realised_errors(parameters: Mapping[str, Sampled], reference: Reference, precision: Precision) -> None:
    """A moment that does not exist, or is not determined, has no error."""
    for name, sampled in parameters.items():
        true = reference.described[name]
        if true["sd"] and sampled.mean is not None:
            sampled.mean_error = float((sampled.mean - true["mean"]) / true["sd"])
        if true["sd"] and sampled.sd is not None:
            sampled.sd_error = float(sampled.sd / true["sd"] - 1)
        sampled.coverage = _coverage(sampled, reference.marginals[name], precision)


def _is_heavy_tailed(marginal: Distribution, true: Mapping[str, Any]) -> bool:
    with np.errstate(all="ignore"):
        standard = (marginal.ppf(ndtr(_SCORES)) - true["mean"]) / true["sd"]
        kurtosis = softmax(-(_SCORES**2) / 2) @ standard**4
        lowest, low, high, highest = marginal.ppf(np.array([0.005, 0.16, 0.84, 0.995]))
    return bool(kurtosis > _HEAVY_KURTOSIS or highest - lowest >= _HEAVY_REACH * (high - low))


def set_aside_heavy_tails(parameters: Mapping[str, Sampled], reference: Reference) -> list[Check]:
    """An sd that exact draws would miss too is no measure of these. Its error moves to a check, which says so."""
    errors = {}
    for name, sampled in parameters.items():
        error = sampled.sd_error
        if error is None or not CLOSE["sd_error"] < abs(error) < _MOST_CHANCE_SD_ERROR:
            continue
        if _is_heavy_tailed(reference.marginals[name], reference.described[name]):
            errors[name] = error
            sampled.sd_error = None
    if not errors:
        return []
    names, worst = by_variable(list(errors)), max(errors.values(), key=abs)
    detail = f"the tails of {names} are too heavy for these draws to give an sd (one is off by {abs(worst):.0%})"
    return [
        Check(kind="diagnostic", quantity=names, statistic="heavy tails", outcome="skipped", value=worst, detail=detail)
    ]


def accuracy_checks(parameters: Mapping[str, Sampled]) -> list[Check]:
    """The worst error of each kind."""
    checks = []
    for key, limit in CLOSE.items():
        sizes = {name: size for name, sampled in parameters.items() if (size := getattr(sampled, key)) is not None}
        if not sizes:
            continue
        if key == "coverage":
            name = min(sizes, key=sizes.__getitem__)
            is_close = sizes[name] >= limit
        else:
            name = max(sizes, key=lambda name: abs(sizes[name]))
            is_close = abs(sizes[name]) <= limit
        checks.append(Check.diagnostic(name, key.replace("_", " "), is_close, value=sizes[name], tolerance=limit))
    return checks
