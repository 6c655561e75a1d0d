"""A conjugate posterior behind the interface. Its density is the closed form, and owes nothing to its twin."""

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.solver.density.black_box import BlackBox, BlackBoxQuantity, BlackBoxUnknown
from conjcheck.analytic.solver.density.opaque import OpaqueFunction, dense_pattern
from conjcheck.analytic.updating.posterior import ClosedForm, Updated
from conjcheck.front_ends.closed_form.transforms import transform_of
from conjcheck.front_ends.density import ModelDensity
from conjcheck.front_ends.interface import ModelDescription, ProbabilisticModel
from conjcheck.mcmc_models.target import SamplerTarget

# Nanoseconds for one coordinate of one point.
_WORK = 100


class ClosedFormProblem(BlackBox):
    has_gradient = False

    def __init__(self, reference: ClosedForm) -> None:
        self._reference = reference
        self._transforms = {variable.name: transform_of(variable) for variable in reference.variables}
        ends = np.cumsum([transform.size for transform in self._transforms.values()])
        size = int(ends[-1])
        unknowns = []
        quantities = []
        for variable, span in zip(reference.variables, np.split(np.arange(size), ends[:-1]), strict=True):
            count = int(np.prod(variable.shape))
            value = OpaqueFunction(
                partial(self._entries, variable.name), count, dense_pattern(count, size, span), _WORK
            )
            unknowns.append(BlackBoxUnknown(variable.name, span))
            quantities.append(BlackBoxQuantity.of(variable.name, variable.axes, value))
        super().__init__(unknowns, quantities, np.zeros(size), _WORK * size, _WORK * size)

    def _value(self, name: str, points: Array) -> Array:
        return self._transforms[name].forward(points[self._coordinates[name]].T)

    def _entries(self, name: str, points: Array) -> Array:
        return self._value(name, points).reshape(points.shape[1], -1).T

    def log_densities(self, points: Array) -> Array:
        """With the evidence, where that is known, so that it is the joint density that a model states."""
        values = {name: self._value(name, points) for name in self._transforms}
        log_densities = self._reference.model.logpdf(**values) + (self._reference.log_evidence() or 0.0)
        for name, transform in self._transforms.items():
            log_densities = log_densities + transform.log_jacobian(points[self._coordinates[name]].T)
        return log_densities

    def values_and_gradients(self, points: Array) -> Array:
        raise NotImplementedError("a closed form gives no gradient")

    def positions(self, values: Mapping[str, Array]) -> Array:
        return np.hstack(
            [transform.inverse(np.asarray(values[name])) for name, transform in self._transforms.items()]
        ).T


class ClosedFormModel(ProbabilisticModel):
    noun = "conjugate model"

    def __init__(self, reference: ClosedForm) -> None:
        self._reference = reference

    @property
    def name(self) -> str:
        return self._reference.name

    def describe(self) -> ModelDescription:
        return ModelDescription(self.name, self.name, self._reference.statement)

    @cached_property
    def density(self) -> ModelDensity:
        return ModelDensity(ClosedFormProblem(self._reference))

    def target(self) -> SamplerTarget:
        raise InputError("a closed form is not sampled")

    def digest(self) -> None:
        return None

    @property
    def known_posterior(self) -> ClosedForm:
        return self._reference

    @property
    def has_other_terms(self) -> bool:
        return False

    def log_likelihood(self, positions: Array) -> Array | None:
        if not isinstance(self._reference, Updated):
            return None
        return np.asarray(self._reference.log_likelihood(self.density.free_values(positions)))
