"""The conditional mode and curvature of a block, at many positions at once, by a damped Newton's method.

The step is Q⁻¹ g, where Q is minus the Hessian, read from differences of the gradient. Where Q is not positive
definite its diagonal is raised (Marquardt, 1963), and a step that does not climb is shortened (Nocedal and Wright,
2006, "Numerical Optimization", chapter 3). The decrement gᵀ Q⁻¹ g is the squared distance to the mode, in sds.

Q is sparse, and is held as a vector of slots (see `density/sparse_cholesky.py`). The last axis of every array runs over
the positions: the values of the rest of the model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.colouring import MOST_PAIRS, Probing, border_of, symmetric
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, marked
from conjcheck.analytic.solver.density.sparse_cholesky import Factors, SymbolicFactor

# Differences span this share of a conditional sd, which balances curvature against rounding.
_DIFFERENCE = 3e-4
# But they span at least this share of the coordinate, so that its own rounding does not show.
_LEAST_DIFFERENCE = 1e-9
_MOST_STEPS = 60
# Only a quadratic has less than this share of its decrement left after one step.
_QUADRATIC_SHARE = 1e-10
# The shares of a step that are tried if the whole does not climb.
_SHORTENINGS = 0.25 ** np.arange(1, 14)
# The multiples that are tried if it gains over this share of a decrement that is this large. A parabola gains half.
_LENGTHENINGS = 2.0 ** np.arange(1, 7)
_STEEP_SHARE = 0.6
_STEEP_DECREMENT = 30.0
# Nanoseconds for each step of a function, however few its points.
_CALL_WORK = 5_000
# No climb that rises at all is given up in so many steps.
_FREE_STEPS = 3
# Then one is, whose step gains less than this, and less than this share of its decrement.
_LEAST_GAIN = 0.02
_CREEPING_SHARE = 0.05
# After so many steps, so small a gain is enough by itself.
_PATIENT_STEPS = 12
# The shares by which the diagonal is raised in turn, until Q is positive definite.
_DAMPINGS = 10.0 ** np.arange(-3, 5)
# Nanoseconds for one coordinate of one probe, beside the gradient's own.
_WORK_PER_PROBED_COORDINATE = 10


class Peaks(NamedTuple):
    """A block's conditional modes. All is NaN at a position where none was found."""

    # (coordinate, position)
    modes: Array
    # (slot of Q, position)
    precisions: Array

    @classmethod
    def joined(cls, batches: Sequence["Peaks"]) -> "Peaks":
        return cls(np.hstack([peaks.modes for peaks in batches]), np.hstack([peaks.precisions for peaks in batches]))

    def some(self, which: Array) -> "Peaks":
        """Returns the peaks at the positions that an array of indices or a mask selects."""
        return Peaks(self.modes[:, which], self.precisions[:, which])


def _is_stuck(step: int, gains: Array, decrements: Array, above_floor: Array) -> Array:
    """Marks the climbs that have met a kink or the rounding of the density, or that will never matter."""
    if step < _FREE_STEPS:
        return gains <= 0
    is_creeping = (gains < _LEAST_GAIN) & (gains < _CREEPING_SHARE * decrements)
    is_hopeless = above_floor + (_MOST_STEPS - step) * np.maximum(gains, decrements) < 0
    is_idling = (gains < _LEAST_GAIN) & (step > _PATIENT_STEPS)
    return (gains <= 0) | is_creeping | is_hopeless | is_idling


