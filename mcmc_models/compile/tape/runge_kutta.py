"""Solves an ordinary differential equation at many points at once, each with step lengths of its own.

The method is the embedded pair of orders 5 and 4 of Dormand and Prince (1980), with the control of steps in Hairer,
Nørsett and Wanner (1993), "Solving Ordinary Differential Equations I", section II.4. SciPy's solvers take one point
at a time, and spend nearly all of it in Python.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.integrate import RK45

from conjcheck.mcmc_models.compile.tape.nodes import Array

# Maps states (state, point), times (point) and parameters (parameter, point) to slopes (state, point).
type Slopes = Callable[[Array, Array, Array], Array]

# The error of a step that is allowed, relative to the state and in itself. They are below those of SciPy's `odeint`.
_RELATIVE = 1e-8
_ABSOLUTE = 1e-11
# A point that needs more steps than these, and one more for each time, is stiff or has blown up.
_MOST_STEPS = 1_500
# A step is at the edge of stability if its length times the slopes' largest eigenvalue is over this. A point is given
# up early if that has been so of this many steps, and it would not finish at its pace so far.
_EDGE = 2.5
_STIFF_STEPS = 20
# The first step, as a share of the whole span.
_FIRST_SHARE = 1e-3
# A new step is this share of the one that would just meet the tolerance, and changes by a factor within these.
_SAFETY = 0.9
_FACTOR_LIMITS = (0.2, 8.0)


class _Step(NamedTuple):
    states: Array
    slopes: Array
    # One for each point. An error is a share of its tolerance.
    errors: Array
    is_stiff: Array


def _step(slopes: Slopes, states: Array, first: Array, now: Array, lengths: Array, parameters: Array) -> _Step:
    """`first` are the slopes at the old states."""
    stages = np.empty((RK45.n_stages + 1, *states.shape))
    stages[0] = first
    for k in range(1, RK45.n_stages):
        within = states + lengths * np.tensordot(RK45.A[k, :k], stages[:k], 1)
        stages[k] = slopes(within, now + RK45.C[k] * lengths, parameters)
    new_states = states + lengths * np.tensordot(RK45.B, stages[:-1], 1)
    stages[-1] = slopes(new_states, now + lengths, parameters)
    allowed = _ABSOLUTE + _RELATIVE * np.maximum(np.abs(states), np.abs(new_states))
    errors = (np.abs(lengths * np.tensordot(RK45.E, stages, 1)) / allowed).max(axis=0)
    # The last two stages are at one time, so they show the largest eigenvalue (Hairer and Wanner, 1996, section IV.2).
    eigenvalues = np.abs(stages[-1] - stages[-2]).max(axis=0) / np.abs(new_states - within).max(axis=0)
    return _Step(new_states, stages[-1], np.where(np.isnan(errors), np.inf, errors), lengths * eigenvalues > _EDGE)


def solve_paths(slopes: Slopes, start_time: float, times: Array, initial: Array, parameters: Array) -> Array:
    """Returns the states (time, state, point) at increasing times. A point that could not be finished has NaN."""
    count = initial.shape[1]
    paths = np.full((times.size, *initial.shape), np.nan)
    # All of these have one entry for each point that is still under way.
    points = np.arange(count)
    states = initial
    now = np.full(count, start_time)
    first = slopes(states, now, parameters)
    wanted_lengths = np.full(count, _FIRST_SHARE * (times[-1] - start_time))
    next_times = np.zeros(count, dtype=int)
    stiff_steps = np.zeros(count, dtype=int)
    most_steps = _MOST_STEPS + times.size
    for taken in range(most_steps):
        remaining = times[next_times] - now
        is_arriving = remaining <= wanted_lengths
        lengths = np.minimum(wanted_lengths, remaining)
        step = _step(slopes, states, first, now, lengths, parameters)

        is_accepted = step.errors <= 1
        has_arrived = is_accepted & is_arriving
        states = np.where(is_accepted, step.states, states)
        first = np.where(is_accepted, step.slopes, first)
        now = np.where(has_arrived, times[next_times], np.where(is_accepted, now + lengths, now))
        proposed = lengths * np.clip(_SAFETY * step.errors**-0.2, *_FACTOR_LIMITS)
        # A step that was cut short to land on a time says little against a longer one.
        wanted_lengths = np.where(has_arrived, np.maximum(proposed, wanted_lengths), proposed)
        paths[next_times[has_arrived], :, points[has_arrived]] = states[:, has_arrived].T
        next_times = next_times + has_arrived

        goes_on = (next_times < times.size) & (has_arrived | (now + wanted_lengths > now))
        stiff_steps = stiff_steps + step.is_stiff
        is_on_pace = most_steps * (now - start_time) >= taken * (times[-1] - start_time)
        goes_on &= is_on_pace | (stiff_steps < _STIFF_STEPS)
        if not goes_on.any():
            break
        if not goes_on.all():
            under_way = (points, states, now, first, wanted_lengths, next_times, stiff_steps, parameters)
            points, states, now, first, wanted_lengths, next_times, stiff_steps, parameters = (
                part[..., goes_on] for part in under_way
            )
    return paths
