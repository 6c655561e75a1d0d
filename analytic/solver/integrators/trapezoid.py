"""The trapezoid rule on lattices of shrinking step, for up to five dimensions.

For a normal density the error at a step of h sds is about 2 exp(−2π² / h²) (Trefethen and Weideman, 2014). So a small
cut in the step more than halves the error, and the change from one pass to the next bounds it.

A lattice grows outward from each mode until its log weights have fallen by its `drop`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.integrators.budget import Outlook
from conjcheck.analytic.solver.integrators.refinement import Pass, Refinement
from conjcheck.analytic.solver.memory import most_nodes
from conjcheck.analytic.solver.nodes.base import Nodes
from conjcheck.analytic.solver.nodes.lattice import Lattice, Overgrown
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity, Tilted
from conjcheck.analytic.solver.search.between import FineLines
from conjcheck.analytic.solver.search.outside import UNSEEN_SHARE


class _LatticeSchedule(NamedTuple):
    """How the lattices are laid out in one number of dimensions."""

    # The nodes that an easy posterior takes in all its passes.
    usual_nodes: int
    # The step and drop of the first look, which goes as deep as is cheap, to show the tails.
    first_step: float
    first_drop: float
    # The drop of a later lattice, for a tolerance of 1e-4. In five dimensions a normal has 4e-6 beyond it.
    drop: float
    # The ratio of one step to the next, which gives two or three times the nodes.
    shrink: float


# By the number of dimensions, from 0.
_SCHEDULES = (
    _LatticeSchedule(usual_nodes=10, first_step=1.0, first_drop=60, drop=36.0, shrink=1.0),
    _LatticeSchedule(usual_nodes=300, first_step=1.0, first_drop=70, drop=36.0, shrink=1.5),
    _LatticeSchedule(usual_nodes=2_500, first_step=1.2, first_drop=55, drop=27.0, shrink=2**0.5),
    _LatticeSchedule(usual_nodes=20_000, first_step=1.4, first_drop=42, drop=21.0, shrink=1.35),
    _LatticeSchedule(usual_nodes=120_000, first_step=1.7, first_drop=34, drop=18.0, shrink=1.3),
    _LatticeSchedule(usual_nodes=600_000, first_step=1.8, first_drop=30, drop=16.5, shrink=1.25),
)
MOST_DIMENSIONS = len(_SCHEDULES) - 1

# With so many patches or more, the first look has at most this drop.
_MANY_PATCHES = 50
_DROP_FOR_MANY_PATCHES = 32
# At a smaller ratio of steps even a fourth-order error would not halve, and the change would be no bound.
_LEAST_SHRINK = 2**0.25
# Enough for jumps in one dimension, whose error falls only as the step does.
_MOST_PASSES = 26
# The errors, in tolerances, from which a first and a second long pass are granted.
_WITHIN_REACH = (50.0, 8.0)
# A lattice is planned to take this share of the room, since its size is only projected.
_FILLED = 0.95
# A lattice has a rim of nodes beyond its drop, which widens it by about this factor in each dimension.
_RIM_FACTOR = 1.17
# The share of the tolerance that may lie at the very end of the coordinates, before the posterior is called improper.
_UNBOUNDED_SHARE = 0.01
# Smooth densities show less roughness than this.
_SMOOTH = 3e-4

# A CDF that has not converged by this step, as on a bent ridge, does so only as a power of the step, and unevenly: two
# passes can err alike.
_SLOW_STEP = 0.3
# Its change is then believed to fall by at most this factor, twice a fourth-order error's at a ratio of √2.
_MOST_SLOW_GAIN = 8.0

# A tilted lattice follows a moment's integrand. It goes out to this, which is 1e100 sds, where a square nears overflow.
_FARTHEST_TILTED = 690.0
# The most nodes that it may have.
_MOST_TILTED = 1_000_000
# The first one may have this multiple of the posterior's nodes.
_FIRST_TILTED = 5
# It ends at this drop, by which a Student t's variance has lost 1e-8, or at the posterior's own if that is less.
_TILTED_DROP = 20.0


def roughness(nodes: Nodes) -> float:
    """Returns the trapezoid rule's error along random lines through the posterior, at a step of a third of an sd.

    A smooth density has next to none. At a jump, a kink or a funnel's neck it falls too slowly for any lattice.
    """
    rng = np.random.default_rng(0)
    dimensions = nodes.partition.dimensions
    starts = nodes.typical[np.linspace(10, 188, 2 * dimensions).astype(int)]
    directions = rng.standard_normal((starts.size, dimensions))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    distances = np.arange(-48, 49) / 6
    # (line, distance, coordinate).
    t = nodes.t[starts, None] + distances[:, None] * directions[:, None]
    patches = np.repeat(nodes.patch[starts], distances.size)
    log_densities = nodes.partition.log_density(patches, t.reshape(-1, dimensions)).reshape(starts.size, -1)
    # A smooth window makes each line die away before its ends.
    log_weights = np.fmax(log_densities, -np.inf) - (distances / 6) ** 8
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))

    # The error shows as the difference between the sums over the even and the odd points.
    signs = (-1.0) ** np.arange(distances.size)
    return float(np.mean(np.abs(weights @ signs) / weights.sum(axis=1)))


class Trapezoid(Refinement[Lattice]):
    most_dimensions = MOST_DIMENSIONS
    safety = 1.0
    is_noisy = False

    @property
    def outlook(self) -> Outlook:
        if self.density.dimensions > MOST_DIMENSIONS:
            raise refusals.too_many(self.density, f"The limit for a lattice is {MOST_DIMENSIONS}")
        return Outlook(_SCHEDULES[self.density.dimensions].usual_nodes, _WITHIN_REACH, self._is_smooth)

    def _is_smooth(self, nodes: Nodes) -> bool:
        return self.density.dimensions == 0 or roughness(nodes) < max(self.tolerance, _SMOOTH)

    def first_look(self, partition: PartitionOfUnity) -> Lattice:
        schedule = _SCHEDULES[partition.dimensions]
        drop = schedule.first_drop
        if partition.count >= _MANY_PATCHES:
            drop = min(drop, _DROP_FOR_MANY_PATCHES)
        lattice = Lattice(partition, schedule.first_step, drop, self.rng)
        if lattice.weights[lattice.unbounded].sum() > self.tolerance * _UNBOUNDED_SHARE:
            raise refusals.improper(self.density.problem, refusals.left_over(self.density))
        return lattice

    def passes(self) -> Iterator[Pass[Lattice]]:
        dimensions = self.density.dimensions
        schedule = _SCHEDULES[dimensions]
        drop = schedule.drop + max(np.log(1e-4 / self.tolerance), -3)
        # A stream of their own, so that the lines do not change the nodes.
        self._fine_lines = FineLines.through(self.last, np.random.default_rng(2))

        density = self.last.density
        step = 1.0
        for _ in range(_MOST_PASSES):
            guide = self.last
            size = _projected_size(guide, step, drop, dimensions)
            room = _FILLED * most_nodes(density, has_lines=True)
            if size > room:
                # The finest lattice that there is room for will do, if its error would still be half the last one's.
                step = step * (size / room) ** (1 / dimensions)
                size = room
                if guide.step / step < _LEAST_SHRINK:
                    return
            yield Pass(size, density, partial(Lattice, guide.partition.over(density), step, drop, self.rng, guide))

            finer_density = density.refined()
            if finer_density is None:
                return
            density = finer_density
            step = step / schedule.shrink

    def mass_between(self, nodes: Lattice) -> float:
        return self._fine_lines.error(nodes.step, nodes.dimensions, UNSEEN_SHARE * self.tolerance)

    def most_gain(self, nodes: Lattice) -> float:
        return _MOST_SLOW_GAIN if nodes.step < _SLOW_STEP else np.inf

    def tilted(self, nodes: Lattice, log_tilt: Callable[[Array], Array], round_number: int) -> Lattice | None:
        dimensions = nodes.dimensions
        shrink = _SCHEDULES[dimensions].shrink
        # It starts at the step of the pass before the last, and each round at least doubles the nodes.
        first_step = min(nodes.step * shrink, 1.0)
        step = first_step / max(shrink, 2 ** (1 / max(dimensions, 1))) ** round_number

        # A sum that diverges takes all the room that it is given, so that grows from round to round.
        first_room = _FIRST_TILTED * nodes.size + _MOST_TILTED / 50
        affordable = (self.clock.limit - self.clock.spent) / (3e-9 * nodes.density.work)
        room = min(first_room * 4**round_number, _MOST_TILTED, affordable)
        if nodes.size * (nodes.step / step) ** dimensions > room:
            return None

        partition = Tilted(nodes.partition, log_tilt, room)
        try:
            return Lattice(partition, step, min(nodes.drop, _TILTED_DROP), self.rng, nodes, _FARTHEST_TILTED)
        except Overgrown:
            return None

    def errors(self, changes: dict[str, float]) -> dict[str, CdfError]:
        return {entry: CdfError(bias=change) for entry, change in changes.items()}


def _projected_size(guide: Lattice, step: float, drop: float, dimensions: int) -> float:
    """Returns about how many nodes a lattice of this step and drop will have, from the lattice before it."""
    within_drop = (guide.log_weights > guide.log_weights.max() - drop).sum()
    with_rim = within_drop * _RIM_FACTOR**dimensions
    return min(with_rim, guide.size) * (guide.step / step) ** dimensions
