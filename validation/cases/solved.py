"""A model whose exact answer the solver finds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from conjcheck.analytic.core.domains import Array, Domain
from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.reference import Part, Reference
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord

# A Deterministic only repeats what the free variables say, so a long one is not worth its tests.
_LONGEST_JUDGED = 100

type Say = Callable[[str], None]


type Draws = Mapping[str, Array]


class Observed(NamedTuple):
    """A model's data and how it would replicate them, for a check of the fit."""

    # With y; and perhaps count, event, and the trials, exposure or se.
    rows: Rows
    # A frozen SciPy distribution, shaped (draw, row), for some of those rows.
    law: Callable[[Draws, Rows], Any]
    # What its statistics are: of groups' estimates, of counts or of yes and no; or of measurements on this domain.
    kind: Literal["groups", "counts", "binary"] | Domain
    # A regression's sparse design, and the terms that are single columns. Both are indexed by the column "row".
    design: Any = None
    inputs: Mapping[str, Array] = {}
    # Whether a parameter sets the rise in the hazard.
    has_shape: bool = True


class Draft(NamedTuple):
    """A PyMC model before it is solved, with what is known of it. The fields are those of `ModelCase`."""

    model: Any
    about: Mapping[str, Any]
    hidden: Collection[str] = ()
    optional: Collection[str] = ()
    unscalable: Collection[str] = ()
    notes: Sequence[str] = ()
    table_notes: Sequence[str] = ()
    # Further parts of the record, which need the solution.
    more: Callable[[Solution], Mapping[str, Any]] = lambda solution: {}
    # What to try if it cannot be solved.
    nearest: str | None = None
    # Or why its fit cannot be checked.
    observed: Observed | str | None = None


# A solution leaves its draft behind, and may come back to judge draws that lack the draft's own variables.
_unsampled = WeakKeyDictionary[Solution, tuple[Collection[str], Collection[str]]]()


def remember(solution: Solution, draft: Draft) -> Solution:
    _unsampled[solution] = draft.hidden, draft.optional
    return solution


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
    # Variables that only serve the sampler; and free ones, such as predictions, that others' draws may lack.
    hidden: Collection[str] = ()
    optional: Collection[str] = ()
    observed: Observed | str | None = None
    question: Question | None = None
    say: Say = field(default=lambda line: None, repr=False)

    @staticmethod
    def of(solution: Solution) -> "ModelCase":
        hidden, optional = _unsampled.get(solution, ((), ()))
        return ModelCase(solution.name, solution, hidden=hidden, optional=optional)

    @property
    def reference(self) -> Solution:
        if isinstance(self.solution, Unsolvable):
            raise self.solution
        return self.solution

    def _shown_variables(self) -> list[Variable]:
        first = self.about.get("reported", [])
        shown = [variable for variable in self.reference.variables if variable.name not in self.hidden]
        return sorted(shown, key=lambda variable: first.index(variable.name) if variable.name in first else len(first))

    def shown[T](self, by_entry: Mapping[str, T]) -> dict[str, T]:
        """Without the hidden variables, and with the reported ones first."""
        variables, first = self._shown_variables(), self.about.get("reported", [])
        kept = {entry for variable in variables for entry in variable.entries}
        leading = [entry for variable in variables if variable.name in first for entry in variable.entries]
        return {entry: by_entry[entry] for entry in (*leading, *by_entry) if entry in kept and entry in by_entry}

    def _judged_variables(self) -> list[Variable]:
        solution = self.reference
        known = [v for v in self._shown_variables() if any(entry in solution.marginals for entry in v.entries)]
        return [v for v in known if v.name in solution.free_names or self.hidden or len(v.entries) <= _LONGEST_JUDGED]

    @cached_property
    def judged(self) -> Reference:
        variables = self._judged_variables()
        return Part(self.reference, [v for v in variables if self.draws is None or v.name in self.draws.values])

    def with_draws(self, read: Callable[[Sequence[Variable], Collection[str]], Drawn]) -> "ModelCase":
        """`read` is given the variables to judge, and the names of those that the draws may lack."""
        if isinstance(self.solution, Unsolvable):
            return self
        variables, needed = self._judged_variables(), set(self.solution.free_names) - set(self.optional)
        return replace(self, draws=read(variables, {variable.name for variable in variables} - needed))

    def _identity(self) -> list[Any]:
        return [self.about.get("statement"), self.about.get("data_sha256")]

    def blank_record(self) -> CaseRecord:
        notes = [
            *self.table_notes,
            *self.notes,
            *([] if isinstance(self.solution, Unsolvable) else self.solution.notes),
        ]
        about = {"model": "PyMC", "n": 0, "prior": {}, **self.about}
        return CaseRecord(name=self.name, source=self.source, notes=notes, table_notes=list(self.table_notes), **about)


@dataclass(frozen=True)
class PendingCase(Case):
    """Its input is read, but solving waits until all the other input is known to be good."""

    model: str
    solve: Callable[[Settings], ModelCase]

    @property
    def reference(self) -> Solution:
        return self.solve(Settings("exact")).reference

    def blank_record(self) -> CaseRecord:
        return CaseRecord(name=self.name, model=self.model, n=0, prior={})
