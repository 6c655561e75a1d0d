"""Builds elementwise steps, and simplifies them as they are built (constant folding and peephole rewriting).

Logs of exponentials and sigmoids cancel, and checks that cannot fail are dropped. So a density stays finite after a
parameter has rounded to its bound, and a log-normal variable is seen to be Gaussian. The stable forms are
those of Mächler (2012), "Accurately computing log(1 − exp(−|a|))".

`apply` is the entry point. Each rule in `_RULES` takes an op's arguments and returns a simpler step with the same
value, or None if it knows of none. The ops "Wall", "Walled" and "Chain" are defined in `functions`.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.curves import AffineCurve, add_bounds_of_curve, as_curve
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, broadcast, constant, join, take
from conjcheck.mcmc_models.compile.tape.sums import distinct_sums

_STRUCTURAL_OPS = {"input", "constant", "take", "join", "linear", "product", "solve", "opaque"}
# These are finite wherever their arguments are.
_KEEP_FINITE = {"Sub", "Neg", "Tanh", "Maximum", "Minimum", "LogNdtr"}
# The ops that raise their argument to a fixed power.
EXPONENTS = {"Sqr": 2.0, "Sqrt": 0.5, "Reciprocal": -1.0}


def apply(op: str, *args: Node, function: Callable[..., Array] | None = None) -> Node:
    """Returns the step that applies `op` to the arguments, which have one size or a single element.

    `function` computes an op that is not among the tape's own `FUNCTIONS`.
    """
    size = max(arg.size for arg in args)
    function = function or FUNCTIONS[op]
    if all(arg.is_constant for arg in args):
        return constant(function(*(arg.data for arg in args)))
    args = tuple(map(_single_if_uniform, args))

    def build() -> Node:
        simpler = _RULES[op](*args) if op in _RULES else None
        if simpler is not None:
            return simpler
        node = Node(op, max(arg.size for arg in args), args, function, *_facts(op, args))
        add_bounds_of_curve(node)
        return node

    key = (op, function, *(arg.data.tobytes() if arg.is_constant else arg for arg in args))
    first_varying = next(arg for arg in args if not arg.is_constant)
    return broadcast(first_varying.memoised(key, build), size)


def total(terms: Iterable[Node]) -> Node:
    """Returns the step that adds these steps, from the first to the last."""
    result = constant(0)
    for term in terms:
        result = apply("Add", result, term)
    return result


def is_elementwise(node: Node) -> bool:
    return node.op not in _STRUCTURAL_OPS


def is_exponential(x: Node) -> bool:
    """Whether the step is an exponential, or picks elements of one."""
    source = x.args[0] if x.op == "take" else x
    return source.op == "Exp"


def restricted(node: Node, index: Array, depth: int = 40) -> Node:
    """Returns the same as `take`, without computing the elements that are left out, down to `depth` steps."""
    if node.size == 1 or len(index) >= node.size or depth == 0:
        return take(node, index)

    def build() -> Node:
        if node.op == "take":
            return restricted(node.args[0], node.data[index], depth - 1)
        if node.op == "join":
            return _restricted_parts(node.args, index, depth - 1)
        if not is_elementwise(node):
            return take(node, index)
        args = (arg if arg.size == 1 else restricted(arg, index, depth - 1) for arg in node.args)
        return broadcast(apply(node.op, *args, function=node.data), len(index))

    return node.memoised(("restricted", index.tobytes()), build)


def _restricted_parts(parts: tuple[Node, ...], index: Array, depth: int) -> Node:
    """Does the same for the parts of a join."""
    starts = np.cumsum([0, *(part.size for part in parts)])
    used, places = np.unique(index, return_inverse=True)
    used_by_part = np.split(used, np.searchsorted(used, starts[1:-1]))
    kept = [
        restricted(part, own - start, depth)
        for part, own, start in zip(parts, used_by_part, starts, strict=False)
        if own.size
    ]
    return take(join(kept), places)


def _single_if_uniform(arg: Node) -> Node:
    if arg.is_constant and arg.size > 1 and arg.equals(arg.data[0]):
        return constant(arg.data[0])
    return arg


class _Facts(NamedTuple):
    positive: bool = False
    below_one: bool = False
    finite: bool = False


def _is_never_negative(x: Node) -> bool:
    return x.positive or x.op == "Sqr" or (x.is_constant and bool((x.data >= 0).all()))


def _facts(op: str, args: tuple[Node, ...]) -> _Facts:
    """Returns what is sure to hold of the op's result, given what holds of its arguments."""
    first = args[0]
    finite = all(arg.finite for arg in args)
    if op in ("Exp", "Softplus", "Sigmoid"):
        return _Facts(positive=finite, below_one=finite and op == "Sigmoid", finite=finite)
    if op == "Add":
        positive = all(map(_is_never_negative, args)) and any(arg.positive for arg in args)
        return _Facts(positive=positive, finite=finite)
    if op in ("Mul", "Sqr"):
        return _Facts(positive=all(arg.positive for arg in args), finite=finite)
    if op == "TrueDiv":
        is_defined = finite and args[1].positive
        return _Facts(positive=first.positive and is_defined, finite=is_defined)
    if op in ("Sqrt", "Pow", "Reciprocal"):
        is_defined = finite and first.positive
        return _Facts(positive=is_defined, finite=is_defined)
    keeps_finite = op in _KEEP_FINITE or (op == "Log" and first.positive)
    return _Facts(finite=finite and keeps_finite)


