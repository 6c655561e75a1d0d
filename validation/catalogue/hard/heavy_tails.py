"""A Cauchy distribution in 5 dimensions. It has no variance to adapt to, and chains seldom go far enough out."""

import numpy as np
import pymc as pm
from scipy import stats

from conjcheck.analytic.chained import Chained


def model() -> None:
    pm.MvStudentT("x", nu=1, mu=np.zeros(5), scale=np.eye(5))


def exact() -> Chained:
    return Chained({"x": stats.multivariate_t(np.zeros(5), np.eye(5), df=1)})
