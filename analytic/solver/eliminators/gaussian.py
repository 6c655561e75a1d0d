"""Variables that are jointly Gaussian given the rest, integrated in closed form.

If log p is quadratic in x, with precision Q and mode m, then ∫ p dx = p(m) (2π)^(n/2) |Q|^(-1/2), and x is N(m, Q⁻¹)
(Rue and Held, 2005, "Gaussian Markov Random Fields", chapter 2).

Q is read from the gradient, which is affine, at a few *probes*: each moves a set of coordinates that share no row of Q
(see `density/colouring.py`). The *border* is the columns of Q that are dense, such as those of fixed effects.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.density.colouring import Probing, border_of, greedy_colours, symmetric
from conjcheck.analytic.solver.density.eliminator import REPRESENTATIVES, Eliminator
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, marked, named, widest_term
from conjcheck.analytic.solver.density.sparse_cholesky import Factors, SymbolicFactor, pairs_within
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixtures import Normals
from conjcheck.analytic.solver.nodes.base import Nodes

# An affine function at so long a step, over the step, is its slope: the intercept is lost in rounding.
_PROBE_LENGTH = 2.0**160
# The most coordinates that may all depend on each other.
_MOST_DENSE = 2_000
# Below this least eigenvalue of the correlation form, a factorisation would lose half its digits, so the basis turns.
_LEAST_EIGENVALUE = 1e-7
# The most times that it turns.
_MOST_TURNS = 4
# Columns that differ by a smaller share differ by rounding alone: they are the same column, and must stay singular.
_SAME_COLUMN = 1e-13
# Newton's step is repeated (iterative refinement) while it would raise the log density by more than this.
_LEAST_RISE = 1e-6
_MOST_REFINEMENTS = 3
# The square of the relative size of a rounding error.
_EPSILON_SQUARED = 1e-32
# One step is enough if rounding cannot cost more than this in log density.
_HARMLESS_ROUNDING = 1e-10
# A function of at most so many coordinates takes its variance from the sparse inverse.
_SHORT_ROW = 12
# Nanoseconds for one coordinate of a draw, beside solving for it.
_WORK_PER_DRAWN_COORDINATE = 30


def _require_sparse(unknowns: Sequence[Unknown], dense: int) -> None:
    if dense > _MOST_DENSE:
        raise Unsolvable(
            f"{named(unknowns)} are Gaussian given the rest, but {dense:,} of them all depend on each other, "
            f"and the limit is {_MOST_DENSE:,}. Fewer of them, or a centred form of a hierarchy, might help"
        )


def _probes(basis: Any, colours: Array) -> Array:
    """Returns the block's values (coordinate, colour, 1) that lie far along the basis vectors of each colour."""
    steps = sparse.csr_array((np.full(colours.size, _PROBE_LENGTH), (np.arange(colours.size), colours)))
    return (basis @ steps).toarray()[..., None]


class _AffineMoments:
    """The conditional means and sds of a function that is affine in the block.

    An element with slopes s has variance sᵀ Q⁻¹ s. A *short* one needs only elements of Q⁻¹ that the factorisation has
    slots for. The other, *long*, ones each take a solve.
    """

    def __init__(self, function: Function, at: Array, basis: Any, symbolic: SymbolicFactor) -> None:
        self._function = function
        self._at = at
        pattern = sparse.csr_array(function.pattern[:, at] @ basis.astype(bool))
        self._colours = greedy_colours(pattern.T @ pattern)
        self._probes = _probes(basis, self._colours)
        # For each slope that may be nonzero: its element of the function, and its coordinate.
        counts = np.diff(pattern.indptr)
        self._rows = np.repeat(np.arange(function.size), counts)
        self._columns = pattern.indices

        # List all pairs of slopes within each short row. A row that has a pair with no slot is long after all.
        is_short = counts <= _SHORT_ROW
        short_slopes = np.flatnonzero(is_short[self._rows])
        first, second = (short_slopes[indices] for indices in pairs_within(counts[is_short]))
        slots = symbolic.slot(self._columns[first], self._columns[second])
        is_short[self._rows[first[slots < 0]]] = False
        is_kept = is_short[self._rows[first]]
        self._first = first[is_kept]
        self._second = second[is_kept]
        self._slots = slots[is_kept]
        pairs = self._first.size
        self._sum_by_row = sparse.csr_array(
            (np.ones(pairs), (self._rows[self._first], np.arange(pairs))), shape=(function.size, pairs)
        )

        self._is_long = ~is_short
        self._long_count = int(self._is_long.sum())
        self._long_slopes = np.flatnonzero(self._is_long[self._rows])
        # For each of those, its row's place among the long rows.
        self._long_ranks = (np.cumsum(self._is_long) - 1)[self._rows[self._long_slopes]]
        # The numbers held for one position.
        self.width = pairs + function.size * self._probes.shape[1] + 2 * at.size * self._long_count

    def __call__(self, positions: Array, factors: Factors) -> tuple[Array, Array]:
        """Returns the means and the sds (element, position). The block must be at its mode."""
        probed = self._function(positions, self._at, self._probes)
        slopes = probed[self._rows, self._colours[self._columns]] / _PROBE_LENGTH
        variances = self._sum_by_row @ (slopes[self._first] * slopes[self._second] * factors.inverse[self._slots])
        if self._long_count:
            vectors = np.zeros((self._at.size, self._long_count, positions.shape[1]))
            vectors[self._columns[self._long_slopes], self._long_ranks] = slopes[self._long_slopes]
            variances[self._is_long] = np.square(factors.whiten(vectors)).sum(axis=0)
        return self._function(positions), np.sqrt(np.maximum(variances, 0))


