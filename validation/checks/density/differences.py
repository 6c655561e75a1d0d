"""How a map stretches volume, by finite differences that know their own error."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array

# (points, coordinates) -> (points, values)
type Map = Callable[[Array], Array]

EPSILON = np.finfo(float).eps
MOST_COORDINATES = 200
LOOSEST = 0.02  # in log density: a point whose numerical error is larger says too little
# In spreads of the points. The ratio is no power of two, or rounded values would give equal slopes.
_RATIO = 3.7
_STEPS = 16 / _RATIO ** np.arange(12)


class Slopes(NamedTuple):
    """A Jacobian matrix, and the error of each entry."""

    matrix: Array
    error: Array


def spread_of(points: Array) -> Array:
    spread = points.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def slopes(function: Map, point: Array, spread: Array) -> Slopes:
    """Central differences, extrapolated. Each entry takes the step at which it changes least."""
    steps = _STEPS[:, None, None] * np.diag(spread)
    ends = np.array([point + steps, point - steps])
    widths = np.diagonal(ends[0] - ends[1], axis1=1, axis2=2)[..., None]
    above, below = function(ends.reshape(-1, len(point))).reshape(*ends.shape[:3], -1)
    with np.errstate(all="ignore"):
        central = (above - below) / widths
        rounding = (4 * EPSILON * (np.abs(above) + np.abs(below)) + 1e-300) / widths
        better = central[1:] + (central[1:] - central[:-1]) / (_RATIO**2 - 1)
        errors = np.abs(better[1:] - better[:-1]) + rounding[2:]
    # A step too small to move a value that larger steps move shows nothing.
    errors[np.isnan(errors) | ((central[2:] == 0) & (central[0] != 0))] = np.inf
    best = errors.argmin(axis=0)[None]
    return Slopes(*(np.take_along_axis(values, best, axis=0)[0].T for values in (better[:-1], errors)))


def log_volume(found: Slopes) -> tuple[float, float]:
    """The log of the factor by which volume grows, and its error. With more values than coordinates, on the surface."""
    matrix, error = found
    if not np.isfinite(matrix).all():
        return np.nan, np.inf
    with np.errstate(all="ignore"):
        try:
            if len(matrix) == matrix.shape[1]:
                volume, inverse = np.linalg.slogdet(matrix)[1], np.linalg.inv(matrix)
            else:
                basis, factor = np.linalg.qr(matrix)
                volume, inverse = np.linalg.slogdet(factor)[1], np.linalg.solve(factor, basis.T)
        except np.linalg.LinAlgError:
            return np.nan, np.inf
        bound = (
            np.abs(inverse.T) * (error + 8 * EPSILON * np.abs(matrix).max(axis=0) * (len(matrix) > len(inverse)))
        ).sum()
    return float(volume), float(np.nan_to_num(bound, nan=np.inf, posinf=np.inf))


def _independent_rows(found: Slopes, spread: Array) -> tuple[int, ...]:
    basis = np.empty((0, len(spread)))
    rows: list[int] = []
    for index, (row, error) in enumerate(zip(found.matrix * spread, found.error * spread, strict=True)):
        new = row - basis.T @ (basis @ row)
        size = np.linalg.norm(new)
        if len(rows) < len(spread) and size > 100 * np.linalg.norm(error) + 1e-6 * np.linalg.norm(row):
            basis = np.vstack([basis, new / size])
            rows.append(index)
    return tuple(rows)


def leading_rows(found: list[Slopes], spread: Array) -> list[int] | None:
    """The first values that fix the rest, such as all but the last of a simplex: a density is stated over these."""
    with np.errstate(all="ignore"):
        choices = Counter(rows for one in found if len(rows := _independent_rows(one, spread)) == len(spread))
    return list(choices.most_common(1)[0][0]) if choices else None


def worst_departure(gaps: Array, tolerance: Array) -> tuple[float, float]:
    """The gap that is furthest, for its tolerance, from the best-conditioned point's; and that tolerance."""
    anchor = np.argmin(np.where(np.isfinite(gaps), tolerance, np.inf))
    with np.errstate(invalid="ignore"):
        departures = np.nan_to_num(np.abs(gaps - gaps[anchor]), nan=np.inf, posinf=np.inf)
    allowed = tolerance + tolerance[anchor]
    worst = np.argmax(departures / allowed)
    return float(departures[worst]), float(allowed[worst])


def is_constant(gaps: Array, tolerance: Array) -> bool:
    departure, allowed = worst_departure(gaps, tolerance)
    return departure <= allowed
