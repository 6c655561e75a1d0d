"""The nested Laplace approximation, used as a proposal.

Given the hyperparameters, a latent block is near the Gaussian at its conditional mode m, with precision Q there. So
∫ p dx ≈ p(m) (2π)^(n/2) |Q|^(-1/2) (Tierney and Kadane, 1986; Rue, Martino and Chopin, 2009). That guides the search.
The answer comes from draws of that Gaussian, weighted by the true density, and so has no approximation in it.

Here every coordinate outside the block counts as a hyperparameter.
"""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, marked, named
from conjcheck.analytic.solver.density.sparse_cholesky import MOST_DENSE
from conjcheck.analytic.solver.density.structure import grouped_variables, structure_of
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.eliminators.laplace.corrections import PlainSampling
from conjcheck.analytic.solver.eliminators.laplace.emulator import Emulator
from conjcheck.analytic.solver.eliminators.laplace.gaussians import Gaussians, IndependentGroups
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton, Peaks
from conjcheck.analytic.solver.eliminators.laplace.tails import TAIL_POSITIONS
from conjcheck.analytic.solver.eliminators.laplace.tuning import Trials, Tuning
from conjcheck.analytic.solver.eliminators.laplace.witnesses import (
    require_no_wide_part,
    require_one_mode,
    require_proper,
)
from conjcheck.analytic.solver.search.starts import PRIOR_DRAWS

# The Newton decrement at which a mode will do for the approximation, which is differenced.
_FINE_DECREMENT = 1e-5
# That at which it will do for a proposal, whose weights correct it.
_COARSE_DECREMENT = 3.0
# If it is still above this where the method stops, no Gaussian there describes the block.
_KINKED_DECREMENT = 12.0
# A mode does not matter if it is so far below the best in log density, and so much more for each coordinate's volume.
_DEPTH = 100.0
_DEPTH_PER_COORDINATE = 10.0
# The conditional sd that is assumed until one has been measured.
_FIRST_SD = 0.01
# A larger variable is no hyperparameter, unless it is a scale. The Cholesky factor of six effects is this large.
_LARGEST_HYPERPARAMETER = 21
# Numbers that one batch of positions may hold while the block is tuned.
_BATCH_NUMBERS = 4_000_000
# The numbers that the trial draws hold for each coordinate at one position.
_TRIAL_WIDTH = 400
# Nanoseconds for one coordinate of a plain draw, beside the density and the solve.
_WORK_PER_DRAWN_COORDINATE = 40
# Nanoseconds for one Newton step, past which the steps of a whole solution take seconds.
_COSTLY_STEP = 4e5
# The positions at which the block is searched for mass that its Gaussians miss.
_WITNESS_POSITIONS = 2


def _require_sparse(unknowns: Sequence[Unknown], dense: int) -> None:
    if dense > MOST_DENSE:
        raise OutOfReach(f"{dense:,} entries of {named(unknowns)} depend on each other; the limit is {MOST_DENSE:,}")


