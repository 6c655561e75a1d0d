"""How each of PyTensor's ops is written on a tape. A translation that returns None does not apply.

This is a lowering to a few primitives, as compilers of array programs make (Frostig, Johnson and Leary, 2018).
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from pytensor.tensor.subtensor import unflatten_index_variables
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.checks import walls
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS, OF_PYTENSOR
from conjcheck.mcmc_models.compile.tape.interpreter import performed
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Undefined, linear, ordered, scatter
from conjcheck.mcmc_models.compile.tape.views import (
    View,
    elementwise,
    folded,
    pooled,
    stacked,
    summed,
    view,
    whole,
)

MOVES = {"DimShuffle", "Reshape", "Subtensor", "AdvancedSubtensor", "ExtractDiag", "Repeat", "Split"}
MOVES |= {"JoinDims", "SplitDims"}
_MOST_CHOICES = 500


def _varies(*values: Any) -> bool:
    return any(isinstance(value, View) for value in values)


def moved(node: Any, first: Any = None, *rest: Any) -> Any:
    """An op that only rearranges its first input can be run on that input's index."""
    name = type(node.op).__name__
    if name not in MOVES:
        return None
    if not _varies(*rest):
        return [View(first.node, np.asarray(at)) for at in performed(node, [first.at, *rest])]
    return _chosen(node, view(first), rest) if "Subtensor" in name else None


def _chosen(node: Any, table: View, indices: tuple[Any, ...]) -> View | None:
    """table[z], table[i, z] or table[z, w] for variables z and w, as one switch for each row.

    This keeps the entries of z apart.
    """
    where = list(unflatten_index_variables(indices, node.op.idx_list))
    keys = {axis: each for axis, each in enumerate(where) if isinstance(each, View)}
    is_mask, lengths = any(each.type.dtype == "bool" for each in node.inputs[1:]), [table.shape[a] for a in keys]
    if not keys or sum(map(_varies, indices)) != len(keys) or is_mask or np.prod(lengths) > _MOST_CHOICES:
        return None

    def picked(array: Array, given: dict[int, Any]) -> Array:
        own = {axis: np.broadcast_to(given.get(axis, 0), key.shape) for axis, key in keys.items()}
        return np.asarray(array[tuple(own.get(axis, each) for axis, each in enumerate(where))])

    laid = []
    for axis, key in keys.items():
        # Indexing a table of the key's own places lays the key out as the result is.
        places = np.moveaxis(np.broadcast_to(key.at.ravel(), (*np.delete(table.shape, axis), key.at.size)), -1, axis)
        own = View(key.node, picked(places, {axis: np.arange(key.at.size).reshape(key.shape)}))
        laid.append(elementwise("Switch", elementwise("LT", own, 0), elementwise("Add", own, table.shape[axis]), own))

    def switched(chosen: tuple[int, ...]) -> View:
        if len(chosen) == len(keys):
            return View(table.node, picked(table.at, dict(zip(keys, chosen, strict=True))))
        found = view(np.nan)
        for k in range(lengths[len(chosen)]):
            found = elementwise("Switch", elementwise("EQ", laid[len(chosen)], k), switched((*chosen, k)), found)
        return found

    return switched(())


def is_foreign(op: Any) -> bool:
    """Whether a scalar op is none of those that the tape knows, whatever its name."""
    known = type(op).__name__ in (*OF_PYTENSOR, "Second", "Cast", "Identity")
    return not known or not type(op).__module__.startswith(("pytensor.", "pymc."))


def _wrapped(value: View, dtype: str) -> View:
    """Arithmetic in short integers wraps around, and in booleans stops at 1."""
    if dtype == "bool":
        return elementwise("NEQ", value, 0)
    if dtype.startswith("float") or dtype.endswith("64"):
        return value
    low, count = float(np.iinfo(dtype).min), 2.0 ** np.iinfo(dtype).bits
    return elementwise("Add", elementwise("Mod", elementwise("Sub", value, low), count), low)


def _cast(value: Any, source: str, dtype: str) -> View:
    if np.can_cast(source, dtype):
        return view(value)
    return _wrapped(elementwise("Trunc", value) if "int" in dtype and "float" in source else view(value), dtype)


