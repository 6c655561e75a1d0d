"""The rules for one run's draws, in the order in which they apply."""

import math

from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.limits import COARSEST, Resolutions
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import WORST_R_HAT, Blame, Verdict
from conjcheck.validation.results.wording import plural, rounded_up, sentence

_ENOUGH_ESS = 800
_MOST_GROWTH = 1e9
# Chains with this R-hat after this many draws may be slow, or may never meet.
_APART, _LONG = 1.4, 1000


def _reached(evidence: Evidence) -> Resolutions:
    return Resolutions(evidence.value("resolution") or math.inf, evidence.value("sd resolution") or math.inf)


def finest(evidence: Evidence) -> Resolutions:
    """What the reference's own error would leave, however many the draws."""
    return Resolutions(evidence.value("reference resolution") or 0.0, evidence.value("reference sd resolution") or 0.0)


def shortfall(evidence: Evidence, wanted: Resolutions) -> float:
    """The factor by which the draws must grow. Infinite if the reference is too coarse for any number to do."""
    triples = zip(_reached(evidence), wanted, finest(evidence), strict=True)
    return max(
        (found**2 - floor**2) / (aim**2 - floor**2) if aim > floor else math.inf for found, aim, floor in triples
    )


def _more(evidence: Evidence, least_factor: float, wanted: Resolutions = COARSEST) -> int:
    if evidence.failed("least ESS"):
        # The resolutions of so few draws say little about those of more.
        factor = _ENOUGH_ESS / max(evidence.value("least ESS") or 1, 1)
    elif "resolution" not in evidence.diagnostics:
        factor = 1
    else:
        factor = 1.3 * min(shortfall(evidence, wanted), _MOST_GROWTH)
    return round(rounded_up((evidence.value("length") or 1) * max(factor, least_factor)))


def _errors(resolutions: Resolutions) -> str:
    mean, sd = map(rounded_up, resolutions)
    return f"a mean off by {mean:.2g} sd or an sd off by {100 * sd:.3g}%"


def _is_plain(check: Check) -> bool:
    """A mean or a spread that is off in the parameter's own units too, and in the same direction."""
    size = (check.value or 0) * math.copysign(1, check.z or 0)
    return check.kind == "moment" and size > 2 * (check.value_error or 0)


def _finding(evidence: Evidence, quantity: str | None = None) -> str:
    """The simplest fault that explains the checks: a shift or a wrong spread, if one nearly does."""
    tests = [check for check in evidence.tests if check.detail and quantity in (None, check.quantity)]
    if not tests:
        return f"{quantity} lies far out in its tails"
    failing = [check for check in tests if check.outcome == tests[0].outcome]
    if all(check.kind == "invariance" for check in failing):
        failing += [check for check in evidence.tests if check.outcome == Verdict.DISAGREE]
    # A reference gives an error in the parameter's own terms.
    failing = [check for check in failing if check.kind != "invariance"] or failing
    # One wild draw says nothing of the rest, and a parameter explains itself better than a prediction does.
    ranked = [c for c in failing if c.kind != "predictive" and c.statistic != "most extreme draw"] or failing
    # A shift or a wrong spread explains a stretch that no draw reaches, however sure that test is.
    strongest = max((abs(check.z or 0) for check in ranked if check.statistic != "range"), default=0.0)
    # Parameters are checked before the pivots that are made of them.
    is_ranked = set(map(id, ranked))
    plain = [check for check in evidence.checks if id(check) in is_ranked and _is_plain(check)]
    if leading := next((check for check in plain if abs(check.z or 0) > strongest / 2), None):
        return ", and ".join(str(check.detail) for check in plain if check.quantity == leading.quantity)
    return str(next((check for check in ranked if check.kind != "moment"), ranked[0]).detail)


def _divergences(evidence: Evidence) -> str | None:
    count = evidence.value("divergences")
    return f"the sampler had {plural(count, 'divergence')}" if count else None