def _beneath_take(node: Node, rule: Callable[[Node], Node | None]) -> Node | None:
    """Applies a rule to the source of a "take" step, and picks the same elements from the result."""
    source = node.args[0]
    rewritten = rule(source)
    if rewritten is None:
        return None
    return take(broadcast(rewritten, source.size), node.data)


# Rules for logarithms.


def _log_of_curve(curve: AffineCurve | None) -> Node | None:
    """Returns the log of a curve that rises from zero or falls to zero, in a form that keeps its digits there."""
    if curve is None:
        return None
    rises = curve.shift == 0 and curve.height > 0
    falls = curve.shift == -curve.height > 0
    if not rises and not falls:
        return None
    inner = curve.inner
    if curve.op == "Exp":
        log = inner if rises else apply("Log1mexp", inner)
    elif curve.op == "Sigmoid":
        log = apply("Neg", apply("Softplus", apply("Neg", inner) if rises else inner))
    else:
        log = apply("LogNdtr", apply("Mul", constant(-np.sqrt(2) if rises else np.sqrt(2)), inner))
    return apply("Add", log, constant(np.log(abs(curve.height))))


def logit(x: Node) -> Node | None:
    """Returns the logits of sigmoids, or None for any other step.

    They may be padded with 0 and 1, as the cumulative probabilities of an ordered outcome are.
    """
    if x.is_constant:
        return constant(special.logit(x.data)) if np.isin(x.data, (0, 1)).all() else None
    if x.op == "take":
        return _beneath_take(x, logit)
    if x.op == "join":
        parts = [part for part in map(logit, x.args) if part is not None]
        return join(parts) if len(parts) == len(x.args) else None
    return x.args[0] if x.op == "Sigmoid" else None


def logits_of_difference(x: Node) -> tuple[Node, Node] | None:
    """Returns a and b if the step is sigmoid(a) − sigmoid(b)."""
    if x.op != "Sub":
        return None
    a, b = map(logit, x.args)
    if a is None or b is None:
        return None
    return a, b


def distinct_gaps(high: Node, low: Node) -> tuple[Node, Array] | None:
    """Returns the distinct values of high − low, and the index that takes them to all.

    Between the logits of an ordinal model there are few, since each row's own term cancels.
    """
    sums = distinct_sums(apply("Sub", high, low))
    if sums is None:
        return None
    terms, inverse = sums
    return reduce(partial(apply, "Add"), terms), inverse


def _log_of_difference(x: Node) -> Node | None:
    """Uses sigmoid(a) − sigmoid(b) = sigmoid(a) sigmoid(−b) (1 − exp(b − a))."""
    logits = logits_of_difference(x)
    if logits is None:
        return None
    # Of the logits of all the categories, each row needs only its own two.
    a, b = (restricted(side.args[0], side.data) if side.op == "take" else side for side in logits)
    tails = apply("Add", apply("Softplus", apply("Neg", a)), apply("Softplus", b))
    gaps, inverse = distinct_gaps(*logits) or (apply("Sub", a, b), np.arange(x.size))
    return apply("Sub", take(apply("Log1mexp", apply("Neg", gaps)), inverse), tails)


def _log(x: Node) -> Node | None:
    if x.op == "take":
        return _beneath_take(x, _log)
    of_curve = _log_of_curve(as_curve(x))
    if of_curve is not None:
        return of_curve
    if x.op == "Sub":
        return _log_of_difference(x)
    if x.op in ("Mul", "TrueDiv") and (x.positive or any(map(is_exponential, x.args))):
        logs = [apply("Log", arg) for arg in x.args]
        return apply("Add" if x.op == "Mul" else "Sub", *logs)
    if not x.positive:
        return None
    if x.op == "join":
        return join([apply("Log", part) for part in x.args])
    if (x.op == "Pow" or x.op in EXPONENTS) and x.args[0].positive:
        exponent = x.args[1] if x.op == "Pow" else constant(EXPONENTS[x.op])
        return apply("Mul", exponent, apply("Log", x.args[0]))
    return None


def _log1p(x: Node) -> Node | None:
    if x.op == "take":
        return _beneath_take(x, _log1p)
    if x.op == "Exp":
        return apply("Softplus", x.args[0])
    curve = as_curve(x)
    return None if curve is None else _log_of_curve(curve.mapped(shift=1, scale=1))


