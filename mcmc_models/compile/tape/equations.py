"""Puts `pm.ode.DifferentialEquation` on a tape, as one step that solves for all its points at once.

The user's function of the slopes is itself read onto a small tape. The points that the explicit method of
`runge_kutta.py` cannot finish are stiff, and go one at a time to LSODA, which is PyMC's own solver.
"""

import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.integrate import ODEintWarning, odeint

from conjcheck.mcmc_models.compile.tape import algebra
from conjcheck.mcmc_models.compile.tape.fallback import Reader
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, input_node, join
from conjcheck.mcmc_models.compile.tape.runge_kutta import solve_paths
from conjcheck.mcmc_models.compile.tape.views import View, view, whole

# The evaluations of the slopes that one solution usually takes, and the more for each time.
_USUAL_SLOPES = 400
_SLOPES_PER_TIME = 6
# For each of those, beside the slopes' own: the nanoseconds for each state, and the calls of NumPy.
_WORK_PER_STATE = 15
_CALLS_PER_SLOPE = 20
# The step of a central difference, as a share of the argument, or of this least size.
_DIFFERENCE = 1e-4
_LEAST_SIZE = 1e-4

# LSODA tells of a failure by a warning, and the filters of warnings belong to all threads.
_LSODA = threading.Lock()


@dataclass(frozen=True)
class _Equation:
    """Its *arguments* are the initial states and then the parameters, as (point, argument)."""

    # A function of the states, the time and the parameters, end to end.
    slopes: TapeFunction
    start_time: float
    times: Array

    def _slopes_at(self, states: Array, now: Array, parameters: Array) -> Array:
        return self.slopes(np.vstack([states, now, parameters]))

    def paths(self, arguments: Array) -> Array:
        """Returns the states (point, time, state), which are NaN where the equation could not be solved."""
        initial, parameters = np.split(arguments.T, [self.slopes.size])
        paths = np.moveaxis(solve_paths(self._slopes_at, self.start_time, self.times, initial, parameters), -1, 0)
        is_unfinished = np.isnan(paths[:, -1, 0]) & np.isfinite(arguments).all(axis=1)
        for point in np.flatnonzero(is_unfinished):
            paths[point] = self._stiff_path(initial[:, point], parameters[:, point])
        return paths

    def _stiff_path(self, initial: Array, parameters: Array) -> Array | float:
        def slopes_at(states: Array, now: float) -> Array:
            return self._slopes_at(states[:, None], np.array([now]), parameters[:, None])[:, 0]

        with _LSODA, warnings.catch_warnings(action="error", category=ODEintWarning):
            try:
                return odeint(slopes_at, initial, np.r_[self.start_time, self.times])[1:]
            except ODEintWarning:
                return np.nan

    def pulled_back(self, arguments: Array, adjoints: Array) -> Array:
        """Returns the adjoints of the arguments, from those (point, time, state) of the paths.

        They are central differences, which are right to about the solver's own tolerance. All go in one batch.
        """
        points, size = arguments.shape
        steps = _DIFFERENCE * np.maximum(np.abs(arguments), _LEAST_SIZE)
        shifts = steps[..., None] * np.eye(size)
        shifted = np.stack([arguments[:, None] + shifts, arguments[:, None] - shifts])
        forward, backward = self.paths(shifted.reshape(-1, size)).reshape(2, points, size, -1)
        return np.einsum("pae,pe->pa", forward - backward, adjoints.reshape(points, -1)) / (2 * steps)


def _traced_slopes(op: Any, read: Reader) -> TapeFunction:
    states = pt.vector(dtype="float64")
    time = pt.scalar(dtype="float64")
    parameters = pt.vector(dtype="float64")
    slopes = op.func(states, time, parameters)
    if isinstance(slopes, list | tuple):
        slopes = pt.stack(slopes)
    given = {
        states: whole(input_node(0, op.n_states), (op.n_states,)),
        time: whole(input_node(op.n_states, 1), ()),
        parameters: whole(input_node(op.n_states + 1, op.n_theta), (op.n_theta,)),
    }
    return TapeFunction(view(read(given, pt.as_tensor(slopes))).flat, op.n_states + 1 + op.n_theta)


def solved_states(op: Any, initial: Any, parameters: Any, read: Reader) -> View | None:
    """Returns the states (time, state), or None for an equation that is left to PyMC."""
    equation = _Equation(_traced_slopes(op, read), float(op.t0), np.array(op.times, dtype=float))
    slopes = equation.slopes
    goes_forward = (np.diff(equation.times, prepend=equation.start_time) >= 0).all()
    if not goes_forward or slopes.size != op.n_states or slopes.has_foreign_step:
        return None

    evaluations = _USUAL_SLOPES + _SLOPES_PER_TIME * equation.times.size
    work = evaluations * (slopes.work + _WORK_PER_STATE * op.n_states)
    calls = evaluations * (slopes.length + _CALLS_PER_SLOPE)
    shape = (equation.times.size, op.n_states)
    size = op.n_states + op.n_theta
    arguments = whole(join([view(initial).flat, view(parameters).flat]), (size,))

    def pullback(_: Node, k: int, adjoint: Node) -> Node:
        tensors = arguments, whole(adjoint, shape)
        pulled_back = equation.pulled_back
        return algebra.opaque(
            pulled_back, algebra.zero_pullback, (size,), *tensors, work=2 * size * work, calls=calls
        ).node

    return algebra.opaque(equation.paths, pullback, shape, arguments, work=work, calls=calls)
