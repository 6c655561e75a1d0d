"""Twins with a normal prior on a vector: a multivariate mean, or regression weights.

Each vector is sampled in a frame (a centre, axes, and their inverse) that comes from a least-squares fit.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import solve_triangular

from conjcheck.mcmc_models.geometry.transforms import Framed, ScaledLog
from conjcheck.mcmc_models.twins.frames import LeastSquaresFit, least_squares, precision_root, prior_target
from conjcheck.mcmc_models.twins.scalar_priors import INVERSE_GAMMA, conjugate, kernel_prior
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin


def _frame(centre: np.ndarray, precision_factor: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns the arguments of `Framed` that whiten a normal with this upper triangular factor of its precision."""
    return centre, solve_triangular(precision_factor, np.eye(len(precision_factor))), precision_factor


# The prior.


def _is_proper(numbers: Numbers) -> bool:
    root = precision_root(numbers)
    norms = np.linalg.norm(root, axis=0)
    return bool(norms.all() and np.linalg.matrix_rank(root / norms) == len(root))


def _prior_cholesky(numbers: Numbers) -> np.ndarray:
    """Returns the lower Cholesky factor of the prior's covariance, without forming that covariance."""
    factor = np.linalg.qr(np.linalg.inv(precision_root(numbers)).T, mode="r").T
    return factor * np.sign(np.diag(factor))


def _normal_vector(name: str, given: Given, transform: Framed, sd: Any = 1.0) -> Tensor:
    """Declares a vector under the normal prior, which may be improper, with its spread multiplied by `sd`."""
    mean = given["mean"]
    if given.choose(_is_proper):
        return pm.MvNormal(name, mean, chol=sd * given.derive_one(_prior_cholesky), transform=transform)
    given.normalised = False
    root = given.derive_one(precision_root)
    target = given.derive_one(prior_target)

    def kernel(vector: Tensor) -> Tensor:
        standardised = ((root * vector).sum(axis=1) - target) / sd
        return -(standardised**2).sum() / 2 - mean.shape[0] * pt.log(sd)

    return kernel_prior(name, transform, kernel, shape=mean.shape)


# A multivariate mean.


def _noise_cholesky(numbers: Numbers) -> np.ndarray:
    return np.linalg.cholesky(numbers["noise_cov"])


def _frame_of_mean(numbers: Numbers) -> tuple[np.ndarray, ...]:
    """The rows count as one observation of their average."""
    row_count = numbers["count"].sum()
    design = np.sqrt(row_count) * np.linalg.inv(_noise_cholesky(numbers))
    responses = design @ (numbers["count"] @ numbers["y"]) / max(row_count, 1)
    fit = least_squares(numbers, design, responses)
    return _frame(fit.coefficients, fit.precision_factor)


mvnormal_mvnormal = Twin(
    prior=lambda given: _normal_vector("mu", given, Framed(*given.derive(_frame_of_mean))),
    likelihood=lambda given, mu: pm.MvNormal.dist(mu, chol=given.derive_one(_noise_cholesky)),
)


# Regression.


def _design(numbers: Numbers) -> np.ndarray:
    """Returns the design matrix: any intercept, and then the basis functions of each predictor."""
    columns = [np.ones(len(numbers["x"]))] if numbers["intercept"] else []
    for x in numbers["x"].T:
        columns += _basis_functions(numbers, x)
    return np.column_stack(columns)


def _basis_functions(numbers: Numbers, x: np.ndarray) -> list[np.ndarray]:
    if numbers["basis"] == "polynomial":
        return [x**power for power in range(1, numbers["degree"] + 1)]
    distances = [(x - centre) / numbers["width"] for centre in numbers["centres"]]
    if numbers["basis"] == "gaussian":
        return [np.exp(-z * z / 2) for z in distances]
    return [(1 + np.tanh(z / 2)) / 2 for z in distances]  # sigmoids


def _regression_fit(numbers: Numbers) -> LeastSquaresFit:
    row_scales = np.sqrt(numbers["count"]) / numbers.get("noise_sd", 1)
    return least_squares(numbers, _design(numbers) * row_scales[:, None], numbers["y"] * row_scales)


def _frame_of_weights(numbers: Numbers) -> tuple[np.ndarray, ...]:
    fit = _regression_fit(numbers)
    return _frame(fit.coefficients, fit.precision_factor)


def _log_variance_and_frame(numbers: Numbers) -> tuple[np.ndarray, ...]:
    fit = _regression_fit(numbers)
    variance = (fit.residual_squares + 2 * numbers["scale"]) / (numbers["count"].sum() + 2 * numbers["shape"] + 1)
    return np.log(variance), *_frame(fit.coefficients, fit.precision_factor / np.sqrt(variance))


def _weights_and_variance(given: Given) -> Tensor:
    log_variance, *frame = given.derive(_log_variance_and_frame)
    variance = conjugate("variance", given, INVERSE_GAMMA, ScaledLog(log_variance))
    return _normal_vector("w", given, Framed(*frame), pt.sqrt(variance))


def _responses(given: Given, w: Tensor, sd: Tensor) -> Tensor:
    return pm.Normal.dist((given.derive_one(_design) * w).sum(axis=-1), sd)


linear_regression_known_noise = Twin(
    prior=lambda given: _normal_vector("w", given, Framed(*given.derive(_frame_of_weights))),
    likelihood=lambda given, w: _responses(given, w, given["noise_sd"]),
)
linear_regression = Twin(
    prior=_weights_and_variance,
    likelihood=lambda given, w, variance: _responses(given, w, pt.sqrt(variance)),
)
