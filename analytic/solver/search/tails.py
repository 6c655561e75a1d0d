"""What happens far beyond the nodes: whether the posterior is proper, and the evidence on whether a moment exists.

This is Cauchy's condensation test along rays from the mode: ∫ p(r) dr is finite just when Σ 2ᵏ p(2ᵏ) is. A ridge bends
away from any ray, so it is followed by the Laplace approximation to a marginal (Tierney and Kadane, 1986).

A *height* is a log density. A *side* is the number ±(1 + j), which stands for the upper or lower tail of dimension j.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Function, Unknown, named
from conjcheck.analytic.solver.nodes.peaks import Modes, climb, together
from conjcheck.analytic.solver.refusals import improper

# The distances along a ray, in sds from the mode.
DISTANCES = 2.0 ** np.arange(48)
# The number of those that one call of the density takes.
_DISTANCES_AT_ONCE = 8
# Nanoseconds for one value, past which a call takes only one.
_SLOW_WORK = 3e4
# A height this far below the mode's counts as no density, unless the ray is followed to its end.
_GONE = 700.0
# A log-scale coordinate overflows past this, and then a density of zero says nothing.
_OVERFLOW = 300.0
# To be integrable, a height must fall by more than log 2 as the distance doubles.
_LEAST_FALL = 1.01 * np.log(2)
# Where arithmetic gives out, the ray is looked at again at these shares of that distance.
_CLOSER_SHARES = np.linspace(0.25, 1, 13)
# A height that falls by less than this, just before arithmetic gives out, has reached a plateau.
_PLATEAU_FALL = 0.05
# So has one whose falls keep shrinking by this factor. A tail that can be integrated falls steadily, or ever faster.
_LEVELLING = 0.6
# Under priors that are known to be proper, a plateau this far down in log mass is left alone.
_HARMLESS_DEPTH = 15.0
# The rounds that locate a wall.
_WALL_ROUNDS = 3
# Each round narrows its place so many times.
_WALL_SECTIONS = 16
# Before a wall, heights are taken at two points for the slope and then at steps of 1/400, as shares of the whole move.
_BEFORE_WALL = np.r_[0.3, 0.15, np.linspace(0.1, 0.01, 37)]
# At such steps, a smooth density's heights have far smaller fourth differences than this.
_RAGGED = 1e-3
# A density is ragged if more than this share of them are larger.
_RAGGED_SHARE = 0.25
# Under a flat prior, rays are followed in so many of the discrete states, the first and last among them.
_STATES_FOLLOWED = 12
# As the distance doubles, a normal's height falls 4 times as far, and an exponential's twice. This tells them apart.
_LIGHT_TAIL_RATIO = 2.5
# The indices of the distances at which a ridge is followed: from 2 to a million sds.
_RIDGE_STEPS = np.arange(1, 21)
# A rise along a ridge counts as a plateau only from this index on: 32 sds.
_FIRST_PLATEAU_STEP = 5
# Newton steps toward a ridge. A climb that falls short only understates the tail.
_RIDGE_CLIMB_STEPS = 20


class Rays(NamedTuple):
    """Paths from the main mode into the tails, with a point at each of `DISTANCES`."""

    # (ray, distance, coordinate)
    points: Array
    # (ray, distance): the log of the density times the distance, which is the mass for each doubling. NaN if unknown.
    log_masses: Array
    # For each ray: whether it follows a ridge, whose mass is only approximate.
    is_ridge: Array
    # For each ray: its side, if it runs along an axis on which the prior has a heavy tail; and otherwise 0.
    heavy_side: Array


class _Ray(NamedTuple):
    """One straight ray, as the tests for an improper posterior see it."""

    density: Collapsed
    mode: Array
    mode_height: float
    # One sd along the ray.
    move: Array
    # The variable that it moves most, and whether that has a flat prior.
    variable: Unknown
    is_flat: bool

    def points(self, distances: Array) -> Array:
        """Returns (coordinate, distance)."""
        return (self.mode + distances[:, None] * self.move).T


def _variable_of_each_dimension(density: Collapsed) -> list[Unknown]:
    return [unknown for unknown in density.split.integrated for _ in unknown.coordinates]


def _leading_true(marks: Array) -> int:
    """Returns how many marks are true before the first that is false."""
    return int(np.argmin(np.append(marks, False)))


def follow_rays(density: Collapsed, modes: Modes) -> Rays:
    """Follows rays both ways from the first mode, along each axis and each column of its frame.

    Refuses a posterior that levels off or rises along any of them, however far down.
    """
    problem = density.problem
    variables = _variable_of_each_dimension(density)
    is_flat = np.array([variable.name in problem.improper for variable in variables], dtype=bool)
    mode = modes.points[0]
    sds = np.linalg.norm(modes.frames[0], axis=1)
    directions = np.unique(np.vstack([np.diag(sds), modes.frames[0].T]), axis=0)
    directions = np.vstack([directions, -directions])
    # The dimension that each ray moves most.
    leading = np.array([np.argmax(np.abs(direction) / sds) for direction in directions], dtype=int)
    moves = np.hstack([directions, np.zeros((len(directions), mode.size - density.dimensions))])
    points = mode + DISTANCES[:, None] * moves[:, None]

    # Far down, an eliminator's work is costly and rounds badly, so it is asked for only under a flat prior.
    is_followed_to_end = is_flat[leading] | (problem.surely_proper and not density.eliminators)
    floors = np.where(is_followed_to_end, -np.inf, modes.heights[0] - _GONE)
    heights = _heights_down_to(density, points, floors)
    for k, dimension in enumerate(leading):
        ray = _Ray(density, mode, modes.heights[0], moves[k], variables[dimension], is_flat[dimension])
        trusted = _require_falling(ray, heights[k], floors[k])
        heights[k, trusted:] = np.nan

    sides = np.sign(directions[np.arange(leading.size), leading]).astype(int) * (1 + leading)
    is_axis = (directions != 0).sum(axis=1) == 1
    is_heavy = is_axis & np.isin(sides, _heavy_sides(density, mode, sds)) & ~is_flat[leading]
    rays = Rays(points, heights + np.log(DISTANCES), np.zeros(len(points), dtype=bool), np.where(is_heavy, sides, 0))
    if density.dimensions < 2 or not is_flat.any():
        return rays
    ridges = _proper_ridges(density, modes, np.flatnonzero(is_flat))
    return Rays(*map(np.concatenate, zip(rays, ridges, strict=True)))


def _heights_down_to(density: Collapsed, points: Array, floors: Array) -> Array:
    """Returns the heights (ray, distance), which are NaN from a little after each ray first drops to its floor."""
    heights = np.full(points.shape[:2], np.nan)
    active = np.arange(len(points))
    # A slow density may hold a solver, which can take a million times as long far past the floor.
    at_once = 1 if density.problem.log_density.work > _SLOW_WORK else _DISTANCES_AT_ONCE
    for first in range(0, DISTANCES.size, at_once):
        if not active.size:
            break
        batch = slice(first, first + at_once)
        batch_heights = density(points[active, batch].reshape(-1, points.shape[2]).T).reshape(-1, at_once)
        heights[active, batch] = batch_heights
        active = active[(batch_heights > floors[active, None]).all(axis=1)]
    return heights


def _require_falling(ray: _Ray, heights: Array, floor: float) -> int:
    """Refuses the posterior if it does not die away along one ray. Returns how many of its heights can be trusted."""
    problem = ray.density.problem
    # The index of the first distance at which the height is at or below the floor, or cannot be computed.
    stop = _leading_true(heights > floor)
    if stop == heights.size:
        is_level = heights[-2] - heights[-1] < _LEAST_FALL
        if is_level and _plateau_matters(ray, heights[-1], DISTANCES[-1]):
            raise improper(problem, named([ray.variable]))
        return stop
    if np.isfinite(heights[stop]):
        return stop + 1

    has_died_away = not heights[max(stop - 1, 0)] > ray.mode_height - _GONE
    is_true_zero = heights[stop] == -np.inf and np.abs(ray.move * DISTANCES[stop]).max() < _OVERFLOW
    if is_true_zero:
        if ray.is_flat and _ends_by_arithmetic(ray._replace(move=ray.move * DISTANCES[stop])):
            raise improper(problem, named([ray.variable]))
        # A density that underflows to zero has died away, but one that ends before it is gone has met a wall.
        return stop if has_died_away else 0

    # Arithmetic gave out.
    if stop < 2:
        if ray.is_flat and np.isnan(heights[stop]):
            # What was taken for a mode is where a rising density could no longer be computed.
            raise improper(problem, named([ray.variable]))
        return stop
    if has_died_away and problem.surely_proper:
        is_level = heights[stop - 2] - heights[stop - 1] < _LEAST_FALL
        has_plateau = is_level and _plateau_matters(ray, heights[stop - 1], DISTANCES[stop - 1])
    elif ray.variable.parents is None and not ray.density.is_exact and _ends_far_down(ray, heights[:stop]):
        has_plateau = _has_plateau_before_noise(ray, heights[:stop])
    else:
        has_plateau = _has_plateau_before(ray, DISTANCES[stop])
    if has_plateau:
        raise improper(problem, named([ray.variable]))
    return stop


def _ends_far_down(ray: _Ray, heights: Array) -> bool:
    return bool(heights[-1] + np.log(DISTANCES[heights.size - 1]) < ray.mode_height - _HARMLESS_DEPTH)


def _has_plateau_before_noise(ray: _Ray, heights: Array) -> bool:
    """Just before it fails, an approximation's heights are noise, in which one deep step may be level by chance."""
    first = _FIRST_PLATEAU_STEP - 2
    is_level = np.abs(np.diff(heights[first:])) < _LEAST_FALL
    is_shallow = heights[first + 1 :] > ray.mode_height - _HARMLESS_DEPTH
    return bool((is_level & is_shallow).any() or (is_level[:-1] & is_level[1:]).any())


