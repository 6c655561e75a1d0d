"""Normal and lognormal data where both the mean and the spread are unknown."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats

from conjcheck.analytic.conjugate.gamma_law import GammaLaw
from conjcheck.analytic.conjugate.normal import (
    LOG_2PI,
    PRECISION,
    VARIANCE,
    VARIANCE_ESTIMATES,
    pooled,
    variance_estimates,
)
from conjcheck.analytic.core.domains import NONNEGATIVE, POSITIVE, REAL, Array, Domain, Values
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import hyper, immutable
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point, Support, Variable
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.exponentiated import Exponentiated
from conjcheck.analytic.reference import Pivot
from conjcheck.analytic.updating.conflict import Conflict, normal_scale_conflict
from conjcheck.analytic.updating.model import Model


@immutable
class NormalGammaFamily(Model):
    roles: ClassVar[Mapping[str, Domain]] = {"y": REAL}
    spread: ClassVar[Variable]
    second_key: ClassVar[str]

    mean: float = hyper(REAL)
    kappa: float = hyper(NONNEGATIVE)
    shape: float = hyper(REAL)

    @property
    def law(self) -> GammaLaw:
        return GammaLaw(self.shape, getattr(self, self.second_key), inverted=self.spread is VARIANCE)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return Variable("mu", Support.REAL), self.spread

    def _normal(self, rows: Rows) -> Array:
        return rows.y

    def _moved(self, mean: float, kappa: float, shape: float, rate: float) -> Self:
        return self.changed(mean=mean, kappa=kappa, shape=shape, **{self.second_key: rate})

    def improper_because(self) -> str | None:
        return "kappa is zero, so mu is flat" if self.kappa == 0 else self.law.improper_because()

    def log_kernel(self, params: Params) -> Values:
        spread = params[self.spread.name]
        # mu's density adds half a power of the precision, and its squared distance to the rate.
        rate = self.law.rate + self.kappa * (params["mu"] - self.mean) ** 2 / 2
        return GammaLaw(self.shape + 0.5, rate, self.law.inverted).log_kernel(spread)

    def log_normaliser(self) -> float:
        return self.law.log_normaliser() + (LOG_2PI - np.log(self.kappa)) / 2

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        centre, squares = rows.centred(self._normal(rows))
        mean, tension = pooled(self.mean, self.kappa, centre, rows.n)
        rate = self.law.rate + (squares + tension * (centre - self.mean) ** 2) / 2
        return self._moved(mean, self.kappa + rows.n, self.shape + rows.n / 2, rate), -rows.n * LOG_2PI / 2

    def _student(self, variance_ratio: float) -> Distribution:
        return stats.t(2 * self.shape, self.mean, np.sqrt(variance_ratio * self.law.rate / self.shape))

    def _marginals(self) -> Iterable[Distribution]:
        return self._student(1 / self.kappa), self.law.distribution()

    def mode(self) -> Point:
        spread = self.law.mode(self.spread.name, normals=1)
        if spread.note:
            return spread._replace(note=f"{spread.note}, where mu has no mode")
        return Point({"mu": self.mean, **spread.values})

    def _estimate(self, rows: Rows) -> Point:
        centre, squares = rows.centred(self._normal(rows))
        return variance_estimates(squares, rows.n, 1, {"mu": centre})

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return (*self.variables, *VARIANCE_ESTIMATES)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        precision = rng.gamma(self.shape, 1 / self.law.rate, size)
        mu = self.mean + rng.standard_normal(size) / np.sqrt(self.kappa * precision)
        return {"mu": mu, self.spread.name: self.law.as_rate(precision)}

    def pivots(self, params: Params) -> list[Pivot]:
        name = self.spread.name
        standard = (params["mu"] - self.mean) * np.sqrt(self.kappa * self.law.as_rate(params[name]))
        return [Pivot(name, self.marginals[name], params[name]), Pivot(f"mu given {name}", stats.norm, standard)]

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._student(1 + 1 / self.kappa)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        mu, sd = params["mu"], self.law.as_rate(params[self.spread.name]) ** -0.5
        return rng.normal(mu[:, None], sd[:, None], (len(mu), len(rows)))

    def _tempered(self, strength: float) -> Self:
        return self._moved(self.mean, strength * self.kappa, strength * self.shape, strength * self.law.rate)

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self.kappa, self.spread.name: 2 * self.shape}

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        centre, squares = rows.centred(self._normal(rows))
        mismatch = (centre - self.mean) ** 2 / (1 / self.kappa + 1 / rows.n)
        return normal_scale_conflict(self.shape, self.law.rate, 1, rows.n, mismatch, squares, rng)


@immutable
class NormalGamma(NormalGammaFamily):
    """Normal data with an unknown mean and precision."""

    name = "normal-gamma"
    statement = (
        "y ~ Normal(mu, 1/√precision); mu ~ Normal(mean, 1/√(kappa × precision)); precision ~ Gamma(shape, rate)"
    )
    spread = PRECISION
    second_key = "rate"
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0, "shape": -0.5, "rate": 0.0}

    rate: float = hyper(NONNEGATIVE)


@immutable
class NormalInverseGamma(NormalGammaFamily):
    """Normal data with an unknown mean and variance. Give `shape` and `scale`, or `df` and `variance`."""

    name = "normal-inverse-gamma"
    statement = "y ~ Normal(mu, √variance); mu ~ Normal(mean, √(variance/kappa)); variance ~ InverseGamma(shape, scale)"
    spread = VARIANCE
    second_key = "scale"
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0, "shape": -0.5, "scale": 0.0}

    shape: float = hyper(REAL, default=None)
    scale: float = hyper(NONNEGATIVE, default=None)
    df: Any = hyper(NONNEGATIVE, default=None)
    variance: Any = hyper(NONNEGATIVE, default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        spelling = self.given("prior").keys() - {"mean", "kappa"}
        if spelling not in ({"shape", "scale"}, {"df", "variance"}):
            raise InputError("give either shape and scale, or df and variance")
        if self.df is not None:
            self._set(shape=self.df / 2, scale=self.df * self.variance / 2)

    def _moved(self, mean: float, kappa: float, shape: float, rate: float) -> Self:
        moved = super()._moved(mean, kappa, shape, rate)
        return moved if self.df is None else moved.changed(df=2 * shape, variance=rate / shape)


@immutable
class NormalInverseGammaLognormal(NormalInverseGamma):
    """Positive data whose logarithm is normal, with an unknown mean and variance."""

    name = "normal-inverse-gamma-lognormal"
    statement = "log " + NormalInverseGamma.statement
    roles: ClassVar = {"y": POSITIVE}

    def _normal(self, rows: Rows) -> Array:
        return np.log(rows.y)

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        posterior, constant = super()._absorb(rows)
        return posterior, constant - rows.total(np.log(rows.y))

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return Exponentiated(super()._predictive(new))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return np.exp(super().simulate(params, rows, rng))
