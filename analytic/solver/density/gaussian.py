"""The block of variables that is Gaussian given the rest, integrated in closed form."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.elimination import Elimination, Factors, pairs_within
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown
from conjcheck.analytic.solver.density.structure import coordinates, marked, named

# An affine function at so long a step, over the step, is its slope: the intercept is lost in rounding.
_FAR = 2.0**160
_MOST_DENSE = 2_000


def _colours(conflicts: Any) -> Array:
    """Numbers for the columns, such that no two in conflict share one."""
    conflicts = sparse.csr_array(conflicts)
    colours = np.full(conflicts.shape[0], -1)
    for i in range(colours.size):
        near = colours[conflicts.indices[conflicts.indptr[i] : conflicts.indptr[i + 1]]]
        colours[i] = np.bincount(near + 1, minlength=near.size + 2)[1:].argmin()
    return colours


def _border(pattern: Any) -> Array:
    """Marks the columns that touch so many others that each is best probed alone."""
    counts = np.diff(pattern.indptr)

    def probes(border: Array) -> int:
        return border.sum() + (pattern @ (~border).astype(int))[~border].max(initial=0)

    levels = np.unique([0, *np.quantile(np.unique(counts), np.linspace(0, 1, 30), method="lower")])
    return min((counts > level for level in levels), key=probes)


class GaussianBlock:
    """Its coordinates are `basis` times those in which the precision is factored."""

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        self.unknowns, self.at = unknowns, coordinates(unknowns)
        self.size = self.at.size
        self._gradient = problem.gradient([unknown.name for unknown in unknowns])
        self._folded = self._gradient.linear_part(marked(problem, unknowns))
        pattern = self._gradient.pattern[:, self.at]
        self._pattern = sparse.csr_array(pattern + pattern.T + sparse.eye_array(self.size, dtype=bool))
        self._border = _border(self._pattern)
        self._centre = problem.start[self.at]
        self._use(sparse.eye_array(self.size, format="csr"))

    def _use(self, basis: Any) -> None:
        if self._border.sum() > _MOST_DENSE:
            raise self._too_dense(self._border.sum())
        self._basis, border, marks = basis, self._border, basis.astype(bool)
        pattern = sparse.csr_array(marks.T @ self._pattern @ marks)
        inside = pattern[~border][:, ~border]
        colours = np.cumsum(border) - 1
        colours[~border] = border.sum() + _colours(inside @ inside)
        self._probes = self._far(colours)
        self._plan = Elimination(pattern)
        if self._plan.core.size > _MOST_DENSE:
            raise self._too_dense(self._plan.core.size)
        i, j = sparse.tril(pattern).nonzero()
        # An element in a border row is read from that row's own probe.
        i, j = np.where(border[i], j, i), np.where(border[i], i, j)
        self._slots, self._sources = self._plan.slot(i, j), (i, colours[j])
        self.work = self._gradient.work + 0.6 * self._folded.work * self._probes.shape[1] + self._plan.work
        self.width = self._plan.slots + self._plan.pairs + self._probes.size

    def _too_dense(self, count: int) -> Unsolvable:
        return Unsolvable(
            f"{named(self.unknowns)} are Gaussian given the rest, but {count:,} of them all depend on each other, "
            f"and the limit is {_MOST_DENSE:,}. A centred form, or fewer levels, might help"
        )

    def _far(self, colours: Array) -> Array:
        chosen = sparse.csr_array((np.full(self.size, _FAR), (np.arange(self.size), colours)))
        return (self._basis @ chosen).toarray()[..., None]

    def _slopes(self, gradient: Function, positions: Array, values: Array) -> Array:
        found = gradient(positions, self.at, values)
        if self._basis.nnz == self.size:
            return found
        return (self._basis.T @ found.reshape(self.size, -1)).reshape(found.shape)

    def settle(self, position: Array) -> None:
        """Starts later solutions from the mode at this position, in a basis in which no columns nearly coincide."""
        border = np.flatnonzero(self._border)
        for _ in range(4 if border.size > 1 else 0):
            precision = (
                -self._slopes(self._folded, position[:, None], self._probes[:, : border.size])[border, :, 0] / _FAR
            )
            scale = np.diag(precision) ** -0.5
            if not np.isfinite(scale).all() or not np.isfinite(precision).all():
                break
            values, vectors = np.linalg.eigh(precision * scale * scale[:, None])
            if values[0] > 1e-7:
                break
            turn = scale[:, None] * vectors / np.sqrt(np.maximum(values, 1e-14))
            basis = sparse.lil_array(self._basis)
            basis[np.ix_(border, border)] = columns = self._basis[border][:, border] @ turn
            spread = np.linalg.svd(columns / np.abs(columns).max(axis=1, keepdims=True), compute_uv=False)
            # Columns that differ by rounding alone are the same column, and must stay singular.
            if spread[-1] < 1e-13 * spread[0]:
                break
            # Multiplied out, such columns would lose the digits that tell them apart.
            self._folded = self._gradient
            self._use(sparse.csr_array(basis))
        positions = position[:, None].copy()
        if np.isfinite(self.fill(positions)).all():
            self._centre = positions[self.at, 0]

    def _factored(self, positions: Array) -> tuple[Factors, Array]:
        """Moves the block to its conditional mode. Also gives the rise in log density that is left to rounding."""
        values = np.zeros((self._plan.slots, positions.shape[1]))
        values[self._slots] = self._slopes(self._folded, positions, self._probes)[self._sources] / -_FAR
        factors, mode = Factors(self._plan, values), self._centre[:, None]
        for attempt in range(4):
            white = factors.whiten(self._slopes(self._gradient, positions, mode[:, None]))[:, 0]
            rise = 0.5 * np.square(white).sum(axis=0)
            if attempt and (attempt == 3 or not ((rise > 1e-6) & np.isfinite(factors.log_determinant)).any()):
                break
            mode = mode + self._basis @ factors.colour(white)
            rounding = 1e-32 * (rise + np.square(mode).max(axis=0) * values[self._plan.diagonal].max(axis=0))
            if not attempt and not (rounding > 1e-10 * factors.health**2).any():
                rise = 0 * rise
                break
        positions[self.at] = mode
        # If it cannot be made small, rounding has swamped the density.
        return factors, np.where(rise < 1, rise, np.nan)

    def _log_volume(self, factors: Factors) -> Array:
        border = self._border
        turned = np.linalg.slogdet(self._basis[border][:, border].toarray())[1] if self._basis.nnz > self.size else 0
        return 0.5 * (self.size * np.log(2 * np.pi) - factors.log_determinant) + turned

    def fill(self, positions: Array) -> Array:
        """Moves the block to its mode, and gives the log of its integral over the density there."""
        factors, rise = self._factored(positions)
        return self._log_volume(factors) + rise

    def draw(self, positions: Array, rng: np.random.Generator) -> Array:
        """Moves the block to a conditional draw, and gives the log of that draw's conditional density."""
        factors, _ = self._factored(positions)
        white = rng.standard_normal((self.size, positions.shape[1]))
        positions[self.at] += self._basis @ factors.colour(white)
        return -0.5 * np.square(white).sum(axis=0) - self._log_volume(factors)

    def factors(self, positions: Array) -> Factors:
        """Of the conditional precision. Also moves the block to its conditional mean."""
        return self._factored(positions)[0]

    def moments(self, function: Function) -> tuple[Callable[[Array, Factors], tuple[Array, Array]], int]:
        """For a function that is affine in the block: what gives its conditional means and sds, and the room needed."""
        pattern = sparse.csr_array(function.pattern[:, self.at] @ self._basis.astype(bool))
        colours = _colours(pattern.T @ pattern)
        probes, counts = self._far(colours), np.diff(pattern.indptr)
        rows, columns = np.repeat(np.arange(function.size), counts), pattern.indices
        # Short rows need only elements of the covariance that the factorisation has room for. The others are solved.
        short = counts <= 12
        places = np.flatnonzero(short[rows])
        first, second = (places[each] for each in pairs_within(counts[short]))
        slots = self._plan.slot(columns[first], columns[second])
        short[rows[first[slots < 0]]] = False
        first, second, slots = (each[short[rows[first]]] for each in (first, second, slots))
        total = sparse.csr_array((np.ones(first.size), (rows[first], np.arange(first.size))), (len(short), first.size))
        long, order = np.flatnonzero(~short[rows]), np.cumsum(~short) - 1

        def given(positions: Array, factors: Factors) -> tuple[Array, Array]:
            slopes = function(positions, self.at, probes)[rows, colours[columns]] / _FAR
            variance = total @ (slopes[first] * slopes[second] * factors.inverse[slots])
            if long.size:
                dense = np.zeros((self.size, order[-1] + 1, positions.shape[1]))
                dense[columns[long], order[rows[long]]] = slopes[long]
                variance[~short] = np.square(factors.whiten(dense)).sum(axis=0)
            return function(positions), np.sqrt(np.maximum(variance, 0))

        return given, first.size + function.size * probes.shape[1] + 2 * self.size * int((~short).sum())
