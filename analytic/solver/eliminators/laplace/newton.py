"""The conditional mode and curvature of a block, at many positions at once, by a damped Newton's method.

The step is Q⁻¹ g, where Q is minus the Hessian, read from differences of the gradient. Where Q is not positive
definite its diagonal is raised (Marquardt, 1963), and a step that does not climb is shortened (Nocedal and Wright,
2006, "Numerical Optimization", chapter 3). The decrement gᵀ Q⁻¹ g is the squared distance to the mode, in sds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.colouring import Probing, border_of, symmetric
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, marked
from conjcheck.analytic.solver.density.sparse_cholesky import Factors, SymbolicFactor

# Differences span this share of a conditional sd, which balances curvature against rounding.
_DIFFERENCE = 3e-4
# But never so small a share of the coordinate that its own rounding would show.
_LEAST_DIFFERENCE = 1e-9
_MOST_STEPS = 60
# In the Hessian. Even to plan the factor of more would take gigabytes.
_MOST_PAIRS = 5_000_000
_SHORTENINGS = 0.25 ** np.arange(14)
_DAMPINGS = 10.0 ** np.arange(-3, 5)


class Peaks(NamedTuple):
    """By position, on the last axis. All is NaN where no mode was found."""

    modes: Array
    # The slots of Q.
    precisions: Array


class Newton:
    def __init__(self, problem: Problem, unknowns: Sequence[Unknown], first: Array) -> None:
        """The block's coordinates in `first` are eliminated before the others."""
        names, self.at = [unknown.name for unknown in unknowns], coordinates(unknowns)
        self.both, self._gradient = problem.value_and_gradient(names), problem.gradient(names)
        if (pairs := self._gradient.pattern.nnz) > _MOST_PAIRS:
            raise OutOfReach(f"{pairs:,} pairs of parameters depend on each other; the limit is {_MOST_PAIRS:,}")
        pattern = symmetric(self._gradient.pattern[:, self.at])
        self.symbolic = SymbolicFactor(pattern, first.tolist())
        self._probing = Probing.of(pattern, border_of(pattern), self.symbolic)
        self._probes = (self._probing.colours[:, None] == np.arange(self._probing.colours.max() + 1))[..., None]
        # Nanoseconds: for one more variant of the block, for all that no variant repeats, and for a whole step.
        self.gradient_work = self.both.work_in(marked(problem, unknowns))
        self.shared_work = self.both.work - self.gradient_work
        probes = self._probes.shape[1]
        self.step_work = 2 * self.shared_work + (probes + 1) * self.gradient_work + 10 * self._probes.size
        self.step_work += self.symbolic.work
        self.width = self.symbolic.slots + self.symbolic.pairs + 3 * self._probes.size

    def factors(self, precisions: Array) -> Factors:
        return Factors(self.symbolic, precisions.copy())

    def sds(self, precisions: Array) -> Array:
        """Of each coordinate, given all the others."""
        return np.abs(precisions[self.symbolic.diagonal]) ** -0.5

    def _evaluated(self, positions: Array, values: Array) -> Array:
        """The log density, and then its gradient."""
        found = self.both(positions, self.at, values[:, None])[:, 0]
        found[0, ~np.isfinite(found).all(axis=0)] = -np.inf
        return found

    def _precisions(self, positions: Array, values: Array, gradient: Array, sds: Array) -> tuple[Array, Factors]:
        steps = np.maximum(_DIFFERENCE * sds, _LEAST_DIFFERENCE * np.abs(values))
        steps = (values + steps) - values
        slopes = gradient[:, None] - self._gradient(positions, self.at, values[:, None] + self._probes * steps[:, None])
        found = np.zeros((self.symbolic.slots, values.shape[1]))
        found[self._probing.slots] = self._probing.read(slopes) / steps[self._probing.columns]
        factors, diagonal = self.factors(found), self.symbolic.diagonal[:, None]
        failed = np.flatnonzero(np.isnan(factors.log_determinant) & np.isfinite(found).all(axis=0))
        if not failed.size:
            return found, factors
        own = np.maximum(np.abs(found[self.symbolic.diagonal]), _DAMPINGS[0] * sds**-2.0)
        for damping in _DAMPINGS:
            found[diagonal, failed] = (1 + damping) * own[:, failed]
            if not (failed := failed[np.isnan(self.factors(found[:, failed]).log_determinant)]).size:
                break
        return found, self.factors(found)

    def _climb(self, positions: Array, values: Array, here: Array, open_: Array, step: Array) -> Array:
        """Moves the open positions as far along their steps as climbs. Gives those that could not move."""
        for share in _SHORTENINGS:
            if not open_.size:
                break
            trial = values[:, open_] + share * step
            there = self._evaluated(positions[:, open_], trial)
            better = there[0] > here[0, open_]
            values[:, open_[better]], here[:, open_[better]] = trial[:, better], there[:, better]
            open_, step = open_[~better], step[:, ~better]
        return open_

    def peaks(self, positions: Array, starts: Sequence[Array], sds: Array, decrement: float) -> Peaks:
        """From the first of `starts` that has a density, until the curvature is known within `decrement` of a mode."""
        count = positions.shape[1]
        values, here = np.empty((self.at.size, count)), np.full((self.at.size + 1, count), -np.inf)
        for start in starts:
            if (lost := here[0] == -np.inf).any():
                values[:, lost] = np.broadcast_to(start, values.shape)[:, lost]
                here[:, lost] = self._evaluated(positions[:, lost], values[:, lost])
        found = Peaks(np.full(values.shape, np.nan), np.full((self.symbolic.slots, count), np.nan))
        sds, open_ = np.repeat(sds[:, None], count, axis=1), np.flatnonzero(here[0] > -np.inf)
        for _ in range(_MOST_STEPS):
            if not open_.size:
                break
            precisions, factors = self._precisions(
                positions[:, open_], values[:, open_], here[1:, open_], sds[:, open_]
            )
            white = factors.whiten(here[1:, None, open_])
            distance, step = np.square(white).sum(axis=(0, 1)), factors.colour(white)[:, 0]
            sds[:, open_], is_far = self.sds(precisions), distance > decrement
            modes = values[:, open_] + np.where(is_far, 0, step)
            # A step that cannot climb at all has reached a kink, or the rounding of the density.
            is_stuck = np.isin(open_, self._climb(positions, values, here, open_[is_far], step[:, is_far]))
            done = (distance <= decrement) | is_stuck
            found.modes[:, open_[done]], found.precisions[:, open_[done]] = modes[:, done], precisions[:, done]
            open_ = open_[is_far & ~is_stuck]
        return found