class LaplaceBlock(Eliminator):
    method = "drawn from a Laplace approximation"
    is_exact = False
    calls = 20

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        is_in_block = marked(problem, unknowns)
        self._hyperparameters = np.flatnonzero(~is_in_block)
        grouped = np.flatnonzero(np.isin(self.at, coordinates(grouped_variables(problem, unknowns))))
        self._groups = IndependentGroups.of(problem, self.at, grouped) if grouped.size else None
        self._newton = Newton(problem, unknowns, grouped)
        _require_sparse(unknowns, self._newton.symbolic.core.size)
        # Where Newton's method starts, as a function of the hyperparameters.
        self._start = Trend.level(problem.start[self.at])
        # The conditional sds, which set the length of its differences.
        self._sds = np.full(self.size, _FIRST_SD)
        # A log density so low that no mode below it matters.
        self._floor = -np.inf
        # With no hyperparameters there is only one Gaussian, which is kept here.
        self._only_peak: Peaks | None = None
        self._emulator: Emulator | None = None
        density_work = problem.log_density.work_in(is_in_block)
        plain_work = density_work + self._newton.symbolic.solve_work + _WORK_PER_DRAWN_COORDINATE * self.size
        self._plain = PlainSampling(problem.log_density, plain_work)
        self._tuning = Tuning(self._plain, shift=Trend.level(np.zeros(self.size)), scale=np.ones(self.size))

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        """Takes the largest variable, and those that are added to it. One that multiplies it is a hyperparameter."""
        *block, last = unknowns
        if last.discrete:
            return False
        # The priors that can be drawn from are those that may have several modes.
        if problem.prior_draws(last.name, PRIOR_DRAWS).size or not problem.is_differentiable([last.name]):
            return False
        if not block or (last.coordinates.size > _LARGEST_HYPERPARAMETER and not last.is_bounded):
            return True
        return structure_of(problem).is_additive(marked(problem, block), marked(problem, [last]))

    @classmethod
    def require_room(cls, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        _require_sparse(unknowns, structure_of(problem).most_dependent(coordinates(unknowns)))

    @property
    def work(self) -> float:
        if not self._hyperparameters.size:
            return self._newton.symbolic.work
        # From a good start, a fine mode takes about three steps.
        return 3 * self._newton.step_work

    @property
    def draw_work(self) -> float:
        # A coarse mode takes about half the work of a fine one, and an emulated one little but its factorisation.
        gaussian_work = self._newton.symbolic.work + self.work / 50 if self._emulator else self.work / 2
        return gaussian_work + self._newton.shared_work + self.repeats * self._tuning.correction.work

    @property
    def width(self) -> int:
        return self._newton.width + self.repeats * self.size * self._tuning.correction.width

    def repeated(self, repeats: int) -> Self:
        other = copy.copy(self)
        other.repeats = repeats
        return other

    def _peaks(self, positions: Array, decrement: float) -> Peaks:
        """Returns the block's conditional mode and precision at each position."""
        if self._only_peak:
            return Peaks(*(np.repeat(part, positions.shape[1], axis=1) for part in self._only_peak))
        starts = [self._start(positions[self._hyperparameters]), self.problem.start[self.at, None]]
        return self._newton.peaks(positions, starts, self._sds, decrement, self._floor)

    def _gaussians(self, positions: Array, peaks: Peaks) -> Gaussians:
        """Moves the block to its modes, where they were found, and returns the tuned Gaussians there."""
        positions[self.at] = np.where(np.isnan(peaks.modes), positions[self.at], peaks.modes)
        shift = self._tuning.shift(positions[self._hyperparameters])
        return Gaussians(positions, self.at, self._newton.factors(peaks.precisions), shift, self._tuning.scale)

    def _proposals(self, positions: Array) -> Gaussians:
        """Returns Gaussians to draw from: the emulator's where it has them, and otherwise from a coarse search."""
        if not self._emulator:
            return self._gaussians(positions, self._peaks(positions, _COARSE_DECREMENT))
        peaks = self._emulator(positions[self._hyperparameters])
        gaussians = self._gaussians(positions, peaks)
        has_failed = np.isnan(gaussians.factors.log_determinant)
        if not has_failed.any():
            return gaussians
        searched = self._peaks(positions[:, has_failed], _COARSE_DECREMENT)
        peaks.modes[:, has_failed] = searched.modes
        peaks.precisions[:, has_failed] = searched.precisions
        return self._gaussians(positions, peaks)

    def started_from(self, position: Array) -> Self:
        block = copy.copy(self)
        peak = self._peaks(position[:, None], _FINE_DECREMENT)
        if np.isfinite(peak.modes).all():
            block._start = Trend.level(peak.modes[:, 0])
            block._sds = self._newton.sds(peak.precisions)[:, 0]
            height, decrement = self._newton.height_and_decrement(position, peak)
            if decrement > _KINKED_DECREMENT:
                raise OutOfReach(f"{named(self.unknowns)} have no smooth peak, given the rest")
            block._floor = height - _DEPTH - _DEPTH_PER_COORDINATE * self.size
            if not self._hyperparameters.size:
                # It is found again, with differences of the right length.
                block._only_peak = block._peaks(position[:, None], _FINE_DECREMENT)
        return block

    def fill(self, positions: Array) -> Array:
        return self._filled(positions, self._peaks(positions, _FINE_DECREMENT))

    def climb(self, positions: Array) -> Array:
        return self._filled(positions, self._newton.peaks(positions, [positions[self.at]], self._sds, _FINE_DECREMENT))

    def _filled(self, positions: Array, peaks: Peaks) -> Array:
        gaussians = self._gaussians(positions, peaks)
        return (self.size * np.log(2 * np.pi) - gaussians.factors.log_determinant) / 2

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        """Draws only from near the conditional distribution, since the weights are dropped."""
        draws, _ = self.repeated(1).weighted_draws(positions, rng)
        positions[self.at] = draws[:, 0]

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        gaussians = self._proposals(positions)._replace(warp=self._tuning.warp)
        v, log_estimates = self._tuning.correction.drawn(gaussians, self.repeats, rng)
        return gaussians.placed(v), log_estimates + gaussians.log_jacobian - self.problem.log_density(positions)

    def tuned(self, positions: Array, rng: np.random.Generator, clock: Clock, failures: int) -> Self:
        """Returns a block with a better start for Newton's method, perhaps an emulator, and the cheapest correction."""
        has_hyperparameters = self._hyperparameters.size > 0
        if not has_hyperparameters:
            positions = positions[:, :1]
        batches = self._batches(positions)
        # Where Newton's method is costly, an emulator is tried, and that needs modes with no noise in them.
        wants_emulator = has_hyperparameters and self._newton.step_work > _COSTLY_STEP and not failures
        decrement = _FINE_DECREMENT if wants_emulator else _COARSE_DECREMENT
        clock.tick(self.work * positions.shape[1])
        peaks_by_batch = [self._peaks(batch, decrement) for batch in batches]
        gaussians = [self._gaussians(batch, peaks) for batch, peaks in zip(batches, peaks_by_batch, strict=True)]
        has_mode = np.concatenate([np.isfinite(batch.factors.log_determinant) for batch in gaussians])
        if not has_mode.any():
            raise OutOfReach(f"{named(self.unknowns)} have no mode, given the rest")
        hyperparameters = positions[self._hyperparameters][:, has_mode]
        peaks = Peaks.joined(peaks_by_batch).some(has_mode)

        block = copy.copy(self)
        block._start = Trend.fitted(hyperparameters, peaks.modes)
        block._emulator = None
        trials = Trials(gaussians, self._hyperparameters, self._newton, self._plain, self._groups, rng, clock, failures)
        if wants_emulator and block._start.degree:
            emulator = Emulator.fitted(self._newton.symbolic, hyperparameters, peaks)
            emulated = (self._gaussians(batch.copy(), emulator(batch[self._hyperparameters])) for batch in batches)
            if trials.are_like(emulated):
                block._emulator = emulator
        for_tails = np.unique(np.linspace(0, has_mode.sum() - 1, TAIL_POSITIONS).astype(int))
        tail_gaussians = self._gaussians(positions[:, has_mode][:, for_tails], peaks.some(for_tails))
        block._tuning = trials.best(self._tuning.correction, tail_gaussians)
        block.method = LaplaceBlock.method + block._tuning.correction.method
        return block

    def _batches(self, positions: Array) -> list[Array]:
        """Returns copies of the positions, in batches whose trial draws fit in memory."""
        size = max(_BATCH_NUMBERS // (self._newton.width + _TRIAL_WIDTH * self.size), 1)
        return [positions[:, first : first + size].copy() for first in range(0, positions.shape[1], size)]

    def require_complete(self, positions: Array, tolerance: float) -> None:
        drawn = positions[self.at, :_WITNESS_POSITIONS]
        centres = positions[:, :_WITNESS_POSITIONS].copy()
        gaussians = self._gaussians(centres, self._peaks(centres, _FINE_DECREMENT))
        require_proper(self.problem, self.unknowns, gaussians, self._sds)
        require_no_wide_part(self.problem, self.unknowns, gaussians, tolerance)
        require_one_mode(self.problem, self.unknowns, gaussians, drawn, self._newton, self._groups)
