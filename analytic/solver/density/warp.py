"""Long tails for a proposal, in the directions where a density has them.

A proposal that is too light in one direction has no draws there, so neither its weights nor their Pareto k can show
what it misses. Such directions are therefore sought in the density itself, by projection pursuit (Friedman, 1987): they
lead to the highest points of a sphere around the bulk. Along each, a normal's quantiles are carried to those of the
density on that line, mixed with some of the normal in case the line is not typical (Hesterberg, 1995).

All of this is in whitened coordinates, where the bulk is about standard normal.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum

# From (coordinate, variant, position) to the log density (variant, position); and to its gradient, after it on axis 0.
type Heights = Callable[[Array], Array]
type Slopes = Callable[[Array], Array]

# Where a line is scanned, in sds, and the width that each point stands for.
_HALF_LINE = 3 * np.sinh(np.r_[np.linspace(0, 2, 15), np.linspace(2.2, 4, 10), 4.5, 5, 6, 7, 8])
LINE = np.r_[-_HALF_LINE[:0:-1], _HALF_LINE]
_LOG_WIDTHS = np.log(np.gradient(LINE))
# A scan ends where the log density has fallen so far: beyond it, arithmetic may make it seem to rise.
_DROP = 25.0
# A point is poorly covered if its weight is above the first number. A tail is long if such points hold more than the
# second share of the mass and the second moment.
_HEAVY_WEIGHT = 20.0
_UNCOVERED_SHARE = 0.003
# The sphere's radius, the climbs on it in each round, their steps, and the shares of a right angle that a step tries.
_RADIUS = 4.5
_CLIMBS = 16
_STEPS = 8
_TURNS = np.array([0.9, 0.35, 0.12, 0.03])
# The multiples of the gradient that a step toward the mode tries.
_STRIDES = np.array([1.0, 0.5, 0.15])
VALUES_FOR_A_ROUND = _CLIMBS * (_STEPS * (_TURNS.size + 1) + 1)
# Once some tails are known to be long, the search ends only after so many rounds in a row have found no more.
_QUIET_ROUNDS = 3
# Two climbs have found one direction if the cosine between them is above this.
_SAME_DIRECTION = 0.4
# The normal scores at which a warp is tabulated, and the edges of the cells in which a line's mass is added up.
_SCORES = np.linspace(-6.5, 6.5, 66)
_EDGES = 3 * np.sinh(np.linspace(-8, 8, 2001))


def _log_normal(values: Array) -> Array:
    return -(values**2) / 2 - np.log(2 * np.pi) / 2


class Warp(NamedTuple):
    """Along each of some orthonormal directions, a piecewise linear map. Values are (coordinate, ...)."""

    # (direction, coordinate)
    directions: Array
    # (direction, score): where each of `_SCORES` goes.
    quantiles: Array

    def _along(self, values: Array) -> Array:
        return np.tensordot(self.directions, values, 1)

    def _moved(self, values: Array, steps: Array) -> Array:
        return values + np.tensordot(self.directions.T, steps, 1)

    def _pieces(self, ends_below: Array) -> tuple[Array, Array]:
        """An index into tables (direction, piece), from the number of ends below each value. The last pieces go on."""
        rows = np.arange(len(ends_below)).reshape(-1, *[1] * (ends_below.ndim - 1))
        return rows, np.clip(ends_below - 1, 0, _SCORES.size - 2)

    @property
    def _slopes(self) -> Array:
        return np.diff(self.quantiles) / np.diff(_SCORES)

    def forward(self, values: Array) -> tuple[Array, Array]:
        """With the log Jacobian."""
        scores = self._along(values)
        at = self._pieces(np.searchsorted(_SCORES, scores))
        warped = self.quantiles[at] + self._slopes[at] * (scores - _SCORES[at[1]])
        return self._moved(values, warped - scores), np.log(self._slopes)[at].sum(axis=0)

    def inverse(self, values: Array) -> tuple[Array, Array]:
        """With the log Jacobian of `forward` there."""
        warped = self._along(values)
        at = self._pieces(np.array(list(map(np.searchsorted, self.quantiles, warped))))
        scores = _SCORES[at[1]] + (warped - self.quantiles[at]) / self._slopes[at]
        return self._moved(values, scores - warped), np.log(self._slopes)[at].sum(axis=0)

    def pulled_back(self, values: Array, gradient: Array) -> Array:
        """From a log density's gradient at the warped values, to that of it and the log Jacobian at the values.

        The log Jacobian is a staircase, and its slope is taken to be that of a ramp through the steps.
        """
        at = self._pieces(np.searchsorted(_SCORES, self._along(values)))
        ramps = np.gradient(np.log(self._slopes), _SCORES[1] - _SCORES[0], axis=1)
        return self._moved(gradient, (self._slopes[at] - 1) * self._along(gradient) + ramps[at])


def normalised_lines(heights: Array) -> Array:
    """Log densities (line, point, position) on `LINE`, each cut where it has died away, and made to integrate to 1."""
    heights = np.where(np.isfinite(heights), heights, -np.inf)
    middle = LINE.size // 2
    is_gone = ~(heights > heights[:, middle, None] - _DROP)
    is_gone[:, middle:] = np.logical_or.accumulate(is_gone[:, middle:], axis=1)
    is_gone[:, middle::-1] = np.logical_or.accumulate(is_gone[:, middle::-1], axis=1)
    heights = np.where(is_gone, -np.inf, heights)
    return np.fmax(heights - log_sum((heights + _LOG_WIDTHS[:, None]).swapaxes(0, 1))[:, None], -np.inf)


def is_uncovered(lines: Array, log_proposal: Array) -> Array:
    """Marks the normalised lines that have a long tail beside a proposal's log density (..., point) on `LINE`."""
    masses = np.exp(lines + _LOG_WIDTHS[:, None]) * (1 + LINE[:, None] ** 2)
    is_heavy = lines - log_proposal[..., None] > np.log(_HEAVY_WEIGHT)
    return np.asarray((masses * is_heavy).sum(axis=1).mean(axis=1) > _UNCOVERED_SHARE)


