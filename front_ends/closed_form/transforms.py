"""The usual map from free coordinates to each support. Coordinates are shaped (point, coordinate)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Support, Variable


class Transform(NamedTuple):
    size: int
    # To the values, shaped (point, ...); and back, to coordinates that are not finite outside the support.
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    # To the entries that a density is stated over: all but the last of a simplex, and one triangle of a matrix.
    log_jacobian: Callable[[Array], Array]


# By support: the map of one coordinate, its inverse, and the log of its slope.
_ELEMENTWISE: dict[Support, tuple[Callable[[Array], Array], ...]] = {
    Support.POSITIVE: (np.exp, np.log, np.asarray),
    Support.UNIT: (expit, logit, lambda free: log_expit(free) + log_expit(-free)),
}
_IDENTITY = (np.asarray, np.asarray, np.zeros_like)


def transform_of(variable: Variable) -> Transform:
    if variable.support is Support.SIMPLEX:
        return _simplex(len(variable.labels))
    if variable.support is Support.DEFINITE:
        return _definite(len(variable.labels))
    forward, inverse, log_slope = _ELEMENTWISE.get(variable.support, _IDENTITY)
    return Transform(
        len(variable.entries),
        lambda free: forward(free).reshape(len(free), *variable.shape),
        lambda values: inverse(values).reshape(len(values), -1),
        lambda free: log_slope(free).sum(axis=1),
    )


def _simplex(length: int) -> Transform:
    """The coordinates are the log ratios to the last entry."""

    def log_values(free: Array) -> Array:
        return log_softmax(np.column_stack([free, np.zeros(len(free))]), axis=1)

    return Transform(
        length - 1,
        lambda free: np.exp(log_values(free)),
        lambda values: np.log(values[:, :-1]) - np.log(values[:, -1:]),
        lambda free: log_values(free).sum(axis=1),
    )


def _definite(length: int) -> Transform:
    """The coordinates are the Cholesky factor, with its diagonal in logs. For the Jacobian, see Muirhead (1982)."""
    rows, columns = np.tril_indices(length)
    is_diagonal = rows == columns

    def forward(free: Array) -> Array:
        factors = np.zeros((len(free), length, length))
        factors[:, rows, columns] = np.where(is_diagonal, np.exp(free), free)
        return factors @ factors.mT

    def inverse(values: Array) -> Array:
        free = np.full((len(values), rows.size), np.nan)
        for point, matrix in enumerate(values):
            try:
                free[point] = np.linalg.cholesky(matrix)[rows, columns]
            except np.linalg.LinAlgError:
                continue
        return np.where(is_diagonal, np.log(free), free)

    def log_jacobian(free: Array) -> Array:
        return length * np.log(2) + free[:, is_diagonal] @ (length + 1 - np.arange(length))

    return Transform(rows.size, forward, inverse, log_jacobian)