def _unsure(evidence: Evidence, *clauses: str | None, is_clean: bool = False) -> Decision:
    return Decision(Verdict.INCONCLUSIVE, sentence(*clauses, _divergences(evidence)), None, is_clean)


def _short(
    evidence: Evidence, policy: Policy, doubt: str, draws: int, advice: str, *, is_clean: bool = False
) -> Decision:
    """`advice` has a place for the number of draws."""
    more = advice.format(f"about {draws:,} draws per chain") if policy.draws_help else None
    return _unsure(evidence, doubt, more, is_clean=is_clean)._replace(draws=draws)


def _blame(evidence: Evidence, policy: Policy) -> tuple[Blame | None, str | None]:
    shapes = [check for check in evidence.of_kind("density") if check.quantity == "shape"]
    if not shapes or policy.same_density:
        return "sampler", None
    if any(check.outcome == "skipped" for check in shapes):
        return None, "with no density check, the model or the sampler may be at fault"
    if {check.kind for check in evidence.checks if check.outcome == Verdict.DISAGREE} == {"predictive"}:
        return "model", "the parameters match, so the model's forward draws are wrong"
    return "sampler", "the model's density is right, so the sampler failed"


def _wrong(evidence: Evidence, policy: Policy, finding: str) -> Decision:
    blame, why = _blame(evidence, policy)
    stuck = check.detail if (check := evidence.failed("independence")) else None
    return Decision(Verdict.DISAGREE, sentence(finding, stuck, _divergences(evidence), why), blame, finding=finding)


def _unfit(evidence: Evidence, policy: Policy) -> Decision | None:
    """For draws on which no test can be trusted."""
    if check := evidence.failed("support") or evidence.failed("derived"):
        return _wrong(evidence, policy, f"the draws of {check.quantity} cannot be right: {check.detail}")
    if check := evidence.failed("length"):
        too_short = f"chains of {plural(check.value or 0, 'draw')} are too short to tell"
        return _short(evidence, policy, too_short, 1000, "{} would settle it")
    if check := evidence.failed("scores"):
        problem = "overflow, or are too close to an edge of the support to be judged"
        return _unsure(evidence, f"some draws of {check.quantity} {problem}")
    if evidence.failed("control"):
        problem = "so this posterior is past what floats resolve"
        return _unsure(evidence, f"independent {policy.basis} draws fail the same checks, {problem}")
    if check := evidence.failed("digits"):
        return _unsure(evidence, f"the draws cannot be judged: {check.detail}")
    return None


def _differing(evidence: Evidence, policy: Policy) -> Decision | None:
    """For draws that differ, or that may: doubt about mixing sets aside all but a gross error."""
    differ = f"the draws differ from the {policy.basis} answer"
    differ = "the draws do not follow the model's density" if policy.basis == "invariance" else differ
    if check := evidence.failed("gross error"):
        return _wrong(evidence, policy, f"{differ}: {_finding(evidence, check.quantity)}")
    if check := evidence.failed("missed mode") or evidence.failed("missed region") or evidence.failed("missed tail"):
        return _wrong(evidence, policy, f"the draws miss part of the posterior: {check.detail}")
    if evidence.failed("balance"):
        return _wrong(evidence, policy, f"{differ}: {_finding(evidence)}")
    for check in evidence.of_kind("evidence"):
        if check.outcome == Verdict.DISAGREE:
            return _wrong(evidence, policy, str(check.detail))
    if check := evidence.failed("independence") or evidence.failed("Pareto k"):
        return _unsure(evidence, f"the draws cannot be judged: {check.detail}")
    r_hat, worst = evidence.diagnostics.get("R-hat"), evidence.tests[0].outcome if evidence.tests else None
    mixing = f"the least ESS is {evidence.value('least ESS'):,.0f}"
    mixing = f"R-hat is {r_hat.value or math.inf:.3f} for {r_hat.quantity}, and {mixing}" if r_hat else mixing
    if evidence.failed("least ESS") or (r_hat and (r_hat.value or math.inf) > WORST_R_HAT):
        doubt = "the chains have not mixed or are too short" if r_hat else "the draws are too few"
        remedy = "it would take {}, or more"
        if r_hat and (r_hat.value or math.inf) > _APART and (evidence.value("length") or 0) >= _LONG:
            remedy += "; if they stay apart, as in separate modes or along a ridge, more draws may not mend that"
        doubt = f"{doubt} ({mixing})"
        if policy.may_be_independent:
            doubt += "; if these weighted draws are independent, as in nested sampling, state their kind"
        return _short(evidence, policy, doubt, _more(evidence, 2), remedy)
    if worst == Verdict.DISAGREE:
        return _wrong(evidence, policy, f"{differ}: {_finding(evidence)}")
    if evidence.failed("R-hat"):
        return _short(evidence, policy, f"the chains mix too slowly ({mixing})", _more(evidence, 4), "{} may settle it")
    if worst == Verdict.INCONCLUSIVE:
        borderline = f"the result is borderline: {_finding(evidence)}"
        return _short(evidence, policy, borderline, _more(evidence, 4), "{} would settle it")
    return None


