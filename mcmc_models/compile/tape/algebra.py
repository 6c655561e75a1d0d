"""Linear algebra on a tape: small matrices element by element, and large ones through LAPACK.

A pullback maps the adjoint of a result to that of an argument. Those here are from Giles (2008), "Collected matrix
derivative results", and for the Cholesky factor from Murray (2016), "Differentiation of the Cholesky decomposition".
Each `work` is a rough count of the nanoseconds for one point.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from conjcheck.mcmc_models.compile.tape.nodes import (
    Array,
    Node,
    OpaqueFunction,
    Undefined,
    constant,
    linear,
    sparse_matrix,
    take,
)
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

# A matrix of up to this order is handled element by element.
_SMALL_ORDER = 6
# A dense constant matrix multiplies up to this many columns one at a time,
_FEW_COLUMNS = 32
# if it has more than this many entries that are not zero.
_MANY_ENTRIES = 20_000


def opaque(
    function: Callable[..., Array],
    pullback: Callable[[Node, int, Node], Node],
    shape: Sequence[int],
    *values: View,
    work: float = 0,
    degree: Callable[[Sequence[int]], int] | None = None,
    is_foreign: bool = False,
    calls: int = 1,
) -> View:
    """Puts any function of whole tensors on the tape. It takes and returns them with one leading axis of points.

    `shape` is that of its result at one point. The other arguments are those of `OpaqueFunction`.
    """

    def run(*arguments: Array) -> Array:
        points_shape = np.broadcast_shapes(*(argument.shape[1:] for argument in arguments))
        count = points_shape[0] * points_shape[1]
        tensors = []
        for argument, value in zip(arguments, values, strict=True):
            columns = np.broadcast_to(argument, (len(argument), *points_shape)).reshape(len(argument), count)
            tensors.append(columns.T.reshape(count, *value.shape))
        results = np.asarray(function(*tensors), dtype=float)
        return results.reshape(count, -1).T.reshape(-1, *points_shape)

    args = tuple(value.flat for value in values)
    step = OpaqueFunction(run, work, pullback, degree, is_foreign, calls)
    return whole(Node("opaque", int(np.prod(shape)), args, step), shape)


def zero_pullback(*_: Any) -> Node:
    """The pullback of a function that is piecewise constant, and of one that is never differentiated."""
    return constant(0)


def looped_over_points(function: Callable[..., Any], shape: Sequence[int]) -> Callable[..., Array]:
    """Gives a function of one point a leading axis of points. The result is NaN wherever the function is undefined."""

    def run(*tensors: Array) -> Array:
        results = np.full((len(tensors[0]), *shape), np.nan)
        for point, arguments in enumerate(zip(*tensors, strict=True)):
            try:
                results[point] = function(*arguments)
            except (Undefined, np.linalg.LinAlgError):
                continue
        return results

    return run


def _cholesky_by_lapack(matrix: Array) -> Array:
    factor, failed = lapack.dpotrf(matrix, lower=True)
    return factor * np.nan if failed else factor


def _cholesky_by_columns(matrices: Array) -> Array:
    """Factors matrices shaped (point, n, n), all at once."""
    factor = np.zeros(matrices.shape)
    for j in range(matrices.shape[-1]):
        column = matrices[:, j:, j] - (factor[:, j:, :j] * factor[:, j : j + 1, :j]).sum(axis=-1)
        factor[:, j:, j] = column / np.sqrt(column[:, :1])
    return factor


def cholesky(matrix: View) -> View:
    """Returns the lower Cholesky factor."""
    n = matrix.shape[0]

    def pullback(factor: Node, _: int, adjoint: Node) -> Node:
        upper = transposed(whole(factor, (n, n)))
        # Murray's Φ keeps the lower triangle, and halves the diagonal.
        phi = np.tri(n) - np.eye(n) / 2
        middle = elementwise("Chain", product(upper, triangle(whole(adjoint, (n, n)), lower=True)), phi)
        solved = solve(upper, transposed(solve(upper, middle, lower=False)), lower=False)
        return elementwise("Mul", elementwise("Add", solved, transposed(solved)), phi).flat

    work = n**3 / 40
    if n <= _SMALL_ORDER:
        return opaque(_cholesky_by_columns, pullback, matrix.shape, matrix, work=work)
    function = looped_over_points(_cholesky_by_lapack, matrix.shape)
    return opaque(function, pullback, matrix.shape, matrix, work=work + 3000)


def _inverses(matrices: Array) -> Array:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        # One singular matrix must not spoil the other points.
        return looped_over_points(np.linalg.inv, matrices.shape[1:])(matrices)


def inverse(matrix: View) -> View:
    if matrix.node.is_constant:
        return view(np.linalg.inv(matrix.node.data[matrix.at]))

    def pullback(result: Node, _: int, adjoint: Node) -> Node:
        transpose = transposed(whole(result, matrix.shape))
        return elementwise("Neg", product(product(transpose, whole(adjoint, matrix.shape)), transpose)).flat

    return opaque(_inverses, pullback, matrix.shape, matrix, work=500 + matrix.shape[0] ** 3 / 5)


def determinant(matrix: View) -> View:
    """Returns a sign times an exponential, so that the log stays finite where the determinant over- or underflows."""

    def pullback(_: Node, __: int, adjoint: Node) -> Node:
        return elementwise("Mul", whole(adjoint, ()), transposed(inverse(matrix))).flat

    work = 500 + matrix.shape[0] ** 3 / 20
    sign = opaque(lambda matrices: np.linalg.slogdet(matrices)[0], zero_pullback, (), matrix, work=work)
    log_size = opaque(lambda matrices: np.linalg.slogdet(matrices)[1], pullback, (), matrix, work=work)
    return elementwise("Mul", sign, elementwise("Exp", log_size))


def sorted_along(value: View, axis: int) -> View:
    axis_after_points = axis + 1

    def unsort(tensors: Array, adjoints: Array) -> Array:
        ranks = tensors.argsort(axis_after_points).argsort(axis_after_points)
        return np.take_along_axis(adjoints, ranks, axis_after_points)

    def pullback(_: Node, __: int, adjoint: Node) -> Node:
        work = 40 * value.at.size
        return opaque(unsort, zero_pullback, value.shape, value, whole(adjoint, value.shape), work=work).flat

    return opaque(lambda tensors: np.sort(tensors, axis_after_points), pullback, value.shape, value)


def triangle(matrix: View, lower: bool, diagonal: float | None = None) -> View:
    """Returns the matrix with zeros in the other triangle, and with `diagonal`, if given, all along its diagonal."""
    pool, (index, (zero_index, diagonal_index)) = pooled([matrix, np.array([0, diagonal or 0])])
    is_lower = np.tri(len(index), dtype=bool)
    index = np.where(is_lower if lower else is_lower.T, index, zero_index)
    if diagonal is not None:
        index = np.where(np.eye(len(index)), diagonal_index, index)
    return View(pool, index)


def transposed(value: View) -> View:
    return value.moved(lambda index: np.swapaxes(index, -1, -2))


def product(a: View, b: View) -> View:
    """Returns the matrix products over the last two axes."""
    is_b_one_matrix = b.at.size == np.prod(b.shape[-2:]) and b.at.ndim <= a.at.ndim
    if a.at.ndim > 2 and is_b_one_matrix:
        all_rows = product(a.reshaped((-1, a.shape[-1])), b.reshaped(b.shape[-2:]))
        return all_rows.reshaped((*a.shape[:-1], -1))
    if a.at.ndim == b.at.ndim == 2:
        if a.node.is_constant:
            return _constant_product(a.node.data[a.at], b)
        if b.node.is_constant:
            return transposed(product(transposed(b), transposed(a)))
        rows, inner = a.shape
        columns = b.shape[1]
        if inner > _SMALL_ORDER:
            finite = a.node.finite and b.node.finite
            node = Node("product", rows * columns, (a.flat, b.flat), (rows, inner, columns), finite=finite)
            return whole(node, (rows, columns))
    return summed(elementwise("Mul", a.indexed(np.s_[..., None]), b.indexed(np.s_[..., None, :, :])), [-2])


def _constant_product(matrix: Array, b: View) -> View:
    """Returns a constant matrix times the matrix `b`, as linear steps."""
    repeats = distinct_rows(matrix)
    if repeats is not None:
        distinct, row_of_each = repeats
        return product(view(matrix[distinct]), b).indexed(row_of_each)
    rows, inner = matrix.shape
    columns = b.shape[1]
    i, j = np.nonzero(matrix)
    if 1 < columns <= _FEW_COLUMNS and i.size > max(_MANY_ENTRIES, rows * inner / 2):
        # Apart, each column is a dense product. Together they would make one sparse one.
        by_column = [whole(linear(matrix, take(b.node, index)), (rows,)) for index in b.at.T]
        return transposed(stacked(by_column))
    result_entries = i[:, None] * columns + np.arange(columns)
    weights = sparse_matrix(result_entries, b.at[j], (rows * columns, b.node.size), np.repeat(matrix[i, j], columns))
    return whole(linear(weights, b.node), (rows, columns))


def run_product(shape: tuple[int, int, int], a: Array, b: Array) -> Array:
    """Computes a "product" step. Both arguments and the result are shaped (element, variant, point)."""
    rows, inner, columns = shape
    if a.shape[1] == 1:
        # All variants share the left matrix, so their right matrices are the columns of one.
        left = np.ascontiguousarray(a[:, 0].T).reshape(-1, rows, inner)
        right = np.ascontiguousarray(b.transpose(2, 0, 1)).reshape(b.shape[2], inner, -1)
        products = left @ right
        return products.reshape(len(products), rows * columns, -1).transpose(1, 2, 0)
    left = np.ascontiguousarray(np.moveaxis(a, 0, -1)).reshape(*a.shape[1:], rows, inner)
    right = np.ascontiguousarray(np.moveaxis(b, 0, -1)).reshape(*b.shape[1:], inner, columns)
    products = left @ right
    return np.moveaxis(products.reshape(*products.shape[:2], rows * columns), -1, 0)


def solve(a: View, b: View, lower: bool) -> View:
    """Returns the inverse of the triangular matrix `a` times the matrix `b`."""
    require_within_limit(a.shape)
    n = a.shape[0]
    if a.node.is_constant:
        return product(view(solve_triangular(a.node.data[a.at], np.eye(n), lower=lower, check_finite=False)), b)
    if n > _SMALL_ORDER:
        return whole(Node("solve", b.at.size, (a.flat, b.flat), (n, b.shape[1], lower)), b.shape)
    # Forward or back substitution.
    solved_rows: dict[int, View] = {}
    order = range(n) if lower else range(n - 1, -1, -1)
    for i in order:
        remainder = b.indexed(i)
        for j, row in solved_rows.items():
            remainder = elementwise("Sub", remainder, elementwise("Mul", a.indexed((i, j)), row))
        solved_rows[i] = elementwise("TrueDiv", remainder, a.indexed((i, i)))
    return stacked([solved_rows[i] for i in range(n)])


def run_solve(shape: tuple[int, int, bool], a: Array, b: Array) -> Array:
    """Computes a "solve" step. Both arguments and the result are shaped (element, variant, point)."""
    n, _, lower = shape
    points_shape = np.broadcast_shapes(a.shape[1:], b.shape[1:])
    b = np.broadcast_to(b, (len(b), *points_shape))
    solutions = np.empty(b.shape)
    for variant, point in np.ndindex(a.shape[1:]):
        # A matrix that is shared along an axis solves for all of that axis at once.
        variants = variant if a.shape[1] > 1 else slice(None)
        points = point if a.shape[2] > 1 else slice(None)
        right_sides = b[:, variants, points]
        solution, failed = lapack.dtrtrs(a[:, variant, point].reshape(n, n), right_sides.reshape(n, -1), lower=lower)
        solutions[:, variants, points] = np.nan if failed else solution.reshape(right_sides.shape)
    return solutions
