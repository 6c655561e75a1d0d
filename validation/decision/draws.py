"""The rules that give one run's draws their verdict, in the order in which they apply.

Each group of rules returns a decision, or None to leave it to the next. Draws agree only if no rule objects.
"""

import math

from conjcheck.analytic.core.phrases import sentence
from conjcheck.validation.decision.findings import consequences, simplest_finding
from conjcheck.validation.decision.terms import APART_R_HAT, LONG_CHAIN, Decision, Evidence, Policy
from conjcheck.validation.limits import COARSEST, Resolutions
from conjcheck.validation.results.records.draws import OWN_DENSITY, Check
from conjcheck.validation.results.verdicts import WORST_R_HAT, Blame, Verdict
from conjcheck.validation.results.wording import plural, rounded_up

# A run whose ESS is too small to judge is told to aim for this one.
_ENOUGH_ESS = 800
# The draws that a resolution calls for are raised by this factor, to be safe.
_MARGIN = 1.3
# No run is told to grow by more than this factor.
_MOST_GROWTH = 1e9
# Chains that are too short to look at are told to take this many draws.
_USUAL_LENGTH = 1000
# By the statistic of its check.
_LARGE_ERRORS = {
    "mean error": "the mean of {name} is off by over {limit:g} sd",
    "sd error": "the sd of {name} is off by over {limit:.0%}",
    "coverage": "the 95% interval of {name} holds under {limit:.0%}",
}


def of_draws(evidence: Evidence, policy: Policy) -> Decision:
    for rules in (_untestable, _certain_fault, _doubt_or_difference, _unprovable, _too_coarse, _too_far_off):
        if decision := rules(evidence, policy):
            return decision
    return _agreement(evidence, policy)


def _untestable(evidence: Evidence, policy: Policy) -> Decision | None:
    """The rules for draws on which no test can be trusted."""
    if check := evidence.failed("support", "derived"):
        return _disagreement(evidence, policy, f"the draws of {check.quantity} cannot be right: {check.detail}")
    if check := evidence.failed("length"):
        too_short = f"chains of {plural(check.value or 0, 'draw')} are too short to tell"
        return _needs_more_draws(evidence, policy, too_short, _USUAL_LENGTH)
    if check := evidence.failed("scores"):
        problem = "overflow, or are too close to an edge of the support to be judged"
        return _inconclusive(evidence, f"some draws of {check.quantity} {problem}")
    if evidence.failed("control"):
        problem = "so this posterior is past what floats resolve"
        return _inconclusive(evidence, f"independent {policy.basis} draws fail the same checks, {problem}")
    if check := evidence.failed("digits"):
        return _inconclusive(evidence, f"the draws cannot be judged: {check.detail}")
    return None


def _certain_fault(evidence: Evidence, policy: Policy) -> Decision | None:
    """The rules for faults that stand however badly the chains have mixed."""
    if check := evidence.failed("gross error"):
        return _difference(evidence, policy, check.quantity)
    if check := evidence.failed("missed mode", "missed region", "missed tail"):
        decision = _disagreement(evidence, policy, f"the draws miss part of the posterior: {check.detail}")
        # Draws that are simply too narrow, or shifted, miss a tail too, and that is the lesser thing to say.
        has_failed_moment = any(test.outcome == Verdict.DISAGREE for test in evidence.of_kind("moment"))
        if check.statistic != "missed mode" and has_failed_moment:
            return decision._replace(cause=simplest_finding(evidence))
        return decision._replace(cause=check.detail)
    if evidence.failed("balance"):
        return _difference(evidence, policy)
    if faults := evidence.faults("evidence"):
        return _disagreement(evidence, policy, str(faults[0].detail))
    return None


def _doubt_or_difference(evidence: Evidence, policy: Policy) -> Decision | None:
    """The rules for the tests. Only serious doubt about their error bars sets a difference aside."""
    if check := evidence.failed("independence", "Pareto k"):
        return _inconclusive(evidence, f"the draws cannot be judged: {check.detail}")
    r_hat = _r_hat(evidence)
    if evidence.failed("least ESS") or (r_hat is not None and r_hat > WORST_R_HAT):
        return _unmixed(evidence, policy)
    worst_outcome = evidence.tests[0].outcome if evidence.tests else None
    if worst_outcome == Verdict.DISAGREE:
        return _difference(evidence, policy)
    if evidence.failed("R-hat"):
        doubt = f"the chains mix too slowly ({_mixing(evidence)})"
        return _needs_more_draws(evidence, policy, doubt, longer_run(evidence, 4), advice="{draws} may settle it")
    if worst_outcome == Verdict.INCONCLUSIVE:
        doubt = f"the result is borderline: {simplest_finding(evidence)}"
        return _needs_more_draws(evidence, policy, doubt, longer_run(evidence, 4))
    return None