def _quantiles(line: Array, offset: float, trust: float) -> Array:
    """At `_SCORES`, of a mixture of the normal and a line (point, position) whose middle is at `offset`."""
    middles, log_widths = (_EDGES[1:] + _EDGES[:-1]) / 2, np.log(np.diff(_EDGES))
    masses = (1 - trust) * softmax(_log_normal(middles + offset) + log_widths)
    for heights in line.T[np.isfinite(line).any(axis=0)]:
        interpolated = PchipInterpolator(LINE, np.maximum(heights, -3 * _DROP))(middles)
        masses += trust / line.shape[1] * softmax(interpolated + log_widths)
    below = np.r_[0, np.cumsum(masses)] / masses.sum()
    return offset + np.interp(ndtr(_SCORES), below, _EDGES)


class LongTails(NamedTuple):
    # (direction, coordinate)
    directions: Array
    # (direction, point, position): the normalised line along each, whose middle lies at its offset from the origin.
    lines: Array
    offsets: Array

    def warp(self, trust: float, *, is_centred: bool) -> Warp:
        """`trust` is the share that a line gets against the normal. A centred one is moved so that its mean is 0.

        A line through the mode has the shape of the marginal, but its place only if the directions are independent.
        """
        offsets = -_means(self.lines) if is_centred else self.offsets
        quantiles = [_quantiles(line, offset, trust) for line, offset in zip(self.lines, offsets, strict=True)]
        return Warp(self.directions, np.array(quantiles))


def _means(lines: Array) -> Array:
    return np.asarray(np.exp(lines + _LOG_WIDTHS[:, None]).mean(axis=2) @ LINE)


