"""Models of Poisson counts of events over an exposure, with a gamma or an inverse gamma prior on their rate."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from scipy.special import gammaln, xlogy

from conjcheck.analytic.conjugate.gamma import GammaPrior
from conjcheck.analytic.conjugate.gamma_law import GammaLaw
from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import COUNT, NONNEGATIVE, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import carried, hyper, immutable
from conjcheck.analytic.core.rows import Impossible, Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.tabulated import Tabulated
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.updating.conflict import Statistic
from conjcheck.analytic.updating.one_parameter import OneParameter


@immutable
class PoissonLikelihood(ScalarConjugate):
    """The Poisson likelihood, which is proportional to rate^y × exp(−rate × exposure)."""

    parameter = Variable("rate", Support.POSITIVE)
    roles: ClassVar = {"y": COUNT, "exposure": NONNEGATIVE}
    unit = "units of exposure"

    def amount(self, rows: Rows) -> float:
        return rows.total(rows["exposure"])

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", (rows.y > 0) & (rows["exposure"] == 0), "events cannot happen over no exposure"

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        """Return each row's events and exposure, and the log of the likelihood's factor that is free of the rate."""
        log_factor = xlogy(rows.y, rows["exposure"]) - gammaln(rows.y + 1)
        return rows.y, rows["exposure"], log_factor

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.poisson(theta * design["exposure"])

    def _estimate(self, rows: Rows) -> Point:
        exposure = rows.total(rows["exposure"])
        if exposure == 0:
            return Point({}, "no ML estimate: no exposure")
        return Point({"rate": rows.total(rows.y) / exposure})

    def statistic(self, rows: Rows) -> Statistic:
        exposure = rows.total(rows["exposure"])
        return Statistic(rows.total(rows.y), stats.poisson, lambda rate: {"mu": rate * exposure})


@immutable
class GammaPoisson(PoissonLikelihood, GammaPrior):
    """Poisson counts `y` over an `exposure`, which is 1 by default, with a gamma prior on their `rate`.

    Parameters
    ----------
    shape, rate : float
        The prior's shape and rate, which count as events and as exposure.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.GammaPoisson(shape=2, rate=1).update(y=[3, 5], exposure=[1, 2])
    GammaPoisson(shape=10.0, rate=4.0)
    """

    name = "gamma-poisson"
    statement = "y ~ Poisson(rate × exposure); rate ~ Gamma(shape, rate)"
    reference_keys: ClassVar = {"shape": 0.5, "rate": 0.0}

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._events_in(new["exposure"])

    def statistic_predictive(self, rows: Rows) -> Distribution:
        return self._events_in(rows.total(rows["exposure"]))

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"rate": self.rate}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return {"shape": mean * n, "rate": n}


@immutable
class InverseGammaPoisson(PoissonLikelihood):
    """Poisson counts `y` over an `exposure`, which is 1 by default, with an inverse gamma prior on their `rate`.

    The posterior is generalised inverse Gaussian, with a density proportional to rate^(p − 1) × exp(−(a × rate +
    b / rate) / 2). It is shown by those three numbers: p = events − shape, a = 2 × exposure and b = 2 × scale.

    Parameters
    ----------
    shape, scale : float
        The prior's shape and scale.

    Examples
    --------
    >>> import conjcheck as cc
    >>> cc.InverseGammaPoisson(shape=3, scale=1).update(y=[3, 5])
    InverseGammaPoisson(p=5.0, a=4.0, b=2.0)
    """

    name = "inverse-gamma-poisson"
    statement = "y ~ Poisson(rate × exposure); rate ~ InverseGamma(shape, scale)"
    reference_keys: ClassVar = {"shape": -0.5, "scale": 0.0}

    shape: float = hyper(NONNEGATIVE)
    scale: float = hyper(NONNEGATIVE)
    # An update leaves the prior's two numbers as they are, and adds to these totals.
    events: float = carried(default=0.0)
    exposure: float = carried(default=0.0)

    @classmethod
    def _with_prior(cls, density: Density, known: Mapping[str, Any]) -> OneParameter:
        # The likelihood is the same, and that model holds it without quadrature.
        return GammaPoisson._with_prior(density, known)

    @property
    def _order(self) -> float:
        """The generalised inverse Gaussian's p."""
        return self.events - self.shape

    def given(self, *kinds: str) -> dict[str, Any]:
        if "prior" in kinds and self.exposure:
            return {"p": self._order, "a": 2 * self.exposure, "b": 2 * self.scale}
        return super().given(*kinds)

    def improper_because(self) -> str | None:
        if self.scale == 0 and self._order <= 0:
            return "its scale is zero and there are too few events"
        if self.exposure == 0 and self._order >= 0:
            return "there is no exposure yet"
        return None

    def log_kernel(self, params: Params) -> Values:
        rate = params["rate"]
        kernel = xlogy(self._order - 1, rate) - self.exposure * rate
        if self.scale:
            kernel = kernel - self.scale / rate
        return np.where(rate > 0, kernel, -np.inf)

    @cached_property
    def _quadrature(self) -> Tabulated:
        # The normaliser is a Bessel function, which overflows at a few hundred events; its integral does not.
        return Tabulated(lambda rate: self.log_kernel({"rate": rate}), 0, np.inf)

    @property
    def _special_case(self) -> GammaLaw | None:
        """The inverse gamma that it reduces to without exposure, or the gamma without a scale; otherwise None."""
        if self.exposure == 0:
            return GammaLaw(self.shape, self.scale, inverted=True)
        if self.scale == 0:
            return GammaLaw(self._order, self.exposure, inverted=False)
        return None

    def log_normaliser(self) -> float:
        return self._special_case.log_normaliser() if self._special_case else self._quadrature.log_normaliser

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        events, exposure, log_factor = self._terms(rows)
        posterior = self.changed(events=self.events + rows.total(events), exposure=self.exposure + rows.total(exposure))
        return posterior, rows.total(log_factor)

    def _distribution(self) -> Distribution:
        return self._special_case.distribution() if self._special_case else self._quadrature

    def mode(self) -> Point:
        if self._special_case:
            return self._special_case.mode("rate")
        # The mode solves exposure × rate² − power × rate − scale = 0. Each branch is the form that does not cancel.
        power = self._order - 1
        discriminant_root = np.hypot(power, 2 * np.sqrt(self.exposure * self.scale))
        if power > 0:
            return Point({"rate": (power + discriminant_root) / (2 * self.exposure)})
        return Point({"rate": 2 * self.scale / (discriminant_root - power)})

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        if np.ndim(new["exposure"]):
            raise InputError("give one exposure at a time")
        return self._quadrature.compound(lambda rate: self.likelihood(rate, new))

    def weight(self, rows: Rows) -> dict[str, float]:
        return self._weight_by_quartiles(GammaPoisson.reference(), rows)

    def _tempered(self, strength: float) -> Self:
        return self.changed(
            shape=strength * self.shape,
            scale=strength * self.scale,
            events=strength * self.events,
            exposure=strength * self.exposure,
        )

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        law = GammaLaw.from_interval(lower, upper, tail, inverted=True)
        return {"shape": law.shape, "scale": law.rate}
