"""The steps of a tape: an evaluation trace, or Wengert list (Wengert, 1964; Griewank and Walther, 2008, chapter 2).

Each step is a `Node` whose result is a flat vector. When the tape runs, two axes of points follow the vector's own, so
a result has the shape (element, variant, point). A step that is asked for twice is built once (hash consing).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]


class Untraceable(Exception):
    """The graph holds something that is no fixed function of the model's variables."""


class Undefined(Untraceable):
    """An op has no result for these values, as with an index out of range."""


class OpaqueFunction(NamedTuple):
    """A function of whole vectors, into which the tape cannot see."""

    run: Callable[..., Array]
    # Nanoseconds for one point.
    work: float
    # (the step, the number of an argument, the step's adjoint) -> that argument's share of the adjoint.
    pullback: Callable[["Node", int, "Node"], "Node"]
    # Its degree as a polynomial, from its arguments' degrees, if that is known.
    degree: Callable[[Sequence[int]], int] | None = None
    # Whether it runs someone else's code, so that its `work` is only a guess.
    is_foreign: bool = False
    # The calls of NumPy that it makes, however few the points.
    calls: int = 1


@dataclass(eq=False, repr=False)
class Node:
    """One step of a tape. What `data` holds depends on `op`:

    input       the slice of the coordinates that it reads
    constant    its values
    take        the indices of the elements that it picks from its argument
    join        nothing; the step concatenates its arguments
    linear      the sparse matrix that multiplies its argument
    product     (rows, inner, columns) of a product of two matrices
    solve       (rows, columns, is_lower) of a triangular system
    opaque      an `OpaqueFunction`
    any other   the elementwise function of that name; an argument with a single element is broadcast
    """

    op: str
    size: int
    args: tuple["Node", ...] = ()
    data: Any = None
    # What holds of every element at every point, in exact arithmetic. False means only that it is not known.
    positive: bool = False
    below_one: bool = False
    finite: bool = False
    # The steps that were built on this one, so that none is built twice.
    built: dict[Any, "Node"] = field(default_factory=dict, init=False)

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    def equals(self, value: float) -> bool:
        """Whether this is a constant whose elements all have that value."""
        return self.is_constant and bool(np.all(self.data == value))

    def memoised(self, key: Any, build: Callable[[], "Node"]) -> "Node":
        """Returns the step that was built on this one under `key`, and builds it the first time."""
        if key not in self.built:
            self.built[key] = build()
        return self.built[key]


def constant(values: Any) -> Node:
    values = np.asarray(values, dtype=float).ravel()
    return Node(
        "constant",
        values.size,
        data=values,
        positive=bool((values > 0).all()),
        below_one=bool((values < 1).all()),
        finite=bool(np.isfinite(values).all()),
    )


def input_node(start: int, size: int, *, finite: bool = False) -> Node:
    """Returns a step that reads `size` coordinates, from `start` on."""
    return Node("input", size, data=slice(start, start + size), finite=finite)


def take(node: Node, index: Array) -> Node:
    """Returns the step for `node[index]`."""
    index = np.asarray(index, dtype=np.intp).ravel()
    if not index.size:
        return constant([])
    if node.is_constant:
        return constant(node.data[index])
    if index.size == node.size and np.array_equal(index, np.arange(node.size)):
        return node
    if node.op == "take":
        return take(node.args[0], node.data[index])
    if node.op == "join":
        starts = np.cumsum([0, *(part.size for part in node.args)])
        part_of_index = np.searchsorted(starts, index, side="right") - 1
        used = np.unique(part_of_index)
        if used.size < len(node.args):
            # Parts from which nothing is taken need not be computed.
            used_parts = [node.args[k] for k in used]
            new_starts = np.cumsum([0, *(part.size for part in used_parts)])
            new_index = index - starts[part_of_index] + new_starts[np.searchsorted(used, part_of_index)]
            return take(join(used_parts), new_index)

    def build() -> Node:
        return Node("take", index.size, (node,), index, node.positive, node.below_one, node.finite)

    return node.memoised(index.tobytes(), build)


def broadcast(node: Node, size: int) -> Node:
    """Repeats a single element `size` times. A step that already has that size is returned as it is."""
    return node if node.size == size else take(node, np.zeros(size, dtype=int))


def join(parts: Sequence[Node]) -> Node:
    """Returns the step that concatenates the parts."""
    parts = tuple(part for part in parts if part.size)
    if all(part.is_constant for part in parts):
        return constant(np.concatenate([[], *(part.data for part in parts)]))
    if len(parts) == 1:
        return parts[0]

    def build() -> Node:
        return Node(
            "join",
            sum(part.size for part in parts),
            parts,
            positive=all(part.positive for part in parts),
            below_one=all(part.below_one for part in parts),
            finite=all(part.finite for part in parts),
        )

    return parts[0].memoised(parts, build)


def sparse_matrix(rows: Array, columns: Array, shape: tuple[int, int], values: Any = 1.0) -> Any:
    """Returns the matrix with `values` at these rows and columns. Values at the same place are added."""
    rows = np.ravel(rows)
    columns = np.ravel(columns)
    return sparse.csr_array((np.broadcast_to(values, rows.shape).astype(float), (rows, columns)), shape=shape)


def selection_matrix(index: Array, size: int) -> Any:
    """Returns the sparse matrix S for which `S @ x` is `x[index]`, where x has `size` elements."""
    return sparse_matrix(np.arange(index.size), index, (index.size, size))


def linear(matrix: Any, node: Node) -> Node:
    """Returns the step for a constant matrix times a vector."""
    matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    matrix.eliminate_zeros()
    if not matrix.nnz:
        return constant(np.zeros(matrix.shape[0]))
    if node.is_constant:
        return constant(matrix @ node.data)
    if node.op == "take":
        return linear(matrix @ selection_matrix(node.data, node.args[0].size), node.args[0])
    entries_by_row = np.diff(matrix.indptr)
    if (entries_by_row == 1).all() and (matrix.data == 1).all():
        return take(node, matrix.indices)
    positive = node.positive and bool(entries_by_row.all() and (matrix.data > 0).all())
    return Node("linear", matrix.shape[0], (node,), matrix, positive=positive, finite=node.finite)


def topological_order(outputs: Iterable[Node]) -> list[Node]:
    """Returns every step that the outputs need, each after its arguments."""
    order = []
    seen = set()
    stack = [(node, False) for node in outputs]
    while stack:
        node, has_arguments_listed = stack.pop()
        if has_arguments_listed:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in node.args)
    return order
