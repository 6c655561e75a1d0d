"""The multivariate t from which every proposal's draws are made."""

import numpy as np
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array


def degrees_of_freedom(dimensions: int) -> int:
    """Tails that are heavier in every direction than any normal's, at a cost of about 5%."""
    return 8 + 3 * dimensions


def log_student(z: Array) -> Array:
    """The log density at (coordinate, ...)."""
    d = len(z)
    df = degrees_of_freedom(d)
    constant = gammaln((df + d) / 2) - gammaln(df / 2) - d / 2 * np.log(np.pi * df)
    return constant - (df + d) / 2 * np.log1p(np.square(z).sum(axis=0) / df)
