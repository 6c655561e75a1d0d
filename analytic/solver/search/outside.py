"""A witness for mass outside the nodes: ∫ p over what they do not see ≈ (1 / n) Σ p(xᵢ) / q(xᵢ) over the unseen xᵢ.

The proposals q share nothing with the nodes: they are the priors, and copies of each mode up to ten thousand times as
wide (defensive importance sampling; Hesterberg, 1995). Mass that they find gets a patch of its own: at its peak or,
where it has none, from its moments by population Monte Carlo (Cappé, Guillin, Marin and Robert, 2004).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, distinct
from conjcheck.analytic.solver.search.modes import PRIOR_DRAWS, Starts

# The share of the tolerance that may lie unseen. It is added to the error.
UNSEEN_SHARE = 0.1
# A copy's distance from its mode is log-uniform between these numbers of sds.
_NEAREST, _FARTHEST = 2.0, 1e4
# Each proposal gets a draw for so many nodes of the first look, within these limits.
_NODES_PER_DRAW, _LEAST_DRAWS, _MOST_DRAWS = 8, 24, 2_000
_MOST_CLIMBS = 12
# A peak's mass is only Laplace's estimate, so one with this share of what matters is taken in too.
_PEAK_DOUBT = 0.01
# The rounds of fitting, their draws for each dimension, and how much wider than the fit each next proposal is.
_ROUNDS, _DRAWS_PER_DIMENSION, _WIDENING = 5, 200, 1.2
# A fit is half trusted from so many effective points for each dimension.
_POINTS_TO_TRUST = 2
_LOG_ROOT_TAU = np.log(2 * np.pi) / 2


def _log_normal(z: Array) -> Array:
    return -(z**2 / 2 + _LOG_ROOT_TAU).sum(axis=1)


def wide_draws(partition: PartitionOfUnity, count: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Points (draw, coordinate) and their log densities."""
    density, modes, d = partition.density, partition.modes, partition.dimensions
    # Light modes get more than their share.
    chances, log_span = softmax(modes.log_masses / 2), np.log(_FARTHEST / _NEAREST)
    patch = rng.choice(partition.count, count, p=chances)
    # Every mode of a state covers all of that state.
    log_choices = np.log(chances[patch] * (partition.siblings[patch] >= 0).sum(axis=1))
    log_volumes, sds = np.linalg.slogdet(modes.frames[patch])[1], np.linalg.norm(modes.frames[patch], axis=2)

    def placed(z: Array) -> Array:
        points = modes.points[patch]
        points[:, :d] += np.einsum("nij,nj->ni", modes.frames[patch], z)
        return points

    z, radii = rng.standard_normal((count, d)), _NEAREST * np.exp(log_span * rng.random(count))
    log_sphere = np.log(2) + d / 2 * np.log(np.pi) - gammaln(d / 2)
    wide = placed(z * (radii / np.linalg.norm(z, axis=1))[:, None])
    yield wide, log_choices - log_volumes - log_sphere - np.log(log_span) - d * np.log(radii)

    rows, axis, fresh = np.arange(count), rng.integers(d, size=count), rng.standard_normal((count, d))
    if d > 1:
        # Wide in one coordinate alone. The density of the others is that of independent normals.
        lone, offsets = modes.points[patch], fresh.copy()
        offsets[rows, axis] = radii * np.sign(z[:, 0])
        lone[:, :d] += sds * offsets
        others = _log_normal(fresh) - _log_normal(fresh[rows, axis, None])
        yield lone, log_choices + others - np.log(sds).sum(axis=1) - np.log(2 * d * log_span * radii)

    # A prior that cannot be drawn from stands as a split normal of its own width.
    starts, spread = Starts(density, rng), modes.points[patch]
    widths = np.where(fresh < 0, *starts.widths.T)
    spread[:, :d], log_parts = starts.base + fresh * widths, -(fresh**2 / 2 + _LOG_ROOT_TAU + np.log(widths))
    for unknown in () if density.walls else density.split.integrated:
        if (drawn := density.problem.prior_draws(unknown.name, PRIOR_DRAWS)).size:
            at = np.flatnonzero(np.isin(density.at, unknown.coordinates))
            spread[:, at] = drawn[:, rows % drawn.shape[1]].T
            log_parts[:, at] = density.problem.log_prior(unknown.name)(density.placed(spread.T)[0]).T / at.size
    yield spread, log_choices + log_parts.sum(axis=1)


