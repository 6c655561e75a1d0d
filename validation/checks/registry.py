"""Every check of a case, in the order in which they run, with what each needs.

A check that lacks something it needs is recorded as skipped, and says why. A check returns what it has found, and
changes nothing that it is given.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.cases.pairing import why_not
from conjcheck.validation.checks.audit.overall import Audit, audit_model
from conjcheck.validation.checks.density.gradient import around, non_finite_gradient
from conjcheck.validation.checks.density.mode import check_map
from conjcheck.validation.checks.density.overall import check_density
from conjcheck.validation.checks.density.recorded import check_recorded_density
from conjcheck.validation.checks.draws.derived import check_derived
from conjcheck.validation.checks.draws.examine import Examined, control, examine
from conjcheck.validation.checks.invariance.against_density import ALONE, BESIDE_REFERENCE, check_against_density
from conjcheck.validation.checks.invariance.diagnose import diagnose
from conjcheck.validation.checks.invariance.probe import probe_density
from conjcheck.validation.checks.terms import CheckResults, Fit, Measurements, Standard
from conjcheck.validation.results.records.draws import OWN_DENSITY, Check
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import MOST_NAMED

# The posterior draws that the audit chooses from.
_AUDITED_DRAWS = 16
# The positions at which a gradient is tried.
_GRADIENT_POINTS = 1000


class Need(NamedTuple):
    is_met: Callable[[Standard], object]
    # What a skipped check says.
    otherwise: str


REFERENCE = Need(lambda standard: standard.reference is not None, "there is no reference")
TARGET = Need(lambda standard: standard.has_target, "the case has no one model whose density could be evaluated")
OWN_RUN = Need(lambda standard: standard.pairing, "the model was not sampled here")
SIMULATOR = Need(
    lambda standard: standard.model and standard.model.simulator, "no forward draws of the model are at hand"
)


class Label(NamedTuple):
    """Names the row of a check that is skipped."""

    kind: Any
    quantity: str
    statistic: str

    def skipped(self, reason: str) -> CheckResults:
        return CheckResults([Check(**self._asdict(), outcome="skipped", detail=reason)])


def _unmet(needs: tuple[Need, ...], standard: Standard) -> str | None:
    """The reason to skip a check, if there is one."""
    return next((need.otherwise for need in needs if not need.is_met(standard)), None)


def check_model(standard: Standard, rng: np.random.Generator) -> CheckResults:
    """The check that needs no draws, and so runs before any are made: is the sampler given the right density?"""
    if reason := _unmet((REFERENCE, TARGET, OWN_RUN), standard):
        return Label("density", "density", "log density").skipped(reason)
    assert standard.pairing
    result = check_density(standard.pairing, rng)
    return CheckResults(result.checks, notes=[result.note] if result.note else [])


def diagnose_fit(standard: Standard, fit: Fit) -> CheckResults:
    """The quickest of the checks. It needs neither a reference nor the density."""
    assert standard.model
    examined = fit.measured.diagnosed or diagnose(standard.model, fit.with_free_values)
    unjudged = _unjudged(standard, fit, examined)
    measured = Measurements(diagnosed=examined)
    return CheckResults(examined.checks, fit.draws.notes, _as_phrase(unjudged), unjudged, examined, measured=measured)


def check_fit(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Runs every check of the draws. Returns their results after the `earlier` ones."""
    results = earlier
    for entry in DRAW_CHECKS:
        if not entry.applies(standard):
            continue
        if reason := _unmet(entry.needs, standard):
            results = results.followed_by(entry.label.skipped(reason))
            continue
        try:
            results = results.followed_by(entry.measure(standard, fit, results, rng))
        except Exception as error:
            # A fault that has been proved in the model stands, and is likely why a later check failed.
            if results.density_agrees or results.examined is None:
                raise
            results = results.followed_by(entry.label.skipped(why_not(error)))
    return results


