"""Scalars that are independent given the rest. Each is summed on a grid of its own, so none need be conjugate."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.problem import Problem, Unknown
from conjcheck.analytic.solver.density.states import beyond, ranges
from conjcheck.analytic.solver.density.structure import coordinates, named

_DROP = 24.0
_MOST_VALUES = 2_000
_MOST_TRIES = 1_000
_STENCIL = np.array([-1.0, 0, 1])[:, None]


class Grids(NamedTuple):
    """(scalar, node of its grid, position). The nodes are evenly spaced in some smooth coordinate."""

    values: Array
    log_weights: Array
    # (scalar, position): a value of high density, and the log of the integral over the density there.
    peak: Array
    log_volume: Array


def _grids(values: Array, heights: Array, log_widths: Array | float) -> Grids:
    best = np.where(np.isnan(heights), -np.inf, heights).argmax(axis=1)[:, None]
    top = np.take_along_axis(heights, best, axis=1)
    log_weights = heights - np.where(np.isfinite(top), top, 0) + log_widths
    # Arithmetic may fail at the far ends of a grid, beyond where the density has died away.
    failed = np.isnan(log_weights)
    if failed.any():
        beside = failed.copy()
        beside[:, 1:] |= failed[:, :-1]
        beside[:, :-1] |= failed[:, 1:]
        felt = (beside & (heights > top - 14)).any(axis=1, keepdims=True)
        log_weights[failed & ~felt] = -np.inf
    log_volume = np.log(np.exp(log_weights).sum(axis=1))
    peak = np.take_along_axis(np.broadcast_to(values, heights.shape), best, axis=1)[:, 0]
    return Grids(values, log_weights - log_volume[:, None], peak, log_volume)


class Scalars:
    discrete = False

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        self._problem, self.unknowns, self.at = problem, unknowns, coordinates(unknowns)
        self.size = self.at.size
        self._terms = sparse.csr_array(problem.terms.pattern[:, self.at].T)
        self.density = problem.sums(self._terms)
        self._centre, self._scale = problem.start[self.at], np.ones(self.size)
        self.order = 24

    @property
    def work(self) -> float:
        return (self.density.work + 40 * self.size) * (self.order + 25)

    @property
    def width(self) -> int:
        return 4 * self.size * self.order

    def only(self, which: Array, order: int) -> "Scalars":
        """Some of the scalars, at a cost in proportion."""
        some = copy.copy(self)
        some.at, some.size, some.order = self.at[which], which.size, order
        some._centre, some._scale = self._centre[which], self._scale[which]
        if which.size < self.size:
            some.density = self._problem.sums(self._terms[which])
        return some

    def settle(self, position: Array) -> None:
        centre, scale, _ = self._modes(position[:, None])
        if np.isfinite(centre).all():
            self._centre, self._scale = centre[:, 0], scale[:, 0]

    def _modes(self, positions: Array) -> tuple[Array, Array, Array]:
        """Roughly: each scalar's mode, its width and the log density there. Newton's method on three points."""
        centre, scale = (np.repeat(each[:, None], positions.shape[1], axis=1) for each in (self._centre, self._scale))
        top, open_ = np.zeros_like(centre), np.arange(positions.shape[1])
        done, lows, highs = np.zeros(centre.shape, dtype=bool), top - np.inf, top + np.inf
        for attempt in range(36):
            c, s = centre[:, open_], scale[:, open_]
            found = np.fmax(self.density(positions[:, open_], self.at, c[:, None] + s[:, None] * _STENCIL), -1e300)
            left, middle, right = found.transpose(1, 0, 2)
            bend = np.maximum(2 * middle - left - right, 1e-300)
            newton = (right - left) / (2 * bend)
            inside, lost = (middle >= left) & (middle >= right), found.max(axis=1) == -1e300
            # The scale grows until the mode is bracketed. Beside a cliff the parabola misleads, so it only shrinks.
            step = np.where(inside, newton * (bend < 8), np.sign(right - left) * np.clip(np.abs(newton), 1, 8))
            fitted = np.clip(bend**-0.5, 0.1, 4) ** (1 if attempt < 12 else 0.5)
            factor = np.where(
                inside & ~lost, fitted, np.where(np.abs(step) == 8, 3, np.where(np.abs(step) > 1, 1.2, 2))
            )
            low = lows[:, open_] = np.where(inside, -np.inf, np.where(step > 0, c, lows[:, open_]))
            high = highs[:, open_] = np.where(inside, np.inf, np.where(step < 0, c, highs[:, open_]))
            moved, was_done = c + s * step, done[:, open_]
            moved = np.where((moved <= low) | (moved >= high), (low + high) / 2, moved)
            centre[:, open_] = np.where(was_done, c, moved)
            scale[:, open_] = np.where(was_done, s, np.minimum(s * factor, (high - low) / 3))
            top[:, open_] = np.where(was_done, top[:, open_], middle)
            done[:, open_] = finished = was_done | (inside & (bend > 0.15) & ((bend < 8) | (attempt > 20)))
            open_ = open_[~finished.all(axis=0) & ~lost.all(axis=0)]
            if not open_.size:
                break
        # So narrow a density is lost in the rounding of its own argument.
        return centre, scale, np.where(done & (top > -1e300) & (scale > 1e-11 * np.abs(centre)), top, np.nan)

    def _reach(self, positions: Array, centre: Array, scale: Array, top: Array, drop: float) -> Array:
        """How far the density extends on each side: (scalar, side, position). NaN where it never dies away."""
        sides = np.array([-1.0, 1.0])[:, None]
        trial = np.sqrt(2.4 * drop) * scale[:, None] * np.ones((2, 1))
        near, far, open_ = np.zeros_like(trial), np.full_like(trial, np.inf), np.arange(positions.shape[1])
        for attempt in range(30):
            r = trial[..., open_]
            found = self.density(positions[:, open_], self.at, centre[:, None, open_] + sides * r)
            fall = top[:, None, open_] - found - np.log1p(r / scale[:, None, open_]) / 2
            within = fall < drop
            low, high = np.where(within, r, near[..., open_]), np.where(within, far[..., open_], r)
            near[..., open_], far[..., open_] = low, high
            guess = r * np.fmax(np.sqrt(1.25 * drop / fall), 0.5)
            grown = r * np.clip(1.2 * drop / np.maximum(fall, 1e-9), 1.2, 4) * 1.5 ** max(attempt - 2, 0)
            finished = (high < 1.3 * low) | (~within & (fall < 2.2 * drop)) | (attempt > 12) & np.isfinite(high)
            finished |= np.isnan(top[:, None, open_])
            following = np.where(np.isinf(high), grown, np.where(low > 0, np.sqrt(low * high), guess))
            trial[..., open_] = np.where(finished, high, following)
            open_ = open_[~finished.all(axis=(0, 1))]
            if not open_.size:
                break
        return np.where(np.isfinite(far + top[:, None]), far, np.nan)

    def _laid(self, positions: Array, wide: bool = False) -> tuple[Array, Array, Array]:
        """The grids' values, the log density there, and the logs of their widths."""
        centre, scale, top = self._modes(positions)
        reach = self._reach(positions, centre, scale, top, _DROP)
        stretch = np.clip(reach.min(axis=1) / 2, 0.1 * scale, 3 * scale)[:, None]
        order = 12 * self.order if wide else self.order
        ends = np.arcsinh(reach * (30 if wide else 1) / stretch)
        step = ends.sum(axis=1, keepdims=True) / (order - 1)
        growth = np.exp(step * np.arange(order)[:, None] - ends[:, :1])
        values = centre[:, None] + stretch / 2 * (growth - 1 / growth)
        log_widths = np.log(stretch * step / 2 * (growth + 1 / growth))
        return values, self.density(positions, self.at, values), log_widths

    def grids(self, positions: Array, wide: bool = False) -> Grids:
        """`wide` ones are far longer and finer, to audit the others."""
        return _grids(*self._laid(positions, wide))

    def fill(self, positions: Array, wide: bool = False) -> Array:
        """Moves the scalars to near their modes, and gives the log of their integral over the density there."""
        grids = self.grids(positions, wide)
        positions[self.at] = grids.peak
        return grids.log_volume.sum(axis=0)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        """By rejection, under a staircase that clears the density between each two nodes of the grid."""
        values, heights, _ = self._laid(positions)
        heights, widths = np.fmax(heights, -np.inf), np.diff(values, axis=1)
        bends = np.fmin(np.abs(np.diff(heights, 2, axis=1)), 4)
        bends = np.concatenate([bends[:, :1], bends, bends[:, -1:]], axis=1)
        roofs = np.maximum(heights[:, 1:], heights[:, :-1]) + np.maximum(bends[:, 1:], bends[:, :-1]) / 4 + 0.02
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


