"""Importance sampling: E f ≈ Σ wᵢ f(xᵢ) / Σ wᵢ, with wᵢ = p(xᵢ) / q(xᵢ), and ∫ p ≈ mean w (Kloek and van Dijk, 1978).

Poor weights look confident. So the answer comes only from a fresh run, made after the proposal is fixed, and only if
its Pareto k is under 0.7. Otherwise the proposal is fitted again with more care, and in the end the model is refused.
"""

from collections.abc import Collection

from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.clock import OutOfTime
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.importance.adaptation import Pilot, rays_if_cheap, search
from conjcheck.analytic.solver.integrators.importance.pool import WORK_PER_VALUE
from conjcheck.analytic.solver.integrators.importance.run import Run, Uneven, draws_needed, require_room
from conjcheck.analytic.solver.integrators.importance.source import Source
from conjcheck.analytic.solver.marginals.far_moments import without_doubtful_moments
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

_MOST_TRIES = 3
# For a projection: the draws for each effective one, and the values of the density that adapting takes in a dimension.
_USUAL_INEFFICIENCY, _USUAL_PILOT = 1.5, 100
# Whatever is costly for each point may yet be shared among repeats or emulated, as if by so many.
_HOPEFUL_REPEATS = 64


class ImportanceSampling(Integrator):
    title, most_dimensions = "Importance sampling", 40

    @classmethod
    def require_room(cls, parameters: int, dimensions: int, tolerance: float) -> None:
        # With too many dimensions, that is the reason to give, since no looser tolerance would help.
        if dimensions <= cls.most_dimensions:
            require_room(_USUAL_INEFFICIENCY * draws_needed(tolerance, parameters), parameters, tolerance)

    def projected_seconds(self) -> float:
        density, size = self.density.repeated(_HOPEFUL_REPEATS), self.density.problem.size
        if density.dimensions > self.most_dimensions:
            raise refusals.too_many(density, f"The limit is {self.most_dimensions}")
        draws = _USUAL_INEFFICIENCY * draws_needed(self.tolerance, size)
        per_draw = density.draw_work / density.repeats + WORK_PER_VALUE * size
        return 0.3 + 1e-9 * (draws * per_draw + _USUAL_PILOT * (density.dimensions + 1) * density.work)

    def run(self, like: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        self.clock.allow(self.clock.ceiling)
        try:
            return self._integral(only)
        except OutOfTime:
            raise refusals.out_of_budget(self.clock) from None

    def _integral(self, only: Collection[str] | None) -> Integral:
        self.clock.stage = "searching for modes"
        density, modes = search(self.density, self.rng)
        rays, pilot = rays_if_cheap(density, modes), Pilot(density, modes, self.rng)
        for rigour in range(_MOST_TRIES):
            self.clock.stage = "fitting a proposal"
            pilot.adapt(rigour, self.tolerance)
            run = Run(Source(pilot.density, modes, pilot.proposal), self.tolerance, self.spare, self.rng)
            try:
                found = run.converged(only)
            except Uneven as error:
                reason = error.reason
                pilot.cover(error.heaviest[density.at])
                continue
            self.clock.stop()
            found.marginals |= without_doubtful_moments(pilot.density, rays, run.groups, run.typical, found.marginals)
            return run.source.integral(run.pool, run.groups, found)
        raise OutOfReach(reason)
