"""A rewrite that replaces PyTensor's linear algebra on small matrices with loops, which Numba compiles far sooner."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.tensor.blockwise import Blockwise

from conjcheck.mcmc_models.compile import matrix_loops
from conjcheck.mcmc_models.compile.matrix_loops import LOWER_HALF, UPPER_HALF, WHOLE_MATRIX, Looped
from conjcheck.mcmc_models.tensors import Tensor

# The most rows and columns of a small matrix.
SMALL = 20
# A place in PyTensor's order of rewrites.
_BEFORE_FUSION = 47


def with_loops(mode: Mode, *, all_small: bool) -> Mode:
    """Adds the rewrite to a mode. `all_small` vouches for matrices whose size the graph does not state."""

    @node_rewriter(None)
    def to_loops(graph: Any, node: Any) -> list[Tensor] | None:
        return _rewritten(node, all_small)

    return mode.register((in2out(to_loops, ignore_newtrees=True), _BEFORE_FUSION))


def _rewritten(node: Any, all_small: bool) -> list[Tensor] | None:
    """Returns a node's output in loops, or None to leave it as it is."""
    op = node.op
    inputs = node.inputs
    batch_ndim = 0
    if isinstance(op, Blockwise):
        # Only a batch of one is rewritten.
        batch_ndim = op.batch_ndim(node)
        if not all(node.outputs[0].type.broadcastable[:batch_ndim]):
            return None
        op = op.core_op
        inputs = [tensor.squeeze(tuple(range(batch_ndim))) for tensor in inputs]
    if not inputs or any(getattr(tensor, "dtype", None) != "float64" for tensor in inputs):
        return None
    # One matrix must be small. The other may hold any number of rows of data.
    if not (all_small or any(map(_is_small_matrix, inputs))):
        return None
    result = _in_loops(op, *inputs)
    if result is None:
        return None
    result = pt.specify_shape(result, node.outputs[0].type.shape[batch_ndim:])
    return [pt.shape_padleft(result, batch_ndim) if batch_ndim else result]


def _is_small_matrix(tensor: Tensor) -> bool:
    return tensor.ndim == 2 and all(length and length <= SMALL for length in tensor.type.shape)


def _in_loops(op: Any, a: Tensor, *others: Tensor) -> Tensor | None:
    """Returns the op's result in loops, if it has such a form. Ops go by name, as PyTensor's modules move."""
    match type(op).__name__:
        case "AllocDiag" if a.ndim == 1 and not op.offset:
            return _diagonal_matrix(a.shape[0], a)
        case _ if a.ndim != 2:
            return None
        case "Dot" if others[0].ndim == 2:
            return _call(matrix_loops.product, a, others[0])
        case "Cholesky" if op.lower:
            return _call(matrix_loops.cholesky, a, a)
        case "Cholesky":
            transpose = a.T
            return _call(matrix_loops.cholesky, transpose, transpose).T
        case "MatrixInverse":
            return _call(matrix_loops.elimination, a, _diagonal_matrix(a.shape[0], np.float64(1)), WHOLE_MATRIX)
        case "SolveTriangular" | "CholeskySolve" | "Solve":
            right_side = others[0]
            if right_side.ndim == 2:
                return _solved(op, a, right_side)
            column = _solved(op, a, right_side[:, None])
            return None if column is None else column[:, 0]
    return None


def _solved(op: Any, a: Tensor, b: Tensor) -> Tensor | None:
    """Returns the solution for a matrix `b` of right-hand sides."""
    match type(op).__name__:
        case "SolveTriangular" if not op.unit_diagonal:
            return _call(matrix_loops.substitution, a, b, option=op.lower)
        case "CholeskySolve":
            lower_factor = a if op.lower else a.T
            half_solved = _call(matrix_loops.substitution, lower_factor, b, option=True)
            return _call(matrix_loops.substitution, lower_factor.T, half_solved, option=False)
        case "Solve" if op.assume_a == "gen":
            return _call(matrix_loops.elimination, a, b, WHOLE_MATRIX)
        case "Solve" if op.assume_a in ("sym", "pos"):
            return _call(matrix_loops.elimination, a, b, LOWER_HALF if op.lower else UPPER_HALF)
    return None


def _call(loop: Callable[..., np.ndarray], a: Tensor, b: Tensor, option: int = 0) -> Tensor:
    return Looped(loop.__name__)(a, b, pt.constant(int(option), dtype="int64"))


def _diagonal_matrix(size: Tensor, diagonal: Tensor) -> Tensor:
    rows = pt.arange(size)
    return pt.switch(pt.eq(rows[:, None], rows), diagonal, 0)
