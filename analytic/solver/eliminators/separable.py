"""Scalars that are independent given the rest: ∫ Π pⱼ(xⱼ) dx = Π Σₖ wⱼₖ pⱼ(xⱼₖ), with a rule (x, w) for each.

This is what sums over discrete scalars (`summation.py`) and quadrature over continuous ones (`quadrature.py`) share.
A subclass lays each scalar's rule, or *grid*.
"""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, widest_term
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixtures import ContinuousMixture, DiscreteMixture, Gridded
from conjcheck.analytic.solver.nodes.base import Nodes

# Arithmetic may fail at a node whose neighbours are this far below the peak in log density: a share of 1e-6.
_HARMLESS_FALL = 14.0
# Nanoseconds for one scalar at one node, beside the density's own.
WORK_PER_NODE = 40
# The arrays of all the scalars' nodes that are held at once.
_ARRAYS_HELD = 4


class Grids(NamedTuple):
    """Each scalar's conditional distribution, on nodes that are evenly spaced in some smooth coordinate."""

    # (scalar, node of its grid, position). Each grid's weights sum to 1.
    values: Array
    log_weights: Array
    # (scalar, position): a value of high density, and the log of the integral over the density there.
    peak: Array
    log_volume: Array

    @classmethod
    def of(cls, values: Array, log_densities: Array, log_widths: Array | float) -> "Grids":
        """Sums the nodes, each of which stands for its own width. A grid that fails where it matters is NaN."""
        highest_node = np.where(np.isnan(log_densities), -np.inf, log_densities).argmax(axis=1)[:, None]
        highest = np.take_along_axis(log_densities, highest_node, axis=1)
        log_weights = log_densities - np.where(np.isfinite(highest), highest, 0) + log_widths
        has_failed = np.isnan(log_weights)
        if has_failed.any():
            is_by_failure = has_failed.copy()
            is_by_failure[:, 1:] |= has_failed[:, :-1]
            is_by_failure[:, :-1] |= has_failed[:, 1:]
            is_harmed = (is_by_failure & (log_densities > highest - _HARMLESS_FALL)).any(axis=1, keepdims=True)
            log_weights[has_failed & ~is_harmed] = -np.inf
        log_volume = np.log(np.exp(log_weights).sum(axis=1))
        peak = np.take_along_axis(np.broadcast_to(values, log_densities.shape), highest_node, axis=1)[:, 0]
        return cls(values, log_weights - log_volume[:, None], peak, log_volume)


class Separable(Eliminator):
    """An eliminator for scalars of which no two share a term of the density."""

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._terms_by_scalar = sparse.csr_array(problem.terms.pattern[:, self.at].T)
        # Each scalar's own part of the log density.
        self.density = problem.sums(self._terms_by_scalar)

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        if unknowns[-1].discrete != cls.discrete:
            return False
        # In a density of one piece, each node of a scalar's grid would cost as much as a whole draw does.
        if problem.terms.size == 1 and problem.size > 1 and not cls.discrete:
            return False
        return widest_term(problem, unknowns) <= 1

    @classmethod
    def degrees(cls, function: Function, chosen: Array) -> Array:
        """Counts the scalars on which each element depends, since `mixtures` can give any function of one."""
        return function.pattern @ chosen.astype(int)

    @property
    def node_work(self) -> float:
        """Roughly the nanoseconds for one node of every scalar's grid, at one position."""
        return self.density.work + WORK_PER_NODE * self.size

    @property
    def width(self) -> int:
        return _ARRAYS_HELD * self.size * self.order

    def log_densities(self, positions: Array, values: Array) -> Array:
        """Returns each scalar's own log density at its values (scalar, value, position)."""
        return self.density(positions, self.at, values)

    @abstractmethod
    def grids(self, positions: Array, wide: bool = False) -> Grids:
        """Returns each scalar's grid at each position. `wide` ones are far longer and finer, to audit the others."""

    def only(self, which: Array) -> Self:
        """Returns an eliminator for the scalars with these indices, whose cost is in proportion."""
        subset = copy.copy(self)
        subset.at = self.at[which]
        subset.size = which.size
        if which.size < self.size:
            subset.density = self.problem.sums(self._terms_by_scalar[which])
        return subset

    def fill(self, positions: Array, wide: bool = False) -> Array:
        grids = self.grids(positions, wide)
        positions[self.at] = grids.peak
        return grids.log_volume.sum(axis=0)

    def audit(self, positions: Array, rng: np.random.Generator) -> Array:
        return self.fill(positions, wide=True)

    def mixtures(
        self, nodes: Nodes, wanted: Mapping[Group, Sequence[Core]], tolerance: float
    ) -> Iterator[ContinuousMixture | DiscreteMixture]:
        for group, cores in wanted.items():
            # Each core depends on one scalar, so this product is that scalar's index.
            pattern = group.function.pattern[[core.element for core in cores]][:, self.at]
            scalars, grid_of_core = np.unique(pattern @ np.arange(self.size), return_inverse=True)
            values, log_weights = self.only(scalars)._tabulated(group.function_of(cores), nodes)
            for core, core_values, grid in zip(cores, values, grid_of_core, strict=True):
                if self.discrete:
                    yield DiscreteMixture(nodes, core_values, log_weights[grid])
                else:
                    yield Gridded(nodes, links.inverse(core.link, core_values), log_weights[grid], tolerance)

    def _tabulated(self, function: Function, nodes: Nodes) -> tuple[Array, Array]:
        """Returns a function's values (element, node, grid node), and the log weights (scalar, node, grid node)."""
        values = np.empty((function.size, nodes.size, self.order))
        log_weights = np.empty((self.size, nodes.size, self.order))
        width = _ARRAYS_HELD * function.size * self.order
        for batch, positions, _ in nodes.density.batches(nodes.points, width, whole=False):
            grids = self.grids(positions)
            values[:, batch] = function(positions, self.at, grids.values).transpose(0, 2, 1)
            log_weights[:, batch] = grids.log_weights.transpose(0, 2, 1)
        return values, log_weights
