"""Weighted draws of the whole model, in independent replicates, and the marginals that they give.

The proposal gives a point, and the eliminators may then draw their variables several times there. Those draws are the
point's repeats.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from conjcheck.analytic.core.cores import in_parallel
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.analytic.solver.integrators.importance.weights import effective_size, normalised, pareto_k
from conjcheck.analytic.solver.marginals.distributions import Marginal
from conjcheck.analytic.solver.marginals.empirical import RISK, Weights, empirical, simultaneous_bounds
from conjcheck.analytic.solver.marginals.entries import Core, Group

# Positions of more coordinates are stored in single precision.
_MOST_IN_DOUBLE_PRECISION = 2_000
# The positions from which a typical one is taken. The number is odd, so that a count's median is whole.
_FEW = 5
# Numbers that are held at once while marginals are found.
_ROOM = 10_000_000
# Batches are joined until they hold more than so many numbers.
_BATCH_NUMBERS = 200_000
# The values whose marginals one core finds at a time.
_PIECE_VALUES = 400_000
# Nanoseconds for each of those.
WORK_PER_VALUE = 150
# The most entries times draws, for one Deterministic.
_MOST_EXTRA_WORK = 1e8
# Nanoseconds for each coordinate, in laying draws out by the points that they share.
_WORTH_SHARING = 50


@dataclass
class Estimates:
    """The marginals that a pool gives, and their errors, by entry."""

    marginals: dict[str, Marginal] = field(default_factory=dict)
    errors: dict[str, CdfError] = field(default_factory=dict)
    # The entries that have no marginal.
    unfinished: list[Group] = field(default_factory=list)

    def absorb(self, other: "Estimates", bias: float) -> None:
        """Adds the other's entries, with a further bias in each of their errors."""
        self.marginals |= other.marginals
        self.errors |= {entry: error._replace(bias=error.bias + bias) for entry, error in other.errors.items()}
        self.unfinished += other.unfinished

    def worst_error(self) -> float:
        """Returns a bound on the errors of all the CDFs at once."""
        return max(simultaneous_bounds(self.errors).values(), default=0.0)


class StoredPositions(NamedTuple):
    """A batch of positions. Those of a very large model are held in single precision, as offsets from a typical one."""

    origin: Array | None
    values: Array

    @classmethod
    def of(cls, positions: Array) -> "StoredPositions":
        if len(positions) <= _MOST_IN_DOUBLE_PRECISION or not positions.size:
            return cls(None, positions)
        origin = np.median(positions[:, :_FEW], axis=1, keepdims=True)
        return cls(origin, (positions - origin).astype(np.float32))

    @staticmethod
    def bytes_for(coordinates: int) -> int:
        """Returns the bytes of one position."""
        return coordinates * (8 if coordinates <= _MOST_IN_DOUBLE_PRECISION else 4)

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def some(self, which: Array | slice) -> Array:
        values = self.values[:, which]
        return values if self.origin is None else self.origin + values

    @property
    def positions(self) -> Array:
        """(coordinate, draw)."""
        return self.some(slice(None))


