"""Finds the values that discrete variables can take, by exponential search and bisection (Bentley and Yao, 1976).

Only the priors are consulted. A *state* is one combination of values. Ranges are arrays `ends` (coordinate, 2) of the
least and the greatest value, which are infinite for a count with no bound.
"""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, named

# The most states that are enumerated.
MOST_STATES = 50_000
# A count with no bound is at first cut off this far from its start.
FIRST_REACH = 30
# The most states at which the prior is tried, in looking beyond a range.
_MOST_TRIED = 400_000
# The margins by which a range is enlarged for that.
_MARGINS = [2**power for power in range(13)]
# With no proof that a range is whole, a margin of at least this must have been searched.
_LEAST_MARGIN = 8
# Prior probabilities that sum to within this of 1 are all that there are. PyMC's constants may have single precision.
_SUM_TOLERANCE = 1e-6
# Distances beyond a range, close enough together that no Poisson-like peak lies unseen between two.
_DISTANCES_BEYOND = np.unique(np.r_[np.arange(1, 65), np.rint(np.geomspace(64, 1e6, 500))])
# Distances from the start at which the exponential search tries a value.
_SEARCH_DISTANCES = np.r_[1:32, 2.0 ** np.arange(5, 31)]
# A prior's support may depend on other variables, so it is tried at so many positions.
_TRIAL_POSITIONS = 9
# In so many of those the continuous variables keep their starting values.
_UNSCATTERED_POSITIONS = 3
# In the others they are scattered with this sd.
_SCATTER = 3
# The extreme value that stands for a parent with no bound.
_LARGEST_PARENT = 1e6


def _trial_positions(problem: Problem) -> Array:
    """Returns copies (coordinate, position) of the start, the later ones with their continuous variables scattered."""
    continuous = coordinates(unknown for unknown in problem.unknowns if not unknown.discrete)
    positions = np.repeat(problem.start[:, None], _TRIAL_POSITIONS, axis=1)
    noise = np.random.default_rng(0).standard_normal((continuous.size, _TRIAL_POSITIONS - _UNSCATTERED_POSITIONS))
    positions[continuous, _UNSCATTERED_POSITIONS:] += _SCATTER * noise
    return positions


def _is_allowed(problem: Problem, unknown: Unknown, positions: Array, entry: int, values: Array) -> Array:
    """Marks the values of one entry at which its prior has a finite density, at the best of the positions."""
    trials = np.repeat(positions, values.size, axis=1)
    trials[unknown.coordinates[entry]] = np.tile(values, positions.shape[1])
    log_priors = problem.log_prior(unknown.name)(trials)[0].reshape(-1, values.size)
    return np.isfinite(np.where(np.isnan(log_priors), -np.inf, log_priors).max(axis=0))


def _last_allowed(problem: Problem, unknown: Unknown, positions: Array, entry: int, side: int) -> float:
    """Returns the last value of one entry that its prior allows on one side (±1) of the start, or an infinity."""
    start = problem.start[unknown.coordinates[entry]]
    is_allowed = _is_allowed(problem, unknown, positions, entry, start + side * _SEARCH_DISTANCES)
    if is_allowed[-1]:
        return side * np.inf
    last = np.flatnonzero(is_allowed).max(initial=-1)
    inside = _SEARCH_DISTANCES[last] if last >= 0 else 0
    outside = _SEARCH_DISTANCES[last + 1]
    while outside - inside > 1:
        middle = (inside + outside) // 2
        if _is_allowed(problem, unknown, positions, entry, np.array([start + side * middle]))[0]:
            inside = middle
        else:
            outside = middle
    return start + side * inside


def _may_be_parent(candidate: Unknown, children: Sequence[Unknown]) -> bool:
    """Returns whether any child's prior may depend on the candidate. It may, if that child's parents are not known."""
    return any(child.parents is None or candidate.name in child.parents for child in children)


