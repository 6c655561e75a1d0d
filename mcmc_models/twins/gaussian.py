"""Twins with a normal prior on a vector: a multivariate mean, or regression weights."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import solve_triangular

from conjcheck.mcmc_models.geometry.transforms import Framed, ScaledLog
from conjcheck.mcmc_models.twins.frames import least_squares, precision_root, prior_target
from conjcheck.mcmc_models.twins.scalar_priors import INVERSE_GAMMA, conjugate, kernel_prior
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin


def _frame(centre: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, ...]:
    return centre, solve_triangular(factor, np.eye(len(factor))), factor


def _has_full_rank(numbers: Numbers) -> bool:
    root = precision_root(numbers)
    norms = np.linalg.norm(root, axis=0)
    return bool(norms.all() and np.linalg.matrix_rank(root / norms) == len(root))


def _cov_factor(numbers: Numbers) -> tuple[np.ndarray]:
    factor = np.linalg.qr(np.linalg.inv(precision_root(numbers)).T, mode="r").T
    return (factor * np.sign(np.diag(factor)),)


def _vector(name: str, given: Given, transform: Framed, sd: Any = 1.0) -> Tensor:
    mean = given["mean"]
    if given.choose(_has_full_rank):
        return pm.MvNormal(name, mean, chol=sd * given.derive(_cov_factor)[0], transform=transform)
    given.normalised = False
    root, target = given.derive(lambda numbers: (precision_root(numbers), prior_target(numbers)))

    def kernel(vector: Tensor) -> Tensor:
        return -((((root * vector).sum(axis=1) - target) / sd) ** 2).sum() / 2 - mean.shape[0] * pt.log(sd)

    return kernel_prior(name, transform, kernel, shape=mean.shape)


def _mean(given: Given) -> Tensor:
    def frame(numbers: Numbers) -> tuple[np.ndarray, ...]:
        n = numbers["count"].sum()
        design = np.sqrt(n) * np.linalg.inv(np.linalg.cholesky(numbers["noise_cov"]))
        return _frame(*least_squares(numbers, design, design @ (numbers["count"] @ numbers["y"]) / max(n, 1))[:2])

    return _vector("mu", given, Framed(*given.derive(frame)))


def _columns(given: Given, mu: Tensor) -> Tensor:
    (factor,) = given.derive(lambda numbers: (np.linalg.cholesky(numbers["noise_cov"]),))
    return pm.MvNormal.dist(mu, chol=factor)


def _design(numbers: Numbers) -> np.ndarray:
    columns = [np.ones(len(numbers["x"]))] if numbers["intercept"] else []
    for x in numbers["x"].T:
        if numbers["basis"] == "polynomial":
            columns += [x**power for power in range(1, numbers["degree"] + 1)]
            continue
        for centre in numbers["centres"]:
            z = (x - centre) / numbers["width"]
            columns.append(np.exp(-z * z / 2) if numbers["basis"] == "gaussian" else (1 + np.tanh(z / 2)) / 2)
    return np.column_stack(columns)


def _fit(numbers: Numbers) -> tuple[np.ndarray, np.ndarray, float]:
    scale = np.sqrt(numbers["count"]) / numbers.get("noise_sd", 1)
    return least_squares(numbers, _design(numbers) * scale[:, None], numbers["y"] * scale)


def _weights(given: Given) -> Tensor:
    return _vector("w", given, Framed(*given.derive(lambda numbers: _frame(*_fit(numbers)[:2]))))


def _weights_and_variance(given: Given) -> Tensor:
    def frame(numbers: Numbers) -> tuple[np.ndarray, ...]:
        centre, factor, squares = _fit(numbers)
        variance = (squares + 2 * numbers["scale"]) / (numbers["count"].sum() + 2 * numbers["shape"] + 1)
        return np.log(variance), *_frame(centre, factor / np.sqrt(variance))

    log_variance, *axes = given.derive(frame)
    variance = conjugate("variance", given, INVERSE_GAMMA, ScaledLog(log_variance))
    return _vector("w", given, Framed(*axes), pt.sqrt(variance))


def _line(given: Given, w: Tensor, sd: Tensor) -> Tensor:
    (design,) = given.derive(lambda numbers: (_design(numbers),))
    return pm.Normal.dist((design * w).sum(axis=-1), sd)


mvnormal_mvnormal = Twin(_mean, _columns)
linear_regression_known_noise = Twin(_weights, lambda given, w: _line(given, w, given["noise_sd"]))
linear_regression = Twin(_weights_and_variance, lambda given, w, variance: _line(given, w, pt.sqrt(variance)))
