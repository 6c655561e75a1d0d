"""Reverse-mode differentiation (Griewank and Walther, 2008, "Evaluating Derivatives", chapter 3).

From the output back, each step adds its adjoint times its partial derivative to the adjoint of each argument. The
adjoints are steps of the same tape, so a gradient shares the value's work, and its sparsity is read like any other's.
The rules for matrices are those of Giles (2008), "Collected matrix derivative results".

A step is guarded if its adjoint may be zero where it is not finite, or infinite where it is flat, as in a branch that
is not taken. Products for such a step use the op "Chain", for which zero times anything is zero.

Where the value is not finite, the gradient means nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.derivatives import PARTIALS
from conjcheck.mcmc_models.compile.tape.elementwise import apply, is_elementwise, total
from conjcheck.mcmc_models.compile.tape.functions import PIECEWISE_CONSTANT
from conjcheck.mcmc_models.compile.tape.nodes import (
    Node,
    broadcast,
    constant,
    join,
    linear,
    selection_matrix,
    take,
    topological_order,
)
from conjcheck.mcmc_models.compile.tape.views import whole

_POLYNOMIAL = {"Add", "Sub", "Neg", "Mul", "Sqr", "Walled", "Trusted", "join", "product"}


def gradient(output: Node, inputs: Sequence[Node]) -> Node:
    """Returns the step for the gradient of a scalar `output` in the elements of these inputs, end to end."""
    nodes = topological_order([output])
    # The steps that have a slope in the inputs.
    active = set(inputs)
    for node in nodes:
        if any(arg in active and _has_slope(node, k) for k, arg in enumerate(node.args)):
            active.add(node)

    adjoints = _Adjoints(output)
    for node in reversed(nodes):
        if node.op != "input" and node in active:
            adjoints.propagate(node, active)
    return join([broadcast(adjoints.pop(node), node.size) for node in inputs])


class _Adjoints:
    """The contributions to each step's adjoint so far. A single element stands for the same value in every place."""

    def __init__(self, output: Node) -> None:
        self._contributions: dict[Node, list[Node]] = defaultdict(list, {output: [constant(1)]})
        # Contributions to only some of a step's elements, each with the matrix that puts it in place.
        self._scattered: dict[Node, list[tuple[Any, Node]]] = defaultdict(list)
        self._guarded: set[Node] = set()

    def pop(self, node: Node) -> Node:
        """Returns a step's adjoint, once all the steps that use it have been propagated."""
        return total([*self._contributions.pop(node, []), *_put_in_place(self._scattered.pop(node, []))])

    def propagate(self, node: Node, active: set[Node]) -> None:
        """Passes a step's adjoint on to those of its arguments that are active."""
        adjoint = self.pop(node)
        if adjoint.equals(0):
            return
        end = 0
        for k, arg in enumerate(node.args):
            end += arg.size
            if arg not in active or not _has_slope(node, k):
                continue
            if node in self._guarded or not _is_polynomial_in_all(node, k):
                self._guarded.add(arg)
            if node.op == "take":
                placement = selection_matrix(node.data, arg.size).T
                self._scattered[arg].append((placement, broadcast(adjoint, node.size)))
                continue
            if node.op == "join":
                contribution = adjoint if adjoint.size == 1 else take(adjoint, np.arange(end - arg.size, end))
            elif is_elementwise(node):
                contribution = _elementwise_pullback(node, k, adjoint, arg in self._guarded)
            else:
                contribution = _tensor_pullback(node, k, broadcast(adjoint, node.size), node in self._guarded)
            self._contributions[arg].append(contribution)


def _has_slope(node: Node, k: int) -> bool:
    """Whether the step's slope in argument k may be other than zero."""
    return node.op not in PIECEWISE_CONSTANT and (node.op not in PARTIALS or PARTIALS[node.op][k] is not None)


def _is_polynomial_in_all(node: Node, k: int) -> bool:
    """Whether the step is a polynomial in argument k that uses all of its elements."""
    if node.op in ("take", "linear"):
        used = node.data if node.op == "take" else node.data.indices
        return bool(np.bincount(used, minlength=node.args[0].size).all())
    return node.op in _POLYNOMIAL or (node.op, k) in (("TrueDiv", 0), ("solve", 1))


