"""Importance sampling: E f ≈ Σ wᵢ f(xᵢ) / Σ wᵢ, with wᵢ = p(xᵢ) / q(xᵢ), and ∫ p ≈ mean w (Kloek and van Dijk, 1978).

Each replicate is a Sobol net under a random shift of its own (Cranley and Patterson, 1976). So the replicates are
independent, and their scatter measures the error. Poor weights look confident, so the answer comes only from draws made
after the proposal is fixed, and only if their Pareto k is under 0.7.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.stats import qmc

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import OutOfTime
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.importance.adaptation import Pilot, search
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE, Estimates, Pool
from conjcheck.analytic.solver.integrators.importance.source import Source
from conjcheck.analytic.solver.integrators.importance.weights import MOST_PARETO_K, effective_size
from conjcheck.analytic.solver.marginals.empirical import RISK, bounds
from conjcheck.analytic.solver.marginals.entries import Group, groups
from conjcheck.analytic.solver.marginals.far_moments import without_doubtful_moments
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# Fewer replicates would give too rough a variance.
_LEAST_REPLICATES, _USUAL_NET = 32, 32
# By dimensions: the draws of an eliminator at each point. With few dimensions a net of few points is even enough.
_REPEATS = (256, 16, 8, 4, 3, 3, 2)
# If the fewest points would take longer than this, in counted seconds, there are half as many with twice the repeats.
_COSTLY = 20.0
# Numbers in the pool: 720 MB.
_MOST_KEPT = 90_000_000
# A draw lighter than this share of E w² / E w is kept only by chance, which adds at most as much to a variance.
_LIGHT = 0.2
# More draws are made than the error seems to need, by this factor, so that one more round is usually the last.
_MARGIN = 1.08
# The worst of many measured variances is about this much larger than the effective size suggests.
_NOISE = 1.22
# The share of the tolerance for draws at which the density could not be computed.
_FAILED_SHARE = 0.1
# Proposals, each more careful than the last, before uneven weights end in a refusal.
_MOST_TRIES = 3
# The next proposal covers up to so many draws whose log weights were this far above the mean.
_MOST_COVERED, _HEAVY = 3, np.log(30)
# A pool is uneven too if its share of effective draws falls by this factor as it grows.
_COLLAPSE = 3.0


class _Uneven(OutOfReach):
    """A better proposal might mend it. `heaviest` are the positions that were most to blame."""

    def __init__(self, pool: Pool) -> None:
        share = f"{pool.weighting.ess / pool.made:.1%} effective"
        super().__init__(f"the weights were too uneven to trust (Pareto k {pool.weighting.pareto_k:.2f}, {share})")
        heaviest = np.argsort(-pool.log_weights)[:_MOST_COVERED]
        self.heaviest = pool.at(np.sort(heaviest[pool.log_weights[heaviest] > pool.log_total + _HEAVY]))


def _needed(tolerance: float, entries: int) -> float:
    """Independent draws, by the inequality of Dvoretzky, Kiefer and Wolfowitz (1956)."""
    return np.log(2 * entries / RISK) / (2 * tolerance**2)


class ImportanceSampling(Integrator):
    title, most_dimensions = "Importance sampling", 40

    def projected_seconds(self) -> float:
        density = self.density
        if density.dimensions > self.most_dimensions:
            raise refusals.too_many(density, f"The limit is {self.most_dimensions}")
        draws = 1.5 * _needed(self.tolerance, density.problem.size)
        self._require_room(draws)
        repeated = self._repeated(density)
        per_draw = repeated.draw_work / repeated.repeats + WORK_PER_VALUE * density.problem.size
        return 0.3 + 1e-9 * (draws * per_draw + 200 * (density.dimensions + 1) * density.work)

    def _is_costly(self, density: Collapsed) -> bool:
        return not density.is_exact and 1e-9 * density.work * _LEAST_REPLICATES * _USUAL_NET > 2 * _COSTLY

    def _repeated(self, density: Collapsed) -> Collapsed:
        repeats = _REPEATS[min(density.at.size, len(_REPEATS) - 1)]
        return density.repeated(repeats * (2 if self._is_costly(density) else 1))

    def _require_room(self, kept: float) -> None:
        if (excess := kept * (self.density.problem.size + 8) / _MOST_KEPT) > 1:
            raise refusals.too_fine(self.tolerance, self.tolerance * np.sqrt(excess))

    def run(self, like: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        self.clock.allow(self.clock.ceiling)
        try:
            self.clock.stage = "searching for modes"
            density, modes = search(self.density, self.rng)
            pilot = Pilot(density, modes, self.rng)
            for rigour in range(_MOST_TRIES):
                self.clock.stage = "fitting a proposal"
                pilot.adapt(rigour, self.tolerance)
                source = Source(self._repeated(pilot.density), modes, pilot.proposal)
                try:
                    pool, found, entries = self._converged(source, only)
                except _Uneven as error:
                    reason = error.reason
                    pilot.cover(error.heaviest[density.at])
                else:
                    self.clock.stop()
                    return source.integral(pool, entries, found)
        except OutOfTime:
            raise refusals.out_of_budget(self.clock) from None
        raise OutOfReach(reason)

    def _net(self, source: Source) -> Array:
        """The points of one replicate, before its shift: (uniform, point)."""
        wanted = _needed(self.tolerance, self.density.problem.size) / source.density.repeats / (4 * _LEAST_REPLICATES)
        least = 1 if not source.density.at.size else _USUAL_NET // (2 if self._is_costly(source.density) else 1)
        return qmc.Sobol(source.proposal.uniforms, scramble=False).random_base2(int(np.log2(max(wanted, least)))).T

    def _extended(self, pool: Pool, source: Source, net: Array, count: int) -> Pool:
        """With so many more replicates. Light draws play Russian roulette (Kahn, 1955), which leaves sums unbiased."""
        u = (net[:, None] + self.rng.random((len(net), count, 1))).reshape(len(net), -1) % 1
        owner, size = pool.replicates + np.repeat(np.arange(count), net.shape[1]), u.shape[1] * source.density.repeats
        batches, log_weights, replicate = list(pool.positions), [pool.log_weights], [pool.replicate]
        light = log_sum(2 * pool.log_weights) - log_sum(pool.log_weights) + np.log(_LIGHT) if pool.made else -np.inf
        # Heavy draws must stay as they are, for Pareto k to see.
        light = min(light, np.quantile(pool.log_weights, 0.7)) if pool.made else light
        for some, positions, logs in source.batches(u, self.rng):
            self._failed += int(np.isnan(logs).sum())
            kept = logs > light - self.rng.standard_exponential(logs.shape)
            batches.append(positions[:, kept])
            log_weights.append(np.maximum(logs[kept], light))
            replicate.append(np.broadcast_to(owner[some], kept.shape)[kept])
        logs, owner = np.concatenate(log_weights), np.concatenate(replicate)
        return Pool(_joined(batches), logs, owner, pool.replicates + count, pool.made + size)

    def _examined(self, source: Source, pool: Pool, only: Collection[str] | None) -> list[Group]:
        typical = self._typical = np.hstack(list(pool.resampled(40, self.rng)))
        source.density.problem.confirm(typical[:, 4::8])
        for eliminator in source.density.eliminators:
            eliminator.require_complete(typical[:, 4::8], self.tolerance)
        return groups(replace(source.density, eliminators=()), typical, self.rng, only)

    def _converged(self, source: Source, only: Collection[str] | None) -> tuple[Pool, Estimates, list[Group]]:
        clock, net, self._failed, self._best_share = self.clock, self._net(source), 0, 0.0
        seconds = 1e-9 * net.shape[1] * source.density.draw_work
        pool, entries, count = Pool([], np.zeros(0), np.zeros(0, dtype=int), 0, 0), None, _LEAST_REPLICATES
        if clock.spent + count * seconds > clock.ceiling:
            raise refusals.too_costly(self.tolerance, np.inf, clock.spent + 2 * count * seconds)
        while True:
            clock.announce(f"weighted draws, round {1 + bool(pool.made)}", count * seconds)
            pool = self._extended(pool, source, net, count)
            self._require_sound(pool)
            entries = entries or self._examined(source, pool, only)
            size, found = sum(len(group.cores) for group in entries), None
            error = self.tolerance * np.sqrt(_NOISE * _needed(self.tolerance, size) / pool.weighting.ess)
            # The marginals are costly, so they wait until the weights alone look good enough.
            more = self._more(pool, error, seconds, size)
            if error <= self.tolerance and more < pool.replicates / 4:
                clock.stage = "marginals"
                found = pool.estimates(entries, clock)
                lost = self._failed / pool.made
                found.errors = {name: each._replace(bias=each.bias + lost) for name, each in found.errors.items()}
                error = max(bounds(found.errors).values(), default=0.0)
                if error <= self.tolerance:
                    found.marginals |= without_doubtful_moments(
                        source.density.problem, entries, self._typical, found.marginals
                    )
                    return pool, found, entries
            count = max(self._more(pool, error, seconds, size), 1)

    def _more(self, pool: Pool, error: float, seconds: float, entries: int) -> int:
        """The replicates to add, each of these counted seconds: for the tolerance, and then while time is to spare."""
        clock, kept = self.clock, pool.log_weights.size / pool.replicates
        needed = pool.replicates * (error / self.tolerance) ** 2
        finishing = 1e-9 * kept * entries * WORK_PER_VALUE
        affordable = (clock.ceiling - clock.spent + pool.replicates * seconds) / (seconds + finishing)
        if error > self.tolerance:
            self._require_room(
                needed * kept * min(effective_size(pool.log_weights) / _LIGHT / pool.log_weights.size, 1)
            )
            if needed > affordable:
                reached = error * np.sqrt(pool.replicates / max(affordable, 1))
                raise refusals.too_costly(self.tolerance, reached, clock.spent + needed * (seconds + finishing))
        room = _MOST_KEPT / (kept * (self.density.problem.size + 8))
        spare = min((self.spare - clock.spent + pool.replicates * seconds) / (seconds + finishing), room / 2)
        wanted = max(min(_MARGIN * needed, (needed + affordable) / 2) if error > self.tolerance else 0, spare)
        # A first estimate of the efficiency is rough, so the pool grows by steps.
        return int(np.clip(np.ceil(wanted) - pool.replicates, 0, 6 * pool.replicates))

    def _require_sound(self, pool: Pool) -> None:
        if pool.log_weights.size < 100 or self._failed > _FAILED_SHARE * self.tolerance * pool.made:
            failed = max(self._failed / pool.made, 1 - pool.log_weights.size / pool.made)
            raise OutOfReach(f"the density was zero or could not be computed at {failed:.1%} of the draws")
        share = pool.weighting.ess / pool.made
        if not pool.weighting.pareto_k < MOST_PARETO_K or share * _COLLAPSE < self._best_share:
            raise _Uneven(pool)
        self._best_share = max(self._best_share, share)


def _joined(batches: list[Array]) -> list[Array]:
    """Small neighbours are joined, since each batch costs a call of every function."""
    found: list[list[Array]] = [[]]
    for batch in batches:
        if sum(each.size for each in found[-1]) > 2_000_000:
            found.append([])
        found[-1].append(batch)
    batches.clear()
    return [np.hstack(parts) if len(parts := found.pop(0)) > 1 else parts[0] for _ in range(len(found))]
