"""The lines of a lattice, along its axes and diagonals, and the choice of the one that a function crosses best.

A marginal CDF is an integral of a step function, on which the trapezoid rule is poor. Integrating first along a line
that crosses the step leaves a smooth integrand: preintegration (Griewank, Kuo, Leövey and Sloan, 2018).
"""

from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.base import Nodes
from conjcheck.analytic.solver.nodes.lines import Lines

# At a finer step the nodes need no midpoints. With fewer nodes than the second, two rounds of them cost little.
_FINE_STEP, _FEW_NODES = 0.15, 2_000
_MOST_CACHED = 1_500_000
# Keeps the cost of a line that runs along a level set finite, so that one node cannot veto a direction.
_LEAST_SQUARED_COSINE = 0.03


class Directions:
    """`keys` are the nodes' sorted integer coordinates, packed at `bits` for each axis."""

    def __init__(self, nodes: Nodes, keys: Array, bits: int, step: float) -> None:
        self._log_weights, self._weights, self._patch = nodes.log_weights, nodes.weights, nodes.patch
        self._patches, self._keys, self._bits = nodes.partition.count, keys, bits
        axes = np.eye(nodes.partition.dimensions, dtype=np.int64)
        self._units = 1 << bits * np.arange(len(axes), dtype=np.int64)
        diagonals = (axes[j] + side * axes[i] for j in range(len(axes)) for i in range(j) for side in (1, -1))
        self._moves = np.array([*axes, *diagonals])
        self._levels = 0 if step < _FINE_STEP else 2 if nodes.size < _FEW_NODES else 1
        self._lines: dict[int, tuple[Array, Lines]] = {}

    def neighbours(self, side: int) -> Array:
        """(axis, node): the next node on one side, or the node itself."""
        wanted = self._keys + side * self._units[:, None]
        at = np.minimum(np.searchsorted(self._keys, wanted), self._keys.size - 1)
        return np.where(self._keys[at] == wanted, at, np.arange(self._keys.size))

    @cached_property
    def _following(self) -> Array:
        return self.neighbours(1)

    def lines(self, direction: int) -> tuple[Array, Lines]:
        """The node at each place of the lines in one direction, or -1 between lines; and those lines."""
        if direction not in self._lines:
            move = self._moves[direction]
            offset = move @ self._units
            along = (self._keys // self._units[np.flatnonzero(move)[-1]]) % (1 << self._bits)
            order = np.argsort(self._keys - along * offset, kind="stable")
            order = np.insert(order, np.flatnonzero(np.diff(self._keys[order]) != offset) + 1, -1)
            if self._keys.size * len(self._lines) > _MOST_CACHED:
                self._lines.clear()
            self._lines[direction] = order, Lines(np.append(self._log_weights, np.nan)[order], self._levels)
        return self._lines[direction]

    @cached_property
    def _sampled(self) -> tuple[Array, Array, Array]:
        """Nodes from the shoulders as well as the peaks, their weights, and the nodes before them."""
        roots, count = np.sqrt(self._weights), 400 + 20 * self._patches
        some = np.unique(np.searchsorted(np.cumsum(roots), (np.arange(count) + 0.5) / count * roots.sum()))
        return some, roots[some] * np.maximum(roots[some], roots.sum() / count), self.neighbours(-1)[:, some]

    def steepest(self, values: Array) -> tuple[Array, Array]:
        """For each node: the direction in which the values are least often level in its patch, and their slope."""
        some, weights, before = self._sampled
        slopes = values[self._following[:, some]] - values[before]
        lengths = np.square(self._moves).sum(axis=1, keepdims=True)
        squared_cosines = np.square(self._moves @ slopes) / (lengths * np.square(slopes).sum(axis=0))
        costs = np.fmax(weights * lengths**2 / (squared_cosines + _LEAST_SQUARED_COSINE) ** 2, 0)
        if self._patches == 1:
            best = costs.sum(axis=1).argmin(keepdims=True)
        else:
            best = np.argmin([np.bincount(self._patch[some], cost, self._patches) for cost in costs], axis=0)
        return best[self._patch], np.abs(values[self._following] - values).max(axis=0)
