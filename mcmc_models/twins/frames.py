"""Rough centres and scales of a posterior, from least squares on the rows and the prior's numbers.

They only fit a twin's transforms, and so decide where a sampler moves easily, not what it samples.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from conjcheck.mcmc_models.twins.twin import Numbers

# A smaller eigenvalue of a precision with a unit diagonal is rounding, and counts as zero.
_LEAST_EIGENVALUE = 1e-14


class LeastSquaresFit(NamedTuple):
    coefficients: np.ndarray
    # The upper triangular R for which R'R is the coefficients' precision.
    precision_factor: np.ndarray
    residual_squares: float


class WeightedMoments(NamedTuple):
    centre: np.ndarray
    total_weight: float
    # The weighted sum of squares, or of outer products, about the centre.
    scatter: np.ndarray


def precision_root(numbers: Numbers) -> np.ndarray:
    """Returns a matrix A for which A'A is the precision of a normal prior, however that was stated."""
    if "factor" in numbers:
        return numbers["factor"]
    if "cov" in numbers:
        return np.linalg.inv(np.linalg.cholesky(numbers["cov"]))
    # A precision may be singular, and so have no Cholesky factor.
    scales = np.sqrt(np.diag(numbers["precision"]))
    divisors = np.where(scales > 0, scales, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(numbers["precision"] / np.outer(divisors, divisors))
    return (eigenvectors * np.sqrt(np.where(eigenvalues > _LEAST_EIGENVALUE, eigenvalues, 0))).T * scales


def prior_target(numbers: Numbers) -> np.ndarray:
    """Returns the t for which the prior's log density at v is −|Av − t|² / 2, with A from `precision_root`."""
    return numbers["target"] if "target" in numbers else precision_root(numbers) @ numbers["mean"]


def least_squares(numbers: Numbers, design: np.ndarray, responses: np.ndarray) -> LeastSquaresFit:
    """Fits `design @ coefficients` to the responses, with the normal prior as further rows."""
    all_rows = np.vstack([design, precision_root(numbers)])
    all_responses = np.concatenate([responses, prior_target(numbers)])
    q, r = np.linalg.qr(all_rows)
    coefficients = solve_triangular(r, q.T @ all_responses)
    residuals = all_responses - all_rows @ coefficients
    return LeastSquaresFit(coefficients, r, float((residuals**2).sum()))


def moments_with_prior(numbers: Numbers, y: np.ndarray, prior_weight: float) -> WeightedMoments:
    """Returns the moments of the rows, with the prior mean counted as `prior_weight` more of them."""
    points = np.concatenate([y, [numbers.get("mean", 0.0)]])
    weights = np.append(numbers["count"], prior_weight)
    centre = np.average(points, axis=0, weights=weights)
    deviations = points - centre
    return WeightedMoments(centre, weights.sum(), (deviations.T * weights) @ deviations)
