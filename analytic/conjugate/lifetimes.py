"""Models of exponential and Weibull lifetimes, which may be censored on the right.

A row's `event` is 1 if its life ended at time y, and 0 if it was still going. The likelihood is then
rate^event × exp(−rate × y), which is the gamma family's form.
"""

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

# The log of 1e150, above which the square of a number overflows.
_LOG_LARGEST = 345


@immutable
class ExponentialLikelihood(GammaFamily):
    """The likelihood of exponential lifetimes, for either a gamma or an inverse gamma prior."""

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
    """Exponential waiting times `y`, with a gamma prior on their `rate`. An `event` of 0 marks one that is censored.

    Parameters
    ----------
    shape, rate : float
        The prior's shape and rate, which count as events and as time at risk.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.GammaExponential(shape=1, rate=10).update(y=[2, 3, 5], event=[1, 1, 0])
    GammaExponential(shape=3.0, rate=20.0)
    """

    name = "gamma-exponential"
    statement = "y ~ Exponential(rate), censored where event is 0; rate ~ Gamma(shape, rate)"
    parameter = Variable("rate", Support.POSITIVE)


@immutable
class InverseGammaExponential(ExponentialLikelihood, InverseGammaPrior):
    """Exponential waiting times `y`, with an inverse gamma prior on their mean, which is called `scale`.

    An `event` of 0 marks a time that is censored.

    Parameters
    ----------
    shape, scale : float
        The prior's shape and scale, which count as events and as time at risk.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.InverseGammaExponential(shape=1, scale=10).update(y=[2, 3, 5], event=[1, 1, 0])
    InverseGammaExponential(shape=3.0, scale=20.0)
    """

    name = "inverse-gamma-exponential"
    statement = "y ~ Exponential(mean scale), censored where event is 0; scale ~ InverseGamma(shape, scale)"
    parameter = Variable("scale", Support.POSITIVE)


@immutable
class InverseGammaWeibull(ExponentialLikelihood, InverseGammaPrior):
    """Weibull lifetimes `y` of known shape, with an inverse gamma prior on `theta`.

    y to the power of that shape is exponential with mean theta. An `event` of 0 marks a lifetime that is censored.

    Parameters
    ----------
    shape, scale : float
        The prior's shape and scale.
    data_shape : float
        The known shape of the Weibull distribution.

    Examples
    --------
    The shape gains the number of events, and the scale gains 3² + 4².

    >>> import conjcheck as cc
    >>> cc.InverseGammaWeibull(shape=1, scale=5, data_shape=2).update(y=[3, 4])
    InverseGammaWeibull(shape=3.0, scale=30.0, data_shape=2.0)
    """

    name = "inverse-gamma-weibull"
    statement = "y^data_shape ~ Exponential(mean theta), censored where event is 0; theta ~ InverseGamma(shape, scale)"
    parameter = Variable("theta", Support.POSITIVE)

    data_shape: float = known(POSITIVE)

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", (rows.y == 0) & (rows["event"] == 1), "is not a possible Weibull lifetime"
        log_power = xlogy(self.data_shape, rows.y)
        yield "y", log_power > _LOG_LARGEST, "is too large to raise to data_shape: use larger units"

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        event = rows["event"]
        # The derivative of y^data_shape enters a density, but not the survival probability of a censored row.
        log_jacobian = xlogy(event, self.data_shape) + xlogy(event * (self.data_shape - 1), rows.y)
        return event, rows.y**self.data_shape, log_jacobian

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.weibull_min(self.data_shape, scale=theta ** (1 / self.data_shape))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return stats.burr12(self.data_shape, self.shape, scale=self.scale ** (1 / self.data_shape))
