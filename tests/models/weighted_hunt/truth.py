"""Exact draws and evidence, from densities on grids."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp, softmax

DRAWS = 100_000
FAMILIES: dict[str, Callable] = {}


def family(function: Callable) -> Callable:
    """Registers a function that adds variables to the open model, and returns their `Truth`. Its module is its kind."""
    FAMILIES[f"{function.__module__.rpartition('.')[2]}/{function.__name__}"] = function
    return function


@dataclass
class Truth:
    # By variable, shaped (draw, ...).
    draws: dict[str, np.ndarray]
    log_evidence: float
    # Variables or entries that have no sd.
    heavy: set[str] = field(default_factory=set)

    def __or__(self, other: "Truth") -> "Truth":
        """Of two independent blocks."""
        return Truth(self.draws | other.draws, self.log_evidence + other.log_evidence, self.heavy | other.heavy)


def stratified(rng, count: int = DRAWS) -> np.ndarray:
    """Uniforms with one in each of `count` strata, so that a marginal is far more exact than by chance."""
    return (rng.permutation(count) + rng.random(count)) / count


def line(centre: float = 0.0, scale: float = 1.0, reach: float = 60.0, cells: int = 6000) -> np.ndarray:
    """The edges of cells that are fine within `scale` of the centre, and ever wider out to `reach`."""
    end = np.arcsinh(reach / scale)
    return centre + scale * np.sinh(np.linspace(-end, end, cells + 1))


def middles(edges: np.ndarray) -> np.ndarray:
    return (edges[1:] + edges[:-1]) / 2


def quantiles(edges: np.ndarray, log_density: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    masses = softmax(log_density + np.log(np.diff(edges)))
    return np.interp(uniforms, np.r_[0, np.cumsum(masses)], edges)


def independent(rng, edges: np.ndarray, log_densities: np.ndarray) -> tuple[np.ndarray, float]:
    """Draws (draw, entry) and the log evidence, from each entry's log density at the cells' middles."""
    draws = np.column_stack([quantiles(edges, each, stratified(rng)) for each in log_densities])
    return draws, float(logsumexp(log_densities, b=np.diff(edges), axis=1).sum())


def on_a_grid(rng, axes: list[np.ndarray], log_density: Callable) -> tuple[np.ndarray, float]:
    """Draws (draw, axis) and the log evidence in two or three dimensions. Each axis has evenly spaced edges."""
    points = np.meshgrid(*map(middles, axes), indexing="ij", sparse=True)
    logs = log_density(*points)
    chosen = np.searchsorted(np.cumsum(softmax(logs).ravel())[:-1], stratified(rng))
    steps = np.array([edges[1] - edges[0] for edges in axes])
    corners = np.column_stack([edges[k] for edges, k in zip(axes, np.unravel_index(chosen, logs.shape), strict=True)])
    return corners + steps * rng.random(corners.shape), float(logsumexp(logs) + np.log(steps).sum())


def hierarchy(rng, top_edges: np.ndarray, log_prior: Callable, edges: np.ndarray, log_densities: Callable):
    """Draws of one hyperparameter and of effects (draw, entry) that are independent given it, and the log evidence.

    `log_densities` gives each effect's log density at the middles of `edges`, for one value of the hyperparameter.
    """
    tops = middles(top_edges)
    log_marginal = log_prior(tops)
    log_marginal += [logsumexp(log_densities(top), b=np.diff(edges), axis=1).sum() for top in tops]
    top_draws = quantiles(top_edges, log_marginal, stratified(rng))
    cell = np.searchsorted(top_edges, top_draws) - 1
    effects = np.empty((DRAWS, len(log_densities(tops[0]))))
    for k in np.unique(cell):
        rows = np.flatnonzero(cell == k)
        for entry, each in enumerate(log_densities(tops[k])):
            effects[rows, entry] = quantiles(edges, each, stratified(rng, rows.size))
    return top_draws, effects, float(logsumexp(log_marginal, b=np.diff(top_edges)))


def rotation(rng, size: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def relabelled(rng, *draws: np.ndarray) -> list[np.ndarray]:
    """With the second axis of each draw in a random order, which is the same for all the variables."""
    order = np.argsort(rng.random(draws[0].shape[:2]), axis=1)
    return [each[np.arange(len(order))[:, None], order] for each in draws]
