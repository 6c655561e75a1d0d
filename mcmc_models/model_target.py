"""A PyMC model with its data, as a `SamplerTarget`, whose protocol documents each method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conjcheck.mcmc_models.compile.program import Program
from conjcheck.mcmc_models.geometry.optimise import curvature_axes, typical_position
from conjcheck.mcmc_models.target import Density, Draws, Geometry, Predict, SamplerTarget

# Positions are constrained in batches whose intermediate values hold about this many numbers.
_NUMBERS_IN_A_BATCH = 10_000_000


@dataclass
class ModelTarget(SamplerTarget):
    """The compiled functions of `program`, which many targets may share, with these values for its `data`."""

    program: Program
    data: Sequence[np.ndarray]
    normalised: bool
    predict: Predict | None
    geometry: Geometry = "natural"
    # The model's own initial point; by default zero.
    start: np.ndarray | None = None
    # Whether chains start around a mode, climbed to from that point. A centred hierarchy has none.
    climb: bool = True
    spread: float | np.ndarray = 1.0

    # Its variables.

    @cached_property
    def blocks(self) -> dict[str, slice]:
        blocks = {}
        start = 0
        for name, end in zip(self.free_names, map(int, self.program.ends(*self.data)), strict=True):
            blocks[name] = slice(start, end)
            start = end
        return blocks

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
    def discrete_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs if "int" in rv.dtype]

    @cached_property
    def circular(self) -> np.ndarray:
        model = self.program.model
        is_angle = np.zeros(self.dim, dtype=bool)
        for rv in model.free_RVs:
            transform = model.rvs_to_transforms[rv]
            is_angle[self.blocks[rv.name]] = getattr(transform, "name", None) == "circular"
        return is_angle

    def labels(self, name: str) -> dict[int, Sequence[Any]]:
        model = self.program.model
        coords = (model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ()))
        return {axis: labels for axis, labels in enumerate(coords) if labels is not None}

    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        names = tuple(self.program.named if names is None else names)
        function = self.program.constrain(names)
        rows = positions.reshape(-1, self.dim)
        # In batches, since the intermediate values of a matrix transform or a sum over rows dwarf the result.
        numbers_for_a_row = max(self.dim**2, self.program.largest_input(names, self.data))
        batch_count = max(1, min(len(rows), len(rows) * numbers_for_a_row // _NUMBERS_IN_A_BATCH))
        with np.errstate(all="ignore"):
            batches = [function(batch, *self.data) for batch in np.array_split(rows, batch_count)]
        values = {}
        for k, name in enumerate(names):
            joined = np.concatenate([batch[k] for batch in batches])
            values[name] = joined.reshape(positions.shape[:-1] + joined.shape[1:])
        return values

    def unconstrain(self, values: Draws) -> np.ndarray:
        free_variables = self.program.model.free_RVs
        arrays = []
        for rv in free_variables:
            value = values[rv.name]
            # A plain number may stand for a vector or a matrix with one entry.
            arrays.append(np.reshape(value, np.shape(value) or (1,) * rv.ndim))
        draws_shape = arrays[0].shape[: arrays[0].ndim - free_variables[0].ndim]
        positions = np.empty((*draws_shape, self.dim))
        with np.errstate(all="ignore"):
            for draw in np.ndindex(draws_shape):
                (positions[draw],) = self.program.unconstrain(*(array[draw] for array in arrays), *self.data)
        return positions

    # Its density.

    @property
    def has_gradient(self) -> bool:
        return self.program.has_gradient

    def density(self, *, jacobian: bool) -> Density:
        log_density = self.program.log_density
        arguments = (np.array(float(jacobian)), *self.data)

        def evaluate(position: np.ndarray) -> tuple[float, np.ndarray]:
            try:
                logp, gradient = log_density(position, *arguments)
            except np.linalg.LinAlgError:  # a matrix so extreme that it has rounded to singular
                return -np.inf, np.zeros_like(position)
            return float(logp), gradient

        return evaluate

    def log_jacobians(self, position: np.ndarray) -> dict[str, float]:
        names, function = self.program.jacobians
        with np.errstate(all="ignore"):
            return dict(zip(names, map(float, function(position, *self.data)), strict=True))

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            prior, likelihood = self.program.parts(position, *self.data)
        return float(prior), float(likelihood)

    # The same density in the forms that engines take.

    @property
    def compiled(self) -> tuple[Any, Sequence[np.ndarray]] | None:
        # Other data, such as a sparse matrix, can be passed only by Python.
        if not all(isinstance(value, np.ndarray) for value in self.data):
            return None
        jacobian_weight = np.array(1.0)
        return self.program.log_density, (jacobian_weight, *self.data)

    def jax(self) -> Callable[[Any], Any]:
        """Translates the model, and holds the result against the compiled density, which the checks have seen."""
        from conjcheck.mcmc_models.compile.to_jax import jax_log_density, require_same

        log_density = jax_log_density(self.program.logp_with(self.data))
        # Near the centre, as a matrix at a dispersed start may be singular but for rounding.
        near_centre = self.centre + (self.initial(2, 0) - self.centre) / 100
        require_same(log_density, self.value_and_grad, near_centre)
        return log_density

    def as_pymc(self) -> Any:
        """Returns the program's model, after giving it this target's data."""
        for shared, value in zip(self.program.data, self.data, strict=True):
            shared.set_value(value)
        return self.program.model

    # Its starts.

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
        # The starts of a discrete variable are not jittered.
        scales = np.ones(self.dim)
        for name in self.discrete_names:
            scales[self.blocks[name]] = 0
        return np.diag(scales)
