"""Weighted draws of the whole model, in independent replicates, and the marginals that they give."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import stdtrit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.analytic.solver.integrators.importance.weights import effective_size, normalised, pareto_k
from conjcheck.analytic.solver.marginals.distributions import Marginal
from conjcheck.analytic.solver.marginals.empirical import RISK, Weights, empirical
from conjcheck.analytic.solver.marginals.entries import Group

# Numbers that are held at once while marginals are found, and nanoseconds for each.
_ROOM, WORK_PER_VALUE = 10_000_000, 150
# Entries times draws, for one Deterministic.
_MOST_EXTRA_WORK = 1e8
# Nanoseconds for each coordinate, in laying draws out by the points that they share.
_WORTH_SHARING = 50


@dataclass
class Estimates:
    marginals: dict[str, Marginal] = field(default_factory=dict)
    errors: dict[str, CdfError] = field(default_factory=dict)
    # The entries that have no marginal.
    unfinished: list[Group] = field(default_factory=list)

    def absorb(self, other: "Estimates", bias: float) -> None:
        """With a further bias in each of the other's errors."""
        self.marginals |= other.marginals
        self.errors |= {name: error._replace(bias=error.bias + bias) for name, error in other.errors.items()}
        self.unfinished += other.unfinished


@dataclass(frozen=True)
class Pool:
    # Batches (coordinate, draw), which are never joined: that would double their memory.
    positions: Sequence[Array]
    log_weights: Array
    replicate: Array
    replicates: int
    # All that were made, among them those too light to be worth keeping.
    made: int
    # The coordinates that are drawn afresh for each repeat. Repeats are neighbours, and share all the others.
    inner: Array
    repeats: int

    @property
    def log_total(self) -> float:
        return float(log_sum(self.log_weights) - np.log(self.made))

    @cached_property
    def weights(self) -> Weights:
        weights = normalised(self.log_weights)
        return Weights(weights, self.replicate, np.bincount(self.replicate, weights, self.replicates))

    @cached_property
    def weighting(self) -> Weighting:
        spread = self.weights.totals.std(ddof=1) * np.sqrt(self.replicates)
        error = -np.log1p(max(stdtrit(self.replicates - 1, RISK / 4) * spread, -1))
        return Weighting(effective_size(self.log_weights), pareto_k(self.log_weights), float(error))

    def values(self, function: Function) -> Array:
        shared = function.work - function.work_in(self.inner) if self.inner.any() else 0.0
        evaluate = partial(_by_point, function, self.inner) if shared > _WORTH_SHARING * self.inner.size else function
        return np.hstack([evaluate(batch) for batch in self.positions])

    def work(self, function: Function) -> float:
        """Roughly the nanoseconds of `values`."""
        own = function.work_in(self.inner)
        return self.log_weights.size * own + min(self.log_weights.size, self.made / self.repeats) * (
            function.work - own
        )

    def reweighted(self, log_factors: Array) -> "Pool":
        return replace(self, log_weights=np.fmax(self.log_weights + log_factors, -np.inf))

    def resampled(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Systematic resampling (Kitagawa, 1996), which repeats as few draws as can be. They come in order."""
        chosen = np.searchsorted(
            np.cumsum(normalised(self.log_weights))[:-1], (np.arange(count) + rng.random()) / count
        )
        return self._taken(chosen)

    def at(self, draws: Array) -> Array:
        return np.hstack(list(self._taken(draws)))

    def _taken(self, chosen: Array) -> Iterator[Array]:
        """For increasing places."""
        ends = np.cumsum([batch.shape[1] for batch in self.positions])
        for batch, end, own in zip(
            self.positions, ends, np.split(chosen, np.searchsorted(chosen, ends[:-1])), strict=True
        ):
            yield batch[:, own - end]

    def estimates(self, groups: Sequence[Group], clock: Clock, only: Collection[str] | None = None) -> Estimates:
        found, weights, size = Estimates(), self.weights, self.log_weights.size
        for group in groups:
            cores = [core for core in group.cores if only is None or any(name in only for name in core.entries)]
            failed, step = [], max(_ROOM // size, 1)
            if not group.required and len(cores) * size > _MOST_EXTRA_WORK:
                cores, failed = [], cores
            for some in (cores[low : low + step] for low in range(0, len(cores), step)):
                function = group.function_of(some)
                clock.tick(self.work(function) + size * WORK_PER_VALUE * len(some))
                for core, values in zip(some, self.values(function), strict=True):
                    if (values == values[0]).all():
                        continue
                    if made := empirical(core, values, weights):
                        found.marginals |= made[0]
                        found.errors |= dict.fromkeys(made[0], made[1])
                    else:
                        failed.append(core)
            if failed:
                found.unfinished.append(replace(group, cores=failed, is_tangled=False))
        return found


def _by_point(function: Function, inner: Array, batch: Array) -> Array:
    """Does once for each point the work that its repeats share, such as factoring a Gaussian process's covariance."""
    starts = np.flatnonzero(np.r_[True, np.diff(batch[~inner], axis=1).any(axis=0)][: batch.shape[1]])
    counts = np.diff(starts, append=batch.shape[1])
    ranks = np.arange(counts.max(initial=1))[:, None]
    found = function(batch[:, starts], np.flatnonzero(inner), batch[inner][:, starts + np.minimum(ranks, counts - 1)])
    return found.swapaxes(1, 2)[:, (ranks < counts).T]
