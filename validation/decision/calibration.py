"""The rules for a calibration."""

from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.results.verdicts import Blame, Verdict
from conjcheck.validation.results.wording import plural, rounded_up, sentence


def of_calibration(evidence: Evidence, policy: Policy) -> Decision:
    judged = evidence.diagnostics["simulations"]
    total = (judged.value or 0) + (evidence.value("failures") or 0)
    out_of = f"of {plural(total, 'simulation')}"
    wrong = next((check for check in evidence.of_kind("density") if check.outcome == Verdict.DISAGREE), None)
    blame: Blame = "model" if wrong else "sampler"
    if wrong and wrong.statistic == "audit":
        return Decision(Verdict.DISAGREE, sentence("the ranks are not uniform", wrong.detail), blame)
    if missed := evidence.failed("second runs"):
        finding = f"in {missed.value:.0f} {out_of} two runs missed the exact posterior"
        return Decision(Verdict.DISAGREE, sentence(finding, f"in the first, {missed.detail}"), blame)
    if failed := evidence.failed("failures"):
        finding = f"{failed.value:.0f} {out_of} could not be judged"
        return Decision(Verdict.INCONCLUSIVE, sentence(finding, f"in the first, {failed.detail}"))
    if evidence.failed("simulations"):
        return Decision(Verdict.INCONCLUSIVE, f"Too few simulations to tell: run at least {judged.tolerance:.0f}.")
    worst = evidence.tests[0]
    if worst.outcome == Verdict.DISAGREE:
        where = f"the {worst.statistic} of {worst.quantity} (adjusted p = {worst.adjusted_p:.1g})"
        return Decision(Verdict.DISAGREE, f"The sampler is not calibrated: see {where}.", blame)
    growth = ((evidence.value("resolution") or 0) / policy.wanted.resolution) ** 2
    if worst.outcome == Verdict.INCONCLUSIVE or growth > 1:
        needed = rounded_up(total * max(3, 1.1 * growth))
        reason = f"The result is borderline or too coarse; about {needed:,.0f} simulations would settle it."
        return Decision(Verdict.INCONCLUSIVE, reason)
    has_exact = not any(check.outcome == "skipped" for check in evidence.of_kind("moment"))
    return Decision(
        Verdict.AGREE,
        f"Over {plural(judged.value or 0, 'simulation')} the ranks are uniform"
        f"{' and the draws match their exact posteriors' * has_exact}; "
        f"a mean off by {evidence.value('resolution'):.2g} sd would have been caught.",
        is_clean=True,
    )
