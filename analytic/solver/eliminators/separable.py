"""Scalars that are independent given the rest: ∫ Π pⱼ(xⱼ) dx = Π Σₖ wⱼₖ pⱼ(xⱼₖ), with a rule (x, w) for each."""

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


class Grids(NamedTuple):
    """(scalar, node of its grid, position). The nodes are evenly spaced in some smooth coordinate."""

    values: Array
    log_weights: Array
    # (scalar, position): a value of high density, and the log of the integral over the density there.
    peak: Array
    log_volume: Array

    @classmethod
    def of(cls, values: Array, heights: Array, log_widths: Array | float) -> "Grids":
        best = np.where(np.isnan(heights), -np.inf, heights).argmax(axis=1)[:, None]
        top = np.take_along_axis(heights, best, axis=1)
        log_weights = heights - np.where(np.isfinite(top), top, 0) + log_widths
        if (failed := np.isnan(log_weights)).any():
            beside = failed.copy()
            beside[:, 1:] |= failed[:, :-1]
            beside[:, :-1] |= failed[:, 1:]
            felt = (beside & (heights > top - _HARMLESS_FALL)).any(axis=1, keepdims=True)
            log_weights[failed & ~felt] = -np.inf
        log_volume = np.log(np.exp(log_weights).sum(axis=1))
        peak = np.take_along_axis(np.broadcast_to(values, heights.shape), best, axis=1)[:, 0]
        return cls(values, log_weights - log_volume[:, None], peak, log_volume)


class Separable(Eliminator):
    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._terms = sparse.csr_array(problem.terms.pattern[:, self.at].T)
        # Each scalar's own part of the log density.
        self.density = problem.sums(self._terms)

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        if unknowns[-1].discrete != cls.discrete:
            return False
        return widest_term(problem, unknowns) <= 1

    @classmethod
    def degrees(cls, function: Function, chosen: Array) -> Array:
        return function.pattern @ chosen.astype(int)

    @property
    def width(self) -> int:
        return 4 * self.size * self.order

    @abstractmethod
    def grids(self, positions: Array, wide: bool = False) -> Grids:
        """`wide` ones are far longer and finer, to audit the others."""

    def only(self, which: Array) -> Self:
        """Some of the scalars, at a cost in proportion."""
        some = copy.copy(self)
        some.at, some.size = self.at[which], which.size
        if which.size < self.size:
            some.density = self.problem.sums(self._terms[which])
        return some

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
            function = group.function_of(cores)
            scalars = group.function.pattern[[core.element for core in cores]][:, self.at] @ np.arange(self.size)
            which, back = np.unique(scalars, return_inverse=True)
            part = self.only(which)
            values, log_weights = (np.empty((count, nodes.size, self.order)) for count in (len(cores), which.size))
            for some, positions, _ in nodes.density.batches(nodes.points, 4 * len(cores) * self.order, False):
                grids = part.grids(positions)
                values[:, some] = function(positions, part.at, grids.values).transpose(0, 2, 1)
                log_weights[:, some] = grids.log_weights.transpose(0, 2, 1)
            for core, rows, k in zip(cores, values, back, strict=True):
                if self.discrete:
                    yield DiscreteMixture(nodes, rows, log_weights[k])
                else:
                    yield Gridded(nodes, links.inverse(core.link, rows), log_weights[k], tolerance)
