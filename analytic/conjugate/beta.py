"""Models with a beta prior on a probability of success. An update adds successes to `alpha`, and failures to `beta`."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import betainc, betaincc, betaln, gammaln, xlog1py, xlogy

from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import BINARY, COUNT, NONNEGATIVE, POSITIVE_COUNT, Domain, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import hyper, immutable, known
from conjcheck.analytic.core.limits import require_within
from conjcheck.analytic.core.rows import Impossible, Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.counts import BetaBinomialCount, BetaNegativeBinomialCount
from conjcheck.analytic.updating.conflict import Statistic

# The ranges that are searched for the prior that matches an interval.
_LOG_ALPHA_RANGE = (-9, 28)
_LOG_BETA_RANGE = (-200, 200)


def _log_choose(n: Values, k: Values) -> Values:
    """Return the log of the binomial coefficient."""
    return -np.log1p(n) - betaln(k + 1, n - k + 1)


def _beta_with_mean(mean: float, concentration: float) -> dict[str, float]:
    """Return the alpha and beta that have this mean, and add up to `concentration`."""
    return {"alpha": mean * concentration, "beta": concentration - mean * concentration}


@immutable
class BetaPrior(ScalarConjugate):
    """A beta prior, for any likelihood that is proportional to p^successes × (1 − p)^failures."""

    parameter = Variable("p", Support.UNIT)

    alpha: float = hyper(NONNEGATIVE)
    beta: float = hyper(NONNEGATIVE)

    @abstractmethod
    def _tally(self, rows: Rows) -> tuple[float, float, float]:
        """Return the successes, the failures, and the log of the number of ways they could have been ordered."""

    def improper_because(self) -> str | None:
        if self.alpha <= 0:
            return "alpha is zero and there is no success"
        if self.beta <= 0:
            return "beta is zero and there is no failure"
        return None

    def log_kernel(self, params: Params) -> Values:
        p = params["p"]
        return np.where((p < 0) | (p > 1), -np.inf, xlogy(self.alpha - 1, p) + xlog1py(self.beta - 1, -p))

    def log_normaliser(self) -> float:
        return betaln(self.alpha, self.beta)

    def largest_term(self) -> float:
        return abs(gammaln(self.alpha + self.beta + 1)) + super().largest_term()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        successes, failures, log_orderings = self._tally(rows)
        return self.changed(alpha=self.alpha + successes, beta=self.beta + failures), log_orderings

    def _distribution(self) -> Distribution:
        return stats.beta(self.alpha, self.beta)

    def mode(self) -> Point:
        if self.alpha > 1 and self.beta > 1:
            return Point({"p": (self.alpha - 1) / (self.alpha + self.beta - 2)})
        if self.alpha == self.beta == 1:
            return Point({}, "no mode: the density is flat")
        if self.alpha < 1 and self.beta < 1:
            return Point({}, "no single mode: the density is unbounded at both 0 and 1", unbounded=True)
        end = 1.0 if self.alpha > self.beta else 0.0
        if min(self.alpha, self.beta) < 1:
            note = f"the mode is on the boundary: the density is unbounded at {end:g}"
            return Point({"p": end}, note, unbounded=True)
        return Point({"p": end}, "the mode is on the boundary")

    def _estimate(self, rows: Rows) -> Point:
        successes, failures, _ = self._tally(rows)
        if successes + failures == 0:
            return Point({}, "no ML estimate without trials")
        return Point({"p": successes / (successes + failures)})

    def _tempered(self, strength: float) -> Self:
        return self.changed(alpha=strength * self.alpha, beta=strength * self.beta)

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return _beta_with_mean(mean, concentration=n)

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        return _beta_with_mean(mean, concentration=mean * (1 - mean) / sd**2 - 1)

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        # For any alpha, one beta gives the lower tail its mass. The outer search then matches the upper tail.
        def beta_for(alpha: float) -> float:
            def lower_tail_excess(log_beta: float) -> float:
                return betainc(alpha, np.exp(log_beta), lower) - tail

            return np.exp(brentq(lower_tail_excess, *_LOG_BETA_RANGE))

        def upper_tail_excess(log_alpha: float) -> float:
            alpha = np.exp(log_alpha)
            return betaincc(alpha, beta_for(alpha), upper) - tail

        alpha = np.exp(brentq(upper_tail_excess, *_LOG_ALPHA_RANGE))
        return {"alpha": alpha, "beta": beta_for(alpha)}


@immutable
class BetaBinomial(BetaPrior):
    """Successes `y` in a known number of `trials`, with a beta prior on their probability `p`.

    Parameters
    ----------
    alpha, beta : float
        The prior's pseudo-counts of successes and of failures.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.BetaBinomial(alpha=1, beta=1).update(y=3, trials=10)
    BetaBinomial(alpha=4.0, beta=8.0)
    """

    name = "beta-binomial"
    statement = "y ~ Binomial(trials, p); p ~ Beta(alpha, beta)"
    roles: ClassVar[Mapping[str, Domain]] = {"y": COUNT, "trials": COUNT}
    reference_keys: ClassVar = {"alpha": 0.5, "beta": 0.5}
    unit = "trials"

    # The subclass BetaBernoulli has no column of trials, so each method here takes one trial as the default.

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", rows.y > rows.columns.get("trials", 1), "successes are more than the trials"

    def _tally(self, rows: Rows) -> tuple[float, float, float]:
        trials = rows.columns.get("trials", 1.0)
        return rows.total(rows.y), rows.total(trials - rows.y), rows.total(_log_choose(trials, rows.y))

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        trials = np.asarray(design.get("trials", 1)).astype(np.int64)
        return stats.binom(trials, theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        trials = new.get("trials", 1.0)
        if np.ndim(trials):
            raise InputError("give one number of trials at a time")
        return BetaBinomialCount(trials, self.alpha, self.beta)

    def statistic(self, rows: Rows) -> Statistic:
        successes, failures, _ = self._tally(rows)
        return Statistic(successes, stats.binom, lambda p: {"n": int(successes + failures), "p": p})

    def statistic_predictive(self, rows: Rows) -> Distribution:
        successes, failures, _ = self._tally(rows)
        return BetaBinomialCount(successes + failures, self.alpha, self.beta)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"p": self.alpha + self.beta}

    def amount(self, rows: Rows) -> float:
        return rows.total(rows.columns.get("trials", 1.0))


@immutable
class BetaBernoulli(BetaBinomial):
    """Yes-or-no outcomes `y`, with a beta prior on the probability `p` of a yes.

    Parameters
    ----------
    alpha, beta : float
        The prior's pseudo-counts of successes and of failures.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.BetaBernoulli(alpha=1, beta=1).update(y=[1, 1, 0])
    BetaBernoulli(alpha=3.0, beta=2.0)
    """

    name = "beta-bernoulli"
    statement = "y ~ Bernoulli(p); p ~ Beta(alpha, beta)"
    roles: ClassVar = {"y": BINARY}


@immutable
class BetaGeometric(BetaPrior):
    """Counts `y` of the failures before a first success, with a beta prior on the probability `p` of success.

    Parameters
    ----------
    alpha, beta : float
        The prior's pseudo-counts of successes and of failures.

    Examples
    --------
    Each row adds one success.

    >>> import conjcheck as cc
    >>> cc.BetaGeometric(alpha=1, beta=1).update(y=[4, 0, 2])
    BetaGeometric(alpha=4.0, beta=7.0)
    """

    name = "beta-geometric"
    statement = "y ~ Geometric(p), counting failures; p ~ Beta(alpha, beta)"
    roles: ClassVar = {"y": COUNT}
    reference_keys: ClassVar = {"alpha": 0.0, "beta": 0.5}

    @property
    def _successes_per_row(self) -> float:
        return 1.0

    def _tally(self, rows: Rows) -> tuple[float, float, float]:
        # The last trial of a row is always a success.
        log_orderings = _log_choose(rows.y + self._successes_per_row - 1, rows.y)
        return rows.n * self._successes_per_row, rows.total(rows.y), rows.total(log_orderings)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.nbinom(self._successes_per_row, theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return BetaNegativeBinomialCount(self._successes_per_row, self.alpha, self.beta)

    def statistic(self, rows: Rows) -> Statistic:
        successes = rows.n * self._successes_per_row
        return Statistic(rows.total(rows.y), stats.nbinom, lambda p: {"n": successes, "p": p})

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return BetaNegativeBinomialCount(rows.n * self._successes_per_row, self.alpha, self.beta)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"p": self.alpha / self._successes_per_row}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        expected_trials = n * self._successes_per_row / mean
        return _beta_with_mean(mean, concentration=expected_trials)


@immutable
class BetaNegativeBinomial(BetaGeometric):
    """Counts `y` of the failures before a known number of successes, with a beta prior on the probability `p` of one.

    Parameters
    ----------
    alpha, beta : float
        The prior's pseudo-counts of successes and of failures.
    successes : int
        The known number of successes that ends each count.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.BetaNegativeBinomial(alpha=1, beta=1, successes=3).update(y=[4, 5])
    BetaNegativeBinomial(alpha=7.0, beta=10.0, successes=3.0)
    """

    name = "beta-negative-binomial"
    statement = "y ~ NegativeBinomial(successes, p), counting failures; p ~ Beta(alpha, beta)"

    successes: float = known(POSITIVE_COUNT)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("successes", self.successes)

    @property
    def _successes_per_row(self) -> float:
        return self.successes
