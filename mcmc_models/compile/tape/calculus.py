"""What can be proved from a tape: which coordinates an element depends on, and in what degree as a polynomial.

Both are found in one pass from the inputs to the output. The first is the forward propagation of sparsity patterns
(Griewank and Walther, 2008, section 7.1). A pattern is a sparse Boolean matrix shaped (element, coordinate).
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.elementwise import is_elementwise
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, selection_matrix

# The degree that stands for everything that is not a polynomial of degree two or less.
NOT_QUADRATIC = 3
# The most marks in one pattern. They take 5 to 9 bytes each.
_MOST_DEPENDENCIES = 30_000_000


def dependence(nodes: Sequence[Node], coordinates: int) -> Any:
    """Returns the pattern of the last step. The steps are in topological order."""
    patterns: dict[Node, Any] = {}
    last_user = {arg: node for node in nodes for arg in node.args}
    for node in nodes:
        patterns[node] = sparse.csr_array(_pattern(node, patterns, coordinates))
        for arg in set(node.args):
            if last_user[arg] is node:
                del patterns[arg]
    return patterns[nodes[-1]]


def _pattern(node: Node, patterns: Mapping[Node, Any], coordinates: int) -> Any:
    """Returns a step's pattern, from those of its arguments."""
    if node.op == "input":
        return selection_matrix(np.arange(node.data.start, node.data.stop), coordinates).astype(bool)
    varying = [arg for arg in node.args if not arg.is_constant]
    if not varying:
        return sparse.csr_array((node.size, coordinates), dtype=bool)
    if node.op == "take":
        return _rows(patterns[varying[0]], node.data)
    if node.op == "join":
        return sparse.vstack([patterns[arg] for arg in node.args], format="csr")
    if node.op == "linear":
        return _unions(node.data, patterns[varying[0]])
    parts = []
    if is_elementwise(node):
        for arg in varying:
            is_broadcast = arg.size != node.size
            parts.append(_rows(patterns[arg], np.zeros(node.size, dtype=int)) if is_broadcast else patterns[arg])
    else:
        for arg, result_groups, argument_groups in _dependent_groups(node):
            members = selection_matrix(argument_groups, argument_groups.max() + 1).T
            parts.append(_rows(_unions(members, patterns[arg]), result_groups))
    return reduce(operator.add, parts)


def _dependent_groups(node: Node) -> Iterator[tuple[Node, Array, Array]]:
    """For a step on whole tensors, yields each argument with a group for each element of the result and of itself.

    An element of the result depends on all the argument's elements that are in the same group.
    """
    elements = np.arange(node.size)
    one_group = np.zeros(node.size, dtype=int)
    if node.op == "product":
        # An entry depends on one row of the left matrix, and one column of the right.
        left, right = node.args
        _, inner, columns = node.data
        yield left, elements // columns, np.arange(left.size) // inner
        yield right, elements % columns, np.arange(right.size) % columns
    elif node.op == "solve":
        matrix, right_sides = node.args
        _, columns, _ = node.data
        yield matrix, one_group, np.zeros(matrix.size, dtype=int)
        yield right_sides, elements % columns, elements % columns
    else:
        for arg in node.args:
            yield arg, one_group, np.zeros(arg.size, dtype=int)


def _require_room(marks: float) -> None:
    if marks > _MOST_DEPENDENCIES:
        raise Untraceable(
            f"one of its steps has {marks:,.0f} pairs of a value and a parameter that it depends on, "
            f"and the limit is {_MOST_DEPENDENCIES:,}"
        )


def _rows(pattern: Any, index: Array) -> Any:
    _require_room(np.diff(pattern.indptr)[index].sum(dtype=float))
    return pattern[index]


def _unions(matrix: Any, pattern: Any) -> Any:
    """Returns, for each row of the matrix, the union of the pattern's rows that it marks."""
    matrix = matrix.astype(bool)
    marks_by_row = np.diff(pattern.indptr).astype(float)
    _require_room(np.minimum(matrix @ marks_by_row, pattern.shape[1]).sum())
    return sparse.csr_array(matrix @ pattern)


def degrees(nodes: Sequence[Node], chosen: Array) -> dict[Node, Array]:
    """Returns the degree of each element of each step, in the coordinates that the mask `chosen` marks."""
    by_node: dict[Node, Array] = {}
    for node in nodes:
        of_args = [by_node[arg] for arg in node.args]
        if node.op == "input":
            by_node[node] = chosen[node.data].astype(np.int8)
        elif not any(degree.any() for degree in of_args):
            by_node[node] = np.zeros(node.size, dtype=np.int8)
        else:
            capped = np.minimum(_degree(node, of_args), NOT_QUADRATIC)
            by_node[node] = np.broadcast_to(capped, node.size).astype(np.int8)
    return by_node


def _degree(node: Node, of_args: list[Array]) -> Any:
    """Returns a step's degrees from those of its arguments.

    `NOT_QUADRATIC * degree` marks an argument in which the step is no polynomial: it is zero only for a constant.
    """
    match node.op:
        case "take":
            return of_args[0][node.data]
        case "join":
            return np.concatenate(of_args)
        case "linear":
            # The greatest degree in each row is the number of levels that some element of the row exceeds.
            exceeds = (abs(node.data) @ (of_args[0] > level) > 0 for level in range(NOT_QUADRATIC))
            return sum(mask.astype(np.int8) for mask in exceeds)
        case "Add" | "Sub" | "Neg" | "FiniteOrZero":
            return reduce(np.maximum, of_args)
        case "Mul" | "Chain":
            return of_args[0] + of_args[1]
        case "Sqr":
            return 2 * of_args[0]
        case "Trusted":
            return of_args[0]
        case "TrueDiv" | "Walled":
            return of_args[0] + NOT_QUADRATIC * of_args[1]
        case "Switch":
            return NOT_QUADRATIC * of_args[0] + np.maximum(of_args[1], of_args[2])
        case "product":
            return of_args[0].max() + of_args[1].max()
        case "solve":
            return NOT_QUADRATIC * of_args[0].max() + of_args[1].max()
        case "opaque" if node.data.degree:
            return node.data.degree([int(degree.max(initial=0)) for degree in of_args])
    if is_elementwise(node):
        return NOT_QUADRATIC * reduce(np.maximum, of_args)
    return NOT_QUADRATIC
