"""Weighted points that stand for the posterior of the variables that are not eliminated: E f ≈ Σ wᵢ f(xᵢ).

Each mode has a *patch* (see `partition.py`): its share of the density, in coordinates t that suit that mode.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

if TYPE_CHECKING:
    from conjcheck.analytic.solver.nodes.directions import Directions

# The size of the systematic sample that stands for the bulk.
_TYPICAL_NODES = 199
# The probability that is left out of the sums for `mismatch`.
_IGNORED_PROBABILITY = 1e-6


class Nodes:
    """A set of weighted nodes. A rule that has more structure, such as a lattice, overrides the defaults."""

    # The probability below which a tail is no longer known.
    floor: float = 0.0
    # An estimate of the probability that lies beyond the nodes, or where the density could not be computed.
    lost: float = 0.0
    # The fall in log weight past which there are no nodes.
    drop: float = np.inf
    # The log of the volume that each node stands for, if they are evenly spaced.
    log_cell: float = 0.0

    def __init__(self, partition: PartitionOfUnity, patch: Array, t: Array, log_masses: Array) -> None:
        """Each node has a `patch`, coordinates `t` (node, dimension) in that patch, and an unnormalised log mass."""
        self.partition = partition
        self.density = partition.density
        self.patch = patch
        self.t = t
        self.size = patch.size
        self.log_total = float(log_sum(log_masses))
        self.log_weights = log_masses - self.log_total
        self.weights = np.exp(self.log_weights)
        # Marks the nodes beyond which nothing is known.
        self.edge = np.zeros(self.size, dtype=bool)

    @cached_property
    def directions(self) -> "Directions | None":
        """The evenly spaced lines on which the nodes lie, if they do."""
        return None

    @property
    def log_densities(self) -> Array:
        """The posterior's log density at each node, in the patches' coordinates."""
        return self.log_weights - self.log_cell

    def behind_walls(self, least: float) -> Array:
        """Returns points (coordinate, point) of zero density that lie next to nodes of more than this weight."""
        return self.points[:, :0]

    @cached_property
    def points(self) -> Array:
        """The nodes in the density's own coordinates: (coordinate, node)."""
        return self.partition.points(self.patch, self.t).T

    @cached_property
    def typical(self) -> Array:
        """The indices of some nodes, chosen in proportion to their weights by systematic sampling."""
        levels = (np.arange(_TYPICAL_NODES) + 0.5) / _TYPICAL_NODES
        return np.minimum(np.searchsorted(np.cumsum(self.weights), levels), self.size - 1)

    def thinned(self, least: float) -> Array:
        """Returns the weights, with those below `least` pooled into fewer nodes if neighbours in order are alike."""
        return self.weights

    def _overlaps(self) -> tuple[Array, Array]:
        """Returns two tables (patch, sibling): their overlap, and the effective number of nodes that measure it.

        The overlap is ∫ s₁ s₂ p for the two patches' shares s₁ and s₂, summed over the first one's nodes.
        """
        partition = self.partition
        weighty_nodes = np.flatnonzero(self.weights > _IGNORED_PROBABILITY / self.size)
        overlaps = np.zeros(partition.siblings.shape)
        sums_of_squares = np.zeros(partition.siblings.shape)
        for batch in partition.batches(weighty_nodes.size):
            nodes = weighty_nodes[batch]
            patch = self.patch[nodes]
            weighted_shares = partition.shares(patch, self.points.T[nodes]) * self.weights[nodes]
            for sibling, terms in enumerate(weighted_shares):
                overlaps[:, sibling] += np.bincount(patch, terms, partition.count)
                sums_of_squares[:, sibling] += np.bincount(patch, terms**2, partition.count)
        return overlaps, np.nan_to_num(overlaps**2 / sums_of_squares)

    @property
    def mismatch(self) -> float:
        """The error that shows when two patches each measure their overlap.

        They disagree if a narrow mode falls between a broad one's nodes.
        """
        partition = self.partition
        if partition.siblings.shape[1] == 1:
            return 0.0
        overlaps, effective_nodes = self._overlaps()
        is_self = partition.siblings == np.arange(partition.count)[:, None]
        overlaps_by_sibling = overlaps[partition.siblings, is_self.argmax(axis=1)[:, None]]
        gaps = np.abs(overlaps - overlaps_by_sibling)
        # The overlap is only the rim of the narrow patch. If the broad one misses that, it counts all within it twice.
        rims = np.maximum(overlaps, overlaps_by_sibling)
        missed = np.nan_to_num(gaps**2 / rims)
        # Nor is a rim resolved on which only a node or two lie, though they may agree with the other patch by luck.
        missed = np.maximum(missed, rims * np.exp(1 - np.maximum(effective_nodes, 1)))
        errors = gaps / 4 + missed * partition.inside_to_rim / 2
        return float(errors[(partition.siblings >= 0) & ~is_self].sum())


class Probes(Nodes):
    """Points at which conditional distributions are wanted. They belong to no patch, and need not sum to 1."""

    def __init__(self, density: Collapsed, points: Array, log_weights: Array | None = None) -> None:
        self.density = density
        self.points = points
        self.size = points.shape[1]
        self.log_weights = np.zeros(self.size) if log_weights is None else log_weights
        self.weights = np.exp(self.log_weights)
        self.edge = np.zeros(self.size, dtype=bool)


class Rule(Nodes, ABC):
    """Nodes that cover the whole posterior."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Returns independent points (coordinate, draw) from the density itself, by rejection."""

    @abstractmethod
    def sees(self, patch: Array, t: Array, log_densities: Array) -> Array:
        """Marks the points whose density in their patch the sum has accounted for."""

    @abstractmethod
    def describe(self) -> str:
        """Names the rule and its size, for the solution's `method`."""
