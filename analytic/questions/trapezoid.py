"""A contrast of two betas or two gammas, by the trapezoid rule on the logit or log scale.

A plan needs thousands of contrasts. Where both posteriors are bell-shaped, this gives each for a small part of the
cost of the general quadrature; where it cannot vouch for its answer, it leaves the contrast to that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.combined import DIFFERENCE, Operation

# In sds. Every third node makes a coarser rule, and the three such rules show the error.
_STEP = 0.25
_SCORES = _STEP * np.arange(-37, 38)
_TOLERANCE = 3e-8


@dataclass(frozen=True)
class Beta:
    a: float
    b: float

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        sd = np.sqrt(1 / self.a + 1 / self.b)
        s = np.log(self.a / self.b) + sd * _SCORES
        heights = self.a * special.log_expit(s) + self.b * special.log_expit(-s) - special.betaln(self.a, self.b)
        return special.expit(s), _STEP * sd * np.exp(heights)

    def cdf(self, x: Array) -> Array:
        return special.betainc(self.a, self.b, x.clip(0, 1))


@dataclass(frozen=True)
class Gamma:
    # The shape and the rate.
    a: float
    b: float

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        sd = self.a**-0.5
        s = np.log(self.a) + sd * _SCORES
        return np.exp(s) / self.b, _STEP * sd * np.exp(self.a * s - np.exp(s) - special.gammaln(self.a))

    def cdf(self, x: Array) -> Array:
        return special.gammainc(self.a, self.b * np.maximum(x, 0))


def _sum(weights: Array, values: Array) -> float | None:
    coarse = 3 * (weights * values).reshape(-1, 3).sum(axis=0)
    found = coarse.sum() / 3
    return float(found) if np.abs(coarse - found).max() + abs(1 - weights.sum()) < _TOLERANCE else None


class QuickContrast(NamedTuple):
    x: Beta | Gamma
    y: Beta | Gamma
    operation: Operation
    general: Callable[[], Distribution]

    def _below(self, d: float) -> float | None:
        """Only a sum over the narrower of the two is smooth enough."""
        x, y = self.x, self.y
        if min(x.a, x.b, y.a, y.b) <= 0 or (d <= 0 and self.operation is not DIFFERENCE):
            return None
        if (below := _sum(y.rule[1], x.cdf(self.operation.x_at(d, y.rule[0])))) is not None:
            return below
        return _sum(x.rule[1], 1 - y.cdf(self.operation.y_at(d, x.rule[0])))

    def cdf(self, d: float) -> float:
        below = self._below(d)
        return float(self.general().cdf(d)) if below is None else below

    def sf(self, d: float) -> float:
        below = self._below(d)
        return float(self.general().sf(d)) if below is None else 1 - below
