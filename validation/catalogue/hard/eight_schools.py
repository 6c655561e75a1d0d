"""Rubin's (1981) eight schools, not centred. It is the usual cure for the centred form, and the control beside it."""

import numpy as np
import pymc as pm

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def model() -> None:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)
