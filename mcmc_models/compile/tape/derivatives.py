"""The partial derivatives of a tape's elementwise functions, as steps of the same tape.

Those of the special functions are in the NIST Digital Library of Mathematical Functions, chapters 5, 7, 8, 10 and 15.
A derivative in an order or a shape has no closed form, and is a central difference of the fourth order (§3.4).
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.elementwise import apply
from conjcheck.mcmc_models.compile.tape.functions import FUNCTIONS
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, constant

type Operand = Node | float

# The spacing of a difference, as a share of the scale on which a function varies. Truncation (its fourth power) then
# matches rounding (1e-16 over it).
_SPACING = 1e-3
# The slope of erf at zero.
_ERF_SLOPE = 2 / np.sqrt(np.pi)
# The upper tail of each function that is a lower tail.
_UPPER_TAILS = {"GammaInc": special.gammaincc, "BetaInc": special.betaincc}


def _step(op: str, *args: Operand) -> Node:
    """Returns the step that applies `op` to steps and plain numbers."""
    return apply(op, *(arg if isinstance(arg, Node) else constant(arg) for arg in args))


def _product(first: Operand, *rest: Operand) -> Operand:
    result = first
    for factor in rest:
        result = _step("Mul", result, factor)
    return result


def _reciprocal(x: Operand) -> Node:
    return _step("TrueDiv", 1, x)


def _one_minus_square(x: Node) -> Node:
    return _step("Mul", _step("Sub", 1, x), _step("Add", 1, x))


def _exp_minus_square(x: Node) -> Node:
    return _step("Exp", _step("Neg", _step("Sqr", x)))


def _log_power(x: Node, shape: Node) -> Node:
    """Returns (shape − 1) log x, which is zero for a shape of 1 even where x is zero."""
    return _step("Chain", _step("Sub", shape, 1), _step("Log", x))


def _gamma_density(shape: Node, x: Node) -> Node:
    log_kernel = _step("Sub", _log_power(x, shape), x)
    return _step("Exp", _step("Sub", log_kernel, _step("GammaLn", shape)))


def _beta_density(a: Node, b: Node, x: Node) -> Node:
    log_beta = _step(
        "Sub", _step("Add", _step("GammaLn", a), _step("GammaLn", b)), _step("GammaLn", _step("Add", a, b))
    )
    log_kernel = _step("Add", _log_power(x, a), _log_power(_step("Sub", 1, x), b))
    return _step("Exp", _step("Sub", log_kernel, log_beta))


def _half_of_neighbours(bessel: str, order: Node, x: Node, combine: str) -> Node:
    """Returns half the sum or difference of a Bessel function at the orders one below and one above."""
    below = _step(bessel, _step("Sub", order, 1), x)
    above = _step(bessel, _step("Add", order, 1), x)
    return _step("Mul", 0.5, _step(combine, below, above))


def _central_difference(
    function: Callable[..., Array], k: int, args: tuple[Array, ...], spacing: Array | float
) -> Array:
    """Returns the function's slope in argument k, from four points."""

    def moved_by(spacings: int) -> Array:
        return function(*args[:k], args[k] + spacings * spacing, *args[k + 1 :])

    return (8 * (moved_by(1) - moved_by(-1)) - (moved_by(2) - moved_by(-2))) / (12 * spacing)


@cache
def _numerical_partial(op: str, k: int) -> Callable[..., Array]:
    """Returns the NumPy function for the op's slope in argument k."""
    function = FUNCTIONS[op]
    if op not in _UPPER_TAILS:
        return lambda *args: _central_difference(function, k, args, _SPACING)

    def through_smaller_tail(*args: Array) -> Array:
        """Differences the log of the smaller tail, which is smooth in the shape however far out."""
        is_lower = function(*args) < 0.5

        def tail(*moved: Array) -> Array:
            return np.where(is_lower, function(*moved), _UPPER_TAILS[op](*moved))

        spacing = _SPACING * np.minimum(args[k], np.sqrt(args[k]))
        mass = tail(*args)
        log_slope = _central_difference(lambda *moved: np.log(tail(*moved)), k, args, spacing)
        return np.where(mass < 1e-300, 0.0, np.where(is_lower, mass, -mass) * log_slope)

    return through_smaller_tail


def _differenced(op: str, k: int, *args: Node) -> Node:
    """Returns the step for the op's numerical slope in argument k."""
    return apply("differenced", *args, function=_numerical_partial(op, k))


def _by_difference(op: str, k: int) -> Callable[..., Node]:
    """Returns the entry of `PARTIALS` for a slope that has no closed form."""
    return lambda y, *args: _differenced(op, k, *args)


