"""Watchers for the reference interpreter, which tell whether PyTensor's own result at a point is spoilt by rounding.

Cancellation is measured by Monte Carlo arithmetic (Parker, 1997): the graph is run again with a random error in the
last digits of each result. Overflow and underflow leave no digits to disturb, and are watched for instead. A watcher is
called with each node, its arguments and its result, and returns the result that is to be used.
"""

from typing import Any

import numpy as np

from conjcheck.mcmc_models.compile.tape.nodes import Array
from conjcheck.mcmc_models.compile.tape.ops import dtype_of, is_differential_equation, op_name

# The largest random error, in units of the last place. It is well above real rounding, so that a few runs bound it.
_NOISE = 16
# An S-shaped curve counts as saturated within this many units of the last place from its limit.
_SATURATION_MARGIN = 1e3
# A whole number below this is taken to be exact. It may be compared, or used as an index.
_LARGEST_EXACT = 1e6
# The largest error of PyMC's solver of differential equations, relative to a state and in itself. One step has 1.5e-8.
_SOLVER_ERRORS = (1e-5, 1e-7)

# The limits of functions that approach them without reaching them.
_S_CURVES = {
    "Sigmoid": (0, 1),
    "Tanh": (-1, 1),
    "Erf": (-1, 1),
    "Erfc": (0, 2),
    "Expm1": (-1, np.inf),
    "GammaInc": (0, 1),
    "GammaIncC": (0, 1),
    "BetaInc": (0, 1),
}
_PRODUCTS = {"Mul", "TrueDiv", "Sqr", "Pow", "Reciprocal", "Prod", "Det"}
_EXPONENTIALS = {"Exp", "Exp2", "Softplus", "Log1mexp", "Erfcx", "Sinh", "Cosh", "Gamma", "I0", "I1", "Ive", "Kve"}
# Of finite arguments other than zero, these are never zero or infinite in exact arithmetic.
_NEVER_ZERO_OR_INFINITE = _PRODUCTS | _EXPONENTIALS
# The elementwise ops that do not round.
_EXACT = {"Switch", "Second", "Identity", "Neg", "Abs", "Maximum", "Minimum", "Clip"}
_SOLVERS = {"Solve", "SolveTriangular", "CholeskySolve", "MatrixInverse"}
# The ops on whole tensors that round.
_ROUNDING_TENSOR_OPS = _SOLVERS | {"Sum", "Prod", "Dot", "CumOp", "Det", "SLogDet", "Cholesky", "Eigh", "Eigvalsh"}


def _name_if_rounding(node: Any) -> str | None:
    """Returns the name of a node's op if its result is rounded, and otherwise None."""
    if "float" not in dtype_of(node.outputs[0]):
        return None
    if op_name(node.op) == "Elemwise":
        name = op_name(node.op.scalar_op)
        return None if name in _EXACT else name
    name = op_name(getattr(node.op, "core_op", node.op))
    return name if name in _ROUNDING_TENSOR_OPS else None


class SaturationWatcher:
    """Notes whether any result has reached the end of its range by rounding."""

    def __init__(self) -> None:
        self.is_seen = False

    def __call__(self, node: Any, arguments: list[Any], result: Any) -> Any:
        # Far from the posterior, a solver may run out of steps, and return whatever it has reached.
        self.is_seen |= is_differential_equation(node.op)
        if self.is_seen:
            return result
        name = _name_if_rounding(node)
        if name is not None and all(isinstance(argument, np.ndarray) for argument in arguments):
            is_saturated = _has_ordinary_arguments(name, arguments) & _is_at_limit(name, arguments, np.asarray(result))
            self.is_seen = bool(np.any(is_saturated))
        return result


def _has_ordinary_arguments(name: str, arguments: list[Array]) -> Any:
    """Returns where the arguments are all finite and not zero, so that no limit is reached in exact arithmetic."""
    is_ordinary = [np.isfinite(argument) & (argument != 0) for argument in arguments]
    if name in _ROUNDING_TENSOR_OPS:
        # The factors of a matrix product need not broadcast.
        return all(mask.all() for mask in is_ordinary)
    return np.all(np.broadcast_arrays(*is_ordinary), axis=0)


def _is_at_limit(name: str, arguments: list[Array], result: Array) -> Any:
    """Returns where the result has overflowed or underflowed, or has lost an argument altogether."""
    limits = np.finfo(result.dtype)
    if name in _S_CURVES:
        low, high = _S_CURVES[name]
        margin = _SATURATION_MARGIN * limits.eps
        return (result <= low + max(abs(low) * margin, limits.tiny)) | (result >= high - margin)
    if name in _NEVER_ZERO_OR_INFINITE:
        is_out_of_range = (np.abs(result) < limits.tiny) | np.isinf(result)
        return is_out_of_range | (result == 1) if name == "Exp" else is_out_of_range
    if name in ("Add", "Sub"):
        has_lost_a_term = np.any([np.abs(result) == np.abs(argument) for argument in arguments], axis=0)
        return np.isinf(result) | has_lost_a_term
    return False


class RoundingNoise:
    """Adds a random error to the last digits of each rounded result."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def __call__(self, node: Any, _: list[Any], result: Any) -> Any:
        if is_differential_equation(node.op):
            relative, absolute = _SOLVER_ERRORS
            return result + (relative * np.abs(result) + absolute) * self._rng.uniform(-1, 1, result.shape)
        name = _name_if_rounding(node)
        if name is None or not isinstance(result, np.ndarray | np.floating):
            return result
        error = _NOISE * np.finfo(result.dtype).eps * self._rng.uniform(-1, 1, result.shape)
        if name in _S_CURVES:
            # Inward, since a probability above 1 would fail a check.
            return np.asarray(result * (1 - np.abs(error)), result.dtype)
        is_exact = (result == np.rint(result)) & (np.abs(result) < _LARGEST_EXACT)
        return np.asarray(np.where(is_exact, result, result * (1 + error)), result.dtype)
