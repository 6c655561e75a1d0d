"""The support of the discrete variables, by exponential search and bisection on the prior (Bentley and Yao, 1976)."""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, named

MOST_STATES, FIRST_REACH = 50_000, 30
_MOST_TRIED = 400_000
# Prior probabilities that sum to within this of 1 are all that there are. PyMC's constants may have single precision.
_WHOLE = 1e-6
# Close enough together that no Poisson-like peak lies unseen between two.
_BEYOND = np.unique(np.r_[np.arange(1, 65), np.rint(np.geomspace(64, 1e6, 500))])
_STEPS = np.r_[1:32, 2.0 ** np.arange(5, 31)]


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


def beyond(low: float, high: float) -> Array:
    """Values outside a range, at which to look for probability that it leaves out."""
    return np.r_[low - _BEYOND[::-1], high + _BEYOND]


def _positions(problem: Problem) -> Array:
    continuous = coordinates(unknown for unknown in problem.unknowns if not unknown.discrete)
    positions = np.repeat(problem.start[:, None], 9, axis=1)
    positions[continuous, 3:] += 3 * np.random.default_rng(0).standard_normal((continuous.size, 6))
    return positions


def ranges(problem: Problem, unknowns: Sequence[Unknown], most: int | None = None) -> Array:
    """A first guess at the least and greatest value of each coordinate, with its parents at their own extremes.

    Only the first `most` entries of each variable are looked at.
    """
    positions, found = _positions(problem), []
    parents = {name for unknown in unknowns for name in unknown.parents or ()}
    for unknown in problem.unknowns:
        is_wanted = any(unknown is each for each in unknowns)
        if not is_wanted and not (unknown.discrete and unknown.name in parents):
            continue
        at = unknown.coordinates[:most]
        ends = np.array([[_end(problem, unknown, positions, k, side) for side in (-1, 1)] for k in range(at.size)])
        for column in range(1, 9):
            positions[at, column] = np.clip(ends[:, column % 2], -1e6, 1e6)
        found += [ends] * is_wanted
    return np.concatenate([np.zeros((0, 2)), *found])


def widened(problem: Problem, unknowns: Sequence[Unknown], ends: Array) -> Array:
    """Moves the finite ends outward until the prior allows no state beyond them.

    Steps along one coordinate stop at a gap, and never leave a state whose total is fixed, as a multinomial's is.
    """
    priors, at = [problem.log_prior(unknown.name) for unknown in unknowns], coordinates(unknowns)
    positions, bounded = _positions(problem)[:, [0, 3, 4]], np.isfinite(ends)

    def log_chances(tried: Array) -> Array:
        return np.fmax(sum(prior(positions, at, tried[..., None])[0] for prior in priors), -np.inf)

    while bounded.any():
        window = cut(problem, unknowns, ends, FIRST_REACH)
        # PyMC's own priors are normalised, which proves the matter.
        if (np.abs(np.exp(log_chances(states(unknowns, window))).sum(axis=0) - 1) < _WHOLE).all():
            break
        boxes = [window + bounded * [-margin, margin] for margin in 2 ** np.arange(13)]
        boxes = [window, *(box for box in boxes if _count(box) <= _MOST_TRIED)]
        tried = _every(boxes[-1])
        allowed = np.hstack([tried[:, np.isfinite(log_chances(tried)).any(axis=1)], window])
        before, ends = ends, np.where(bounded, np.column_stack([allowed.min(axis=1), allowed.max(axis=1)]), ends)
        if (ends == before).all():
            # With no proof, a margin of 8 is the least that is believed.
            if len(boxes) > 4:
                break
            raise Unsolvable(
                f"the values that the discrete {named(unknowns)} can take together could not all be found. "
                "Summing them out of the model might help"
            )
    return ends


def cut(problem: Problem, unknowns: Sequence[Unknown], ends: Array, reach: float) -> Array:
    """A count with no bound is cut off this far from its start."""
    return np.where(np.isinf(ends), problem.start[coordinates(unknowns), None] + np.sign(ends) * reach, ends)


def _count(ends: Array) -> float:
    return np.prod(ends[:, 1] - ends[:, 0] + 1)


def _every(ends: Array) -> Array:
    if not len(ends):
        return np.zeros((0, 1))
    return np.stack([axis.ravel() for axis in np.meshgrid(*(np.arange(a, b + 1) for a, b in ends), indexing="ij")])


def states(unknowns: Sequence[Unknown], ends: Array) -> Array:
    """(coordinate, state)."""
    if (count := _count(ends)) > MOST_STATES:
        raise OutOfReach(
            f"the discrete {named(unknowns)} can take {count:.3g} values together, and the limit is {MOST_STATES:,}. "
            "Narrower bounds, or summing them out of the model as pm.Mixture does, might help"
        )
    return _every(ends)