def _gamma_quantile_in_shape(quantile: Node, shape: Node, _: Node) -> Node:
    """By implicit differentiation, it is minus the CDF's slope in the shape, over the density."""
    cdf_slope = _differenced("GammaInc", 0, shape, quantile)
    return _step("Neg", _step("TrueDiv", cdf_slope, _gamma_density(shape, quantile)))


def _beta_quantile_in_shape(k: int) -> Callable[..., Node]:
    def rule(quantile: Node, a: Node, b: Node, _: Node) -> Node:
        cdf_slope = _differenced("BetaInc", k, a, b, quantile)
        return _step("Neg", _step("TrueDiv", cdf_slope, _beta_density(a, b, quantile)))

    return rule


def _owens_t_in_h(_: Node, h: Node, a: Node) -> Operand:
    bell = _exp_minus_square(_step("Mul", np.sqrt(0.5), h))
    return _product(-1 / np.sqrt(8 * np.pi), bell, _step("Erf", _product(np.sqrt(0.5), a, h)))


def _owens_t_in_a(_: Node, h: Node, a: Node) -> Node:
    one_plus_square = _step("Add", 1, _step("Sqr", a))
    numerator = _step("Exp", _product(-0.5, _step("Sqr", h), one_plus_square))
    return _step("TrueDiv", numerator, _step("Mul", 2 * np.pi, one_plus_square))


def _hypergeometric_in_z(_: Node, a: Node, b: Node, c: Node, z: Node) -> Operand:
    shifted = _step("Hyp2F1", _step("Add", a, 1), _step("Add", b, 1), _step("Add", c, 1), z)
    return _product(a, b, _reciprocal(c), shifted)


