"""The top of the schema: the file, and each case in it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, computed_field, model_validator

from conjcheck.validation.results.records.advice import Answer, Finding, PriorCheck
from conjcheck.validation.results.records.analyses import (
    Best,
    Borrowing,
    Compared,
    Derivation,
    Design,
    PlanRow,
    Pooling,
    Prediction,
    Rival,
    Score,
)
from conjcheck.validation.results.records.base import Number, Record
from conjcheck.validation.results.records.draws import Calibration, Check, Contest, Mcmc, Remedy, Run
from conjcheck.validation.results.records.plots import Plots, Sequential, Survival
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.records.sameness import Sameness
from conjcheck.validation.results.verdicts import Blame, Verdict, worst
from conjcheck.validation.results.wording import plural, with_events

# The version of this schema.
FORMAT = 1


class Absorbed(Record):
    """A table that went into a stored prior."""

    n: int
    data_sha256: str


class Sources(Record):
    """The names of the files that were read, and the table's columns by role."""

    data: str | None = None
    columns: dict[str, str] = {}
    draws: list[str] = []


class CaseRecord(Record):
    """All that is stored of one case: its model and data, its verdict, and the result of each analysis."""

    name: str
    model: str
    statement: str = ""
    source: str | None = None
    group: str | None = None
    # The name of the sequential case whose first rows these are.
    stage_of: str | None = None
    n: int
    # The data in words, where the number of rows does not say how much there is: "163 trials".
    amount: str | None = None
    # The total of y, where that counts successes or events.
    events: Number = None
    # Stored beside the cases, so that a case is the same however its table was saved or named.
    read_from: Sources | None = Field(default=None, exclude=True)
    left_out: int = 0
    prior: dict[str, Any]
    known: dict[str, Any] = {}
    reference_prior: bool = False
    data_sha256: str | None = None
    # A hash of all that the results depend on, by which a resumed run knows them.
    fingerprint: str | None = None
    verdict: Verdict | None = None
    reason: str = ""
    resolution: Number = None
    sd_resolution: Number = None
    blame: Blame | None = None
    # Whether the draws' numbers can be used, which is None if none were judged; and why, and on what basis, in words.
    usable: bool | None = None
    headline: str | None = None
    # How far the draws' numbers are from the truth, in words; and what to do about it.
    accuracy: str | None = None
    remedy: Remedy | None = None
    # What no check looked at, each as a phrase.
    unchecked: list[str] = []
    error: str | None = None
    notes: list[str] = []
    table_notes: list[str] = []  # those of `notes` that are about the whole table, not this group
    in_prior: list[Absorbed] = []
    methods: str | None = None
    exact: Exact | None = None
    mcmc: Mcmc | None = None
    checks: list[Check] = []
    runs: list[Run] = []
    contest: Contest | None = None
    question: Answer | None = None
    contrast: Compared | None = None
    # The variables that matter most, where the model says which.
    reported: list[str] = []
    pooling: Pooling | None = None
    survival: Survival | None = None
    # Of a regression on lifetimes, by arm.
    survival_by: dict[str, Survival] = {}
    derived: dict[str, Derivation] = {}
    predictions: list[Prediction] | None = None
    # Among the cases that `ranked_with` names; or, by label, among the entries of one of its own variables.
    best: Best | None = None
    best_within: dict[str, Best] = {}
    ranked_with: str | None = None
    # The cases with the same `compared_with` share a comparison. `rival` is this one's name there.
    rival: str | None = None
    scores: list[Score] = []
    comparison: list[Rival] = []
    compared_with: str | None = None
    borrowed: Borrowing | None = None
    # Choices in the analysis that a methods sentence must state.
    choices: list[str] = []
    design: Design | None = None
    plan: list[PlanRow] | None = None
    prior_check: PriorCheck | None = None
    sequential: Sequential | None = None
    calibration: Calibration | None = None
    sameness: Sameness | None = None
    plots: Plots | None = None

    @property
    def basis(self) -> str | None:
        """What the answer is, and so what any draws were held against."""
        if self.exact:
            return self.exact.basis
        if self.sameness:
            return self.sameness.basis
        return self.mcmc.basis if self.mcmc else None

    @property
    def is_ranked_alone(self) -> bool:
        """Whether this is a calibration in which no draws were compared with an exact posterior."""
        return bool(self.calibration) and not any(check.statistic == "squared bias" for check in self.checks)

    @property
    def answer(self) -> list[str]:
        """Three lines on judged draws: whether to use them, how wrong they are, and what to do. Otherwise none."""
        step = self.remedy.step if self.remedy else None
        return [line for line in (self.headline, self.accuracy, step) if line] if self.headline else []

    @property
    def has_given_fit(self) -> bool:
        """Whether draws that were made elsewhere were judged."""
        return self.mcmc is not None and self.mcmc.sampler == "external"

    @property
    def not_checked(self) -> str | None:
        return f"Not checked: {'; '.join(self.unchecked)}." if self.unchecked else None

    @property
    def outcome(self) -> list[str]:
        """What every output says first of a case. A fit that was given has its answer, and then its verdict."""
        if self.sameness:
            sentences = [self.reason, self.not_checked]
        elif self.has_given_fit:
            sentences = [*self.answer, self.verdict_text, self.not_checked]
        else:
            sentences = [self.accuracy, self.remedy.sentence if self.remedy else None, self.reason, self.not_checked]
        return [sentence for sentence in sentences if sentence]

    @property
    def verdict_text(self) -> str:
        """The verdict, set apart from the answer that it follows."""
        return f"As a test, the verdict is {self.verdict}. {self.reason}"

    @property
    def counts(self) -> str:
        """The data in words, such as "12 events in 163 trials"."""
        return with_events(self.amount or plural(self.n, "observation"), self.events)

    @property
    def own_notes(self) -> list[str]:
        """The notes that are about this group, and not about the whole table."""
        return [note for note in self.notes if note not in self.table_notes]

    @property
    def sampler(self) -> str | None:
        """The name of the sampler that ran, if any did."""
        if self.mcmc:
            return self.mcmc.sampler
        return self.calibration.sampler if self.calibration else None

    @property
    def is_prior_alone(self) -> bool:
        """Whether the case has a table with no rows, so that its posterior is its prior."""
        return self.data_sha256 is not None and not self.n and not self.left_out

    @property
    def advice_error(self) -> str | None:
        """Why there is no advice beside a verdict. Any other error is the case's reason."""
        return self.error if self.mcmc else None

    @property
    def flagged(self) -> list[Finding]:
        """The findings that the user should act on."""
        if not self.prior_check:
            return []
        return [finding for finding in self.prior_check.findings if finding.flagged]


