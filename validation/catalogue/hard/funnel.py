"""Neal's (2003) funnel, in 10 dimensions. No one step size suits both its neck and its mouth."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import softmax

from conjcheck.analytic.chained import Chained
from conjcheck.analytic.distributions.mixture import Compound


def model() -> None:
    v = pm.Normal("v", 0, 3)
    pm.Normal("x", 0, pm.math.exp(v / 2), shape=9)


def exact() -> Chained:
    nodes = np.linspace(-60, 60, 481)
    x = Compound(nodes, softmax(-((nodes / 3) ** 2) / 2), lambda v: stats.norm(0, np.exp(v / 2)))
    return Chained(
        {"v": stats.norm(0, 3), "x": [x] * 9}, {"x": lambda p: stats.norm(0, np.exp(np.expand_dims(p["v"], -1) / 2))}
    )
