"""Coordinates on the real line in which a variable's density is easy to integrate. Mostly they are PyMC's own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.transforms import CircularTransform, IntervalTransform
from pymc.pytensorf import find_rng_nodes
from pytensor.tensor.random.op import RandomVariable
from pytensor.xtensor.type import XTensorVariable

from conjcheck.mcmc_models.compile.tape.interpreter import Interpreter
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.tracing import Tracer
from conjcheck.mcmc_models.compile.tape.views import View, whole

type Tensor = Any

MOST_PARAMETERS = 100_000


class Chart(NamedTuple):
    """A variable's value as a graph of its coordinates, and the way back."""

    value: Tensor
    log_jacobian: Tensor
    inverse: Callable[[Tensor], Tensor]
    # Whether the coordinates mean what PyMC's own value variable does.
    is_pymcs: bool = False


class Variable(NamedTuple):
    """A free variable. `free` stands for its coordinates in PyTensor's graph, and `node` on the tape."""

    rv: Tensor
    free: Tensor
    node: Node
    shape: tuple[int, ...]
    chart: Chart

    @property
    def span(self) -> slice:
        return self.node.data

    @property
    def is_discrete(self) -> bool:
        return not self.rv.type.dtype.startswith("float")


class Coordinates:
    """A model's free variables laid end to end. `trace` reads any graph of them as a function of that vector."""

    def __init__(self, model: pm.Model) -> None:
        self.model, self.trace, self.size = model, Tracer(), 0
        self.variables: dict[str, Variable] = {}
        trace, starts = self.trace, []
        initial = _initial_point(model)
        if (count := sum(each.size for each in initial)) > MOST_PARAMETERS:
            raise Untraceable(f"it has {count:,} parameters, and the limit is {MOST_PARAMETERS:,}")
        for rv in model.observed_RVs:
            trace.known[rv] = trace(model.rvs_to_values[rv])
        for rv, start in zip(model.free_RVs, initial, strict=True):
            if _is_ragged(rv, trace):
                raise Untraceable(f"the shape of {rv.name} depends on the value of another variable")
            free = model.rvs_to_values[rv].type()
            node = Node("input", start.size, (), slice(self.size, self.size + start.size), finite=True)
            trace.known[free] = whole(node, start.shape)
            chart = _chart(rv, model.rvs_to_transforms[rv], free, trace)
            trace.known[rv] = trace(chart.value)
            self.variables[rv.name] = Variable(rv, free, node, start.shape, chart)
            starts.append(np.where(np.isfinite(start) & chart.is_pymcs, start, 0).ravel())
            self.size += start.size
        self.start = np.concatenate([[], *starts])

    def given(self, position: Array) -> list[Array]:
        """The value of each variable's `free`."""
        variables = self.variables.values()
        return [position[each.span].reshape(each.shape).astype(each.free.type.dtype) for each in variables]


def _is_ragged(rv: Tensor, trace: Tracer) -> bool:
    if not isinstance(rv.owner.op, RandomVariable):
        return False
    size, *parameters = map(trace, rv.owner.inputs[1:])
    if size is None and any(isinstance(each, Ragged) for each in parameters):
        return None in rv.type.shape
    return isinstance(size, View | Ragged)


def _initial_point(model: pm.Model) -> Sequence[Array]:
    """PyMC's own. `Model.initial_point` would take longer to compile it than a small model takes to solve."""
    graphs = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    generators = find_rng_nodes(graphs)
    found = Interpreter(generators, graphs, draws=True).values(np.random.default_rng(0).spawn(len(generators)))
    return [np.asarray(each, dtype=float) for each in found]


def _chart(rv: Tensor, transform: Any, free: Tensor, trace: Tracer) -> Chart:
    shape, parameters = trace(free).shape, rv.owner.inputs
    if transform is None:
        return Chart(free, pt.zeros(()), lambda value: value, True)
    if isinstance(free, XTensorVariable):
        # `pymc.dims` has transforms of its own.
        if transform.name == "circular":
            return _circular(free.values)
        if transform.name == "zerosum":
            return _zero_sum(free.values, shape, tuple(map(free.dims.index, transform.dims)))
    if isinstance(transform, CircularTransform):
        return _circular(free)
    if isinstance(transform, transforms.ZeroSumTransform):
        return _zero_sum(free, shape, transform.zerosum_axes)
    if isinstance(transform, transforms.CholeskyCovPacked) and len(shape) == 1:
        return _packed_cholesky(free, shape[0])
    if isinstance(transform, transforms.CholeskyCorrTransform):
        return _correlation_factor(free, shape)
    if isinstance(transform, IntervalTransform):
        ends = [pt.as_tensor(end) for end in transform.get_a_and_b(parameters)[:2]]
        if all(isinstance(found := trace(end), View) or np.isfinite(found).all() for end in ends):
            return _between(ends[0], ends[1], free)
    value, log_jacobian = transform.backward(free, *parameters), transform.log_jac_det(free, *parameters)
    return Chart(value, log_jacobian, lambda value: transform.forward(value, *parameters), True)


