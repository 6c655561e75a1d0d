"""The elementwise functions of a tape, by the names of PyTensor's scalar ops, on floats whatever the dtype.

Softplus and log(1 − exp x) follow Mächler (2012), "Accurately computing log(1 − exp(−|a|))".
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from conjcheck.mcmc_models.compile.tape.nodes import Array

_LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _bitwise(function: np.ufunc) -> Callable[[Array, Array], Array]:
    return lambda a, b: function(a.astype(np.int64), b.astype(np.int64))


def _chain(a: Array, b: Array) -> Array:
    found = a * b
    return np.where((a == 0) | (b == 0), 0.0, found) if np.isnan(found.min()) else found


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
    "RoundHalfAwayFromZero": lambda x: np.trunc(x + np.copysign(0.5, x)),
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
    # Not NumPy's, which differs where the bounds cross.
    "Clip": lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": _softplus,
    "Log1mexp": lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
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
FUNCTIONS: dict[str, Callable[..., Array]] = OF_PYTENSOR | {
    "BitAND": _bitwise(np.bitwise_and),
    "BitOR": _bitwise(np.bitwise_or),
    "BitXOR": _bitwise(np.bitwise_xor),
    "LogNdtr": special.log_ndtr,
    # φ(x) / Φ(x), given log Φ(x). Far out the exponent cancels, and the asymptotic series is good to 1e-11.
    "InverseMills": lambda x, log_cdf: np.where(x < -1e3, -x - 1 / x, np.exp(-0.5 * x * x - log_cdf - _LOG_ROOT_TAU)),
    # A product in the chain rule. Zero times anything is zero, so a branch that is not taken leaves no NaN.
    "Chain": _chain,
    "FiniteOrZero": lambda x: np.where(np.isfinite(x), x, 0.0),
    # A wall is 0 where its condition holds and -inf elsewhere. Behind one, even a NaN is a density of zero.
    "Wall": lambda holds: np.where(holds, 0.0, -np.inf),
    "Walled": lambda x, wall: np.where(wall == -np.inf, wall, x + wall),
    # A sum is rounding error where terms of this size have cancelled in it, as log-gammas of huge numbers do.
    "Trusted": lambda x, size: np.where(size > 1e13 + 1e6 * np.abs(x), np.nan, x),
}

COMPARISONS = {"LT", "LE", "GT", "GE", "EQ", "NEQ"}
# Their slope is zero wherever they have one.
PIECEWISE_CONSTANT = COMPARISONS | {"IsNan", "IsInf", "AND", "OR", "XOR", "Invert", "BitAND", "BitOR", "BitXOR", "Wall"}
PIECEWISE_CONSTANT |= {"Sign", "IntDiv", "Trunc", "Floor", "Ceil", "RoundHalfToEven", "RoundHalfAwayFromZero"}

# Nanoseconds for one element, where that is far from the usual.
USUAL_WORK = 8.0
WORK = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Neg", "Sqr", "TrueDiv", "Chain", "take", "join"), 1.5),
    **dict.fromkeys(("Psi", "LogNdtr"), 20.0),
    **dict.fromkeys(("GammaInc", "GammaIncC", "BetaInc", "Owens_t", "TriGamma", "PolyGamma"), 100.0),
    **dict.fromkeys(("GammaIncInv", "GammaIncCInv", "BetaIncInv", "Hyp2F1", "Ive", "Kve", "Jv"), 300.0),
    "differenced": 1_000.0,
    "foreign": 1_000.0,
}
