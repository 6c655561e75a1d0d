"""Discrete scalars that are independent given the rest, such as a mixture's labels: p(rest) = Π Σₖ pⱼ(k, rest).

They are drawn back by the Gumbel-max trick (Gumbel, 1954).
"""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.problem import Problem, Unknown, named
from conjcheck.analytic.solver.density.states import FIRST_REACH, beyond, ranges
from conjcheck.analytic.solver.eliminators.separable import WORK_PER_NODE, Grids, Separable
from conjcheck.analytic.solver.nodes.base import Nodes

_MOST_VALUES = 2_000
# A value whose log probability is lower adds nothing in double precision.
_LEAST_LOG_PROBABILITY = -40.0
# The share of the tolerance that may be cut off the end of the list.
_CUT_SHARE = 0.01
# The share of the tolerance that one value outside the list may hold. It will have many neighbours.
_OUTSIDE_SHARE = 1e-3


class Summation(Separable):
    method, discrete = "summed entry by entry", True

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        ends = ranges(problem, unknowns, most=4)
        self._ends = ends[:, 0].min(), ends[:, 1].max()
        self._allow(FIRST_REACH)

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        # A single one, such as a change point, usually moves the modes of the rest, so each value is a state.
        return unknowns[-1].coordinates.size > 1 and super().takes(problem, unknowns)

    def _window(self, reach: float) -> Array:
        """One list of values for all the entries. A count with no bound is cut off this far from its start."""
        start = self.problem.start[self.at]
        low, high = np.where(np.isfinite(self._ends), self._ends, [start.min() - reach, start.max() + reach])
        return np.arange(low, high + 1)

    def _allow(self, reach: float) -> None:
        bounded = np.isfinite(self._ends).all()
        if (np.ptp(self._ends) if bounded else self._window(reach).size) > _MOST_VALUES:
            raise Unsolvable(
                f"the entries of {named(self.unknowns)} can take more than {_MOST_VALUES:,} values. "
                "Bounding them with pm.Truncated, or summing them out of the model, might help"
            )
        self._reach, self._values = reach, self._window(reach)
        self.order = self._values.size

    @property
    def work(self) -> float:
        return (self.density.work + WORK_PER_NODE * self.size) * self.order

    def settled(self, position: Array) -> Self:
        """Takes in any value that has some probability here, even past a gap."""
        wider = copy.copy(self)
        while True:
            grids = wider.grids(position[:, None], wide=True)
            felt = grids.values[0, (grids.log_weights[..., 0] > _LEAST_LOG_PROBABILITY).any(axis=0), 0]
            if np.isin(felt, wider._values).all():
                return wider
            wider._ends = min(wider._ends[0], felt.min()), max(wider._ends[1], felt.max())
            wider._allow(2 * wider._reach)

    def covering(self, nodes: Nodes, tolerance: float) -> Self:
        """A count that is small at the mode may be large far along a ridge, as in an N-mixture."""
        if not (is_open := np.isinf(self._ends)).any():
            return self
        felt, at_ends = np.flatnonzero(nodes.weights > _CUT_SHARE * tolerance / nodes.size / self.order), 0.0
        for some, positions, _ in nodes.density.batches(nodes.points[:, felt]):
            ends = np.exp(self.grids(positions).log_weights[:, [0, -1]][:, is_open])
            at_ends += np.nansum(ends, axis=(0, 1)) @ nodes.weights[felt[some]]
        # What lies beyond is taken to be as much as the last value's probability, over as many values again.
        if at_ends * self.order < _CUT_SHARE * tolerance:
            return self
        wider = copy.copy(self)
        wider._allow(2 * self._reach)
        return wider

    def require_complete(self, positions: Array, tolerance: float) -> None:
        drawn = positions[self.at]
        if (is_outside := (drawn < self._values[0]) | (drawn > self._values[-1])).any():
            grids = self.grids(positions)
            own, peak = self.density(positions, self.at, np.stack([drawn, grids.peak], axis=1)).transpose(1, 0, 2)
            if (own - peak - grids.log_volume > np.log(tolerance * _OUTSIDE_SHARE))[is_outside].any():
                raise Unsolvable(
                    f"entries of {named(self.unknowns)} have probability far beyond the values that were summed. "
                    "Bounding them with pm.Truncated might help"
                )

    def grids(self, positions: Array, wide: bool = False) -> Grids:
        listed = np.union1d(self._values, beyond(*self._values[[0, -1]])) if wide else self._values
        values = np.broadcast_to(listed[:, None], (self.size, listed.size, positions.shape[1]))
        return Grids.of(values, self.density(positions, self.at, values[..., :1]), 0.0)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        log_weights = self.grids(positions).log_weights
        positions[self.at] = self._values[(log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)]
