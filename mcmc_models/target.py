"""A target: a log density on Rⁿ, as it is evaluated, optimised and sampled.

A position is a vector of `dim` free coordinates. Transforms map it to the values of the model's named variables.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np

# "whitened": centred and scaled with the data's help, which makes the posterior easier than a user's own would be.
type Geometry = Literal["natural", "whitened"]
type Draws = Mapping[str, np.ndarray]
# (parameter draws, the new row, a generator) -> one y for each draw
type Predict = Callable[[Draws, Mapping[str, Any], np.random.Generator], np.ndarray]
# position -> (log density, gradient)
type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]

# The spread of dispersed starts. Stan starts its chains within this of zero.
DISPERSED = 2.0


class SamplerTarget(Protocol):
    """All that the engines and the checks ask of a model. The defaults suit a density with no transforms."""

    # Whether the density holds every constant, so that its integral is the evidence.
    normalised: bool
    predict: Predict | None
    geometry: Geometry
    # How far from the centre chains start: for all coordinates, or for each.
    spread: float | np.ndarray

    # Its variables.

    @property
    @abstractmethod
    def blocks(self) -> dict[str, slice]:
        """Each free variable's coordinates."""

    @property
    def dim(self) -> int:
        return max(block.stop for block in self.blocks.values())

    @property
    def free_names(self) -> list[str]:
        return list(self.blocks)

    @property
    def names(self) -> list[str]:
        """The free variables, and any that are derived from them."""
        return self.free_names

    @property
    def discrete_names(self) -> list[str]:
        return []

    @property
    def circular(self) -> np.ndarray:
        """A mask of the coordinates that are angles, along which the density repeats for ever."""
        return np.zeros(self.dim, dtype=bool)

    def labels(self, name: str) -> dict[int, Sequence[Any]]:
        """Returns a variable's labels by axis, for those axes that have coords."""
        return {}

    @abstractmethod
    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """Returns the values of these variables, by default all, at positions shaped (..., dim)."""

    @abstractmethod
    def unconstrain(self, values: Draws) -> np.ndarray:
        """Returns the positions, shaped (..., dim), of one or many values of each free variable."""

    # Its density.

    @property
    @abstractmethod
    def has_gradient(self) -> bool:
        """Whether the model itself gives a gradient."""

    @abstractmethod
    def density(self, *, jacobian: bool) -> Density:
        """Returns the log density as a function of the position, with or without the transforms' Jacobian."""

    def value_and_grad(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Returns the log density that a sampler sees, which has the Jacobian, and its gradient."""
        return self.density(jacobian=True)(position)

    def log_jacobians(self, position: np.ndarray) -> dict[str, float]:
        """Returns the log Jacobian of each transformed variable, as its transform states it."""
        return {}

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        """Returns the log prior and the log likelihood; NaN where they cannot be told apart."""
        return np.nan, np.nan

    # The same density in the forms that engines take.

    @property
    def compiled(self) -> tuple[Any, Sequence[np.ndarray]] | None:
        """A Numba dispatcher, (position, *arrays) -> (log density, gradient), and those arrays.

        None if the density has no such form, and can be called only through Python.
        """
        return None

    @abstractmethod
    def jax(self) -> Callable[[Any], Any]:
        """Returns the log density as a function that JAX can trace."""

    def gradients(self, positions: np.ndarray, *, in_jax: bool) -> np.ndarray:
        """Returns the gradient at positions shaped (count, dim). A sampler in JAX derives a gradient of its own."""
        if in_jax:
            from conjcheck.mcmc_models.compile.to_jax import gradients

            return gradients(self.jax, positions)
        return np.array([self.value_and_grad(position)[1] for position in positions]).reshape(positions.shape)

    @abstractmethod
    def as_pymc(self) -> Any:
        """Returns a PyMC model with a free variable for each block, in order."""

    def pymc_values(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the values that the variables of `as_pymc` have at these positions, by this target's names."""
        return self.constrain(positions)

    # Its starts.

    @property
    def origin(self) -> np.ndarray:
        """The model's own initial point."""
        return np.zeros(self.dim)

    @property
    def centre(self) -> np.ndarray:
        """The position that the chains start around."""
        return self.origin

    @property
    def axes(self) -> np.ndarray:
        """A matrix whose rows are the directions in which starts are spread."""
        return np.eye(self.dim)

    def initial(self, chains: int, seed: int | np.random.Generator) -> np.ndarray:
        """Returns jittered starts, shaped (chain, dim).

        A start where the density is zero is drawn again, ever closer to the centre.
        """
        rng = np.random.default_rng(seed)
        starts = self.centre + self.spread * (rng.uniform(-1, 1, (chains, self.dim)) @ self.axes)
        for start in starts:
            for radius in np.geomspace(1, 1e-6, 100):
                log_density, _ = self.value_and_grad(start)
                if np.isfinite(log_density):
                    break
                start[:] = self.centre + self.spread * (rng.uniform(-radius, radius, self.dim) @ self.axes)
        return starts
