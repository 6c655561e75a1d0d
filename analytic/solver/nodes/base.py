"""Weighted points that stand for the posterior of the variables that are not eliminated: E f ≈ Σ wᵢ f(xᵢ)."""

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
_TYPICAL = 199
# The probability that is left out of the sums for `mismatch`.
_UNFELT = 1e-6


class Nodes:
    """Each lies at `t` in the coordinates of its `patch`. Rules with no more structure than that keep the defaults."""

    # The probability below which a tail is no longer known.
    floor: float = 0.0
    # An estimate of the probability that lies beyond the nodes, or where the density could not be computed.
    lost: float = 0.0
    # The fall in log weight past which there are no nodes.
    drop: float = np.inf
    # The log of the volume that each node stands for, if they are evenly spaced.
    log_cell: float = 0.0

    def __init__(self, partition: PartitionOfUnity, patch: Array, t: Array, log_masses: Array) -> None:
        self.partition, self.density, self.patch, self.t, self.size = partition, partition.density, patch, t, patch.size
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
        """Of the posterior, in the patches' coordinates."""
        return self.log_weights - self.log_cell

    def behind_walls(self, least: float) -> Array:
        """Points (coordinate, point) of zero density next to nodes of more than this weight."""
        return self.points[:, :0]

    @cached_property
    def points(self) -> Array:
        """(coordinate, node)."""
        return self.partition.points(self.patch, self.t).T

    @cached_property
    def typical(self) -> Array:
        """Some nodes, chosen in proportion to their weights."""
        return np.minimum(
            np.searchsorted(np.cumsum(self.weights), (np.arange(_TYPICAL) + 0.5) / _TYPICAL), self.size - 1
        )

    def thinned(self, least: float) -> Array:
        """The weights, with those below `least` pooled into fewer nodes if neighbours in order are alike."""
        return self.weights

    @property
    def mismatch(self) -> float:
        """Two patches each measure their overlap. They disagree if a narrow mode falls between a broad one's nodes."""
        partition = self.partition
        if partition.siblings.shape[1] == 1:
            return 0.0
        felt = np.flatnonzero(self.weights > _UNFELT / self.size)
        sums = np.zeros((2, *partition.siblings.shape))
        for some in (felt[each] for each in partition.batches(felt.size)):
            shares = partition.shares(self.patch[some], self.points.T[some]) * self.weights[some]
            for k, share in enumerate(shares):
                sums[..., k] += [np.bincount(self.patch[some], share**power, partition.count) for power in (1, 2)]
        overlaps, effective_nodes = sums[0], np.nan_to_num(sums[0] ** 2 / sums[1])
        rank = (partition.siblings == np.arange(partition.count)[:, None]).argmax(axis=1)
        theirs = overlaps[partition.siblings, rank[:, None]]
        gaps = np.abs(overlaps - theirs)
        # The overlap is only the rim of the narrow patch. If the broad one misses that, it counts all within it twice.
        # Nor is a rim resolved on which only a node or two lie, though they may agree with the other patch by luck.
        rims = np.maximum(overlaps, theirs)
        missed = np.maximum(np.nan_to_num(gaps**2 / rims), rims * np.exp(1 - np.maximum(effective_nodes, 1)))
        is_other = (partition.siblings >= 0) & (partition.siblings != np.arange(partition.count)[:, None])
        return float((gaps / 4 + missed * partition.inside_to_rim / 2)[is_other].sum())


class Probes(Nodes):
    """Points at which conditional distributions are wanted. They belong to no patch, and need not sum to 1."""

    def __init__(self, density: Collapsed, points: Array, log_weights: Array | None = None) -> None:
        self.density, self.points, self.size = density, points, points.shape[1]
        self.log_weights = np.zeros(self.size) if log_weights is None else log_weights
        self.weights, self.edge = np.exp(self.log_weights), np.zeros(self.size, dtype=bool)


class Rule(Nodes, ABC):
    """Nodes that cover the whole posterior."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent points (coordinate, draw) from the density itself, by rejection."""

    @abstractmethod
    def sees(self, patch: Array, t: Array, log_densities: Array) -> Array:
        """Marks the points whose density in their patch the sum has accounted for."""

    @abstractmethod
    def describe(self) -> str: ...
