"""Models of normal and lognormal data where both the mean and the spread are unknown.

The precision has a gamma prior or, equivalently, the variance has an inverse gamma one. Given that, the mean mu has a
normal prior that is worth `kappa` observations.
"""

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
    between_weight,
    pooled_mean,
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
    """What these models share, whichever of the precision and the variance is their parameter."""

    roles: ClassVar[Mapping[str, Domain]] = {"y": REAL}
    # The precision or the variance.
    spread: ClassVar[Variable]
    # The name of the hyperparameter beside `shape`: "rate" for a precision, and "scale" for a variance.
    rate_key: ClassVar[str]

    mean: float = hyper(REAL)
    kappa: float = hyper(NONNEGATIVE)
    shape: float = hyper(REAL)

    @property
    def law(self) -> GammaLaw:
        """The marginal distribution of the spread."""
        return GammaLaw(self.shape, getattr(self, self.rate_key), inverted=self.spread is VARIANCE)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return Variable("mu", Support.REAL), self.spread

    def _normal_values(self, rows: Rows) -> Array:
        """Return y on the scale where it is normal."""
        return rows.y

    def _with_hyperparameters(self, mean: float, kappa: float, shape: float, rate: float) -> Self:
        return self.changed(mean=mean, kappa=kappa, shape=shape, **{self.rate_key: rate})

    def improper_because(self) -> str | None:
        if self.kappa == 0:
            return "kappa is zero, so mu is flat"
        return self.law.improper_because()

    def log_kernel(self, params: Params) -> Values:
        spread = params[self.spread.name]
        # mu's density adds half a power of the precision, and its squared distance to the rate.
        rate = self.law.rate + self.kappa * (params["mu"] - self.mean) ** 2 / 2
        return GammaLaw(self.shape + 0.5, rate, self.law.inverted).log_kernel(spread)

    def log_normaliser(self) -> float:
        return self.law.log_normaliser() + (LOG_2PI - np.log(self.kappa)) / 2

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        sample_mean, within_squares = rows.centred(self._normal_values(rows))
        between_squares = between_weight(self.kappa, rows.n) * (sample_mean - self.mean) ** 2
        posterior = self._with_hyperparameters(
            mean=pooled_mean(self.mean, self.kappa, sample_mean, rows.n),
            kappa=self.kappa + rows.n,
            shape=self.shape + rows.n / 2,
            rate=self.law.rate + (within_squares + between_squares) / 2,
        )
        return posterior, -rows.n * LOG_2PI / 2

    def _student(self, variance_ratio: float) -> Distribution:
        """Return the marginal of a normal about `mean` whose variance is this multiple of the data's."""
        return stats.t(2 * self.shape, self.mean, np.sqrt(variance_ratio * self.law.rate / self.shape))

    def _marginals(self) -> Iterable[Distribution]:
        return self._student(1 / self.kappa), self.law.distribution()

    def mode(self) -> Point:
        spread = self.law.mode(self.spread.name, normals=1)
        if spread.note:  # it is on the boundary
            return spread._replace(note=f"{spread.note}, where mu has no mode")
        return Point({"mu": self.mean, **spread.values})

    def _estimate(self, rows: Rows) -> Point:
        sample_mean, squares = rows.centred(self._normal_values(rows))
        return variance_estimates(squares, rows.n, fitted=1, others={"mu": sample_mean})

    def _estimated_variables(self) -> tuple[Variable, ...]:
        return (*self.variables, *VARIANCE_ESTIMATES)

    def _sample(self, size: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
        precision = rng.gamma(self.shape, 1 / self.law.rate, size)
        mu = self.mean + rng.standard_normal(size) / np.sqrt(self.kappa * precision)
        return {"mu": mu, self.spread.name: self.law.as_rate(precision)}

    def pivots(self, params: Params) -> list[Pivot]:
        name = self.spread.name
        precision = self.law.as_rate(params[name])
        z = (params["mu"] - self.mean) * np.sqrt(self.kappa * precision)
        return [Pivot(name, self.marginals[name], params[name]), Pivot(f"mu given {name}", stats.norm, z)]

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return self._student(1 + 1 / self.kappa)

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        mu = params["mu"]
        sd = self.law.as_rate(params[self.spread.name]) ** -0.5
        return rng.normal(mu[:, None], sd[:, None], (len(mu), len(rows)))

    def _tempered(self, strength: float) -> Self:
        return self._with_hyperparameters(
            mean=self.mean, kappa=strength * self.kappa, shape=strength * self.shape, rate=strength * self.law.rate
        )

    def weight(self, rows: Rows) -> dict[str, float]:
        return {"mu": self.kappa, self.spread.name: 2 * self.shape}

    def conflict(self, rows: Rows, rng: np.random.Generator) -> Conflict:
        sample_mean, squares = rows.centred(self._normal_values(rows))
        mismatch = (sample_mean - self.mean) ** 2 / (1 / self.kappa + 1 / rows.n)
        return normal_scale_conflict(
            self.shape, self.law.rate, rank=1, n=rows.n, mismatch=mismatch, residual=squares, rng=rng
        )


@immutable
class NormalGamma(NormalGammaFamily):
    """Normal data `y`, with a normal gamma prior on their mean `mu` and their `precision`.

    Parameters
    ----------
    mean : float
        The prior mean of mu.
    kappa : float
        The number of observations that this mean is worth: given the precision, mu has kappa times that precision.
    shape, rate : float
        The shape and rate of the gamma prior on the precision.

    Examples
    --------
    The data's mean is the prior's, so the rate gains only half their sum of squares.

    >>> import conjcheck as cc
    >>> cc.NormalGamma(mean=3, kappa=1, shape=1, rate=1).update(y=[1, 5])
    NormalGamma(mean=3.0, kappa=3.0, shape=2.0, rate=5.0)
    """

    name = "normal-gamma"
    statement = (
        "y ~ Normal(mu, 1/√precision); mu ~ Normal(mean, 1/√(kappa × precision)); precision ~ Gamma(shape, rate)"
    )
    spread = PRECISION
    rate_key = "rate"
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0, "shape": -0.5, "rate": 0.0}

    rate: float = hyper(NONNEGATIVE)


