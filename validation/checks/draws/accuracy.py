"""Realised error: how far these draws' numbers are from the reference's, whether or not the chains mixed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.validation.results.records.draws import Sampled


def add_realised_error(sampled: Sampled, marginal: Distribution, true: Mapping[str, Any]) -> None:
    """A moment that does not exist, or is not determined, is None in `true`, and has no error."""
    if true["sd"] and sampled.mean is not None:
        sampled.mean_error = float((sampled.mean - true["mean"]) / true["sd"])
    if true["sd"] and sampled.sd is not None:
        sampled.sd_error = float(sampled.sd / true["sd"] - 1)
    if sampled.lower is None or sampled.upper is None:
        return
    ends = np.array([sampled.lower, sampled.upper])
    with np.errstate(all="ignore"):
        below, through = marginal.cdf(np.r_[np.ceil(ends[0]) - 1, np.floor(ends[1])] if is_discrete(marginal) else ends)
    sampled.coverage = float(through - below) if np.isfinite(through - below) else None
