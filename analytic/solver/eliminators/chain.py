"""A chain of discrete states, summed by the forward algorithm: αₜ(k) = Σⱼ αₜ₋₁(j) ψₜ(j, k) (Baum and others, 1970).

ψₜ holds the terms that end at step t. Paths are drawn back from the last step to the first (Chib, 1996). Several chains
are one, laid end to end.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, depth_first_order

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates
from conjcheck.analytic.solver.density.states import ranges

_MOST_STATES = 20


def _path(terms: sparse.csr_array) -> Array | None:
    """For a pattern (term, coordinate): an order in which each term has only neighbours, if there is one."""
    if np.diff(terms.indptr).max(initial=0) > 2:
        return None
    graph = sparse.csr_array(terms.T @ terms + sparse.eye_array(terms.shape[1], dtype=bool))
    count, labels = connected_components(graph, directed=False)
    neighbours = np.diff(graph.indptr) - 1
    ends = np.flatnonzero(neighbours < 2)
    ends = ends[np.unique(labels[ends], return_index=True)[1]]
    if neighbours.max() > 2 or ends.size < count:
        return None
    return np.concatenate([depth_first_order(graph, end, return_predecessors=False) for end in ends])


class Chain(Eliminator):
    method, discrete, calls = "by the forward algorithm", True, 10

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self.at = self.at[_path(problem.terms.pattern[:, self.at])]
        ends = ranges(problem, unknowns, most=2)
        self._values = np.arange(ends.min(), ends.max() + 1)
        self.order = self._values.size
        terms = sparse.coo_array(problem.terms.pattern[:, self.at])
        last = np.full(terms.shape[0], -1)
        np.maximum.at(last, terms.row, terms.col)
        used = np.flatnonzero(last >= 0)
        self._density = problem.sums(sparse.csr_array((np.ones(used.size), (last[used], used)), terms.shape[::-1]))
        # Even steps take one value and odd steps another, so that every step sees every pair at once.
        self._pairs = np.reshape(np.meshgrid(self._values, self._values), (2, -1, 1))[np.arange(self.size) % 2]

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        if not unknowns[-1].discrete or _path(problem.terms.pattern[:, coordinates(unknowns)]) is None:
            return False
        return bool(np.ptp(ranges(problem, unknowns[-1:], most=2)) < _MOST_STATES)

    @classmethod
    def is_worthwhile(cls, size: int, left: int, others: Sequence[Unknown]) -> bool:
        """A few states usually move the modes of the rest, and are better enumerated."""
        return size > 4

    @property
    def work(self) -> float:
        return (self._density.work + 30 * self.size) * self.order**2

    @property
    def width(self) -> int:
        return 2 * self.size * self.order**2

    def _traced(self, positions: Array, choose: Callable[[Array], Array]) -> Array:
        """Moves the chain to a path, whose steps are chosen from their log probabilities. Gives its log volume."""
        every = np.arange(positions.shape[1])
        logs = self._density(positions, self.at, self._pairs).reshape(self.size, self.order, self.order, -1)
        # (step, state before, state, position)
        logs[1::2] = logs[1::2].swapaxes(1, 2).copy()
        tops = logs.max(axis=(1, 2))
        factors = np.exp(logs - tops[:, None, None])
        filtered, total = np.empty(factors.shape[:1] + factors.shape[2:]), tops.sum(axis=0)
        before = np.full(filtered.shape[1:], 1 / self.order)
        for t, factor in enumerate(factors):
            joint = np.einsum("jp,jkp->kp", before, factor)
            total += np.log(scale := joint.sum(axis=0))
            before = filtered[t] = joint / scale
        path = np.empty((self.size, every.size), dtype=int)
        path[-1] = choose(np.log(filtered[-1]))
        for t in range(self.size - 2, -1, -1):
            path[t] = choose(np.log(filtered[t] * factors[t + 1][:, path[t + 1], every]))
        positions[self.at] = self._values[path]
        return total - logs[np.arange(self.size)[:, None], np.roll(path, 1, axis=0), path, every].sum(axis=0)

    def fill(self, positions: Array) -> Array:
        return self._traced(positions, lambda logs: logs.argmax(axis=0))

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        self._traced(positions, lambda logs: (logs + rng.gumbel(size=logs.shape)).argmax(axis=0))
