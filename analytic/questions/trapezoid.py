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

# The spacing of the nodes, in sds of the normal approximation at the mode.
_STEP = 0.25
# The nodes' distances from the mode, in those sds. Their number is a multiple of three.
_OFFSETS = _STEP * np.arange(-37, 38)
# The most that the error estimate may be.
_TOLERANCE = 3e-8


@dataclass(frozen=True)
class Beta:
    """A beta distribution, without the cost of freezing one of SciPy's."""

    alpha: float
    beta: float

    @property
    def is_proper(self) -> bool:
        return self.alpha > 0 and self.beta > 0

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Nodes that are evenly spaced in the logit, and their weights."""
        sd = np.sqrt(1 / self.alpha + 1 / self.beta)
        logits = np.log(self.alpha / self.beta) + sd * _OFFSETS
        log_kernel = self.alpha * special.log_expit(logits) + self.beta * special.log_expit(-logits)
        log_density = log_kernel - special.betaln(self.alpha, self.beta)
        return special.expit(logits), _STEP * sd * np.exp(log_density)

    def cdf(self, x: Array) -> Array:
        return special.betainc(self.alpha, self.beta, x.clip(0, 1))


@dataclass(frozen=True)
class Gamma:
    """A gamma distribution, without the cost of freezing one of SciPy's."""

    shape: float
    rate: float

    @property
    def is_proper(self) -> bool:
        return self.shape > 0 and self.rate > 0

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Nodes that are evenly spaced in the log, and their weights."""
        sd = self.shape**-0.5
        # These are the logs of rate × x, which has a unit rate.
        logs = np.log(self.shape) + sd * _OFFSETS
        log_density = self.shape * logs - np.exp(logs) - special.gammaln(self.shape)
        return np.exp(logs) / self.rate, _STEP * sd * np.exp(log_density)

    def cdf(self, x: Array) -> Array:
        return special.gammainc(self.shape, self.rate * np.maximum(x, 0))


def _checked_sum(weights: Array, values: Array) -> float | None:
    """Return the rule's weighted sum, or None if its error may be too large.

    Every third node makes a coarser rule. The error is estimated from how far the three such rules are from the fine
    one, and from the mass that the weights miss.
    """
    coarse_sums = 3 * (weights * values).reshape(-1, 3).sum(axis=0)
    fine_sum = coarse_sums.sum() / 3
    error = np.abs(coarse_sums - fine_sum).max() + abs(1 - weights.sum())
    return float(fine_sum) if error < _TOLERANCE else None


class QuickContrast(NamedTuple):
    """The two tails of d = `operation.combine(x, y)`, for independent x and y."""

    x: Beta | Gamma
    y: Beta | Gamma
    operation: Operation
    # Builds the same distribution by the general quadrature.
    general: Callable[[], Distribution]

    def _trapezoid_cdf(self, d: float) -> float | None:
        """Return the probability below d, or None if the trapezoid rule cannot give it."""
        if not (self.x.is_proper and self.y.is_proper):
            return None
        if d <= 0 and self.operation is not DIFFERENCE:
            return None
        # Only a sum over the narrower of the two is smooth enough, so each is tried in turn.
        y_nodes, y_weights = self.y.rule
        probability = _checked_sum(y_weights, self.x.cdf(self.operation.x_at(d, y_nodes)))
        if probability is not None:
            return probability
        x_nodes, x_weights = self.x.rule
        return _checked_sum(x_weights, 1 - self.y.cdf(self.operation.y_at(d, x_nodes)))

    def cdf(self, d: float) -> float:
        probability = self._trapezoid_cdf(d)
        return float(self.general().cdf(d)) if probability is None else probability

    def sf(self, d: float) -> float:
        probability = self._trapezoid_cdf(d)
        return float(self.general().sf(d)) if probability is None else 1 - probability
