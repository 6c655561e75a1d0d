"""The tails of a block that its Gaussians do not cover: along any direction, and within each small group."""

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.warp import (
    LINE,
    VALUES_FOR_A_ROUND,
    Warp,
    is_uncovered,
    long_tails,
    normalised_lines,
)
from conjcheck.analytic.solver.eliminators.laplace.corrections import LOGISTIC_SCALE, Gaussians, Groups
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton

# Tails are looked for at so many positions, and for so many counted seconds beyond a first round.
TAIL_POSITIONS = 4
_SECONDS = 3.0
_MOST_ROUNDS = 40
# The trust in the lines, and whether they are centred: for independent directions, and for ever less so.
_WARPS = ((0.98, False), (0.95, True), (0.5, True))
# The stretches that a group's nodes may have. The tail of the last is like that of a Student t with 1.4 degrees.
_NODE_STRETCHES = (0.02, 0.15, 0.3, 0.5, 0.7)


def shared_warps(
    gaussians: Gaussians, shared: Array, newton: Newton, clock: Clock, rng: np.random.Generator
) -> list[Warp]:
    """Some to choose from, or none, for the `shared` places of the block: those that are in no small group."""
    work = newton.gradient_work + 2 * newton.symbolic.solve_work

    def slopes(values: Array) -> Array:
        clock.tick(work * values[0].size)
        v = np.zeros((gaussians.at.size, *values.shape[1:]))
        v[shared] = values
        both = newton.both(gaussians.positions, gaussians.at, gaussians.placed(v))
        return np.concatenate([both[:1], gaussians.slopes(v, both[1:])[shared]])

    if not shared.size:
        return []
    rounds = int(np.clip(1e9 * _SECONDS / (work * 4 * VALUES_FOR_A_ROUND), 1, _MOST_ROUNDS))
    count = gaussians.positions.shape[1]
    tails = long_tails(lambda values: slopes(values)[0], slopes, shared.size, count, rounds, rng)
    if tails is None:
        return []
    directions = np.zeros((len(tails.directions), gaussians.at.size))
    directions[:, shared] = tails.directions
    tails = tails._replace(directions=directions)
    return [tails.warp(trust, is_centred=is_centred) for trust, is_centred in _WARPS]


def node_stretches(gaussians: Gaussians, groups: Groups, clock: Clock) -> Array | None:
    """For each grouped coordinate, the least stretch at which its nodes cover it. None if the Gaussians cover all."""
    count = gaussians.positions.shape[1]
    centres = gaussians.positions.copy()
    centres[gaussians.at] = gaussians.placed(np.zeros((gaussians.at.size, 1, count)))[:, 0]
    at, heights = gaussians.at[groups.places], np.empty((groups.places.size, LINE.size, count))
    for rank in range(groups.rank.max() + 1):
        clock.tick(groups.density.work * LINE.size * count)
        is_moved = groups.rank == rank
        steps = np.where(is_moved[:, None], LINE, 0)[..., None, None]
        values = centres[at, None] + groups.moves(gaussians, steps)[:, :, 0]
        heights[is_moved] = groups.density(centres, at, values)[groups.group[is_moved]]
    lines = normalised_lines(heights)
    if not is_uncovered(lines, stats.norm.logpdf(LINE)).any():
        return None
    stretches = np.full(groups.places.size, _NODE_STRETCHES[-1])
    for stretch in reversed(_NODE_STRETCHES):
        angles = np.arcsinh(stretch * LINE / LOGISTIC_SCALE)
        log_nodes = stats.logistic.logpdf(angles / stretch) - np.log(LOGISTIC_SCALE * np.cosh(angles))
        stretches[~is_uncovered(lines, log_nodes)] = stretch
    return stretches
