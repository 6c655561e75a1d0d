"""Hard bounds that no transform knows of, such as the largest datum under Uniform(0, b), or a Potential for a < b.

A jump in the density spoils any lattice. So a coordinate that meets one is measured from it instead, by the
change of variables that samplers use for a declared bound: x = bound ± softplus(u), or low + width · logistic(u).

Positions are (coordinate, position), with all of the model's coordinates.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.bisection import bisect_boundary
from conjcheck.analytic.solver.density.problem import Function, Problem

_OUTWARD = np.array([0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6])
# The trial values of a coordinate that bracket a bound, as asinh of their distance from its anchor.
_BRACKETING_TRIALS = np.r_[-_OUTWARD[::-1], 0, _OUTWARD]
# The finer trials that show whether the allowed values form one interval.
_FINE_TRIALS = np.linspace(-6, 6, 121)
# Enough to find a bound to the last digits of a double.
_BISECTIONS = 50
# Up to so many terms may each be a bound of their own. More are the rows of a table, and make one together.
_MOST_SEPARATE_TERMS = 4


class Bound(NamedTuple):
    """The place where `barrier` stops being finite as one coordinate moves outward, given the others."""

    # The sum of the terms of the log density that make the bound.
    barrier: Function
    coordinate: int
    # +1 for an upper bound, and -1 for a lower one.
    outward: int
    # A typical value of the coordinate, and its sd.
    anchor: float
    scale: float

    @property
    def is_constant(self) -> bool:
        """Whether it depends on no other coordinate."""
        return self.barrier.pattern.nnz == 1

    def _value(self, trials: Array) -> Array:
        return self.anchor + self.outward * self.scale * np.sinh(trials)

    def allows(self, positions: Array, trials: Array) -> Array:
        """Marks the trials (trial, position) at which the barrier is finite. A trial is asinh of a distance in sds."""
        return np.isfinite(self.barrier(positions, np.array([self.coordinate]), self._value(trials)[None])[0])

    def __call__(self, positions: Array) -> Array:
        """Returns the bound at each position, by bisection; NaN where there is none within reach."""
        if self.is_constant:
            positions = positions[:, :1]
        is_allowed = self.allows(positions, _BRACKETING_TRIALS[:, None])
        last_allowed = _BRACKETING_TRIALS.size - 1 - is_allowed[::-1].argmax(axis=0)
        inside, outside = bisect_boundary(
            lambda middle: self.allows(positions, middle[None])[0],
            _BRACKETING_TRIALS[last_allowed],
            np.append(_BRACKETING_TRIALS, np.nan)[last_allowed + 1],
            _BISECTIONS,
        )
        return np.where(np.isnan(outside), np.nan, self._value(inside))


class Wall(NamedTuple):
    """Maps the real line onto the values of a coordinate that its one or two bounds allow."""

    coordinate: int
    bounds: tuple[Bound, ...]

    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one position. A bound that moves must be found again at each."""
        searches = _BRACKETING_TRIALS.size + _BISECTIONS
        return sum(searches * bound.barrier.work for bound in self.bounds if not bound.is_constant)

    def place(self, positions: Array) -> Array:
        """Overwrites the coordinate's unbounded values u with its bounded ones, and returns the log Jacobian."""
        u = positions[self.coordinate].copy()
        first = self.bounds[0]
        end = first(positions)
        log_logistic = -np.logaddexp(0, -u)
        if len(self.bounds) == 1:
            positions[self.coordinate] = end - first.outward * first.scale * np.logaddexp(0, u)
            return np.log(first.scale) + log_logistic
        width = np.maximum(first.outward * (end - self.bounds[1](positions)), 0)
        positions[self.coordinate] = end - first.outward * width * expit(u)
        return np.log(width) + 2 * log_logistic - u

    def unbounded(self, positions: Array) -> Array:
        """Returns the values u that `place` would map to these positions."""
        first = self.bounds[0]
        end = first(positions)
        gap = first.outward * (end - positions[self.coordinate])
        if len(self.bounds) == 1:
            return gap / first.scale + np.log(-np.expm1(-gap / first.scale))
        width = first.outward * (end - self.bounds[1](positions))
        return logit(gap / width)