# By op, the slope in each argument, as a function of the result y and of all the arguments. None is a slope of zero.
PARTIALS: dict[str, tuple[Callable[..., Operand] | None, ...]] = {
    "Add": (lambda *_: 1, lambda *_: 1),
    "Sub": (lambda *_: 1, lambda *_: -1),
    "Neg": (lambda *_: -1,),
    "Walled": (lambda *_: 1, None),
    "Trusted": (lambda *_: 1, None),
    "Mul": (lambda y, a, b: b, lambda y, a, b: a),
    "Chain": (lambda y, a, b: b, lambda y, a, b: a),
    "TrueDiv": (lambda y, a, b: _reciprocal(b), lambda y, a, b: _step("Mul", y, _step("TrueDiv", -1, b))),
    "Mod": (lambda *_: 1, lambda y, a, b: _step("Neg", _step("IntDiv", a, b))),
    "Abs": (lambda y, x: _step("Sign", x),),
    "Reciprocal": (lambda y, x: _step("Neg", _step("Sqr", y)),),
    "Sqr": (lambda y, x: _step("Mul", 2, x),),
    "Sqrt": (lambda y, x: _step("TrueDiv", 0.5, y),),
    "Pow": (
        lambda y, x, p: _step("Chain", p, _step("Pow", x, _step("Sub", p, 1))),
        lambda y, x, p: _step("Chain", y, _step("Log", x)),
    ),
    "Exp": (lambda y, x: y,),
    "Exp2": (lambda y, x: _step("Mul", np.log(2), y),),
    "Expm1": (lambda y, x: _step("Exp", x),),
    "Log": (lambda y, x: _reciprocal(x),),
    "Log2": (lambda y, x: _step("TrueDiv", 1 / np.log(2), x),),
    "Log10": (lambda y, x: _step("TrueDiv", 1 / np.log(10), x),),
    "Log1p": (lambda y, x: _reciprocal(_step("Add", 1, x)),),
    "Sin": (lambda y, x: _step("Cos", x),),
    "Cos": (lambda y, x: _step("Mul", -1, _step("Sin", x)),),
    "Tan": (lambda y, x: _step("Add", 1, _step("Sqr", y)),),
    "ArcSin": (lambda y, x: _reciprocal(_step("Sqrt", _one_minus_square(x))),),
    "ArcCos": (lambda y, x: _step("TrueDiv", -1, _step("Sqrt", _one_minus_square(x))),),
    "ArcTan": (lambda y, x: _reciprocal(_step("Add", 1, _step("Sqr", x))),),
    "ArcTan2": (
        lambda y, a, b: _step("TrueDiv", b, _step("Add", _step("Sqr", a), _step("Sqr", b))),
        lambda y, a, b: _step("TrueDiv", _step("Neg", a), _step("Add", _step("Sqr", a), _step("Sqr", b))),
    ),
    "Sinh": (lambda y, x: _step("Cosh", x),),
    "Cosh": (lambda y, x: _step("Sinh", x),),
    "Tanh": (lambda y, x: _reciprocal(_step("Sqr", _step("Cosh", x))),),
    "ArcSinh": (lambda y, x: _reciprocal(_step("Cosh", y)),),
    "ArcCosh": (lambda y, x: _reciprocal(_step("Sinh", y)),),
    "ArcTanh": (lambda y, x: _reciprocal(_one_minus_square(x)),),
    "Maximum": (lambda y, a, b: _step("GE", a, b), lambda y, a, b: _step("LT", a, b)),
    "Minimum": (lambda y, a, b: _step("LE", a, b), lambda y, a, b: _step("GT", a, b)),
    "Switch": (None, lambda y, c, *_: _step("NEQ", c, 0), lambda y, c, *_: _step("EQ", c, 0)),
    "Clip": (
        lambda y, x, low, high: _step("AND", _step("GE", x, low), _step("LE", x, high)),
        lambda y, x, low, high: _step("LT", x, low),
        lambda y, x, low, high: _step("AND", _step("GE", x, low), _step("GT", x, high)),
    ),
    "Sigmoid": (lambda y, x: _step("Mul", y, _step("Sigmoid", _step("Neg", x))),),
    "Softplus": (lambda y, x: _step("Sigmoid", x),),
    "Log1mexp": (lambda y, x: _step("TrueDiv", -1, _step("Expm1", _step("Neg", x))),),
    "Erf": (lambda y, x: _step("Mul", _ERF_SLOPE, _exp_minus_square(x)),),
    "Erfc": (lambda y, x: _step("Mul", -_ERF_SLOPE, _exp_minus_square(x)),),
    "Erfcx": (lambda y, x: _step("Sub", _product(2, x, y), _ERF_SLOPE),),
    "Erfinv": (lambda y, x: _step("TrueDiv", 1 / _ERF_SLOPE, _exp_minus_square(y)),),
    "Erfcinv": (lambda y, x: _step("TrueDiv", -1 / _ERF_SLOPE, _exp_minus_square(y)),),
    "LogNdtr": (lambda y, x: _step("InverseMills", x, y),),
    "NdtriExp": (lambda y, x: _reciprocal(_step("InverseMills", y, x)),),
    "Owens_t": (_owens_t_in_h, _owens_t_in_a),
    "Gamma": (lambda y, x: _step("Mul", y, _step("Psi", x)),),
    "GammaLn": (lambda y, x: _step("Psi", x),),
    "Psi": (lambda y, x: _step("TriGamma", x),),
    "TriGamma": (lambda y, x: _step("PolyGamma", 2, x),),
    "PolyGamma": (None, lambda y, n, x: _step("PolyGamma", _step("Add", n, 1), x)),
    "GammaInc": (_by_difference("GammaInc", 0), lambda y, a, x: _gamma_density(a, x)),
    "GammaIncC": (
        lambda y, a, x: _step("Neg", _differenced("GammaInc", 0, a, x)),
        lambda y, a, x: _step("Neg", _gamma_density(a, x)),
    ),
    "GammaIncInv": (_gamma_quantile_in_shape, lambda y, a, p: _reciprocal(_gamma_density(a, y))),
    "GammaIncCInv": (_gamma_quantile_in_shape, lambda y, a, p: _step("TrueDiv", -1, _gamma_density(a, y))),
    "BetaInc": (_by_difference("BetaInc", 0), _by_difference("BetaInc", 1), lambda y, *args: _beta_density(*args)),
    "BetaIncInv": (
        _beta_quantile_in_shape(0),
        _beta_quantile_in_shape(1),
        lambda y, a, b, p: _reciprocal(_beta_density(a, b, y)),
    ),
    "Hyp2F1": (
        _by_difference("Hyp2F1", 0),
        _by_difference("Hyp2F1", 1),
        _by_difference("Hyp2F1", 2),
        _hypergeometric_in_z,
    ),
    "I0": (lambda y, x: _step("I1", x),),
    "I1": (
        lambda y, x: _step("Mul", _step("Exp", _step("Abs", x)), _half_of_neighbours("Ive", constant(1), x, "Add")),
    ),
    "I0e": (lambda y, x: _step("Sub", _step("I1e", x), _step("Mul", _step("Sign", x), y)),),
    "I1e": (
        lambda y, x: _step("Sub", _half_of_neighbours("Ive", constant(1), x, "Add"), _step("Mul", _step("Sign", x), y)),
    ),
    "Ive": (
        _by_difference("Ive", 0),
        lambda y, v, x: _step("Sub", _half_of_neighbours("Ive", v, x, "Add"), _step("Mul", _step("Sign", x), y)),
    ),
    "Kve": (_by_difference("Kve", 0), lambda y, v, x: _step("Sub", y, _half_of_neighbours("Kve", v, x, "Add"))),
    "J0": (lambda y, x: _step("Neg", _step("J1", x)),),
    "J1": (lambda y, x: _half_of_neighbours("Jv", constant(1), x, "Sub"),),
    "Jv": (_by_difference("Jv", 0), lambda y, v, x: _half_of_neighbours("Jv", v, x, "Sub")),
}
