"""Weighted draws of the whole model, from a proposal and the eliminators, and the answer that a pool of them gives."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.integrators.base import Integral
from conjcheck.analytic.solver.integrators.importance.pool import Estimates, Pool
from conjcheck.analytic.solver.integrators.importance.weights import MOST_PARETO_K, normalised, rejection_bound
from conjcheck.analytic.solver.marginals.entries import Group

# Reweighted draws serve while they are worth this many, which fixes a median to 0.04 sd.
_LEAST_REWEIGHTED = 1_000
# Counted seconds that `sample` may take before its draws share their hyperparameters.
_SAMPLING_SECONDS = 120.0
# The share of the stated error that rejection may add, by leaving out the tops of the largest weights.
_UNCOVERED_SHARE = 0.25
# The uniform numbers that rejection takes at once.
_MOST_PROPOSED = 500_000
# The most of a challenger's draws from which a peak is climbed to.
_MOST_CLIMBS = 4


class OtherPeaks(NamedTuple):
    """Whether some climbs ended at peaks that a proposal lacks, and whether any of those holds mass that matters."""

    exist: bool
    are_heavy: bool


class Proposer(Protocol):
    """A fitted proposal for what the eliminators leave. It covers one chamber of the density's symmetry."""

    @property
    def uniforms(self) -> int:
        """How many uniform numbers one point takes."""

    @property
    def work(self) -> float:
        """Roughly the nanoseconds of `drawn` for one point."""

    @property
    def method(self) -> str:
        """What it adds to the solution's `method`."""

    @property
    def mode_points(self) -> Array:
        """The modes (mode, coordinate) around which it was fitted."""

    def drawn(self, uniforms: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns points (coordinate, point) from (uniform, point), and the logs of what their weights divide by."""

    def log_excess(self, points: Array, log_densities: Array, log_total: float) -> Array:
        """Returns the log of each point's weight over the greatest that a run of draws is likely to reach."""

    def other_peaks(self, starts: Array, log_total: float, least_share: float) -> OtherPeaks:
        """Climbs from the starts (start, coordinate). A peak matters if it has this share of the mass."""


@dataclass(frozen=True)
class Source:
    """A fitted proposal, with the density that it was fitted to."""

    density: Collapsed
    proposal: Proposer
    # By variable, the powers to which priors are raised.
    powers: Mapping[str, float] = field(default_factory=dict)

    @property
    def _symmetry(self) -> Symmetry:
        return self.density.symmetry or Symmetry()

    def _log_prior_factors(self, positions: Array) -> Array:
        """Returns the log of the factor by which the powers change the density, at some positions."""
        log_factors = np.zeros(positions.shape[1])
        for name, power in self.powers.items():
            log_prior = self.density.problem.log_prior(name, jacobian=False)
            log_factors += (power - 1) * log_prior(positions)[0]
        return log_factors

    def batches(self, uniforms: Array, rng: np.random.Generator) -> Iterator[tuple[slice, Array, Array]]:
        """Turns (uniform, point) into weighted draws, in batches.

        Each batch is a slice of the points, their positions (coordinate, repeat, point), and their log weights
        (repeat, point), which are NaN where arithmetic failed.
        """
        points, log_proposal = self.proposal.drawn(uniforms, rng)
        # The proposal covers one chamber of the symmetry. Its points are spread over the other copies at random.
        is_in_chamber = self._symmetry.is_in_chamber(points)
        points, log_chances = self._symmetry.spread(points, rng)
        log_proposal += log_chances

        for span, positions, log_densities in self.density.weighted(points, rng):
            log_densities = np.where(is_in_chamber[span], log_densities, -np.inf)
            log_factors = self._log_prior_factors(positions.reshape(len(positions), -1))
            log_weights = log_densities + log_factors.reshape(log_densities.shape) - log_proposal[span]
            yield span, positions, np.where(log_proposal[span] > -np.inf, log_weights, np.nan)

    def integral(self, drawn: Pool, pool: Pool, groups: Sequence[Group], estimates: Estimates) -> Integral:
        """Returns the answer from a pool and its marginals.

        `drawn` is the pool as it was drawn, with no powers, and `pool` is the same under this source's powers.
        """
        return Integral(
            marginals=estimates.marginals,
            errors=estimates.errors,
            log_total=pool.log_total,
            method=f"by importance sampling{self.proposal.method}, with {pool.made:,} weighted draws",
            density=self.density,
            mode_points=self.proposal.mode_points,
            draw=partial(self._independent_draws, pool, _UNCOVERED_SHARE * estimates.worst_error()),
            lacking=partial(self._lacking, pool.log_total),
            unfinished=estimates.unfinished,
            weighting=pool.weighting,
            resample=pool.resampled,
            reweighted=partial(self._reweighted, drawn, groups),
        )

    def _reweighted(
        self, drawn: Pool, groups: Sequence[Group], powers: Mapping[str, float], only: Collection[str] | None
    ) -> Integral | None:
        """Returns the integral under further powers, from the same draws; None if their weights become too poor."""
        combined = {name: self.powers.get(name, 1) * powers.get(name, 1) for name in (*self.powers, *powers)}
        source = replace(self, powers=combined)
        pool = drawn.reweighted(np.concatenate([source._log_prior_factors(batch.positions) for batch in drawn.batches]))
        if not pool.weighting.pareto_k < MOST_PARETO_K or pool.weighting.ess < _LEAST_REWEIGHTED:
            return None
        return source.integral(drawn, pool, groups, pool.estimates(groups, Clock(), only))

    def _independent_draws(self, pool: Pool, uncovered: float, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Yields batches of fresh positions by rejection (von Neumann, 1951), which may leave out `uncovered` mass."""
        normalised_bound = rejection_bound(normalised(pool.log_weights), uncovered)
        log_bound = np.log(normalised_bound) + log_sum(pool.log_weights)
        tries_per_draw = normalised_bound * pool.made

        source = self
        if self.density.at.size and self.density.repeats > 1:
            # Repeats share their point, so they are not independent.
            unrepeated = self.density.repeated(1)
            if 1e-9 * unrepeated.draw_work * count * tries_per_draw > _SAMPLING_SECONDS:
                shared = named(self.density.split.integrated)
                warnings.warn(f"to save time, some of these draws share their values of {shared}", stacklevel=4)
            else:
                source = replace(self, density=unrepeated)

        while count > 0:
            most_points = _MOST_PROPOSED // self.proposal.uniforms + 1
            points = int(min(1.02 * count * tries_per_draw / source.density.repeats + 4, most_points))
            for _, positions, log_weights in source.batches(rng.random((self.proposal.uniforms, points)), rng):
                is_accepted = log_weights > log_bound - rng.standard_exponential(log_weights.shape)
                accepted = positions[:, is_accepted][:, :count]
                count -= accepted.shape[1]
                yield accepted

    def _lacking(self, log_total: float, points: Array, log_densities: Array, least_share: float) -> Array:
        """Marks those of a challenger's points (point, coordinate) that show more than `least_share` of missed mass.

        Points that the proposal would hardly make may have strayed, so what counts is the peak that they climb to.
        """
        if self._symmetry.moves:
            points = self._symmetry.folded(points.T).T
            log_densities = self.density(points.T)
            log_total += self._symmetry.log_share
        log_excess = np.fmax(self.proposal.log_excess(points.T, log_densities, log_total), -np.inf)
        is_unseen = log_excess > 0
        if not is_unseen.any():
            return is_unseen

        starts = points[np.argsort(-log_excess)[: min(is_unseen.sum(), _MOST_CLIMBS)]]
        other_peaks = self.proposal.other_peaks(starts, log_total, least_share)
        if other_peaks.exist:
            return is_unseen & other_peaks.are_heavy
        # Where there is no other peak, the points' own share is the only measure of the mass.
        return is_unseen & (is_unseen.mean() > least_share)
