"""A model before it is solved, with what is known of it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import Unsolvable
from conjcheck.analytic.solver.clock import Progress
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.case import Addition
from conjcheck.validation.cases.parts import Likelihood
from conjcheck.validation.inputs.solved.solving import solve_model
from conjcheck.validation.options import Solving
from conjcheck.validation.results.records import CaseRecord


class Draft(NamedTuple):
    # In PyMC, or a LogDensity.
    model: Any
    description: CaseRecord
    # As a reference has them.
    hidden: Collection[str] = ()
    optional: Collection[str] = ()
    # Free variables whose priors are not varied for advice.
    unscalable: Collection[str] = ()
    additions: Mapping[str, Addition] = {}
    # What to try if it cannot be solved.
    nearest: str | None = None
    # Or why its fit cannot be checked.
    likelihood: Likelihood | str | None = None

    def described(self, **changes: Any) -> "Draft":
        return self._replace(description=self.description.model_copy(update=changes))

    def noted(self, notes: Sequence[str] = (), *, of_table: Sequence[str] = ()) -> "Draft":
        """These go before the notes that it has."""
        old = self.description
        return self.described(notes=[*of_table, *notes, *old.notes], table_notes=[*of_table, *old.table_notes])

    def solved(self, solving: Solving, progress: Progress, is_hurried: bool = False) -> Solution:
        try:
            solution = solve_model(
                self.model, solving.tolerance, lambda line: progress(f"Solving: {line}"), solving.budget, is_hurried
            )
        except Unsolvable as refusal:
            raise Unsolvable(f"{str(refusal).rstrip('.')}. {self.nearest}" if self.nearest else str(refusal)) from None
        solution.hidden, solution.optional = frozenset(self.hidden), frozenset(self.optional)
        return solution