def _elemwise(node: Any, *inputs: Any) -> Any:
    op = node.op.scalar_op
    name, dtype = type(op).__name__, node.outputs[0].type.dtype
    if is_foreign(op):
        return None
    if name == "Second":
        shape = np.broadcast_shapes(*(view(each).shape for each in inputs))
        return view(inputs[1]).moved(lambda at: np.broadcast_to(at, shape))
    if name in ("Cast", "Identity"):
        return _cast(inputs[0], node.inputs[0].type.dtype, dtype)
    if name == "Invert" and dtype != "bool":
        return elementwise("Sub", float(np.iinfo(dtype).max) if dtype.startswith("u") else -1, inputs[0])
    if name in ("AND", "OR", "XOR") and dtype != "bool":
        name = f"Bit{name}"
    if name in ("Add", "Mul", "Maximum", "Minimum"):
        found = reduce(lambda a, b: elementwise(name, a, b), inputs[1:], view(inputs[0]))
    elif _varies(*inputs):
        found = elementwise(name, *inputs)
    else:
        found = view(FUNCTIONS[name](*(np.asarray(each, dtype=float) for each in inputs)))
    overflows = name in ("Add", "Sub", "Neg", "Abs", "Sqr", "Pow") or (name == "Mul" and dtype != "bool")
    return _wrapped(found, dtype) if overflows else found


def _all(node: Any, value: View) -> View:
    failures = summed(elementwise("Invert", value), node.op.axis)
    return elementwise("EQ", failures, 0)


def _is_identity(condition: Node) -> bool:
    """A linear equation that holds at random points holds everywhere (Schwartz, 1980)."""
    size = max((node.data.stop for node in ordered([condition]) if node.op == "input"), default=0)
    return bool(Function(condition, size)(np.random.default_rng(0).normal(size=(size, 3))).all())


def _checked(node: Any, value: Any, *conditions: Any) -> View:
    # Where a zero-sum transform sees to the sum, the check would only hide that the density is Gaussian.
    if node.op.msg.startswith("mean(value"):
        conditions = tuple(each for each in conditions if not _is_identity(view(each).flat))
    each = (whole(walls(view(condition).flat), ()) for condition in conditions)
    return reduce(lambda found, wall: elementwise("Walled", found, wall), each, view(value))


def _asserted(node: Any, value: Any, *conditions: Any) -> View:
    if not all(np.all(condition) for condition in conditions if not _varies(condition)):
        raise Undefined(node.op.msg)
    return reduce(lambda x, holds: elementwise("Switch", holds, x, np.nan), filter(_varies, conditions), view(value))


def _if_else(node: Any, condition: Any, *branches: Any) -> list[Any] | None:
    yes, no = branches[: len(node.outputs)], branches[len(node.outputs) :]
    if any(view(a).shape != view(b).shape for a, b in zip(yes, no, strict=True)):
        return None
    return [elementwise("Switch", condition, a, b) for a, b in zip(yes, no, strict=True)]


def _updated(node: Any, x: Any, y: Any, *indices: Any) -> View | None:
    if _varies(*indices):
        return None
    dtype = node.outputs[0].type.dtype
    x, y = view(x), _cast(y, node.inputs[1].type.dtype, dtype)
    where = tuple(unflatten_index_variables(indices, node.op.idx_list))
    if node.op.set_instead_of_inc:
        pool, (old, new) = pooled([x, y])
        old = old.copy()
        old[where] = new
        return View(pool, old)
    if getattr(node.op, "ignore_duplicates", False):
        return None
    targets = np.arange(x.at.size).reshape(x.shape)[where]
    matrix = scatter(targets, np.broadcast_to(y.at, np.shape(targets)), (x.at.size, y.node.size))
    return _wrapped(elementwise("Add", x, whole(linear(matrix, y.node), x.shape)), dtype)


def _join(node: Any, *parts: Any) -> View:
    pool, places = pooled(parts)
    return View(pool, np.concatenate(places, axis=node.op.axis))


def _cumulative(node: Any, x: View) -> View:
    axis = node.op.axis
    x = x.moved(np.ravel) if axis is None else x.moved(lambda at: np.moveaxis(at, axis, 0))
    n, shape = x.shape[0], x.shape
    if node.op.mode == "add":
        found = algebra.product(view(np.tri(n)), x.moved(lambda at: at.reshape(n, -1)))
    else:
        rows = [x.moved(lambda at: at[0])]
        for k in range(1, n):
            rows.append(elementwise("Mul", rows[-1], View(x.node, np.asarray(x.at[k]))))
        found = stacked(rows)
    return found.moved(lambda at: np.moveaxis(at.reshape(shape), 0, axis or 0))


