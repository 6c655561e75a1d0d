"""A centred regression on 40 simulated groups of 1 to 25 rows. The small groups tie their effects to tau."""

import numpy as np
import pymc as pm


def model() -> None:
    # NumPy keeps this generator's stream the same in every release.
    rng = np.random.RandomState(1)
    group = np.repeat(np.arange(40), np.geomspace(1, 25, 40).round().astype(int))
    x = rng.normal(size=len(group))
    y = rng.normal(1.5, 0.35, 40)[group] - 0.6 * x + rng.normal(0, 0.8, len(group))

    mu = pm.Normal("mu", 0, 5)
    slope = pm.Normal("slope", 0, 5)
    tau = pm.HalfNormal("tau", 1)
    sigma = pm.HalfNormal("sigma", 1)
    intercept = pm.Normal("intercept", mu, tau, shape=40)
    pm.Normal("y", intercept[group] + slope * x, sigma, observed=y)