def ranges(problem: Problem, unknowns: Sequence[Unknown], most: int | None = None) -> Array:
    """Returns a first guess at the ends of each coordinate, with its discrete parents at their own extremes.

    Only the first `most` entries of each variable are looked at.
    """
    positions = _trial_positions(problem)
    wanted_ends = [np.zeros((0, 2))]
    for unknown in problem.unknowns:
        is_wanted = any(unknown is wanted for wanted in unknowns)
        if not is_wanted and not (unknown.discrete and _may_be_parent(unknown, unknowns)):
            continue
        indices = unknown.coordinates[:most]
        ends = np.empty((indices.size, 2))
        for entry in range(indices.size):
            ends[entry] = [_last_allowed(problem, unknown, positions, entry, side) for side in (-1, 1)]
        # Later variables are tried with this one at its start, and at each of its ends in turn.
        for column in range(1, _TRIAL_POSITIONS):
            positions[indices, column] = np.clip(ends[:, column % 2], -_LARGEST_PARENT, _LARGEST_PARENT)
        if is_wanted:
            wanted_ends.append(ends)
    return np.concatenate(wanted_ends)


def widened(problem: Problem, unknowns: Sequence[Unknown], ends: Array) -> Array:
    """Moves the finite ends outward until the prior allows no state beyond them.

    `ranges` is not enough, because steps along one coordinate stop at a gap, and never leave a state whose total is
    fixed, as a multinomial's is.
    """
    priors = [problem.log_prior(unknown.name) for unknown in unknowns]
    indices = coordinates(unknowns)
    # The start, and two scattered positions.
    positions = _trial_positions(problem)[:, [0, _UNSCATTERED_POSITIONS, _UNSCATTERED_POSITIONS + 1]]
    is_bounded = np.isfinite(ends)
    if not is_bounded.any():
        return ends

    def log_priors(tried: Array) -> Array:
        """Maps (coordinate, state) to (state, position)."""
        return np.fmax(sum(prior(positions, indices, tried[..., None])[0] for prior in priors), -np.inf)

    while True:
        window = truncated(problem, unknowns, ends, FIRST_REACH)
        totals = np.exp(log_priors(states(unknowns, window))).sum(axis=0)
        # PyMC's own priors are normalised, so a total of 1 proves that nothing is missing.
        if (np.abs(totals - 1) < _SUM_TOLERANCE).all():
            return ends
        margin = _widest_margin(window, is_bounded)
        tried = _all_states(_enlarged(window, is_bounded, margin))
        allowed = np.hstack([tried[:, np.isfinite(log_priors(tried)).any(axis=1)], window])
        wider = np.where(is_bounded, np.column_stack([allowed.min(axis=1), allowed.max(axis=1)]), ends)
        if (wider == ends).all():
            break
        ends = wider
    if margin < _LEAST_MARGIN:
        raise Unsolvable(
            f"the values that the discrete {named(unknowns)} can take together could not all be found. "
            "Summing them out of the model might help"
        )
    return ends


def _enlarged(window: Array, is_bounded: Array, margin: int) -> Array:
    """Returns the window with each of its bounded ends moved outward by a margin."""
    return window + np.where(is_bounded, [-margin, margin], 0)


def _widest_margin(window: Array, is_bounded: Array) -> int:
    """Returns the widest margin around the bounded ends within which every state can be tried, which may be 0."""
    affordable = [margin for margin in _MARGINS if _count_states(_enlarged(window, is_bounded, margin)) <= _MOST_TRIED]
    return max(affordable, default=0)


def truncated(problem: Problem, unknowns: Sequence[Unknown], ends: Array, reach: float) -> Array:
    """Returns finite ends: a count with no bound is cut off `reach` from its start."""
    starts = problem.start[coordinates(unknowns), None]
    return np.where(np.isinf(ends), starts + np.sign(ends) * reach, ends)


def beyond(low: float, high: float) -> Array:
    """Returns values outside a range, at which to look for probability that it leaves out."""
    return np.r_[low - _DISTANCES_BEYOND[::-1], high + _DISTANCES_BEYOND]


def _count_states(ends: Array) -> float:
    return np.prod(ends[:, 1] - ends[:, 0] + 1)


def _all_states(ends: Array) -> Array:
    if not len(ends):
        return np.zeros((0, 1))
    values = [np.arange(low, high + 1) for low, high in ends]
    return np.stack([axis.ravel() for axis in np.meshgrid(*values, indexing="ij")])


def states(unknowns: Sequence[Unknown], ends: Array) -> Array:
    """Returns every state (coordinate, state) within finite ends. Raises `OutOfReach` if there are too many."""
    count = _count_states(ends)
    if count > MOST_STATES:
        raise OutOfReach(
            f"the discrete {named(unknowns)} can take {count:.3g} values together, and the limit is {MOST_STATES:,}. "
            "Narrower bounds, or summing them out of the model as pm.Mixture does, might help"
        )
    return _all_states(ends)
