"""Weighted draws of the whole model, from a proposal and the eliminators, and the answer that a pool of them gives."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.integrators.base import Integral
from conjcheck.analytic.solver.integrators.importance.pool import Estimates, Pool
from conjcheck.analytic.solver.integrators.importance.proposal import Proposal
from conjcheck.analytic.solver.integrators.importance.weights import MOST_PARETO_K, UNSEEN, normalised
from conjcheck.analytic.solver.marginals.empirical import bounds
from conjcheck.analytic.solver.marginals.entries import Group
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.search.ascent import ascend
from conjcheck.analytic.solver.search.symmetries import folded

# Reweighted draws serve while they are worth this many, which fixes a median to 0.04 sd.
_LEAST_REWEIGHTED = 1_000
# Counted seconds that `sample` may take before its draws share their hyperparameters.
_SAMPLING_SECONDS = 120.0
# The share of the stated error that rejection may add, by leaving out the tops of the largest weights.
_UNCOVERED_SHARE = 0.25
_MOST_CLIMBS = 4


@dataclass(frozen=True)
class Source:
    density: Collapsed
    modes: Modes
    proposal: Proposal
    # The powers to which priors are raised.
    powers: Mapping[str, float] = field(default_factory=dict)

    @property
    def _symmetry(self) -> Symmetry:
        return self.density.symmetry or Symmetry()

    def _log_factors(self, batches: Sequence[Array]) -> Array:
        found = np.zeros(sum(batch.shape[1] for batch in batches))
        for name, power in self.powers.items():
            prior = self.density.problem.log_prior(name, jacobian=False)
            found += (power - 1) * np.concatenate([prior(batch)[0] for batch in batches])
        return found

    def batches(self, u: Array, rng: np.random.Generator) -> Iterator[tuple[slice, Array, Array]]:
        """From (uniform, point): positions (coordinate, repeat, point) and their log weights."""
        points = self.proposal.placed(u)
        log_proposal = self.proposal.log_density(points)
        is_in_chamber = self._symmetry.is_in_chamber(points)
        points, log_chances = self._symmetry.spread(points, rng)
        log_proposal += log_chances
        for some, positions, estimates in self.density.weighted(points, rng):
            estimates = np.where(is_in_chamber[some], estimates, -np.inf)
            estimates = estimates + self._log_factors([positions.reshape(len(positions), -1)]).reshape(estimates.shape)
            yield some, positions, np.where(np.isfinite(log_proposal[some]), estimates - log_proposal[some], np.nan)

    def _independent(self, pool: Pool, uncovered: float, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Fresh draws, by rejection (von Neumann, 1951)."""
        heaviest = np.sort(normalised(pool.log_weights))[::-1]
        excess = np.cumsum(heaviest) - heaviest * np.arange(1, heaviest.size + 1)
        share = heaviest[max(int(np.searchsorted(excess, uncovered)) - 1, 0)]
        bound, tries, source = np.log(share) + log_sum(pool.log_weights), share * pool.made, self
        if self.density.at.size and self.density.repeats > 1:
            source = replace(self, density=self.density.repeated(1))
            if 1e-9 * source.density.draw_work * count * tries > _SAMPLING_SECONDS:
                source, shared = self, named(self.density.split.integrated)
                warnings.warn(f"to save time, some of these draws share their values of {shared}", stacklevel=4)
        while count > 0:
            size = int(min(1.02 * count * tries / source.density.repeats + 4, 50_000))
            for _, positions, log_weights in source.batches(rng.random((self.proposal.uniforms, size)), rng):
                kept = positions[:, log_weights > bound - rng.standard_exponential(log_weights.shape)][:, :count]
                count -= kept.shape[1]
                yield kept

    def _lacking(self, log_total: float, points: Array, heights: Array, least: float) -> Array:
        """Draws that the proposal would hardly make may have strayed, so what counts is the peak that they climb to."""
        if self._symmetry.moves:
            points = self._symmetry.folded(points.T).T
            heights = self.density(points.T)
            log_total += self._symmetry.log_share
        ratios = np.nan_to_num(heights - self.proposal.log_density(points.T) - log_total, nan=-np.inf)
        if (is_unseen := ratios > UNSEEN).any():
            starts = points[np.argsort(-ratios)[: min(is_unseen.sum(), _MOST_CLIMBS)]]
            peaks = folded(self.density, ascend(self.density, starts, np.linalg.norm(self.modes.frames[0], axis=1) / 2))
            is_new = peaks.heights - self.proposal.log_density(peaks.points.T) - log_total > UNSEEN
            # Where there is no other peak, the draws' own share is the only measure of the mass.
            is_heavy = peaks.log_masses > self.modes.log_masses.max() + np.log(least)
            is_unseen &= (is_new & is_heavy).any() or (not is_new.any() and is_unseen.mean() > least)
        return is_unseen

    def integral(self, first: Pool, entries: Sequence[Group], found: Estimates, pool: Pool | None = None) -> Integral:
        """`first` is the pool as it was drawn, with no powers, and `pool` the same under this source's."""
        pool = pool or first

        def reweighted(powers: Mapping[str, float], only: Collection[str] | None) -> Integral | None:
            both = {name: self.powers.get(name, 1) * powers.get(name, 1) for name in (*self.powers, *powers)}
            source = replace(self, powers=both)
            other = first.reweighted(source._log_factors(first.positions))
            if not other.weighting.pareto_k < MOST_PARETO_K or other.weighting.ess < _LEAST_REWEIGHTED:
                return None
            return source.integral(first, entries, other.estimates(entries, Clock(), only), other)

        return Integral(
            marginals=found.marginals,
            errors=found.errors,
            log_total=pool.log_total,
            method=f"by importance sampling, with {pool.made:,} weighted draws",
            partition=PartitionOfUnity(self.density, self.modes),
            draw=partial(self._independent, pool, _UNCOVERED_SHARE * max(bounds(found.errors).values(), default=0.0)),
            lacking=partial(self._lacking, pool.log_total),
            unfinished=found.unfinished,
            weighting=pool.weighting,
            resample=pool.resampled,
            reweighted=reweighted,
        )
