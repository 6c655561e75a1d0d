"""Climbs to the peaks of a density from many starts at once, and measures their widths.

The step is Newton's, x + |H|⁻¹ g, with the Hessian's eigenvalues made positive and a line search (Nocedal and Wright,
2006, "Numerical Optimization", section 3.4). Both g and H are central differences.

A *height* is a log density. A *frame* is a square matrix whose columns are about one sd long, so that frame · frameᵀ is
about the covariance. A point has its continuous coordinates first, and then its *state*: any discrete values.
"""

from typing import NamedTuple, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.nodes.climbing import Climbs, heights_around

# The multiples of Newton's step that the line search tries.
_STRIDES = np.array([0.02, 0.12, 0.5, 1, 2, 5, 20])
# The length of a difference, in sds. So long a step smooths over kinks.
_STENCIL_STEP = 0.5
_MOST_STEPS = 150
# A climb ends when a step gains less than this in height: within 0.06 sd of the peak.
_LEAST_GAIN = 2e-3
# A start is given up if, at its present pace, it would end this far below the best.
_HOPELESS_MARGIN = 100.0
# No start is given up until after this step.
_FIRST_HOPELESS_STEP = 25

# A step shrinks a frame's column by at most this factor, so that one bad stencil cannot ruin it.
_LEAST_RESCALING = 0.02
# It lengthens one by at most this factor.
_MOST_RESCALING = 4.0
# A frame may keep growing for so many steps, in which it reaches a scale of 1e18.
_MOST_GROWING_STEPS = 30
# A frame is steady once the log of each column's rescaling is less than this.
_STEADY_LOG_RESCALING = 0.5
# A frame is divided by this if its stencil reaches to where the density is unusable.
_RETREAT = 3
# Differences must be this share of the height to stand out from its rounding.
_CLEAR_OF_ROUNDING = 1e-7
# Arithmetic on heights larger than this overflows.
_LARGEST_HEIGHT = 1e150

# A frame fits its peak if the falls at one column each way add to within these. For a normal they add to 1.
_FITTING_FALLS = (0.3, 4.0)
# For a frame that fits, the place where the height has fallen by 2 is taken to be at most so many columns away.
_MOST_REACH_IF_FITTING = 8
# The steps, in log distance, of the bisection for that place.
_LOG_REACH_STEPS = 4 / 2.0 ** np.arange(7)
# A peak's steep side counts as at least this share of its gentle one, or a wall would leave it no width.
_LEAST_SIDE = 1 / 6

# Two peaks are distinct if the lower is this many of the higher's sds away.
_APART = 2.5
# Or if the lower is wider, by this log factor for each axis.
_LOG_WIDTH_APART = 2.5
# Or if the higher is this many of the lower's sds away, as from a spike on its flank...
_APART_FOR_LOWER = 4.0
# ...provided that the lower is at least this many of the higher's sds away.
_NOT_COINCIDENT = 0.5


class Climbable(Protocol):
    """All that a climb needs of a density."""

    @property
    def dimensions(self) -> int:
        """The number of leading coordinates that may move."""

    def __call__(self, points: Array) -> Array:
        """Maps (coordinate, point) to heights."""


class Modes(NamedTuple):
    # (mode, coordinate)
    points: Array
    # (mode, dimension, dimension)
    frames: Array
    heights: Array

    @property
    def log_masses(self) -> Array:
        """Laplace's estimate of each mode's log mass, up to a constant."""
        return self.heights + np.linalg.slogdet(self.frames)[1]

    def some(self, which: Array) -> "Modes":
        """Returns the modes that an array of indices or a mask selects."""
        return Modes(self.points[which], self.frames[which], self.heights[which])

    def heaviest(self, log_drop: float) -> "Modes":
        """Returns the modes whose log masses are within `log_drop` of the greatest."""
        log_masses = self.log_masses
        return self.some(np.flatnonzero(log_masses > log_masses.max(initial=-np.inf) - log_drop))


def together(*groups: Modes) -> Modes:
    """Joins several sets of modes, in order."""
    return Modes(
        np.concatenate([modes.points for modes in groups]),
        np.concatenate([modes.frames for modes in groups]),
        np.concatenate([modes.heights for modes in groups]),
    )


