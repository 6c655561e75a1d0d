"""The rules for a calibration."""

from conjcheck.validation.decision.terms import Decision, Evidence
from conjcheck.validation.results.verdicts import Blame, Verdict
from conjcheck.validation.results.wording import plural, sentence


def of_calibration(evidence: Evidence) -> Decision:
    judged = evidence.diagnostics["simulations"]
    total = (judged.value or 0) + (evidence.value("failures") or 0)
    out_of = f"of {plural(total, 'simulation')}"
    wrong_twin = any(check.outcome == Verdict.DISAGREE for check in evidence.of_kind("density"))
    blame: Blame = "model" if wrong_twin else "sampler"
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
    if worst.outcome == Verdict.INCONCLUSIVE or evidence.failed("resolution"):
        reason = f"The result is borderline or too coarse; about {3 * total:,.0f} simulations would settle it."
        return Decision(Verdict.INCONCLUSIVE, reason)
    return Decision(
        Verdict.AGREE,
        f"Over {plural(judged.value or 0, 'simulation')} the ranks are uniform and the draws match their exact "
        f"posteriors; a mean off by {evidence.value('resolution'):.2g} sd would have been caught.",
        is_clean=True,
    )
