"""Tests a solution against another sampler's draws, which may have found mass that the solver missed.

The draws only say where to look. Whether there is mass there is measured from the model's own density, so that draws
which stray where there is none change nothing.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.search.outside import UNSEEN_SHARE, patches_for, unseen

# As many draws are looked at as so many counted seconds allow.
_SECONDS = 2.0
# But their number stays within these.
_DRAW_LIMITS = (200, 10_000)
# The most draws that a new search starts from.
_MOST_LEADS = 48
# The most draws at which the eliminators are checked.
_MOST_AUDITED = 96
# The numbers that such a check holds for each draw and coordinate.
_AUDIT_WIDTH = 1_000
# The numbers that it may hold in all.
_AUDIT_ROOM = 20_000_000
# A draw lies in the bulk if its log density is within this of the highest, and one more for each dimension.
_BULK_DEPTH = 6.0


def _thinned(positions: Array, most: float) -> Array:
    """Returns at most so many of the positions (coordinate, position), evenly spaced."""
    stride = int(positions.shape[1] // max(most, 1)) + 1
    return positions[:, ::stride]


def _possible(problem: Problem, positions: Array, most: float) -> Array:
    """Returns those that have some density, among at most so many of the positions."""
    positions = _thinned(positions[:, np.isfinite(positions).all(axis=0)], most)
    return positions[:, np.isfinite(problem.log_density(positions)[0])]


def leads_among(problem: Problem, positions: Array) -> Array:
    """Returns a few draws for the next method to start from, once they have shown one method to be wrong."""
    return _possible(problem, positions, _MOST_LEADS)


def missed_positions(
    density: Collapsed,
    mode_points: Array,
    lacking: Callable[[Array, Array, float], Array],
    positions: Array,
    tolerance: float,
) -> Array:
    """Returns some of the draws `positions` (coordinate, draw) that lead to mass which the solution lacks.

    `lacking` marks those, as `lacked_by` does for nodes. An eliminator that lacks some mass raises `Unsolvable`.
    """
    positions = _possible(density.problem, positions, np.clip(1e9 * _SECONDS / density.work, *_DRAW_LIMITS))
    points = density.points_of(positions).T
    log_densities = density(points.T)
    bulk = positions[:, log_densities > np.nanmax(density(mode_points.T)) - _BULK_DEPTH - density.dimensions]
    if bulk.size:
        for eliminator in density.eliminators:
            most = min(_MOST_AUDITED, _AUDIT_ROOM / (_AUDIT_WIDTH * eliminator.size))
            eliminator.require_complete(_thinned(bulk, most), tolerance)
    is_lacking = lacking(points, log_densities, UNSEEN_SHARE * tolerance)
    return _thinned(positions[:, is_lacking], _MOST_LEADS)


def lacked_by(nodes: Rule, points: Array, heights: Array, least: float) -> Array:
    """Marks the points (draw, coordinate) that the nodes do not see, if more than the `least` mass lies around them.

    `heights` are their log densities.
    """
    is_unseen = unseen(nodes, points, heights)
    if is_unseen.any() and patches_from(nodes, points[is_unseen], least, np.random.default_rng(0)):
        return is_unseen
    return np.zeros_like(is_unseen)


def patches_from(nodes: Rule, points: Array, least: float, rng: np.random.Generator) -> Modes | None:
    """Returns new modes for the mass around those points (draw, coordinate) that the nodes do not see, or None."""
    points = points[unseen(nodes, points, nodes.density(points.T))]
    if not len(points):
        return None
    return patches_for(nodes, rng.permutation(points), np.zeros(len(points)), least, rng)
