"""The linear part of an affine function, with its constant matrices multiplied out once.

This is preaccumulation of a Jacobian (Griewank and Walther, 2008, section 10.2). A gradient runs from the effects out
to the rows of the data and back, but its slopes, such as XᵀX / σ², need no rows.

Each step is rewritten as a linear form: a sum of terms `factor × matrix @ base`, where the factor is a single number
that varies (or None), the matrix is constant, and the base is a step of the tape. What the chosen coordinates do not
change has the empty form, and so drops out.
"""

from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.calculus import degrees
from conjcheck.mcmc_models.compile.tape.elementwise import apply, total
from conjcheck.mcmc_models.compile.tape.nodes import (
    Array,
    Node,
    broadcast,
    constant,
    linear,
    selection_matrix,
    topological_order,
)

# The matrix of each term, by its factor and its base.
type LinearForm = dict[tuple[Node | None, Node], Any]

# A longer tape is left as it is.
_MOST_STEPS = 600
# A form with more terms is put on the tape, and becomes the base of a single term.
_MOST_TERMS = 24
# Two matrices are multiplied out only if that takes at most this many multiplications,
_MOST_MULTIPLICATIONS = 3e8
# and their product can have at most this many times the entries of both.
_MOST_FILL = 4


def linear_part(output: Node, chosen: Array) -> Node:
    """Returns a step that differs from `output` by something that the chosen coordinates do not change."""
    nodes = topological_order([output])
    if len(nodes) > _MOST_STEPS:
        return output
    degrees_by_node = degrees(nodes, chosen)
    forms: dict[Node, LinearForm] = {}
    for node in nodes:
        if not degrees_by_node[node].any():
            continue
        form = _form_of_step(node, [forms.get(arg, {}) for arg in node.args])
        if len(form) > _MOST_TERMS:
            form = _single_term(_as_step(form, node.size))
        forms[node] = form
    return _as_step(forms.get(output, {}), output.size)


def _single_term(node: Node) -> LinearForm:
    return {(None, node): sparse.eye_array(node.size, format="csr")}


def _as_step(form: LinearForm, size: int) -> Node:
    terms = [apply("Mul", factor or constant(1), linear(matrix, base)) for (factor, base), matrix in form.items()]
    return broadcast(total(terms), size)


def _premultiplied(matrix: Any, form: LinearForm) -> LinearForm:
    """Returns `matrix @ form`, multiplied out unless that would cost more than it saves."""
    matrix = sparse.csr_array(matrix)
    entries_by_column = np.bincount(matrix.indices, minlength=matrix.shape[1])
    for right in form.values():
        multiplications = entries_by_column @ np.diff(right.indptr)
        most_entries = min(multiplications, matrix.shape[0] * right.shape[1])
        if multiplications > _MOST_MULTIPLICATIONS or most_entries > _MOST_FILL * (matrix.nnz + right.nnz):
            return {(None, _as_step(form, matrix.shape[1])): matrix}
    return {key: sparse.csr_array(matrix @ right) for key, right in form.items()}


def _added(forms: list[LinearForm]) -> LinearForm:
    result: LinearForm = {}
    for form in forms:
        for key, matrix in form.items():
            result[key] = result[key] + matrix if key in result else matrix
    return result


def _scaled(form: LinearForm, scale: Node, size: int) -> LinearForm:
    """Returns the form times a step that the chosen coordinates do not change."""
    if scale.is_constant:
        return _premultiplied(sparse.diags_array(np.broadcast_to(scale.data, size)), form)
    if scale.size > 1:
        return _single_term(apply("Chain", scale, _as_step(form, size)))
    terms: list[LinearForm] = []
    for (factor, base), matrix in form.items():
        new_factor = scale if factor is None else apply("Mul", factor, scale)
        terms.append({(new_factor, base): matrix})
    return _added(terms)


def _form_of_step(node: Node, forms: list[LinearForm]) -> LinearForm:
    """Returns a step's form, from the forms of its arguments."""
    if node.op == "take":
        return _premultiplied(selection_matrix(node.data, node.args[0].size), forms[0])
    if node.op == "linear":
        return _premultiplied(node.data, forms[0])
    if node.op == "join":
        ends = np.cumsum([arg.size for arg in node.args])
        placed = []
        for arg, end, form in zip(node.args, ends, forms, strict=True):
            placement = selection_matrix(np.arange(end - arg.size, end), node.size).T
            placed.append(_premultiplied(placement, form))
        return _added(placed)
    if node.op in ("Add", "Sub", "Neg", "Mul", "Chain", "TrueDiv"):
        full_size = []
        for arg, form in zip(node.args, forms, strict=True):
            full_size.append(_premultiplied(selection_matrix(np.arange(node.size) % arg.size, arg.size), form))
        return _form_of_arithmetic(node, full_size)
    return _single_term(node)


def _form_of_arithmetic(node: Node, forms: list[LinearForm]) -> LinearForm:
    """Returns the form of a sum, product or quotient. The arguments' forms are broadcast to its size."""
    if node.op == "Add":
        return _added(forms)
    if node.op in ("Sub", "Neg"):
        return _added([*forms[:-1], _scaled(forms[-1], constant(-1), node.size)])
    left, right = node.args
    left_form, right_form = forms
    if not right_form:
        scale = apply("TrueDiv", constant(1), right) if node.op == "TrueDiv" else right
        return _scaled(left_form, scale, node.size)
    if not left_form and node.op != "TrueDiv":
        return _scaled(right_form, left, node.size)
    return _single_term(node)
