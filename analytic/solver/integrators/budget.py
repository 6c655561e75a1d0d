"""Decides whether a quadrature may make another pass, so that one which will not converge is refused early.

Any pass may run that ends within the clock's patience. One that ends later must be projected to converge. All times
are in counted seconds (see `../clock.py`).
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.solver.clock import PATIENCE, Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.base import Nodes

# The time for Deterministics, once the free variables are solved.
EXTRA_SECONDS = 15.0
# Seconds for each node and mode, which the clock does not count. Only a jump's many small modes make them matter.
_FOR_EACH_MODE = 1e-6
# Values of the density for each dimension: in the search for modes, and in the test of smoothness.
_SEARCH_VALUES = 2_000
_SMOOTHNESS_VALUES = 200
# An error of more than so many tolerances is far from converged.
_FAR_TOLERANCES = 5
# A first long pass is refused if the last nodes lost so many tolerances of the mass.
_MOST_LOST_TOLERANCES = 50


class Outlook(NamedTuple):
    """What an integrator expects of its passes."""

    # The nodes that an easy posterior takes in all.
    usual_nodes: int
    # The errors, in tolerances, from which a first long pass is granted, a second, and so on.
    within_reach: tuple[float, ...]
    # Whether the density is smooth enough for the rule to converge, judged from some nodes.
    is_smooth: Callable[[Nodes], bool]

    def usual_seconds(self, density: Collapsed) -> float:
        """Returns the time for an easy posterior, with as much again for its marginals."""
        return 2 * _seconds(density, self.usual_nodes)


class ErrorBasis(Enum):
    """What has been compared between passes to give the error so far."""

    NOTHING = auto()
    EVIDENCE = auto()
    MARGINALS = auto()


def _seconds(density: Collapsed, values: float) -> float:
    """Returns the time for so many values of the density."""
    return 1e-9 * values * density.work


class Budget:
    """Grants or refuses the passes of one quadrature, and raises its clock's limit for those that it grants."""

    def __init__(self, outlook: Outlook, tolerance: float, clock: Clock) -> None:
        self._outlook = outlook
        self._tolerance = tolerance
        self._clock = clock
        # None until it has been tested.
        self._smoothness: bool | None = None
        # They are counted for each basis, since a new kind of comparison may show a larger error.
        self._long_passes = dict.fromkeys(ErrorBasis, 0)

    def allow_search(self, density: Collapsed) -> None:
        """Allows the time for the search for modes and the first look."""
        values = _SEARCH_VALUES * density.dimensions + self._outlook.usual_nodes / 5
        self._clock.allow(min(_seconds(density, values), self._clock.ceiling))

    def grants(self, size: float, density: Collapsed, last: Nodes, error: float | None, basis: ErrorBasis) -> bool:
        """Whether a pass of about `size` nodes may follow `last`, whose `error` is None if nothing was compared yet."""
        clock = self._clock
        # Marginals cost more where they are mixtures of conditionals.
        seconds = _seconds(density, size) * (2 if density.eliminators else 1.2)
        is_short = clock.spent + seconds <= PATIENCE

        is_far = error is not None and error > _FAR_TOLERANCES * self._tolerance
        has_costly_modes = _FOR_EACH_MODE * size * (last.partition.count - 1) > PATIENCE / 3
        if is_far and has_costly_modes and not self._is_smooth(last):
            return False

        # A short pass that may overrun is not held to its projection either, if it is converging.
        may_overrun = clock.spent + 3 * seconds > PATIENCE
        is_affordable = clock.spent + seconds <= clock.ceiling
        if may_overrun and is_affordable and self._is_converging(size, last, error, basis):
            if not is_short:
                self._long_passes[basis] += 1
            clock.allow(3 * seconds + 5)
            return True
        return is_short

    def _is_converging(self, size: float, last: Nodes, error: float | None, basis: ErrorBasis) -> bool:
        if error is None:
            # Far more nodes than an easy posterior takes mean long arms or ridges.
            partition = last.partition
            states = (partition.siblings[:, 0] == np.arange(partition.count)).sum()
            is_easy = size <= self._outlook.usual_nodes * states
            is_within_reach = is_easy and last.lost < _MOST_LOST_TOLERANCES * self._tolerance
        else:
            reaches = self._outlook.within_reach
            granted = self._long_passes[basis]
            is_within_reach = granted < len(reaches) and error <= reaches[granted] * self._tolerance
        return is_within_reach and self._is_smooth(last)

    def _is_smooth(self, last: Nodes) -> bool:
        if self._smoothness is None:
            self._clock.allow(2 * _seconds(last.density, _SMOOTHNESS_VALUES * last.density.dimensions) + 1)
            self._smoothness = self._outlook.is_smooth(last)
        return self._smoothness

    def grants_extra(self, size: float, density: Collapsed, solved_at: float) -> bool:
        """Whether a pass may run that only Deterministics need. The free variables took `solved_at` seconds."""
        seconds = 2 * _seconds(density, size)
        allowed = max(EXTRA_SECONDS, min(2 * solved_at, self._clock.ceiling - solved_at))
        if self._clock.spent - solved_at + seconds > allowed:
            return False
        self._clock.allow(PATIENCE + 3 * seconds)
        return True
