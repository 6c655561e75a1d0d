"""Elementwise steps, simplified as they are built.

Logs of exponentials and sigmoids cancel, and checks that cannot fail are dropped. So a density stays finite after a
parameter has rounded to its bound, and a log-normal variable is seen to be Gaussian.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, spread, take


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


# By the name of PyTensor's scalar op, where NumPy has no such function, or not for floats.
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "TrueDiv": np.divide,
    "Neg": np.negative,
    "Sqr": np.square,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Log": np.log,
    "Log1p": np.log1p,
    "Trunc": np.trunc,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "EQ": np.equal,
    "NEQ": np.not_equal,
    "AND": np.logical_and,
    "OR": np.logical_or,
    "XOR": np.logical_xor,
    "Invert": np.logical_not,
    "Switch": np.where,
    "Clip": np.clip,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": _softplus,
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    "TriGamma": lambda x: special.polygamma(1, x),
    "RoundHalfAwayFromZero": lambda x: np.trunc(x + np.copysign(0.5, x)),
    # A wall is 0 where its condition holds and -inf elsewhere. Behind one, even a NaN is a density of zero.
    "Wall": lambda holds: np.where(holds, 0.0, -np.inf),
    # A sum is rounding error where terms of this size have cancelled in it, as log-gammas of huge numbers do.
    "Trusted": lambda x, size: np.where(size > 1e13 + 1e6 * np.abs(x), np.nan, x),
    "Walled": lambda x, wall: np.where(wall == -np.inf, wall, x + wall),
}


def apply(op: str, *args: Node, function: Callable[..., Array] | None = None) -> Node:
    """The arguments have one size, or a single element."""
    size, function = max(arg.size for arg in args), function or FUNCTIONS[op]
    if all(arg.is_constant for arg in args):
        return constant(function(*(arg.data for arg in args)))
    args = tuple(constant(a.data[0]) if a.is_constant and a.size > 1 and a.equals(a.data[0]) else a for a in args)

    def build() -> Node:
        simpler = _RULES[op](*args) if op in _RULES else None
        return simpler or Node(op, max(arg.size for arg in args), args, function, *_facts(op, args))

    key = (op, *(arg.data.tobytes() if arg.is_constant else arg for arg in args))
    return spread(next(arg for arg in args if not arg.is_constant).once(key, build), size)


def _facts(op: str, args: tuple[Node, ...]) -> tuple[bool, bool, bool]:
    first, finite = args[0], all(arg.finite for arg in args)
    if op in ("Exp", "Softplus", "Sigmoid"):
        return finite, finite and op == "Sigmoid", finite
    if op == "Add":
        never_negative = all(a.positive or a.op == "Sqr" or (a.is_constant and (a.data >= 0).all()) for a in args)
        return never_negative and any(arg.positive for arg in args), False, finite
    if op in ("Mul", "Sqr"):
        return all(arg.positive for arg in args), False, finite
    if op == "TrueDiv":
        return first.positive and args[1].positive and finite, False, finite and args[1].positive
    if op in ("Sqrt", "Pow", "Reciprocal"):
        return first.positive and finite, False, first.positive and finite
    return False, False, finite and (op in ("Sub", "Neg", "Tanh") or (op == "Log" and first.positive))


def _beneath_take(node: Node, rule: Callable[[Node], Node | None]) -> Node | None:
    found = rule(node.args[0])
    return found and take(spread(found, node.args[0].size), node.data)


def _log(x: Node) -> Node | None:
    if x.op == "Exp":
        return x.args[0]
    if x.op == "Sigmoid":
        return apply("Neg", apply("Softplus", apply("Neg", x.args[0])))
    if x.op == "take":
        return _beneath_take(x, _log)
    if not x.positive:
        return None
    if x.op == "join":
        return join([apply("Log", part) for part in x.args])
    if x.op in ("Mul", "TrueDiv"):
        return apply("Add" if x.op == "Mul" else "Sub", *(apply("Log", arg) for arg in x.args))
    if x.op in _EXPONENTS and x.args[0].positive:
        return apply("Mul", x.args[1] if x.op == "Pow" else constant(_EXPONENTS[x.op]), apply("Log", x.args[0]))
    return None


def _complement(x: Node) -> Node | None:
    if x.op == "take":
        return _beneath_take(x, _complement)
    return apply("Sigmoid", apply("Neg", x.args[0])) if x.op == "Sigmoid" else None


def _log1p(x: Node) -> Node | None:
    if x.op == "take":
        return _beneath_take(x, _log1p)
    if x.op == "Exp":
        return apply("Softplus", x.args[0])
    rest = _complement(x.args[0]) if x.op == "Neg" else None
    return rest and apply("Log", rest)


def _multiply(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if x.equals(1):
            return y
        if x.equals(0) and y.finite:
            return x
    return None


def _power(x: Node, exponent: Node) -> Node | None:
    if exponent.equals(2):
        return apply("Sqr", x)
    if exponent.equals(0.5):
        return apply("Sqrt", x)
    return x if exponent.equals(1) else None


def _exceeds(a: Node, b: Node) -> bool:
    """Whether a > b everywhere."""
    if b.is_constant:
        return bool((a.positive and (b.data <= 0).all()) or (a.finite and b.equals(-np.inf)))
    return a.is_constant and bool((b.below_one and (a.data >= 1).all()) or (b.finite and a.equals(np.inf)))


def _comparison(if_above: bool, if_below: bool) -> Callable[[Node, Node], Node | None]:
    return lambda a, b: constant(if_above) if _exceeds(a, b) else constant(if_below) if _exceeds(b, a) else None


def _switch(condition: Node, yes: Node, no: Node) -> Node | None:
    if condition.is_constant:
        chosen = condition.data != 0
        if chosen.all() or not chosen.any():
            return yes if chosen[0] else no
        at = np.arange(chosen.size)
        return take(join([yes, no]), np.where(chosen, at % yes.size, yes.size + at % no.size))
    if no.equals(-np.inf):
        return apply("Walled", yes, apply("Wall", condition))
    return apply("Walled", no, apply("Wall", apply("Invert", condition))) if yes.equals(-np.inf) else None


def _logical(absorbing: int) -> Callable[[Node, Node], Node | None]:
    def rule(a: Node, b: Node) -> Node | None:
        for x, y in ((a, b), (b, a)):
            if x.equals(absorbing) or x.equals(1 - absorbing):
                return x if x.equals(absorbing) else y
        return None

    return rule


_EXPONENTS = {"Sqr": 2.0, "Sqrt": 0.5, "Reciprocal": -1.0, "Pow": np.nan}
_RULES: dict[str, Any] = {
    "Add": lambda a, b: b if a.equals(0) else a if b.equals(0) else None,
    "Sub": lambda a, b: a if b.equals(0) else _complement(b) if a.equals(1) else None,
    "Mul": _multiply,
    "TrueDiv": lambda a, b: a if b.equals(1) else None,
    "Neg": lambda x: x.args[0] if x.op == "Neg" else None,
    "Abs": lambda x: x if x.positive else None,
    "Sign": lambda x: constant(1) if x.positive else None,
    "Sqr": lambda x: apply("Sqr", x.args[0]) if x.op == "Abs" else None,
    "Pow": _power,
    "Log": _log,
    "Log1p": _log1p,
    "GT": _comparison(True, False),
    "GE": _comparison(True, False),
    "LT": _comparison(False, True),
    "LE": _comparison(False, True),
    "EQ": _comparison(False, False),
    "NEQ": _comparison(True, True),
    "IsNan": lambda x: constant(0) if x.finite else None,
    "IsInf": lambda x: constant(0) if x.finite else None,
    "AND": _logical(0),
    "OR": _logical(1),
    "Switch": _switch,
    "Wall": lambda holds: apply("Add", *(apply("Wall", arg) for arg in holds.args)) if holds.op == "AND" else None,
    "Walled": lambda x, wall: x if wall.equals(0) else None,
}
_STRUCTURAL = {"input", "constant", "take", "join", "linear", "product", "solve", "opaque"}


def is_elementwise(node: Node) -> bool:
    return node.op not in _STRUCTURAL


def restricted(node: Node, index: Array, depth: int = 40) -> Node:
    """The same as `take`, but without computing the elements that are left out."""
    if node.size == 1 or len(index) >= node.size or depth == 0:
        return take(node, index)

    def build() -> Node:
        if node.op == "take":
            return restricted(node.args[0], node.data[index], depth - 1)
        if not is_elementwise(node):
            return take(node, index)
        args = (arg if arg.size == 1 else restricted(arg, index, depth - 1) for arg in node.args)
        return spread(apply(node.op, *args, function=node.data), len(index))

    return node.once(("restricted", index.tobytes()), build)
