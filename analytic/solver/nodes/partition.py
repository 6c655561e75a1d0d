"""A partition of unity (Shepard, 1968; Becke, 1988): ∫ p = Σₖ ∫ sₖ p, where the shares sₖ = cₖ / Σ c sum to 1.

Each mode has a patch, and claims cₖ(x), a Student t bump of its own height and width. So each integrand has one peak,
and is summed in coordinates that suit it.
"""

import copy
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.peaks import Modes

# A patch's coordinates are linear to about this many sds, and logarithmic beyond.
_STRETCH = 3.0
# The claims' degrees of freedom. With lighter tails the shares would change too abruptly between modes for a lattice.
_SHARING_DF = 12.0
# Numbers that one batch may hold.
_ROOM = 2_000_000
# A frame is set square with the axes if that at most doubles its volume.
_MOST_SQUARING = np.log(2)


class PartitionOfUnity:
    """A patch's coordinate t lies at mode + frame · 3 sinh(t / 3), so that few nodes reach far into heavy tails."""

    def __init__(self, density: Collapsed, modes: Modes) -> None:
        self.density, self.modes, self.dimensions = density, modes, density.dimensions
        self.count = len(modes.points)
        self._log_volumes, self._inverses = np.linalg.slogdet(modes.frames)[1], np.linalg.inv(modes.frames)
        state = np.unique(modes.points[:, self.dimensions :], axis=0, return_inverse=True)[1]
        order, counts = np.argsort(state, kind="stable"), np.bincount(state)
        table = np.full((counts.size, counts.max()), -1)
        table[state[order], np.arange(self.count) - (np.cumsum(counts) - counts)[state[order]]] = order
        # (patch, k): the patches of the same state, and then -1.
        self.siblings = table[state]

    @property
    def inside_to_rim(self) -> float:
        """∫ s over ∫ s (1 − s), for the share s of a narrow patch within a broad one."""
        return (_SHARING_DF + self.dimensions) / max(self.dimensions, 1)

    def over(self, density: Collapsed) -> "PartitionOfUnity":
        """The same patches, for a refinement of the density."""
        other = copy.copy(self)
        other.density = density
        return other

    def points(self, patch: Array, t: Array) -> Array:
        """(node, coordinate) from (node, t)."""
        points, offsets = self.modes.points[patch], _STRETCH * np.sinh(t / _STRETCH)
        points[:, : self.dimensions] += self._times(self.modes.frames, patch, offsets)
        return points

    def _times(self, matrices: Array, patch: Array, vectors: Array) -> Array:
        if self.count == 1:
            return vectors @ matrices[0].T
        return sum((matrices[patch, :, k] * vectors[:, k, None] for k in range(self.dimensions)), 0 * vectors)

    def _offsets(self, patch: Array, points: Array) -> Array:
        return self._times(self._inverses, patch, (points - self.modes.points[patch])[:, : self.dimensions])

    def coordinates(self, patch: Array, points: Array) -> Array:
        return _STRETCH * np.arcsinh(self._offsets(patch, points) / _STRETCH)

    def _claim(self, patch: Array, points: Array) -> Array:
        distance = np.square(self._offsets(patch, points)).sum(axis=1)
        fall = (_SHARING_DF + self.dimensions) / 2 * np.log1p(distance / _SHARING_DF)
        return np.where(patch >= 0, self.modes.heights[patch] - fall, -np.inf)

    def home(self, points: Array) -> Array:
        """For each point, the patch that claims most of it, or -1 if its state has none."""
        states = np.vstack([self.modes.points, points])[:, self.dimensions :]
        state = np.unique(states, axis=0, return_inverse=True)[1] if states.size else np.zeros(len(states), dtype=int)
        known = np.full(state.max() + 1, -1)
        known[state[: self.count]] = np.arange(self.count)
        patch = known[state[self.count :]]
        best = np.argmax([np.fmax(self._claim(other[patch], points), -np.inf) for other in self.siblings.T], axis=0)
        return np.where(patch >= 0, self.siblings[patch, best], -1)

    def log_factor(self, patch: Array, t: Array, points: Array) -> Array:
        """What turns the model's log density into the patch's, in t: the Jacobian and the patch's share."""
        found = self._log_volumes[patch] + np.log(np.cosh(t / _STRETCH)).sum(axis=1)
        if self.siblings.shape[1] > 1:
            for some in self.batches(patch.size):
                claims = [self._claim(other[patch[some]], points[some]) for other in self.siblings.T]
                found[some] += self._claim(patch[some], points[some]) - log_sum(np.array(claims))
        return found

    def batches(self, count: int) -> list[slice]:
        """Of points, few enough to hold every sibling's claim on them."""
        step = _ROOM // self.siblings.shape[1]
        return [slice(low, low + step) for low in range(0, count, step)]

    def shares(self, patch: Array, points: Array) -> Array:
        """(sibling, point)."""
        return softmax([self._claim(other[patch], points) for other in self.siblings.T], axis=0)

    def log_density(self, patch: Array, t: Array) -> Array:
        self.density.clock.tick(30 * t.size * (self.siblings.shape[1] - 1))
        points = self.points(patch, t)
        return self.density(points.T) + self.log_factor(patch, t, points)


class Tilted(PartitionOfUnity):
    """The same patches for the density times a factor. Past `most` points it is NaN, which ends a lattice's growth."""

    def __init__(self, partition: PartitionOfUnity, log_tilt: Callable[[Array], Array], most: float) -> None:
        # A heavy tail runs along a coordinate, and far out the least slant in a frame would lose it.
        modes = partition.modes
        sds = np.linalg.norm(modes.frames, axis=2)
        is_near = np.log(sds).sum(axis=1) - np.linalg.slogdet(modes.frames)[1] < _MOST_SQUARING
        frames = np.where(is_near[:, None, None], sds[:, None] * np.eye(partition.dimensions), modes.frames)
        super().__init__(partition.density, modes._replace(frames=frames))
        self._log_tilt, self._left = log_tilt, most

    def log_density(self, patch: Array, t: Array) -> Array:
        if self._left <= 0:
            return np.full(patch.size, np.nan)
        self._left -= patch.size
        found = super().log_density(patch, t)
        if (felt := np.isfinite(found)).any():
            found[felt] += self._log_tilt(self.points(patch[felt], t[felt]).T)
        return found