def _plain(value: Tensor) -> Tensor:
    return value.values if isinstance(value, XTensorVariable) else value


def _between(low: Any, high: Any, free: Tensor) -> Chart:
    width = pt.cast(high, "float64") - low
    log_jacobian = pt.log(width) - pt.softplus(free) - pt.softplus(-free)
    return Chart(low + width * pt.sigmoid(free), log_jacobian, lambda x: pt.log(x - low) - pt.log(high - x), True)


def _circular(free: Tensor) -> Chart:
    value, log_jacobian, inverse, _ = _between(-np.pi, np.pi, free)
    return Chart(value, log_jacobian, lambda x: inverse((_plain(x) + np.pi) % (2 * np.pi) - np.pi))


def _zero_sum(free: Tensor, shape: tuple[int, ...], axes: tuple[int, ...]) -> Chart:
    """Differences of neighbours. In PyMC's coordinates each effect depends on all, and no sparsity would be left."""
    log_volume, size = 0.0, int(np.prod(shape))
    for axis in axes:
        edge = pt.zeros_like(free.sum(axis, keepdims=True))
        free = pt.diff(pt.concatenate([edge, free, edge], axis=axis), axis=axis)
        log_volume += 0.5 * np.log(shape[axis] + 1) * size / max(shape[axis], 1)

    def inverse(value: Tensor) -> Tensor:
        value = _plain(value)
        for axis in axes:
            value = value.cumsum(axis)
        return value[tuple(map(slice, shape))]

    return Chart(free, pt.as_tensor(np.float64(log_volume)), inverse)


def _correlation_factor(free: Tensor, shape: tuple[int, ...]) -> Chart:
    """Atanh partial correlations (Lewandowski, Kurowicka and Joe, 2009). In PyMC's coordinates the tails are heavy."""
    n = int(np.sqrt(2 * shape[-1])) + 1
    row, column = np.tril_indices(n, -1)
    log_sech = np.log(2) - free - pt.softplus(-2 * free)
    log_left = log_sech @ ((row[:, None] == row) & (column[:, None] < column)).astype(float)
    diagonal = pt.exp(log_sech @ (row[:, None] == np.arange(n)).astype(float))
    place = np.zeros((n, n), dtype=int)
    place[row, column], place[np.diag_indices(n)] = 1 + np.arange(row.size), 1 + row.size + np.arange(n)
    entries = pt.concatenate([pt.zeros((*shape[:-1], 1)), pt.exp(log_left) * pt.tanh(free), diagonal], axis=-1)

    def inverse(value: Tensor) -> Tensor:
        rest = pt.sqrt(value**2 @ np.tri(n, k=-1))
        return pt.arcsinh(value[..., row, column] / rest[..., row, column])

    return Chart(entries[..., place], log_left + 2 * log_sech, inverse)


def _packed_cholesky(free: Tensor, size: int) -> Chart:
    """Log sds and atanh partial correlations. In PyMC's coordinates the posterior is a funnel."""
    entries, log_jacobian = [], pt.zeros(())
    for i in range(int(np.sqrt(2 * size))):
        first = i * (i + 1) // 2
        log_left = free[first + i]
        for j in range(i):
            angle = free[first + j]
            log_sech = np.log(2) - angle - pt.softplus(-2 * angle)
            entries.append(pt.exp(log_left) * pt.tanh(angle))
            log_jacobian += log_left + log_sech
            log_left += log_sech
        entries.append(pt.exp(log_left))
        log_jacobian += free[first + i]

    def inverse(value: Tensor) -> Tensor:
        row, column = np.tril_indices(int(np.sqrt(2 * size)))
        is_diagonal = row == column
        # The length of the rest of each entry's row; for a diagonal entry, of all of it.
        counted = (row[:, None] == row) & ((column[:, None] < column) | is_diagonal[:, None])
        length = pt.sqrt(pt.dot(counted.astype(float), value**2))
        return pt.switch(is_diagonal, pt.log(length), pt.arcsinh(value / length))

    return Chart(pt.stack(entries), log_jacobian, inverse)
