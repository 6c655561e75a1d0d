"""Gamma, inverse gamma and Pareto data, each with one known constant and a gamma prior on the other."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np
from scipy import stats
from scipy.special import gammaln

from conjcheck.analytic.conjugate.gamma import GammaPrior
from conjcheck.analytic.core.domains import POSITIVE, Values
from conjcheck.analytic.core.fields import immutable, known
from conjcheck.analytic.core.rows import Impossible, Rows
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.exponentiated import Exponentiated


@immutable
class GammaGamma(GammaPrior):
    """Gamma data of known shape."""

    name = "gamma-gamma"
    statement = "y ~ Gamma(data_shape, rate); rate ~ Gamma(shape, rate)"
    parameter = Variable("rate", Support.POSITIVE)
    roles: ClassVar = {"y": POSITIVE}

    data_shape: float = known(POSITIVE)

    @property
    def _row_shape(self) -> float:
        return self.data_shape

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        return self.data_shape, rows.y, (self.data_shape - 1) * np.log(rows.y) - gammaln(self.data_shape)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.gamma(self.data_shape, scale=1 / theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.betaprime(self.data_shape, self.shape, scale=self.rate)


@immutable
class GammaInverseGamma(GammaGamma):
    """Inverse gamma data of known shape: 1/y is gamma, with their scale for its rate."""

    name = "gamma-inverse-gamma"
    statement = "y ~ InverseGamma(data_shape, scale); scale ~ Gamma(shape, rate)"
    parameter = Variable("scale", Support.POSITIVE)

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        a, b, constant = super()._terms(rows.replace(y=1 / rows.y))
        return a, b, constant - 2 * np.log(rows.y)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.invgamma(self.data_shape, scale=theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.betaprime(self.shape, self.data_shape, scale=1 / self.rate)


@immutable
class GammaPareto(GammaPrior):
    """Pareto data above a known minimum: log(y / minimum) is exponential, with their index for its rate."""

    name = "gamma-pareto"
    statement = "y ~ Pareto(index, minimum); index ~ Gamma(shape, rate)"
    parameter = Variable("index", Support.POSITIVE)
    roles: ClassVar = {"y": POSITIVE}

    minimum: float = known(POSITIVE)

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", rows.y < self.minimum, f"is below the minimum, {self.minimum:g}"

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        return 1.0, np.log(rows.y / self.minimum), -np.log(rows.y)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.pareto(theta, scale=self.minimum)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return Exponentiated(stats.lomax(self.shape, loc=np.log(self.minimum), scale=self.rate))
