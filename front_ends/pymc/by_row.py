"""A PyMC model row by row: the log likelihood of its data, and what it expects at new rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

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

# Numbers in one batch of draws times rows.
_ROOM = 2_000_000


class ByRow:
    """The model is traced when first needed, and again in any process that this is sent to."""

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
        """(draw, element) of a function of positions, which handles `width` numbers for each."""
        with np.errstate(all="ignore"):
            positions = self.traced.positions(draws)
            pieces = min(1 + positions.shape[1] * width // _ROOM, positions.shape[1])
            return np.hstack([function(some) for some in np.array_split(positions, pieces, axis=1)]).T

    def log_likelihood(self, observed: Mapping[str, np.ndarray], draws: Draws) -> dict[str, np.ndarray]:
        """By observed variable, shaped (draw, ...) without the axes of one multivariate observation."""
        found = {}
        for name, values in observed.items():
            logs = self.at(self.traced.log_likelihood(name), draws, values.size)
            shapes = (values.shape[:axes] for axes in range(values.ndim, -1, -1))
            found[name] = logs.reshape(-1, *next((s for s in shapes if np.prod(s) == logs.shape[1]), logs.shape[1:]))
        return found

    def log_prior(self, name: str, draws: Draws) -> np.ndarray:
        return self.at(self.traced.log_prior(name, jacobian=False), draws, 1)[:, 0]

    def probes(self) -> dict[str, np.ndarray]:
        """A few values of the free variables, at which two models that differ will show it."""
        traced, free = self.traced, {rv.name: rv for rv in self.model.free_RVs}
        positions = np.repeat(traced.start[:, None], 3, axis=1)
        for unknown in traced.unknowns:
            if not unknown.discrete:
                noise = np.random.default_rng(unknown.coordinates[:1]).normal(size=(unknown.coordinates.size, 3))
                positions[unknown.coordinates] += noise / 10
        with np.errstate(all="ignore"):
            return {
                each.name: each.value(positions).T.reshape(3, *map(len, each.axes))
                for each in traced.quantities
                if each.name in free
            }

    def fingerprints(self, y: Tensor, value: float, draws: Draws) -> np.ndarray:
        """(draw, row): the log density that each row gives to one value, which changes with the row's inputs."""
        function, _ = self.traced.function_of(pm.logp(y, pt.constant(value).astype(y.dtype), warn_rvs=False))
        return self.at(function, draws, function.size)


def row_inputs(model: pm.Model, y: Tensor, rows: int) -> list[Tensor]:
    """The `pm.Data` with an entry for each row, on which y's distribution depends."""
    used = set(ancestors(y.owner.op.dist_params(y.owner), blockers=model.free_RVs))
    return [data for data in model.data_vars if data in used and data.get_value().shape[:1] == (rows,)]


def lengthened(y: Tensor, more: Mapping[Tensor, np.ndarray], rows: int) -> Tensor:
    """y with so many rows in all, once these have been appended to its inputs."""
    longer = {
        data: data.type.filter_variable(pt.constant(np.concatenate([data.get_value(), new.astype(data.dtype)])))
        for data, new in more.items()
    }
    return graph_replace(change_dist_size(y, (rows,)), longer, strict=False)


class LastRows:
    """The last rows of y: from draws of the free variables, their means if PyMC knows those, and new values."""

    def __init__(self, by_row: ByRow, y: Tensor, count: int) -> None:
        self._by_row, self._y, self._count = by_row, y, count

    def __reduce__(self) -> tuple[Any, ...]:
        return LastRows, (self._by_row, self._y, self._count)

    @cached_property
    def _functions(self) -> Sequence[Any]:
        y, traced, count = self._y, self._by_row.traced, self._count
        node, op = y.owner, y.owner.op
        # Where the distribution is known to broadcast, the other rows need not be drawn.
        if isinstance(op, RandomVariable) and not isinstance(op, CustomDistRV):
            pairs = zip(op.dist_params(node), op.ndims_params, strict=True)
            own = [each[-count:] if each.ndim > core else each for each, core in pairs]
            y = op.make_node(op.rng_param(node), pt.constant([count], dtype="int64"), *own).outputs[-1]
        try:
            means, _ = traced.function_of(mean(y))
        except NotImplementedError:
            means = None
        return means, *traced.simulator_of(y)

    def __call__(self, draws: Draws, rng: np.random.Generator) -> tuple[np.ndarray | None, np.ndarray]:
        (means, simulate, width), count = self._functions, self._count
        new = self._by_row.at(lambda positions: simulate(positions, rng)[-count:], draws, width)
        return means and self._by_row.at(lambda positions: means(positions)[-count:], draws, width), new
