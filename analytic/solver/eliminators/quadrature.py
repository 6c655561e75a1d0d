"""Adaptive quadrature for each of many independent scalars, so that none need be conjugate.

Each rule is centred and scaled at its own scalar's conditional mode (Naylor and Smith, 1982). It is the trapezoid rule
in u, with x = mode + stretch · sinh(u), which converges exponentially for a smooth density that dies away (Trefethen
and Weideman, 2014).
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, Unknown
from conjcheck.analytic.solver.eliminators.missed_modes import require_no_missed_modes
from conjcheck.analytic.solver.eliminators.separable import WORK_PER_NODE, Grids, Separable

# A grid ends where the log density has fallen this far, which leaves out 4e-11.
_DROP = 24.0
# Nodes in the first grid: a step of 0.6 sd for a normal, whose error is then far below any tolerance.
_FIRST_ORDER = 24
# How the order grows from pass to pass, and its limit: beside a lattice, and where there is none to pay for.
_GROWTH, _GROWTH_ALONE = (1.25, 200), (1.6, 5_000)
# An audit's grid is so many times as long, with so many times the nodes.
_AUDIT_LENGTH, _AUDIT_NODES = 30, 12
# So narrow a density, as a share of its argument, is lost in rounding.
_NARROWEST = 1e-11
# A draw's envelope clears the log density by this, beside an allowance for its curvature.
_CLEARANCE = 0.02
_MOST_TRIES = 1_000
# A mode is found once the stencil brackets it with a second difference within these: a step of 0.4 to 3 sds.
_LEAST_BEND, _MOST_BEND = 0.15, 8.0
# Newton steps: those after which the scale is damped, after which a cliff's bend will do, and the most.
_UNDAMPED_STEPS, _STEPS_BESIDE_A_CLIFF, _MOST_STEPS = 12, 20, 36
# The longest step, in scales. A parabola says little of what lies farther off.
_LONGEST_STEP = 8
# An end is found once it is bracketed within the first factor, or the fall there is within the second of that wanted.
_END_BRACKET, _MOST_OVERSHOOT = 1.3, 2.2
# Tries for an end: after the first number any bracket will do, and after the second the density never dies away.
_CAREFUL_TRIES, _MOST_END_TRIES = 12, 30
# The grid is evenly spaced to half the nearer end, but within these multiples of the scale.
_LEAST_STRETCH, _MOST_STRETCH = 0.1, 3.0
_STENCIL = np.array([-1.0, 0, 1])[:, None]


class Layout(NamedTuple):
    """Where each grid lies: x = centre + stretch · sinh(u), between two ends in u. All are (scalar, ..., position)."""

    centre: Array
    stretch: Array
    # How far below zero u begins, and how far above it ends.
    ends: Array

    def some(self, scalars: Array) -> "Layout":
        return Layout(*(part[scalars] for part in self))

    def nodes(self, shares: Array) -> tuple[Array, Array]:
        """The values at these shares of the way from end to end, and their slopes in that share."""
        length = self.ends.sum(axis=1, keepdims=True)
        growth = np.exp(length * shares - self.ends[:, :1])
        values = self.centre + self.stretch / 2 * (growth - 1 / growth)
        return values, self.stretch * length / 2 * (growth + 1 / growth)

    def cell_widths(self, values: Array, cells: int) -> Array:
        offsets = values - self.centre
        u = np.arcsinh(offsets / self.stretch)
        is_inside = (u >= -self.ends[:, :1]) & (u <= self.ends[:, 1:])
        return np.where(
            is_inside, np.hypot(offsets, self.stretch) * self.ends.sum(axis=1, keepdims=True) / cells, np.inf
        )


class Quadrature(Separable):
    method, calls, order = "by one-dimensional quadrature", 16, _FIRST_ORDER
    # Whether a grid is laid only once the search for its mode has converged, which at a kink it may not.
    needs_mode = True

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._centre, self._scale = problem.start[self.at], np.ones(self.size)
        # If set, every grid ends this far out in u, wherever the density does.
        self._fixed_end: float | None = None

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        # Only a lattice's variables are followed far enough out to find a deep plateau under a flat prior.
        needs_rays = unknowns[-1].name in problem.improper and unknowns[-1].coordinates.size <= 5
        return not needs_rays and super().takes(problem, unknowns)

    @classmethod
    def is_worthwhile(cls, size: int, left: int, others: Sequence[Unknown]) -> bool:
        """A few coordinates go on the lattice: it is as quick, and serves any function of them."""
        return any(each.discrete for each in others) or size + left > (3 if others else 5 if size <= 2 else 4)

    @property
    def work(self) -> float:
        # Finding the mode and the ends takes about 25 values.
        return (self.density.work + WORK_PER_NODE * self.size) * (self.order + 25)

    @property
    def audit_width(self) -> int:
        return _AUDIT_NODES * self.width

    @property
    def mixture_work(self) -> float:
        return self.order / 2

    def only(self, which: Array) -> Self:
        some = super().only(which)
        some._centre, some._scale = self._centre[which], self._scale[which]
        return some

    def settled(self, position: Array) -> Self:
        centre, scale, _ = self._modes(position[:, None])
        return self.starting_at(centre[:, 0], scale[:, 0]) if np.isfinite(centre).all() else self

    def starting_at(self, centre: Array, scale: Array) -> Self:
        """One whose search for each scalar's mode starts here."""
        moved = copy.copy(self)
        moved._centre, moved._scale = centre, scale
        return moved

    def refined(self, is_alone: bool) -> Self | None:
        growth, most = _GROWTH_ALONE if is_alone else _GROWTH
        finer = copy.copy(self)
        finer.order = int(self.order * growth)
        return finer if self.order <= most else None

    def reaching(self, step: float, reach: float) -> Self:
        longer, half = copy.copy(self), round(reach / step)
        longer.order, longer._fixed_end = 2 * half + 1, half * step
        return longer

    def require_complete(self, positions: Array, tolerance: float) -> None:
        require_no_missed_modes(self, positions, tolerance)

    def _modes(self, positions: Array) -> tuple[Array, Array, Array]:
        """Roughly: each scalar's mode, its width and the log density there. Newton's method on three points."""
        centre, scale = (np.repeat(each[:, None], positions.shape[1], axis=1) for each in (self._centre, self._scale))
        top, open_ = np.zeros_like(centre), np.arange(positions.shape[1])
        done, lows, highs = np.zeros(centre.shape, dtype=bool), top - np.inf, top + np.inf
        for attempt in range(_MOST_STEPS):
            c, s = centre[:, open_], scale[:, open_]
            found = np.fmax(self.density(positions[:, open_], self.at, c[:, None] + s[:, None] * _STENCIL), -1e300)
            left, middle, right = found.transpose(1, 0, 2)
            bend = np.maximum(2 * middle - left - right, 1e-300)
            newton = (right - left) / (2 * bend)
            inside, lost = (middle >= left) & (middle >= right), found.max(axis=1) == -1e300
            # The scale grows until the mode is bracketed. Beside a cliff the parabola misleads, so it only shrinks.
            step = np.where(
                inside, newton * (bend < _MOST_BEND), np.sign(right - left) * np.clip(np.abs(newton), 1, _LONGEST_STEP)
            )
            fitted = np.clip(bend**-0.5, 0.1, 4) ** (1 if attempt < _UNDAMPED_STEPS else 0.5)
            factor = np.where(
                inside & ~lost, fitted, np.where(np.abs(step) == _LONGEST_STEP, 3, np.where(np.abs(step) > 1, 1.2, 2))
            )
            low = lows[:, open_] = np.where(inside, -np.inf, np.where(step > 0, c, lows[:, open_]))
            high = highs[:, open_] = np.where(inside, np.inf, np.where(step < 0, c, highs[:, open_]))
            moved, was_done = c + s * step, done[:, open_]
            moved = np.where((moved <= low) | (moved >= high), (low + high) / 2, moved)
            centre[:, open_] = np.where(was_done, c, moved)
            scale[:, open_] = np.where(was_done, s, np.minimum(s * factor, (high - low) / 3))
            top[:, open_] = np.where(was_done, top[:, open_], middle)
            done[:, open_] = finished = was_done | (
                inside & (bend > _LEAST_BEND) & ((bend < _MOST_BEND) | (attempt > _STEPS_BESIDE_A_CLIFF))
            )
            open_ = open_[~finished.all(axis=0) & ~lost.all(axis=0)]
            if not open_.size:
                break
        done |= not self.needs_mode
        return centre, scale, np.where(done & (top > -1e300) & (scale > _NARROWEST * np.abs(centre)), top, np.nan)

    def _reach(self, positions: Array, centre: Array, scale: Array, top: Array, drop: float) -> Array:
        """How far the density extends on each side: (scalar, side, position). NaN where it never dies away."""
        sides = np.array([-1.0, 1.0])[:, None]
        trial = np.sqrt(2.4 * drop) * scale[:, None] * np.ones((2, 1))
        near, far, open_ = np.zeros_like(trial), np.full_like(trial, np.inf), np.arange(positions.shape[1])
        for attempt in range(_MOST_END_TRIES):
            r = trial[..., open_]
            found = self.density(positions[:, open_], self.at, centre[:, None, open_] + sides * r)
            fall = top[:, None, open_] - found - np.log1p(r / scale[:, None, open_]) / 2
            within = fall < drop
            low, high = np.where(within, r, near[..., open_]), np.where(within, far[..., open_], r)
            near[..., open_], far[..., open_] = low, high
            guess = r * np.fmax(np.sqrt(1.25 * drop / fall), 0.5)
            grown = r * np.clip(1.2 * drop / np.maximum(fall, 1e-9), 1.2, 4) * 1.5 ** max(attempt - 2, 0)
            finished = (high < _END_BRACKET * low) | (~within & (fall < _MOST_OVERSHOOT * drop))
            finished |= (attempt > _CAREFUL_TRIES) & np.isfinite(high)
            finished |= np.isnan(top[:, None, open_])
            following = np.where(np.isinf(high), grown, np.where(low > 0, np.sqrt(low * high), guess))
            trial[..., open_] = np.where(finished, high, following)
            open_ = open_[~finished.all(axis=(0, 1))]
            if not open_.size:
                break
        return np.where(np.isfinite(far + top[:, None]), far, np.nan)

    def layout(self, positions: Array, wide: bool = False) -> Layout:
        centre, scale, top = self._modes(positions)
        reach = self._reach(positions, centre, scale, top, _DROP)
        if self._fixed_end:
            return Layout(centre[:, None], scale[:, None], np.full(reach.shape, self._fixed_end))
        stretch = np.clip(reach.min(axis=1) / 2, _LEAST_STRETCH * scale, _MOST_STRETCH * scale)[:, None]
        return Layout(centre[:, None], stretch, np.arcsinh(reach * (_AUDIT_LENGTH if wide else 1) / stretch))

    def cell_widths(self, positions: Array, values: Array) -> Array:
        """Of the grids at some values (scalar, value, position); infinite beyond their ends."""
        return self.layout(positions).cell_widths(values, self.order - 1)

    def _laid(self, positions: Array, wide: bool = False) -> tuple[Array, Array, Array]:
        """The grids' values, the log density there, and the logs of their widths."""
        order = _AUDIT_NODES * self.order if wide else self.order
        values, slopes = self.layout(positions, wide).nodes(np.linspace(0, 1, order)[:, None])
        return values, self.density(positions, self.at, values), np.log(slopes / (order - 1))

    def grids(self, positions: Array, wide: bool = False) -> Grids:
        return Grids.of(*self._laid(positions, wide))

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        """By rejection, under a staircase that clears the density between each two nodes of the grid."""
        values, heights, _ = self._laid(positions)
        heights, widths = np.fmax(heights, -np.inf), np.diff(values, axis=1)
        bends = np.fmin(np.abs(np.diff(heights, 2, axis=1)), 4)
        bends = np.concatenate([bends[:, :1], bends, bends[:, -1:]], axis=1)
        roofs = np.maximum(heights[:, 1:], heights[:, :-1]) + np.maximum(bends[:, 1:], bends[:, :-1]) / 4 + _CLEARANCE
        below = np.cumsum(np.exp(roofs - roofs.max(axis=1, keepdims=True)) * widths, axis=1)
        drawn, wanted = np.full(below[:, 0].shape, np.nan), np.isfinite(below[:, -1])
        for _ in range(_MOST_TRIES):
            if not (open_ := np.flatnonzero(wanted.any(axis=0))).size:
                break
            level, within = rng.random((2, self.size, 1, open_.size))
            cell = (below[..., open_] < level * below[:, -1:, open_]).sum(axis=1, keepdims=True)
            at = np.arange(self.size)[:, None, None], cell, open_
            trial = values[at] + within * widths[at]
            excess = self.density(positions[:, open_], self.at, trial) - roofs[at]
            kept = wanted[:, open_] & (excess > -rng.standard_exponential(excess.shape))[:, 0]
            drawn[:, open_] = np.where(kept, trial[:, 0], drawn[:, open_])
            wanted[:, open_] &= ~kept
        positions[self.at] = drawn
