"""Where the posterior lies: its states, modes, walls and tails."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.states import FIRST_REACH, beyond, cut, ranges, states, widened
from conjcheck.analytic.solver.density.structure import named
from conjcheck.analytic.solver.density.walls import find_walls
from conjcheck.analytic.solver.grids.lattice import Lattice
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.grids.patches import Patches
from conjcheck.analytic.solver.grids.peaks import Modes
from conjcheck.analytic.solver.grids.scattered import Proposal, Scattered
from conjcheck.analytic.solver.search.modes import find_modes, follow_modes
from conjcheck.analytic.solver.search.tails import Rays, follow_rays
from conjcheck.analytic.solver.wording import MOST_ON_LATTICE, improper, left_over

# By dimensions: the step of the first lattice, and the fall in log weight at which it ends.
_SURVEYS = ((1.0, 60), (1.0, 70), (1.2, 55), (1.4, 42), (1.7, 34), (1.8, 30))


def explore(density: Collapsed, tolerance: float, rng: np.random.Generator, like: Patches | None) -> tuple[Nodes, Rays]:
    """Coarse nodes that reach far out. If they meet a wall, the search starts again in coordinates without it.

    `like` are the patches of a density so like this one that no new search is needed.
    """
    if like:
        density.walls = like.density.walls
    while True:
        modes = follow_modes(density, like.modes) if like else _modes(density, rng)
        rays, first = follow_rays(density, modes), _first_look(Patches(density, modes), tolerance, rng)
        if like or density.walls or not isinstance(first, Lattice):
            return first, rays
        if not (outside := first.behind_walls(tolerance / 100)).size:
            return first, rays
        felt = np.flatnonzero(first.weights > 1e-9)
        samples = first.points[:, first.typical], first.points[:, felt[:: felt.size // 300 + 1]]
        positions = (density.placed(each)[0] for each in (*samples, outside[:, :: outside.shape[1] // 300 + 1]))
        density.walls = find_walls(density.problem, density.at[: density.dimensions], *positions)
        if not density.walls:
            return first, rays


def _modes(density: Collapsed, rng: np.random.Generator) -> Modes:
    problem, enumerated, d = density.problem, density.structure.enumerated, density.dimensions
    ends = widened(problem, enumerated, ranges(problem, enumerated))
    # A count with no bound is cut off where its probability has died away.
    for reach in FIRST_REACH * 3 ** np.arange(9):
        window = cut(problem, enumerated, ends, float(reach))
        found = find_modes(density, states(enumerated, window).T, rng)
        felt = found.points[found.log_masses > found.log_masses.max(initial=-np.inf) - 26, d:]
        is_cut = ((felt[..., None] == window) & np.isinf(ends)).any()
        if len(felt) and not is_cut and not _rises_again(density, found, window, ends):
            return found
        if np.isfinite(ends).all():
            break
    if density.parts and np.isfinite(problem.log_density(problem.start[:, None])).all():
        apart = named([*density.structure.gaussian, *density.structure.independent])
        raise improper(density, f"some combination of {apart}")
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
        if (density(points) > modes.heights[0] - 20).any():
            return True
    return False


def _first_look(patches: Patches, tolerance: float, rng: np.random.Generator) -> Nodes:
    if patches.dimensions > MOST_ON_LATTICE:
        first = Scattered(patches, Proposal.around(patches), 1 << 13, rng)
        return Scattered(patches, first.refitted(), 1 << 14, rng)
    step, drop = _SURVEYS[patches.dimensions]
    deep = Lattice(patches, step, drop if patches.count < 50 else min(drop, 32), rng)
    if deep.weights[deep.unbounded].sum() > tolerance / 100:
        raise improper(patches.density, left_over(patches.density))
    return deep
