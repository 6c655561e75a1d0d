"""Distributions that are given by a table: of quantiles if they are continuous, or of the CDF at each of a few values.

The names of both classes' fields are stored in results.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Univariate

# Past the last knot, the score rises by about this much for each factor of e in distance, as under a power law.
_TAIL_RISE = 0.5


@dataclass(frozen=True, eq=False)
class Quantiles(Univariate):
    """A distribution whose normal score Φ⁻¹(F(x)) is a monotone cubic between knots (Fritsch and Butland, 1984)."""

    # The knots, in rising order.
    values: Array
    # The normal score at each knot.
    scores: Array
    # The mean and variance, which are NaN where they are not determined.
    moments: tuple[float, float]

    may_be_undetermined = True

    @cached_property
    def _interpolant(self) -> PchipInterpolator:
        return PchipInterpolator(self.values, self.scores)

    def _score_and_slope(self, x: Values) -> tuple[Array, Array]:
        """Return the normal score at x, and its derivative."""
        x = np.asarray(x, dtype=float)
        clipped = x.clip(self.values[0], self.values[-1])
        # Outside the knots, the score sets out at the slope of the nearest interval and then grows logarithmically.
        interval_slopes = np.diff(self.scores) / np.diff(self.values)
        end_slope = np.where(x < clipped, interval_slopes[0], interval_slopes[-1])
        overshoot = np.abs(x - clipped) * end_slope / _TAIL_RISE
        score = self._interpolant(clipped) + np.sign(x - clipped) * _TAIL_RISE * np.log1p(overshoot)
        slope = np.where(overshoot > 0, end_slope / (1 + overshoot), self._interpolant(clipped, nu=1))
        return score, slope

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def logpdf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            score, slope = self._score_and_slope(x)
            return stats.norm.logpdf(score) + np.log(slope)

    def cdf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            score, _ = self._score_and_slope(x)
            return ndtr(score)

    def sf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            score, _ = self._score_and_slope(x)
            return ndtr(-score)

    def mean(self) -> float:
        return self.moments[0]

    def var(self) -> float:
        return self.moments[1]


@dataclass(frozen=True, eq=False)
class Atoms(Univariate):
    """A distribution on finitely many values."""

    # The values, in rising order.
    values: Array
    # The CDF at each value.
    levels: Array
    # The mean and variance, which are NaN where they are not determined.
    moments: tuple[float, float]

    discrete = True
    may_be_undetermined = True

    def _mass_below(self, x: Values, side: Literal["left", "right"]) -> Values:
        """Return P(X < x) if `side` is left, and P(X <= x) if it is right."""
        return np.append(0.0, self.levels)[np.searchsorted(self.values, x, side)]

    def support(self) -> tuple[float, float]:
        return self.values[0], self.values[-1]

    def logpdf(self, x: Values) -> Values:
        with np.errstate(divide="ignore"):
            return np.log(self._mass_below(x, "right") - self._mass_below(x, "left"))

    def cdf(self, x: Values) -> Values:
        return self._mass_below(x, "right")

    def sf(self, x: Values) -> Values:
        return 1 - self.cdf(x)

    def ppf(self, q: Values) -> Values:
        return self.values[np.searchsorted(self.levels[:-1], q)]

    def mean(self) -> float:
        return self.moments[0]

    def var(self) -> float:
        return self.moments[1]