def state_numbers(points: Array, dimensions: int) -> Array:
    """Numbers the points (point, coordinate) from 0, so that those with one state have one number."""
    states = points[:, dimensions:]
    if not states.size:
        return np.zeros(len(points), dtype=int)
    return np.unique(states, axis=0, return_inverse=True)[1]


class _Stencil:
    """The central differences that give a gradient and a Hessian: along each axis, and along each sum of two."""

    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._first, self._second = np.triu_indices(dimensions, 1)
        axes = np.eye(dimensions)
        forward = np.vstack([axes, axes[self._first] + axes[self._second]]) * _STENCIL_STEP
        # (move, dimension), in sds.
        self.moves = np.vstack([forward, -forward])

    def gradients(self, forward: Array, backward: Array) -> Array:
        """Returns (climb, dimension), from the rises (climb, move) each way."""
        return (forward - backward)[:, : self._dimensions] / (2 * _STENCIL_STEP)

    def precisions(self, forward: Array, backward: Array) -> Array:
        """Returns minus the Hessians (climb, dimension, dimension), from the rises (climb, move) each way."""
        curvatures = -(forward + backward) / _STENCIL_STEP**2
        along_axes = curvatures[:, : self._dimensions]
        along_sums = curvatures[:, self._dimensions :]
        mixed = (along_sums - along_axes[:, self._first] - along_axes[:, self._second]) / 2
        precisions = along_axes[..., None] * np.eye(self._dimensions)
        precisions[:, self._first, self._second] = mixed
        precisions[:, self._second, self._first] = mixed
        return precisions


def climb(density: Climbable, points: Array, frames: Array, *, most_steps: int = _MOST_STEPS) -> Modes:
    """Runs Newton's method from each start (start, coordinate) that has some density, with a first frame for each.

    Each step fits the frame to the curvature, so the differences span about half an sd, which no kink upsets.
    """
    heights = density(points.T)
    has_density = np.isfinite(heights)
    climbs = Climbs(points[has_density], heights[has_density], density.dimensions)
    frames = frames[has_density]
    # The latest frames that came from usable differences.
    measured_frames = frames.copy()
    stencil = _Stencil(density.dimensions)
    for step in range(most_steps):
        active = climbs.active
        if not active.size:
            break
        frame = frames[active]
        stencil_moves = stencil.moves @ frame.mT
        stencil_heights = climbs.try_moves(density, stencil_moves)
        is_usable = np.isfinite(stencil_heights).all(axis=1) & (np.abs(stencil_heights).max(axis=1) < _LARGEST_HEIGHT)
        forward, backward = (np.where(is_usable[:, None], rises, 0) for rises in climbs.rises(stencil_heights))

        curvatures, eigenvectors = np.linalg.eigh(stencil.precisions(forward, backward))
        # Far from a mode the height is large, and differences must be too, to stand out from its rounding.
        wanted_curvature = np.maximum(1, _CLEAR_OF_ROUNDING * np.abs(climbs.heights[active]))[:, None]
        curvatures = np.maximum(np.abs(curvatures), wanted_curvature / _MOST_RESCALING**2)
        slopes = np.einsum("ri,rij->rj", stencil.gradients(forward, backward), eigenvectors)
        principal_axes = frame @ eigenvectors
        newton_steps = np.einsum("rij,rj->ri", principal_axes, slopes / curvatures)

        # A point of the stencil is taken if it beats the whole line.
        line_moves, line_heights = climbs.try_line(density, newton_steps, _STRIDES)
        gains = climbs.take_best(np.hstack([stencil_moves, line_moves]), np.hstack([stencil_heights, line_heights]))

        rescaling = np.clip(np.sqrt(wanted_curvature / curvatures), _LEAST_RESCALING, _MOST_RESCALING)
        frames[active] = np.where(is_usable[:, None, None], principal_axes * rescaling[:, None], frame / _RETREAT)
        measured_frames[active[is_usable]] = frames[active[is_usable]]

        # A frame that is still far too small to feel the curvature has not yet shown whether this is a peak.
        is_growing = is_usable & (rescaling == _MOST_RESCALING).any(axis=1) & (step < _MOST_GROWING_STEPS)
        is_hopeless = climbs.is_hopeless((_MOST_STEPS - step) * gains, _HOPELESS_MARGIN)
        climbs.retire(
            has_progressed=(gains > _LEAST_GAIN) | is_growing,
            is_steady=is_usable & (np.abs(np.log(rescaling)) < _STEADY_LOG_RESCALING).all(axis=1),
            patience=1,
            is_hopeless=is_hopeless & (step > _FIRST_HOPELESS_STEP),
        )
    return Modes(climbs.points, measured_frames, density(climbs.points.T))


