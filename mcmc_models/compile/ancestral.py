"""Draws of a model's free variables from their joint prior, by ancestral sampling (Bishop, 2006, section 8.1.2).

A variable's own forward graph is traced onto a tape like any other, so that all the draws are made at once. Positions
are shaped (coordinate, draw), and a variable's values (entry, draw).
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from pymc.distributions.custom import CustomDistRV
from pymc.pytensorf import find_rng_nodes
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan

from conjcheck.mcmc_models.compile.coordinates import Coordinates, FreeVariable
from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Untraceable, input_node
from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import View, view, whole


class AncestralSampler:
    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        # The tapes are kept, and draw from whichever generator the latest call has put here.
        self._rng = np.random.default_rng(0)
        # By variable: from positions to draws, and from positions and values to coordinates.
        self._forward: dict[str, Callable[[Array], Array]] = {}
        self._inverses: dict[str, TapeFunction] = {}
        # An argument that tells even a draw with fixed parameters how many points there are.
        self._first_coordinate = whole(input_node(0, 1), ())

    def joint(self, count: int, rng: np.random.Generator, loops: bool = True) -> tuple[Array, Array]:
        """Returns positions, and a mask of the coordinates that were drawn. The others are those of the start.

        A variable that is drawn in a loop is slow to trace, and is left out unless `loops` are wanted.
        """
        positions = np.repeat(self._coordinates.start[:, None], count, axis=1)
        is_drawn = np.zeros(positions.shape, dtype=bool)
        for variable in self._coordinates.variables.values():
            if not loops and self.has_loop(variable):
                continue
            with suppress(Untraceable):
                draws = self.placed(variable, self.values(variable, positions, rng), positions)
                is_drawn[variable.span] = np.isfinite(draws)
                positions[variable.span] = np.where(np.isfinite(draws), draws, positions[variable.span])
        return positions, is_drawn

    def positions(self, values: Mapping[str, Array]) -> Array:
        """Returns the positions of these values of each free variable, which are shaped (draw, ...)."""
        variables = self._coordinates.variables
        count = len(values[next(iter(variables))])
        positions = np.zeros((self._coordinates.size, count))
        for name, variable in variables.items():
            entries = np.asarray(values[name], dtype=float).reshape(count, self._traced_value(variable).at.size)
            positions[variable.span] = self.placed(variable, entries.T, positions)
        return positions

    def values(self, variable: FreeVariable, positions: Array, rng: np.random.Generator) -> Array:
        """Draws the variable's values, given the other variables at each position. NaN where there is no draw."""
        self._rng = rng
        name = variable.rv.name
        with np.errstate(all="ignore"):
            if name not in self._forward:
                self._forward[name] = self._forward_function(variable)
            return self._forward[name](positions)

    def simulator(self, tensor: Any) -> tuple[Callable[[Array, np.random.Generator], Array], int]:
        """Returns a function that draws any random tensor at the free variables' positions, and the tensor's size."""
        known = {rv: self._coordinates.trace(rv) for rv in self._coordinates.model.free_RVs}
        function = self._tape_of_draws(tensor, known)

        def simulate(positions: Array, rng: np.random.Generator) -> Array:
            self._rng = rng
            return function(positions)

        return simulate, function.size

    def placed(self, variable: FreeVariable, values: Array, positions: Array) -> Array:
        """Returns the coordinates of a variable's values. Its bounds may depend on the others, at these positions."""
        if variable.chart.value is variable.free:
            return values
        name = variable.rv.name
        if name not in self._inverses:
            # The tape's input is a position followed by the variable's entries.
            value = variable.rv.type()
            entries = whole(input_node(self._coordinates.size, len(values)), self._traced_value(variable).shape)
            known = self._other_variables(variable) | {value: entries}
            with np.errstate(all="ignore"):
                inverse = Tracer(known)(variable.chart.inverse(value))
            self._inverses[name] = TapeFunction(view(inverse).flat, self._coordinates.size + len(values))
        return self._inverses[name](np.vstack([positions, values]))

    def has_loop(self, variable: FreeVariable) -> bool:
        """Whether drawing the variable, given the others, runs a loop."""
        return _has_loop([variable.rv], list(self._other_variables(variable)))

    def _traced_value(self, variable: FreeVariable) -> View:
        return view(self._coordinates.trace(variable.rv))

    def _other_variables(self, variable: FreeVariable) -> dict[Any, Any]:
        """Returns the traced value of each of the model's other random variables."""
        return {rv: self._coordinates.trace(rv) for rv in self._coordinates.model.basic_RVs if rv is not variable.rv}

    def _forward_function(self, variable: FreeVariable) -> Callable[[Array], Array]:
        try:
            return self._tape_of_draws(variable.rv, self._other_variables(variable))
        except Untraceable:
            return self._interpreted_draws(variable)

    def _tape_of_draws(self, tensor: Any, known: Mapping[Any, Any]) -> TapeFunction:
        return TapeFunction(view(Tracer(known, self._drawing_step)(tensor)).flat, self._coordinates.size)

    def _drawing_step(self, node: Any, parameters: list[Any], shape: list[int]) -> View:
        """Returns a step that draws from a random variable's node, at each point."""
        run = partial(self._draw_for_points, node, parameters, shape)
        varying = [parameter for parameter in parameters if isinstance(parameter, View)]
        return algebra.opaque(run, algebra.zero_pullback, shape, self._first_coordinate, *varying)

    def _draw_for_points(
        self, node: Any, parameters: list[Any], shape: list[int], first_coordinate: Array, *varying: Array
    ) -> Array:
        """Returns draws shaped (point, *shape). `varying` holds the parameters that vary, with an axis of points."""
        count = len(first_coordinate)
        # A user's own function may not broadcast, and NumPy's refuse all points if one is out of range.
        if not (varying and isinstance(node.op, CustomDistRV)):
            with suppress(Exception):
                return _draw(node, parameters, varying, (count,), shape, self._rng)
        draws = np.full((count, *shape), np.nan)
        for point in range(count):
            try:
                draws[point] = _draw(node, parameters, tuple(values[point] for values in varying), (), shape, self._rng)
            except Untraceable:
                raise
            except Exception:
                continue
        return draws

    def _interpreted_draws(self, variable: FreeVariable) -> Callable[[Array], Array]:
        """Returns a function that has PyTensor draw one value at a time, as for a loop that rejects until one fits."""
        others = self._other_variables(variable)
        generators = find_rng_nodes([variable.rv])
        interpreter = Interpreter([*others, *generators], [variable.rv], draws=True)
        parents = {rv: view(value) for rv, value in others.items()}
        size = self._traced_value(variable).at.size

        def draw(positions: Array) -> Array:
            parent_values = []
            for rv, parent in parents.items():
                entries = TapeFunction(parent.flat, len(positions))(positions)
                parent_values.append(entries.T.reshape(-1, *parent.shape).astype(rv.type.dtype))
            draws = np.full((size, positions.shape[1]), np.nan)
            for point in range(positions.shape[1]):
                arguments = [values[point, ...] for values in parent_values]
                (value,) = interpreter([*arguments, *self._rng.spawn(len(generators))])
                if not isinstance(value, Untraceable) and np.size(value) == size:
                    draws[:, point] = np.ravel(value)
            return draws

        return draw


def _draw(
    node: Any,
    parameters: list[Any],
    varying: tuple[Array, ...],
    batch_shape: tuple[int, ...],
    shape: list[int],
    rng: np.random.Generator,
) -> Array:
    """Calls a distribution's own function, with `varying` in place of those parameters that are views."""
    op = node.op
    arguments = list(parameters)
    places = [k for k, parameter in enumerate(parameters) if isinstance(parameter, View)]
    for k, values in zip(places, varying, strict=True):
        # The node's parameters follow its generator and its size.
        arguments[k] = np.asarray(values).astype(node.inputs[2 + k].type.dtype)
    size = batch_shape + tuple(shape[: len(shape) - op.ndim_supp])
    try:
        return np.reshape(op.rng_fn(rng, *arguments, size or None), (*batch_shape, *shape))
    except NotImplementedError as error:
        raise Untraceable(f"{op.name} cannot be drawn") from error


def _has_loop(outputs: list[Any], blockers: list[Any]) -> bool:
    for node in toposort(outputs, blockers):
        if isinstance(node.op, Scan):
            return True
        if isinstance(node.op, HasInnerGraph) and _has_loop(node.op.inner_outputs, []):
            return True
    return False
