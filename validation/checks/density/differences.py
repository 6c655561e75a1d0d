"""Finite differences that estimate their own error, and a test that a difference of log densities is constant."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array

# (point, coordinate) -> (point, value)
type VectorFunction = Callable[[Array], Array]

EPSILON = np.finfo(float).eps
# A map of more coordinates is too costly to difference.
MOST_COORDINATES = 200
# In log density. A point whose numerical error is larger says too little to be used.
LOOSEST_TOLERANCE = 0.02
# The tolerance of a solver inside a model, such as an ODE's, moves its log density by less than this.
INNER_SOLVER = 0.05
# The ratio of each step to the next. It is no power of two, or rounded values would give equal slopes.
_STEP_RATIO = 3.7
# The steps that are tried, in spreads of the points.
_STEPS = 16 / _STEP_RATIO ** np.arange(12)


class NumericalJacobian(NamedTuple):
    """A Jacobian matrix shaped (value, coordinate), and the error of each entry."""

    matrix: Array
    error: Array


class Departure(NamedTuple):
    """How far a difference of two log densities is from being constant, and how far numerical error could take it."""

    size: float
    allowed: float

    @property
    def is_allowed(self) -> bool:
        return self.size <= self.allowed


def spread_of(points: Array) -> Array:
    """The sd of each coordinate over points shaped (point, coordinate), or 1 where it does not vary."""
    spread = points.std(axis=0)
    return np.where(spread > 0, spread, 1.0)


def numerical_jacobian(function: VectorFunction, point: Array, spread: Array) -> NumericalJacobian:
    """Central differences with Richardson's extrapolation. Each entry takes the step at which it changes least."""
    steps = _STEPS[:, None, None] * np.diag(spread)
    # Shaped (side, step, coordinate that is moved, coordinate).
    ends = np.array([point + steps, point - steps])
    widths = np.diagonal(ends[0] - ends[1], axis1=1, axis2=2)[..., None]
    above, below = function(ends.reshape(-1, len(point))).reshape(*ends.shape[:3], -1)
    with np.errstate(all="ignore"):
        central = (above - below) / widths
        rounding = (4 * EPSILON * (np.abs(above) + np.abs(below)) + 1e-300) / widths
        extrapolated = central[1:] + (central[1:] - central[:-1]) / (_STEP_RATIO**2 - 1)
        errors = np.abs(extrapolated[1:] - extrapolated[:-1]) + rounding[2:]
    # A step too small to move a value that larger steps move shows nothing.
    is_too_small = (central[2:] == 0) & (central[0] != 0)
    errors[np.isnan(errors) | is_too_small] = np.inf
    best_steps = errors.argmin(axis=0)[None]
    matrix = np.take_along_axis(extrapolated[:-1], best_steps, axis=0)[0].T
    error = np.take_along_axis(errors, best_steps, axis=0)[0].T
    return NumericalJacobian(matrix, error)


def log_volume(jacobian: NumericalJacobian) -> tuple[float, float]:
    """The log of the factor by which a map stretches volume, and a first-order bound on its error.

    With more values than coordinates, the volume is measured on the surface that the values lie on.
    """
    matrix, error = jacobian
    if not np.isfinite(matrix).all():
        return np.nan, np.inf
    with np.errstate(all="ignore"):
        try:
            if len(matrix) == matrix.shape[1]:
                log_determinant = np.linalg.slogdet(matrix)[1]
                inverse = np.linalg.inv(matrix)
            else:
                basis, triangle = np.linalg.qr(matrix)
                log_determinant = np.linalg.slogdet(triangle)[1]
                inverse = np.linalg.solve(triangle, basis.T)
                # The decomposition rounds in proportion to each column's largest entry.
                error = error + 8 * EPSILON * np.abs(matrix).max(axis=0)
        except np.linalg.LinAlgError:
            return np.nan, np.inf
        bound = (np.abs(inverse.T) * error).sum()
    return float(log_determinant), float(np.nan_to_num(bound, nan=np.inf, posinf=np.inf))


def _independent_rows(jacobian: NumericalJacobian, spread: Array) -> tuple[int, ...]:
    """The rows that do not follow from earlier ones, beyond their error, by Gram and Schmidt's process."""
    basis = np.empty((0, len(spread)))
    rows: list[int] = []
    for index, (row, error) in enumerate(zip(jacobian.matrix * spread, jacobian.error * spread, strict=True)):
        residual = row - basis.T @ (basis @ row)
        size = np.linalg.norm(residual)
        if len(rows) < len(spread) and size > 100 * np.linalg.norm(error) + 1e-6 * np.linalg.norm(row):
            basis = np.vstack([basis, residual / size])
            rows.append(index)
    return tuple(rows)


def leading_rows(jacobians: list[NumericalJacobian], spread: Array) -> list[int] | None:
    """The first values that fix the rest, such as all but the last of a simplex. A density is stated over these.

    Each Jacobian of full rank has a vote. Returns None if there is none.
    """
    with np.errstate(all="ignore"):
        choices = [_independent_rows(jacobian, spread) for jacobian in jacobians]
    votes = Counter(rows for rows in choices if len(rows) == len(spread))
    if not votes:
        return None
    rows, _ = votes.most_common(1)[0]
    return list(rows)


def worst_departure(gaps: Array, tolerance: Array) -> Departure:
    """Compares each point's gap with that of the point of least tolerance. Returns the worst, for its tolerance."""
    anchor = np.argmin(np.where(np.isfinite(gaps), tolerance, np.inf))
    with np.errstate(invalid="ignore"):
        departures = np.nan_to_num(np.abs(gaps - gaps[anchor]), nan=np.inf, posinf=np.inf)
    allowed = tolerance + tolerance[anchor]
    worst = np.argmax(departures / allowed)
    return Departure(float(departures[worst]), float(allowed[worst]))


def is_constant(gaps: Array, tolerance: Array) -> bool:
    """Whether the gap is the same at every point, within each point's tolerance."""
    return worst_departure(gaps, tolerance).is_allowed
