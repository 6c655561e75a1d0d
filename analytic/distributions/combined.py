"""The difference, ratio or odds ratio of two independent variables, by quadrature over the second."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize.elementwise import bracket_root, find_root
from scipy.special import expit, logit, ndtr, ndtri

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Univariate
from conjcheck.analytic.distributions.ladder import Chart, Ladder
from conjcheck.analytic.distributions.tabulated import Tabulated

# More points than this are read from a table, which is refined until it is this close to the quadrature.
_FEW, _TABLE_TOLERANCE, _MOST_ROUNDS = 400, 2e-8, 12
_BLOCK = 200


class Operation(NamedTuple):
    """d = combine(x, y), solved for each of x and y, and the slope of x in d."""

    combine: Callable[[Values, Values], Values]
    x_at: Callable[[Values, Values], Values]
    y_at: Callable[[Values, Values], Values]
    slope: Callable[[Values, Values], Values]
    # For a ratio, the log of the function of x and of y that is divided.
    log_factor: Callable[[Values], Values] | None = None


def _with_odds_times(d: Values, p: Values) -> Values:
    return expit(np.log(np.maximum(d, 0)) + logit(p))


DIFFERENCE = Operation(np.subtract, np.add, lambda d, x: x - d, lambda d, y: 1.0)
RATIO = Operation(np.divide, np.multiply, lambda d, x: x / d, lambda d, y: y, np.log)
ODDS_RATIO = Operation(
    lambda x, y: np.exp(logit(x) - logit(y)),
    _with_odds_times,
    lambda d, x: _with_odds_times(1 / d, x),
    lambda d, y: y * (1 - y) / (1 - y + d * y) ** 2,
    logit,
)


def _moment(ladder: Ladder, log_factor: Callable[[Values], Values], power: int) -> float:
    """E[factor ** power]. Past the floats' reach the integrand is a power law, which may not be integrable."""

    def log_integrand(x: Array) -> Array:
        return ladder.distribution.logpdf(x) + power * log_factor(x)

    lower, upper, centre, _ = ladder.chart
    tails, ends = 0.0, []
    for end, near in ((lower, max(lower, 2.0**-330 * centre)), (upper, min(upper, 2.0**330 * centre))):
        near = 1 - 2.0**-34 if end == 1 else near
        ends.append(near)
        if near != end:
            distances = np.array([1, 2]) * (abs(end - near) if end < np.inf else near)
            heights = log_integrand(1 - distances if end == 1 else distances) + np.log(distances)
            decay = np.diff(heights)[0] / np.log(2) * (1 if end < np.inf else -1)
            if np.isfinite(heights).all():
                tails += np.exp(heights[0]) / decay if decay > 1e-5 else np.inf
    return (
        tails
        if tails == np.inf
        else tails + np.exp(Tabulated(log_integrand, ends[0], ends[1], [centre]).log_normaliser)
    )


