"""Looks for mass outside the nodes: ∫ p over what they do not see ≈ (1 / n) Σ p(xᵢ) / q(xᵢ) over the unseen xᵢ.

The proposals q share nothing with the nodes: they are the priors, and copies of each mode up to ten thousand times as
wide (defensive importance sampling; Hesterberg, 1995). Mass that they find gets a patch of its own: at its peak or,
where it has none, from its moments by population Monte Carlo (Cappé, Guillin, Marin and Robert, 2004).

Points are (point, coordinate), and a *height* is a log density.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, distinct
from conjcheck.analytic.solver.search.starts import PRIOR_DRAWS, Starts

# The share of the tolerance that may lie unseen. It is added to the error.
UNSEEN_SHARE = 0.1
# A wide draw's distance from its mode is log-uniform, from so many sds.
_NEAREST = 2.0
# The length of that range in the log: to ten thousand sds.
_LOG_SPAN = np.log(1e4 / _NEAREST)
# Each proposal gets a draw for so many of the first nodes.
_NODES_PER_DRAW = 8
# But its draws stay within these.
_DRAW_LIMITS = (24, 2_000)
# So many of the heaviest unseen points are climbed from.
_MOST_CLIMBS = 12
# A peak's mass is only Laplace's estimate, so one with this share of what matters is taken in too.
_PEAK_DOUBT = 0.01
# The rounds of population Monte Carlo.
_ROUNDS = 5
# The draws in each round, for each dimension.
_DRAWS_PER_DIMENSION = 200
# Each round's proposal is so much wider than the last fit.
_WIDENING = 1.2
# A fit is half trusted from so many effective points for each dimension.
_POINTS_TO_TRUST = 2
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def _log_normal(z: Array) -> Array:
    """Returns the standard normal's log density at each row."""
    return -(z**2 / 2 + _LOG_ROOT_TWO_PI).sum(axis=1)


