"""Discrete scalars that are independent given the rest, such as a mixture's labels: p(rest) = Π Σₖ pⱼ(k, rest).

All the scalars are summed over one list of consecutive values. A count with no bound is cut off, and the list grows
while that loses any mass that matters. The scalars are drawn back by the Gumbel-max trick (Gumbel, 1954).
"""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.eliminator import REPRESENTATIVES
from conjcheck.analytic.solver.density.problem import Problem, Unknown, named
from conjcheck.analytic.solver.density.states import FIRST_REACH, beyond, ranges
from conjcheck.analytic.solver.eliminators.separable import Grids, Separable
from conjcheck.analytic.solver.nodes.base import Nodes

# The longest list of values.
_MOST_VALUES = 2_000
# The first guess at the list comes from so many entries of each variable.
_ENTRIES_EXAMINED = 4
# A value whose log probability is lower adds nothing in double precision.
_LEAST_LOG_PROBABILITY = -40.0
# The share of the tolerance that may be cut off the end of the list.
_CUT_SHARE = 0.01
# The share of the tolerance that one value outside the list may hold. It will have many neighbours.
_OUTSIDE_SHARE = 1e-3


class Summation(Separable):
    method = "summed entry by entry"
    discrete = True

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        ends = ranges(problem, unknowns, most=_ENTRIES_EXAMINED)
        # The least and the greatest value of any entry. Either may be infinite.
        self._ends = (ends[:, 0].min(), ends[:, 1].max())
        self._list_values(FIRST_REACH)

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        # A single one, such as a change point, usually moves the modes of the rest, so it is enumerated instead.
        return unknowns[-1].coordinates.size > 1 and super().takes(problem, unknowns)

    def _values_within(self, reach: float) -> Array:
        """Returns the values between the ends. A count with no bound is cut off `reach` from its start."""
        start = self.problem.start[self.at]
        low, high = np.where(np.isfinite(self._ends), self._ends, [start.min() - reach, start.max() + reach])
        return np.arange(low, high + 1)

    def _list_values(self, reach: float) -> None:
        """Sets the list of values that are summed, or refuses if it is too long."""
        is_bounded = np.isfinite(self._ends).all()
        length = np.ptp(self._ends) if is_bounded else self._values_within(reach).size
        if length > _MOST_VALUES:
            raise Unsolvable(
                f"the entries of {named(self.unknowns)} can take more than {_MOST_VALUES:,} values. "
                "Bounding them with pm.Truncated, or summing them out of the model, might help"
            )
        self._reach = reach
        self._values = self._values_within(reach)
        self.order = self._values.size

    @property
    def work(self) -> float:
        return self.node_work * self.order

    def started_from(self, position: Array) -> Self:
        """Returns a summation whose list has every value with some probability here, even past a gap."""
        wider = copy.copy(self)
        while True:
            grids = wider.grids(position[:, None], wide=True)
            is_probable = (grids.log_weights[..., 0] > _LEAST_LOG_PROBABILITY).any(axis=0)
            probable = grids.values[0, is_probable, 0]
            if np.isin(probable, wider._values).all():
                return wider
            low, high = wider._ends
            wider._ends = (min(low, probable.min()), max(high, probable.max()))
            wider._list_values(2 * wider._reach)

    def covering(self, nodes: Nodes, tolerance: float) -> Self:
        """Returns a summation with twice the reach if this one cuts off too much, and otherwise itself.

        A count that is small at the mode may be large far along a ridge, as in an N-mixture.
        """
        is_cut = np.isinf(self._ends)
        if not is_cut.any():
            return self
        weighty_nodes = np.flatnonzero(nodes.weights > _CUT_SHARE * tolerance / nodes.size / self.order)
        probability_at_cuts = 0.0
        for batch, positions, _ in nodes.density.batches(nodes.points[:, weighty_nodes]):
            at_cuts = np.exp(self.grids(positions).log_weights[:, [0, -1]][:, is_cut])
            probability_at_cuts += np.nansum(at_cuts, axis=(0, 1)) @ nodes.weights[weighty_nodes[batch]]
        # What lies beyond is taken to be as much as the last value's probability, over as many values again.
        if probability_at_cuts * self.order < _CUT_SHARE * tolerance:
            return self
        wider = copy.copy(self)
        wider._list_values(2 * self._reach)
        return wider

    def require_complete(self, positions: Array, tolerance: float) -> None:
        drawn = positions[self.at]
        is_unlisted = (drawn < self._values[0]) | (drawn > self._values[-1])
        if not is_unlisted.any():
            return
        grids = self.grids(positions)
        at_drawn, at_peak = self.log_densities(positions, np.stack([drawn, grids.peak], axis=1)).transpose(1, 0, 2)
        log_probabilities = at_drawn - at_peak - grids.log_volume
        if (log_probabilities[is_unlisted] > np.log(tolerance * _OUTSIDE_SHARE)).any():
            raise Unsolvable(
                f"entries of {named(self.unknowns)} have probability far beyond the values that were summed. "
                "Bounding them with pm.Truncated might help"
            )

    def grids(self, positions: Array, wide: bool = False) -> Grids:
        listed = self._values
        if wide:
            listed = np.union1d(listed, beyond(listed[0], listed[-1]))
        values = np.broadcast_to(listed[:, None], (self.size, listed.size, positions.shape[1]))
        return Grids.of(values, self.log_densities(positions, values[..., :1]), log_widths=0.0)

    def representatives(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns evenly spaced quantiles of each scalar, under a random shift."""
        grids = self.grids(positions)
        positions[self.at] = grids.peak
        shifts = rng.random((self.size, 1, positions.shape[1]))
        levels = (np.arange(REPRESENTATIVES)[:, None] + shifts) / REPRESENTATIVES
        indices = np.zeros(levels.shape, dtype=int)
        for cumulative in np.cumsum(np.exp(grids.log_weights), axis=1).swapaxes(0, 1)[:-1]:
            indices += cumulative[:, None] < levels
        return self._values[indices], grids.log_volume.sum(axis=0)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        log_weights = self.grids(positions).log_weights
        positions[self.at] = self._values[(log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)]
