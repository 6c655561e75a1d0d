"""The collapsed density (Liu, 1994): that of the variables which remain once the eliminators have done their work.

    log p(rest) = log p(blocks*, rest) + Σ log volume(block | rest),

at whichever values blocks* the eliminators choose.

Two kinds of vector appear throughout the solver. A *point* has only the remaining coordinates: the continuous ones, and
then the *state*, which is the values of the enumerated discrete variables. A *position* has all of the model's
coordinates. Here a batch of either is (coordinate, member of the batch).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.cores import in_parallel
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.eliminator import REPRESENTATIVES, Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, coordinates, marked
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.density.walls import Wall

# Numbers that one batch may hold.
_BATCH_NUMBERS = 2_000_000
# The nanoseconds of one batch of a slow density, since work can be stopped only between batches.
_BATCH_WORK = 5e8
# The nanoseconds of a batch that is given to a core.
_SHARED_WORK = 4e7
# But such a batch takes at least so many times as long as one with no points would.
_OVERHEADS_PER_BATCH = 20
# Nanoseconds for one call of NumPy.
_CALL_WORK = 1_500
# The calls of NumPy that a batch makes around those of the density.
_SURROUNDING_CALLS = 50
# Nanoseconds for handling one point, beside the model's own work.
_WORK_PER_POINT = 200
# Further nanoseconds for each of its continuous coordinates.
_WORK_PER_DIMENSION = 250


class _Batch(NamedTuple):
    """Some of the points, and the random numbers for them, if they need any."""

    span: slice
    points: Array
    rng: np.random.Generator | None


@dataclass(frozen=True, eq=False)
class Collapsed:
    """The log density of points, as a callable that charges its work to a clock."""

    problem: Problem
    split: Split
    eliminators: tuple[Eliminator, ...]
    clock: Clock
    # Hard bounds. A point holds a bounded coordinate on an unbounded scale.
    walls: tuple[Wall, ...] = ()
    # Positions near which there is known to be mass, for the search to start from as well.
    known_mass: Array | None = None
    # The search keeps one copy of each mode under this symmetry. None where every copy is wanted, as on a lattice.
    symmetry: Symmetry | None = None

    @classmethod
    def of(cls, problem: Problem, split: Split, clock: Clock) -> "Collapsed":
        return cls(problem, split, split.eliminators(problem), clock)

    @cached_property
    def at(self) -> Array:
        """The index in a position of each coordinate of a point."""
        return coordinates([*self.split.integrated, *self.split.enumerated])

    @cached_property
    def dimensions(self) -> int:
        """The number of continuous coordinates in a point."""
        return self.split.dimensions

    @cached_property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""
        handling = _WORK_PER_POINT + _WORK_PER_DIMENSION * self.dimensions + sum(wall.work for wall in self.walls)
        return handling + self.problem.log_density.work + sum(eliminator.work for eliminator in self.eliminators)

    @cached_property
    def overhead(self) -> float:
        """The nanoseconds that a batch takes however few its points."""
        evaluations = 1 + sum(eliminator.calls for eliminator in self.eliminators)
        return _CALL_WORK * evaluations * (self.problem.log_density.length + _SURROUNDING_CALLS)

    @property
    def least_batch_work(self) -> float:
        """The nanoseconds of a batch in which the calls of NumPy cost little beside their arithmetic."""
        return _OVERHEADS_PER_BATCH * self.overhead

    @property
    def _elimination_width(self) -> int:
        """The numbers that the eliminators hold for one point."""
        return sum(eliminator.width for eliminator in self.eliminators)

    def started_from(self, point: Array) -> "Collapsed":
        """Returns the same density, with eliminators that start their work from this one point."""
        positions, _ = self.placed(point[:, None])
        return replace(
            self, eliminators=tuple(eliminator.started_from(positions[:, 0]) for eliminator in self.eliminators)
        )

    def refined(self) -> "Collapsed | None":
        """Returns the density with more accurate eliminators, or None if one is at its limit."""
        finer = []
        for eliminator in self.eliminators:
            refinement = eliminator.refined(not self.dimensions)
            if refinement is None:
                return None
            finer.append(refinement)
        return replace(self, eliminators=tuple(finer))

    def reaching(self, step: float, reach: float) -> "Collapsed":
        """Returns the density with eliminators whose conditionals reach far into their tails."""
        return replace(self, eliminators=tuple(eliminator.reaching(step, reach) for eliminator in self.eliminators))

    def placed(self, points: Array) -> tuple[Array, Array]:
        """Returns the points' positions, and the log Jacobian of the map to them. Blocks are left at their start."""
        positions = np.repeat(self.problem.start[:, None], points.shape[1], axis=1)
        positions[self.at] = points
        log_jacobian = np.zeros(points.shape[1])
        for wall in self.walls:
            log_jacobian += wall.place(positions)
        return positions, log_jacobian

    def places_of(self, unknowns: Sequence[Unknown]) -> Array:
        """Returns the indices in a point of these variables' coordinates."""
        return np.flatnonzero(np.isin(self.at, coordinates(unknowns)))

    def points_of(self, positions: Array) -> Array:
        """Returns the points that `placed` would map to these positions."""
        points = positions[self.at]
        for wall in self.walls:
            points[list(self.at).index(wall.coordinate)] = wall.unbounded(positions)
        return points

    @cached_property
    def known_points(self) -> Array:
        """The `known_mass` as points, transposed: (point, coordinate)."""
        if self.known_mass is None:
            return np.zeros((0, self.at.size))
        return self.points_of(self.known_mass).T

    def batches(self, points: Array, width: int = 0, whole: bool = True) -> Iterator[tuple[slice, Array, Array]]:
        """Yields the points in batches that fit in memory: each one's slice, positions and log Jacobian.

        `width` is the numbers that the caller holds for each point. `whole` says that the caller will evaluate the
        whole collapsed density, so that room is left for the eliminators and the clock is charged for it.
        """
        count = points.shape[1]
        numbers_per_point = self.problem.size + width
        if whole:
            numbers_per_point += self._elimination_width
        in_time = int(_BATCH_WORK / max(self.problem.log_density.work, 1))
        batch_size = max(min(_BATCH_NUMBERS // numbers_per_point, in_time), 1)
        for first in range(0, count, batch_size):
            work = self.overhead + self.work * min(batch_size, count - first) if whole else 0.0
            self.clock.tick(work)
            batch = slice(first, first + batch_size)
            positions, log_jacobian = self.placed(points[:, batch])
            yield batch, positions, log_jacobian

    def values(self, function: Function, points: Array) -> Array:
        """Evaluates a function that depends on no eliminated variable. Returns (element, point)."""
        batches = self.batches(points, function.size, whole=False)
        return np.hstack([function(positions) for _, positions, _ in batches])

    def is_worth_sharing(self, seconds: float) -> bool:
        """Whether to give several cores the next work, of so many counted seconds. Threads waste a little time."""
        return self.problem.is_thread_safe and self.clock.is_long(seconds)

    def _shared_out[Result](
        self,
        function: Callable[[_Batch], Result],
        points: Array,
        work: float,
        width: int,
        rng: np.random.Generator | None,
    ) -> Iterator[Result]:
        """Yields the function's result for each batch of the points, on as many cores as there are.

        One point takes `work` nanoseconds, and holds `width` numbers beside its position.
        """
        count = points.shape[1]
        in_memory = _BATCH_NUMBERS // (self.problem.size + width)
        in_time = int(max(_SHARED_WORK, self.least_batch_work) / work)
        batch_count = -(-count // max(min(in_memory, in_time), 1))

        def batches() -> Iterator[_Batch]:
            for number in range(batch_count):
                span = slice(number * count // batch_count, (number + 1) * count // batch_count)
                self.clock.tick(self.overhead + work * (span.stop - span.start))
                # Each batch has random numbers of its own, so that the order of the work does not matter.
                yield _Batch(span, points[:, span], rng.spawn(1)[0] if rng else None)

        return in_parallel(function, batches(), self.is_worth_sharing(1e-9 * work * count))

    def __call__(self, points: Array) -> Array:
        """Returns each point's log density: -inf where the density is zero, and NaN where it cannot be computed."""
        by_batch = self._shared_out(self._log_densities, points, self.work, self._elimination_width, None)
        return np.concatenate([np.zeros(0), *by_batch])

    def _log_densities(self, batch: _Batch) -> Array:
        positions, log_jacobian = self.placed(batch.points)
        log_volume = sum(eliminator.fill(positions) for eliminator in self.eliminators)
        log_densities = self.problem.log_density(positions)[0] + log_volume + log_jacobian
        has_failed = np.isnan(log_densities)
        if self.eliminators and has_failed.any():
            # Where the model itself rules a point out, nothing was lost by failing to integrate there.
            failed_positions, _ = self.placed(batch.points[:, has_failed])
            is_ruled_out = self.problem.log_density(failed_positions)[0] == -np.inf
            log_densities[has_failed] = np.where(is_ruled_out, -np.inf, np.nan)
        return np.where(log_densities == np.inf, np.nan, log_densities)

    @cached_property
    def _value_and_gradient(self) -> Function:
        return self.problem.value_and_gradient([unknown.name for unknown in self.split.integrated])

    @cached_property
    def gradient_work(self) -> float:
        """Roughly the nanoseconds of `with_gradient` for one point."""
        if not self.eliminators:
            return self.work - self.problem.log_density.work + self._value_and_gradient.work
        repeated_work = self._value_and_gradient.work_in(marked(self.problem, self.split.eliminated))
        return self.work + self._value_and_gradient.work + (REPRESENTATIVES - 1) * repeated_work

    def with_gradient(self, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns the log densities, and estimates of their gradients (coordinate, point). There must be no walls.

        The gradient is the conditional mean of the whole model's (Fisher, 1925). It is exact if nothing is eliminated.
        """
        width = self._elimination_width + REPRESENTATIVES * self.problem.size
        evaluated = np.hstack(list(self._shared_out(self._with_gradient, points, self.gradient_work, width, rng)))
        return np.where(evaluated[0] == np.inf, np.nan, evaluated[0]), evaluated[1:]

    def _with_gradient(self, batch: _Batch) -> Array:
        assert batch.rng
        positions, _ = self.placed(batch.points)
        if not self.eliminators:
            return self._value_and_gradient(positions)
        blocks = [eliminator.representatives(positions, batch.rng) for eliminator in self.eliminators]
        variants = max(values.shape[1] for values, _ in blocks)
        values = np.vstack([np.repeat(values, variants // values.shape[1], axis=1) for values, _ in blocks])
        eliminated = np.concatenate([eliminator.at for eliminator in self.eliminators])
        evaluated = self._value_and_gradient(positions, eliminated, values).mean(axis=1)
        evaluated[0] = self.problem.log_density(positions)[0] + sum(log_volume for _, log_volume in blocks)
        return evaluated

    def completed(self, points: Array, rng: np.random.Generator) -> Iterator[Array]:
        """Yields batches of positions, with a conditional draw of all that was integrated out."""
        for _, positions, _ in self.batches(points):
            for eliminator in self.eliminators:
                eliminator.draw(positions, rng)
            yield positions

    @property
    def is_exact(self) -> bool:
        """Whether the values are the collapsed density itself, and need no weights to correct them."""
        return all(eliminator.is_exact for eliminator in self.eliminators)

    @property
    def repeats(self) -> int:
        """The draws that `weighted` gives for each point."""
        return max((eliminator.repeats for eliminator in self.eliminators), default=1)

    @property
    def draw_work(self) -> float:
        """Roughly the nanoseconds of `weighted` for one point."""
        return self.work + sum(eliminator.draw_work - eliminator.work for eliminator in self.eliminators)

    def repeated(self, repeats: int) -> "Collapsed":
        """Returns the density with about so many draws for each point, where that saves work."""
        if len(self.eliminators) != 1:
            # Beside another eliminator, whose draws they would share, repeats would gain little.
            repeats = 1
        return replace(self, eliminators=tuple(eliminator.repeated(repeats) for eliminator in self.eliminators))

    def tuned(self, points: Array, rng: np.random.Generator, failures: int) -> "Collapsed":
        """Returns the density with eliminators whose weighted draws suit these points from the posterior.

        `failures` is the number of times that the weights have so far proved too uneven.
        """
        positions, _ = self.placed(points)
        eliminators = tuple(eliminator.tuned(positions, rng, self.clock, failures) for eliminator in self.eliminators)
        return replace(self, eliminators=eliminators)

    def weighted(self, points: Array, rng: np.random.Generator) -> Iterator[tuple[slice, Array, Array]]:
        """Yields, for each batch: its slice, drawn positions (coordinate, repeat, point), and their log estimates.

        Each estimate (repeat, point) is unbiased for its point's density.
        """
        return self._shared_out(self._weighted, points, self.draw_work, self._elimination_width, rng)

    def _weighted(self, batch: _Batch) -> tuple[slice, Array, Array]:
        assert batch.rng
        positions, log_jacobian = self.placed(batch.points)
        block_draws = [eliminator.weighted_draws(positions, batch.rng) for eliminator in self.eliminators]
        log_densities = self.problem.log_density(positions) + log_jacobian
        drawn = np.repeat(positions[:, None], self.repeats, axis=1)
        for eliminator, (values, _) in zip(self.eliminators, block_draws, strict=True):
            drawn[eliminator.at] = values
        log_estimates = log_densities + sum(log_volumes for _, log_volumes in block_draws)
        log_estimates = np.where(log_estimates == np.inf, np.nan, log_estimates)
        return batch.span, drawn, np.where(log_densities == -np.inf, -np.inf, log_estimates)

    def audit(self, points: Array, rng: np.random.Generator) -> float:
        """Returns the mean gap in log density, at these points, between the factorised posterior and the model."""
        if not self.eliminators:
            return 0.0
        claimed = self(points)
        gaps = np.zeros(points.shape[1])
        audit_width = sum(eliminator.audit_width for eliminator in self.eliminators)
        for batch, positions, log_jacobian in self.batches(points, audit_width):
            log_volume = log_jacobian + sum(eliminator.audit(positions, rng) for eliminator in self.eliminators)
            gaps[batch] = np.abs(self.problem.log_density(positions)[0] + log_volume - claimed[batch])
        return float(np.nan_to_num(gaps, nan=np.inf).mean())
