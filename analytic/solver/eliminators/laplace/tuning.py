"""Pilot draws that move a latent block's Gaussians nearer the true conditionals, and choose the cheapest correction.

A Gaussian's score is −(x − mean) / variance. So a regression of the true score on the draws gives a mean and a
variance: the variational ones for draws of the Gaussian, and the true ones for corrected draws (Salimans and Knowles,
2013). It needs no weights, and so works where they are still useless.

A correction (see `corrections.py`) is judged by the cost of one effective draw, which grows with its work and with the
variance of its log weights. A *ladder* is a list of corrections of one kind, each with twice the effort of the last.

A *position* is one value of the hyperparameters, at which the block has a Gaussian of its own. A draw is made as v,
shaped (coordinate, repeat, position) and about standard normal. Shifted, scaled and warped, it is the *whitened* draw.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.density.warp import Warp
from conjcheck.analytic.solver.eliminators.laplace.corrections import (
    Annealing,
    Correction,
    GroupResampling,
    PlainSampling,
)
from conjcheck.analytic.solver.eliminators.laplace.gaussians import Gaussians, IndependentGroups
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton
from conjcheck.analytic.solver.eliminators.laplace.tails import candidate_warps, node_stretches

# Draws for one trial, which give the variance of the log weights to about 15%.
_TRIAL_DRAWS = 96
# Draws for one regression.
_FIT_DRAWS = 384
# The fewest draws at any position that is used.
_LEAST_REPEATS = 3
# The draws at each position by which two sets of Gaussians are compared.
_COMPARISON_REPEATS = 4
# Numbers in one batch of draws.
_BATCH_NUMBERS = 8_000_000

# Log weights with less variance than this are not worth correcting.
_EVEN_VARIANCE = 0.12
# No correction mends a variance above this. With hyperparameters, it is multiplied by 1 + √(the block's size).
_HOPELESS_VARIANCE = 40.0
# Efficiency is exp(−variance), but uneven weights have heavy tails too, so their variance counts this many times.
_CAUTION = 2.0
# Each time that the weights have proved too uneven, it counts this many times more.
_CAUTION_PER_FAILURE = 6.0
# A draw with no weight counts as merely this far below the heaviest, in log weight.
_FAILED_DEPTH = 5
# A draw on a steep side has a log weight of any depth, but costs no more than one that is this far below the median.
_DEEPEST = 6.0
# Nanoseconds for each coordinate of a draw, in keeping it and in finding its marginal.
_KEEPING_WORK = 250

# In the regression, a score is clipped this far from the Gaussian's own.
_MOST_RESIDUAL = 8.0
# A fitted precision stays within this factor of the Laplace approximation's.
_MOST_PRECISION_CHANGE = 5.0

# The ladder of nodes for each group.
_NODE_COUNTS = 2 ** np.arange(2, 9)
# The rung of that ladder which is used while the Gaussians themselves are being tuned.
_PILOT_RUNG = 2
# The ladder of annealing steps.
_STEP_COUNTS = 2 ** np.arange(2, 9)
# The angles by which an annealing step turns a draw toward fresh noise, in the order that they are tried.
_ANGLES = (1.4, 1.0, 0.7, 0.45, 0.25)
# No smaller angle is tried once one gives this multiple of the least variance.
_WORSE_ANGLE = 1.3
# The next rung is tried only if removing all the variance could cut the cost by this factor.
_LEAST_SAVING = 1.8
# A rung is making no headway if it leaves more than this share of the last one's variance.
_LEAST_HEADWAY = 0.85


class Tuning(NamedTuple):
    """How a block's weighted draws are made."""

    correction: Correction
    # As `Gaussians` has them, but with the shift as a function of the hyperparameters.
    shift: Trend
    scale: Array
    warp: Warp | None = None


class _CostedCorrection(NamedTuple):
    # The log of the cost of one effective draw.
    log_cost: float
    correction: Correction


