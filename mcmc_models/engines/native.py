"""Lets nutpie call a compiled log density directly, at a fifth of the cost of going through Python.

`nutpie.compile_pymc_model` does the same, but spends seconds in every process on linking the model into its
callback. This callback takes the model's address as data, so it compiles at once and the model stays cached.
It reaches past the public interfaces of both libraries, so every run tests it first.
"""

import ctypes
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import intrinsic
from nutpie import _lib
from nutpie.sample import CompiledModel

from conjcheck.mcmc_models.compile.cache import cached_callback
from conjcheck.mcmc_models.engines.warp import Warp, value_and_grad
from conjcheck.mcmc_models.target import Target

_DOUBLES = types.CPointer(types.float64)
_RECOVERABLE = 4  # nutpie takes this status for a divergence
# Set for each callback: the call of the model, and how many words its packed arguments take.
_call: Any = None
_words = 0


def _plain(size: int, position: Any, gradient: Any, logp: Any, packed: Any) -> int:
    try:
        value, slope = _call(numba.carray(position, (size,)), packed)
    except Exception:
        return _RECOVERABLE
    total = logp[0] = value.item()
    for i in range(size):
        gradient[i] = slope[i]
        total += slope[i]
    return 0 if total - total == 0 else _RECOVERABLE


def _through_warp(size: int, free: Any, gradient: Any, logp: Any, packed: Any) -> int:
    """The density of `free`, where the position is `Warp.position(free)`."""
    frame = numba.carray(packed, (_words + size + size * size,), np.float64)[_words:]
    position = frame[:size].copy()
    for j in range(size):
        stretched = 2 * math.sinh(free[j] / 2)
        for i in range(size):
            position[i] += frame[size + j * size + i] * stretched
    try:
        value, slope = _call(position, packed)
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

    kind = types.int64(types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
    return cached_callback(kind, _through_warp if warped else _plain, repr(signature), _call=call, _words=words)


def _copy(size: int, expanded: int, position: Any, out: Any, packed: Any) -> int:
    for i in range(size):
        out[i] = position[i]
    return 0


@cache
def _copy_callback() -> Any:
    return cached_callback(types.int64(types.int64, types.int64, _DOUBLES, _DOUBLES, types.voidptr), _copy)


def _as_numba_array(array: np.ndarray) -> list[int]:
    """Numba's array structure, with no owner and no parent object."""
    fields = default_manager[numba.typeof(array)]._fields
    if tuple(fields) != ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"):
        raise RuntimeError("Numba lays out arrays in another way")
    return [0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides]


@dataclass(frozen=True)
class NativeModel(CompiledModel):
    target: Target
    start: Callable[[int], np.ndarray]
    warp: Warp | None
    on_ready: Callable[[], None] = lambda: None

    @property
    def n_dim(self) -> int:
        return self.target.dim

    def _self_test(self, callback: Any, packed: np.ndarray) -> None:
        """Called as nutpie will call it, the callback gives what Python gets."""
        free, found = self.start(0), np.zeros(self.n_dim + 1)
        call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 4)(callback.address)
        status = call(self.n_dim, *(array.ctypes.data for array in (free, found[1:], found, packed)))
        expected = np.append(*value_and_grad(self.target, self.warp, free))
        # A warp rounds differently here, and a narrow posterior far from zero magnifies that.
        slack = (1e-3 if self.warp else 1e-12) * (1 + np.abs(expected[1:]).max() + 1e-6 * abs(expected[0]))
        if np.isfinite(expected).all() and (status or not np.abs(found - expected).max() <= slack):
            raise RuntimeError("the callback gives another density than the model")

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *rest: Any) -> Any:
        assert self.target.compiled
        (log_density, arguments), size = self.target.compiled, self.n_dim
        argument_types = tuple(map(numba.typeof, (np.zeros(size), *arguments)))
        # The form that Python calls, or it would all be compiled again. Numba folds *args into one tuple.
        is_folded = inspect.getfullargspec(log_density.py_func).varargs
        folded = (types.Tuple(argument_types),) if is_folded else argument_types
        log_density.compile(folded)
        compiled = log_density.overloads[folded]
        callback = _log_density_callback(compiled.signature.return_type(*argument_types), self.warp is not None)
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        packed = np.array([address, *(word for array in arguments for word in _as_numba_array(array))], np.int64)
        if self.warp:
            packed = np.concatenate([packed, np.append(self.warp.centre, self.warp.axes.T).view(np.int64)])
        self._self_test(callback, packed)
        keep_alive, sizes = (self, arguments, packed), {"free": size}
        model = _lib.PyMcModel(
            _lib.LogpFunc(callback.address, packed.ctypes.data, keep_alive),
            _lib.ExpandFunc(size, size, _copy_callback().address, packed.ctypes.data, keep_alive),
            _lib.PyVariable.new_variables(["position"], ["float64"], [(size,)], sizes, {"position": ("free",)}),
            size,
            sizes,
            {},
            self.start,
            None,
        )
        self.on_ready()
        return _lib.PySampler.from_pymc(settings, cores, model, *rest)
