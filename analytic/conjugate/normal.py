"""Models of normal data where either the mean or the spread is known, and arithmetic that all normal models share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats

from conjcheck.analytic.conjugate.gamma import GammaFamily, GammaPrior, InverseGammaPrior
from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import POSITIVE, REAL, Values
from conjcheck.analytic.core.fields import hyper, immutable, known
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.updating.conflict import Statistic

LOG_2PI = np.log(2 * np.pi)
VARIANCE = Variable("variance", Support.POSITIVE)
PRECISION = Variable("precision", Support.POSITIVE)
# What `mle` reports of the spread, whichever parameter the model has.
VARIANCE_ESTIMATES = (VARIANCE, Variable("variance_unbiased", Support.POSITIVE))


def variance_estimates(squares: float, n: float, fitted: int, others: Params) -> Point:
    """Return the `others` estimates, with the ML variance and precision and the unbiased variance.

    `squares` is the residual sum of squares of n observations, after fitting `fitted` means or weights.
    """
    if squares <= 0 or n <= fitted:
        return Point(others, "no ML estimate of the spread: the data are fitted exactly")
    spreads = {"variance": squares / n, "precision": n / squares, "variance_unbiased": squares / (n - fitted)}
    return Point({**others, **spreads})


def pooled_mean(mean: Values, weight: float, other_mean: Values, other_weight: float) -> Values:
    """Return the weighted mean of two means."""
    total = weight + other_weight
    # Stepping from the heavier one keeps its digits.
    if weight > other_weight:
        return mean + (other_mean - mean) * (other_weight / total)
    return other_mean + (mean - other_mean) * (weight / total)


def between_weight(weight: float, other_weight: float) -> float:
    """Return the factor by which the squared difference of two means adds to their pooled sum of squares."""
    return weight * other_weight / (weight + other_weight)


@immutable
class NormalNormal(ScalarConjugate):
    """Normal data `y` of known sd, with a normal prior on their mean `mu`.

    Parameters
    ----------
    mean, sd : float
        The prior's mean and sd.
    noise_sd : float
        The known sd of one observation.

    Examples
    --------
    This prior is worth one observation, at zero.

    >>> import conjcheck as cc
    >>> cc.NormalNormal(mean=0, sd=1, noise_sd=1).update(y=[3, 4, 5])
    NormalNormal(mean=3.0, sd=0.5, noise_sd=1.0)
    """

    name = "normal-normal"
    statement = "y ~ Normal(mu, noise_sd); mu ~ Normal(mean, sd)"
    parameter = Variable("mu", Support.REAL)
    roles: ClassVar = {"y": REAL}
    reference_keys: ClassVar = {"mean": 0.0, "sd": np.inf}

    mean: float = hyper(REAL)
    sd: float = hyper(POSITIVE)
    noise_sd: float = known(POSITIVE)

    @property
    def _prior_observations(self) -> float:
        return (self.noise_sd / self.sd) ** 2

    def improper_because(self) -> str | None:
        return "it is flat" if self.sd == np.inf else None

    def log_kernel(self, params: Params) -> Values:
        z = (params["mu"] - self.mean) / self.sd
        return -(z**2) / 2

    def log_normaliser(self) -> float:
        return np.log(self.sd) + LOG_2PI / 2

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        sample_mean, within_squares = rows.centred(rows.y)
        prior_n = self._prior_observations
        posterior = self.changed(
            mean=pooled_mean(self.mean, prior_n, sample_mean, rows.n), sd=self.noise_sd / np.sqrt(prior_n + rows.n)
        )
        between_squares = between_weight(prior_n, rows.n) * (sample_mean - self.mean) ** 2
        chi_squared = (within_squares + between_squares) / self.noise_sd**2
        return posterior, -chi_squared / 2 - rows.n * (np.log(self.noise_sd) + LOG_2PI / 2)

    def _distribution(self) -> Distribution:
        return stats.norm(self.mean, self.sd)

    def mode(self) -> Point:
        return Point({"mu": self.mean})

    def _estimate(self, rows: Rows) -> Point:
        sample_mean, _ = rows.centred(rows.y)
        return Point({"mu": sample_mean})

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.norm(theta, self.noise_sd)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.norm(self.mean, np.hypot(self.sd, self.noise_sd))

    def statistic(self, rows: Rows) -> Statistic:
        sample_mean, _ = rows.centred(rows.y)
        return Statistic(sample_mean, stats.norm, lambda mu: {"loc": mu, "scale": self.noise_sd / np.sqrt(rows.n)})

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return stats.norm(self.mean, np.hypot(self.sd, self.noise_sd / np.sqrt(rows.n)))

    def _tempered(self, strength: float) -> Self:
        return self.changed(sd=self.sd / np.sqrt(strength))

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self._prior_observations}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return {"mean": mean, "sd": self.noise_sd / np.sqrt(n)}

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        return {"mean": mean, "sd": sd}

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        return {"mean": (lower + upper) / 2, "sd": (upper - lower) / (2 * stats.norm.isf(tail))}


@immutable
class KnownMeanLikelihood(GammaFamily):
    """The likelihood of normal data about a known mean, in which the precision is the gamma family's rate."""

    roles: ClassVar = {"y": REAL}

    # A flat prior on the sd has shape −½.
    shape: float = hyper(REAL)
    mu: float = known(REAL)

    @property
    def _shape_per_row(self) -> float:
        return 0.5

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        return 0.5, (rows.y - self.mu) ** 2 / 2, -LOG_2PI / 2

    def _estimate(self, rows: Rows) -> Point:
        return variance_estimates(rows.scatter(rows.y - self.mu), rows.n, fitted=0, others={})

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return (self.parameter, *VARIANCE_ESTIMATES)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        precision = self.law.as_rate(theta)
        return stats.norm(self.mu, precision**-0.5)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.t(2 * self.shape, self.mu, np.sqrt(self.law.rate / self.shape))


@immutable
class GammaNormal(KnownMeanLikelihood, GammaPrior):
    """Normal data `y` of known mean, with a gamma prior on their `precision`.

    Parameters
    ----------
    shape, rate : float
        The prior's shape and rate.
    mu : float
        The known mean of the data.

    Examples
    --------
    The shape gains n/2, and the rate half the sum of squares.

    >>> import conjcheck as cc
    >>> posterior = cc.GammaNormal(shape=1, rate=1, mu=0).update(y=[1, -3])
    >>> posterior.shape, posterior.rate
    (2.0, 6.0)
    """

    name = "gamma-normal"
    statement = "y ~ Normal(mu, 1/√precision); precision ~ Gamma(shape, rate)"
    parameter = PRECISION


@immutable
class InverseGammaNormal(KnownMeanLikelihood, InverseGammaPrior):
    """Normal data `y` of known mean, with an inverse gamma prior on their `variance`.

    Parameters
    ----------
    shape, scale : float
        The prior's shape and scale.
    mu : float
        The known mean of the data.

    Examples
    --------
    The shape gains n/2, and the scale half the sum of squares.

    >>> import conjcheck as cc
    >>> posterior = cc.InverseGammaNormal(shape=1, scale=1, mu=0).update(y=[1, -3])
    >>> posterior.shape, posterior.scale
    (2.0, 6.0)
    """

    name = "inverse-gamma-normal"
    statement = "y ~ Normal(mu, √variance); variance ~ InverseGamma(shape, scale)"
    parameter = VARIANCE