def _unit(vectors: Array, taken: Array) -> Array:
    """With no part along the directions that are taken."""
    vectors = vectors - np.tensordot(taken.T, np.tensordot(taken, vectors, 1), 1)
    return np.nan_to_num(vectors / np.linalg.norm(vectors, axis=0))


def _highest_on_sphere(slopes: Slopes, taken: Array, positions: int, rng: np.random.Generator) -> Array:
    """Directions (direction, coordinate), the highest first."""
    shape = (taken.shape[1], -(-_CLIMBS // positions), positions)
    start = 1.5 * rng.standard_normal(shape)
    # What the score has beyond a normal's points away from the steep sides, and so toward the long ones.
    directions = _unit(slopes(start)[1:] + start, taken)
    here = slopes(_RADIUS * directions)
    angles = np.pi / 2 * _TURNS[:, None, None]
    for _ in range(_STEPS):
        uphill = _unit(here[1:] - directions * (here[1:] * directions).sum(axis=0), taken)
        trials = _unit(directions[:, None] * np.cos(angles) + uphill[:, None] * np.sin(angles), taken)
        there = slopes(_RADIUS * trials.reshape(shape[0], -1, positions)).reshape(-1, *trials.shape[1:])
        trials = np.concatenate([directions[:, None], trials], axis=1)
        there = np.concatenate([here[:, None], there], axis=1)
        best = np.where(trials.any(axis=0), np.fmax(there[0], -np.inf), -np.inf).argmax(axis=0)[None, None]
        directions = np.take_along_axis(trials, best, axis=1)[:, 0]
        here = np.take_along_axis(there, best, axis=1)[:, 0]
    falls = slopes(np.zeros((shape[0], 1, positions)))[0] - here[0]
    return directions.reshape(shape[0], -1).T[np.argsort(falls.ravel())]


def _modes(slopes: Slopes, size: int, positions: int) -> Array:
    """(coordinate, 1, position), by steepest ascent. A skewed density has its mode well away from the origin."""
    modes = np.zeros((size, 1, positions))
    here = slopes(modes)
    for _ in range(_STEPS):
        trials = np.concatenate([modes, modes + _STRIDES[:, None] * np.nan_to_num(here[1:])], axis=1)
        there = np.concatenate([here, slopes(trials[:, 1:])], axis=1)
        best = np.fmax(there[0], -np.inf).argmax(axis=0)[None, None]
        modes = np.take_along_axis(trials, best, axis=1)
        here = np.take_along_axis(there, best, axis=1)
    return modes


def long_tails(
    heights: Heights, slopes: Slopes, size: int, positions: int, rounds: int, rng: np.random.Generator
) -> LongTails | None:
    """None if a normal covers every tail. With no `rounds` of climbing to spend, only the axes are tried."""
    modes = _modes(slopes, size, positions) if rounds else np.zeros((size, 1, positions))

    def around_modes(steps: Array) -> Array:
        return slopes(modes + steps)

    taken, long_lines, quiet = np.zeros((0, size)), [], 0
    for _ in range(max(rounds, 1)):
        chosen = taken[:0]
        for candidate in _highest_on_sphere(around_modes, taken, positions, rng) if rounds else np.eye(size):
            if candidate.any() and np.linalg.norm(chosen @ candidate) < _SAME_DIRECTION:
                chosen = np.vstack([chosen, _unit(candidate, chosen)])
        if not len(chosen):
            break
        steps = (chosen.T[..., None] * LINE).reshape(size, -1, 1)
        lines = normalised_lines(heights(modes + steps).reshape(len(chosen), LINE.size, positions))
        is_long = is_uncovered(lines, _log_normal(LINE - _means(lines)[:, None]))
        taken = np.vstack([taken, chosen[is_long]])
        long_lines += list(lines[is_long])
        quiet = 0 if is_long.any() else quiet + 1
        if len(taken) in (0, size) or quiet == _QUIET_ROUNDS:
            break
    return LongTails(taken, np.array(long_lines), taken @ modes[:, 0].mean(axis=1)) if long_lines else None