def _plateau_matters(ray: _Ray, height: float, distance: float) -> bool:
    """Returns whether a plateau is grounds for refusal. Under priors that are known to be proper, a deep one is not."""
    if not ray.density.problem.surely_proper:
        return True
    return bool(height + np.log(distance) > ray.mode_height - _HARMLESS_DEPTH)


def _has_plateau_before(ray: _Ray, failing_distance: float) -> bool:
    """Returns whether a plateau that matters begins just before the distance at which arithmetic gives out."""
    distances = failing_distance * _CLOSER_SHARES
    heights = ray.density(ray.points(distances))
    # The last but one of the heights that could be computed.
    end = max(_leading_true(np.isfinite(heights)) - 2, 2)
    is_level = heights[end - 2] - heights[end] < _PLATEAU_FALL
    last_falls = -np.diff(heights[: end + 2])[-3:]
    is_levelling = ray.is_flat and last_falls.size == 3 and (last_falls[1:] < _LEVELLING * last_falls[:-1]).all()
    return bool(is_level or is_levelling) and _plateau_matters(ray, heights[end], distances[end])


def _ends_by_arithmetic(ray: _Ray) -> bool:
    """Returns whether the density is still level where it meets a zero that cannot be taken for the model's own.

    The ray's move goes all the way to that zero. Overflow gives zeros too. So does cancellation, as in log(1 − p) once
    p rounds to 1, and the density is ragged just before one of those. A plateau so deep that no nodes will examine its
    end is not trusted either.
    """
    density = ray.density
    # The shares of the move that lie just inside the zero's edge, and just outside it.
    bracket = np.array([0.0, 1.0])
    for _ in range(_WALL_ROUNDS):
        shares = np.linspace(bracket[0], bracket[1], _WALL_SECTIONS + 1)
        first_outside = max(int(np.argmin(np.isfinite(density(ray.points(shares))))), 1)
        bracket = shares[[first_outside - 1, first_outside]]
    earlier, later, *closest = density(ray.points(bracket[0] - _BEFORE_WALL))
    if not (np.isfinite(earlier) and earlier - later < _PLATEAU_FALL):
        return False
    positions, _ = density.placed(ray.points(bracket))
    overflows = density.problem.log_density.overflows
    has_overflowed = overflows(positions[:, 1]) > overflows(positions[:, 0])
    is_ragged = (np.abs(np.diff(closest, 4)) > _RAGGED).mean() > _RAGGED_SHARE
    return bool(has_overflowed or is_ragged or later < ray.mode_height - _HARMLESS_DEPTH)


