"""Hard bounds that no transform knows of, such as the largest datum under Uniform(0, b), or a Potential for a < b.

A jump in the density spoils any lattice. So a coordinate that meets one is measured from it instead, by the
change of variables that samplers use for a declared bound: x = bound ± softplus(u), or low + width · logistic(u).
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem

_OUTWARD = np.array([0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6])
# Trial values of a coordinate, as asinh of their distance from its anchor.
_TRIALS = np.r_[-_OUTWARD[::-1], 0, _OUTWARD]
# Enough to find a bound to the last digits of a double.
_BISECTIONS = 50


class Bound(NamedTuple):
    """Where `barrier` stops being finite as one coordinate moves outward (±1), given the others."""

    barrier: Function
    coordinate: int
    outward: int
    anchor: float
    scale: float

    def allows(self, positions: Array, trials: Array) -> Array:
        values = self.anchor + self.outward * self.scale * np.sinh(trials)
        return np.isfinite(self.barrier(positions, np.array([self.coordinate]), values[None])[0])

    def __call__(self, positions: Array) -> Array:
        """By bisection; NaN where there is no bound within reach."""
        if self.barrier.pattern.nnz == 1:
            positions = positions[:, :1]
        allowed = self.allows(positions, _TRIALS[:, None])
        last = _TRIALS.size - 1 - allowed[::-1].argmax(axis=0)
        inside, outside = _TRIALS[last], np.append(_TRIALS, np.nan)[last + 1]
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            fits = self.allows(positions, middle[None])[0]
            inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
        return np.where(np.isnan(outside), np.nan, self.anchor + self.outward * self.scale * np.sinh(inside))


class Wall(NamedTuple):
    """Maps the real line onto the values of a coordinate that its one or two bounds allow."""

    coordinate: int
    bounds: tuple[Bound, ...]

    def place(self, positions: Array) -> Array:
        """Moves the coordinate, and gives the log Jacobian."""
        free, first = positions[self.coordinate].copy(), self.bounds[0]
        end, log_slope = first(positions), -np.logaddexp(0, -free)
        if len(self.bounds) == 1:
            positions[self.coordinate] = end - first.outward * first.scale * np.logaddexp(0, free)
            return np.log(first.scale) + log_slope
        width = np.maximum(first.outward * (end - self.bounds[1](positions)), 0)
        positions[self.coordinate] = end - first.outward * width * expit(free)
        return np.log(width) + 2 * log_slope - free

    def free(self, positions: Array) -> Array:
        """The value on the real line that `place` would move to this position."""
        first = self.bounds[0]
        end = first(positions)
        gap = first.outward * (end - positions[self.coordinate])
        if len(self.bounds) == 1:
            return gap / first.scale + np.log(-np.expm1(-gap / first.scale))
        return logit(gap / (first.outward * (end - self.bounds[1](positions))))


def _with(walls: list[Wall], bound: Bound) -> list[Wall] | None:
    """In an order in which no bound depends on a coordinate that is placed after it."""
    same = next((wall.bounds for wall in walls if wall.coordinate == bound.coordinate), ())
    if any(other.outward == bound.outward for other in same):
        return None
    others = [wall for wall in walls if wall.coordinate != bound.coordinate]
    for place in range(len(others) + 1):
        trial = [*others[:place], Wall(bound.coordinate, (*same, bound)), *others[place:]]
        needs = ((k, each.barrier.pattern.indices) for k, wall in enumerate(trial) for each in wall.bounds)
        if not any(later.coordinate in used for k, used in needs for later in trial[k + 1 :]):
            return trial
    return None


def find_walls(problem: Problem, at: Array, typical: Array, inside: Array, outside: Array) -> list[Wall]:
    """`inside` are positions from all over the posterior, and `outside` ones of zero density next to it."""
    broken = np.flatnonzero(~np.isfinite(problem.terms(outside)).all(axis=1))
    pattern, alike = problem.terms.pattern, defaultdict(list)
    for term in broken:
        alike[tuple(np.sort(pattern.indices[pattern.indptr[term] : pattern.indptr[term + 1]]))].append(term)
    walls: list[Wall] = []
    for used, terms in sorted(alike.items(), key=lambda pair: len(pair[0])):
        # A few terms may each be a bound of their own. Many are the rows of a table, and make one together.
        for some in [terms, *([[term] for term in terms] if 1 < len(terms) <= 4 else [])]:
            barrier = problem.sums(sparse.csr_array(np.isin(np.arange(pattern.shape[0]), some)[None]))
            bounds = [
                Bound(barrier, k, outward, float(np.median(typical[k])), float(np.std(typical[k])))
                for k in np.intersect1d(used, at)
                for outward in (-1, 1)
            ]
            for bound in sorted((each for each in bounds if _holds(each, inside)), key=lambda b: _distance(b, typical)):
                if not any(
                    each.barrier is barrier and wall.coordinate != bound.coordinate
                    for wall in walls
                    for each in wall.bounds
                ):
                    walls = _with(walls, bound) or walls
    return walls


def _holds(bound: Bound, inside: Array) -> bool:
    """Whether, everywhere, the allowed values are one interval that ends on this side."""
    allowed = bound.allows(inside, np.linspace(-6, 6, 121)[:, None])
    changes = np.abs(np.diff(allowed.astype(int), axis=0)).sum(axis=0)
    is_simple = (changes == 1) | ((changes == 2) & ~allowed[0] & (bound.barrier.pattern.nnz == 1))
    return bool(
        (is_simple & ~allowed[-1]).all() and (bound.outward * (bound(inside) - inside[bound.coordinate]) >= 0).all()
    )


def _distance(bound: Bound, typical: Array) -> float:
    return float(np.mean(np.abs(bound(typical) - typical[bound.coordinate])) / bound.scale)
