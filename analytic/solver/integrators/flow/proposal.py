"""A mixture of flows as a proposal, whose draws are annealed where their weights would be uneven."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.annealing import Particles
from conjcheck.analytic.solver.integrators.flow.fitting import spread
from conjcheck.analytic.solver.integrators.flow.rivals import ModeSearch
from conjcheck.analytic.solver.integrators.flow.scouts import Scouting
from conjcheck.analytic.solver.integrators.flow.target import FlowTarget
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE
from conjcheck.analytic.solver.integrators.importance.source import OtherPeaks
from conjcheck.analytic.solver.integrators.importance.weights import UNSEEN, effective_size

# The ladder of annealing steps.
_STEP_COUNTS = np.r_[0, 2 ** np.arange(1, 10)]
# The draws by which a rung is judged: as many as so many counted seconds allow, within these.
_TRIAL_SECONDS = 0.5
_TRIAL_LIMITS = (128, 1_000)
# Uneven weights have heavy tails that a trial does not show, so the log of their inefficiency counts this many times.
_CAUTION = 2.0
# Nanoseconds for each coordinate of a move, beside the target's own.
_WORK_PER_COORDINATE = 60
# A draw counts as taking at least so many nanoseconds. Below that, even weights are worth more than speed.
_LEAST_WORK = 1e5


@dataclass(frozen=True)
class FlowProposal:
    """It satisfies `source.Proposer`, which says what each member means."""

    search: ModeSearch
    # One of each for each mode.
    targets: Sequence[FlowTarget]
    scoutings: Sequence[Scouting]
    # The annealing steps of each draw.
    steps: int = 0

    @property
    def uniforms(self) -> int:
        return 1 + self.targets[0].flow.dimensions

    @property
    def work(self) -> float:
        target = self.targets[0]
        drawing = target.work - target.density.work
        if not self.steps:
            return drawing
        return drawing + (self.steps + 1) * (target.step_work + _WORK_PER_COORDINATE * self.uniforms)

    @property
    def method(self) -> str:
        flows = "a fitted flow" if len(self.targets) == 1 else f"{len(self.targets)} fitted flows"
        if self.steps:
            return f" from {flows}, annealed in {self.steps} steps"
        return f" from {flows}"

    def drawn(self, uniforms: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        scores = ndtri(np.clip(uniforms[1:], 1e-16, 1 - 1e-16))
        chosen = np.searchsorted(np.cumsum([target.share for target in self.targets[:-1]]), uniforms[0])
        points = np.empty(scores.shape)
        log_proposals = np.empty(chosen.size)
        for mode in np.unique(chosen):
            is_its = chosen == mode
            points[:, is_its], log_proposals[is_its] = self._drawn_at(mode, scores[:, is_its], rng)
        return points, log_proposals

    def _drawn_at(self, mode: int, scores: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        target = self.targets[mode]
        if not self.steps:
            draws = target.drawn(scores)
            return draws.points, draws.log_densities
        target.density.clock.tick(self.steps * _WORK_PER_COORDINATE * scores.size)
        particles = Particles(partial(target.log_weights_and_forces, rng=rng), scores, rng)
        log_weights = particles.anneal(self.steps, self.scoutings[mode].angle)
        draws = target.drawn(particles.v)
        # This is the density of a proposal under which the draw's last place would have its annealed weight.
        log_proposals = draws.log_densities + particles.log_ratios - log_weights
        return draws.points, np.where(log_weights == -np.inf, np.inf, log_proposals)

    @property
    def mode_points(self) -> Array:
        return np.array([target.flow.centre for target in self.targets])

    def log_excess(self, points: Array, log_densities: Array, log_total: float) -> Array:
        """Annealing reaches weights far above the mean, so a point must also outweigh all that the scouts saw."""
        log_terms = [np.log(target.share) + target.flow.log_density(points) for target in self.targets]
        log_weights = log_densities - np.logaddexp.reduce(log_terms)
        heaviest_seen = max(scouting.log_weights.max() for scouting in self.scoutings)
        return log_weights - max(log_total + UNSEEN, heaviest_seen)

    def other_peaks(self, starts: Array, log_total: float, least_share: float) -> OtherPeaks:
        return self.search.other_peaks(starts, least_share)

    def with_best_annealing(
        self, least_steps: int, most_work: float, rng: np.random.Generator
    ) -> tuple["FlowProposal", float]:
        """Returns the best proposal with at least so many steps, and the nanoseconds of one effective draw from it.

        Beyond the first, no rung is tried whose draws would each take more than `most_work` nanoseconds.
        """
        best = None
        least_log_cost = np.inf
        for steps in _STEP_COUNTS[min(least_steps, _STEP_COUNTS[-1]) <= _STEP_COUNTS]:
            rung = replace(self, steps=int(steps))
            work = rung.work + self.targets[0].density.work + WORK_PER_VALUE * self.uniforms
            if best and (work > most_work or np.log(work + _LEAST_WORK) > least_log_cost):
                break
            count = int(np.clip(1e9 * _TRIAL_SECONDS / (work + _LEAST_WORK), *_TRIAL_LIMITS))
            log_inefficiency = rung._log_inefficiency(count, rng)
            log_cost = np.log(work + _LEAST_WORK) + _CAUTION * log_inefficiency
            if not best or log_cost < least_log_cost:
                best = rung, float(work * np.exp(min(log_inefficiency, np.log(count))))
                least_log_cost = log_cost
        assert best
        return best

    def _log_inefficiency(self, count: int, rng: np.random.Generator) -> float:
        """Returns the log of the draws for each effective one. For normal log weights that is their variance."""
        points, log_proposals = self.drawn(rng.random((self.uniforms, count)), rng)
        log_weights = np.fmax(self.targets[0].density(points) - log_proposals, -np.inf)
        return max(spread(log_weights), float(np.log(count / max(effective_size(log_weights), 1))))
