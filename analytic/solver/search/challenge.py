"""Another sampler's draws as a witness against the solution.

The draws only say where to look. Whether there is mass there is measured from the model's own density, so that draws
which stray where there is none change nothing.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, distinct, together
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


def leads(partition: PartitionOfUnity, nodes: Rule | None, positions: Array, tolerance: float) -> Array:
    """Those positions that lead to mass which the solution lacks. An eliminator that lacks some raises `Unsolvable`.

    Without `nodes` that can say what they see, only a mode that was missed is found.
    """
    density, rng = partition.density, np.random.default_rng(0)
    positions = positions[:, np.isfinite(positions).all(axis=0)]
    positions = _evenly(positions, np.clip(1e9 * _SECONDS / density.work, _LEAST_DRAWS, _MOST_DRAWS))
    positions = positions[:, np.isfinite(density.problem.log_density(positions)[0])]
    points = density.points_of(positions).T
    heights = density(points.T)
    in_bulk = positions[:, heights > partition.modes.heights.max() - _BULK_DEPTH - density.dimensions]
    for eliminator in density.eliminators if in_bulk.size else ():
        most = min(_MOST_AUDITED, _AUDIT_ROOM / (_AUDIT_WIDTH * eliminator.size))
        eliminator.require_complete(_evenly(in_bulk, most), tolerance)
    least = UNSEEN_SHARE * tolerance
    if nodes is None:
        some = _evenly(positions[:, np.isfinite(heights)], _MOST_LEADS)
        return some if _has_new_mode(partition, density.points_of(some).T, least) else positions[:, :0]
    is_unseen = unseen(nodes, points, heights)
    if is_unseen.any() and patches_from(nodes, points[is_unseen], least, rng):
        return _evenly(positions[:, is_unseen], _MOST_LEADS)
    return positions[:, :0]


def patches_from(nodes: Rule, points: Array, least: float, rng: np.random.Generator) -> Modes | None:
    """For the mass around those of some draws (draw, coordinate) that the nodes do not see."""
    points = points[unseen(nodes, points, nodes.density(points.T))]
    return patches_for(nodes, rng.permutation(points), np.zeros(len(points)), least, rng) if len(points) else None


def _has_new_mode(partition: PartitionOfUnity, points: Array, least: float) -> bool:
    density, known, d = partition.density, partition.modes, partition.dimensions
    found = calibrated(density, distinct(climb(density, points, known.frames[partition.home(points)]), d))
    found = found.some(found.log_masses > known.log_masses.max() + np.log(least))
    return len(distinct(together(known, found), d).points) > len(distinct(known, d).points)
