"""The elementwise functions that a tape's steps can apply, and what each costs.

They go by the names of PyTensor's scalar ops, and work on floats whatever the dtype in the graph. Softplus and
log(1 − exp x) follow Mächler (2012), "Accurately computing log(1 − exp(−|a|))".
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.nodes import Array

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
# The exponential of a larger number may overflow.
_LARGEST_EXPONENT = 700.0
# Below this, 1 − exp x loses only its last digit or two.
_NEAR_ZERO = -0.02


def _softplus(x: Array) -> Array:
    if x.max(initial=0) < _LARGEST_EXPONENT:
        return np.log1p(np.exp(x))
    return np.where(x < _LARGEST_EXPONENT, np.log1p(np.exp(x)), x)


def _log1mexp(x: Array) -> Array:
    result = np.log1p(-np.exp(x))
    is_near_zero = x > _NEAR_ZERO
    if is_near_zero.any():
        return np.where(is_near_zero, np.log(-np.expm1(x)), result)
    return result


def _round_half_away_from_zero(x: Array) -> Array:
    return np.trunc(x + np.copysign(0.5, x))


def _clip(x: Array, low: Array, high: Array) -> Array:
    """Clips as PyTensor does. NumPy's own function differs where the bounds cross."""
    return np.where(x < low, low, np.where(x > high, high, x))


def _bitwise(function: np.ufunc) -> Callable[[Array, Array], Array]:
    return lambda a, b: function(a.astype(np.int64), b.astype(np.int64))


def _inverse_mills_ratio(x: Array, log_cdf: Array) -> Array:
    """Returns φ(x) / Φ(x), given log Φ(x). Far out the exponent cancels, and the asymptotic series is good to 1e-11."""
    return np.where(x < -1e3, -x - 1 / x, np.exp(-0.5 * x * x - log_cdf - _LOG_ROOT_TWO_PI))


def _chain_rule_product(a: Array, b: Array) -> Array:
    """Multiplies so that zero times anything is zero. A branch that is not taken then leaves no NaN in a gradient."""
    product = a * b
    if np.isnan(product.min()):
        return np.where((a == 0) | (b == 0), 0.0, product)
    return product


def _wall(condition: Array) -> Array:
    """Returns a wall: the term of a log density that is 0 where the condition holds, and -inf elsewhere."""
    return np.where(condition, 0.0, -np.inf)


def _add_wall(x: Array, wall: Array) -> Array:
    """Adds a wall to a log density. Behind the wall, even a NaN is a density of zero."""
    return np.where(wall == -np.inf, wall, x + wall)


def _nan_if_cancelled(total: Array, size_of_terms: Array) -> Array:
    """Returns NaN for a sum that is only rounding error, as when the log-gammas of huge numbers have cancelled."""
    return np.where(size_of_terms > 1e13 + 1e6 * np.abs(total), np.nan, total)


OF_PYTENSOR: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "TrueDiv": np.divide,
    "IntDiv": np.floor_divide,
    "Mod": np.mod,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sign": np.sign,
    "Reciprocal": np.reciprocal,
    "Sqr": np.square,
    "Sqrt": np.sqrt,
    "Pow": np.power,
    "Exp": np.exp,
    "Exp2": np.exp2,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log2": np.log2,
    "Log10": np.log10,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "ArcSin": np.arcsin,
    "ArcCos": np.arccos,
    "ArcTan": np.arctan,
    "ArcTan2": np.arctan2,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "ArcSinh": np.arcsinh,
    "ArcCosh": np.arccosh,
    "ArcTanh": np.arctanh,
    "Trunc": np.trunc,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "RoundHalfToEven": np.rint,
    "RoundHalfAwayFromZero": _round_half_away_from_zero,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "EQ": np.equal,
    "NEQ": np.not_equal,
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    "AND": np.logical_and,
    "OR": np.logical_or,
    "XOR": np.logical_xor,
    "Invert": np.logical_not,
    "Switch": np.where,
    "Clip": _clip,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": _softplus,
    "Log1mexp": _log1mexp,
    "Erf": special.erf,
    "Erfc": special.erfc,
    "Erfcx": special.erfcx,
    "Erfinv": special.erfinv,
    "Erfcinv": special.erfcinv,
    "NdtriExp": special.ndtri_exp,
    "Owens_t": special.owens_t,
    "Gamma": special.gamma,
    "GammaLn": special.gammaln,
    "Psi": special.psi,
    "TriGamma": lambda x: special.polygamma(1, x),
    "PolyGamma": special.polygamma,
    "GammaInc": special.gammainc,
    "GammaIncC": special.gammaincc,
    "GammaIncInv": special.gammaincinv,
    "GammaIncCInv": special.gammainccinv,
    "BetaInc": special.betainc,
    "BetaIncInv": special.betaincinv,
    "Hyp2F1": special.hyp2f1,
    "I0": special.i0,
    "I1": special.i1,
    "I0e": special.i0e,
    "I1e": special.i1e,
    "Ive": special.ive,
    "Kve": special.kve,
    "J0": special.j0,
    "J1": special.j1,
    "Jv": special.jv,
}
# With those that only the tape's own rewrites and gradients use.
FUNCTIONS: dict[str, Callable[..., Array]] = OF_PYTENSOR | {
    "BitAND": _bitwise(np.bitwise_and),
    "BitOR": _bitwise(np.bitwise_or),
    "BitXOR": _bitwise(np.bitwise_xor),
    "LogNdtr": special.log_ndtr,
    "InverseMills": _inverse_mills_ratio,
    "Chain": _chain_rule_product,
    "FiniteOrZero": lambda x: np.where(np.isfinite(x), x, 0.0),
    "Wall": _wall,
    "Walled": _add_wall,
    "Trusted": _nan_if_cancelled,
}

COMPARISONS = {"LT", "LE", "GT", "GE", "EQ", "NEQ"}
_LOGICAL = {"IsNan", "IsInf", "AND", "OR", "XOR", "Invert", "BitAND", "BitOR", "BitXOR", "Wall"}
_ROUNDING = {"Sign", "IntDiv", "Trunc", "Floor", "Ceil", "RoundHalfToEven", "RoundHalfAwayFromZero"}
# Their slope is zero wherever they have one.
PIECEWISE_CONSTANT = COMPARISONS | _LOGICAL | _ROUNDING

# Nanoseconds for one element of a step: the usual cost, and those that are far from it.
USUAL_WORK = 8.0
WORK = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Neg", "Sqr", "TrueDiv", "Chain", "take", "join"), 1.5),
    **dict.fromkeys(("Psi", "LogNdtr"), 20.0),
    **dict.fromkeys(("GammaInc", "GammaIncC", "BetaInc", "Owens_t", "TriGamma", "PolyGamma"), 100.0),
    **dict.fromkeys(("GammaIncInv", "GammaIncCInv", "BetaIncInv", "Hyp2F1", "Ive", "Kve", "Jv"), 300.0),
    "differenced": 1_000.0,
    "foreign": 1_000.0,
}
