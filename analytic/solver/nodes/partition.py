"""A partition of unity (Shepard, 1968; Becke, 1988): ∫ p = Σₖ ∫ sₖ p, where the shares sₖ = cₖ / Σ c sum to 1.

Each mode has a *patch*, whose *claim* cₖ(x) is a Student t bump of that mode's own height and width. So each integrand
has one peak, and is summed in coordinates t that suit it. Only *siblings*, the patches whose modes have the same values
of the discrete variables (the same state), share the density with each other.

Here `points` are (point, coordinate), `t` is (point, dimension), and `patch` gives one patch for each point.
"""

import copy
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.peaks import Modes, state_numbers

# A patch's coordinates are linear to about this many sds, and logarithmic beyond.
_STRETCH = 3.0
# The claims' degrees of freedom. With lighter tails the shares would change too abruptly between modes for a lattice.
_SHARING_DF = 12.0
# Numbers that one batch may hold.
_BATCH_NUMBERS = 2_000_000
# Nanoseconds for one sibling's claim, for each coordinate of a point.
_CLAIM_WORK = 30
# A frame is set square with the axes if that adds less than this to its log volume.
_MOST_SQUARING = np.log(2)


def _sibling_table(states: Array) -> Array:
    """Returns (patch, k): the patches that have the same state as each, padded with -1."""
    order = np.argsort(states, kind="stable")
    counts = np.bincount(states)
    earlier_patches = np.cumsum(counts) - counts
    rank_within_state = np.arange(states.size) - earlier_patches[states[order]]
    patches_by_state = np.full((counts.size, counts.max()), -1)
    patches_by_state[states[order], rank_within_state] = order
    return patches_by_state[states]


