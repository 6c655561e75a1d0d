"""How each of PyTensor's ops is written on a tape.

This is a lowering to a few primitives, as compilers of array programs make (Frostig, Johnson and Leary, 2018).
A translation takes PyTensor's node and then its inputs, each a `View` or, if it is constant, a plain array. It returns
the result, a list of results, or None if it does not apply. A tape holds only floats, so integer dtypes are emulated.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pytensor.tensor.subtensor import unflatten_index_variables
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.checks import walls
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS, OF_PYTENSOR
from conjcheck.mcmc_models.compile.tape.lookup import table_lookup
from conjcheck.mcmc_models.compile.tape.nodes import Node, Undefined, linear, sparse_matrix, topological_order
from conjcheck.mcmc_models.compile.tape.ops import is_from_pytensor_or_pymc, op_name, perform
from conjcheck.mcmc_models.compile.tape.views import (
    View,
    any_varies,
    elementwise,
    pooled,
    reduced,
    stacked,
    summed,
    view,
    whole,
)

_INDEXING = {"Subtensor", "AdvancedSubtensor"}
# The ops that only rearrange their first input.
MOVES = _INDEXING | {"DimShuffle", "Reshape", "ExtractDiag", "Repeat", "Split", "JoinDims", "SplitDims"}
# The ops that pass their first input on unchanged.
_CHECKS_AND_CASTS = ("SpecifyShape", "SpecifyAssumptions", "ScalarFromTensor", "TensorFromScalar")
_HINTS = ("DeepCopyOp", "ViewOp", "CpuContiguous", "ZeroGrad", "DisconnectedGrad", "GradClip", "GradScale")


# Shapes and indices.


def _move(node: Any, tensor: Any, *rest: Any) -> Any:
    """Runs an op that only rearranges a tensor on the tensor's index."""
    if not any_varies(*rest):
        return [View(tensor.node, np.asarray(index)) for index in perform(node, [tensor.at, *rest])]
    if op_name(node.op) in _INDEXING:
        return table_lookup(node, view(tensor), rest)
    return None


def _unchanged(_: Any, tensor: Any, *__: Any) -> View:
    return view(tensor)


def _broadcast_to(_: Any, tensor: View, *shape: Any) -> View | None:
    if any_varies(*shape):
        return None
    return tensor.moved(lambda index: np.broadcast_to(index, tuple(map(int, shape))))


def _zeros(_: Any, *shape: Any) -> View | None:
    return None if any_varies(*shape) else view(np.zeros(tuple(map(int, shape))))


def _concatenate(node: Any, *parts: Any) -> View:
    pool, indices = pooled(parts)
    return View(pool, np.concatenate(indices, axis=node.op.axis))


def _set_or_increment(node: Any, tensor: Any, update: Any, *indices: Any) -> View | None:
    """Translates `tensor[indices] = update` and `tensor[indices] += update`."""
    if any_varies(*indices):
        return None
    dtype = node.outputs[0].type.dtype
    tensor = view(tensor)
    update = _cast(update, node.inputs[1].type.dtype, dtype)
    key = tuple(unflatten_index_variables(indices, node.op.idx_list))
    if node.op.set_instead_of_inc:
        pool, (tensor_index, update_index) = pooled([tensor, update])
        index = tensor_index.copy()
        index[key] = update_index
        return View(pool, index)
    if getattr(node.op, "ignore_duplicates", False):
        return None
    targets = np.arange(tensor.at.size).reshape(tensor.shape)[key]
    sources = np.broadcast_to(update.at, np.shape(targets))
    increments = linear(sparse_matrix(targets, sources, (tensor.at.size, update.node.size)), update.node)
    return _in_range_of(dtype, elementwise("Add", tensor, whole(increments, tensor.shape)))


def _sort(node: Any, tensor: View, *axis_input: Any) -> View:
    axis = int(axis_input[0]) if axis_input else getattr(node.op, "axis", -1)
    return algebra.sorted_along(tensor, axis % tensor.at.ndim)


# Elementwise ops and reductions.


def _in_range_of(dtype: str, value: View) -> View:
    """Emulates overflow: arithmetic in short integers wraps around, and in Booleans stops at 1."""
    if dtype == "bool":
        return elementwise("NEQ", value, 0)
    if dtype.startswith("float") or dtype.endswith("64"):
        return value
    least = float(np.iinfo(dtype).min)
    modulus = 2.0 ** np.iinfo(dtype).bits
    return elementwise("Add", elementwise("Mod", elementwise("Sub", value, least), modulus), least)


