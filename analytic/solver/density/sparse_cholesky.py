"""Sparse Cholesky factors, Q = L Lᵀ, of many matrices with one pattern. The last axis of every array runs over them.

The order is multiple minimum degree (Liu, 1985): unknowns that do not touch each other are eliminated together, in
rounds, until a dense core is left. Group effects take a round or two, and a chain of n steps takes about log n.
Elements of Q⁻¹ come from the recurrence of Takahashi, Fagan and Chen (1973).
"""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from conjcheck.analytic.core.domains import Array

# A pivot that is a smaller share of its diagonal element is mostly rounding error.
_LEAST_PIVOT = 3e-14
# LAPACK is about this much quicker for each element than a sparse round, and so takes over once the graph fills in.
_DENSE_ADVANTAGE = 30
# It is quicker too for a matrix of at most the first size whose first unknowns each touch more than the second.
MOST_DENSE, _WIDE_BORDER = 1_500, 60


class _Round(NamedTuple):
    pivots: Array
    # For each edge: its pivot's place in `pivots`, the unknown at its other end, and its slot.
    owner: Array
    other: Array
    slots: Array
    # For each ordered pair of edges of one pivot: the two, and the slot between their other ends.
    first: Array
    second: Array
    between: Array
    # The pairs of the lower triangle, the distinct slots that they update, and the sum into those.
    lower: Array
    updated: Array
    into_updated: Any
    into_other: Any
    into_owner: Any
    into_first: Any


def _summing(targets: Array, size: int) -> Any:
    return sparse.csr_array((np.ones(targets.size), (targets, np.arange(targets.size))), shape=(size, targets.size))


def _plan(pattern: Any, first: Collection[int]) -> tuple[list[dict[int, list[int]]], list[int]]:
    """Each round's pivots with their neighbours, and the core."""
    size = pattern.shape[0]
    if not len(first) and _DENSE_ADVANTAGE * (np.diff(pattern.indptr).min() - 1) ** 2 >= size**2:
        return [], list(range(size))
    if len(first) and size <= MOST_DENSE and np.diff(pattern.indptr)[list(first)].mean() > _WIDE_BORDER:
        return [], [*first, *sorted(set(range(size)) - set(first))]
    graph = {i: set(row.tolist()) - {i} for i, row in enumerate(np.split(pattern.indices, pattern.indptr[1:-1]))}
    rounds = []
    while graph:
        least, forced = min(map(len, graph.values())), [i for i in first if i in graph]
        chosen: dict[int, list[int]] = {}
        blocked: set[int] = set()
        for i in forced or sorted(graph, key=lambda i: len(graph[i])):
            is_dense = _DENSE_ADVANTAGE * len(graph[i]) ** 2 >= len(graph) ** 2
            if not forced and (len(graph[i]) > 2 * least + 2 or is_dense):
                break
            if i not in blocked:
                chosen[i] = sorted(graph[i])
                blocked |= graph[i]
        if not chosen:
            break
        for i, neighbours in chosen.items():
            del graph[i]
            for j in neighbours:
                graph[j].update(neighbours)
                graph[j] -= {i, j}
        rounds.append(chosen)
    return rounds, sorted(graph)


class SymbolicFactor:
    """The plan for a symmetric pattern. A slot holds one element of the lower triangle, with room for the fill."""

    def __init__(self, pattern: Any, first: Collection[int] = ()) -> None:
        """The unknowns in `first` are eliminated before all others."""
        self.size = pattern.shape[0]
        rounds, core = _plan(sparse.csr_array(pattern), first)
        self.core = np.array(core, dtype=int)
        edges = [np.array([(i, j) for i in each for j in each[i]], dtype=int).reshape(-1, 2).T for each in rounds]
        every = np.arange(self.size)
        keys = [self._key(every, every), self._key(self.core[:, None], self.core).ravel()]
        self._keys = np.unique(np.concatenate([*keys, *(self._key(*pair) for pair in edges)]))
        self.slots = self._keys.size
        # The row and column that each slot holds.
        self.elements = np.divmod(self._keys, self.size)
        self.diagonal, self.core_slots = self.slot(every, every), self.slot(self.core[:, None], self.core)
        self.rounds = [self._round(each, pair) for each, pair in zip(rounds, edges, strict=True)]
        self.pairs = sum(each.first.size for each in self.rounds)
        self.work = 6.0 * (self.pairs + 3 * self.slots) + self.core.size**3 / 10
        # Nanoseconds for one vector in `whiten` or `colour`.
        self.solve_work = 6.0 * (self.size + sum(each.other.size for each in self.rounds)) + self.core.size**2 / 5

    def _key(self, i: Array, j: Array) -> Array:
        return np.maximum(i, j).astype(np.int64) * self.size + np.minimum(i, j)

    def slot(self, i: Array, j: Array) -> Array:
        """-1 for an element that has none."""
        keys = self._key(i, j)
        at = np.minimum(np.searchsorted(self._keys, keys), self._keys.size - 1)
        return np.where(self._keys[at] == keys, at, -1)

    def _round(self, chosen: dict[int, list[int]], edges: Array) -> _Round:
        counts, other = np.array([len(each) for each in chosen.values()]), edges[1]
        owner = np.repeat(np.arange(counts.size), counts)
        first, second = pairs_within(counts)
        between, lower = self.slot(other[first], other[second]), np.flatnonzero(first >= second)
        updated, target = np.unique(between[lower], return_inverse=True)
        sums = (target, updated.size), (other, self.size), (owner, counts.size), (first, other.size)
        indices = np.array(list(chosen)), owner, other, self.slot(*edges), first, second, between, lower, updated
        return _Round(*indices, *(_summing(*each) for each in sums))


