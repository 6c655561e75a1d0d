"""Runs a user's function under NumPyro's handlers. All but `Runner` itself is to be traced by JAX, in 64 bits."""

import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from conjcheck.front_ends.numpyro.compiling import in_64_bits
from conjcheck.front_ends.numpyro.definition import NumPyroModel

# NumPyro's record of one site.
type Message = Mapping[str, Any]


def _restore_submodules() -> None:
    """ArviZ imports NumPyro lazily. If `import numpyro.distributions` comes next, Python loads that package twice.

    The second copy lacks its submodules, without which NumPyro cannot evaluate a constrained variable.
    """
    for name, module in list(sys.modules.items()):
        package, _, submodule = name.rpartition(".")
        if package.startswith("numpyro.") and package in sys.modules:
            vars(sys.modules[package]).setdefault(submodule, module)


_restore_submodules()


def _widened(leaf: Any) -> Any:
    """An array of 32-bit floats would keep the arithmetic that is done on it alone in 32 bits."""
    if isinstance(leaf, jax.Array | np.ndarray) and leaf.dtype == np.float32:
        wide = np.asarray(leaf, dtype=float)
        return jax.device_put(wide) if isinstance(leaf, jax.Array) else wide
    return leaf


class Runner:
    """A model's function and its arguments."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function = function
        with in_64_bits():
            self.args = tuple(jax.tree.map(_widened, argument) for argument in args)
            self.kwargs = {name: jax.tree.map(_widened, argument) for name, argument in kwargs.items()}

    @classmethod
    def copy_of(cls, model: NumPyroModel) -> "Runner":
        """The function runs again whenever something is compiled, so it gets a copy of its data as they are now."""
        runner = cls(model.function, model.args, model.kwargs)
        with suppress(pickle.PicklingError, TypeError):  # what cannot be copied can still be run here
            return pickle.loads(pickle.dumps(runner))
        return runner

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled in 32 bits, JAX's arrays would lose half their digits."""
        return _unpacked, (cloudpickle.dumps((self.function, self.args, self.kwargs)),)

    def given(self, values: Mapping[str, Any], key: Any = None) -> Callable[..., Any]:
        """The function with these values for its sites. It draws any others that are not observed."""
        seeded = handlers.seed(self.function, jax.random.key(0) if key is None else key)
        return handlers.substitute(seeded, data=dict(values))

    def trace(self, function: Callable[..., Any]) -> dict[str, Message]:
        return handlers.trace(function).get_trace(*self.args, **self.kwargs)

    def sites(self, values: Mapping[str, Any], key: Any = None) -> dict[str, Message]:
        return self.trace(self.given(values, key))


def _unpacked(packed: bytes) -> Runner:
    with in_64_bits():
        return Runner(*pickle.loads(packed))


class SiteLaw(NamedTuple):
    """A site's distribution, without the wrappers that plates, masks and `to_event` put around it."""

    distribution: Any
    # Those entries of the site's value that count. None if all do.
    mask: Any
    # The shape of the site's value.
    shape: tuple[int, ...]

    @classmethod
    def of(cls, site: Message) -> "SiteLaw":
        distribution = site["fn"]
        mask = None
        while isinstance(distribution, dist.Independent | dist.ExpandedDistribution | dist.MaskedDistribution):
            if isinstance(distribution, dist.MaskedDistribution) and distribution._mask is not True:
                by_entry = jnp.reshape(
                    distribution._mask, jnp.shape(distribution._mask) + (1,) * distribution.event_dim
                )
                mask = by_entry if mask is None else mask & by_entry
            distribution = distribution.base_dist
        return cls(distribution, mask, jnp.shape(site["value"]))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.shape[: len(self.shape) - self.distribution.event_dim]

    def terms(self, value: Any) -> Any:
        """The log density of each independent part of a value, and -inf for one that is out of the support."""
        log_densities = jnp.where(self.distribution.support(value), self.distribution.log_prob(value), -jnp.inf)
        return jnp.broadcast_to(log_densities, self.batch_shape)

    def draw(self, key: Any) -> Any:
        """Raises `NotImplementedError` if the distribution has no sampler."""
        return self.distribution.expand(self.batch_shape).sample(key)


def log_density_of(site: Message) -> Any:
    """The site's part in the model's log density, under its masks and its scale."""
    scale = 1.0 if site["scale"] is None else site["scale"]
    return jnp.sum(scale * site["fn"].log_prob(site["value"]))
