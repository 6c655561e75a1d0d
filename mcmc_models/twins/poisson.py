"""Twins for counts of events, each over some exposure."""

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, INVERSE_GAMMA, kernel_prior, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin


def _counts(given: Given, rate: Tensor) -> Tensor:
    # Under a vague prior the rate underflows to zero, where the gradient of an empty row would be 0/0.
    return pm.Poisson.dist(pt.maximum(rate * given["exposure"], 1e-300))


def _inverse_gamma_rate(given: Given) -> Tensor:
    """Declares the rate as inverse gamma, or as the generalised inverse Gaussian that an earlier batch has made it."""
    is_generalised = given.choose(lambda numbers: "p" in numbers)
    if not is_generalised:
        return scalar("rate", given, INVERSE_GAMMA)
    given.normalised = False
    p = given["p"]
    a = given["a"]
    b = given["b"]
    return kernel_prior("rate", transforms.log, lambda rate: (p - 1) * pt.log(rate) - (a * rate + b / rate) / 2)


gamma_poisson = Twin(prior=lambda given: scalar("rate", given, GAMMA), likelihood=_counts)
inverse_gamma_poisson = Twin(prior=_inverse_gamma_rate, likelihood=_counts)
