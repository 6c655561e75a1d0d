"""Draws of a model's free variables from their joint prior, by ancestral sampling (Bishop, 2006, section 8.1.2).

A variable's own forward graph is traced like any other, so that all the draws are made at once.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from pymc.distributions.custom import CustomDistRV
from pymc.pytensorf import find_rng_nodes
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan

from conjcheck.mcmc_models.compile.coordinates import Coordinates, Variable
from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable
from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import View, view, whole


class AncestralSampler:
    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates, self._rng = coordinates, np.random.default_rng(0)
        self._forward: dict[str, Callable[[Array], Array]] = {}
        self._inverses: dict[str, Function] = {}

    def joint(self, count: int, rng: np.random.Generator, loops: bool = True) -> tuple[Array, Array]:
        """(coordinate, draw), and which of them were drawn. The others are the start's.

        A variable that is drawn in a loop is slow to trace, and is left out unless `loops` are wanted.
        """
        positions = np.repeat(self._coordinates.start[:, None], count, axis=1)
        drawn = np.zeros(positions.shape, dtype=bool)
        for variable in self._coordinates.variables.values():
            if loops or not self.has_loop(variable):
                with suppress(Untraceable):
                    found = self.placed(variable, self.values(variable, positions, rng), positions)
                    drawn[variable.span] = np.isfinite(found)
                    positions[variable.span] = np.where(np.isfinite(found), found, positions[variable.span])
        return positions, drawn

    def positions(self, values: Mapping[str, Array]) -> Array:
        variables = self._coordinates.variables
        count = len(values[next(iter(variables))])
        positions = np.zeros((self._coordinates.size, count))
        for name, variable in variables.items():
            flat = np.asarray(values[name], dtype=float).reshape(count, self._value(variable).at.size)
            positions[variable.span] = self.placed(variable, flat.T, positions)
        return positions

    def values(self, variable: Variable, positions: Array, rng: np.random.Generator) -> Array:
        """(entry, draw), given the other variables at each position. NaN where there is no draw."""
        name, self._rng = variable.rv.name, rng
        with np.errstate(all="ignore"):
            if name not in self._forward:
                try:
                    found = Tracer(self._others(variable), self._draw)(variable.rv)
                    self._forward[name] = Function(view(found).flat, self._coordinates.size)
                except Untraceable:
                    self._forward[name] = self._one_by_one(variable)
            return self._forward[name](positions)

    def simulator(self, tensor: Any) -> tuple[Callable[[Array, np.random.Generator], Array], int]:
        """From positions to draws (entry, draw) of any random tensor, given the free variables; and its size."""
        known = {rv: self._coordinates.trace(rv) for rv in self._coordinates.model.free_RVs}
        function = Function(view(Tracer(known, self._draw)(tensor)).flat, self._coordinates.size)

        def simulate(positions: Array, rng: np.random.Generator) -> Array:
            self._rng = rng
            return function(positions)

        return simulate, function.size

    def placed(self, variable: Variable, values: Array, positions: Array) -> Array:
        """The coordinates of (entry, draw). A variable's bounds may depend on the others, at these positions."""
        name, size = variable.rv.name, self._coordinates.size
        if variable.chart.value is variable.free:
            return values
        if name not in self._inverses:
            blank, entries = variable.rv.type(), Node("input", len(values), (), slice(size, size + len(values)))
            known = self._others(variable) | {blank: whole(entries, self._value(variable).shape)}
            with np.errstate(all="ignore"):
                found = Tracer(known)(variable.chart.inverse(blank))
            self._inverses[name] = Function(view(found).flat, size + len(values))
        return self._inverses[name](np.vstack([positions, values]))

    def has_loop(self, variable: Variable) -> bool:
        return _has_loop([variable.rv], list(self._others(variable)))

    def _value(self, variable: Variable) -> View:
        return view(self._coordinates.trace(variable.rv))

    def _others(self, variable: Variable) -> dict[Any, Any]:
        return {rv: self._coordinates.trace(rv) for rv in self._coordinates.model.basic_RVs if rv is not variable.rv}

    @cached_property
    def _anchor(self) -> View:
        """An argument that tells a draw with fixed parameters how many points there are."""
        return whole(Node("input", 1, (), slice(0, 1)), ())

    def _draw(self, node: Any, parameters: list[Any], shape: list[int]) -> View:
        op, varying = node.op, [k for k, each in enumerate(parameters) if isinstance(each, View)]
        size = tuple(shape[: len(shape) - op.ndim_supp])

        def drawn(tensors: tuple[Array, ...], batch: tuple[int, ...]) -> Array:
            given = list(parameters)
            for k, tensor in zip(varying, tensors, strict=True):
                given[k] = np.asarray(tensor).astype(node.inputs[2 + k].type.dtype)
            try:
                return np.reshape(op.rng_fn(self._rng, *given, batch + size or None), (*batch, *shape))
            except NotImplementedError as error:
                raise Untraceable(f"{op.name} cannot be drawn") from error

        def run(anchor: Array, *tensors: Array) -> Array:
            # A user's own function may not broadcast, and NumPy's refuse all points if one is out of range.
            if not (varying and isinstance(op, CustomDistRV)):
                with suppress(Exception):
                    return drawn(tensors, anchor.shape)
            found = np.full((len(anchor), *shape), np.nan)
            for k in range(len(anchor)):
                try:
                    found[k] = drawn(tuple(tensor[k] for tensor in tensors), ())
                except Untraceable:
                    raise
                except Exception:
                    continue
            return found

        return algebra.opaque(run, algebra.no_slope, shape, self._anchor, *(parameters[k] for k in varying))

    def _one_by_one(self, variable: Variable) -> Callable[[Array], Array]:
        """By PyTensor, as for a loop that rejects draws until one fits."""
        others, generators = self._others(variable), find_rng_nodes([variable.rv])
        interpreter = Interpreter([*others, *generators], [variable.rv], draws=True)
        parents = [(rv, view(value)) for rv, value in others.items()]

        def run(positions: Array) -> Array:
            found = np.full((self._value(variable).at.size, positions.shape[1]), np.nan)
            columns = [
                Function(value.flat, len(positions))(positions).T.reshape(-1, *value.shape).astype(rv.type.dtype)
                for rv, value in parents
            ]
            for k in range(positions.shape[1]):
                (value,) = interpreter([*(each[k, ...] for each in columns), *self._rng.spawn(len(generators))])
                if not isinstance(value, Untraceable) and np.size(value) == len(found):
                    found[:, k] = np.ravel(value)
            return found

        return run


def _has_loop(outputs: list[Any], blockers: list[Any]) -> bool:
    ops = (node.op for node in toposort(outputs, blockers))
    return any(
        isinstance(op, Scan) or (isinstance(op, HasInnerGraph) and _has_loop(op.inner_outputs, [])) for op in ops
    )
