"""How a model declares its keys. Constraints are data, checked in one place."""

from dataclasses import MISSING, dataclass, field
from typing import Any, dataclass_transform

import numpy as np

from conjcheck.analytic.core.domains import Array, Domain, Values
from conjcheck.analytic.core.errors import InputError


def hyper(domain: Domain, *, rank: int = 0, default: Any = MISSING) -> Any:
    """A key of the prior: a number (rank 0), a vector (1) or a symmetric matrix (2)."""
    return field(default=default, metadata={"kind": "prior", "domain": domain, "rank": rank})


def known(domain: Domain, *, rank: int = 0) -> Any:
    """A constant of the likelihood."""
    return field(metadata={"kind": "known", "domain": domain, "rank": rank})


def option(*, default: Any) -> Any:
    """A choice that shapes the model, such as labels or a basis."""
    return field(default=default, metadata={"kind": "option"})


def carried(*, default: Any, init: bool = False) -> Any:
    """State that updates carry along and that users never pass."""
    return field(default=default, init=init, metadata={"kind": "carried"})


@dataclass_transform(
    kw_only_default=True, frozen_default=True, eq_default=False, field_specifiers=(hyper, known, option, carried)
)
def immutable[T](cls: type[T]) -> type[T]:
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


def checked(key: str, value: object, domain: Domain, rank: int = 0) -> Values:
    """`value` as a float or an array of floats, or an error that names `key`."""
    expected = ("a number", "a number or a list of numbers", "a number, a diagonal or a square matrix")[rank]
    try:
        given = np.asarray(value)
    except ValueError:
        given = np.asarray(None)
    if given.dtype.kind not in "iuf" or given.ndim > rank or given.size == 0:
        raise InputError(f"{key} must be {expected}, not {value!r}")
    numbers = given.astype(float)
    if numbers.ndim == 2:
        return _symmetric(key, numbers, definite=not domain.holds(np.zeros(())))
    if not domain.holds(numbers).all():
        raise InputError(f"{key}: {domain.complaint(numbers[~domain.holds(numbers)][0])}")
    return numbers if numbers.ndim else float(numbers)


def _symmetric(key: str, matrix: Array, *, definite: bool) -> Array:
    if matrix.shape[0] != matrix.shape[1] or not np.isfinite(matrix).all():
        raise InputError(f"{key} must be a square matrix of finite numbers")
    unit = unit_diagonal(matrix)
    if np.abs(unit - unit.T).max() > 1e-8:
        raise InputError(f"{key} must be a symmetric matrix")
    if definite and not is_definite(matrix):
        raise InputError(f"{key} must be a positive definite matrix")
    if np.linalg.eigvalsh(unit)[0] < -1e-12:
        raise InputError(f"{key} must be a positive semidefinite matrix")
    return (matrix + matrix.T) / 2


def unit_diagonal(matrix: Array) -> Array:
    """The matrix rescaled so that the units of its columns do not decide its rank."""
    scale = np.sqrt(np.abs(np.einsum("...ii->...i", matrix)))
    scale[scale == 0] = 1
    return matrix / scale[..., None] / scale[..., None, :]


def is_definite(matrix: Array) -> bool:
    return bool(np.linalg.eigvalsh(unit_diagonal(matrix))[0] > 1e-15 * len(matrix))


def expanded(key: str, value: Values, rank: int, size: int) -> Array:
    """A scalar stands for a constant vector or a multiple of the identity, and a vector for a diagonal."""
    if np.ndim(value) and len(value) != size:
        raise InputError(f"{key} has {len(value)} entries, but the model has {size}")
    if np.ndim(value) == 2:
        return value
    vector = np.full(size, value, dtype=float)
    return vector if rank == 1 else np.diag(vector)
