"""A log density as a weighted sum of its smallest terms, and a quantity as monotone steps on a simpler one.

The first is a partially separable form (Griewank and Toint, 1982), whose weights come from a reverse sweep over the
steps that are linear.
"""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.elementwise import apply, is_exponential, restricted
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, linear, ordered

type Step = tuple[str, float, float]


class Terms:
    def __init__(self, weights: Mapping[Node, Array]) -> None:
        self.offset, self._leaves = 0.0, []
        pending = dict(weights)
        for node in reversed(ordered(weights)):
            weight = pending.pop(node, None)
            if weight is None or not (used := np.flatnonzero(weight)).size:
                continue
            if node.is_constant:
                self.offset += float(weight[used] @ node.data[used])
            elif (parts := _parts(node, weight)) is None:
                self._leaves.append((restricted(node, used), weight[used], node.op == "Wall"))
            else:
                for arg, part in parts:
                    pending[arg] = pending.get(arg, 0) + (part if arg.size == part.size else part.sum(keepdims=True))
        self.each = join([leaf for leaf, _, _ in self._leaves])

    def summed(self, groups: Any = None) -> Node:
        """The sum of all terms or, for each row of a sparse matrix, of those that it marks."""
        total, walls = constant([self.offset] if groups is None else np.zeros(groups.shape[0])), constant(0)
        is_whole = groups is None
        groups = sparse.csc_array(np.ones((1, self.each.size)) if groups is None else groups, dtype=float)
        start = 0
        for leaf, weight, is_wall in self._leaves:
            matrix = groups[:, start : start + leaf.size]
            start += leaf.size
            if (used := np.flatnonzero(np.diff(matrix.indptr))).size:
                part = linear(matrix[:, used] * weight[used], restricted(leaf, used))
                total, walls = (total, apply("Add", walls, part)) if is_wall else (apply("Add", total, part), walls)
        if is_whole and (large := [(leaf, weight) for leaf, weight, _ in self._leaves if _may_cancel(leaf)]):
            sizes = (linear(np.abs(weight)[None], apply("Abs", leaf)) for leaf, weight in large)
            total = apply("Trusted", total, reduce(partial(apply, "Add"), sizes))
        return apply("Walled", total, walls)


def _may_cancel(leaf: Node) -> bool:
    """Whether a term may be vast where the whole is not: a log-gamma, or what an exponential scales, of either sign."""
    is_scaled = leaf.op in ("Mul", "TrueDiv") and any(map(is_exponential, leaf.args))
    return leaf.op == "GammaLn" or (is_scaled and not all(arg.positive or arg.op == "Sqr" for arg in leaf.args))


def _parts(node: Node, weight: Array) -> list[tuple[Node, Array]] | None:
    first, second = (*node.args, None, None)[:2]
    if first is None:
        return None
    match node.op:
        case "take":
            return [(first, np.bincount(node.data, weight, first.size))]
        case "join":
            return list(zip(node.args, np.split(weight, np.cumsum([a.size for a in node.args[:-1]])), strict=True))
        case "linear":
            return [(first, node.data.T @ weight)]
        case "Neg":
            return [(first, -weight)]
    if second is None:
        return None
    if node.op in ("Add", "Walled", "Sub"):
        return [(first, weight), (second, -weight if node.op == "Sub" else weight)]
    if node.op == "Mul":
        factor, other = (first, second) if first.is_constant else (second, first)
        if factor.is_constant and factor.finite:
            return [(other, weight * factor.data)]
    if node.op == "TrueDiv" and second.is_constant and second.data.all():
        return [(first, weight / second.data)]
    return None


_MONOTONE = {"Exp": "exp", "Sigmoid": "sigmoid", "Softplus": "softplus", "Tanh": "tanh", "Erf": "erf", "Erfc": "erfc"}
_POWERS = {"Sqrt": 0.5, "Sqr": 2.0, "Reciprocal": -1.0}


def peeled(node: Node, at: int) -> tuple[Node, int, tuple[Step, ...]]:
    """The innermost element of which this one is a strictly monotone function, and that function's steps in order."""
    steps: list[Step] = []
    while True:
        if node.op == "take":
            node, at = node.args[0], int(node.data[at])
        elif node.op == "join":
            for part in node.args:
                if at < part.size:
                    break
                at -= part.size
            node = part
        elif found := _outermost(node, at):
            node, at, outer = found
            steps[:0] = outer
        else:
            return node, at, tuple(steps)


def _outermost(node: Node, at: int) -> tuple[Node, int, list[Step]] | None:
    if node.op == "linear":
        low, high = node.data.indptr[at : at + 2]
        steps = [("affine", 0.0, float(node.data.data[low]))] if high == low + 1 else []
        return (node.args[0], int(node.data.indices[low]), steps) if steps else None
    varying = [arg for arg in node.args if not arg.is_constant]
    if len(varying) != 1 or node.op in ("opaque", "product", "solve"):
        return None
    inner, is_first = varying[0], varying[0] is node.args[0]
    c = next((float(arg.data[at % arg.size]) for arg in node.args if arg.is_constant), 1.0)
    steps = []
    if node.op in _MONOTONE:
        steps = [(_MONOTONE[node.op], 0.0, 0.0)]
    elif node.op == "Add":
        steps = [("affine", c, 1.0)]
    elif node.op == "Sub":
        steps = [("affine", -c, 1.0) if is_first else ("affine", c, -1.0)]
    elif node.op == "Neg":
        steps = [("affine", 0.0, -1.0)]
    elif c and (node.op == "Mul" or (node.op == "TrueDiv" and is_first)):
        steps = [("affine", 0.0, c if node.op == "Mul" else 1 / c)]
    elif node.op == "Pow" and not is_first and 0 < c != 1:
        steps = [("affine", 0.0, float(np.log(c))), ("exp", 0.0, 0.0)]
    elif c and inner.positive and node.op == "TrueDiv":
        steps = [("power", -1.0, 0.0), ("affine", 0.0, c)]
    elif c and inner.positive and is_first and (node.op in _POWERS or node.op == "Pow"):
        steps = [("power", _POWERS.get(node.op, c), 0.0)]
    return (inner, at % inner.size, steps) if steps and np.isfinite(c) else None
