"""Importance sampling from a flow, for a density that has a gradient. It has no limit on the number of dimensions.

The answer comes from a fresh run of weighted draws, made after the flow is fixed. It stands only if its weights are
sound, and if the scouts have found no mass beyond its draws. Otherwise the scouts go farther and the draws are
annealed more slowly, and in the end the model is refused.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.clock import report_restart
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.integrators.base import Integral
from conjcheck.analytic.solver.integrators.flow.fitting import FlowFit, draws_for_a_round, spread
from conjcheck.analytic.solver.integrators.flow.layout import Layout
from conjcheck.analytic.solver.integrators.flow.proposal import FlowProposal
from conjcheck.analytic.solver.integrators.flow.rivals import ModeSearch
from conjcheck.analytic.solver.integrators.flow.scouts import scout, too_narrow, widened, with_longer_tails
from conjcheck.analytic.solver.integrators.flow.target import FlowTarget, mixture
from conjcheck.analytic.solver.integrators.flow.transport import Flow
from conjcheck.analytic.solver.integrators.flow.witnesses import (
    require_covered,
    require_no_far_mass,
    require_simple_effects,
)
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE
from conjcheck.analytic.solver.integrators.importance.run import ImportanceRun, Uneven, draws_needed
from conjcheck.analytic.solver.integrators.importance.sampler import WeightedIntegrator
from conjcheck.analytic.solver.integrators.importance.source import Source
from conjcheck.analytic.solver.marginals.far_moments import without_doubtful_moments
from conjcheck.analytic.solver.search.starts import PRIOR_DRAWS

# The runs that fail after which a model is refused.
_MOST_TRIES = 4
# The most times that a flow is widened before one run.
_MOST_WIDENINGS = 3
# A flow whose log weights have more variance than this gets longer tails at once, and any other after a failed run.
_EVEN_VARIANCE = 0.1
# After a second run has failed, the next anneals in at least so many times its steps, and at least in this number.
_STEP_GROWTH = 2
_LEAST_STEPS = 4
# The scouts that set out from each of a failed run's heaviest draws.
_SCOUTS_PER_LEAD = 3
# The share of the draws that the modes get evenly, in case the mass of one was underrated.
_DEFENSIVE = 0.1
# At best, an effective draw takes so many annealing steps for each unit of the log weights' variance.
_STEPS_PER_VARIANCE = 6.0
# No annealing mends a variance above this.
_HOPELESS_VARIANCE = 100.0

# These are for projecting the time. The draws that are made for each effective one:
_USUAL_INEFFICIENCY = 2.0
# The rounds of fitting, for all the climbs:
_USUAL_ROUNDS = 60
# The batches that those and the scouts take, one after another:
_USUAL_BATCHES = 300
# The counted seconds that the scouts and the search take at least:
_LEAST_SECONDS = 3.0


def _followed(search: ModeSearch, flows: Sequence[Flow], shares: Array) -> list[FlowTarget]:
    """Returns the targets of flows that have just been widened."""
    followed = [fit.follow(flow) for fit, flow in zip(search.fits, flows, strict=True)]
    return mixture(search.density, followed, shares)


class FlowSampling(WeightedIntegrator):
    title = "Importance sampling from a flow"

    @staticmethod
    def suits(problem: Problem, split: Split) -> bool:
        """Whether all that the split leaves is continuous, has a gradient, and has no prior of several modes."""
        if split.enumerated or not split.integrated:
            return False
        if any(problem.prior_draws(unknown.name, PRIOR_DRAWS).size for unknown in split.integrated):
            return False
        return problem.is_differentiable([unknown.name for unknown in split.integrated])

    def _drawing_seconds(self, flow: Flow) -> float:
        """Returns the time for an answer if all the weights were equal."""
        parameters = self.density.problem.size
        work = self.density.draw_work + flow.work + WORK_PER_VALUE * parameters
        return 1e-9 * work * draws_needed(self.tolerance, parameters)

    def projected_seconds(self) -> float:
        dimensions = self.density.dimensions
        flow = Layout(self.density).flow_around(np.zeros(dimensions), np.ones(dimensions))
        fitting_work = _USUAL_ROUNDS * draws_for_a_round(flow, is_near=False) * FlowTarget(self.density, flow).step_work
        fitting_work += _USUAL_BATCHES * self.density.overhead
        return _LEAST_SECONDS + 1e-9 * fitting_work + _USUAL_INEFFICIENCY * self._drawing_seconds(flow)

    def _integrate(self, only: Collection[str] | None) -> Integral:
        self._prepare("fitting a flow")
        layout = Layout(self.density)
        search = ModeSearch(self.density, layout, self.rng)
        self.clock.stage = "searching for modes"
        search.find_others(self.rng)
        self.clock.stage = "fitting a flow"
        search.refine(self._drawing_seconds(search.fits[0].flow), self.rng)
        self._require_time(search.fits[0])
        require_simple_effects(search.density, layout.grouped, search.fits[0].flow, self.tolerance, self.rng)
        density = search.density
        shares = (1 - _DEFENSIVE) * softmax([fit.log_mass for fit in search.fits]) + _DEFENSIVE / len(search.fits)
        targets = mixture(density, [fit.flow for fit in search.fits], shares)
        require_no_far_mass(targets[int(shares.argmax())], self.tolerance, self.rng)

        least_steps = 0
        leads = density.known_points.T
        for failures in range(_MOST_TRIES):
            self._prepare("exploring the tails")
            if failures or spread(search.fits[0].log_weights) > _EVEN_VARIANCE:
                targets = _followed(search, [with_longer_tails(target.flow) for target in targets], shares)
            proposal = self._scouted(search, targets, leads, effort=1 + failures)
            proposal, work = proposal.with_best_annealing(least_steps, self._affordable_work(), self.rng)
            self._require_time_for(work)
            targets = list(proposal.targets)
            source = Source(density, proposal)
            run = ImportanceRun(source, self.tolerance, self.spare, self.rng)
            try:
                estimates = run.converge(only)
                require_covered(run.pool, proposal, self.rng)
            except Uneven as uneven:
                last_reason = uneven.reason
                if failures + 1 < _MOST_TRIES:
                    report_restart(f"{last_reason}, which a better proposal may mend")
                leads = np.hstack([np.repeat(run.heaviest()[density.at], _SCOUTS_PER_LEAD, axis=1), leads])
                least_steps = max(_STEP_GROWTH * proposal.steps, _LEAST_STEPS) if failures else proposal.steps
                continue
            self.clock.stop()
            estimates.marginals |= without_doubtful_moments(density, None, run.groups, run.typical, estimates.marginals)
            return run.source.integral(run.pool, run.pool, run.groups, estimates)
        raise OutOfReach(last_reason)

    def _affordable_work(self) -> float:
        """Returns the nanoseconds that each effective draw may take."""
        return 1e9 * (self.clock.ceiling - self.clock.spent) / draws_needed(self.tolerance, self.density.problem.size)

    def _require_time_for(self, work: float) -> None:
        """Refuses the tolerance if there is not time for effective draws of so many nanoseconds each."""
        excess = work / max(self._affordable_work(), 1)
        if excess > 1:
            seconds = self.clock.spent + 1e-9 * work * draws_needed(self.tolerance, self.density.problem.size)
            raise refusals.too_costly(self.tolerance, self.tolerance * np.sqrt(excess), seconds)

    def _require_time(self, fit: FlowFit) -> None:
        """Refuses at once a fit so poor that even the most hopeful annealing would take too long."""
        variance = spread(fit.log_weights)
        if not variance < _HOPELESS_VARIANCE:
            raise OutOfReach("no flow came near the posterior")
        target = FlowTarget(fit.density, fit.flow)
        self._require_time_for(min(target.work * np.exp(variance), target.step_work * _STEPS_PER_VARIANCE * variance))

    def _scouted(self, search: ModeSearch, targets: Sequence[FlowTarget], leads: Array, effort: float) -> FlowProposal:
        """Returns the flows, widened until the scouts spread no farther than their draws do.

        `leads` (coordinate, point) are a challenger's draws, and those that were too heavy in a run.
        """
        shares = np.array([target.share for target in targets])
        for widenings in range(_MOST_WIDENINGS + 1):
            # The last scouts bear witness, so only the first set out from the leads.
            known_points = leads[:, : 0 if widenings else None]
            scoutings = [scout(target, known_points, effort, self.rng) for target in targets]
            narrow_axes = [too_narrow(scouting) for scouting in scoutings]
            if widenings == _MOST_WIDENINGS or not np.any(narrow_axes):
                break
            flows = list(map(widened, [target.flow for target in targets], scoutings, narrow_axes))
            targets = _followed(search, flows, shares)
        return FlowProposal(search, targets, scoutings)
