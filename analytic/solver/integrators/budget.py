"""Projects the cost of each pass and whether it will converge, so that what will not is refused early."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.solver.clock import PATIENCE, Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.base import Nodes

# Counted seconds for Deterministics, once the free variables are solved.
EXTRA = 15.0
# Seconds for each node and mode, which the clock does not count. Only a jump's many small modes make them matter.
_FOR_EACH_MODE = 1e-6


class Outlook(NamedTuple):
    """What an integrator expects of its passes."""

    # The nodes that an easy posterior takes in all.
    usual_nodes: int
    # The errors, in tolerances, from which a first long pass is granted, a second, and so on.
    within_reach: tuple[float, ...]
    # Whether the density is smooth enough for the rule to converge, judged from some nodes.
    is_smooth: Callable[[Nodes], bool]

    def usual_seconds(self, density: Collapsed) -> float:
        return 2 * _seconds(density, self.usual_nodes)


def _seconds(density: Collapsed, size: float) -> float:
    return 1e-9 * size * density.work


class Budget:
    """Any pass may run that ends within the patience. One that ends later must be projected to converge."""

    def __init__(self, outlook: Outlook, tolerance: float, clock: Clock) -> None:
        self._outlook, self._tolerance, self._clock = outlook, tolerance, clock
        self._is_smooth: bool | None = None
        # The long passes so far, by what was being compared: a new kind of comparison may show a larger error.
        self._granted: dict[str, int] = {}

    def allow_search(self, density: Collapsed) -> None:
        self._clock.allow(
            min(_seconds(density, 2_000 * density.dimensions + self._outlook.usual_nodes / 5), self._clock.ceiling)
        )

    def grants(self, size: float, density: Collapsed, last: Nodes, error: float | None, compared: str) -> bool:
        """For a pass of about this many nodes after `last`, whose `error` is None if nothing was compared yet."""
        clock, seconds = self._clock, _seconds(density, size) * (2 if density.eliminators else 1.2)
        is_short = clock.spent + seconds <= PATIENCE
        is_far = error is not None and error > 5 * self._tolerance
        if is_far and _FOR_EACH_MODE * size * (last.partition.count - 1) > PATIENCE / 3 and not self._smooth(last):
            return False
        # A short pass is not held to its projection either, if it is converging.
        is_near = clock.spent + 3 * seconds > PATIENCE
        if is_near and clock.spent + seconds <= clock.ceiling and self._is_converging(size, last, error, compared):
            self._granted[compared] = self._granted.get(compared, 0) + (not is_short)
            clock.allow(3 * seconds + 5)
            return True
        return is_short

    def _is_converging(self, size: float, last: Nodes, error: float | None, compared: str) -> bool:
        partition = last.partition
        if error is None:
            # Far more nodes than an easy posterior takes mean long arms or ridges.
            easy = self._outlook.usual_nodes * (partition.siblings[:, 0] == np.arange(partition.count)).sum()
            is_near = size <= easy and last.lost < 50 * self._tolerance
        else:
            reach = self._outlook.within_reach[self._granted.get(compared, 0) :]
            is_near = bool(reach) and error <= reach[0] * self._tolerance
        return is_near and self._smooth(last)

    def _smooth(self, last: Nodes) -> bool:
        if self._is_smooth is None:
            self._clock.allow(2 * _seconds(last.density, 200 * last.density.dimensions) + 1)
            self._is_smooth = self._outlook.is_smooth(last)
        return self._is_smooth

    def grants_extra(self, size: float, density: Collapsed, began: float) -> bool:
        """For a pass that only Deterministics need. Such passes began at that time."""
        seconds = 2 * _seconds(density, size)
        if self._clock.spent - began + seconds > max(EXTRA, min(2 * began, self._clock.ceiling - began)):
            return False
        self._clock.allow(PATIENCE + 3 * seconds)
        return True
