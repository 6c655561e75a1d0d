"""The trapezoid rule on lattices of shrinking step, for up to five dimensions.

For a normal density the error at a step of h sds is about 2 exp(−2π² / h²) (Trefethen and Weideman, 2014). So a small
cut in the step more than halves the error, and the change from one pass to the next bounds it.
"""

from collections.abc import Callable, Iterator
from functools import partial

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

MOST_DIMENSIONS = 5
# These four are by dimensions. First, the nodes that an easy posterior takes in all its passes.
_USUAL_NODES = (10, 300, 2_500, 20_000, 120_000, 600_000)
# The step of the first look, and the fall in log weight at which it ends: as deep as is cheap, to show the tails.
_FIRST_LOOKS = ((1.0, 60), (1.0, 70), (1.2, 55), (1.4, 42), (1.7, 34), (1.8, 30))
# The fall at which a later lattice ends, for a tolerance of 1e-4. In five dimensions a normal has 4e-6 beyond it.
_DROPS = (36.0, 36.0, 27.0, 21.0, 18.0, 16.5)
# The ratio of one step to the next: two or three times the nodes.
_SHRINK = (1.0, 1.5, 2**0.5, 1.35, 1.3, 1.25)
# At a smaller ratio even a fourth-order error would not halve, and the change would be no bound.
_LEAST_SHRINK = 2**0.25
# Enough for jumps in one dimension, whose error falls only as the step does.
_MOST_PASSES = 26
# A lattice is planned to take this share of the room, since its size is only projected.
_FILLED = 0.95
# The share of the tolerance that may lie at the very end of the coordinates, before the posterior is called improper.
_UNBOUNDED_SHARE = 0.01
# A moment's integrand is followed to 1e100 sds, where a square nears overflow, and through at most so many nodes.
_FARTHEST_TILTED, _MOST_TILTED = 690.0, 1_000_000
# The first such lattice may have this multiple of the posterior's nodes.
_FIRST_TILTED = 5
# It ends at this fall, by which a Student t's variance has lost 1e-8, or at the posterior's own if that is less.
_TILTED_DROP = 20.0
# Smooth densities show less roughness than this.
_SMOOTH = 3e-4
# A CDF that has not converged by this step, as on a bent ridge, does so only as a power of the step, and unevenly: two
# passes can err alike. Its change is then believed to fall by at most this factor, twice a fourth-order error's at √2.
_SLOW_STEP, _MOST_SLOW_GAIN = 0.3, 8.0


def roughness(nodes: Nodes) -> float:
    """The trapezoid rule's error along lines through the posterior, at a step of a third of an sd.

    A smooth density has next to none. At a jump, a kink or a funnel's neck it falls too slowly for any lattice.
    """
    rng, d, along = np.random.default_rng(0), nodes.partition.dimensions, np.arange(-48, 49) / 6
    starts = nodes.typical[np.linspace(10, 188, 2 * d).astype(int)]
    directions = rng.standard_normal((starts.size, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    t = nodes.t[starts, None] + along[:, None] * directions[:, None]
    found = nodes.partition.log_density(np.repeat(nodes.patch[starts], along.size), t.reshape(-1, d))
    found = np.fmax(found.reshape(starts.size, -1), -np.inf) - (along / 6) ** 8
    weights = np.exp(found - found.max(axis=1, keepdims=True))
    return float(np.mean(np.abs(weights @ (-1.0) ** np.arange(along.size)) / weights.sum(axis=1)))


class Trapezoid(Refinement[Lattice]):
    most_dimensions, safety, is_noisy = MOST_DIMENSIONS, 1.0, False

    @property
    def outlook(self) -> Outlook:
        if (d := self.density.dimensions) > MOST_DIMENSIONS:
            raise refusals.too_many(self.density, f"The limit for a lattice is {MOST_DIMENSIONS}")
        return Outlook(
            _USUAL_NODES[d], (50.0, 8.0), lambda nodes: not d or roughness(nodes) < max(self.tolerance, _SMOOTH)
        )

    def first_look(self, partition: PartitionOfUnity) -> Lattice:
        step, drop = _FIRST_LOOKS[partition.dimensions]
        deep = Lattice(partition, step, drop if partition.count < 50 else min(drop, 32), self.rng)
        if deep.weights[deep.unbounded].sum() > self.tolerance * _UNBOUNDED_SHARE:
            raise refusals.improper(self.density.problem, refusals.left_over(self.density))
        return deep

    def passes(self) -> Iterator[Pass[Lattice]]:
        density, d, step = self.last.density, self.density.dimensions, 1.0
        drop = _DROPS[d] + max(np.log(1e-4 / self.tolerance), -3)
        # A stream of their own, so that the witness does not change the nodes.
        self._lines = FineLines.through(self.last, np.random.default_rng(2))
        for _ in range(_MOST_PASSES):
            guide, room = self.last, _FILLED * most_nodes(density, has_lines=True)
            # Each lattice has a rim of nodes beyond its drop.
            kept = (guide.log_weights > guide.log_weights.max() - drop).sum() * 1.17**d
            size = min(kept, guide.size) * (guide.step / step) ** d
            if size > room:
                # The finest lattice that there is room for will do, if its error would still be half the last one's.
                step, size = step * (size / room) ** (1 / d), room
                if guide.step / step < _LEAST_SHRINK:
                    return
            yield Pass(size, density, partial(Lattice, guide.partition.over(density), step, drop, self.rng, guide))
            if not (finer := density.refined()):
                return
            density, step = finer, step / _SHRINK[d]

    def between(self, nodes: Lattice) -> float:
        return self._lines.error(nodes.step, nodes.dimensions, UNSEEN_SHARE * self.tolerance)

    def most_gain(self, nodes: Lattice) -> float:
        return _MOST_SLOW_GAIN if nodes.step < _SLOW_STEP else np.inf

    def tilted(self, nodes: Lattice, log_tilt: Callable[[Array], Array], number: int) -> Lattice | None:
        d = nodes.dimensions
        step = min(nodes.step * _SHRINK[d], 1.0) / max(_SHRINK[d], 2 ** (1 / max(d, 1))) ** number
        # A sum that diverges takes all the room that it is given, so that grows from round to round.
        room = _FIRST_TILTED * nodes.size + _MOST_TILTED / 50
        most = min(room * 4**number, _MOST_TILTED, (self.clock.limit - self.clock.spent) / (3e-9 * nodes.density.work))
        if nodes.size * (nodes.step / step) ** d > most:
            return None
        partition = Tilted(nodes.partition, log_tilt, most)
        try:
            return Lattice(partition, step, min(nodes.drop, _TILTED_DROP), self.rng, nodes, _FARTHEST_TILTED)
        except Overgrown:
            return None

    def errors(self, changes: dict[str, float]) -> dict[str, CdfError]:
        return {name: CdfError(bias=change) for name, change in changes.items()}