def calibrated(density: Collapsed, modes: Modes) -> Modes:
    """Returns the modes with triangular frames, each column half the way to where the height has fallen by 2.

    For a normal that is one sd. Where the two sides differ, it is their geometric mean.
    """
    dimensions = density.dimensions
    if not dimensions or not len(modes.points):
        return modes
    frames = np.linalg.qr(modes.frames.mT, mode="r").mT
    frames = frames * np.where(np.diagonal(frames, axis1=1, axis2=2) < 0, -1, 1)[:, None]
    # (mode, each column and then its opposite, dimension)
    directions = np.hstack([frames.mT, -frames.mT])

    def falls(moves: Array) -> Array:
        return modes.heights[:, None] - heights_around(density, modes.points, moves)

    log_reach = np.full(directions.shape[:2], np.log(2))
    for step in _LOG_REACH_STEPS:
        log_reach += np.where(falls(directions * np.exp(log_reach)[..., None]) < 2, step, -step)
    # A frame that already fits its peak stays near it, even where that peak stands on a broad shoulder.
    two_sided_falls = falls(directions).reshape(-1, 2, dimensions).sum(axis=1)
    is_fitting = (two_sided_falls > _FITTING_FALLS[0]) & (two_sided_falls < _FITTING_FALLS[1])
    log_reach = np.where(np.tile(is_fitting, 2), np.minimum(log_reach, np.log(_MOST_REACH_IF_FITTING)), log_reach)
    reach = np.exp(log_reach).reshape(-1, 2, dimensions)
    gentle_side = reach.max(axis=1)
    steep_side = np.maximum(reach.min(axis=1), _LEAST_SIDE * gentle_side)
    scales = np.sqrt(steep_side * gentle_side) / 2
    return modes._replace(frames=frames * scales[:, None])


def _are_apart(lower: Modes, higher: Modes, dimensions: int) -> Array:
    """Marks each lower mode that is a different peak from the higher one in the same row."""
    gaps = (lower.points[:, :dimensions] - higher.points[:, :dimensions])[..., None]
    in_higher_sds = np.linalg.norm(np.linalg.solve(higher.frames, gaps), axis=(1, 2))
    in_lower_sds = np.linalg.norm(np.linalg.solve(lower.frames, gaps), axis=(1, 2))
    log_volume_ratios = np.linalg.slogdet(lower.frames)[1] - np.linalg.slogdet(higher.frames)[1]
    is_spike_on_flank = (in_lower_sds > _APART_FOR_LOWER) & (in_higher_sds > _NOT_COINCIDENT)
    is_far_wider = log_volume_ratios > _LOG_WIDTH_APART * max(dimensions, 1)
    return (in_higher_sds > _APART) | is_spike_on_flank | is_far_wider


def distinct(modes: Modes, d: int) -> Modes:
    """Returns the highest mode of each cluster in each state, the heaviest first. `d` coordinates are continuous."""
    modes = modes.some(np.flatnonzero(np.isfinite(modes.log_masses)))
    states = state_numbers(modes.points, d)
    # By state, and within a state from the highest down.
    remaining = np.lexsort((-modes.heights, states))
    kept = [np.zeros(0, dtype=int)]
    while remaining.size:
        is_highest = np.r_[True, np.diff(states[remaining]) != 0]
        kept.append(remaining[is_highest])
        highest_of_own_state = remaining[is_highest][np.cumsum(is_highest) - 1]
        remaining = remaining[_are_apart(modes.some(remaining), modes.some(highest_of_own_state), d)]
    modes = modes.some(np.concatenate(kept))
    return modes.some(np.argsort(-modes.log_masses))
