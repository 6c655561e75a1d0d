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

# From increasing values to the probabilities below and above each: (2, value).
type Tails = Callable[[Array], Array]

# A quantile is found by at most so many Newton steps, to within this of its score.
_MOST_NEWTON_STEPS = 30
_SCORE_PRECISION = 1e-12

# The knots are evenly spaced to about this many sds from the centre, and geometrically beyond.
_LINEAR_SDS = 2.5
# The first knots, in the table's own coordinate v.
_OUTWARD = np.r_[0.25 * np.arange(1, 9), 2 + np.cumsum(0.35 * 1.4 ** np.arange(20))]
_FIRST_KNOTS = np.r_[-_OUTWARD[::-1], 0, _OUTWARD]
# The last knot lies within this many normal scores of the deepest tail that is known.
_TAIL_GAP = 0.7
# Halving stops past so many knots, after so many rounds, or at so narrow an interval.
_MOST_KNOTS = 700
_MOST_ROUNDS = 48
_NARROWEST = 1e-13
# After so many rounds, an interval is halved only if it has more mass than the tolerance.
_ROUNDS_FOR_LIGHT_INTERVALS = 8
# Halving an interval divides a cubic's error by this.
_CUBIC_GAIN = 16
# In so many first rounds a miss in the score of this size is halved too, so that tails keep their relative accuracy.
_ROUNDS_FOR_SCORES = 3
_MOST_SCORE_MISS = 0.02
# A CDF that needs so many knots may have ripples in step with them.
_MANY_KNOTS = 100
# So it is then tried at these shares of each interval too.
_OFF_CENTRE = np.array([0.27, 0.62])


class CdfTable:
    """The normal score of a value y is a monotone cubic in v = asinh((y − centre) / scale).

    `knots` are values of v, and `scores` are the scores there. Past the last knots the score is linear in v.
    """

    def __init__(self, centre: float, scale: float, knots: Array, scores: Array) -> None:
        self.centre = centre
        self.scale = scale
        self.knots = knots
        self.scores = scores

    @cached_property
    def _slopes(self) -> Array:
        """The spline's slope at each knot."""
        widths = np.diff(self.knots)
        secants = np.diff(self.scores) / widths
        if widths.size < 3:
            return np.full(self.knots.size, secants.mean())

        # The tridiagonal system of a spline whose end pieces are parabolas.
        lower = np.append(widths[1:], 1)
        diagonal = np.concatenate([[1], 2 * (widths[1:] + widths[:-1]), [1]])
        upper = np.append(1, widths[:-1])
        inner_sides = 3 * (widths[1:] * secants[:-1] + widths[:-1] * secants[1:])
        right_side = np.concatenate([2 * secants[:1], inner_sides, 2 * secants[-1:]])
        slopes = lapack.dgtsv(lower, diagonal, upper, right_side)[3]

        least_secants = np.minimum(np.append(secants[0], secants), np.append(secants, secants[-1]))
        return np.clip(slopes, least_secants / 20, MOST_SLOPE * least_secants)

    def score_and_slope(self, v: Array) -> tuple[Array, Array]:
        """Returns the score at each v, and its derivative in v."""
        inside = np.clip(v, self.knots[0], self.knots[-1])
        k = np.minimum(np.searchsorted(self.knots, inside, side="right"), self.knots.size - 1) - 1
        width = self.knots[k + 1] - self.knots[k]
        secant = (self.scores[k + 1] - self.scores[k]) / width
        left_slope = self._slopes[k]
        right_slope = self._slopes[k + 1]

        # The Hermite cubic, in the share s of the way across the interval.
        s = (inside - self.knots[k]) / width
        quadratic = 3 * secant - 2 * left_slope - right_slope
        cubic = left_slope + right_slope - 2 * secant
        slope = np.maximum(left_slope + s * (2 * quadratic + 3 * s * cubic), 1e-300)
        score = self.scores[k] + width * s * (left_slope + s * (quadratic + s * cubic))
        return score + slope * (v - inside), slope

    def values(self, v: Array) -> Array:
        """Returns y for each v."""
        return self.centre + self.scale * np.sinh(v)

    def score(self, y: Array) -> Array:
        """Returns Φ⁻¹(F(y))."""
        return self.score_and_slope(np.arcsinh((y - self.centre) / self.scale))[0]

    def log_density(self, y: Array) -> Array:
        score, slope = self.score_and_slope(np.arcsinh((y - self.centre) / self.scale))
        return np.log(slope / np.sqrt(2 * np.pi) / np.hypot(y - self.centre, self.scale)) - score**2 / 2

    def quantile(self, target: Array) -> Array:
        """Returns the y that has each of these scores, by Newton's method with bisection as its safeguard."""
        v = np.interp(target, self.scores, self.knots)
        k = np.searchsorted(self.scores, target)
        ends = np.concatenate([[-np.inf], self.knots, [np.inf]])
        low = ends[k]
        high = ends[np.minimum(k + 1, ends.size - 1)]
        for _ in range(_MOST_NEWTON_STEPS):
            score, slope = self.score_and_slope(v)
            if not (np.abs(score - target) > _SCORE_PRECISION).any():
                break
            low = np.where(score < target, v, low)
            high = np.where(score > target, v, high)
            v = v + (target - score) / slope
            v = np.where((v >= low) & (v <= high), v, (low + high) / 2)
        return self.values(v)


