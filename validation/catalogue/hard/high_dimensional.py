"""1,000 independent normals. Random walks, ensembles and importance weights all decay with the dimension."""

import numpy as np
import pymc as pm
from scipy import stats

from conjcheck.analytic.chained import Chained

_MEANS = np.linspace(-1, 1, 1000)
_SDS = np.geomspace(0.5, 2, 1000)


def model() -> None:
    pm.Normal("x", _MEANS, _SDS)


def exact() -> Chained:
    return Chained({"x": stats.norm(_MEANS, _SDS)})