@immutable
class NormalInverseGamma(NormalGammaFamily):
    """Normal data `y`, with a normal inverse gamma prior on their mean `mu` and their `variance`.

    Give either `shape` and `scale`, or `df` and `variance`.

    Parameters
    ----------
    mean : float
        The prior mean of mu.
    kappa : float
        The number of observations that this mean is worth: given the variance, mu has the variance variance / kappa.
    shape, scale : float, optional
        The shape and scale of the inverse gamma prior on the variance.
    df, variance : float, optional
        The same prior as a scaled inverse chi-squared, in place of those: shape = df / 2, scale = df × variance / 2.

    Examples
    --------
    The data's mean is the prior's, so the scale gains only half their sum of squares.

    >>> import conjcheck as cc
    >>> cc.NormalInverseGamma(mean=3, kappa=1, shape=1, scale=1).update(y=[1, 5])
    NormalInverseGamma(mean=3.0, kappa=3.0, shape=2.0, scale=5.0)
    """

    name = "normal-inverse-gamma"
    statement = "y ~ Normal(mu, √variance); mu ~ Normal(mean, √(variance/kappa)); variance ~ InverseGamma(shape, scale)"
    spread = VARIANCE
    rate_key = "scale"
    reference_keys: ClassVar = {"mean": 0.0, "kappa": 0.0, "shape": -0.5, "scale": 0.0}

    shape: float = hyper(REAL, default=None)
    scale: float = hyper(NONNEGATIVE, default=None)
    df: Any = hyper(NONNEGATIVE, default=None)
    variance: Any = hyper(NONNEGATIVE, default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        variance_keys = self.given("prior").keys() - {"mean", "kappa"}
        if variance_keys not in ({"shape", "scale"}, {"df", "variance"}):
            raise InputError("give either shape and scale, or df and variance")
        if self.df is not None:
            self._set(shape=self.df / 2, scale=self.df * self.variance / 2)

    def _with_hyperparameters(self, mean: float, kappa: float, shape: float, rate: float) -> Self:
        model = super()._with_hyperparameters(mean, kappa, shape, rate)
        if self.df is None:
            return model
        # A prior that was stated by df and variance has its posterior shown in those terms too.
        return model.changed(df=2 * shape, variance=rate / shape)


@immutable
class NormalInverseGammaLognormal(NormalInverseGamma):
    """Positive data `y` whose logarithm is normal, with a normal inverse gamma prior on its `mu` and `variance`.

    Give either `shape` and `scale`, or `df` and `variance`.

    Parameters
    ----------
    mean : float
        The prior mean of mu.
    kappa : float
        The number of observations that this mean is worth: given the variance, mu has the variance variance / kappa.
    shape, scale : float, optional
        The shape and scale of the inverse gamma prior on the variance.
    df, variance : float, optional
        The same prior as a scaled inverse chi-squared, in place of those: shape = df / 2, scale = df × variance / 2.

    Examples
    --------
    The logarithms of these data are 1 and 5.

    >>> import conjcheck as cc
    >>> from math import exp
    >>> prior = cc.NormalInverseGammaLognormal(mean=3, kappa=1, shape=1, scale=1)
    >>> posterior = prior.update(y=[exp(1), exp(5)])
    >>> round(posterior.mean, 6), round(posterior.scale, 6)
    (3.0, 5.0)
    """

    name = "normal-inverse-gamma-lognormal"
    statement = "log " + NormalInverseGamma.statement
    roles: ClassVar = {"y": POSITIVE}

    def _normal_values(self, rows: Rows) -> Array:
        return np.log(rows.y)

    def _absorb(self, rows: Rows) -> tuple[Self, float]:
        posterior, constant = super()._absorb(rows)
        log_jacobian = -rows.total(np.log(rows.y))
        return posterior, constant + log_jacobian

    def _predictive(self, new: Mapping[str, Values]) -> Distribution:
        return Exponentiated(super()._predictive(new))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        return np.exp(super().simulate(params, rows, rng))
