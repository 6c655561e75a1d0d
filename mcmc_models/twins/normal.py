"""Twins for normal and lognormal data, with an unknown mean, an unknown spread, or both."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.geometry.transforms import ScaledLog, Shifted
from conjcheck.mcmc_models.twins.frames import moments_with_prior
from conjcheck.mcmc_models.twins.scalar_priors import (
    GAMMA,
    INVERSE_GAMMA,
    ConjugateFamily,
    conjugate,
    kernel_prior,
    scalar,
)
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin

NORMAL = ConjugateFamily(
    keys=("mean", "sd"),
    dist=pm.Normal.dist,
    kernel=lambda mu, mean, sd: -(((mu - mean) / sd) ** 2) / 2,
    bounds=(-np.inf, np.inf),
    is_proper=lambda mean, sd: sd < np.inf,
)


def _centre_and_scale_of_mean(numbers: Numbers) -> tuple[np.ndarray, float]:
    if "sd" in numbers:
        prior_weight = (numbers["noise_sd"] / numbers["sd"]) ** 2
    elif len(numbers["y"]):
        prior_weight = 0.0
    else:
        # With no rows, and a prior of another family, any centre will do.
        prior_weight = 1.0
    moments = moments_with_prior(numbers, numbers["y"], prior_weight)
    return moments.centre, numbers["noise_sd"] / np.sqrt(moments.total_weight)


def _mean_and_spread(
    given: Given, *, name: str, family: ConjugateFamily, power: int, to_normal: Callable = np.asarray
) -> Tensor:
    """Declares the spread, which is the variance to this `power`, and then the mean given the spread.

    `to_normal` maps y to the scale on which it is normal.
    """

    def rough_fit(numbers: Numbers) -> tuple[np.ndarray, float, float]:
        moments = moments_with_prior(numbers, to_normal(numbers["y"]), numbers["kappa"])
        shape, half_prior_scatter = family.parameters_in(numbers)
        variance = (moments.scatter + 2 * half_prior_scatter) / (numbers["count"].sum() + 2 * shape + 1)
        return moments.centre, np.sqrt(variance / moments.total_weight), power * np.log(variance)

    centre, scale, log_spread = given.derive(rough_fit)
    variance = conjugate(name, given, family, ScaledLog(log_spread)) ** power
    transform = Shifted(centre, scale)
    if given.choose(lambda numbers: numbers["kappa"] > 0):
        return pm.Normal("mu", given["mean"], pt.sqrt(variance / given["kappa"]), transform=transform)
    # As kappa goes to zero, only the variance's part of the normal's constant is left.
    given.normalised = False
    return kernel_prior("mu", transform, lambda mu: -pt.log(variance) / 2)


_mean_and_precision = partial(_mean_and_spread, name="precision", family=GAMMA, power=-1)
_mean_and_variance = partial(_mean_and_spread, name="variance", family=INVERSE_GAMMA, power=1)

normal_normal = Twin(
    prior=lambda given: scalar("mu", given, NORMAL, Shifted(*given.derive(_centre_and_scale_of_mean))),
    likelihood=lambda given, mu: pm.Normal.dist(mu, given["noise_sd"]),
)
gamma_normal = Twin(
    prior=lambda given: scalar("precision", given, GAMMA),
    likelihood=lambda given, precision: pm.Normal.dist(given["mu"], tau=precision),
)
inverse_gamma_normal = Twin(
    prior=lambda given: scalar("variance", given, INVERSE_GAMMA),
    likelihood=lambda given, variance: pm.Normal.dist(given["mu"], pt.sqrt(variance)),
)
normal_gamma = Twin(
    prior=_mean_and_precision,
    likelihood=lambda given, mu, precision: pm.Normal.dist(mu, tau=precision),
)
normal_inverse_gamma = Twin(
    prior=_mean_and_variance,
    likelihood=lambda given, mu, variance: pm.Normal.dist(mu, pt.sqrt(variance)),
)
normal_inverse_gamma_lognormal = Twin(
    prior=partial(_mean_and_variance, to_normal=np.log),
    likelihood=lambda given, mu, variance: pm.LogNormal.dist(mu, pt.sqrt(variance)),
)
