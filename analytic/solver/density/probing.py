"""Finds a density's structure from nothing but its gradient. What is found only shapes a proposal.

- Two coordinates are *linked* if moving one changes the other's slope. That is the pattern of the Hessian, which is
  then read from a few differences by colouring (Curtis, Powell and Reid, 1974).
- A variable is *additive* beside a block if the log density is concave in both together, as it is in the terms of a
  linear predictor. A scale makes a funnel or a ridge, and those are not concave.
- A group's own log density is the integral of its slopes, by Gauss-Legendre quadrature.

A dependence may hide from the few points that are tried. `structure.py` says why that cannot bias an answer.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize
from scipy.special import roots_sh_legendre

from conjcheck.analytic.core.allowance import current_allowance
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.colouring import MOST_PAIRS, Probing, border_of, symmetric
from conjcheck.analytic.solver.density.opaque import Batched, OpaqueFunction, dense_pattern
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.analytic.solver.density.sparse_cholesky import MOST_DENSE, Factors, SymbolicFactor

# Probes are made at so many random points.
_POINTS = 2
# Those are sought at these distances from the start, in turn, until enough have a gradient.
_DISTANCES = np.repeat(0.5 / 4.0 ** np.arange(10), 4)
# One of them then climbs, with about so many gradients, and no further than this in any coordinate.
_CLIMBING = {"maxfun": 40}
_LONGEST_CLIMB = 4.0
# A coordinate is moved this far, to see which slopes change.
_MOVE = 0.01
# A slope that changes by a smaller share has changed by rounding alone.
_ROUNDING = 1e-11
# The counted seconds that finding the links may take.
_MOST_SECONDS = 40.0
# Numbers that one batch may hold.
_BATCH_NUMBERS = 2_000_000

# A variable is tried this far to each side, since a funnel shows only near its neck.
_SHIFTS = np.array([-4.0, 0.0, 4.0])
# The length of the differences from which the Hessian is read.
_DIFFERENCE = 1e-6
# The curvature along each axis is raised by this share, so that a flat or a heavy-tailed prior passes for concave.
_LENIENCY = 0.02


class _Rule(NamedTuple):
    """How a group's slopes are integrated along its move."""

    nodes: int
    # The nodes on (0, 1) are raised to this power, which crowds them where a long move leaves the mode.
    power: int
    # The rise that is assumed where the slopes cannot be computed.
    on_failure: float


# One group that leaves the support may hide every slope. The others must keep their chance of being chosen.
_FOR_CHOOSING = _Rule(nodes=2, power=1, on_failure=0.0)
_FOR_LOOKING_FAR = _Rule(nodes=16, power=3, on_failure=np.nan)


