"""Turns any PyMC model into a target for the samplers, by compiling its log density with its data as inputs."""

from functools import lru_cache

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from conjcheck.mcmc_models.compile.cache import our_cache
from conjcheck.mcmc_models.compile.program import Program
from conjcheck.mcmc_models.errors import Unsupported
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings


def _require_supported(model: object) -> None:
    if not isinstance(model, pm.Model) or not model.free_RVs:
        raise Unsupported(f"expected a PyMC model with free variables, not {model!r}")
    for rv in model.free_RVs:
        if rv.dtype == "float64" or "int" in rv.dtype:
            continue
        if rv.dtype.startswith("float"):
            raise Unsupported(
                f"{rv.name} is {rv.dtype}, whose rounding would hide faults or be taken for one. "
                'Build the model with pytensor.config.floatX = "float64"'
            )
        raise Unsupported(f"the model's parameters must be floats or whole numbers, and {rv.name} is neither")


@lru_cache(maxsize=2)
def _program(
    model: pm.Model, data: tuple[Tensor, ...], shapes: tuple[tuple[int, ...], ...], structure: object
) -> Program:
    """Compiles the model. A model whose `pm.Data` alone has changed is not compiled again.

    `structure` is only part of the cache's key, so that a model which has been edited is compiled again.
    """
    return Program(model, data, shapes)


@with_our_settings
def model_target(model: pm.Model) -> ModelTarget:
    """The target of a PyMC model. Its chains start as PyMC's do: around its initial point, and not around a mode."""
    _require_supported(model)
    terms = (*model.basic_RVs, *model.deterministics, *model.potentials)
    graph = ancestors([*terms, *model.rvs_to_values.values()])
    data = tuple(node for node in graph if isinstance(node, SharedVariable) and not isinstance(node.type, RandomType))
    data_values = [shared.get_value() for shared in data]

    with our_cache():
        initial_point = model.initial_point(random_seed=0)
    initial_values = [np.asarray(initial_point[value.name], dtype=float) for value in model.value_vars]
    shapes = tuple(value.shape for value in initial_values)

    transform_ids = tuple(map(id, model.rvs_to_transforms.values()))
    program = _program(model, data, shapes, (terms, transform_ids, model.check_bounds))
    if program.is_random:
        raise Unsupported("the model's density is random, as with a Minibatch or a Simulator")

    start = np.concatenate([value.ravel() for value in initial_values])
    return ModelTarget(program, data_values, True, None, start=start, climb=False)
