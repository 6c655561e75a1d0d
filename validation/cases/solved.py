"""A model whose exact answer the solver finds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.reference import Part, Reference
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.case import Case
from conjcheck.validation.draws.drawn import Drawn
from conjcheck.validation.results.records import CaseRecord

# A Deterministic only repeats what the free variables say, so a long one is not worth its tests.
_LONGEST_JUDGED = 100

type Say = Callable[[str], None]


def _judged_variables(solution: Solution) -> list[Variable]:
    known = [v for v in solution.variables if any(entry in solution.marginals for entry in v.entries)]
    return [v for v in known if v.name in solution.free_names or len(v.entries) <= _LONGEST_JUDGED]


@dataclass(frozen=True)
class ModelCase(Case):
    # Or the solver's refusal, which `reference` raises.
    solution: Solution | Unsolvable
    # In PyMC. None where a solution came without it.
    model: Any = None
    _: KW_ONLY
    # What the record says of the input: its model, statement, priors, n and so on.
    about: Mapping[str, Any] = field(default_factory=dict)
    # Free variables whose priors are not varied for advice.
    unscalable: Collection[str] = ()
    say: Say = field(default=lambda line: None, repr=False)

    @property
    def reference(self) -> Solution:
        if isinstance(self.solution, Unsolvable):
            raise self.solution
        return self.solution

    @cached_property
    def judged(self) -> Reference:
        variables = _judged_variables(self.reference)
        return Part(self.reference, [v for v in variables if self.draws is None or v.name in self.draws.values])

    def with_draws(self, read: Callable[[Sequence[Variable], Collection[str]], Drawn]) -> "ModelCase":
        """`read` is given the variables to judge, and the names of those that the draws may lack."""
        if isinstance(self.solution, Unsolvable):
            return self
        variables = _judged_variables(self.solution)
        return replace(self, draws=read(variables, {v.name for v in variables} - set(self.solution.free_names)))

    def _identity(self) -> list[Any]:
        return [self.about.get("statement"), self.about.get("data_sha256")]

    def blank_record(self) -> CaseRecord:
        notes = [*self.notes, *([] if isinstance(self.solution, Unsolvable) else self.solution.notes)]
        about = {"model": "PyMC", "n": 0, "prior": {}, **self.about}
        return CaseRecord(name=self.name, source=self.source, notes=notes, table_notes=list(self.table_notes), **about)
