"""A centred hierarchy moved as if it were non-centred (Papaspiliopoulos, Roberts and Sköld, 2007)."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from conjcheck.mcmc_models.compile.coordinates import Coordinates, Variable
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.nodes import Array, Untraceable
from conjcheck.mcmc_models.compile.tape.views import View, view
from conjcheck.mcmc_models.compile.traced import TracedModel

# Families whose last two parameters are a location and a scale, under the transform that leaves them so.
_LOCATION_SCALE = {(name, None) for name in ("normal", "studentt", "laplace", "cauchy", "logistic")} | {
    ("lognormal", "log")
}


class _Centred(NamedTuple):
    name: str
    span: slice
    # Both of (coordinate, point).
    location: Callable[[Array], Array]
    scale: Callable[[Array], Array]
    # The coordinates on which its scale depends, and those on which either does.
    scaled_by: Array
    placed_by: Array


def _used(function: Function) -> Array:
    return np.flatnonzero(function.pattern.sum(axis=0))


class PymcHierarchy:
    """It satisfies `parts.Hierarchy`, which says what each member means."""

    def __init__(self, traced: TracedModel, coordinates: Coordinates) -> None:
        self._coordinates, self._centred = coordinates, list[_Centred]()
        for unknown in traced.unknowns:
            if unknown.parents and not unknown.discrete:
                with suppress(Untraceable):
                    found = self._read(coordinates.variables[unknown.name], unknown.parents)
                    self._centred += [found] if found else []
        # By coordinate, the variables that it is a scale of.
        self.scales: dict[int, list[str]] = {}
        for centred in self._centred:
            for coordinate in centred.scaled_by:
                self.scales.setdefault(int(coordinate), []).append(centred.name)

    def _transform(self, variable: Variable) -> str | None:
        transform = self._coordinates.model.rvs_to_transforms[variable.rv]
        return transform and getattr(transform, "name", "other")

    def _read(self, variable: Variable, parents: tuple[str, ...]) -> _Centred | None:
        coordinates, node, name = self._coordinates, variable.rv.owner, variable.rv.name
        if (getattr(node.op, "name", None), self._transform(variable)) in _LOCATION_SCALE:
            traces = (view(coordinates.trace(each)) for each in node.op.dist_params(node)[-2:])
            location, scale = (
                Function(View(each.node, np.broadcast_to(each.at, variable.shape)).flat, coordinates.size)
                for each in traces
            )
            return _Centred(name, variable.span, location, scale, _used(scale), np.r_[_used(location), _used(scale)])
        # A walk or a field is taken to grow about zero with its positive parents. If it does not, only power is lost.
        others = (coordinates.variables[parent] for parent in parents)
        logs = np.array([v.span.start for v in others if v.node.size == 1 and self._transform(v) == "log"], dtype=int)
        if not logs.size or self._transform(variable) not in (None, "zerosum"):
            return None
        return _Centred(name, variable.span, lambda _: np.zeros(1), lambda x: np.exp(x[logs].sum(axis=0)), logs, logs)

    def shifted(self, positions: Array, coordinate: int, by: Array | float) -> tuple[Array, Array]:
        """With the standardised values of all that is centred on that coordinate kept. Also gives the log Jacobian."""
        moved, log_jacobian = positions.copy(), np.zeros(positions.shape[1])
        moved[coordinate] += by
        is_moved = np.arange(len(positions)) == coordinate
        for _, span, location, scale, _, placed_by in self._centred:
            if is_moved[placed_by].any():
                ratio = np.broadcast_to(scale(moved) / scale(positions), positions[span].shape)
                moved[span] = location(moved) + ratio * (positions[span] - location(positions))
                log_jacobian += np.log(ratio).sum(axis=0)
                is_moved[span] = True
        return moved, log_jacobian
