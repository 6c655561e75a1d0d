"""A user's PyMC model as a sampler's target. A model that cannot be one is bad input."""

import pymc as pm

from conjcheck.analytic.core.errors import InputError
from conjcheck.mcmc_models.errors import Unsupported
from conjcheck.mcmc_models.model_target import ModelTarget
from conjcheck.mcmc_models.user_model import model_target


def as_written(model: pm.Model) -> ModelTarget:
    """As PyMC would sample it: from around its initial point, and with any discrete variables."""
    try:
        return model_target(model)
    except Unsupported as refusal:
        raise InputError(str(refusal)) from None
