"""Importance sampling: E f ≈ Σ wᵢ f(xᵢ) / Σ wᵢ, with wᵢ = p(xᵢ) / q(xᵢ), and ∫ p ≈ mean w (Kloek and van Dijk, 1978).

Poor weights look confident. So the answer comes only from a fresh run, made after the proposal is fixed, and only if
its Pareto k is under 0.7. Otherwise the proposal is fitted again with more care, and in the end the model is refused.
"""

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
from conjcheck.analytic.solver.integrators.importance.source import Source
from conjcheck.analytic.solver.marginals.far_moments import without_doubtful_moments
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# The runs with uneven weights after which a model is refused.
_MOST_TRIES = 3

# The rest are for projecting the time. The counted seconds that any model takes:
_LEAST_SECONDS = 0.3
# The draws that are made for each effective one:
_USUAL_INEFFICIENCY = 1.5
# The values of the density that adapting takes for each dimension:
_USUAL_PILOT = 100
# Whatever is costly for each point may yet be shared among repeats or emulated, as if by so many:
_HOPEFUL_REPEATS = 64


class ImportanceSampling(Integrator):
    title = "Importance sampling"
    most_dimensions = 40

    @classmethod
    def require_room(cls, parameters: int, dimensions: int, tolerance: float) -> None:
        # With too many dimensions, that is the reason to give, since no looser tolerance would help.
        if dimensions <= cls.most_dimensions:
            require_room(_USUAL_INEFFICIENCY * draws_needed(tolerance, parameters), parameters, tolerance)

    def projected_seconds(self) -> float:
        density = self.density.repeated(_HOPEFUL_REPEATS)
        if density.dimensions > self.most_dimensions:
            raise refusals.too_many(density, f"The limit is {self.most_dimensions}")
        parameters = density.problem.size
        draws = _USUAL_INEFFICIENCY * draws_needed(self.tolerance, parameters)
        work_per_draw = density.draw_work / density.repeats + WORK_PER_VALUE * parameters
        pilot_work = _USUAL_PILOT * (density.dimensions + 1) * density.work
        return _LEAST_SECONDS + 1e-9 * (draws * work_per_draw + pilot_work)

    def run(self, similar: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        self.clock.allow(self.clock.ceiling)
        try:
            return self._integrate(only)
        except OutOfTime:
            raise refusals.out_of_budget(self.clock) from None

    def _integrate(self, only: Collection[str] | None) -> Integral:
        self.clock.stage = "searching for modes"
        density, modes = find_modes(self.density, self.rng)
        rays = rays_if_cheap(density, modes)
        pilot = Pilot(density, modes, self.rng)

        for failures in range(_MOST_TRIES):
            self.clock.stage = "fitting a proposal"
            pilot.adapt(failures, self.tolerance)
            run = ImportanceRun(Source(pilot.density, modes, pilot.proposal), self.tolerance, self.spare, self.rng)
            try:
                estimates = run.converge(only)
            except Uneven as uneven:
                last_reason = uneven.reason
                if failures + 1 < _MOST_TRIES:
                    report_restart(f"{last_reason}, which a better proposal may mend")
                pilot.cover(uneven.heaviest[density.at])
                continue
            self.clock.stop()
            estimates.marginals |= without_doubtful_moments(
                pilot.density, rays, run.groups, run.typical, estimates.marginals
            )
            return run.source.integral(run.pool, run.pool, run.groups, estimates)
        raise OutOfReach(last_reason)
