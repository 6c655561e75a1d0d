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


@dataclass
class Target:
    program: Program
    data: Sequence[np.ndarray]
    normalised: bool
    predict: Predict | None
    geometry: Geometry = "natural"

    @cached_property
    def dim(self) -> int:
        return int(self.program.size(*self.data)[0])

    @property
    def free_names(self) -> list[str]:
        return [rv.name for rv in self.program.model.free_RVs]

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

    @cached_property
    def centre(self) -> np.ndarray:
        """What the chains start around."""
        return typical_position(self.density(jacobian=True), self.dim)

    @cached_property
    def axes(self) -> np.ndarray:
        return curvature_axes(self.density(jacobian=True), self.centre)

    def initial(self, chains: int, seed: int | np.random.Generator) -> np.ndarray:
        return self.centre + np.random.default_rng(seed).uniform(-1, 1, (chains, self.dim)) @ self.axes

    def constrain(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        names, function = self.program.constrain
        leading, flat = positions.shape[:-1], positions.reshape(-1, self.dim)
        # In blocks, since a matrix transform's intermediate values are far larger than its result.
        blocks = np.array_split(flat, 1 + len(flat) * self.dim**2 // 20_000_000)
        with np.errstate(all="ignore"):
            values = zip(*(function(block, *self.data) for block in blocks), strict=True)
        joined = (np.concatenate([np.atleast_1d(part) for part in parts]) for parts in values)
        return {
            name: value.reshape(*leading, *value.shape[1:])
            for name, value in zip(names, joined, strict=True)
            if len(value) == len(flat)
        }

    def unconstrain(self, point: Draws) -> np.ndarray:
        free = self.program.model.free_RVs
        values = [np.reshape(point[rv.name], np.shape(point[rv.name]) or (1,) * rv.ndim) for rv in free]
        with np.errstate(all="ignore"):
            return np.array(self.program.unconstrain(*values, *self.data)[0], dtype=float)

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            prior, likelihood = self.program.parts(position, *self.data)
        return float(prior), float(likelihood)
