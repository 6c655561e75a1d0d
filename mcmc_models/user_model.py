"""Turns any PyMC model into a target for the samplers, by compiling its log density with its data as inputs."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from conjcheck.mcmc_models.compile.cache import our_cache
from conjcheck.mcmc_models.compile.forward import first_row
from conjcheck.mcmc_models.compile.program import Program, plain
from conjcheck.mcmc_models.errors import Unsupported
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.target import Draws, Predict
from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# PyMC adds this to a variable's name for the part of it that is missing from the data.
_IMPUTED = "_unobserved"
# The most numbers, draws times data, that are simulated at once.
_BATCH_SIZE = 10_000_000


def _require_supported(model: object, discrete: bool) -> None:
    if not isinstance(model, pm.Model) or not model.free_RVs:
        raise Unsupported(f"expected a PyMC model with free variables, not {model!r}")
    for rv in model.free_RVs:
        if rv.dtype == "float64" or (discrete and "int" in rv.dtype):
            continue
        if rv.dtype.startswith("float"):
            raise Unsupported(
                f"{rv.name} is {rv.dtype}, whose rounding would hide faults or be taken for one. "
                'Build the model with pytensor.config.floatX = "float64"'
            )
        if rv.name.endswith(_IMPUTED):
            raise Unsupported(
                f"the model imputes missing values of {rv.name.removesuffix(_IMPUTED)}, which are discrete and so "
                "cannot be sampled here. Build it on the complete rows"
            )
        raise Unsupported(f"the model's parameters must be continuous, and {rv.name} is not")


@lru_cache(maxsize=2)
def _program(
    model: pm.Model, data: tuple[Tensor, ...], shapes: tuple[tuple[int, ...], ...], structure: object
) -> Program:
    """Compiles the model. A model whose `pm.Data` alone has changed is not compiled again.

    `structure` is only part of the cache's key, so that a model which has been edited is compiled again.
    """
    return Program(model, data, shapes)


def _predictor(program: Program, data_values: list[np.ndarray], y: np.ndarray) -> Predict | None:
    """A function that simulates the model's first row. None unless its one observed variable holds `y`."""
    model = program.model
    if len(model.observed_RVs) != 1:
        return None
    observed = plain(model.rvs_to_values[model.observed_RVs[0]]).eval(mode="FAST_COMPILE")
    if y.shape not in (observed.shape, (1, *observed.shape)) or not np.allclose(observed, y, rtol=1e-12, atol=0):
        return None

    @cache
    def compile_simulator() -> Callable[..., np.ndarray]:
        return first_row(model, program.data, has_rows=y.shape == observed.shape)

    def predict(draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        simulate = compile_simulator()
        parameters = [draws[rv.name] for rv in model.free_RVs]
        draw_count = len(parameters[0])
        batch_count = min(draw_count, 1 + draw_count * y.size // _BATCH_SIZE)
        predictions = []
        for batch in np.array_split(np.arange(draw_count), batch_count):
            predictions.append(simulate([values[batch] for values in parameters], data_values, rng))
        return np.concatenate(predictions)

    return predict


@with_our_settings
def model_target(
    model: pm.Model, y: np.ndarray | None = None, *, climb: bool = True, discrete: bool = False
) -> ModelTarget:
    """The target of a PyMC model. It predicts the model's first row, if its one observed variable holds `y`.

    Without `climb`, chains start as PyMC's do: around the model's initial point, and not around a mode.
    `discrete` allows such variables, which only PyMC's own step methods can sample.
    """
    _require_supported(model, discrete)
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

    predict = None if y is None else _predictor(program, data_values, y)
    start = np.concatenate([value.ravel() for value in initial_values])
    return ModelTarget(program, data_values, True, predict, start=start, climb=climb)
