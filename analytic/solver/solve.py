"""From a problem to its solution."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver import plan
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.clock import LONGEST, PATIENCE, Clock, Progress
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem, named
from conjcheck.analytic.solver.density.split import Split
from conjcheck.analytic.solver.integrators.base import Integral
from conjcheck.analytic.solver.integrators.budget import EXTRA
from conjcheck.analytic.solver.marginals.entries import variable
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.search import challenge
from conjcheck.analytic.solver.solution import Solution

# A prior raised to a power in this range has its modes near the old ones.
_NEAR_POWERS = (0.7, 1.4)


def solve(
    problem: Problem,
    tolerance: float | None,
    progress: Progress | None = None,
    name: str = "model",
    budget: float | None = None,
) -> Solution:
    with arithmetic():
        return _Task(plan.split(problem), tolerance or 1e-4, progress, name).solution(problem)


@dataclass(frozen=True)
class _Task:
    split: Split
    tolerance: float
    progress: Progress | None
    name: str

    def solution(
        self,
        problem: Problem,
        normalised: bool = True,
        like: PartitionOfUnity | None = None,
        leads: Array | None = None,
    ) -> Solution:
        density = Collapsed.of(problem, self.split, Clock(self.progress, PATIENCE, LONGEST))
        integral = plan.cheapest(replace(density, leads=leads), self.tolerance).run(like)
        self._untangle(problem, integral)

        def powered(powers: Mapping[str, float]) -> Solution:
            low, high = _NEAR_POWERS
            is_near = all(low < power < high for power in powers.values()) and not self.split.enumerated
            with arithmetic():
                return self.solution(problem.powered(powers), False, integral.partition if is_near else None)

        def challenged(positions: Array) -> Solution | None:
            found = challenge.leads(integral.partition, integral.nodes, positions, self.tolerance)
            if not found.size:
                return None
            return self.solution(problem, normalised, leads=found if leads is None else np.hstack([leads, found]))

        return Solution(
            _problem=problem,
            _draw=integral.draw,
            _again=powered,
            _challenged=challenged,
            name=self.name,
            variables=tuple(map(variable, problem.quantities)),
            free_names=tuple(unknown.name for unknown in problem.unknowns),
            hyperpriors=tuple(unknown.name for unknown in problem.unknowns if unknown.parents == ()),
            marginals=integral.marginals,
            entry_errors=integral.errors,
            log_total=integral.log_total if normalised and not problem.improper else None,
            method=_method(self.split, integral),
            notes=[*problem.notes, *_notes(integral)],
        )

    def _untangle(self, problem: Problem, integral: Integral) -> None:
        """A product or ratio of variables that were integrated out gets a second solution, with some left in."""
        tangled = [group for group in integral.unfinished if group.is_tangled]
        smooth = [(group, [core for core in group.cores if not core.discrete]) for group in tangled]
        functions = [group.function_of(cores) for group, cores in smooth if cores]
        if not functions:
            return
        with suppress(Unsolvable):
            split = plan.untangling(problem, self.split, functions)
            if len(split.integrated) <= len(self.split.integrated) or split.dimensions > plan.MOST_UNTANGLED:
                return
            integrator = plan.cheapest(
                Collapsed.of(problem, split, Clock(self.progress, EXTRA, LONGEST)), self.tolerance
            )
            if integrator.projected_seconds() < EXTRA / 3:
                second = integrator.run(only={name for _, cores in smooth for core in cores for name in core.entries})
                integral.marginals |= second.marginals
                integral.errors |= second.errors


def _method(split: Split, integral: Integral) -> str:
    partition = integral.partition
    states = len(np.unique(partition.modes.points[:, partition.dimensions :], axis=0))
    around = f" around {partition.count:,} modes" if partition.count > states else ""
    parts = [
        *((block, kind.method) for kind, block in split.blocks.items()),
        (split.enumerated, f"summed over {states:,} states"),
        (split.integrated, integral.method + around),
    ]
    return "; ".join(f"{named(unknowns)} {how}" for unknowns, how in parts if unknowns)


def _notes(integral: Integral) -> list[str]:
    notes = {}
    for group in integral.unfinished:
        if all(name in integral.marginals for core in group.cores for name in core.entries):
            continue
        if group.required:
            raise Unsolvable(
                f"{group.name} mixes several variables that are integrated out separately, so its marginal is not "
                "known. Another transform for it might help"
            )
        reason = "its CDFs did not reach the tolerance with the work that is allowed"
        if group.is_tangled:
            reason = "it is neither linear in the Gaussian variables nor a smooth function of one independent variable"
        partly = any(name.startswith(f"{group.name}[") for name in integral.marginals)
        notes[group.name] = f"{group.name} has draws but no exact marginal{' for some entries' * partly}: {reason}."
    return list(notes.values())