def wide_draws(partition: PartitionOfUnity, count: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yields, for each proposal in turn, `count` points and the proposal's log density at them.

    The proposals are wide in every direction; wide along one axis; and the priors. Each draw first picks a mode, whose
    discrete state it keeps.
    """
    dimensions = partition.dimensions
    # Light modes get more than their share.
    chances = softmax(partition.modes.log_masses / 2)
    patch = rng.choice(partition.count, count, p=chances)
    modes = partition.modes.some(patch)
    # Every mode of a state covers all of that state.
    log_choices = np.log(chances[patch] * (partition.siblings[patch] >= 0).sum(axis=1))

    directions = rng.standard_normal((count, dimensions))
    radii = _NEAREST * np.exp(_LOG_SPAN * rng.random(count))
    yield _wide_in_every_direction(modes, directions, radii, log_choices)

    axes = rng.integers(dimensions, size=count)
    noise = rng.standard_normal((count, dimensions))
    if dimensions > 1:
        yield _wide_along_one_axis(modes, axes, radii * np.sign(directions[:, 0]), noise, log_choices)

    points, log_proposal = _from_priors(partition.density, modes, noise, rng)
    yield points, log_choices + log_proposal


def _wide_in_every_direction(modes: Modes, directions: Array, radii: Array, log_choices: Array) -> tuple[Array, Array]:
    """Returns a point so many sds from each mode in its direction, and the proposal's log density."""
    dimensions = directions.shape[1]
    offsets = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    points = modes.points.copy()
    points[:, :dimensions] += np.einsum("nij,nj->ni", modes.frames, offsets)
    log_volumes = np.linalg.slogdet(modes.frames)[1]
    log_sphere_area = np.log(2) + dimensions / 2 * np.log(np.pi) - gammaln(dimensions / 2)
    return points, log_choices - log_volumes - log_sphere_area - np.log(_LOG_SPAN) - dimensions * np.log(radii)


def _wide_along_one_axis(
    modes: Modes, axes: Array, distances: Array, noise: Array, log_choices: Array
) -> tuple[Array, Array]:
    """Returns a point a signed distance from each mode along its axis, and the proposal's log density.

    The other coordinates are independent normals with the mode's own sds.
    """
    count, dimensions = noise.shape
    rows = np.arange(count)
    sds = np.linalg.norm(modes.frames, axis=2)
    offsets = noise.copy()
    offsets[rows, axes] = distances
    points = modes.points.copy()
    points[:, :dimensions] += sds * offsets
    log_others = _log_normal(noise) - _log_normal(noise[rows, axes, None])
    log_range = np.log(2 * dimensions * _LOG_SPAN * np.abs(distances))
    return points, log_choices + log_others - np.log(sds).sum(axis=1) - log_range


def _from_priors(density: Collapsed, modes: Modes, noise: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Returns a draw from the priors in each mode's state, and its log density within that state."""
    # A prior that cannot be drawn from stands as a split normal of its own width.
    starts = Starts(density, rng)
    widths = np.where(noise < 0, *starts.widths.T)
    points = modes.points.copy()
    points[:, : density.dimensions] = starts.centre + noise * widths
    log_proposals = -(noise**2 / 2 + _LOG_ROOT_TWO_PI + np.log(widths))
    # Once there are walls, the points' coordinates are not those in which the priors draw.
    if not density.walls:
        for unknown in density.split.integrated:
            draws = density.problem.prior_draws(unknown.name, PRIOR_DRAWS)
            if not draws.size:
                continue
            columns = density.places_of([unknown])
            points[:, columns] = draws[:, np.arange(len(points)) % draws.shape[1]].T
            positions, _ = density.placed(points.T)
            log_proposals[:, columns] = density.problem.log_prior(unknown.name)(positions).T / columns.size
    return points, log_proposals.sum(axis=1)


def unseen(nodes: Rule, points: Array, heights: Array) -> Array:
    """Marks the points that have some density, of which the nodes know nothing."""
    partition = nodes.partition
    is_unseen = np.isfinite(heights)
    patch = partition.home(points)
    has_patch = is_unseen & (patch >= 0)
    if has_patch.any():
        patch = patch[has_patch]
        points = points[has_patch]
        t = partition.coordinates(patch, points)
        is_unseen[has_patch] = ~nodes.sees(patch, t, heights[has_patch] + partition.log_factor(patch, t, points))
    return is_unseen


class Scouts:
    """Weighted draws from far and wide, against which any nodes for the same density can be checked."""

    def __init__(self, first: Rule, rng: np.random.Generator) -> None:
        """The draws are made around the modes of the `first` nodes, in a number that suits their cost."""
        density = first.density
        self._rng = rng
        count = int(np.clip(first.size // _NODES_PER_DRAW, *_DRAW_LIMITS))
        proposals = list(wide_draws(first.partition, count, rng)) if density.dimensions else []
        self._points = np.vstack([first.points.T[:0], *(points for points, _ in proposals)])
        self._heights = density(self._points.T)
        log_proposals = np.reshape([log_proposal for _, log_proposal in proposals], (-1, count))
        log_weights = self._heights.reshape(-1, count) - log_proposals
        # (proposal, draw). Each row sums to an estimate of the whole integral.
        self._log_weights = np.where(np.isfinite(log_weights), log_weights - np.log(count), -np.inf)

    def _unseen_log_weights(self, nodes: Rule) -> Array:
        """Returns the log weights as shares of the nodes' total, with -inf for the draws that the nodes see."""
        is_unseen = unseen(nodes, self._points, self._heights).reshape(self._log_weights.shape)
        return np.where(is_unseen, self._log_weights - nodes.log_total, -np.inf)

    def missed(self, nodes: Rule) -> float:
        """Returns the unseen mass as a share of the seen, by the proposal that finds most."""
        return float(np.exp(self._unseen_log_weights(nodes)).sum(axis=1).max(initial=0))

    def patches(self, nodes: Rule, least: float) -> Modes | None:
        """Returns new modes for the unseen mass, if that is more than the `least` share; and otherwise None."""
        if not self.missed(nodes) > least:
            return None
        log_weights = self._unseen_log_weights(nodes).ravel()
        has_weight = np.isfinite(log_weights)
        return patches_for(nodes, self._points[has_weight], log_weights[has_weight], least, self._rng)


def patches_for(nodes: Rule, points: Array, log_weights: Array, least: float, rng: np.random.Generator) -> Modes | None:
    """Returns new modes for the mass around some unseen, weighted points, or None if it is under the `least` share.

    The weights may mislead, so the mass is measured afresh.
    """
    dimensions = nodes.density.dimensions
    heaviest = points[np.argsort(-log_weights, kind="stable")[:_MOST_CLIMBS]]
    peaks = _unseen_peaks(nodes, heaviest, least)
    if len(peaks.points):
        return peaks
    if not dimensions:
        return None
    # The mass has no peak. Its fit starts from the mode whose patch holds the heaviest point.
    state = heaviest[0, dimensions:]
    patch = nodes.partition.home(heaviest[:1])[0]
    centre = np.r_[nodes.partition.modes.points[patch, :dimensions], state]
    frame = nodes.partition.modes.frames[patch]
    has_same_state = (points[:, dimensions:] == state).all(axis=1)
    return _fitted_patch(nodes, centre, frame, points[has_same_state], log_weights[has_same_state], least, rng)


def _unseen_peaks(nodes: Rule, starts: Array, least: float) -> Modes:
    """Climbs from the starts, and returns the peaks that the nodes do not see and whose mass may matter."""
    density = nodes.density
    frames = nodes.partition.modes.frames[nodes.partition.home(starts)]
    peaks = calibrated(density, distinct(climb(density, starts, frames), density.dimensions))
    log_shares = peaks.log_masses + density.dimensions * _LOG_ROOT_TWO_PI - nodes.log_total
    return peaks.some(unseen(nodes, peaks.points, peaks.heights) & (log_shares > np.log(least * _PEAK_DOUBT)))


def _fitted_patch(
    nodes: Rule, centre: Array, frame: Array, points: Array, log_weights: Array, least: float, rng: np.random.Generator
) -> Modes | None:
    """Fits a normal to the unseen mass by population Monte Carlo. Returns it as a mode, or None if it is too light."""
    dimensions = len(frame)
    for _ in range(_ROUNDS):
        centre, frame = _refitted(centre, frame, points, log_weights)
        z = rng.standard_normal((_DRAWS_PER_DIMENSION * dimensions, dimensions))
        points = centre + np.pad(_WIDENING * z @ frame.T, ((0, 0), (0, centre.size - dimensions)))
        heights = nodes.density(points.T)
        log_volume = np.linalg.slogdet(frame)[1]
        log_weights = heights - _log_normal(z) + log_volume + dimensions * np.log(_WIDENING) - np.log(len(z))
        is_unseen = unseen(nodes, points, heights)
        if not is_unseen.any():
            return None
        points = points[is_unseen]
        log_weights = log_weights[is_unseen]
    log_mass = log_sum(log_weights)
    if log_mass - nodes.log_total < np.log(least):
        return None
    # The height at which a normal of this shape has that mass.
    height = log_mass - log_volume - dimensions * _LOG_ROOT_TWO_PI
    return Modes(centre[None], frame[None], np.array([height]))


def _refitted(centre: Array, frame: Array, points: Array, log_weights: Array) -> tuple[Array, Array]:
    """Returns the points' weighted mean, and a square root of their covariance.

    Both are shrunk toward the old centre and shape, as far as the effective points are few.
    """
    dimensions = len(frame)
    weights = softmax(log_weights)
    z = np.linalg.solve(frame, (points - centre)[:, :dimensions].T).T
    trust = 1 / (1 + _POINTS_TO_TRUST * dimensions * np.square(weights).sum())
    mean = trust * weights @ z
    z = z - mean
    covariance = (z.T * weights) @ z
    covariance = trust * covariance + (1 - trust) * np.trace(covariance) / dimensions * np.eye(dimensions)
    return centre + np.pad(frame @ mean, (0, centre.size - dimensions)), frame @ np.linalg.cholesky(covariance)
