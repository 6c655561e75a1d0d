"""Climbs to the peaks of a density from many starts at once, and measures their widths.

The step is Newton's, x + |H|⁻¹ g, with the Hessian's eigenvalues made positive and a line search (Nocedal and Wright,
2006, "Numerical Optimization", section 3.4). Both g and H are central differences.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed

_STRIDES = np.array([0.02, 0.12, 0.5, 1, 2, 5, 20])
# In sds. So long a step smooths over kinks.
_STENCIL_STEP = 0.5
_MOST_STEPS = 150
# A frame grows fourfold at a step, so in this many it reaches a scale of 1e18.
_MOST_GROWTH = 30
# A climb ends when a step gains less than this in log density: within 0.06 sd of the peak.
_LEAST_GAIN = 2e-3
# A start is given up if, at its present pace, it would end this far below the best.
_HOPELESS = 100.0
# Two peaks are distinct if the lower is this many of the higher's sds away, or narrower by this log factor an axis.
_APART = 2.5
# So are two if the higher lies the first of the lower's sds away, and the lower the second of its: a spike on a flank.
_APART_FOR_LOWER, _NOT_COINCIDENT = 4.0, 0.5
# A step changes a frame by a factor within these, so that one bad stencil cannot ruin it.
_LEAST_CHANGE, _MOST_CHANGE = 0.02, 4.0
# Differences must be this share of the log density to stand out from its rounding, and past the second they overflow.
_CLEAR_OF_ROUNDING, _LARGEST = 1e-7, 1e150
# A climb whose frame is still changing may gain nothing for so many steps, and none is hopeless before the second.
_MOST_IDLE, _FIRST_HOPELESS = 8, 25
# A frame fits its peak if the falls at one column each way add to within these. For a normal they add to 1.
_FITTING_BENDS = (0.3, 4.0)
# A peak's steep side counts as at least this share of its gentle one, or a wall would leave it no width.
_LEAST_SIDE = 1 / 6


class Modes(NamedTuple):
    """Each has a point (mode, coordinate), a frame whose columns are about one sd long, and a log density."""

    points: Array
    frames: Array
    heights: Array

    @property
    def log_masses(self) -> Array:
        return self.heights + np.linalg.slogdet(self.frames)[1]

    def some(self, which: Array) -> "Modes":
        return Modes(*(part[which] for part in self))


def together(*groups: Modes) -> Modes:
    return Modes(*map(np.concatenate, zip(*groups, strict=True)))


def around(density: Collapsed, points: Array, moves: Array) -> Array:
    """The log density at each point plus each of its moves (point, move, coordinate)."""
    trials = np.repeat(points[:, None], moves.shape[1], axis=1)
    trials[..., : moves.shape[2]] += moves
    found = density(trials.reshape(-1, points.shape[1]).T).reshape(moves.shape[:2])
    return np.where(np.isnan(found), -np.inf, found)


def climb(density: Collapsed, points: Array, frames: Array, *, most_steps: int = _MOST_STEPS) -> Modes:
    """Newton's method from all the starts at once, with differences over about half an sd, which no kink upsets."""
    d, heights = density.dimensions, density(points.T)
    points, frames, heights = (part[np.isfinite(heights)] for part in (points, frames, heights))
    first, second = np.triu_indices(d, 1)
    half = np.vstack([np.eye(d), np.eye(d)[first] + np.eye(d)[second]]) * _STENCIL_STEP
    stencil, sound = np.vstack([half, -half]), frames.copy()
    idle, open_ = np.zeros(len(points), dtype=int), np.arange(len(points) if d else 0)
    for attempt in range(most_steps):
        if not open_.size:
            break
        frame, height = frames[open_], heights[open_]
        moves = stencil @ frame.transpose(0, 2, 1)
        found = around(density, points[open_], moves)
        clear = np.isfinite(found).all(axis=1) & (np.abs(found).max(axis=1) < _LARGEST)
        up, down = np.split(np.where(clear[:, None], found - height[:, None], 0), 2, axis=1)
        bends = -(up + down) / _STENCIL_STEP**2
        curvature = bends[:, :d, None] * np.eye(d)
        curvature[:, first, second] = curvature[:, second, first] = (
            bends[:, d:] - bends[:, first] - bends[:, second]
        ) / 2
        values, vectors = np.linalg.eigh(curvature)
        # Far from a mode the density is large, and differences must be too, to stand out from its rounding.
        target = np.maximum(1, _CLEAR_OF_ROUNDING * np.abs(height))[:, None]
        values = np.maximum(np.abs(values), target / _MOST_CHANGE**2)
        slope = np.einsum("ri,rij->rj", (up - down)[:, :d] / (2 * _STENCIL_STEP), vectors)
        steps = _STRIDES[:, None] * np.einsum("rij,rj->ri", frame @ vectors, slope / values)[:, None]
        moves, found = np.hstack([moves, steps]), np.hstack([found, around(density, points[open_], steps)])
        best = found.argmax(axis=1)
        gain = found[np.arange(best.size), best] - height
        points[open_, :d] += np.where(gain[:, None] > 0, moves[np.arange(best.size), best], 0)
        heights[open_] += np.maximum(gain, 0)
        change = np.clip(np.sqrt(target / values), _LEAST_CHANGE, _MOST_CHANGE)
        frames[open_] = np.where(clear[:, None, None], frame @ vectors * change[:, None], frame / 3)
        sound[open_[clear]] = frames[open_[clear]]
        # A frame that is still far too small to feel the density's bend has not yet shown whether this is a peak.
        is_growing = clear & (change == _MOST_CHANGE).any(axis=1) & (attempt < _MOST_GROWTH)
        idle[open_] = np.where((gain > _LEAST_GAIN) | is_growing, 0, idle[open_] + 1)
        steady = clear & (np.abs(np.log(change)) < 0.5).all(axis=1)
        hopeless = (attempt > _FIRST_HOPELESS) & (
            heights[open_] + (_MOST_STEPS - attempt) * gain < heights.max() - _HOPELESS
        )
        open_ = open_[(idle[open_] < np.where(steady, 1, _MOST_IDLE)) & ~hopeless]
    return Modes(points, sound, density(points.T))