def _cast(value: Any, from_dtype: str, to_dtype: str) -> View:
    if np.can_cast(from_dtype, to_dtype):
        return view(value)
    if "float" in from_dtype and "int" in to_dtype:
        value = elementwise("Trunc", value)
    return _in_range_of(to_dtype, view(value))


def _elemwise(node: Any, *inputs: Any) -> Any:
    name = op_name(node.op.scalar_op)
    dtype = node.outputs[0].type.dtype
    if not is_from_pytensor_or_pymc(node.op.scalar_op):
        return None
    if name == "Second":  # its second input, broadcast against its first
        shape = np.broadcast_shapes(*(view(value).shape for value in inputs))
        return view(inputs[1]).moved(lambda index: np.broadcast_to(index, shape))
    if name in ("Cast", "Identity"):
        return _cast(inputs[0], node.inputs[0].type.dtype, dtype)
    if name not in OF_PYTENSOR:
        return None
    if name == "Invert" and dtype != "bool":
        all_bits_set = float(np.iinfo(dtype).max) if dtype.startswith("u") else -1
        return elementwise("Sub", all_bits_set, inputs[0])
    if name in ("AND", "OR", "XOR") and dtype != "bool":
        name = f"Bit{name}"

    if name in ("Add", "Mul", "Maximum", "Minimum"):  # these take any number of inputs
        result = view(inputs[0])
        for operand in inputs[1:]:
            result = elementwise(name, result, operand)
    elif any_varies(*inputs):
        result = elementwise(name, *inputs)
    else:
        result = view(FUNCTIONS[name](*(np.asarray(value, dtype=float) for value in inputs)))
    may_overflow = name in ("Add", "Sub", "Neg", "Abs", "Sqr", "Pow") or (name == "Mul" and dtype != "bool")
    return _in_range_of(dtype, result) if may_overflow else result


def _all(node: Any, tensor: View) -> View:
    false_count = summed(elementwise("Invert", tensor), node.op.axis)
    return elementwise("EQ", false_count, 0)


def _any(node: Any, tensor: View) -> View:
    true_count = summed(elementwise("NEQ", tensor, 0), node.op.axis)
    return elementwise("NEQ", true_count, 0)


def _cumulative(node: Any, tensor: View) -> View:
    """Translates a cumulative sum or product."""
    axis = node.op.axis
    rows = tensor.moved(np.ravel) if axis is None else tensor.moved(lambda index: np.moveaxis(index, axis, 0))
    length = rows.shape[0]
    if node.op.mode == "add":
        result = algebra.product(view(np.tri(length)), _as_matrix(rows))
    else:
        products = [rows.indexed(0)]
        for k in range(1, length):
            products.append(elementwise("Mul", products[-1], rows.indexed(k)))
        result = stacked(products)
    return result.moved(lambda index: np.moveaxis(index.reshape(rows.shape), 0, axis or 0))


# Checks and branches.


def _holds_everywhere(equation: Node) -> bool:
    """Tests a linear equation at random points. If it holds there, it holds everywhere (Schwartz, 1980)."""
    size = max((node.data.stop for node in topological_order([equation]) if node.op == "input"), default=0)
    return bool(TapeFunction(equation, size)(np.random.default_rng(0).normal(size=(size, 3))).all())


def _check_parameters(node: Any, log_density: Any, *conditions: Any) -> View:
    """Translates PyMC's check of a distribution's parameters, which gives -inf where it fails."""
    steps = [view(condition).flat for condition in conditions]
    # PyMC's check of a zero sum. Where a transform sees to that, it would only hide that the density is Gaussian.
    if node.op.msg.startswith("mean(value"):
        steps = [condition for condition in steps if not _holds_everywhere(condition)]
    result = view(log_density)
    for condition in steps:
        result = elementwise("Walled", result, whole(walls(condition), ()))
    return result


def _assert(node: Any, value: Any, *conditions: Any) -> View:
    """Translates an assertion. One that depends on a variable gives NaN where it fails."""
    if not all(np.all(condition) for condition in conditions if not any_varies(condition)):
        raise Undefined(node.op.msg)
    result = view(value)
    for condition in conditions:
        if any_varies(condition):
            result = elementwise("Switch", condition, result, np.nan)
    return result