class Combined(Univariate):
    def __init__(self, x: Ladder, y: Ladder, operation: Operation) -> None:
        self._x, self._y, self._operation = x, y, operation
        self._is_signed_ratio = operation is RATIO and min(x.chart.lower, y.chart.lower) < 0

    def support(self) -> tuple[float, float]:
        if self._is_signed_ratio:
            return -np.inf, np.inf
        x, y = self._x.chart, self._y.chart
        with np.errstate(all="ignore"):
            lower, upper = self._operation.combine(np.array([x.lower, x.upper]), np.array([y.upper, y.lower]))
        return float(lower), float(upper)

    def _expected(self, d: Values, given_y: Callable[[Array, Array], Array]) -> Values:
        """The panels of y are cut wherever x would be on one of its own rungs, so the integrand is smooth on each."""
        d, found = np.asarray(d, dtype=float), [np.empty(0)]
        with np.errstate(all="ignore"):
            for start in range(0, d.size, _BLOCK):
                block = d.reshape(-1, 1)[start : start + _BLOCK]
                cuts = self._operation.y_at(block, self._x.rungs)
                y, weights = self._y.rule(np.hstack([cuts, np.zeros_like(block)]))
                found.append(np.where(weights > 0, weights * given_y(block, y), 0).sum(axis=1))
        return np.concatenate(found).reshape(d.shape)[()]

    def _tail(self, d: Values, *, below: bool) -> Values:
        tails = (self._x.distribution.cdf, self._x.distribution.sf)
        usual, opposite = tails if below else tails[::-1]

        def given_y(d: Array, y: Array) -> Array:
            x = self._operation.x_at(d, y)
            return np.where(y < 0, opposite(x), usual(x)) if self._is_signed_ratio else usual(x)

        return np.minimum(self._expected(np.clip(d, -1e300, 1e300), given_y), 1)

    def _score(self, line: Array) -> Array:
        """The normal score at points of the chart, from whichever tail keeps its digits."""
        d, scores = self._chart.from_line(line), np.empty(line.shape)
        high = d > self._chart.centre
        scores[~high], scores[high] = ndtri(self._tail(d[~high], below=True)), -ndtri(self._tail(d[high], below=False))
        return np.clip(scores, -40, 40)

    @cached_property
    def _landmarks(self) -> Array:
        with np.errstate(all="ignore"):
            return np.sort(np.nan_to_num(self._operation.combine(self._x.quantiles, self._y.quantiles[::-1])))

    @cached_property
    def _chart(self) -> Chart:
        before, centre, after = self._landmarks[len(self._landmarks) // 2 - 1 :][:3]
        return Chart(*self.support(), centre, after - before)

    @cached_property
    def _table(self) -> tuple[CubicSpline, Array]:
        """The score as a spline, and whether each of its pieces, with one beyond either end, can be trusted."""
        knots, known = np.unique(self._chart.to_line(self._landmarks)), dict[float, float]()

        def scores(line: Array) -> Array:
            new = np.array([point for point in line if point not in known])
            known.update(zip(new, self._score(new), strict=True))
            return np.array([known[point] for point in line])

        knots = knots[np.abs(scores(knots)) < 7] if np.sum(np.abs(scores(knots)) < 7) > 1 else knots
        for _ in range(_MOST_ROUNDS):
            spline, middles = CubicSpline(knots, scores(knots)), (knots[:-1] + knots[1:]) / 2
            guessed, true = spline(middles), scores(middles)
            good = (np.abs(ndtr(guessed) - ndtr(true)) < _TABLE_TOLERANCE) & (np.abs(guessed - true) < 1e-3)
            if good.all() or len(knots) > 2 * _FEW:
                break
            knots = np.union1d(knots, middles[~good])
        return spline, np.concatenate([[False], good, [False]])

    def _probability(self, d: Values, *, below: bool) -> Values:
        d = np.asarray(d, dtype=float)
        if d.size <= _FEW:
            return self._tail(d, below=below)
        (spline, good), line = self._table, self._chart.to_line(d)
        found, rest = ndtr(spline(line) * (1 if below else -1)), ~good[np.searchsorted(spline.x, line)]
        rest |= d != self._chart.inside(d)
        distinct, places = np.unique(d[rest], return_inverse=True)
        found[rest] = self._tail(distinct, below=below)[places]
        return found

    def cdf(self, x: Values) -> Values:
        return self._probability(x, below=True)

    def sf(self, x: Values) -> Values:
        return self._probability(x, below=False)

    def logpdf(self, x: Values) -> Values:
        def given_y(d: Array, y: Array) -> Array:
            density = self._x.distribution.pdf(self._operation.x_at(d, y)) * np.abs(self._operation.slope(d, y))
            return np.nan_to_num(density, posinf=0)

        with np.errstate(divide="ignore"):
            return np.log(self._expected(x, given_y))

    def _quantile(self, score: Array) -> Values:
        def excess(line: Array, wanted: Array) -> Array:
            return self._score(line) - wanted

        marks = self._chart.to_line(self._landmarks)
        with np.errstate(all="ignore"):
            levels = np.linspace(-8, 8, len(marks))
            start = [np.interp(score / 1.2 + side, levels, marks) + side * 1e-9 for side in (-0.7, 0.7)]
            bracket = bracket_root(excess, *start, args=(score,), maxiter=40)
            root = find_root(excess, bracket.bracket, args=(score,), tolerances={"fatol": 1e-11}).x
            # A quantile that no float can hold is at an end.
            ends = np.where(bracket.f_bracket[0] > 0, *self.support())
            return np.where(np.isnan(score), np.nan, np.where(np.isnan(root), ends, self._chart.from_line(root)))[()]

    def ppf(self, q: Values) -> Values:
        return self._quantile(ndtri(np.asarray(q, dtype=float)))

    def isf(self, q: Values) -> Values:
        return self._quantile(-ndtri(np.asarray(q, dtype=float)))

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        x, y = (each.chart.inside(each.distribution.rvs(size=size, random_state=rng)) for each in (self._x, self._y))
        with np.errstate(over="ignore"):
            return self._operation.combine(x, y)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        x, y, log_factor = self._x, self._y, self._operation.log_factor
        first, second = (each.distribution for each in (x, y))
        if log_factor is None:
            return first.mean() - second.mean(), first.var() + second.var()
        if self._is_signed_ratio:  # the divisor has density at zero
            return np.nan, np.nan
        with np.errstate(all="ignore"):
            mean, square = (_moment(x, log_factor, k) * _moment(y, log_factor, -k) for k in (1, 2))
        # In a very narrow distribution the two terms cancel, and the quadrature's own sum is better.
        if square - mean**2 < 1e-4 * square < np.inf:
            (xs, x_weights), (ys, y_weights) = (each.rule(np.empty((1, 0))) for each in (x, y))
            return mean, (x_weights @ (self._operation.combine(xs.T, ys) - mean) ** 2 @ y_weights.T).item()
        return mean, square - mean**2

    def mean(self) -> float:
        return self._moments[0]

    def var(self) -> float:
        return self._moments[1]
