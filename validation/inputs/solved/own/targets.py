"""The target of a user's own model."""

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.mcmc_models.function_target import FunctionTarget
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.target import Target
from conjcheck.mcmc_models.tensors import Unsupported
from conjcheck.mcmc_models.user_model import model_target


def their_target(
    model: object, y: np.ndarray | None = None, *, climb: bool = True, discrete: bool = False
) -> ModelTarget:
    try:
        return model_target(model, y, climb=climb, discrete=discrete)
    except Unsupported as refusal:
        raise InputError(str(refusal)) from None


def as_written(model: object) -> Target:
    """The model as its author would sample it."""
    if not isinstance(model, LogDensity):
        return their_target(model, climb=False, discrete=True)
    shapes = {variable.name: variable.shape for variable in model.variables}
    return FunctionTarget(shapes, model.lenient, model.gradient and model.lenient_gradient, model.function)
