"""Finds the points at which an offset and a multiplier have lost a variable's coordinates to rounding.

Stan computes x = offset + multiplier · z, and then the density of x. Once the multiplier is 1e-16 of the offset, x is
the offset whatever z is, and the density no longer falls as z grows. That would pass for a mode of boundless mass, so
the density there counts as not known.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array

# A multiplier can be that small only where some other coordinate is at least this far from zero.
_FAR = 10.0
# The coordinates are tried at this value, and must come back from Stan's values within the next of it.
_TRIAL = 0.7
_MOST_LOST = 1e-6


def is_lost(points: Array, shifted: Array, round_trip: Callable[[Array], Array]) -> Array:
    """Marks the points (coordinate, point). `shifted` are the coordinates whose transforms have such an offset.

    `round_trip` maps points to the parameters' values, and back.
    """
    is_far = (np.abs(np.delete(points, shifted, axis=0)) > _FAR).any(axis=0)
    marks = np.zeros(points.shape[1], dtype=bool)
    if is_far.any():
        trials = points[:, is_far]
        trials[shifted] = _TRIAL
        marks[is_far] = (np.abs(round_trip(trials)[shifted] - _TRIAL) > _MOST_LOST).any(axis=0)
    return marks
