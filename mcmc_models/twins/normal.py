"""Twins for normal and lognormal data."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjcheck.mcmc_models.geometry.transforms import ScaledLog, Shifted
from conjcheck.mcmc_models.twins.frames import about_centre
from conjcheck.mcmc_models.twins.scalar_priors import GAMMA, INVERSE_GAMMA, Law, conjugate, kernel_prior, scalar
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin

NORMAL = Law(
    ("mean", "sd"),
    pm.Normal.dist,
    lambda mu, mean, sd: -(((mu - mean) / sd) ** 2) / 2,
    (-np.inf, np.inf),
    lambda mean, sd: sd < np.inf,
)


def _mean(given: Given) -> Tensor:
    def frame(numbers: Numbers) -> tuple[np.ndarray, float]:
        weight = (numbers["noise_sd"] / numbers["sd"]) ** 2 if "sd" in numbers else float(not len(numbers["y"]))
        centre, rows, _ = about_centre(numbers, numbers["y"], weight)
        return centre, numbers["noise_sd"] / np.sqrt(rows)

    return scalar("mu", given, NORMAL, Shifted(*given.derive(frame)))


def _mean_and_spread(name: str, law: Law, to_normal: Callable = np.asarray) -> Callable[[Given], Tensor]:
    power = 1 if name == "variance" else -1

    def frame(numbers: Numbers) -> tuple[np.ndarray, float, float]:
        centre, rows, squares = about_centre(numbers, to_normal(numbers["y"]), numbers["kappa"])
        variance = (squares + 2 * numbers[law.keys[1]]) / (numbers["count"].sum() + 2 * numbers["shape"] + 1)
        return centre, np.sqrt(variance / rows), power * np.log(variance)

    def prior(given: Given) -> Tensor:
        centre, scale, log_spread = given.derive(frame)
        variance = conjugate(name, given, law, ScaledLog(log_spread)) ** power
        if given.choose(lambda numbers: numbers["kappa"] > 0):
            return pm.Normal("mu", given["mean"], pt.sqrt(variance / given["kappa"]), transform=Shifted(centre, scale))
        given.normalised = False
        return kernel_prior("mu", Shifted(centre, scale), lambda mu: -pt.log(variance) / 2)

    return prior


normal_normal = Twin(_mean, lambda given, mu: pm.Normal.dist(mu, given["noise_sd"]))
gamma_normal = Twin(
    lambda given: scalar("precision", given, GAMMA), lambda given, precision: pm.Normal.dist(given["mu"], tau=precision)
)
inverse_gamma_normal = Twin(
    lambda given: scalar("variance", given, INVERSE_GAMMA),
    lambda given, variance: pm.Normal.dist(given["mu"], pt.sqrt(variance)),
)
normal_gamma = Twin(
    _mean_and_spread("precision", GAMMA), lambda given, mu, precision: pm.Normal.dist(mu, tau=precision)
)
normal_inverse_gamma = Twin(
    _mean_and_spread("variance", INVERSE_GAMMA), lambda given, mu, variance: pm.Normal.dist(mu, pt.sqrt(variance))
)
normal_inverse_gamma_lognormal = Twin(
    _mean_and_spread("variance", INVERSE_GAMMA, np.log),
    lambda given, mu, variance: pm.LogNormal.dist(mu, pt.sqrt(variance)),
)
