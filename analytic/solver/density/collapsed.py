"""The collapsed density (Liu, 1994): that of the variables which remain once the eliminators have done their work.

log p(rest) = log p(blocks*, rest) + Σ log volume(block | rest), at whichever values blocks* the eliminators choose.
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
_ROOM = 2_000_000
# Nanoseconds for one call of NumPy, and the calls that a batch makes around those of the density.
_CALL, _OWN_CALLS = 1_500, 50


@dataclass(frozen=True, eq=False)
class Collapsed:
    """A point has the integrator's coordinates and then the state. A position has all of the model's coordinates."""

    problem: Problem
    split: Split
    eliminators: tuple[Eliminator, ...]
    clock: Clock
    walls: tuple[Wall, ...] = ()
    # Positions near which there is known to be mass, for the search to start from as well.
    leads: Array | None = None
    # Under which the search keeps one copy of each mode. None where every copy is wanted, as on a lattice.
    symmetry: Symmetry | None = None

    @classmethod
    def of(cls, problem: Problem, split: Split, clock: Clock) -> "Collapsed":
        return cls(problem, split, split.eliminators(problem), clock)

    @cached_property
    def at(self) -> Array:
        return coordinates([*self.split.integrated, *self.split.enumerated])

    @cached_property
    def dimensions(self) -> int:
        return self.split.dimensions

    @cached_property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""
        return 200 + 250 * self.dimensions + self.problem.log_density.work + sum(e.work for e in self.eliminators)

    @cached_property
    def _overhead(self) -> float:
        """The nanoseconds that a batch takes however few its points."""
        return _CALL * (1 + sum(e.calls for e in self.eliminators)) * (self.problem.log_density.length + _OWN_CALLS)

    def settled(self, point: Array) -> "Collapsed":
        """The same density, with eliminators that start their work from this point."""
        position = self.placed(point[:, None])[0][:, 0]
        return replace(self, eliminators=tuple(each.settled(position) for each in self.eliminators))

    def refined(self) -> "Collapsed | None":
        """With more accurate eliminators; None if one is at its limit."""
        finer = tuple(filter(None, (each.refined(not self.dimensions) for each in self.eliminators)))
        return replace(self, eliminators=finer) if len(finer) == len(self.eliminators) else None

    def reaching(self, step: float, reach: float) -> "Collapsed":
        """With eliminators whose conditionals reach far into their tails."""
        return replace(self, eliminators=tuple(each.reaching(step, reach) for each in self.eliminators))

    def placed(self, points: Array) -> tuple[Array, Array]:
        """The points' positions, and the log Jacobian of the map to them."""
        positions = np.repeat(self.problem.start[:, None], points.shape[1], axis=1)
        positions[self.at] = points
        return positions, sum((wall.place(positions) for wall in self.walls), np.zeros(points.shape[1]))

    def points_of(self, positions: Array) -> Array:
        """The inverse of `placed`."""
        points = positions[self.at]
        for wall in self.walls:
            points[list(self.at).index(wall.coordinate)] = wall.free(positions)
        return points

    @cached_property
    def lead_points(self) -> Array:
        """(lead, coordinate)."""
        return np.zeros((0, self.at.size)) if self.leads is None else self.points_of(self.leads).T

    def batches(self, points: Array, width: int = 0, whole: bool = True) -> Iterator[tuple[slice, Array, Array]]:
        """Positions, few enough for work that takes `width` numbers for each, beside integrating the `whole` model."""
        step = max(_ROOM // (self.problem.size + width + whole * sum(each.width for each in self.eliminators)), 1)
        for low in range(0, points.shape[1], step):
            self.clock.tick(whole * (self._overhead + self.work * min(step, points.shape[1] - low)))
            yield slice(low, low + step), *self.placed(points[:, low : low + step])

    def values(self, function: Function, points: Array) -> Array:
        """For a function of the points' own coordinates: (element, point)."""
        return np.hstack([function(positions) for _, positions, _ in self.batches(points, function.size, False)])

    def __call__(self, points: Array) -> Array:
        found = np.empty(points.shape[1])
        for some, positions, log_jacobian in self.batches(points):
            volume = sum(each.fill(positions) for each in self.eliminators)
            found[some] = self.problem.log_density(positions)[0] + volume + log_jacobian
            if self.eliminators and (failed := np.isnan(found[some])).any():
                # Where the model itself rules a point out, nothing was lost by failing to integrate there.
                ruled_out = self.problem.log_density(self.placed(points[:, some][:, failed])[0])[0] == -np.inf
                found[some][failed] = np.where(ruled_out, -np.inf, np.nan)
        return np.where(found == np.inf, np.nan, found)

    def completed(self, points: Array, rng: np.random.Generator) -> Iterator[Array]:
        """Positions, with a conditional draw of all that was integrated out."""
        for _, positions, _ in self.batches(points):
            for each in self.eliminators:
                each.draw(positions, rng)
            yield positions

    @property
    def is_exact(self) -> bool:
        return all(each.is_exact for each in self.eliminators)

    @property
    def repeats(self) -> int:
        return max((each.repeats for each in self.eliminators), default=1)

    @property
    def draw_work(self) -> float:
        """Roughly the nanoseconds of `weighted` for one point."""
        return self.work + sum(each.draw_work - each.work for each in self.eliminators)

    def repeated(self, repeats: int) -> "Collapsed":
        """Beside another eliminator, whose draws they would share, repeats would gain little."""
        repeats = repeats if len(self.eliminators) == 1 else 1
        return replace(self, eliminators=tuple(each.repeated(repeats) for each in self.eliminators))

    def tuned(self, points: Array, rng: np.random.Generator, rigour: int) -> "Collapsed":
        """With eliminators whose weighted draws suit these points from the posterior."""
        positions = self.placed(points)[0]
        return replace(
            self, eliminators=tuple(each.tuned(positions, rng, self.clock, rigour) for each in self.eliminators)
        )

    def weighted(self, points: Array, rng: np.random.Generator) -> Iterator[tuple[slice, Array, Array]]:
        """Positions (coordinate, repeat, point), each with the log of an unbiased estimate of its point's density."""
        for some, positions, log_jacobian in self.batches(points, sum(each.width for each in self.eliminators), False):
            self.clock.tick(self._overhead + self.draw_work * positions.shape[1])
            found = [each.weighted_draws(positions, rng) for each in self.eliminators]
            heights = self.problem.log_density(positions) + log_jacobian
            drawn = np.repeat(positions[:, None], self.repeats, axis=1)
            for each, (values, _) in zip(self.eliminators, found, strict=True):
                drawn[each.at] = values
            estimates = heights + sum(volumes for _, volumes in found)
            yield some, drawn, np.where(heights == -np.inf, -np.inf, np.where(estimates == np.inf, np.nan, estimates))

    def audit(self, points: Array, rng: np.random.Generator) -> float:
        """The gap in log density between the factorised posterior and the model itself, at these points."""
        if not self.eliminators:
            return 0.0
        gaps, claimed = np.zeros(points.shape[1]), self(points)
        for some, positions, log_jacobian in self.batches(points, sum(each.audit_width for each in self.eliminators)):
            volume = log_jacobian + sum(each.audit(positions, rng) for each in self.eliminators)
            gaps[some] = np.abs(self.problem.log_density(positions)[0] + volume - claimed[some])
        return float(np.nan_to_num(gaps, nan=np.inf).mean())
