"""A `Problem` made of nothing but batched functions, for a model whose library shows no graph.

Every question on which an answer would rest gets the reply that assumes nothing: there is one term, which depends on
every coordinate in any way. Only the structure that shapes a proposal is probed. A front end subclasses `BlackBox`,
whose methods are documented on the protocols in `problem.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.solver.density.opaque import OpaqueFunction, dense_pattern
from conjcheck.analytic.solver.density.probing import ProbedStructure
from conjcheck.analytic.solver.density.problem import Function, Problem, Quantity, Step

# Nanoseconds for copying one coordinate of a point to a library's own layout, or back.
_COPYING_WORK = 4
# A derived quantity that is longer than this, and than the model, is a working value for each row. Its marginals would
# take longer than the posterior does.
_MOST_ENTRIES = 1_000
# The most entries times coordinates, since each entry is held to depend on every coordinate.
_MOST_DEPENDENCES = 20_000_000


class BlackBoxUnknown(NamedTuple):
    """It satisfies `problem.Unknown`."""

    name: str
    coordinates: Array
    # Not known, which differs from having none.
    parents: tuple[str, ...] | None = None
    is_bounded: bool = False
    discrete: bool = False


class BlackBoxQuantity(NamedTuple):
    """It satisfies `problem.Quantity`."""

    name: str
    axes: tuple[tuple[str, ...], ...]
    value: Function
    inner: Function
    steps: Sequence[tuple[Step, ...]]
    discrete: bool = False
    dims: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, axes: tuple[tuple[str, ...], ...], value: Function) -> "BlackBoxQuantity":
        """One with no monotone steps that are known."""
        return cls(name, axes, value, value, [()] * value.size)

    @property
    def elements(self) -> Array:
        return np.arange(self.value.size)


class BlackBox(ABC):
    """`value_work` and `gradient_work` are the nanoseconds for one point of `log_densities` and of `gradients`."""

    surely_proper = False
    has_evidence = True
    has_gradient = True
    is_thread_safe = False

    def __init__(
        self,
        unknowns: Sequence[BlackBoxUnknown],
        quantities: Sequence[Quantity],
        start: Array,
        value_work: float,
        gradient_work: float,
    ) -> None:
        self.unknowns = unknowns
        self.quantities = list(quantities)
        self.start = start
        self.size = start.size
        self.improper: list[str] = []
        self.notes: list[str] = []
        self._value_work = value_work + _COPYING_WORK * self.size
        self._gradient_work = gradient_work + 3 * _COPYING_WORK * self.size
        self._coordinates = {unknown.name: unknown.coordinates for unknown in unknowns}

    def add_derived(self, quantities: Sequence[Quantity]) -> None:
        """Adds those that are not too long."""
        most_entries = min(max(_MOST_ENTRIES, self.size), _MOST_DEPENDENCES / self.size)
        for quantity in quantities:
            if quantity.value.size <= most_entries:
                self.quantities.append(quantity)
            else:
                self.notes.append(f"{quantity.name} is left out: it has over {most_entries:,.0f} entries.")

    @abstractmethod
    def log_densities(self, points: Array) -> Array:
        """Maps (coordinate, point) to (point,)."""

    @abstractmethod
    def values_and_gradients(self, points: Array) -> Array:
        """Maps (coordinate, point) to the log density in row 0, with its gradient below."""

    def gradients(self, points: Array) -> Array:
        return self.values_and_gradients(points)[1:]

    @abstractmethod
    def positions(self, values: Mapping[str, Array]) -> Array: ...

    @property
    def log_density(self) -> Function:
        return self.scalar_function(self.log_densities, self._value_work)

    def scalar_function(self, batched: Any, work: float) -> Function:
        """Returns the `Function` with one element, of a callable that maps (coordinate, point) to (point,)."""
        return OpaqueFunction(lambda points: batched(points)[None], 1, dense_pattern(1, self.size), work)

    @property
    def terms(self) -> Function:
        return self.log_density

    def sums(self, groups: Any) -> Function:
        return self.log_density

    @cached_property
    def probed_structure(self) -> ProbedStructure | None:
        if not self.has_gradient:
            return None
        return ProbedStructure(
            self.gradients, self.values_and_gradients, self._gradient_work, self.start, self._has_bounded
        )

    def _has_bounded(self, chosen: Array) -> bool:
        return any(unknown.is_bounded and chosen[unknown.coordinates].any() for unknown in self.unknowns)

    def is_differentiable(self, names: Sequence[str]) -> bool:
        return self.has_gradient

    def gradient(self, names: Sequence[str]) -> Function:
        structure = self.probed_structure
        assert structure
        whole = OpaqueFunction(self.gradients, self.size, lambda: structure.pattern, self._gradient_work)
        return whole.rows(self._coordinates_of(names))

    def value_and_gradient(self, names: Sequence[str]) -> Function:
        pattern = dense_pattern(1 + self.size, self.size)
        whole = OpaqueFunction(self.values_and_gradients, 1 + self.size, pattern, self._gradient_work)
        return whole.rows(np.r_[0, 1 + self._coordinates_of(names)])

    def _coordinates_of(self, names: Sequence[str]) -> Array:
        return np.concatenate([self._coordinates[name] for name in names])

    def log_prior(self, name: str, jacobian: bool = True) -> Function:
        nothing = np.zeros(0, dtype=int)
        return OpaqueFunction(lambda points: np.zeros_like(points[:1]), 1, dense_pattern(1, self.size, nothing), 0)

    def prior_draws(self, name: str, count: int) -> Array:
        return np.zeros((self._coordinates[name].size, 0))

    def confirm(self, positions: Array) -> None:
        """The functions are the model's own, so there is nothing to hold them to."""
        return

    def allow_more_steps(self) -> bool:
        return False

    def with_prior_powers(self, powers: Mapping[str, float]) -> Problem:
        raise InputError("this model is in one piece, and has no prior of its own to raise to a power")