class PartitionOfUnity:
    """A patch's coordinate t lies at mode + frame · 3 sinh(t / 3), so that few nodes reach far into heavy tails."""

    def __init__(self, density: Collapsed, modes: Modes) -> None:
        self.density = density
        self.modes = modes
        self.dimensions = density.dimensions
        self.count = len(modes.points)
        self._log_volumes = np.linalg.slogdet(modes.frames)[1]
        self._inverse_frames = np.linalg.inv(modes.frames)
        # (patch, k): the patches of the same state, itself among them, and then -1.
        self.siblings = _sibling_table(state_numbers(modes.points, self.dimensions))

    @property
    def inside_to_rim(self) -> float:
        """The ratio of ∫ s to ∫ s (1 − s), for the share s of a narrow patch within a broad one."""
        return (_SHARING_DF + self.dimensions) / max(self.dimensions, 1)

    def over(self, density: Collapsed) -> "PartitionOfUnity":
        """Returns the same patches, for a refinement of the density."""
        other = copy.copy(self)
        other.density = density
        return other

    def points(self, patch: Array, t: Array) -> Array:
        """Returns the points that have coordinates `t` in their patches."""
        points = self.modes.points[patch]
        points[:, : self.dimensions] += self._times(self.modes.frames, patch, _STRETCH * np.sinh(t / _STRETCH))
        return points

    def coordinates(self, patch: Array, points: Array) -> Array:
        """Returns the coordinates t of the points in their patches."""
        return _STRETCH * np.arcsinh(self._whitened(patch, points) / _STRETCH)

    def _times(self, matrices: Array, patch: Array, vectors: Array) -> Array:
        """Multiplies each vector by its patch's matrix, a column at a time so that no matrix is copied for each."""
        if self.count == 1:
            return vectors @ matrices[0].T
        products = 0 * vectors
        for k in range(self.dimensions):
            products = products + matrices[patch, :, k] * vectors[:, k, None]
        return products

    def _whitened(self, patch: Array, points: Array) -> Array:
        """Returns each point's offset from its patch's mode, in that mode's sds."""
        offsets = (points - self.modes.points[patch])[:, : self.dimensions]
        return self._times(self._inverse_frames, patch, offsets)

    def _log_claim(self, patch: Array, points: Array) -> Array:
        """Returns the log of each patch's claim on its point, which is -inf for the patch -1."""
        squared_distances = np.square(self._whitened(patch, points)).sum(axis=1)
        falls = (_SHARING_DF + self.dimensions) / 2 * np.log1p(squared_distances / _SHARING_DF)
        return np.where(patch >= 0, self.modes.heights[patch] - falls, -np.inf)

    def _log_claims_of_siblings(self, patch: Array, points: Array) -> Array:
        """Returns (sibling, point)."""
        return np.array([self._log_claim(sibling[patch], points) for sibling in self.siblings.T])

    def home(self, points: Array) -> Array:
        """Returns, for each point, the patch that claims most of it, or -1 if its state has none."""
        states = state_numbers(np.vstack([self.modes.points, points]), self.dimensions)
        patch_of_state = np.full(states.max() + 1, -1)
        patch_of_state[states[: self.count]] = np.arange(self.count)
        any_patch = patch_of_state[states[self.count :]]
        best = np.fmax(self._log_claims_of_siblings(any_patch, points), -np.inf).argmax(axis=0)
        return np.where(any_patch >= 0, self.siblings[any_patch, best], -1)

    def log_factor(self, patch: Array, t: Array, points: Array) -> Array:
        """Returns what turns the model's log density into the patch's, in t: the Jacobian and the patch's share."""
        log_factors = self._log_volumes[patch] + np.log(np.cosh(t / _STRETCH)).sum(axis=1)
        if self.siblings.shape[1] > 1:
            for batch in self.batches(patch.size):
                log_total_claim = log_sum(self._log_claims_of_siblings(patch[batch], points[batch]))
                log_factors[batch] += self._log_claim(patch[batch], points[batch]) - log_total_claim
        return log_factors

    def batches(self, count: int) -> list[slice]:
        """Divides `count` points into batches small enough to hold every sibling's claim on them."""
        batch_size = _BATCH_NUMBERS // self.siblings.shape[1]
        return [slice(first, first + batch_size) for first in range(0, count, batch_size)]

    def shares(self, patch: Array, points: Array) -> Array:
        """Returns the share (sibling, point) that each sibling of a point's patch has of it."""
        return softmax(self._log_claims_of_siblings(patch, points), axis=0)

    def log_density(self, patch: Array, t: Array) -> Array:
        """Returns the log of each patch's share of the density, in its own coordinates."""
        self.density.clock.tick(_CLAIM_WORK * t.size * (self.siblings.shape[1] - 1))
        points = self.points(patch, t)
        return self.density(points.T) + self.log_factor(patch, t, points)


def _squared_with_axes(frames: Array) -> Array:
    """Replaces each frame that is nearly square with the axes by the diagonal matrix of its sds."""
    sds = np.linalg.norm(frames, axis=2)
    is_nearly_square = np.log(sds).sum(axis=1) - np.linalg.slogdet(frames)[1] < _MOST_SQUARING
    return np.where(is_nearly_square[:, None, None], sds[:, None] * np.eye(frames.shape[1]), frames)


class Tilted(PartitionOfUnity):
    """The same patches for the density times a factor."""

    def __init__(self, partition: PartitionOfUnity, log_tilt: Callable[[Array], Array], most: float) -> None:
        """`log_tilt` maps (coordinate, point) to the factor's log.

        After `most` points have been evaluated the density is NaN, which ends a lattice's growth.
        """
        # A heavy tail runs along a coordinate, and far out the least slant in a frame would lose it.
        modes = partition.modes._replace(frames=_squared_with_axes(partition.modes.frames))
        super().__init__(partition.density, modes)
        self._log_tilt = log_tilt
        self._points_left = most

    def log_density(self, patch: Array, t: Array) -> Array:
        if self._points_left <= 0:
            return np.full(patch.size, np.nan)
        self._points_left -= patch.size
        log_densities = super().log_density(patch, t)
        is_finite = np.isfinite(log_densities)
        if is_finite.any():
            log_densities[is_finite] += self._log_tilt(self.points(patch[is_finite], t[is_finite]).T)
        return log_densities