def _unmixed(evidence: Evidence, policy: Policy) -> Decision:
    """The decision on draws whose ESS or R-hat is too poor for any error bar to hold."""
    r_hat = _r_hat(evidence)
    problem = "the draws are too few" if r_hat is None else "the chains have not mixed or are too short"
    doubt = f"{problem} ({_mixing(evidence)})"
    if policy.may_be_independent:
        doubt += "; if these weighted draws are independent, as in nested sampling, state their kind"
    advice = "it would take {draws}, or more"
    if r_hat is not None and r_hat > APART_R_HAT and (evidence.value("length") or 0) >= LONG_CHAIN:
        advice += "; if they stay apart, as in separate modes or along a ridge, more draws may not mend that"
    return _needs_more_draws(evidence, policy, doubt, longer_run(evidence, 2), advice=advice)


def _unprovable(evidence: Evidence, policy: Policy) -> Decision | None:
    """The rules for draws that pass, where the model is in doubt or there is no reference to agree with."""
    for check in evidence.of_kind("density", "map"):
        if check.outcome == Verdict.INCONCLUSIVE:
            return _inconclusive(evidence, f"the draws match, but {check.detail}")
    if policy.basis != "invariance":
        return None
    passed = "their diagnostics"
    if evidence.tests:
        passed += ", the invariance checks and the search for other modes"
    doubt = f"the draws pass {passed}, but only a reference could show that they agree"
    return _inconclusive(evidence, doubt, is_clean=True)


def _too_coarse(evidence: Evidence, policy: Policy) -> Decision | None:
    """The rule for tests that passed, but could have missed an error as large as the wanted resolutions."""
    reached = _reached(evidence)
    wanted = policy.wanted
    if not any(resolution > aim for resolution, aim in zip(reached, wanted, strict=True)):
        return None
    caught = f"only {caught_errors(reached)} would have been caught"
    finding = f"no test failed, but {caught}"
    if large_error := first_large_error(evidence):
        finding = f"{large_error}, which may be chance, as {caught}"
    doubt = f"{finding}, and agree needs {_aims(wanted)}"
    if shortfall(evidence, wanted) == math.inf:
        cause = f"the {policy.basis} answer is too coarse for any number of draws to settle it"
        advice = f"solve with a tolerance {refinement(evidence, wanted):.2g} times smaller"
        return _inconclusive(evidence, doubt, cause, advice, is_clean=True)
    if policy.own_run and policy.is_demanding:
        doubt += "; the budget of draws is spent"
    return _needs_more_draws(evidence, policy, doubt, longer_run(evidence, 1.2, wanted), is_clean=True)


def _too_far_off(evidence: Evidence, policy: Policy) -> Decision | None:
    """The rule for a realised error that is not small, though chance could explain it."""
    for statistic in _LARGE_ERRORS:
        failed = evidence.failed(statistic)
        if failed is None:
            continue
        check = policy.held_to(failed)
        if check.outcome == Verdict.INCONCLUSIVE:
            doubt = f"no test rules out chance, but {_large_error(check)}"
            return _needs_more_draws(evidence, policy, doubt, longer_run(evidence, 4))
    return None


def first_large_error(evidence: Evidence) -> str | None:
    """A clause on a realised error that is past its usual limit, if any is."""
    check = evidence.failed(*_LARGE_ERRORS)
    return _large_error(check) if check else None


def _large_error(check: Check) -> str:
    return _LARGE_ERRORS[check.statistic].format(name=check.quantity, limit=check.tolerance)


def _agreement(evidence: Evidence, policy: Policy) -> Decision:
    matched = f"the draws match the {policy.basis} posterior"
    if policy.same_density:
        matched += " of this model"
    if policy.is_loose:
        matched += f" at the looser resolutions asked for, {_aims(policy.wanted)}"
    clauses = [f"{matched}, and {caught_errors(_reached(evidence))} would have been caught"]
    if any(check.outcome == Verdict.AGREE for check in evidence.of_kind("evidence")):
        clauses.append("the log evidence matches within its stated error")
    return Decision(Verdict.AGREE, sentence(*clauses, _divergences(evidence)), is_clean=True)


def _disagreement(evidence: Evidence, policy: Policy, finding: str) -> Decision:
    blame, explanation = _blame(evidence, policy)
    dependence = evidence.failed("independence")
    reason = sentence(finding, dependence.detail if dependence else None, _divergences(evidence), explanation)
    return Decision(Verdict.DISAGREE, reason, blame, finding=finding, cause=finding)


def _blame(evidence: Evidence, policy: Policy) -> tuple[Blame | None, str | None]:
    """What is at fault for wrong draws, and a clause that says how that is known. No check has faulted the density."""
    if policy.made_elsewhere:
        own_density = next((check for check in evidence.checks if check.statistic == OWN_DENSITY), None)
        if own_density and own_density.outcome == Verdict.AGREE:
            return "sampler", "their own log density is the model's, so the sampler failed"
        if own_density and own_density.value:
            return None, "their own log density is not quite the model's, so they may be of another model"
        return None, None
    density_checks = [check for check in evidence.of_kind("density") if check.quantity == "shape"]
    if not density_checks or policy.same_density:
        return "sampler", None
    if any(check.outcome == "skipped" for check in density_checks):
        return None, "with no density check, the model or the sampler may be at fault"
    failed_kinds = {check.kind for check in evidence.checks if check.outcome == Verdict.DISAGREE}
    if failed_kinds == {"predictive"}:
        return "model", "the parameters match, so the model's forward draws are wrong"
    return "sampler", "the model's density is right, so the sampler failed"


