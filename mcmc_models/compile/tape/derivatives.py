"""The partial derivatives of a tape's elementwise functions, as steps of the same tape.

Those of the special functions are in the NIST Digital Library of Mathematical Functions, chapters 5, 7, 8, 10 and 15.
A derivative in an order or a shape has no closed form, and is a central difference of the fourth order (§3.4).
"""

from collections.abc import Callable
from functools import cache, reduce

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant

type Term = Node | float

# Of the scale on which a function varies. Truncation (its fourth power) then matches rounding (1e-16 over it).
_STEP = 1e-3
_ERF_SLOPE = 2 / np.sqrt(np.pi)


def _f(op: str, *args: Term) -> Node:
    return apply(op, *(arg if isinstance(arg, Node) else constant(arg) for arg in args))


def _product(first: Term, *rest: Term) -> Term:
    return reduce(lambda a, b: _f("Mul", a, b), rest, first)


def _over(x: Term) -> Node:
    return _f("TrueDiv", 1, x)


def _one_minus_square(x: Node) -> Node:
    return _f("Mul", _f("Sub", 1, x), _f("Add", 1, x))


def _bell(x: Node) -> Node:
    return _f("Exp", _f("Neg", _f("Sqr", x)))


def _log_power(x: Node, shape: Node) -> Node:
    return _f("Chain", _f("Sub", shape, 1), _f("Log", x))


def _gamma_density(a: Node, x: Node) -> Node:
    return _f("Exp", _f("Sub", _f("Sub", _log_power(x, a), x), _f("GammaLn", a)))


def _beta_density(a: Node, b: Node, x: Node) -> Node:
    log_beta = _f("Sub", _f("Add", _f("GammaLn", a), _f("GammaLn", b)), _f("GammaLn", _f("Add", a, b)))
    return _f("Exp", _f("Sub", _f("Add", _log_power(x, a), _log_power(_f("Sub", 1, x), b)), log_beta))


def _neighbours(op: str, order: Node, x: Node, combine: str) -> Node:
    return _f("Mul", 0.5, _f(combine, _f(op, _f("Sub", order, 1), x), _f(op, _f("Add", order, 1), x)))


def _central(function: Callable[..., Array], k: int, args: tuple[Array, ...], step: Array | float) -> Array:
    far_low, low, high, far_high = (function(*args[:k], args[k] + j * step, *args[k + 1 :]) for j in (-2, -1, 1, 2))
    return (8 * (high - low) - (far_high - far_low)) / (12 * step)


@cache
def _difference(op: str, k: int) -> Callable[..., Array]:
    complement = {"GammaInc": special.gammaincc, "BetaInc": special.betaincc}.get(op)
    function = FUNCTIONS[op]
    if complement is None:
        return lambda *args: _central(function, k, args, _STEP)

    def of_the_smaller_tail(*args: Array) -> Array:
        """Through its log, which is smooth in the shape however far out."""
        is_lower = function(*args) < 0.5

        def tail(*moved: Array) -> Array:
            return np.where(is_lower, function(*moved), complement(*moved))

        step, size = _STEP * np.minimum(args[k], np.sqrt(args[k])), tail(*args)
        slope = _central(lambda *moved: np.log(tail(*moved)), k, args, step)
        return np.where(size < 1e-300, 0.0, np.where(is_lower, size, -size) * slope)

    return of_the_smaller_tail


def _differenced(op: str, k: int, *args: Node) -> Node:
    return apply("differenced", *args, function=_difference(op, k))


def _by_difference(op: str, k: int) -> Callable[..., Node]:
    return lambda _, *args: _differenced(op, k, *args)


def _gamma_quantile_in_shape(y: Node, a: Node, _: Node) -> Node:
    return _f("Neg", _f("TrueDiv", _differenced("GammaInc", 0, a, y), _gamma_density(a, y)))


def _beta_quantile_in_shape(k: int) -> Callable[..., Node]:
    return lambda y, a, b, _: _f("Neg", _f("TrueDiv", _differenced("BetaInc", k, a, b, y), _beta_density(a, b, y)))


