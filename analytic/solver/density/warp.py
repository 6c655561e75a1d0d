"""Gives a proposal long tails, in the directions where a density has them.

A proposal that is too light in one direction has no draws there, so neither its weights nor their Pareto k can show
what it misses. Such directions are therefore sought in the density itself, by projection pursuit (Friedman, 1987): they
lead to the highest points of a sphere around the bulk. Along each, a normal's quantiles are carried to those of the
density on that line, mixed with some of the normal in case the line is not typical (Hesterberg, 1995).

All of this is in whitened coordinates, where the bulk is about standard normal. The density may be a conditional one,
which is then examined at several *positions* (values of what it is conditional on) at once, along the last axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum

# Maps (coordinate, variant, position) to the log density (variant, position).
type Heights = Callable[[Array], Array]
# Maps the same to (1 + coordinate, variant, position): the log density, and then its gradient.
type Slopes = Callable[[Array], Array]

_HALF_LINE = 3 * np.sinh(np.r_[np.linspace(0, 2, 15), np.linspace(2.2, 4, 10), 4.5, 5, 6, 7, 8])
# The points at which a line is scanned, in sds.
LINE = np.r_[-_HALF_LINE[:0:-1], _HALF_LINE]
# The log of the width that each of them stands for.
_LOG_WIDTHS = np.log(np.gradient(LINE))
# A scan ends where the log density has fallen so far: beyond it, arithmetic may make it seem to rise.
_DROP = 25.0
# A point is poorly covered if its importance weight is above this.
_HEAVY_WEIGHT = 20.0
# A tail is long if poorly covered points hold more than this share of the mass and the second moment.
_UNCOVERED_SHARE = 0.003
# The sphere's radius, in sds.
_RADIUS = 4.5
# The climbs on the sphere in each round.
_CLIMBS = 16
# The sd of the random points from which those climbs take their first directions.
_START_SD = 1.5
# The steps of one climb.
_STEPS = 8
# The shares of a right angle that a step on the sphere tries.
_TURNS = np.array([0.9, 0.35, 0.12, 0.03])
# The multiples of the gradient that a step toward the mode tries.
_STRIDES = np.array([1.0, 0.5, 0.15])
# The evaluations of the density that one round takes.
VALUES_FOR_A_ROUND = _CLIMBS * (_STEPS * (_TURNS.size + 1) + 1)
# Once some tails are known to be long, the search ends only after so many rounds in a row have found no more.
_QUIET_ROUNDS = 3
# Two climbs have found one direction if the cosine between them is above this.
_SAME_DIRECTION = 0.4
# The normal scores at which a warp is tabulated.
_SCORES = np.linspace(-6.5, 6.5, 66)
# The edges of the cells in which a line's mass is added up.
_EDGES = 3 * np.sinh(np.linspace(-8, 8, 2001))


def _log_normal(values: Array) -> Array:
    return -(values**2) / 2 - np.log(2 * np.pi) / 2


class Warp(NamedTuple):
    """A piecewise linear map along each of some orthonormal directions. Values are (coordinate, ...)."""

    # (direction, coordinate)
    directions: Array
    # (direction, score): where each of `_SCORES` goes.
    quantiles: Array

    def _components(self, values: Array) -> Array:
        """Returns the values' components (direction, ...)."""
        return np.tensordot(self.directions, values, 1)

    def _shifted(self, values: Array, shifts: Array) -> Array:
        """Returns the values moved by shifts (direction, ...)."""
        return values + np.tensordot(self.directions.T, shifts, 1)

    @staticmethod
    def _pieces(knots_below: Array) -> tuple[Array, Array]:
        """Returns row and column indices into tables (direction, piece), from the number of knots below each value.

        The first and the last piece extend without end.
        """
        rows = np.arange(len(knots_below)).reshape(-1, *[1] * (knots_below.ndim - 1))
        return rows, np.clip(knots_below - 1, 0, _SCORES.size - 2)

    @property
    def _slopes(self) -> Array:
        """The map's slopes (direction, piece)."""
        return np.diff(self.quantiles) / np.diff(_SCORES)

    def forward(self, values: Array) -> tuple[Array, Array]:
        """Returns the warped values, and the log Jacobian."""
        scores = self._components(values)
        rows, pieces = self._pieces(np.searchsorted(_SCORES, scores))
        warped = self.quantiles[rows, pieces] + self._slopes[rows, pieces] * (scores - _SCORES[pieces])
        return self._shifted(values, warped - scores), np.log(self._slopes)[rows, pieces].sum(axis=0)

    def inverse(self, values: Array) -> tuple[Array, Array]:
        """Returns the values that `forward` maps to these, and the log Jacobian of `forward` there."""
        warped = self._components(values)
        knots_below = [np.searchsorted(knots, along) for knots, along in zip(self.quantiles, warped, strict=True)]
        rows, pieces = self._pieces(np.array(knots_below))
        scores = _SCORES[pieces] + (warped - self.quantiles[rows, pieces]) / self._slopes[rows, pieces]
        return self._shifted(values, scores - warped), np.log(self._slopes)[rows, pieces].sum(axis=0)

    def pulled_back(self, values: Array, gradient: Array) -> Array:
        """Returns the gradient in `values` of a log density plus the log Jacobian, from its gradient once warped.

        The log Jacobian is a staircase, and its slope is taken to be that of a ramp through the steps.
        """
        rows, pieces = self._pieces(np.searchsorted(_SCORES, self._components(values)))
        ramps = np.gradient(np.log(self._slopes), _SCORES[1] - _SCORES[0], axis=1)
        stretching = (self._slopes[rows, pieces] - 1) * self._components(gradient)
        return self._shifted(gradient, stretching + ramps[rows, pieces])


