"""A regression on three uncentred predictors with correlations of 0.999. Its weights lie along thin, tilted ridges."""

import numpy as np
import pymc as pm

from conjcheck.analytic.conjugate.regression import LinearRegression
from conjcheck.analytic.updating.posterior import Updated

# NumPy keeps this generator's stream the same in every release.
_RNG = np.random.RandomState(1)
_X = 10 + _RNG.normal(size=(50, 1)) + _RNG.normal(0, 0.03, (50, 3))
_Y = 2 + _X @ [1.0, -0.5, 0.25] + _RNG.normal(0, 0.5, 50)


def model() -> None:
    sd = pm.math.sqrt(pm.InverseGamma("variance", 3, 1))
    w = pm.Normal("w", 0, 10 * sd, shape=4)
    pm.Normal("y", w[0] + _X @ w[1:], sd, observed=_Y)


def exact() -> Updated:
    return Updated(*LinearRegression(mean=0, cov=100, shape=3, scale=1).bind({"x": _X, "y": _Y}))
