"""The points at which two densities are compared: draws, and points somewhat beyond them.

A bound that cuts off only a tail shows at few draws. But far from the posterior one library overflows before another,
so no point is kept whose density is far below that of every draw.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.sameness.gaps import LEAST_WITNESSES, Located

# In log density, below the lowest draw.
_LOWEST = 30.0
# Each coordinate of a short variable is pushed so many sds to both sides, for at most so many coordinates.
_PUSH = 3.5
_SHORT = 10
_MOST_PUSHED = 24
# A correlation of fewer standard errors is taken for noise, and its coordinate does not follow a push.
_CLEAR_CORRELATION = 4.0


def compared_points(located: Located, rng: np.random.Generator) -> Array:
    """In a random order, so that the first few stand for all."""
    side = located.side
    draws = located.draws
    deviations = (draws - draws.mean(axis=1, keepdims=True)) * ~side.is_discrete[:, None]
    stretch = min(1.0, 3 / np.sqrt(side.size))
    wider = np.hstack([(draws + stretch * deviations)[:, ::2], *_pushed(located, deviations, rng)])
    is_likely = side.log_density(wider) > side.log_density(draws).min() - _LOWEST
    return rng.permutation(np.hstack([draws, wider[:, is_likely]]), axis=1)


def _pushed(located: Located, deviations: Array, rng: np.random.Generator) -> list[Array]:
    """Draws that are moved out along one coordinate, with the others following by their regression on it."""
    side = located.side
    short = sorted((each for each in side.coordinates.values() if each.size <= _SHORT), key=len)
    coordinates = [coordinate for each in short for coordinate in each if deviations[coordinate].any()]
    count = deviations.shape[1]
    sds = deviations.std(axis=1)
    batches = []
    for coordinate in coordinates[:_MOST_PUSHED]:
        scores = deviations[coordinate] / sds[coordinate]
        slopes = deviations @ scores / count
        slopes[np.abs(slopes) < _CLEAR_CORRELATION * sds / np.sqrt(count)] = 0
        chosen = rng.choice(count, 2 * LEAST_WITNESSES)
        goals = np.resize([-_PUSH, _PUSH], chosen.size)
        batches.append(located.draws[:, chosen] + np.outer(slopes, goals - scores[chosen]))
    return batches
