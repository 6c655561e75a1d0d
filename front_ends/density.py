"""The part that every model has: its log density, and the maps between its coordinates and its named variables.

A position is a vector of coordinates, each of which ranges over the whole real line or over whole numbers. Many
positions are shaped (coordinate, draw).
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.density.problem import Problem, Quantity, Unknown, marked
from conjcheck.analytic.solver.marginals.entries import variable_of

# A coordinate at which a logistic function has all but rounded to 1.
_EDGE = 36.0
# An entry that changes by a smaller share of its size between so many random positions is fixed.
_ROUNDING = 1e-12
_TRIALS = 8


class ModelDensity:
    """`problem` has the batched log density and gradient, their cost, and the structure as far as that is known.

    The structure is the sparsity, the degrees and the terms. Where it is unknown, every term may depend on every
    coordinate in any way.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.variables = [variable_of(quantity) for quantity in problem.quantities]
        self.free_names = [unknown.name for unknown in problem.unknowns]

    @cached_property
    def coordinate_names(self) -> list[str]:
        """Each coordinate's entry; or its variable, where coordinates and entries do not match one to one."""
        entries_by_variable = {variable.name: list(variable.entries) for variable in self.variables}
        names = []
        for unknown in self.problem.unknowns:
            entries = entries_by_variable.get(unknown.name, [])
            if len(entries) == unknown.coordinates.size:
                names += entries
            else:
                names += [unknown.name] * unknown.coordinates.size
        return names

    def log_density(self, positions: Array) -> Array:
        """With the Jacobian of the model's own transforms. It is NaN at a position that is not finite."""
        is_finite = np.isfinite(positions).all(axis=0)
        log_densities = np.full(positions.shape[1], np.nan)
        if is_finite.any():
            log_densities[is_finite] = self.problem.log_density(positions[:, is_finite])[0]
        return log_densities

    def free_values(self, positions: Array) -> dict[str, Array]:
        """The free variables at these positions, each shaped (draw, ...)."""
        return self.values(positions, self.free_names)

    def values(self, positions: Array, names: Collection[str]) -> dict[str, Array]:
        """The named variables at these positions, each shaped (draw, ...)."""
        values = {}
        for quantity, variable in zip(self.problem.quantities, self.variables, strict=True):
            if variable.name in names:
                values[variable.name] = quantity.value(positions).T.reshape(-1, *variable.shape)
        return values

    def entries_at(self, positions: Array, names: Sequence[str]) -> dict[str, Array]:
        """The named entries at these positions, in that order. Each is shaped (draw,)."""
        wanted = set(names)
        values: dict[str, Array] = {}
        for quantity, variable in zip(self.problem.quantities, self.variables, strict=True):
            indices = {name: index for name, index in variable.entries.items() if name in wanted}
            if indices:
                places = np.arange(quantity.value.size).reshape(variable.shape)
                rows = quantity.value.rows(np.array([places[index] for index in indices.values()]))
                values.update(zip(indices, rows(positions), strict=True))
        return {name: values[name] for name in names if name in values}

    def is_fixed(self, entry: str) -> bool:
        """Whether the entry has one value at every position, as on the diagonal of a correlation matrix."""
        moves = np.random.default_rng(0).uniform(-1, 1, (self.problem.start.size, _TRIALS))
        values = self.entries_at(self.problem.start[:, None] + moves, [entry]).get(entry)
        return values is not None and bool(np.ptp(values) <= _ROUNDING * np.abs(values).max())

    def positions(self, draws: Params) -> Array | None:
        """The positions of draws shaped (chain, draw, ...). None if they do not fix every free variable."""
        values = {name: np.reshape(array, (-1, *np.shape(array)[2:])) for name, array in draws.items()}
        missing = [unknown for unknown in self.problem.unknowns if unknown.name not in values]
        placeholders = self._at_start(missing, count=len(next(iter(values.values()))))
        if len(placeholders) < len(missing):
            return None
        positions = self.problem.positions(values | placeholders)
        while missing:
            recovered = self._recover_any(missing, values, positions)
            if recovered is None:
                return None
            missing = [unknown for unknown in missing if unknown is not recovered]
        return positions

    def positions_from(self, reference: Reference, count: int, rng: np.random.Generator) -> Array:
        """The positions of fresh draws from a reference, some of which may have rounded to an edge of the support."""
        positions = self.problem.positions(reference.resample(count, rng))
        return np.nan_to_num(positions, nan=0, posinf=_EDGE, neginf=-_EDGE)

    def _at_start(self, unknowns: Sequence[Unknown], count: int) -> dict[str, Array]:
        """These variables at the model's starting point, repeated `count` times."""
        names = {unknown.name for unknown in unknowns}
        values = {}
        for quantity in self.problem.quantities:
            if quantity.name in names:
                value = quantity.value(self.problem.start[:, None]).T
                values[quantity.name] = np.repeat(value, count, axis=0)
        return values

    def _recover_any(self, missing: Sequence[Unknown], values: Params, positions: Array) -> Unknown | None:
        """Fills into `positions` the first of the missing variables that follows from `values`, and returns it."""
        for unknown in missing:
            others = [other for other in missing if other is not unknown]
            for quantity in self.problem.quantities:
                if quantity.name in values and self._is_rescaling(quantity, unknown, others):
                    self._undo_rescaling(quantity, unknown, values[quantity.name], positions)
                    return unknown
        return None

    def _is_rescaling(self, quantity: Quantity, unknown: Unknown, others: Sequence[Unknown]) -> bool:
        """Whether the quantity only shifts and scales each entry of the variable, as a non-centred effect does.

        The shift and the scale must not depend on the `others`, which are missing too.
        """
        function = quantity.value
        size = unknown.coordinates.size
        if function.size != size or function.degrees(marked(self.problem, others)).any():
            return False
        rows, columns = function.pattern[:, unknown.coordinates].nonzero()
        is_linear = (function.degrees(marked(self.problem, [unknown])) == 1).all()
        return bool(is_linear) and len(set(columns)) == len(rows) == size

    @staticmethod
    def _undo_rescaling(quantity: Quantity, unknown: Unknown, draws: Array, positions: Array) -> None:
        coordinates = unknown.coordinates
        rows, columns = quantity.value.pattern[:, coordinates].nonzero()
        positions[coordinates] = 0
        shift = quantity.value(positions)
        positions[coordinates] = 1
        scale = quantity.value(positions) - shift
        rescaled = np.reshape(draws, (-1, coordinates.size)).T
        positions[coordinates[columns]] = ((rescaled - shift) / scale)[rows]
