"""Fits a flow to a density by variational inference, in rounds of fresh draws, none of which enters the answer.

It raises the mean log weight, which is a lower bound on the log evidence (Blei, Kucukelbir and McAuliffe, 2017). Each
round makes the step of `updates.py`, or as much of it as does not lower that bound. The flow first climbs as a normal,
by what is Newton's method on a smoothed density. Once it is near, its scales and shapes are freed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.integrators.flow.target import FlowTarget
from conjcheck.analytic.solver.integrators.flow.transport import Flow
from conjcheck.analytic.solver.integrators.flow.updates import TierUpdate, update_of

# A round has at least so many draws, and so many more for each number in the largest regression.
_LEAST_DRAWS = 48
_DRAWS_PER_COEFFICIENT = 1.6
# Numbers that one array of a round may hold.
_ROOM = 2_000_000
# A round's regressions take about as long as so many draws of the flow, for each of its own.
_REGRESSION_WORK = 4
# Nanoseconds for the calls that a round makes for each tier.
_WORK_PER_TIER = 3e6
# The draws by which the length of a step is chosen.
_TRIAL_DRAWS = 24
# The steps that are tried in turn, each as a share and a damping. Refining changes so much at once that it takes less.
_CLIMBING_STEPS = ((1, 0), (1, 1), (1, 4), (0.7, 16), (0.3, 64), (0.1, 256), (0.01, 1_000), (0.001, 1e4))
_REFINING_STEPS = ((0.7, 0), (0.4, 0.5), (0.2, 2), (0.05, 8))
# No larger fall in the mean log weight is put down to chance.
_MOST_CHANCE = 1.0
# It stands for an infinite change.
_VAST = 1e100
# A draw counts for less if its force is more than so many times the usual one.
_OUTLYING = 2.5
# Where less than this share of the draws have a gradient, the flow is only narrowed, by this factor.
_LEAST_USABLE = 0.75
_NARROWING = 0.2

# A climb has ended once so many rounds have raised the median log weight by less than this, or than chance would.
_QUIET_ROUNDS = 4
_LEAST_GAIN = 1.0

_LEAST_REFINING_ROUNDS = 6
_MOST_REFINING_ROUNDS = 60
# Log weights with less variance than this are even enough.
_EVEN_VARIANCE = 0.06
# The rounds are doubled in size whenever two of them leave more than this share of the variance.
_LEAST_HEADWAY = 0.8
# They grow to at most this multiple of the least.
_MOST_GROWTH = 16
# Past this variance the draws will be annealed, whose cost grows only slowly with it.
_MOST_SAVED_VARIANCE = 3.0
# From this variance on, a run is likely to need annealing, or to fail. That is worth so many times its least time, up
# to so many counted seconds.
_ANNEALED_VARIANCE = 0.3
_ANNEALING_COST = 10.0
_MOST_EXTRA_SECONDS = 15.0
# Once the hyperparameters are widened, so many rounds follow, of up to this multiple of the least size.
_FOLLOWING_ROUNDS = 8
_FOLLOWING_GROWTH = 8
# In those they are wider still by this factor, since a regression is poor at the edge of its own draws.
_OVERSHOOT = 1.5


class FitBroke(OutOfReach):
    """A flow has climbed to where its arithmetic fails."""


def spread(log_weights: Array) -> float:
    """Returns the variance of log weights. One far below the rest costs only a lost draw, and counts as such."""
    median = np.median(log_weights)
    if median == -np.inf:
        return np.inf
    upper_sd = np.quantile(log_weights, 0.84, method="higher") - median
    return float(np.maximum(log_weights, median - 3 * max(upper_sd, 1)).var())


def draws_for_a_round(flow: Flow, is_near: bool) -> int:
    coefficients = []
    for tier in flow.tiers:
        features = tier.features.size if is_near else tier.features.parents.size
        coefficients.append(features + tier.frames.shape[1])
    return _LEAST_DRAWS + int(_DRAWS_PER_COEFFICIENT * max(coefficients))


def _with_hyperparameters_of(source: Flow, flow: Flow) -> Flow:
    pairs = zip(source.tiers, flow.tiers, strict=True)
    return flow.with_tiers([held if held.is_short else tier for held, tier in pairs])


class FlowFit:
    """A `flow` as it is being fitted, with the `density` whose eliminators suit it."""

    def __init__(self, density: Collapsed, flow: Flow, rng: np.random.Generator) -> None:
        self.density = density
        self.flow = flow
        self._rng = rng
        self.rounds = 0
        self._holds_hyperparameters = False
        # Those of the last round, before its step.
        self.log_weights = np.full(1, -np.inf)

    @property
    def log_mass(self) -> float:
        """Roughly the log integral of the density around the flow. A rough flow usually underrates it."""
        return float(log_sum(self.log_weights) - np.log(self.log_weights.size))

    def climb(self, most_rounds: int, may_stop: Callable[[Flow], bool] = lambda _: False) -> bool:
        """Returns whether the climb came to an end, which it may not where the posterior is improper."""
        heights = []
        count = draws_for_a_round(self.flow, is_near=False)
        for _ in range(most_rounds):
            self.density = self.density.started_from(self.flow.centre)
            self._round(count, is_near=False)
            if may_stop(self.flow):
                return True
            heights.append(np.median(self.log_weights))
            chance = min(2 * np.sqrt(spread(self.log_weights) / count), 2 * _LEAST_GAIN)
            if len(heights) > _QUIET_ROUNDS and abs(heights[-1] - heights[-1 - _QUIET_ROUNDS]) < max(
                _LEAST_GAIN, chance
            ):
                return True
        return False

    def refine(self, drawing_seconds: float) -> None:
        """Fits the scales and shapes, for as long as that may pay. An answer takes `drawing_seconds` at best."""
        clock = self.density.clock
        start = clock.spent
        count = draws_for_a_round(self.flow, is_near=True)
        most_draws = int(np.clip(_ROOM / self.flow.dimensions, count, _MOST_GROWTH * count))
        last_variance = np.inf
        for rounds in range(2, _MOST_REFINING_ROUNDS + 1, 2):
            self._round(count, is_near=True)
            self._round(count, is_near=True)
            variance = spread(self.log_weights)
            possible_saving = min(variance, _MOST_SAVED_VARIANCE) * drawing_seconds
            if variance > _ANNEALED_VARIANCE:
                possible_saving = max(possible_saving, min(_ANNEALING_COST * drawing_seconds, _MOST_EXTRA_SECONDS))
            is_enough = variance < _EVEN_VARIANCE or clock.spent - start > possible_saving
            if is_enough and rounds >= _LEAST_REFINING_ROUNDS:
                return
            if variance > _LEAST_HEADWAY * last_variance:
                if count == most_draws and variance > last_variance:
                    return
                count = min(2 * count, most_draws)
            last_variance = variance

    def follow(self, flow: Flow) -> Flow:
        """Returns a flow whose hyperparameters were widened, with its later tiers fitted to their new range."""
        if all(tier.is_short for tier in flow.tiers):
            return flow
        wider = [replace(tier, frames=_OVERSHOOT * tier.frames) if tier.is_short else tier for tier in flow.tiers]
        follower = FlowFit(self.density, flow.with_tiers(wider), self._rng)
        follower._holds_hyperparameters = True
        count = min(_FOLLOWING_GROWTH * draws_for_a_round(flow, is_near=True), self.log_weights.size)
        for _ in range(_FOLLOWING_ROUNDS):
            follower._round(count, is_near=True)
        return _with_hyperparameters_of(flow, follower.flow)

    def _round(self, count: int, is_near: bool) -> None:
        self.rounds += 1
        flow = self.flow
        scores = self._rng.standard_normal((flow.dimensions, count))
        self.log_weights, forces = FlowTarget(self.density, flow).log_weights_and_forces(scores, self._rng)
        is_usable = np.isfinite(self.log_weights + np.square(forces).sum(axis=0))
        if is_usable.mean() < _LEAST_USABLE:
            self.flow = flow.with_tiers([replace(tier, frames=_NARROWING * tier.frames) for tier in flow.tiers])
            self.log_weights = np.full(count, -np.inf)
            return

        self.density.clock.tick(_REGRESSION_WORK * flow.work * count + _WORK_PER_TIER * len(flow.tiers))
        draws = flow.drawn(scores[:, is_usable])
        forces = forces[:, is_usable]
        sizes = np.linalg.norm(forces - np.median(forces[:, :_TRIAL_DRAWS], axis=1, keepdims=True), axis=0)
        weights = np.fmin(_OUTLYING * np.median(sizes) / sizes, 1) ** 2
        weights /= weights.sum()
        try:
            updates = [
                update_of(tier, tier_draws, draws.before_necks, forces[tier.places], weights, is_near)
                for tier, tier_draws in zip(flow.tiers, draws.by_tier, strict=True)
            ]
            self._step(updates, _REFINING_STEPS if is_near else _CLIMBING_STEPS, scores[:, :_TRIAL_DRAWS])
        except np.linalg.LinAlgError:
            raise FitBroke("the fit of a flow broke down") from None

    def _step(self, updates: Sequence[TierUpdate], steps: Sequence[tuple[float, float]], first_scores: Array) -> None:
        """Tries ever shorter steps at the round's first scores, and takes the best that is no worse than chance."""
        before = self.log_weights[: first_scores.shape[1]]
        best_gain = None
        for share, damping in steps:
            stepped = self.flow.with_tiers([update.applied(share, damping) for update in updates])
            if self._holds_hyperparameters:
                stepped = _with_hyperparameters_of(self.flow, stepped)
            after = FlowTarget(self.density, stepped).log_weights(first_scores)
            gains = np.sort(np.nan_to_num(after - before, neginf=-_VAST, posinf=_VAST))[1:-1]
            if best_gain is not None and gains.mean() < best_gain:
                return
            lower, upper = np.quantile(gains, [0.25, 0.75])
            chance = min(2 * (upper - lower) / np.sqrt(gains.size), _MOST_CHANCE)
            if gains.mean() > -chance:
                self.flow = stepped
                best_gain = gains.mean()
                if steps is _REFINING_STEPS or abs(best_gain) < _MOST_CHANCE:
                    return