def _if_else(node: Any, condition: Any, *branches: Any) -> list[Any] | None:
    count = len(node.outputs)
    pairs = list(zip(branches[:count], branches[count:], strict=True))
    if any(view(if_true).shape != view(if_false).shape for if_true, if_false in pairs):
        return None
    return [elementwise("Switch", condition, if_true, if_false) for if_true, if_false in pairs]


# Linear algebra.


def _as_matrix(tensor: View) -> View:
    """Keeps the first axis, and flattens the others. A vector becomes one column."""
    return tensor.reshaped((tensor.shape[0], -1))


def _dot(node: Any, a: Any, b: Any) -> View:
    if sparse.issparse(a):
        on_each_column = sparse.kron(a, sparse.eye(b.at[0].size))
        return whole(linear(on_each_column, b.flat), (a.shape[0], *b.shape[1:]))
    if sparse.issparse(b):
        return _dot(node, b.T, a.moved(np.transpose)).moved(np.transpose)
    return _in_range_of(node.outputs[0].type.dtype, algebra.product(view(a), view(b)))


def _cholesky(node: Any, matrix: View) -> View:
    if node.op.lower:
        return algebra.cholesky(matrix)
    return algebra.transposed(algebra.cholesky(algebra.transposed(matrix)))


def _solve_triangular(node: Any, matrix: Any, right_side: Any) -> View:
    matrix = view(matrix)
    right_side = view(right_side)
    if node.op.unit_diagonal:
        matrix = algebra.triangle(matrix, node.op.lower, diagonal=1)
    return algebra.solve(matrix, _as_matrix(right_side), node.op.lower).reshaped(right_side.shape)


def _solve_cholesky(node: Any, factor: Any, right_side: Any) -> View:
    lower_factor = view(factor) if node.op.lower else algebra.transposed(view(factor))
    right_side = view(right_side)
    half_solved = algebra.solve(lower_factor, _as_matrix(right_side), lower=True)
    return algebra.solve(algebra.transposed(lower_factor), half_solved, lower=False).reshaped(right_side.shape)


def _solve(node: Any, matrix: Any, right_side: Any) -> View | None:
    if node.op.assume_a not in ("gen", "pos", "sym"):
        return None
    matrix = view(matrix)
    right_side = view(right_side)
    if node.op.assume_a != "gen":
        # Only one triangle of a symmetric matrix is read.
        is_read = np.tri(matrix.shape[0], dtype=bool) == node.op.lower
        matrix = matrix.moved(lambda index: np.where(is_read, index, index.T))
    return algebra.product(algebra.inverse(matrix), _as_matrix(right_side)).reshaped(right_side.shape)


# By the name of the op's class.
TRANSLATIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(MOVES, _move),
    **dict.fromkeys((*_CHECKS_AND_CASTS, *_HINTS), _unchanged),
    "Elemwise": _elemwise,
    "Shape": lambda _, tensor: np.array(tensor.shape, dtype=np.int64),
    "Shape_i": lambda node, tensor: np.array(tensor.shape[node.op.i], dtype=np.int64),
    "Alloc": _broadcast_to,
    "AllocEmpty": _zeros,
    "MakeVector": lambda _, *parts: stacked(parts),
    "Join": _concatenate,
    "IncSubtensor": _set_or_increment,
    "AdvancedIncSubtensor": _set_or_increment,
    "Sum": lambda node, tensor: summed(tensor, node.op.axis),
    "Prod": lambda node, tensor: reduced("Mul", tensor, node.op.axis),
    "Max": lambda node, tensor: reduced("Maximum", tensor, node.op.axis),
    "Min": lambda node, tensor: reduced("Minimum", tensor, node.op.axis),
    "All": _all,
    "Any": _any,
    "CumOp": _cumulative,
    "CheckParameterValue": _check_parameters,
    "CheckAndRaise": _assert,
    "Assert": _assert,
    "IfElse": _if_else,
    "Dot": _dot,
    "StructuredDot": _dot,
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
    "CholeskySolve": _solve_cholesky,
    "Solve": _solve,
    "MatrixInverse": lambda _, matrix: algebra.inverse(matrix),
    "Det": lambda _, matrix: algebra.determinant(matrix),
    "SortOp": _sort,
}
