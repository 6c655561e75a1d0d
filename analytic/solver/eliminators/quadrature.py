"""Adaptive quadrature for each of many independent scalars, so that none need be conjugate.

Each rule is centred and scaled at its own scalar's conditional mode (Naylor and Smith, 1982). It is the trapezoid rule
in u, with x = mode + stretch · sinh(u), which converges exponentially for a smooth density that dies away (Trefethen
and Weideman, 2014). `scalar_search.py` finds the modes and the ends.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, Unknown
from conjcheck.analytic.solver.eliminators.missed_modes import require_no_missed_modes
from conjcheck.analytic.solver.eliminators.scalar_search import ScalarModes, find_scalar_ends, find_scalar_modes
from conjcheck.analytic.solver.eliminators.separable import Grids, Separable

# A grid ends where the log density has fallen this far, which leaves out 4e-11.
_DROP = 24.0
# Nodes in the first grid: a step of 0.6 sd for a normal, whose error is then far below any tolerance.
_FIRST_ORDER = 24
# About so many values are taken in finding the mode and the ends.
_SEARCH_VALUES = 25
# Beside a lattice, the order grows by this factor from pass to pass.
_GROWTH = 1.25
# It grows no more once it is past this.
_MOST_ORDER = 200
# The growth, where there is no lattice to pay for.
_GROWTH_ALONE = 1.6
# The limit, where there is no lattice to pay for.
_MOST_ORDER_ALONE = 5_000
# An audit's grid is so many times as long.
_AUDIT_LENGTH = 30
# It has so many times the nodes.
_AUDIT_NODES = 12
# The grid is evenly spaced out to half the nearer end, but at least to this multiple of the scale.
_LEAST_STRETCH = 0.1
# And at most to this multiple.
_MOST_STRETCH = 3.0
# A variable with a flat prior and no more coordinates than this is left to the lattice.
_MOST_FLAT_ON_LATTICE = 5
# A draw's envelope clears the log density by this, beside an allowance for its curvature.
_CLEARANCE = 0.02
# That allowance is a quarter of the second difference, which counts as no more than this.
_MOST_ENVELOPE_BEND = 4
# The most proposals for one draw.
_MOST_TRIES = 1_000


class GridPlacement(NamedTuple):
    """Where each grid lies: x = centre + stretch · sinh(u), between two ends in u."""

    # (scalar, 1, position)
    centre: Array
    stretch: Array
    # (scalar, 2, position): how far below zero u begins, and how far above it ends.
    ends: Array

    @property
    def _length(self) -> Array:
        return self.ends.sum(axis=1, keepdims=True)

    def some(self, scalars: Array) -> "GridPlacement":
        return GridPlacement(self.centre[scalars], self.stretch[scalars], self.ends[scalars])

    def nodes(self, shares: Array) -> tuple[Array, Array]:
        """Returns the values (scalar, share, position) at these shares of the way in u, and their slopes in that."""
        length = self._length
        exp_u = np.exp(length * shares - self.ends[:, :1])
        values = self.centre + self.stretch / 2 * (exp_u - 1 / exp_u)
        slopes = self.stretch * length / 2 * (exp_u + 1 / exp_u)
        return values, slopes

    def cell_widths(self, values: Array, cells: int) -> Array:
        """Returns the width of a cell at each value, for grids of so many cells; infinite beyond their ends."""
        offsets = values - self.centre
        u = np.arcsinh(offsets / self.stretch)
        is_inside = (u >= -self.ends[:, :1]) & (u <= self.ends[:, 1:])
        return np.where(is_inside, np.hypot(offsets, self.stretch) * self._length / cells, np.inf)


def _staircase_above(log_densities: Array) -> Array:
    """Returns a level (scalar, cell, position) that clears the log density between each two nodes."""
    log_densities = np.fmax(log_densities, -np.inf)
    bends = np.fmin(np.abs(np.diff(log_densities, 2, axis=1)), _MOST_ENVELOPE_BEND)
    bends = np.concatenate([bends[:, :1], bends, bends[:, -1:]], axis=1)
    higher_node = np.maximum(log_densities[:, 1:], log_densities[:, :-1])
    return higher_node + np.maximum(bends[:, 1:], bends[:, :-1]) / 4 + _CLEARANCE


class Quadrature(Separable):
    method = "by one-dimensional quadrature"
    calls = 16
    order = _FIRST_ORDER
    # Whether a grid is laid only once the search for its mode has converged, which at a kink it may not.
    needs_mode = True

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        # Where the search for each scalar's mode starts.
        self._first_centre = problem.start[self.at]
        self._first_scale = np.ones(self.size)
        # If set, every grid ends this far out in u, wherever the density does.
        self._fixed_end: float | None = None

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        # Only a lattice's variables are followed far enough out to find a deep plateau under a flat prior.
        last = unknowns[-1]
        if last.name in problem.improper and last.coordinates.size <= _MOST_FLAT_ON_LATTICE:
            return False
        return super().takes(problem, unknowns)

    @classmethod
    def is_worthwhile(cls, size: int, left: int, others: Sequence[Unknown]) -> bool:
        """A few coordinates are better on the lattice: it is as quick, and serves any function of them."""
        if any(unknown.discrete for unknown in others):
            return True
        if others:
            most_on_lattice = 3
        elif size <= 2:
            most_on_lattice = 5
        else:
            most_on_lattice = 4
        return size + left > most_on_lattice

    @property
    def work(self) -> float:
        return self.node_work * (self.order + _SEARCH_VALUES)

    @property
    def audit_width(self) -> int:
        return _AUDIT_NODES * self.width

    @property
    def mixture_work(self) -> float:
        return self.order / 2

    def only(self, which: Array) -> Self:
        return super().only(which).starting_at(self._first_centre[which], self._first_scale[which])

    def starting_at(self, centre: Array, scale: Array) -> Self:
        """Returns a quadrature whose search for each scalar's mode starts here."""
        moved = copy.copy(self)
        moved._first_centre = centre
        moved._first_scale = scale
        return moved

    def started_from(self, position: Array) -> Self:
        modes = self._modes(position[:, None])
        if not np.isfinite(modes.centre).all():
            return self
        return self.starting_at(modes.centre[:, 0], modes.scale[:, 0])

    def refined(self, is_alone: bool) -> Self | None:
        growth = _GROWTH_ALONE if is_alone else _GROWTH
        most_order = _MOST_ORDER_ALONE if is_alone else _MOST_ORDER
        if self.order > most_order:
            return None
        finer = copy.copy(self)
        finer.order = int(self.order * growth)
        return finer

    def reaching(self, step: float, reach: float) -> Self:
        cells_each_way = round(reach / step)
        longer = copy.copy(self)
        longer.order = 2 * cells_each_way + 1
        longer._fixed_end = cells_each_way * step
        return longer

    def require_complete(self, positions: Array, tolerance: float) -> None:
        require_no_missed_modes(self, positions, tolerance)

    def _modes(self, positions: Array) -> ScalarModes:
        return find_scalar_modes(self, positions, self._first_centre, self._first_scale, must_converge=self.needs_mode)

    def placement(self, positions: Array, wide: bool = False) -> GridPlacement:
        """Returns where each scalar's grid lies at each position. A `wide` one is for an audit."""
        modes = self._modes(positions)
        reach = find_scalar_ends(self, positions, modes, _DROP)
        centre = modes.centre[:, None]
        if self._fixed_end:
            return GridPlacement(centre, modes.scale[:, None], np.full(reach.shape, self._fixed_end))
        stretch = np.clip(reach.min(axis=1) / 2, _LEAST_STRETCH * modes.scale, _MOST_STRETCH * modes.scale)[:, None]
        if wide:
            reach = reach * _AUDIT_LENGTH
        return GridPlacement(centre, stretch, np.arcsinh(reach / stretch))

    def cell_widths(self, positions: Array, values: Array) -> Array:
        """Returns the width of the grid's cell at each value (scalar, value, position); infinite beyond its ends."""
        return self.placement(positions).cell_widths(values, self.order - 1)

    def _evaluated_nodes(self, positions: Array, wide: bool = False) -> tuple[Array, Array, Array]:
        """Returns the grids' values (scalar, node, position), the log densities there, and the logs of their widths."""
        order = _AUDIT_NODES * self.order if wide else self.order
        values, slopes = self.placement(positions, wide).nodes(np.linspace(0, 1, order)[:, None])
        return values, self.log_densities(positions, values), np.log(slopes / (order - 1))

    def grids(self, positions: Array, wide: bool = False) -> Grids:
        values, log_densities, log_widths = self._evaluated_nodes(positions, wide)
        return Grids.of(values, log_densities, log_widths)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        """Draws by rejection, under a staircase that clears the density between each two nodes of the grid."""
        values, log_densities, _ = self._evaluated_nodes(positions)
        widths = np.diff(values, axis=1)
        log_envelope = _staircase_above(log_densities)
        cumulative = np.cumsum(np.exp(log_envelope - log_envelope.max(axis=1, keepdims=True)) * widths, axis=1)
        drawn = np.full((self.size, positions.shape[1]), np.nan)
        is_waiting = np.isfinite(cumulative[:, -1])
        for _ in range(_MOST_TRIES):
            active = np.flatnonzero(is_waiting.any(axis=0))
            if not active.size:
                break
            level, share_of_cell = rng.random((2, self.size, 1, active.size))
            cell = (cumulative[..., active] < level * cumulative[:, -1:, active]).sum(axis=1, keepdims=True)
            index = (np.arange(self.size)[:, None, None], cell, active)
            proposals = values[index] + share_of_cell * widths[index]
            log_ratios = self.log_densities(positions[:, active], proposals) - log_envelope[index]
            is_accepted = is_waiting[:, active] & (log_ratios > -rng.standard_exponential(log_ratios.shape))[:, 0]
            drawn[:, active] = np.where(is_accepted, proposals[:, 0], drawn[:, active])
            is_waiting[:, active] &= ~is_accepted
        positions[self.at] = drawn