class Extent(NamedTuple):
    """Roughly where a distribution lies: its median, its sd, and its least and greatest values."""

    centre: float
    scale: float
    low: float
    high: float


def tabulate(tails: Tails, extent: Extent, floor: float, tolerance: float) -> tuple[CdfTable, float] | None:
    """Returns a table of a CDF and its error, or None if none can be made. Knots go where they are needed.

    `floor` is the probability below which `tails` are not known. The error is above `tolerance` if that is not reached.
    """
    scale = _LINEAR_SDS * extent.scale
    low, high = np.arcsinh((np.array([extent.low, extent.high]) - extent.centre) / scale)
    if not (np.isfinite([low, high]).all() and low < high):
        return None
    inner_knots = _FIRST_KNOTS[(low + 0.01 < _FIRST_KNOTS) & (high - 0.01 > _FIRST_KNOTS)]
    knots = np.concatenate([[low], inner_knots, [high]])
    return _Tabulation(tails, extent.centre, scale, knots, floor, tolerance).refine()


class _Tabulation:
    """A table in the making: its knots, their scores, and what is known of the intervals between them."""

    def __init__(self, tails: Tails, centre: float, scale: float, knots: Array, floor: float, tolerance: float) -> None:
        self._tails = tails
        self._centre = centre
        self._scale = scale
        self._tolerance = tolerance
        # No score is known beyond the first of these, and the table must reach the second.
        self._deepest = -ndtri(floor)
        self._deep_enough = self._deepest - _TAIL_GAP

        self._knots = knots
        self._scores = self._scores_at(knots)
        self._extend_into_tails()
        # By interval: its error in probability, and whether it is still to be halved.
        self._errors = np.zeros(self._knots.size - 1)
        self._is_rough = np.ones(self._knots.size - 1, dtype=bool)

    def _scores_at(self, v: Array) -> Array:
        below, above = self._tails(self._centre + self._scale * np.sinh(v))
        # The smaller tail is the more precise.
        score = ndtri(np.maximum(np.minimum(below, above) / (below + above), 1e-300))
        return np.where(below < above, score, -score)

    def _extend_into_tails(self) -> None:
        """Adds knots beyond the extent, since a function can reach further between the nodes than at them."""
        for reach in (0.3, 3, 30):
            if self._scores[0] > -self._deep_enough:
                knot = self._knots[:1] - reach
                self._knots = np.r_[knot, self._knots]
                self._scores = np.r_[self._scores_at(knot), self._scores]
            if self._scores[-1] < self._deep_enough:
                knot = self._knots[-1:] + reach
                self._knots = np.r_[self._knots, knot]
                self._scores = np.r_[self._scores, self._scores_at(knot)]

    def refine(self) -> tuple[CdfTable, float] | None:
        """Halves intervals until none is rough, and returns the table and its error."""
        table = None
        is_audited = False
        for round_number in range(_MOST_ROUNDS):
            if np.isnan(self._scores).any():
                return None
            scores = self._scores = np.maximum.accumulate(self._scores)
            is_known = np.abs(scores) <= self._deepest
            table = None
            if is_known.sum() > 1:
                table = CdfTable(self._centre, self._scale, self._knots[is_known], scores[is_known])

            # The last known knot must lie well out in the tail. An interval is a gap if it leaps there from the bulk.
            is_covered = is_known[1:] & is_known[:-1]
            is_gap = ~is_covered & (scores[1:] > -self._deep_enough) & (scores[:-1] < self._deep_enough)
            masses = np.diff(ndtr(scores))
            is_heavy = masses > self._tolerance
            self._errors = np.where(is_gap, masses, np.minimum(self._errors, masses))

            needs_halving = (self._is_rough & is_covered) | is_gap
            if round_number >= _ROUNDS_FOR_LIGHT_INTERVALS:
                needs_halving &= is_heavy
            intervals = np.flatnonzero(needs_halving)
            if table and not intervals.size and self._knots.size > _MANY_KNOTS and not is_audited:
                is_audited = True
                intervals = self._audit(table, np.flatnonzero(is_covered & is_heavy))

            is_at_limit = self._knots.size > _MOST_KNOTS or round_number == _MOST_ROUNDS - 1
            if not intervals.size or is_at_limit or (np.diff(self._knots)[intervals] < _NARROWEST).any():
                break
            self._halve(table, intervals, is_gap[intervals], round_number)

        if table is None:
            return None
        return table, float(max(self._errors.max(), ndtr(self._scores[0]), ndtr(-self._scores[-1])))

    def _audit(self, table: CdfTable, intervals: Array) -> Array:
        """Tries the table off the centres of these intervals, and returns those in which it misses."""
        v = (self._knots[intervals, None] + np.diff(self._knots)[intervals, None] * _OFF_CENTRE).ravel()
        misses = np.abs(ndtr(self._scores_at(v)) - ndtr(table.score_and_slope(v)[0]))
        worst_misses = misses.reshape(intervals.size, _OFF_CENTRE.size).max(axis=1)
        self._errors[intervals] = np.maximum(self._errors[intervals], worst_misses)
        return intervals[self._errors[intervals] > self._tolerance]

    def _halve(self, table: CdfTable | None, intervals: Array, is_gap: Array, round_number: int) -> None:
        """Puts a knot in the middle of each interval. Both halves take the table's miss there as their error."""
        midpoints = (self._knots[intervals] + self._knots[intervals + 1]) / 2
        scores = self._scores_at(midpoints)
        # With no table yet, every midpoint counts as missed.
        predicted = table.score_and_slope(midpoints)[0] if table else scores + 1
        # One midpoint can be right by luck, so an error is believed to fall no faster than a cubic's does.
        least_believed = np.minimum(self._errors[intervals], 1e-2) / _CUBIC_GAIN * ~is_gap
        misses = np.maximum(np.abs(ndtr(scores) - ndtr(predicted)), least_believed)
        self._errors[intervals] = np.where(is_gap, 0, misses)

        # A large error makes its neighbours rough too.
        is_rough = np.convolve(self._errors > 4 * self._tolerance, [1, 1, 1], mode="full")[1:-1] > 0
        is_rough[intervals] |= (misses > self._tolerance) | is_gap
        if round_number < _ROUNDS_FOR_SCORES:
            misses_score = np.abs(scores - predicted) > _MOST_SCORE_MISS
            is_rough[intervals] |= misses_score & (np.abs(scores) < self._deep_enough)

        self._knots = np.insert(self._knots, intervals + 1, midpoints)
        self._scores = np.insert(self._scores, intervals + 1, scores)
        self._errors = np.insert(self._errors, intervals + 1, self._errors[intervals])
        self._is_rough = np.insert(is_rough, intervals + 1, is_rough[intervals])