def _too_far_off(evidence: Evidence, policy: Policy) -> str | None:
    """A realised error that is not small, as a clause."""
    findings = {
        "mean error": "the mean of {} is off by over {:g} sd",
        "sd error": "the sd of {} is off by over {:.0%}",
        "coverage": "the 95% interval of {} holds under {:.0%}",
    }
    for statistic, finding in findings.items():
        if (failed := evidence.failed(statistic)) and (check := policy.held_to(failed)).outcome == Verdict.INCONCLUSIVE:
            return finding.format(check.quantity, check.tolerance)
    return None


def of_draws(evidence: Evidence, policy: Policy) -> Decision:
    if decision := _unfit(evidence, policy) or _differing(evidence, policy):
        return decision
    for check in evidence.of_kind("density", "map"):
        if check.outcome == Verdict.INCONCLUSIVE:
            return _unsure(evidence, f"the draws match, but {check.detail}")
    if policy.basis == "invariance":
        passed = "their diagnostics" + ", the invariance checks and the search for other modes" * bool(evidence.tests)
        return _unsure(
            evidence, f"the draws pass {passed}, but only a reference could show that they agree", is_clean=True
        )
    reached, wanted = _reached(evidence), policy.wanted
    if any(found > aim for found, aim in zip(reached, wanted, strict=True)):
        aims = f"{wanted.resolution:g} sd and {100 * wanted.sd_resolution:g}%"
        short = f"no difference was found, but only {_errors(reached)} would have been caught, and agree needs {aims}"
        if shortfall(evidence, wanted) == math.inf:
            times = rounded_up(2 * max(floor / aim for floor, aim in zip(finest(evidence), wanted, strict=True)))
            coarse = f"the {policy.basis} answer is too coarse for any number of draws to settle it"
            return _unsure(evidence, short, coarse, f"solve with a tolerance {times:.2g} times smaller", is_clean=True)
        is_demanding = any(aim < usual for aim, usual in zip(wanted, COARSEST, strict=True))
        short += "; the budget of draws is spent" * (policy.own_run and is_demanding)
        return _short(evidence, policy, short, _more(evidence, 1.2, wanted), "{} would settle it", is_clean=True)
    if error := _too_far_off(evidence, policy):
        doubt = f"no test rules out chance, but {error}"
        return _short(evidence, policy, doubt, _more(evidence, 4), "{} would settle it")
    matched = f"the draws match the {policy.basis} posterior" + (" of this model" if policy.same_density else "")
    if policy.is_loose:
        matched += f" at the looser resolutions asked for, {wanted.resolution:g} sd and {100 * wanted.sd_resolution:g}%"
    estimated = any(check.outcome == Verdict.AGREE for check in evidence.of_kind("evidence"))
    reason = sentence(
        f"{matched}, and {_errors(reached)} would have been caught",
        "the log evidence matches within its stated error" if estimated else None,
        _divergences(evidence),
    )
    return Decision(Verdict.AGREE, reason, None, True)
