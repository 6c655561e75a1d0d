"""What can be proved from a tape: which coordinates an element depends on, in what degree, and its gradient."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.elementwise import apply, is_elementwise
from conjcheck.mcmc_models.compile.tape.nodes import (
    Array,
    Node,
    constant,
    join,
    linear,
    ordered,
    selection,
    spread,
    take,
)
from conjcheck.mcmc_models.compile.tape.views import whole

BEYOND = 3


def _sources(node: Node) -> Iterator[tuple[Node, Array, Array]]:
    """For a step on whole tensors: element i depends on each element j of the argument with mine[i] == its[j]."""
    at = np.arange(node.size)
    if node.op == "product":
        _, k, n = node.data
        yield node.args[0], at // n, np.arange(node.args[0].size) // k
        yield node.args[1], at % n, np.arange(node.args[1].size) % n
    elif node.op == "solve":
        yield node.args[0], 0 * at, np.zeros(node.args[0].size, dtype=int)
        yield node.args[1], at % node.data[1], at % node.data[1]
    else:
        yield from ((arg, 0 * at, np.zeros(arg.size, dtype=int)) for arg in node.args)


def dependence(nodes: Sequence[Node], coordinates: int) -> Any:
    marks: dict[Node, Any] = {}
    last = {arg: node for node in nodes for arg in node.args}
    for node in nodes:
        args = [arg for arg in node.args if not arg.is_constant]
        if node.op == "input":
            found = selection(np.arange(node.data.start, node.data.stop), coordinates).astype(bool)
        elif not args:
            found = sparse.csr_array((node.size, coordinates), dtype=bool)
        elif node.op == "take":
            found = marks[args[0]][node.data]
        elif node.op == "join":
            found = sparse.vstack([marks[arg] for arg in node.args], format="csr")
        elif node.op == "linear":
            found = node.data.astype(bool) @ marks[args[0]]
        elif is_elementwise(node):
            parts = (marks[a] if a.size == node.size else marks[a][np.zeros(node.size, dtype=int)] for a in args)
            found = reduce(lambda a, b: a + b, parts)
        else:
            gathered = (
                sparse.csr_array(selection(its, its.max() + 1).T.astype(bool) @ marks[arg])[mine]
                for arg, mine, its in _sources(node)
            )
            found = reduce(lambda a, b: a + b, gathered)
        marks[node] = found
        for arg in set(node.args):
            if last[arg] is node:
                del marks[arg]
    return sparse.csr_array(marks[nodes[-1]])


def degrees(nodes: Sequence[Node], chosen: Array) -> dict[Node, Array]:
    found: dict[Node, Array] = {}
    for node in nodes:
        args = [found[arg] for arg in node.args]
        if node.op == "input":
            found[node] = chosen[node.data].astype(np.int8)
        elif not any(arg.any() for arg in args):
            found[node] = np.zeros(node.size, dtype=np.int8)
        else:
            found[node] = np.broadcast_to(np.minimum(_degree(node, args), BEYOND), node.size).astype(np.int8)
    return found


def _degree(node: Node, args: list[Array]) -> Any:
    match node.op:
        case "take":
            return args[0][node.data]
        case "join":
            return np.concatenate(args)
        case "linear":
            return sum((abs(node.data) @ (args[0] > k) > 0).astype(np.int8) for k in range(BEYOND))
        case "Add" | "Sub" | "Neg":
            return reduce(np.maximum, args)
        case "Mul":
            return args[0] + args[1]
        case "Sqr":
            return 2 * args[0]
        case "TrueDiv" | "Walled" | "Trusted":
            return args[0] + BEYOND * args[1]
        case "Switch":
            return BEYOND * args[0] + np.maximum(args[1], args[2])
        case "product":
            return args[0].max() + args[1].max()
        case "solve":
            return BEYOND * args[0].max() + args[1].max()
    return BEYOND * reduce(np.maximum, args) if is_elementwise(node) else BEYOND


def gradient(total: Node, inputs: Sequence[Node], chosen: Array) -> Node:
    """Of a scalar that is at most quadratic in `inputs`, so only the steps of a polynomial need rules."""
    nodes = ordered([total])
    active = {node for node, degree in degrees(nodes, chosen).items() if degree.any()}
    # A single element stands for the same value in every place.
    slopes = {total: constant(1)}
    for node in reversed(nodes):
        if node not in slopes or node not in active:
            continue
        for k, arg in enumerate(node.args):
            if arg in active and (part := _pulled_back(node, k, slopes[node])) is not None:
                if is_elementwise(node) and arg.size < node.size:
                    part = linear(np.ones((1, node.size)), spread(part, node.size))
                slopes[arg] = apply("Add", slopes[arg], part) if arg in slopes else part
    return join([spread(slopes.get(node, constant(0)), node.size) for node in inputs])


def _pulled_back(node: Node, k: int, slope: Node) -> Node | None:
    args = node.args
    if not is_elementwise(node):
        slope = spread(slope, node.size)
    match node.op, k:
        case ("Add", _) | ("Sub" | "Walled" | "Trusted", 0):
            return slope
        case ("Neg", _) | ("Sub", 1):
            return _times(slope, constant(-1))
        case "Mul", _:
            return _times(slope, args[1 - k])
        case "Sqr", _:
            return _times(_times(slope, constant(2)), args[0])
        case "TrueDiv", 0:
            return _times(slope, apply("TrueDiv", constant(1), args[1]))
        case "Switch", 1 | 2:
            return apply("Switch", args[0], *((slope, constant(0)) if k == 1 else (constant(0), slope)))
        case "take", _:
            return _mapped(selection(node.data, args[0].size).T, slope)
        case "join", _:
            return take(slope, sum(arg.size for arg in args[:k]) + np.arange(args[k].size))
        case "linear", _:
            return _mapped(node.data.T, slope)
        case "product", _:
            m, inner, n = node.data
            a, b, outer = whole(args[0], (m, inner)), whole(args[1], (inner, n)), whole(slope, (m, n))
            factors = (algebra.transposed(a), outer) if k else (outer, algebra.transposed(b))
            return algebra.product(*factors).flat
        case "solve", 1:
            n, columns, lower = node.data
            return algebra.solve(algebra.transposed(whole(args[0], (n, n))), whole(slope, (n, columns)), not lower).flat
    return None


def _scalar_and_vector(node: Node) -> tuple[Node, Node] | None:
    if node.op == "Mul" and node.args[0].size == 1 < node.size:
        return node.args[0], node.args[1]
    return None


def _times(a: Node, b: Node) -> Node:
    """Gathers the factors that are single numbers, which then cost nothing for each row."""
    a, b = (b, a) if b.size == 1 else (a, b)
    if a.size == 1 and (parts := _scalar_and_vector(b)):
        a, b = apply("Mul", a, parts[0]), parts[1]
    elif parts := _scalar_and_vector(a):
        a, b = parts[0], apply("Mul", parts[1], b)
    return apply("Mul", a, b)


def _mapped(matrix: Any, slope: Node) -> Node:
    parts = _scalar_and_vector(slope)
    return apply("Mul", parts[0], linear(matrix, parts[1])) if parts else linear(matrix, slope)
