"""A PyMC model with its data, as a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conjcheck.mcmc_models.compile.program import Program
from conjcheck.mcmc_models.geometry.optimise import curvature_axes, typical_position
from conjcheck.mcmc_models.target import Density, Draws, Geometry, Predict, Target


@dataclass
class ModelTarget(Target):
    program: Program
    data: Sequence[np.ndarray]
    normalised: bool
    predict: Predict | None
    geometry: Geometry = "natural"
    # The model's own initial point, and whether to climb from there to a mode. A centred hierarchy has none.
    start: np.ndarray | None = None
    climb: bool = True
    spread: float | np.ndarray = 1.0

    @cached_property
    def blocks(self) -> dict[str, slice]:
        ends = [int(end) for end in self.program.ends(*self.data)]
        return dict(zip(self.free_names, map(slice, [0, *ends], ends), strict=True))

    @cached_property
    def dim(self) -> int:
        return super().dim

    @property
    def free_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs]

    @property
    def names(self) -> list[str]:
        return list(self.program.named)

    @property
    def has_gradient(self) -> bool:
        return self.program.has_gradient

    @property
    def discrete_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs if "int" in rv.dtype]

    @cached_property
    def circular(self) -> np.ndarray:
        model, mask = self.program.model, np.zeros(self.dim, dtype=bool)
        for rv in model.free_RVs:
            mask[self.blocks[rv.name]] = getattr(model.rvs_to_transforms[rv], "name", None) == "circular"
        return mask

    def labels(self, name: str) -> dict[int, Sequence[Any]]:
        model = self.program.model
        coords = (model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ()))
        return {axis: labels for axis, labels in enumerate(coords) if labels is not None}

    def density(self, *, jacobian: bool) -> Density:
        compiled, rest = self.program.log_density, (np.array(float(jacobian)), *self.data)

        def evaluate(position: np.ndarray) -> tuple[float, np.ndarray]:
            try:
                logp, gradient = compiled(position, *rest)
            except np.linalg.LinAlgError:  # a matrix so extreme that it has rounded to singular
                return -np.inf, np.zeros_like(position)
            return float(logp), gradient

        return evaluate

    @property
    def compiled(self) -> tuple[Any, Sequence[np.ndarray]]:
        return self.program.log_density, (np.array(1.0), *self.data)

    def jax(self) -> Callable[[Any], Any]:
        """It is held against the compiled density, which the checks have seen."""
        from conjcheck.mcmc_models.compile.to_jax import jax_log_density, require_same

        log_density = jax_log_density(self.program.logp_with(self.data))
        # Near the centre, as a matrix at a dispersed start may be singular but for rounding.
        require_same(log_density, self.value_and_grad, self.centre + (self.initial(2, 0) - self.centre) / 100)
        return log_density

    def as_pymc(self) -> Any:
        """The cases of one twin share a model, so it is given these data."""
        for shared, value in zip(self.program.data, self.data, strict=True):
            shared.set_value(value)
        return self.program.model

    @property
    def origin(self) -> np.ndarray:
        return np.zeros(self.dim) if self.start is None else self.start

    @cached_property
    def centre(self) -> np.ndarray:
        if self.climb and self.has_gradient:
            return typical_position(self.density(jacobian=True), self.origin)
        return self.origin

    @cached_property
    def axes(self) -> np.ndarray:
        if self.climb and self.has_gradient:
            return curvature_axes(self.density(jacobian=True), self.centre)
        moves = np.ones(self.dim)
        for name in self.discrete_names:
            moves[self.blocks[name]] = 0
        return np.diag(moves)

    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        names = tuple(self.program.named if names is None else names)
        function = self.program.constrain(names)
        leading, flat = positions.shape[:-1], positions.reshape(-1, self.dim)
        # In blocks, since the intermediate values of a matrix transform or a sum over rows dwarf the result.
        width = max(self.dim**2, self.program.widest(names, self.data))
        blocks = np.array_split(flat, max(1, min(len(flat), len(flat) * width // 10_000_000)))
        with np.errstate(all="ignore"):
            values = map(np.concatenate, zip(*(function(block, *self.data) for block in blocks), strict=True))
        return {name: value.reshape(leading + value.shape[1:]) for name, value in zip(names, values, strict=True)}

    def log_jacobians(self, position: np.ndarray) -> dict[str, float]:
        names, function = self.program.jacobians
        with np.errstate(all="ignore"):
            return dict(zip(names, map(float, function(position, *self.data)), strict=True))

    def unconstrain(self, values: Draws) -> np.ndarray:
        free = self.program.model.free_RVs
        arrays = [np.reshape(values[rv.name], np.shape(values[rv.name]) or (1,) * rv.ndim) for rv in free]
        positions = np.empty((*arrays[0].shape[: arrays[0].ndim - free[0].ndim], self.dim))
        with np.errstate(all="ignore"):
            for at in np.ndindex(positions.shape[:-1]):
                positions[at] = self.program.unconstrain(*(array[at] for array in arrays), *self.data)[0]
        return positions

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            prior, likelihood = self.program.parts(position, *self.data)
        return float(prior), float(likelihood)