@dataclass(frozen=True)
class Pool:
    """The weighted draws that were kept."""

    # They are never joined, which would double their memory.
    batches: Sequence[StoredPositions]
    # By draw: its log weight, and the number of its replicate.
    log_weights: Array
    replicate: Array
    replicates: int
    # The number of all the draws that were made, among them those too light to be worth keeping.
    made: int
    # Marks the coordinates that are drawn afresh for each repeat. Repeats are neighbours, and share all the others.
    is_redrawn: Array
    repeats: int

    @classmethod
    def empty(cls, is_redrawn: Array, repeats: int) -> "Pool":
        return cls([], np.zeros(0), np.zeros(0, dtype=int), 0, 0, is_redrawn, repeats)

    @property
    def size(self) -> int:
        """The number of draws that were kept."""
        return self.log_weights.size

    @property
    def log_total(self) -> float:
        """The log of the mean weight, which estimates the log integral of the density."""
        return float(log_sum(self.log_weights) - np.log(self.made))

    @cached_property
    def weights(self) -> Weights:
        weights = normalised(self.log_weights)
        return Weights(weights, self.replicate, np.bincount(self.replicate, weights, self.replicates))

    @cached_property
    def weighting(self) -> Weighting:
        """What the weights are worth. The evidence's error is a Student t bound, from the replicates' scatter."""
        relative_error = self.weights.totals.std(ddof=1) * np.sqrt(self.replicates)
        lower_quantile = stdtrit(self.replicates - 1, RISK / 4)
        log_evidence_error = -np.log1p(max(lower_quantile * relative_error, -1))
        return Weighting(effective_size(self.log_weights), pareto_k(self.log_weights), float(log_evidence_error))

    def values(self, function: Function) -> Array:
        """Returns a function of positions at every draw: (element, draw)."""
        shared_work = 0.0
        if self.is_redrawn.any():
            shared_work = function.work - function.work_in(self.is_redrawn)
        if shared_work > _WORTH_SHARING * self.is_redrawn.size:
            return np.hstack([_values_by_point(function, self.is_redrawn, batch) for batch in self._joined_batches()])
        return np.hstack([function(batch) for batch in self._joined_batches()])

    def _joined_batches(self) -> Iterator[Array]:
        """Yields the positions with small neighbours joined, since each batch costs a call of every step."""
        waiting = []
        for batch in self.batches:
            waiting.append(batch.positions)
            if sum(positions.size for positions in waiting) > _BATCH_NUMBERS or batch is self.batches[-1]:
                yield np.hstack(waiting) if len(waiting) > 1 else waiting[0]
                waiting = []

    def work(self, function: Function) -> float:
        """Returns roughly the nanoseconds of `values`."""
        draw_work = function.work_in(self.is_redrawn)
        point_work = function.work - draw_work
        points = min(self.size, self.made / self.repeats)
        return self.size * draw_work + points * point_work

    def reweighted(self, log_factors: Array) -> "Pool":
        """Returns the pool with each weight multiplied by a factor."""
        return replace(self, log_weights=np.fmax(self.log_weights + log_factors, -np.inf))

    def resampled(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Returns batches of positions by systematic resampling (Kitagawa, 1996).

        That repeats as few draws as can be. They come in order.
        """
        levels = (np.arange(count) + rng.random()) / count
        return self._batches_at(np.searchsorted(np.cumsum(normalised(self.log_weights))[:-1], levels))

    def positions_at(self, indices: Array) -> Array:
        """Returns the positions (coordinate, draw) of the draws with these increasing indices."""
        return np.hstack(list(self._batches_at(indices)))

    def _batches_at(self, indices: Array) -> Iterator[Array]:
        ends = np.cumsum([batch.size for batch in self.batches])
        indices_by_batch = np.split(indices, np.searchsorted(indices, ends[:-1]))
        for batch, end, batch_indices in zip(self.batches, ends, indices_by_batch, strict=True):
            # They are counted back from the batch's end.
            yield batch.some(batch_indices - end)

    def estimates(self, groups: Sequence[Group], clock: Clock, only: Collection[str] | None = None) -> Estimates:
        """Returns the marginals of the groups' entries, or of those among them that `only` names."""
        estimates = Estimates()
        for group in groups:
            cores = group.cores
            if only is not None:
                cores = [core for core in cores if any(entry in only for entry in core.entries)]
            if not group.required and len(cores) * self.size > _MOST_EXTRA_WORK:
                failed = cores
            else:
                failed = self._add_marginals(estimates, group, cores, clock)
            if failed:
                estimates.unfinished.append(replace(group, cores=failed, is_tangled=False))
        return estimates

    def _add_marginals(self, estimates: Estimates, group: Group, cores: Sequence[Core], clock: Clock) -> list[Core]:
        """Adds the marginals of those cores that vary, and returns the cores that no table could hold."""
        failed = []
        batch_size = max(_ROOM // self.size, 1)
        for start in range(0, len(cores), batch_size):
            batch = cores[start : start + batch_size]
            function = group.function_of(batch)
            clock.tick(self.work(function) + self.size * WORK_PER_VALUE * len(batch))
            varying = [
                (core, values)
                for core, values in zip(batch, self.values(function), strict=True)
                if (values != values[0]).any()
            ]
            pieces = batched(varying, _PIECE_VALUES // self.size + 1)
            fits = chain.from_iterable(in_parallel(partial(_marginals_of, self.weights), pieces, clock.is_long(0)))
            for (core, _), fitted in zip(varying, fits, strict=True):
                if fitted is None:
                    failed.append(core)
                    continue
                marginals, error = fitted
                estimates.marginals |= marginals
                estimates.errors |= dict.fromkeys(marginals, error)
        return failed


def _marginals_of(
    weights: Weights, cores_and_values: Sequence[tuple[Core, Array]]
) -> list[tuple[dict[str, Marginal], CdfError] | None]:
    return [empirical(core, values, weights) for core, values in cores_and_values]


def _values_by_point(function: Function, is_redrawn: Array, batch: Array) -> Array:
    """Returns `function(batch)`, but does once for each point the work that its repeats share.

    An example of such work is factoring a Gaussian process's covariance.
    """
    starts_a_point = np.r_[True, np.diff(batch[~is_redrawn], axis=1).any(axis=0)][: batch.shape[1]]
    starts = np.flatnonzero(starts_a_point)
    counts = np.diff(starts, append=batch.shape[1])
    # The draws are laid out as (repeat, point). A point that has kept fewer repeats is padded with its last.
    repeats = np.arange(counts.max(initial=1))[:, None]
    draws = starts + np.minimum(repeats, counts - 1)
    values = function(batch[:, starts], np.flatnonzero(is_redrawn), batch[is_redrawn][:, draws])
    is_real = repeats < counts
    return values.swapaxes(1, 2)[:, is_real.T]
