"""The C callbacks through which nutpie calls a log density that Numba has compiled.

A callback takes the density's address as data, so it compiles at once, and serves every model with the same types of
arguments. That data is one block of 64-bit words, which `pack` lays out:

    the address of the compiled density
    Numba's structure for each array that follows the position among its arguments
    for a warped run, the warp's centre and then its axes, column by column

Compiled callbacks are cached by the text of this file, so all that they call must be defined here.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import intrinsic

from conjcheck.mcmc_models.compile.cache import cached_callback
from conjcheck.mcmc_models.engines.warp import SinhWhitening

_DOUBLES = types.CPointer(types.float64)
# The statuses that a callback returns. nutpie takes the second for a divergence.
_SUCCESS = 0
_RECOVERABLE = 4
# The fields of Numba's structure for an array. The last two have a word for each axis, and the others one word.
_ARRAY_FIELDS = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")

# Each callback is compiled with its own values for these two.
# (position, packed words) -> (log density, gradient)
_call_density: Any = None
# The number of packed words that come before the warp.
_warp_offset = 0


def pack(address: int, arrays: Sequence[np.ndarray], warp: SinhWhitening | None) -> np.ndarray:
    """Returns the callback's data. It points into the arrays, which must be kept alive."""
    words = [address]
    for array in arrays:
        words += _as_numba_array(array)
    packed = np.array(words, np.int64)
    if warp is None:
        return packed
    return np.concatenate([packed, np.append(warp.centre, warp.axes.T).view(np.int64)])


def _as_numba_array(array: np.ndarray) -> list[int]:
    """Returns the words of Numba's structure for an array, with no owner and no parent object."""
    if tuple(default_manager[numba.typeof(array)]._fields) != _ARRAY_FIELDS:
        raise RuntimeError("Numba lays out arrays in another way")
    return [0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides]


@cache
def log_density_callback(signature: Any, is_warped: bool) -> Any:
    """Returns the callback for a density with this Numba signature. It writes the value and gradient to pointers."""
    warp_offset = 1 + sum(5 + 2 * array_type.ndim for array_type in signature.args[1:])
    return cached_callback(
        types.int64(types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr),
        _warped_log_density if is_warped else _log_density,
        repr(signature),
        _call_density=_call_by_address(signature),
        _warp_offset=warp_offset,
    )


def _log_density(size: int, position: Any, gradient_out: Any, logp_out: Any, packed: Any) -> int:
    try:
        logp, gradient = _call_density(numba.carray(position, (size,)), packed)
    except Exception:
        return _RECOVERABLE
    logp_out[0] = logp.item()
    # It is finite only if every result is.
    total = logp_out[0]
    for i in range(size):
        gradient_out[i] = gradient[i]
        total += gradient[i]
    return _SUCCESS if total - total == 0 else _RECOVERABLE


def _warped_log_density(size: int, free: Any, gradient_out: Any, logp_out: Any, packed: Any) -> int:
    """Does what `warp.value_and_grad` does, in loops."""
    words = numba.carray(packed, (_warp_offset + size + size * size,), np.float64)
    centre = words[_warp_offset : _warp_offset + size]
    axes = words[_warp_offset + size :]
    position = centre.copy()
    for j in range(size):
        stretched = 2 * math.sinh(free[j] / 2)
        for i in range(size):
            position[i] += axes[j * size + i] * stretched
    try:
        logp, gradient = _call_density(position, packed)
    except Exception:
        return _RECOVERABLE
    logp_out[0] = logp.item()
    # It is finite only if every result is.
    total = 0.0
    for j in range(size):
        slope_along_axis = 0.0
        for i in range(size):
            slope_along_axis += axes[j * size + i] * gradient[i]
        gradient_out[j] = slope_along_axis * math.cosh(free[j] / 2) + math.tanh(free[j] / 2) / 2
        logp_out[0] += math.log(math.cosh(free[j] / 2))
        total += gradient_out[j] + logp_out[0]
    return _SUCCESS if total - total == 0 else _RECOVERABLE


def _call_by_address(signature: Any) -> Any:
    """Returns a Numba intrinsic that calls the packed address with a position and the packed arrays."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        position, packed = arguments
        layout = context.get_value_type(types.Tuple([types.voidptr, *signature.args[1:]]))
        address, *arrays = cgutils.unpack_tuple(builder, builder.load(builder.bitcast(packed, layout.as_pointer())))
        function_type = context.call_conv.get_function_type(signature.return_type, signature.args)
        function = builder.bitcast(address, function_type.as_pointer())
        status, result = context.call_conv.call_function(
            builder, function, signature.return_type, signature.args, [position, *arrays]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    @intrinsic
    def call(typing_context: Any, position: Any, packed: Any) -> Any:
        return signature.return_type(position, packed), generate_code

    return call


@cache
def expand_callback() -> Any:
    """Returns the callback with which nutpie turns a position into what it stores, which here is the position."""
    return cached_callback(types.int64(types.int64, types.int64, _DOUBLES, _DOUBLES, types.voidptr), _copy_position)


def _copy_position(size: int, expanded_size: int, position: Any, expanded_out: Any, packed: Any) -> int:
    for i in range(size):
        expanded_out[i] = position[i]
    return _SUCCESS
