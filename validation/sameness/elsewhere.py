"""Looks for a mode that the chains did not start near, and in which the two models differ.

A port that drops an ordering or a sign has the original's density around one mode, and a second mode that the original
lacks. So the gap is also taken at points far from the draws. Where it is not the same there, chains set out from those
points. Mostly they come back to the draws, and then the difference lies where the posterior does not.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.sameness.exploring import CHAINS, Explorer
from conjcheck.validation.sameness.gaps import LEAST_WITNESSES, Correspondence, Located

# Stan starts its chains within this distance of the origin.
_RADIUS = 2.0
# In log density. A smaller difference is not worth a search.
_NOTABLE = 0.1
# A mode counts if its log density is below that of the draws by less than this, plus so many of its sds.
_LOWER = 7.0
_LOWER_SDS = 3.0
_SCOUTING_LENGTH = 2


def differing_mode(pair: Correspondence, number: int, constant: float, rng: np.random.Generator) -> Array | None:
    """Likely positions of one model at which the gap is not the `constant`, if the search finds any."""
    side, draws = located = pair.located[number]
    if side.model.known_posterior:
        return None
    far = _far_points(located, rng)[:, : pair.affordable_points]
    starts = _differing(pair, number, far, constant)
    if not starts.size:
        return None
    likeliest_first = np.argsort(-side.log_density(starts))
    scouts = Explorer(side, rng, starts[:, np.resize(likeliest_first, CHAINS)])
    reached = scouts.draws(_SCOUTING_LENGTH).reshape(side.size, -1)
    floor = np.median(side.log_density(draws)) - _LOWER - _LOWER_SDS * side.typical_sd
    found = _differing(pair, number, reached[:, side.log_density(reached) > floor], constant)
    return found if found.shape[1] >= LEAST_WITNESSES else None


def _far_points(located: Located, rng: np.random.Generator) -> Array:
    """Around the origin, and where a symmetry of labels or of signs would put another mode. The kinds take turns."""
    side = located.side
    draws = located.draws[:, rng.integers(located.draws.shape[1], size=CHAINS)]
    around_origin = rng.uniform(-_RADIUS, _RADIUS, draws.shape)
    relabelled = draws.copy()
    reflected = draws.copy()
    for coordinates in side.coordinates.values():
        relabelled[coordinates] = draws[coordinates[::-1]]
        reflected[coordinates] *= rng.choice([-1, 1], CHAINS)
    kinds = [np.where(side.is_discrete[:, None], draws, points) for points in (around_origin, relabelled, reflected)]
    return np.stack(kinds, axis=-1).reshape(side.size, -1)


def _differing(pair: Correspondence, number: int, positions: Array, constant: float) -> Array:
    if not positions.size:
        return positions
    gaps = pair.gaps(number, positions)
    return positions[:, np.abs(gaps.values - constant) > _NOTABLE + gaps.tolerance]
