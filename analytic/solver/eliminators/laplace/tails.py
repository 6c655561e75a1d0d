"""Finds the tails of a latent block that its Gaussians do not cover: along any direction, and within each small group.

The first kind is covered by a warp (see `density/warp.py`), and the second by stretching that group's nodes (see
`GroupResampling` in `corrections.py`).
"""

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
from conjcheck.analytic.solver.eliminators.laplace.corrections import LOGISTIC_SCALE
from conjcheck.analytic.solver.eliminators.laplace.gaussians import Gaussians, IndependentGroups
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton

# Tails are looked for at so many positions.
TAIL_POSITIONS = 4
# Counted seconds for the search, which makes one round whatever that costs.
_SECONDS = 3.0
# In that budget, a round counts as so many times the work of its climbs' evaluations.
_ROUND_ALLOWANCE = 4
_MOST_ROUNDS = 40
# The warps on offer, as the trust in the lines and whether they are centred: for independent directions, and then for
# ever less independent ones.
_WARP_SETTINGS = ((0.98, False), (0.95, True), (0.5, True))
# The stretches that a group's nodes may have. The tail of the last is like that of a Student t with 1.4 degrees.
_NODE_STRETCHES = (0.02, 0.15, 0.3, 0.5, 0.7)


def candidate_warps(
    gaussians: Gaussians, ungrouped: Array, newton: Newton, clock: Clock, rng: np.random.Generator
) -> list[Warp]:
    """Returns some warps to choose from, for the places of the block that are in no small group.

    There are none if those places have no long tail.
    """
    if not ungrouped.size:
        return []
    work = newton.whitened_gradient_work

    def log_density_and_gradient(values: Array) -> Array:
        clock.tick(work * values[0].size)
        v = np.zeros((gaussians.at.size, *values.shape[1:]))
        v[ungrouped] = values
        evaluated = gaussians.evaluate(newton.value_and_gradient, v)
        return np.concatenate([evaluated[:1], gaussians.gradient_in_v(v, evaluated[1:])[ungrouped]])

    def log_density(values: Array) -> Array:
        return log_density_and_gradient(values)[0]

    rounds = int(np.clip(1e9 * _SECONDS / (work * _ROUND_ALLOWANCE * VALUES_FOR_A_ROUND), 1, _MOST_ROUNDS))
    tails = long_tails(log_density, log_density_and_gradient, ungrouped.size, gaussians.position_count, rounds, rng)
    if tails is None:
        return []
    directions = np.zeros((len(tails.directions), gaussians.at.size))
    directions[:, ungrouped] = tails.directions
    tails = tails._replace(directions=directions)
    return [tails.warp(trust, is_centred=is_centred) for trust, is_centred in _WARP_SETTINGS]


def _lines_through_groups(gaussians: Gaussians, groups: IndependentGroups, clock: Clock) -> Array:
    """Returns the normalised log density (grouped coordinate, point of `LINE`, position) along each one's own v."""
    count = gaussians.position_count
    centres = gaussians.positions.copy()
    centres[gaussians.at] = gaussians.placed(np.zeros((gaussians.at.size, 1, count)))[:, 0]
    at = gaussians.at[groups.places]
    log_densities = np.empty((groups.places.size, LINE.size, count))
    # The groups are independent, so one member of every group is scanned at once.
    for rank in range(groups.largest):
        clock.tick(groups.density.work * LINE.size * count)
        is_scanned = groups.rank == rank
        steps = np.where(is_scanned[:, None], LINE, 0)[..., None, None]
        values = centres[at, None] + groups.moves(gaussians, steps)[:, :, 0]
        log_densities[is_scanned] = groups.density(centres, at, values)[groups.group[is_scanned]]
    return normalised_lines(log_densities)


def _log_node_density(stretch: float) -> Array:
    """Returns the log density on `LINE` of a group's nodes: a logistic, stretched by sinh."""
    angles = np.arcsinh(stretch * LINE / LOGISTIC_SCALE)
    return stats.logistic.logpdf(angles / stretch) - np.log(LOGISTIC_SCALE * np.cosh(angles))


def node_stretches(gaussians: Gaussians, groups: IndependentGroups, clock: Clock) -> Array | None:
    """Returns the least stretch at which its nodes cover each grouped coordinate; None if the Gaussians cover all."""
    lines = _lines_through_groups(gaussians, groups, clock)
    if not is_uncovered(lines, stats.norm.logpdf(LINE)).any():
        return None
    stretches = np.full(groups.places.size, _NODE_STRETCHES[-1])
    for stretch in reversed(_NODE_STRETCHES):
        stretches[~is_uncovered(lines, _log_node_density(stretch))] = stretch
    return stretches
