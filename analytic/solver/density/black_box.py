"""Presents a user's bare log density to the solver as a `Problem`.

Nothing is known of its structure, so every question about structure gets the answer that assumes nothing. The methods
are documented on the protocols in `problem.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.solver.density.bisection import bisect_boundary
from conjcheck.analytic.solver.density.problem import Function, Step

# Nanoseconds counted for one call of a user's function, unless it is known to be slow.
CALL_WORK = 15_000.0
# Arithmetic may fail only where the log density has already fallen this far: a share of 2e-9.
_NEGLIGIBLE_FALL = 20.0
# The number of failed points that are followed back toward the posterior.
_MOST_FAILURES_TRACED = 8
# Enough halvings to reach the precision of a double.
_BISECTIONS = 60
# Any degree above 2 means "not quadratic".
_NOT_QUADRATIC = 3


class BlackBoxFunction:
    """A `Function` made from a batched callable. Its elements may depend, in any way, on whatever `pattern` marks."""

    length = 1

    def __init__(self, batched: Callable[[Array], Array], pattern: Any, work: float) -> None:
        """`batched` maps (coordinate, point) to (element, point), and `pattern` is (element, coordinate)."""
        self._batched = batched
        self.pattern = sparse.csr_array(pattern, dtype=bool)
        self.work = work
        self.size = self.pattern.shape[0]

    def degrees(self, chosen: Array) -> Array:
        return np.where(self.pattern @ chosen.astype(int), _NOT_QUADRATIC, 0)

    def is_additive(self, chosen: Array, others: Array) -> bool:
        return False

    def work_in(self, chosen: Array) -> float:
        return self.work

    def linear_part(self, chosen: Array) -> "BlackBoxFunction":
        return self

    def overflows(self, point: Array) -> int:
        return 0

    def rows(self, index: Array) -> "BlackBoxFunction":
        return BlackBoxFunction(lambda points: self._batched(points)[index], self.pattern[index], self.work)

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        if values is None:
            return self._batched(points)
        variants = np.repeat(points[:, None], values.shape[1], axis=1)
        variants[inner] = values
        return self._batched(variants.reshape(len(points), -1)).reshape(self.size, *variants.shape[1:])


class _BlackBoxVariable(NamedTuple):
    """Some coordinates under one name. It serves as both an `Unknown` and a `Quantity`."""

    name: str
    coordinates: Array
    axes: tuple[tuple[str, ...], ...]
    value: Function
    discrete: bool = False
    # Not known, which differs from having none.
    parents: None = None
    dims: tuple[str, ...] = ()

    @property
    def inner(self) -> Function:
        return self.value

    @property
    def elements(self) -> Array:
        return np.arange(self.coordinates.size)

    @property
    def steps(self) -> Sequence[tuple[Step, ...]]:
        return [()] * self.coordinates.size


def _variables(density: LogDensity) -> list[_BlackBoxVariable]:
    """Divides the coordinates, in order, among the density's variables."""
    identity = BlackBoxFunction(np.array, sparse.eye_array(density.dim), density.dim)
    ends = np.cumsum([len(variable.entries) for variable in density.variables])
    spans = np.split(np.arange(density.dim), ends[:-1])
    return [
        _BlackBoxVariable(variable.name, span, variable.axes, identity.rows(span))
        for variable, span in zip(density.variables, spans, strict=True)
    ]


class BlackBox:
    """A `LogDensity` as a `Problem`: one term, with no prior that can be told from it."""

    surely_proper = False

    def __init__(self, density: LogDensity, work: float = CALL_WORK) -> None:
        """`work` is the nanoseconds for one call of the function, or of its gradient."""
        self._density = density
        self._work = work
        self.size = density.dim
        self.start = np.zeros(density.dim)
        self.improper: list[str] = []
        self.notes: list[str] = []
        # Batches (coordinate, point) at which the user's function failed.
        self._failures: list[Array] = []
        # A function that fails even at the start raises its error here.
        density(self.start)
        self.log_density = BlackBoxFunction(self._log_densities, np.ones((1, self.size)), work)
        self.terms = self.log_density
        self.unknowns = _variables(density)
        self.quantities = self.unknowns
        self._coordinates = {unknown.name: unknown.coordinates for unknown in self.unknowns}

    def _log_densities(self, points: Array) -> Array:
        """Evaluates the user's function at (coordinate, point), and records where it fails. Returns (1, point)."""
        # A point that is not finite comes from the solver's own overflow, and the function is not to blame for it.
        is_finite = np.isfinite(points).all(axis=0)
        log_densities = np.full(points.shape[1], np.nan)
        log_densities[is_finite] = [self._density.lenient(point) for point in points.T[is_finite]]
        has_failed = is_finite & ~(log_densities < np.inf)
        if has_failed.any():
            self._failures.append(points[:, has_failed])
        return log_densities[None]

    def _gradients(self, points: Array) -> Array:
        """Returns the gradients (coordinate, point), which are NaN at a point that is not finite."""
        gradients = np.full(points.shape, np.nan)
        for k in np.flatnonzero(np.isfinite(points).all(axis=0)):
            gradients[:, k] = self._density.lenient_gradient(points[:, k])
        return gradients

    def sums(self, groups: Any) -> Function:
        return self.log_density

    def log_prior(self, name: str, jacobian: bool = True) -> Function:
        return BlackBoxFunction(lambda points: np.zeros_like(points[:1]), np.zeros((1, self.size)), 0)

    def prior_draws(self, name: str, count: int) -> Array:
        return np.zeros((self._coordinates[name].size, 0))

    def positions(self, values: Mapping[str, Array]) -> Array:
        rows = [np.reshape(values[unknown.name], (-1, unknown.coordinates.size)).T for unknown in self.unknowns]
        return np.vstack(rows)

    def is_differentiable(self, names: Sequence[str]) -> bool:
        return self._density.gradient is not None

    def gradient(self, names: Sequence[str]) -> Function:
        wanted = np.concatenate([self._coordinates[name] for name in names])
        return BlackBoxFunction(self._gradients, np.ones((self.size, self.size)), self._work).rows(wanted)

    def value_and_gradient(self, names: Sequence[str]) -> Function:
        gradient = self.gradient(names)

        def batched(points: Array) -> Array:
            return np.vstack([self._log_densities(points), gradient(points)])

        return BlackBoxFunction(batched, np.ones((gradient.size + 1, self.size)), 2 * self._work)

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

    def with_prior_powers(self, powers: Mapping[str, float]) -> "BlackBox":
        raise InputError("a LogDensity has no prior of its own to raise to a power")
