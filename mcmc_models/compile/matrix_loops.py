"""Linear algebra as plain loops for Numba, and the PyTensor op that runs them.

Numba takes 4 to 11 s to compile each of PyTensor's bindings to BLAS and LAPACK, and a fraction of a second for these.
On small matrices they also run no slower. As in PyTensor, a matrix that cannot be factored gives NaN.

Every loop takes two matrices and an integer option, whether it needs them or not, so that one op serves all. Their
compiled code is cached by the text of this file, so all that they call must be defined here.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import types
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from conjcheck.mcmc_models.tensors import Tensor

# The options of `elimination`: which part of the matrix it reads.
WHOLE_MATRIX = 0
LOWER_HALF = 1
UPPER_HALF = -1


def product(a: np.ndarray, b: np.ndarray, _: int) -> np.ndarray:
    if a.shape[1] != b.shape[0]:
        raise ValueError("the matrices' shapes do not match")
    result = np.empty((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            result[i, j] = total
    return result


def substitution(a: np.ndarray, b: np.ndarray, is_lower: int) -> np.ndarray:
    """Solves `a @ x = b` for a triangular `a`, by forward or back substitution."""
    size = a.shape[0]
    if size != a.shape[1] or size != b.shape[0]:
        raise ValueError("the matrices' shapes do not match")
    solution = np.empty(b.shape)
    for rows_solved in range(size):
        i = rows_solved if is_lower else size - 1 - rows_solved
        first_solved = 0 if is_lower else i + 1
        pivot = a[i, i] if a[i, i] else np.nan
        for j in range(b.shape[1]):
            total = b[i, j]
            for k in range(first_solved, first_solved + rows_solved):
                total -= a[i, k] * solution[k, j]
            solution[i, j] = total / pivot
    return solution


def cholesky(a: np.ndarray, _: np.ndarray, __: int) -> np.ndarray:
    """Returns the lower Cholesky factor of `a`, column by column."""
    size = a.shape[0]
    if size != a.shape[1]:
        raise ValueError("the matrix is not square")
    factor = np.empty(a.shape)
    for j in range(size):
        for i in range(j):
            factor[i, j] = 0.0
        for i in range(j, size):
            total = a[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if i == j:
                factor[j, j] = np.sqrt(total) if total > 0 else np.nan
            else:
                factor[i, j] = total / factor[j, j]
    return factor


def elimination(a: np.ndarray, b: np.ndarray, part: int) -> np.ndarray:
    """Solves `a @ x = b` by Gaussian elimination with partial pivoting. Of a symmetric `a`, one half may be read."""
    size = a.shape[0]
    if size != a.shape[1] or size != b.shape[0]:
        raise ValueError("the matrices' shapes do not match")
    width = size + b.shape[1]
    augmented = np.empty((size, width))
    for i in range(size):
        for j in range(size):
            is_in_unread_half = (j - i) * part > 0
            augmented[i, j] = a[j, i] if is_in_unread_half else a[i, j]
        for j in range(size, width):
            augmented[i, j] = b[i, j - size]

    # Reduce to an upper triangle with ones on its diagonal.
    for k in range(size):
        pivot_row = k
        for i in range(k + 1, size):
            if abs(augmented[i, k]) > abs(augmented[pivot_row, k]):
                pivot_row = i
        pivot = augmented[pivot_row, k] if augmented[pivot_row, k] else np.nan
        for j in range(k, width):
            scaled = augmented[pivot_row, j] / pivot
            augmented[pivot_row, j] = augmented[k, j]
            augmented[k, j] = scaled
        for i in range(k + 1, size):
            for j in range(k + 1, width):
                augmented[i, j] -= augmented[i, k] * augmented[k, j]

    # Substitute back.
    solution = np.empty(b.shape)
    for i in range(size - 1, -1, -1):
        for j in range(size, width):
            for k in range(i + 1, size):
                augmented[i, j] -= augmented[i, k] * augmented[k, j]
            solution[i, j - size] = augmented[i, j]
    return solution


_LOOPS: dict[str, Callable[..., np.ndarray]] = {
    loop.__name__: loop for loop in (product, substitution, cholesky, elimination)
}


class Looped(Op):
    """Runs the loop of this name, from two matrices and an option to a matrix."""

    __props__ = ("loop",)

    def __init__(self, loop: str) -> None:
        self.loop = loop

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [pt.dmatrix()])

    def infer_shape(self, *arguments: Any) -> list[tuple[Any, Any]]:
        shape_of_a, shape_of_b, _ = arguments[-1]
        return [(shape_of_a[0], shape_of_b[1])]

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        outputs[0][0] = _LOOPS[self.loop](*inputs)


@cache
def _compiled(name: str) -> Any:
    loop = numba_njit(_LOOPS[name], fastmath=False, error_model="numpy")
    # The matrices are cast to one type of array, so that a process compiles the loop once.
    any_matrix = types.Array(types.float64, 2, "A", readonly=True)

    @numba_njit(locals={"left": any_matrix, "right": any_matrix})
    def looped(a: np.ndarray, b: np.ndarray, option: np.ndarray) -> np.ndarray:
        left = a
        right = b
        return loop(left, right, option[()])

    return looped


@register_funcify_default_op_cache_key(Looped)
def _in_numba(op: Looped, **_: Any) -> tuple[Any, int]:
    """Gives PyTensor the op's compiled function, and a version that becomes part of its key in the cache."""
    return _compiled(op.loop), zlib.crc32(Path(__file__).read_bytes())
