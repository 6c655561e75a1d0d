"""Every check of a case, with what it needs. A check that lacks any of it is recorded as skipped, and says why."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.cases.draws.drawn import Drawn, Predicted
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.mode import check_map
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.checks.draws.examine import Examined, control, examine
from conjcheck.validation.results.records import Check
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import sentence

if TYPE_CHECKING:
    from conjcheck.validation.cases.case import Case


@dataclass
class Subject:
    """What the checks look at, and what they have found so far."""

    case: "Case"
    rng: np.random.Generator
    draws: Drawn | None = None
    # Of our own run: the target beside the reference, the draws in the target's coordinates, and its forward draws.
    pairing: Pairing | None = None
    positions: Array | None = None
    predicted: Predicted = field(default_factory=dict)

    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    examined: Examined | None = None
    optimum: dict[str, float] = field(default_factory=dict)

    @property
    def density_agrees(self) -> bool:
        return not any(check.kind == "density" and check.outcome == Verdict.DISAGREE for check in self.checks)


type Need = Literal["reference", "target", "simulator", "own run", "draws"]

# Where each is found, and what is said without it.
_NEEDS: dict[Need, tuple[Callable[[Subject], object], str]] = {
    "reference": (lambda subject: subject.case.reference, "there is no exact answer"),
    "target": (lambda subject: subject.case.target, "the case has no one model whose density could be evaluated"),
    "simulator": (lambda subject: subject.case.simulator, "the model cannot be simulated"),
    "own run": (lambda subject: subject.pairing, "the model was not sampled here"),
    "draws": (lambda subject: subject.draws, "there are no draws"),
}


class Entry(NamedTuple):
    # These three label its row where it is skipped.
    kind: Any
    quantity: str
    statistic: str
    needs: tuple[Need, ...]
    measure: Callable[[Subject], list[Check]]

    def run(self, subject: Subject) -> list[Check]:
        for found_in, why in (_NEEDS[need] for need in self.needs):
            if found_in(subject) is None:
                labels = {"kind": self.kind, "quantity": self.quantity, "statistic": self.statistic}
                return [Check(**labels, outcome="skipped", detail=why)]
        return self.measure(subject)


def _density(subject: Subject) -> list[Check]:
    assert subject.pairing
    found = check_density(subject.pairing, subject.rng)
    subject.notes += filter(None, [found.note])
    return found.checks


def _draws(subject: Subject) -> list[Check]:
    """Our own run was examined as it was made, to decide whether to make another."""
    assert subject.draws
    reference = subject.case.judged
    examined = subject.examined = subject.examined or examine(reference, subject.draws, subject.rng)
    unjudged = (sentence(c.detail) for c in examined.checks if c.kind == "evidence" and c.outcome == "skipped")
    subject.notes += [*subject.draws.notes, *unjudged]
    return [*examined.checks, *control(reference, examined, subject.rng)]


def _predictive(subject: Subject) -> list[Check]:
    """Forward draws are tested with the parameters', under one correction. This says why, if there were none."""
    assert subject.pairing
    skipped = Check(kind="predictive", quantity="y", statistic="draws", outcome="skipped")
    return [] if subject.predicted else [skipped.model_copy(update={"detail": subject.pairing.unpredicted})]


def _mode(subject: Subject) -> list[Check]:
    assert subject.pairing and subject.examined and subject.positions is not None
    if not subject.examined.scores:
        return []
    check, subject.optimum = check_map(subject.pairing, subject.positions, subject.density_agrees)
    return [check]


CHECKS = (
    Entry("density", "density", "log density", ("reference", "target", "own run"), _density),
    Entry("distribution", "parameters", "draws", ("reference", "draws"), _draws),
    Entry("predictive", "y", "draws", ("reference", "target", "own run", "draws"), _predictive),
    Entry("map", "joint mode", "MAP", ("reference", "target", "own run", "draws"), _mode),
)


def run_checks(subject: Subject, *, on_draws: bool) -> None:
    """Those that need no draws run before any are made."""
    for entry in CHECKS:
        if ("draws" in entry.needs) == on_draws:
            subject.checks += entry.run(subject)