class Newton:
    """Newton's method for one block."""

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown], first: Array) -> None:
        """The block's places in `first` come before the others in the factorisation."""
        names = [unknown.name for unknown in unknowns]
        self.at = coordinates(unknowns)
        self.value_and_gradient = problem.value_and_gradient(names)
        self._gradient = problem.gradient(names)
        self._log_density = problem.log_density
        # So many values of the density cost no more than a call of it does.
        self._values_for_a_call = _CALL_WORK * self._log_density.length / max(self._log_density.work, 1)
        pairs = self._gradient.pattern.nnz
        if pairs > MOST_PAIRS:
            raise OutOfReach(f"{pairs:,} pairs of parameters depend on each other; the limit is {MOST_PAIRS:,}")
        pattern = symmetric(self._gradient.pattern[:, self.at])
        self.symbolic = SymbolicFactor(pattern, first.tolist())
        self._probing = Probing.of(pattern, border_of(pattern), self.symbolic)
        probe_count = int(self._probing.colours.max()) + 1
        # (coordinate, probe, 1): marks the coordinates that each difference moves.
        self._probes = (self._probing.colours[:, None] == np.arange(probe_count))[..., None]

        # Nanoseconds for the density and its gradient at one more variant of the block.
        self.gradient_work = self.value_and_gradient.work_in(marked(problem, unknowns))
        # Nanoseconds for the part of those that no variant repeats.
        self.shared_work = self.value_and_gradient.work - self.gradient_work
        evaluating = 2 * self.shared_work + (probe_count + 1) * self.gradient_work
        # Nanoseconds for a whole step.
        self.step_work = evaluating + _WORK_PER_PROBED_COORDINATE * self._probes.size + self.symbolic.work
        # The numbers held for one position.
        self.width = self.symbolic.slots + self.symbolic.pairs + 3 * self._probes.size

    @property
    def whitened_gradient_work(self) -> float:
        """Nanoseconds to colour one draw, take the gradient there, and whiten that."""
        return self.gradient_work + 2 * self.symbolic.solve_work

    def factors(self, precisions: Array) -> Factors:
        return Factors(self.symbolic, precisions.copy())

    def sds(self, precisions: Array) -> Array:
        """Returns the sd of each coordinate, given all the others."""
        return np.abs(precisions[self.symbolic.diagonal]) ** -0.5

    def _evaluated(self, positions: Array, values: Array) -> Array:
        """Returns the log density in row 0, and its gradient below. The density is -inf if any of them has failed."""
        evaluated = self.value_and_gradient(positions, self.at, values[:, None])[:, 0]
        evaluated[0, ~np.isfinite(evaluated).all(axis=0)] = -np.inf
        return evaluated

    def height_and_decrement(self, position: Array, peak: Peaks) -> tuple[float, float]:
        """Returns the log density at one peak, and the decrement that is left there."""
        evaluated = self._evaluated(position[:, None], peak.modes)
        white = self.factors(peak.precisions).whiten(evaluated[1:, None])
        return float(evaluated[0, 0]), float(np.square(white).sum())

    def _differenced_precisions(self, positions: Array, values: Array, gradient: Array, sds: Array) -> Array:
        """Returns Q, by forward differences of the gradient."""
        steps = np.maximum(_DIFFERENCE * sds, _LEAST_DIFFERENCE * np.abs(values))
        # This makes each step exactly the change that its rounded sum will have.
        steps = (values + steps) - values
        probed = self._gradient(positions, self.at, values[:, None] + self._probes * steps[:, None])
        precisions = np.zeros((self.symbolic.slots, values.shape[1]))
        precisions[self._probing.slots] = self._probing.read(gradient[:, None] - probed) / steps[self._probing.columns]
        return precisions

    def _damp_and_factor(self, precisions: Array, sds: Array) -> Factors:
        """Raises, in place, the diagonal of each Q that is not positive definite. Returns the factors of all."""
        factors = self.factors(precisions)
        indefinite = np.flatnonzero(np.isnan(factors.log_determinant) & np.isfinite(precisions).all(axis=0))
        if not indefinite.size:
            return factors
        diagonal = self.symbolic.diagonal
        positive_diagonal = np.maximum(np.abs(precisions[diagonal]), _DAMPINGS[0] * sds**-2.0)
        for damping in _DAMPINGS:
            precisions[diagonal[:, None], indefinite] = (1 + damping) * positive_diagonal[:, indefinite]
            indefinite = indefinite[np.isnan(self.factors(precisions[:, indefinite]).log_determinant)]
            if not indefinite.size:
                break
        return self.factors(precisions)

    def _search_lines(
        self, positions: Array, values: Array, evaluated: Array, steps: Array, decrements: Array
    ) -> Array:
        """Moves `values` and `evaluated`, in place, by some multiple of each step. Returns the gains in log density.

        The whole step is taken if it gains about what a parabola would. Otherwise other multiples are tried.
        """
        before = evaluated[0].copy()
        at_whole_steps = self._evaluated(positions, values + steps)
        gains = at_whole_steps[0] - before
        multiples = np.where(gains > 0, 1.0, 0.0)
        is_too_long = ~(gains > 0)
        # Down the side of an exponential, each whole step gains only the same share of the way.
        is_too_short = (gains > _STEEP_SHARE * decrements) & (decrements > _STEEP_DECREMENT)
        for is_chosen, candidates in ((is_too_long, _SHORTENINGS), (is_too_short, _LENGTHENINGS)):
            chosen = np.flatnonzero(is_chosen)
            at_once = int(self._values_for_a_call / max(chosen.size, 1)) + 1
            for trials in np.split(candidates, np.arange(at_once, candidates.size, at_once)):
                if not chosen.size:
                    break
                trial_values = values[:, None, chosen] + trials[:, None] * steps[:, None, chosen]
                trial_gains = self._log_density(positions[:, chosen], self.at, trial_values)[0] - before[chosen]
                trial_gains = np.where(np.isfinite(trial_gains), trial_gains, -np.inf)
                is_better = trial_gains.max(axis=0) > np.fmax(gains[chosen], 0)
                multiples[chosen[is_better]] = trials[trial_gains.argmax(axis=0)[is_better]]
                gains[chosen[is_better]] = trial_gains.max(axis=0)[is_better]
                chosen = chosen[multiples[chosen] == 0]

        at_ends = at_whole_steps
        is_partial = (multiples > 0) & (multiples != 1)
        ends = values + multiples * steps
        if is_partial.any():
            at_ends[:, is_partial] = self._evaluated(positions[:, is_partial], ends[:, is_partial])
        has_climbed = (multiples > 0) & (at_ends[0] > before)
        values[:, has_climbed] = ends[:, has_climbed]
        evaluated[:, has_climbed] = at_ends[:, has_climbed]
        return evaluated[0] - before

    def _started(self, positions: Array, starts: Sequence[Array]) -> tuple[Array, Array]:
        """Returns, for each position, the first of the starts that has a density, and what `_evaluated` gives there."""
        count = positions.shape[1]
        values = np.empty((self.at.size, count))
        evaluated = np.full((self.at.size + 1, count), -np.inf)
        for start in starts:
            is_waiting = evaluated[0] == -np.inf
            if is_waiting.any():
                values[:, is_waiting] = np.broadcast_to(start, values.shape)[:, is_waiting]
                evaluated[:, is_waiting] = self._evaluated(positions[:, is_waiting], values[:, is_waiting])
        return values, evaluated

    def peaks(
        self, positions: Array, starts: Sequence[Array], sds: Array, decrement: float, floor: float = -np.inf
    ) -> Peaks:
        """Climbs until the curvature has been measured within `decrement` of a mode.

        Each of `starts` is (coordinate, position or 1), and the first that has a density is used. `sds` is a first
        guess at the conditional sd of each coordinate. A slow climb that would end below the log density `floor` stops.
        """
        count = positions.shape[1]
        values, evaluated = self._started(positions, starts)
        sds = np.repeat(sds[:, None], count, axis=1)
        peaks = Peaks(np.full(values.shape, np.nan), np.full((self.symbolic.slots, count), np.nan))
        active = np.flatnonzero(evaluated[0] > -np.inf)
        for step in range(_MOST_STEPS):
            if not active.size:
                break
            precisions = self._differenced_precisions(
                positions[:, active], values[:, active], evaluated[1:, active], sds[:, active]
            )
            factors = self._damp_and_factor(precisions, sds[:, active])
            sds[:, active] = self.sds(precisions)
            white = factors.whiten(evaluated[1:, None, active])
            decrements = np.square(white).sum(axis=(0, 1))
            steps = factors.colour(white)[:, 0]

            # A position whose decrement is NaN is neither far nor near, and is dropped.
            is_far = decrements > decrement
            is_near = decrements <= decrement
            # The last, short step is taken on trust.
            modes = values[:, active] + np.where(is_far, 0, steps)
            is_stuck = np.zeros(active.size, dtype=bool)
            far = active[is_far]
            if far.size:
                far_values = values[:, far]
                at_far = evaluated[:, far]
                gains = self._search_lines(positions[:, far], far_values, at_far, steps[:, is_far], decrements[is_far])
                values[:, far] = far_values
                evaluated[:, far] = at_far
                is_stuck[is_far] = _is_stuck(step, gains, decrements[is_far], at_far[0] - floor)
            # A step that removes all the gradient shows that Q did not change on the way, and need not be read again.
            remaining = np.square(factors.whiten(evaluated[1:, None, active])).sum(axis=(0, 1))
            has_landed = is_far & (remaining < np.minimum(_QUADRATIC_SHARE * decrements, decrement))
            modes[:, has_landed] = values[:, active[has_landed]]
            is_done = is_near | is_stuck | has_landed
            peaks.modes[:, active[is_done]] = modes[:, is_done]
            peaks.precisions[:, active[is_done]] = precisions[:, is_done]
            active = active[is_far & ~is_done]
        return peaks
