"""The numbers behind a figure of survival."""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.results.curves import rounded
from conjcheck.validation.results.records.plots import Survival

CURVE_DRAWS = 4000
_CURVE_POINTS, _MOST_STEPS = 60, 300


def survival_curve(
    surviving: Callable[[float], Array], longest: float, y: Array, event: Array, count: Array
) -> Survival:
    """The band from each draw's share `surviving` a time, beside the Kaplan-Meier estimate."""
    times = np.linspace(0, longest, _CURVE_POINTS)
    with np.errstate(all="ignore"):
        lower, median, upper = map(
            rounded, np.quantile([surviving(time) for time in times], [0.025, 0.5, 0.975], axis=1)
        )
    distinct, places = np.unique(y[count > 0], return_inverse=True)
    leaving, ending = (np.bincount(places, each[count > 0]) for each in (count, count * event))
    estimate = np.cumprod(1 - ending / np.cumsum(leaving[::-1])[::-1])
    steps = np.column_stack([distinct, estimate])[:: 1 + len(distinct) // _MOST_STEPS]
    return Survival(times=rounded(times), lower=lower, median=median, upper=upper, steps=rounded(steps))
