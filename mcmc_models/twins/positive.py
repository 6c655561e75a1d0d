"""Twins for gamma, inverse gamma and Pareto data, each with one known parameter and a gamma prior on the other."""

import pymc as pm

from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, scalar
from conjcheck.mcmc_models.twins.twin import Twin

gamma_gamma = Twin(
    prior=lambda given: scalar("rate", given, GAMMA),
    likelihood=lambda given, rate: pm.Gamma.dist(given["data_shape"], rate),
)
gamma_inverse_gamma = Twin(
    prior=lambda given: scalar("scale", given, GAMMA),
    likelihood=lambda given, scale: pm.InverseGamma.dist(given["data_shape"], scale),
)
gamma_pareto = Twin(
    prior=lambda given: scalar("index", given, GAMMA),
    likelihood=lambda given, index: pm.Pareto.dist(index, given["minimum"]),
)
