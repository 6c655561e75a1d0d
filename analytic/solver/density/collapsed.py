"""The collapsed density (Liu, 1994): that of the variables which remain once the eliminators have done their work.

    log p(rest) = log p(blocks*, rest) + Σ log volume(block | rest),

at whichever values blocks* the eliminators choose.

Two kinds of vector appear throughout the solver. A *point* has only the remaining coordinates: the continuous ones, and
then the *state*, which is the values of the enumerated discrete variables. A *position* has all of the model's
coordinates. Here a batch of either is (coordinate, member of the batch).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, coordinates
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.density.walls import Wall

# Numbers that one batch may hold.
_BATCH_NUMBERS = 2_000_000
# The nanoseconds of one batch of a slow density, since work can be stopped only between batches.
_BATCH_WORK = 5e8
# Nanoseconds for one call of NumPy.
_CALL_WORK = 1_500
# The calls of NumPy that a batch makes around those of the density.
_SURROUNDING_CALLS = 50
# Nanoseconds for handling one point, beside the model's own work.
_WORK_PER_POINT = 200
# Further nanoseconds for each of its continuous coordinates.
_WORK_PER_DIMENSION = 250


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
    def _overhead(self) -> float:
        """The nanoseconds that a batch takes however few its points."""
        evaluations = 1 + sum(eliminator.calls for eliminator in self.eliminators)
        return _CALL_WORK * evaluations * (self.problem.log_density.length + _SURROUNDING_CALLS)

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
            work = self._overhead + self.work * min(batch_size, count - first) if whole else 0.0
            self.clock.tick(work)
            batch = slice(first, first + batch_size)
            positions, log_jacobian = self.placed(points[:, batch])
            yield batch, positions, log_jacobian

    def values(self, function: Function, points: Array) -> Array:
        """Evaluates a function that depends on no eliminated variable. Returns (element, point)."""
        batches = self.batches(points, function.size, whole=False)
        return np.hstack([function(positions) for _, positions, _ in batches])

    def __call__(self, points: Array) -> Array:
        """Returns each point's log density: -inf where the density is zero, and NaN where it cannot be computed."""
        log_densities = np.empty(points.shape[1])
        for batch, positions, log_jacobian in self.batches(points):
            log_volume = sum(eliminator.fill(positions) for eliminator in self.eliminators)
            log_densities[batch] = self.problem.log_density(positions)[0] + log_volume + log_jacobian
            if not self.eliminators:
                continue
            has_failed = np.isnan(log_densities[batch])
            if has_failed.any():
                # Where the model itself rules a point out, nothing was lost by failing to integrate there.
                failed_positions, _ = self.placed(points[:, batch][:, has_failed])
                is_ruled_out = self.problem.log_density(failed_positions)[0] == -np.inf
                log_densities[batch][has_failed] = np.where(is_ruled_out, -np.inf, np.nan)
        return np.where(log_densities == np.inf, np.nan, log_densities)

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
        for batch, positions, log_jacobian in self.batches(points, self._elimination_width, whole=False):
            self.clock.tick(self._overhead + self.draw_work * positions.shape[1])
            block_draws = [eliminator.weighted_draws(positions, rng) for eliminator in self.eliminators]
            log_densities = self.problem.log_density(positions) + log_jacobian
            drawn = np.repeat(positions[:, None], self.repeats, axis=1)
            for eliminator, (values, _) in zip(self.eliminators, block_draws, strict=True):
                drawn[eliminator.at] = values
            log_estimates = log_densities + sum(log_volumes for _, log_volumes in block_draws)
            log_estimates = np.where(log_estimates == np.inf, np.nan, log_estimates)
            yield batch, drawn, np.where(log_densities == -np.inf, -np.inf, log_estimates)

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
