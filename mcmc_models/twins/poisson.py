"""Twins for counts of events."""

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, INVERSE_GAMMA, kernel_prior, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin


def _counts(given: Given, rate: Tensor) -> Tensor:
    # Under a vague prior the rate underflows to zero, where the gradient of an empty row would be 0/0.
    return pm.Poisson.dist(pt.maximum(rate * given["exposure"], 1e-300))


def _inverse_gamma_rate(given: Given) -> Tensor:
    """Inverse gamma, or the generalised inverse Gaussian that an earlier batch has made of it."""
    if not given.choose(lambda numbers: "p" in numbers):
        return scalar("rate", given, INVERSE_GAMMA)
    given.normalised = False
    p, a, b = given["p"], given["a"], given["b"]
    return kernel_prior("rate", transforms.log, lambda x: (p - 1) * pt.log(x) - (a * x + b / x) / 2)


gamma_poisson = Twin(lambda given: scalar("rate", given, GAMMA), _counts)
inverse_gamma_poisson = Twin(_inverse_gamma_rate, _counts)