class GaussianBlock(Eliminator):
    """Its coordinates are `_basis` times those in which the precision is factored.

    That basis is the identity, unless some columns of the border nearly coincide.
    """

    method = "in closed form"
    is_normal = True
    shares_work = True
    calls = 6

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._gradient = problem.gradient([unknown.name for unknown in unknowns])
        # A function with the same slopes, which is cheaper to probe.
        self._probed_gradient = self._gradient.linear_part(marked(problem, unknowns))
        self._pattern = symmetric(self._gradient.pattern[:, self.at])
        self._is_border = border_of(self._pattern)
        # Where Newton's step starts.
        self._start = problem.start[self.at]
        self._set_basis(sparse.eye_array(self.size, format="csr"))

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
        # A probe costs less than a whole evaluation, since what lies outside the block is shared.
        probing = 0.6 * self._probed_gradient.work * self._probes.shape[1]
        return self._gradient.work + probing + self._symbolic.work

    @property
    def width(self) -> int:
        return self._symbolic.slots + self._symbolic.pairs + self._probes.size + (self.repeats - 1) * self.size

    def _set_basis(self, basis: Any) -> None:
        """Plans the probes and the factorisation in this basis, a sparse matrix."""
        _require_sparse(self.unknowns, self._is_border.sum())
        self._basis = basis
        basis_pattern = basis.astype(bool)
        pattern = sparse.csr_array(basis_pattern.T @ self._pattern @ basis_pattern)
        self._symbolic = SymbolicFactor(pattern)
        _require_sparse(self.unknowns, self._symbolic.core.size)
        self._probing = Probing.of(pattern, self._is_border, self._symbolic)
        self._probes = _probes(basis, self._probing.colours)

    def _in_basis(self, gradient: Function, positions: Array, values: Array) -> Array:
        """Evaluates a gradient at values (coordinate, variant, position) of the block, with respect to the basis."""
        slopes = gradient(positions, self.at, values)
        if self._basis.nnz == self.size:
            return slopes
        return (self._basis.T @ slopes.reshape(self.size, -1)).reshape(slopes.shape)

    def started_from(self, position: Array) -> Self:
        """Returns a block that starts from the mode at this position, in a basis where no columns nearly coincide."""
        block = copy.copy(self)
        for _ in range(_MOST_TURNS):
            basis = block._turned_basis(position)
            if basis is None:
                break
            # Multiplied out, such columns would lose the digits that tell them apart.
            block._probed_gradient = block._gradient
            block._set_basis(basis)
        positions = position[:, None].copy()
        if np.isfinite(block.fill(positions)).all():
            block._start = positions[self.at, 0]
        return block

    def _turned_basis(self, position: Array) -> Any:
        """Returns a basis along the eigenvectors of the border's precision; None if none is needed, or none exists."""
        border = np.flatnonzero(self._is_border)
        if border.size < 2:
            return None
        # The first probes are those of the border's columns.
        slopes = self._in_basis(self._probed_gradient, position[:, None], self._probes[:, : border.size])
        precision = -slopes[border, :, 0] / _PROBE_LENGTH
        sds = np.diag(precision) ** -0.5
        if not np.isfinite(sds).all() or not np.isfinite(precision).all():
            return None
        eigenvalues, eigenvectors = np.linalg.eigh(precision * sds * sds[:, None])
        if eigenvalues[0] > _LEAST_EIGENVALUE:
            return None
        turn = sds[:, None] * eigenvectors / np.sqrt(np.maximum(eigenvalues, _LEAST_EIGENVALUE**2))
        columns = self._basis[border][:, border] @ turn
        singular_values = np.linalg.svd(columns / np.abs(columns).max(axis=1, keepdims=True), compute_uv=False)
        if singular_values[-1] < _SAME_COLUMN * singular_values[0]:
            return None
        basis = sparse.lil_array(self._basis)
        basis[np.ix_(border, border)] = columns
        return sparse.csr_array(basis)

    def _move_to_mode(self, positions: Array) -> tuple[Factors, Array]:
        """Moves the block to its conditional mode.

        Returns the factored precisions, and the rise in log density that rounding has kept the move from making.
        """
        elements = np.zeros((self._symbolic.slots, positions.shape[1]))
        slopes = self._in_basis(self._probed_gradient, positions, self._probes)
        elements[self._probing.slots] = self._probing.read(slopes) / -_PROBE_LENGTH
        factors = Factors(self._symbolic, elements)

        def whitened_gradient(values: Array) -> tuple[Array, Array]:
            """Returns L⁻¹ times the gradient, and the rise that Newton's step from there would make."""
            white = factors.whiten(self._in_basis(self._gradient, positions, values[:, None]))[:, 0]
            return white, 0.5 * np.square(white).sum(axis=0)

        start = self._start[:, None]
        white, rise = whitened_gradient(start)
        mode = start + self._offsets(factors, white)
        magnitude = rise + np.square(mode).max(axis=0) * elements[self._symbolic.diagonal].max(axis=0)
        if (_EPSILON_SQUARED * magnitude > _HARMLESS_ROUNDING * factors.least_pivot_share**2).any():
            white, rise = whitened_gradient(mode)
            for _ in range(_MOST_REFINEMENTS - 1):
                if not ((rise > _LEAST_RISE) & np.isfinite(factors.log_determinant)).any():
                    break
                mode = mode + self._offsets(factors, white)
                white, rise = whitened_gradient(mode)
        else:
            # The one step was exact. A product keeps the NaN of a position that has failed.
            rise = 0 * rise
        positions[self.at] = mode
        # If the rise cannot be made small, rounding has swamped the density.
        return factors, np.where(rise < 1, rise, np.nan)

    def _offsets(self, factors: Factors, white: Array) -> Array:
        """Maps whitened vectors (coordinate, position) to moves of the block."""
        return self._basis @ factors.colour(white[:, None])[:, 0]

    def _log_volume(self, factors: Factors) -> Array:
        """Returns the log of the Gaussian's integral over its density at the mode."""
        log_jacobian = 0.0
        if self._basis.nnz > self.size:
            log_jacobian = np.linalg.slogdet(self._basis[self._is_border][:, self._is_border].toarray())[1]
        return 0.5 * (self.size * np.log(2 * np.pi) - factors.log_determinant) + log_jacobian

    def fill(self, positions: Array) -> Array:
        factors, rise = self._move_to_mode(positions)
        return self._log_volume(factors) + rise

    def audit(self, positions: Array, rng: np.random.Generator) -> Array:
        """Moves the block to a conditional draw, where the volume is one over the conditional density."""
        factors, _ = self._move_to_mode(positions)
        white = rng.standard_normal((self.size, positions.shape[1]))
        positions[self.at] += self._offsets(factors, white)
        return 0.5 * np.square(white).sum(axis=0) + self._log_volume(factors)

    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        self.audit(positions, rng)

    @property
    def draw_work(self) -> float:
        return self.work + self.repeats * (self._symbolic.solve_work + _WORK_PER_DRAWN_COORDINATE * self.size)

    def repeated(self, repeats: int) -> Self:
        other = copy.copy(self)
        other.repeats = repeats
        return other

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        factors, rise = self._move_to_mode(positions)
        drawn = self._placed(positions, factors, rng.standard_normal((self.size, self.repeats, positions.shape[1])))
        return drawn, np.broadcast_to(self._log_volume(factors) + rise, drawn.shape[1:])

    def representatives(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        factors, rise = self._move_to_mode(positions)
        # Opposite signs have a normal's first three moments, and leave less to chance (Hammersley and Morton, 1956).
        signs = rng.choice([-1.0, 1.0], (self.size, REPRESENTATIVES // 2, positions.shape[1]))
        return self._placed(positions, factors, np.hstack([signs, -signs])), self._log_volume(factors) + rise

    def _placed(self, positions: Array, factors: Factors, white: Array) -> Array:
        """Maps whitened vectors (coordinate, variant, position) to values of the block, which is at its mode."""
        moves = factors.colour(white)
        return positions[self.at, None] + (self._basis @ moves.reshape(self.size, -1)).reshape(moves.shape)

    def mixtures(self, nodes: Nodes, wanted: Mapping[Group, Sequence[Core]], tolerance: float) -> Iterator[Normals]:
        moments_by_group = [
            _AffineMoments(group.function_of(cores), self.at, self._basis, self._symbolic)
            for group, cores in wanted.items()
        ]
        width = max(moments.width for moments in moments_by_group)
        # (means and sds, scalar, node)
        table = np.empty((2, sum(map(len, wanted.values())), nodes.size))
        for batch, positions, _ in nodes.density.batches(nodes.points, width):
            factors, _ = self._move_to_mode(positions)
            table[..., batch] = np.concatenate([moments(positions, factors) for moments in moments_by_group], axis=1)
        return (Normals(nodes, means, sds, tolerance) for means, sds in table.transpose(1, 0, 2))
