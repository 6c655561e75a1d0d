"""Reverse-mode differentiation (Griewank and Walther, 2008, "Evaluating Derivatives", chapter 3).

From the output back, each step adds its adjoint times its partial derivative to the adjoint of each argument. The
adjoints are steps of the same tape, so a gradient shares the value's work, and its sparsity is read like any other's.
The rules for matrices are those of Giles (2008), "Collected matrix derivative results".

Where the value is not finite, the gradient means nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.derivatives import PARTIALS
from conjcheck.mcmc_models.compile.tape.elementwise import apply, is_elementwise
from conjcheck.mcmc_models.compile.tape.functions import PIECEWISE_CONSTANT
from conjcheck.mcmc_models.compile.tape.nodes import Node, constant, join, linear, ordered, selection, spread, take
from conjcheck.mcmc_models.compile.tape.views import whole

_POLYNOMIAL = {"Add", "Sub", "Neg", "Mul", "Sqr", "Walled", "Trusted", "join", "product"}


def gradient(total: Node, inputs: Sequence[Node]) -> Node:
    """Of a scalar, in the elements of these inputs."""
    nodes, active = ordered([total]), set(inputs)
    for node in nodes:
        if any(arg in active and _has_slope(node, k) for k, arg in enumerate(node.args)):
            active.add(node)
    # A single element stands for the same value in every place.
    parts: dict[Node, list[Node]] = defaultdict(list, {total: [constant(1)]})
    # Adjoints of some of a step's elements, with the places of those.
    picked: dict[Node, list[tuple[Any, Node]]] = defaultdict(list)
    # The steps whose adjoint may be zero where they are not finite, or infinite where they are flat.
    guarded: set[Node] = set()

    def adjoint(node: Node) -> Node:
        return reduce(partial(apply, "Add"), [*parts.pop(node, []), *_scattered(picked.pop(node, []))], constant(0))

    for node in reversed(nodes):
        if node.op == "input" or node not in active or (slope := adjoint(node)).equals(0):
            continue
        ends = np.cumsum([arg.size for arg in node.args])
        for k, arg in enumerate(node.args):
            if arg not in active or not _has_slope(node, k):
                continue
            if node in guarded or not _is_plain(node, k):
                guarded.add(arg)
            if node.op == "take":
                picked[arg].append((selection(node.data, arg.size).T, spread(slope, node.size)))
            elif node.op == "join":
                parts[arg].append(slope if slope.size == 1 else take(slope, np.arange(ends[k] - arg.size, ends[k])))
            elif is_elementwise(node):
                part = _times(slope, _partial(node, k), "Chain" if arg in guarded else "Mul")
                parts[arg].append(_mapped(np.ones((1, node.size)), part) if arg.size < node.size else part)
            else:
                parts[arg].append(_pulled_back(node, k, spread(slope, node.size), node in guarded))
    return join([spread(adjoint(node), node.size) for node in inputs])


def _has_slope(node: Node, k: int) -> bool:
    return node.op not in PIECEWISE_CONSTANT and (node.op not in PARTIALS or PARTIALS[node.op][k] is not None)


def _is_plain(node: Node, k: int) -> bool:
    """Whether the step is a polynomial that uses all the elements of this argument."""
    if node.op in ("take", "linear"):
        return bool(np.bincount(node.data if node.op == "take" else node.data.indices, None, node.args[0].size).all())
    return node.op in _POLYNOMIAL or (node.op, k) in (("TrueDiv", 0), ("solve", 1))


def _partial(node: Node, k: int) -> Node:
    rule = PARTIALS[node.op][k] if node.op in PARTIALS else None
    found = rule(node, *node.args) if rule else node.data.partial(k, *node.args)
    return found if isinstance(found, Node) else constant(found)


def _scattered(picked: list[tuple[Any, Node]]) -> list[Node]:
    """A loop picks each element apart, and a vector for each would cost the square of its length."""
    if len(picked) <= 2:
        return [_mapped(*each) for each in picked]
    return [linear(sparse.hstack([matrix for matrix, _ in picked]), join([slope for _, slope in picked]))]


def _pulled_back(node: Node, k: int, slope: Node, is_guarded: bool) -> Node:
    args = node.args

    def finite(value: Node) -> Node:
        # What such a value spoils is either not taken, or leaves the result undefined anyway.
        return apply("FiniteOrZero", value) if is_guarded and not value.finite else value

    if node.op == "linear":
        return _mapped(node.data.T, slope)
    if node.op == "product":
        m, inner, n = node.data
        outer, other = whole(slope, (m, n)), whole(finite(args[1 - k]), (m, inner) if k else (inner, n))
        factors = (algebra.transposed(other), outer) if k else (outer, algebra.transposed(other))
        return algebra.product(*factors).flat
    if node.op == "solve":
        n, columns, lower = node.data

        def solved() -> Node:
            return algebra.solve(algebra.transposed(whole(args[0], (n, n))), whole(slope, (n, columns)), not lower).flat

        right = finite(node.once(("adjoint", slope), solved))
        if k:
            return right
        negated = whole(apply("Neg", right), (n, columns))
        outer = algebra.product(negated, algebra.transposed(whole(finite(node), (n, columns))))
        return algebra.triangle(outer, lower).flat
    part = node.data.pullback(node, k, slope)
    if not is_guarded:
        return part
    return apply("Chain", apply("NEQ", linear(np.ones((1, node.size)), apply("Abs", slope)), constant(0)), part)


def _scalar_and_vector(node: Node) -> tuple[Node, Node] | None:
    if node.op in ("Mul", "Chain") and node.args[0].size == 1 < node.size:
        return node.args[0], node.args[1]
    return None


def _times(a: Node, b: Node, op: str) -> Node:
    """Gathers the factors that are single numbers, which then cost nothing for each row."""
    scalars: list[Node] = []
    vectors: list[Node] = []
    for factor in (a, b):
        for each in _scalar_and_vector(factor) or [factor]:
            (scalars if each.size == 1 else vectors).append(each)
    scalar, vector = (reduce(partial(apply, op), group, constant(1)) for group in (scalars, vectors))
    return apply(op, scalar, vector)


def _mapped(matrix: Any, slope: Node) -> Node:
    if parts := _scalar_and_vector(slope):
        return apply(slope.op, parts[0], linear(matrix, parts[1]))
    return linear(matrix, spread(slope, matrix.shape[1]))
