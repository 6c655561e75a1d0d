"""Rough centres and scales from least squares on the rows and the prior's numbers, for the transforms."""

import numpy as np
from scipy.linalg import solve_triangular

from conjcheck.mcmc_models.twins.twin import Numbers


def precision_root(numbers: Numbers) -> np.ndarray:
    """A matrix A with A'A the prior's precision, however that was stated."""
    if "factor" in numbers:
        return numbers["factor"]
    if "cov" in numbers:
        return np.linalg.inv(np.linalg.cholesky(numbers["cov"]))
    scales = np.sqrt(np.diag(numbers["precision"]))
    divisors = np.where(scales > 0, scales, 1)
    values, vectors = np.linalg.eigh(numbers["precision"] / np.outer(divisors, divisors))
    return (vectors * np.sqrt(np.where(values > 1e-14, values, 0))).T * scales


def prior_target(numbers: Numbers) -> np.ndarray:
    """The t for which the prior's log density is −|Av − t|² / 2, with A from `precision_root`."""
    return numbers["target"] if "target" in numbers else precision_root(numbers) @ numbers["mean"]


def least_squares(numbers: Numbers, design: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The fit to these rows and the prior mean, its triangular factor, and its residual sum of squares."""
    stacked, goals = np.vstack([design, precision_root(numbers)]), np.concatenate([targets, prior_target(numbers)])
    q, factor = np.linalg.qr(stacked)
    fit = solve_triangular(factor, q.T @ goals)
    return fit, factor, float(((goals - stacked @ fit) ** 2).sum())


def about_centre(numbers: Numbers, y: np.ndarray, weight: float) -> tuple[np.ndarray, float, np.ndarray]:
    """The centre of the rows with the prior mean as `weight` more of them; their number; and their scatter."""
    points = np.concatenate([y, [numbers.get("mean", 0.0)]])
    weights = np.append(numbers["count"], weight)
    centre = np.average(points, axis=0, weights=weights)
    deviations = points - centre
    return centre, weights.sum(), (deviations.T * weights) @ deviations
