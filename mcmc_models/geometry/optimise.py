"""Finds peaks of a target's own density: where its chains start, and its MAP. Both use one climb, by BFGS."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

# position -> (log density, gradient)
type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]

# The gradient at which a climb stops: for a start, and for a MAP.
_ROUGH_TOLERANCE = 1e-3
_FINE_TOLERANCE = 1e-9
# The most runs of BFGS in one climb.
_RUNS = 4
# The loss where the density or its gradient is not finite, from which BFGS backs away.
_HUGE_LOSS = 1e100
# The bounds on the variance that one run may give to a direction of the next.
_LEAST_VARIANCE = 1e-12
_MOST_VARIANCE = 1e6
# The step of the central differences that give a Hessian.
_DIFFERENCE_STEP = 1e-5
# About this many draws are tried as the start of the climb to a MAP.
_DRAWS_TRIED = 200


def typical_position(density: Density, start: np.ndarray) -> np.ndarray:
    """Returns a rough mode in the sampler's coordinates, climbed to from `start` or a better point."""
    dim = len(start)
    candidates = [start, np.zeros(dim)]
    if dim == 1:
        # On a line, a coarse scan costs little and finds the higher of two peaks.
        candidates.append(np.sinh(np.linspace(-7, 7, 281))[:, None])
    return _climb(density, _highest(density, np.vstack(candidates)), np.eye(dim), _ROUGH_TOLERANCE)


def find_mode(density: Density, positions: np.ndarray) -> np.ndarray:
    """Returns the peak that is climbed to from the best of these draws, which are shaped (chain, draw, dim)."""
    draws = positions.reshape(-1, positions.shape[-1])
    start = _highest(density, draws[:: max(1, len(draws) // _DRAWS_TRIED)])
    # The chains' moves give each coordinate its scale.
    mean_moves = np.abs(np.diff(positions, axis=1)).mean(axis=(0, 1))
    return _climb(density, start, np.diag(np.where(mean_moves > 0, mean_moves, 1)), _FINE_TOLERANCE)


def curvature_axes(density: Density, position: np.ndarray) -> np.ndarray:
    """Returns axes in which the density near `position` is round, stretched to at most the coordinates' own unit."""
    steps = _DIFFERENCE_STEP * np.eye(len(position))
    falls = np.array([density(position - step)[1] - density(position + step)[1] for step in steps])
    precision = falls / (2 * _DIFFERENCE_STEP)
    eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(precision + precision.T, posinf=0, neginf=0) / 2)
    return (eigenvectors / np.sqrt(np.maximum(eigenvalues, 1))) @ eigenvectors.T


def _highest(density: Density, candidates: np.ndarray) -> np.ndarray:
    log_densities = np.array([density(np.ascontiguousarray(candidate))[0] for candidate in candidates])
    return candidates[np.argmax(np.where(np.isfinite(log_densities), log_densities, -np.inf))]


def _climb(density: Density, position: np.ndarray, axes: np.ndarray, tolerance: float) -> np.ndarray:
    """Climbs by BFGS along the columns of `axes`. A run that fails is restarted in the axes that it has learnt."""
    with warnings.catch_warnings(action="ignore"):
        for _ in range(_RUNS):
            result = minimize(
                _loss,
                np.zeros(len(position)),
                args=(density, position, axes),
                jac=True,
                method="BFGS",
                options={"gtol": tolerance},
            )
            position = position + axes @ result.x
            if np.isfinite(result.hess_inv).all():
                variances, directions = np.linalg.eigh(result.hess_inv)
                sds = np.sqrt(np.clip(variances, _LEAST_VARIANCE, _MOST_VARIANCE))
                axes = axes @ (directions * sds) @ directions.T
            if result.success or not result.nit:
                break
    return position


def _loss(step: np.ndarray, density: Density, position: np.ndarray, axes: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns minus the log density at `position + axes @ step`, and its gradient in the step."""
    logp, gradient = density(position + axes @ step)
    if not (np.isfinite(logp) and np.isfinite(gradient).all()):
        return _HUGE_LOSS, np.zeros_like(step)
    return -logp, -gradient @ axes
