"""A log density on Rⁿ: the thing that is evaluated, optimised and sampled."""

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

DISPERSED = 2.0  # Stan starts its chains within this of zero


class Target(Protocol):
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
        """Which coordinates are angles, along which the density repeats for ever."""
        return np.zeros(self.dim, dtype=bool)

    def labels(self, name: str) -> dict[int, Sequence[Any]]:
        """By axis, for those of this variable that have coords."""
        return {}

    @abstractmethod
    def constrain(self, positions: np.ndarray, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """The values of these variables, by default all, at positions shaped (..., dim)."""

    @abstractmethod
    def unconstrain(self, values: Draws) -> np.ndarray:
        """The positions, shaped (..., dim), of one or many values of each free variable."""

    # Its density.

    @property
    @abstractmethod
    def has_gradient(self) -> bool:
        """Whether the model itself gives one."""

    @abstractmethod
    def density(self, *, jacobian: bool) -> Density: ...

    def value_and_grad(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density that a sampler sees, with the Jacobian."""
        return self.density(jacobian=True)(position)

    def log_jacobians(self, position: np.ndarray) -> dict[str, float]:
        """As the transform of each transformed variable states it."""
        return {}

    def parts(self, position: np.ndarray) -> tuple[float, float]:
        """The log prior and the log likelihood; NaN where they cannot be told apart."""
        return np.nan, np.nan

    # The same density in the forms that engines take.

    @property
    def compiled(self) -> tuple[Any, Sequence[np.ndarray]] | None:
        """A Numba dispatcher, (position, *arguments) -> (log density, gradient), and its arguments."""
        return None

    @abstractmethod
    def jax(self) -> Callable[[Any], Any]:
        """For JAX to trace."""

    def gradients(self, positions: np.ndarray, *, in_jax: bool) -> np.ndarray:
        """At positions shaped (count, dim). A sampler in JAX derives a gradient of its own."""
        if not in_jax:
            return np.array([self.value_and_grad(position)[1] for position in positions]).reshape(positions.shape)
        from conjcheck.mcmc_models.compile.to_jax import gradients

        return gradients(self.jax, positions)

    @abstractmethod
    def as_pymc(self) -> Any:
        """A model with a free variable for each block, in order."""

    # Its starts.

    @property
    def origin(self) -> np.ndarray:
        """The model's own initial point."""
        return np.zeros(self.dim)

    @property
    def centre(self) -> np.ndarray:
        """What the chains start around."""
        return self.origin

    @property
    def axes(self) -> np.ndarray:
        """The directions in which starts are spread."""
        return np.eye(self.dim)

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
