"""Exponential and Weibull lifetimes, which may be censored on the right."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from scipy import stats
from scipy.special import xlogy

from conjcheck.analytic.conjugate.gamma import GammaFamily, GammaPrior, InverseGammaPrior
from conjcheck.analytic.core.domains import BINARY, NONNEGATIVE, POSITIVE, Values
from conjcheck.analytic.core.fields import immutable, known
from conjcheck.analytic.core.rows import Impossible, Rows
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.distributions.base import Distribution


@immutable
class ExponentialLikelihood(GammaFamily):
    roles: ClassVar = {"y": NONNEGATIVE, "event": BINARY}
    unit = "events"

    def amount(self, rows: Rows) -> float:
        return rows.total(rows["event"])

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        return rows["event"], rows.y, 0.0

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.expon(scale=1 / self.law.as_rate(theta))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.lomax(self.shape, scale=self.law.rate)


@immutable
class GammaExponential(ExponentialLikelihood, GammaPrior):
    """Waiting times, with a gamma prior on their rate."""

    name = "gamma-exponential"
    statement = "y ~ Exponential(rate), censored where event is 0; rate ~ Gamma(shape, rate)"
    parameter = Variable("rate", Support.POSITIVE)


@immutable
class InverseGammaExponential(ExponentialLikelihood, InverseGammaPrior):
    """Waiting times, with an inverse gamma prior on their mean."""

    name = "inverse-gamma-exponential"
    statement = "y ~ Exponential(mean scale), censored where event is 0; scale ~ InverseGamma(shape, scale)"
    parameter = Variable("scale", Support.POSITIVE)


@immutable
class InverseGammaWeibull(ExponentialLikelihood, InverseGammaPrior):
    """Weibull lifetimes of known shape: y to that power is exponential with mean theta."""

    name = "inverse-gamma-weibull"
    statement = "y^data_shape ~ Exponential(mean theta), censored where event is 0; theta ~ InverseGamma(shape, scale)"
    parameter = Variable("theta", Support.POSITIVE)

    data_shape: float = known(POSITIVE)

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", (rows.y == 0) & (rows["event"] == 1), "is not a possible Weibull lifetime"
        yield "y", xlogy(self.data_shape, rows.y) > 345, "is too large to raise to data_shape: use larger units"

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        k, event = self.data_shape, rows["event"]
        return event, rows.y**k, xlogy(event, k) + xlogy(event * (k - 1), rows.y)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.weibull_min(self.data_shape, scale=theta ** (1 / self.data_shape))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        k = self.data_shape
        return stats.burr12(k, self.shape, scale=self.scale ** (1 / k))
