"""A search for single draws that lie where the density says that none should.

If x follows the density p, and T is one-to-one, then p(Tx) |T'| / p(x) has a mean of at most 1, whether or not p is
normalised. By Markov's inequality it exceeds r with a chance of at most 1 / r (Vovk and Wang, 2021, on e-values). Here
T pulls some coordinates toward the centre. Under a heavy tail that gains too little density to make up for the volume.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, marked

_PULLS = np.r_[1.25, 1.5, 2.0 ** np.arange(1, 7), 4.0 ** np.arange(4, 30)]
# The draws that are tried: so many of the lowest, and as many of the furthest.
_SUSPECTS = 4


class Wildness(NamedTuple):
    # For each draw, a bound on the chance that a right one would seem so wild; 1 for those that were not tried.
    chances: Array
    # The coordinate in which each lies furthest out, and on which side.
    coordinates: Array
    sides: Array


def _pulled(point: Array, centre: Array, moved: Array, is_discrete: Array) -> tuple[Array, Array]:
    """The point under each pull, shaped (coordinate, pull), and the log Jacobians."""
    offsets = (point - centre)[:, None] / _PULLS
    offsets[is_discrete] = np.trunc(offsets[is_discrete])
    images = np.where(moved[:, None], centre[:, None] + offsets, point[:, None])
    # Fewer than twice as many whole numbers as the pull have one image.
    return images, -moved.sum() * np.log(_PULLS) - (moved & is_discrete).sum() * np.log(2)


def _log_ratio(problem: Problem, point: Array, centre: Array, furthest: int, is_discrete: Array) -> float:
    """The most that a pull gains: in the furthest coordinate, in its variable, in all but discrete ones, or in all."""
    everything = np.ones(len(point), dtype=bool)
    # A draw at which the density overflows, or that has rounded past a wall, is tried from where the density returns.
    inward = np.column_stack([point, _pulled(point, centre, everything, is_discrete)[0]])
    heights = problem.log_density(inward)[0]
    if not np.isfinite(heights).any():
        return -np.inf
    first = np.isfinite(heights).argmax()
    variable = marked(problem, (unknown for unknown in problem.unknowns if furthest in unknown.coordinates))
    gains = []
    for moved in (np.arange(len(point)) == furthest, variable, ~is_discrete, everything):
        images, log_jacobians = _pulled(inward[:, first], centre, moved, is_discrete)
        gains.append(problem.log_density(images)[0] + log_jacobians - heights[first])
    return float(np.where(np.isfinite(gains), gains, -np.inf).max())


def wildness(problem: Problem, positions: Array, heights: Array, shares: Array) -> Wildness:
    """`positions` are (coordinate, draw), `heights` their log densities, and `shares` their weights."""
    is_discrete = marked(problem, (unknown for unknown in problem.unknowns if unknown.discrete))
    is_placed = np.isfinite(positions).all(axis=0)
    found = Wildness(np.ones(len(shares)), np.zeros(len(shares), dtype=int), np.zeros(len(shares)))
    if not (shares * is_placed).any():
        return found
    low, centre, high = np.quantile(
        positions[:, is_placed], [0.1, 0.5, 0.9], axis=1, weights=shares[is_placed], method="inverted_cdf"
    )
    distances = np.where(is_placed, positions - centre[:, None], 0) / np.where(high > low, high - low, 1)[:, None]
    depths = np.where(is_placed, np.log(shares) - np.nan_to_num(heights, nan=-np.inf), -np.inf)
    reaches = np.abs(distances).max(axis=0) * np.sqrt(shares)
    # The pulls were chosen by the draw, so every one that might have been is counted.
    tries = len(_PULLS) * (len(positions) + len(problem.unknowns) + 2)
    for draw in {*np.argsort(-depths)[:_SUSPECTS], *np.argsort(-reaches)[:_SUSPECTS]}:
        if is_placed[draw]:
            furthest = int(np.abs(distances[:, draw]).argmax())
            log_ratio = _log_ratio(problem, positions[:, draw], centre, furthest, is_discrete)
            found.chances[draw] = np.exp(min(np.log(tries) - log_ratio, 0))
            found.coordinates[draw] = furthest
            found.sides[draw] = np.sign(distances[furthest, draw])
    return found
