"""One question to answer: a description, and any of a reference, a target, a simulator and advisers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.core.variables import Variable
from conjcheck.analytic.derived import extended, extensions
from conjcheck.analytic.reference import Extension, Part, Reference
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.own_model import LONGEST_JUDGED, OwnModel
from conjcheck.validation.cases.parts import Response, Simulator, TargetRecipe
from conjcheck.validation.cases.predictions import JUDGED_ROWS, Predictor, predicted
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.options import Settings
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.storage import versions

NOT_ASKED = "no reference was asked for"

type Adviser = Callable[["Case", np.random.Generator], PriorCheck]
type Addition = Callable[["Case", np.random.Generator], Any]
# Is given the variables to judge, and the names of those that the draws may lack.
type ReadDraws = Callable[[Sequence[Variable], Collection[str]], Drawn]


def _quietly(line: str) -> None:
    pass


@dataclass(frozen=True)
class Case:
    """Every kind of input builds one. Until it is `prepared` it is light, and can be sent to another process."""

    # The record of the input alone.
    description: CaseRecord
    # What its random streams depend on, so that they do not depend on its place in the queue.
    identity: Sequence[Any]

    reference: Reference | None = None
    # Why there is none.
    refusal: Exception | None = None
    target: TargetRecipe | None = None
    # In place of a target: the independent cases that the reference compares, whose targets are sampled.
    arms: Sequence["Case"] = ()
    simulator: Simulator | None = None
    advisers: Sequence[Adviser] = ()
    # Opens a model that is solved, given its reference if it has one.
    inspect: Callable[[Reference | None], OwnModel] | None = None
    # Draws that were made elsewhere; or how to read them, once the reference has named the variables.
    draws: Drawn | None = None
    read_draws: ReadDraws | None = None
    question: Question | None = None
    # Functions of the parameters by name, and the model at new rows.
    defined: Mapping[str, Expression] = field(default_factory=dict)
    predictor: Predictor | None = None
    # The options that ask for what only a reference can give.
    wishes: Sequence[str] = ()
    # Further fields of the record, by name, that are found from the reference.
    additions: Mapping[str, Addition] = field(default_factory=dict)
    has_methods: bool = True
    # For a comparison with other models: its data, and the addition that gives its scores.
    response: Callable[[], Response] | None = None
    score: Addition | None = None

    # Refuses, before any work starts, settings under which the case would fail or never end.
    require: Callable[["Case", Settings], None] | None = None
    # The work that waits until the case runs. It gives the case with its reference, or with the refusal.
    prepare: Callable[["Case"], "Case"] | None = None
    # A reference some times finer than the draws will do, so `prepare` seeks an exact one only if that is cheap.
    is_hurried: bool = False
    # All else that the record depends on, as JSON. Without it, or if it gives None, the record is never reused.
    content: Callable[[], Any] | None = None
    # The files that were read, which no report may replace.
    inputs: Sequence[Path] = ()
    # The case file's own sampler, samples and so on.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    # Keeps the record as it stands before the advice, which may be long; and what an interrupted run kept so.
    keep: Callable[[CaseRecord], None] | None = None
    kept: CaseRecord | None = None
    # Shows a line of progress.
    say: Callable[[str], None] = _quietly

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def group(self) -> str | None:
        return self.description.group

    def described(self, **changes: Any) -> "Case":
        return replace(self, description=self.description.model_copy(update=changes))

    def prepared(self) -> "Case":
        case = replace(self.prepare(self), prepare=None) if self.prepare else self
        if case.read_draws is None or not (case.reference or case.inspect):
            return case
        return replace(case, draws=case._read(case.read_draws), read_draws=None)

    def _read(self, read: ReadDraws) -> Drawn:
        """A solved model's draws are judged on whichever variables they have."""
        model, solution = self.own_model, self.reference
        if solution is not None and not isinstance(solution, Solution):
            return read(solution.variables, ())
        whole = solution or model
        assert whole
        judged = self._judged_variables() if solution else []
        # A Deterministic that has no marginal can still be held to the draws that it is computed from.
        usual = {variable.name: variable for variable in (*judged, *(model.judged_variables if model else ()))}
        every = usual | {v.name: v for v in whole.variables if v.name not in whole.hidden and v.name not in usual}
        # A long Deterministic is only read where it may stand in for a free variable.
        free = {*whole.free_names} - {*whole.hidden, *whole.optional}
        if len(every) > len(usual):
            with suppress(InputError):  # if it is not for want of those, it is raised again below
                drawn = read(list(usual.values()), usual.keys())
                if free <= drawn.values.keys():
                    return drawn
        drawn = read(list(every.values()), every.keys())
        if solution and not any(entry in solution.marginals for name in drawn.values for entry in every[name].entries):
            raise InputError(f"the draws have only {', '.join(drawn.values)}, whose distribution is not known")
        return drawn

    def without_reference(self) -> "Case":
        if self.inspect is None:
            raise InputError(
                "only a model that would be solved can do without its reference; this one has a closed form"
            )
        return replace(self, prepare=None, refusal=Unsolvable(NOT_ASKED))

    @cached_property
    def own_model(self) -> OwnModel | None:
        return self.inspect(self.reference) if self.inspect else None

    @property
    def exact(self) -> Reference:
        """The reference, for what cannot do without one."""
        if self.reference is None:
            raise self.refusal or LookupError(f"{self.name} has no exact answer")
        return self.reference

    def _shown_variables(self) -> list[Variable]:
        first = self.description.reported
        shown = [variable for variable in self.exact.variables if variable.name not in self.exact.hidden]
        return sorted(shown, key=lambda variable: first.index(variable.name) if variable.name in first else len(first))

    def shown[T](self, by_entry: Mapping[str, T]) -> dict[str, T]:
        """Without the hidden variables, and with the reported ones first."""
        variables, first = self._shown_variables(), self.description.reported
        kept = {entry for variable in variables for entry in variable.entries}
        leading = [entry for variable in variables if variable.name in first for entry in variable.entries]
        kept, leading = {*kept, *self.defined}, [*leading, *self.defined] if leading else []
        return {entry: by_entry[entry] for entry in (*leading, *by_entry) if entry in kept and entry in by_entry}

    def _judged_variables(self) -> Sequence[Variable]:
        if not isinstance(solution := self.exact, Solution):
            return solution.variables
        known = [v for v in self._shown_variables() if any(entry in solution.marginals for entry in v.entries)]
        always = {*solution.free_names, *(self.draws.values if self.draws else ())}
        return [v for v in known if v.name in always or solution.hidden or len(v.entries) <= LONGEST_JUDGED]

    @cached_property
    def extensions(self) -> list[Extension]:
        """The derived quantities, and last any predictions."""
        found = extensions(self.exact, self.defined)
        return [*found, predicted(self.exact, self.predictor, self.generator(0, "new"))] if self.predictor else found

    @cached_property
    def judged(self) -> Reference:
        """The part of the reference that draws are held against."""
        part = self.exact
        if isinstance(part, Solution):
            part = Part(part, [v for v in self._judged_variables() if not self.draws or v.name in self.draws.values])
        # Counted draws may have missed a rare value of a discrete quantity.
        smooth = [[name for name, law in each.marginals.items() if not law.discrete] for each in self.extensions]
        return extended(part, self.extensions, {name for names in smooth for name in names[: 2 * JUDGED_ROWS]})

    @property
    def asked(self) -> Collection[str]:
        """The quantities in the question."""
        return self.question.terms if self.question else ()

    def fingerprint(self, settings: Settings) -> str | None:
        """Changes with anything that could change the record."""
        if self.content is None or (content := self.content()) is None:
            return None
        arrays, about = {}, [self.description.model_dump_json(), content, self.question, len(self.advisers)]
        about += [str(self.refusal)] * bool(self.refusal)
        about += [self.defined, self.predictor and self.predictor.inputs, list(self.additions)]
        if drawn := self.draws:
            arrays = drawn.values | ({} if drawn.log_weights is None else {"log weights": drawn.log_weights})
            about += [drawn.kind, drawn.divergences, drawn.log_evidence]
        return digest_of(arrays, [about, asdict(settings), self.overrides, versions()])

    def generator(self, seed: int, purpose: str) -> np.random.Generator:
        return np.random.default_rng([seed, int(digest_of({}, [*self.identity, purpose]), 16)])
