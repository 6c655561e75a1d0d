"""Log densities as functions that JAX can trace: from a PyTensor graph, or from a user's own function."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pytensor.compile.mode import get_mode
from pytensor.graph import FunctionGraph

from conjcheck.mcmc_models.errors import Unsupported
from conjcheck.mcmc_models.tensors import with_our_settings

# position -> log density
type JaxDensity = Callable[[Any], Any]

# The package of PyTensor's translations to JAX.
_TRANSLATIONS = "pytensor.link.jax.dispatch"
# How far JAX may differ from the compiled density, as a share of the largest among its value and gradient.
_TOLERANCE = 1e-6


@contextmanager
def precision_restored() -> Iterator[None]:
    """Puts JAX back to its former precision after work that switches it to 64 bits.

    Importing PyTensor's translations switches it too, which PyMC's own JAX samplers rely on. So if that import happens
    here, it is undone, to happen again for them.
    """
    was_64_bit = jax.config.jax_enable_x64
    was_imported = _TRANSLATIONS in sys.modules
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", was_64_bit)
        if not (was_64_bit or was_imported):
            for name in list(sys.modules):
                if name.startswith(_TRANSLATIONS):
                    del sys.modules[name]


def _nan_as_impossible(logp: Any) -> Any:
    return jnp.where(jnp.isnan(logp), -np.inf, logp)


@with_our_settings
def jax_log_density(graph: FunctionGraph) -> JaxDensity:
    """Translates a graph from the position to the log density. Switches JAX to 64 bits, as PyMC does."""
    from pytensor.link.jax.dispatch import jax_funcify

    jax.config.update("jax_enable_x64", True)
    mode = get_mode("JAX").including("local_check_parameter_to_ninf_switch").excluding("inplace")
    mode.optimizer.rewrite(graph)
    try:
        function = jax_funcify(graph)
    except NotImplementedError as error:
        raise Unsupported(f"PyTensor cannot write this model in JAX: {error}") from None

    def log_density(position: Any) -> Any:
        (logp,) = function(jnp.asarray(position, dtype=float))
        return _nan_as_impossible(logp)

    return log_density


def traceable(function: Callable[[Any], Any], dim: int) -> JaxDensity:
    """Wraps a user's function of `dim` coordinates, if JAX can differentiate it. Switches JAX to 64 bits."""
    jax.config.update("jax_enable_x64", True)

    def log_density(position: Any) -> Any:
        logp = function(jnp.asarray(position, dtype=float))
        return _nan_as_impossible(jnp.reshape(logp, ()))

    try:
        jax.eval_shape(jax.grad(log_density), np.zeros(dim))
    except Exception as error:
        raise Unsupported(
            f"JAX cannot trace this log density ({type(error).__name__}). Write it with jax.numpy, or use a sampler "
            "that does not need JAX, such as nutpie"
        ) from error
    return log_density


@precision_restored()
def gradients(make_log_density: Callable[[], JaxDensity], positions: np.ndarray) -> np.ndarray:
    """Returns JAX's gradient at positions shaped (count, dim). The density is made here, as that switches precision."""
    gradient = jax.jit(jax.grad(make_log_density()))
    return np.array([gradient(position) for position in positions]).reshape(positions.shape)


def require_same(
    log_density: JaxDensity, compiled: Callable[[np.ndarray], tuple[float, np.ndarray]], positions: np.ndarray
) -> None:
    """Raises `Unsupported` unless JAX gives the compiled value and gradient at these positions.

    Otherwise a fault in the translation would be laid on the sampler.
    """
    value_and_grad = jax.jit(jax.value_and_grad(log_density))
    for position in positions:
        expected = np.append(*compiled(position))
        actual = np.append(*value_and_grad(position))
        is_finite = np.isfinite(expected)
        tolerance = _TOLERANCE * (1 + np.abs(expected[is_finite]).max(initial=0))
        if not np.allclose(actual[is_finite], expected[is_finite], atol=tolerance):
            raise Unsupported("in JAX this model has another density or gradient than in PyMC")
