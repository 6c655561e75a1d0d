"""Random draws of an observed variable, given its parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.tensor.random.op import RandomVariable

from conjcheck.mcmc_models.compile.program import function_of, generators_in, inlined, lowered, plain
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings


class Forward:
    """Random draws of `output`, given `inputs` and `data`."""

    def __init__(self, inputs: list[Tensor], data: Sequence[Tensor], output: Tensor) -> None:
        self._generators = generators_in([output])
        self._function = function_of(inputs, [*data, *self._generators], [output])

    def __call__(self, arguments: Sequence[Any], rng: np.random.Generator) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(self._function(*arguments, *rng.spawn(len(self._generators)))[0], dtype=float)


def _first_row_of_each(y: Tensor, single: list[Tensor], batched: list[Tensor]) -> Tensor | None:
    """One call for all parameter draws, where y comes straight from a distribution known to broadcast."""
    node = y.owner
    if not isinstance(node.op, RandomVariable) or isinstance(node.op, CustomDistRV):
        return None
    params, size = node.op.dist_params(node), node.op.size_param(node)
    if generators_in([*params, size]) or node.op.batch_ndim(node) > 1:
        return None
    if node.op.batch_ndim(node):
        params = [
            param[0] if param.ndim > core else param for param, core in zip(params, node.op.ndims_params, strict=True)
        ]
    params = vectorize_graph(list(params), dict(zip(single, batched, strict=True)))
    return node.op.make_node(node.op.rng_param(node), pt.stack([batched[0].shape[0]]), *params).outputs[-1]


@with_our_settings
def first_row(model: pm.Model, data: Sequence[Tensor], *, has_rows: bool) -> Callable[..., np.ndarray]:
    """(draws of each free variable, the data's values, a generator) -> the observed variable's first row, for each."""
    single = [plain(rv).type() for rv in model.free_RVs]
    given = {rv: rv.type.filter_variable(value) for rv, value in zip(model.free_RVs, single, strict=True)}
    (y,) = inlined(lowered(graph_replace([model.observed_RVs[0]], given, strict=False)))
    batched = [pt.tensor(dtype=value.dtype, shape=(None, *value.type.shape)) for value in single]
    if (rows := _first_row_of_each(y, single, batched)) is not None:
        at_once = Forward(batched, data, rows)
        return lambda columns, values, rng: at_once([*columns, *values], rng)
    # Vectorising any other graph could give every draw the same noise.
    one = Forward(single, data, y[0] if has_rows else y)
    return lambda columns, values, rng: np.array([one([*draw, *values], rng) for draw in zip(*columns, strict=True)])
