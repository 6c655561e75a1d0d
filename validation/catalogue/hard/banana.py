"""The twisted normal of Haario et al. (1999). Its ridge is narrow and curved, so no one mass matrix fits both arms."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import softmax

from conjcheck.analytic.chained import Chained
from conjcheck.analytic.distributions.mixture import Compound


def model() -> None:
    x = pm.Normal("x", 0, 10)
    pm.Normal("y", 0.03 * (x**2 - 100), 1)


def exact() -> Chained:
    def given(x: np.ndarray) -> stats.rv_continuous:
        return stats.norm(0.03 * np.square(x) - 3, 1)

    # The arms are mirror images, so midpoints on one side serve for both.
    nodes = np.arange(0.05, 170, 0.1)
    y = Compound(nodes, softmax(-((nodes / 10) ** 2) / 2), given)
    return Chained({"x": stats.norm(0, 10), "y": y}, {"y": lambda p: given(np.asarray(p["x"]))})
