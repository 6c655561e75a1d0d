"""Counts of events over an exposure."""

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
    parameter = Variable("rate", Support.POSITIVE)
    roles: ClassVar = {"y": COUNT, "exposure": NONNEGATIVE}
    unit = "units of exposure"

    def amount(self, rows: Rows) -> float:
        return rows.total(rows["exposure"])

    def impossible(self, rows: Rows) -> Iterable[Impossible]:
        yield "y", (rows.y > 0) & (rows["exposure"] == 0), "events cannot happen over no exposure"

    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        return rows.y, rows["exposure"], xlogy(rows.y, rows["exposure"]) - gammaln(rows.y + 1)

    def likelihood(self, theta: Values, design: Mapping[str, Values]) -> Distribution:
        return stats.poisson(theta * design["exposure"])

    def _estimate(self, rows: Rows) -> Point:
        exposure = rows.total(rows["exposure"])
        return Point({"rate": rows.total(rows.y) / exposure}) if exposure else Point({}, "no ML estimate: no exposure")

    def statistic(self, rows: Rows) -> Statistic:
        exposure = rows.total(rows["exposure"])
        return Statistic(rows.total(rows.y), stats.poisson, lambda rate: {"mu": rate * exposure})


@immutable
class GammaPoisson(PoissonLikelihood, GammaPrior):
    """Counts of events, with a gamma prior on their rate."""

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
    """Counts of events, with an inverse gamma prior on their rate. The posterior is generalised inverse Gaussian."""

    name = "inverse-gamma-poisson"
    statement = "y ~ Poisson(rate × exposure); rate ~ InverseGamma(shape, scale)"
    reference_keys: ClassVar = {"shape": -0.5, "scale": 0.0}

    shape: float = hyper(NONNEGATIVE)
    scale: float = hyper(NONNEGATIVE)
    events: float = carried(default=0.0)
    exposure: float = carried(default=0.0)

    @classmethod
    def _with_prior(cls, density: Density, known: Mapping[str, Any]) -> OneParameter:
        return GammaPoisson._with_prior(density, known)

    @property
    def _order(self) -> float:
        return self.events - self.shape

    def given(self, *kinds: str) -> dict[str, Any]:
        if "prior" in kinds and self.exposure:
            return {"p": self._order, "a": 2 * self.exposure, "b": 2 * self.scale}
        return super().given(*kinds)

    def improper_because(self) -> str | None:
        if self.scale == 0 and self._order <= 0:
            return "its scale is zero and there are too few events"
        return "there is no exposure yet" if self.exposure == 0 and self._order >= 0 else None

    def log_kernel(self, params: Params) -> Values:
        rate = params["rate"]
        kernel = xlogy(self._order - 1, rate) - self.exposure * rate - (self.scale / rate if self.scale else 0)
        return np.where(rate > 0, kernel, -np.inf)

    @cached_property
    def _table(self) -> Tabulated:
        # The normaliser is a Bessel function, which overflows at a few hundred events; its integral does not.
        return Tabulated(lambda rate: self.log_kernel({"rate": rate}), 0, np.inf)

    @property
    def _limit(self) -> GammaLaw | None:
        if self.exposure == 0:
            return GammaLaw(self.shape, self.scale, inverted=True)
        return GammaLaw(self._order, self.exposure, inverted=False) if self.scale == 0 else None

    def log_normaliser(self) -> float:
        return self._limit.log_normaliser() if self._limit else self._table.log_normaliser

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        events, exposure, constant = (rows.total(term) for term in self._terms(rows))
        return self.changed(events=self.events + events, exposure=self.exposure + exposure), constant

    def _distribution(self) -> Distribution:
        return self._limit.distribution() if self._limit else self._table

    def mode(self) -> Point:
        if self._limit:
            return self._limit.mode("rate")
        power = self._order - 1
        root = np.hypot(power, 2 * np.sqrt(self.exposure * self.scale))
        return Point({"rate": (power + root) / (2 * self.exposure) if power > 0 else 2 * self.scale / (root - power)})

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        if np.ndim(new["exposure"]):
            raise InputError("give one exposure at a time")
        return self._table.compound(lambda rate: self.likelihood(rate, new))

    def weight(self, rows: Rows) -> dict[str, float]:
        return self._weight_by_quartiles(GammaPoisson.reference(), rows)

    def _tempered(self, strength: float) -> Self:
        return self.changed(**{key: strength * getattr(self, key) for key in ("shape", "scale", "events", "exposure")})

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        law = GammaLaw.through(lower, upper, tail, inverted=True)
        return {"shape": law.shape, "scale": law.rate}
