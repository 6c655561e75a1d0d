"""Finds the mode and the extent of each of many independent scalars, at many positions at once.

The mode is found by Newton's method on three points, safeguarded by a bracket. The ends, where the density has died
away, are found by extrapolation and then bisection on a log scale. Both are rough: they only place a grid.

Arrays are (scalar, position), and a *height* is a scalar's own log density.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.eliminators.separable import Separable

# The three points around a centre, in units of its scale.
_STENCIL = np.array([-1.0, 0, 1])[:, None]
# Stands for a height of -inf or NaN, so that differences stay finite.
_NO_DENSITY = -1e300
# A mode is found once the stencil brackets it with at least this second difference: a scale of 0.4 sds.
_LEAST_BEND = 0.15
# And with less than this: a scale of 3 sds.
_MOST_BEND = 8.0
# Once the mode is bracketed, a step changes the scale by a factor within these.
_RESCALING_LIMITS = (0.1, 4)
# After so many steps the changes of scale are damped.
_UNDAMPED_STEPS = 12
# After so many, the large second difference beside a cliff will do.
_STEPS_BESIDE_A_CLIFF = 20
_MOST_STEPS = 36
# The longest step, in scales. A parabola says little of what lies farther off.
_LONGEST_STEP = 8
# So narrow a density, as a share of its argument, is lost in rounding.
NARROWEST = 1e-11

# An end is found once it is bracketed within this factor.
_END_BRACKET = 1.3
# Or once the fall there is between that which is wanted and this multiple of it.
_MOST_OVERSHOOT = 2.2
# After so many tries for an end, any bracket will do.
_CAREFUL_TRIES = 12
# After so many, the density is taken never to die away.
_MOST_END_TRIES = 30


class ScalarModes(NamedTuple):
    centre: Array
    # About one sd.
    scale: Array
    # NaN where no usable mode was found.
    height: Array


def find_scalar_modes(
    scalars: Separable, positions: Array, first_centre: Array, first_scale: Array, *, must_converge: bool
) -> ScalarModes:
    """Searches from one centre and scale for each scalar. With `must_converge`, an unfinished search gives NaN."""
    count = positions.shape[1]
    centres = np.repeat(first_centre[:, None], count, axis=1)
    scales = np.repeat(first_scale[:, None], count, axis=1)
    heights = np.zeros_like(centres)
    # The mode is known to lie between these.
    lows = np.full(centres.shape, -np.inf)
    highs = np.full(centres.shape, np.inf)
    is_done = np.zeros(centres.shape, dtype=bool)
    # The positions at which some scalar is still being searched.
    active = np.arange(count)
    for attempt in range(_MOST_STEPS):
        centre = centres[:, active]
        scale = scales[:, active]
        stencil = centre[:, None] + scale[:, None] * _STENCIL
        stencil_heights = np.fmax(scalars.log_densities(positions[:, active], stencil), _NO_DENSITY)
        left, middle, right = stencil_heights.transpose(1, 0, 2)
        bend = np.maximum(2 * middle - left - right, 1e-300)
        is_bracketed = (middle >= left) & (middle >= right)
        is_lost = stencil_heights.max(axis=1) == _NO_DENSITY
        step = _newton_step(right - left, bend, is_bracketed)
        rescaling = _rescaling(step, bend, is_bracketed & ~is_lost, is_damped=attempt >= _UNDAMPED_STEPS)

        # A step that would leave what is known of the mode's place bisects it instead.
        low = np.where(is_bracketed, -np.inf, np.where(step > 0, centre, lows[:, active]))
        high = np.where(is_bracketed, np.inf, np.where(step < 0, centre, highs[:, active]))
        lows[:, active] = low
        highs[:, active] = high
        moved = centre + scale * step
        moved = np.where((moved <= low) | (moved >= high), (low + high) / 2, moved)

        was_done = is_done[:, active]
        centres[:, active] = np.where(was_done, centre, moved)
        scales[:, active] = np.where(was_done, scale, np.minimum(scale * rescaling, (high - low) / 3))
        heights[:, active] = np.where(was_done, heights[:, active], middle)
        has_good_scale = (bend > _LEAST_BEND) & ((bend < _MOST_BEND) | (attempt > _STEPS_BESIDE_A_CLIFF))
        is_finished = was_done | (is_bracketed & has_good_scale)
        is_done[:, active] = is_finished
        active = active[~is_finished.all(axis=0) & ~is_lost.all(axis=0)]
        if not active.size:
            break
    is_usable = (heights > _NO_DENSITY) & (scales > NARROWEST * np.abs(centres))
    if must_converge:
        is_usable &= is_done
    return ScalarModes(centres, scales, np.where(is_usable, heights, np.nan))


def _newton_step(rise: Array, bend: Array, is_bracketed: Array) -> Array:
    """Returns the step, in scales, from the rise across the stencil and minus its second difference."""
    to_vertex = rise / (2 * bend)
    # Beside a cliff the parabola misleads, so the centre stays while the scale shrinks.
    within_stencil = to_vertex * (bend < _MOST_BEND)
    uphill = np.sign(rise) * np.clip(np.abs(to_vertex), 1, _LONGEST_STEP)
    return np.where(is_bracketed, within_stencil, uphill)


def _rescaling(step: Array, bend: Array, is_at_mode: Array, *, is_damped: bool) -> Array:
    """Returns the factor for the scale: at a mode, that which makes it one sd. Until then the scale grows."""
    to_one_sd = np.clip(bend**-0.5, *_RESCALING_LIMITS)
    if is_damped:
        to_one_sd = to_one_sd**0.5
    # It grows most if the step was cut short, and least if the parabola chose the step.
    growth = np.where(np.abs(step) > 1, 1.2, 2)
    growth = np.where(np.abs(step) == _LONGEST_STEP, 3, growth)
    return np.where(is_at_mode, to_one_sd, growth)


def find_scalar_ends(scalars: Separable, positions: Array, modes: ScalarModes, drop: float) -> Array:
    """Returns the distances (scalar, side, position) from the modes at which the height has fallen by `drop`.

    They are NaN where the density never dies away.
    """
    sides = np.array([-1.0, 1.0])[:, None]
    centre = modes.centre[:, None]
    scale = modes.scale[:, None]
    mode_height = modes.height[:, None]
    # The first trial lies a little beyond a normal's end.
    trials = np.sqrt(2.4 * drop) * scale * np.ones((2, 1))
    # The farthest distance known to be within the end, and the nearest known to be beyond it.
    nears = np.zeros_like(trials)
    fars = np.full_like(trials, np.inf)
    active = np.arange(positions.shape[1])
    for attempt in range(_MOST_END_TRIES):
        trial = trials[..., active]
        heights = scalars.log_densities(positions[:, active], centre[..., active] + sides * trial)
        # A far value stands for more width, so it must fall farther.
        fall = mode_height[..., active] - heights - np.log1p(trial / scale[..., active]) / 2
        is_within = fall < drop
        near = np.where(is_within, trial, nears[..., active])
        far = np.where(is_within, fars[..., active], trial)
        nears[..., active] = near
        fars[..., active] = far

        is_finished = (far < _END_BRACKET * near) | (~is_within & (fall < _MOST_OVERSHOOT * drop))
        is_finished |= (attempt > _CAREFUL_TRIES) & np.isfinite(far)
        is_finished |= np.isnan(mode_height[..., active])
        trials[..., active] = np.where(is_finished, far, _next_trial(trial, fall, near, far, drop, attempt))
        active = active[~is_finished.all(axis=(0, 1))]
        if not active.size:
            break
    return np.where(np.isfinite(fars + mode_height), fars, np.nan)


def _next_trial(trial: Array, fall: Array, near: Array, far: Array, drop: float, attempt: int) -> Array:
    """Returns the next distance to try, from the fall at the last and the bracket so far."""
    # With nothing known beyond the end, the fall is taken to be linear, and the growth speeds up from try to try.
    outward = trial * np.clip(1.2 * drop / np.maximum(fall, 1e-9), 1.2, 4) * 1.5 ** max(attempt - 2, 0)
    # With nothing known within it, the fall is taken to be quadratic.
    inward = trial * np.fmax(np.sqrt(1.25 * drop / fall), 0.5)
    bisected_or_inward = np.where(near > 0, np.sqrt(near * far), inward)
    return np.where(np.isinf(far), outward, bisected_or_inward)
