"""Turns a JAX function of one vector into a NumPy function of many, in 64 bits.

JAX compiles again for each new shape, so points always go through in batches of one width. The precision is set only
around each call, and only for its thread.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conjcheck.analytic.core.cpu_time import delegating
from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.numpyro.loops import with_step_limit
from conjcheck.front_ends.step_limit import StepLimit

# A batch holds about so many of a model's values, which keeps it in the cache and still outweighs the call.
_BATCH_VALUES = 16_384
_WIDEST = 256
# Optimising a function that is cheap beside the density takes longer than all its calls.
_UNOPTIMISED = {"xla_backend_optimization_level": 0}


def in_64_bits() -> Any:
    return jax.enable_x64(True)


def joined(arrays: Any) -> Any:
    """The entries of some arrays, end to end, as floats."""
    return jnp.concatenate([jnp.zeros(0), *(jnp.ravel(array).astype(float) for array in arrays)])


def batch_width(values: int) -> int:
    """For a function that handles so many values at each point."""
    return int(np.clip(2 ** np.floor(np.log2(_BATCH_VALUES / max(values, 1))), 1, _WIDEST))


class Compiled:
    """Maps (input, point) to (output, point). It is compiled when it is first called, and again in another process."""

    def __init__(
        self, function: Callable[[Any], Any], width: int, limit: StepLimit | None = None, *, is_optimised: bool = False
    ) -> None:
        """`limit` is on the steps of its while loops."""
        self._function = function
        self.width = width
        self._limit = limit
        self._is_optimised = is_optimised
        self._by_steps: dict[int | None, Callable[[Array], Any]] = {}

    @property
    def _batched(self) -> Callable[[Array], Any]:
        steps = self._limit.steps if self._limit else None
        if steps not in self._by_steps:
            function = with_step_limit(self._function, steps) if steps else self._function
            options = None if self._is_optimised else _UNOPTIMISED
            self._by_steps[steps] = jax.jit(jax.vmap(function), compiler_options=options)
        return self._by_steps[steps]

    def __call__(self, points: Array, outputs: Array | slice = slice(None)) -> Array:
        count = points.shape[1]
        rows = np.empty((max(-(-count // self.width), 1) * self.width, len(points)))
        rows[:count] = points.T
        # A point that is real takes no longer than the others, as zeros might in a solver.
        rows[count:] = points[:, -1] if count else 0
        with in_64_bits(), delegating():
            batches = [
                np.asarray(self._batched(rows[first : first + self.width]))[:, outputs]
                for first in range(0, len(rows), self.width)
            ]
        return np.ascontiguousarray(np.concatenate(batches)[:count].T)

    def at(self, point: Array) -> Array:
        """At one point, with the least overhead. The width must be 1."""
        with in_64_bits():
            return np.array(self._batched(point[None]))[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_by_steps": {}}
