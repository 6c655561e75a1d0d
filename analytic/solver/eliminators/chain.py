"""A chain of discrete states, summed by the forward algorithm: αₜ(k) = Σⱼ αₜ₋₁(j) ψₜ(j, k) (Baum and others, 1970).

The potential ψₜ holds the terms of the density that end at step t. Paths are drawn back from the last step to the first
(Chib, 1996). Several chains are one, laid end to end.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, depth_first_order

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, coordinates
from conjcheck.analytic.solver.density.states import ranges

# The most values that one step may take.
_MOST_STATES = 20
# So many steps or fewer usually move the modes of the rest, and are better enumerated.
_MOST_ENUMERATED_STEPS = 4
# Nanoseconds for one pair of states at one step, beside the density's own.
_WORK_PER_PAIR = 30


def _chain_order(terms: sparse.csr_array) -> Array | None:
    """Orders the columns of a pattern (term, coordinate) so that each term has only neighbours; None if none can."""
    if np.diff(terms.indptr).max(initial=0) > 2:
        return None
    graph = sparse.csr_array(terms.T @ terms + sparse.eye_array(terms.shape[1], dtype=bool))
    component_count, components = connected_components(graph, directed=False)
    degrees = np.diff(graph.indptr) - 1
    ends = np.flatnonzero(degrees < 2)
    first_ends = ends[np.unique(components[ends], return_index=True)[1]]
    has_branch = degrees.max() > 2
    has_loop = first_ends.size < component_count
    if has_branch or has_loop:
        return None
    return np.concatenate([depth_first_order(graph, end, return_predecessors=False) for end in first_ends])


def _log_potentials(problem: Problem, steps: Array) -> Function:
    """Returns the function whose element t sums the terms that end at coordinate steps[t]."""
    terms = sparse.coo_array(problem.terms.pattern[:, steps])
    last_step = np.full(terms.shape[0], -1)
    np.maximum.at(last_step, terms.row, terms.col)
    used = np.flatnonzero(last_step >= 0)
    return problem.sums(sparse.csr_array((np.ones(used.size), (last_step[used], used)), terms.shape[::-1]))


def _forward(potentials: Array, log_scale: Array) -> tuple[Array, Array]:
    """Runs the forward algorithm on potentials (step, state before, state, position) that were divided by a scale.

    Returns each state's probability given the steps so far (step, state, position), and the log of the whole sum.
    """
    steps, states, _, count = potentials.shape
    filtered = np.empty((steps, states, count))
    log_total = log_scale.copy()
    # The first step's potential ignores the state before it, so any distribution for that will do.
    previous = np.full((states, count), 1 / states)
    for t, potential in enumerate(potentials):
        joint = np.einsum("jp,jkp->kp", previous, potential)
        total = joint.sum(axis=0)
        log_total += np.log(total)
        previous = joint / total
        filtered[t] = previous
    return filtered, log_total


class Chain(Eliminator):
    method = "by the forward algorithm"
    discrete = True
    calls = 10

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self.at = self.at[_chain_order(problem.terms.pattern[:, self.at])]
        ends = ranges(problem, unknowns, most=2)
        self._values = np.arange(ends.min(), ends.max() + 1)
        self.order = self._values.size
        self._log_potentials = _log_potentials(problem, self.at)
        # (step, pair, 1). Even steps take one value and odd steps another, so every step sees every pair at once.
        self._pairs = np.reshape(np.meshgrid(self._values, self._values), (2, -1, 1))[np.arange(self.size) % 2]

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        if not unknowns[-1].discrete or _chain_order(problem.terms.pattern[:, coordinates(unknowns)]) is None:
            return False
        return bool(np.ptp(ranges(problem, unknowns[-1:], most=2)) < _MOST_STATES)

    @classmethod
    def is_worthwhile(cls, size: int, left: int, others: Sequence[Unknown]) -> bool:
        return size > _MOST_ENUMERATED_STEPS

    @property
    def work(self) -> float:
        return (self._log_potentials.work + _WORK_PER_PAIR * self.size) * self.order**2

    @property
    def width(self) -> int:
        return 2 * self.size * self.order**2

    def _move_to_path(self, positions: Array, choose: Callable[[Array], Array]) -> Array:
        """Moves the chain to a path, and returns its log volume there.

        From the last step back, `choose` picks each step's states from their log probabilities (state, position).
        """
        # (step, state before, state, position)
        log_potentials = self._log_potentials(positions, self.at, self._pairs)
        log_potentials = log_potentials.reshape(self.size, self.order, self.order, -1)
        # At an odd step the two values of a pair have changed roles.
        log_potentials[1::2] = log_potentials[1::2].swapaxes(1, 2).copy()
        log_scales = log_potentials.max(axis=(1, 2))
        potentials = np.exp(log_potentials - log_scales[:, None, None])
        filtered, log_total = _forward(potentials, log_scales.sum(axis=0))

        columns = np.arange(positions.shape[1])
        path = np.empty((self.size, columns.size), dtype=int)
        path[-1] = choose(np.log(filtered[-1]))
        for t in reversed(range(self.size - 1)):
            path[t] = choose(np.log(filtered[t] * potentials[t + 1][:, path[t + 1], columns]))
        positions[self.at] = self._values[path]
        along_path = log_potentials[np.arange(self.size)[:, None], np.roll(path, 1, axis=0), path, columns]
        return log_total - along_path.sum(axis=0)

    def fill(self, positions: Array) -> Array:
        return self._move_to_path(positions, lambda log_probabilities: log_probabilities.argmax(axis=0))

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        def gumbel_max(log_probabilities: Array) -> Array:
            return (log_probabilities + rng.gumbel(size=log_probabilities.shape)).argmax(axis=0)

        self._move_to_path(positions, gumbel_max)
