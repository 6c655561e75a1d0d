"""Where the posterior lies: its states, modes, walls and tails."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.density.states import FIRST_REACH, beyond, cut, ranges, states, widened
from conjcheck.analytic.solver.density.walls import Wall, find_walls
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.refusals import improper
from conjcheck.analytic.solver.search.modes import Found, crowding, find_modes, follow_modes
from conjcheck.analytic.solver.search.recurrence import until_modes_recur
from conjcheck.analytic.solver.search.tails import Rays, follow_rays, require_proper_states

# A wall matters if it borders on a node that holds this share of the tolerance.
_WALL_SHARE = 0.01
# Walls are tried against the nodes above this weight.
_LEAST_WEIGHT = 1e-9
# So many of a crowd of modes are enough to show a wall among them.
_MODES_AT_A_WALL = 4
# A count with no bound is cut off where its log probability has fallen by the first, unless it rises to the second.
_COUNT_DROP, _COUNT_RISE = 26.0, 20.0


def explore[R: Rule](
    density: Collapsed,
    first_look: Callable[[PartitionOfUnity], R],
    tolerance: float,
    rng: np.random.Generator,
    like: PartitionOfUnity | None,
) -> tuple[R, Rays]:
    """Coarse nodes that reach far out. If they meet a wall, the search starts again in coordinates without it.

    `like` are the patches of a density so like this one that no new search is needed.
    """
    if like:
        density = replace(density, walls=like.density.walls)
    while True:
        density, modes = follow_modes(density, like.modes) if like else _all_modes(density, rng)
        if not like and (refusal := crowding(density, modes)):
            # Climbs stop all along a wall that the density rises to, and then seem to be many modes.
            follow_rays(density, modes)
            first = first_look(PartitionOfUnity(density, modes.some(np.arange(_MODES_AT_A_WALL))))
            if density.walls or not (walls := _walls(first, tolerance)):
                raise refusal
            density = replace(density, walls=walls)
            continue
        rays, first = follow_rays(density, modes), first_look(PartitionOfUnity(density, modes))
        while (wider := tuple(each.covering(first, tolerance) for each in density.eliminators)) != density.eliminators:
            density = replace(density, eliminators=wider)
            first = first_look(first.partition.over(density))
        if like or density.walls or not (walls := _walls(first, tolerance)):
            return first, rays
        density = replace(density, walls=walls)


def _walls(first: Rule, tolerance: float) -> tuple[Wall, ...]:
    if not (outside := first.behind_walls(tolerance * _WALL_SHARE)).size:
        return ()
    density, felt = first.density, np.flatnonzero(first.weights > _LEAST_WEIGHT)
    samples = first.points[:, first.typical], first.points[:, felt[:: felt.size // 300 + 1]]
    positions = [density.placed(each)[0] for each in (*samples, outside[:, :: outside.shape[1] // 300 + 1])]
    # Where a flat prior lets the mass run on until arithmetic overflows, that is no wall of the model's.
    within, beyond_it = (density.problem.log_density.overflows(positions[k][:, 0]) for k in (0, -1))
    if density.problem.improper and beyond_it > within:
        raise improper(density.problem, named(density.split.integrated))
    return tuple(find_walls(density.problem, density.at[: density.dimensions], *positions))


def modes_in_all_states(density: Collapsed, rng: np.random.Generator) -> Found:
    found = _all_modes(density, rng)
    if refusal := crowding(*found):
        raise refusal
    return found


def _all_modes(density: Collapsed, rng: np.random.Generator) -> Found:
    problem, enumerated, d = density.problem, density.split.enumerated, density.dimensions
    ends = widened(problem, enumerated, ranges(problem, enumerated))
    states_led = density.lead_points[:, d:]
    ends = np.column_stack(
        [np.vstack([ends[:, 0], states_led]).min(axis=0), np.vstack([ends[:, 1], states_led]).max(axis=0)]
    )
    for reach in FIRST_REACH * 3 ** np.arange(9):
        window = cut(problem, enumerated, ends, float(reach))
        density, found = find_modes(density, tried := states(enumerated, window).T, rng)
        felt = found.points[found.log_masses > found.log_masses.max(initial=-np.inf) - _COUNT_DROP, d:]
        is_cut = ((felt[..., None] == window) & np.isinf(ends)).any()
        is_cut |= ((states_led < window[:, 0]) | (states_led > window[:, 1])).any()
        if len(felt) and not is_cut and not _rises_again(density, found, window, ends):
            require_proper_states(density, found, tried)
            if len(found.points) > 1 and not enumerated and not crowding(density, found):
                return until_modes_recur(density, found, rng)
            return density, found
        if np.isfinite(ends).all():
            break
    if np.isfinite(problem.log_density(problem.start[:, None])).all():
        if density.eliminators:
            raise improper(problem, f"some combination of {named(density.split.eliminated)}")
        if d:
            # Every climb ran off to where no peak could be measured.
            raise improper(problem, named(density.split.integrated))
    raise Unsolvable(
        "the model's density is zero or undefined at every point that was tried. "
        "model.debug() may show which data or priors are to blame"
    )


def _rises_again(density: Collapsed, modes: Modes, window: Array, ends: Array) -> bool:
    """Whether a count with no bound has more probability, past where it has died away."""
    for k in np.flatnonzero(np.isinf(ends).any(axis=1)):
        values = beyond(*window[k])
        values = values[(ends[k, 0] <= values) & (values <= ends[k, 1])]
        points = np.repeat(modes.points[0, :, None], values.size, axis=1)
        points[density.dimensions + k] = values
        if (density(points) > modes.heights[0] - _COUNT_RISE).any():
            return True
    return False
