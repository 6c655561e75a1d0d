"""Linear algebra on a tape."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, linear, scatter
from conjcheck.mcmc_models.compile.tape.views import View, elementwise, stacked, summed, view, whole

_SMALL = 6


def opaque(function: Callable[..., Array], shape: Sequence[int], *values: View, work: float = 0) -> View:
    """Any function of whole tensors. It takes and returns them with one leading axis of points."""

    def run(*flats: Array) -> Array:
        points = np.broadcast_shapes(*(flat.shape[1:] for flat in flats))
        count = points[0] * points[1]
        tensors = (
            np.broadcast_to(flat, (len(flat), *points)).reshape(len(flat), count).T.reshape(count, *value.shape)
            for flat, value in zip(flats, values, strict=True)
        )
        return np.asarray(function(*tensors), dtype=float).reshape(count, -1).T.reshape(-1, *points)

    return whole(Node("opaque", int(np.prod(shape)), tuple(value.flat for value in values), (run, work)), shape)


def each_point(function: Callable[..., Any], shape: Sequence[int]) -> Callable[..., Array]:
    def run(*tensors: Array) -> Array:
        found = np.full((len(tensors[0]), *shape), np.nan)
        for k, arguments in enumerate(zip(*tensors, strict=True)):
            try:
                found[k] = function(*arguments)
            except (ValueError, IndexError, ArithmeticError):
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
    return opaque(function, matrix.shape, matrix, work=n**3 / 40 + 3000 * (n > _SMALL))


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
            i, j = np.nonzero(numbers)
            matrix = scatter(i[:, None] * n + np.arange(n), b.at[j], (m * n, b.node.size), np.repeat(numbers[i, j], n))
            return whole(linear(matrix, b.node), (m, n))
        if b.node.is_constant:
            return transposed(product(transposed(b), transposed(a)))
        if k > _SMALL:
            return whole(Node("product", m * n, (a.flat, b.flat), (m, k, n)), (m, n))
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
