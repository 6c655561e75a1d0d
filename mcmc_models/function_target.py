"""A target for the samplers whose log density is a plain function of one vector, with no graph behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from conjcheck.mcmc_models.target import Density, Draws, Geometry, Predict, SamplerTarget


@dataclass
class FunctionTarget(SamplerTarget):
    """A position holds the variables' entries one after another, with no transform.

    `value` and `gradient` give NaN where arithmetic fails, which a sampler takes for a density of zero.
    """

    # By variable.
    shapes: Mapping[str, tuple[int, ...]]
    # The log density at a position.
    value: Callable[[np.ndarray], float]
    gradient: Callable[[np.ndarray], np.ndarray] | None
    # The log density as its author wrote it, which JAX may be able to trace.
    function: Callable[[Any], Any]
    normalised: bool = False
    predict: Predict | None = None
    geometry: Geometry = "natural"
    spread: float | np.ndarray = 1.0

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Where each variable lies in a position."""
        blocks = {}
        start = 0
        for name, shape in self.shapes.items():
            end = start + prod(shape)
            blocks[name] = slice(start, end)
            start = end
        return blocks

    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """The variables' values at positions that are shaped (..., coordinate)."""
        if names is None:
            names = self.names
        batch_shape = positions.shape[:-1]
        values = {}
        for name in names:
            entries = positions[..., self.blocks[name]]
            values[name] = entries.reshape(batch_shape + self.shapes[name]).copy()
        return values

    def unconstrain(self, values: Draws) -> np.ndarray:
        """The positions, shaped (..., coordinate), of the variables' values."""
        pieces = []
        for name, shape in self.shapes.items():
            is_scalar = not shape
            pieces.append(np.expand_dims(values[name], -1) if is_scalar else values[name])
        return np.concatenate(pieces, axis=-1, dtype=float)

    @property
    def has_gradient(self) -> bool:
        return self.gradient is not None

    def density(self, *, jacobian: bool) -> Density:
        return self.value_and_grad

    def value_and_grad(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        value = self.value(position)
        if not np.isfinite(value):
            return -np.inf, np.zeros_like(position)
        if self.gradient:
            return value, self.gradient(position)
        return value, self._central_differences(position)

    def _central_differences(self, position: np.ndarray) -> np.ndarray:
        """An approximate gradient. Its error can slow a sampler, but not bias it, as the density accepts each step."""
        steps = np.cbrt(np.finfo(float).eps) * np.maximum(np.abs(position), 1)
        rises = np.array([self.value(position + move) - self.value(position - move) for move in np.diag(steps)])
        return np.nan_to_num(rises / (2 * steps), posinf=0, neginf=0)

    def jax(self) -> Callable[[Any], Any]:
        from conjcheck.mcmc_models.compile.to_jax import traceable

        return traceable(self.function, self.dim)

    def as_pymc(self) -> Any:
        return self._model

    @cached_property
    def _model(self) -> Any:
        from conjcheck.mcmc_models.compile.opaque import opaque_model

        return opaque_model(list(self.shapes.values()), self.value_and_grad, self.origin)
