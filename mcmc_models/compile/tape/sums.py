"""Expands a step through its sums and rearrangements, so that what cancels in it is never computed."""

from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, linear, selection_matrix

# The steps through which a sum is expanded. What cancels lies just beneath it.
_DEPTH = 6


def distinct_sums(x: Node) -> tuple[list[Node], Array] | None:
    """Returns the terms of the distinct sums in x, and the index that takes those to x. None if a sum is undefined."""
    matrices, shift = expanded(x, sparse.eye_array(x.size, format="csr"))
    if np.isnan(shift).any():
        return None
    # An infinite gap, beside a first or last category, stays infinite whatever is added to it.
    finite_rows = sparse.diags_array(np.isfinite(shift).astype(float))
    matrices = {node: sparse.csr_array(finite_rows @ matrix) for node, matrix in matrices.items()}
    matrices = {node: matrix for node, matrix in matrices.items() if matrix.count_nonzero()}

    rng = np.random.default_rng(0)
    fingerprints = np.zeros(x.size)
    for node, matrix in matrices.items():
        fingerprints += matrix @ rng.normal(size=node.size)
    _, distinct, inverse = np.unique(np.c_[shift, fingerprints], axis=0, return_index=True, return_inverse=True)

    terms = [constant(shift[distinct]), *(linear(matrix[distinct], node) for node, matrix in matrices.items())]
    return terms, inverse


def expanded(x: Node, matrix: Any, depth: int = _DEPTH) -> tuple[dict[Node, Any], Array]:
    """Expands `matrix @ x` through sums and rearrangements, into `sum(matrices[step] @ step) + shift`.

    Returns the matrices and the shift. A step that cancels out has no matrix.
    """
    matrix = sparse.csr_array(matrix)
    if x.is_constant:
        return {}, matrix @ x.data
    shift = np.zeros(matrix.shape[0])
    if not depth or x.op not in ("take", "join", "Add", "Sub", "Neg"):
        return {x: matrix}, shift
    matrices: dict[Node, Any] = {}
    for arg, arg_matrix in zip(x.args, _matrices_of_arguments(x, matrix), strict=True):
        arg_matrices, arg_shift = expanded(arg, arg_matrix, depth - 1)
        shift += arg_shift
        for node, weights in arg_matrices.items():
            matrices[node] = matrices[node] + weights if node in matrices else weights
    return {node: weights for node, weights in matrices.items() if weights.count_nonzero()}, shift


def _matrices_of_arguments(x: Node, matrix: Any) -> list[Any]:
    """Returns the matrix that multiplies each argument of x in `matrix @ x`."""
    if x.op == "take":
        return [matrix @ selection_matrix(x.data, x.args[0].size)]
    if x.op == "join":
        ends = np.cumsum([arg.size for arg in x.args])
        return [matrix[:, end - arg.size : end] for arg, end in zip(x.args, ends, strict=True)]
    matrices = [matrix @ selection_matrix(np.arange(x.size) % arg.size, arg.size) for arg in x.args]
    if x.op in ("Sub", "Neg"):
        matrices[-1] = -matrices[-1]
    return matrices
