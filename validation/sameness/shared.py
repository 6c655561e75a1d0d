"""One model's map from its positions to the quantities that it shares with the other: its Jacobian, and its inverse.

Both models have a density on the surface that those quantities lie on. Each is the density of its positions, divided by
the volume √det(JᵀJ) of its Jacobian J. So neither model's transforms need be known, and the quantities may be more than
the coordinates, as the entries of a simplex are. J comes from central differences, and coordinates that move no
quantity in common are differenced together (Curtis, Powell and Reid, 1974).

Shared values are shaped (quantity, point).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.colouring import greedy_colours
from conjcheck.validation.checks.density.differences import EPSILON
from conjcheck.validation.sameness.side import Side

# From positions to shared values.
type ValueMap = Callable[[Array], Array]

# The steps of the two differences whose disagreement gives their error, in posterior sds.
_STEPS = (1e-4, 2.7e-5)
# No step is a smaller share of its coordinate than this, times its length in sds.
_LEAST_RELATIVE_SPREAD = 1e-5
# The move that shows which values depend on a coordinate, in sds.
_PROBING_STEP = 0.1
_LEAST_PROBED = 1e-3
# The most numbers in one batch of positions.
_BATCH_SIZE = 2_000_000
# With columns of length 1, a smaller pivot of JᵀJ means that the values do not fix the position.
_LEAST_PIVOT = 1e-11
# It keeps a singular block from stopping the factor of all the others.
_RIDGE = 1e-15
# Newton's method has arrived within this many sds, and may still be called there within the next.
_ARRIVED = 1e-12
_NEAR = 1e-7
_MOST_ITERATIONS = 40
# The shares of a full step that are tried in turn.
_DAMPINGS = 0.25 ** np.arange(8)


def dependence(values_at: ValueMap, probes: Array, spread: Array) -> Any:
    """A sparse matrix (value, coordinate) that marks which coordinates move each value, at any of the `probes`."""
    size = len(probes)
    batch = max(1, _BATCH_SIZE // max(size, len(values_at(probes))))
    steps = _PROBING_STEP * np.maximum(spread, _LEAST_PROBED)
    blocks = []
    for first in range(0, size, batch):
        coordinates = np.arange(first, min(first + batch, size))
        has_moved: Any = False
        for probe in probes.T:
            moved = np.repeat(probe[:, None], coordinates.size + 1, axis=1)
            moved[coordinates, np.arange(coordinates.size)] += steps[coordinates]
            values = values_at(moved)
            # A sum may round differently from one point of a batch to the next.
            unmoved = values[:, -1:]
            has_moved = has_moved | (np.abs(values[:, :-1] - unmoved) > 8 * EPSILON * np.abs(unmoved))
        blocks.append(sparse.csr_array(has_moved))
    return sparse.hstack(blocks, format="csr")


class Slopes(NamedTuple):
    """The elements of J that are not always zero, in posterior sds of the coordinates. Shaped (element, point)."""

    elements: Array
    # What rounding may have done to each.
    rounding: Array


class SharedMap:
    def __init__(self, side: Side, values_at: ValueMap, pattern: Any, spread: Array) -> None:
        """`pattern` is the `dependence` of the values, and `spread` the posterior sd of each coordinate."""
        self.side = side
        self.values_at = values_at
        pattern = sparse.csc_array(pattern)[:, side.continuous]
        self._spread = spread[side.continuous]
        self._shape = pattern.shape
        self._rows, self._columns = pattern.nonzero()
        self._colours = greedy_colours(pattern.T @ pattern)
        self.colour_count = int(self._colours.max(initial=-1)) + 1
        # With the densest columns last, the factor of JᵀJ fills in little.
        self._order = np.argsort(np.diff(pattern.indptr), kind="stable")
        self._ranks = np.argsort(self._order)

    def slopes(self, positions: Array, step: float = _STEPS[0]) -> Slopes:
        continuous = self.side.continuous
        spread = self._spread[:, None]
        lengths = step * np.maximum(spread, _LEAST_RELATIVE_SPREAD * np.abs(positions[continuous]))
        elements = np.empty((self._rows.size, positions.shape[1]))
        rounding = np.empty_like(elements)
        for colour in range(self.colour_count):
            move = np.zeros_like(positions)
            move[continuous] = lengths * (self._colours == colour)[:, None]
            above = positions + move
            below = positions - move
            upper, lower = np.hsplit(self.values_at(np.hstack([above, below])), 2)
            is_read = self._colours[self._columns] == colour
            rows = self._rows[is_read]
            widths = ((above - below)[continuous] / spread)[self._columns[is_read]]
            elements[is_read] = (upper - lower)[rows] / widths
            rounding[is_read] = EPSILON * (np.abs(upper) + np.abs(lower))[rows] / widths
        return Slopes(elements, rounding)

    def row_lengths(self, slopes: Slopes) -> Array:
        """How far each value moves with the coordinates, which is its unit. A value that never moves gets 1."""
        lengths = np.sqrt(_sums(self._rows, slopes.elements**2, self._shape[0]))
        return np.where(lengths > 0, lengths, 1.0)

    def log_volume(self, positions: Array, units: Array | None = None) -> tuple[Array, Array, Array]:
        """The log volume of J, with the values in these `units`; its error; and the units, by default its own.

        The volume is NaN where the values do not fix the position.
        """
        coarse, fine = (self.slopes(positions, step) for step in _STEPS)
        if units is None:
            units = self.row_lengths(coarse)
        of_coarse = _LeastSquares(self, coarse, units)
        of_fine = _LeastSquares(self, fine, units)
        # A central difference errs in proportion to the square of its step (Richardson, 1911).
        change = of_fine.log_volume - of_coarse.log_volume
        extrapolated = of_fine.log_volume + change / ((_STEPS[0] / _STEPS[1]) ** 2 - 1)
        return extrapolated - np.log(self._spread).sum(), np.abs(change) + of_fine.rounding, units

    def rough_log_volume(self, positions: Array, units: Array | None = None) -> tuple[Array, Array]:
        """The log volume and the units, from one difference, which gives no measure of its error."""
        slopes = self.slopes(positions)
        if units is None:
            units = self.row_lengths(slopes)
        return _LeastSquares(self, slopes, units).log_volume - np.log(self._spread).sum(), units

    def locate(self, goals: Array, starts: Array) -> Array:
        """The positions that have these values, by damped Gauss–Newton steps. NaN where none is found."""
        positions = starts.copy()
        distances = np.full(positions.shape[1], np.inf)
        active = np.flatnonzero(np.isfinite(starts).all(axis=0) & np.isfinite(goals).all(axis=0))
        for _ in range(_MOST_ITERATIONS):
            if not active.size:
                break
            positions[:, active], distances[active], is_moving = self._step(goals[:, active], positions[:, active])
            active = active[is_moving]
        return np.where(distances < _NEAR, positions, np.nan)

    def _step(self, goals: Array, positions: Array) -> tuple[Array, Array, Array]:
        """Better positions, their distances from the goals in sds, and which of them may improve further."""
        slopes = self.slopes(positions)
        units = self.row_lengths(slopes)

        def distances_at(tried: Array) -> Array:
            misses = np.maximum(np.abs(self.values_at(tried) - goals) - 16 * EPSILON * np.abs(goals), 0)
            return np.nan_to_num(np.sqrt(((misses / units) ** 2).mean(axis=0)), nan=np.inf, posinf=np.inf)

        distances = distances_at(positions)
        is_waiting = distances > _ARRIVED
        has_moved = np.zeros_like(is_waiting)
        if not is_waiting.any():
            return positions, distances, has_moved
        full_step = np.zeros_like(positions)
        residuals = (goals - self.values_at(positions)) / units
        full_step[self.side.continuous] = self._spread[:, None] * _LeastSquares(self, slopes, units).solve(residuals)
        for damping in _DAMPINGS:
            tried = positions + damping * full_step * is_waiting
            tried_distances = distances_at(tried)
            is_better = is_waiting & (tried_distances < distances)
            positions = np.where(is_better, tried, positions)
            distances = np.where(is_better, tried_distances, distances)
            has_moved |= is_better
            is_waiting &= ~is_better
            if not is_waiting.any():
                break
        return positions, distances, has_moved & (distances > _ARRIVED)

    def column_lengths(self, elements: Array) -> Array:
        """Of each element's column, shaped (coordinate, point)."""
        return np.sqrt(_sums(self._columns, elements**2, self._shape[1]))

    def in_units(self, elements: Array, units: Array) -> Array:
        return elements / units[self._rows]

    def stacked(self, elements: Array, lengths: Array) -> Any:
        """One sparse matrix with each point's J on its diagonal. The columns are reordered, and over `lengths`."""
        points = np.arange(elements.shape[1])
        rows = self._rows[:, None] + self._shape[0] * points
        columns = self._ranks[self._columns, None] + self._shape[1] * points
        scaled = np.nan_to_num(elements / lengths[self._columns], nan=0, posinf=0, neginf=0)
        shape = (self._shape[0] * points.size, self._shape[1] * points.size)
        return sparse.csc_array((scaled.ravel(), (rows.ravel(), columns.ravel())), shape=shape)

    def unstacked(self, vector: Array, point_count: int) -> Array:
        """From the order of the columns of `stacked`, to (coordinate, point)."""
        return vector.reshape(point_count, -1).T[self._ranks]


