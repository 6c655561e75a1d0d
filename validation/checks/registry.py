"""Every check of a case, with what it needs. A check that lacks any of it is recorded as skipped, and says why."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.cases.draws.drawn import Drawn, Predicted
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.audit.overall import audit_model
from conjcheck.validation.checks.density.gradient import around, check_finite_gradient
from conjcheck.validation.checks.density.mode import check_map
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.checks.draws.derived import check_derived
from conjcheck.validation.checks.draws.examine import Examined, control, examine
from conjcheck.validation.checks.invariance.examine import examine_alone, examine_beside
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import listed, sentence

if TYPE_CHECKING:
    from conjcheck.validation.cases.case import Case

_TYPICAL = 16  # posterior draws that the audit chooses from
_GRADIENT_POINTS = 1000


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
    # Of our own run, with or without a reference: what was sampled, and whether JAX took its gradient.
    target: Target | None = None
    is_in_jax: bool = False

    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    examined: Examined | None = None
    optimum: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    unnormalised: str | None = None
    unchecked: list[str] = field(default_factory=list)
    # Of our own run of a solved model, every free variable, even one that is not judged.
    free: Params = field(default_factory=dict)

    @cached_property
    def placed(self) -> Array | None:
        """The draws in the coordinates of the case's own model, if they fix its free variables."""
        model = self.case.own_model
        return model.positions({**self.draws.values, **self.free}) if model and model.problem and self.draws else None

    @property
    def is_in_doubt(self) -> bool:
        has_diverged = bool(self.draws and self.draws.divergences)
        return has_diverged or any(check.outcome not in (Verdict.AGREE, "skipped") for check in self.checks)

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
    # Where it is false, the check has no bearing on the case, and leaves no row.
    applies: Callable[[Subject], object] = lambda subject: True

    def run(self, subject: Subject) -> list[Check]:
        if not self.applies(subject):
            return []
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


def _likely_positions(subject: Subject, target: Target, rng: np.random.Generator) -> Array | None:
    reference, pairing = subject.case.reference, subject.pairing
    if reference and reference.source == "model":
        if {variable.name for variable in reference.variables} >= set(target.free_names):
            return target.unconstrain(reference.resample(_GRADIENT_POINTS, rng))
    elif reference and pairing and not pairing.other_parameters:
        return pairing.positions(reference.resample(_GRADIENT_POINTS, rng))
    if subject.positions is not None:
        drawn = subject.positions.reshape(-1, target.dim)
    elif subject.placed is not None:
        drawn = subject.placed.T
    else:
        return None
    return around(target, rng.permutation(drawn)[:_GRADIENT_POINTS])


def _gradient(subject: Subject) -> list[Check]:
    """Where the draws are in doubt, a gradient that fails in places may be why."""
    case, target = subject.case, subject.target
    # Of a PyMC model whose draws were made elsewhere, the gradient that made them is not at hand.
    if target is None and case.target and case.own_model and case.own_model.problem and not case.own_model.graph:
        target = case.target.build(None)
    if target is None or not (target.has_gradient or subject.is_in_jax):
        return []
    positions = _likely_positions(subject, target, subject.rng.spawn(1)[0])
    if positions is None:
        return []
    if failed := check_finite_gradient(target, positions, in_jax=subject.is_in_jax):
        subject.checks[:] = [check for check in subject.checks if check.quantity != "gradient"]
    return failed


def _may_be_gradient(subject: Subject) -> bool:
    is_twin = bool(subject.pairing and subject.pairing.is_ours)
    return subject.is_in_doubt and subject.density_agrees and not is_twin


def _unjudged(subject: Subject, examined: Examined) -> list[str]:
    """The model's variables of which no entry that varies was looked at."""
    model, reference = subject.case.own_model, subject.case.reference
    if model is None or not examined.parameters:
        return []
    entries = {variable.name: variable.entries for variable in model.variables}
    left = [
        name
        for name in dict.fromkeys([*entries, *model.derived_names])
        if name not in model.hidden and not any(entry in examined.parameters for entry in entries.get(name, ()))
    ]
    if reference and subject.draws and subject.placed is not None and subject.pairing is None:
        # What was read but has no marginal is still held to the draws that it is computed from.
        left = [name for name in left if name not in subject.draws.values]
    return [listed(left)] if left else []


