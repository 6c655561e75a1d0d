"""A CDF on the real line as a spline of its normal scores, Φ⁻¹(F), which is quick to evaluate and small to store.

The cubic spline's slopes are limited so that it is monotone (Hyman, 1983). Intervals are halved until it predicts their
midpoints, and the worst miss is its error.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.lines import MOST_SLOPE

_MOST_KNOTS = 700
# The knots are evenly spaced to about this many sds from the centre, and geometrically beyond.
_LINEAR_SDS = 2.5
# The last knot lies within this many normal scores of the deepest tail that is known.
_TAIL_GAP = 0.7
# Halving an interval divides a cubic's error by this.
_CUBIC_GAIN = 16
# In the first rounds a miss in the score of this size is halved too, so that the tails keep their relative accuracy.
_MOST_SCORE_MISS = 0.02
# A CDF that needs so many knots may have ripples in step with them, so these shares of each interval are tried too.
_MANY_KNOTS, _OFF_CENTRE = 100, np.array([0.27, 0.62])
_OUTWARD = np.r_[0.25 * np.arange(1, 9), 2 + np.cumsum(0.35 * 1.4 ** np.arange(20))]
_FIRST_KNOTS = np.r_[-_OUTWARD[::-1], 0, _OUTWARD]


class Table:
    """The score is a monotone cubic in v = asinh((y − centre) / scale), and linear in v past the last knots."""

    def __init__(self, centre: float, scale: float, knots: Array, scores: Array) -> None:
        self.centre, self.scale, self.knots, self.scores = centre, scale, knots, scores

    @cached_property
    def _slopes(self) -> Array:
        width = np.diff(self.knots)
        secant = np.diff(self.scores) / width
        if width.size < 3:
            return np.full(self.knots.size, secant.mean())
        # A spline whose end pieces are parabolas.
        right = np.concatenate(
            [2 * secant[:1], 3 * (width[1:] * secant[:-1] + width[:-1] * secant[1:]), 2 * secant[-1:]]
        )
        diagonal = np.concatenate([[1], 2 * (width[1:] + width[:-1]), [1]])
        slopes = lapack.dgtsv(np.append(width[1:], 1), diagonal, np.append(1, width[:-1]), right)[3]
        least = np.minimum(np.append(secant[0], secant), np.append(secant, secant[-1]))
        return np.clip(slopes, least / 20, MOST_SLOPE * least)

    def _at(self, v: Array) -> tuple[Array, Array]:
        """The score and its slope."""
        inside = np.clip(v, self.knots[0], self.knots[-1])
        k = np.minimum(np.searchsorted(self.knots, inside, side="right"), self.knots.size - 1) - 1
        width, left, right = self.knots[k + 1] - self.knots[k], self._slopes[k], self._slopes[k + 1]
        s, secant = (inside - self.knots[k]) / width, (self.scores[k + 1] - self.scores[k]) / width
        square, cube = 3 * secant - 2 * left - right, left + right - 2 * secant
        slope = np.maximum(left + s * (2 * square + 3 * s * cube), 1e-300)
        return self.scores[k] + width * s * (left + s * (square + s * cube)) + slope * (v - inside), slope

    def values(self, v: Array) -> Array:
        return self.centre + self.scale * np.sinh(v)

    def score(self, y: Array) -> Array:
        return self._at(np.arcsinh((y - self.centre) / self.scale))[0]

    def log_density(self, y: Array) -> Array:
        z, slope = self._at(np.arcsinh((y - self.centre) / self.scale))
        return np.log(slope / np.sqrt(2 * np.pi) / np.hypot(y - self.centre, self.scale)) - z**2 / 2

    def quantile(self, z: Array) -> Array:
        v, k = np.interp(z, self.scores, self.knots), np.searchsorted(self.scores, z)
        ends = np.concatenate([[-np.inf], self.knots, [np.inf]])
        low, high = ends[k], ends[np.minimum(k + 1, ends.size - 1)]
        for _ in range(30):
            score, slope = self._at(v)
            if not (np.abs(score - z) > 1e-12).any():
                break
            low, high = np.where(score < z, v, low), np.where(score > z, v, high)
            v = v + (z - score) / slope
            v = np.where((v >= low) & (v <= high), v, (low + high) / 2)
        return self.values(v)


class Extent(NamedTuple):
    centre: float
    scale: float
    low: float
    high: float


def tabulate(
    tails: Callable[[Array], Array], extent: Extent, floor: float, tolerance: float
) -> tuple[Table, float] | None:
    """A table and its error, from the masses below and above increasing values. Knots go where they are needed."""
    centre, scale = extent.centre, _LINEAR_SDS * extent.scale
    low, high = np.arcsinh((np.array(extent[2:]) - centre) / scale)
    if not (np.isfinite([low, high]).all() and low < high):
        return None

    def scores_at(v: Array) -> Array:
        below, above = tails(centre + scale * np.sinh(v))
        score = ndtri(np.maximum(np.minimum(below, above) / (below + above), 1e-300))
        return np.where(below < above, score, -score)

    knots = np.concatenate([[low], _FIRST_KNOTS[(low + 0.01 < _FIRST_KNOTS) & (high - 0.01 > _FIRST_KNOTS)], [high]])
    scores, deepest = scores_at(knots), -ndtri(floor)
    # A function can reach further between the nodes than at them.
    for reach in (0.3, 3, 30):
        if scores[0] > _TAIL_GAP - deepest:
            knots, scores = np.r_[knots[0] - reach, knots], np.r_[scores_at(knots[:1] - reach), scores]
        if scores[-1] < deepest - _TAIL_GAP:
            knots, scores = np.r_[knots, knots[-1] + reach], np.r_[scores, scores_at(knots[-1:] + reach)]
    errors, rough = np.zeros(knots.size - 1), np.ones(knots.size - 1, dtype=bool)
    table, is_audited = None, False
    for attempt in range(48):
        if np.isnan(scores).any():
            return None
        scores = np.maximum.accumulate(scores)
        known = np.abs(scores) <= deepest
        table = Table(centre, scale, knots[known], scores[known]) if known.sum() > 1 else None
        # The last known knot must lie well out in the tail.
        crossing = ~(known[1:] & known[:-1]) & (scores[1:] > _TAIL_GAP - deepest) & (scores[:-1] < deepest - _TAIL_GAP)
        mass = np.diff(ndtr(scores))
        errors = np.where(crossing, mass, np.minimum(errors, mass))
        at = np.flatnonzero(((rough & known[1:] & known[:-1]) | crossing) & ((attempt < 8) | (mass > tolerance)))
        if table and not at.size and knots.size > _MANY_KNOTS and not is_audited:
            is_audited, wide = True, np.flatnonzero(known[1:] & known[:-1] & (mass > tolerance))
            v = (knots[wide, None] + np.diff(knots)[wide, None] * _OFF_CENTRE).ravel()
            misses = np.abs(ndtr(scores_at(v)) - ndtr(table._at(v)[0])).reshape(wide.size, _OFF_CENTRE.size)
            errors[wide] = np.maximum(errors[wide], misses.max(axis=1))
            at = wide[errors[wide] > tolerance]
        middle = (knots[at] + knots[at + 1]) / 2
        if not at.size or knots.size > _MOST_KNOTS or attempt == 47 or (np.diff(knots)[at] < 1e-13).any():
            break
        found = scores_at(middle)
        guess = table._at(middle)[0] if table else found + 1
        # One midpoint can be right by luck, so an error is believed to fall no faster than a cubic's does.
        missed = np.maximum(
            np.abs(ndtr(found) - ndtr(guess)), np.minimum(errors[at], 1e-2) / _CUBIC_GAIN * ~crossing[at]
        )
        errors[at] = np.where(crossing[at], 0, missed)
        rough = np.convolve(errors > 4 * tolerance, [1, 1, 1], mode="full")[1:-1] > 0
        rough[at] |= (missed > tolerance) | crossing[at]
        rough[at] |= (np.abs(found - guess) > _MOST_SCORE_MISS) & (np.abs(found) < deepest - _TAIL_GAP) & (attempt < 3)
        knots, scores = np.insert(knots, at + 1, middle), np.insert(scores, at + 1, found)
        errors, rough = np.insert(errors, at + 1, errors[at]), np.insert(rough, at + 1, rough[at])
    return None if table is None else (table, float(max(errors.max(), ndtr(scores[0]), ndtr(-scores[-1]))))
