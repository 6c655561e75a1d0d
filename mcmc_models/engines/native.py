"""Lets nutpie call a compiled log density directly, at a fifth of the cost of going through Python.

`nutpie.compile_pymc_model` does the same, but spends seconds in every process on linking the model into its
callback. Ours (see `callbacks`) takes the model's address as data, so it compiles at once and the model stays cached.
This reaches past the public interfaces of nutpie and Numba, so every run tests the callback first.
"""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from nutpie import _lib
from nutpie.sample import CompiledModel

from conjcheck.mcmc_models.engines.callbacks import expand_callback, log_density_callback, pack
from conjcheck.mcmc_models.engines.warp import SinhWhitening, value_and_grad
from conjcheck.mcmc_models.target import SamplerTarget

# How far the callback may differ from Python, relative to the size of the gradient.
_TOLERANCE = 1e-12
# A warp rounds differently in the callback, and a narrow posterior far from zero magnifies that.
_WARPED_TOLERANCE = 1e-3

# (size, *pointers to the position, the gradient, the log density and the packed data) -> status
_CALLBACK_TYPE = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p
)


@dataclass(frozen=True)
class NativeModel(CompiledModel):
    """A target that has compiled code, as a model for `nutpie.sample`. Its one variable is named "position"."""

    target: SamplerTarget
    # seed -> the start of a chain
    start: Callable[[int], np.ndarray]
    warp: SinhWhitening | None
    # Called when all has been compiled, just before sampling begins.
    on_ready: Callable[[], None]

    @property
    def n_dim(self) -> int:
        return self.target.dim

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *rest: Any) -> Any:
        """Starts the sampler. `nutpie.sample` calls this."""
        assert self.target.compiled
        log_density, arrays = self.target.compiled
        size = self.n_dim
        address, signature = _entry_point(log_density, [np.zeros(size), *arrays])
        callback = log_density_callback(signature, self.warp is not None)
        packed = pack(address, arrays, self.warp)
        self._test_callback(callback, packed)

        keep_alive = (self, arrays, packed)
        dim_sizes = {"free": size}
        model = _lib.PyMcModel(
            _lib.LogpFunc(callback.address, packed.ctypes.data, keep_alive),
            _lib.ExpandFunc(size, size, expand_callback().address, packed.ctypes.data, keep_alive),
            _lib.PyVariable.new_variables(["position"], ["float64"], [(size,)], dim_sizes, {"position": ("free",)}),
            size,
            dim_sizes,
            {},
            self.start,
            None,
        )
        self.on_ready()
        return _lib.PySampler.from_pymc(settings, cores, model, *rest)

    def _test_callback(self, callback: Any, packed: np.ndarray) -> None:
        """Raises an error unless the callback, called as nutpie will call it, gives what Python gets."""
        free = self.start(0)
        logp = np.zeros(1)
        gradient = np.zeros(self.n_dim)
        pointers = [array.ctypes.data for array in (free, gradient, logp, packed)]
        status = _CALLBACK_TYPE(callback.address)(self.n_dim, *pointers)

        expected_logp, expected_gradient = value_and_grad(self.target, self.warp, free)
        expected = np.append(expected_logp, expected_gradient)
        if not np.isfinite(expected).all():
            return
        scale = 1 + np.abs(expected_gradient).max() + 1e-6 * abs(expected_logp)
        tolerance = _TOLERANCE if self.warp is None else _WARPED_TOLERANCE
        is_close = np.abs(np.append(logp, gradient) - expected).max() <= tolerance * scale
        if status or not is_close:
            raise RuntimeError("the callback gives another density than the model")


def _entry_point(dispatcher: Any, arguments: Sequence[np.ndarray]) -> tuple[int, Any]:
    """Compiles a Numba function for arguments like these, and returns its address and its signature."""
    argument_types = tuple(map(numba.typeof, arguments))
    # It must be the form that Python calls, or it would all be compiled again. Numba folds *args into one tuple.
    takes_star_args = inspect.getfullargspec(dispatcher.py_func).varargs
    form = (numba.types.Tuple(argument_types),) if takes_star_args else argument_types
    dispatcher.compile(form)
    compiled = dispatcher.overloads[form]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return address, compiled.signature.return_type(*argument_types)