def _against_reference(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Do the draws have the reference's moments and distribution?"""
    assert standard.judged
    examined = fit.run.examined if fit.run else None
    if examined is None:
        examined = examine(standard.judged, fit.draws, rng, diagnosed=fit.measured.diagnosed)
    notes = list(fit.draws.notes)
    for check in examined.checks:
        if check.kind == "evidence" and check.outcome == "skipped":
            notes.append(sentence(check.detail))
    unjudged = _unjudged(standard, fit, examined)
    return CheckResults(
        checks=[*examined.checks, *control(standard.judged, examined, rng)],
        notes=notes,
        unchecked=[*_as_phrase(unjudged), *examined.unchecked],
        unjudged=unjudged,
        examined=examined,
    )


def _diagnostics(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Without a reference: have the chains mixed?"""
    return diagnose_fit(standard, fit)


def _against_density(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Do the draws keep their distribution under moves that keep the model's?

    Beside a reference, the density adds what that may not know: the far tails, and each entry given all the others.
    """
    assert standard.model and earlier.examined
    is_alone = standard.reference is None
    # Draws that could not be looked at so far are past the density's help.
    was_looked_at = any(check.statistic == "least ESS" for check in earlier.checks)
    if not (was_looked_at if is_alone else earlier.examined.scores):
        return CheckResults()
    thoroughness = ALONE if is_alone else BESIDE_REFERENCE
    is_brief = standard.awaits_reference
    probe = fit.measured.probe
    # Where no reference has come after all, these checks are the only ones, and a brief look does not do.
    if probe is None or probe.seconds_needed or (probe.is_brief and is_alone and not is_brief):
        stream = rng if is_alone else rng.spawn(1)[0]
        parameters = earlier.examined.parameters
        most_draws = thoroughness.most_draws
        fresh = probe_density(standard.model, fit.with_free_values, parameters, most_draws, stream, is_brief=is_brief)
        if probe is None or probe.seconds_needed or not (fresh.seconds_needed or fresh.afforded):
            probe = fresh
    result = check_against_density(probe, thoroughness)
    checks = result.checks
    if not is_alone:
        # A kind of their own tells these tests from the reference's.
        checks = [
            each if each.kind == "diagnostic" else each.model_copy(update={"kind": "invariance"}) for each in checks
        ]
    return CheckResults(checks, unchecked=result.unchecked, measured=Measurements(probe=probe))


def _unjudged(standard: Standard, fit: Fit, examined: Examined) -> list[str]:
    """The model's variables of which no entry that varies was looked at."""
    model = standard.model
    if model is None or not examined.parameters:
        return []
    entries = {variable.name: variable.entries for variable in model.variables}
    # What was given but has no marginal is still held to the draws that it is computed from.
    is_recomputed = standard.reference is not None and fit.run is None and fit.positions is not None
    names = []
    for name in dict.fromkeys([*entries, *model.derived_names]):
        if name in model.interpretation.hidden or (is_recomputed and name in fit.draws.values):
            continue
        if not any(entry in examined.parameters for entry in entries.get(name, ())):
            names.append(name)
    return names


def _as_phrase(names: list[str]) -> list[str]:
    return [listed(names, MOST_NAMED)] if names else []


def _derived(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Are the derived variables among the draws what the model computes from the free ones?"""
    assert standard.model
    if standard.model.density is None or fit.positions is None:
        return CheckResults()
    return CheckResults(check_derived(standard.model.density, fit.draws, fit.positions, rng))


def _audit(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Does each variable's density match its forward draws, at values that are typical of the posterior?"""
    audit = fit.measured.audit or _audited(standard, fit, rng.spawn(1)[0])
    unnormalised = audit.unnormalised[0] if audit.unnormalised else None
    # An audit at the prior's draws is made again if a reference comes to show what is typical.
    measured = Measurements(audit=audit if fit.positions is not None else None)
    return CheckResults(
        audit.checks, unchecked=audit.unchecked, findings=audit.findings, unnormalised=unnormalised, measured=measured
    )


def _audited(standard: Standard, fit: Fit, rng: np.random.Generator) -> Audit:
    model = standard.model
    assert model and model.density and model.priors and model.simulator
    if standard.reference:
        typical = model.density.positions_from(standard.reference, _AUDITED_DRAWS, rng)
    elif fit.positions is not None:
        typical = fit.positions
    else:
        typical = model.priors.joint_positions(_AUDITED_DRAWS, rng)
    chosen = rng.permutation(typical.shape[1])[:_AUDITED_DRAWS]
    return audit_model(model.simulator, model.density.problem, typical[:, chosen], rng)


def _recorded_density(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Was the sampler of draws that were made elsewhere given this model?"""
    model = standard.model or standard.closed_form
    if fit.run or model is None or fit.draws.recorded is None or not earlier.density_agrees:
        return CheckResults()
    have_failed = any(check.outcome == Verdict.DISAGREE for check in earlier.checks)
    check = check_recorded_density(model, fit.draws, np.random.default_rng(0), have_failed=have_failed)
    is_unexplained = check.outcome == "skipped" and check.value is not None
    return CheckResults([check], notes=[sentence(f"their {check.detail}")] if is_unexplained else [])


def _gradient(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Where the draws are in doubt, is it because the gradient that made them fails in places?"""
    is_our_twin = standard.pairing is not None and standard.pairing.is_ours
    if is_our_twin or not earlier.leave_doubt(fit.draws) or not earlier.density_agrees:
        return CheckResults()
    target = _sampled_target(standard, fit)
    is_in_jax = fit.run is not None and fit.run.is_in_jax
    if target is None or not (target.has_gradient or is_in_jax):
        return CheckResults()
    positions = _likely_positions(standard, fit, target, rng.spawn(1)[0])
    if positions is None:
        return CheckResults()
    fault = non_finite_gradient(target, positions, in_jax=is_in_jax)
    return CheckResults([fault.as_check()], overrules=["gradient"]) if fault else CheckResults()


def _sampled_target(standard: Standard, fit: Fit) -> SamplerTarget | None:
    """The target whose gradient made the draws. Of draws made elsewhere, that is known only if the user wrote it."""
    if fit.run:
        return fit.run.target
    if standard.has_target and standard.model and standard.model.has_authors_gradient:
        return standard.model.target()
    return None


def _likely_positions(standard: Standard, fit: Fit, target: SamplerTarget, rng: np.random.Generator) -> Array | None:
    """Positions of the target across the posterior: from the reference if possible, or else around the draws."""
    reference = standard.reference
    pairing = standard.pairing
    if reference and reference.source == "model":
        if {variable.name for variable in reference.variables} >= set(target.free_names):
            return target.unconstrain(reference.resample(_GRADIENT_POINTS, rng))
    elif reference and pairing and not pairing.is_reparameterised:
        return pairing.positions(reference.resample(_GRADIENT_POINTS, rng))
    if fit.run:
        drawn = fit.run.positions.reshape(-1, target.dim)
    elif fit.positions is not None:
        drawn = fit.positions.T
    else:
        return None
    return around(target, rng.permutation(drawn)[:_GRADIENT_POINTS])


def _predictive(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Forward draws are tested with the parameters', under one correction. This says why, if there were none."""
    assert standard.pairing and fit.run
    if fit.run.predicted:
        return CheckResults()
    return _PREDICTIVE.skipped(standard.pairing.why_no_prediction)


def _mode(standard: Standard, fit: Fit, earlier: CheckResults, rng: np.random.Generator) -> CheckResults:
    """Is the model's mode where the reference has it?"""
    assert standard.pairing and fit.run and earlier.examined
    if not earlier.examined.scores:
        return CheckResults()
    check, mode = check_map(standard.pairing, fit.run.positions, earlier.density_agrees)
    return CheckResults([check], mode=mode)


def _always(standard: Standard) -> bool:
    return True


def _has_model(standard: Standard) -> bool:
    return standard.model is not None


def _lacks_reference(standard: Standard) -> bool:
    return standard.reference is None


class DrawCheck(NamedTuple):
    label: Label
    needs: tuple[Need, ...]
    # It is also given the results of the checks before it.
    measure: Callable[[Standard, Fit, CheckResults, np.random.Generator], CheckResults]
    # Where this is false, the check has no bearing on the case, and leaves no row.
    applies: Callable[[Standard], bool] = _always


_PREDICTIVE = Label("predictive", "y", "draws")

DRAW_CHECKS = (
    DrawCheck(Label("distribution", "parameters", "draws"), (REFERENCE,), _against_reference),
    DrawCheck(Label("diagnostic", "chains", "least ESS"), (), _diagnostics, _lacks_reference),
    DrawCheck(Label("invariance", "parameters", "invariance"), (), _against_density, _has_model),
    DrawCheck(Label("diagnostic", "Deterministics", "derived"), (), _derived, _has_model),
    DrawCheck(Label("density", "model", "audit"), (SIMULATOR,), _audit, _has_model),
    DrawCheck(Label("density", "draws", OWN_DENSITY), (), _recorded_density),
    DrawCheck(Label("density", "gradient", "finite differences"), (), _gradient),
    DrawCheck(_PREDICTIVE, (REFERENCE, TARGET, OWN_RUN), _predictive),
    DrawCheck(Label("map", "joint mode", "MAP"), (REFERENCE, TARGET, OWN_RUN), _mode),
)
