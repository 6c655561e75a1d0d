"""Lets nutpie call a compiled log density directly, at a fifth of the cost of going through Python.

`nutpie.compile_pymc_model` does the same, but spends seconds in every process on linking the model into its
callback. This callback takes the model's address as data, so it compiles at once and the model stays cached.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from nutpie import _lib
from nutpie.sample import CompiledModel

_DOUBLES = types.CPointer(types.float64)
_RECOVERABLE = 4  # nutpie takes this status for a divergence


class Warp(NamedTuple):
    """Whitening mends collinearity. The sinh draws in tails that run for thousands of units, as Gamma(0.001)'s does."""

    centre: np.ndarray
    axes: np.ndarray

    def position(self, free: np.ndarray) -> np.ndarray:
        return self.centre + 2 * np.sinh(free / 2) @ self.axes.T


@cache
def _log_density_callback(signature: Any, warped: bool) -> Any:
    @intrinsic
    def call(typing_context: Any, position: Any, packed: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            layout = context.get_value_type(types.Tuple([types.voidptr, *signature.args[1:]]))
            address, *data = cgutils.unpack_tuple(
                builder, builder.load(builder.bitcast(values[1], layout.as_pointer()))
            )
            kind = context.call_conv.get_function_type(signature.return_type, signature.args)
            status, result = context.call_conv.call_function(
                builder,
                builder.bitcast(address, kind.as_pointer()),
                signature.return_type,
                signature.args,
                [values[0], *data],
            )
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
            return result

        return signature.return_type(position, packed), generate

    words = 1 + sum(5 + 2 * array.ndim for array in signature.args[1:])

    def plain(size: int, position: Any, gradient: Any, logp: Any, packed: Any) -> int:
        try:
            value, slope = call(numba.carray(position, (size,)), packed)
        except Exception:
            return _RECOVERABLE
        total = logp[0] = value.item()
        for i in range(size):
            gradient[i] = slope[i]
            total += slope[i]
        return 0 if total - total == 0 else _RECOVERABLE

    def through_warp(size: int, free: Any, gradient: Any, logp: Any, packed: Any) -> int:
        """The density of `free`, where the position is `Warp.position(free)`."""
        frame = numba.carray(packed, (words + size + size * size,), np.float64)[words:]
        position = frame[:size].copy()
        for j in range(size):
            stretched = 2 * math.sinh(free[j] / 2)
            for i in range(size):
                position[i] += frame[size + j * size + i] * stretched
        try:
            value, slope = call(position, packed)
        except Exception:
            return _RECOVERABLE
        logp[0], total = value.item(), 0.0
        for j in range(size):
            along = 0.0
            for i in range(size):
                along += frame[size + j * size + i] * slope[i]
            gradient[j] = along * math.cosh(free[j] / 2) + math.tanh(free[j] / 2) / 2
            logp[0] += math.log(math.cosh(free[j] / 2))
            total += gradient[j] + logp[0]
        return 0 if total - total == 0 else _RECOVERABLE

    kind = types.int64(types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
    return numba.cfunc(kind)(through_warp if warped else plain)


@cache
def _copy_callback() -> Any:
    @numba.cfunc(types.int64(types.int64, types.int64, _DOUBLES, _DOUBLES, types.voidptr))
    def callback(size: int, expanded: int, position: Any, out: Any, packed: Any) -> int:
        for i in range(size):
            out[i] = position[i]
        return 0

    return callback


def _as_numba_array(array: np.ndarray) -> list[int]:
    """Numba's array structure: no owner, no parent object, then size, item size, data, shape and strides."""
    return [0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides]


@dataclass(frozen=True)
class NativeModel(CompiledModel):
    log_density: Any  # a Numba dispatcher: (position, *arguments) -> (log density, gradient)
    arguments: Sequence[np.ndarray]
    size: int
    start: Callable[[int], np.ndarray]
    warp: Warp | None

    @property
    def n_dim(self) -> int:
        return self.size

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *rest: Any) -> Any:
        argument_types = tuple(map(numba.typeof, (np.zeros(self.size), *self.arguments)))
        # PyTensor's function takes *args, which Numba folds into one tuple but passes as separate values.
        _, _, folded, _ = self.log_density.get_call_template(argument_types, {})
        compiled = self.log_density.overloads[tuple(folded)]
        callback = _log_density_callback(compiled.signature.return_type(*argument_types), self.warp is not None)
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        packed = np.array([address, *(word for array in self.arguments for word in _as_numba_array(array))], np.int64)
        if self.warp:
            packed = np.concatenate([packed, np.append(self.warp.centre, self.warp.axes.T).view(np.int64)])
        keep_alive, sizes = (self, packed), {"free": self.size}
        model = _lib.PyMcModel(
            _lib.LogpFunc(callback.address, packed.ctypes.data, keep_alive),
            _lib.ExpandFunc(self.size, self.size, _copy_callback().address, packed.ctypes.data, keep_alive),
            _lib.PyVariable.new_variables(["position"], ["float64"], [(self.size,)], sizes, {"position": ("free",)}),
            self.size,
            sizes,
            {},
            self.start,
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *rest)
