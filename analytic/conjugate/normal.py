"""Normal data where either the mean or the spread is known."""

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
VARIANCE_ESTIMATES = (VARIANCE, Variable("variance_unbiased", Support.POSITIVE))


def variance_estimates(squares: float, n: float, fitted: int, others: Params) -> Point:
    """The ML variance and precision, and the unbiased variance, after fitting `fitted` means or weights."""
    if squares <= 0 or n <= fitted:
        return Point(others, "no ML estimate of the spread: the data are fitted exactly")
    return Point(
        {**others, "variance": squares / n, "precision": n / squares, "variance_unbiased": squares / (n - fitted)}
    )


def pooled(mean: Values, weight: float, other_mean: Values, other_weight: float) -> tuple[Values, float]:
    """The weighted mean of two means, and the weight of their squared difference."""
    total = weight + other_weight
    # Stepping from the heavier one keeps its digits.
    if weight > other_weight:
        return mean + (other_mean - mean) * (other_weight / total), weight * other_weight / total
    return other_mean + (mean - other_mean) * (weight / total), weight * other_weight / total


@immutable
class NormalNormal(ScalarConjugate):
    """Normal data of known sd."""

    name = "normal-normal"
    statement = "y ~ Normal(mu, noise_sd); mu ~ Normal(mean, sd)"
    parameter = Variable("mu", Support.REAL)
    roles: ClassVar = {"y": REAL}
    reference_keys: ClassVar = {"mean": 0.0, "sd": np.inf}

    mean: float = hyper(REAL)
    sd: float = hyper(POSITIVE)
    noise_sd: float = known(POSITIVE)

    def improper_because(self) -> str | None:
        return "it is flat" if self.sd == np.inf else None

    def log_kernel(self, params: Params) -> Values:
        return -(((params["mu"] - self.mean) / self.sd) ** 2) / 2

    def log_normaliser(self) -> float:
        return np.log(self.sd) + LOG_2PI / 2

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        centre, squares = rows.centred(rows.y)
        weight = self.weight(rows)["mu"]
        mean, tension = pooled(self.mean, weight, centre, rows.n)
        misfit = (squares + tension * (centre - self.mean) ** 2) / self.noise_sd**2
        constant = -misfit / 2 - rows.n * (np.log(self.noise_sd) + LOG_2PI / 2)
        return self.changed(mean=mean, sd=self.noise_sd / np.sqrt(weight + rows.n)), constant

    def _distribution(self) -> Distribution:
        return stats.norm(self.mean, self.sd)

    def mode(self) -> Point:
        return Point({"mu": self.mean})

    def _estimate(self, rows: Rows) -> Point:
        return Point({"mu": rows.centred(rows.y)[0]})

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.norm(theta, self.noise_sd)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.norm(self.mean, np.hypot(self.sd, self.noise_sd))

    def statistic(self, rows: Rows) -> Statistic:
        return Statistic(
            rows.centred(rows.y)[0], stats.norm, lambda mu: {"loc": mu, "scale": self.noise_sd / np.sqrt(rows.n)}
        )

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return stats.norm(self.mean, np.hypot(self.sd, self.noise_sd / np.sqrt(rows.n)))

    def _tempered(self, strength: float) -> Self:
        return self.changed(sd=self.sd / np.sqrt(strength))

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": (self.noise_sd / self.sd) ** 2}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return {"mean": mean, "sd": self.noise_sd / np.sqrt(n)}

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        return {"mean": mean, "sd": sd}

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        return {"mean": (lower + upper) / 2, "sd": (upper - lower) / (2 * stats.norm.isf(tail))}


@immutable
class KnownMeanLikelihood(GammaFamily):
    roles: ClassVar = {"y": REAL}

    # A flat prior on the sd has shape −½.
    shape: float = hyper(REAL)
    mu: float = known(REAL)

    @property
    def _row_shape(self) -> float:
        return 0.5

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        return 0.5, (rows.y - self.mu) ** 2 / 2, -LOG_2PI / 2

    def _estimate(self, rows: Rows) -> Point:
        return variance_estimates(rows.scatter(rows.y - self.mu), rows.n, 0, {})

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return (self.parameter, *VARIANCE_ESTIMATES)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.norm(self.mu, self.law.as_rate(theta) ** -0.5)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.t(2 * self.shape, self.mu, np.sqrt(self.law.rate / self.shape))


@immutable
class GammaNormal(KnownMeanLikelihood, GammaPrior):
    """Normal data of known mean, with a gamma prior on their precision."""

    name = "gamma-normal"
    statement = "y ~ Normal(mu, 1/√precision); precision ~ Gamma(shape, rate)"
    parameter = PRECISION


@immutable
class InverseGammaNormal(KnownMeanLikelihood, InverseGammaPrior):
    """Normal data of known mean, with an inverse gamma prior on their variance."""

    name = "inverse-gamma-normal"
    statement = "y ~ Normal(mu, √variance); variance ~ InverseGamma(shape, scale)"
    parameter = VARIANCE