def _alone(subject: Subject) -> list[Check]:
    model = subject.case.own_model
    assert subject.draws and model
    drawn = replace(subject.draws, values={**subject.draws.values, **subject.free})
    examined = subject.examined = examine_alone(model, drawn, subject.rng)
    subject.notes += subject.draws.notes
    subject.unchecked += [*_unjudged(subject, examined), *examined.unchecked]
    return examined.checks


def _beside(subject: Subject) -> list[Check]:
    model, judged = subject.case.own_model, subject.examined
    assert subject.draws and model and judged
    drawn = replace(subject.draws, values={**subject.draws.values, **subject.free})
    examined = examine_beside(model, drawn, judged.parameters, subject.rng.spawn(1)[0])
    subject.unchecked += examined.unchecked
    return examined.checks


def _derived(subject: Subject) -> list[Check]:
    model = subject.case.own_model
    assert subject.draws and model
    return [] if subject.placed is None else check_derived(model, subject.draws, subject.placed, subject.rng)


def _audit(subject: Subject) -> list[Check]:
    """At values that are typical of the posterior, where a fault matters."""
    case, model = subject.case, subject.case.own_model
    assert model and model.graph
    rng = subject.rng.spawn(1)[0]
    typical = model.positions_from(case.reference, _TYPICAL, rng) if case.reference else subject.placed
    if typical is None:
        typical = model.graph.traced.joint_prior_draws(_TYPICAL, rng)
    found = audit_model(model.graph, typical[:, rng.permutation(typical.shape[1])[:_TYPICAL]], rng)
    subject.findings += found.findings
    subject.unnormalised = next(iter(found.unnormalised), None)
    subject.unchecked += found.unchecked
    return found.checks


def _has_density(subject: Subject) -> object:
    return subject.case.own_model and subject.case.own_model.problem


def _has_graph(subject: Subject) -> object:
    return subject.case.own_model and subject.case.own_model.graph


def _is_alone(subject: Subject) -> object:
    return subject.case.reference is None and subject.case.own_model


def _is_beside(subject: Subject) -> object:
    """Draws that the reference could not test are past the density's help."""
    return subject.case.reference and subject.case.own_model and subject.examined and subject.examined.scores


def _draws(subject: Subject) -> list[Check]:
    """Our own run was examined as it was made, to decide whether to make another."""
    assert subject.draws
    reference = subject.case.judged
    examined = subject.examined = subject.examined or examine(reference, subject.draws, subject.rng)
    unjudged = (sentence(c.detail) for c in examined.checks if c.kind == "evidence" and c.outcome == "skipped")
    subject.notes += [*subject.draws.notes, *unjudged]
    subject.unchecked += [*_unjudged(subject, examined), *examined.unchecked]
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
    Entry("distribution", "parameters", "invariance", ("draws",), _alone, _is_alone),
    Entry("invariance", "parameters", "invariance", ("draws",), _beside, _is_beside),
    Entry("diagnostic", "Deterministics", "derived", ("draws",), _derived, _has_density),
    Entry("density", "model", "audit", ("draws",), _audit, _has_graph),
    Entry("density", "gradient", "finite differences", ("draws",), _gradient, _may_be_gradient),
    Entry("predictive", "y", "draws", ("reference", "target", "own run", "draws"), _predictive),
    Entry("map", "joint mode", "MAP", ("reference", "target", "own run", "draws"), _mode),
)


def run_checks(subject: Subject, *, on_draws: bool) -> None:
    """Those that need no draws run before any are made."""
    for entry in CHECKS:
        if ("draws" in entry.needs) == on_draws:
            subject.checks += entry.run(subject)
