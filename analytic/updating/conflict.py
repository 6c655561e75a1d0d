"""Prior-data conflict: the chance of a sufficient statistic no more probable than the one seen.

The check is Evans and Moshonov's (Bayesian Analysis, 2006). A density depends on how its statistic is written, and
Evans and Jang (Annals of Statistics, 2010) ask for a check that does not. So a continuous statistic is measured in its
own standard errors, which puts a scale on the log scale: a spread far too small then counts like one far too large.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.distributions.base import HUGE, Distribution, is_discrete, log_density
from conjcheck.analytic.distributions.mixture import Mixed
from conjcheck.analytic.distributions.tabulated import Tabulated

# The statistics that are drawn where there is no closed form.
SIMULATIONS = 10_000
# Two log densities that differ by less than this share are tied, and a tie counts as no more probable.
_TIE_TOLERANCE = 1e-9
# A scale is kept this far from zero, so that its log is finite.
_SMALLEST_SCALE = 1e-300

# The density is first evaluated at these distances on either side of a few anchors.
_DISTANCES = 2.0 ** np.arange(-200, 200)
# Floats stop holding every whole number a little beyond this.
_LARGEST_COUNT = 1e15
# Each crossing of the observed density is then located by zooming in this many times,
_ZOOMS = 8
# on a grid of this many points.
_POINTS_PER_ZOOM = 129

# Beyond this NumPy refuses to draw counts, and such a statistic is in the far tail either way.
_LARGEST_PARAMETER = 1e12
# A predictive density that needs quadrature is found at this many values, and interpolated between them.
_KNOTS = 41
# Those densities are only ranked, so each quadrature can be rough.
_QUADRATURE_TOLERANCE = 1e-2


class Conflict(NamedTuple):
    """The p-value for conflict, and what a picture of it needs."""

    p: float
    # The Monte Carlo standard error; None where p is exact.
    error: float | None = None
    # What the prior expected of the statistic: a distribution, or simulated values.
    expected: Distribution | Array | None = None
    observed: float = np.nan
    label: str = "sufficient statistic"


class Statistic(NamedTuple):
    """A scalar sufficient statistic, with its distribution given the parameter."""

    observed: float
    # A SciPy family, and a function from the parameter to its arguments. Freezing one costs more than evaluating it.
    family: Distribution
    arguments: Callable[[Values], dict[str, Values]]
    # Whether its standard error is proportional to its size, so that it is judged on the log scale.
    is_scale: bool = False

    def log_density(self, value: Values, theta: Values) -> Values:
        evaluate = self.family.logpmf if is_discrete(self.family) else self.family.logpdf
        return evaluate(value, **self.arguments(theta))

    def log_jacobian(self, value: Values) -> Values:
        """Return the term that moves the statistic's log density onto the scale on which it is judged."""
        return _log_of_scale(value) if self.is_scale else 0.0


def _log_of_scale(value: Values) -> Values:
    return np.log(np.maximum(value, _SMALLEST_SCALE))


def _including_ties(level: float) -> float:
    """Return a log density raised just enough to be above any other that differs from it only by rounding."""
    if not np.isfinite(level):
        return level
    return level + _TIE_TOLERANCE * (1 + abs(level))


def exact_conflict(
    predictive: Distribution, observed: float, log_jacobian: Callable[[Values], Values] = lambda value: 0.0
) -> Conflict:
    """Return the conflict, given the statistic's prior predictive distribution.

    It finds where the density crosses its observed level, and adds up the intervals in which it is below that.
    """

    def log_height(value: Values) -> Values:
        return log_density(predictive, value) + log_jacobian(value)

    discrete = is_discrete(predictive)
    grid = _search_grid(predictive, observed)
    with np.errstate(all="ignore"):
        level = _including_ties(log_height(observed))

        def is_rare(value: Values) -> Values:
            return ~(log_height(value) > level)  # which holds for NaN too

        grid_is_rare = is_rare(grid)
        changes = np.flatnonzero(grid_is_rare[1:] != grid_is_rare[:-1])
        crossings = [_last_before_change(is_rare, grid[i], grid[i + 1], grid_is_rare[i], discrete) for i in changes]
        # The intervals between crossings are rare and common by turns.
        intervals = list(zip([-np.inf, *crossings], [*crossings, np.inf], strict=True))
        rare_intervals = intervals[0::2] if grid_is_rare[0] else intervals[1::2]
        p = sum(_probability_between(predictive, left, right) for left, right in rare_intervals)
    return Conflict(min(1.0, float(p)), None, predictive, observed)


def _search_grid(predictive: Distribution, observed: float) -> Array:
    """Return sorted points that cover the support, and crowd near the observed value, the lower end and any peaks."""
    discrete = is_discrete(predictive)
    lower, upper = predictive.support()
    lower = float(lower)
    upper = min(upper, _LARGEST_COUNT if discrete else HUGE)
    anchors = [observed, max(lower, -HUGE)]
    if isinstance(predictive, Mixed):
        anchors += [part.median() for _, part in predictive.parts]
    points = np.add.outer(anchors, np.concatenate([-_DISTANCES, [0], _DISTANCES]))
    points = np.clip(np.append(points, upper), lower, upper)
    return np.unique(np.floor(points) if discrete else points)


