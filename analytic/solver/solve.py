"""From a problem to its solution: tries each plan in turn, until one works.

The same is done again when a solution is asked for under other powers of its priors, or is challenged by draws.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from conjcheck.analytic.core.allowance import OutOfTime
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Incomputable, OutOfReach, Unsolvable
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.clock import LONGEST, report_restart
from conjcheck.analytic.solver.density.problem import Problem, named
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.budget import EXTRA_SECONDS
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.plan import WEIGHTED, Plan, Request, plans, quadrature, split
from conjcheck.analytic.solver.search import challenge
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.analytic.solver.splitting import MOST_UNTANGLED, kept_back_to_untangle

type Planner = Callable[[Problem, Request], Iterable[Plan]]

# A prior that is raised to a power within this factor of 1 has its modes near the old ones.
_NEAR_FACTOR = 1.4
# The rest hold where the effort is limited. Then this factor does, since the scouts still look for other mass.
_ROUGHLY_NEAR_FACTOR = 2.0
# No tolerance is finer than this, which fixes a median to 0.003 sd.
_ROUGH_TOLERANCE = 1e-3
# A first solution counts as having taken at least so many seconds.
_LEAST_EFFORT_SECONDS = 1.0
# A second takes at least this share of the first one's time.
_LEAST_REPEATED_SHARE = 0.6
# Counted seconds, past which the projected time is reported before the work starts.
_WORTH_REPORTING = 10.0
# Counted seconds, past which a plan that fails has been seen at work, so that its failure is reported.
_WORTH_EXPLAINING = 0.1


def solve(
    problem: Problem, request: Request, context: ModelContext = ModelContext(), planner: Planner = plans
) -> Solution:
    """Returns the problem's posterior, or raises `Unsolvable`. A study of one method can give its own `planner`."""
    with arithmetic():
        return _Solver(request, context, planner).solve(problem, is_normalised=True)


@dataclass(frozen=True)
class _SolverMethod:
    """What plans have in common if one's failure tells against the others."""

    integrator: type[Integrator]
    # The names of the variables that get a Laplace approximation.
    approximated: tuple[str, ...]
    # The number of coordinates that are left to the integrator.
    dimensions: int
    # For a refusal, which lists what was tried.
    title: str = field(compare=False)

    @classmethod
    def of(cls, plan: Plan) -> "_SolverMethod":
        approximated = [unknown for kind, block in plan.split.blocks.items() if not kind.is_exact for unknown in block]
        title = plan.integrator.title
        if approximated:
            title += f", with a Laplace approximation for {named(approximated)}"
        return cls(plan.integrator, tuple(unknown.name for unknown in approximated), plan.split.dimensions, title)


@dataclass(frozen=True)
class _Solver:
    """What was asked for, and what challenges to earlier solutions have shown."""

    request: Request
    context: ModelContext
    planner: Planner
    # Positions (coordinate, position) at which someone's draws showed mass that an earlier solution lacked.
    known_mass: Array | None = None
    # The methods whose eliminators lacked mass that those draws showed.
    refuted: Mapping[_SolverMethod, OutOfReach] = field(default_factory=dict)

    def knowing(self, positions: Array) -> "_Solver":
        """Returns the solver whose searches also start from these positions."""
        if self.known_mass is not None:
            positions = np.hstack([self.known_mass, positions])
        return replace(self, known_mass=positions)

    def solve(self, problem: Problem, is_normalised: bool) -> Solution:
        """Returns the solution by the first plan that works. It has an evidence only if the priors are normalised."""
        failures = dict(self.refuted)
        try:
            solution = self._by_first_plan_that_works(problem, is_normalised, failures)
        except OutOfTime:  # between two plans, or in setting one up
            raise refusals.out_of_allowance() from None
        if solution is None:
            raise refusals.after_all([(method.title, refusal) for method, refusal in failures.items()])
        return solution

    def _by_first_plan_that_works(
        self, problem: Problem, is_normalised: bool, failures: dict[_SolverMethod, OutOfReach]
    ) -> Solution | None:
        """Each method that fails is added to `failures`."""
        seconds_left = self.request.budget or np.inf
        hopeless = set(self.refuted)
        # Why the last plan that took some time failed.
        setback = None
        for plan in self.planner(problem, self.request):
            method = _SolverMethod.of(plan)
            if method in hopeless:
                continue
            integrator = None
            try:
                integrator = plan.started(problem, seconds_left, self.known_mass)
                integral = self.integrate(integrator, setback=setback)
                return _SolvedPlan(self, problem, plan, integral, is_normalised, integrator.clock.spent).solution()
            except Unsolvable as refusal:
                if isinstance(refusal, Incomputable) and problem.allow_more_steps():
                    report_restart("the model's own solver was stopped too soon")
                    return self._by_first_plan_that_works(problem, is_normalised, failures)
                if not isinstance(refusal, OutOfReach):
                    raise
                failures[method] = refusal
                spent = integrator.clock.spent if integrator else 0.0
                seconds_left -= spent
                if spent > _WORTH_EXPLAINING:
                    setback = f"one method did not suit the model ({method.title}: {refusal.reason})"
                # A method comes again with more time, which is no use unless time was what it lacked.
                lacked_time = bool(refusal.remedy) or spent > plan.ceiling / 2
                if not lacked_time:
                    hopeless.add(method)
        return None

    def integrate(
        self,
        integrator: Integrator,
        similar: PartitionOfUnity | None = None,
        only: Collection[str] | None = None,
        setback: str | None = None,
    ) -> Integral:
        """Runs the integrator, unless it is projected to take too long.

        `similar` has a like density's modes, and `only` names the entries that are wanted, if not all are. `setback`
        says why the work is starting again, if it is.
        """
        seconds = integrator.projected_seconds()
        if seconds > integrator.clock.ceiling:
            raise refusals.too_slow(integrator.density, seconds)
        if setback:
            report_restart(setback)
        if seconds > _WORTH_REPORTING:
            text = f"Solving is projected to take about {seconds:.0f} s or more"
            if integrator.tolerance < WEIGHTED:
                text += f"; a tolerance of {WEIGHTED:g} is usually far quicker"
            report(ProgressReport(f"{text}.", "notice"))
        integral = integrator.run(similar, only)
        # The Deterministics that this fails for are only left without marginals.
        with suppress(Unsolvable, OutOfTime):
            self._add_tangled_marginals(integrator, integral)
        return integral

    def _add_tangled_marginals(self, first: Integrator, integral: Integral) -> None:
        """Gives marginals to products and ratios of eliminated variables, by a second integral with some left in."""
        functions = []
        entries = set[str]()
        for group in integral.unfinished:
            cores = [core for core in group.cores if not core.discrete]
            if group.is_tangled and cores:
                functions.append(group.function_of(cores))
                entries.update(entry for core in cores for entry in core.entries)
        if not functions:
            return

        problem = first.density.problem
        second_split = split(problem, kept_back_to_untangle(problem, first.density.split, functions))
        leaves_more = len(second_split.integrated) > len(first.density.split.integrated)
        if not leaves_more or second_split.dimensions > MOST_UNTANGLED:
            return

        integrator = quadrature(second_split, first.tolerance, LONGEST).started(problem)
        integrator.clock.limit = EXTRA_SECONDS
        if integrator.projected_seconds() < EXTRA_SECONDS / 3:
            second = integrator.run(only=entries)
            integral.marginals |= second.marginals
            integral.errors |= second.errors


