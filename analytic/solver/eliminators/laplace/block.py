"""The nested Laplace approximation, used as a proposal.

Given the hyperparameters, a latent block is near the Gaussian at its conditional mode m, with precision Q there. So
∫ p dx ≈ p(m) (2π)^(n/2) |Q|^(-1/2) (Tierney and Kadane, 1986; Rue, Martino and Chopin, 2009). That guides the search.
The answer comes from draws of that Gaussian, weighted by the true density, and so has no approximation in it.
"""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, marked, named, widest_term
from conjcheck.analytic.solver.density.sparse_cholesky import MOST_DENSE
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.eliminators.laplace.corrections import Gaussians, Groups, Plain
from conjcheck.analytic.solver.eliminators.laplace.emulator import Emulator
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton, Peaks
from conjcheck.analytic.solver.eliminators.laplace.tails import TAIL_POSITIONS
from conjcheck.analytic.solver.eliminators.laplace.tuning import Trials, Tuning
from conjcheck.analytic.solver.eliminators.laplace.witnesses import (
    require_no_wide_part,
    require_one_mode,
    require_proper,
)

# Newton's decrement: for the approximation, which is differenced, and for a proposal, whose weights correct it.
_FINE, _COARSE = 1e-5, 3.0
# A larger variable is no hyperparameter. The Cholesky factor of six effects has this many coordinates.
_LARGEST_HYPERPARAMETER = 21
# A group of more coordinates is too much for a small lattice.
_LARGEST_GROUP = 6
_ROOM = 4_000_000
# Nanoseconds for one Newton step, past which the steps of a whole solution take seconds.
_COSTLY_STEP = 4e5


def _require_sparse(unknowns: Sequence[Unknown], dense: int) -> None:
    if dense > MOST_DENSE:
        raise OutOfReach(f"{dense:,} entries of {named(unknowns)} depend on each other; the limit is {MOST_DENSE:,}")


