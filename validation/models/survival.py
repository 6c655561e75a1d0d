"""The numbers behind a figure of survival."""

from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import Reference
from conjcheck.front_ends.rows import Lifetimes, SurvivalModel
from conjcheck.validation.cases.model import Streams
from conjcheck.validation.results.curves import rounded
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
        )
    return {field: curves if has_arms else curves[None]}


def _kaplan_meier(lifetimes: Lifetimes) -> Array:
    """Rows of a time and the share that survives it, by Kaplan and Meier (1958)."""
    occurs = lifetimes.counts > 0
    times, places = np.unique(lifetimes.times[occurs], return_inverse=True)
    leaving = np.bincount(places, lifetimes.counts[occurs])
    ending = np.bincount(places, (lifetimes.counts * lifetimes.events)[occurs])
    at_risk = np.cumsum(leaving[::-1])[::-1]
    steps = np.column_stack([times, np.cumprod(1 - ending / at_risk)])
    return steps[:: 1 + len(times) // _MOST_STEPS]
