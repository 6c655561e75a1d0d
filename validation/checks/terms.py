"""What a check is given, and what it returns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.mcmc_models.engines.registry import Engine
from conjcheck.mcmc_models.target import Geometry, SamplerTarget
from conjcheck.validation.cases.draws.drawn import Drawn, Predicted
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.audit.overall import Audit
from conjcheck.validation.checks.draws.examine import Examined
from conjcheck.validation.checks.invariance.probe import Probe
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict, from_p


@dataclass(frozen=True)
class Standard:
    """What draws are held to. There is a reference, a user's model, or both."""

    model: ProbabilisticModel | None = None
    # The whole reference; and the part of it that the draws are compared with.
    reference: Reference | None = None
    judged: Reference | None = None
    # Whether the case has one density that could be sampled.
    has_target: bool = False
    # That density beside the reference, if it is sampled here.
    pairing: Pairing | None = None
    # A conjugate posterior as a model, for its density.
    closed_form: ProbabilisticModel | None = None
    # Whether the draws will be judged again, once a reference has been looked for.
    awaits_reference: bool = False


@dataclass(frozen=True)
class OwnRun:
    """What is known of draws that were made here, beyond their values."""

    engine: Engine
    # The draws in the target's coordinates, shaped (chain, draw, coordinate). A contrast has no one target.
    positions: Array
    target: SamplerTarget | None = None
    geometry: Geometry | None = None
    # Of a solved model, every free variable, even one that is not judged.
    free_values: Params = field(default_factory=dict)
    # The model's forward draws for a new row.
    predicted: Predicted = field(default_factory=dict)
    # Against a reference, a run is examined as soon as it is made, to decide whether to make another.
    examined: Examined | None = None
    was_careful: bool = False

    @property
    def is_in_jax(self) -> bool:
        """Whether JAX took the gradient."""
        return self.engine.needs is not None and "jax" in self.engine.needs


class Measurements(NamedTuple):
    """Costly measurements of some draws that need no reference. They are made once, however often those are judged."""

    diagnosed: Examined | None = None
    probe: Probe | None = None
    audit: Audit | None = None

    def followed_by(self, later: "Measurements") -> "Measurements":
        return Measurements(later.diagnosed or self.diagnosed, later.probe or self.probe, later.audit or self.audit)


@dataclass(frozen=True)
class Fit:
    """The draws that are judged."""

    draws: Drawn
    # None if they were made elsewhere.
    run: OwnRun | None = None
    # In the coordinates of the model's density, shaped (coordinate, draw). None unless they fix every free variable.
    positions: Array | None = None
    # From an earlier judgement of the same draws.
    measured: Measurements = field(default_factory=Measurements)

    @classmethod
    def of(cls, draws: Drawn, run: OwnRun | None, model: ProbabilisticModel | None) -> "Fit":
        fit = cls(draws, run)
        if model is None or model.density is None:
            return fit
        return replace(fit, positions=model.density.positions(fit.with_free_values.values))

    @property
    def with_free_values(self) -> Drawn:
        """The draws, and the free variables of our own run that are not among them."""
        free_values = self.run.free_values if self.run else {}
        return replace(self.draws, values={**self.draws.values, **free_values})


@dataclass(frozen=True)
class CheckResults:
    """What one check has found, or several together."""

    checks: Sequence[Check] = ()
    notes: Sequence[str] = ()
    # What was not looked at, each as a phrase.
    unchecked: Sequence[str] = ()
    # The names of the model's variables that were left out.
    unjudged: Sequence[str] = ()
    # The draws' own summaries and scores.
    examined: Examined | None = None
    # The model's mode, by entry.
    mode: Mapping[str, float] = field(default_factory=dict)
    # From the audit: advice, and a variable whose total mass changes with its parents.
    findings: Sequence[Finding] = ()
    unnormalised: str | None = None
    # The quantities whose earlier checks these replace.
    overrules: Collection[str] = ()
    measured: Measurements = field(default_factory=Measurements)

    def followed_by(self, later: "CheckResults") -> "CheckResults":
        standing = [check for check in self.checks if check.quantity not in later.overrules]
        return CheckResults(
            checks=[*standing, *later.checks],
            notes=[*self.notes, *later.notes],
            unchecked=[*self.unchecked, *later.unchecked],
            unjudged=[*self.unjudged, *later.unjudged],
            examined=later.examined or self.examined,
            mode={**self.mode, **later.mode},
            findings=[*self.findings, *later.findings],
            unnormalised=self.unnormalised or later.unnormalised,
            measured=self.measured.followed_by(later.measured),
        )

    @property
    def density_agrees(self) -> bool:
        """Whether no fault has been found in the model itself."""
        return not any(check.kind == "density" and check.outcome == Verdict.DISAGREE for check in self.checks)

    @property
    def has_failed_test(self) -> bool:
        """Whether some test of the draws' distribution is in doubt or has failed, or none could be made."""
        p_values = [check.adjusted_p for check in self.checks if check.adjusted_p is not None]
        return from_p(min(p_values, default=0.0)) is not Verdict.AGREE

    def leave_doubt(self, draws: Drawn) -> bool:
        """Whether these draws have diverged, or any check has not passed."""
        return bool(draws.divergences) or any(check.outcome not in (Verdict.AGREE, "skipped") for check in self.checks)