def require_proper_states(density: Collapsed, modes: Modes, states: Array) -> None:
    """Refuses the posterior if one of the states (state, coordinate) is improper, however unlikely that one seems."""
    problem = density.problem
    dimensions = density.dimensions
    if problem.surely_proper or len(states) < 2:
        return
    points = np.hstack([np.tile(modes.points[0, :dimensions], (len(states), 1)), states])
    heights = density(points.T)
    positions, _ = density.placed(points.T)
    has_elimination_failed = np.isnan(heights) & np.isfinite(problem.log_density(positions)[0])
    if has_elimination_failed.any() and any(unknown.name in problem.improper for unknown in density.split.eliminated):
        raise improper(problem, f"some combination of {named(density.split.eliminated)}")
    if not any(variable.name in problem.improper for variable in _variable_of_each_dimension(density)):
        return

    _, first_by_state = np.unique(modes.points[:, dimensions:], axis=0, return_index=True)
    # A possible state in which no mode was found borrows the main mode's place and frame.
    states_with_modes = set(map(tuple, modes.points[first_by_state, dimensions:].astype(int).tolist()))
    has_mode = np.array([tuple(state) in states_with_modes for state in states.astype(int).tolist()])
    borrowed = Modes(points, np.repeat(modes.frames[:1], len(points), axis=0), heights)
    starts = together(modes.some(first_by_state), borrowed.some(np.isfinite(heights) & ~has_mode))
    for k in np.unique(np.linspace(0, len(starts.points) - 1, _STATES_FOLLOWED).astype(int)):
        follow_rays(density, starts.some(k[None]))


