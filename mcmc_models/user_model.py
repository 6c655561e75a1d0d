"""Anyone's PyMC model, as a target."""

from collections.abc import Mapping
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
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.target import Draws, Predict
from conjcheck.mcmc_models.tensors import Tensor, Unsupported, with_our_settings

_IMPUTED = "_unobserved"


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
def _program(model: pm.Model, data: tuple[Tensor, ...], shapes: tuple[tuple[int, ...], ...], form: object) -> Program:
    """Kept, so that a model whose `pm.Data` alone has changed is not compiled again."""
    return Program(model, data, shapes)


def _predictor(program: Program, values: list[np.ndarray], y: np.ndarray) -> Predict | None:
    model = program.model
    if len(model.observed_RVs) != 1:
        return None
    seen = plain(model.rvs_to_values[model.observed_RVs[0]]).eval(mode="FAST_COMPILE")
    if y.shape not in (seen.shape, (1, *seen.shape)) or not np.allclose(seen, y, rtol=1e-12, atol=0):
        return None
    forward = cache(lambda: first_row(model, program.data, has_rows=y.shape == seen.shape))

    def predict(draws: Draws, new: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
        columns = [draws[rv.name] for rv in model.free_RVs]
        count = len(columns[0])
        blocks = np.array_split(np.arange(count), min(count, 1 + count * y.size // 10_000_000))
        return np.concatenate([forward()([column[block] for column in columns], values, rng) for block in blocks])

    return predict


@with_our_settings
def model_target(
    model: pm.Model, y: np.ndarray | None = None, *, climb: bool = True, discrete: bool = False
) -> ModelTarget:
    """Anyone's model. It predicts its own first row, if its one observed variable holds `y`.

    Without `climb`, chains start as PyMC's do: around the model's initial point, and not around a mode.
    `discrete` allows such variables, which only PyMC's own step methods can sample.
    """
    _require_supported(model, discrete)
    terms = (*model.basic_RVs, *model.deterministics, *model.potentials)
    graph = ancestors([*terms, *model.rvs_to_values.values()])
    data = tuple(node for node in graph if isinstance(node, SharedVariable) and not isinstance(node.type, RandomType))
    values = [shared.get_value() for shared in data]
    with our_cache():
        point = model.initial_point(random_seed=0)
    pieces = [np.asarray(point[value.name], dtype=float) for value in model.value_vars]
    form = terms, tuple(map(id, model.rvs_to_transforms.values())), model.check_bounds
    program = _program(model, data, tuple(piece.shape for piece in pieces), form)
    if program.is_random:
        raise Unsupported("the model's density is random, as with a Minibatch or a Simulator")
    predict = None if y is None else _predictor(program, values, y)
    return ModelTarget(program, values, True, predict, start=np.concatenate([p.ravel() for p in pieces]), climb=climb)
