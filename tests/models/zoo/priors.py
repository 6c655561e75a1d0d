"""Priors that are written twice: as PyMC takes them, and as SciPy does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats


class Prior:
    """Called with a name, it makes the PyMC variable. Otherwise it is the frozen SciPy distribution."""

    def __init__(self, frozen: Any, family: Any, **parameters: float) -> None:
        self.frozen, self.family, self.parameters = frozen, family, parameters

    def __call__(self, name: str, **options: Any) -> Any:
        return self.family(name, **self.parameters, **options)

    def dist(self, **options: Any) -> Any:
        return self.family.dist(**self.parameters, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.frozen, name)


@dataclass
class Flat:
    """A density of 1, for a truth that puts the prior in its likelihood or has none."""

    low: float = -np.inf
    high: float = np.inf

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        return np.zeros_like(x)


def normal(mean: float, sd: float) -> Prior:
    return Prior(stats.norm(mean, sd), pm.Normal, mu=mean, sigma=sd)


def half_normal(sd: float) -> Prior:
    return Prior(stats.halfnorm(scale=sd), pm.HalfNormal, sigma=sd)


def half_cauchy(scale: float) -> Prior:
    return Prior(stats.halfcauchy(scale=scale), pm.HalfCauchy, beta=scale)


def exponential(mean: float) -> Prior:
    return Prior(stats.expon(scale=mean), pm.Exponential, lam=1 / mean)


def gamma(shape: float, rate: float) -> Prior:
    return Prior(stats.gamma(shape, scale=1 / rate), pm.Gamma, alpha=shape, beta=rate)


def inverse_gamma(shape: float, scale: float) -> Prior:
    return Prior(stats.invgamma(shape, scale=scale), pm.InverseGamma, alpha=shape, beta=scale)


def log_normal_prior(median: float, sd: float) -> Prior:
    return Prior(stats.lognorm(sd, scale=median), pm.LogNormal, mu=np.log(median), sigma=sd)


def uniform(low: float, high: float) -> Prior:
    return Prior(stats.uniform(low, high - low), pm.Uniform, lower=low, upper=high)


def beta(a: float, b: float) -> Prior:
    return Prior(stats.beta(a, b), pm.Beta, alpha=a, beta=b)


def student(df: float, centre: float, scale: float) -> Prior:
    return Prior(stats.t(df, centre, scale), pm.StudentT, nu=df, mu=centre, sigma=scale)


def cauchy(centre: float, scale: float) -> Prior:
    return Prior(stats.cauchy(centre, scale), pm.Cauchy, alpha=centre, beta=scale)


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def any_scale(rng: np.random.Generator, near: float) -> Prior:
    """One of the priors that people put on a positive parameter."""
    s = near * between(rng, 0.7, 4)
    choices = half_normal(s), half_cauchy(s), exponential(s), gamma(2, 2 / s), inverse_gamma(3, 2 * s)
    return (*choices, log_normal_prior(s, 1), uniform(0, 5 * s))[rng.integers(7)]


def any_location(rng: np.random.Generator, scale: float) -> Prior:
    centre, s = scale * rng.normal(0, 0.5), scale * between(rng, 1, 4)
    return (normal(centre, s), normal(0, s), student(4, centre, s), cauchy(0, s))[rng.integers(4)]


def whole(rng: np.random.Generator, low: int, high: int) -> int:
    """PyMC refuses a NumPy integer as a shape."""
    return int(rng.integers(low, high))
