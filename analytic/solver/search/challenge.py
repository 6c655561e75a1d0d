"""Another sampler's draws as a witness against the solution.

The draws only say where to look. Whether there is mass there is measured from the model's own density, so that draws
which stray where there is none change nothing.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.search.outside import UNSEEN_SHARE, patches_for, unseen

# The draws that are looked at: as many as so many counted seconds allow, within these limits.
_SECONDS, _LEAST_DRAWS, _MOST_DRAWS = 2.0, 200, 10_000
# The draws that a new search starts from, and that are held against the eliminators.
_MOST_LEADS, _MOST_AUDITED = 48, 96
# Numbers for each audited draw and coordinate, and in all.
_AUDIT_WIDTH, _AUDIT_ROOM = 1_000, 20_000_000
# A draw lies in the bulk if its log density is within this of the highest, and one more for each dimension.
_BULK_DEPTH = 6.0


def _evenly(positions: Array, most: float) -> Array:
    return positions[:, :: int(positions.shape[1] // max(most, 1)) + 1]


def leads(
    partition: PartitionOfUnity, lacking: Callable[[Array, Array, float], Array], positions: Array, tolerance: float
) -> Array:
    """Those positions that lead to mass which the solution lacks. An eliminator that lacks some raises `Unsolvable`."""
    density = partition.density
    positions = positions[:, np.isfinite(positions).all(axis=0)]
    positions = _evenly(positions, np.clip(1e9 * _SECONDS / density.work, _LEAST_DRAWS, _MOST_DRAWS))
    positions = positions[:, np.isfinite(density.problem.log_density(positions)[0])]
    points = density.points_of(positions).T
    heights = density(points.T)
    in_bulk = positions[:, heights > partition.modes.heights.max() - _BULK_DEPTH - density.dimensions]
    for eliminator in density.eliminators if in_bulk.size else ():
        most = min(_MOST_AUDITED, _AUDIT_ROOM / (_AUDIT_WIDTH * eliminator.size))
        eliminator.require_complete(_evenly(in_bulk, most), tolerance)
    return _evenly(positions[:, lacking(points, heights, UNSEEN_SHARE * tolerance)], _MOST_LEADS)


def lacked_by(nodes: Rule, points: Array, heights: Array, least: float) -> Array:
    is_unseen = unseen(nodes, points, heights)
    return is_unseen & bool(is_unseen.any() and patches_from(nodes, points[is_unseen], least, np.random.default_rng(0)))


def patches_from(nodes: Rule, points: Array, least: float, rng: np.random.Generator) -> Modes | None:
    """For the mass around those of some draws (draw, coordinate) that the nodes do not see."""
    points = points[unseen(nodes, points, nodes.density(points.T))]
    return patches_for(nodes, rng.permutation(points), np.zeros(len(points)), least, rng) if len(points) else None
