"""Twins for multivariate normal data: a Wishart prior on the precision, or an inverse Wishart on the covariance.

The mean is known, or has a normal prior whose precision is `kappa` times that of a row. Throughout, `name` is the name
of the matrix parameter, and so says which of the two it is.
"""

from functools import partial
from typing import Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import multigammaln

from conjcheck.mcmc_models.geometry.transforms import Framed, ScaledCholesky
from conjcheck.mcmc_models.twins.frames import WeightedMoments, moments_with_prior
from conjcheck.mcmc_models.twins.scalar_priors import kernel_prior
from conjcheck.mcmc_models.twins.twin import Given, Numbers, Tensor, Twin

type MatrixName = Literal["precision", "cov"]


# The prior's numbers.


def _prior_scatter(name: MatrixName, numbers: Numbers) -> np.ndarray:
    """Returns the sum of outer products that the prior stands for."""
    if "inverse_scale" in numbers:
        return numbers["inverse_scale"]
    return numbers["scale"] if name == "cov" else np.linalg.inv(numbers["scale"])


def _is_proper(name: MatrixName, numbers: Numbers) -> bool:
    scatter = _prior_scatter(name, numbers)
    scales = np.sqrt(np.diag(scatter))
    has_full_rank = scales.all() and np.linalg.matrix_rank(scatter / np.outer(scales, scales)) == len(scatter)
    return bool(has_full_rank and numbers["df"] > len(scatter) - 1)


def _inverse_wishart_log_constant(numbers: Numbers) -> float:
    scatter = _prior_scatter("cov", numbers)
    df = numbers["df"]
    return df / 2 * np.linalg.slogdet(scatter / 2)[1] - multigammaln(df / 2, len(scatter))


# Rough fits, for the transforms.


def _moments(numbers: Numbers) -> WeightedMoments:
    """Returns the rows' moments about the known mean, or else about their centre with the prior's."""
    if "mu" not in numbers:
        return moments_with_prior(numbers, numbers["y"], numbers["kappa"])
    deviations = numbers["y"] - numbers["mu"]
    return WeightedMoments(numbers["mu"], numbers["count"].sum(), (deviations.T * numbers["count"]) @ deviations)


def _rough_cov(name: MatrixName, numbers: Numbers, moments: WeightedMoments) -> np.ndarray:
    return (moments.scatter + _prior_scatter(name, numbers)) / (numbers["count"].sum() + numbers["df"])


def _frame_of_matrix(name: MatrixName, numbers: Numbers) -> tuple[np.ndarray, ...]:
    cov = _rough_cov(name, numbers, _moments(numbers))
    return ScaledCholesky.arguments_for(np.linalg.cholesky(cov if name == "cov" else np.linalg.inv(cov)))


def _frame_of_mean(name: MatrixName, numbers: Numbers) -> tuple[np.ndarray, ...]:
    moments = _moments(numbers)
    axes = np.linalg.cholesky(_rough_cov(name, numbers, moments) / moments.total_weight)
    return moments.centre, axes, np.linalg.inv(axes)


# The priors.


def _log_det(matrix: Tensor) -> Tensor:
    return 2 * pt.log(pt.diagonal(pt.linalg.cholesky(matrix))).sum()


def _matrix(name: MatrixName, given: Given) -> Tensor:
    """Declares the matrix. PyMC has no inverse Wishart and no improper Wishart, so those are written out."""
    transform = ScaledCholesky(*given.derive(partial(_frame_of_matrix, name)))
    is_proper = given.choose(partial(_is_proper, name))
    if is_proper and name == "precision":
        scale_factor = given.derive_one(lambda numbers: np.linalg.cholesky(numbers["scale"]))
        return pm.Wishart(name, given["df"], scale_chol=scale_factor, default_transform=transform)

    given.normalised = is_proper
    scatter = given.derive_one(partial(_prior_scatter, name))
    log_constant = given.derive_one(_inverse_wishart_log_constant if is_proper else lambda numbers: 0.0)
    df = given["df"]
    order = scatter.shape[0]

    def logp(matrix: Tensor) -> Tensor:
        if name == "precision":
            return (df - order - 1) / 2 * _log_det(matrix) - (scatter * matrix).sum() / 2
        ratio = pt.linalg.cho_solve((pt.linalg.cholesky(matrix), True), scatter)
        return log_constant - (df + order + 1) / 2 * _log_det(matrix) - pt.diagonal(ratio).sum() / 2

    matrix = kernel_prior(name, transform, logp, shape=(order, order))
    if is_proper:
        # For nested samplers, which need the prior's quantiles.
        matrix.tag.inverse_wishart = [df, scatter]
    return matrix


def _matrix_and_mean(name: MatrixName, given: Given) -> Tensor:
    """Declares the matrix, and then the mean given the matrix."""
    matrix = _matrix(name, given)
    mean = given["mean"]
    transform = Framed(*given.derive(partial(_frame_of_mean, name)))
    if given.choose(lambda numbers: numbers["kappa"] > 0):
        kappa = given["kappa"]
        if name == "cov":
            return pm.MvNormal("mu", mean, chol=pt.linalg.cholesky(matrix) / pt.sqrt(kappa), transform=transform)
        return pm.MvNormal("mu", mean, tau=matrix * kappa, transform=transform)
    # As kappa goes to zero, only the matrix's part of the normal's constant is left.
    given.normalised = False
    divisor = -2 if name == "cov" else 2
    return kernel_prior("mu", transform, lambda mu: _log_det(matrix) / divisor, shape=mean.shape)


wishart_mvnormal = Twin(
    prior=partial(_matrix, "precision"),
    likelihood=lambda given, precision: pm.MvNormal.dist(given["mu"], tau=precision),
)
normal_wishart = Twin(
    prior=partial(_matrix_and_mean, "precision"),
    likelihood=lambda given, mu, precision: pm.MvNormal.dist(mu, tau=precision),
)
inverse_wishart_mvnormal = Twin(
    prior=partial(_matrix, "cov"),
    likelihood=lambda given, cov: pm.MvNormal.dist(given["mu"], cov=cov),
)
normal_inverse_wishart = Twin(
    prior=partial(_matrix_and_mean, "cov"),
    likelihood=lambda given, mu, cov: pm.MvNormal.dist(mu, cov=cov),
)
