"""Anyone's PyMC model, as a target."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorType

from conjcheck.mcmc_models.compile.program import Forward, Program
from conjcheck.mcmc_models.target import Draws, Target
from conjcheck.mcmc_models.tensors import Tensor


def _holds(observations: Tensor, y: np.ndarray) -> bool:
    values = observations.eval(mode="FAST_COMPILE")
    return values.shape == y.shape and np.allclose(values, y, rtol=1e-12, atol=0)


def model_target(model: pm.Model, y: np.ndarray | None) -> Target:
    """Anyone's model. It predicts its own first row, if its one observed variable holds `y`."""
    graph = ancestors([*model.basic_RVs, *model.deterministics, *model.potentials, *model.rvs_to_values.values()])
    data = [node for node in graph if isinstance(node, SharedVariable) and isinstance(node.type, TensorType)]
    values = [shared.get_value() for shared in data]
    start = model.initial_point(random_seed=0)
    program = Program(model, data, [start[value.name].shape for value in model.value_vars])
    observed = model.observed_RVs
    if len(observed) != 1 or y is None or not _holds(model.rvs_to_values[observed[0]], y):
        return Target(program, values, True, None)

    def predict(draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        single = {rv: rv.type() for rv in model.free_RVs}
        batched = {value: TensorType(value.dtype, (None, *value.type.shape))() for value in single.values()}
        first_row = vectorize_graph(graph_replace(observed[0], single, strict=False), batched)[:, 0]
        forward = Forward(list(batched.values()), data, first_row)
        columns = [draws[rv.name] for rv in single]
        blocks = np.array_split(np.arange(len(columns[0])), 1 + len(columns[0]) * len(y) // 10_000_000)
        return np.concatenate([forward([*(column[block] for column in columns), *values], rng) for block in blocks])

    return Target(program, values, True, predict)
