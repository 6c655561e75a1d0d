"""Calls BridgeStan's C functions at many points at once (Roualdes et al., 2023).

BridgeStan's own Python checks every argument, which takes ten times as long as a small model's gradient. Here the
addresses of a batch's rows are mapped over the bare function, with no Python in the loop.

Points are (coordinate, point), as everywhere in the solver.
"""

import ctypes
import io
import re
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from itertools import repeat
from pickle import PicklingError
from typing import Any, NoReturn

import numpy as np

from conjcheck.analytic.core.domains import Array

_POINTER = ctypes.c_void_p
_FLAG = ctypes.c_bool
# Each function's arguments. The last is always where to put a message.
_ARGUMENTS = {
    "bs_log_density": (_POINTER, _FLAG, _FLAG, _POINTER, _POINTER, _POINTER),
    "bs_log_density_gradient": (_POINTER, _FLAG, _FLAG, _POINTER, _POINTER, _POINTER, _POINTER),
    "bs_param_constrain": (_POINTER, _FLAG, _FLAG, _POINTER, _POINTER, _POINTER, _POINTER),
    "bs_param_unconstrain": (_POINTER, _POINTER, _POINTER, _POINTER),
    "bs_free_error_msg": (_POINTER,),
}
# How each of Stan's ODE solvers says that it was stopped.
_OUT_OF_STEPS = re.compile(rb"max_num_steps|mxstep|iterations exceeded|too much work", re.IGNORECASE)
# The numbers that are held at once, of which only some are wanted.
_BATCH_NUMBERS = 2_000_000


class _Discarded(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def _addresses(rows: Array) -> range:
    """Of each row of a contiguous array, which must stay alive while they are used."""
    return range(rows.ctypes.data, rows.ctypes.data + rows.nbytes, rows[:1].nbytes or 1)


class Bridge:
    """One `bridgestan.StanModel`. The density has the Jacobian, and lacks the constants that `~` drops."""

    def __init__(self, model: Any, *, may_print: bool, has_step_limit: bool = False) -> None:
        """With `has_step_limit`, a point at which an ODE's solver is stopped has a density of NaN, and not of zero."""
        self._has_step_limit = has_step_limit
        self.model = model
        self.size = model.param_unc_num()
        self._may_print = may_print
        # These keep Python's lock, since a model that was compiled without threads cannot be called from two.
        self._functions = {
            name: ctypes.PYFUNCTYPE(ctypes.c_int, *arguments)((name, model.stanlib))
            for name, arguments in _ARGUMENTS.items()
        }

    def __reduce__(self) -> NoReturn:
        """It holds pointers. Before 0.67, Numba knows only this error for an object that it must use in place."""
        raise PicklingError("a loaded Stan program cannot be pickled")

    def _silenced(self) -> AbstractContextManager[object]:
        """A program's `print` would otherwise run a million times."""
        return redirect_stdout(_Discarded()) if self._may_print else nullcontext()

    def _failures(self, name: str, *arguments: Any, messages: Array | None = None) -> Array:
        """Calls a function for each row of the arrays among its arguments, and marks the calls that failed."""
        columns = [
            _addresses(each) if isinstance(each, np.ndarray) else repeat(each) for each in (*arguments, messages)
        ]
        with self._silenced():
            statuses = list(map(self._functions[name], repeat(self.model.model), *columns))
        return np.array(statuses, dtype=bool)

    def _evaluate(self, name: str, rows: Array, values: Array, *more_results: Array) -> Array:
        """Fills in the log densities, and marks the failures. A rejection or a domain error is a density of zero."""
        messages = np.zeros(len(rows), dtype=np.uintp) if self._has_step_limit else None
        has_failed = self._failures(name, True, True, rows, values, *more_results, messages=messages)
        values[has_failed] = -np.inf
        if messages is not None:
            for row in np.flatnonzero(messages):
                if _OUT_OF_STEPS.search(ctypes.string_at(int(messages[row]))):
                    values[row] = np.nan
                self._functions["bs_free_error_msg"](int(messages[row]))
        return has_failed

    def log_densities(self, points: Array) -> Array:
        rows = np.ascontiguousarray(points.T, dtype=float)
        values = np.empty(len(rows))
        self._evaluate("bs_log_density", rows, values)
        return np.where(np.isfinite(rows).all(axis=1), values, np.nan)

    def values_and_gradients(self, points: Array) -> Array:
        """The log density is in row 0. The gradient below it is NaN where the density is zero."""
        rows = np.ascontiguousarray(points.T, dtype=float)
        values = np.empty(len(rows))
        gradients = np.empty(rows.shape)
        gradients[self._evaluate("bs_log_density_gradient", rows, values, gradients)] = np.nan
        return np.vstack([values, gradients.T])

    def value_and_gradient(self, position: Array) -> tuple[float, Array]:
        """At one position, with the least overhead, for a sampler."""
        # The position, the gradient and the value share one array, since asking for an address is slow.
        numbers = np.concatenate([position, position, [0.0]])
        address = numbers.ctypes.data
        width = numbers.itemsize * self.size
        with self._silenced():
            has_failed = self._functions["bs_log_density_gradient"](
                self.model.model, True, True, address, address + 2 * width, address + width, None
            )
        return -np.inf if has_failed else float(numbers[-1]), numbers[self.size : -1]

    def outputs(self, points: Array, columns: Array, *, transformed: bool, generated: bool, seed: int = 0) -> Array:
        """Some columns of what Stan would write for each point: (column, point), and NaN where it fails."""
        width = self.model.param_num(include_tp=transformed, include_gq=generated)
        generator = self.model.new_rng(seed)
        batches = []
        for batch in np.array_split(points, 1 + points.shape[1] * width // _BATCH_NUMBERS, axis=1):
            rows = np.ascontiguousarray(batch.T, dtype=float)
            written = np.empty((len(rows), width))
            written[self._failures("bs_param_constrain", transformed, generated, rows, written, generator.ptr)] = np.nan
            batches.append(written.T[columns])
        return np.hstack(batches)

    def positions(self, parameters: Array) -> Array:
        """Maps the parameters' columns (column, draw) to points, which are NaN for a draw that breaks a constraint."""
        rows = np.ascontiguousarray(parameters.T, dtype=float)
        positions = np.empty((len(rows), self.size))
        positions[self._failures("bs_param_unconstrain", rows, positions)] = np.nan
        return positions.T

    def complaint(self, position: Array) -> str | None:
        """Stan's own message, if it rejects this position."""
        try:
            with self._silenced():
                self.model.log_density_gradient(position)
        except RuntimeError as error:
            return str(error).strip()
        return None
