"""Twins with a Dirichlet prior on the probabilities of categories."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.geometry.transforms import LogRatios
from conjcheck.mcmc_models.twins.scalar_priors import kernel_prior
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin


def _transform_arguments(numbers: Numbers) -> tuple[np.ndarray, ...]:
    """Weighs each category by its prior and observed counts. A row of y holds counts, or one category's number."""
    y = numbers["y"]
    alpha = numbers["alpha"]
    observed = numbers["count"] @ y if y.ndim == 2 else np.bincount(y.astype(int), numbers["count"], len(alpha))
    return LogRatios.arguments_for(observed + alpha)


def _probabilities(given: Given) -> Tensor:
    alpha = given["alpha"]
    transform = LogRatios(*given.derive(_transform_arguments))
    is_proper = given.choose(lambda numbers: bool(np.all(numbers["alpha"] > 0)))
    if is_proper:
        return pm.Dirichlet("p", alpha, default_transform=transform)
    given.normalised = False
    return kernel_prior("p", transform, lambda p: ((alpha - 1) * pt.log(p)).sum(), shape=alpha.shape)


def _trials(numbers: Numbers) -> np.ndarray:
    """A row that is to be predicted states its trials, and an observed row shows them."""
    return numbers["trials"] if "trials" in numbers else numbers["y"].sum(axis=1)


dirichlet_categorical = Twin(
    prior=_probabilities,
    likelihood=lambda given, p: pm.Categorical.dist(p),
    row_logp=lambda given, distribution, p: pm.logp(distribution, pt.cast(given["y"], "int64")),
)
dirichlet_multinomial = Twin(
    prior=_probabilities,
    likelihood=lambda given, p: pm.Multinomial.dist(pt.cast(given.derive_one(_trials), "int64"), p),
)
