"""Twins for lifetimes that may be censored. A row's `event` says whether its lifetime was seen to end."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, INVERSE_GAMMA, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin


def _censored(log_survival: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Returns a `row_logp` that gives the log density of a lifetime that ended, and else its `log_survival`.

    Survival is written out, since pm.logccdf goes through the CDF, and fails at zero and far out in the tail.
    """

    def row_logp(given: Given, distribution: Tensor, **parameters: Tensor) -> Tensor:
        # A censored row's density is unused, but must be finite, or it would spoil the gradient.
        ended = given.derive_one(lambda numbers: np.where(numbers["event"], numbers["y"], 1))
        return pt.switch(given["event"], pm.logp(distribution, ended), log_survival(given, **parameters))

    return row_logp


gamma_exponential = Twin(
    prior=lambda given: scalar("rate", given, GAMMA),
    likelihood=lambda given, rate: pm.Exponential.dist(rate),
    row_logp=_censored(lambda given, rate: -rate * given["y"]),
)
inverse_gamma_exponential = Twin(
    prior=lambda given: scalar("scale", given, INVERSE_GAMMA),
    likelihood=lambda given, scale: pm.Exponential.dist(scale=scale),
    row_logp=_censored(lambda given, scale: -given["y"] / scale),
)
# theta is the Weibull's scale to the power of its shape.
inverse_gamma_weibull = Twin(
    prior=lambda given: scalar("theta", given, INVERSE_GAMMA),
    likelihood=lambda given, theta: pm.Weibull.dist(given["data_shape"], theta ** (1 / given["data_shape"])),
    row_logp=_censored(lambda given, theta: -(given["y"] ** given["data_shape"]) / theta),
)
