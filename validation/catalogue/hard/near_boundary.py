"""Six shares under a Dirichlet(0.1) prior, three of them never seen. Their logs have long tails, and a wall."""

import numpy as np
import pymc as pm

from conjcheck.analytic.conjugate.dirichlet import DirichletMultinomial
from conjcheck.analytic.updating.posterior import Updated

_COUNTS = np.array([[31, 0, 8, 0, 1, 0]])


def model() -> None:
    pm.Multinomial("y", 40, pm.Dirichlet("p", np.full(6, 0.1)), observed=_COUNTS)


def exact() -> Updated:
    return Updated(*DirichletMultinomial(alpha=[0.1] * 6).bind({"y": _COUNTS}))
