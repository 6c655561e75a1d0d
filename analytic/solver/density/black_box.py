"""A density whose structure is not known. Every question about it gets the answer that assumes nothing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.solver.density.problem import Function, Step

# Nanoseconds counted for one call of a user's function, whose real cost cannot be seen.
_CALL = 15_000.0
# Arithmetic may fail only where the log density has already fallen this far: a share of 2e-9.
_NEGLIGIBLE_FALL = 20.0
_MOST_FAILURES_TRACED = 8


class Opaque:
    """A `Function` made from a batched callable. Its elements may depend, in any way, on whatever `pattern` marks."""

    length = 1

    def __init__(self, batched: Callable[[Array], Array], pattern: Any, work: float) -> None:
        self._batched, self.pattern, self.work = batched, sparse.csr_array(pattern, dtype=bool), work
        self.size = self.pattern.shape[0]

    def degrees(self, chosen: Array) -> Array:
        return np.where(self.pattern @ chosen.astype(int), 3, 0)

    def is_additive(self, chosen: Array, others: Array) -> bool:
        return False

    def work_in(self, chosen: Array) -> float:
        return self.work

    def linear_part(self, chosen: Array) -> "Opaque":
        return self

    def overflows(self, point: Array) -> int:
        return 0

    def rows(self, index: Array) -> "Opaque":
        return Opaque(lambda points: self._batched(points)[index], self.pattern[index], self.work)

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        if values is None:
            return self._batched(points)
        varied = np.repeat(points[:, None], values.shape[1], axis=1)
        varied[inner] = values
        return self._batched(varied.reshape(len(points), -1)).reshape(self.size, *varied.shape[1:])


class _Coordinates(NamedTuple):
    """A variable of a black box: both an `Unknown` and a `Quantity`."""

    name: str
    coordinates: Array
    axes: tuple[tuple[str, ...], ...]
    value: Function
    discrete: bool = False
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


class BlackBox:
    """A `LogDensity` as a `Problem`: one term, with no prior that can be told from it."""

    surely_proper = False

    def __init__(self, density: LogDensity) -> None:
        self._density, self.size, self.start = density, density.dim, np.zeros(density.dim)
        self.improper: list[str] = []
        self.notes: list[str] = []
        self._failures: list[Array] = []
        density(self.start)
        self.log_density = self.terms = Opaque(self._values, np.ones((1, self.size)), _CALL)
        identity = Opaque(np.array, sparse.eye_array(self.size), self.size)
        ends = np.cumsum([len(variable.entries) for variable in density.variables])
        self.unknowns = self.quantities = [
            _Coordinates(variable.name, at, variable.axes, identity.rows(at))
            for variable, at in zip(density.variables, np.split(np.arange(self.size), ends[:-1]), strict=True)
        ]

    def _values(self, points: Array) -> Array:
        # A point that is not finite comes from the solver's own overflow, and the function is not to blame for it.
        is_finite = np.isfinite(points).all(axis=0)
        found = np.full(points.shape[1], np.nan)
        found[is_finite] = [self._density.lenient(point) for point in points.T[is_finite]]
        if (failed := is_finite & ~(found < np.inf)).any():
            self._failures.append(points[:, failed])
        return found[None]

    def sums(self, groups: Any) -> Function:
        return self.log_density

    def log_prior(self, name: str, jacobian: bool = True) -> Function:
        return Opaque(lambda points: np.zeros_like(points[:1]), np.zeros((1, self.size)), 0)

    def prior_draws(self, name: str, count: int) -> Array:
        return np.zeros((next(each.coordinates.size for each in self.unknowns if each.name == name), 0))

    def positions(self, values: Mapping[str, Array]) -> Array:
        return np.vstack([np.reshape(values[each.name], (-1, each.coordinates.size)).T for each in self.unknowns])

    def is_differentiable(self, names: Sequence[str]) -> bool:
        return self._density.gradient is not None

    def gradient(self, names: Sequence[str]) -> Function:
        at = np.concatenate([each.coordinates for name in names for each in self.unknowns if each.name == name])

        def batched(points: Array) -> Array:
            slopes = np.full(points.shape, np.nan)
            for k in np.flatnonzero(np.isfinite(points).all(axis=0)):
                slopes[:, k] = self._density.lenient_gradient(points[:, k])
            return slopes

        return Opaque(batched, np.ones((self.size, self.size)), _CALL).rows(at)

    def value_and_gradient(self, names: Sequence[str]) -> Function:
        gradient = self.gradient(names)
        pattern = np.ones((gradient.size + 1, self.size))
        return Opaque(lambda points: np.vstack([self._values(points), gradient(points)]), pattern, 2 * _CALL)

    def confirm(self, positions: Array) -> None:
        """Follows the nearest failures back toward the posterior. One that borders on real mass is an error."""
        if not self._failures:
            return
        failures, inside = np.hstack(self._failures), positions[:, 0]
        distances = np.linalg.norm((failures - inside[:, None]) / positions.std(axis=1, keepdims=True), axis=0)
        nearest, top = failures.T[np.argsort(distances)[:_MOST_FAILURES_TRACED]], self._density(inside)
        for failure in nearest:
            good, bad = inside, failure
            for _ in range(60):
                middle = (good + bad) / 2
                good, bad = (middle, bad) if self._density.lenient(middle) < np.inf else (good, middle)
            if self._density(good) > top - _NEGLIGIBLE_FALL:
                self._density(failure)
        try:
            self._density(nearest[0])
        except InputError as fault:
            self.notes = [f"Beyond where the density has died away, it was taken as zero: {fault}."]

    def powered(self, powers: Mapping[str, float]) -> "BlackBox":
        raise InputError("a LogDensity has no prior of its own to raise to a power")
