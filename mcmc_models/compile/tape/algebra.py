"""Linear algebra on a tape: small matrices element by element, and large ones through LAPACK.

The adjoints are those of Giles (2008), "Collected matrix derivative results", and for the Cholesky factor of Murray
(2016), "Differentiation of the Cholesky decomposition".
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Opaque, Undefined, linear, scatter, take
from conjcheck.mcmc_models.compile.tape.views import (
    View,
    distinct_rows,
    elementwise,
    pooled,
    require_within_limit,
    stacked,
    summed,
    view,
    whole,
)

_SMALL, _FEW_COLUMNS, _LARGE = 6, 32, 20_000


def opaque(
    function: Callable[..., Array],
    pullback: Callable[[Node, int, Node], Node],
    shape: Sequence[int],
    *values: View,
    work: float = 0,
    degree: Callable[[Sequence[int]], int] | None = None,
) -> View:
    """Any function of whole tensors. It takes and returns them with one leading axis of points."""

    def run(*flats: Array) -> Array:
        points = np.broadcast_shapes(*(flat.shape[1:] for flat in flats))
        count = points[0] * points[1]
        tensors = (
            np.broadcast_to(flat, (len(flat), *points)).reshape(len(flat), count).T.reshape(count, *value.shape)
            for flat, value in zip(flats, values, strict=True)
        )
        return np.asarray(function(*tensors), dtype=float).reshape(count, -1).T.reshape(-1, *points)

    data = Opaque(run, work, pullback, degree)
    return whole(Node("opaque", int(np.prod(shape)), tuple(value.flat for value in values), data), shape)


def no_slope(*_: Any) -> Node:
    """The pullback of a function that is piecewise constant, and of one that is never differentiated."""
    return view(0).flat


def each_point(function: Callable[..., Any], shape: Sequence[int]) -> Callable[..., Array]:
    def run(*tensors: Array) -> Array:
        found = np.full((len(tensors[0]), *shape), np.nan)
        for k, arguments in enumerate(zip(*tensors, strict=True)):
            try:
                found[k] = function(*arguments)
            except (Undefined, np.linalg.LinAlgError):
                continue
        return found

    return run


def _factor(matrix: Array) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=True)
    return factor * np.nan if failed else factor


def _factor_small(matrices: Array) -> Array:
    factor = np.zeros(matrices.shape)
    for j in range(matrices.shape[-1]):
        column = matrices[:, j:, j] - (factor[:, j:, :j] * factor[:, j : j + 1, :j]).sum(axis=-1)
        factor[:, j:, j] = column / np.sqrt(column[:, :1])
    return factor


def cholesky(matrix: View) -> View:
    n = matrix.shape[0]
    function = _factor_small if n <= _SMALL else each_point(_factor, matrix.shape)

    def pullback(node: Node, _: int, slope: Node) -> Node:
        upper, halved = transposed(whole(node, (n, n))), np.tri(n) - np.eye(n) / 2
        middle = elementwise("Chain", product(upper, triangle(whole(slope, (n, n)), True)), halved)
        both = solve(upper, transposed(solve(upper, middle, False)), False)
        return elementwise("Mul", elementwise("Add", both, transposed(both)), halved).flat

    return opaque(function, pullback, matrix.shape, matrix, work=n**3 / 40 + 3000 * (n > _SMALL))


def _inverses(matrices: Array) -> Array:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return each_point(np.linalg.inv, matrices.shape[1:])(matrices)


def inverse(matrix: View) -> View:
    if matrix.node.is_constant:
        return view(np.linalg.inv(matrix.node.data[matrix.at]))

    def pullback(node: Node, _: int, slope: Node) -> Node:
        turned = transposed(whole(node, matrix.shape))
        return elementwise("Neg", product(product(turned, whole(slope, matrix.shape)), turned)).flat

    return opaque(_inverses, pullback, matrix.shape, matrix, work=500 + matrix.shape[0] ** 3 / 5)


def determinant(matrix: View) -> View:
    """As a sign times an exponential, so that its log is finite where it is too large or small to hold."""

    def pullback(_: Node, __: int, slope: Node) -> Node:
        return elementwise("Mul", whole(slope, ()), transposed(inverse(matrix))).flat

    work = 500 + matrix.shape[0] ** 3 / 20
    sign = opaque(lambda matrices: np.linalg.slogdet(matrices)[0], no_slope, (), matrix, work=work)
    size = opaque(lambda matrices: np.linalg.slogdet(matrices)[1], pullback, (), matrix, work=work)
    return elementwise("Mul", sign, elementwise("Exp", size))


def ascending(value: View, axis: int) -> View:
    def unsorted(tensors: Array, slopes: Array) -> Array:
        return np.take_along_axis(slopes, tensors.argsort(axis + 1).argsort(axis + 1), axis + 1)

    def pullback(_: Node, __: int, slope: Node) -> Node:
        return opaque(unsorted, no_slope, value.shape, value, whole(slope, value.shape), work=40 * value.at.size).flat

    return opaque(lambda tensors: np.sort(tensors, axis + 1), pullback, value.shape, value)


def triangle(matrix: View, lower: bool, diagonal: float | None = None) -> View:
    """With zeros in the other triangle, and perhaps a number on the diagonal."""
    pool, (at, fill) = pooled([matrix, np.array([0, diagonal or 0])])
    below = np.tri(len(at), dtype=bool)
    at = np.where(below if lower else below.T, at, fill[0])
    return View(pool, at if diagonal is None else np.where(np.eye(len(at)), fill[1], at))


def transposed(value: View) -> View:
    return value.moved(lambda at: np.swapaxes(at, -1, -2))


def product(a: View, b: View) -> View:
    """Matrix products over the last two axes."""
    if a.at.ndim > 2 and b.at.size == np.prod(b.shape[-2:]) and b.at.ndim <= a.at.ndim:
        tall = product(a.moved(lambda at: at.reshape(-1, at.shape[-1])), b.moved(lambda at: at.reshape(at.shape[-2:])))
        return tall.moved(lambda at: at.reshape(*a.shape[:-1], -1))
    if a.at.ndim == b.at.ndim == 2:
        (m, k), n = a.shape, b.shape[1]
        if a.node.is_constant:
            numbers = a.node.data[a.at]
            if folded := distinct_rows(numbers):
                return product(view(numbers[folded[0]]), b).moved(lambda at: at[folded[1]])
            i, j = np.nonzero(numbers)
            if 1 < n <= _FEW_COLUMNS and i.size > max(_LARGE, m * k / 2):
                # Apart, each column is a dense product. Together they would make one sparse one.
                return transposed(stacked([whole(linear(numbers, take(b.node, at)), (m,)) for at in b.at.T]))
            matrix = scatter(i[:, None] * n + np.arange(n), b.at[j], (m * n, b.node.size), np.repeat(numbers[i, j], n))
            return whole(linear(matrix, b.node), (m, n))
        if b.node.is_constant:
            return transposed(product(transposed(b), transposed(a)))
        if k > _SMALL:
            return whole(
                Node("product", m * n, (a.flat, b.flat), (m, k, n), finite=a.node.finite and b.node.finite), (m, n)
            )
    return summed(elementwise("Mul", a.moved(lambda at: at[..., None]), b.moved(lambda at: at[..., None, :, :])), [-2])


def run_product(shape: tuple[int, int, int], a: Array, b: Array) -> Array:
    m, k, n = shape
    if a.shape[1] == 1:
        left = np.ascontiguousarray(a[:, 0].T).reshape(-1, m, k)
        found = left @ np.ascontiguousarray(b.transpose(2, 0, 1)).reshape(b.shape[2], k, -1)
        return found.reshape(len(found), m * n, -1).transpose(1, 2, 0)
    left, right = (np.ascontiguousarray(np.moveaxis(x, 0, -1)) for x in (a, b))
    found = left.reshape(*a.shape[1:], m, k) @ right.reshape(*b.shape[1:], k, n)
    return np.moveaxis(found.reshape(*found.shape[:2], m * n), -1, 0)


def solve(a: View, b: View, lower: bool) -> View:
    """A triangular matrix's inverse times a matrix."""
    require_within_limit(a.shape)
    n = a.shape[0]
    if a.node.is_constant:
        return product(view(solve_triangular(a.node.data[a.at], np.eye(n), lower=lower, check_finite=False)), b)
    if n > _SMALL:
        return whole(Node("solve", b.at.size, (a.flat, b.flat), (n, b.shape[1], lower)), b.shape)
    rows: dict[int, View] = {}
    for i in range(n) if lower else reversed(range(n)):
        rest = View(b.node, b.at[i])
        for j, row in rows.items():
            rest = elementwise("Sub", rest, elementwise("Mul", View(a.node, np.asarray(a.at[i, j])), row))
        rows[i] = elementwise("TrueDiv", rest, View(a.node, np.asarray(a.at[i, i])))
    return stacked([rows[i] for i in range(n)])


def run_solve(shape: tuple[int, int, bool], a: Array, b: Array) -> Array:
    n, _, lower = shape
    points = np.broadcast_shapes(a.shape[1:], b.shape[1:])
    b, found = np.broadcast_to(b, (len(b), *points)), np.empty((len(b), *points))
    for i, j in np.ndindex(a.shape[1:]):
        at = (slice(None), i if a.shape[1] > 1 else slice(None), j if a.shape[2] > 1 else slice(None))
        solution, failed = lapack.dtrtrs(a[:, i, j].reshape(n, n), b[at].reshape(n, -1), lower=lower)
        found[at] = np.nan if failed else solution.reshape(b[at].shape)
    return found
