"""A sampler's target, for a model whose library gives only functions: its density, and the maps to and from values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.density import ModelDensity
from conjcheck.mcmc_models.function_target import FunctionTarget
from conjcheck.mcmc_models.target import DISPERSED, Density, Draws


class ConstrainedTarget(FunctionTarget):
    """It has the coordinates and the variables of `model`. `SamplerTarget` documents each method."""

    def __init__(self, model: ModelDensity, evaluate: Density, in_jax: Callable[[], Callable[[Any], Any]]) -> None:
        """`evaluate` takes one position. `in_jax` makes the log density for JAX, or raises `Unsupported`."""
        self._density = model
        self._evaluate = evaluate
        self._in_jax = in_jax
        super().__init__(
            shapes={unknown.name: unknown.coordinates.shape for unknown in model.problem.unknowns},
            value=lambda position: evaluate(position)[0],
            gradient=lambda position: evaluate(position)[1],
            function=evaluate,
            # Both Stan and NumPyro start their chains so.
            spread=DISPERSED,
        )

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self._density.variables]

    @property
    def origin(self) -> Array:
        return self._density.problem.start

    def constrain(self, positions: Array, names: Sequence[str] | None = None) -> dict[str, Array]:
        values = self._density.values(positions.reshape(-1, self.dim).T, self.names if names is None else names)
        return {name: array.reshape(positions.shape[:-1] + array.shape[1:]) for name, array in values.items()}

    def unconstrain(self, values: Draws) -> Array:
        free = [variable for variable in self._density.variables if variable.name in self.shapes]
        first_shape = np.shape(values[free[0].name])
        draws_shape = first_shape[: max(len(first_shape) - len(free[0].shape), 0)]
        by_draw = {variable.name: np.reshape(values[variable.name], (-1, *variable.shape)) for variable in free}
        return self._density.problem.positions(by_draw).T.reshape(*draws_shape, self.dim)

    def pymc_values(self, positions: Array) -> dict[str, Array]:
        """PyMC is given only the coordinates."""
        return {name: positions[..., block] for name, block in self.blocks.items()}

    def density(self, *, jacobian: bool) -> Density:
        if not jacobian:
            raise NotImplementedError("this model gives its density only with the Jacobian")
        return self.value_and_grad

    def value_and_grad(self, position: Array) -> tuple[float, Array]:
        value, gradient = self._evaluate(position)
        if not np.isfinite(value):
            return -np.inf, np.zeros_like(position)
        return value, gradient

    def jax(self) -> Callable[[Any], Any]:
        return self._in_jax()
