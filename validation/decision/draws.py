"""The rules for one run's draws, in the order in which they apply."""

from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.results.records import Check
from conjcheck.validation.results.verdicts import COARSEST_RESOLUTION, WORST_R_HAT, Blame, Verdict
from conjcheck.validation.wording import plural, sentence


def _more(evidence: Evidence, least_factor: float) -> str:
    needed = 1.3 * ((evidence.value("resolution") or 0) / COARSEST_RESOLUTION) ** 2
    draws = (evidence.value("length") or 0) * max(needed, least_factor)
    return f"about {float(f'{draws:.2g}'):,.0f} draws in each chain"


def _difference(check: Check) -> str:
    subject = f"the {check.statistic}" + ("" if check.quantity == "joint distribution" else f" of {check.quantity}")
    return f"{subject} (z = {check.z:+.1f})"


def _divergences(evidence: Evidence) -> str | None:
    count = evidence.value("divergences")
    return f"the sampler had {plural(count, 'divergence')}" if count else None


def _unsure(evidence: Evidence, *clauses: str, is_clean: bool = False) -> Decision:
    return Decision(Verdict.INCONCLUSIVE, sentence(*clauses, _divergences(evidence)), None, is_clean)


def _blame(evidence: Evidence, policy: Policy) -> tuple[Blame | None, str | None]:
    density = evidence.of_kind("density")
    if not density or policy.same_density:
        return "sampler", None
    if all(check.outcome == "skipped" for check in density):
        return None, "with no density check, the model or the sampler may be at fault"
    if {check.kind for check in evidence.checks if check.outcome == Verdict.DISAGREE} == {"predictive"}:
        return "model", "the parameters match, so the model's forward draws are wrong"
    return "sampler", "the model's density is right, so the sampler failed"


def _wrong(evidence: Evidence, policy: Policy, finding: str) -> Decision:
    blame, why = _blame(evidence, policy)
    return Decision(Verdict.DISAGREE, sentence(finding, _divergences(evidence), why), blame, finding=finding)


def of_draws(evidence: Evidence, policy: Policy) -> Decision:
    if check := evidence.failed("support"):
        return _wrong(evidence, policy, f"the draws of {check.quantity} cannot be right: {check.detail}")
    if check := evidence.failed("length"):
        return _unsure(evidence, f"chains of {check.value:.0f} draws are too short to tell")
    if check := evidence.failed("scores"):
        problem = "overflow, or are too close to an edge of the support to be judged"
        return _unsure(evidence, f"some draws of {check.quantity} {problem}")
    if evidence.failed("control"):
        problem = "so this posterior is past what floats resolve"
        return _unsure(evidence, f"independent exact draws fail the same checks, {problem}")
    if check := evidence.failed("independence"):
        return _unsure(evidence, f"the draws cannot be judged: {check.detail}")

    r_hat, worst = evidence.diagnostics["R-hat"], evidence.tests[0]
    mixing = (
        f"R-hat is {r_hat.value or 0:.3f} for {r_hat.quantity}, and the least ESS is {evidence.value('least ESS'):,.0f}"
    )
    if (r_hat.value or 9) > WORST_R_HAT or evidence.failed("least ESS"):
        return _unsure(
            evidence,
            f"the chains have not mixed or are too short ({mixing})",
            f"it would take {_more(evidence, 4)}, or more",
        )
    if worst.outcome == Verdict.DISAGREE:
        return _wrong(evidence, policy, f"the draws differ from the exact answer in {_difference(worst)}")
    if evidence.failed("R-hat"):
        return _unsure(evidence, f"the chains mix too slowly ({mixing})", f"{_more(evidence, 4)} may settle it")
    if worst.outcome == Verdict.INCONCLUSIVE:
        return _unsure(
            evidence, f"the result is borderline in {_difference(worst)}", f"{_more(evidence, 3)} would settle it"
        )
    resolution = evidence.value("resolution") or 0
    if evidence.failed("resolution"):
        short = f"the chains are too short to see a shift under {resolution:.2f} sd"
        return _unsure(evidence, short, f"{_more(evidence, 1)} would settle it", is_clean=True)
    for check in evidence.of_kind("density", "map"):
        if check.outcome == Verdict.INCONCLUSIVE:
            return _unsure(evidence, f"the draws match, but {check.detail}")
    if policy.resolution and resolution > policy.resolution:
        shortfall = "the budget of draws is spent" if policy.own_run else "halving it takes four times the draws"
        return _unsure(
            evidence,
            f"the draws resolve {resolution:.2g} sd, not the {policy.resolution:g} asked for: {shortfall}",
            is_clean=True,
        )
    reason = f"the draws match the exact posterior, and a mean off by {resolution:.2g} sd would have been caught"
    return Decision(Verdict.AGREE, sentence(reason), None, True)
