"""Tensors on a tape. Indexing, reshaping and broadcasting move no numbers: they rearrange a view's index.

A view is a gather whose index is known beforehand, like NumPy's strided views (Harris et al., 2020) but for any index.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, constant, join, linear, scatter, take

# Fewer are not worth searching for repeats.
_MANY_ROWS = 500
# In one tensor that depends on the parameters. Its indices are sorted, which takes seconds and a gigabyte at this size.
MOST_VALUES = 10_000_000


class View(NamedTuple):
    node: Node
    at: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at.shape

    @property
    def flat(self) -> Node:
        return take(self.node, self.at)

    def moved(self, move: Callable[[Array], Any]) -> "View":
        return View(self.node, np.asarray(move(self.at)))


def whole(node: Node, shape: Sequence[int]) -> View:
    return View(node, np.arange(node.size).reshape(shape))


def require_within_limit(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_VALUES:
        raise Untraceable(f"one of its tensors has {math.prod(shape):,} values, and the limit is {MOST_VALUES:,}")


def view(value: Any) -> View:
    return value if isinstance(value, View) else whole(constant(value), np.shape(value))


def _compact(value: View) -> View:
    """A long run of one number is held once, so that rows which it pads are still seen to repeat."""
    node = value.node
    is_run = node.is_constant and node.size >= _MANY_ROWS and node.equals(node.data[0])
    return View(constant(node.data[0]), 0 * value.at) if is_run else value


def pooled(values: Sequence[Any]) -> tuple[Node, list[Array]]:
    """One node that holds all the values, and where each lies in it."""
    views = [_compact(view(value)) for value in values]
    nodes = list(dict.fromkeys(each.node for each in views))
    starts = dict(zip(nodes, np.cumsum([0, *(node.size for node in nodes)]), strict=False))
    return join(nodes), [np.asarray(each.at + starts[each.node]) for each in views]


def stacked(values: Sequence[Any]) -> View:
    node, places = pooled(values)
    return View(node, np.stack(places))


def elementwise(op: str, *values: Any, function: Callable[..., Array] | None = None) -> View:
    """Each distinct combination of arguments is computed once, so a scale that is shared by all rows has one log."""
    views = [view(value) for value in values]
    shape = np.broadcast_shapes(*(each.shape for each in views))
    require_within_limit(shape)
    places = [np.broadcast_to(each.at, shape).ravel() for each in views]
    size = places[0].size
    if not size:
        return view(np.zeros(shape))
    kept, back = _distinct([each.node for each in views], places)
    args = []
    for each, at in zip(views, places, strict=True):
        args.append(take(each.node, at[:1] if (at == at[0]).all() else at[kept]))
    node = apply(op, *args, function=function)
    return View(node, (back % node.size).reshape(shape))


def _distinct(nodes: list[Node], places: list[Array]) -> tuple[Array, Array]:
    size = places[0].size
    every, code = np.arange(size), np.zeros(size, dtype=np.int64)
    for node, at in sorted(zip(nodes, places, strict=True), key=lambda pair: pair[0].is_constant):
        if size == 1 or (at == at[0]).all():
            continue
        if not node.is_constant and np.array_equal(at, every):
            return every, every
        column = np.unique(node.data[at], return_inverse=True)[1] if node.is_constant else at
        code = np.unique(code * (column.max() + 1) + column, return_inverse=True)[1]
    _, kept, back = np.unique(code, return_index=True, return_inverse=True)
    varied = sum(bool((at != at[0]).any()) for at in places)
    return (kept, back) if 1.5 * kept.size <= size or varied == 1 else (every, every)


def distinct_rows(matrix: Array) -> tuple[Array, Array] | None:
    """Of a long matrix that repeats itself: its distinct rows in order, and which of them each row is."""
    if len(matrix) < _MANY_ROWS:
        return None
    fingerprints = (matrix * np.random.default_rng(0).normal(size=matrix.shape[1])).sum(axis=1)
    _, first, back = np.unique(fingerprints, return_index=True, return_inverse=True)
    kept, back = np.unique(first[back], return_inverse=True)
    return (kept, back) if 2 * kept.size <= len(matrix) and np.array_equal(matrix[kept][back], matrix) else None


def along(value: View, axes: Sequence[int] | None) -> tuple[Array, tuple[int, ...]]:
    """The index as a matrix, with `axes` across it, and the shape that its rows had."""
    axes = list(range(value.at.ndim)) if axes is None else [axis % value.at.ndim for axis in axes if value.at.ndim]
    others = [axis for axis in range(value.at.ndim) if axis not in axes]
    shape = tuple(value.shape[axis] for axis in others)
    width = int(np.prod([value.shape[axis] for axis in axes]))
    return value.at.transpose(others + axes).reshape(int(np.prod(shape)), width), shape


def summed(value: View, axes: Sequence[int] | None) -> View:
    at, shape = along(value, axes)
    if not at.size:
        return view(np.zeros(shape))
    back = np.arange(len(at))
    if len(at) > 1 and (at == at[0]).all():
        at, back = at[:1], 0 * back
    elif distinct := distinct_rows(at):
        at, back = at[distinct[0]], distinct[1]
    matrix = scatter(np.repeat(np.arange(len(at)), at.shape[1]), at, (len(at), value.node.size))
    return View(linear(matrix, value.node), back.reshape(shape))


def folded(op: str, value: View, axes: Sequence[int] | None) -> View:
    """A reduction by a function of two arguments, halving the width at each step."""
    at, shape = along(value, axes)
    if not at.size:
        return view(np.ones(shape))
    value = View(value.node, at)
    while (width := value.shape[1]) > 1:
        half = width // 2
        value, last = (
            elementwise(op, View(value.node, value.at[:, :half]), View(value.node, value.at[:, half : 2 * half])),
            View(value.node, value.at[:, 2 * half :]),
        )
        if width % 2:
            node, places = pooled([value, last])
            value = View(node, np.hstack(places))
    return value.moved(lambda index: index.reshape(shape))
