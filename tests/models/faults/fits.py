"""Models whose fits go wrong, each as a function that declares its variables."""

import numpy as np
import pymc as pm


def unordered_mixture():
    y = np.random.default_rng(0).normal(np.repeat([-2, 2], 30))
    pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", 0, 5, shape=2), 1, observed=y)


def forgotten_normaliser():
    pm.CustomDist(
        "y",
        pm.HalfNormal("scale", 2),
        logp=lambda y, scale: -abs(y) / scale,
        random=lambda scale, rng=None, size=None: rng.laplace(0, scale, size),
        observed=np.random.default_rng(0).laplace(size=50),
    )


def built(write) -> pm.Model:
    with pm.Model() as model:
        write()
    return model
