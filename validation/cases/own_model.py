"""A model that is open to inspection: its density without compiling, and whatever its graph adds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, Variable, flatten
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.density.problem import Problem, Unknown, marked
from conjcheck.analytic.solver.solution import Solution

if TYPE_CHECKING:
    from conjcheck.mcmc_models.inspection.graph import Graph

# A Deterministic only repeats what the free variables say, so a long one is not worth its tests.
LONGEST_JUDGED = 100
# A coordinate at which a logistic has all but rounded to 1.
_EDGE = 36.0


@dataclass
class OwnModel:
    # Free variables and Deterministics.
    variables: Sequence[Variable]
    free_names: Sequence[str]
    # None if the density cannot be read, and then `why_not` says why.
    problem: Problem | None = None
    why_not: str = ""
    # Only a PyMC model has one.
    graph: "Graph | None" = None
    # As a reference has them.
    hidden: Collection[str] = ()
    optional: Collection[str] = ()
    # Every Deterministic, even one that could not be read.
    derived_names: Sequence[str] = ()

    @classmethod
    def of_solution(cls, solution: Solution) -> "OwnModel":
        """The density that a solution was found from, where the model itself is not at hand."""
        return cls(
            solution.variables,
            solution.free_names,
            solution.problem,
            hidden=solution.hidden,
            optional=solution.optional,
        )

    @cached_property
    def judged_variables(self) -> list[Variable]:
        shown = (variable for variable in self.variables if variable.name not in self.hidden)
        return [v for v in shown if v.name in self.free_names or self.hidden or len(v.entries) <= LONGEST_JUDGED]

    @cached_property
    def coordinate_names(self) -> list[str]:
        """Each one's entry; or its variable, where coordinates and entries do not match one to one."""
        assert self.problem
        entries, names = {variable.name: list(variable.entries) for variable in self.variables}, list[str]()
        for unknown in self.problem.unknowns:
            own, size = entries.get(unknown.name, []), unknown.coordinates.size
            names += own if len(own) == size else [unknown.name] * size
        return names

    def continuous(self, values: Params) -> dict[str, Array]:
        """The draws of the free entries, but for discrete and constant ones."""
        free = [v for v in self.variables if v.name in self.free_names and v.name in values]
        entries = flatten(free, values).items()
        return {name: each for name, each in entries if (each != np.round(each)).any() and not _is_fixed(each)}

    def positions(self, values: Params) -> Array | None:
        """Of draws shaped (chain, draw, ...), as (coordinate, draw). None if they do not fix every free variable."""
        assert self.problem
        flat = {name: np.reshape(each, (-1, *np.shape(each)[2:])) for name, each in values.items()}
        count, problem = len(next(iter(flat.values()))), self.problem
        missing = [unknown for unknown in problem.unknowns if unknown.name not in flat]
        start = {
            q.name: q.value(problem.start[:, None]).T for q in problem.quantities if q.name not in flat and missing
        }
        if any(unknown.name not in start for unknown in missing):
            return None
        positions = problem.positions(flat | {u.name: np.repeat(start[u.name], count, axis=0) for u in missing})
        while missing:
            if not (found := next((u for u in missing if self._recovered(u, missing, flat, positions)), None)):
                return None
            missing = [unknown for unknown in missing if unknown is not found]
        return positions

    def positions_from(self, reference: Reference, count: int, rng: np.random.Generator) -> Array:
        """Of the reference's own draws, some of which may have rounded to an edge of the support."""
        assert self.problem
        positions = self.problem.positions(reference.resample(count, rng))
        return np.nan_to_num(positions, nan=0, posinf=_EDGE, neginf=-_EDGE)

    def _recovered(self, unknown: Unknown, missing: Sequence[Unknown], flat: Params, positions: Array) -> bool:
        """Fills it in from a Deterministic that only shifts and scales each entry, as Bambi's effects do."""
        assert self.problem
        at, others = unknown.coordinates, marked(self.problem, (each for each in missing if each is not unknown))
        for quantity in self.problem.quantities:
            value = quantity.value
            if quantity.name not in flat or value.size != at.size or value.degrees(others).any():
                continue
            rows, columns = value.pattern[:, at].nonzero()
            if (value.degrees(marked(self.problem, [unknown])) == 1).all() and len(set(columns)) == len(
                rows
            ) == at.size:
                positions[at] = 0
                shift = value(positions)
                positions[at] = 1
                seen = np.reshape(flat[quantity.name], (-1, at.size)).T
                positions[at[columns]] = ((seen - shift) / (value(positions) - shift))[rows]
                return True
        return False


def _is_fixed(values: Array) -> bool:
    return bool(np.ptp(values) == 0 and len(values) > 1)
