"""Counts whose probability of success is itself drawn from a beta or a Dirichlet.

SciPy has these distributions, but it sums a CDF from zero at every point, and cannot draw from the Dirichlet one.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.distributions.base import HUGE, Univariate
from conjcheck.analytic.distributions.tabulated import Tabulated

# A tail probability of more terms than this is found by quadrature.
_LONGEST_SUM = 2_000_000
# Added to a probability so that its log is finite.
_TINY = 1e-300
# Past this rate a Poisson count is its rate, as nearly as a float can say.
_LARGEST_POISSON_RATE = 1e15


class _BetaMixedCount(Univariate):
    """A count that depends on a number `n` and on a probability p ~ Beta(alpha, beta)."""

    discrete = True

    def __init__(self, n: float, alpha: float, beta: float) -> None:
        self.n = n
        self.alpha = alpha
        self.beta = beta

    def ppf(self, q: Values) -> Values:
        return np.floor(super().ppf(q))

    def _tail_by_quadrature(self, tail_given_p: Callable[..., Values], k: Values, steepest_p: Values) -> Values:
        """Return the mean over p of `tail_given_p(k, n, p)`, which changes fastest at `steepest_p`, for each k."""
        beta = stats.beta(self.alpha, self.beta)

        def tail_at(count: float, steepest: float) -> float:
            # Over the beta's own probability scale the integrand is bounded, whatever alpha and beta are.
            def log_integrand(level: Array) -> Array:
                return np.log(tail_given_p(count, self.n, beta.ppf(level)) + _TINY)

            integral = Tabulated(log_integrand, 0, 1, hints=[beta.cdf(steepest)])
            return min(np.exp(integral.log_normaliser), 1.0)

        return np.vectorize(tail_at, otypes=[float])(k, steepest_p)[()]


class BetaBinomialCount(_BetaMixedCount):
    """The beta-binomial distribution, of the successes in n trials."""

    def support(self) -> tuple[float, float]:
        return 0, self.n

    def logpdf(self, x: Values) -> Values:
        return stats.betabinom.logpmf(x, self.n, self.alpha, self.beta)

    @cached_property
    def _masses(self) -> Array:
        masses = self.pdf(np.arange(self.n + 1))
        return masses / masses.sum()

    @cached_property
    def _cdf_table(self) -> Array:
        """P(X <= k) for k from −1 to n."""
        return np.r_[0, np.cumsum(self._masses)[:-1], 1]

    @cached_property
    def _sf_table(self) -> Array:
        """P(X > k) for k from −1 to n, summed from the top so that the upper tail keeps its digits."""
        return np.r_[1, np.cumsum(self._masses[::-1])[-2::-1], 0]

    def cdf(self, x: Values) -> Values:
        k = np.clip(np.floor(x), -1, self.n)
        if self.n > _LONGEST_SUM:
            return self._tail_by_quadrature(stats.binom.cdf, k, k / self.n)
        return self._cdf_table[k.astype(int) + 1]

    def sf(self, x: Values) -> Values:
        k = np.clip(np.floor(x), -1, self.n)
        if self.n > _LONGEST_SUM:
            return self._tail_by_quadrature(stats.binom.sf, k, k / self.n)
        return self._sf_table[k.astype(int) + 1]

    def mean(self) -> float:
        return self.n * self.alpha / (self.alpha + self.beta)

    def var(self) -> float:
        concentration = self.alpha + self.beta
        return self.mean() * self.beta / concentration * (concentration + self.n) / (concentration + 1)

    def ppf(self, q: Values) -> Values:
        if self.n > _LONGEST_SUM:
            return super().ppf(q)
        return np.maximum(np.searchsorted(self._cdf_table, q) - 1.0, 0)

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        rng = np.random.default_rng(random_state)
        return rng.binomial(int(self.n), rng.beta(self.alpha, self.beta, size))


class BetaNegativeBinomialCount(_BetaMixedCount):
    """The beta negative binomial distribution, of the failures before the n-th success."""

    def support(self) -> tuple[float, float]:
        return 0, np.inf

    def logpdf(self, x: Values) -> Values:
        return stats.betanbinom.logpmf(x, self.n, self.alpha, self.beta)

    def sf(self, x: Values) -> Values:
        k = np.clip(np.floor(x), -1, HUGE)
        if self.n > _LONGEST_SUM:
            return self._tail_by_quadrature(stats.nbinom.sf, k, self.n / (self.n + k + 1))
        # There are more than k failures if the (k + 1)-th comes after fewer than n successes: a sum of n terms.
        failures = np.maximum(k, 0)[..., None] + 1
        successes = np.arange(self.n)
        log_orderings = -np.log(failures + successes) - betaln(failures, successes + 1)
        log_probability = betaln(self.alpha + successes, self.beta + failures) - betaln(self.alpha, self.beta)
        tail = np.exp(log_orderings + log_probability).sum(axis=-1)
        return np.where(k < 0, 1, np.minimum(tail, 1))[()]

    def cdf(self, x: Values) -> Values:
        return 1 - self.sf(x)

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        """Draw each negative binomial count as a Poisson count whose rate is gamma distributed."""
        rng = np.random.default_rng(random_state)
        gamma = rng.gamma(self.n, size=size)
        p = np.asarray(rng.beta(self.alpha, self.beta, size))
        with np.errstate(divide="ignore", over="ignore"):
            rate = gamma * (1 / p - 1)
        counts = rng.poisson(np.minimum(rate, _LARGEST_POISSON_RATE))
        return np.where(rate > _LARGEST_POISSON_RATE, np.floor(rate), counts)[()]

    def mean(self) -> float:
        return self.n * self.beta / (self.alpha - 1) if self.alpha > 1 else np.inf

    def var(self) -> float:
        if self.alpha <= 2:
            return np.inf
        numerator = self.n * self.beta * (self.n + self.alpha - 1) * (self.alpha + self.beta - 1)
        return numerator / ((self.alpha - 2) * (self.alpha - 1) ** 2)


class DirichletMultinomialCounts:
    """SciPy's Dirichlet-multinomial distribution, of each category's count in n trials, with `rvs` added."""

    def __init__(self, n: float, alpha: Array) -> None:
        self.n = int(n)
        self.alpha = alpha
        frozen = stats.dirichlet_multinomial(alpha, self.n)
        self.pmf = frozen.pmf
        self.logpmf = frozen.logpmf
        self.mean = frozen.mean
        self.var = frozen.var
        self.cov = frozen.cov

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        """Return draws shaped (*size, category)."""
        rng = np.random.default_rng(random_state)
        return rng.multinomial(self.n, rng.dirichlet(self.alpha, size))
