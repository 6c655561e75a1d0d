"""Runs the searches that show where the posterior lies: its discrete states, its modes, its walls and its tails.

A *state* is one combination of values of the enumerated discrete variables, and a *wall* is a hard bound.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.density.states import FIRST_REACH, beyond, ranges, states, truncated, widened
from conjcheck.analytic.solver.density.walls import Wall, find_walls
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.refusals import improper
from conjcheck.analytic.solver.search.modes import DensityAndModes, find_modes, follow_modes, refusal_if_crowded
from conjcheck.analytic.solver.search.recurrence import until_modes_recur
from conjcheck.analytic.solver.search.tails import Rays, follow_rays, require_proper_states

# A wall matters if it borders on a node that holds this share of the tolerance.
_WALL_SHARE = 0.01
# Walls are tried against the nodes above this weight.
_LEAST_WEIGHT = 1e-9
# They are tried at no more than so many points on each side.
_MOST_WALL_POINTS = 300
# So many of a crowd of modes are enough to show a wall among them.
_MODES_AT_A_WALL = 4
# The distances from its start at which a count with no bound is cut off, in the order that they are tried.
_COUNT_REACHES = FIRST_REACH * 3 ** np.arange(9)
# The cut is far enough out once the log probability there has fallen by this.
_COUNT_DROP = 26.0
# But not if, farther out, it rises again to within this of the highest.
_COUNT_RISE = 20.0


def explore[R: Rule](
    density: Collapsed,
    first_look: Callable[[PartitionOfUnity], R],
    tolerance: float,
    rng: np.random.Generator,
    like: PartitionOfUnity | None,
) -> tuple[R, Rays]:
    """Returns the coarse, far-reaching nodes that `first_look` lays around the modes, and rays into the tails.

    If the nodes meet a wall, the search starts again in coordinates that have none. `like` are the patches of a density
    so like this one that its modes and walls need no new search.
    """
    if like:
        density, modes = follow_modes(replace(density, walls=like.density.walls), like.modes)
        rays = follow_rays(density, modes)
        return _covering_nodes(PartitionOfUnity(density, modes), first_look, tolerance), rays
    while True:
        density, modes = _all_modes(density, rng)
        rays = follow_rays(density, modes)
        refusal = refusal_if_crowded(density, modes)
        if refusal:
            # Climbs stop all along a wall that the density rises to, and then seem to be many modes.
            nodes = first_look(PartitionOfUnity(density, modes.some(np.arange(_MODES_AT_A_WALL))))
        else:
            nodes = _covering_nodes(PartitionOfUnity(density, modes), first_look, tolerance)
        # Walls are looked for only once.
        walls = () if density.walls else _walls_beside(nodes, tolerance)
        if walls:
            density = replace(nodes.density, walls=walls)
        elif refusal:
            raise refusal
        else:
            return nodes, rays


def _covering_nodes[R: Rule](
    partition: PartitionOfUnity, first_look: Callable[[PartitionOfUnity], R], tolerance: float
) -> R:
    """Lays the nodes, and lays them again with wider eliminators for as long as those cut off mass at some node."""
    while True:
        nodes = first_look(partition)
        density = partition.density
        wider = tuple(eliminator.covering(nodes, tolerance) for eliminator in density.eliminators)
        if wider == density.eliminators:
            return nodes
        partition = nodes.partition.over(replace(density, eliminators=wider))


def _few(points: Array) -> Array:
    """Returns some evenly spaced members of the last axis."""
    return points[..., :: points.shape[-1] // _MOST_WALL_POINTS + 1]


def _walls_beside(nodes: Rule, tolerance: float) -> tuple[Wall, ...]:
    """Returns the walls that explain where the density drops to zero next to a node that matters."""
    points_outside = nodes.behind_walls(tolerance * _WALL_SHARE)
    if not points_outside.size:
        return ()
    density = nodes.density
    problem = density.problem
    typical, _ = density.placed(nodes.points[:, nodes.typical])
    inside, _ = density.placed(nodes.points[:, _few(np.flatnonzero(nodes.weights > _LEAST_WEIGHT))])
    outside, _ = density.placed(_few(points_outside))
    # Where a flat prior lets the mass run on until arithmetic overflows, that is no wall of the model's.
    if problem.improper and problem.log_density.overflows(outside[:, 0]) > problem.log_density.overflows(typical[:, 0]):
        raise improper(problem, named(density.split.integrated))
    return tuple(find_walls(problem, density.at[: density.dimensions], typical, inside, outside))


def modes_in_all_states(density: Collapsed, rng: np.random.Generator) -> DensityAndModes:
    """Finds the modes in every state that matters. Raises `OutOfReach` if one state has too many."""
    density, modes = _all_modes(density, rng)
    refusal = refusal_if_crowded(density, modes)
    if refusal:
        raise refusal
    return density, modes


def _all_modes(density: Collapsed, rng: np.random.Generator) -> DensityAndModes:
    """Finds the modes in every state, cutting off each count that has no bound ever farther out until that is safe."""
    problem = density.problem
    enumerated = density.split.enumerated
    known_states = density.known_points[:, density.dimensions :]
    ends = _including(widened(problem, enumerated, ranges(problem, enumerated)), known_states)
    for reach in _COUNT_REACHES:
        window = truncated(problem, enumerated, ends, float(reach))
        tried_states = states(enumerated, window).T
        density, modes = find_modes(density, tried_states, rng)
        covers_leads = not ((known_states < window[:, 0]) | (known_states > window[:, 1])).any()
        if covers_leads and _dies_away_within(density, modes, window, ends):
            require_proper_states(density, modes, tried_states)
            if len(modes.points) > 1 and not enumerated and not refusal_if_crowded(density, modes):
                return until_modes_recur(density, modes, rng)
            return density, modes
        if np.isfinite(ends).all():
            break
    raise _why_no_mode(density)


def _including(ends: Array, further_states: Array) -> Array:
    """Returns the ends (coordinate, 2), widened to take in some states (state, coordinate)."""
    least = np.vstack([ends[:, 0], further_states]).min(axis=0)
    greatest = np.vstack([ends[:, 1], further_states]).max(axis=0)
    return np.column_stack([least, greatest])


def _dies_away_within(density: Collapsed, modes: Modes, window: Array, ends: Array) -> bool:
    """Returns whether there is a mode, and no state that matters lies at or past a cut of the window."""
    weighty_states = modes.heaviest(_COUNT_DROP).points[:, density.dimensions :]
    is_at_a_cut = (weighty_states[..., None] == window) & np.isinf(ends)
    if not len(weighty_states) or is_at_a_cut.any():
        return False
    return not _rises_again(density, modes, window, ends)


def _rises_again(density: Collapsed, modes: Modes, window: Array, ends: Array) -> bool:
    """Returns whether a count with no bound has more probability, past where it has died away."""
    for k in np.flatnonzero(np.isinf(ends).any(axis=1)):
        values = beyond(*window[k])
        values = values[(ends[k, 0] <= values) & (values <= ends[k, 1])]
        points = np.repeat(modes.points[0, :, None], values.size, axis=1)
        points[density.dimensions + k] = values
        if (density(points) > modes.heights[0] - _COUNT_RISE).any():
            return True
    return False


def _why_no_mode(density: Collapsed) -> Unsolvable:
    """Returns the refusal for a search that has failed."""
    problem = density.problem
    has_density_at_start = np.isfinite(problem.log_density(problem.start[:, None])).all()
    if has_density_at_start and density.eliminators:
        return improper(problem, f"some combination of {named(density.split.eliminated)}")
    if has_density_at_start and density.dimensions:
        # Every climb ran off to where no peak could be measured.
        return improper(problem, named(density.split.integrated))
    return Unsolvable(
        "the model's density is zero or undefined at every point that was tried. "
        "model.debug() may show which data or priors are to blame"
    )
