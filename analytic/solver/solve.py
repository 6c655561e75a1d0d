"""From a problem to its solution."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver import wording
from conjcheck.analytic.solver.arithmetic import arithmetic
from conjcheck.analytic.solver.budget import EXTRA, usual_seconds
from conjcheck.analytic.solver.clock import PATIENCE, Clock, Progress
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.analytic.solver.density.structure import Structure, split, untangling
from conjcheck.analytic.solver.grids.patches import Patches
from conjcheck.analytic.solver.grids.scattered import Scattered
from conjcheck.analytic.solver.margins.entries import variable
from conjcheck.analytic.solver.margins.ledger import Ledger
from conjcheck.analytic.solver.refinement import Refinement
from conjcheck.analytic.solver.solution import Solution


def solve(
    problem: Problem,
    tolerance: float | None,
    progress: Progress | None = None,
    name: str = "model",
    budget: float | None = None,
) -> Solution:
    with arithmetic():
        return _Task(split(problem), tolerance or 1e-4, progress, name).solution(problem)


@dataclass(frozen=True)
class _Task:
    structure: Structure
    tolerance: float
    progress: Progress | None
    name: str

    def solution(self, problem: Problem, normalised: bool = True, like: Patches | None = None) -> Solution:
        clock, density = Clock(self.progress, PATIENCE), Collapsed(problem, self.structure)
        wording.require_few(density, self.tolerance)
        nodes, ledger = Refinement(density, self.tolerance, clock).run(like)
        if isinstance(nodes, Scattered):
            ledger.errors = dict.fromkeys(ledger.errors, max(ledger.errors.values()))
        self._untangle(problem, ledger)

        def powered(powers: Mapping[str, float]) -> Solution:
            is_near = all(0.7 < power < 1.4 for power in powers.values()) and not self.structure.enumerated
            with arithmetic():
                return self.solution(problem.powered(powers), False, nodes.patches if is_near else None)

        return Solution(
            nodes,
            powered,
            name=self.name,
            variables=[variable(quantity) for quantity in problem.quantities],
            free_names=[unknown.name for unknown in problem.unknowns],
            hyperpriors=[unknown.name for unknown in problem.unknowns if unknown.parents == ()],
            marginals=ledger.marginals,
            errors=ledger.errors,
            log_evidence=nodes.log_total if normalised and not problem.improper else None,
            method=wording.method(nodes),
            notes=[*problem.notes, *_notes(ledger)],
        )

    def _untangle(self, problem: Problem, ledger: Ledger) -> None:
        """A product or ratio of variables that were integrated out gets a second solution, with some on the lattice."""
        tangled = [group for group in ledger.groups if group.kind == "tangled"]
        smooth = [(group, [core for core in group.cores if not core.discrete]) for group in tangled]
        functions = [group.function_of(cores) for group, cores in smooth if cores]
        if not functions:
            return
        with suppress(Unsolvable):
            structure = untangling(problem, self.structure, functions)
            if len(structure.lattice) <= len(self.structure.lattice):
                return
            density = Collapsed(problem, structure)
            if density.dimensions <= 4 and usual_seconds(density) < EXTRA / 3:
                wanted = {name for _, cores in smooth for core in cores for name in core.entries}
                _, second = Refinement(density, self.tolerance, Clock(self.progress, EXTRA)).run(only=wanted)
                ledger.marginals |= second.marginals
                ledger.errors |= second.errors


def _notes(ledger: Ledger) -> list[str]:
    notes = {}
    for group in ledger.groups:
        cores = group.cores if group.kind == "tangled" else ledger.pending[group]
        missing = [name for core in cores for name in core.entries if name not in ledger.marginals]
        if missing and group.required:
            raise Unsolvable(
                f"{group.name} mixes several variables that are integrated out separately, so its marginal is not "
                "known. Another transform for it might help"
            )
        if missing:
            partly = any(name.startswith(f"{group.name}[") for name in ledger.marginals)
            notes[group.name] = wording.left_out(group.name, group.kind == "tangled", partly)
    return list(notes.values())