class LaplaceBlock(Eliminator):
    method, is_exact, calls = "drawn from a Laplace approximation", False, 20

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._outside = np.flatnonzero(~marked(problem, unknowns))
        grouped = self._grouped()
        self._groups = Groups.of(problem, self.at, grouped) if grouped.size else None
        self._newton = Newton(problem, unknowns, grouped)
        _require_sparse(unknowns, self._newton.symbolic.core.size)
        # Where Newton's method starts, and the conditional sds that set the length of its differences.
        self._start, self._sds = Trend.level(problem.start[self.at]), np.full(self.size, 0.01)
        # With nothing outside the block, there is only one Gaussian.
        self._only: Peaks | None = None
        self._emulator: Emulator | None = None
        value_work = problem.log_density.work_in(marked(problem, unknowns))
        self._plain = Plain(problem.log_density, value_work + self._newton.symbolic.solve_work + 40 * self.size)
        self._tuning = Tuning(self._plain, Trend.level(np.zeros(self.size)), np.ones(self.size))

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        """The largest variable, and those that are added to it. One that multiplies it is a hyperparameter."""
        *block, last = unknowns
        if last.discrete or problem.prior_draws(last.name, 600).size or not problem.is_differentiable([last.name]):
            return False
        if not block or last.coordinates.size > _LARGEST_HYPERPARAMETER:
            return True
        return problem.terms.is_additive(marked(problem, block), marked(problem, [last]))

    @classmethod
    def require_room(cls, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        _require_sparse(unknowns, widest_term(problem, unknowns))

    def _grouped(self) -> Array:
        """The places of the largest variables whose entries fall into small independent groups."""
        chosen: list[Unknown] = []
        for unknown in sorted(self.unknowns, key=lambda each: -each.coordinates.size):
            terms = self.problem.terms.pattern[:, coordinates([*chosen, unknown])]
            if np.diff(terms.indptr).max(initial=0) <= _LARGEST_GROUP:
                sizes = np.bincount(Groups.labels(terms))
                chosen += [unknown] * bool(sizes.size > 1 and sizes.max() <= _LARGEST_GROUP)
        return np.flatnonzero(np.isin(self.at, coordinates(chosen)))

    @property
    def work(self) -> float:
        return 3 * self._newton.step_work if self._outside.size else self._newton.symbolic.work

    @property
    def draw_work(self) -> float:
        gaussian = self._newton.symbolic.work + self.work / 50 if self._emulator else self.work / 2
        return gaussian + self._newton.shared_work + self.repeats * self._tuning.correction.work

    @property
    def width(self) -> int:
        return self._newton.width + self.repeats * self.size * self._tuning.correction.width

    def repeated(self, repeats: int) -> Self:
        other = copy.copy(self)
        other.repeats = repeats
        return other

    def _peaks(self, positions: Array, decrement: float) -> Peaks:
        if self._only:
            return Peaks(*(np.repeat(each, positions.shape[1], axis=1) for each in self._only))
        starts = self._start(positions[self._outside]), self.problem.start[self.at, None]
        return self._newton.peaks(positions, starts, self._sds, decrement)

    def _gaussians(self, positions: Array, peaks: Peaks) -> Gaussians:
        """Also moves the block to its mode."""
        positions[self.at] = np.where(np.isnan(peaks.modes), positions[self.at], peaks.modes)
        shift = self._tuning.shift(positions[self._outside])
        return Gaussians(positions, self.at, self._newton.factors(peaks.precisions), shift, self._tuning.scale)

    def _proposals(self, positions: Array) -> Gaussians:
        if not self._emulator:
            return self._gaussians(positions, self._peaks(positions, _COARSE))
        found = self._gaussians(positions, peaks := self._emulator(positions[self._outside]))
        if not (failed := np.isnan(found.factors.log_determinant)).any():
            return found
        peaks.modes[:, failed], peaks.precisions[:, failed] = self._peaks(positions[:, failed], _COARSE)
        return self._gaussians(positions, peaks)

    def settled(self, position: Array) -> Self:
        other, peak = copy.copy(self), self._peaks(position[:, None], _FINE)
        if np.isfinite(peak.modes).all():
            other._start, other._sds = Trend.level(peak.modes[:, 0]), self._newton.sds(peak.precisions)[:, 0]
            other._only = None if self._outside.size else other._peaks(position[:, None], _FINE)
        return other

    def fill(self, positions: Array) -> Array:
        gaussians = self._gaussians(positions, self._peaks(positions, _FINE))
        return (self.size * np.log(2 * np.pi) - gaussians.factors.log_determinant) / 2

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        """Only near the conditional distribution, since the weights are dropped."""
        positions[self.at] = self.repeated(1).weighted_draws(positions, rng)[0][:, 0]

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        gaussians = self._proposals(positions)._replace(warp=self._tuning.warp)
        v, estimates = self._tuning.correction.drawn(gaussians, self.repeats, rng)
        return gaussians.placed(v), estimates + gaussians.log_jacobian - self.problem.log_density(positions)

    def tuned(self, positions: Array, rng: np.random.Generator, clock: Clock, rigour: int) -> Self:
        positions = positions[:, : None if self._outside.size else 1]
        step = max(_ROOM // (self._newton.width + 400 * self.size), 1)
        batches = [positions[:, low : low + step].copy() for low in range(0, positions.shape[1], step)]
        # Where Newton's method is costly, an emulator is tried, and that needs modes with no noise in them.
        is_costly = self._outside.size > 0 and self._newton.step_work > _COSTLY_STEP and not rigour
        clock.tick(self.work * positions.shape[1])
        peaks = [self._peaks(batch, _FINE if is_costly else _COARSE) for batch in batches]
        gaussians = list(map(self._gaussians, batches, peaks))
        if not (known := np.concatenate([np.isfinite(each.factors.log_determinant) for each in gaussians])).any():
            raise OutOfReach(f"{named(self.unknowns)} have no mode, given the rest")
        other, outside = copy.copy(self), positions[self._outside][:, known]
        found = Peaks(*(np.hstack(parts)[:, known] for parts in zip(*peaks, strict=True)))
        other._start, other._emulator = Trend.fitted(outside, found.modes), None
        trials = Trials(gaussians, self._outside, self._newton, self._plain, self._groups, rng, clock, rigour)
        if is_costly and other._start.degree:
            emulator = Emulator.fitted(self._newton.symbolic, outside, found)
            emulated = (self._gaussians(batch.copy(), emulator(batch[self._outside])) for batch in batches)
            other._emulator = emulator if trials.are_like(emulated) else None
        few = np.unique(np.linspace(0, known.sum() - 1, TAIL_POSITIONS).astype(int))
        few_gaussians = self._gaussians(positions[:, known][:, few], Peaks(*(part[:, few] for part in found)))
        other._tuning = trials.best(self._tuning.correction, few_gaussians)
        other.method = LaplaceBlock.method + other._tuning.correction.method
        return other

    def require_complete(self, positions: Array, tolerance: float) -> None:
        centres = positions[:, :2].copy()
        gaussians = self._gaussians(centres, self._peaks(centres, _FINE))

        require_proper(self.problem, self.unknowns, gaussians, self._sds)
        require_no_wide_part(self.problem, self.unknowns, gaussians, tolerance)
        require_one_mode(self.problem, self.unknowns, gaussians, positions[self.at, :2], self._newton, self._groups)
