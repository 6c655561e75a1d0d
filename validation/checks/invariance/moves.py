"""The moves that draws are scored along: columns of their covariance, scales with their effects, and whole steps.

A move that was fitted to the draws that it tests would be biased. So the run is cut into folds, and each fold takes its
moves from the draws of the next, which are called its pilot.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem, marked
from conjcheck.front_ends.parts import Hierarchy
from conjcheck.validation.checks.invariance.orbits import POINTS, STEP, Orbit, orbit

# With only two folds, each one's error would be counted again in the other.
_FOLDS = 3
# The points of a scale's orbit. It reaches far, into the neck of a funnel that the draws may have missed.
SCALE_POINTS = 24
# The points for a discrete entry that took at most two values, so that their neighbours are tried too.
_FEW_POINTS = 4
# The sd that is assumed for a coordinate that does not vary in a pilot.
_FALLBACK_SD = 0.1
# Work can be stopped only between batches, so none is longer than this.
_BATCH_SECONDS = 0.5


def counted(function: Function) -> Callable[[Array], Array]:
    """The same function of positions, which first spends its work from the call's allowance, or raises `OutOfTime`."""

    def evaluate(positions: Array) -> Array:
        seconds = 1e-9 * function.work * positions.shape[1]
        values = []
        for batch in np.array_split(positions, 1 + int(seconds / _BATCH_SECONDS), axis=1):
            current_allowance().spend(1e-9 * function.work * batch.shape[1])
            values.append(function(batch))
        return np.hstack(values)

    return evaluate


class ScoredMove(NamedTuple):
    """The draws' orbits under one move."""

    # The coordinate that the move is meant to test.
    coordinate: int
    orbit: Orbit
    # The size of one step in that coordinate, for each draw.
    step: Array
    # Whether the coordinate is a scale, and its effects move with it.
    moves_effects: bool = False


class Moves:
    """Fits moves to one set of draws, and scores the draws along them."""

    def __init__(self, problem: Problem, positions: Array, shape: tuple[int, int]) -> None:
        """`positions` are (coordinate, draw), chain after chain. `shape` is the number of chains and their length."""
        chains, length = shape
        self.problem = problem
        self.log_density = counted(problem.log_density)
        self.positions = positions
        self.is_discrete = marked(problem, (unknown for unknown in problem.unknowns if unknown.discrete))
        self.continuous = np.flatnonzero(~self.is_discrete)
        self._fold_of_draw = np.tile(np.arange(length) * _FOLDS // length, chains)
        self._pilots = [positions[:, self._fold_of_draw == (fold + 1) % _FOLDS] for fold in range(_FOLDS)]
        # The pilots' moments, shaped (coordinate, fold).
        self._centres = np.column_stack([pilot.mean(axis=1) for pilot in self._pilots])
        sds = np.column_stack([pilot.std(axis=1) for pilot in self._pilots])
        self._sds = np.where(sds > 1e-12 * np.abs(self._centres), sds, _FALLBACK_SD)

    def along_covariance(self, coordinate: int, rng: np.random.Generator) -> ScoredMove:
        """Moves along a column of the covariance. For a normal posterior, that tests the coordinate's own marginal."""
        columns = np.empty(self._centres.shape)
        for fold, pilot in enumerate(self._pilots):
            centred = pilot - self._centres[:, [fold]]
            columns[:, fold] = centred @ self._standardised(fold, pilot)[coordinate] / pilot.shape[1]
        columns[self.is_discrete] = 0
        columns[coordinate] = self._sds[coordinate]
        moves = STEP * columns[:, self._fold_of_draw]

        def log_density(steps: Array) -> Array:
            return self.log_density(self.positions + steps * moves)[0]

        return self._score(coordinate, moves[coordinate], POINTS, log_density, rng)

    def with_effects(self, coordinate: int, hierarchy: Hierarchy, rng: np.random.Generator) -> ScoredMove:
        """Moves a scale together with its effects, so that their standardised values stay as they are."""
        step = STEP * self._sds[coordinate, self._fold_of_draw]

        def log_density(steps: Array) -> Array:
            moved, log_jacobian = hierarchy.shifted(self.positions, coordinate, steps * step)
            return self.log_density(moved)[0] + log_jacobian

        return self._score(coordinate, step, SCALE_POINTS, log_density, rng)._replace(moves_effects=True)

    def to_neighbours(self, coordinate: int, rng: np.random.Generator) -> ScoredMove:
        """Moves one discrete coordinate by whole steps."""
        step = np.maximum(np.round(STEP * self._sds[coordinate, self._fold_of_draw]), 1)
        points = _FEW_POINTS if np.ptp(self.positions[coordinate]) < 2 else POINTS

        def log_density(steps: Array) -> Array:
            moved = self.positions.copy()
            moved[coordinate] += steps * step
            return self.log_density(moved)[0]

        return self._score(coordinate, step, points, log_density, rng)

    @cached_property
    def gradient(self) -> Callable[[Array], Array] | None:
        """The gradient of the log density in the continuous coordinates, if there is one."""
        names = [unknown.name for unknown in self.problem.unknowns if not unknown.discrete]
        if names and self.problem.is_differentiable(names):
            return counted(self.problem.gradient(names))
        return None

    def by_suspicion(self, ess: Array) -> Array:
        """The continuous coordinates, ordered by how far Stein's identities for a mean and a variance are from holding.

        One gradient a draw looks along every column at once. It is not bounded, so it only says where to test. `ess`
        is by coordinate.
        """
        assert self.gradient
        continuous = self.continuous
        gradients = np.nan_to_num(self.gradient(self.positions), posinf=0, neginf=0)
        slopes_along_columns = np.empty_like(gradients)
        standardised = np.empty_like(gradients)
        for fold, pilot in enumerate(self._pilots):
            in_fold = self._fold_of_draw == fold
            standard_pilot = self._standardised(fold, pilot)[continuous]
            scaled_gradients = self._sds[continuous, fold, None] * gradients[:, in_fold]
            products = np.linalg.multi_dot([standard_pilot, standard_pilot.T, scaled_gradients])
            slopes_along_columns[:, in_fold] = products / pilot.shape[1]
            standardised[:, in_fold] = self._standardised(fold, self.positions[:, in_fold])[continuous]

        mean_z = _mean_in_sds(slopes_along_columns) * np.sqrt(ess[continuous])
        # Chains that are antithetic in a mean are not so in a variance.
        variance_ess = np.minimum(ess[continuous], self.positions.shape[1] / 2)
        variance_z = _mean_in_sds(slopes_along_columns * standardised + 1) * np.sqrt(variance_ess)
        suspicion = np.nan_to_num(np.maximum(mean_z, variance_z), nan=np.inf)
        return continuous[np.argsort(-suspicion)]

    def _standardised(self, fold: int, positions: Array) -> Array:
        """Positions in the sds of a fold's pilot, about its centre."""
        return (positions - self._centres[:, [fold]]) / self._sds[:, [fold]]

    def _score(
        self, coordinate: int, step: Array, points: int, log_density: Callable[[Array], Array], rng: np.random.Generator
    ) -> ScoredMove:
        places = (self.positions[coordinate] - self._centres[coordinate, self._fold_of_draw]) / step
        return ScoredMove(coordinate, orbit(log_density, places, points, rng), step)


def _mean_in_sds(rows: Array) -> Array:
    """How far the mean of each row is from zero, in the row's sds."""
    return np.abs(rows.mean(axis=1)) / rows.std(axis=1)
