"""The density of the lattice's variables and the states, with all the others integrated out."""

from collections.abc import Iterator

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.gaussian import GaussianBlock
from conjcheck.analytic.solver.density.problem import Function, Problem
from conjcheck.analytic.solver.density.scalars import Choices, Scalars
from conjcheck.analytic.solver.density.structure import Structure, coordinates
from conjcheck.analytic.solver.density.walls import Wall

_ROOM = 2_000_000


class Collapsed:
    """A point has the lattice's coordinates and then the state. A position has all of the model's coordinates."""

    def __init__(self, problem: Problem, structure: Structure) -> None:
        self.problem, self.structure = problem, structure
        self.at = coordinates([*structure.lattice, *structure.enumerated])
        self.dimensions = coordinates(structure.lattice).size
        self.block = GaussianBlock(problem, structure.gaussian) if structure.gaussian else None
        continuous = [unknown for unknown in structure.independent if not unknown.discrete]
        discrete = [unknown for unknown in structure.independent if unknown.discrete]
        self.scalars = Scalars(problem, continuous) if continuous else None
        self.choices = Choices(problem, discrete) if discrete else None
        self.parts = [part for part in (self.block, self.scalars, self.choices) if part]
        self.walls: list[Wall] = []
        self.clock = Clock()
        # The nanoseconds that a batch takes however few its points: each step is a call, and the parts iterate.
        calls = 1 + 6 * bool(self.block) + 16 * bool(self.scalars)
        self._overhead = 1_500 * calls * (problem.log_density.length + 50)

    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""
        return 200 + 250 * self.dimensions + self.problem.log_density.work + sum(part.work for part in self.parts)

    def placed(self, points: Array) -> tuple[Array, Array]:
        """The points' positions, and the log Jacobian of the map to them."""
        positions = np.repeat(self.problem.start[:, None], points.shape[1], axis=1)
        positions[self.at] = points
        return positions, sum((wall.place(positions) for wall in self.walls), np.zeros(points.shape[1]))

    def batches(self, points: Array, width: int = 0, whole: bool = True) -> Iterator[tuple[slice, Array, Array]]:
        """Positions, few enough for work that takes `width` numbers for each, beside integrating the `whole` model."""
        step = max(_ROOM // (self.problem.size + width + whole * sum(part.width for part in self.parts)), 1)
        for low in range(0, points.shape[1], step):
            self.clock.tick(whole * (self._overhead + self.work * min(step, points.shape[1] - low)))
            yield slice(low, low + step), *self.placed(points[:, low : low + step])

    def values(self, function: Function, points: Array) -> Array:
        """For a function of the points' own coordinates: (element, point)."""
        return np.hstack([function(positions) for _, positions, _ in self.batches(points, function.size, False)])

    def __call__(self, points: Array) -> Array:
        found = np.empty(points.shape[1])
        for some, positions, log_jacobian in self.batches(points):
            volume = sum(part.fill(positions) for part in self.parts)
            found[some] = self.problem.log_density(positions)[0] + volume + log_jacobian
            if self.parts and (failed := np.isnan(found[some])).any():
                # Where the model itself rules a point out, nothing was lost by failing to integrate there.
                ruled_out = self.problem.log_density(self.placed(points[:, some][:, failed])[0])[0] == -np.inf
                found[some][failed] = np.where(ruled_out, -np.inf, np.nan)
        return np.where(found == np.inf, np.nan, found)

    def settle(self, point: Array) -> None:
        for part in self.parts:
            part.settle(self.placed(point[:, None])[0][:, 0])

    def completed(self, points: Array, rng: np.random.Generator) -> Iterator[Array]:
        """Positions, with a conditional draw of all that was integrated out."""
        for _, positions, _ in self.batches(points):
            for part in self.parts:
                part.draw(positions, rng)
            yield positions

    def audit(self, points: Array, rng: np.random.Generator) -> float:
        """The gap in log density between the factorised posterior and the model itself, at these points."""
        gaps, claimed = np.zeros(points.shape[1]), self(points)
        for some, positions, log_jacobian in self.batches(points, 12 * self.scalars.width if self.scalars else 0):
            volume = log_jacobian + sum(
                part.fill(positions, wide=True) for part in (self.scalars, self.choices) if part
            )
            if self.block:
                volume -= self.block.draw(positions, rng)
            gaps[some] = np.abs(self.problem.log_density(positions)[0] + volume - claimed[some])
        return float(np.nan_to_num(gaps, nan=np.inf).mean())
