"""Small samplers, right and slightly wrong, in the form that `assert_samples` takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import signal, stats

import conjcheck as cc

type Run = Callable[[int, int], Any]

# A normal posterior whose mean is 0 and whose sd is 1.
STANDARD = cc.NormalNormal(mean=0, sd=np.sqrt(2), noise_sd=np.sqrt(2)), {"y": [0.0]}


def autoregressive(lag: float, shift: float = 0) -> Run:
    """Chains that start at, and keep to, a standard normal."""

    def run(draws: int, seed: int) -> np.ndarray:
        noise = np.random.default_rng(seed).normal(size=(4, draws, 1))
        noise[:, 1:] *= np.sqrt(1 - lag**2)
        return signal.lfilter([1], [1, -lag], noise, axis=1) + shift

    return run


def langevin(target: Any, step: float) -> Run:
    """Unadjusted, so on a standard normal its sd is 1 / √(1 − step / 2)."""

    def run(draws: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        chains = rng.normal(0, np.sqrt(2 * step), (4, 200 + draws, target.dim))
        for chain, here in zip(chains, target.initial(4, rng), strict=True):
            for row in chain:
                row += here + step * target.value_and_grad(here)[1]
                here = row
        return chains[:, 200:]

    return run


def through(marginal: Any, name: str, run: Run) -> Run:
    return lambda draws, seed: {name: marginal.ppf(stats.norm.cdf(run(draws, seed)[..., 0]))}


def failures(target: Any, run: Run, runs: int, first_seed: int = 0, **options: Any) -> list[str]:
    found = []
    for seed in range(first_seed, first_seed + runs):
        try:
            cc.testing.assert_samples(target, run, seed=seed, **options)
        except AssertionError as error:
            found.append(str(error))
    return found
