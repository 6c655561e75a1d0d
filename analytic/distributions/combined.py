"""The difference, ratio or odds ratio d of two independent variables x and y, by quadrature over y.

Given y, each value of d corresponds to one value of x. So the CDF of d is the mean, over y, of the CDF of x at that
value, and its density is found in the same way.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize.elementwise import bracket_root, find_root
from scipy.special import expit, logit, ndtr, ndtri

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import HUGE, Univariate
from conjcheck.analytic.distributions.ladder import Ladder, LineMap
from conjcheck.analytic.distributions.tabulated import Tabulated

# Quadratures are done this many at a time, which bounds their memory.
_BLOCK_SIZE = 200
# Normal scores are clipped here, beyond which a probability underflows.
_LARGEST_SCORE = 40

# A CDF that is wanted at more points than this is read from a spline of its normal score.
_MOST_DIRECT_POINTS = 400
# The spline covers the scores up to this size.
_SPLINE_REACH = 7
# A piece of the spline is trusted if, at its midpoint, the probability is this close to the quadrature's
_SPLINE_PROBABILITY_TOLERANCE = 2e-8
# and the score is this close.
_SPLINE_SCORE_TOLERANCE = 1e-3
_MOST_SPLINE_ROUNDS = 12
_MOST_KNOTS = 800

# The score of d is about this multiple of the scores of x and y at a landmark. It only guides a first guess.
_SCORE_PER_LANDMARK_SCORE = 1.2
# The first bracket for a quantile reaches this far to either side of that guess, in scores,
_BRACKET_REACH = 0.7
# and a little further on the real line, by this share of that reach, so that it is never empty.
_BRACKET_PADDING = 1e-9
_MOST_BRACKET_STEPS = 40
_QUANTILE_SCORE_TOLERANCE = 1e-11

# A moment is integrated numerically to within this factor of the median, either way,
_MOMENT_REACH = 2.0**330
# and to within this distance of an upper end of 1.
_LEAST_GAP_BELOW_ONE = 2.0**-34
# A power-law tail whose exponent is within this of diverging is taken to diverge.
_LEAST_DECAY = 1e-5
# If the variance is a smaller share than this of E[d²], too many digits cancel in E[d²] − E[d]².
_LEAST_VARIANCE_SHARE = 1e-4


class Operation(NamedTuple):
    """A function d = combine(x, y), with its inverses."""

    combine: Callable[[Values, Values], Values]
    # x from d and y.
    x_at: Callable[[Values, Values], Values]
    # y from d and x.
    y_at: Callable[[Values, Values], Values]
    # The derivative of x in d, from d and y.
    slope: Callable[[Values, Values], Values]
    # For a ratio d = g(x) / g(y), the function log g.
    log_factor: Callable[[Values], Values] | None = None


def _multiply_odds(factor: Values, p: Values) -> Values:
    """Return the probability whose odds are `factor` times those of p."""
    return expit(np.log(np.maximum(factor, 0)) + logit(p))


DIFFERENCE = Operation(combine=np.subtract, x_at=np.add, y_at=lambda d, x: x - d, slope=lambda d, y: 1.0)
RATIO = Operation(combine=np.divide, x_at=np.multiply, y_at=lambda d, x: x / d, slope=lambda d, y: y, log_factor=np.log)
ODDS_RATIO = Operation(
    combine=lambda x, y: np.exp(logit(x) - logit(y)),
    x_at=_multiply_odds,
    y_at=lambda d, x: _multiply_odds(1 / d, x),
    slope=lambda d, y: y * (1 - y) / (1 - y + d * y) ** 2,
    log_factor=logit,
)


def _power_law_tail(log_integrand: Callable[[Array], Array], cutoff: float, end: float) -> float:
    """Return the integral from `cutoff` to `end`, which is 0, 1 or infinity, where the integrand is a power law.

    The exponent is measured between two points. The result is infinite if the power law is not integrable.
    """
    is_unbounded = end == np.inf
    distance = cutoff if is_unbounded else abs(end - cutoff)
    distances = np.array([1, 2]) * distance
    points = 1 - distances if end == 1 else distances
    # The integrand per unit of log distance, which must fall toward the end.
    log_heights = log_integrand(points) + np.log(distances)
    if not np.isfinite(log_heights).all():
        return 0.0
    exponent = (log_heights[1] - log_heights[0]) / np.log(2)
    decay = -exponent if is_unbounded else exponent
    return np.exp(log_heights[0]) / decay if decay > _LEAST_DECAY else np.inf


def _moment_of_factor(ladder: Ladder, log_factor: Callable[[Values], Values], power: int) -> float:
    """Return E[g(x) ** power] for a positive x, where `log_factor` is log g. It may be infinite."""

    def log_integrand(x: Array) -> Array:
        return ladder.distribution.logpdf(x) + power * log_factor(x)

    lower, upper, median, _ = ladder.line_map
    cutoffs = [max(lower, median / _MOMENT_REACH), min(upper, median * _MOMENT_REACH)]
    tails = 0.0
    for side, end in enumerate((lower, upper)):
        if end == 1:
            cutoffs[side] = 1 - _LEAST_GAP_BELOW_ONE
        if cutoffs[side] != end:
            tails += _power_law_tail(log_integrand, cutoffs[side], end)
    if tails == np.inf:
        return tails
    body = Tabulated(log_integrand, cutoffs[0], cutoffs[1], hints=[median])
    return tails + np.exp(body.log_normaliser)


class Combined(Univariate):
    """The distribution of `operation.combine(x, y)`, for independent x and y."""

    def __init__(self, x: Ladder, y: Ladder, operation: Operation) -> None:
        self._x = x
        self._y = y
        self._operation = operation
        self._is_signed_ratio = operation is RATIO and min(x.line_map.lower, y.line_map.lower) < 0

    def support(self) -> tuple[float, float]:
        if self._is_signed_ratio:
            return -np.inf, np.inf
        x = self._x.line_map
        y = self._y.line_map
        with np.errstate(all="ignore"):
            lower, upper = self._operation.combine(np.array([x.lower, x.upper]), np.array([y.upper, y.lower]))
        return float(lower), float(upper)

    def _mean_over_y(self, d: Values, integrand: Callable[[Array, Array], Array]) -> Values:
        """Return E[integrand(d, y)] for each d."""
        d = np.asarray(d, dtype=float)
        means = [np.empty(0)]
        with np.errstate(all="ignore"):
            for start in range(0, d.size, _BLOCK_SIZE):
                block = d.reshape(-1, 1)[start : start + _BLOCK_SIZE]
                # The integrand is smooth on y's panels once they are cut at zero, and wherever x would be on a rung.
                cuts = self._operation.y_at(block, self._x.rungs)
                y, weights = self._y.rule(np.hstack([cuts, np.zeros_like(block)]))
                terms = np.where(weights > 0, weights * integrand(block, y), 0)
                means.append(terms.sum(axis=1))
        return np.concatenate(means).reshape(d.shape)[()]

    def _tail_by_quadrature(self, d: Values, *, below: bool) -> Values:
        """Return the probability below each d, or else above it."""
        distribution = self._x.distribution
        same_tail = distribution.cdf if below else distribution.sf
        opposite_tail = distribution.sf if below else distribution.cdf

        def tail_given_y(d: Array, y: Array) -> Array:
            x = self._operation.x_at(d, y)
            if self._is_signed_ratio:
                # Multiplying by a negative y reverses the inequality.
                return np.where(y < 0, opposite_tail(x), same_tail(x))
            return same_tail(x)

        return np.minimum(self._mean_over_y(np.clip(d, -HUGE, HUGE), tail_given_y), 1)

    def _normal_score(self, positions: Array) -> Array:
        """Return Φ⁻¹(F(d)) at these positions of d on the real line, from whichever tail keeps its digits."""
        d = self._line_map.from_line(positions)
        is_high = d > self._line_map.centre
        scores = np.empty(positions.shape)
        scores[~is_high] = ndtri(self._tail_by_quadrature(d[~is_high], below=True))
        scores[is_high] = -ndtri(self._tail_by_quadrature(d[is_high], below=False))
        return np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE)

    @cached_property
    def _landmarks(self) -> Array:
        """Rising values that span the distribution: d at opposite quantiles of x and y, for scores from −8 to 8."""
        with np.errstate(all="ignore"):
            return np.sort(np.nan_to_num(self._operation.combine(self._x.quantiles, self._y.quantiles[::-1])))

    @cached_property
    def _line_map(self) -> LineMap:
        middle = len(self._landmarks) // 2
        before, centre, after = self._landmarks[middle - 1 : middle + 2]
        lower, upper = self.support()
        return LineMap(lower, upper, centre, width=after - before)

    @cached_property
    def _score_spline(self) -> tuple[CubicSpline, Array]:
        """The normal score as a spline on the real line, and whether each piece of it can be trusted.

        The mask has an extra piece beyond either end, which is never trusted.
        """
        known_scores: dict[float, float] = {}

        def scores_at(positions: Array) -> Array:
            new = np.array([position for position in positions if position not in known_scores])
            known_scores.update(zip(new, self._normal_score(new), strict=True))
            return np.array([known_scores[position] for position in positions])

        knots = np.unique(self._line_map.to_line(self._landmarks))
        is_within_reach = np.abs(scores_at(knots)) < _SPLINE_REACH
        if is_within_reach.sum() > 1:
            knots = knots[is_within_reach]
        for _ in range(_MOST_SPLINE_ROUNDS):
            spline = CubicSpline(knots, scores_at(knots))
            midpoints = (knots[:-1] + knots[1:]) / 2
            interpolated = spline(midpoints)
            exact = scores_at(midpoints)
            is_trusted = np.abs(ndtr(interpolated) - ndtr(exact)) < _SPLINE_PROBABILITY_TOLERANCE
            is_trusted &= np.abs(interpolated - exact) < _SPLINE_SCORE_TOLERANCE
            if is_trusted.all() or len(knots) > _MOST_KNOTS:
                break
            knots = np.union1d(knots, midpoints[~is_trusted])
        return spline, np.concatenate([[False], is_trusted, [False]])

    def _tail(self, d: Values, *, below: bool) -> Values:
        """Return the probability below each d, or else above it. Many are read from the spline where it is trusted."""
        d = np.asarray(d, dtype=float)
        if d.size <= _MOST_DIRECT_POINTS:
            return self._tail_by_quadrature(d, below=below)
        spline, is_trusted = self._score_spline
        positions = self._line_map.to_line(d)
        scores = spline(positions)
        probabilities = ndtr(scores if below else -scores)
        needs_quadrature = ~is_trusted[np.searchsorted(spline.x, positions)]
        needs_quadrature |= d != self._line_map.inside(d)
        distinct, inverse = np.unique(d[needs_quadrature], return_inverse=True)
        probabilities[needs_quadrature] = self._tail_by_quadrature(distinct, below=below)[inverse]
        return probabilities

    def cdf(self, x: Values) -> Values:
        return self._tail(x, below=True)

    def sf(self, x: Values) -> Values:
        return self._tail(x, below=False)

    def logpdf(self, x: Values) -> Values:
        def density_given_y(d: Array, y: Array) -> Array:
            density = self._x.distribution.pdf(self._operation.x_at(d, y)) * np.abs(self._operation.slope(d, y))
            return np.nan_to_num(density, posinf=0)

        with np.errstate(divide="ignore"):
            return np.log(self._mean_over_y(x, density_given_y))

    def _quantile_at_score(self, score: Array) -> Values:
        """Return the d that has each normal score, by root finding on the real line."""

        def excess(positions: Array, target: Array) -> Array:
            return self._normal_score(positions) - target

        landmark_positions = self._line_map.to_line(self._landmarks)
        landmark_scores = np.linspace(-8, 8, len(landmark_positions))

        def bracket_end(offset: float) -> Array:
            guess = np.interp(score / _SCORE_PER_LANDMARK_SCORE + offset, landmark_scores, landmark_positions)
            return guess + offset * _BRACKET_PADDING

        with np.errstate(all="ignore"):
            left = bracket_end(-_BRACKET_REACH)
            right = bracket_end(_BRACKET_REACH)
            search = bracket_root(excess, left, right, args=(score,), maxiter=_MOST_BRACKET_STEPS)
            root = find_root(excess, search.bracket, args=(score,), tolerances={"fatol": _QUANTILE_SCORE_TOLERANCE}).x
            # A quantile that no float can hold is at an end.
            lower, upper = self.support()
            nearest_end = np.where(search.f_bracket[0] > 0, lower, upper)
            quantiles = np.where(np.isnan(root), nearest_end, self._line_map.from_line(root))
            return np.where(np.isnan(score), np.nan, quantiles)[()]

    def ppf(self, q: Values) -> Values:
        return self._quantile_at_score(ndtri(np.asarray(q, dtype=float)))

    def isf(self, q: Values) -> Values:
        return self._quantile_at_score(-ndtri(np.asarray(q, dtype=float)))

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        x = self._x.rvs(size, rng)
        y = self._y.rvs(size, rng)
        with np.errstate(over="ignore"):
            return self._operation.combine(x, y)

    @cached_property
    def _mean_and_variance(self) -> tuple[float, float]:
        log_factor = self._operation.log_factor
        if log_factor is None:  # a difference
            x = self._x.distribution
            y = self._y.distribution
            return x.mean() - y.mean(), x.var() + y.var()
        if self._is_signed_ratio:  # the divisor has density at zero
            return np.nan, np.nan
        with np.errstate(all="ignore"):
            mean = _moment_of_factor(self._x, log_factor, 1) * _moment_of_factor(self._y, log_factor, -1)
            mean_square = _moment_of_factor(self._x, log_factor, 2) * _moment_of_factor(self._y, log_factor, -2)
        variance = mean_square - mean**2
        if variance < _LEAST_VARIANCE_SHARE * mean_square < np.inf:
            return mean, self._variance_by_quadrature(mean)
        return mean, variance

    def _variance_by_quadrature(self, mean: float) -> float:
        """Sum the squared deviations over both ladders' nodes, which suits a very narrow distribution."""
        no_cuts = np.empty((1, 0))
        x, x_weights = self._x.rule(no_cuts)
        y, y_weights = self._y.rule(no_cuts)
        squared_deviations = (self._operation.combine(x.T, y) - mean) ** 2
        return (x_weights @ squared_deviations @ y_weights.T).item()

    def mean(self) -> float:
        return self._mean_and_variance[0]

    def var(self) -> float:
        return self._mean_and_variance[1]
