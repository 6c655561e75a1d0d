"""What happens far beyond the nodes: whether the posterior is proper, and the evidence on whether a moment exists.

This is Cauchy's condensation test along rays from the mode: ∫ p(r) dr is finite just when Σ 2ᵏ p(2ᵏ) is. A ridge bends
away from any ray, so it is followed by the Laplace approximation to a marginal (Tierney and Kadane, 1986).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Function, Unknown, named
from conjcheck.analytic.solver.nodes.peaks import Modes, climb, together
from conjcheck.analytic.solver.refusals import improper

# In sds from the mode.
DISTANCES = 2.0 ** np.arange(48)
# A log density this far below the mode's counts as none, unless the ray is followed to its end.
GONE = 700.0
# A log-scale coordinate overflows past this, and then a density of zero says nothing.
_OVERFLOW = 300.0
# To be integrable, a log density must fall by more than log 2 as the distance doubles.
_LEAST_FALL = 1.01 * np.log(2)
# One that falls by less than this, just before arithmetic gives out, has reached a plateau.
_PLATEAU_FALL = 0.05
# So has one whose falls keep shrinking by this factor. A tail that can be integrated falls steadily, or ever faster.
_LEVELLING = 0.6
# Under priors that are known to be proper, a plateau this far down in log mass is left alone.
_HARMLESS_DEPTH = 15.0
# A smooth log density has far smaller fourth differences than this, at steps of 1/400 of the way to a wall.
_RAGGED = 1e-3
# Each round narrows the place of a wall 16 times.
_WALL_ROUNDS = 3
# Under a flat prior, rays are followed in so many of the discrete states, the first and last among them.
_STATES_FOLLOWED = 12
# As the distance doubles, a normal's log density falls 4 times as far, and an exponential's twice.
_LIGHT_TAIL_RATIO = 2.5
# A ridge is followed from 2 to a million sds, and a rise counts as a plateau only from 32 sds on.
_RIDGE_STEPS, _FIRST_PLATEAU_STEP = np.arange(1, 21), 5
# Newton steps toward a ridge. A climb that falls short only understates the tail.
_RIDGE_CLIMB = 20
# The doublings that one call of the density takes.
_AT_ONCE = 8


class Rays(NamedTuple):
    """Points (ray, distance, coordinate) at doubling distances from the main mode."""

    points: Array
    # The log of the density times the distance, which is the mass for each doubling. NaN where it is not known.
    log_masses: Array
    # For each ray: whether it follows a ridge, whose mass is only approximate.
    is_ridge: Array
    # For each: ±(1 + j) if it runs along a coordinate j whose prior has a heavy tail there, and otherwise 0.
    heavy_side: Array


def _owners(density: Collapsed) -> list[Unknown]:
    return [unknown for unknown in density.split.integrated for _ in unknown.coordinates]


def follow_rays(density: Collapsed, modes: Modes) -> Rays:
    """Refuses a posterior that levels off or rises along any coordinate or axis of the frame, however far down."""
    problem, d, owners = density.problem, density.dimensions, _owners(density)
    point, frame, top = modes.points[0], modes.frames[0], modes.heights[0]
    sds = np.linalg.norm(frame, axis=1)
    directions = np.unique(np.vstack([np.diag(sds), frame.T]), axis=0)
    directions = np.vstack([directions, -directions])
    leading = np.array([np.argmax(np.abs(each) / sds) for each in directions], dtype=int)
    moves = np.hstack([directions, np.zeros((len(directions), point.size - d))])
    points = point + DISTANCES[:, None] * moves[:, None]
    is_flat = np.array([owner.name in problem.improper for owner in owners], dtype=bool)
    # Far down, an eliminator's work is costly and rounds badly, so it is asked for only under a flat prior.
    floors = np.where(is_flat[leading] | (problem.surely_proper and not density.eliminators), -np.inf, top - GONE)
    heights, open_ = np.full(points.shape[:2], np.nan), np.arange(len(directions))
    for low in range(0, DISTANCES.size, _AT_ONCE):
        if not open_.size:
            break
        found = density(points[open_, low : low + _AT_ONCE].reshape(-1, point.size).T).reshape(-1, _AT_ONCE)
        heights[open_, low : low + _AT_ONCE] = found
        open_ = open_[(found > floors[open_, None]).all(axis=1)]
    for line, move, floor, j in zip(heights, moves, floors, leading, strict=True):
        stop = int(np.argmin(np.append(line > floor, False)))
        ending = line[stop] if stop < line.size else np.inf
        walled = ending == -np.inf and np.abs(move * DISTANCES[stop]).max() < _OVERFLOW
        if walled and is_flat[j] and _ends_by_arithmetic(density, point, move * DISTANCES[stop], top):
            raise improper(problem, named([owners[j]]))
        last = stop + 1 if np.isfinite(ending) else stop
        # A density that underflows to zero has died away, but one that ends before it is gone has met a wall.
        line[0 if walled and line[max(stop - 1, 0)] > top - GONE else last :] = np.nan
        if is_flat[j] and last < 2 and np.isnan(ending):
            # What was taken for a mode is where a rising density could no longer be computed.
            raise improper(problem, named([owners[j]]))
        if walled or last < 2 or np.isfinite(ending):
            continue
        height, reach, is_level = line[last - 1], DISTANCES[last - 1], line[last - 2] - line[last - 1] < _LEAST_FALL
        if ending != np.inf and (line[last - 1] > top - GONE or not problem.surely_proper):
            # Arithmetic gave out, and a plateau may begin just before it did.
            closer = DISTANCES[stop] * np.linspace(0.25, 1, 13)
            found = density((point + closer[:, None] * move).T)
            end = max(int(np.argmin(np.append(np.isfinite(found), False))) - 2, 2)
            height, reach, is_level = found[end], closer[end], found[end - 2] - found[end] < _PLATEAU_FALL
            falls = -np.diff(found[: end + 2])[-3:]
            is_level |= is_flat[j] and falls.size == 3 and (falls[1:] < _LEVELLING * falls[:-1]).all()
        if is_level and (not problem.surely_proper or height + np.log(reach) > top - _HARMLESS_DEPTH):
            raise improper(problem, named([owners[j]]))
    sides = np.sign(directions[np.arange(leading.size), leading]).astype(int) * (1 + leading)
    is_axis = (directions != 0).sum(axis=1) == 1
    heavy = np.where(is_axis & np.isin(sides, _heavy_sides(density, point, sds)) & ~is_flat[leading], sides, 0)
    rays = Rays(points, heights + np.log(DISTANCES), np.zeros(len(points), dtype=bool), heavy)
    if d < 2 or not is_flat.any():
        return rays
    flat = np.flatnonzero(is_flat)
    ridges = follow_ridges(density, modes, np.r_[1 + flat, -1 - flat])
    for line, j in zip(ridges.log_masses, np.r_[flat, flat], strict=True):
        last = int(np.flatnonzero(np.isfinite(line)).max(initial=0))
        if last >= _FIRST_PLATEAU_STEP and line[last] > line[last - 1]:
            raise improper(problem, f"a ridge in {named([owners[j]])}")
    return Rays(*map(np.concatenate, zip(rays, ridges, strict=True)))


def _ends_by_arithmetic(density: Collapsed, point: Array, move: Array, top: float) -> bool:
    """Whether the density has not died away where this move meets a zero that cannot be taken for the model's own.

    Overflow gives zeros too. So does cancellation, as in log(1 − p) once p rounds to 1, and the density is ragged just
    before one of those. A plateau so deep that no nodes will examine its end is not trusted either.
    """

    def along(shares: Array) -> Array:
        return (point + shares[:, None] * move).T

    ends = np.array([0.0, 1.0])
    for _ in range(_WALL_ROUNDS):
        shares = np.linspace(ends[0], ends[1], 17)
        ends = shares[max(int(np.argmin(np.isfinite(density(along(shares))))), 1) + np.array([-1, 0])]
    before, middle, *end = density(along(ends[0] - np.r_[0.3, 0.15, np.linspace(0.1, 0.01, 37)]))
    if not (np.isfinite(before) and before - middle < _PLATEAU_FALL):
        return False
    inside, outside = map(density.problem.log_density.overflows, density.placed(along(ends))[0].T)
    is_ragged = (np.abs(np.diff(end, 4)) > _RAGGED).mean() > 0.25
    return bool(outside > inside or is_ragged or middle < top - _HARMLESS_DEPTH)


def require_proper_states(density: Collapsed, modes: Modes, states: Array) -> None:
    """One improper state (state, coordinate) makes the posterior so, however unlikely it seems beside the others."""
    problem, d = density.problem, density.dimensions
    if problem.surely_proper or len(states) < 2:
        return
    points = np.hstack([np.tile(modes.points[0, :d], (len(states), 1)), states])
    heights, own = density(points.T), problem.log_density(density.placed(points.T)[0])[0]
    if (np.isnan(heights) & np.isfinite(own)).any() and any(
        u.name in problem.improper for u in density.split.eliminated
    ):
        raise improper(problem, f"some combination of {named(density.split.eliminated)}")
    if any(owner.name in problem.improper for owner in _owners(density)):
        leading = np.unique(modes.points[:, d:], axis=0, return_index=True)[1]
        lacking = np.isfinite(heights) & ~np.isin(_keys(states), _keys(modes.points[leading, d:]))
        borrowed = Modes(points, np.repeat(modes.frames[:1], len(points), axis=0), heights).some(lacking)
        starts = together(modes.some(leading), borrowed)
        for k in np.unique(np.linspace(0, len(starts.points) - 1, _STATES_FOLLOWED).astype(int)):
            follow_rays(density, starts.some(k[None]))


def _keys(states: Array) -> list[str]:
    return [str(state) for state in states.astype(int).tolist()]


def heavy_prior_sides(prior: Function, position: Array, coordinate: int, sd: float) -> list[int]:
    """+1 and −1, if the prior falls there no faster than an exponential does. Only then can a far ridge be heavy."""
    values = position[coordinate] + sd * np.r_[DISTANCES, -DISTANCES]
    lines = prior(position, np.array([coordinate]), values[None, :, None]).reshape(2, -1)
    sides = []
    for side, line in zip((1, -1), lines, strict=True):
        falls = -np.diff(line[np.isfinite(line)][-3:])
        if falls.size == 2 and falls[1] <= _LIGHT_TAIL_RATIO * abs(falls[0]):
            sides.append(side)
    return sides


def _heavy_sides(density: Collapsed, point: Array, sds: Array) -> list[int]:
    """As ±(1 + j), for the density's coordinate j."""
    if density.dimensions < 2:
        return []
    position = density.placed(point[:, None])[0]
    priors = {unknown.name: density.problem.log_prior(unknown.name) for unknown in density.split.integrated}
    return [
        side * (1 + j)
        for j, owner in enumerate(_owners(density))
        for side in heavy_prior_sides(priors[owner.name], position, density.at[j], sds[j])
    ]


