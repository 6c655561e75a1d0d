"""The standard multivariate Student t, from which every proposal's draws are made."""

import numpy as np
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array


def degrees_of_freedom(dimensions: int) -> int:
    """Returns degrees that give heavier tails in every direction than any normal's, at a cost of about 5%."""
    return 8 + 3 * dimensions


def log_student(z: Array) -> Array:
    """Returns the log density at `z` (coordinate, ...), with the degrees of freedom for that many coordinates."""
    dimensions = len(z)
    df = degrees_of_freedom(dimensions)
    log_constant = gammaln((df + dimensions) / 2) - gammaln(df / 2) - dimensions / 2 * np.log(np.pi * df)
    return log_constant - (df + dimensions) / 2 * np.log1p(np.square(z).sum(axis=0) / df)
