"""An item of the list of what was checked: its subject, how that went, and one sentence on it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from conjcheck.analytic.core.phrases import sentence
from conjcheck.reports.content.table import Tone
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict, worst

# The statistics of the diagnostics that say whether a sample's error bars can be trusted.
OF_MIXING = ("R-hat", "least ESS", "length", "independence", "digits", "Pareto k")


class Status(StrEnum):
    """In the order of listing, the worst first."""

    FAILED = "failed"
    NEEDS_LOOK = "needs a look"
    PASSED = "passed"
    NOT_RUN = "not run"

    @property
    def rank(self) -> int:
        return list(Status).index(self)

    @property
    def is_fault(self) -> bool:
        return self in (Status.FAILED, Status.NEEDS_LOOK)

    @property
    def tone(self) -> Tone:
        return _TONES.get(self)


# By the worst outcome of some checks, which is None if all were skipped.
_STATUSES = {
    Verdict.DISAGREE: Status.FAILED,
    Verdict.INCONCLUSIVE: Status.NEEDS_LOOK,
    Verdict.AGREE: Status.PASSED,
    None: Status.NOT_RUN,
}
_TONES: dict[Status, Tone] = {
    Status.FAILED: Verdict.DISAGREE,
    Status.NEEDS_LOOK: "advice",
    Status.PASSED: Verdict.AGREE,
}


class Subject(StrEnum):
    """What an item is about. Items of one status are listed in this order."""

    COMPLETION = "Completion"
    MODEL = "The model's code"
    REFERENCE = "Draws against the posterior"
    DENSITY = "Draws against the density"
    ERRORS = "Size of the errors"
    MIXING = "Mixing"
    DIVERGENCES = "Divergences"
    # Stands for the six above, beside an analysis that does not rest on its draws.
    MCMC = "MCMC"
    RANKS = "Ranks of the true values"
    SIMULATIONS = "Number of simulations"
    VARIABLES = "Matching the variables"
    LOG_DENSITIES = "Log densities"
    GRADIENTS = "Gradients"
    POSTERIORS = "Tests of the posteriors"
    DERIVED = "Derived quantities"
    COMPARISON = "Comparison of models"
    NORMALISATION = "Normalisation"
    PRIOR = "Prior against the data"
    PRIOR_PREDICTIVE = "What the prior expects"
    LIKELIHOOD = "Likelihood against the data"
    SENSITIVITY = "Sensitivity to the prior"
    # Stands for the four above, where no advice was worked out.
    ADVICE = "Prior and likelihood"
    UNCHECKED = "Left out"


class Item(NamedTuple):
    subject: Subject
    status: Status
    text: str


def worst_status(items: Iterable[Item]) -> Status:
    """Returns `NOT_RUN` only if nothing ran."""
    return min((item.status for item in items), key=lambda status: status.rank, default=Status.NOT_RUN)


def in_order(items: Iterable[Item], leading: Subject | None = None) -> list[Item]:
    """Returns the worst first. The `leading` subject goes before the others of its status."""
    subjects = [leading, *Subject]
    return sorted(items, key=lambda item: (item.status.rank, subjects.index(item.subject)))


def status_of(checks: Iterable[Check]) -> Status:
    return _STATUSES[worst(check.outcome for check in checks)]


def faults_among(checks: Iterable[Check]) -> list[Check]:
    """Returns the checks that failed, and then those that are in doubt."""
    faults = [check for check in checks if check.outcome in (Verdict.DISAGREE, Verdict.INCONCLUSIVE)]
    return sorted(faults, key=lambda check: check.outcome != Verdict.DISAGREE)


def fault_text(check: Check) -> str:
    """Returns a sentence on a check that did not pass."""
    if check.detail is None:
        return f"The check of the {check.statistic} did not pass for {check.quantity}."
    return clause_as_sentence(check.detail)


def clause_as_sentence(clause: str) -> str:
    """A clause may start with a user's name for a variable, which keeps its letter case."""
    starts_with_word = clause.startswith(("the ", "at ", "no ", "in ", "some ", "their ", "its ", "there "))
    return sentence(clause) if starts_with_word else f"{clause.rstrip('.')}."


def from_checks(subject: Subject, checks: Sequence[Check], *, passed: str, not_run: str, fault: str = "") -> Item:
    """Returns the item on some checks, with the sentence that suits them. Without a `fault`, the worst check speaks."""
    status = status_of(checks)
    if status.is_fault:
        return Item(subject, status, fault or fault_text(faults_among(checks)[0]))
    return Item(subject, status, passed if status is Status.PASSED else not_run)


def why_skipped(checks: Iterable[Check], otherwise: str) -> str:
    """Returns the first reason that a skipped check gives."""
    reasons = (check.detail for check in checks if check.outcome == "skipped" and check.detail)
    return sentence(next(reasons, otherwise))