def _last_before_change(
    predicate: Callable[[Array], Array], left: float, right: float, holds_at_left: bool, discrete: bool
) -> float:
    """Return the last point before `predicate` changes, which it does somewhere between `left` and `right`."""
    for _ in range(_ZOOMS):
        points = np.linspace(left, right, _POINTS_PER_ZOOM)
        if discrete:
            points = np.floor(points)
        first_changed = max(1, int(np.argmax(predicate(points) != holds_at_left)))
        left = points[first_changed - 1]
        right = points[first_changed]
    return left


def _probability_between(distribution: Distribution, left: float, right: float) -> float:
    """Return P(left < X <= right), from whichever tail keeps its digits."""
    if left == -np.inf:
        return 1.0 if right == np.inf else distribution.cdf(right)
    above_left = distribution.sf(left)
    if right == np.inf:
        return above_left
    if above_left < 0.5:
        return above_left - distribution.sf(right)
    return distribution.cdf(right) - distribution.cdf(left)


def simulated_conflict(simulated: Array, observed: float) -> Conflict:
    """Return the conflict, given the log predictive densities of simulated statistics and of the observed one."""
    simulations = len(simulated)
    # A density that is NaN has overflowed, and belongs to a statistic far out in a tail.
    is_rare = ~(simulated > _including_ties(observed))
    p = (np.sum(is_rare) + 1) / (simulations + 1)
    error = np.sqrt(max(p * (1 - p), 1 / simulations) / simulations)
    return Conflict(float(p), float(error), -simulated, -observed, "surprise of the sufficient statistic")


def numeric_conflict(prior: Distribution, statistic: Statistic, rng: np.random.Generator) -> Conflict:
    """Return the conflict under any prior on one parameter.

    The statistic is simulated. Its predictive density is integrated at a few dozen values, and interpolated.
    """
    with np.errstate(all="ignore"):
        parameters = np.clip(prior.rvs(SIMULATIONS, random_state=rng), -_LARGEST_PARAMETER, _LARGEST_PARAMETER)
        simulated = statistic.family.rvs(**statistic.arguments(parameters), random_state=rng)
    # Chebyshev spacing crowds the knots into the tails.
    levels = (1 - np.cos(np.linspace(0, np.pi, _KNOTS))) / 2
    quantiles = np.quantile(simulated[np.isfinite(simulated)], levels, method="nearest")
    knots = np.unique(np.append(quantiles, statistic.observed))
    log_heights = _log_predictive_by_quadrature(prior, statistic, knots) + statistic.log_jacobian(knots)

    def interpolated(values: Values) -> Values:
        if statistic.is_scale:
            return np.interp(_log_of_scale(values), _log_of_scale(knots), log_heights)
        return np.interp(values, knots, log_heights)

    conflict = simulated_conflict(interpolated(simulated), interpolated(statistic.observed))
    return Conflict(conflict.p, conflict.error, simulated, statistic.observed)


def _log_predictive_by_quadrature(prior: Distribution, statistic: Statistic, values: Array) -> Array:
    """Return the log prior predictive density of the statistic at each value."""
    lower, upper = prior.support()
    median = prior.median()

    def log_predictive(value: float) -> float:
        def log_joint(theta: Array) -> Array:
            return prior.logpdf(theta) + statistic.log_density(value, theta)

        try:
            return Tabulated(log_joint, lower, upper, [median], _QUADRATURE_TOLERANCE).log_normaliser
        except InputError:  # the prior rules this value out; interpolation needs a finite number
            return -HUGE

    return np.array([log_predictive(value) for value in values])


def normal_scale_conflict(
    shape: float, scale: float, rank: int, n: float, mismatch: float, residual: float, rng: np.random.Generator
) -> Conflict:
    """Return the conflict for n normal observations whose variance has an InverseGamma(shape, scale) prior.

    The statistic is the least-squares fit of `rank` means or weights, and its `residual` sum of squares. `mismatch` is
    the squared distance of the fit from the prior mean; divided by the variance, it is chi-squared(rank).
    """
    # A residual of zero comes of too few rows or of rounding, and says nothing of the spread.
    residual_df = n - rank if residual > 0 else 0

    def log_predictive(mismatch: Values, residual: Values, log_variance: Values) -> Values:
        """Return the log of the evidence over the maximised likelihood. Both sums are in units of the variance."""
        prior_squares = mismatch + 2 * scale * np.exp(-log_variance)
        log_total_squares = log_variance + np.log(prior_squares + residual)
        if residual_df == 0:
            return -(shape + rank / 2) * log_total_squares
        return -n / 2 * np.log1p(prior_squares / residual) - shape * log_total_squares

    with np.errstate(all="ignore"):
        # A gamma draw of small shape underflows, so it is made in logs, as Gamma(shape + 1) × Uniform^(1/shape).
        log_gamma = np.log(rng.gamma(shape + 1, size=SIMULATIONS)) - rng.exponential(size=SIMULATIONS) / shape
        mismatches = 2 * rng.gamma(rank / 2, size=SIMULATIONS)
        residuals = 2 * rng.gamma(residual_df / 2, size=SIMULATIONS)
        simulated = log_predictive(mismatches, residuals, np.log(scale) - log_gamma)
        return simulated_conflict(simulated, log_predictive(mismatch, residual, 0.0))
