"""From a problem to its solution."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.solver import refusals
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.clock import LONGEST, PATIENCE, Progress, ProgressReport
from conjcheck.analytic.solver.density.problem import Problem, named
from conjcheck.analytic.solver.integrators.base import Integral, Integrator
from conjcheck.analytic.solver.integrators.budget import EXTRA
from conjcheck.analytic.solver.marginals.entries import variable
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.plan import MOST_UNTANGLED, Plan, Request, plans, quadrature, untangling
from conjcheck.analytic.solver.search import challenge
from conjcheck.analytic.solver.solution import ModelContext, Solution

# A prior raised to a power in this range has its modes near the old ones.
_NEAR_POWERS = (0.7, 1.4)

type Planner = Callable[[Problem, Request], Iterable[Plan]]
# Counted seconds, past which the projection is shown before the work starts.
_WORTH_SAYING = 10.0


def solve(
    problem: Problem,
    request: Request,
    context: ModelContext = ModelContext(),
    progress: Progress | None = None,
    planner: Planner = plans,
) -> Solution:
    """A study of one method can give a `planner` of its own."""
    with arithmetic():
        return _Task(request, planner, progress, context).solution(problem)


@dataclass(frozen=True)
class _Task:
    request: Request
    planner: Planner
    progress: Progress | None
    context: ModelContext
    # Points at which someone's draws showed mass that an earlier solution lacked.
    leads: Array | None = None
    # By title: the plans whose eliminators lacked mass that those draws showed.
    refuted: Mapping[str, OutOfReach] = field(default_factory=dict)

    def solution(self, problem: Problem, is_normalised: bool = True) -> Solution:
        """By the first plan that works."""
        left, refused, hopeless = self.request.budget or np.inf, dict(self.refuted), set(self.refuted)
        for plan in self.planner(problem, self.request):
            if _title(plan) in hopeless:
                continue
            integrator = None
            try:
                integrator = plan.started(problem, self.progress, left, self.leads)
                integral = self._integral(integrator)
                return self._solution(problem, plan, integral, is_normalised, integrator.clock.spent)
            except OutOfReach as refusal:
                refused[_title(plan)] = refusal
                left -= (spent := integrator.clock.spent if integrator else 0.0)
                # A plan comes again with more time, which is no use unless time was what it lacked.
                hopeless |= set() if refusal.remedy or spent > plan.ceiling / 2 else {_title(plan)}
        raise refusals.after_all(refused)

    def _integral(self, integrator: Integrator, like: PartitionOfUnity | None = None) -> Integral:
        if (seconds := integrator.projected_seconds()) > integrator.clock.ceiling:
            raise refusals.too_slow(integrator.density, seconds)
        if self.progress and seconds > _WORTH_SAYING:
            quicker = "; a tolerance of 0.02 is usually far quicker" * (integrator.tolerance < 0.02)
            self.progress(ProgressReport(f"this is projected to take about {seconds:.0f} s or more{quicker}", True))
        integral = integrator.run(like)
        self._untangle(integrator, integral)
        return integral

    def _solution(self, problem: Problem, plan: Plan, integral: Integral, is_normalised: bool, took: float) -> Solution:
        def powered(powers: Mapping[str, float], only: Collection[str] | None, effort: float) -> Solution:
            other, (low, high) = problem.powered(powers), _NEAR_POWERS
            is_near = all(low < power < high for power in powers.values()) and not plan.split.enumerated
            like = integral.partition if is_near else None
            left = max(PATIENCE, effort * took) if integral.weighting and effort < np.inf else np.inf
            with arithmetic():
                with suppress(OutOfReach):
                    found = integral.reweighted(powers, only) or self._integral(
                        plan.started(other, self.progress, left, self.leads), like
                    )
                    return self._solution(other, plan, found, False, took)
                if left < np.inf:
                    raise Unsolvable("that model is much harder than yours, so solve it on its own to compare")
                return self.solution(other, False)

        def challenged(positions: Array) -> Solution | None:
            try:
                found = challenge.leads(integral.partition, integral.lacking, positions, plan.tolerance)
            except OutOfReach as refusal:
                return replace(self, refuted={**self.refuted, _title(plan): refusal}).solution(problem, is_normalised)
            if not found.size:
                return None
            leads = found if self.leads is None else np.hstack([self.leads, found])
            return replace(self, leads=leads).solution(problem, is_normalised)

        return Solution(
            problem=problem,
            _context=self.context,
            _integral=integral,
            _again=powered,
            _challenged=challenged,
            name=self.context.name,
            variables=tuple(map(variable, problem.quantities)),
            free_names=tuple(unknown.name for unknown in problem.unknowns),
            hyperpriors=tuple(unknown.name for unknown in problem.unknowns if unknown.parents == ()),
            marginals=integral.marginals,
            entry_errors=integral.errors,
            weighting=integral.weighting,
            log_total=integral.log_total if is_normalised and not problem.improper else None,
            method=_method(integral),
            notes=[*self.context.notes, *problem.notes, *_notes(integral)],
        )

    def _untangle(self, first: Integrator, integral: Integral) -> None:
        """A product or ratio of variables that were integrated out gets a second solution, with some left in."""
        problem, tangled = first.density.problem, [group for group in integral.unfinished if group.is_tangled]
        smooth = [(group, [core for core in group.cores if not core.discrete]) for group in tangled]
        functions = [group.function_of(cores) for group, cores in smooth if cores]
        if not functions:
            return
        with suppress(Unsolvable):
            split = untangling(problem, first.density.split, functions)
            if len(split.integrated) <= len(first.density.split.integrated) or split.dimensions > MOST_UNTANGLED:
                return
            integrator = quadrature(split, first.tolerance, LONGEST).started(problem, self.progress)
            integrator.clock.limit = EXTRA
            if integrator.projected_seconds() < EXTRA / 3:
                second = integrator.run(only={name for _, cores in smooth for core in cores for name in core.entries})
                integral.marginals |= second.marginals
                integral.errors |= second.errors


def _title(plan: Plan) -> str:
    inexact = [unknown for kind, block in plan.split.blocks.items() if not kind.is_exact for unknown in block]
    return plan.integrator.title + f", with a Laplace approximation for {named(inexact)}" * bool(inexact)


def _method(integral: Integral) -> str:
    partition, split = integral.partition, integral.partition.density.split
    states = len(np.unique(partition.modes.points[:, partition.dimensions :], axis=0))
    around = f" around {partition.count:,} modes" if partition.count > states else ""
    if (symmetry := partition.density.symmetry) and symmetry.moves:
        around += f", spread over {symmetry.copies:,} copies by symmetry"
    parts = [
        *((each.unknowns, each.method) for each in partition.density.eliminators),
        (split.enumerated, f"summed over {states:,} states"),
        (split.integrated, integral.method + around),
    ]
    found = "; ".join(f"{named(unknowns)} {how}" for unknowns, how in parts if unknowns)
    return f"{found}; all {integral.method}" if integral.weighting and not split.integrated else found


def _notes(integral: Integral) -> list[str]:
    notes = {}
    for group in integral.unfinished:
        if all(name in integral.marginals for core in group.cores for name in core.entries):
            continue
        if group.required:
            mixes = "mixes several variables that are integrated out separately"
            raise OutOfReach(f"{group.name} {mixes if group.is_tangled else 'has too few distinct values for a table'}")
        reason = "its CDFs did not reach the tolerance with the work that is allowed"
        if integral.weighting:
            reason = "it has a point mass or no value at some draws, or too many entries"
        if group.is_tangled:
            reason = "it is neither linear in the Gaussian variables nor a smooth function of one independent variable"
        partly = any(name.startswith(f"{group.name}[") for name in integral.marginals)
        missing = f"no {'weighted' if integral.weighting else 'exact'} marginal{' for some entries' * partly}"
        notes[group.name] = f"{group.name} has draws but {missing}: {reason}."
    return list(notes.values())