def unseen(nodes: Rule, points: Array, heights: Array) -> Array:
    """Marks the points (point, coordinate) that have some density, of which the nodes know nothing."""
    partition, found = nodes.partition, np.isfinite(heights)
    patch = partition.home(points)
    if (housed := found & (patch >= 0)).any():
        patch, points = patch[housed], points[housed]
        t = partition.coordinates(patch, points)
        found[housed] = ~nodes.sees(patch, t, heights[housed] + partition.log_factor(patch, t, points))
    return found


class Scouts:
    """Weighted draws from far and wide, which any nodes for the same density can be held against."""

    def __init__(self, first: Rule, rng: np.random.Generator) -> None:
        density, self._rng = first.density, rng
        count = int(np.clip(first.size // _NODES_PER_DRAW, _LEAST_DRAWS, _MOST_DRAWS))
        drawn = list(wide_draws(first.partition, count, rng)) if density.dimensions else []
        self._points = np.vstack([first.points.T[:0], *(points for points, _ in drawn)])
        self._heights = density(self._points.T)
        log_weights = self._heights.reshape(-1, count) - np.reshape([each for _, each in drawn], (-1, count))
        self._log_weights = np.where(np.isfinite(log_weights), log_weights - np.log(count), -np.inf)

    def _weights(self, nodes: Rule) -> Array:
        is_unseen = unseen(nodes, self._points, self._heights).reshape(self._log_weights.shape)
        return np.where(is_unseen, self._log_weights - nodes.log_total, -np.inf)

    def missed(self, nodes: Rule) -> float:
        """The unseen mass as a share of the seen, by the proposal that finds most."""
        return float(np.exp(self._weights(nodes)).sum(axis=1).max(initial=0))

    def patches(self, nodes: Rule, least: float) -> Modes | None:
        """For unseen mass of more than this share, if there is any."""
        if not self.missed(nodes) > least:
            return None
        log_weights = self._weights(nodes).ravel()
        felt = np.isfinite(log_weights)
        return patches_for(nodes, self._points[felt], log_weights[felt], least, self._rng)


def patches_for(nodes: Rule, points: Array, log_weights: Array, least: float, rng: np.random.Generator) -> Modes | None:
    """From unseen points (point, coordinate) and their weights. These may mislead, so the mass is measured afresh."""
    partition, density, d = nodes.partition, nodes.density, nodes.density.dimensions
    order = np.argsort(-log_weights, kind="stable")
    best = points[order[:_MOST_CLIMBS]]
    peaks = calibrated(density, distinct(climb(density, best, partition.modes.frames[partition.home(best)]), d))
    is_heavy = peaks.log_masses + d * _LOG_ROOT_TAU - nodes.log_total > np.log(least * _PEAK_DOUBT)
    if (is_new := unseen(nodes, peaks.points, peaks.heights) & is_heavy).any():
        return peaks.some(is_new)
    if not d:
        return None
    alike = (points[:, d:] == best[0, d:]).all(axis=1)
    patch = partition.home(best[:1])[0]
    centre, frame = np.r_[partition.modes.points[patch, :d], best[0, d:]], partition.modes.frames[patch]
    points, log_weights = points[alike], log_weights[alike]
    for _ in range(_ROUNDS):
        centre, frame = _refitted(centre, frame, points, log_weights)
        z = rng.standard_normal((_DRAWS_PER_DIMENSION * d, d))
        points = centre + np.pad(_WIDENING * z @ frame.T, ((0, 0), (0, centre.size - d)))
        heights, log_volume = density(points.T), np.linalg.slogdet(frame)[1]
        log_weights = heights - _log_normal(z) + log_volume + d * np.log(_WIDENING) - np.log(len(z))
        is_unseen = unseen(nodes, points, heights)
        if not is_unseen.any():
            return None
        points, log_weights = points[is_unseen], log_weights[is_unseen]
    if (log_mass := log_sum(log_weights)) - nodes.log_total < np.log(least):
        return None
    return Modes(centre[None], frame[None], np.array([log_mass - log_volume - d * _LOG_ROOT_TAU]))


def _refitted(centre: Array, frame: Array, points: Array, log_weights: Array) -> tuple[Array, Array]:
    """The weighted mean and covariance, shrunk toward the old centre and shape as far as the points are few."""
    d, weights = len(frame), softmax(log_weights)
    z = np.linalg.solve(frame, (points - centre)[:, :d].T).T
    trust = 1 / (1 + _POINTS_TO_TRUST * d * np.square(weights).sum())
    z = z - (mean := trust * weights @ z)
    covariance = (z.T * weights) @ z
    covariance = trust * covariance + (1 - trust) * np.trace(covariance) / d * np.eye(d)
    return centre + np.pad(frame @ mean, (0, centre.size - d)), frame @ np.linalg.cholesky(covariance)
