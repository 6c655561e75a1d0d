"""What can be proved from a tape: which coordinates an element depends on, and in what degree.

The first is the forward propagation of sparsity patterns (Griewank and Walther, 2008, section 7.1).
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.elementwise import is_elementwise
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, selection

BEYOND = 3
# Marks in one pattern, which take 5 to 9 bytes each.
MOST_DEPENDENCIES = 30_000_000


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


def _require_room(marks: float) -> None:
    if marks > MOST_DEPENDENCIES:
        raise Untraceable(
            f"one of its steps has {marks:,.0f} pairs of a value and a parameter that it depends on, "
            f"and the limit is {MOST_DEPENDENCIES:,}"
        )


def _rows(pattern: Any, index: Array) -> Any:
    _require_room(np.diff(pattern.indptr)[index].sum(dtype=float))
    return pattern[index]


def _combined(matrix: Any, pattern: Any) -> Any:
    """Each row is the union of the pattern's rows that the matrix marks."""
    matrix = matrix.astype(bool)
    _require_room(np.minimum(matrix @ np.diff(pattern.indptr).astype(float), pattern.shape[1]).sum())
    return sparse.csr_array(matrix @ pattern)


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
            found = _rows(marks[args[0]], node.data)
        elif node.op == "join":
            found = sparse.vstack([marks[arg] for arg in node.args], format="csr")
        elif node.op == "linear":
            found = _combined(node.data, marks[args[0]])
        elif is_elementwise(node):
            parts = (marks[a] if a.size == node.size else _rows(marks[a], np.zeros(node.size, dtype=int)) for a in args)
            found = reduce(lambda a, b: a + b, parts)
        else:
            gathered = (
                _rows(_combined(selection(its, its.max() + 1).T, marks[arg]), mine) for arg, mine, its in _sources(node)
            )
            found = reduce(lambda a, b: a + b, gathered)
        marks[node] = sparse.csr_array(found)
        for arg in set(node.args):
            if last[arg] is node:
                del marks[arg]
    return marks[nodes[-1]]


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
        case "Add" | "Sub" | "Neg" | "FiniteOrZero":
            return reduce(np.maximum, args)
        case "Mul" | "Chain":
            return args[0] + args[1]
        case "Sqr":
            return 2 * args[0]
        case "Trusted":
            return args[0]
        case "TrueDiv" | "Walled":
            return args[0] + BEYOND * args[1]
        case "Switch":
            return BEYOND * args[0] + np.maximum(args[1], args[2])
        case "product":
            return args[0].max() + args[1].max()
        case "solve":
            return BEYOND * args[0].max() + args[1].max()
        case "opaque" if node.data.degree:
            return node.data.degree([int(arg.max(initial=0)) for arg in args])
    return BEYOND * reduce(np.maximum, args) if is_elementwise(node) else BEYOND