def _inconclusive(evidence: Evidence, *clauses: str | None, is_clean: bool = False) -> Decision:
    reason = sentence(*clauses, _divergences(evidence))
    return Decision(Verdict.INCONCLUSIVE, reason, is_clean=is_clean, cause=clauses[0])


def _needs_more_draws(
    evidence: Evidence,
    policy: Policy,
    doubt: str,
    draws: int,
    *,
    advice: str = "{draws} would settle it",
    is_clean: bool = False,
) -> Decision:
    """An inconclusive decision that asks for so many `draws` in each chain, unless the policy says they cannot help."""
    clauses = [doubt]
    if policy.draws_help:
        clauses.append(advice.format(draws=f"about {draws:,} draws per chain"))
    return _inconclusive(evidence, *clauses, is_clean=is_clean)._replace(draws=draws)


def _reached(evidence: Evidence) -> Resolutions:
    """The resolutions of the tests that were made."""
    return Resolutions(evidence.value("resolution") or math.inf, evidence.value("sd resolution") or math.inf)


def finest(evidence: Evidence) -> Resolutions:
    """The resolutions that the reference's own error would leave, however many the draws."""
    return Resolutions(evidence.value("reference resolution") or 0.0, evidence.value("reference sd resolution") or 0.0)


def refinement(evidence: Evidence, wanted: Resolutions) -> float:
    """The factor by which the reference's error must fall, to take only half of each wanted resolution."""
    return rounded_up(2 * max(floor / aim for floor, aim in zip(finest(evidence), wanted, strict=True)))


def shortfall(evidence: Evidence, wanted: Resolutions) -> float:
    """The factor by which the draws must grow. Infinite if the reference is too coarse for any number to do."""
    factors = []
    for reached, aim, floor in zip(_reached(evidence), wanted, finest(evidence), strict=True):
        # A squared resolution is the reference's part, plus one that is inversely proportional to the draws.
        factors.append((reached**2 - floor**2) / (aim**2 - floor**2) if aim > floor else math.inf)
    return max(factors)


def longer_run(evidence: Evidence, least_factor: float, wanted: Resolutions = COARSEST) -> int:
    """The draws per chain to ask for, which are at least `least_factor` times those that were made."""
    if evidence.failed("least ESS"):
        # The resolutions of so few draws say little about those of more.
        factor = _ENOUGH_ESS / max(evidence.value("least ESS") or 1, 1)
    elif "resolution" not in evidence.diagnostics:
        factor = 1
    else:
        factor = _MARGIN * min(shortfall(evidence, wanted), _MOST_GROWTH)
    length = evidence.value("length") or 1
    return round(rounded_up(length * max(factor, least_factor)))


def _r_hat(evidence: Evidence) -> float | None:
    """The worst R-hat. It is infinite if it is undefined, and None if the draws are not in chains."""
    if "R-hat" not in evidence.diagnostics:
        return None
    return evidence.value("R-hat") or math.inf


def _mixing(evidence: Evidence) -> str:
    slowest = evidence.diagnostics["least ESS"]
    least_ess = f"the tests of {slowest.quantity} rest on an ESS of {slowest.value:,.0f}"
    r_hat = _r_hat(evidence)
    if r_hat is None:
        return least_ess
    return f"R-hat is {r_hat:.3f} for {evidence.diagnostics['R-hat'].quantity}, and {least_ess}"


def _difference(evidence: Evidence, policy: Policy, quantity: str | None = None) -> Decision:
    """The decision on draws that fail a test: of this `quantity`, if one is named."""
    cause = simplest_finding(evidence, quantity)
    if policy.basis == "invariance":
        return _disagreement(evidence, policy, f"the draws do not follow the model's density: {cause}")
    finding = f"the draws differ from the {policy.basis} answer: {cause}"
    if errors := consequences(evidence):
        finding += f", so {errors}"
    return _disagreement(evidence, policy, finding)._replace(cause=cause)


def caught_errors(resolutions: Resolutions) -> str:
    """A phrase for the smallest errors that the tests would have caught."""
    mean, sd = map(rounded_up, resolutions)
    return f"a mean off by {mean:.2g} sd or an sd off by {100 * sd:.3g}%"


def _aims(wanted: Resolutions) -> str:
    return f"{wanted.resolution:g} sd and {100 * wanted.sd_resolution:g}%"


def _divergences(evidence: Evidence) -> str | None:
    count = evidence.value("divergences")
    return f"the sampler had {plural(count, 'divergence')}" if count else None
