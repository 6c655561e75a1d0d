"""Whether PyTensor's own result at a point is spoilt by rounding.

Cancellation is measured by Monte Carlo arithmetic (Parker, 1997): the graph is run again with a random error in the
last digits of each result. Overflow and underflow leave no digits to disturb, and are watched for instead.
"""

from typing import Any

import numpy as np

from conjcheck.mcmc_models.compile.tape.nodes import Array

# In units of the last place. It is well above real rounding, so that a few runs bound it.
_NOISE = 16
_S_CURVES = {"Sigmoid": (0, 1), "Tanh": (-1, 1), "Erf": (-1, 1), "Erfc": (0, 2), "Expm1": (-1, np.inf)}
_S_CURVES |= dict.fromkeys(("GammaInc", "GammaIncC", "BetaInc"), (0, 1))
# Of finite arguments other than zero, these are never zero or infinite.
_SCALING = {
    "Exp",
    "Exp2",
    "Mul",
    "TrueDiv",
    "Sqr",
    "Pow",
    "Reciprocal",
    "Softplus",
    "Log1mexp",
    "Erfcx",
    "Sinh",
    "Cosh",
}
_SCALING |= {"Gamma", "I0", "I1", "Ive", "Kve", "Prod", "Det"}
_EXACT = {"Switch", "Second", "Identity", "Neg", "Abs", "Maximum", "Minimum", "Clip"}
_ROUNDED = {"Sum", "Prod", "Dot", "CumOp", "Det", "Cholesky", "Solve", "SolveTriangular", "CholeskySolve"}
_ROUNDED |= {"MatrixInverse", "SLogDet", "Eigh", "Eigvalsh"}


def _name(node: Any) -> str | None:
    """Of an op whose result is rounded."""
    if "float" not in getattr(node.outputs[0].type, "dtype", ""):
        return None
    if type(node.op).__name__ == "Elemwise":
        name = type(node.op.scalar_op).__name__
        return None if name in _EXACT else name
    name = type(getattr(node.op, "core_op", node.op)).__name__
    return name if name in _ROUNDED else None


class Saturation:
    """Watches for a result that has reached the end of its range by rounding."""

    def __init__(self) -> None:
        self.is_seen = False

    def __call__(self, node: Any, arguments: list[Any], result: Any) -> Any:
        if not self.is_seen and (name := _name(node)) and all(isinstance(each, np.ndarray) for each in arguments):
            self.is_seen = bool(np.any(_is_saturated(name, arguments, np.asarray(result))))
        return result


def _is_saturated(name: str, arguments: list[Array], result: Array) -> Any:
    limits = np.finfo(result.dtype)
    ordinary = [np.isfinite(each) & (each != 0) for each in arguments]
    # The factors of a matrix product need not broadcast.
    inside: Any = all(map(np.all, ordinary)) if name in _ROUNDED else np.all(np.broadcast_arrays(*ordinary), axis=0)
    if name in _S_CURVES:
        low, high = _S_CURVES[name]
        margin = 1e3 * limits.eps
        return inside & ((result <= low + max(abs(low) * margin, limits.tiny)) | (result >= high - margin))
    if name in _SCALING:
        return inside & ((np.abs(result) < limits.tiny) | np.isinf(result) | ((name == "Exp") & (result == 1)))
    if name in ("Add", "Sub"):
        return inside & (np.isinf(result) | np.any([np.abs(result) == np.abs(each) for each in arguments], axis=0))
    return False


class Noise:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def __call__(self, node: Any, _: list[Any], result: Any) -> Any:
        if not (name := _name(node)) or not isinstance(result, np.ndarray | np.floating):
            return result
        error = _NOISE * np.finfo(result.dtype).eps * self._rng.uniform(-1, 1, result.shape)
        if name in _S_CURVES:
            # Inward, since a probability above 1 would fail a check.
            return np.asarray(result * (1 - np.abs(error)), result.dtype)
        # A small whole number is exact, and may be compared or used as an index.
        is_exact = (result == np.rint(result)) & (np.abs(result) < 1e6)
        return np.asarray(np.where(is_exact, result, result * (1 + error)), result.dtype)
