"""The lines of a lattice, along its axes and diagonals, and the choice of the one that a function crosses best.

A marginal CDF is an integral of a step function, on which the trapezoid rule is poor. Integrating first along a line
that crosses the step leaves a smooth integrand: preintegration (Griewank, Kuo, Leövey and Sloan, 2018).
"""

from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.base import Nodes
from conjcheck.analytic.solver.nodes.lines import Lines

# At a finer step than this, the nodes need no midpoints.
_FINE_STEP = 0.15
# With fewer nodes than this, two rounds of midpoints cost little.
_FEW_NODES = 2_000
# The most nodes, over all directions, whose lines are kept.
_MOST_CACHED = 1_500_000
# Keeps the cost of a line that runs along a level set finite, so that one node cannot veto a direction.
_LEAST_SQUARED_COSINE = 0.03
# The nodes that are sampled to choose the directions.
_SAMPLED_NODES = 400
# The further nodes that are sampled for each patch.
_SAMPLED_NODES_PER_PATCH = 20


def _axes_and_diagonals(dimensions: int) -> Array:
    """Returns the integer step (direction, axis) along each axis, and then along both diagonals of each pair."""
    axes = np.eye(dimensions, dtype=np.int64)
    moves = list(axes)
    for j in range(dimensions):
        for i in range(j):
            moves += [axes[j] + axes[i], axes[j] - axes[i]]
    return np.array(moves)


def _halvings(step: float, node_count: int) -> int:
    """Returns how many times the spacing along a line is halved by interpolation."""
    if step < _FINE_STEP:
        return 0
    return 2 if node_count < _FEW_NODES else 1


class Directions:
    """A lattice's nodes, arranged into parallel lines in any of several directions."""

    def __init__(self, nodes: Nodes, keys: Array, bits: int, step: float) -> None:
        """`keys` are the nodes' sorted integer coordinates, packed at `bits` for each axis."""
        self._log_weights = nodes.log_weights
        self._weights = nodes.weights
        self._patch = nodes.patch
        self._patch_count = nodes.partition.count
        self._keys = keys
        self._bits = bits
        # What one step along each axis adds to a key.
        self._key_steps = 1 << (bits * np.arange(nodes.partition.dimensions, dtype=np.int64))
        self._moves = _axes_and_diagonals(nodes.partition.dimensions)
        self._halvings = _halvings(step, nodes.size)
        self._cached_lines: dict[int, tuple[Array, Lines]] = {}

    def neighbours(self, side: int) -> Array:
        """Returns (axis, node): the next node on one side (±1), or the node itself where there is none."""
        wanted = self._keys + side * self._key_steps[:, None]
        nearest = np.minimum(np.searchsorted(self._keys, wanted), self._keys.size - 1)
        return np.where(self._keys[nearest] == wanted, nearest, np.arange(self._keys.size))

    @cached_property
    def _next_nodes(self) -> Array:
        return self.neighbours(1)

    def lines(self, direction: int) -> tuple[Array, Lines]:
        """Returns the nodes in order along the lines of one direction, with -1 between lines; and those lines."""
        if direction not in self._cached_lines:
            order = self._order_along(self._moves[direction])
            if self._keys.size * len(self._cached_lines) > _MOST_CACHED:
                self._cached_lines.clear()
            # The index -1 picks the NaN that separates two lines.
            log_weights = np.append(self._log_weights, np.nan)[order]
            self._cached_lines[direction] = (order, Lines(log_weights, self._halvings))
        return self._cached_lines[direction]

    def _order_along(self, move: Array) -> Array:
        key_step = move @ self._key_steps
        last_axis = np.flatnonzero(move)[-1]
        steps_along = (self._keys // self._key_steps[last_axis]) % (1 << self._bits)
        # Stepping back to the start gives all nodes of a line one key, and a stable sort keeps them in order.
        order = np.argsort(self._keys - steps_along * key_step, kind="stable")
        breaks = np.flatnonzero(np.diff(self._keys[order]) != key_step) + 1
        return np.insert(order, breaks, -1)

    @cached_property
    def _sample(self) -> tuple[Array, Array, Array]:
        """Some nodes, their weights, and the nodes before them (axis, sampled node).

        They are chosen by the square roots of the weights, so as to come from the shoulders as well as the peaks.
        """
        roots = np.sqrt(self._weights)
        count = _SAMPLED_NODES + _SAMPLED_NODES_PER_PATCH * self._patch_count
        sampled = np.unique(np.searchsorted(np.cumsum(roots), (np.arange(count) + 0.5) / count * roots.sum()))
        weights = roots[sampled] * np.maximum(roots[sampled], roots.sum() / count)
        return sampled, weights, self.neighbours(-1)[:, sampled]

    def steepest(self, values: Array) -> tuple[Array, Array]:
        """Returns, for each node, the best direction for a function with these values, and the function's slope.

        The best direction is that in which the values are least often level within the node's patch. The slope is the
        greatest change over one step along an axis.
        """
        sampled, weights, previous_nodes = self._sample
        gradients = values[self._next_nodes[:, sampled]] - values[previous_nodes]
        squared_lengths = np.square(self._moves).sum(axis=1, keepdims=True)
        squared_cosines = np.square(self._moves @ gradients) / (squared_lengths * np.square(gradients).sum(axis=0))
        # (direction, sampled node)
        costs = np.fmax(weights * squared_lengths**2 / (squared_cosines + _LEAST_SQUARED_COSINE) ** 2, 0)
        if self._patch_count == 1:
            best = costs.sum(axis=1).argmin(keepdims=True)
        else:
            best = np.argmin([np.bincount(self._patch[sampled], cost, self._patch_count) for cost in costs], axis=0)
        return best[self._patch], np.abs(values[self._next_nodes] - values).max(axis=0)