def _put_in_place(scattered: list[tuple[Any, Node]]) -> list[Node]:
    """Returns contributions to some of a step's elements as contributions to all of them."""
    if len(scattered) <= 2:
        return [_matrix_times(placement, adjoint) for placement, adjoint in scattered]
    # A loop picks each element apart, and a vector for each would cost the square of its length.
    placements, adjoints = zip(*scattered, strict=True)
    return [linear(sparse.hstack(placements), join(adjoints))]


def _elementwise_pullback(node: Node, k: int, adjoint: Node, is_guarded: bool) -> Node:
    """Returns an elementwise step's contribution to the adjoint of argument k."""
    rule = PARTIALS[node.op][k] if node.op in PARTIALS else None
    # A function that the tape does not know gives its own derivatives.
    derivative = rule(node, *node.args) if rule else node.data.partial(k, *node.args)
    if not isinstance(derivative, Node):
        derivative = constant(derivative)
    contribution = _times(adjoint, derivative, "Chain" if is_guarded else "Mul")
    if node.args[k].size < node.size:  # a single element that was broadcast
        return _matrix_times(np.ones((1, node.size)), contribution)
    return contribution


def _tensor_pullback(node: Node, k: int, adjoint: Node, is_guarded: bool) -> Node:
    """Returns the contribution of a step on whole tensors to the adjoint of argument k."""
    if node.op == "linear":
        return _matrix_times(node.data.T, adjoint)
    if node.op == "product":
        return _product_pullback(node, k, adjoint, is_guarded)
    if node.op == "solve":
        return _solve_pullback(node, k, adjoint, is_guarded)
    contribution = node.data.pullback(node, k, adjoint)
    if not is_guarded:
        return contribution
    adjoint_size = linear(np.ones((1, node.size)), apply("Abs", adjoint))
    return apply("Chain", apply("NEQ", adjoint_size, constant(0)), contribution)


def _finite_if_guarded(value: Node, is_guarded: bool) -> Node:
    """Zeroes what is not finite. What such a value spoils is either not taken, or leaves the result undefined."""
    return apply("FiniteOrZero", value) if is_guarded and not value.finite else value


def _product_pullback(node: Node, k: int, adjoint: Node, is_guarded: bool) -> Node:
    rows, inner, columns = node.data
    adjoint_matrix = whole(adjoint, (rows, columns))
    other = _finite_if_guarded(node.args[1 - k], is_guarded)
    if k == 0:
        return algebra.product(adjoint_matrix, algebra.transposed(whole(other, (inner, columns)))).flat
    return algebra.product(algebra.transposed(whole(other, (rows, inner))), adjoint_matrix).flat


def _solve_pullback(node: Node, k: int, adjoint: Node, is_guarded: bool) -> Node:
    rows, columns, lower = node.data

    def solve_transposed() -> Node:
        transpose = algebra.transposed(whole(node.args[0], (rows, rows)))
        return algebra.solve(transpose, whole(adjoint, (rows, columns)), not lower).flat

    of_right_sides = _finite_if_guarded(node.memoised(("adjoint", adjoint), solve_transposed), is_guarded)
    if k == 1:
        return of_right_sides
    negated = whole(apply("Neg", of_right_sides), (rows, columns))
    solution = whole(_finite_if_guarded(node, is_guarded), (rows, columns))
    return algebra.triangle(algebra.product(negated, algebra.transposed(solution)), lower).flat


def _is_scalar_times_vector(node: Node) -> bool:
    return node.op in ("Mul", "Chain") and node.args[0].size == 1 < node.size


def _times(a: Node, b: Node, op: str) -> Node:
    """Multiplies by `op`, gathering the factors that are single numbers, which then cost nothing for each row."""
    factors: list[Node] = []
    for operand in (a, b):
        factors += operand.args if _is_scalar_times_vector(operand) else [operand]
    multiply = partial(apply, op)
    scalar = reduce(multiply, [factor for factor in factors if factor.size == 1], constant(1))
    vector = reduce(multiply, [factor for factor in factors if factor.size != 1], constant(1))
    return multiply(scalar, vector)


def _matrix_times(matrix: Any, adjoint: Node) -> Node:
    """Returns a constant matrix times an adjoint, with any factor that is a single number kept outside."""
    if _is_scalar_times_vector(adjoint):
        scalar, vector = adjoint.args
        return apply(adjoint.op, scalar, linear(matrix, vector))
    return linear(matrix, broadcast(adjoint, matrix.shape[1]))
