"""Decides when a search for modes may end: it goes on for as long as its climbs suggest that mass is still unseen.

The chance that the next climb finds a new mode is about the share of climbs whose mode no other climb reached (Good,
1953). So the mass of the modes that are unseen is about that of the modes that were reached just once.

A *height* is a log density, and the *end* of a climb is where it stopped.
"""

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, together
from conjcheck.analytic.solver.search.ascent import ascend
from conjcheck.analytic.solver.search.modes import MOST_MODES, DensityAndModes
from conjcheck.analytic.solver.search.starts import Starts
from conjcheck.analytic.solver.search.symmetries import folded, with_symmetry

# Counted seconds for a usual round of climbs.
_ROUND_SECONDS = 0.6
# Counted seconds for the longest round that is worth making when only one mode is known.
_LONGEST_ROUND_SECONDS = 3.0
# The BFGS steps of a usual climb.
_USUAL_STEPS = 20
# The most climbs in a round.
_MOST_CLIMBS = 40
# In few dimensions the most is less: so many for each.
_MOST_CLIMBS_PER_DIMENSION = 8
# The fewest climbs in a round.
_LEAST_CLIMBS = 4
# The fewest, once several modes are known.
_LEAST_CLIMBS_AMONG_SEVERAL = 12
_MOST_ROUNDS = 25
# The share of the mass that may be unseen.
_UNSEEN_SHARE = 1e-4
# So many modes may have so small a basin that they never recur.
_RARE_MODES = 2
# Those are let be after so many rounds with nothing new.
_QUIET_ROUNDS = 3
# A climb that stopped short of a known mode has no dip deeper than this in height on the straight way there.
_LEAST_DIP = 0.3
# The shares of that way at which a dip is looked for.
_WAYPOINTS = np.linspace(0, 1, 8)[1:-1]
# A rough climb can underrate a mode's log mass by this much.
_LOG_MASS_DOUBT = 6.0


def until_modes_recur(density: Collapsed, modes: Modes, rng: np.random.Generator) -> DensityAndModes:
    """Climbs from more starts until the known modes keep recurring. Raises `OutOfReach` if new ones keep turning up.

    The density must have no discrete states.
    """
    dimensions = density.dimensions
    # A BFGS step takes two values for each dimension, and then 5 on a line.
    climb_seconds = 1e-9 * density.work * _USUAL_STEPS * (2 * dimensions + 5)
    if _has_one_mode(density, modes) and _LEAST_CLIMBS * climb_seconds > _LONGEST_ROUND_SECONDS:
        return density, modes
    most_climbs = min(_MOST_CLIMBS, _MOST_CLIMBS_PER_DIMENSION * dimensions)
    affordable = int(np.clip(_ROUND_SECONDS / climb_seconds, _LEAST_CLIMBS, most_climbs))
    starts = Starts(density, rng)
    all_ends = modes.some(np.arange(0))
    quiet_rounds = 0
    for _ in range(_MOST_ROUNDS):
        count = affordable if _has_one_mode(density, modes) else max(affordable, _LEAST_CLIMBS_AMONG_SEVERAL)
        ends, new_modes = _round_of_climbs(density, modes, starts, count, rng)
        all_ends = together(all_ends, ends)
        earlier_modes = modes
        modes = folded(density, together(modes, new_modes))
        if modes.heights[0] > earlier_modes.heights[0] + 1:
            density, modes = with_symmetry(density.started_from(modes.points[0]), modes, rng)

        shares = softmax(modes.log_masses)
        if (shares > _UNSEEN_SHARE).sum() > MOST_MODES:
            break
        is_new = _mode_reached(density, earlier_modes, modes) < 0
        quiet_rounds = 0 if shares[is_new].sum() > _UNSEEN_SHARE else quiet_rounds + 1
        reached = _mode_reached(density, modes, _in_chamber(density, all_ends))
        singleton_shares = shares[np.bincount(reached[reached >= 0], minlength=shares.size) == 1]
        if quiet_rounds and (_has_one_mode(density, modes) or singleton_shares.sum() < _UNSEEN_SHARE):
            return density, modes
        if quiet_rounds >= _QUIET_ROUNDS and (singleton_shares > _UNSEEN_SHARE).sum() <= _RARE_MODES:
            return density, modes
    raise OutOfReach(
        f"new modes of {named(density.split.integrated)} kept turning up, after {len(modes.points)} had been found"
    )


def _round_of_climbs(
    density: Collapsed, modes: Modes, starts: Starts, count: int, rng: np.random.Generator
) -> tuple[Modes, Modes]:
    """Climbs roughly from about `count` starts. Returns the ends that matter, and the new modes among them."""
    half = count // 2
    points = np.vstack([starts.from_priors(half), starts.near(modes, half), _recombined(modes, half, rng)])
    ends = ascend(density, points, np.linalg.norm(modes.frames[0], axis=1) / 2)
    least_log_mass = modes.log_masses.max() + np.log(_UNSEEN_SHARE) - _LOG_MASS_DOUBT
    ends = ends.some(np.flatnonzero(ends.log_masses > least_log_mass))
    is_known = _mode_reached(density, modes, _in_chamber(density, ends)) >= 0
    # An end that seems new may only have stopped short, so Newton's method finishes its climb.
    polished = climb(density, ends.points[~is_known], ends.frames[~is_known])
    is_new = _mode_reached(density, modes, _in_chamber(density, polished)) < 0
    return together(ends.some(is_known), polished), calibrated(density, polished.some(is_new))


def _recombined(modes: Modes, count: int, rng: np.random.Generator) -> Array:
    """Returns starts that are one mode plus the step between two others; none, if there are not three.

    Where parts of a model have modes of their own, such a step leads from any mode to another.
    """
    if len(modes.points) < 3:
        return modes.points[:0]
    first, second, third = rng.integers(len(modes.points), size=(3, count))
    return modes.points[first] + modes.points[second] - modes.points[third]


def _mode_reached(density: Collapsed, modes: Modes, ends: Modes) -> Array:
    """Returns, for each end of a climb, the known mode that it belongs to, or -1.

    It belongs to the nearest, unless it is clearly higher or a dip lies between them.
    """
    gaps = ends.points[:, None] - modes.points
    distances = np.linalg.norm(np.einsum("mij,emj->emi", np.linalg.inv(modes.frames), gaps), axis=2)
    nearest = distances.argmin(axis=1)
    waypoints = ends.points[:, None] + _WAYPOINTS[:, None] * (modes.points[nearest] - ends.points)[:, None]
    lowest = density(waypoints.reshape(-1, density.dimensions).T).reshape(-1, _WAYPOINTS.size).min(axis=1)
    is_no_higher = ends.heights < modes.heights[nearest] + 1
    has_no_dip = lowest > np.minimum(ends.heights, modes.heights[nearest]) - _LEAST_DIP
    return np.where(is_no_higher & has_no_dip, nearest, -1)


def _has_one_mode(density: Collapsed, modes: Modes) -> bool:
    """Returns whether only the first mode matters. Rough climbs along one ridge can seem to be several."""
    others = modes.some(np.flatnonzero(softmax(modes.log_masses) > _UNSEEN_SHARE)[1:])
    return bool((_mode_reached(density, modes.some(np.arange(1)), others) == 0).all())


def _in_chamber(density: Collapsed, ends: Modes) -> Modes:
    """Folds the ends by the density's symmetry. Their frames are left as they are: `_mode_reached` needs none."""
    if not density.symmetry or not density.symmetry.moves:
        return ends
    points = density.symmetry.folded(ends.points.T)
    return ends._replace(points=points.T, heights=density(points))
