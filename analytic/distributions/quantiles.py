"""A distribution that is known by its quantiles, or by the masses of a few values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Univariate

# Past the last knot, the score rises by about this much for each factor of e in distance, as under a power law.
_FAR_RISE = 0.5


@dataclass(frozen=True, eq=False)
class Quantiles(Univariate):
    """The normal score Φ⁻¹(F(x)) is a monotone cubic between the knots (Fritsch and Butland, 1984)."""

    values: Array
    scores: Array
    # NaN where they are not determined.
    moments: tuple[float, float]

    may_be_undetermined = True

    @cached_property
    def _curve(self) -> PchipInterpolator:
        return PchipInterpolator(self.values, self.scores)

    def _score(self, x: Values) -> tuple[Array, Array]:
        """With its slope."""
        x = np.asarray(x, dtype=float)
        inside = x.clip(self.values[0], self.values[-1])
        first, last = (np.diff(self.scores) / np.diff(self.values))[[0, -1]]
        slope = np.where(x < inside, first, last)
        beyond = np.abs(x - inside) * slope / _FAR_RISE
        score = self._curve(inside) + np.sign(x - inside) * _FAR_RISE * np.log1p(beyond)
        return score, np.where(beyond > 0, slope / (1 + beyond), self._curve(inside, 1))

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def logpdf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            score, slope = self._score(x)
            return stats.norm.logpdf(score) + np.log(slope)

    def cdf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            return ndtr(self._score(x)[0])

    def sf(self, x: Values) -> Values:
        with np.errstate(all="ignore"):
            return ndtr(-self._score(x)[0])

    def mean(self) -> float:
        return self.moments[0]

    def var(self) -> float:
        return self.moments[1]


@dataclass(frozen=True, eq=False)
class Atoms(Univariate):
    values: Array
    # The CDF at each.
    levels: Array
    moments: tuple[float, float]

    discrete = may_be_undetermined = True

    def _level(self, x: Values, side: Any) -> Values:
        return np.append(0.0, self.levels)[np.searchsorted(self.values, x, side)]

    def support(self) -> tuple[float, float]:
        return self.values[0], self.values[-1]

    def logpdf(self, x: Values) -> Values:
        with np.errstate(divide="ignore"):
            return np.log(self._level(x, "right") - self._level(x, "left"))

    def cdf(self, x: Values) -> Values:
        return self._level(x, "right")

    def sf(self, x: Values) -> Values:
        return 1 - self.cdf(x)

    def ppf(self, q: Values) -> Values:
        return self.values[np.searchsorted(self.levels[:-1], q)]

    def mean(self) -> float:
        return self.moments[0]

    def var(self) -> float:
        return self.moments[1]