@dataclass
class Trials:
    """The pilot draws for one block."""

    # In batches of positions. They are replaced as the tuning improves them.
    gaussians: list[Gaussians]
    # The indices of the coordinates outside the block.
    hyperparameters: Array
    newton: Newton
    plain: PlainSampling
    groups: IndependentGroups | None
    rng: np.random.Generator
    clock: Clock
    # The number of times that the weights have so far proved too uneven.
    failures: int

    def best(self, last: Correction, tail_gaussians: Gaussians) -> Tuning:
        """Returns the best tuning that the trials find.

        `last` was the best correction at other positions. Long tails are looked for in the few `tail_gaussians`.
        """
        shift, scale = self._refit(last)
        if self._variance(self.plain) > 1 and last is self.plain:
            # So far from Gaussian, one regression is not enough, and uncorrected draws mislead.
            shift, scale = self._refit(self._pilot_correction())
        tail_gaussians = self._adjusted(tail_gaussians, shift, scale)

        ungrouped = np.setdiff1d(np.arange(self.newton.at.size), self.groups.places if self.groups else [])
        # Unequal scales would shear the long tails' directions, which are at right angles in the Hessian's own frame.
        even_scale = scale.copy()
        even_scale[ungrouped] = np.exp(np.log(scale[ungrouped]).sum() / max(ungrouped.size, 1))
        warps = candidate_warps(tail_gaussians._replace(scale=even_scale), ungrouped, self.newton, self.clock, self.rng)
        warp = None
        if warps:
            scale = even_scale
            warp = min(warps, key=lambda warp: self._variance_with(even_scale, warp))
            self.gaussians = [batch._replace(scale=scale, warp=warp) for batch in self.gaussians]

        stretches = node_stretches(tail_gaussians, self.groups, self.clock) if self.groups else None
        correction = self._best_correction(stretches)
        # The regression is for Gaussians, and would undo what a warp has done.
        if warp is None and correction is not self.plain:
            shift, scale = self._refit(correction)
        return Tuning(correction, shift, scale, warp)

    def are_like(self, others: Iterable[Gaussians]) -> bool:
        """Returns whether others in place of these Gaussians would add next to nothing to the log weights' variance."""
        variances = []
        for batch, other in zip(self.gaussians, others, strict=True):
            self.clock.tick(2 * _COMPARISON_REPEATS * self.plain.work * batch.position_count)
            _, log_weights = self.plain.drawn(batch, _COMPARISON_REPEATS, np.random.default_rng(0))
            _, other_log_weights = self.plain.drawn(other, _COMPARISON_REPEATS, np.random.default_rng(0))
            variances += list(np.var(log_weights - other_log_weights, axis=0, ddof=1))
        return bool(np.mean(variances) < _EVEN_VARIANCE)

    def _draws(self, correction: Correction, count: int) -> Iterator[tuple[Gaussians, Array, Array]]:
        """Yields about `count` draws in batches: the Gaussians, v, and the log weights (repeat, position)."""
        repeats = max(count // sum(batch.position_count for batch in self.gaussians), _LEAST_REPEATS)
        remaining = count
        for batch in self.gaussians:
            if remaining <= 0:
                break
            numbers_per_repeat = batch.position_count * batch.at.size * correction.width
            at_once = int(np.clip(_BATCH_NUMBERS // numbers_per_repeat, _LEAST_REPEATS, repeats))
            for _ in range(repeats // at_once):
                remaining -= at_once * batch.position_count
                self.clock.tick(correction.work * at_once * batch.position_count)
                v, log_weights = correction.drawn(batch, at_once, self.rng)
                yield batch, v, log_weights

    def _variance(self, correction: Correction) -> float:
        """Returns the variance of the log weights at one position, averaged over the positions."""
        variances = []
        for _, _, log_weights in self._draws(correction, _TRIAL_DRAWS):
            log_weights = log_weights[:, np.isfinite(log_weights).any(axis=0)]
            log_weights = np.where(
                np.isfinite(log_weights), log_weights, np.nanmax(log_weights, axis=0) - _FAILED_DEPTH
            )
            log_weights = np.maximum(log_weights, np.median(log_weights, axis=0) - _DEEPEST)
            variances += list(log_weights.var(axis=0, ddof=1))
        return float(np.mean(variances)) if variances else np.inf

    def _variance_with(self, scale: Array, warp: Warp) -> float:
        """Returns the variance under a warp. Every warp gets the same random numbers."""
        gaussians = [batch._replace(scale=scale, warp=warp) for batch in self.gaussians]
        trials = replace(self, gaussians=gaussians, rng=np.random.default_rng(0))
        return trials._variance(self._pilot_correction())

    def _regression_data(self, correction: Correction) -> tuple[Array, Array, Array]:
        """Returns whitened draws, what their scores have beyond a standard normal's, and their hyperparameters.

        Each is (coordinate, draw), and draws at which anything has failed are left out.
        """
        tables = []
        for batch, v, _ in self._draws(correction, _FIT_DRAWS):
            self.clock.tick(self.newton.gradient_work * v[0].size)
            scores = batch.factors.whiten(batch.evaluate(self.newton.value_and_gradient, v)[1:])
            white = batch.whitened(v)
            residuals = np.clip(scores + white, -_MOST_RESIDUAL, _MOST_RESIDUAL)
            hyperparameters = np.repeat(batch.positions[self.hyperparameters, None], v.shape[1], axis=1)
            table = np.concatenate([white, residuals, hyperparameters])
            tables.append(table[:, np.isfinite(table).all(axis=0)])
        size = self.newton.at.size
        white, residuals, hyperparameters = np.split(np.hstack(tables), [size, 2 * size])
        return white, residuals, hyperparameters

    def _refit(self, correction: Correction) -> tuple[Trend, Array]:
        """Regresses the score on new draws. Returns the shift and scale, and gives them to `self.gaussians`.

        With too few usable draws it returns no shift and a scale of 1, and leaves the Gaussians as they are.
        """
        white, residuals, hyperparameters = self._regression_data(correction)
        if white.shape[1] < _TRIAL_DRAWS:
            return Trend.level(np.zeros(len(white))), np.ones(len(white))
        mean_white = Trend.fitted(hyperparameters, white)
        mean_residual = Trend.fitted(hyperparameters, residuals)
        white = white - mean_white(hyperparameters)
        residuals = residuals - mean_residual(hyperparameters)
        # The score is the residual less the draw, and the precision is minus its slope.
        precision = 1 - (white * residuals).sum(axis=1) / np.square(white).sum(axis=1)
        precision = np.clip(precision, 1 / _MOST_PRECISION_CHANGE, _MOST_PRECISION_CHANGE)
        # The new mean is where the fitted score is zero.
        mean_score = mean_residual.coefficients - mean_white.coefficients
        shift = mean_white._replace(coefficients=mean_white.coefficients + mean_score / precision[:, None])
        scale = precision**-0.5
        self.gaussians = [self._adjusted(batch, shift, scale) for batch in self.gaussians]
        return shift, scale

    def _adjusted(self, gaussians: Gaussians, shift: Trend, scale: Array) -> Gaussians:
        return gaussians._replace(shift=shift(gaussians.positions[self.hyperparameters]), scale=scale)

    @property
    def _caution(self) -> float:
        return _CAUTION * _CAUTION_PER_FAILURE**self.failures

    def _log_cost(self, correction: Correction, variance: float) -> float:
        """Returns the log of the nanoseconds for one effective draw."""
        overhead: float = _KEEPING_WORK * self.newton.at.size
        if self.hyperparameters.size:
            # Several draws share the search for each position's mode.
            overhead += self.newton.step_work / 8
        return np.log(correction.work + overhead) + self._caution * variance

    def _best_correction(self, stretches: Array | None) -> Correction:
        """Returns the cheapest correction. With `stretches`, some groups have tails that only their own nodes reach."""
        variance = self._variance(self.plain)
        resamplings = self._resampling_ladder(stretches)[self.failures :]
        # Rare heavy weights do not show in a trial, so where they are known of, some correction is made regardless.
        if stretches is not None:
            return self._cheapest(resamplings, _CostedCorrection(np.inf, self.plain)).correction
        if variance < _EVEN_VARIANCE and not self.failures:
            return self.plain
        hopeless_variance = _HOPELESS_VARIANCE
        if self.hyperparameters.size:
            hopeless_variance *= 1 + np.sqrt(self.newton.at.size)
        if not variance < hopeless_variance:
            raise OutOfReach("the posterior is too far from a Gaussian")
        plain_log_cost = np.inf if self.failures else self._log_cost(self.plain, variance)
        best = self._cheapest(resamplings, _CostedCorrection(plain_log_cost, self.plain))
        return self._cheapest(self._annealing_ladder(variance, best.log_cost), best).correction

    def _cheapest(self, ladder: Iterable[Correction], best: _CostedCorrection) -> _CostedCorrection:
        """Climbs a ladder while that may pay, and returns the cheapest of its rungs and the `best` so far."""
        last_variance = np.inf
        for correction in ladder:
            if self._log_cost(correction, 0) > best.log_cost:
                break
            variance = self._variance(correction)
            log_cost = self._log_cost(correction, variance)
            if log_cost < best.log_cost:
                best = _CostedCorrection(log_cost, correction)
            # Twice the work can do no more than remove what variance is left; and it may be removing none.
            has_little_to_gain = self._caution * variance < np.log(_LEAST_SAVING)
            has_stalled = variance > 1 and variance > _LEAST_HEADWAY * last_variance
            if has_little_to_gain or has_stalled:
                break
            last_variance = variance
        return best

    def _resampling_ladder(self, stretches: Array | None = None) -> list[Correction]:
        """Returns the resamplings of the groups, with ever more nodes. There are none if there are no groups."""
        if not self.groups:
            return []
        is_grouped = np.isin(np.arange(len(self.gaussians[0].positions)), self.newton.at[self.groups.places])
        node_work = self.groups.rough_density.work_in(is_grouped)
        return [GroupResampling(self.plain, self.groups, node_work, int(nodes), stretches) for nodes in _NODE_COUNTS]

    def _pilot_correction(self) -> Correction:
        """Returns a modest correction, for draws by which the Gaussians themselves are tuned."""
        return self._resampling_ladder()[_PILOT_RUNG] if self.groups else self.plain

    def _annealing_ladder(self, variance: float, log_cost_to_beat: float) -> list[Correction]:
        """Returns annealings of ever more steps at the best angle, or none if they could not be cheap enough."""
        ladder = []
        for steps in _STEP_COUNTS:
            # Even with perfect mixing it takes about as many steps as the variance.
            if 2 * steps > variance:
                work = self.newton.whitened_gradient_work
                ladder.append(Annealing(self.newton.value_and_gradient, work, int(steps), angle=1.0))
        if not ladder or min(self._log_cost(rung, variance / rung.steps) for rung in ladder) > log_cost_to_beat:
            return []
        angle = self._best_angle(ladder[0])
        return [replace(rung, angle=angle) for rung in ladder]

    def _best_angle(self, annealing: Annealing) -> float:
        """Returns the angle at which an annealing's log weights vary least."""
        variances: dict[float, float] = {}
        for angle in _ANGLES:
            variances[angle] = self._variance(replace(annealing, angle=angle))
            if variances[angle] > _WORSE_ANGLE * min(variances.values()):
                break
        return min(variances, key=lambda angle: variances[angle])
