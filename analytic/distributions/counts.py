"""Counts mixed over a beta or Dirichlet. SciPy sums their CDFs from zero at every point, and cannot draw one."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import Univariate
from conjcheck.analytic.distributions.tabulated import Tabulated

_LONGEST_SUM = 2_000_000


class _BetaMixedCount(Univariate):
    discrete = True

    def __init__(self, n: float, alpha: float, beta: float) -> None:
        self.n, self.alpha, self.beta = n, alpha, beta

    def ppf(self, q: Values) -> Values:
        return np.floor(super().ppf(q))

    def _expectation(self, of: Any, k: Values, turn: Values) -> Values:
        """E[of(k, p)] over the beta, by quadrature, for sums too long to add. `of` is steepest at p = `turn`."""
        beta = stats.beta(self.alpha, self.beta)

        def one(at: float, steepest: float) -> float:
            # Over the beta's own probability scale the integrand is bounded, whatever alpha and beta are.
            table = Tabulated(lambda u: np.log(of(at, beta.ppf(u)) + 1e-300), 0, 1, [beta.cdf(steepest)])
            return min(np.exp(table.log_normaliser), 1.0)

        return np.vectorize(one, otypes=[float])(k, turn)[()]


class BetaBinomial(_BetaMixedCount):
    def support(self) -> tuple[float, float]:
        return 0, self.n

    def logpdf(self, x: Values) -> Values:
        return stats.betabinom.logpmf(x, self.n, self.alpha, self.beta)

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        masses = self.pdf(np.arange(self.n + 1))
        masses /= masses.sum()
        return np.r_[0, np.cumsum(masses)[:-1], 1], np.r_[1, np.cumsum(masses[::-1])[-2::-1], 0]

    def _tail(self, x: Values, side: int) -> Values:
        k = np.clip(np.floor(x), -1, self.n)
        if self.n <= _LONGEST_SUM:
            return self._tails[side][k.astype(int) + 1]
        tail = (stats.binom.cdf, stats.binom.sf)[side]
        return self._expectation(lambda at, p: tail(at, self.n, p), k, k / self.n)

    def cdf(self, x: Values) -> Values:
        return self._tail(x, 0)

    def sf(self, x: Values) -> Values:
        return self._tail(x, 1)

    def mean(self) -> float:
        return self.n * self.alpha / (self.alpha + self.beta)

    def var(self) -> float:
        size = self.alpha + self.beta
        return self.mean() * self.beta / size * (size + self.n) / (size + 1)

    def ppf(self, q: Values) -> Values:
        return np.maximum(np.searchsorted(self._tails[0], q) - 1.0, 0) if self.n <= _LONGEST_SUM else super().ppf(q)

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        return rng.binomial(int(self.n), rng.beta(self.alpha, self.beta, size))


class BetaNegativeBinomial(_BetaMixedCount):
    """Failures before the n-th success."""

    def support(self) -> tuple[float, float]:
        return 0, np.inf

    def logpdf(self, x: Values) -> Values:
        return stats.betanbinom.logpmf(x, self.n, self.alpha, self.beta)

    def sf(self, x: Values) -> Values:
        k = np.clip(np.floor(x), -1, 1e300)
        if self.n > _LONGEST_SUM:
            return self._expectation(lambda at, p: stats.nbinom.sf(at, self.n, p), k, self.n / (self.n + k + 1))
        # More than k failures: the (k + 1)-th failure comes after fewer than n successes.
        failures, successes = np.maximum(k, 0)[..., None] + 1, np.arange(self.n)
        ways = -np.log(failures + successes) - betaln(failures, successes + 1)
        chance = betaln(self.alpha + successes, self.beta + failures) - betaln(self.alpha, self.beta)
        return np.where(k < 0, 1, np.minimum(np.exp(ways + chance).sum(axis=-1), 1))[()]

    def cdf(self, x: Values) -> Values:
        return 1 - self.sf(x)

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        with np.errstate(divide="ignore", over="ignore"):
            rate = rng.gamma(self.n, size=size) * (1 / np.asarray(rng.beta(self.alpha, self.beta, size)) - 1)
        # Past 1e15 a Poisson count is its rate, as nearly as a float can say.
        return np.where(rate > 1e15, np.floor(rate), rng.poisson(np.minimum(rate, 1e15)))[()]

    def mean(self) -> float:
        return self.n * self.beta / (self.alpha - 1) if self.alpha > 1 else np.inf

    def var(self) -> float:
        n, a, b = self.n, self.alpha, self.beta
        return n * b * (n + a - 1) * (a + b - 1) / ((a - 2) * (a - 1) ** 2) if a > 2 else np.inf


class DirichletMultinomial:
    def __init__(self, n: float, alpha: Array) -> None:
        self.n, self.alpha = int(n), alpha
        frozen = stats.dirichlet_multinomial(alpha, self.n)
        self.pmf, self.logpmf = frozen.pmf, frozen.logpmf
        self.mean, self.var, self.cov = frozen.mean, frozen.var, frozen.cov

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        rng = np.random.default_rng(random_state)
        return rng.multinomial(self.n, rng.dirichlet(self.alpha, size))
