"""One run of weighted draws from a fixed proposal, for as long as its measured error is above the tolerance.

Each replicate is a Sobol net under a random shift of its own (Cranley and Patterson, 1976). So the replicates are
independent, and their scatter measures the error.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.stats import qmc

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import marked
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE, Estimates, Pool
from conjcheck.analytic.solver.integrators.importance.source import Source
from conjcheck.analytic.solver.integrators.importance.weights import MOST_PARETO_K
from conjcheck.analytic.solver.marginals.empirical import RISK, bounds
from conjcheck.analytic.solver.marginals.entries import Group, groups

# Fewer replicates would give too rough a variance.
_LEAST_REPLICATES = 32
# By dimensions: the points of a net, and an eliminator's draws at each. In few dimensions few points are even enough.
_LAYOUTS = ((1, 256), (32, 16), (32, 8), (32, 4), (32, 3), (32, 3), (32, 2))
# Where points are costly, as few are taken as the hyperparameters' own marginals need.
_COSTLY_LAYOUTS = ((1, 256), (16, 32), (64, 10), (128, 5), (128, 4), (128, 4), (64, 3))
# Where they are cheap, more are taken, since the hyperparameters' tails are known only as well as their points show.
_CHEAP_LAYOUTS = ((1, 256), (128, 4), (128, 3), (128, 2), (32, 3), (32, 3), (32, 2))
# Nanoseconds for a point, under which it is cheap, and past which it is costly.
_CHEAP = 1e5
_COSTLY = 5e6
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
# The next proposal covers up to so many draws whose log weights were this far above the mean.
_MOST_COVERED, _HEAVY = 3, np.log(3)
# A pool is uneven too if its share of effective draws falls by this factor as it grows.
_COLLAPSE = 3.0


class Uneven(OutOfReach):
    """A better proposal might mend it. `heaviest` are the positions that were most to blame."""

    def __init__(self, pool: Pool) -> None:
        share = f"{pool.weighting.ess / pool.made:.1%} effective"
        super().__init__(f"the weights were too uneven to trust (Pareto k {pool.weighting.pareto_k:.2f}, {share})")
        heaviest = np.argsort(-pool.log_weights)[:_MOST_COVERED]
        self.heaviest = pool.at(np.sort(heaviest[pool.log_weights[heaviest] > pool.log_total + _HEAVY]))


def draws_needed(tolerance: float, entries: int) -> float:
    """Independent ones, by the inequality of Dvoretzky, Kiefer and Wolfowitz (1956)."""
    return np.log(2 * entries / RISK) / (2 * tolerance**2)


def _room(coordinates: int) -> float:
    """In draws. Each has a weight, a replicate, and working copies beside its coordinates."""
    return _MOST_KEPT / (coordinates + 8)


def require_room(draws: float, coordinates: int, tolerance: float) -> None:
    if draws > _room(coordinates):
        raise refusals.too_fine(coordinates, tolerance, tolerance * np.sqrt(draws / _room(coordinates)))


def _layout(density: Collapsed, tolerance: float) -> tuple[int, Collapsed]:
    """The points of a net, and the density with its repeats."""
    layouts = _LAYOUTS
    if density.repeated(2).repeats > 1:
        point_work = density.repeated(0).draw_work
        if point_work < _CHEAP:
            layouts = _CHEAP_LAYOUTS
        if point_work > _COSTLY:
            layouts = _COSTLY_LAYOUTS
    points, repeats = layouts[min(density.at.size, len(layouts) - 1)]
    density = density.repeated(repeats)
    wanted = draws_needed(tolerance, density.problem.size) / density.repeats / (4 * _LEAST_REPLICATES)
    return max(points, 2 ** int(np.log2(max(wanted, 1)))), density


class Run:
    # Both are known after the first round: the entries, and some positions that stand for the posterior.
    groups: list[Group]
    typical: Array

    def __init__(self, source: Source, tolerance: float, spare: float, rng: np.random.Generator) -> None:
        """It goes on past the tolerance until its clock has reached `spare`."""
        points, density = _layout(source.density, tolerance)
        self.source, self._clock = replace(source, density=density), density.clock
        self._tolerance, self._spare, self._rng = tolerance, spare, rng
        # (uniform, point), and the counted seconds of one replicate.
        self._net = qmc.Sobol(source.proposal.uniforms, scramble=False).random(points).T
        self._seconds = 1e-9 * points * density.draw_work
        inner = marked(density.problem, density.split.eliminated)
        self.pool = Pool([], np.zeros(0), np.zeros(0, dtype=int), 0, 0, inner, density.repeats)
        self._failed, self._best_share = 0, 0.0

    def converged(self, only: Collection[str] | None) -> Estimates:
        if (first := self._clock.spent + _LEAST_REPLICATES * self._seconds) > self._clock.ceiling:
            raise refusals.too_costly(self._tolerance, np.inf, 2 * first)
        self._extend(_LEAST_REPLICATES)
        self._examine(only)
        while True:
            size = sum(len(group.cores) for group in self.groups)
            error = self._tolerance * np.sqrt(_NOISE * draws_needed(self._tolerance, size) / self.pool.weighting.ess)
            # The marginals are costly, so they wait until the weights alone look good enough.
            if error <= self._tolerance and self._more(error) < self.pool.replicates / 4:
                found, error = self._estimated()
                if error <= self._tolerance:
                    return found
            self._extend(max(self._more(error), 1))

    def _extend(self, count: int) -> None:
        """By so many replicates. Light draws play Russian roulette (Kahn, 1955), which leaves all sums unbiased."""
        pool, net, light = self.pool, self._net, -np.inf
        self._clock.announce("further weighted draws" if pool.made else "weighted draws", count * self._seconds)
        u = (net[:, None] + self._rng.random((len(net), count, 1))).reshape(len(net), -1) % 1
        owner = pool.replicates + np.repeat(np.arange(count), net.shape[1])
        if pool.made:
            light = log_sum(2 * pool.log_weights) - log_sum(pool.log_weights) + np.log(_LIGHT)
            # The heavier draws must stay as they are, for Pareto k to see.
            light = min(light, np.quantile(pool.log_weights, 0.7))
        batches, log_weights, replicate = list(pool.positions), [pool.log_weights], [pool.replicate]
        for some, positions, logs in self.source.batches(u, self._rng):
            self._failed += int(np.isnan(logs).sum())
            point, repeat = np.nonzero(light - self._rng.standard_exponential(logs.T.shape) < logs.T)
            batches.append(positions[:, repeat, point])
            log_weights.append(np.maximum(logs[repeat, point], light))
            replicate.append(owner[some][point])
        self.pool = replace(
            pool,
            positions=_joined(batches),
            log_weights=np.concatenate(log_weights),
            replicate=np.concatenate(replicate),
            replicates=pool.replicates + count,
            made=pool.made + u.shape[1] * pool.repeats,
        )
        self._require_sound(self.pool)

    def _require_sound(self, pool: Pool) -> None:
        if pool.log_weights.size < 100 or self._failed > _FAILED_SHARE * self._tolerance * pool.made:
            failed = self._failed if pool.log_weights.size >= 100 else pool.made - pool.log_weights.size
            raise OutOfReach(f"the density was zero or could not be computed at {failed / pool.made:.1%} of the draws")
        share = pool.weighting.ess / pool.made
        if not pool.weighting.pareto_k < MOST_PARETO_K or share * _COLLAPSE < self._best_share:
            raise Uneven(pool)
        self._best_share = max(self._best_share, share)

    def _examine(self, only: Collection[str] | None) -> None:
        density, self.typical = self.source.density, np.hstack(list(self.pool.resampled(40, self._rng)))
        density.problem.confirm(self.typical[:, 4::8])
        for eliminator in density.eliminators:
            eliminator.require_complete(self.typical[:, 4::8], self._tolerance)
        self.groups = groups(replace(density, eliminators=()), self.typical, self._rng, only)

    def _estimated(self) -> tuple[Estimates, float]:
        """With the error. It stops at the first variables that are too rough: the smallest, which usually are."""
        self._clock.stage, found, error = "marginals", Estimates(), 0.0
        for group in sorted(self.groups, key=lambda group: (not group.required, len(group.cores))):
            found.absorb(self.pool.estimates([group], self._clock), self._failed / self.pool.made)
            if (error := max(bounds(found.errors).values(), default=0.0)) > self._tolerance:
                return found, _MARGIN * error
        return found, error

    def _more(self, error: float) -> int:
        """The replicates to add: for the tolerance, and then while time is to spare."""
        pool, clock, size = self.pool, self._clock, self.source.density.problem.size
        kept, needed = pool.log_weights.size / pool.replicates, pool.replicates * (error / self._tolerance) ** 2
        each = self._seconds + 1e-9 * kept * WORK_PER_VALUE * sum(len(group.cores) for group in self.groups)
        before = clock.spent - pool.replicates * self._seconds
        wanted, affordable = min((self._spare - before) / each, _room(size) / kept / 2), (clock.ceiling - before) / each
        if error > self._tolerance:
            require_room(needed * min(kept, pool.weighting.ess / _LIGHT / pool.replicates), size, self._tolerance)
            if needed > affordable:
                reached = error * np.sqrt(pool.replicates / max(affordable, 1))
                raise refusals.too_costly(self._tolerance, reached, before + needed * each)
            wanted = max(wanted, min(_MARGIN * needed, (needed + affordable) / 2))
        # A first estimate of the efficiency is rough, so the pool grows by steps.
        return int(np.clip(np.ceil(wanted) - pool.replicates, 0, 4 * pool.replicates))


def _joined(batches: list[Array]) -> list[Array]:
    """Small neighbours are joined, since each batch costs a call of every function. `batches` is emptied."""
    found: list[list[Array]] = [[]]
    for batch in batches:
        if sum(each.size for each in found[-1]) > 2_000_000:
            found.append([])
        found[-1].append(batch)
    batches.clear()
    return [np.hstack(parts) if len(parts := found.pop(0)) > 1 else parts[0] for _ in range(len(found))]
