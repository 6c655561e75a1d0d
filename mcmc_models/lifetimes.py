"""Twins for lifetimes that may be censored."""

import pymc as pm

from mcmc_models.scalar_priors import GAMMA, INVERSE_GAMMA, scalar
from mcmc_models.twin import Twin, censored_logp

gamma_exponential = Twin(
    lambda given: scalar("rate", given, GAMMA), lambda given, rate: pm.Exponential.dist(rate), censored_logp
)
inverse_gamma_exponential = Twin(
    lambda given: scalar("scale", given, INVERSE_GAMMA),
    lambda given, scale: pm.Exponential.dist(scale=scale),
    censored_logp,
)
inverse_gamma_weibull = Twin(
    lambda given: scalar("theta", given, INVERSE_GAMMA),
    lambda given, theta: pm.Weibull.dist(given["data_shape"], theta ** (1 / given["data_shape"])),
    censored_logp,
)
