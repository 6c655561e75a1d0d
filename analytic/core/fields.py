"""How a model declares its fields, and how their values are checked.

A model is a frozen dataclass. Each field's metadata holds its kind and, for a number, its domain and rank, so that
every model is checked by the same code.
"""

from dataclasses import MISSING, dataclass, field
from typing import Any, dataclass_transform

import numpy as np

from conjcheck.analytic.core.domains import Array, Domain, Values
from conjcheck.analytic.core.errors import InputError

# What a value may be, by rank.
_ACCEPTED_FORMS = ("a number", "a number or a list of numbers", "a number, a diagonal or a square matrix")

# These three apply to a matrix that has been scaled to a unit diagonal.
# The largest difference from its transpose that is put down to rounding.
_SYMMETRY_TOLERANCE = 1e-8
# The most negative eigenvalue that is put down to rounding.
_SEMIDEFINITE_TOLERANCE = 1e-12
# For each dimension, what the smallest eigenvalue of a definite matrix must exceed.
_DEFINITE_MARGIN = 1e-15


def hyper(domain: Domain, *, rank: int = 0, default: Any = MISSING) -> Any:
    """Declare a hyperparameter, or key, of the prior: a number (rank 0), a vector (1) or a symmetric matrix (2)."""
    return field(default=default, metadata={"kind": "prior", "domain": domain, "rank": rank})


def known(domain: Domain, *, rank: int = 0) -> Any:
    """Declare a constant of the likelihood."""
    return field(metadata={"kind": "known", "domain": domain, "rank": rank})


def option(*, default: Any) -> Any:
    """Declare a choice that shapes the model, such as labels or a basis."""
    return field(default=default, metadata={"kind": "option"})


def carried(*, default: Any, init: bool = False) -> Any:
    """Declare state that updates carry along and that users never pass.

    Type checkers read the default of `init` from this signature, to leave the field out of the constructor.
    """
    return field(default=default, init=init, metadata={"kind": "carried"})


@dataclass_transform(
    kw_only_default=True, frozen_default=True, eq_default=False, field_specifiers=(hyper, known, option, carried)
)
def immutable[T](cls: type[T]) -> type[T]:
    """Make a model class a frozen dataclass whose fields are passed by keyword."""
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


def without_none(**values: Any) -> dict[str, Any]:
    """Return the keyword arguments that are not None."""
    return {key: value for key, value in values.items() if value is not None}


def checked(key: str, value: object, domain: Domain, rank: int = 0) -> Values:
    """Return `value` as a float or an array of at most `rank` axes, or raise an error that names `key`.

    A matrix must be positive semidefinite, and positive definite if the domain excludes zero.
    """
    try:
        array = np.asarray(value)
    except ValueError:  # a ragged list
        array = None
    if array is None or array.dtype.kind not in "iuf" or array.ndim > rank or array.size == 0:
        raise InputError(f"{key} must be {_ACCEPTED_FORMS[rank]}, not {value!r}")
    numbers = array.astype(float)
    if numbers.ndim == 2:
        allows_zero = domain.holds(np.zeros(()))
        return _checked_matrix(key, numbers, definite=not allows_zero)
    is_valid = domain.holds(numbers)
    if not is_valid.all():
        raise InputError(f"{key}: {domain.complaint(numbers[~is_valid][0])}")
    return numbers if numbers.ndim else float(numbers)


def _checked_matrix(key: str, matrix: Array, *, definite: bool) -> Array:
    """Return the matrix made exactly symmetric, once it is known to be nearly so and to have no negative eigenvalue."""
    if matrix.shape[0] != matrix.shape[1] or not np.isfinite(matrix).all():
        raise InputError(f"{key} must be a square matrix of finite numbers")
    scaled = unit_diagonal(matrix)
    if np.abs(scaled - scaled.T).max() > _SYMMETRY_TOLERANCE:
        raise InputError(f"{key} must be a symmetric matrix")
    if definite and not is_definite(matrix):
        raise InputError(f"{key} must be a positive definite matrix")
    if np.linalg.eigvalsh(scaled)[0] < -_SEMIDEFINITE_TOLERANCE:
        raise InputError(f"{key} must be a positive semidefinite matrix")
    return (matrix + matrix.T) / 2


def unit_diagonal(matrix: Array) -> Array:
    """Scale matrices (..., d, d) as covariances are scaled to correlations, so that units do not decide their rank."""
    scale = np.sqrt(np.abs(np.einsum("...ii->...i", matrix)))
    scale[scale == 0] = 1
    return matrix / scale[..., None] / scale[..., None, :]


def is_definite(matrix: Array) -> bool:
    """Return whether a symmetric matrix is positive definite by more than rounding could explain."""
    smallest_eigenvalue = np.linalg.eigvalsh(unit_diagonal(matrix))[0]
    return bool(smallest_eigenvalue > _DEFINITE_MARGIN * len(matrix))


def expanded(key: str, value: Values, rank: int, size: int) -> Array:
    """Return `value` as a full vector (rank 1) or matrix (rank 2) of this size.

    A scalar stands for a constant vector or a multiple of the identity, and a vector for a diagonal.
    """
    if np.ndim(value) and len(value) != size:
        raise InputError(f"{key} has {len(value)} entries, but the model has {size}")
    if np.ndim(value) == 2:
        return value
    vector = np.full(size, value, dtype=float)
    return vector if rank == 1 else np.diag(vector)
