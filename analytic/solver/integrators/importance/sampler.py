"""Importance sampling: E f ≈ Σ wᵢ f(xᵢ) / Σ wᵢ, with wᵢ = p(xᵢ) / q(xᵢ), and ∫ p ≈ mean w (Kloek and van Dijk, 1978).

Poor weights look confident. So the answer comes only from a fresh run, made after the proposal is fixed, and only if
its Pareto k is under 0.7. Otherwise the proposal is fitted again with more care, and in the end the model is refused.
"""

from abc import abstractmethod
from collections.abc import Collection

from conjcheck.analytic.core.allowance import OutOfTime
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.clock import report_restart
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.importance.adaptation import Pilot
from conjcheck.analytic.solver.integrators.importance.mode_search import find_modes, rays_if_cheap
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE
from conjcheck.analytic.solver.integrators.importance.run import ImportanceRun, Uneven, draws_needed, require_room
from conjcheck.analytic.solver.marginals.far_moments import without_doubtful_moments
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# The runs with uneven weights after which a model is refused.
_MOST_TRIES = 3
# In a trial, work on a proposal may take so many counted seconds, or times the projected whole, or this share of all.
_PREPARING_SECONDS = 15.0
_PREPARING_FACTOR = 2.0
_PREPARING_SHARE = 0.125
# The fewest draws that are kept for each effective one.
_LEAST_INEFFICIENCY = 1.3

# The rest are for projecting the time. The counted seconds that any model takes:
_LEAST_SECONDS = 0.3
# The draws that are made for each effective one:
_USUAL_INEFFICIENCY = 1.5
# The values of the density that adapting takes for each dimension:
_USUAL_PILOT = 100
# And for each element of their covariance:
_PILOT_FOR_A_PAIR = 20
# The nanoseconds that the proposal takes for each coordinate of those, over all its rounds:
_PILOT_WORK = 1_000
# The batches that the search and the tails take, one after another:
_USUAL_BATCHES = 150
# Whatever is costly for each point may yet be shared among repeats or emulated, as if by so many:
_HOPEFUL_REPEATS = 64


class WeightedIntegrator(Integrator):
    """What the kinds of proposal share."""

    @classmethod
    def require_room(cls, parameters: int, tolerance: float) -> None:
        require_room(_LEAST_INEFFICIENCY * draws_needed(tolerance, parameters), parameters, tolerance)

    def run(self, similar: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        try:
            return self._integrate(only)
        except OutOfTime:
            raise refusals.out_of_budget(self.clock) from None

    def _prepare(self, stage: str) -> None:
        """Starts work on a proposal. In a trial it may take only a part of the time, since it may prove a poor one."""
        self.clock.stage = stage
        seconds = max(
            _PREPARING_SECONDS, _PREPARING_FACTOR * self.projected_seconds(), _PREPARING_SHARE * self.clock.ceiling
        )
        self.clock.limit = self.clock.spent + seconds if self.is_trial else self.clock.ceiling

    @abstractmethod
    def _integrate(self, only: Collection[str] | None) -> Integral: ...


class ImportanceSampling(WeightedIntegrator):
    """Its proposal is a mixture around the modes, which is fitted from the density's values alone."""

    title = "Importance sampling"

    def projected_seconds(self) -> float:
        density = self.density.repeated(_HOPEFUL_REPEATS)
        parameters = density.problem.size
        draws = _USUAL_INEFFICIENCY * draws_needed(self.tolerance, parameters)
        work_per_draw = density.draw_work / density.repeats + WORK_PER_VALUE * parameters
        pilot_values = _USUAL_PILOT * (density.dimensions + 1) + _PILOT_FOR_A_PAIR * density.dimensions**2
        pilot_work = pilot_values * (density.work + _PILOT_WORK * density.dimensions)
        return _LEAST_SECONDS + 1e-9 * (draws * work_per_draw + pilot_work + _USUAL_BATCHES * density.overhead)

    def _integrate(self, only: Collection[str] | None) -> Integral:
        self._prepare("searching for modes")
        density, modes = find_modes(self.density, self.rng)
        rays = rays_if_cheap(density, modes)
        pilot = Pilot(density, modes, self.rng)

        for failures in range(_MOST_TRIES):
            self._prepare("fitting a proposal")
            pilot.adapt(failures, self.tolerance)
            run = ImportanceRun(pilot.source, self.tolerance, self.spare, self.rng)
            try:
                estimates = run.converge(only)
            except Uneven as uneven:
                last_reason = uneven.reason
                if failures + 1 < _MOST_TRIES:
                    report_restart(f"{last_reason}, which a better proposal may mend")
                pilot.cover(run.heaviest()[density.at])
                continue
            self.clock.stop()
            estimates.marginals |= without_doubtful_moments(
                pilot.density, rays, run.groups, run.typical, estimates.marginals
            )
            return run.source.integral(run.pool, run.pool, run.groups, estimates)
        raise OutOfReach(last_reason)