@dataclass(frozen=True)
class _SolvedPlan:
    """A plan that worked, with all that is needed to derive other solutions from its own. It is a `Resolver`."""

    solver: _Solver
    problem: Problem
    plan: Plan
    integral: Integral
    is_normalised: bool
    # The counted seconds that the model's first solution took.
    seconds: float

    def solution(self) -> Solution:
        """Raises `OutOfReach` if a free variable has no marginal."""
        for group in self.integral.groups_without_marginals():
            if group.required and group.is_tangled:
                raise OutOfReach(f"{group.name} mixes several variables that are integrated out separately")
            if group.required:
                raise OutOfReach(f"{group.name} has too few distinct values for a table")
        return Solution(self.problem, self.integral, self.solver.context, self, self.is_normalised)

    def with_prior_powers(self, powers: Mapping[str, float], only: Collection[str] | None, effort: float) -> Solution:
        """Reweights the draws or, failing that, runs the same plan again or, failing that, tries every plan.

        Where the effort is limited, so is the answer: it is coarser, and has only the marginals that were asked for.
        """
        problem = self.problem.with_prior_powers(powers)
        seconds_left = effort * max(self.seconds, _LEAST_EFFORT_SECONDS)
        is_limited = seconds_left < np.inf
        plan = self.plan
        if is_limited:
            plan = plan._replace(tolerance=max(plan.tolerance, _ROUGH_TOLERANCE), spare=0.0)

        with arithmetic():
            with suppress(OutOfReach, OutOfTime):
                integral = self.integral.reweighted(powers, only)
                if integral is None and seconds_left > _LEAST_REPEATED_SHARE * self.seconds:
                    integrator = plan.started(problem, seconds_left, self.solver.known_mass)
                    similar = self._modes_if_near(powers, is_limited)
                    integral = self.solver.integrate(integrator, similar, only if is_limited else None)
                if integral is not None:
                    return replace(self, problem=problem, integral=integral, is_normalised=False).solution()
            if is_limited:
                raise Unsolvable("that model is much harder than yours, so solve it on its own to compare")
            return self.solver.solve(problem, is_normalised=False)

    def _modes_if_near(self, powers: Mapping[str, float], is_limited: bool) -> PartitionOfUnity | None:
        """Returns this solution's modes, if a search under these powers may start from them."""
        factor = _ROUGHLY_NEAR_FACTOR if is_limited else _NEAR_FACTOR
        is_near = all(1 / factor <= power <= factor for power in powers.values())
        if is_near and not self.plan.split.enumerated:
            return self.integral.partition
        return None

    def with_mass_at(self, positions: Array) -> Solution | None:
        """Solves again if the positions show mass that is lacking: from there, or else by another method."""
        solver = self.solver
        integral = self.integral
        try:
            missed = challenge.missed_positions(
                integral.density, integral.mode_points, integral.lacking, positions, self.plan.tolerance
            )
        except OutOfReach as refusal:
            report_restart(f"the draws show that the method was wrong ({refusal.reason})")
            refuted = {**solver.refuted, _SolverMethod.of(self.plan): refusal}
            leads = challenge.leads_among(self.problem, positions)
            return replace(solver.knowing(leads), refuted=refuted).solve(self.problem, self.is_normalised)
        if not missed.size:
            return None
        report_restart("the draws show mass that the solution lacks")
        return solver.knowing(missed).solve(self.problem, self.is_normalised)
