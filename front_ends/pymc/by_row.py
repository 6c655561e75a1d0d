"""A PyMC model row by row: the log likelihood of its data, and what it expects at new rows.

Draws are of the free variables, by name, and are shaped (draw, ...). Positions are the same draws in the traced
model's unconstrained coordinates, shaped (coordinate, draw).
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.moments.means import mean
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from conjcheck.mcmc_models.compile.traced import TracedModel
from conjcheck.mcmc_models.tensors import Tensor

type Draws = Mapping[str, Any]

# The most numbers, draws times rows, that are computed at once.
_BATCH_SIZE = 2_000_000
# The number of points at which two models are compared.
_PROBES = 3


class ByRow:
    """Evaluates parts of a model at draws. It is traced when first needed, and again in any process it is sent to."""

    def __init__(self, model: pm.Model, trace: Callable[[], TracedModel] | None = None) -> None:
        """`trace` gives the traced model, where the caller has one to share."""
        self.model = model
        self._trace = trace

    def __reduce__(self) -> tuple[Any, ...]:
        return ByRow, (self.model,)

    @cached_property
    def traced(self) -> TracedModel:
        return self._trace() if self._trace else TracedModel(self.model)

    def at(self, function: Callable[[np.ndarray], np.ndarray], draws: Draws, width: int) -> np.ndarray:
        """A function of positions at these draws, shaped (draw, element). It handles `width` numbers for each draw."""
        with np.errstate(all="ignore"):
            positions = self.traced.positions(draws)
            draw_count = positions.shape[1]
            batch_count = min(1 + draw_count * width // _BATCH_SIZE, draw_count)
            batches = np.array_split(positions, batch_count, axis=1)
            return np.hstack([function(batch) for batch in batches]).T

    def log_likelihood(self, observed: Mapping[str, np.ndarray], draws: Draws) -> dict[str, np.ndarray]:
        """The log likelihood by observed variable, shaped (draw, ...) without a multivariate observation's axes."""
        log_likelihoods = {}
        for name, values in observed.items():
            terms = self.at(self.traced.log_likelihood(name), draws, values.size)
            log_likelihoods[name] = terms.reshape(-1, *_leading_axes(values.shape, terms.shape[1]))
        return log_likelihoods

    def log_prior(self, name: str, draws: Draws) -> np.ndarray:
        """One variable's log prior at each draw, without a Jacobian."""
        return self.at(self.traced.log_prior(name, jacobian=False), draws, 1)[:, 0]

    def probes(self) -> dict[str, np.ndarray]:
        """A few draws near the starting point, at which two models that differ will show it."""
        traced = self.traced
        positions = np.repeat(traced.start[:, None], _PROBES, axis=1)
        for unknown in traced.unknowns:
            if not unknown.discrete:
                rng = np.random.default_rng(unknown.coordinates[:1])
                positions[unknown.coordinates] += rng.normal(size=(unknown.coordinates.size, _PROBES)) / 10

        free_names = {rv.name for rv in self.model.free_RVs}
        draws = {}
        with np.errstate(all="ignore"):
            for quantity in traced.quantities:
                if quantity.name in free_names:
                    draws[quantity.name] = quantity.value(positions).T.reshape(_PROBES, *map(len, quantity.axes))
        return draws

    def fingerprints(self, y: Tensor, value: float, draws: Draws) -> np.ndarray:
        """The log density that each row of y gives to one value, shaped (draw, row). It changes with a row's inputs."""
        log_density = pm.logp(y, pt.constant(value).astype(y.dtype), warn_rvs=False)
        function, _ = self.traced.function_of(log_density)
        return self.at(function, draws, function.size)


def _leading_axes(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """The longest start of `shape` that holds `size` entries; or one flat axis, if none does."""
    for axis_count in range(len(shape), -1, -1):
        if np.prod(shape[:axis_count]) == size:
            return shape[:axis_count]
    return (size,)


def row_inputs(model: pm.Model, y: Tensor, rows: int) -> list[Tensor]:
    """The `pm.Data` with an entry for each row, on which y's distribution depends."""
    used = set(ancestors(y.owner.op.dist_params(y.owner), blockers=model.free_RVs))
    return [data for data in model.data_vars if data in used and data.get_value().shape[:1] == (rows,)]


def lengthened(y: Tensor, new_inputs: Mapping[Tensor, np.ndarray], rows: int) -> Tensor:
    """The variable y with `rows` rows in all, once `new_inputs` have been appended to its `pm.Data`."""
    replacements = {}
    for data, new_values in new_inputs.items():
        values = np.concatenate([data.get_value(), new_values.astype(data.dtype)])
        replacements[data] = data.type.filter_variable(pt.constant(values))
    return graph_replace(change_dist_size(y, (rows,)), replacements, strict=False)


class _RowFunctions(NamedTuple):
    """Functions from positions to values of y, shaped (row, draw)."""

    # None if PyMC does not know the distribution's mean.
    means: Callable[[np.ndarray], np.ndarray] | None
    simulate: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    # The numbers that they handle for each draw.
    width: int


class LastRows:
    """Predicts the last `count` rows of y from draws of the free variables."""

    def __init__(self, by_row: ByRow, y: Tensor, count: int) -> None:
        self._by_row = by_row
        self._y = y
        self._count = count

    def __reduce__(self) -> tuple[Any, ...]:
        return LastRows, (self._by_row, self._y, self._count)

    def __call__(self, draws: Draws, rng: np.random.Generator) -> tuple[np.ndarray | None, np.ndarray]:
        """The rows' means, if PyMC knows them, and new observations. Both are shaped (draw, row)."""
        means, simulate, width = self._functions
        last = slice(-self._count, None)
        simulated = self._by_row.at(lambda positions: simulate(positions, rng)[last], draws, width)
        if means is None:
            return None, simulated
        expected = self._by_row.at(lambda positions: means(positions)[last], draws, width)
        return expected, simulated

    @cached_property
    def _functions(self) -> _RowFunctions:
        traced = self._by_row.traced
        y = self._shortened()
        try:
            means, _ = traced.function_of(mean(y))
        except NotImplementedError:
            means = None
        simulate, width = traced.simulator_of(y)
        return _RowFunctions(means, simulate, width)

    def _shortened(self) -> Tensor:
        """Only the last rows of y, where its distribution is known to broadcast; otherwise all of y."""
        node = self._y.owner
        op = node.op
        if not isinstance(op, RandomVariable) or isinstance(op, CustomDistRV):
            return self._y
        parameters = []
        for parameter, core_ndim in zip(op.dist_params(node), op.ndims_params, strict=True):
            has_rows = parameter.ndim > core_ndim
            parameters.append(parameter[-self._count :] if has_rows else parameter)
        size = pt.constant([self._count], dtype="int64")
        return op.make_node(op.rng_param(node), size, *parameters).outputs[-1]