def heavy_prior_sides(prior: Function, position: Array, coordinate: int, sd: float) -> list[int]:
    """Returns those of +1 and −1 toward which the prior falls no faster than an exponential does.

    Only there can a far ridge be heavy. `position` is (coordinate, 1).
    """
    values = position[coordinate] + sd * np.r_[DISTANCES, -DISTANCES]
    log_priors_by_sign = prior(position, np.array([coordinate]), values[None, :, None]).reshape(2, -1)
    signs = []
    for sign, log_priors in zip((1, -1), log_priors_by_sign, strict=True):
        last_falls = -np.diff(log_priors[np.isfinite(log_priors)][-3:])
        if last_falls.size == 2 and last_falls[1] <= _LIGHT_TAIL_RATIO * abs(last_falls[0]):
            signs.append(sign)
    return signs


def _heavy_sides(density: Collapsed, mode: Array, sds: Array) -> list[int]:
    """Returns the sides on which the priors are heavy. In one dimension there can be no ridge, so there are none."""
    if density.dimensions < 2:
        return []
    position, _ = density.placed(mode[:, None])
    priors = {unknown.name: density.problem.log_prior(unknown.name) for unknown in density.split.integrated}
    sides = []
    for j, variable in enumerate(_variable_of_each_dimension(density)):
        signs = heavy_prior_sides(priors[variable.name], position, density.at[j], sds[j])
        sides += [sign * (1 + j) for sign in signs]
    return sides


