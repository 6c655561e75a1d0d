"""Linear algebra on small matrices, as plain loops.

Numba takes 4 to 11 s to compile each of PyTensor's bindings to BLAS and LAPACK, and a fraction of a second for these.
At this size they also run no slower. As in PyTensor, a matrix that cannot be factored gives NaN.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import types
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key
from pytensor.tensor.blockwise import Blockwise

from conjcheck.mcmc_models.tensors import Tensor

SMALL = 20
_BEFORE_FUSION = 47  # a place in PyTensor's order of rewrites


def _product(a: np.ndarray, b: np.ndarray, _: int) -> np.ndarray:
    if a.shape[1] != b.shape[0]:
        raise ValueError("the matrices' shapes do not match")
    out = np.empty((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total
    return out


def _substitution(a: np.ndarray, b: np.ndarray, downwards: int) -> np.ndarray:
    size = a.shape[0]
    if size != a.shape[1] or size != b.shape[0]:
        raise ValueError("the matrices' shapes do not match")
    out = np.empty(b.shape)
    for step in range(size):
        i = step if downwards else size - 1 - step
        first, pivot = 0 if downwards else i + 1, a[i, i] if a[i, i] else np.nan
        for j in range(b.shape[1]):
            total = b[i, j]
            for k in range(first, first + step):
                total -= a[i, k] * out[k, j]
            out[i, j] = total / pivot
    return out


def _cholesky(a: np.ndarray, _: np.ndarray, __: int) -> np.ndarray:
    size = a.shape[0]
    if size != a.shape[1]:
        raise ValueError("the matrix is not square")
    out = np.empty(a.shape)
    for j in range(size):
        for i in range(size):
            total = a[i, j] if i >= j else 0.0
            for k in range(j if i >= j else 0):
                total -= out[i, k] * out[j, k]
            if i == j:
                total = np.sqrt(total) if total > 0 else np.nan
            out[i, j] = total / out[j, j] if i > j else total
    return out


def _elimination(a: np.ndarray, b: np.ndarray, part: int) -> np.ndarray:
    """With partial pivoting. `part` is 0, or 1 or −1 if only the lower or upper half of a symmetric `a` is given."""
    size, width = a.shape[0], a.shape[0] + b.shape[1]
    if size != a.shape[1] or size != b.shape[0]:
        raise ValueError("the matrices' shapes do not match")
    rows, out = np.empty((size, width)), np.empty(b.shape)
    for i in range(size):
        for j in range(width):
            rows[i, j] = b[i, j - size] if j >= size else a[j, i] if (j - i) * part > 0 else a[i, j]
    for k in range(size):
        best = k
        for i in range(k + 1, size):
            best = i if abs(rows[i, k]) > abs(rows[best, k]) else best
        pivot = rows[best, k] if rows[best, k] else np.nan
        for j in range(k, width):
            rows[best, j], rows[k, j] = rows[k, j], rows[best, j] / pivot
        for i in range(k + 1, size):
            for j in range(k + 1, width):
                rows[i, j] -= rows[i, k] * rows[k, j]
    for i in range(size - 1, -1, -1):
        for j in range(size, width):
            for k in range(i + 1, size):
                rows[i, j] -= rows[i, k] * rows[k, j]
            out[i, j - size] = rows[i, j]
    return out


_LOOPS: dict[str, Callable[..., np.ndarray]] = {
    loop.__name__: loop for loop in (_product, _substitution, _cholesky, _elimination)
}


@cache
def _compiled(name: str) -> Any:
    loop = numba_njit(_LOOPS[name], fastmath=False, error_model="numpy")

    # Cast to one type of array, so that a process compiles the loop once.
    @numba_njit(locals=dict.fromkeys(("left", "right"), types.Array(types.float64, 2, "A", readonly=True)))
    def looped(a: np.ndarray, b: np.ndarray, option: np.ndarray) -> np.ndarray:
        left, right = a, b
        return loop(left, right, option[()])

    return looped


class Looped(Op):
    """One of the loops above, from two matrices and an option to a matrix."""

    __props__ = ("loop",)

    def __init__(self, loop: str) -> None:
        self.loop = loop

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [pt.dmatrix()])

    def infer_shape(self, *arguments: Any) -> list[tuple[Any, Any]]:
        a, b, _ = arguments[-1]
        return [(a[0], b[1])]

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        outputs[0][0] = _LOOPS[self.loop](*inputs)


@register_funcify_default_op_cache_key(Looped)
def _in_numba(op: Looped, **_: Any) -> tuple[Any, int]:
    return _compiled(op.loop), zlib.crc32(inspect.getsource(_LOOPS[op.loop]).encode())


def _call(loop: Callable[..., np.ndarray], a: Tensor, b: Tensor | None = None, option: int = 0) -> Tensor:
    return Looped(loop.__name__)(a, a if b is None else b, pt.constant(int(option), dtype="int64"))


def _on_diagonal(size: Tensor, values: Tensor) -> Tensor:
    rows = pt.arange(size)
    return pt.switch(pt.eq(rows[:, None], rows), values, 0)


def _in_loops(op: Any, a: Tensor, *others: Tensor) -> Tensor | None:
    """By the operation's name, as PyTensor's modules move between releases."""
    b = others[0][:, None] if others and others[0].ndim == 1 else next(iter(others), None)
    match type(op).__name__:
        case "AllocDiag" if a.ndim == 1 and not op.offset:
            return _on_diagonal(a.shape[0], a)
        case _ if a.ndim != 2:
            return None
        case "Dot" if others[0].ndim == 2:
            return _call(_product, a, b)
        case "Cholesky":
            return _call(_cholesky, a) if op.lower else _call(_cholesky, a.T).T
        case "MatrixInverse":
            return _call(_elimination, a, _on_diagonal(a.shape[0], np.float64(1)))
        case "SolveTriangular" if not op.unit_diagonal:
            found = _call(_substitution, a, b, option=op.lower)
        case "CholeskySolve":
            factor = a if op.lower else a.T
            found = _call(_substitution, factor.T, _call(_substitution, factor, b, option=True))
        case "Solve" if op.assume_a in ("gen", "sym", "pos"):
            found = _call(_elimination, a, b, option=0 if op.assume_a == "gen" else 1 if op.lower else -1)
        case _:
            return None
    return found if others[0].ndim == 2 else found[:, 0]


def _looks_small(inputs: list[Tensor]) -> bool:
    """One matrix is small both ways; the other may hold any number of rows of data."""
    return any(each.ndim == 2 and all(size and size <= SMALL for size in each.type.shape) for each in inputs)


def with_loops(mode: Mode, *, all_small: bool) -> Mode:
    """`all_small` vouches for matrices whose size the graph does not state."""

    @node_rewriter(None)
    def to_loops(graph: Any, node: Any) -> list[Tensor] | None:
        op, inputs, batch = node.op, node.inputs, 0
        if isinstance(op, Blockwise):
            op, batch = op.core_op, op.batch_ndim(node)
            if not all(node.outputs[0].type.broadcastable[:batch]):
                return None
            inputs = [each.squeeze(tuple(range(batch))) for each in inputs]
        if not inputs or any(getattr(each, "dtype", None) != "float64" for each in inputs):
            return None
        found = _in_loops(op, *inputs) if all_small or _looks_small(inputs) else None
        if found is None:
            return None
        found = pt.specify_shape(found, node.outputs[0].type.shape[batch:])
        return [pt.shape_padleft(found, batch) if batch else found]

    return mode.register((in2out(to_loops, ignore_newtrees=True), _BEFORE_FUSION))