class _LeastSquares:
    """The factor of JᵀJ at many points at once."""

    def __init__(self, shared: SharedMap, slopes: Slopes, units: Array) -> None:
        self._shared = shared
        elements = shared.in_units(slopes.elements, units)
        self._count = elements.shape[1]
        self._lengths = shared.column_lengths(elements)
        self._jacobian = shared.stacked(elements, self._lengths)
        self.log_volume = np.zeros(self._count)
        self.rounding = np.zeros(self._count)
        size = self._jacobian.shape[1]
        if not size:
            return
        normal = sparse.csc_array(self._jacobian.T @ self._jacobian + _RIDGE * sparse.eye_array(size))
        # Its blocks are too sparse to gain from SuperLU's dense panels.
        self._factor = splu(
            normal, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1, options={"SymmetricMode": True}
        )
        pivots = shared.unstacked(self._factor.U.diagonal()[self._factor.perm_c], self._count)
        pivots = np.where(pivots > _LEAST_PIVOT, pivots, np.nan)
        self.log_volume = (np.log(pivots) / 2 + np.log(self._lengths)).sum(axis=0)
        # The errors of the columns are independent of each other.
        relative_errors = shared.column_lengths(shared.in_units(slopes.rounding, units)) / self._lengths
        self.rounding = np.sqrt((relative_errors**2 / pivots + (8 * _RIDGE / pivots) ** 2).sum(axis=0))

    def solve(self, residuals: Array) -> Array:
        """The moves of the coordinates, in sds, that best make up these residuals."""
        if not self._lengths.size:
            return self._lengths
        finite = np.nan_to_num(residuals, nan=0, posinf=0, neginf=0)
        solution = self._factor.solve(self._jacobian.T @ finite.T.ravel())
        return np.nan_to_num(self._shared.unstacked(solution, self._count) / self._lengths, nan=0, posinf=0, neginf=0)


def _sums(groups: Array, terms: Array, group_count: int) -> Array:
    """The sums of the rows of `terms` within each group."""
    membership = sparse.csr_array((np.ones(groups.size), (groups, np.arange(groups.size))), (group_count, groups.size))
    return membership @ terms
