"""PyMC's checks of parameters as walls, without those that provably hold (redundant check elimination).

Checking every category's probability in every row would cost several times the likelihood. A softmax needs no check,
and differences of sigmoids need only have their cutpoints in order.
"""

from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.elementwise import apply, logit
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, linear, selection, spread, take

# A constant matrix for each of some steps, and a constant.
type _Affine = tuple[dict[Node, Any], Array]

# Steps through which a sum is expanded. What cancels in a check lies just beneath it.
_DEPTH = 6


def walls(condition: Node) -> Node:
    """A wall for each of the conditions that make up this one, since together they would tie all variables."""
    if condition.op == "EQ" and condition.args[1].equals(0):
        count = condition.args[0]
        failed = count.args[0] if count.op in ("linear", "take") else count
        if failed.op == "Invert" and (count.op != "linear" or (count.data.data > 0).all()):
            each = walls(failed.args[0])
            if count is failed:
                return each
            return linear(count.data, each) if count.op == "linear" else take(each, count.data)
    if condition.op == "take":
        return take(walls(condition.args[0]), condition.data)
    if condition.op == "join":
        return join([walls(part) for part in condition.args])
    if condition.op in ("LE", "GE") and (found := _simpler(*condition.args[:: 1 if condition.op == "LE" else -1])):
        return spread(found, condition.size)
    return apply("Wall", condition)


def _simpler(low: Node, high: Node) -> Node | None:
    """The wall for low ≤ high."""
    if high.equals(1) and (_shares(low) is not None or _logits(low)):
        return constant(0)
    if low.equals(0) and (logits := _logits(high)):
        return _in_order(*logits)
    if low.op == "Abs" and high.is_constant and (high.data >= 0).all():
        gap = low.args[0]
        if gap.op == "Sub" and gap.args[1].equals(1) and _is_one(gap.args[0]):
            return constant(0)
    return None


def _shares(x: Node) -> Any:
    """Of positive numbers over their sums: the matrix that sums them."""
    if x.op != "TrueDiv" or not x.args[0].positive or x.args[1].op != "take":
        return None
    parts, totals, rows = x.args[0], x.args[1].args[0], x.args[1].data
    if totals.op != "linear" or totals.args[0] is not parts:
        return None
    return totals.data if _is_same(totals.data, selection(rows, totals.size).T) else None


def _is_same(a: Any, b: Any) -> bool:
    return b is not None and a.shape == b.shape and not (a != b).nnz


def _logits(x: Node) -> tuple[Node, Node] | None:
    """Of a difference of sigmoids."""
    a, b = map(logit, x.args) if x.op == "Sub" else (None, None)
    return (a, b) if a and b else None


def _is_one(total: Node) -> bool:
    if total.op != "linear":
        return False
    if _is_same(total.data, _shares(total.args[0])):
        return True
    if not _logits(total.args[0]):
        return False
    matrices, shift = _expanded(total.args[0], total.data)
    return not matrices and bool((shift == 1).all())


def _in_order(high: Node, low: Node) -> Node | None:
    """Each distinct condition is tested once, after what is common to both of its sides has cancelled."""
    gap = apply("Sub", high, low)
    matrices, shift = _expanded(gap, sparse.eye_array(gap.size, format="csr"))
    if np.isnan(shift).any():
        return None
    # An infinite gap, beside a first or last category, is so whatever is added to it.
    matrices = {node: sparse.diags_array(np.isfinite(shift) * 1.0) @ matrix for node, matrix in matrices.items()}
    rng = np.random.default_rng(0)
    fingerprints = sum((matrix @ rng.normal(size=node.size) for node, matrix in matrices.items()), np.zeros(gap.size))
    _, kept, back = np.unique(np.c_[shift, fingerprints], axis=0, return_index=True, return_inverse=True)
    found = constant(shift[kept])
    for node, matrix in matrices.items():
        found = apply("Add", found, linear(matrix[kept], node))
    return take(apply("Wall", apply("GE", found, constant(0))), back)


def _expanded(x: Node, matrix: Any, depth: int = _DEPTH) -> _Affine:
    """The matrix times x, as a sum over the steps beneath its sums and moves."""
    matrix = sparse.csr_array(matrix)
    if x.is_constant:
        return {}, matrix @ x.data
    if not depth or x.op not in ("take", "join", "Add", "Sub", "Neg"):
        return {x: matrix}, np.zeros(matrix.shape[0])
    if x.op == "take":
        weights = [matrix @ selection(x.data, x.args[0].size)]
    elif x.op == "join":
        ends = np.cumsum([arg.size for arg in x.args])
        weights = [matrix[:, end - arg.size : end] for arg, end in zip(x.args, ends, strict=True)]
    else:
        weights = [matrix @ selection(np.arange(x.size) % arg.size, arg.size) for arg in x.args]
        weights[-1] = weights[-1] if x.op == "Add" else -weights[-1]
    matrices: dict[Node, Any] = {}
    shift = np.zeros(matrix.shape[0])
    for arg, weight in zip(x.args, weights, strict=True):
        own, more = _expanded(arg, weight, depth - 1)
        shift += more
        for node, each in own.items():
            matrices[node] = matrices[node] + each if node in matrices else each
    return {node: each for node, each in matrices.items() if each.count_nonzero()}, shift
