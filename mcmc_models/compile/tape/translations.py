"""How each of PyTensor's ops is written on a tape. A translation that returns None does not apply."""

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np
from pytensor.tensor.subtensor import unflatten_index_variables
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.elementwise import FUNCTIONS, apply
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, join, linear, scatter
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

_MOVES = {"DimShuffle", "Reshape", "Subtensor", "AdvancedSubtensor", "ExtractDiag", "Repeat", "Split"}
_MOVES |= {"JoinDims", "SplitDims"}
_MOST_CHOICES = 500


def performed(node: Any, inputs: list[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [cell[0] for cell in storage]


def _varies(*values: Any) -> bool:
    return any(isinstance(value, View) for value in values)


def moved(node: Any, first: Any = None, *rest: Any) -> Any:
    """An op that only rearranges its first input can be run on that input's index."""
    name = type(node.op).__name__
    if name not in _MOVES:
        return None
    if not _varies(*rest):
        return [View(first.node, np.asarray(at)) for at in performed(node, [first.at, *rest])]
    return _chosen(node, view(first), rest) if "Subtensor" in name else None


def _chosen(node: Any, table: View, indices: tuple[Any, ...]) -> View | None:
    """table[z] or table[i, z] for a variable z, as one switch for each row. This keeps the entries of z apart."""
    where = list(unflatten_index_variables(indices, node.op.idx_list))
    axes = [axis for axis, each in enumerate(where) if isinstance(each, View)]
    is_mask = any(each.type.dtype == "bool" for each in node.inputs[1:])
    if len(axes) != 1 or sum(map(_varies, indices)) != 1 or is_mask or table.shape[axes[0]] > _MOST_CHOICES:
        return None
    axis, key = axes[0], where[axes[0]]
    found, rows = view(np.nan), table.shape[axis]

    def picked(array: Array, index: Array) -> Array:
        return np.asarray(array[(*where[:axis], index, *where[axis + 1 :])])

    # Indexing a table of the key's own places lays the key out as the result is.
    places = np.moveaxis(np.broadcast_to(key.at.ravel(), (*np.delete(table.shape, axis), key.at.size)), -1, axis)
    laid = View(key.node, picked(places, np.arange(key.at.size).reshape(key.shape)))
    laid = elementwise("Switch", elementwise("LT", laid, 0, function=np.less), elementwise("Add", laid, rows), laid)
    for k in range(rows):
        row = View(table.node, picked(table.at, np.full(key.shape, k)))
        found = elementwise("Switch", elementwise("EQ", laid, k), row, found)
    return found


def _scalar_function(op: Any) -> Callable[..., Array]:
    name = type(op).__name__
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    if spec := getattr(op, "nfunc_spec", None):
        module, _, function = spec[0].rpartition(".")
        return getattr(import_module(module or "numpy"), function)
    return np.vectorize(op.impl, otypes=[float])


def _elemwise(node: Any, *inputs: Any) -> Any:
    op = node.op.scalar_op
    name, dtype = type(op).__name__, node.outputs[0].type.dtype
    if len(node.outputs) > 1 or dtype.startswith("complex") or (name in ("AND", "OR", "XOR") and dtype != "bool"):
        return None if _varies(*inputs) else performed(node, list(inputs))
    if name == "Second":
        shape = np.broadcast_shapes(*(view(each).shape for each in inputs))
        return view(inputs[1]).moved(lambda at: np.broadcast_to(at, shape))
    if name == "Cast" and dtype == "bool":
        return elementwise("NEQ", inputs[0], 0)
    if name in ("Cast", "Identity"):
        rounds = "int" in dtype and node.inputs[0].type.dtype.startswith("float")
        return elementwise("Trunc", inputs[0]) if rounds else view(inputs[0])
    function = _scalar_function(op)
    if name == "Add" and dtype == "bool":
        name = "Maximum"
    if name in ("Add", "Mul", "Maximum", "Minimum"):
        return reduce(lambda a, b: elementwise(name, a, b), inputs[1:], view(inputs[0]))
    if not _varies(*inputs):
        return view(function(*(np.asarray(each, dtype=float) for each in inputs)))
    return elementwise(name, *inputs, function=function)


def _all(node: Any, value: View) -> View:
    failures = summed(elementwise("Invert", value), node.op.axis)
    return elementwise("EQ", failures, 0)


def _walls(condition: Node) -> Node:
    """A wall for each of the conditions that make up this one, since together they would tie all variables."""
    if condition.op == "EQ" and condition.args[1].equals(0):
        count = condition.args[0]
        failed = count.args[0] if count.op in ("linear", "take") else count
        if failed.op == "Invert" and (count.op != "linear" or (count.data.data > 0).all()):
            walls = _walls(failed.args[0])
            if count is failed:
                return walls
            return linear(count.data, walls) if count.op == "linear" else View(walls, count.data).flat
    if condition.op == "take":
        return View(_walls(condition.args[0]), condition.data).flat
    if condition.op == "join":
        return join([_walls(part) for part in condition.args])
    return apply("Wall", condition)


def _checked(node: Any, value: Any, condition: Any) -> View:
    # The transform of a zero-sum variable sees to its sum, and the check would hide that the density is Gaussian.
    if node.op.msg.startswith("mean(value"):
        return view(value)
    return elementwise("Walled", value, whole(_walls(view(condition).flat), ()))


def _updated(node: Any, x: Any, y: Any, *indices: Any) -> View | None:
    if _varies(*indices):
        return None
    x, y, where = view(x), view(y), tuple(unflatten_index_variables(indices, node.op.idx_list))
    if node.op.set_instead_of_inc:
        pool, (old, new) = pooled([x, y])
        old = old.copy()
        old[where] = new
        return View(pool, old)
    if getattr(node.op, "ignore_duplicates", False):
        return None
    targets = np.arange(x.at.size).reshape(x.shape)[where]
    matrix = scatter(targets, np.broadcast_to(y.at, np.shape(targets)), (x.at.size, y.node.size))
    return elementwise("Add", x, whole(linear(matrix, y.node), x.shape))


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


def _dot(_: Any, a: Any, b: Any) -> View:
    return algebra.product(view(a), view(b))


def _sparse_dot(_: Any, a: Any, b: Any) -> View | None:
    if not sparse.issparse(a):
        return None
    return whole(linear(sparse.kron(a, sparse.eye(b.at[0].size)), b.flat), (a.shape[0], *b.shape[1:]))


def _cholesky(node: Any, matrix: View) -> View:
    return (
        algebra.cholesky(matrix) if node.op.lower else algebra.transposed(algebra.cholesky(algebra.transposed(matrix)))
    )


def _solve_triangular(node: Any, a: Any, b: Any) -> View | None:
    if node.op.unit_diagonal:
        return None
    b = view(b)
    solved = algebra.solve(view(a), b.moved(lambda at: at.reshape(len(at), -1)), node.op.lower)
    return solved.moved(lambda at: at.reshape(b.shape))


def _solve_cholesky(node: Any, factor: Any, b: Any) -> View:
    factor, b = view(factor) if node.op.lower else algebra.transposed(view(factor)), view(b)
    half = algebra.solve(factor, b.moved(lambda at: at.reshape(len(at), -1)), True)
    return algebra.solve(algebra.transposed(factor), half, False).moved(lambda at: at.reshape(b.shape))


def _inverses(matrices: Array) -> Array:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return algebra.each_point(np.linalg.inv, matrices.shape[1:])(matrices)


def _inverse(_: Any, a: Any) -> View:
    if not _varies(a):
        return view(np.linalg.inv(a))
    return algebra.opaque(_inverses, a.shape, a, work=500 + a.shape[0] ** 3 / 5)


def _solve(node: Any, a: Any, b: Any) -> View | None:
    if node.op.assume_a not in ("gen", "pos", "sym"):
        return None
    b = view(b)
    solved = algebra.product(_inverse(node, a), b.moved(lambda at: at.reshape(len(at), -1)))
    return solved.moved(lambda at: at.reshape(b.shape))


def _sort(node: Any, x: View, *axis: Any) -> View:
    where = int(axis[0]) if axis else getattr(node.op, "axis", -1)
    return algebra.opaque(lambda tensors: np.sort(tensors, axis=where % x.at.ndim + 1), x.shape, x)


def _same(_: Any, first: Any, *__: Any) -> View:
    return view(first)


TRANSLATIONS: dict[str, Callable[..., Any]] = {
    "Elemwise": _elemwise,
    "Shape": lambda _, x: np.array(x.shape, dtype=np.int64),
    "Shape_i": lambda node, x: np.array(x.shape[node.op.i], dtype=np.int64),
    "Alloc": lambda _, x, *shape: (
        None if _varies(*shape) else x.moved(lambda at: np.broadcast_to(at, tuple(map(int, shape))))
    ),
    "AllocEmpty": lambda _, *shape: view(np.zeros(tuple(map(int, shape)))),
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
    "Dot": _dot,
    "StructuredDot": _sparse_dot,
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
    "CholeskySolve": _solve_cholesky,
    "Solve": _solve,
    "MatrixInverse": _inverse,
    "Det": lambda _, a: algebra.opaque(np.linalg.det, (), a, work=500 + a.shape[0] ** 3 / 20),
    "SortOp": _sort,
}
_CHECKS_AND_CASTS = (
    "SpecifyShape",
    "SpecifyAssumptions",
    "ScalarFromTensor",
    "TensorFromScalar",
    "CheckAndRaise",
    "Assert",
)
_HINTS = ("DeepCopyOp", "ViewOp", "CpuContiguous", "ZeroGrad", "DisconnectedGrad", "GradClip", "GradScale")
TRANSLATIONS.update(dict.fromkeys((*_CHECKS_AND_CASTS, *_HINTS), _same))
