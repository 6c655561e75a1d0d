"""The base classes of models whose likelihood has the form rate^a(y) × exp(−rate × b(y)).

The parameter is that rate, with a gamma prior, or its reciprocal, with an inverse gamma prior. Either way an update
adds the total of a(y) to the prior's shape, and the total of b(y) to its rate or scale. For exponential lifetimes,
a(y) counts events and b(y) is the time at risk.
"""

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
    """What the two priors share. Unless a subclass says otherwise, a row's b(y) is gamma distributed."""

    # The name of the hyperparameter beside `shape`: "rate" for a gamma prior, and "scale" for an inverse gamma one.
    rate_key: ClassVar[str]
    is_inverse: ClassVar[bool]

    shape: float = hyper(NONNEGATIVE)

    @abstractmethod
    def _terms(self, rows: Rows) -> tuple[Values, Values, Values]:
        """Return for each row a(y), b(y), and the log of the likelihood's factor that is free of the parameter."""

    @property
    def _shape_per_row(self) -> float:
        """The shape of the gamma distribution of one row's b(y), which is what the row adds to the prior's shape."""
        return 1.0

    @property
    def law(self) -> GammaLaw:
        return GammaLaw(self.shape, getattr(self, self.rate_key), inverted=self.is_inverse)

    def _totals(self, rows: Rows) -> tuple[float, float, float]:
        """Return the total of each of the `_terms`."""
        a, b, log_factor = self._terms(rows)
        return rows.total(a), rows.total(b), rows.total(log_factor)

    def _with_law(self, shape: float, rate: float) -> Self:
        return self.changed(shape=shape, **{self.rate_key: rate})

    def improper_because(self) -> str | None:
        return self.law.improper_because()

    def log_kernel(self, params: Params) -> Values:
        return self.law.log_kernel(params[self.parameter.name])

    def log_normaliser(self) -> float:
        return self.law.log_normaliser()

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        a, b, log_factor = self._totals(rows)
        return self._with_law(self.shape + a, self.law.rate + b), log_factor

    def _distribution(self) -> Distribution:
        return self.law.distribution()

    def mode(self) -> Point:
        return self.law.mode(self.parameter.name)

    def _estimate(self, rows: Rows) -> Point:
        a, b, _ = self._totals(rows)
        numerator = b if self.is_inverse else a
        denominator = a if self.is_inverse else b
        if denominator == 0:
            return Point({}, f"no ML estimate: the likelihood never falls as {self.parameter.name} grows")
        return Point({self.parameter.name: numerator / denominator})

    def _tempered(self, strength: float) -> Self:
        return self._with_law(strength * self.shape, strength * self.law.rate)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {self.parameter.name: self.shape / self._shape_per_row}

    def statistic(self, rows: Rows) -> Statistic:
        """Return the total of b(y). Under censoring it is judged given the number of events.

        If every row is censored, the statistic is instead the number of events in that much time, which is zero.
        """
        a, b, _ = self._totals(rows)
        if a == 0:
            return Statistic(0, stats.poisson, lambda theta: {"mu": b * self.law.as_rate(theta)})
        return Statistic(b, stats.gamma, lambda theta: {"a": a, "scale": 1 / self.law.as_rate(theta)}, is_scale=True)

    def statistic_predictive(self, rows: Rows) -> Distribution:
        a, b, _ = self._totals(rows)
        if a == 0:
            return self._events_in(b)
        return stats.betaprime(a, self.shape, scale=self.law.rate)

    def _events_in(self, exposure: Values) -> Distribution:
        """Return the predictive distribution of a Poisson count over this exposure."""
        return stats.nbinom(self.shape, self.law.rate / (self.law.rate + exposure))

    def _solve_shape(self, mean: float, shape: float) -> dict[str, float]:
        """Return the hyperparameters of the prior that has this mean and shape."""
        rate = mean * (shape - 1) if self.is_inverse else shape / mean
        return {"shape": shape, self.rate_key: rate}

    def _solve_weight(self, mean: float, n: float) -> dict[str, float]:
        return self._solve_shape(mean, n * self._shape_per_row)

    def _solve_sd(self, mean: float, sd: float) -> dict[str, float]:
        shape = (mean / sd) ** 2
        if self.is_inverse:
            shape += 2
        return self._solve_shape(mean, shape)

    @classmethod
    def _solve_interval(cls, lower: float, upper: float, tail: float) -> dict[str, Any]:
        law = GammaLaw.from_interval(lower, upper, tail, inverted=cls.is_inverse)
        return {"shape": law.shape, cls.rate_key: law.rate}


@immutable
class GammaPrior(GammaFamily):
    """A Gamma(shape, rate) prior on the likelihood's rate."""

    rate_key = "rate"
    is_inverse = False
    reference_keys: ClassVar = {"shape": 0.0, "rate": 0.0}

    rate: float = hyper(NONNEGATIVE)


@immutable
class InverseGammaPrior(GammaFamily):
    """An InverseGamma(shape, scale) prior on the reciprocal of the likelihood's rate."""

    rate_key = "scale"
    is_inverse = True
    reference_keys: ClassVar = {"shape": 0.0, "scale": 0.0}

    # A flat prior has shape −1.
    shape: float = hyper(REAL)
    scale: float = hyper(NONNEGATIVE)
