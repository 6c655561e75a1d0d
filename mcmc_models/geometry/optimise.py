"""Peaks of a target's own density: where its chains start, and its MAP."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]


def _climb(density: Density, start: np.ndarray, axes: np.ndarray, flatness: float) -> np.ndarray:
    """BFGS along `axes`, restarted in the frame that it has learnt, until the slope is under `flatness`."""

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        logp, gradient = density(start + axes @ step)
        if not (np.isfinite(logp) and np.isfinite(gradient).all()):
            return 1e100, np.zeros_like(step)
        return -logp, -gradient @ axes

    with warnings.catch_warnings(action="ignore"):
        for _ in range(4):
            found = minimize(loss, np.zeros(len(start)), jac=True, method="BFGS", options={"gtol": flatness})
            start = start + axes @ found.x
            if np.isfinite(found.hess_inv).all():
                values, vectors = np.linalg.eigh(found.hess_inv)
                axes = axes @ (vectors * np.sqrt(np.clip(values, 1e-12, 1e6))) @ vectors.T
            if found.success or not found.nit:
                break
    return start


def _best(density: Density, candidates: np.ndarray) -> np.ndarray:
    heights = np.array([density(np.ascontiguousarray(candidate))[0] for candidate in candidates])
    return candidates[np.argmax(np.where(np.isfinite(heights), heights, -np.inf))]


def typical_position(density: Density, start: np.ndarray) -> np.ndarray:
    """The mode in the sampler's coordinates."""
    dim = len(start)
    # On a line, a coarse scan costs little and finds the higher of two peaks.
    candidates = np.sinh(np.linspace(-7, 7, 281))[:, None] if dim == 1 else np.empty((0, dim))
    return _climb(density, _best(density, np.vstack([start, np.zeros(dim), candidates])), np.eye(dim), 1e-3)


def curvature_axes(density: Density, position: np.ndarray) -> np.ndarray:
    """Axes in which the density near `position` is round, stretched to at most the coordinates' own unit."""
    steps = 1e-5 * np.eye(len(position))
    hessian = np.array([density(position - step)[1] - density(position + step)[1] for step in steps]) / 2e-5
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian + hessian.T, posinf=0, neginf=0) / 2)
    return (vectors / np.sqrt(np.maximum(values, 1))) @ vectors.T


def find_mode(density: Density, positions: np.ndarray) -> np.ndarray:
    """The peak, climbed to from the best of these draws."""
    flat = positions.reshape(-1, positions.shape[-1])
    steps = np.abs(np.diff(positions, axis=1)).mean(axis=(0, 1))
    start = _best(density, flat[:: max(1, len(flat) // 200)])
    return _climb(density, start, np.diag(np.where(steps > 0, steps, 1)), 1e-9)
