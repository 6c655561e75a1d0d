"""Sparse Cholesky factors, Q = L Lᵀ, of many matrices with one pattern. The last axis of every array runs over them.

The order is multiple minimum degree (Liu, 1985): unknowns that do not touch each other are eliminated together, in
rounds, until a dense core is left. Group effects take a round or two, and a chain of n steps takes about log n.
Elements of Q⁻¹ come from the recurrence of Takahashi, Fagan and Chen (1973).

`SymbolicFactor` plans the work once for the pattern, and `Factors` does it for a batch of matrices. A matrix is stored
as a vector of *slots*: one for each element of the lower triangle that is nonzero, or that the elimination fills in.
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
# The largest matrix that is factored densely because its border is wide.
MOST_DENSE = 1_500
# A border is wide, and LAPACK quicker, if the unknowns that go first touch more than so many others on average.
_WIDE_BORDER = 60
# Dense matrices up to this size are factored all at once in NumPy, and larger ones one by one in LAPACK.
_LARGEST_BATCHED = 10

# The pivots of one round, each with its neighbours at that time.
type _Neighbours = dict[int, list[int]]


class _Round(NamedTuple):
    """The indices for eliminating one set of pivots. An edge joins a pivot to one of its neighbours."""

    pivots: Array
    # For each edge: its pivot's place in `pivots`, the unknown at its other end, and its slot.
    edge_pivot: Array
    edge_neighbour: Array
    edge_slots: Array
    # For each ordered pair of edges of one pivot: the two edges, and the slot between their other ends.
    first_edge: Array
    second_edge: Array
    pair_slots: Array
    # The pairs that lie in the lower triangle, and the distinct slots that they update.
    lower_pairs: Array
    updated_slots: Array
    # Sparse matrices that add up: the lower pairs by updated slot, the edges by neighbour and by pivot, and all the
    # pairs by their first edge.
    sum_by_slot: Any
    sum_by_neighbour: Any
    sum_by_pivot: Any
    sum_by_first_edge: Any


def _summing(targets: Array, size: int) -> Any:
    """Returns the sparse matrix that adds each row k of an array into row targets[k] of `size` rows."""
    return sparse.csr_array((np.ones(targets.size), (targets, np.arange(targets.size))), shape=(size, targets.size))


def _next_pivots(graph: dict[int, set[int]], first: Collection[int]) -> _Neighbours:
    """Chooses unknowns of low degree that do not touch each other. There are none once the graph is dense."""
    candidates = [i for i in first if i in graph]
    if not candidates:
        most_degree = 2 * min(map(len, graph.values())) + 2
        for i in sorted(graph, key=lambda i: len(graph[i])):
            degree = len(graph[i])
            if degree > most_degree or _DENSE_ADVANTAGE * degree**2 >= len(graph) ** 2:
                break
            candidates.append(i)
    pivots: _Neighbours = {}
    blocked: set[int] = set()
    for i in candidates:
        if i not in blocked:
            pivots[i] = sorted(graph[i])
            blocked |= graph[i]
    return pivots


def _elimination_order(pattern: Any, first: Collection[int]) -> tuple[list[_Neighbours], list[int]]:
    """Returns each round's pivots with their neighbours, and the unknowns that are left for the dense core."""
    size = pattern.shape[0]
    row_lengths = np.diff(pattern.indptr)
    if not len(first) and _DENSE_ADVANTAGE * (row_lengths.min() - 1) ** 2 >= size**2:
        return [], list(range(size))
    if len(first) and size <= MOST_DENSE and row_lengths[list(first)].mean() > _WIDE_BORDER:
        return [], [*first, *sorted(set(range(size)) - set(first))]
    rows = np.split(pattern.indices, pattern.indptr[1:-1])
    graph = {i: set(row.tolist()) - {i} for i, row in enumerate(rows)}
    rounds = []
    while graph:
        pivots = _next_pivots(graph, first)
        if not pivots:
            break
        # Eliminating an unknown joins all its neighbours to each other.
        for i, neighbours in pivots.items():
            del graph[i]
            for j in neighbours:
                graph[j].update(neighbours)
                graph[j] -= {i, j}
        rounds.append(pivots)
    return rounds, sorted(graph)


def _edges(pivots: _Neighbours) -> Array:
    """Returns (2, edge): each edge's pivot, and its neighbour."""
    return np.array([(i, j) for i in pivots for j in pivots[i]], dtype=int).reshape(-1, 2).T


