"""Detects features so narrow that they lie between the nodes, such as a notch or a spike on a smooth density.

Lines through the posterior are summed at a very fine step, and at the nodes' own step from every offset. Where the
nodes resolve the density, or merely converge slowly, these sums scatter around the fine one, and passes differ as
much. Where most offsets miss a feature they agree with each other, and are all wrong by its mass.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.nodes.base import Nodes

# A line runs so many sds each way.
_REACH = 6.0
# It is tapered smoothly from so many sds on, so that its ends add no error.
_TAPER = 4.5
# Counted nanoseconds for all the lines, which is a small part of the quickest solve.
WORK = 1e7
# If it gives them more points, they have this share of the first set of nodes instead.
_SHARE_OF_NODES = 0.3
# At this many points a line shows any feature that holds 1e-4 of a normal.
_MOST_POINTS = 50_000
# With fewer offsets, their quartiles say nothing.
_LEAST_OFFSETS = 8
# About the step at which a smooth density's passes end.
_COARSE_STEP = 0.5
# A step that only a rough density comes to.
_ROUGH_STEP = 0.05
# Eight offsets can fall short of the worst by an eighth, and an interpolated density overshoots a jump by 9% each way.
_JUMP_ALLOWANCE = 8 / 7 * 1.18
# There is a line for each dimension, or for each patch up to this many.
_MOST_PATCHES = 4


class FineLines:
    """A density on some lines, at a step far finer than the nodes'."""

    def __init__(self, log_density: Callable[[Array], Array], points: float) -> None:
        """`log_density` maps distances in sds to (line, distance). With too few `points` a line, nothing is shown."""
        size = int(min(points, _MOST_POINTS))
        self._step = 2 * _REACH / max(size, 1)
        # (line, distance). Each line's weights sum to 1.
        self._weights = np.zeros((0, size))
        if _LEAST_OFFSETS * self._step <= _COARSE_STEP:
            distances = self._step * np.arange(size) - _REACH
            log_weights = np.fmax(log_density(distances), -np.inf) - (distances / _TAPER) ** 12
            weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
            self._weights = (weights / weights.sum(axis=1, keepdims=True))[np.isfinite(weights).all(axis=1)]

    @classmethod
    def through(cls, first: Nodes, rng: np.random.Generator) -> "FineLines":
        """Returns lines in random directions through typical nodes of the first, coarse set."""
        partition = first.partition
        dimensions = partition.dimensions
        count = max(dimensions, min(partition.count, _MOST_PATCHES))

        def log_density(distances: Array) -> Array:
            centres = first.typical[((np.arange(count) + 0.5) / count * first.typical.size).astype(int)]
            directions = rng.standard_normal((count, dimensions))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            t = first.t[centres, None] + distances[:, None] * directions[:, None]
            patch = np.repeat(first.patch[centres], distances.size)
            return partition.log_density(patch, t.reshape(-1, dimensions)).reshape(count, -1)

        if not dimensions:
            return cls(log_density, 0)
        return cls(log_density, max(WORK / first.density.work, _SHARE_OF_NODES * first.size) / count)

    def _coarse_sums(self, offsets: int) -> Array:
        """Returns the sums (line, offset) at `offsets` times the fine step. Their mean is 1."""
        count, size = self._weights.shape
        padded = np.pad(self._weights, ((0, 0), (0, -size % offsets)))
        return offsets * padded.reshape(count, -1, offsets).sum(axis=1)

    def hidden(self) -> Array:
        """Returns, for each line, the share of its mass that coarse nodes get wrong with no sign of it."""
        if not self._weights.size:
            return np.zeros(1)
        sums = self._coarse_sums(int(_COARSE_STEP / self._step))
        lower_quartile, median, upper_quartile = np.quantile(sums, [0.25, 0.5, 0.75], axis=1)
        return np.maximum(np.abs(median - 1) - (upper_quartile - lower_quartile), 0)

    def error(self, step: float, dimensions: int, least: float) -> float:
        """Returns the error at this step from the worst offset, if passes may agree by luck; and otherwise 0.

        They may where more than the `least` mass is hidden. They may too where a single dimension has jumps, which no
        neighbouring lines of nodes average out.
        """
        if not self._weights.size:
            return 0.0
        has_hidden_mass = self.hidden().mean() > least
        may_have_jumps = dimensions == 1 and step < _ROUGH_STEP
        if not (has_hidden_mass or may_have_jumps):
            return 0.0
        offsets = max(int(step / self._step), _LEAST_OFFSETS)
        worst = np.abs(self._coarse_sums(offsets) - 1).max(axis=1).mean()
        # Past the lines' own resolution the error is taken to fall as it does at a jump: in proportion to the step.
        return float(_JUMP_ALLOWANCE * worst * step / (offsets * self._step))