class Choices(Scalars):
    """Discrete scalars, such as the labels of a mixture."""

    discrete = True

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        ends = ranges(problem, unknowns, most=4)
        self._ends = ends[:, 0].min(), ends[:, 1].max()
        self._allow(30)

    def _window(self, reach: float) -> Array:
        """One list of values for all the entries. A count with no bound is cut off this far from its start."""
        start = self._problem.start[self.at]
        low, high = np.where(np.isfinite(self._ends), self._ends, [start.min() - reach, start.max() + reach])
        return np.arange(low, high + 1)

    def _allow(self, reach: float) -> None:
        bounded = np.isfinite(self._ends).all()
        if (np.ptp(self._ends) if bounded else self._window(reach).size) > _MOST_VALUES:
            raise Unsolvable(
                f"the entries of {named(self.unknowns)} can take more than {_MOST_VALUES:,} values. "
                "Bounding them with pm.Truncated, or summing them out of the model, might help"
            )
        self._reach_of_counts, self._values = reach, self._window(reach)
        self.order = self._values.size

    @property
    def work(self) -> float:
        return (self.density.work + 40 * self.size) * self.order

    def settle(self, position: Array) -> None:
        """Takes in any value that has some probability here, even past a gap."""
        while True:
            grids = self.grids(position[:, None], wide=True)
            felt = grids.values[0, (grids.log_weights[..., 0] > -40).any(axis=0), 0]
            if np.isin(felt, self._values).all():
                return
            self._ends = min(self._ends[0], felt.min()), max(self._ends[1], felt.max())
            self._allow(2 * self._reach_of_counts)

    def grids(self, positions: Array, wide: bool = False) -> Grids:
        listed = np.union1d(self._values, beyond(*self._values[[0, -1]])) if wide else self._values
        values = np.broadcast_to(listed[:, None], (self.size, listed.size, positions.shape[1]))
        return _grids(values, self.density(positions, self.at, values[..., :1]), 0.0)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        log_weights = self.grids(positions).log_weights
        positions[self.at] = self._values[(log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)]