class SymbolicFactor:
    """The plan for factoring any matrix with a given symmetric pattern."""

    def __init__(self, pattern: Any, first: Collection[int] = ()) -> None:
        """The unknowns in `first` are eliminated before all others."""
        self.size = pattern.shape[0]
        pivots_by_round, core = _elimination_order(sparse.csr_array(pattern), first)
        self.core = np.array(core, dtype=int)
        edges_by_round = [_edges(pivots) for pivots in pivots_by_round]

        unknowns = np.arange(self.size)
        diagonal_keys = self._key(unknowns, unknowns)
        core_keys = self._key(self.core[:, None], self.core).ravel()
        edge_keys = [self._key(*edges) for edges in edges_by_round]
        self._keys = np.unique(np.concatenate([diagonal_keys, core_keys, *edge_keys]))
        self.slots = self._keys.size
        # The row and column that each slot holds.
        self.elements = np.divmod(self._keys, self.size)
        # The slots of the diagonal, and of the core as a square matrix.
        self.diagonal = self.slot(unknowns, unknowns)
        self.core_slots = self.slot(self.core[:, None], self.core)

        self.rounds = [
            self._round(pivots, edges) for pivots, edges in zip(pivots_by_round, edges_by_round, strict=True)
        ]
        self.pairs = sum(round_.first_edge.size for round_ in self.rounds)
        edge_count = sum(round_.edge_neighbour.size for round_ in self.rounds)
        # Nanoseconds to factor one matrix.
        self.work = 6.0 * (self.pairs + 3 * self.slots) + self.core.size**3 / 10
        # Nanoseconds for one vector in `whiten` or `colour`.
        self.solve_work = 6.0 * (self.size + edge_count) + self.core.size**2 / 5

    def _key(self, i: Array, j: Array) -> Array:
        """Returns the flat index of element (i, j), mirrored into the lower triangle."""
        return np.maximum(i, j).astype(np.int64) * self.size + np.minimum(i, j)

    def slot(self, i: Array, j: Array) -> Array:
        """Returns the slot of each element (i, j), or -1 for one that has none."""
        keys = self._key(i, j)
        slots = np.minimum(np.searchsorted(self._keys, keys), self._keys.size - 1)
        return np.where(self._keys[slots] == keys, slots, -1)

    def _round(self, pivots: _Neighbours, edges: Array) -> _Round:
        degrees = np.array([len(neighbours) for neighbours in pivots.values()])
        edge_pivot = np.repeat(np.arange(degrees.size), degrees)
        edge_neighbour = edges[1]
        first_edge, second_edge = pairs_within(degrees)
        pair_slots = self.slot(edge_neighbour[first_edge], edge_neighbour[second_edge])
        lower_pairs = np.flatnonzero(first_edge >= second_edge)
        updated_slots, place_among_updated = np.unique(pair_slots[lower_pairs], return_inverse=True)
        return _Round(
            pivots=np.array(list(pivots)),
            edge_pivot=edge_pivot,
            edge_neighbour=edge_neighbour,
            edge_slots=self.slot(*edges),
            first_edge=first_edge,
            second_edge=second_edge,
            pair_slots=pair_slots,
            lower_pairs=lower_pairs,
            updated_slots=updated_slots,
            sum_by_slot=_summing(place_among_updated, updated_slots.size),
            sum_by_neighbour=_summing(edge_neighbour, self.size),
            sum_by_pivot=_summing(edge_pivot, degrees.size),
            sum_by_first_edge=_summing(first_edge, edge_neighbour.size),
        )


def pairs_within(counts: Array) -> tuple[Array, Array]:
    """Returns all ordered pairs of indices that lie in the same run, for consecutive runs of these lengths."""
    run_lengths = np.repeat(counts, counts)
    run_starts = np.repeat(np.cumsum(counts) - counts, counts)
    first = np.repeat(np.arange(run_lengths.size), run_lengths)
    earlier_pairs = np.cumsum(run_lengths) - run_lengths
    second = run_starts[first] + np.arange(first.size) - earlier_pairs[first]
    return first, second


def _inverse_factors(matrices: Array) -> Array:
    """Returns the inverses of the Cholesky factors of (matrix, row, column), with NaN where there is no factor."""
    size = matrices.shape[-1]
    if size > _LARGEST_BATCHED:
        inverses = np.empty_like(matrices)
        for k, matrix in enumerate(matrices):
            factor, has_failed = lapack.dpotrf(matrix, lower=True)
            inverses[k] = np.nan if has_failed else lapack.dtrtri(factor, lower=True)[0]
        return inverses
    # The row operations that factor each matrix are applied to the identity as well.
    remainder = np.moveaxis(matrices, 0, -1).copy()
    inverses = np.zeros_like(remainder) + np.eye(size)[..., None]
    for j in range(size):
        root = np.sqrt(remainder[j, j])
        column = remainder[j + 1 :, j] / root
        inverses[j] /= root
        inverses[j + 1 :] -= column[:, None] * inverses[j]
        remainder[j + 1 :, j + 1 :] -= column[:, None] * column
    return np.ascontiguousarray(np.moveaxis(inverses, -1, 0))