def weakest_basis(cases: Iterable[CaseRecord]) -> str | None:
    """The least certain kind of answer that any of the cases rests on."""
    bases = {case.basis for case in cases}
    for basis in ("invariance", "draws", "weighted", "exact", "density"):
        if basis in bases:
            return basis
    return None


def standings(cases: Iterable[CaseRecord]) -> dict[str, Best]:
    """Every group that was ranked, by its label or, where there are several rankings, by its case's name too."""
    ranked = [case for case in cases if case.best_within or (case.best and case.best.probability is not None)]
    names = [case.contest.target if case.contest else case.name for case in ranked]
    rankings = {case.ranked_with or name for name, case in zip(names, ranked, strict=True)}
    has_several = len(rankings) > 1
    by_label = {}
    for name, case in zip(names, ranked, strict=True):
        prefix = f"{name}: " if has_several else ""
        for label, best in case.best_within.items():
            by_label[prefix + label] = best
        if case.best:
            label = name if has_several else str(case.group)
            by_label[label] = case.best
    return by_label


class Results(Record):
    """The whole of a results.json."""

    format: int = FORMAT
    seed: int
    versions: dict[str, str]
    settings: dict[str, Any] = {}
    cases: Annotated[list[CaseRecord], Field(min_length=1)]
    comparison: list[Rival] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def read_from(self) -> list[Sources | None]:
        """Each case's sources, which are stored here and not in the case."""
        return [case.read_from for case in self.cases]

    @model_validator(mode="before")
    @classmethod
    def _with_sources_in_cases(cls, stored: Any) -> Any:
        """Moves the stored list of sources back into the cases."""
        if not isinstance(stored, dict) or "read_from" not in stored:
            return stored
        stored = dict(stored)
        sources = stored.pop("read_from")
        cases = stored.get("cases", ())
        # Where someone has taken cases out, the rest can no longer be told their files.
        with suppress(TypeError, ValueError):
            stored["cases"] = [case | {"read_from": source} for case, source in zip(cases, sources, strict=True)]
        return stored

    @property
    def verdict(self) -> Verdict | None:
        return worst(case.verdict for case in self.cases)

    @property
    def usable(self) -> bool | None:
        """Whether every fit can be used. None if no draws were judged. Beside others, a case that failed cannot."""
        if all(case.usable is None for case in self.cases):
            return None
        return all(case.usable for case in self.cases if case.verdict)