def normalised_lines(log_densities: Array) -> Array:
    """Cuts each line (line, point of `LINE`, position) off where it has died away, and makes it integrate to 1."""
    log_densities = np.where(np.isfinite(log_densities), log_densities, -np.inf)
    middle = LINE.size // 2
    is_gone = ~(log_densities > log_densities[:, middle, None] - _DROP)
    is_gone[:, middle:] = np.logical_or.accumulate(is_gone[:, middle:], axis=1)
    is_gone[:, middle::-1] = np.logical_or.accumulate(is_gone[:, middle::-1], axis=1)
    log_densities = np.where(is_gone, -np.inf, log_densities)
    log_totals = log_sum((log_densities + _LOG_WIDTHS[:, None]).swapaxes(0, 1))
    return np.fmax(log_densities - log_totals[:, None], -np.inf)


def is_uncovered(lines: Array, log_proposal: Array) -> Array:
    """Marks the normalised lines that have a long tail beside a proposal's log density (..., point) on `LINE`."""
    mass_and_moment = np.exp(lines + _LOG_WIDTHS[:, None]) * (1 + LINE[:, None] ** 2)
    is_heavy = lines - log_proposal[..., None] > np.log(_HEAVY_WEIGHT)
    return np.asarray((mass_and_moment * is_heavy).sum(axis=1).mean(axis=1) > _UNCOVERED_SHARE)


def _line_means(lines: Array) -> Array:
    """Returns the mean of each normalised line, averaged over the positions."""
    return np.asarray(np.exp(lines + _LOG_WIDTHS[:, None]).mean(axis=2) @ LINE)


def _mixture_quantiles(line: Array, offset: float, trust: float) -> Array:
    """Returns the quantiles at `_SCORES` of a mixture of the normal and a line (point, position).

    The line has the share `trust`, and its middle is at `offset`.
    """
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    log_widths = np.log(np.diff(_EDGES))
    masses = (1 - trust) * softmax(_log_normal(middles + offset) + log_widths)
    for log_densities in line.T[np.isfinite(line).any(axis=0)]:
        interpolated = PchipInterpolator(LINE, np.maximum(log_densities, -3 * _DROP))(middles)
        masses += trust / line.shape[1] * softmax(interpolated + log_widths)
    cdf = np.r_[0, np.cumsum(masses)] / masses.sum()
    return offset + np.interp(ndtr(_SCORES), cdf, _EDGES)


class LongTails(NamedTuple):
    """The directions in which a density has long tails, and its shape along each."""

    # (direction, coordinate)
    directions: Array
    # (direction, point, position): the normalised line along each.
    lines: Array
    # The distance of each line's middle from the origin.
    offsets: Array

    def warp(self, trust: float, *, is_centred: bool) -> Warp:
        """Returns the warp in which each line has the share `trust`, and the normal has the rest.

        A line through the mode has the shape of the marginal, but its place only if the directions are independent.
        So with `is_centred`, each is moved to have a mean of 0.
        """
        offsets = -_line_means(self.lines) if is_centred else self.offsets
        quantiles = [_mixture_quantiles(line, offset, trust) for line, offset in zip(self.lines, offsets, strict=True)]
        return Warp(self.directions, np.array(quantiles))


def _orthonormalised(vectors: Array, basis: Array) -> Array:
    """Returns unit vectors (coordinate, ...) with no part along the rows of `basis`; zeros where nothing is left."""
    vectors = vectors - np.tensordot(basis.T, np.tensordot(basis, vectors, 1), 1)
    return np.nan_to_num(vectors / np.linalg.norm(vectors, axis=0))