def _times(matrices: Array, vectors: Array) -> Array:
    """Multiplies (matrix, row, column) by (column, vector, matrix), and returns (row, vector, matrix)."""
    return (matrices @ np.ascontiguousarray(vectors.transpose(2, 0, 1))).transpose(1, 2, 0)


class Factors:
    """A batch of matrices, each factored as L Lᵀ. `log_determinant` is NaN for one that has no sound factor."""

    def __init__(self, plan: SymbolicFactor, values: Array) -> None:
        """`values` (slot, matrix) is overwritten."""
        self.plan = plan
        diagonal = values[plan.diagonal]
        # For each round, (edge, matrix): the edge's element over its pivot.
        self._multipliers = []
        for round_ in plan.rounds:
            edges = values[round_.edge_slots]
            multipliers = edges / values[plan.diagonal[round_.pivots]][round_.edge_pivot]
            lower = round_.lower_pairs
            products = multipliers[round_.first_edge[lower]] * edges[round_.second_edge[lower]]
            values[round_.updated_slots] -= round_.sum_by_slot @ products
            self._multipliers.append(multipliers)
        self._pivots = values[plan.diagonal]
        self._inverse_core = _inverse_factors(np.ascontiguousarray(np.moveaxis(values[plan.core_slots], -1, 0)))
        self._pivots[plan.core] = np.diagonal(self._inverse_core, axis1=1, axis2=2).T ** -2.0
        # The least share of a diagonal element that is left in its pivot: rounding errors grow by its inverse.
        self.least_pivot_share = np.where(diagonal > 0, self._pivots / diagonal, 0).min(axis=0)
        is_sound = self.least_pivot_share > _LEAST_PIVOT
        self.log_determinant = np.where(is_sound, np.log(self._pivots).sum(axis=0), np.nan)

    def whiten(self, vectors: Array) -> Array:
        """Returns L⁻¹ times (unknown, vector, matrix), by forward substitution."""
        solution = vectors.copy()
        for round_, multipliers in zip(self.plan.rounds, self._multipliers, strict=True):
            updates = multipliers[:, None] * solution[round_.pivots[round_.edge_pivot]]
            updates = updates.reshape(len(updates), solution[0].size)
            solution -= (round_.sum_by_neighbour @ updates).reshape(solution.shape)
            solution[round_.pivots] /= np.sqrt(self._pivots[round_.pivots, None])
        solution[self.plan.core] = _times(self._inverse_core, solution[self.plan.core])
        return solution

    def colour(self, white: Array) -> Array:
        """Returns L⁻ᵀ times (unknown, vector, matrix): standard normals become draws whose precision is the matrix."""
        solution = white / np.sqrt(self._pivots[:, None])
        solution[self.plan.core] = _times(self._inverse_core.mT, white[self.plan.core])
        for round_, multipliers in zip(self.plan.rounds[::-1], self._multipliers[::-1], strict=True):
            updates = multipliers[:, None] * solution[round_.edge_neighbour]
            updates = updates.reshape(len(updates), solution[0].size)
            solution[round_.pivots] -= (round_.sum_by_pivot @ updates).reshape(round_.pivots.size, *solution.shape[1:])
        return solution

    @cached_property
    def inverse(self) -> Array:
        """The elements (slot, matrix) of the inverse that have a slot, by Takahashi's recurrence."""
        plan = self.plan
        inverse = np.zeros((plan.slots, len(self._inverse_core)))
        inverse[plan.core_slots] = np.moveaxis(self._inverse_core.mT @ self._inverse_core, 0, -1)
        for round_, multipliers in zip(plan.rounds[::-1], self._multipliers[::-1], strict=True):
            edges = -(round_.sum_by_first_edge @ (multipliers[round_.second_edge] * inverse[round_.pair_slots]))
            inverse[round_.edge_slots] = edges
            from_edges = round_.sum_by_pivot @ (multipliers * edges)
            inverse[plan.diagonal[round_.pivots]] = 1 / self._pivots[round_.pivots] - from_edges
        return inverse
