"""Tensors on a tape. Indexing, reshaping and broadcasting move no numbers: they rearrange a view's index.

A tape is a recorded computation. Each of its steps is a `Node`, whose result is a flat vector.

A view is a gather whose index is known beforehand, like NumPy's strided views (Harris et al., 2020) but for any index.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.nodes import (
    Array,
    Node,
    Untraceable,
    constant,
    join,
    linear,
    sparse_matrix,
    take,
)

# Fewer rows than this are not worth searching for repeats.
_MANY_ROWS = 500
# Computing only the distinct elements must shrink a step by this factor, to repay picking them out.
_LEAST_SAVING = 1.5
# The most values in a tensor that depends on the parameters. Sorting so many indices takes seconds and a gigabyte.
_MOST_VALUES = 10_000_000


class View(NamedTuple):
    """The tensor `node[at]`: each entry of the integer array `at` names an element of the step's flat result."""

    node: Node
    at: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at.shape

    @property
    def flat(self) -> Node:
        """The step that gives the tensor's entries in row-major order."""
        return take(self.node, self.at)

    def moved(self, move: Callable[[Array], Any]) -> "View":
        """Returns the tensor rearranged by `move`, a NumPy function that only indexes, reshapes or broadcasts."""
        return View(self.node, np.asarray(move(self.at)))

    def reshaped(self, shape: Sequence[int]) -> "View":
        return View(self.node, self.at.reshape(shape))

    def indexed(self, key: Any) -> "View":
        return View(self.node, np.asarray(self.at[key]))


def whole(node: Node, shape: Sequence[int]) -> View:
    """Returns all of a step's elements, in order, as a tensor of this shape."""
    return View(node, np.arange(node.size).reshape(shape))


def view(value: Any) -> View:
    """Returns a view as it is, and a number or an array as the view of a constant."""
    return value if isinstance(value, View) else whole(constant(value), np.shape(value))


def any_varies(*values: Any) -> bool:
    """Whether any of the values is a view. While a graph is traced, its constants are plain arrays."""
    return any(isinstance(value, View) for value in values)


def require_within_limit(shape: Sequence[int]) -> None:
    if math.prod(shape) > _MOST_VALUES:
        raise Untraceable(f"one of its tensors has {math.prod(shape):,} values, and the limit is {_MOST_VALUES:,}")


def _compact(value: View) -> View:
    """Holds a long run of one number once, so that rows which it pads are still seen to repeat."""
    node = value.node
    is_run = node.is_constant and node.size >= _MANY_ROWS and node.equals(node.data[0])
    return View(constant(node.data[0]), 0 * value.at) if is_run else value


def pooled(values: Sequence[Any]) -> tuple[Node, list[Array]]:
    """Returns one step that holds all the tensors, and each tensor's index into it."""
    tensors = [_compact(view(value)) for value in values]
    nodes = list(dict.fromkeys(tensor.node for tensor in tensors))
    starts = dict(zip(nodes, np.cumsum([0, *(node.size for node in nodes)]), strict=False))
    return join(nodes), [np.asarray(tensor.at + starts[tensor.node]) for tensor in tensors]


def stacked(values: Sequence[Any]) -> View:
    """Stacks tensors of one shape along a new first axis."""
    node, indices = pooled(values)
    return View(node, np.stack(indices))


def elementwise(op: str, *values: Any, function: Callable[..., Array] | None = None) -> View:
    """Applies an elementwise op to tensors, with broadcasting.

    Each distinct combination of arguments is computed once, so a scale that is shared by all rows has one log.
    """
    tensors = [view(value) for value in values]
    shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
    require_within_limit(shape)
    nodes = [tensor.node for tensor in tensors]
    indices = [np.broadcast_to(tensor.at, shape).ravel() for tensor in tensors]
    if not indices[0].size:
        return view(np.zeros(shape))
    computed, inverse = _distinct_combinations(nodes, indices)
    args = []
    for node, index in zip(nodes, indices, strict=True):
        args.append(take(node, index[:1] if _is_uniform(index) else index[computed]))
    result = apply(op, *args, function=function)
    # The step may have been simplified to one element, which then serves every entry.
    return View(result, (inverse % result.size).reshape(shape))


