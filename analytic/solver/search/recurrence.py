"""The end of a search for modes: it goes on for as long as its climbs suggest that mass is still unseen.

The chance that the next climb finds a new mode is about the share of climbs whose mode no other climb reached (Good,
1953). So the mass of the modes that are unseen is about that of the modes that were reached just once.
"""

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, together
from conjcheck.analytic.solver.search.ascent import ascend
from conjcheck.analytic.solver.search.modes import MOST_MODES, Found, Starts
from conjcheck.analytic.solver.search.symmetries import folded, with_symmetry

# Counted seconds for a usual round of climbs, and for the longest that is worth making when only one mode is known.
_ROUND_SECONDS = 0.6
_LONGEST_ROUND = 3.0
_USUAL_STEPS = 20
# The climbs in a round: at most, at least, and at least, once several modes are known.
_MOST_CLIMBS = 40
_LEAST_CLIMBS = 4
_LEAST_AMONG_SEVERAL = 12
_MOST_ROUNDS = 25
# The share of the mass that may be unseen.
_UNSEEN_SHARE = 1e-4
# A few modes may have so small a basin that they never recur. They are let be after so many rounds with nothing new.
_RARE_MODES = 2
_QUIET_ROUNDS = 3
# A climb that stopped short of a known mode has no dip deeper than this on the straight way there.
_LEAST_DIP = 0.3
_WAY = np.linspace(0, 1, 8)[1:-1]
# In log mass. A rough climb can underrate a mode by this much.
_DOUBT = 6.0


def _recombined(modes: Modes, count: int, rng: np.random.Generator) -> Array:
    """Where parts of a model have modes of their own, the step from one mode to another leads on from any third."""
    if len(modes.points) < 3:
        return modes.points[:0]
    first, second, third = rng.integers(len(modes.points), size=(3, count))
    return modes.points[first] + modes.points[second] - modes.points[third]


def _reached(density: Collapsed, modes: Modes, ends: Modes) -> Array:
    """For each end of a climb, the known mode that it belongs to, or -1."""
    gaps = ends.points[:, None] - modes.points
    distances = np.linalg.norm(np.einsum("mij,emj->emi", np.linalg.inv(modes.frames), gaps), axis=2)
    nearest = distances.argmin(axis=1)
    way = ends.points[:, None] + _WAY[:, None] * (modes.points[nearest] - ends.points)[:, None]
    lowest = density(way.reshape(-1, density.dimensions).T).reshape(-1, _WAY.size).min(axis=1)
    is_lower = ends.heights < modes.heights[nearest] + 1
    return np.where(is_lower & (lowest > np.minimum(ends.heights, modes.heights[nearest]) - _LEAST_DIP), nearest, -1)


def _is_alone(density: Collapsed, modes: Modes) -> bool:
    """Whether the first mode is the only one that matters. Rough climbs along one ridge can seem to be several."""
    others = modes.some(np.flatnonzero(softmax(modes.log_masses) > _UNSEEN_SHARE)[1:])
    return bool((_reached(density, modes.some(np.arange(1)), others) == 0).all())


def _in_chamber(density: Collapsed, ends: Modes) -> Modes:
    """Only the points are moved, which is all that `_reached` needs."""
    if not density.symmetry or not density.symmetry.moves:
        return ends
    points = density.symmetry.folded(ends.points.T)
    return ends._replace(points=points.T, heights=density(points))


def until_modes_recur(density: Collapsed, modes: Modes, rng: np.random.Generator) -> Found:
    """For a density with no discrete states. Raises `OutOfReach` if new modes keep turning up."""
    d = density.dimensions
    climb_seconds = 1e-9 * density.work * _USUAL_STEPS * (2 * d + 5)
    if _is_alone(density, modes) and _LEAST_CLIMBS * climb_seconds > _LONGEST_ROUND:
        return density, modes
    affordable = int(np.clip(_ROUND_SECONDS / climb_seconds, _LEAST_CLIMBS, min(_MOST_CLIMBS, 8 * d)))
    starts, every_end, quiet = Starts(density, rng), modes.some(np.arange(0)), 0
    for _ in range(_MOST_ROUNDS):
        count = affordable if _is_alone(density, modes) else max(affordable, _LEAST_AMONG_SEVERAL)
        points = [starts.from_priors(count // 2), starts.near(modes, count // 2), _recombined(modes, count // 2, rng)]
        ends = ascend(density, np.vstack(points), np.linalg.norm(modes.frames[0], axis=1) / 2)
        ends = ends.some(np.flatnonzero(ends.log_masses > modes.log_masses.max() + np.log(_UNSEEN_SHARE) - _DOUBT))
        is_known = _reached(density, modes, _in_chamber(density, ends)) >= 0
        polished = climb(density, ends.points[~is_known], ends.frames[~is_known])
        every_end = together(every_end, ends.some(is_known), polished)
        new = polished.some(_reached(density, modes, _in_chamber(density, polished)) < 0)
        before, modes = modes, folded(density, together(modes, calibrated(density, new)))
        if modes.heights[0] > before.heights[0] + 1:
            density, modes = with_symmetry(density.settled(modes.points[0]), modes, rng)
        shares = softmax(modes.log_masses)
        if (shares > _UNSEEN_SHARE).sum() > MOST_MODES:
            break
        is_new = _reached(density, before, modes) < 0
        quiet = 0 if shares[is_new].sum() > _UNSEEN_SHARE else quiet + 1
        reached = _reached(density, modes, _in_chamber(density, every_end))
        is_single = np.bincount(reached[reached >= 0], minlength=shares.size) == 1
        if quiet and (_is_alone(density, modes) or shares[is_single].sum() < _UNSEEN_SHARE):
            return density, modes
        if quiet >= _QUIET_ROUNDS and (shares[is_single] > _UNSEEN_SHARE).sum() <= _RARE_MODES:
            return density, modes
    raise OutOfReach(
        f"new modes of {named(density.split.integrated)} kept turning up, after {len(modes.points)} had been found"
    )
