"""Elementwise steps, simplified as they are built (constant folding and peephole rewriting).

Logs of exponentials and sigmoids cancel, and checks that cannot fail are dropped. So a density stays finite after a
parameter has rounded to its bound, and a log-normal variable is seen to be Gaussian. The stable forms are
those of Mächler (2012), "Accurately computing log(1 − exp(−|a|))".
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant, join, spread, take


def apply(op: str, *args: Node, function: Callable[..., Array] | None = None) -> Node:
    """The arguments have one size, or a single element."""
    size, function = max(arg.size for arg in args), function or FUNCTIONS[op]
    if all(arg.is_constant for arg in args):
        return constant(function(*(arg.data for arg in args)))
    args = tuple(constant(a.data[0]) if a.is_constant and a.size > 1 and a.equals(a.data[0]) else a for a in args)

    def build() -> Node:
        simpler = _RULES[op](*args) if op in _RULES else None
        return simpler or _bounded(Node(op, max(arg.size for arg in args), args, function, *_facts(op, args)))

    key = (op, function, *(arg.data.tobytes() if arg.is_constant else arg for arg in args))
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
    return False, False, finite and (op in _KEEP_FINITE or (op == "Log" and first.positive))


class _Curve(NamedTuple):
    """shift + scale × F(inner), where F is Exp, Sigmoid or Erfc."""

    op: str
    inner: Node
    shift: float = 0.0
    scale: float = 1.0

    def mapped(self, shift: float, scale: float) -> "_Curve":
        return self._replace(shift=shift + scale * self.shift, scale=scale * self.scale)


def _curve(x: Node, depth: int = 6) -> _Curve | None:
    if x.op in ("Exp", "Sigmoid", "Erfc", "Erf"):
        return _Curve("Erfc", x.args[0], 1, -1) if x.op == "Erf" else _Curve(x.op, x.args[0])
    varying = [arg for arg in x.args if not arg.is_constant]
    if not depth or x.op not in ("take", "Neg", "Add", "Sub", "Mul", "TrueDiv") or len(varying) > 1:
        return None
    if any(arg.is_constant and (arg.size > 1 or not arg.finite or arg.equals(0)) for arg in x.args):
        return None
    if not (curve := _curve(varying[0], depth - 1)):
        return None
    if x.op == "take":
        return curve._replace(inner=take(curve.inner, x.data))
    c, is_first = next((float(arg.data[0]) for arg in x.args if arg.is_constant), 0.0), x.args[0] is varying[0]
    if x.op == "TrueDiv":
        return curve.mapped(0, 1 / c) if is_first else None
    return curve.mapped(*{"Neg": (0, -1), "Add": (c, 1), "Sub": (-c, 1) if is_first else (c, -1), "Mul": (0, c)}[x.op])


def _bounded(x: Node) -> Node:
    """Adds what follows from the ends of an S-shaped curve, such as that a probit lies between 0 and 1."""
    if (curve := _curve(x)) and curve.op != "Exp" and curve.inner.finite:
        ends = curve.shift, curve.shift + curve.scale * _HEIGHTS[curve.op]
        x.positive, x.below_one, x.finite = x.positive or min(ends) >= 0, max(ends) <= 1, True
    return x


def _log_of_curve(curve: _Curve | None) -> Node | None:
    """Where one of its ends is zero."""
    if curve is None:
        return None
    op, inner, shift, scale = curve
    height = scale * _HEIGHTS[op]
    rises, falls = shift == 0 and height > 0, shift == -height > 0
    if not rises and not falls:
        return None
    if op == "Exp":
        log = inner if rises else apply("Log1mexp", inner)
    elif op == "Sigmoid":
        log = apply("Neg", apply("Softplus", apply("Neg", inner) if rises else inner))
    else:
        log = apply("LogNdtr", apply("Mul", constant(-np.sqrt(2) if rises else np.sqrt(2)), inner))
    return apply("Add", log, constant(np.log(abs(height))))


def logit(x: Node) -> Node | None:
    """Of sigmoids, perhaps padded with 0 and 1 as the cumulative probabilities of an ordered outcome are."""
    if x.is_constant:
        return constant(special.logit(x.data)) if np.isin(x.data, (0, 1)).all() else None
    if x.op == "take":
        return _beneath_take(x, logit)
    if x.op == "join":
        parts = [part for part in map(logit, x.args) if part]
        return join(parts) if len(parts) == len(x.args) else None
    return x.args[0] if x.op == "Sigmoid" else None


def _log_of_difference(x: Node) -> Node | None:
    """sigmoid(a) − sigmoid(b) = sigmoid(a) sigmoid(−b) (1 − exp(b − a))."""
    a, b = map(logit, x.args)
    if not a or not b:
        return None
    tails = apply("Add", apply("Softplus", apply("Neg", a)), apply("Softplus", b))
    return apply("Sub", apply("Log1mexp", apply("Sub", b, a)), tails)


def _beneath_take(node: Node, rule: Callable[[Node], Node | None]) -> Node | None:
    found = rule(node.args[0])
    return found and take(spread(found, node.args[0].size), node.data)


def is_exponential(x: Node) -> bool:
    return (x.args[0] if x.op == "take" else x).op == "Exp"


def _log(x: Node) -> Node | None:
    if x.op == "take":
        return _beneath_take(x, _log)
    if found := _log_of_curve(_curve(x)):
        return found
    if x.op == "Sub":
        return _log_of_difference(x)
    if x.op in ("Mul", "TrueDiv") and (x.positive or any(map(is_exponential, x.args))):
        return apply("Add" if x.op == "Mul" else "Sub", *(apply("Log", arg) for arg in x.args))
    if not x.positive:
        return None
    if x.op == "join":
        return join([apply("Log", part) for part in x.args])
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
    curve = _curve(x)
    return _log_of_curve(curve and curve.mapped(1, 1))


def _log1mexp(x: Node) -> Node | None:
    """It is its own inverse, and PyMC takes a log survival function from a log CDF that was taken from one."""
    if x.op == "take":
        return _beneath_take(x, _log1mexp)
    if x.op == "Walled" and (found := _log1mexp(x.args[0])):
        return apply("Switch", x.args[1], constant(0), found)
    if x.op != "Log1mexp":
        return None
    inner = x.args[0]
    if inner.op == "Neg" and inner.args[0].positive:
        return inner
    return apply("Switch", apply("LE", inner, constant(0)), inner, constant(np.nan))


def _absolute(x: Node) -> Node | None:
    if x.op == "Mul" and is_exponential(x.args[1]) and not x.positive:
        return apply("Mul", apply("Abs", x.args[0]), x.args[1])
    return x if x.positive else None


def _chain(a: Node, b: Node) -> Node | None:
    if a.equals(0) or b.equals(0):
        return constant(0)
    return apply("Mul", a, b) if any(x.is_constant and x.finite and x.data.all() for x in (a, b)) else None


def _multiply(a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if x.equals(1):
            return y
        if x.equals(0) and y.finite:
            return x
    return None


def _power(x: Node, exponent: Node) -> Node | None:
    if not exponent.is_constant and x.positive and any(map(is_exponential, (x, *x.args))) and (log := _log(x)):
        # The base may overflow where the power does not.
        return apply("Exp", apply("Mul", exponent, log))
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


_KEEP_FINITE = {"Sub", "Neg", "Tanh", "Maximum", "Minimum", "LogNdtr"}
# The greatest value of each curve; of an exponential, that which leaves a probability.
_HEIGHTS = {"Exp": 1, "Sigmoid": 1, "Erfc": 2}
_EXPONENTS = {"Sqr": 2.0, "Sqrt": 0.5, "Reciprocal": -1.0, "Pow": np.nan}
_RULES: dict[str, Any] = {
    "Add": lambda a, b: b if a.equals(0) else a if b.equals(0) else None,
    "Sub": lambda a, b: a if b.equals(0) else _complement(b) if a.equals(1) else None,
    "Mul": _multiply,
    "TrueDiv": lambda a, b: a if b.equals(1) else None,
    "Neg": lambda x: x.args[0] if x.op == "Neg" else None,
    "Abs": _absolute,
    "Sign": lambda x: constant(1) if x.positive else None,
    "Sqr": lambda x: apply("Sqr", x.args[0]) if x.op == "Abs" else None,
    "Pow": _power,
    "Log": _log,
    "Log1p": _log1p,
    "Log1mexp": _log1mexp,
    "Chain": _chain,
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
