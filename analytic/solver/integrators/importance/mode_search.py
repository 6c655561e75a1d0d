"""The search for the modes around which importance sampling builds its first proposal.

The lattice's own thorough search is used where it is affordable. Otherwise a quick one climbs from a few starts.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.nodes.peaks import Modes, climb, distinct
from conjcheck.analytic.solver.search.ascent import ascend, non_negligible, with_images
from conjcheck.analytic.solver.search.exploration import modes_in_all_states
from conjcheck.analytic.solver.search.recurrence import until_modes_recur
from conjcheck.analytic.solver.search.symmetries import with_copies_at_walls, with_symmetry
from conjcheck.analytic.solver.search.tails import Rays, follow_rays

# Counted seconds for a thorough search.
THOROUGH_SECONDS = 4.0
# The Newton steps that such a search usually takes.
_THOROUGH_STEPS = 150
# Counted seconds for each optional part of a quick search: its further starts, its Newton steps, and the rays.
_QUICK_SECONDS = 1.0
# The most further starts.
_MOST_STARTS = 8
# They lie within this of the model's own start, as Stan's chains do.
_DISPERSED = 2.0
# The values of the density that the rays take for each dimension.
_RAY_VALUES = 200
# The most modes that a proposal may have, over all the discrete states.
_MOST_COMPONENTS = 300


def newton_step_seconds(density: Collapsed) -> float:
    """Returns the counted seconds of one Newton step by differences."""
    return 1e-9 * density.work * (density.dimensions**2 + density.dimensions + 7)


def at_most(count: int, points: Array) -> Array:
    """Returns at most so many rows, evenly spaced."""
    return points[:: len(points) // count + 1]


def find_modes(density: Collapsed, rng: np.random.Generator) -> tuple[Collapsed, Modes]:
    """Returns the density with any symmetry that was found in it, and the modes in one chamber of that symmetry."""
    # What a value of the density costs is known only once its eliminators have a point to start from.
    density = replace(density, symmetry=Symmetry()).started_from(density.problem.start[density.at])
    is_affordable = density.is_exact and _THOROUGH_STEPS * newton_step_seconds(density) < THOROUGH_SECONDS
    if density.split.enumerated or is_affordable:
        density, modes = modes_in_all_states(density, rng)
    else:
        density, modes = _quick_search(density, rng)

    if density.dimensions and not density.split.enumerated:
        modes = with_images(density, modes, relabel=density.is_exact)
        density, modes = until_modes_recur(density, modes, rng)
    modes = with_copies_at_walls(density, non_negligible(modes), rng)
    if len(modes.points) > _MOST_COMPONENTS:
        raise OutOfReach(f"there are more than {_MOST_COMPONENTS} likely states and modes")
    return density, modes


def _quick_search(density: Collapsed, rng: np.random.Generator) -> tuple[Collapsed, Modes]:
    """Climbs from the model's start, from random points around it, and from any that are known to have mass."""
    dimensions = density.dimensions
    start = density.problem.start[density.at]
    further_starts = 0
    if dimensions:
        ascent_seconds = 1e-9 * density.work * 10 * (2 * dimensions + 5)
        further_starts = int(min(_QUICK_SECONDS / ascent_seconds, _MOST_STARTS))
    dispersed = start + rng.uniform(-_DISPERSED, _DISPERSED, (further_starts, dimensions))
    starts = np.vstack([start, dispersed, *at_most(4, density.known_points)])

    modes = non_negligible(distinct(ascend(density, starts, np.full(dimensions, 0.1)), dimensions))
    if not len(modes.points):
        raise OutOfReach("no mode was found")
    density = density.started_from(modes.points[0])
    if dimensions > 1 and 3 * newton_step_seconds(density) * len(modes.points) < _QUICK_SECONDS:
        refined = distinct(climb(density, modes.points, modes.frames), dimensions)
        # Newton's steps may fail at a kink, such as a lasso has. The rough modes then serve.
        if len(refined.points):
            modes = refined
    return with_symmetry(density, modes, rng)


def rays_if_cheap(density: Collapsed, modes: Modes) -> Rays | None:
    """Returns the rays from the modes out into the tails, or None if they are costly and not needed.

    They are always followed where the posterior may be improper, since it is they that refuse it.
    """
    if density.is_exact or not density.problem.surely_proper:
        return follow_rays(density, modes)
    if 1e-9 * density.work * _RAY_VALUES * density.dimensions < _QUICK_SECONDS:
        with suppress(Unsolvable):
            return follow_rays(density, modes)
    return None
