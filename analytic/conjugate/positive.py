"""Models of gamma, inverse gamma and Pareto data, each with one known constant and a gamma prior on the other.

Each likelihood has the form rate^a(y) × exp(−rate × b(y)), and `_terms` gives a(y), b(y) and the log of what is left.
"""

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
    """Gamma data `y` of known shape, with a gamma prior on their `rate`.

    Parameters
    ----------
    shape, rate : float
        The prior's shape and rate.
    data_shape : float
        The known shape of the data.

    Examples
    --------
    Each row adds `data_shape` to the shape, and y to the rate.

    >>> import conjcheck as cc
    >>> cc.GammaGamma(shape=1, rate=1, data_shape=2).update(y=[3, 4])
    GammaGamma(shape=5.0, rate=8.0, data_shape=2.0)
    """

    name = "gamma-gamma"
    statement = "y ~ Gamma(data_shape, rate); rate ~ Gamma(shape, rate)"
    parameter = Variable("rate", Support.POSITIVE)
    roles: ClassVar = {"y": POSITIVE}

    data_shape: float = known(POSITIVE)

    @property
    def _shape_per_row(self) -> float:
        return self.data_shape

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        log_factor = (self.data_shape - 1) * np.log(rows.y) - gammaln(self.data_shape)
        return self.data_shape, rows.y, log_factor

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.gamma(self.data_shape, scale=1 / theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.betaprime(self.data_shape, self.shape, scale=self.rate)


@immutable
class GammaInverseGamma(GammaGamma):
    """Inverse gamma data `y` of known shape, with a gamma prior on their `scale`.

    That scale is the rate of 1/y, which is gamma distributed.

    Parameters
    ----------
    shape, rate : float
        The prior's shape and rate.
    data_shape : float
        The known shape of the data.

    Examples
    --------
    Each row adds `data_shape` to the shape, and 1/y to the rate.

    >>> import conjcheck as cc
    >>> cc.GammaInverseGamma(shape=1, rate=1, data_shape=2).update(y=[0.5, 0.25])
    GammaInverseGamma(shape=5.0, rate=7.0, data_shape=2.0)
    """

    name = "gamma-inverse-gamma"
    statement = "y ~ InverseGamma(data_shape, scale); scale ~ Gamma(shape, rate)"
    parameter = Variable("scale", Support.POSITIVE)

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        a, b, log_factor = super()._terms(rows.replace(y=1 / rows.y))
        log_jacobian = -2 * np.log(rows.y)
        return a, b, log_factor + log_jacobian

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.invgamma(self.data_shape, scale=theta)

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.betaprime(self.shape, self.data_shape, scale=1 / self.rate)


@immutable
class GammaPareto(GammaPrior):
    """Pareto data `y` above a known minimum, with a gamma prior on their tail `index`.

    That index is the rate of log(y / minimum), which is exponentially distributed.

    Parameters
    ----------
    shape, rate : float
        The prior's shape and rate.
    minimum : float
        The known least value of the data.

    Examples
    --------
    Each row adds 1 to the shape, and log(y / minimum) to the rate. Here that is log 2, or 0.693.

    >>> import conjcheck as cc
    >>> posterior = cc.GammaPareto(shape=1, rate=1, minimum=10).update(y=20)
    >>> posterior.shape, round(posterior.rate, 3)
    (2.0, 1.693)
    """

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
