"""A witness for features so narrow that they lie between the nodes, such as a notch or a spike on a smooth density.

Lines through the posterior are summed at a very fine step, and at the nodes' own step from every offset. Where the
nodes resolve the density, or merely converge slowly, these sums scatter around the fine one, and passes differ as
much. Where most offsets miss a feature they agree with each other, and are all wrong by its mass.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.base import Nodes

# A line runs so many sds each way, and is tapered smoothly from the second.
_REACH, _TAPER = 6.0, 4.5
# Counted nanoseconds for all the lines, which is a small part of the quickest solve.
WORK = 1e7
# They may instead have this share of the first look's nodes.
_SHARE = 0.3
# At this many points a line shows any feature that holds 1e-4 of a normal.
_MOST_POINTS = 50_000
# With fewer offsets, their quartiles say nothing.
_LEAST_OFFSETS = 8
# About the step at which a smooth density's passes end, and one that only a rough density comes to.
_COARSE_STEP, _ROUGH_STEP = 0.5, 0.05
# Eight offsets can fall short of the worst by an eighth, and an interpolated density overshoots a jump by 9% each way.
_AT_A_JUMP = 8 / 7 * 1.18
_MOST_PATCHES = 4


class FineLines:
    def __init__(self, log_density: Callable[[Array], Array], points: float) -> None:
        """`log_density` takes distances in sds, and gives (line, distance). Too few `points` show nothing."""
        size = int(min(points, _MOST_POINTS))
        self._step, self._weights = 2 * _REACH / max(size, 1), np.zeros((0, size))
        if _LEAST_OFFSETS * self._step <= _COARSE_STEP:
            along = self._step * np.arange(size) - _REACH
            found = np.fmax(log_density(along), -np.inf) - (along / _TAPER) ** 12
            weights = np.exp(found - found.max(axis=1, keepdims=True))
            self._weights = (weights / weights.sum(axis=1, keepdims=True))[np.isfinite(weights).all(axis=1)]

    @classmethod
    def through(cls, first: Nodes, rng: np.random.Generator) -> "FineLines":
        """In random directions from typical nodes."""
        partition, d = first.partition, first.partition.dimensions
        count = max(d, min(partition.count, _MOST_PATCHES))

        def log_density(along: Array) -> Array:
            starts = first.typical[((np.arange(count) + 0.5) / count * first.typical.size).astype(int)]
            directions = rng.standard_normal((count, d))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            t = first.t[starts, None] + along[:, None] * directions[:, None]
            patch = np.repeat(first.patch[starts], along.size)
            return partition.log_density(patch, t.reshape(-1, d)).reshape(count, -1)

        return cls(log_density, bool(d) * max(WORK / first.density.work, _SHARE * first.size) / count)

    def _sums(self, offsets: int) -> Array:
        """(line, offset), of which the mean is 1."""
        count, size = self._weights.shape
        return offsets * np.pad(self._weights, ((0, 0), (0, -size % offsets))).reshape(count, -1, offsets).sum(axis=1)

    def hidden(self) -> Array:
        """For each line, the share of its mass that coarse nodes get wrong with no sign of it."""
        if not self._weights.size:
            return np.zeros(1)
        low, median, high = np.quantile(self._sums(int(_COARSE_STEP / self._step)), [0.25, 0.5, 0.75], axis=1)
        return np.maximum(np.abs(median - 1) - (high - low), 0)

    def error(self, step: float, dimensions: int, least: float) -> float:
        """The error at this step from the worst offset, if passes may agree by luck: where more than the `least` mass
        is hidden, or a single dimension has jumps, which no neighbouring lines of nodes average out."""
        if not self._weights.size or not (self.hidden().mean() > least or (dimensions == 1 and step < _ROUGH_STEP)):
            return 0.0
        offsets = max(int(step / self._step), _LEAST_OFFSETS)
        # Past the lines' own resolution the error is taken to fall as it does at a jump.
        worst = np.abs(self._sums(offsets) - 1).max(axis=1).mean()
        return float(_AT_A_JUMP * worst * step / (offsets * self._step))
