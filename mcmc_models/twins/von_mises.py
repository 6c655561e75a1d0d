"""The twin for von Mises angles with a known concentration, whose mean direction has a von Mises prior."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from conjcheck.mcmc_models.twins.scalar_priors import ConjugateFamily, scalar
from conjcheck.mcmc_models.twins.twin import Given, Tensor, Twin

VON_MISES = ConjugateFamily(
    keys=("mean", "kappa"),
    # PyMC refuses kappa = 0, the uniform circle, and no float tells this one from it.
    dist=lambda mean, kappa: pm.VonMises.dist(mean, pt.maximum(kappa, 1e-300)),
    kernel=lambda mu, mean, kappa: kappa * pt.cos(mu - mean),
    bounds=(-np.pi, np.pi),
    is_proper=lambda mean, kappa: True,
)


def _wrapped_logp(given: Given, distribution: Tensor, mu: Tensor) -> Tensor:
    """Wraps each angle to between −π and π, outside which PyMC gives no density."""
    angles = given.derive_one(lambda numbers: np.angle(np.exp(1j * numbers["y"])))
    return pm.logp(distribution, angles)


von_mises_von_mises = Twin(
    prior=lambda given: scalar("mu", given, VON_MISES, transforms.circular),
    likelihood=lambda given, mu: pm.VonMises.dist(mu, given["noise_kappa"]),
    row_logp=_wrapped_logp,
)
