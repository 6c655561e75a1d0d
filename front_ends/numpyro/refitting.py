"""A NumPyro model with its data as an input, so that one compiled function fits every simulated data set."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.front_ends.constrained_target import ConstrainedTarget
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.numpyro.compiling import Compiled
from conjcheck.front_ends.numpyro.problem import with_gradient

if TYPE_CHECKING:
    from conjcheck.front_ends.numpyro.simulator import NumPyroSimulator


class Targets:
    """Makes a sampler's targets from a log density of a position and a vector of data. All share one program."""

    def __init__(self, density: ModelDensity, log_density: Callable[[Any, Any], Any]) -> None:
        self._density = density
        self._log_density = log_density
        self._evaluate = Compiled(self._with_gradient, width=1, is_optimised=True)

    def _with_gradient(self, point: Any) -> Any:
        size = self._density.problem.size
        return with_gradient(lambda position: self._log_density(position, point[size:]), point[:size])

    def given(self, data: Array) -> ConstrainedTarget:
        return ConstrainedTarget(self._density, partial(self._value_and_gradient, data), partial(self._in_jax, data))

    def _value_and_gradient(self, data: Array, position: Array) -> tuple[float, Array]:
        evaluated = self._evaluate.at(np.concatenate([position, data]))
        return float(evaluated[0]), evaluated[1:]

    def _in_jax(self, data: Array) -> Callable[[Any], Any]:
        """The caller's own code traces the result, so this switches JAX to 64 bits, as every target's does."""
        jax.config.update("jax_enable_x64", True)

        def log_density(position: Any) -> Any:
            value = self._log_density(jnp.asarray(position, dtype=float), jnp.asarray(data))
            return jnp.where(jnp.isnan(value), -jnp.inf, value)

        return log_density


class NumPyroRefitting:
    """It satisfies `parts.Refitting`, which says what each member means. Data have the shapes of their sites."""

    def __init__(self, simulator: "NumPyroSimulator", *, keeps_data: bool) -> None:
        self._simulator = simulator
        self._functions = simulator.functions
        self._keeps_data = keeps_data
        self._density = ModelDensity(simulator.problem)
        self._targets = Targets(self._density, self._log_density)

    def _log_density(self, position: Any, entries: Any) -> Any:
        functions = self._functions
        log_density = functions.log_density(position, functions.data_in(entries))
        if not self._keeps_data:
            return log_density
        # The two densities share the priors and the Jacobians, which must count once.
        shared = functions.parameters(position)[functions.free_entries :].sum()
        return log_density + functions.log_density(position) - shared

    def draw(self, given: Params, rng: np.random.Generator) -> dict[str, Array]:
        problem = self._simulator.problem
        if self._keeps_data:
            position = problem.positions({name: np.asarray(value)[None] for name, value in given.items()})
        else:
            position = problem.joint_prior_draws(1, rng)
        drawn = {name: values[0] for name, values in self._density.free_values(position).items()}
        for variable in self._simulator.observed:
            real, is_kept = self._functions.sites.observations[variable.name]
            # A masked entry is given a value that is at least finite.
            values = np.nan_to_num(real.astype(float))
            values[is_kept] = variable.draw(position, rng)[:, 0]
            is_whole = variable.is_integer and np.isfinite(values).all()
            drawn[variable.name] = values.astype(int) if is_whole else values
        return drawn

    def observations(self, data: Params) -> Array:
        observations = self._functions.sites.observations
        return np.concatenate(
            [np.asarray(data[name], dtype=float)[each.is_kept] for name, each in observations.items()]
        )

    def fitted_data(self, data: Params) -> dict[str, Array]:
        fitted = {name: np.asarray(values) for name, values in data.items()}
        if self._keeps_data:
            for site in self._functions.observed:
                join = np.stack if site.size == site.event_size else np.concatenate
                fitted[site.name] = join([self._functions.sites.observations[site.name].values, fitted[site.name]])
        return fitted

    def target(self, data: Params) -> ConstrainedTarget:
        return self._targets.given(self.observations(data))
