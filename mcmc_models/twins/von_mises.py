"""The twin for angles."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from conjcheck.mcmc_models.twins.scalar_priors import Law, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin

VON_MISES = Law(
    ("mean", "kappa"),
    # PyMC refuses kappa = 0, the uniform circle, and no float tells this one from it.
    lambda mean, kappa: pm.VonMises.dist(mean, pt.maximum(kappa, 1e-300)),
    lambda mu, mean, kappa: kappa * pt.cos(mu - mean),
    (-np.pi, np.pi),
    lambda mean, kappa: True,
)


def _wrapped_logp(given: Given, distribution: Tensor, mu: Tensor) -> Tensor:
    (angles,) = given.derive(lambda numbers: (np.angle(np.exp(1j * numbers["y"])),))
    return pm.logp(distribution, angles)


von_mises_von_mises = Twin(
    lambda given: scalar("mu", given, VON_MISES, transforms.circular),
    lambda given, mu: pm.VonMises.dist(mu, given["noise_kappa"]),
    _wrapped_logp,
)
