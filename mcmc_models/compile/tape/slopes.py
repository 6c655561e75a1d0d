"""The linear part of an affine function, with its constant matrices multiplied out once.

This is preaccumulation of a Jacobian (Griewank and Walther, 2008, section 10.2).

A gradient runs from the effects out to the rows of the data and back. Its slopes, such as XᵀX / σ², need no rows.
"""

from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape.calculus import degrees
from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, linear, ordered, selection, spread

# A sum of terms: a single number that varies (or None), times a constant matrix, times a step of the tape.
type Form = dict[tuple[Node | None, Node], Any]

_MOST_STEPS, _MOST_TERMS = 600, 24


def linear_part(output: Node, chosen: Array) -> Node:
    """A function that differs from `output` by something that the chosen coordinates do not change."""
    nodes = ordered([output])
    if len(nodes) > _MOST_STEPS:
        return output
    active = {node for node, degree in degrees(nodes, chosen).items() if degree.any()}
    forms: dict[Node, Form] = {}
    for node in nodes:
        if node in active:
            form = _form(node, [forms.get(arg, {}) for arg in node.args])
            forms[node] = form if len(form) <= _MOST_TERMS else _plain(_built(form, node.size))
    return _built(forms.get(output, {}), output.size)


def _plain(node: Node) -> Form:
    return {(None, node): sparse.eye_array(node.size, format="csr")}


def _built(form: Form, size: int) -> Node:
    parts = (apply("Mul", factor or constant(1), linear(matrix, base)) for (factor, base), matrix in form.items())
    return spread(reduce(partial(apply, "Add"), parts, constant(0)), size)


def _mapped(matrix: Any, form: Form) -> Form:
    matrix = sparse.csr_array(matrix)
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    for each in form.values():
        products = counts @ np.diff(each.indptr)
        if products > 3e8 or min(products, matrix.shape[0] * each.shape[1]) > 4 * (matrix.nnz + each.nnz):
            return {(None, _built(form, matrix.shape[1])): matrix}
    return {key: sparse.csr_array(matrix @ each) for key, each in form.items()}


def _added(*forms: Form) -> Form:
    total: Form = {}
    for form in forms:
        for key, matrix in form.items():
            total[key] = total[key] + matrix if key in total else matrix
    return total


def _scaled(form: Form, by: Node, size: int) -> Form:
    if by.is_constant:
        return _mapped(sparse.diags_array(np.broadcast_to(by.data, size)), form)
    if by.size > 1:
        return _plain(apply("Chain", by, _built(form, size)))
    terms = form.items()
    parts: list[Form] = [{(apply("Mul", factor, by) if factor else by, base): each} for (factor, base), each in terms]
    return _added(*parts)


def _form(node: Node, forms: list[Form]) -> Form:
    args, size = node.args, node.size
    if node.op == "take":
        return _mapped(selection(node.data, args[0].size), forms[0])
    if node.op == "linear":
        return _mapped(node.data, forms[0])
    if node.op == "join":
        ends = np.cumsum([arg.size for arg in args])
        places = (selection(np.arange(end - arg.size, end), size).T for arg, end in zip(args, ends, strict=True))
        return _added(*map(_mapped, places, forms))
    if node.op not in ("Add", "Sub", "Neg", "Mul", "Chain", "TrueDiv"):
        return _plain(node)
    forms = [
        _mapped(selection(np.arange(size) % arg.size, arg.size), form) for arg, form in zip(args, forms, strict=True)
    ]
    if node.op in ("Sub", "Neg"):
        forms[-1] = _scaled(forms[-1], constant(-1), size)
    if node.op in ("Add", "Sub", "Neg"):
        return _added(*forms)
    if not forms[1]:
        return _scaled(forms[0], args[1] if node.op != "TrueDiv" else apply("TrueDiv", constant(1), args[1]), size)
    return _scaled(forms[1], args[0], size) if node.op != "TrueDiv" and not forms[0] else _plain(node)
