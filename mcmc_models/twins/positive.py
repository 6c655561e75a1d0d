"""Twins for gamma, inverse gamma and Pareto data."""

import pymc as pm

from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, scalar
from conjcheck.mcmc_models.twins.twin import Twin

gamma_gamma = Twin(
    lambda given: scalar("rate", given, GAMMA), lambda given, rate: pm.Gamma.dist(given["data_shape"], rate)
)
gamma_inverse_gamma = Twin(
    lambda given: scalar("scale", given, GAMMA), lambda given, scale: pm.InverseGamma.dist(given["data_shape"], scale)
)
gamma_pareto = Twin(
    lambda given: scalar("index", given, GAMMA), lambda given, index: pm.Pareto.dist(index, given["minimum"])
)
