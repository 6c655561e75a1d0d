"""Two modes, 12 sds apart, that hold 30% and 70% of the mass. A local sampler stays in the one that it found."""

import numpy as np
import pymc as pm
from scipy import stats

from conjcheck.analytic.chained import Chained
from conjcheck.analytic.distributions.mixture import Mixed

SPREAD = 10.0
_WEIGHTS = np.array([0.3, 0.7])
_OFFSETS = np.array([6.0, -6.0])


def model() -> None:
    x = pm.Normal("x", 0, 10)
    pm.Normal("y", x, 1)
    pm.NormalMixture("reading", _WEIGHTS, x + _OFFSETS, 1, observed=0.0)


def exact() -> Chained:
    shrinkage = 100 / 101

    def modes(variance: float) -> Mixed:
        parts = zip(_WEIGHTS, -shrinkage * _OFFSETS, strict=True)
        return Mixed([(weight, stats.norm(mean, np.sqrt(variance))) for weight, mean in parts])

    return Chained(
        {"x": modes(shrinkage), "y": modes(shrinkage + 1)},
        {"y": lambda p: stats.norm(p["x"], 1)},
        log_evidence=stats.norm(0, np.sqrt(101)).logpdf(6),
    )
