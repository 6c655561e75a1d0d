"""One of the two models, as functions of its own positions."""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.solver.density.problem import Function, marked
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ProbabilisticModel

# The relative step of a central difference that stands in for a gradient.
_DIFFERENCE_STEP = 1e-6


class LazyValues(Mapping[str, Array]):
    """A model's variables at some positions, each shaped (point, ...). A long one is computed only if it is read."""

    def __init__(self, density: ModelDensity, positions: Array) -> None:
        self._density = density
        self._positions = positions
        self._computed: dict[str, Array] = {}

    def __iter__(self) -> Iterator[str]:
        return (variable.name for variable in self._density.variables)

    def __len__(self) -> int:
        return len(self._density.variables)

    def __getitem__(self, name: str) -> Array:
        if name not in self._computed:
            self._computed |= self._density.values(self._positions, [name])
        return self._computed[name]


class Side:
    def __init__(self, model: ProbabilisticModel) -> None:
        assert model.density
        self.model = model
        self.density = model.density
        self.problem = model.density.problem
        self.size = self.problem.size
        # That of a normal posterior's log density.
        self.typical_sd = np.sqrt(self.size / 2)
        # By free variable. One that has no coordinate, as an empty vector has none, is left out.
        self.coordinates = {each.name: each.coordinates for each in self.problem.unknowns if each.coordinates.size}
        self.is_discrete = marked(self.problem, [each for each in self.problem.unknowns if each.discrete])
        self.continuous = np.flatnonzero(~self.is_discrete)

    def holding(self, coordinates: Array) -> "Side":
        """The same model, in which no search moves these coordinates."""
        held = copy(self)
        held.continuous = np.setdiff1d(self.continuous, coordinates)
        return held

    def values(self, positions: Array) -> LazyValues:
        return LazyValues(self.density, positions)

    def log_density(self, positions: Array) -> Array:
        return self.density.log_density(positions)

    @cached_property
    def _with_gradient(self) -> Function | None:
        names = [each.name for each in self.problem.unknowns if each.name in self.coordinates and not each.discrete]
        if names and self.problem.is_differentiable(names):
            return self.problem.value_and_gradient(names)
        return None

    @property
    def has_gradient(self) -> bool:
        return self._with_gradient is not None

    def value_and_gradient(self, positions: Array) -> tuple[Array, Array]:
        """The gradient is in the continuous coordinates. A model without one gets central differences."""
        if self._with_gradient:
            evaluated = self._with_gradient(positions)
            return evaluated[0], evaluated[1:]
        gradient = np.empty((self.continuous.size, positions.shape[1]))
        for row, coordinate in enumerate(self.continuous):
            step = np.zeros_like(positions)
            step[coordinate] = _DIFFERENCE_STEP * (1 + np.abs(positions[coordinate]))
            rise = self.log_density(positions + step) - self.log_density(positions - step)
            gradient[row] = rise / (2 * step[coordinate])
        return self.log_density(positions), gradient

    def with_values(self, positions: Array, values: Params) -> Array:
        """The positions at which some free variables have these values, and the others are as they were."""
        return self.problem.positions({**self.density.free_values(positions), **values})

    def log_prior(self, positions: Array) -> Array | None:
        """Without any Jacobian. None where the model does not tell it from the likelihood."""
        if self.model.priors is None:
            return None
        return np.sum([self.problem.log_prior(name, jacobian=False)(positions)[0] for name in self.coordinates], axis=0)