def find_walls(problem: Problem, continuous: Array, typical: Array, inside: Array, outside: Array) -> list[Wall]:
    """Returns walls for some of the `continuous` coordinates, in the order in which they must be placed.

    `typical` are positions from the bulk of the posterior, `inside` ones from all over it, and `outside` ones of zero
    density next to it.
    """
    walls: list[Wall] = []
    for barrier, used_coordinates in _barriers(problem, outside):
        bounds = []
        for coordinate in np.intersect1d(used_coordinates, continuous):
            anchor = float(np.median(typical[coordinate]))
            scale = float(np.std(typical[coordinate]))
            bounds += [Bound(barrier, coordinate, outward, anchor, scale) for outward in (-1, 1)]
        bounds = [bound for bound in bounds if _holds_everywhere(bound, inside)]
        for bound in sorted(bounds, key=lambda bound: _mean_distance(bound, typical)):
            if not _bounds_another_coordinate(walls, bound):
                walls = _with_bound(walls, bound)
    return walls


def _barriers(problem: Problem, outside: Array) -> Iterator[tuple[Function, tuple[int, ...]]]:
    """Yields sums of the terms that are not finite outside, each with its coordinates; those with fewest first."""
    pattern = problem.terms.pattern
    terms_by_coordinates = defaultdict(list)
    for term in np.flatnonzero(~np.isfinite(problem.terms(outside)).all(axis=1)):
        used = pattern.indices[pattern.indptr[term] : pattern.indptr[term + 1]]
        terms_by_coordinates[tuple(np.sort(used))].append(term)
    for used in sorted(terms_by_coordinates, key=len):
        terms = terms_by_coordinates[used]
        subsets = [terms]
        if 1 < len(terms) <= _MOST_SEPARATE_TERMS:
            subsets += [[term] for term in terms]
        for subset in subsets:
            is_summed = np.isin(np.arange(pattern.shape[0]), subset)
            yield problem.sums(sparse.csr_array(is_summed[None])), used


def _holds_everywhere(bound: Bound, inside: Array) -> bool:
    """Returns whether, at every position, the allowed values are one interval that ends on the bound's side."""
    is_allowed = bound.allows(inside, _FINE_TRIALS[:, None])
    changes = np.abs(np.diff(is_allowed.astype(int), axis=0)).sum(axis=0)
    is_interval = (changes == 1) | ((changes == 2) & ~is_allowed[0] & bound.is_constant)
    if not (is_interval & ~is_allowed[-1]).all():
        return False
    return bool((bound.outward * (bound(inside) - inside[bound.coordinate]) >= 0).all())


def _mean_distance(bound: Bound, typical: Array) -> float:
    """Returns how far the bound lies from the typical positions, in sds."""
    return float(np.mean(np.abs(bound(typical) - typical[bound.coordinate])) / bound.scale)


def _bounds_another_coordinate(walls: list[Wall], bound: Bound) -> bool:
    """Returns whether the bound's barrier is already dealt with by the wall of another coordinate."""
    others = [wall for wall in walls if wall.coordinate != bound.coordinate]
    return any(placed.barrier is bound.barrier for wall in others for placed in wall.bounds)


def _with_bound(walls: list[Wall], bound: Bound) -> list[Wall]:
    """Returns the walls with one more bound; or unchanged, if its side is taken or no order of placing would work."""
    earlier_bounds = next((wall.bounds for wall in walls if wall.coordinate == bound.coordinate), ())
    if any(earlier.outward == bound.outward for earlier in earlier_bounds):
        return walls
    new_wall = Wall(bound.coordinate, (*earlier_bounds, bound))
    others = [wall for wall in walls if wall.coordinate != bound.coordinate]
    for place in range(len(others) + 1):
        candidate = [*others[:place], new_wall, *others[place:]]
        if _can_be_placed_in_order(candidate):
            return candidate
    return walls


def _can_be_placed_in_order(walls: list[Wall]) -> bool:
    """Returns whether no bound depends on a coordinate that is placed after it."""
    for k, wall in enumerate(walls):
        for bound in wall.bounds:
            if any(later.coordinate in bound.barrier.pattern.indices for later in walls[k + 1 :]):
                return False
    return True
