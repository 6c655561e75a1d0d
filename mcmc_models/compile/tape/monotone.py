"""An element of a tape as a strictly monotone function of a simpler element.

If sigma = exp(x), the distribution of sigma follows from that of x, so only the simpler one need be computed.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.mcmc_models.compile.tape.elementwise import EXPONENTS
from conjcheck.mcmc_models.compile.tape.nodes import Node

# A monotone function by name, and its two numbers: ("affine", shift, scale), ("power", exponent, 0), or a name from
# `_MONOTONE` with two zeros.
type Step = tuple[str, float, float]

_MONOTONE = {"Exp": "exp", "Sigmoid": "sigmoid", "Softplus": "softplus", "Tanh": "tanh", "Erf": "erf", "Erfc": "erfc"}


class MonotoneChain(NamedTuple):
    """The `steps`, applied in order to one element of a node."""

    node: Node
    element: int
    steps: tuple[Step, ...]


def monotone_chain(node: Node, element: int) -> MonotoneChain:
    """Returns the innermost element of which this one is a strictly monotone function, with that function."""
    steps: tuple[Step, ...] = ()
    while True:
        link = _outermost_link(node, element)
        if link is None:
            return MonotoneChain(node, element, steps)
        node = link.node
        element = link.element
        steps = link.steps + steps


def _affine(shift: float, scale: float) -> Step:
    return ("affine", shift, scale)


def _outermost_link(node: Node, element: int) -> MonotoneChain | None:
    """Returns the element as a monotone function of one element of one argument, or None if it is not one."""
    if node.op == "take":
        return MonotoneChain(node.args[0], int(node.data[element]), ())
    if node.op == "join":
        for part in node.args:
            if element < part.size:
                break
            element -= part.size
        return MonotoneChain(part, element, ())
    if node.op == "linear":
        matrix = node.data
        first, end = matrix.indptr[element : element + 2]
        if end != first + 1:
            return None
        return MonotoneChain(node.args[0], int(matrix.indices[first]), (_affine(0.0, float(matrix.data[first])),))
    varying = [arg for arg in node.args if not arg.is_constant]
    if len(varying) != 1 or node.op in ("opaque", "product", "solve"):
        return None
    inner = varying[0]
    constants = [float(arg.data[element % arg.size]) for arg in node.args if arg.is_constant]
    number = constants[0] if constants else 1.0
    steps = _elementwise_steps(node, inner, number)
    if not steps or not np.isfinite(number):
        return None
    return MonotoneChain(inner, element % inner.size, steps)


def _elementwise_steps(node: Node, inner: Node, number: float) -> tuple[Step, ...]:
    """Returns the steps of an op on `inner` and perhaps a constant number. There are none if it is not monotone."""
    if node.op in _MONOTONE:
        return ((_MONOTONE[node.op], 0.0, 0.0),)
    if node.op in EXPONENTS and inner.positive:
        return (("power", EXPONENTS[node.op], 0.0),)
    is_inner_first = inner is node.args[0]
    match node.op:
        case "Add":
            return (_affine(number, 1.0),)
        case "Sub" if is_inner_first:
            return (_affine(-number, 1.0),)
        case "Sub":
            return (_affine(number, -1.0),)
        case "Neg":
            return (_affine(0.0, -1.0),)
        case "Mul" if number != 0:
            return (_affine(0.0, number),)
        case "TrueDiv" if number != 0 and is_inner_first:
            return (_affine(0.0, 1 / number),)
        case "TrueDiv" if number != 0 and inner.positive:
            return (("power", -1.0, 0.0), _affine(0.0, number))
        case "Pow" if not is_inner_first and 0 < number != 1:
            return (_affine(0.0, float(np.log(number))), ("exp", 0.0, 0.0))
        case "Pow" if is_inner_first and number != 0 and inner.positive:
            return (("power", number, 0.0),)
    return ()
