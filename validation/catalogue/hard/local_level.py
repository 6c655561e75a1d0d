"""A random walk of 100 simulated steps, seen through noise. Neighbouring levels are tied to each other and to tau."""

import numpy as np
import pymc as pm


def model() -> None:
    # NumPy keeps this generator's stream the same in every release.
    rng = np.random.RandomState(1)
    y = np.cumsum(rng.normal(0, 0.3, 100)) + rng.normal(0, 1, 100)

    tau = pm.HalfNormal("tau", 1)
    sigma = pm.HalfNormal("sigma", 2)
    level = pm.GaussianRandomWalk("level", sigma=tau, init_dist=pm.Normal.dist(0, 5), shape=100)
    pm.Normal("y", level, sigma, observed=y)
