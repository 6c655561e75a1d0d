"""Real samplers of other kinds, on one normal model with an unknown mean and variance.

Each takes a generator and a power for the likelihood, which is 1 unless the run is to be wrong. It gives the draws
and the options of `compare`, by the name of each way to hand them over.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammainccinv, ndtri

import conjcheck as cc

Y = np.array([2.1, 4.7, 3.3, 5.9, 1.2, 3.8, 4.4, 2.9, 6.3, 3.1, 4.0, 2.4, 5.1, 3.6, 0.8, 4.9, 3.0, 4.2, 2.7, 5.5])
MEAN, KAPPA, SHAPE, SCALE = 0.0, 0.1, 2.0, 3.0
POSTERIOR = cc.NormalInverseGamma(mean=MEAN, kappa=KAPPA, shape=SHAPE, scale=SCALE).update(y=Y)
START = np.array([3.0, 0.5])

type Handed = dict[str, tuple[dict[str, np.ndarray], dict[str, Any]]]


def _log_likelihood(mu: Any, variance: Any) -> Any:
    return -len(Y) / 2 * (np.log(2 * np.pi * variance) + (Y.var() + (mu - Y.mean()) ** 2) / variance)


def _log_density(x: np.ndarray, power: Any) -> np.ndarray:
    """Of the mean and the log variance."""
    mu, log_variance = x[..., 0], x[..., 1]
    prior = -(SHAPE + 0.5) * log_variance - (SCALE + KAPPA * (mu - MEAN) ** 2 / 2) * np.exp(-log_variance)
    return prior + power * _log_likelihood(mu, np.exp(log_variance))


def _named(x: np.ndarray) -> dict[str, np.ndarray]:
    return {"mu": x[..., 0], "variance": np.exp(x[..., 1])}


def ensemble(rng: Generator, power: float = 1) -> Handed:
    import emcee

    sampler = emcee.EnsembleSampler(32, 2, _log_density, args=[power], vectorize=True)
    state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(emcee.State(START + 0.1 * rng.normal(size=(32, 2)), random_state=state), 2300)
    draws = _named(sampler.get_chain(discard=300).swapaxes(0, 1))
    return {"emcee, 32 × 2,000": (draws, {"kind": "ensemble"})}


def short_chains(rng: Generator, power: float = 1) -> Handed:
    step, nudges = 0.4, 1e-6 * np.eye(2)[:, None]

    def drift(x: np.ndarray) -> np.ndarray:
        slope = (_log_density(x + nudges, power) - _log_density(x - nudges, power)).T / 2e-6
        return x + step**2 / 2 * np.clip(slope, -10, 10)

    x, kept = START + 0.5 * rng.normal(size=(1024, 2)), []
    for _ in range(150):
        noise = rng.normal(size=x.shape)
        proposal = drift(x) + step * noise
        back = (x - drift(proposal)) / step
        odds = _log_density(proposal, power) - _log_density(x, power) + (noise**2 - back**2).sum(axis=1) / 2
        x = np.where((np.log(rng.random(len(x))) < odds)[:, None], proposal, x)
        kept.append(x)
    return {"MALA, 1,024 × 50": (_named(np.stack(kept[100:], axis=1)), {})}


def parallel_tempering(rng: Generator, power: float = 1) -> Handed:
    heats = np.array([1, 0.6, 0.3, 0.1])[:, None]
    x, kept = START + 0.5 * rng.normal(size=(len(heats), 4, 2)), []
    height = _log_density(x, power)
    for sweep in range(2800):
        proposal = x + 0.55 / np.sqrt(heats[..., None]) * rng.normal(size=x.shape)
        proposed = _log_density(proposal, power)
        moved = np.log(rng.random(height.shape)) < heats * (proposed - height)
        x, height = np.where(moved[..., None], proposal, x), np.where(moved, proposed, height)
        for i in range(sweep % 2, len(heats) - 1, 2):
            swapped = np.log(rng.random(4)) < (heats[i] - heats[i + 1]) * (height[i + 1] - height[i])
            for array in (x, height):
                array[i : i + 2, swapped] = array[i : i + 2, swapped][::-1]
        kept.append(x[0].copy())
    return {"parallel tempering, 4 × 2,500": (_named(np.stack(kept[300:], axis=1)), {})}


def nested(rng: Generator, power: float = 1) -> Handed:
    import dynesty

    def prior_transform(cube: np.ndarray) -> np.ndarray:
        variance = SCALE / gammainccinv(SHAPE, cube[1])
        return np.array([MEAN + np.sqrt(variance / KAPPA) * ndtri(cube[0]), variance])

    sampler = dynesty.NestedSampler(lambda x: power * _log_likelihood(*x), prior_transform, 2, rstate=rng)
    sampler.run_nested(print_progress=False)
    run, names = sampler.results, ("mu", "variance")
    options = {"kind": "independent", "log_weights": run.logwt, "log_evidence": (run.logz[-1], run.logzerr[-1])}
    return {
        "dynesty, weighted": (dict(zip(names, run.samples.T, strict=True)), options),
        "dynesty, resampled": (dict(zip(names, run.samples_equal(rng).T, strict=True)), {}),
    }


SAMPLERS: dict[str, Callable[..., Handed]] = {
    sampler.__name__: sampler for sampler in (ensemble, short_chains, parallel_tempering, nested)
}
# This widens the posterior by about a quarter.
WRONG_POWER = 0.65
