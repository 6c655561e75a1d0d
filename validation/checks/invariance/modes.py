"""A search for mass that the draws never reached.

If the draws follow the density p, a one-to-one map T shows that a region has at least the mass
E[min(1, p(Tx) |T'| / p(x)); Tx in the region], which is the flow into it under a Metropolis move. The maps tried are
mirror images, relabellings, and shifts to the modes that a climb finds. A mode is never judged by its height alone.

Positions are shaped (coordinate, draw) throughout.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.validation.checks.invariance.moves import Moves

# The climbs that start around the draws, and how far from them they start, in their sds.
_STARTS = 24
_START_DISTANCES = (3, 10, 30)
_MOST_STEPS = 120
# The factors for a climb's step when the slope keeps its sign, and when it does not.
_STEP_GROWTH = 1.3
_STEP_SHRINKAGE = 0.5
# A climb ends when its steps are this small, in sds.
_SMALLEST_STEP = 0.03
# So many of the highest modes are tried. Climbs that end within so many sds of each other have found the same one.
_MOST_MODES = 4
_SAME_MODE = 3
# The draws that are mapped, and those of them that first say whether a map is worth it.
_MAPPED_DRAWS = 400
_PILOT_DRAWS = 16
# Differences stand in for a gradient in at most so many dimensions.
_MOST_DIFFERENCED = 12
# A mode's own curvature is used in at most so many.
_MOST_SHAPED = 60
# Pairs among this many variables are mirrored together.
_MOST_PAIRED = 8
# The entries of a longer vector are not taken for labels.
_MOST_LABELS = 5
# A valley is sought at these shares of the way to an image, and is at least this deep in log density.
_VALLEY_PLACES = (0.1, 0.3, 0.5, 0.7, 0.9)
_VALLEY_DEPTH = 1.0

# Positions -> their images, and the map's log Jacobian.
type Bijection = Callable[[Array], tuple[Array, float]]


class MissedMass(NamedTuple):
    coordinate: int
    # At least this share of the posterior lies beyond every draw of that coordinate.
    mass: float
    # Whether a valley parts it from the draws, so that it is another mode.
    is_apart: bool = False


def least_mass(masses: Array, ess: float) -> float:
    """A lower bound on the expectation of some masses: their mean, less three standard errors."""
    return max(float(masses.mean() - 3 * masses.std() / np.sqrt(np.clip(ess, 1, masses.size))), 0.0)


def _signed_permutation(size: int, negated: Array, order: Array | None = None) -> Bijection:
    """The map that puts the coordinates in a new `order`, if one is given, and changes the sign of those `negated`."""
    signs = np.where(np.isin(np.arange(size), negated), -1.0, 1.0)[:, None]

    def bijection(positions: Array) -> tuple[Array, float]:
        reordered = positions if order is None else positions[order]
        return reordered * signs, 0.0

    return bijection


def _symmetries(problem: Problem, continuous: Array, size: int) -> Iterator[Bijection]:
    """The mirror images and relabellings under which a posterior of `size` coordinates often repeats itself."""
    blocks = [unknown.coordinates for unknown in problem.unknowns if not unknown.discrete]
    pairs = [np.r_[pair] for pair in combinations(blocks[:_MOST_PAIRED], 2)]
    for block in (*blocks, *pairs, continuous):
        yield _signed_permutation(size, block)

    # A relabelling swaps the same two entries in all the vectors of one length.
    blocks_by_length: dict[int, list[Array]] = {}
    for block in blocks:
        blocks_by_length.setdefault(len(block), []).append(block)
    for length, vectors in blocks_by_length.items():
        if length > _MOST_LABELS:
            continue
        coordinates = np.array(vectors)
        for first, second in combinations(range(length), 2):
            order = np.arange(size)
            order[coordinates[:, [first, second]]] = coordinates[:, [second, first]]
            yield _signed_permutation(size, np.zeros(0), order)
            if length == 2:
                # The log odds of two weights change sign with their labels, and any scalar may be those.
                for scalar in blocks_by_length.get(1, []):
                    yield _signed_permutation(size, scalar, order)


class MassSearch:
    """Tries maps of one set of draws, for the one that shows the most mass beyond them."""

    def __init__(self, moves: Moves, prior_draws: Array | None, weights: Array, rng: np.random.Generator) -> None:
        """Climbs also start from the `prior_draws`, if there are any. `weights` are those of the posterior draws."""
        positions = moves.positions
        self._moves = moves
        self._prior_draws = prior_draws
        self._rng = rng
        self._continuous = moves.continuous
        self._log_density = moves.log_density
        # The draws that are mapped, with equal weights.
        self._sample = positions[:, rng.choice(len(weights), min(_MAPPED_DRAWS, len(weights)), p=weights)]
        self._sample_log_densities = self._log_density(self._sample)[0]
        # The moments of the continuous coordinates, and the range of all of them.
        self._centre = positions[self._continuous].mean(axis=1)
        self._sds = np.maximum(positions[self._continuous].std(axis=1), 1e-9)
        self._lowest = positions.min(axis=1, keepdims=True)
        self._highest = positions.max(axis=1, keepdims=True)

    @property
    def can_climb(self) -> bool:
        dimensions = self._continuous.size
        return dimensions > 0 and (self._moves.gradient is not None or dimensions <= _MOST_DIFFERENCED)

    def missed(self, ess: Array) -> MissedMass:
        """The most mass that any map shows. `ess` is by coordinate."""
        bijections = list(_symmetries(self._moves.problem, self._continuous, len(self._sample)))
        if self.can_climb:
            bijections += self._maps_to_modes()
        best = MissedMass(0, 0.0)
        for bijection in bijections:
            _, pilot_flows = self._flows(bijection, _PILOT_DRAWS)
            if not pilot_flows.mean() > max(best.mass / 2, 1e-4):
                continue
            coordinate, flows = self._flows(bijection, _MAPPED_DRAWS)
            # A flow is mass in proportion to the draws' own.
            flow = least_mass(flows, ess[coordinate])
            mass = flow / (1 + flow)
            if mass > best.mass:
                best = MissedMass(coordinate, mass, self._crosses_valley(bijection, flows))
        return best

    def _is_beyond(self, positions: Array) -> Array:
        """A mask of the coordinates that lie outside the range of the draws."""
        return (positions < self._lowest) | (positions > self._highest)

    def _flows(self, bijection: Bijection, count: int) -> tuple[int, Array]:
        """The coordinate in which most flows beyond the draws, and the flow from each of the first `count` of them."""
        images, log_jacobian = bijection(self._sample[:, :count])
        is_beyond = self._is_beyond(images)
        if not is_beyond.any():
            return 0, np.zeros(1)
        log_ratios = self._log_density(images)[0] + log_jacobian - self._sample_log_densities[:count]
        acceptance = np.exp(np.minimum(log_ratios, 0))
        flows = is_beyond * np.nan_to_num(acceptance)
        coordinate = int(flows.sum(axis=1).argmax())
        return coordinate, flows[coordinate]

    def _crosses_valley(self, bijection: Bijection, flows: Array) -> bool:
        """Whether most of the flow passes a point that is much lower than both of its ends."""
        images, _ = bijection(self._sample)
        lower_end = np.minimum(self._sample_log_densities, self._log_density(images)[0])
        on_the_way = [self._log_density(self._sample + share * (images - self._sample))[0] for share in _VALLEY_PLACES]
        stays_high = np.min(on_the_way, axis=0) > lower_end - _VALLEY_DEPTH
        return bool(flows[~stays_high].sum() > flows.sum() / 2)

    def _maps_to_modes(self) -> Iterator[Bijection]:
        """For each of the highest modes beyond the draws: a shift onto it, and a map that also matches its shape."""
        continuous = self._continuous
        peaks = self._climb()
        peaks = peaks[:, self._is_beyond(peaks)[continuous].any(axis=0)]
        if peaks.size:
            peaks = peaks[:, np.argsort(-np.nan_to_num(self._log_density(peaks)[0], nan=-np.inf))]
        for _ in range(_MOST_MODES):
            if not peaks.size:
                return
            mode = peaks[:, 0]
            is_elsewhere = np.abs(peaks[continuous] - mode[continuous, None]) > _SAME_MODE * self._sds[:, None]
            peaks = peaks[:, is_elsewhere.any(axis=0)]
            yield self._onto(mode)
            reshaping = self._reshaping(mode)
            if reshaping is not None:
                yield self._onto(mode, reshaping)

    def _onto(self, mode: Array, reshaping: Array | None = None) -> Bijection:
        """The affine map that takes the draws' centre to a mode. `reshaping` is its matrix, if it is no plain shift."""
        log_jacobian = 0.0 if reshaping is None else float(np.linalg.slogdet(reshaping)[1])

        def bijection(positions: Array) -> tuple[Array, float]:
            offsets = positions[self._continuous] - self._centre[:, None]
            if reshaping is not None:
                offsets = reshaping @ offsets
            images = positions.copy()
            images[self._continuous] = mode[self._continuous, None] + offsets
            return images, log_jacobian

        return bijection

    def _reshaping(self, mode: Array) -> Array | None:
        """The matrix that takes the draws' covariance to that of a mode's normal approximation, if it has one."""
        if len(self._continuous) > _MOST_SHAPED:
            return None
        widths = 0.01 * self._sds
        steps = np.eye(len(mode))[:, self._continuous] * widths
        precision = (self._gradient(mode[:, None] - steps) - self._gradient(mode[:, None] + steps)) / (2 * widths)
        try:
            mode_factor = np.linalg.cholesky(np.linalg.inv((precision + precision.T) / 2))
            draws_factor = np.linalg.cholesky(np.atleast_2d(np.cov(self._moves.positions[self._continuous])))
            return mode_factor @ np.linalg.inv(draws_factor)
        except np.linalg.LinAlgError:
            return None

    def _starts(self) -> Array:
        """Where the climbs start: around the draws, and at the prior's draws, wherever the density is finite."""
        points = self._sample[:, np.arange(_STARTS) % self._sample.shape[1]]
        noise = self._rng.standard_normal((len(self._continuous), _STARTS))
        points[self._continuous] += self._sds[:, None] * np.resize(_START_DISTANCES, _STARTS) * noise
        if self._prior_draws is not None:
            points = np.hstack([points, self._prior_draws])
        return points[:, np.isfinite(self._log_density(points)[0])]

    def _climb(self) -> Array:
        """Returns where the climbs end. One that comes back among the draws is stopped there.

        They use resilient propagation (Riedmiller and Braun, 1993), which needs no scale, and takes all starts at once.
        """
        continuous = self._continuous
        sds = self._sds[:, None]
        points = self._starts()
        step_sizes = np.tile(sds, points.shape[1])
        directions = np.zeros_like(points[continuous])
        finished = [points[:, :0]]
        for _ in range(_MOST_STEPS):
            if not points.size:
                break
            signs = np.sign(self._gradient(points))
            continues = signs * directions > 0
            has_overshot = signs * directions < 0
            step_sizes *= np.select([continues, has_overshot | (signs == 0)], [_STEP_GROWTH, _STEP_SHRINKAGE], 1)
            directions = np.where(has_overshot, 0, signs)
            points[continuous] += directions * step_sizes

            is_among_draws = (np.abs(points[continuous] - self._centre[:, None]) < sds).all(axis=0)
            is_climbing = (step_sizes > _SMALLEST_STEP * sds).any(axis=0) & ~is_among_draws
            finished.append(points[:, ~is_climbing])
            points = points[:, is_climbing]
            step_sizes = step_sizes[:, is_climbing]
            directions = directions[:, is_climbing]
        return np.hstack([*finished, points])

    def _gradient(self, points: Array) -> Array:
        """The gradient in the continuous coordinates, by central differences if the model has none."""
        if self._moves.gradient:
            return np.nan_to_num(self._moves.gradient(points))
        # Shaped (coordinate, coordinate that is moved, 1).
        steps = (np.eye(len(points))[:, self._continuous] * 1e-3 * self._sds)[..., None]
        above = self._log_density((points[:, None] + steps).reshape(len(points), -1))
        below = self._log_density((points[:, None] - steps).reshape(len(points), -1))
        return np.nan_to_num((above - below).reshape(len(self._continuous), -1) / (2e-3 * self._sds[:, None]))
