"""The moves that draws are tested along: columns of their covariance, scales with their effects, and whole steps."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, marked
from conjcheck.front_ends.parts import Hierarchy
from conjcheck.validation.checks.invariance.orbits import POINTS, STEP, Orbit, orbit

# A move that was fitted to the draws that it tests would be biased. Each third of the run takes its moves from the
# next: with two halves, each half's error would be counted again in the other.
_FOLDS = 3
# A scale's lattice reaches far, into the neck of a funnel that the draws may have missed.
SCALE_POINTS = 24
# A discrete entry that took at most two values is also tried at their neighbours.
_FEW_POINTS = 4


class Line(NamedTuple):
    coordinate: int
    orbit: Orbit
    # The size of one step in that coordinate, for each draw.
    step: Array


class Moves:
    def __init__(self, problem: Problem, positions: Array, shape: tuple[int, int]) -> None:
        """`positions` are (coordinate, draw), chain after chain."""
        self.problem, self.positions, (chains, length) = problem, positions, shape
        self.is_discrete = marked(problem, (each for each in problem.unknowns if each.discrete))
        self.continuous = np.flatnonzero(~self.is_discrete)
        self._fold = np.tile(np.arange(length) * _FOLDS // length, chains)
        self._others = [positions[:, self._fold == (k + 1) % _FOLDS] for k in range(_FOLDS)]
        self._centres = np.column_stack([other.mean(axis=1) for other in self._others])
        sds = np.column_stack([other.std(axis=1) for other in self._others])
        self._sds = np.where(sds > 1e-12 * np.abs(self._centres), sds, 0.1)

    def _standard(self, fold: int, positions: Array) -> Array:
        return (positions - self._centres[:, [fold]]) / self._sds[:, [fold]]

    def _line(self, at: int, step: Array, points: int, density: Callable, rng: np.random.Generator) -> Line:
        places = (self.positions[at] - self._centres[at, self._fold]) / step
        return Line(at, orbit(density, places, points, rng), step)

    def along_covariance(self, at: int, rng: np.random.Generator) -> Line:
        """For a normal posterior, the scores are then those of that coordinate's own marginal."""
        columns = np.column_stack(
            [
                (other - self._centres[:, [k]]) @ self._standard(k, other)[at] / other.shape[1]
                for k, other in enumerate(self._others)
            ]
        )
        columns[self.is_discrete], columns[at] = 0, self._sds[at]
        moves = STEP * columns[:, self._fold]
        return self._line(at, moves[at], POINTS, lambda k: self.problem.log_density(self.positions + k * moves)[0], rng)

    def with_effects(self, at: int, hierarchy: Hierarchy, rng: np.random.Generator) -> Line:
        step = STEP * self._sds[at, self._fold]

        def density(steps: Array) -> Array:
            moved, log_jacobian = hierarchy.shifted(self.positions, at, steps * step)
            return self.problem.log_density(moved)[0] + log_jacobian

        return self._line(at, step, SCALE_POINTS, density, rng)

    def to_neighbours(self, at: int, rng: np.random.Generator) -> Line:
        step = np.maximum(np.round(STEP * self._sds[at, self._fold]), 1)

        def density(steps: Array) -> Array:
            moved = self.positions.copy()
            moved[at] += steps * step
            return self.problem.log_density(moved)[0]

        return self._line(at, step, _FEW_POINTS if np.ptp(self.positions[at]) < 2 else POINTS, density, rng)

    @cached_property
    def slopes(self) -> Callable[[Array], Array] | None:
        """The gradient in the continuous coordinates, if there is one."""
        names = [each.name for each in self.problem.unknowns if not each.discrete]
        return self.problem.gradient(names) if names and self.problem.is_differentiable(names) else None

    def by_suspicion(self, ess: Array) -> Array:
        """The continuous coordinates, by how far Stein's identities for a mean and a variance are from holding.

        One gradient a draw looks along every column at once. It is not bounded, so it only says where to test.
        """
        assert self.slopes
        slopes, at = np.nan_to_num(self.slopes(self.positions), posinf=0, neginf=0), self.continuous
        along, standard = np.empty_like(slopes), np.empty_like(slopes)
        for k, other in enumerate(self._others):
            own, theirs = self._fold == k, self._standard(k, other)[at]
            scaled = self._sds[at, k, None] * slopes[:, own]
            along[:, own] = np.linalg.multi_dot([theirs, theirs.T, scaled]) / other.shape[1]
            standard[:, own] = self._standard(k, self.positions[:, own])[at]
        shifts, stretches = (np.abs(g.mean(axis=1)) / g.std(axis=1) for g in (along, along * standard + 1))
        # Chains that are antithetic in a mean are not so in a variance.
        sizes = np.maximum(shifts * np.sqrt(ess[at]), stretches * np.sqrt(np.minimum(ess[at], len(self._fold) / 2)))
        return at[np.argsort(-np.nan_to_num(sizes, nan=np.inf))]
