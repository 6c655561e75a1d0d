"""A centred hierarchy moved as if it were non-centred (Papaspiliopoulos, Roberts and Sköld, 2007).

When a group mean or sd is moved, the effects that are centred on it move too, so that their standardised values,
(effect - location) / scale, stay the same. Positions are shaped (coordinate, point).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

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


class _CentredVariable(NamedTuple):
    name: str
    # Its own coordinates.
    span: slice
    # Functions of positions.
    location: Callable[[Array], Array]
    scale: Callable[[Array], Array]
    # The coordinates on which its scale depends.
    scale_coordinates: Array
    # The coordinates on which its location or its scale depends.
    parent_coordinates: Array


def _coordinates_used(function: TapeFunction) -> Array:
    return np.flatnonzero(function.pattern.sum(axis=0))


class PymcHierarchy:
    """It satisfies `parts.Hierarchy`, which says what each member means."""

    def __init__(self, traced: TracedModel, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        self._centred: list[_CentredVariable] = []
        for unknown in traced.unknowns:
            if unknown.discrete or not unknown.parents:
                continue
            try:
                centred = self._read(coordinates.variables[unknown.name], unknown.parents)
            except Untraceable:
                continue
            if centred:
                self._centred.append(centred)

        # By coordinate, the variables that it is a scale of.
        self.scales: dict[int, list[str]] = {}
        for centred in self._centred:
            for coordinate in centred.scale_coordinates:
                self.scales.setdefault(int(coordinate), []).append(centred.name)

    def shifted(self, positions: Array, coordinate: int, by: Array | float) -> tuple[Array, Array]:
        """Moves one coordinate, and all that is centred on it. Returns the new positions and the log Jacobian."""
        moved = positions.copy()
        moved[coordinate] += by
        log_jacobian = np.zeros(positions.shape[1])
        is_moved = np.arange(len(positions)) == coordinate
        # Parents come before their children, so a move is passed down through every level.
        for _, span, location, scale, _, parent_coordinates in self._centred:
            if is_moved[parent_coordinates].any():
                ratio = np.broadcast_to(scale(moved) / scale(positions), positions[span].shape)
                moved[span] = location(moved) + ratio * (positions[span] - location(positions))
                log_jacobian += np.log(ratio).sum(axis=0)
                is_moved[span] = True
        return moved, log_jacobian

    def _read(self, variable: FreeVariable, parents: tuple[str, ...]) -> _CentredVariable | None:
        """How a variable is centred on its parents, or None if it is not."""
        family = getattr(variable.rv.owner.op, "name", None)
        if (family, self._transform_name(variable)) in _LOCATION_SCALE:
            return self._by_location_and_scale(variable)
        return self._by_positive_parents(variable, parents)

    def _by_location_and_scale(self, variable: FreeVariable) -> _CentredVariable:
        node = variable.rv.owner
        location_tensor, scale_tensor = node.op.dist_params(node)[-2:]
        location = self._parameter_function(location_tensor, variable)
        scale = self._parameter_function(scale_tensor, variable)
        scale_coordinates = _coordinates_used(scale)
        parent_coordinates = np.r_[_coordinates_used(location), scale_coordinates]
        return _CentredVariable(variable.rv.name, variable.span, location, scale, scale_coordinates, parent_coordinates)

    def _parameter_function(self, parameter: Tensor, variable: FreeVariable) -> TapeFunction:
        """A parameter as a function of positions, with one entry for each of the variable's."""
        traced = view(self._coordinates.trace(parameter))
        broadcast = View(traced.node, np.broadcast_to(traced.at, variable.shape))
        return TapeFunction(broadcast.flat, self._coordinates.size)

    def _by_positive_parents(self, variable: FreeVariable, parents: tuple[str, ...]) -> _CentredVariable | None:
        """Takes a random walk or a field to grow about zero with the product of its positive scalar parents.

        If it does not, a check that uses the move only loses power.
        """
        starts = []
        for name in parents:
            parent = self._coordinates.variables[name]
            if parent.node.size == 1 and self._transform_name(parent) == "log":
                starts.append(parent.span.start)
        if not starts or self._transform_name(variable) not in (None, "zerosum"):
            return None
        log_scales = np.array(starts, dtype=int)
        return _CentredVariable(
            variable.rv.name,
            variable.span,
            location=lambda _: np.zeros(1),
            scale=lambda positions: np.exp(positions[log_scales].sum(axis=0)),
            scale_coordinates=log_scales,
            parent_coordinates=log_scales,
        )

    def _transform_name(self, variable: FreeVariable) -> str | None:
        transform = self._coordinates.model.rvs_to_transforms[variable.rv]
        if transform is None:
            return None
        return getattr(transform, "name", "other")
