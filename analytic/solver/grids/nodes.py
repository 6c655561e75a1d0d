"""Weighted points that stand for the posterior of the lattice's variables and the states."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.grids.patches import Patches


class Nodes(ABC):
    # The probability below which a tail is no longer known.
    floor: float
    # An estimate of the probability that lies beyond the nodes, or where the density could not be computed.
    lost: float = 0.0
    # Marks the nodes beyond which nothing is known.
    edge: Array

    def __init__(self, patches: Patches, patch: Array, t: Array, log_masses: Array) -> None:
        self.patches, self.patch, self.t, self.size = patches, patch, t, patch.size
        self.log_total = float(log_sum(log_masses))
        self.log_weights = log_masses - self.log_total
        self.weights = np.exp(self.log_weights)
        # The number of nodes in the grid of each independent scalar.
        self.order = patches.density.scalars.order if patches.density.scalars else 0

    @cached_property
    def points(self) -> Array:
        """(coordinate, node)."""
        return self.patches.points(self.patch, self.t).T

    @cached_property
    def typical(self) -> Array:
        """Some nodes, chosen in proportion to their weights."""
        return np.minimum(np.searchsorted(np.cumsum(self.weights), (np.arange(199) + 0.5) / 199), self.size - 1)

    def thinned(self, least: float) -> Array:
        """The weights, with those below `least` pooled into fewer nodes."""
        if least not in self._thinned:
            light = self.weights < least
            pooled = least * np.diff(np.floor(np.cumsum(self.weights * light) / least), prepend=0)
            self._thinned[least] = np.where(light, pooled, self.weights)
        return self._thinned[least]

    @cached_property
    def _thinned(self) -> dict[float, Array]:
        return {}

    @property
    def mismatch(self) -> float:
        """Two patches each measure their overlap. They disagree if a narrow mode falls between a broad one's nodes."""
        patches = self.patches
        if patches.siblings.shape[1] == 1:
            return 0.0
        felt = np.flatnonzero(self.weights > 1e-6 / self.size)
        patch = self.patch[felt]
        shares = patches.shares(patch, self.points.T[felt]) * self.weights[felt]
        overlaps = np.stack([np.bincount(patch, share, patches.count) for share in shares], axis=1)
        rank = (patches.siblings == np.arange(patches.count)[:, None]).argmax(axis=1)
        return float(np.abs(overlaps - overlaps[patches.siblings, rank[:, None]])[patches.siblings >= 0].sum() / 4)

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent points (coordinate, draw) from the density itself, by rejection."""

    @abstractmethod
    def describe(self) -> str: ...
