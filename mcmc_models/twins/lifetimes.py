"""Twins for lifetimes that may be censored."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, INVERSE_GAMMA, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin


def _censored(log_survival: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Survival is written out: pm.logccdf goes through the CDF, and fails at zero and far out in the tail."""

    def row_logp(given: Given, distribution: Tensor, **params: Tensor) -> Tensor:
        # A censored row's density is unused, but must be finite, or it would spoil the gradient.
        (ended,) = given.derive(lambda numbers: (np.where(numbers["event"], numbers["y"], 1),))
        return pt.switch(given["event"], pm.logp(distribution, ended), log_survival(given, **params))

    return row_logp


gamma_exponential = Twin(
    lambda given: scalar("rate", given, GAMMA),
    lambda given, rate: pm.Exponential.dist(rate),
    _censored(lambda given, rate: -rate * given["y"]),
)
inverse_gamma_exponential = Twin(
    lambda given: scalar("scale", given, INVERSE_GAMMA),
    lambda given, scale: pm.Exponential.dist(scale=scale),
    _censored(lambda given, scale: -given["y"] / scale),
)
inverse_gamma_weibull = Twin(
    lambda given: scalar("theta", given, INVERSE_GAMMA),
    lambda given, theta: pm.Weibull.dist(given["data_shape"], theta ** (1 / given["data_shape"])),
    _censored(lambda given, theta: -(given["y"] ** given["data_shape"]) / theta),
)