def _owen_in_limit(_: Node, h: Node, a: Node) -> Node:
    spread = _f("Add", 1, _f("Sqr", a))
    return _f("TrueDiv", _f("Exp", _product(-0.5, _f("Sqr", h), spread)), _f("Mul", 2 * np.pi, spread))


def _hypergeometric(_: Node, a: Node, b: Node, c: Node, z: Node) -> Term:
    return _product(a, b, _over(c), _f("Hyp2F1", _f("Add", a, 1), _f("Add", b, 1), _f("Add", c, 1), z))


def _capped(x: Node, low: Node, high: Node) -> Node:
    return _f("AND", _f("GE", x, low), _f("GT", x, high))


# For each argument, a function of the result y and of all the arguments; None where the slope is zero.
PARTIALS: dict[str, tuple[Callable[..., Term] | None, ...]] = {
    "Add": (lambda *_: 1, lambda *_: 1),
    "Sub": (lambda *_: 1, lambda *_: -1),
    "Neg": (lambda *_: -1,),
    "Walled": (lambda *_: 1, None),
    "Trusted": (lambda *_: 1, None),
    "Mul": (lambda y, a, b: b, lambda y, a, b: a),
    "Chain": (lambda y, a, b: b, lambda y, a, b: a),
    "TrueDiv": (lambda y, a, b: _over(b), lambda y, a, b: _f("Mul", y, _f("TrueDiv", -1, b))),
    "Mod": (lambda *_: 1, lambda y, a, b: _f("Neg", _f("IntDiv", a, b))),
    "Abs": (lambda y, x: _f("Sign", x),),
    "Reciprocal": (lambda y, x: _f("Neg", _f("Sqr", y)),),
    "Sqr": (lambda y, x: _f("Mul", 2, x),),
    "Sqrt": (lambda y, x: _f("TrueDiv", 0.5, y),),
    "Pow": (
        lambda y, x, p: _f("Chain", p, _f("Pow", x, _f("Sub", p, 1))),
        lambda y, x, p: _f("Chain", y, _f("Log", x)),
    ),
    "Exp": (lambda y, x: y,),
    "Exp2": (lambda y, x: _f("Mul", np.log(2), y),),
    "Expm1": (lambda y, x: _f("Exp", x),),
    "Log": (lambda y, x: _over(x),),
    "Log2": (lambda y, x: _f("TrueDiv", 1 / np.log(2), x),),
    "Log10": (lambda y, x: _f("TrueDiv", 1 / np.log(10), x),),
    "Log1p": (lambda y, x: _over(_f("Add", 1, x)),),
    "Sin": (lambda y, x: _f("Cos", x),),
    "Cos": (lambda y, x: _f("Mul", -1, _f("Sin", x)),),
    "Tan": (lambda y, x: _f("Add", 1, _f("Sqr", y)),),
    "ArcSin": (lambda y, x: _over(_f("Sqrt", _one_minus_square(x))),),
    "ArcCos": (lambda y, x: _f("TrueDiv", -1, _f("Sqrt", _one_minus_square(x))),),
    "ArcTan": (lambda y, x: _over(_f("Add", 1, _f("Sqr", x))),),
    "ArcTan2": (
        lambda y, a, b: _f("TrueDiv", b, _f("Add", _f("Sqr", a), _f("Sqr", b))),
        lambda y, a, b: _f("TrueDiv", _f("Neg", a), _f("Add", _f("Sqr", a), _f("Sqr", b))),
    ),
    "Sinh": (lambda y, x: _f("Cosh", x),),
    "Cosh": (lambda y, x: _f("Sinh", x),),
    "Tanh": (lambda y, x: _over(_f("Sqr", _f("Cosh", x))),),
    "ArcSinh": (lambda y, x: _over(_f("Cosh", y)),),
    "ArcCosh": (lambda y, x: _over(_f("Sinh", y)),),
    "ArcTanh": (lambda y, x: _over(_one_minus_square(x)),),
    "Maximum": (lambda y, a, b: _f("GE", a, b), lambda y, a, b: _f("LT", a, b)),
    "Minimum": (lambda y, a, b: _f("LE", a, b), lambda y, a, b: _f("GT", a, b)),
    "Switch": (None, lambda y, c, *_: _f("NEQ", c, 0), lambda y, c, *_: _f("EQ", c, 0)),
    "Clip": (
        lambda y, x, low, high: _f("AND", _f("GE", x, low), _f("LE", x, high)),
        lambda y, x, low, high: _f("LT", x, low),
        lambda y, x, low, high: _capped(x, low, high),
    ),
    "Sigmoid": (lambda y, x: _f("Mul", y, _f("Sigmoid", _f("Neg", x))),),
    "Softplus": (lambda y, x: _f("Sigmoid", x),),
    "Log1mexp": (lambda y, x: _f("TrueDiv", -1, _f("Expm1", _f("Neg", x))),),
    "Erf": (lambda y, x: _f("Mul", _ERF_SLOPE, _bell(x)),),
    "Erfc": (lambda y, x: _f("Mul", -_ERF_SLOPE, _bell(x)),),
    "Erfcx": (lambda y, x: _f("Sub", _product(2, x, y), _ERF_SLOPE),),
    "Erfinv": (lambda y, x: _f("TrueDiv", 1 / _ERF_SLOPE, _bell(y)),),
    "Erfcinv": (lambda y, x: _f("TrueDiv", -1 / _ERF_SLOPE, _bell(y)),),
    "LogNdtr": (lambda y, x: _f("InverseMills", x, y),),
    "NdtriExp": (lambda y, x: _over(_f("InverseMills", y, x)),),
    "Owens_t": (
        lambda y, h, a: _product(
            -1 / np.sqrt(8 * np.pi), _bell(_f("Mul", np.sqrt(0.5), h)), _f("Erf", _product(np.sqrt(0.5), a, h))
        ),
        _owen_in_limit,
    ),
    "Gamma": (lambda y, x: _f("Mul", y, _f("Psi", x)),),
    "GammaLn": (lambda y, x: _f("Psi", x),),
    "Psi": (lambda y, x: _f("TriGamma", x),),
    "TriGamma": (lambda y, x: _f("PolyGamma", 2, x),),
    "PolyGamma": (None, lambda y, n, x: _f("PolyGamma", _f("Add", n, 1), x)),
    "GammaInc": (_by_difference("GammaInc", 0), lambda y, a, x: _gamma_density(a, x)),
    "GammaIncC": (
        lambda y, a, x: _f("Neg", _differenced("GammaInc", 0, a, x)),
        lambda y, a, x: _f("Neg", _gamma_density(a, x)),
    ),
    "GammaIncInv": (_gamma_quantile_in_shape, lambda y, a, p: _over(_gamma_density(a, y))),
    "GammaIncCInv": (_gamma_quantile_in_shape, lambda y, a, p: _f("TrueDiv", -1, _gamma_density(a, y))),
    "BetaInc": (_by_difference("BetaInc", 0), _by_difference("BetaInc", 1), lambda y, *args: _beta_density(*args)),
    "BetaIncInv": (*map(_beta_quantile_in_shape, (0, 1)), lambda y, a, b, p: _over(_beta_density(a, b, y))),
    "Hyp2F1": (*(_by_difference("Hyp2F1", k) for k in range(3)), _hypergeometric),
    "I0": (lambda y, x: _f("I1", x),),
    "I1": (lambda y, x: _f("Mul", _f("Exp", _f("Abs", x)), _neighbours("Ive", constant(1), x, "Add")),),
    "I0e": (lambda y, x: _f("Sub", _f("I1e", x), _f("Mul", _f("Sign", x), y)),),
    "I1e": (lambda y, x: _f("Sub", _neighbours("Ive", constant(1), x, "Add"), _f("Mul", _f("Sign", x), y)),),
    "Ive": (
        _by_difference("Ive", 0),
        lambda y, v, x: _f("Sub", _neighbours("Ive", v, x, "Add"), _f("Mul", _f("Sign", x), y)),
    ),
    "Kve": (_by_difference("Kve", 0), lambda y, v, x: _f("Sub", y, _neighbours("Kve", v, x, "Add"))),
    "J0": (lambda y, x: _f("Neg", _f("J1", x)),),
    "J1": (lambda y, x: _neighbours("Jv", constant(1), x, "Sub"),),
    "Jv": (_by_difference("Jv", 0), lambda y, v, x: _neighbours("Jv", v, x, "Sub")),
}
