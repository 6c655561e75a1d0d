"""What the first stage returns: a posterior with all that was asked of it, or the reason that there is none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.derived import extended
from conjcheck.analytic.reference import Extension, Part, Reference
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.interface import is_worth_judging
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.cases.predictions import JUDGED_ROWS
from conjcheck.validation.cases.questions import Question


class NotSought(Unsolvable):
    """There is no reference because none has been looked for. The message says why, as a clause."""


class Awaited(NotSought):
    """A reference will be looked for next."""


def pointing_to_check(error: Unsolvable) -> Unsolvable:
    """For one who asked for the posterior alone. Inside a check, that hint would send its reader in a circle."""
    if isinstance(error, OutOfReach) and error.remedy is None:
        return OutOfReach(error.reason, "check, which can test a fit without a reference")
    return error


class Refusal(NamedTuple):
    """Why a case has no reference."""

    error: Exception


@dataclass(frozen=True)
class Queries:
    """What is asked of a posterior beyond its parameters."""

    question: Question | None = None
    # Functions of the parameters, by name.
    derived: Mapping[str, Expression] = field(default_factory=dict)
    predictor: Predictor | None = None

    @property
    def asked(self) -> Collection[str]:
        """The quantities in the question."""
        return self.question.terms if self.question else ()


@dataclass(frozen=True)
class Posterior:
    reference: Reference
    queries: Queries = Queries()
    # The distributions of the derived quantities and, last, of any predictions.
    extensions: Sequence[Extension] = ()
    # The variables that matter most.
    reported: Sequence[str] = ()

    def shown[T](self, by_entry: Mapping[str, T]) -> dict[str, T]:
        """The same values without the hidden variables', and with those of the reported ones first."""
        variables = self._shown_variables()
        kept = {entry for variable in variables for entry in variable.entries} | set(self.queries.derived)
        leading = [entry for variable in variables if variable.name in self.reported for entry in variable.entries]
        if leading:
            leading += self.queries.derived
        return {entry: by_entry[entry] for entry in (*leading, *by_entry) if entry in kept and entry in by_entry}

    def judged(self, drawn_names: Collection[str] | None = None) -> Reference:
        """The part that draws are held against. `drawn_names` are the variables of draws that were made elsewhere."""
        part = self.reference
        if isinstance(part, Solution):
            part = Part(part, self._judged_variables(part, drawn_names))
        derived = set()
        for extension in self.extensions:
            # Counted draws may have missed a rare value of a discrete quantity.
            continuous = [name for name, marginal in extension.marginals.items() if not marginal.discrete]
            derived.update(continuous[: 2 * JUDGED_ROWS])
        return extended(part, self.extensions, derived)

    def _shown_variables(self) -> list[Variable]:
        hidden = self.reference.hidden
        return reported_first([each for each in self.reference.variables if each.name not in hidden], self.reported)

    def _judged_variables(self, solution: Solution, drawn_names: Collection[str] | None) -> list[Variable]:
        judged = []
        for variable in self._shown_variables():
            if not any(entry in solution.marginals for entry in variable.entries):
                continue
            if drawn_names is not None:
                is_judged = variable.name in drawn_names
            else:
                is_judged = is_worth_judging(variable, solution.free_names, solution.hidden)
            if is_judged:
                judged.append(variable)
        return judged


def reported_first(variables: Sequence[Variable], reported: Sequence[str]) -> list[Variable]:
    """The `reported` variables in their own order, and then the rest as they were."""
    places = {name: place for place, name in enumerate(reported)}
    return sorted(variables, key=lambda variable: places.get(variable.name, len(reported)))
