"""The values that discrete variables can take."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.problem import Problem, Unknown
from conjcheck.analytic.solver.structure import coordinates, named

MOST_STATES = 50_000
_STEPS = 2.0 ** np.arange(31)


def _allowed(problem: Problem, unknown: Unknown, positions: Array, k: int | slice, values: Array) -> Array:
    """The log prior with entry `k` at each value, the best over some values of the other variables."""
    trials = np.repeat(positions, values.size, axis=1)
    trials[unknown.coordinates[k]] = np.tile(values, positions.shape[1])
    found = problem.log_prior(unknown.name)(trials)[0].reshape(-1, values.size)
    return np.where(np.isnan(found), -np.inf, found).max(axis=0)


def _end(problem: Problem, unknown: Unknown, positions: Array, k: int, side: int) -> float:
    """The last value on one side that the prior allows, or an infinity."""
    start = problem.start[unknown.coordinates[k]]
    allowed = np.isfinite(_allowed(problem, unknown, positions, k, start + side * _STEPS))
    if allowed[-1]:
        return side * np.inf
    last = np.flatnonzero(allowed).max(initial=-1)
    inside, outside = _STEPS[last] if last >= 0 else 0, _STEPS[last + 1]
    while outside - inside > 1:
        middle = (inside + outside) // 2
        fits = np.isfinite(_allowed(problem, unknown, positions, k, np.array([start + side * middle]))[0])
        inside, outside = (middle, outside) if fits else (inside, middle)
    return start + side * inside


def ranges(problem: Problem, unknowns: Sequence[Unknown]) -> Array:
    """The least and greatest value of each coordinate, with its parents at their own extremes."""
    rng = np.random.default_rng(0)
    continuous = coordinates(unknown for unknown in problem.unknowns if not unknown.discrete)
    positions = np.repeat(problem.start[:, None], 9, axis=1)
    positions[continuous, 3:] += 3 * rng.standard_normal((continuous.size, 6))
    found = []
    for unknown in unknowns:
        ends = np.array(
            [[_end(problem, unknown, positions, k, side) for side in (-1, 1)] for k in range(unknown.coordinates.size)]
        )
        for column in range(1, 9):
            positions[unknown.coordinates, column] = np.clip(ends[:, column % 2], -1e6, 1e6)
        found.append(ends)
    return np.concatenate([np.zeros((0, 2)), *found])


def states(unknowns: Sequence[Unknown], ends: Array) -> Array:
    """(coordinate, state)."""
    count = np.prod(ends[:, 1] - ends[:, 0] + 1)
    if count > MOST_STATES:
        raise Unsolvable(
            f"the discrete {named(unknowns)} can take {count:.3g} values together, and the limit is {MOST_STATES:,}. "
            "Narrower bounds, or summing them out of the model as pm.Mixture does, might help"
        )
    if not len(ends):
        return np.zeros((0, 1))
    return np.stack([axis.ravel() for axis in np.meshgrid(*(np.arange(a, b + 1) for a, b in ends), indexing="ij")])
