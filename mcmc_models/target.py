"""A log density on Rⁿ: the thing that is evaluated, optimised and sampled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from conjcheck.mcmc_models.compile.program import Program
from conjcheck.mcmc_models.geometry.optimise import curvature_axes, typical_position

# "whitened": centred and scaled with the data's help, which makes the posterior easier than a user's own would be.
type Geometry = Literal["natural", "whitened"]
type Draws = Mapping[str, np.ndarray]
# (parameter draws, the new row, a generator) -> one y for each draw
type Predict = Callable[[Draws, Mapping[str, Any], np.random.Generator], np.ndarray]

DISPERSED = 2.0  # Stan starts its chains within this of zero


@dataclass
class Target:
    program: Program
    data: Sequence[np.ndarray]
    normalised: bool
    predict: Predict | None
    geometry: Geometry = "natural"
    # The model's own initial point, and whether to climb from there to a mode. A centred hierarchy has none.
    start: np.ndarray | None = None
    climb: bool = True
    # How far from the centre chains start: for all coordinates, or for each.
    spread: float | np.ndarray = 1.0

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Each free variable's coordinates."""
        ends = [int(end) for end in self.program.ends(*self.data)]
        return dict(zip(self.free_names, map(slice, [0, *ends], ends), strict=True))

    @cached_property
    def dim(self) -> int:
        return max(block.stop for block in self.blocks.values())

    @property
    def free_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs]

    @property
    def discrete_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs if "int" in rv.dtype]

    @cached_property
    def circular(self) -> np.ndarray:
        """Which coordinates are angles, along which the density repeats for ever."""
        model, mask = self.program.model, np.zeros(self.dim, dtype=bool)
        for rv in model.free_RVs:
            mask[self.blocks[rv.name]] = getattr(model.rvs_to_transforms[rv], "name", None) == "circular"
        return mask

    def labels(self, name: str) -> dict[int, Sequence[Any]]:
        """By axis, for those of this variable that have coords."""
        model = self.program.model
        coords = (model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ()))
        return {axis: labels for axis, labels in enumerate(coords) if labels is not None}

    def density(self, *, jacobian: bool) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        compiled, rest = self.program.log_density, (np.array(float(jacobian)), *self.data)

        def evaluate(position: np.ndarray) -> tuple[float, np.ndarray]:
            try:
                logp, gradient = compiled(position, *rest)
            except np.linalg.LinAlgError:  # a matrix so extreme that it has rounded to singular
                return -np.inf, np.zeros_like(position)
            return float(logp), gradient

        return evaluate

    def value_and_grad(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density that a sampler sees, with the Jacobian."""
        return self.density(jacobian=True)(position)

    def jax(self) -> Callable[[Any], Any]:
        """The same log density for JAX to trace. It is held against the compiled one, which the checks have seen."""
        from conjcheck.mcmc_models.compile.to_jax import jax_log_density, require_same

        log_density = jax_log_density(self.program.logp_with(self.data))
        # Near the centre, as a matrix at a dispersed start may be singular but for rounding.
        require_same(log_density, self.value_and_grad, self.centre + (self.initial(2, 0) - self.centre) / 100)
        return log_density

    def model_with_data(self) -> Any:
        """For PyMC's own samplers. The cases of one twin share a model."""
        for shared, value in zip(self.program.data, self.data, strict=True):
            shared.set_value(value)
        return self.program.model

    @property
    def origin(self) -> np.ndarray:
        return np.zeros(self.dim) if self.start is None else self.start

    @cached_property
    def centre(self) -> np.ndarray:
        """What the chains start around."""
        if self.climb and self.program.has_gradient:
            return typical_position(self.density(jacobian=True), self.origin)
        return self.origin

    @cached_property
    def axes(self) -> np.ndarray:
        if self.climb and self.program.has_gradient:
            return curvature_axes(self.density(jacobian=True), self.centre)
        moves = np.ones(self.dim)
        for name in self.discrete_names:
            moves[self.blocks[name]] = 0
        return np.diag(moves)

    def initial(self, chains: int, seed: int | np.random.Generator) -> np.ndarray:
        """Jittered starts. One where the density is zero is drawn again, ever closer to the centre."""
        rng = np.random.default_rng(seed)
        starts = self.centre + self.spread * (rng.uniform(-1, 1, (chains, self.dim)) @ self.axes)
        for start in starts:
            for reach in np.geomspace(1, 1e-6, 100):
                if np.isfinite(self.value_and_grad(start)[0]):
                    break
                start[:] = self.centre + self.spread * (rng.uniform(-reach, reach, self.dim) @ self.axes)
        return starts

    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """The values of these variables; by default of the free ones and the Deterministics."""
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
        """As the transform of each transformed variable states it."""
        names, function = self.program.jacobians
        with np.errstate(all="ignore"):
            return dict(zip(names, map(float, function(position, *self.data)), strict=True))

    def unconstrain(self, point: Draws) -> np.ndarray:
        free = self.program.model.free_RVs
        values = [np.reshape(point[rv.name], np.shape(point[rv.name]) or (1,) * rv.ndim) for rv in free]
        with np.errstate(all="ignore"):
            return np.array(self.program.unconstrain(*values, *self.data)[0], dtype=float)

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            prior, likelihood = self.program.parts(position, *self.data)
        return float(prior), float(likelihood)