def calibrated(density: Collapsed, modes: Modes) -> Modes:
    """With triangular frames, each column half as long as the way to where the log density has fallen by 2."""
    d = density.dimensions
    if not d or not len(modes.points):
        return modes
    frames = np.linalg.qr(modes.frames.transpose(0, 2, 1), mode="r").transpose(0, 2, 1)
    frames = frames * np.where(np.diagonal(frames, axis1=1, axis2=2) < 0, -1, 1)[:, None]
    directions = np.hstack([frames.transpose(0, 2, 1), -frames.transpose(0, 2, 1)])
    log_reach = np.full(directions.shape[:2], np.log(2))
    for step in 4 / 2.0 ** np.arange(7):
        falls = modes.heights[:, None] - around(density, modes.points, directions * np.exp(log_reach)[..., None])
        log_reach += np.where(falls < 2, step, -step)
    # A frame that already fits its peak stays near it, even where that peak stands on a broad shoulder.
    bends = (modes.heights[:, None] - around(density, modes.points, directions)).reshape(-1, 2, d).sum(axis=1)
    fits = (bends > _FITTING_BENDS[0]) & (bends < _FITTING_BENDS[1])
    log_reach = np.where(np.tile(fits, 2), np.minimum(log_reach, np.log(8)), log_reach)
    sides = np.sort(np.exp(log_reach).reshape(-1, 2, d), axis=1)
    scale = np.sqrt(np.maximum(sides[:, 0], _LEAST_SIDE * sides[:, 1]) * sides[:, 1]) / 2
    return modes._replace(frames=frames * scale[:, None])


def distinct(modes: Modes, d: int) -> Modes:
    """The highest of each cluster, by state."""
    modes = modes.some(np.flatnonzero(np.isfinite(modes.log_masses)))
    state = (
        np.unique(modes.points[:, d:], axis=0, return_inverse=True)[1]
        if modes.points[:, d:].size
        else 0 * modes.heights
    )
    left, kept = np.lexsort((-modes.heights, state)), []
    while left.size:
        leads = np.r_[True, np.diff(state[left]) != 0]
        leader = left[leads][np.cumsum(leads) - 1]
        gaps = (modes.points[left, :d] - modes.points[leader, :d])[..., None]
        seen, sees = (np.linalg.norm(np.linalg.solve(modes.frames[each], gaps), axis=(1, 2)) for each in (leader, left))
        kept.append(left[leads])
        widths = np.linalg.slogdet(modes.frames[leader])[1] - np.linalg.slogdet(modes.frames[left])[1]
        left = left[
            (seen > _APART) | ((sees > _APART_FOR_LOWER) & (seen > _NOT_COINCIDENT)) | (widths < -_APART * max(d, 1))
        ]
    found = modes.some(np.concatenate([np.zeros(0, dtype=int), *kept]))
    return found.some(np.argsort(-found.log_masses))
