"""A limit on the steps of the solvers inside a model, such as that of a differential equation.

The search for modes and tails goes to rates a million times any likely one, where a solver takes seconds or never ends.
So it is stopped early, and the density there is NaN: not known, which the solver counts as error. It is never taken for
zero. The limit rises wherever it stops a point that is known to matter, such as one of a user's draws, and when
it stops too much of the posterior.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array

# The steps between two outputs. The last is the most that Stan's own default allows.
_LIMITS = (500, 8_000, 100_000, 1_000_000)
# Of many points, so many are tried, beside the extremes of each of the first few coordinates.
_TRIED = 50


class StepLimit:
    """`steps` is read at every evaluation."""

    def __init__(self) -> None:
        self.steps = _LIMITS[0]

    def relax(self) -> bool:
        """Takes the next limit, if there is one."""
        if self.steps == _LIMITS[-1]:
            return False
        self.steps = _LIMITS[_LIMITS.index(self.steps) + 1]
        return True

    def make_room(self, log_densities: Callable[[Array], Array], points: Array) -> None:
        """Raises the limit as far as that lets more of these points (coordinate, point) be computed."""
        points = points[:, np.isfinite(points).all(axis=0)]
        if not points.size:
            return
        evenly = np.linspace(0, points.shape[1] - 1, _TRIED).astype(int)
        failed = points[:, np.unique([*evenly, *points[:_TRIED].argmin(axis=1), *points[:_TRIED].argmax(axis=1)])]
        sufficient = self.steps
        for self.steps in _LIMITS[_LIMITS.index(sufficient) :]:
            has_failed = np.isnan(log_densities(failed))
            if not has_failed.all():
                sufficient = self.steps
            failed = failed[:, has_failed]
            if not failed.size:
                break
        self.steps = sufficient
