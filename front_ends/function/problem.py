"""A user's bare log density as the solver sees it. It is called at one point at a time."""

from collections.abc import Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.solver.density.bisection import bisect_boundary
from conjcheck.analytic.solver.density.black_box import BlackBox, BlackBoxQuantity, BlackBoxUnknown
from conjcheck.analytic.solver.density.opaque import SomeCoordinates
from conjcheck.mcmc_models.timing import timed_if_slow

# Nanoseconds counted for one call of a user's function, unless it is known to be slow.
_CALL_WORK = 15_000.0
# Arithmetic may fail only where the log density has already fallen this far: a share of 2e-9.
_NEGLIGIBLE_FALL = 20.0
# The number of failed points that are followed back toward the posterior.
_MOST_FAILURES_TRACED = 8
# Enough halvings to reach the precision of a double.
_BISECTIONS = 60


class FunctionProblem(BlackBox):
    """The coordinates are divided, in order, among the density's variables."""

    def __init__(self, density: LogDensity) -> None:
        self._density = density
        self.has_gradient = density.gradient is not None
        # Batches (coordinate, point) at which the user's function failed.
        self._failures: list[Array] = []
        start = np.zeros(density.dim)
        # A function that fails even at the start raises its error here.
        work = timed_if_slow(lambda: density(start), _CALL_WORK)

        ends = np.cumsum([len(variable.entries) for variable in density.variables])
        unknowns = []
        quantities = []
        for variable, span in zip(density.variables, np.split(np.arange(density.dim), ends[:-1]), strict=True):
            unknowns.append(BlackBoxUnknown(variable.name, span))
            quantities.append(BlackBoxQuantity.of(variable.name, variable.axes, SomeCoordinates(span, density.dim)))
        super().__init__(unknowns, quantities, start, value_work=work, gradient_work=2 * work)

    def log_densities(self, points: Array) -> Array:
        """It records where the function fails."""
        # A point that is not finite comes from the solver's own overflow, and the function is not to blame for it.
        is_finite = np.isfinite(points).all(axis=0)
        log_densities = np.full(points.shape[1], np.nan)
        log_densities[is_finite] = [self._density.lenient(point) for point in points.T[is_finite]]
        has_failed = is_finite & ~(log_densities < np.inf)
        if has_failed.any():
            self._failures.append(points[:, has_failed])
        return log_densities

    def gradients(self, points: Array) -> Array:
        """They are NaN at a point that is not finite."""
        gradients = np.full(points.shape, np.nan)
        for k in np.flatnonzero(np.isfinite(points).all(axis=0)):
            gradients[:, k] = self._density.lenient_gradient(points[:, k])
        return gradients

    def values_and_gradients(self, points: Array) -> Array:
        return np.vstack([self.log_densities(points), self.gradients(points)])

    def positions(self, values: Mapping[str, Array]) -> Array:
        rows = [np.reshape(values[unknown.name], (-1, unknown.coordinates.size)).T for unknown in self.unknowns]
        return np.vstack(rows)

    def confirm(self, positions: Array) -> None:
        """Follows the nearest failures back toward the posterior. One that borders on real mass is an error."""
        if not self._failures:
            return
        failures = np.hstack(self._failures)
        typical = positions[:, 0]
        distances = np.linalg.norm((failures - typical[:, None]) / positions.std(axis=1, keepdims=True), axis=0)
        nearest = failures.T[np.argsort(distances)[:_MOST_FAILURES_TRACED]]
        typical_log_density = self._density(typical)
        for failure in nearest:
            last_computable, _ = bisect_boundary(self._is_computable, typical, failure, _BISECTIONS)
            if self._density(last_computable) > typical_log_density - _NEGLIGIBLE_FALL:
                # The strict call raises the error that says what failed, and where.
                self._density(failure)
        try:
            self._density(nearest[0])
        except InputError as fault:
            self.notes = [f"Beyond where the density has died away, it was taken as zero: {fault}."]

    def _is_computable(self, point: Array) -> bool:
        return self._density.lenient(point) < np.inf
