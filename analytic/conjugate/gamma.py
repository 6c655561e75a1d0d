"""Likelihoods of the form rate^a(y) × exp(−rate × b(y)), under a gamma or an inverse gamma prior."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from scipy import stats

from conjcheck.analytic.conjugate.gamma_law import GammaLaw
from conjcheck.analytic.conjugate.scalar import ScalarConjugate
from conjcheck.analytic.core.domains import NONNEGATIVE, REAL, Values
from conjcheck.analytic.core.fields import hyper, immutable
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.updating.conflict import Statistic


@immutable
class GammaFamily(ScalarConjugate):
    """Unless a subclass says otherwise, a row's b(y) is gamma distributed, with shape `_row_shape`."""

    second_key: ClassVar[str]

    shape: float = hyper(NONNEGATIVE)

    @abstractmethod
    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        """For each row a(y), b(y), and the log of the factor that is free of the parameter."""

    @property
    def _row_shape(self) -> float:
        return 1.0

    @property
    def law(self) -> GammaLaw:
        return GammaLaw(self.shape, getattr(self, self.second_key), inverted=self.second_key == "scale")

    def totals(self, rows: Rows) -> tuple[float, float, float]:
        a, b, constant = self._terms(rows)
        return rows.total(a), rows.total(b), rows.total(constant)

    def improper_because(self) -> str | None:
        return self.law.improper_because()

    def log_kernel(self, params: Params) -> Values:
        return self.law.log_kernel(params[self.parameter.name])

    def log_normaliser(self) -> float:
        return self.law.log_normaliser()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        a, b, constant = self.totals(rows)
        return self.changed(shape=self.shape + a, **{self.second_key: self.law.rate + b}), constant

    def _distribution(self) -> Distribution:
        return self.law.distribution()

    def mode(self) -> Point:
        return self.law.mode(self.parameter.name)

    def _estimate(self, rows: Rows) -> Point:
        a, b, _ = self.totals(rows)
        numerator, denominator = (b, a) if self.law.inverted else (a, b)
        if denominator == 0:
            return Point({}, f"no ML estimate: the likelihood never falls as {self.parameter.name} grows")
        return Point({self.parameter.name: numerator / denominator})

    def _tempered(self, strength: float) -> Self:
        return self.changed(shape=strength * self.shape, **{self.second_key: strength * self.law.rate})

    def weight(self, rows: Rows) -> dict[str, float]:
        return {self.parameter.name: self.shape / self._row_shape}

    def statistic(self, rows: Rows) -> Statistic:
        """The total of b(y). Under censoring it is judged given the number of events."""
        a, b, _ = self.totals(rows)
        if a == 0:
            return Statistic(0, stats.poisson, lambda theta: {"mu": b * self.law.as_rate(theta)})
        return Statistic(b, stats.gamma, lambda theta: {"a": a, "scale": 1 / self.law.as_rate(theta)}, is_scale=True)

    def statistic_predictive(self, rows: Rows) -> Distribution:
        a, b, _ = self.totals(rows)
        return self._events_in(b) if a == 0 else stats.betaprime(a, self.shape, scale=self.law.rate)

    def _events_in(self, exposure: Values) -> Distribution:
        return stats.nbinom(self.shape, self.law.rate / (self.law.rate + exposure))

    def _solve_shape(self, mean: float, shape: float) -> dict[str, float]:
        return {"shape": shape, self.second_key: mean * (shape - 1) if self.law.inverted else shape / mean}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return self._solve_shape(mean, n * self._row_shape)

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        return self._solve_shape(mean, (mean / sd) ** 2 + 2 * self.law.inverted)

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        law = GammaLaw.through(lower, upper, tail, inverted=cls.second_key == "scale")
        return {"shape": law.shape, cls.second_key: law.rate}


@immutable
class GammaPrior(GammaFamily):
    second_key = "rate"
    reference_keys: ClassVar = {"shape": 0.0, "rate": 0.0}

    rate: float = hyper(NONNEGATIVE)


@immutable
class InverseGammaPrior(GammaFamily):
    second_key = "scale"
    reference_keys: ClassVar = {"shape": 0.0, "scale": 0.0}

    # A flat prior has shape −1.
    shape: float = hyper(REAL)
    scale: float = hyper(NONNEGATIVE)
