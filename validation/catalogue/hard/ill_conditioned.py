"""A normal in 100 dimensions whose sds run from 0.1 to 10 along rotated axes, which no diagonal mass matrix undoes."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.fft import dct

from conjcheck.analytic.chained import Chained

_AXES = dct(np.eye(100), type=4, norm="ortho")
_COVARIANCE = (_AXES * np.geomspace(0.1, 10, 100) ** 2) @ _AXES.T


def model() -> None:
    pm.MvNormal("x", np.zeros(100), chol=np.linalg.cholesky(_COVARIANCE))


def exact() -> Chained:
    return Chained({"x": stats.multivariate_normal(np.zeros(100), _COVARIANCE)})
