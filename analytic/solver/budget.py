"""Projects the cost of each pass and whether it will converge, so that what will not is refused early."""

import numpy as np

from conjcheck.analytic.solver import wording
from conjcheck.analytic.solver.clock import LONGEST, PATIENCE, Clock
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.grids.lattice import Lattice
from conjcheck.analytic.solver.grids.nodes import Nodes

# By dimensions: the nodes that an easy posterior takes in all its passes.
_USUAL_NODES = (10, 300, 2_500, 20_000, 120_000, 600_000)
# The errors, in tolerances, from which a first and then a second long pass are granted.
_WITHIN_REACH = (50.0, 8.0)
_WITHIN_REACH_SCATTERED = (4.0, 2.8, 2.0, 1.4)
# Counted seconds for Deterministics, once the free variables are solved.
EXTRA = 15.0
# Seconds for each node and mode, which the clock does not count. Only a jump's many small modes make them matter.
_FOR_EACH_MODE = 1e-6


def usual_seconds(density: Collapsed) -> float:
    return 2e-9 * density.work * _USUAL_NODES[min(density.dimensions, 5)]


def roughness(nodes: Nodes) -> float:
    """The trapezoid rule's error along lines through the posterior, at a step of a third of an sd.

    A smooth density has next to none. At a jump, a kink or a funnel's neck it falls too slowly for any lattice.
    """
    rng, d, along = np.random.default_rng(0), nodes.patches.dimensions, np.arange(-48, 49) / 6
    starts = nodes.typical[np.linspace(10, 188, 2 * d).astype(int)]
    directions = rng.standard_normal((starts.size, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    t = nodes.t[starts, None] + along[:, None] * directions[:, None]
    found = nodes.patches.log_density(np.repeat(nodes.patch[starts], along.size), t.reshape(-1, d))
    found = np.fmax(found.reshape(starts.size, -1), -np.inf) - (along / 6) ** 8
    weights = np.exp(found - found.max(axis=1, keepdims=True))
    return float(np.mean(np.abs(weights @ (-1.0) ** np.arange(along.size)) / weights.sum(axis=1)))


class Budget:
    """Any pass may run that ends within the patience. One that ends later must be projected to converge."""

    def __init__(self, density: Collapsed, tolerance: float, clock: Clock) -> None:
        self._density, self._tolerance, self._clock = density, tolerance, clock
        self._usual = _USUAL_NODES[min(density.dimensions, 5)]
        self._is_smooth: bool | None = None
        # The long passes so far, by what was being compared: a new kind of comparison may show a larger error.
        self._granted: dict[str, int] = {}
        if (seconds := usual_seconds(density)) > LONGEST:
            raise wording.too_slow(density, seconds)

    def allow_search(self) -> None:
        self._clock.allow(min(self._seconds(2_000 * self._density.dimensions + self._usual / 5), LONGEST))

    def _seconds(self, size: float) -> float:
        return 1e-9 * size * self._density.work

    def grants(self, size: float, last: Nodes, error: float | None, compared: str) -> bool:
        """For a pass of about this many nodes after `last`, whose `error` is None if nothing was compared yet."""
        clock, seconds = self._clock, self._seconds(size) * (2 if self._density.parts else 1.2)
        is_short = clock.spent + seconds <= PATIENCE
        is_far = error is not None and error > 5 * self._tolerance
        if is_far and _FOR_EACH_MODE * size * (last.patches.count - 1) > PATIENCE / 3 and not self._smooth(last):
            return False
        # A short pass is not held to its projection either, if it is converging.
        is_near = clock.spent + 3 * seconds > PATIENCE
        if is_near and clock.spent + seconds <= LONGEST and self._is_converging(size, last, error, compared):
            self._granted[compared] = self._granted.get(compared, 0) + (not is_short)
            clock.allow(3 * seconds + 5)
            return True
        return is_short

    def _is_converging(self, size: float, last: Nodes, error: float | None, compared: str) -> bool:
        is_lattice, patches = isinstance(last, Lattice), last.patches
        if error is None:
            # Far more nodes than an easy posterior takes mean long arms or ridges.
            easy = self._usual * (patches.siblings[:, 0] == np.arange(patches.count)).sum()
            is_near = size <= easy and last.lost < _WITHIN_REACH[0] * self._tolerance
        else:
            reach = (_WITHIN_REACH if is_lattice else _WITHIN_REACH_SCATTERED)[self._granted.get(compared, 0) :]
            is_near = bool(reach) and error <= reach[0] * self._tolerance
        return is_near and self._smooth(last)

    def _smooth(self, last: Nodes) -> bool:
        if self._is_smooth is None:
            d = last.patches.dimensions
            self._clock.allow(2 * self._seconds(200 * d) + 1)
            self._is_smooth = not (isinstance(last, Lattice) and d) or roughness(last) < max(self._tolerance, 3e-4)
        return self._is_smooth

    def grants_extra(self, size: float, began: float) -> bool:
        """For a pass that only Deterministics need. Such passes began at that time."""
        seconds = 2 * self._seconds(size)
        if self._clock.spent - began + seconds > max(EXTRA, min(2 * began, LONGEST - began)):
            return False
        self._clock.allow(PATIENCE + 3 * seconds)
        return True
