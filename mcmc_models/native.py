"""Lets nutpie call a compiled log density directly, at a third of the cost of going through Python.

`nutpie.compile_pymc_model` does the same, but spends seconds in every process on linking the model into its
callback. This callback takes the model's address as data, so it compiles at once and the model stays cached.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from nutpie import _lib
from nutpie.sample import CompiledModel

_DOUBLES = types.CPointer(types.float64)
_RECOVERABLE = 4  # nutpie takes this status for a divergence


@cache
def _log_density_callback(signature: Any) -> Any:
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

    @numba.cfunc(types.int64(types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr))
    def callback(size: int, position: Any, gradient: Any, logp: Any, packed: Any) -> int:
        try:
            value, slope = call(numba.carray(position, (size,)), packed)
        except Exception:
            return _RECOVERABLE
        total = logp[0] = value.item()
        for i in range(size):
            gradient[i] = slope[i]
            total += slope[i]
        return 0 if total - total == 0 else _RECOVERABLE

    return callback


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

    @property
    def n_dim(self) -> int:
        return self.size

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *rest: Any) -> Any:
        argument_types = tuple(map(numba.typeof, (np.zeros(self.size), *self.arguments)))
        # PyTensor's function takes *args, which Numba folds into one tuple but passes as separate values.
        _, _, folded, _ = self.log_density.get_call_template(argument_types, {})
        compiled = self.log_density.overloads[tuple(folded)]
        callback = _log_density_callback(compiled.signature.return_type(*argument_types))
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        packed = np.array([address, *(word for array in self.arguments for word in _as_numba_array(array))], np.int64)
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