class _Slices:
    """The density with one coordinate held. A point has the others, the state, and that one's value and index."""

    def __init__(self, density: Collapsed) -> None:
        self._density, self.dimensions = density, density.dimensions - 1

    def whole(self, points: Array) -> Array:
        held, rows = points[-1].astype(int), np.arange(len(points) - 2)[:, None]
        return np.take_along_axis(points, np.where(rows == held, len(points) - 3, rows - (rows > held)), axis=0)

    def __call__(self, points: Array) -> Array:
        return self._density(self.whole(points))


def follow_ridges(density: Collapsed, modes: Modes, sides: Sequence[int] | Array) -> Rays:
    """For each side ±(1 + j): coordinate j is moved outward, and the others climb to their best."""
    d, point, covariance = density.dimensions, modes.points[0], modes.frames[0] @ modes.frames[0].T
    slices: Any = _Slices(density)
    starts, frames, reach = [], [], DISTANCES[_RIDGE_STEPS]
    for ray, side in enumerate(sides):
        j, others = abs(side) - 1, np.arange(point.size) != abs(side) - 1
        regression = np.sign(side) * np.r_[covariance[j], np.zeros(point.size - d)] / np.sqrt(covariance[j, j])
        trials = point + reach[:, None] * np.array([regression, regression * ~others])[:, None]
        found = np.fmax(density(trials.reshape(-1, point.size).T), -np.inf).reshape(2, -1)
        best = trials[found.argmax(axis=0), np.arange(reach.size)]
        place = ray * DISTANCES.size + _RIDGE_STEPS
        starts.append(np.column_stack([best[:, others], best[:, j], place, np.full(reach.size, j)]))
        inverse = np.linalg.pinv(modes.frames[0])[:, others[:d]]
        frames.append(np.tile(np.linalg.inv(np.linalg.qr(inverse, mode="r")), (reach.size, 1, 1)))
    tops = climb(slices, np.concatenate(starts), np.concatenate(frames), most_steps=_RIDGE_CLIMB)
    points, log_masses = np.tile(point, (len(sides) * DISTANCES.size, 1)), np.full(len(sides) * DISTANCES.size, np.nan)
    place = tops.points[:, -2].astype(int)
    points[place], log_masses[place] = slices.whole(tops.points.T).T, tops.log_masses
    return Rays(
        points.reshape(len(sides), -1, point.size),
        log_masses.reshape(len(sides), -1) + np.log(DISTANCES),
        np.ones(len(sides), dtype=bool),
        np.zeros(len(sides), dtype=int),
    )
