"""A search for single draws that lie where the density says that none should.

If x follows the density p, and T is one-to-one, then p(Tx) |T'| / p(x) has a mean of at most 1, whether or not p is
normalised. By Markov's inequality it exceeds r with a chance of at most 1 / r (Vovk and Wang, 2021, on e-values). Here
T pulls some coordinates toward the centre. Under a heavy tail that gains too little density to make up for the volume.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem, marked

# The factors by which a pull divides a draw's distance from the centre.
_PULLS = np.r_[1.25, 1.5, 2.0 ** np.arange(1, 7), 4.0 ** np.arange(4, 30)]
# The draws that are tried: so many of the lowest in density, and as many of the furthest out.
_SUSPECTS = 4


class Wildness(NamedTuple):
    """Each field has one value for each draw."""

    # A bound on the chance that a right draw would seem so wild; 1 for those that were not tried.
    chances: Array
    # The coordinate in which it lies furthest out, and the sign of its distance there.
    coordinates: Array
    sides: Array


def wildness(problem: Problem, positions: Array, log_densities: Array, weights: Array) -> Wildness:
    """Tries the most suspect of the draws, whose `positions` are shaped (coordinate, draw)."""
    is_discrete = marked(problem, (unknown for unknown in problem.unknowns if unknown.discrete))
    is_finite = np.isfinite(positions).all(axis=0)
    chances = np.ones(len(weights))
    coordinates = np.zeros(len(weights), dtype=int)
    sides = np.zeros(len(weights))
    if not (weights * is_finite).any():
        return Wildness(chances, coordinates, sides)

    low, centre, high = np.quantile(
        positions[:, is_finite], [0.1, 0.5, 0.9], axis=1, weights=weights[is_finite], method="inverted_cdf"
    )
    widths = np.where(high > low, high - low, 1)
    distances = np.where(is_finite, positions - centre[:, None], 0) / widths[:, None]
    # Both orders allow for the weights, since a light draw may rightly lie far out.
    depths = np.where(is_finite, np.log(weights) - np.nan_to_num(log_densities, nan=-np.inf), -np.inf)
    reaches = np.abs(distances).max(axis=0) * np.sqrt(weights)
    suspects = {*np.argsort(-depths)[:_SUSPECTS], *np.argsort(-reaches)[:_SUSPECTS]}
    # The pulls are chosen by the draw, so every one that might have been is counted.
    tries = len(_PULLS) * (len(positions) + len(problem.unknowns) + 2)
    for draw in suspects:
        if not is_finite[draw]:
            continue
        furthest = int(np.abs(distances[:, draw]).argmax())
        log_ratio = _largest_log_ratio(problem, positions[:, draw], centre, furthest, is_discrete)
        chances[draw] = np.exp(min(np.log(tries) - log_ratio, 0))
        coordinates[draw] = furthest
        sides[draw] = np.sign(distances[furthest, draw])
    return Wildness(chances, coordinates, sides)


def _largest_log_ratio(problem: Problem, point: Array, centre: Array, furthest: int, is_discrete: Array) -> float:
    """The most that a pull gains: in the furthest coordinate, in its variable, in all but discrete ones, or in all."""
    every_coordinate = np.ones(len(point), dtype=bool)
    # A draw at which the density overflows, or that has rounded past a wall, is tried from where the density returns.
    pulled_in, _ = _pulled(point, centre, every_coordinate, is_discrete)
    path = np.column_stack([point, pulled_in])
    log_densities = problem.log_density(path)[0]
    if not np.isfinite(log_densities).any():
        return -np.inf
    start = np.isfinite(log_densities).argmax()

    furthest_coordinate = np.arange(len(point)) == furthest
    its_variable = marked(problem, (unknown for unknown in problem.unknowns if furthest in unknown.coordinates))
    log_ratios = []
    for is_moved in (furthest_coordinate, its_variable, ~is_discrete, every_coordinate):
        images, log_jacobians = _pulled(path[:, start], centre, is_moved, is_discrete)
        log_ratios.append(problem.log_density(images)[0] + log_jacobians - log_densities[start])
    return float(np.where(np.isfinite(log_ratios), log_ratios, -np.inf).max())


def _pulled(point: Array, centre: Array, is_moved: Array, is_discrete: Array) -> tuple[Array, Array]:
    """The point under each pull of some coordinates, shaped (coordinate, pull), and the pulls' log Jacobians."""
    offsets = (point - centre)[:, None] / _PULLS
    offsets[is_discrete] = np.trunc(offsets[is_discrete])
    images = np.where(is_moved[:, None], centre[:, None] + offsets, point[:, None])
    # A pull is not one-to-one on whole numbers, but fewer than twice its factor of them share an image.
    log_jacobians = -is_moved.sum() * np.log(_PULLS) - (is_moved & is_discrete).sum() * np.log(2)
    return images, log_jacobians
