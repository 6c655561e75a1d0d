"""One run of weighted draws from a fixed proposal, for as long as its measured error is above the tolerance.

Each replicate is a Sobol net under a random shift of its own (Cranley and Patterson, 1976). So the replicates are
independent, and their scatter measures the error. Times are in counted seconds.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from conjcheck.analytic.core.cores import in_parallel
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import IncomputableAtEdge, OutOfReach
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import marked
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE, Estimates, Pool, StoredPositions
from conjcheck.analytic.solver.integrators.importance.source import Source
from conjcheck.analytic.solver.integrators.importance.weights import MOST_PARETO_K
from conjcheck.analytic.solver.marginals.empirical import RISK
from conjcheck.analytic.solver.marginals.entries import Group, groups

# Fewer replicates would give too rough a variance.
_LEAST_REPLICATES = 32
# A pool of fewer draws is refused.
_LEAST_DRAWS = 100

# A layout is the points of a net, and an eliminator's draws at each. These are by the number of a point's coordinates,
# from 0, and the last serves for any more. In few dimensions few points are even enough.
_LAYOUTS = ((1, 256), (32, 16), (32, 8), (32, 4), (32, 3), (32, 3), (32, 2))
# Where points are costly, as few are taken as the hyperparameters' own marginals need.
_COSTLY_LAYOUTS = ((1, 256), (16, 32), (64, 10), (128, 5), (128, 4), (128, 4), (64, 3))
# Where they are cheap, more are taken, since the hyperparameters' tails are known only as well as their points show.
_CHEAP_LAYOUTS = ((1, 256), (128, 4), (128, 3), (128, 2), (32, 3), (32, 3), (32, 2))
# With more coordinates than this, it is the points' own marginals that need the draws.
_MOST_REPEATED = 16
# Nanoseconds, under which a point is cheap.
_CHEAP = 1e5
# Nanoseconds, past which a point is costly.
_COSTLY = 5e6

# The most bytes in the pool.
_MOST_BYTES = 900_000_000
# The bytes of a draw beside its position: its weight, its replicate, and working copies.
_BYTES_PER_DRAW = 64
# A piece of a run, which one core takes, has at most so many numbers and counted seconds, or else one replicate.
_PIECE_NUMBERS = 300_000
_PIECE_SECONDS = 0.25
# A draw lighter than this share of E w² / E w is kept only by chance, which adds at most as much to a variance.
_LIGHT = 0.2
# The draws above this quantile of the weights are never light: they must stay as they are, for Pareto k to see.
_MOST_LIGHT_SHARE = 0.7

# More draws are made than the error seems to need, by this factor, so that one more round is usually the last.
_MARGIN = 1.08
# The worst of many measured variances is about this much larger than the effective size suggests.
_NOISE = 1.22
# Where the weights ask for more counted seconds than this, so many entries of each variable are looked at first.
_LONG_SECONDS = 15.0
_FEW_CORES = 48
# They may show the error to be less by up to this factor.
_MOST_EVENNESS = 1.5
# A first estimate of the efficiency is rough, so one round adds at most so many times the replicates that there are.
_MOST_GROWTH = 4
# The share of the tolerance for draws at which the density could not be computed.
_FAILED_SHARE = 0.1
# A pool is uneven if its share of effective draws falls by this factor as it grows, whatever its Pareto k.
_COLLAPSE = 3.0
# The next proposal then covers up to so many draws,
_MOST_COVERED = 3
# among those whose log weights were this far above the log of the mean.
_HEAVY = np.log(3)


class Uneven(OutOfReach):
    """The weighted draws cannot be trusted, which a better proposal might mend."""


class _Kept(NamedTuple):
    """What is kept of some new replicates."""

    batch: StoredPositions
    log_weights: Array
    replicate: Array
    # The number of draws at which the density could not be computed.
    failures: int


def draws_needed(tolerance: float, entries: int) -> float:
    """Returns the independent draws for so many CDFs, by the inequality of Dvoretzky, Kiefer and Wolfowitz (1956)."""
    return np.log(2 * entries / RISK) / (2 * tolerance**2)


def _most_draws(coordinates: int) -> float:
    """Returns the draws that fit in memory."""
    return _MOST_BYTES / (StoredPositions.bytes_for(coordinates) + _BYTES_PER_DRAW)


def require_room(draws: float, coordinates: int, tolerance: float) -> None:
    """Refuses the tolerance if the draws that it needs would not fit in memory."""
    most_draws = _most_draws(coordinates)
    if draws > most_draws:
        raise refusals.too_fine(coordinates, tolerance, reachable=tolerance * np.sqrt(draws / most_draws))


def _layout(density: Collapsed, tolerance: float) -> tuple[int, Collapsed]:
    """Returns the number of points in a net, and the density with its repeats."""
    layouts = _LAYOUTS
    can_repeat = density.repeated(2).repeats > 1
    if can_repeat:
        point_work = density.repeated(0).draw_work
        if point_work < _CHEAP:
            layouts = _CHEAP_LAYOUTS
        elif point_work > _COSTLY:
            layouts = _COSTLY_LAYOUTS
    least_points, repeats = layouts[min(density.at.size, len(layouts) - 1)]
    density = density.repeated(repeats if density.at.size <= _MOST_REPEATED else 1)
    # A tight tolerance gets larger nets, so that it needs only some times the least number of replicates.
    wanted_points = draws_needed(tolerance, density.problem.size) / density.repeats / (4 * _LEAST_REPLICATES)
    return max(least_points, 2 ** int(np.log2(max(wanted_points, 1)))), density


class ImportanceRun:
    """Fills a `pool` with draws from a `source`."""

    # Both are known after the first round: the entries, and some positions that stand for the posterior.
    groups: list[Group]
    typical: Array

    def __init__(self, source: Source, tolerance: float, spare: float, rng: np.random.Generator) -> None:
        """It goes on past the tolerance until its clock has reached `spare`."""
        points, density = _layout(source.density, tolerance)
        self.source = replace(source, density=density)
        self.pool = Pool.empty(marked(density.problem, density.split.eliminated), density.repeats)
        self._clock = density.clock
        self._tolerance = tolerance
        self._spare = spare
        self._rng = rng
        # (uniform, point).
        self._net = qmc.Sobol(source.proposal.uniforms, scramble=False).random(points).T
        self._replicate_seconds = 1e-9 * points * (density.draw_work + source.proposal.work)
        self._piece_seconds = max(_PIECE_SECONDS, 1e-9 * density.least_batch_work)
        # The number of draws at which the density could not be computed.
        self._failures = 0
        # The greatest share of the draws that has been effective, as the pool has grown.
        self._best_share = 0.0

    def converge(self, only: Collection[str] | None) -> Estimates:
        """Draws until the marginals are within the tolerance, and returns them. Raises `Uneven` for poor weights."""
        self._clock.allow(self._clock.ceiling)
        least_seconds = self._clock.spent + _LEAST_REPLICATES * self._replicate_seconds
        if least_seconds > self._clock.ceiling:
            raise refusals.too_costly(self._tolerance, np.inf, 2 * least_seconds)
        self._extend(_LEAST_REPLICATES)
        self._examine(only)

        while True:
            # The marginals are costly, so they wait until the weights alone look good enough.
            needed_ess = _NOISE * draws_needed(self._tolerance, self._count_cores())
            error = self._tolerance * np.sqrt(needed_ess / self.pool.weighting.ess)
            if ((error / self._tolerance) ** 2 - 1) * self.pool.replicates * self._replicate_seconds > _LONG_SECONDS:
                error = float(np.clip(self._error_of_a_few(), error / _MOST_EVENNESS, error))
            if error <= self._tolerance and self._replicates_to_add(error) < self.pool.replicates / 4:
                estimates, error = self._estimate()
                if error <= self._tolerance:
                    return estimates
            self._extend(max(self._replicates_to_add(error), 1))

    def heaviest(self) -> Array:
        """Returns the positions (coordinate, draw) that are most to blame for uneven weights."""
        pool = self.pool
        heaviest = np.argsort(-pool.log_weights)[:_MOST_COVERED]
        is_heavy = pool.log_weights[heaviest] > pool.log_total + _HEAVY
        return pool.positions_at(np.sort(heaviest[is_heavy]))

    def _count_cores(self) -> int:
        return sum(len(group.cores) for group in self.groups)

    def _error_of_a_few(self) -> float:
        """Projects the error from a few entries of each variable. Nets are often far more even than their weights."""
        few = [replace(group, cores=group.cores[:: len(group.cores) // _FEW_CORES + 1]) for group in self.groups]
        errors = self.pool.estimates([group for group in few if group.required], self._clock).errors.values()
        variance = max((error.variance for error in errors), default=np.inf)
        # The bound of `draws_needed` is for a variance of 1 / 4 in one draw.
        return float(np.sqrt(4 * variance * _NOISE * draws_needed(1, self._count_cores())))

    def _extend(self, count: int) -> None:
        """Adds so many replicates, in pieces that the cores share."""
        pool = self.pool
        stage = "further weighted draws" if pool.made else "weighted draws"
        self._clock.announce(stage, count * self._replicate_seconds)
        density = self.source.density
        draws_per_replicate = self._net.shape[1] * pool.repeats
        in_memory = _PIECE_NUMBERS / (draws_per_replicate * density.problem.size)
        per_piece = max(min(in_memory, self._piece_seconds / self._replicate_seconds), 1)
        numbers = np.array_split(pool.replicates + np.arange(count), int(np.ceil(count / int(per_piece))))
        pieces = zip(numbers, self._rng.spawn(len(numbers)), strict=True)
        drawn = partial(self._drawn, self._log_roulette_threshold())
        kept = list(in_parallel(drawn, pieces, density.is_worth_sharing(count * self._replicate_seconds)))

        self._failures += sum(piece.failures for piece in kept)
        self.pool = replace(
            pool,
            batches=[*pool.batches, *(piece.batch for piece in kept)],
            log_weights=np.concatenate([pool.log_weights, *(piece.log_weights for piece in kept)]),
            replicate=np.concatenate([pool.replicate, *(piece.replicate for piece in kept)]),
            replicates=pool.replicates + count,
            made=pool.made + count * draws_per_replicate,
        )
        self._require_sound_weights()

    def _drawn(self, log_threshold: float, piece: tuple[Array, np.random.Generator]) -> _Kept:
        """Makes the replicates with these numbers. Light draws play an unbiased Russian roulette (Kahn, 1955)."""
        numbers, rng = piece
        uniforms_per_point, points = self._net.shape
        uniforms = (self._net[:, None] + rng.random((uniforms_per_point, numbers.size, 1))).reshape(
            uniforms_per_point, -1
        )
        uniforms -= uniforms >= 1
        replicate_of_point = np.repeat(numbers, points)

        positions = []
        log_weights = []
        replicate = []
        failures = 0
        for span, new_positions, new_log_weights in self.source.batches(uniforms, rng):
            failures += int(np.isnan(new_log_weights).sum())
            # A light draw survives with the chance weight / threshold, and then has the threshold as its weight.
            by_point = new_log_weights.T
            point, repeat = np.nonzero(log_threshold - rng.standard_exponential(by_point.shape) < by_point)
            positions.append(new_positions[:, repeat, point])
            log_weights.append(np.maximum(new_log_weights[repeat, point], log_threshold))
            replicate.append(replicate_of_point[span][point])
        batch = StoredPositions.of(np.hstack(positions))
        return _Kept(batch, np.concatenate(log_weights), np.concatenate(replicate), failures)

    def _log_roulette_threshold(self) -> float:
        """Returns the log weight under which a draw is light. In the first round none is."""
        if not self.pool.made:
            return -np.inf
        log_weights = self.pool.log_weights
        log_threshold = log_sum(2 * log_weights) - log_sum(log_weights) + np.log(_LIGHT)
        return min(log_threshold, np.quantile(log_weights, _MOST_LIGHT_SHARE))

    def _require_sound_weights(self) -> None:
        pool = self.pool
        is_too_small = pool.size < _LEAST_DRAWS
        if is_too_small or self._failures > _FAILED_SHARE * self._tolerance * pool.made:
            share = (pool.made - pool.size if is_too_small else self._failures) / pool.made
            raise IncomputableAtEdge(f"the density was zero or could not be computed at {share:.1%} of the draws")
        effective_share = pool.weighting.ess / pool.made
        has_collapsed = effective_share * _COLLAPSE < self._best_share
        if not pool.weighting.pareto_k < MOST_PARETO_K or has_collapsed:
            worth = f"Pareto k {pool.weighting.pareto_k:.2f}, {effective_share:.1%} effective"
            raise Uneven(f"the weights were too uneven to trust ({worth})")
        self._best_share = max(self._best_share, effective_share)

    def _examine(self, only: Collection[str] | None) -> None:
        """Checks the model's functions and eliminators at some of the draws, and lists the entries."""
        density = self.source.density
        self.typical = np.hstack(list(self.pool.resampled(40, self._rng)))
        density.problem.confirm(self.typical[:, 4::8])
        for eliminator in density.eliminators:
            eliminator.require_complete(self.typical[:, 4::8], self._tolerance)
        # Every coordinate has been drawn, so no entry needs an eliminator's conditional distribution.
        self.groups = groups(replace(density, eliminators=()), self.typical, self._rng, only)

    def _estimate(self) -> tuple[Estimates, float]:
        """Returns the marginals and their error.

        It stops at the first variable that is too rough. The smallest come first, since they usually are the roughest.
        """
        self._clock.stage = "marginals"
        estimates = Estimates()
        error = 0.0
        for group in sorted(self.groups, key=lambda group: (not group.required, len(group.cores))):
            estimates.absorb(self.pool.estimates([group], self._clock), bias=self._failures / self.pool.made)
            error = estimates.worst_error()
            if error > self._tolerance:
                return estimates, _MARGIN * error
        return estimates, error

    def _replicates_to_add(self, error: float) -> int:
        """Returns enough for the tolerance, or more while time is to spare. Refuses a tolerance out of reach."""
        pool = self.pool
        coordinates = self.source.density.problem.size
        kept_per_replicate = pool.size / pool.replicates
        # A replicate costs its draws and its part of the marginals.
        seconds_each = self._replicate_seconds + 1e-9 * kept_per_replicate * WORK_PER_VALUE * self._count_cores()
        other_seconds = self._clock.spent - pool.replicates * self._replicate_seconds

        # These are totals, with the replicates that there already are.
        wanted = min((self._spare - other_seconds) / seconds_each, _most_draws(coordinates) / kept_per_replicate / 2)
        if error > self._tolerance:
            needed = pool.replicates * (error / self._tolerance) ** 2
            affordable = (self._clock.ceiling - other_seconds) / seconds_each
            kept_after_roulette = min(kept_per_replicate, pool.weighting.ess / _LIGHT / pool.replicates)
            require_room(needed * kept_after_roulette, coordinates, self._tolerance)
            if needed > affordable:
                reachable = error * np.sqrt(pool.replicates / max(affordable, 1))
                raise refusals.too_costly(self._tolerance, reachable, other_seconds + needed * seconds_each)
            wanted = max(wanted, min(_MARGIN * needed, (needed + affordable) / 2))
        return int(np.clip(np.ceil(wanted) - pool.replicates, 0, _MOST_GROWTH * pool.replicates))
