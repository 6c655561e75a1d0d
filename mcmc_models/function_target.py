"""A log density that is only a function, as a target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from conjcheck.mcmc_models.target import Density, Draws, Geometry, Predict, Target


@dataclass
class FunctionTarget(Target):
    """`value` and `gradient` give NaN where arithmetic fails, which a sampler takes for a density of zero."""

    shapes: Mapping[str, tuple[int, ...]]
    value: Callable[[np.ndarray], float]
    gradient: Callable[[np.ndarray], np.ndarray] | None
    # As its author wrote it, which JAX may be able to trace.
    function: Callable[[Any], Any]
    normalised: bool = False
    predict: Predict | None = None
    geometry: Geometry = "natural"
    spread: float | np.ndarray = 1.0

    @cached_property
    def blocks(self) -> dict[str, slice]:
        ends = list(accumulate(map(prod, self.shapes.values())))
        return dict(zip(self.shapes, map(slice, [0, *ends], ends), strict=True))

    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        return {
            name: positions[..., self.blocks[name]].reshape(positions.shape[:-1] + self.shapes[name]).copy()
            for name in (self.names if names is None else names)
        }

    def unconstrain(self, values: Draws) -> np.ndarray:
        pieces = [values[name] if shape else np.expand_dims(values[name], -1) for name, shape in self.shapes.items()]
        return np.concatenate(pieces, axis=-1, dtype=float)

    @property
    def has_gradient(self) -> bool:
        return self.gradient is not None

    def density(self, *, jacobian: bool) -> Density:
        return self.value_and_grad

    def value_and_grad(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        if not np.isfinite(value := self.value(position)):
            return -np.inf, np.zeros_like(position)
        return value, self.gradient(position) if self.gradient else self._differences(position)

    def _differences(self, position: np.ndarray) -> np.ndarray:
        """Central ones. Their error can slow a sampler, but not bias it: it accepts a step by the density alone."""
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
