"""Twins with a Dirichlet prior."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.geometry.transforms import LogRatios
from conjcheck.mcmc_models.twins.scalar_priors import kernel_prior
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin


def _layout(numbers: Numbers) -> tuple[np.ndarray, ...]:
    y, count, alpha = numbers["y"], numbers["count"], numbers["alpha"]
    seen = count @ y if y.ndim == 2 else np.bincount(y.astype(int), count, len(alpha))
    return LogRatios.layout(seen + alpha)


def _probabilities(given: Given) -> Tensor:
    alpha, transform = given["alpha"], LogRatios(*given.derive(_layout))
    if given.choose(lambda numbers: bool(np.all(numbers["alpha"] > 0))):
        return pm.Dirichlet("p", alpha, default_transform=transform)
    given.normalised = False
    return kernel_prior("p", transform, lambda p: ((alpha - 1) * pt.log(p)).sum(), shape=alpha.shape)


def _counts(given: Given, p: Tensor) -> Tensor:
    (trials,) = given.derive(lambda numbers: (numbers["trials"] if "trials" in numbers else numbers["y"].sum(axis=1),))
    return pm.Multinomial.dist(pt.cast(trials, "int64"), p)


dirichlet_categorical = Twin(
    _probabilities,
    lambda given, p: pm.Categorical.dist(p),
    lambda given, distribution, p: pm.logp(distribution, pt.cast(given["y"], "int64")),
)
dirichlet_multinomial = Twin(_probabilities, _counts)