def _best_trials(trials: Array, evaluations: Array, is_eligible: Array | bool = True) -> tuple[Array, Array]:
    """Keeps the highest of the eligible trials along axis 1, and returns it with what `Slopes` gave for it."""
    log_densities = np.where(is_eligible, np.fmax(evaluations[0], -np.inf), -np.inf)
    best = log_densities.argmax(axis=0)[None, None]
    return np.take_along_axis(trials, best, axis=1), np.take_along_axis(evaluations, best, axis=1)


def _highest_on_sphere(slopes: Slopes, excluded: Array, positions: int, rng: np.random.Generator) -> Array:
    """Climbs on the sphere, at right angles to the `excluded` directions.

    Returns the directions (direction, coordinate) at which the climbs end, the highest first.
    """
    size = excluded.shape[1]
    climbs_per_position = int(np.ceil(_CLIMBS / positions))
    starts = _START_SD * rng.standard_normal((size, climbs_per_position, positions))
    # What the gradient has beyond a normal's points away from the steep sides, and so toward the long ones.
    directions = _orthonormalised(slopes(starts)[1:] + starts, excluded)
    current = slopes(_RADIUS * directions)
    angles = np.pi / 2 * _TURNS[:, None, None]
    for _ in range(_STEPS):
        gradient = current[1:]
        uphill = _orthonormalised(gradient - directions * (gradient * directions).sum(axis=0), excluded)
        turned = _orthonormalised(directions[:, None] * np.cos(angles) + uphill[:, None] * np.sin(angles), excluded)
        at_turned = slopes(_RADIUS * turned.reshape(size, -1, positions)).reshape(-1, *turned.shape[1:])
        trials = np.concatenate([directions[:, None], turned], axis=1)
        evaluations = np.concatenate([current[:, None], at_turned], axis=1)
        best, at_best = _best_trials(trials, evaluations, is_eligible=trials.any(axis=0))
        directions = best[:, 0]
        current = at_best[:, 0]
    falls = slopes(np.zeros((size, 1, positions)))[0] - current[0]
    return directions.reshape(size, -1).T[np.argsort(falls.ravel())]


def _steepest_ascent(slopes: Slopes, starts: Array) -> Array:
    """Returns the rough modes (coordinate, 1, position) that a few steps along the gradient reach."""
    modes = starts
    current = slopes(modes)
    for _ in range(_STEPS):
        trials = np.concatenate([modes, modes + _STRIDES[:, None] * np.nan_to_num(current[1:])], axis=1)
        evaluations = np.concatenate([current, slopes(trials[:, 1:])], axis=1)
        modes, current = _best_trials(trials, evaluations)
    return modes


def _distinct_directions(candidates: Array) -> Array:
    """Returns orthonormal directions (direction, coordinate), from each candidate that is unlike those before it."""
    chosen = np.zeros((0, candidates.shape[1]))
    for candidate in candidates:
        if candidate.any() and np.linalg.norm(chosen @ candidate) < _SAME_DIRECTION:
            chosen = np.vstack([chosen, _orthonormalised(candidate, chosen)])
    return chosen


def long_tails(
    heights: Heights, slopes: Slopes, size: int, positions: int, rounds: int, rng: np.random.Generator
) -> LongTails | None:
    """Finds the long tails of a density of `size` coordinates. Returns None if a normal covers every tail.

    With no `rounds` of climbing to spend, only the axes are tried.
    """
    modes = np.zeros((size, 1, positions))
    if rounds:
        # A skewed density has its mode well away from the origin.
        modes = _steepest_ascent(slopes, modes)

    def slopes_around_modes(offsets: Array) -> Array:
        return slopes(modes + offsets)

    long_directions = np.zeros((0, size))
    long_lines: list[Array] = []
    quiet_rounds = 0
    for _ in range(max(rounds, 1)):
        candidates = (
            _highest_on_sphere(slopes_around_modes, long_directions, positions, rng) if rounds else np.eye(size)
        )
        directions = _distinct_directions(candidates)
        if not len(directions):
            break
        offsets = (directions.T[..., None] * LINE).reshape(size, -1, 1)
        lines = normalised_lines(heights(modes + offsets).reshape(len(directions), LINE.size, positions))
        is_long = is_uncovered(lines, _log_normal(LINE - _line_means(lines)[:, None]))
        long_directions = np.vstack([long_directions, directions[is_long]])
        long_lines.extend(lines[is_long])
        quiet_rounds = 0 if is_long.any() else quiet_rounds + 1
        if len(long_directions) in (0, size) or quiet_rounds == _QUIET_ROUNDS:
            break
    if not long_lines:
        return None
    return LongTails(long_directions, np.array(long_lines), long_directions @ modes[:, 0].mean(axis=1))
