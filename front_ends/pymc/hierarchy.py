"""Reads from a PyMC graph which variables are centred on which others."""

import numpy as np

from conjcheck.front_ends.hierarchy import CentredHierarchy, CentredVariable
from conjcheck.mcmc_models.compile.coordinates import Coordinates, FreeVariable
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.nodes import Array, Untraceable
from conjcheck.mcmc_models.compile.tape.views import View, view
from conjcheck.mcmc_models.compile.traced import TracedModel
from conjcheck.mcmc_models.tensors import Tensor

# Families whose last two parameters are a location and a scale, each with the transform that leaves them so.
_LOCATION_SCALE = {
    ("normal", None),
    ("studentt", None),
    ("laplace", None),
    ("cauchy", None),
    ("logistic", None),
    ("lognormal", "log"),
}


def _coordinates_used(function: TapeFunction) -> Array:
    return np.flatnonzero(function.pattern.sum(axis=0))


class PymcHierarchy(CentredHierarchy):
    def __init__(self, traced: TracedModel, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        variables = []
        for unknown in traced.unknowns:
            if unknown.discrete or not unknown.parents:
                continue
            try:
                centred = self._read(coordinates.variables[unknown.name], unknown.parents)
            except Untraceable:
                continue
            if centred:
                variables.append(centred)
        super().__init__(variables)

    def _read(self, variable: FreeVariable, parents: tuple[str, ...]) -> CentredVariable | None:
        """How a variable is centred on its parents, or None if it is not."""
        family = getattr(variable.rv.owner.op, "name", None)
        if (family, self._transform_name(variable)) in _LOCATION_SCALE:
            return self._by_location_and_scale(variable)
        return self._by_positive_parents(variable, parents)

    def _by_location_and_scale(self, variable: FreeVariable) -> CentredVariable:
        node = variable.rv.owner
        location_tensor, scale_tensor = node.op.dist_params(node)[-2:]
        location = self._parameter_function(location_tensor, variable)
        scale = self._parameter_function(scale_tensor, variable)
        scale_coordinates = _coordinates_used(scale)
        parent_coordinates = np.r_[_coordinates_used(location), scale_coordinates]
        return CentredVariable(variable.rv.name, variable.span, location, scale, scale_coordinates, parent_coordinates)

    def _parameter_function(self, parameter: Tensor, variable: FreeVariable) -> TapeFunction:
        """A parameter as a function of positions, with one entry for each of the variable's."""
        traced = view(self._coordinates.trace(parameter))
        broadcast = View(traced.node, np.broadcast_to(traced.at, variable.shape))
        return TapeFunction(broadcast.flat, self._coordinates.size)

    def _by_positive_parents(self, variable: FreeVariable, parents: tuple[str, ...]) -> CentredVariable | None:
        starts = []
        for name in parents:
            parent = self._coordinates.variables[name]
            if parent.node.size == 1 and self._transform_name(parent) == "log":
                starts.append(parent.span.start)
        if not starts or self._transform_name(variable) not in (None, "zerosum"):
            return None
        return CentredVariable.growing_with(variable.rv.name, variable.span, np.array(starts, dtype=int))

    def _transform_name(self, variable: FreeVariable) -> str | None:
        transform = self._coordinates.model.rvs_to_transforms[variable.rv]
        if transform is None:
            return None
        return getattr(transform, "name", "other")