def _is_uniform(index: Array) -> bool:
    return bool((index == index[0]).all())


def _distinct_combinations(nodes: list[Node], indices: list[Array]) -> tuple[Array, Array]:
    """Returns the entries of an elementwise result that must be computed, and for every entry which of them it is."""
    size = indices[0].size
    all_entries = np.arange(size)
    # Entries with the same code have the same arguments.
    codes = np.zeros(size, dtype=np.int64)
    varying_first = sorted(zip(nodes, indices, strict=True), key=lambda pair: pair[0].is_constant)
    for node, index in varying_first:
        if size == 1 or _is_uniform(index):
            continue
        if not node.is_constant and np.array_equal(index, all_entries):
            return all_entries, all_entries
        labels = np.unique(node.data[index], return_inverse=True)[1] if node.is_constant else index
        codes = np.unique(codes * (labels.max() + 1) + labels, return_inverse=True)[1]
    _, computed, inverse = np.unique(codes, return_index=True, return_inverse=True)
    vector_arguments = sum(not _is_uniform(index) for index in indices)
    if _LEAST_SAVING * computed.size <= size or vector_arguments == 1:
        return computed, inverse
    return all_entries, all_entries


def distinct_rows(matrix: Array) -> tuple[Array, Array] | None:
    """Returns the numbers of a matrix's distinct rows, in order, and for every row which of them it is.

    Returns None unless the matrix is long, and at least half of its rows are repeats.
    """
    if len(matrix) < _MANY_ROWS:
        return None
    fingerprints = (matrix * np.random.default_rng(0).normal(size=matrix.shape[1])).sum(axis=1)
    _, first_rows, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    distinct, inverse = np.unique(first_rows[groups], return_inverse=True)
    if 2 * distinct.size <= len(matrix) and np.array_equal(matrix[distinct][inverse], matrix):
        return distinct, inverse
    return None


def _reduction_index(value: View, axes: Sequence[int] | None) -> tuple[Array, tuple[int, ...]]:
    """Returns the index as a matrix with a row for each entry of a reduction over `axes`, and that result's shape."""
    ndim = value.at.ndim
    if axes is None or not ndim:
        axes = range(ndim)
    reduced_axes = [axis % ndim for axis in axes]
    kept_axes = [axis for axis in range(ndim) if axis not in reduced_axes]
    shape = tuple(value.shape[axis] for axis in kept_axes)
    width = math.prod(value.shape[axis] for axis in reduced_axes)
    return value.at.transpose(kept_axes + reduced_axes).reshape(math.prod(shape), width), shape


def summed(value: View, axes: Sequence[int] | None) -> View:
    """Sums over these axes, or over all. Sums of the same elements are computed once."""
    index, shape = _reduction_index(value, axes)
    if not index.size:
        return view(np.zeros(shape))
    inverse = np.arange(len(index))
    if len(index) > 1 and _is_uniform(index):
        index = index[:1]
        inverse = np.zeros_like(inverse)
    elif repeats := distinct_rows(index):
        distinct, inverse = repeats
        index = index[distinct]
    rows = np.repeat(np.arange(len(index)), index.shape[1])
    matrix = sparse_matrix(rows, index, (len(index), value.node.size))
    return View(linear(matrix, value.node), inverse.reshape(shape))


def reduced(op: str, value: View, axes: Sequence[int] | None) -> View:
    """Reduces over these axes by an op of two arguments, halving the width at each step."""
    index, shape = _reduction_index(value, axes)
    if not index.size:
        return view(np.ones(shape))  # an empty product; PyTensor has no empty maximum or minimum
    matrix = View(value.node, index)
    while matrix.shape[1] > 1:
        half, is_odd = divmod(matrix.shape[1], 2)
        last_column = matrix.indexed(np.s_[:, 2 * half :])
        matrix = elementwise(op, matrix.indexed(np.s_[:, :half]), matrix.indexed(np.s_[:, half : 2 * half]))
        if is_odd:
            node, indices = pooled([matrix, last_column])
            matrix = View(node, np.hstack(indices))
    return matrix.reshaped(shape)
