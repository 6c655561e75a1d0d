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
from conjcheck.analytic.distributions.base import Distribution, is_discrete, log_density
from conjcheck.analytic.distributions.mixture import Mixed
from conjcheck.analytic.distributions.tabulated import Tabulated

SIMULATIONS = 10_000


class Conflict(NamedTuple):
    p: float
    error: float | None = None  # the Monte Carlo standard error; None where p is exact
    # For a picture: what was expected (a distribution, or simulated values), what was seen, and their name.
    expected: Distribution | Array | None = None
    observed: float = np.nan
    label: str = "sufficient statistic"


class Statistic(NamedTuple):
    """A scalar sufficient statistic, with its distribution given the parameter."""

    observed: float
    # A SciPy family and its arguments, apart: freezing one costs more than evaluating it.
    family: Distribution
    arguments: Callable[[Values], dict[str, Values]]
    is_scale: bool = False

    def log_density(self, value: Values, theta: Values) -> Values:
        return (self.family.logpmf if is_discrete(self.family) else self.family.logpdf)(value, **self.arguments(theta))

    def log_stretch(self, value: Values) -> Values:
        return np.log(np.maximum(value, 1e-300)) if self.is_scale else 0.0


def _with_ties(level: float) -> float:
    return level + 1e-9 * (1 + abs(level)) if np.isfinite(level) else level


def exact_conflict(
    predictive: Distribution, observed: float, log_stretch: Callable[[Values], Values] = lambda value: 0.0
) -> Conflict:
    """Finds where the density crosses its observed level, and adds up the stretches below it."""

    def height(value: Values) -> Values:
        return log_density(predictive, value) + log_stretch(value)

    discrete = is_discrete(predictive)
    snap = np.floor if discrete else np.asarray
    lower, upper = predictive.support()
    lower = float(lower)
    upper = min(upper, 1e15 if discrete else 1e300)
    peaks = [part.median() for _, part in predictive.parts] if isinstance(predictive, Mixed) else []
    offsets = 2.0 ** np.arange(-200, 200)
    grid = np.add.outer([observed, max(lower, -1e300), *peaks], np.concatenate([-offsets, [0], offsets]))
    grid = np.unique(snap(np.clip(np.append(grid, upper), lower, upper)))
    with np.errstate(all="ignore"):
        level = _with_ties(height(observed))
        rare = ~(height(grid) > level)
        cuts = [-np.inf]
        for change in np.flatnonzero(rare[1:] != rare[:-1]):
            left, right = grid[change : change + 2]
            for _ in range(8):
                fine = snap(np.linspace(left, right, 129))
                first = max(1, int(np.argmax((height(fine) > level) == rare[change])))
                left, right = fine[first - 1 : first + 1]
            cuts.append(left)
        stretches = list(zip(cuts, [*cuts[1:], np.inf], strict=True))[0 if rare[0] else 1 :: 2]
        p = min(1.0, float(sum(_between(predictive, *stretch) for stretch in stretches)))
    return Conflict(p, None, predictive, observed)


def _between(distribution: Distribution, left: float, right: float) -> float:
    """P(left < X <= right), from whichever tail keeps its digits."""
    if left == -np.inf:
        return 1.0 if right == np.inf else distribution.cdf(right)
    if right == np.inf:
        return distribution.sf(left)
    beyond = distribution.sf(left)
    return beyond - distribution.sf(right) if beyond < 0.5 else distribution.cdf(right) - distribution.cdf(left)


def simulated_conflict(simulated: Array, observed: float) -> Conflict:
    """From log densities. One that overflowed belongs to a statistic far out in a tail."""
    p = (np.sum(~(simulated > _with_ties(observed))) + 1) / (len(simulated) + 1)
    error = np.sqrt(max(p * (1 - p), 1 / len(simulated)) / len(simulated))
    return Conflict(float(p), float(error), -simulated, -observed, "surprise of the sufficient statistic")


def numeric_conflict(prior: Distribution, statistic: Statistic, rng: np.random.Generator) -> Conflict:
    """For any prior on one parameter: simulate the statistic, and integrate its density at a few dozen values."""
    with np.errstate(all="ignore"):
        # Beyond 1e12 NumPy refuses to draw counts, and such a statistic is in the far tail either way.
        parameters = np.clip(prior.rvs(SIMULATIONS, random_state=rng), -1e12, 1e12)
        simulated = statistic.family.rvs(**statistic.arguments(parameters), random_state=rng)
    ordered = np.sort(simulated[np.isfinite(simulated)])
    levels = (1 - np.cos(np.linspace(0, np.pi, 41))) / 2
    knots = np.unique(np.append(np.quantile(ordered, levels, method="nearest"), statistic.observed))
    (lower, upper), centre = prior.support(), prior.median()

    def log_predictive(value: float) -> float:
        def integrand(theta: Array) -> Array:
            return prior.logpdf(theta) + statistic.log_density(value, theta)

        try:
            return Tabulated(integrand, lower, upper, [centre], tolerance=1e-2).log_normaliser
        except InputError:
            return -1e300

    densities = np.array([log_predictive(knot) for knot in knots]) + statistic.log_stretch(knots)
    axis = statistic.log_stretch if statistic.is_scale else np.asarray
    heights = (np.interp(axis(t), axis(knots), densities) for t in (simulated, statistic.observed))
    p, error, *_ = simulated_conflict(*heights)
    return Conflict(p, error, simulated, statistic.observed)


def normal_scale_conflict(
    shape: float, scale: float, rank: int, n: float, mismatch: float, residual: float, rng: np.random.Generator
) -> Conflict:
    """For normal data with an unknown variance, whose statistic is the least-squares fit and its residual sum.

    `mismatch` is the squared distance of the fit from the prior mean; over the variance it is chi-squared(rank).
    """
    # A residual of zero comes of too few rows or of rounding, and says nothing of the spread.
    spare = n - rank if residual > 0 else 0

    def log_predictive(mismatch: Values, residual: Values, log_variance: Values) -> Values:
        """The evidence over the maximised likelihood. The two sums are in units of the variance."""
        rest = mismatch + 2 * scale * np.exp(-log_variance)
        narrowness = n / 2 * np.log1p(rest / residual) if spare else 0
        return -narrowness - (shape + (0 if spare else rank / 2)) * (log_variance + np.log(rest + residual))

    with np.errstate(all="ignore"):
        # In logs, since a gamma draw of small shape underflows.
        log_gamma = np.log(rng.gamma(shape + 1, size=SIMULATIONS)) - rng.exponential(size=SIMULATIONS) / shape
        fits, residuals = (2 * rng.gamma(df / 2, size=SIMULATIONS) for df in (rank, spare))
        simulated = log_predictive(fits, residuals, np.log(scale) - log_gamma)
        return simulated_conflict(simulated, log_predictive(mismatch, residual, 0.0))
