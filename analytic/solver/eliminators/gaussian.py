"""Variables that are jointly Gaussian given the rest, integrated in closed form.

If log p is quadratic in x, with precision Q and mode m, then ∫ p dx = p(m) (2π)^(n/2) |Q|^(-1/2), and x is N(m, Q⁻¹)
(Rue and Held, 2005, "Gaussian Markov Random Fields", chapter 2). Q is read from the gradient, which is affine.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.colouring import Probing, border_of, coloured, symmetric
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, marked, named, widest_term
from conjcheck.analytic.solver.density.sparse_cholesky import Factors, SymbolicFactor, pairs_within
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixtures import Normals
from conjcheck.analytic.solver.nodes.base import Nodes

# An affine function at so long a step, over the step, is its slope: the intercept is lost in rounding.
_FAR = 2.0**160
_MOST_DENSE = 2_000
# Below this least eigenvalue of the correlation form, a factorisation would lose half its digits, so the basis turns.
_LEAST_EIGENVALUE = 1e-7
# Columns that differ by a smaller share differ by rounding alone: they are the same column, and must stay singular.
_SAME_COLUMN = 1e-13
# Newton's step is repeated (iterative refinement) while it raises the log density by more than this.
_SETTLED_RISE, _MOST_REFINEMENTS = 1e-6, 3
# One step is enough if rounding, whose relative size squared is the first, cannot reach the second.
_EPSILON_SQUARED, _HARMLESS_ROUNDING = 1e-32, 1e-10
# A function of at most so many coordinates takes its variance from the sparse inverse.
_SHORT_ROW = 12


def _require_sparse(unknowns: Sequence[Unknown], dense: int) -> None:
    if dense > _MOST_DENSE:
        raise Unsolvable(
            f"{named(unknowns)} are Gaussian given the rest, but {dense:,} of them all depend on each other, "
            f"and the limit is {_MOST_DENSE:,}. Fewer of them, or a centred form of a hierarchy, might help"
        )


class GaussianBlock(Eliminator):
    """Its coordinates are `basis` times those in which the precision is factored."""

    method, is_normal, shares_work, calls = "in closed form", True, True, 6

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._gradient = problem.gradient([unknown.name for unknown in unknowns])
        self._folded = self._gradient.linear_part(marked(problem, unknowns))
        self._pattern = symmetric(self._gradient.pattern[:, self.at])
        self._border = border_of(self._pattern)
        self._centre = problem.start[self.at]
        self._use(sparse.eye_array(self.size, format="csr"))

    @classmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        return not unknowns[-1].discrete and problem.log_density.degrees(marked(problem, unknowns))[0] <= 2

    @classmethod
    def require_room(cls, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        _require_sparse(unknowns, widest_term(problem, unknowns))

    @classmethod
    def degrees(cls, function: Function, chosen: Array) -> Array:
        return function.degrees(chosen)

    @property
    def work(self) -> float:
        return self._gradient.work + 0.6 * self._folded.work * self._probes.shape[1] + self._symbolic.work

    @property
    def width(self) -> int:
        return self._symbolic.slots + self._symbolic.pairs + self._probes.size + (self.repeats - 1) * self.size

    def _use(self, basis: Any) -> None:
        _require_sparse(self.unknowns, self._border.sum())
        self._basis, marks = basis, basis.astype(bool)
        pattern = sparse.csr_array(marks.T @ self._pattern @ marks)
        self._symbolic = SymbolicFactor(pattern)
        _require_sparse(self.unknowns, self._symbolic.core.size)
        self._probing = Probing.of(pattern, self._border, self._symbolic)
        self._probes = self._far(self._probing.colours)

    def _far(self, colours: Array) -> Array:
        chosen = sparse.csr_array((np.full(self.size, _FAR), (np.arange(self.size), colours)))
        return (self._basis @ chosen).toarray()[..., None]

    def _slopes(self, gradient: Function, positions: Array, values: Array) -> Array:
        found = gradient(positions, self.at, values)
        if self._basis.nnz == self.size:
            return found
        return (self._basis.T @ found.reshape(self.size, -1)).reshape(found.shape)

    def settled(self, position: Array) -> Self:
        """Starts from the mode at this position, in a basis in which no columns nearly coincide."""
        block = copy.copy(self)
        for _ in range(4):
            if (basis := block._turned_basis(position)) is None:
                break
            # Multiplied out, such columns would lose the digits that tell them apart.
            block._folded = block._gradient
            block._use(basis)
        positions = position[:, None].copy()
        if np.isfinite(block.fill(positions)).all():
            block._centre = positions[self.at, 0]
        return block

    def _turned_basis(self, position: Array) -> Any:
        """One along the eigenvectors of the border's precision; None if there is no need, or no such basis."""
        if (border := np.flatnonzero(self._border)).size < 2:
            return None
        precision = -self._slopes(self._folded, position[:, None], self._probes[:, : border.size])[border, :, 0] / _FAR
        scale = np.diag(precision) ** -0.5
        if not np.isfinite(scale).all() or not np.isfinite(precision).all():
            return None
        values, vectors = np.linalg.eigh(precision * scale * scale[:, None])
        if values[0] > _LEAST_EIGENVALUE:
            return None
        turn = scale[:, None] * vectors / np.sqrt(np.maximum(values, _LEAST_EIGENVALUE**2))
        basis = sparse.lil_array(self._basis)
        basis[np.ix_(border, border)] = columns = self._basis[border][:, border] @ turn
        spread = np.linalg.svd(columns / np.abs(columns).max(axis=1, keepdims=True), compute_uv=False)
        return None if spread[-1] < _SAME_COLUMN * spread[0] else sparse.csr_array(basis)

    def _factored(self, positions: Array) -> tuple[Factors, Array]:
        """Moves the block to its conditional mode. Also gives the rise in log density that is left to rounding."""
        values = np.zeros((self._symbolic.slots, positions.shape[1]))
        values[self._probing.slots] = self._probing.read(self._slopes(self._folded, positions, self._probes)) / -_FAR
        factors, mode = Factors(self._symbolic, values), self._centre[:, None]
        for attempt in range(_MOST_REFINEMENTS + 1):
            white = factors.whiten(self._slopes(self._gradient, positions, mode[:, None]))[:, 0]
            rise = 0.5 * np.square(white).sum(axis=0)
            is_rising = ((rise > _SETTLED_RISE) & np.isfinite(factors.log_determinant)).any()
            if attempt and (attempt == _MOST_REFINEMENTS or not is_rising):
                break
            mode = mode + self._basis @ factors.colour(white[:, None])[:, 0]
            size = rise + np.square(mode).max(axis=0) * values[self._symbolic.diagonal].max(axis=0)
            if not attempt and not (_EPSILON_SQUARED * size > _HARMLESS_ROUNDING * factors.health**2).any():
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
        factors, rise = self._factored(positions)
        return self._log_volume(factors) + rise

    def audit(self, positions: Array, rng: np.random.Generator) -> Array:
        """At a conditional draw, where the volume is one over the conditional density."""
        factors, _ = self._factored(positions)
        white = rng.standard_normal((self.size, positions.shape[1]))
        positions[self.at] += self._basis @ factors.colour(white[:, None])[:, 0]
        return 0.5 * np.square(white).sum(axis=0) + self._log_volume(factors)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        self.audit(positions, rng)

    @property
    def draw_work(self) -> float:
        return self.work + self.repeats * (self._symbolic.solve_work + 30 * self.size)

    def repeated(self, repeats: int) -> Self:
        other = copy.copy(self)
        other.repeats = repeats
        return other

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        factors, rise = self._factored(positions)
        moves = factors.colour(rng.standard_normal((self.size, self.repeats, positions.shape[1])))
        drawn = positions[self.at, None] + (self._basis @ moves.reshape(self.size, -1)).reshape(moves.shape)
        return drawn, np.broadcast_to(self._log_volume(factors) + rise, moves.shape[1:])

    def mixtures(self, nodes: Nodes, wanted: Mapping[Group, Sequence[Core]], tolerance: float) -> Iterator[Normals]:
        finders, widths = zip(*(self._moments(group.function_of(some)) for group, some in wanted.items()), strict=True)
        found = np.empty((2, sum(map(len, wanted.values())), nodes.size))
        for some, positions, _ in nodes.density.batches(nodes.points, max(widths)):
            factors, _ = self._factored(positions)
            found[..., some] = np.concatenate([finder(positions, factors) for finder in finders], axis=1)
        return (Normals(nodes, centres, spreads, tolerance) for centres, spreads in found.transpose(1, 0, 2))

    def _moments(self, function: Function) -> tuple[Callable[[Array, Factors], tuple[Array, Array]], int]:
        """For a function that is affine in the block: what gives its conditional means and sds, and the room needed."""
        pattern = sparse.csr_array(function.pattern[:, self.at] @ self._basis.astype(bool))
        colours = coloured(pattern.T @ pattern)
        probes, counts = self._far(colours), np.diff(pattern.indptr)
        rows, columns = np.repeat(np.arange(function.size), counts), pattern.indices
        # Short rows need only elements of the covariance that the factorisation has room for. The others are solved.
        short = counts <= _SHORT_ROW
        places = np.flatnonzero(short[rows])
        first, second = (places[each] for each in pairs_within(counts[short]))
        slots = self._symbolic.slot(columns[first], columns[second])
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
