"""The nested Laplace approximation, used as a proposal.

Given the hyperparameters, a latent block is near the Gaussian at its conditional mode m, with precision Q there. So
∫ p dx ≈ p(m) (2π)^(n/2) |Q|^(-1/2) (Tierney and Kadane, 1986; Rue, Martino and Chopin, 2009). That guides the search.
The answer comes from draws of that Gaussian, weighted by the true density, and so has no approximation in it.
"""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, marked, named
from conjcheck.analytic.solver.density.sparse_cholesky import MOST_DENSE
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.eliminators.laplace.corrections import Correction, Gaussians, Groups, Plain
from conjcheck.analytic.solver.eliminators.laplace.emulator import Emulator
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton, Peaks
from conjcheck.analytic.solver.eliminators.laplace.tuning import Trials
from conjcheck.analytic.solver.refusals import improper

# Newton's decrement: for the approximation, which is differenced, and for a proposal, whose weights correct it.
_FINE, _COARSE = 1e-5, 3.0
# A larger variable is no hyperparameter. The Cholesky factor of six effects has this many coordinates.
_LARGEST_HYPERPARAMETER = 21
# A group of more coordinates is too much for a small lattice.
_LARGEST_GROUP = 6
_ROOM = 4_000_000
# Nanoseconds for one Newton step, past which the steps of a whole solution take seconds.
_COSTLY_STEP = 4e5
# Other modes are looked for from starts at these multiples of a draw's distance. One counts if it is so many sds away.
_RESTARTS, _APART = (4.0, 12.0), 4.0
# A proper log density falls by more than the second over the first number of sds.
_FAR, _LEAST_FALL = 30.0, 3.0
# Draws reach a few sds beyond their typical radius. Mass is looked for at these multiples of the way to this many.
_BEYOND, _WIDE = 12.0, np.geomspace(1, 1e4, 64)


class LaplaceBlock(Eliminator):
    method, is_exact, calls = "drawn from a Laplace approximation", False, 20

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._outside = np.flatnonzero(~marked(problem, unknowns))
        grouped = self._grouped()
        self._groups = Groups.of(problem, self.at, grouped) if grouped.size else None
        self._newton = Newton(problem, unknowns, grouped)
        if (dense := self._newton.symbolic.core.size) > MOST_DENSE:
            raise OutOfReach(
                f"{dense:,} entries of {named(unknowns)} depend on each other; the limit is {MOST_DENSE:,}"
            )
        # Where Newton's method starts, and the conditional sds that set the length of its differences.
        self._start, self._sds = Trend.level(problem.start[self.at]), np.full(self.size, 0.01)
        # With nothing outside the block, there is only one Gaussian.
        self._only: Peaks | None = None
        self._emulator: Emulator | None = None
        self._shift, self._scale = Trend.level(np.zeros(self.size)), np.ones(self.size)
        value_work = problem.log_density.work_in(marked(problem, unknowns))
        self._plain = Plain(problem.log_density, value_work + self._newton.symbolic.solve_work + 40 * self.size)
        self._correction: Correction = self._plain

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        """The largest variable, and those that are added to it. One that multiplies it is a hyperparameter."""
        *block, last = unknowns
        if last.discrete or problem.prior_draws(last.name, 600).size or not problem.is_differentiable([last.name]):
            return False
        if not block or last.coordinates.size > _LARGEST_HYPERPARAMETER:
            return True
        return problem.terms.is_additive(marked(problem, block), marked(problem, [last]))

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
        return gaussian + self._newton.shared_work + self.repeats * self._correction.work

    @property
    def width(self) -> int:
        return self._newton.width + self.repeats * self.size * self._correction.width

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
        shift = self._shift(positions[self._outside])
        return Gaussians(positions, self.at, self._newton.factors(peaks.precisions), shift, self._scale)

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
        gaussians = self._proposals(positions)
        v, estimates = self._correction.drawn(gaussians, self.repeats, rng)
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
        other._correction, other._shift, other._scale = trials.best(self._correction)
        other.method = LaplaceBlock.method + other._correction.method
        return other

    def require_complete(self, positions: Array, tolerance: float) -> None:
        """Newton's method finds one mode. Starts far out, and in mirror image, must come back to it."""
        rng, centres = np.random.default_rng(0), positions[:, :2].copy()
        gaussians = self._gaussians(centres, self._peaks(centres, _FINE))
        self._require_proper(gaussians)
        modes, offsets = (
            centres[self.at],
            gaussians.factors.colour(rng.standard_normal((self.size, 8, centres.shape[1]))),
        )
        sds = np.sqrt(np.square(offsets).mean(axis=1))
        self._require_no_wide_part(gaussians, tolerance, rng)
        starts = [positions[self.at, :2], -modes, *(modes + reach * offsets[:, k] for k, reach in enumerate(_RESTARTS))]
        for start in starts:
            others = self._newton.peaks(centres, [start], self._sds, _COARSE).modes
            if (distances := np.nan_to_num(np.abs(others - modes) / sds).max(axis=1)).max() > _APART:
                owner = next(each for each in self.unknowns if self.at[distances.argmax()] in each.coordinates)
                raise OutOfReach(f"{named([owner])} has several modes, given the rest")

    def _require_no_wide_part(self, gaussians: Gaussians, tolerance: float, rng: np.random.Generator) -> None:
        """Importance sampling of what lies far beyond the Gaussian, at log-uniform distances (Hesterberg, 1995)."""
        n, centres = self.size, gaussians.positions
        white, radii = rng.standard_normal((n, _WIDE.size, centres.shape[1])), (np.sqrt(n) + _BEYOND) * _WIDE[:, None]
        white *= radii / np.linalg.norm(white, axis=0)
        heights = self.problem.log_density(centres, self.at, centres[self.at, None] + gaussians.factors.colour(white))[
            0
        ]
        log_shells = np.log(2 * np.log(_WIDE[1])) + n * np.log(radii / np.sqrt(2)) - gammaln(n / 2)
        if (np.nansum(np.exp(heights - self.problem.log_density(centres) + log_shells), axis=0) > tolerance).all():
            raise OutOfReach(f"{named(self.unknowns)} have mass far beyond their mode, given the rest")

    def _require_proper(self, gaussians: Gaussians) -> None:
        """Under a flat prior, separation leaves a level direction: an axis, or the way that the climb went."""
        flat = [unknown for unknown in self.unknowns if unknown.name in self.problem.improper]
        if not flat:
            return
        centres, is_flat = gaussians.positions, np.isin(self.at, coordinates(flat))
        axes = np.repeat(np.eye(self.size)[:, is_flat, None], centres.shape[1], axis=2)
        white = gaussians.factors.whiten(axes)
        # Columns of the covariance, each one sd long.
        moves = _FAR * gaussians.factors.colour(white / np.linalg.norm(white, axis=0))
        outward = (centres - self.problem.start[:, None])[self.at, None]
        trials = centres[self.at, None] + np.hstack([moves, -moves, _FAR * outward])
        falls = self.problem.log_density(centres) - self.problem.log_density(centres, self.at, trials)[0]
        falls[-1, np.abs(outward / self._sds[:, None, None]).max(axis=(0, 1)) * _FAR < 1e-3] = np.inf
        if (falls[:-1] < _LEAST_FALL).any() or (falls[-1] < 1e-6).any():
            raise improper(self.problem, f"some combination of {named(flat)}")
