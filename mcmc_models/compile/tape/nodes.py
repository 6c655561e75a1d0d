"""The steps of a tape: an evaluation trace, or Wengert list (Wengert, 1964; Griewank and Walther, 2008, chapter 2).

Each gives a flat vector; when run, two axes of points follow the vector's own. A step that is asked for twice is
built once (hash consing).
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


class Opaque(NamedTuple):
    """A function of whole vectors, into which the tape cannot see."""

    run: Callable[..., Array]
    # Nanoseconds for one point.
    work: float
    # (the step, the number of an argument, the step's adjoint) -> that argument's share of it.
    pullback: Callable[["Node", int, "Node"], "Node"]
    # Its degree as a polynomial, from its arguments' degrees, if that is known.
    degree: Callable[[Sequence[int]], int] | None = None


@dataclass(eq=False, repr=False)
class Node:
    """`op` is input, constant, take, join, linear, product, solve, opaque, or the name of an elementwise function."""

    op: str
    size: int
    args: tuple["Node", ...] = ()
    data: Any = None
    # What holds of every element at every point, in exact arithmetic.
    positive: bool = False
    below_one: bool = False
    finite: bool = False
    # The steps that were built on this one, so that none is built twice.
    built: dict[Any, "Node"] = field(default_factory=dict, init=False)

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    def equals(self, value: float) -> bool:
        return self.is_constant and bool(np.all(self.data == value))

    def once(self, key: Any, build: Callable[[], "Node"]) -> "Node":
        if key not in self.built:
            self.built[key] = build()
        return self.built[key]


def constant(values: Any) -> Node:
    values = np.asarray(values, dtype=float).ravel()
    facts = (values > 0).all(), (values < 1).all(), np.isfinite(values).all()
    return Node("constant", values.size, (), values, *map(bool, facts))


def take(node: Node, index: Array) -> Node:
    index = np.asarray(index, dtype=np.intp).ravel()
    if node.is_constant or not index.size:
        return constant(node.data[index] if index.size else [])
    if index.size == node.size and np.array_equal(index, np.arange(node.size)):
        return node
    if node.op == "take":
        return take(node.args[0], node.data[index])
    if node.op == "join":
        starts = np.cumsum([0, *(part.size for part in node.args)])
        owner = np.searchsorted(starts, index, side="right") - 1
        used = np.unique(owner)
        if used.size < len(node.args):
            kept = np.cumsum([0, *(node.args[k].size for k in used)])
            return take(join([node.args[k] for k in used]), index - starts[owner] + kept[np.searchsorted(used, owner)])
    facts = node.positive, node.below_one, node.finite
    return node.once(index.tobytes(), lambda: Node("take", index.size, (node,), index, *facts))


def spread(node: Node, size: int) -> Node:
    """Undoes the broadcasting that elementwise steps allow a single element."""
    return node if node.size == size else take(node, np.zeros(size, dtype=int))


def join(parts: Sequence[Node]) -> Node:
    parts = tuple(part for part in parts if part.size)
    if all(part.is_constant for part in parts):
        return constant(np.concatenate([[], *(part.data for part in parts)]))
    if len(parts) == 1:
        return parts[0]
    facts = (all(getattr(part, fact) for part in parts) for fact in ("positive", "below_one", "finite"))
    return parts[0].once(parts, lambda: Node("join", sum(part.size for part in parts), parts, None, *facts))


def scatter(rows: Array, columns: Array, shape: tuple[int, int], values: Any = 1.0) -> Any:
    rows, columns = np.ravel(rows), np.ravel(columns)
    return sparse.csr_array((np.broadcast_to(values, rows.shape).astype(float), (rows, columns)), shape=shape)


def selection(index: Array, size: int) -> Any:
    return scatter(np.arange(index.size), index, (index.size, size))


def linear(matrix: Any, node: Node) -> Node:
    """A constant matrix times a vector."""
    matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    matrix.eliminate_zeros()
    if node.is_constant or not matrix.nnz:
        return constant(matrix @ node.data if matrix.nnz else np.zeros(matrix.shape[0]))
    if node.op == "take":
        return linear(matrix @ selection(node.data, node.args[0].size), node.args[0])
    counts = np.diff(matrix.indptr)
    if (counts == 1).all() and (matrix.data == 1).all():
        return take(node, matrix.indices)
    positive = node.positive and bool(counts.all() and (matrix.data > 0).all())
    return Node("linear", matrix.shape[0], (node,), matrix, positive=positive, finite=node.finite)


def ordered(outputs: Iterable[Node]) -> list[Node]:
    """Every step that the outputs need, each after its arguments."""
    order, seen = [], set()
    stack = [(node, False) for node in outputs]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in node.args)
    return order
