"""Random draws of an observed variable, given draws of its parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.tensor.random.op import RandomVariable

from conjcheck.mcmc_models.compile.program import function_of, generators_in, plain
from conjcheck.mcmc_models.compile.rewrites import inlined, lowered
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# (the draws of each free variable, the data's values, a generator) -> a draw of one row for each
type RowSampler = Callable[[Sequence[np.ndarray], Sequence[np.ndarray], np.random.Generator], np.ndarray]


class ForwardSampler:
    """Draws the random graph `output`. A call takes the values of `inputs` and then of `data`, and a generator."""

    def __init__(self, inputs: list[Tensor], data: Sequence[Tensor], output: Tensor) -> None:
        self._generators = generators_in([output])
        self._function = function_of(inputs, [*data, *self._generators], [output])

    def __call__(self, arguments: Sequence[Any], rng: np.random.Generator) -> np.ndarray:
        with np.errstate(all="ignore"):
            (draw,) = self._function(*arguments, *rng.spawn(len(self._generators)))
            return np.asarray(draw, dtype=float)


@with_our_settings
def first_row(model: pm.Model, data: Sequence[Tensor], *, has_rows: bool) -> RowSampler:
    """Returns a sampler of the first row of the model's observed variable, or of all of it unless it `has_rows`."""
    one_draw = [plain(rv).type() for rv in model.free_RVs]
    many_draws = [pt.tensor(dtype=value.dtype, shape=(None, *value.type.shape)) for value in one_draw]
    given = {rv: rv.type.filter_variable(value) for rv, value in zip(model.free_RVs, one_draw, strict=True)}
    (observed,) = graph_replace([model.observed_RVs[0]], given, strict=False)
    (y,) = inlined(lowered([plain(observed)]))

    rows = _first_row_for_all_draws(y, dict(zip(one_draw, many_draws, strict=True)))
    if rows is not None:
        all_at_once = ForwardSampler(many_draws, data, rows)
        return lambda draws, values, rng: all_at_once([*draws, *values], rng)

    # Vectorising any other graph could give every draw the same noise.
    one_row = ForwardSampler(one_draw, data, y[0] if has_rows else y)

    def one_by_one(draws: Sequence[np.ndarray], values: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return np.array([one_row([*draw, *values], rng) for draw in zip(*draws, strict=True)])

    return one_by_one


def _first_row_for_all_draws(y: Tensor, batched: dict[Tensor, Tensor]) -> Tensor | None:
    """Returns a graph that draws y's first row for all parameter draws in one call.

    `batched` maps each free variable to its like with a leading axis of draws. Returns None unless y comes straight
    from a distribution that is known to broadcast.
    """
    node = y.owner
    op = node.op
    if not isinstance(op, RandomVariable) or isinstance(op, CustomDistRV):
        return None
    parameters = list(op.dist_params(node))
    if generators_in([*parameters, op.size_param(node)]) or op.batch_ndim(node) > 1:
        return None
    if op.batch_ndim(node):
        for k, core_ndim in enumerate(op.ndims_params):
            if parameters[k].ndim > core_ndim:
                parameters[k] = parameters[k][0]
    draw_count = next(iter(batched.values())).shape[0]
    return op.make_node(op.rng_param(node), pt.stack([draw_count]), *vectorize_graph(parameters, batched)).outputs[-1]