def _log1mexp(x: Node) -> Node | None:
    """Cancels two applications of log(1 − exp x), which is its own inverse.

    PyMC takes a log survival function from a log CDF that was itself taken from one.
    """
    if x.op == "take":
        return _beneath_take(x, _log1mexp)
    if x.op == "Walled":
        value, wall = x.args
        simpler = _log1mexp(value)
        return None if simpler is None else apply("Switch", wall, constant(0), simpler)
    if x.op != "Log1mexp":
        return None
    inner = x.args[0]
    if inner.op == "Neg" and inner.args[0].positive:
        return inner
    return apply("Switch", apply("LE", inner, constant(0)), inner, constant(np.nan))


# Rules for arithmetic.


def _add(a: Node, b: Node) -> Node | None:
    if a.equals(0):
        return b
    return a if b.equals(0) else None


def _subtract(a: Node, b: Node) -> Node | None:
    if b.equals(0):
        return a
    return _one_minus(b) if a.equals(1) else None


def _one_minus(x: Node) -> Node | None:
    if x.op == "take":
        return _beneath_take(x, _one_minus)
    return apply("Sigmoid", apply("Neg", x.args[0])) if x.op == "Sigmoid" else None


def _multiply(a: Node, b: Node) -> Node | None:
    for factor, other in ((a, b), (b, a)):
        if factor.equals(1):
            return other
        if factor.equals(0) and other.finite:
            return factor
    return None


def _chain(a: Node, b: Node) -> Node | None:
    if a.equals(0) or b.equals(0):
        return constant(0)
    has_ordinary_constant = any(factor.is_constant and factor.finite and factor.data.all() for factor in (a, b))
    return apply("Mul", a, b) if has_ordinary_constant else None


def _absolute(x: Node) -> Node | None:
    if x.positive:
        return x
    if x.op == "Mul" and is_exponential(x.args[1]):
        return apply("Mul", apply("Abs", x.args[0]), x.args[1])
    return None


def _power(base: Node, exponent: Node) -> Node | None:
    if not exponent.is_constant and base.positive and any(map(is_exponential, (base, *base.args))):
        # The base may overflow where the power does not.
        log_base = _log(base)
        if log_base is not None:
            return apply("Exp", apply("Mul", exponent, log_base))
    if exponent.equals(2):
        return apply("Sqr", base)
    if exponent.equals(0.5):
        return apply("Sqrt", base)
    return base if exponent.equals(1) else None


# Rules for conditions.


def _exceeds(a: Node, b: Node) -> bool:
    """Whether a > b is known to hold everywhere."""
    if b.is_constant:
        return bool((a.positive and (b.data <= 0).all()) or (a.finite and b.equals(-np.inf)))
    return a.is_constant and bool((b.below_one and (a.data >= 1).all()) or (b.finite and a.equals(np.inf)))


def _comparison(*, if_above: bool, if_below: bool) -> Callable[[Node, Node], Node | None]:
    """Returns the rule for a comparison that has these results when its first argument is the greater or the less."""

    def rule(a: Node, b: Node) -> Node | None:
        if _exceeds(a, b):
            return constant(if_above)
        return constant(if_below) if _exceeds(b, a) else None

    return rule


def _logical(*, absorbing: int) -> Callable[[Node, Node], Node | None]:
    """Returns the rule for AND, whose result any 0 decides, or for OR, whose result any 1 decides."""

    def rule(a: Node, b: Node) -> Node | None:
        for operand, other in ((a, b), (b, a)):
            if operand.equals(absorbing):
                return operand
            if operand.equals(1 - absorbing):
                return other
        return None

    return rule


def _switch(condition: Node, if_true: Node, if_false: Node) -> Node | None:
    if condition.is_constant:
        holds = condition.data != 0
        if holds.all():
            return if_true
        if not holds.any():
            return if_false
        index = np.arange(holds.size)
        index_in_both = np.where(holds, index % if_true.size, if_true.size + index % if_false.size)
        return take(join([if_true, if_false]), index_in_both)
    if if_false.equals(-np.inf):
        return apply("Walled", if_true, apply("Wall", condition))
    if if_true.equals(-np.inf):
        return apply("Walled", if_false, apply("Wall", apply("Invert", condition)))
    return None


def _wall(condition: Node) -> Node | None:
    if condition.op != "AND":
        return None
    return apply("Add", *(apply("Wall", arg) for arg in condition.args))


_RULES: dict[str, Any] = {
    "Add": _add,
    "Sub": _subtract,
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
    "GT": _comparison(if_above=True, if_below=False),
    "GE": _comparison(if_above=True, if_below=False),
    "LT": _comparison(if_above=False, if_below=True),
    "LE": _comparison(if_above=False, if_below=True),
    "EQ": _comparison(if_above=False, if_below=False),
    "NEQ": _comparison(if_above=True, if_below=True),
    "IsNan": lambda x: constant(0) if x.finite else None,
    "IsInf": lambda x: constant(0) if x.finite else None,
    "AND": _logical(absorbing=0),
    "OR": _logical(absorbing=1),
    "Switch": _switch,
    "Wall": _wall,
    "Walled": lambda x, wall: x if wall.equals(0) else None,
}