def _proper_ridges(density: Collapsed, modes: Modes, flat_dimensions: Array) -> Rays:
    """Follows the ridges on both sides of these dimensions, and refuses the posterior if one's mass ends by rising."""
    ridges = follow_ridges(density, modes, np.r_[1 + flat_dimensions, -1 - flat_dimensions])
    variables = _variable_of_each_dimension(density)
    for log_masses, dimension in zip(ridges.log_masses, np.tile(flat_dimensions, 2), strict=True):
        last = int(np.flatnonzero(np.isfinite(log_masses)).max(initial=0))
        if last >= _FIRST_PLATEAU_STEP and log_masses[last] > log_masses[last - 1]:
            raise improper(density.problem, f"a ridge in {named([variables[dimension]])}")
    return ridges


class _Slices:
    """The density with one dimension held, which may be a different one for each point.

    A point of a slice has the other coordinates and then three numbers, which a climb carries along unchanged: the held
    value, a tag by which the caller knows the point, and the index of the held dimension.
    """

    def __init__(self, density: Collapsed) -> None:
        self._density = density
        self.dimensions = density.dimensions - 1

    def whole(self, points: Array) -> Array:
        """Returns the density's own points (coordinate, point), with each held value put back in its place."""
        held = points[-1].astype(int)
        held_value_row = len(points) - 3
        rows = np.arange(len(points) - 2)[:, None]
        source_rows = np.where(rows == held, held_value_row, rows - (rows > held))
        return np.take_along_axis(points, source_rows, axis=0)

    def __call__(self, points: Array) -> Array:
        return self._density(self.whole(points))


def _ridge_guesses(density: Collapsed, mode: Array, covariance: Array, side: int) -> Array:
    """Returns a point (distance, coordinate) near the ridge at each distance.

    It is the higher of two: one on the line of regression on the side's dimension, and one on that dimension's axis.
    """
    j = abs(side) - 1
    with_state = np.r_[covariance[j], np.zeros(mode.size - density.dimensions)]
    along_regression = np.sign(side) * with_state / np.sqrt(covariance[j, j])
    along_axis = along_regression * (np.arange(mode.size) == j)
    trials = mode + DISTANCES[_RIDGE_STEPS, None] * np.array([along_regression, along_axis])[:, None]
    heights = np.fmax(density(trials.reshape(-1, mode.size).T), -np.inf).reshape(2, -1)
    return trials[heights.argmax(axis=0), np.arange(_RIDGE_STEPS.size)]


def follow_ridges(density: Collapsed, modes: Modes, sides: Sequence[int] | Array) -> Rays:
    """Returns a ridge for each side: its dimension moves outward from the first mode, and the others climb."""
    mode = modes.points[0]
    covariance = modes.frames[0] @ modes.frames[0].T
    inverse_frame = np.linalg.pinv(modes.frames[0])
    starts = []
    frames = []
    for ray, side in enumerate(sides):
        held = abs(side) - 1
        is_other = np.arange(mode.size) != held
        guesses = _ridge_guesses(density, mode, covariance, side)
        # Each is tagged with its row among all the rays' points.
        rows = ray * DISTANCES.size + _RIDGE_STEPS
        starts.append(np.column_stack([guesses[:, is_other], guesses[:, held], rows, np.full(rows.size, held)]))
        conditional_frame = np.linalg.inv(np.linalg.qr(inverse_frame[:, is_other[: density.dimensions]], mode="r"))
        frames.append(np.tile(conditional_frame, (rows.size, 1, 1)))
    slices = _Slices(density)
    crests = climb(slices, np.concatenate(starts), np.concatenate(frames), most_steps=_RIDGE_CLIMB_STEPS)

    points = np.tile(mode, (len(sides) * DISTANCES.size, 1))
    log_masses = np.full(len(points), np.nan)
    rows = crests.points[:, -2].astype(int)
    points[rows] = slices.whole(crests.points.T).T
    log_masses[rows] = crests.log_masses
    return Rays(
        points=points.reshape(len(sides), -1, mode.size),
        log_masses=log_masses.reshape(len(sides), -1) + np.log(DISTANCES),
        is_ridge=np.ones(len(sides), dtype=bool),
        heavy_side=np.zeros(len(sides), dtype=int),
    )