class ProbedStructure:
    """It satisfies `problem.Structure`, which says what each member means."""

    def __init__(
        self, gradients: Batched, evaluate: Batched, work: float, start: Array, is_bounded: Callable[[Array], bool]
    ) -> None:
        """`work` is the nanoseconds of one gradient. `evaluate` gives the log density in a row above the gradient.

        `is_bounded` says if any marked coordinate is known to be.
        """
        self._gradients = gradients
        self._evaluate = evaluate
        self._work = work
        self._start = start
        self._is_bounded = is_bounded

    @cached_property
    def _points(self) -> Array:
        """Random points (coordinate, point) at which there is a gradient. There may be none."""
        rng = np.random.default_rng(0)
        points = np.zeros((self._start.size, 0))
        for distance in _DISTANCES:
            point = (self._start + distance * rng.uniform(-1, 1, self._start.size))[:, None]
            if np.isfinite(self._gradients(point)).all():
                points = np.hstack([points, point])
            if points.shape[1] == _POINTS:
                break
        return points

    def _climbed(self, point: Array) -> Array:
        """A point that is nearer to the posterior. A kernel may link entries there that it does not at the start."""

        def negated(position: Array) -> tuple[float, Array]:
            evaluated = self._evaluate(position[:, None])[:, 0]
            if not np.isfinite(evaluated).all():
                return np.inf, np.zeros(position.size)
            return -evaluated[0], -evaluated[1:]

        bounds = Bounds(point - _LONGEST_CLIMB, point + _LONGEST_CLIMB)
        with np.errstate(all="ignore"):
            return minimize(negated, point, jac=True, method="L-BFGS-B", bounds=bounds, options=_CLIMBING).x

    @cached_property
    def pattern(self) -> Any:
        """The Hessian's. Raises `OutOfReach` if it would take too long to find, or is too dense to use."""
        size = self._start.size
        if not self._points.size:
            return dense_pattern(size, size)()
        seconds = 1e-9 * self._work * size * _POINTS
        if seconds > _MOST_SECONDS:
            raise OutOfReach(f"it would take about {seconds:,.0f} s to find which of {size:,} parameters are related")
        points = np.column_stack([self._points[:, 0], self._climbed(self._points[:, -1])])
        slopes = self._gradients(points)
        blocks = []
        pairs = 0
        for moved in np.array_split(np.arange(size), 1 + size * size // _BATCH_NUMBERS):
            current_allowance().spend(seconds * moved.size / size)
            blocks.append(sparse.csr_array(self._changed_slopes(points, moved, slopes).T))
            pairs += blocks[-1].nnz
            if pairs > MOST_PAIRS:
                raise OutOfReach(f"over {MOST_PAIRS:,} pairs of parameters depend on each other, which is the limit")
        return symmetric(sparse.vstack(blocks))

    def _changed_slopes(self, origins: Array, moved: Array, slopes: Array) -> Array:
        """Marks (slope, moved coordinate). A move that leaves the support is taken to change every slope."""
        has_changed = np.zeros((self._start.size, moved.size), dtype=bool)
        for point, before in zip(origins.T, slopes.T, strict=True):
            points = np.repeat(point[:, None], moved.size, axis=1)
            points[moved, np.arange(moved.size)] += _MOVE
            changes = np.abs(self._gradients(points) - before[:, None])
            has_changed |= ~(changes <= _ROUNDING * np.maximum(np.abs(before[:, None]), 1))
        return has_changed

    def links(self, at: Array) -> sparse.csr_array:
        return self.pattern[at][:, at]

    def most_dependent(self, at: Array) -> int:
        """The greatest k for which k coordinates each have k links or more."""
        counts = np.sort(np.diff(self.links(at).indptr))[::-1]
        return int((counts > np.arange(counts.size)).sum())

    def is_additive(self, chosen: Array, others: Array) -> bool:
        if self._is_bounded(others) or not (self.pattern @ others)[chosen].any():
            return False
        at = np.flatnonzero(chosen | others)
        if self.most_dependent(at) > MOST_DENSE:
            return False
        points = np.repeat(self._points, _SHIFTS.size, axis=1)
        points[others] += np.tile(_SHIFTS, self._points.shape[1])
        return self._is_concave(at, points)

    def _is_concave(self, at: Array, points: Array) -> bool:
        """Whether the log density is concave in some coordinates, at all of these points that have a Hessian."""
        pattern = self.links(at)
        symbolic = SymbolicFactor(pattern)
        probing = Probing.of(pattern, border_of(pattern), symbolic)
        # The last variant moves nothing.
        variant_count = int(probing.colours.max()) + 2
        current_allowance().spend(1e-9 * self._work * variant_count * points.shape[1])
        variants = np.repeat(points[:, None], variant_count, axis=1)
        variants[at, probing.colours] += _DIFFERENCE
        slopes = self._gradients(variants.reshape(len(points), -1)).reshape(variants.shape)[at]
        precisions = np.zeros((symbolic.slots, points.shape[1]))
        precisions[probing.slots] = probing.read(slopes[:, -1:] - slopes[:, :-1]) / _DIFFERENCE
        precisions[symbolic.diagonal] *= 1 + _LENIENCY
        precisions = precisions[:, np.isfinite(precisions).all(axis=0)]
        return precisions.size > 0 and bool(np.isfinite(Factors(symbolic, precisions).log_determinant).all())

    def group_densities(self, at: Array, group: Array) -> tuple[Function, Function]:
        gradients = OpaqueFunction(
            lambda points: self._gradients(points)[at], at.size, lambda: self.pattern[at], self._work
        )
        return _GroupRises(gradients, group, _FOR_CHOOSING), _GroupRises(gradients, group, _FOR_LOOKING_FAR)


class _GroupRises(OpaqueFunction):
    """The rise in each group's own log density, from a point to each variant of it. Only the groups may vary."""

    def __init__(self, gradients: Function, group: Array, rule: _Rule) -> None:
        self._gradients = gradients
        self._sum_by_group = sparse.csr_array((np.ones(group.size), (group, np.arange(group.size))))
        nodes, weights = roots_sh_legendre(rule.nodes)
        self._shares = nodes**rule.power
        self._weights = weights * rule.power * nodes ** (rule.power - 1)
        self._on_failure = rule.on_failure
        size = self._sum_by_group.shape[0]

        def no_rises(points: Array) -> Array:
            return np.zeros((size, points.shape[1]))

        work = rule.nodes * gradients.work
        super().__init__(no_rises, size, lambda: self._sum_by_group @ gradients.pattern > 0, work)

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        if values is None:
            return super().__call__(points)
        origins = points[inner, None]
        moves = values - origins
        rises = np.zeros(moves.shape)
        for share, weight in zip(self._shares, self._weights, strict=True):
            rises += weight * moves * self._gradients(points, inner, origins + share * moves)
        by_group = self._sum_by_group @ rises.reshape(len(rises), -1)
        by_group[~np.isfinite(by_group)] = self._on_failure
        return by_group.reshape(self.size, *moves.shape[1:])
