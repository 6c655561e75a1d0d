"""A beta prior on a probability of success."""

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
from conjcheck.analytic.distributions import counts
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.updating.conflict import Statistic


def _log_choose(n: Values, k: Values) -> Values:
    return -np.log1p(n) - betaln(k + 1, n - k + 1)


@immutable
class BetaPrior(ScalarConjugate):
    parameter = Variable("p", Support.UNIT)

    alpha: float = hyper(NONNEGATIVE)
    beta: float = hyper(NONNEGATIVE)

    @abstractmethod
    def _tally(self, rows: Rows) -> tuple[float, float, float]:
        """Successes, failures, and the log of the ways they could have been ordered."""

    def improper_because(self) -> str | None:
        if self.alpha <= 0:
            return "alpha is zero and there is no success"
        return "beta is zero and there is no failure" if self.beta <= 0 else None

    def log_kernel(self, params: Params) -> Values:
        p = params["p"]
        return np.where((p < 0) | (p > 1), -np.inf, xlogy(self.alpha - 1, p) + xlog1py(self.beta - 1, -p))

    def log_normaliser(self) -> float:
        return betaln(self.alpha, self.beta)

    def largest_term(self) -> float:
        return abs(gammaln(self.alpha + self.beta + 1)) + super().largest_term()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        successes, failures, log_ways = self._tally(rows)
        return self.changed(alpha=self.alpha + successes, beta=self.beta + failures), log_ways

    def _distribution(self) -> Distribution:
        return stats.beta(self.alpha, self.beta)

    def mode(self) -> Point:
        a, b = self.alpha, self.beta
        if a > 1 and b > 1:
            return Point({"p": (a - 1) / (a + b - 2)})
        if a == b == 1:
            return Point({}, "no mode: the density is flat")
        if a < 1 and b < 1:
            return Point({}, "no single mode: the density is unbounded at both 0 and 1", True)
        edge = float(a > b)
        if min(a, b) < 1:
            return Point({"p": edge}, f"the mode is on the boundary: the density is unbounded at {edge:g}", True)
        return Point({"p": edge}, "the mode is on the boundary")

    def _estimate(self, rows: Rows) -> Point:
        successes, failures, _ = self._tally(rows)
        if successes + failures == 0:
            return Point({}, "no ML estimate without trials")
        return Point({"p": successes / (successes + failures)})

    def _tempered(self, strength: float) -> Self:
        return self.changed(alpha=strength * self.alpha, beta=strength * self.beta)

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return {"alpha": mean * n, "beta": n - mean * n}

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        return BetaPrior._solve_weight(self, mean, mean * (1 - mean) / sd**2 - 1)

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        def beta_for(alpha: float) -> float:
            return np.exp(brentq(lambda log_beta: betainc(alpha, np.exp(log_beta), lower) - tail, -200, 200))

        alpha = np.exp(brentq(lambda log_a: betaincc(np.exp(log_a), beta_for(np.exp(log_a)), upper) - tail, -9, 28))
        return {"alpha": alpha, "beta": beta_for(alpha)}


@immutable
class BetaBinomial(BetaPrior):
    """Successes in a known number of trials."""

    name = "beta-binomial"
    statement = "y ~ Binomial(trials, p); p ~ Beta(alpha, beta)"
    roles: ClassVar[Mapping[str, Domain]] = {"y": COUNT, "trials": COUNT}
    reference_keys: ClassVar = {"alpha": 0.5, "beta": 0.5}
    unit = "trials"

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", rows.y > rows.columns.get("trials", 1), "successes are more than the trials"

    def _tally(self, rows: Rows) -> tuple[float, float, float]:
        trials = rows.columns.get("trials", 1.0)
        return rows.total(rows.y), rows.total(trials - rows.y), rows.total(_log_choose(trials, rows.y))

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.binom(np.asarray(design.get("trials", 1)).astype(np.int64), theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        trials = new.get("trials", 1.0)
        if np.ndim(trials):
            raise InputError("give one number of trials at a time")
        return counts.BetaBinomial(trials, self.alpha, self.beta)

    def statistic(self, rows: Rows) -> Statistic:
        successes, failures, _ = self._tally(rows)
        return Statistic(successes, stats.binom, lambda p: {"n": int(successes + failures), "p": p})

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return self._predictive({"trials": sum(self._tally(rows)[:2])})

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"p": self.alpha + self.beta}

    def amount(self, rows: Rows) -> float:
        return rows.total(rows.columns.get("trials", 1.0))


@immutable
class BetaBernoulli(BetaBinomial):
    """Yes-or-no outcomes."""

    name = "beta-bernoulli"
    statement = "y ~ Bernoulli(p); p ~ Beta(alpha, beta)"
    roles: ClassVar = {"y": BINARY}


@immutable
class BetaGeometric(BetaPrior):
    """Failures before the first success."""

    name = "beta-geometric"
    statement = "y ~ Geometric(p), counting failures; p ~ Beta(alpha, beta)"
    roles: ClassVar = {"y": COUNT}
    reference_keys: ClassVar = {"alpha": 0.0, "beta": 0.5}

    @property
    def _successes(self) -> float:
        return 1.0

    def _tally(self, rows: Rows) -> tuple[float, float, float]:
        log_ways = _log_choose(rows.y + self._successes - 1, rows.y)
        return rows.n * self._successes, rows.total(rows.y), rows.total(log_ways)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.nbinom(self._successes, theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return counts.BetaNegativeBinomial(self._successes, self.alpha, self.beta)

    def statistic(self, rows: Rows) -> Statistic:
        return Statistic(rows.total(rows.y), stats.nbinom, lambda p: {"n": rows.n * self._successes, "p": p})

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return counts.BetaNegativeBinomial(rows.n * self._successes, self.alpha, self.beta)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"p": self.alpha / self._successes}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return super()._solve_weight(mean, n * self._successes / mean)


@immutable
class BetaNegativeBinomial(BetaGeometric):
    """Failures before a known number of successes."""

    name = "beta-negative-binomial"
    statement = "y ~ NegativeBinomial(successes, p), counting failures; p ~ Beta(alpha, beta)"

    successes: float = known(POSITIVE_COUNT)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("successes", self.successes)

    @property
    def _successes(self) -> float:
        return self.successes
