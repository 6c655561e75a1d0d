"""Twins with a Wishart prior on a precision matrix, or an inverse Wishart prior on a covariance."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import multigammaln

from conjcheck.mcmc_models.geometry.transforms import Framed, ScaledCholesky
from conjcheck.mcmc_models.twins.frames import about_centre
from conjcheck.mcmc_models.twins.scalar_priors import kernel_prior
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin


def _prior_scatter(name: str, numbers: Numbers) -> np.ndarray:
    if "inverse_scale" in numbers:
        return numbers["inverse_scale"]
    return numbers["scale"] if name == "cov" else np.linalg.inv(numbers["scale"])


def _is_proper(name: str, numbers: Numbers) -> bool:
    scatter = _prior_scatter(name, numbers)
    scales = np.sqrt(np.diag(scatter))
    full_rank = scales.all() and np.linalg.matrix_rank(scatter / np.outer(scales, scales)) == len(scatter)
    return bool(full_rank and numbers["df"] > len(scatter) - 1)


def _rough_fit(name: str, numbers: Numbers) -> tuple[np.ndarray, float, np.ndarray]:
    """A centre, the rows behind it, and a covariance."""
    if "mu" in numbers:
        deviations = numbers["y"] - numbers["mu"]
        centre, rows, scatter = numbers["mu"], 1.0, (deviations.T * numbers["count"]) @ deviations
    else:
        centre, rows, scatter = about_centre(numbers, numbers["y"], numbers["kappa"])
    return centre, rows, (scatter + _prior_scatter(name, numbers)) / (numbers["count"].sum() + numbers["df"])


def _log_det(matrix: Tensor) -> Tensor:
    return 2 * pt.log(pt.diagonal(pt.linalg.cholesky(matrix))).sum()


def _matrix(name: str, given: Given) -> Tensor:
    def frame(numbers: Numbers) -> tuple[np.ndarray, ...]:
        cov = _rough_fit(name, numbers)[2]
        return ScaledCholesky.layout(np.linalg.cholesky(cov if name == "cov" else np.linalg.inv(cov)))

    transform, proper = ScaledCholesky(*given.derive(frame)), given.choose(partial(_is_proper, name))
    if proper and name == "precision":
        (factor,) = given.derive(lambda numbers: (np.linalg.cholesky(numbers["scale"]),))
        return pm.Wishart(name, given["df"], scale_chol=factor, default_transform=transform)

    # PyMC has no inverse Wishart, and no improper Wishart.
    def terms(numbers: Numbers) -> tuple[np.ndarray, float]:
        scatter, df = _prior_scatter(name, numbers), numbers["df"]
        if not proper:
            return scatter, 0.0
        return scatter, df / 2 * np.linalg.slogdet(scatter / 2)[1] - multigammaln(df / 2, len(scatter))

    given.normalised = proper
    (scatter, constant), df = given.derive(terms), given["df"]
    d = scatter.shape[0]

    def logp(matrix: Tensor) -> Tensor:
        if name == "precision":
            return (df - d - 1) / 2 * _log_det(matrix) - (scatter * matrix).sum() / 2
        ratio = pt.linalg.cho_solve((pt.linalg.cholesky(matrix), True), scatter)
        return constant - (df + d + 1) / 2 * _log_det(matrix) - pt.diagonal(ratio).sum() / 2

    matrix = kernel_prior(name, transform, logp, shape=(d, d))
    if proper:
        matrix.tag.inverse_wishart = [df, scatter]
    return matrix


def _matrix_and_mean(name: str, given: Given) -> Tensor:
    def frame(numbers: Numbers) -> tuple[np.ndarray, ...]:
        centre, rows, cov = _rough_fit(name, numbers)
        axes = np.linalg.cholesky(cov / rows)
        return centre, axes, np.linalg.inv(axes)

    matrix, mean, transform = _matrix(name, given), given["mean"], Framed(*given.derive(frame))
    if given.choose(lambda numbers: numbers["kappa"] > 0):
        kappa = given["kappa"]
        spread = {"chol": pt.linalg.cholesky(matrix) / pt.sqrt(kappa)} if name == "cov" else {"tau": matrix * kappa}
        return pm.MvNormal("mu", mean, **spread, transform=transform)
    given.normalised = False
    return kernel_prior("mu", transform, lambda mu: _log_det(matrix) / (-2 if name == "cov" else 2), shape=mean.shape)


wishart_mvnormal = Twin(
    partial(_matrix, "precision"), lambda given, precision: pm.MvNormal.dist(given["mu"], tau=precision)
)
normal_wishart = Twin(
    partial(_matrix_and_mean, "precision"), lambda given, mu, precision: pm.MvNormal.dist(mu, tau=precision)
)
inverse_wishart_mvnormal = Twin(partial(_matrix, "cov"), lambda given, cov: pm.MvNormal.dist(given["mu"], cov=cov))
normal_inverse_wishart = Twin(partial(_matrix_and_mean, "cov"), lambda given, mu, cov: pm.MvNormal.dist(mu, cov=cov))