def pairs_within(counts: Array) -> tuple[Array, Array]:
    """All ordered pairs of places that lie in the same run, for consecutive runs of these lengths."""
    widths, starts = np.repeat(counts, counts), np.repeat(np.cumsum(counts) - counts, counts)
    first = np.repeat(np.arange(widths.size), widths)
    return first, starts[first] + np.arange(first.size) - (np.cumsum(widths) - widths)[first]


def _inverse_factors(matrices: Array) -> Array:
    """The inverses of the Cholesky factors of (matrix, row, column); NaN where there is none."""
    size = matrices.shape[-1]
    if size > 10:
        found = np.empty_like(matrices)
        for k, matrix in enumerate(matrices):
            factor, failed = lapack.dpotrf(matrix, lower=True)
            found[k] = np.nan if failed else lapack.dtrtri(factor, lower=True)[0]
        return found
    left = np.moveaxis(matrices, 0, -1).copy()
    found = np.zeros_like(left) + np.eye(size)[..., None]
    for j in range(size):
        root = np.sqrt(left[j, j])
        column = left[j + 1 :, j] / root
        found[j] /= root
        found[j + 1 :] -= column[:, None] * found[j]
        left[j + 1 :, j + 1 :] -= column[:, None] * column
    return np.ascontiguousarray(np.moveaxis(found, -1, 0))


class Factors:
    """Each matrix as L Lᵀ. `values` (slot, matrix) is overwritten."""

    def __init__(self, plan: SymbolicFactor, values: Array) -> None:
        self.plan, self._multipliers = plan, []
        diagonal = values[plan.diagonal]
        for each in plan.rounds:
            edges = values[each.slots]
            multipliers = edges / values[plan.diagonal[each.pivots]][each.owner]
            products = multipliers[each.first[each.lower]] * edges[each.second[each.lower]]
            values[each.updated] -= each.into_updated @ products
            self._multipliers.append(multipliers)
        self._pivots = values[plan.diagonal]
        self._core = _inverse_factors(np.ascontiguousarray(np.moveaxis(values[plan.core_slots], -1, 0)))
        self._pivots[plan.core] = np.diagonal(self._core, axis1=1, axis2=2).T ** -2.0
        # The least share of a diagonal element that is left in its pivot: rounding errors grow by its inverse.
        self.health = np.where(diagonal > 0, self._pivots / diagonal, 0).min(axis=0)
        self.log_determinant = np.where(self.health > _LEAST_PIVOT, np.log(self._pivots).sum(axis=0), np.nan)

    def whiten(self, vectors: Array) -> Array:
        """L⁻¹ times (unknown, vector, matrix)."""
        found, core = vectors.copy(), self.plan.core
        for each, multipliers in zip(self.plan.rounds, self._multipliers, strict=True):
            passed = multipliers[:, None] * found[each.pivots[each.owner]]
            found -= (each.into_other @ passed.reshape(len(passed), found[0].size)).reshape(found.shape)
            found[each.pivots] /= np.sqrt(self._pivots[each.pivots, None])
        found[core] = (self._core @ np.ascontiguousarray(found[core].transpose(2, 0, 1))).transpose(1, 2, 0)
        return found

    def colour(self, white: Array) -> Array:
        """L⁻ᵀ times (unknown, vector, matrix): it turns standard normals into draws whose precision is the matrix."""
        found, core = white / np.sqrt(self._pivots[:, None]), self.plan.core
        found[core] = (self._core.mT @ np.ascontiguousarray(white[core].transpose(2, 0, 1))).transpose(1, 2, 0)
        for each, multipliers in zip(self.plan.rounds[::-1], self._multipliers[::-1], strict=True):
            passed = (multipliers[:, None] * found[each.other]).reshape(each.other.size, found[0].size)
            found[each.pivots] -= (each.into_owner @ passed).reshape(each.pivots.size, *found.shape[1:])
        return found

    @cached_property
    def inverse(self) -> Array:
        """The elements of the inverse that have a slot, by Takahashi's recurrence."""
        plan = self.plan
        found = np.zeros((plan.slots, len(self._core)))
        found[plan.core_slots] = np.moveaxis(self._core.transpose(0, 2, 1) @ self._core, 0, -1)
        for each, multipliers in zip(plan.rounds[::-1], self._multipliers[::-1], strict=True):
            found[each.slots] = edges = -(each.into_first @ (multipliers[each.second] * found[each.between]))
            found[plan.diagonal[each.pivots]] = 1 / self._pivots[each.pivots] - each.into_owner @ (multipliers * edges)
        return found