def _dot(node: Any, a: Any, b: Any) -> View:
    if sparse.issparse(a):
        return whole(linear(sparse.kron(a, sparse.eye(b.at[0].size)), b.flat), (a.shape[0], *b.shape[1:]))
    if sparse.issparse(b):
        return _dot(node, b.T, a.moved(np.transpose)).moved(np.transpose)
    return _wrapped(algebra.product(view(a), view(b)), node.outputs[0].type.dtype)


def _cholesky(node: Any, matrix: View) -> View:
    return (
        algebra.cholesky(matrix) if node.op.lower else algebra.transposed(algebra.cholesky(algebra.transposed(matrix)))
    )


def _solve_triangular(node: Any, a: Any, b: Any) -> View:
    a, b = algebra.triangle(view(a), node.op.lower, 1) if node.op.unit_diagonal else view(a), view(b)
    solved = algebra.solve(a, b.moved(lambda at: at.reshape(len(at), -1)), node.op.lower)
    return solved.moved(lambda at: at.reshape(b.shape))


def _solve_cholesky(node: Any, factor: Any, b: Any) -> View:
    factor, b = view(factor) if node.op.lower else algebra.transposed(view(factor)), view(b)
    half = algebra.solve(factor, b.moved(lambda at: at.reshape(len(at), -1)), True)
    return algebra.solve(algebra.transposed(factor), half, False).moved(lambda at: at.reshape(b.shape))


def _solve(node: Any, a: Any, b: Any) -> View | None:
    if node.op.assume_a not in ("gen", "pos", "sym"):
        return None
    a, b = view(a), view(b)
    if node.op.assume_a != "gen":
        # Only one triangle is read.
        a = a.moved(lambda at: np.where(np.tri(len(at), dtype=bool) == node.op.lower, at, at.T))
    solved = algebra.product(algebra.inverse(a), b.moved(lambda at: at.reshape(len(at), -1)))
    return solved.moved(lambda at: at.reshape(b.shape))


def _sort(node: Any, x: View, *axis: Any) -> View:
    where = int(axis[0]) if axis else getattr(node.op, "axis", -1)
    return algebra.ascending(x, where % x.at.ndim)


def _same(_: Any, first: Any, *__: Any) -> View:
    return view(first)


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Elemwise": _elemwise,
    "Shape": lambda _, x: np.array(x.shape, dtype=np.int64),
    "Shape_i": lambda node, x: np.array(x.shape[node.op.i], dtype=np.int64),
    "Alloc": lambda _, x, *shape: (
        None if _varies(*shape) else x.moved(lambda at: np.broadcast_to(at, tuple(map(int, shape))))
    ),
    "AllocEmpty": lambda _, *shape: None if _varies(*shape) else view(np.zeros(tuple(map(int, shape)))),
    "MakeVector": lambda _, *parts: stacked(parts),
    "Join": _join,
    "IncSubtensor": _updated,
    "AdvancedIncSubtensor": _updated,
    "Sum": lambda node, x: summed(x, node.op.axis),
    "Prod": lambda node, x: folded("Mul", x, node.op.axis),
    "Max": lambda node, x: folded("Maximum", x, node.op.axis),
    "Min": lambda node, x: folded("Minimum", x, node.op.axis),
    "All": _all,
    "Any": lambda node, x: elementwise("NEQ", summed(elementwise("NEQ", x, 0), node.op.axis), 0),
    "CumOp": _cumulative,
    "CheckParameterValue": _checked,
    "CheckAndRaise": _asserted,
    "Assert": _asserted,
    "IfElse": _if_else,
    "Dot": _dot,
    "StructuredDot": _dot,
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
    "CholeskySolve": _solve_cholesky,
    "Solve": _solve,
    "MatrixInverse": lambda _, a: algebra.inverse(a),
    "Det": lambda _, a: algebra.determinant(a),
    "SortOp": _sort,
}
_CHECKS_AND_CASTS = ("SpecifyShape", "SpecifyAssumptions", "ScalarFromTensor", "TensorFromScalar")
_HINTS = ("DeepCopyOp", "ViewOp", "CpuContiguous", "ZeroGrad", "DisconnectedGrad", "GradClip", "GradScale")
TRANSLATIONS.update(dict.fromkeys((*_CHECKS_AND_CASTS, *_HINTS), _same))
