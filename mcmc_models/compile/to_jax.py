"""A log density's graph as a function that JAX can trace."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from pytensor.compile.mode import get_mode
from pytensor.graph import FunctionGraph

from conjcheck.mcmc_models.tensors import Unsupported, with_our_settings

_DISPATCH = "pytensor.link.jax.dispatch"


@contextmanager
def precision_restored() -> Iterator[None]:
    """For work that switches JAX to 64 bits.

    Importing PyTensor's translations switches it too, which PyMC's own JAX samplers rely on. So if that import happens
    here, it is undone, to happen again for them.
    """
    was_on = jax.config.jax_enable_x64
    was_imported = _DISPATCH in sys.modules
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", was_on)
        if not (was_on or was_imported):
            for name in [name for name in sys.modules if name.startswith(_DISPATCH)]:
                del sys.modules[name]


@with_our_settings
def jax_log_density(graph: FunctionGraph) -> Callable[[Any], Any]:
    """Switches JAX to 64 bits, as PyMC does."""
    from pytensor.link.jax.dispatch import jax_funcify

    jax.config.update("jax_enable_x64", True)
    mode = get_mode("JAX").including("local_check_parameter_to_ninf_switch").excluding("inplace")
    mode.optimizer.rewrite(graph)
    try:
        outputs = jax_funcify(graph)
    except NotImplementedError as error:
        raise Unsupported(f"PyTensor cannot write this model in JAX: {error}") from None

    def log_density(position: Any) -> Any:
        (logp,) = outputs(jax.numpy.asarray(position, dtype=float))
        return jax.numpy.where(jax.numpy.isnan(logp), -np.inf, logp)

    return log_density


def traceable(function: Callable[[Any], Any], dim: int) -> Callable[[Any], Any]:
    """A user's own function of one position, if JAX can differentiate it. Switches JAX to 64 bits."""
    jax.config.update("jax_enable_x64", True)

    def log_density(position: Any) -> Any:
        logp = jax.numpy.reshape(function(jax.numpy.asarray(position, dtype=float)), ())
        return jax.numpy.where(jax.numpy.isnan(logp), -np.inf, logp)

    try:
        jax.eval_shape(jax.grad(log_density), np.zeros(dim))
    except Exception as error:
        raise Unsupported(
            f"JAX cannot trace this log density ({type(error).__name__}). Write it with jax.numpy, or use a sampler "
            "that does not need JAX, such as nutpie"
        ) from error
    return log_density


@precision_restored()
def gradients(traced: Callable[[], Callable[[Any], Any]], positions: np.ndarray) -> np.ndarray:
    """Of the log density that `traced` gives, at positions shaped (count, dim)."""
    gradient = jax.jit(jax.grad(traced()))
    return np.array([gradient(position) for position in positions]).reshape(positions.shape)


def require_same(
    log_density: Callable[[Any], Any], compiled: Callable[[np.ndarray], tuple[float, np.ndarray]], positions: np.ndarray
) -> None:
    """Or else a fault in the translation would be laid on the sampler."""
    traced = jax.jit(jax.value_and_grad(log_density))
    for position in positions:
        expected, found = np.append(*compiled(position)), np.append(*traced(position))
        known = np.isfinite(expected)
        if not np.allclose(found[known], expected[known], atol=1e-6 * (1 + np.abs(expected[known]).max(initial=0))):
            raise Unsupported("in JAX this model has another density or gradient than in PyMC")
