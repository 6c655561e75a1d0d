"""Lays a model's free variables end to end, as one vector of coordinates on which a tape can be built."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import find_rng_nodes
from pytensor.tensor.random.op import RandomVariable

from conjcheck.mcmc_models.compile.charts import CoordinateChart, chart_of
from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, input_node
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import View, whole
from conjcheck.mcmc_models.tensors import Tensor

_MOST_PARAMETERS = 100_000


class FreeVariable(NamedTuple):
    """A free variable. Its coordinates, of this `shape`, are `free` in PyTensor's graph and `node` on the tape."""

    rv: Tensor
    free: Tensor
    node: Node
    shape: tuple[int, ...]
    chart: CoordinateChart

    @property
    def span(self) -> slice:
        """Its part of the model's coordinates."""
        return self.node.data

    @property
    def is_discrete(self) -> bool:
        return not self.rv.type.dtype.startswith("float")


class Coordinates:
    """A model's `size` coordinates, with a point to `start` from.

    `trace` reads any graph of the model's variables onto the tape, as a function of the coordinates.
    """

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.trace = Tracer()
        self.size = 0
        self.variables: dict[str, FreeVariable] = {}
        initial_values = _initial_point(model)
        count = sum(value.size for value in initial_values)
        if count > _MOST_PARAMETERS:
            raise Untraceable(f"it has {count:,} parameters, and the limit is {_MOST_PARAMETERS:,}")
        for rv in model.observed_RVs:
            self.trace.known[rv] = self.trace(model.rvs_to_values[rv])
        starts = []
        for rv, initial in zip(model.free_RVs, initial_values, strict=True):
            chart = self._add_variable(rv, initial.shape).chart
            # PyMC's initial value means nothing in other coordinates than its own.
            starts.append(np.where(np.isfinite(initial) & chart.matches_pymc, initial, 0).ravel())
        self.start = np.concatenate([[], *starts])

    def _add_variable(self, rv: Tensor, shape: tuple[int, ...]) -> FreeVariable:
        if _has_varying_shape(rv, self.trace):
            raise Untraceable(f"the shape of {rv.name} depends on the value of another variable")
        free = self.model.rvs_to_values[rv].type()
        node = input_node(self.size, math.prod(shape), finite=True)
        self.size += node.size
        self.trace.known[free] = whole(node, shape)
        chart = chart_of(rv, self.model.rvs_to_transforms[rv], free, self.trace)
        self.trace.known[rv] = self.trace(chart.value)
        self.variables[rv.name] = FreeVariable(rv, free, node, shape, chart)
        return self.variables[rv.name]

    def split(self, position: Array) -> list[Array]:
        """Returns the value of each variable's `free` at one position."""
        return [
            position[variable.span].reshape(variable.shape).astype(variable.free.type.dtype)
            for variable in self.variables.values()
        ]


def _has_varying_shape(rv: Tensor, trace: Tracer) -> bool:
    if not isinstance(rv.owner.op, RandomVariable):
        return False
    size, *parameters = map(trace, rv.owner.inputs[1:])
    if size is None and any(isinstance(parameter, Ragged) for parameter in parameters):
        return None in rv.type.shape
    return isinstance(size, View | Ragged)


def _initial_point(model: pm.Model) -> Sequence[Array]:
    """Returns PyMC's initial value of each free variable, in PyMC's coordinates.

    `Model.initial_point` would take longer to compile it than a small model takes to solve.
    """
    graphs = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    generators = find_rng_nodes(graphs)
    values = Interpreter(generators, graphs, draws=True).values(np.random.default_rng(0).spawn(len(generators)))
    return [np.asarray(value, dtype=float) for value in values]
