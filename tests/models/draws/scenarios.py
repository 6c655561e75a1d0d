"""Simulated chains, right and wrong, with a known posterior."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import signal, special, stats

import conjcheck as cc

CHAINS, DRAWS = 4, 2500


type Draws = dict[str, np.ndarray]


class Scenario(NamedTuple):
    posterior: Any
    draws: Callable[[Generator], Draws]
    is_correct: bool
    runs: int = 300


def chains(rng: Generator, *shape: int, lag_one: float = 0.45, length: int = DRAWS) -> np.ndarray:
    """Stationary standard normal AR(1) chains."""
    noise = rng.standard_normal((CHAINS, length, *shape))
    noise[:, 1:] *= np.sqrt(1 - lag_one**2)
    return signal.lfilter([1], [1, -lag_one], noise, axis=1)


def through(distribution: Any, z: np.ndarray) -> np.ndarray:
    return distribution.ppf(special.ndtr(z))


RATE = cc.GammaPoisson(shape=198, rate=281)
MEAN = cc.NormalNormal(mean=3, sd=2, noise_sd=1)
NO_VARIANCE = cc.InverseGammaExponential(shape=1.5, scale=2)
PAIR = cc.MvNormalMvNormal(mean=[1, 1], cov=[[1, 0.3], [0.3, 1]], noise_cov=1)
FUNNEL = cc.NormalInverseGamma(mean=5, kappa=21, shape=12, scale=30)
WIDE = cc.MvNormalMvNormal(mean=np.arange(1.0, 51), cov=0.5 + 0.5 * np.eye(50), noise_cov=1)


def normal(rng: Generator, lag_one: float = 0.45, shift: float = 0, stretch: float = 1, length: int = DRAWS) -> Draws:
    return {"mu": 3 + 2 * (stretch * chains(rng, lag_one=lag_one, length=length) + shift)}


def _rate(rng: Generator, shift: float = 0, stretch: float = 1) -> Draws:
    exact = RATE.marginal("rate")
    draws = through(exact, chains(rng))
    return {"rate": exact.mean() + stretch * (draws - exact.mean()) + shift * exact.std()}


def _without_tails(rng: Generator) -> Draws:
    return {"rate": RATE.marginal("rate").ppf(0.02 + 0.96 * special.ndtr(chains(rng)))}


def _wrong_shape(rng: Generator) -> Draws:
    """A fourth Legendre polynomial between the 5% points leaves the tails and the first three moments exact."""
    z, edge = np.linspace(-8, 8, 16001), stats.norm.isf(0.05)
    density = stats.norm.pdf(z) - 0.1 * special.eval_legendre(4, z / edge) * (np.abs(z) < edge)
    cdf = (np.cumsum(density) - density / 2) / density.sum()
    return {"mu": 3 + 2 * np.interp(special.ndtr(chains(rng)), cdf, z)}


def _normal(posterior: Any, cov: Any) -> Callable[[Generator], Draws]:
    root = np.linalg.cholesky(cov)
    return lambda rng: {"mu": posterior.mean + chains(rng, len(root)) @ root.T}


def _independent_mean_and_variance(rng: Generator) -> Draws:
    return {name: through(FUNNEL.marginal(name), chains(rng)) for name in ("mu", "variance")}


SCENARIOS = {
    "correct, normal, 4 × 1,000": Scenario(MEAN, lambda rng: normal(rng, length=1000), True, 45_000),
    "correct, gamma": Scenario(RATE, _rate, True, 1000),
    "correct, autocorrelation 0.9": Scenario(MEAN, lambda rng: normal(rng, 0.9), True, 1500),
    "correct, autocorrelation −0.9": Scenario(MEAN, lambda rng: normal(rng, -0.9), True, 1500),
    "correct, no finite variance": Scenario(
        NO_VARIANCE, lambda rng: {"scale": through(NO_VARIANCE.marginal("scale"), chains(rng))}, True, 1000
    ),
    "correct, 50 parameters": Scenario(WIDE, _normal(WIDE, WIDE.cov), True, 50),
    "mean off by 0.15 sd": Scenario(RATE, lambda rng: _rate(rng, shift=0.15), False),
    "sd 10% too large": Scenario(RATE, lambda rng: _rate(rng, stretch=1.1), False),
    "sd 10% too small": Scenario(RATE, lambda rng: _rate(rng, stretch=0.9), False),
    "outer 2% of each tail missing": Scenario(RATE, _without_tails, False),
    "correlation 0.45 for 0.3": Scenario(PAIR, _normal(PAIR, [[1, 0.45], [0.45, 1]]), False),
    "right moments and tails, wrong shape": Scenario(MEAN, _wrong_shape, False),
    "right marginals and correlation, wrong dependence": Scenario(FUNNEL, _independent_mean_and_variance, False),
}
