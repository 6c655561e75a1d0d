"""The numbers behind a figure of survival."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import Reference
from conjcheck.front_ends.rows import Lifetimes, SurvivalModel
from conjcheck.validation.cases.model import Streams
from conjcheck.validation.results.curves import rounded
from conjcheck.validation.results.records.base import Errors, Summary
from conjcheck.validation.results.records.plots import Survival

_DRAWS = 4000
_TIMES = 60
# The observed curve is thinned to about this many steps.
_MOST_STEPS = 300


def survival_details(model: SurvivalModel, reference: Reference, streams: Streams) -> dict[str, Any]:
    """The field of the record: `survival` for a model without arms, and otherwise `survival_by`."""
    has_arms = None not in model.arms
    field = "survival_by" if has_arms else "survival"
    rng = streams(field)
    surviving = model.survival_function(reference.resample(_DRAWS, rng), rng)
    times = np.linspace(0, max(lifetimes.times.max() for lifetimes in model.arms.values()), _TIMES)
    with np.errstate(all="ignore"):
        shares = np.array([surviving(time) for time in times])  # (time, draw, arm)
        lower, median, upper = np.quantile(shares, [0.025, 0.5, 0.975], axis=1)
    curves = {}
    for arm, (label, lifetimes) in enumerate(model.arms.items()):
        curves[label] = Survival(
            times=rounded(times),
            lower=rounded(lower[:, arm]),
            median=rounded(median[:, arm]),
            upper=rounded(upper[:, arm]),
            steps=rounded(_kaplan_meier(lifetimes)),
            rows=lifetimes.counts.sum(),
            events=(lifetimes.counts * lifetimes.events).sum(),
            median_lifetime=_median_lifetime(surviving, arm, times[-1]),
        )
    return {field: curves if has_arms else curves[None]}


def _median_lifetime(surviving: Callable[[float], Array], arm: int, longest: float) -> Summary:
    """The median lifetime is below t where under half survive t, so its quantiles are where those of survival are ½."""

    def excess(time: float, level: float) -> float:
        with np.errstate(all="ignore"):
            return float(np.quantile(surviving(time)[:, arm], level)) - 0.5

    summary = Summary()
    for statistic, level in (("lower", 0.025), ("median", 0.5), ("upper", 0.975)):
        if excess(longest, level) <= 0 < excess(0.0, level):
            setattr(summary, statistic, brentq(excess, 0, longest, args=(level,), xtol=1e-9 * longest, rtol=1e-4))
    if summary.lower is not None and summary.median is not None:
        # They are counted in draws. These are the errors of a normal's quantiles.
        error = (summary.median - summary.lower) / 1.96 / np.sqrt(_DRAWS)
        summary.errors = Errors(median=1.25 * error, lower=2.7 * error, upper=2.7 * error)
    return summary


def _kaplan_meier(lifetimes: Lifetimes) -> Array:
    """Rows of a time and the share that survives it, by Kaplan and Meier (1958)."""
    occurs = lifetimes.counts > 0
    times, places = np.unique(lifetimes.times[occurs], return_inverse=True)
    leaving = np.bincount(places, lifetimes.counts[occurs])
    ending = np.bincount(places, (lifetimes.counts * lifetimes.events)[occurs])
    at_risk = np.cumsum(leaving[::-1])[::-1]
    steps = np.column_stack([times, np.cumprod(1 - ending / at_risk)])
    return steps[:: 1 + len(times) // _MOST_STEPS]
