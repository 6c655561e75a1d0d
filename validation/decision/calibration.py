"""The rules that give a calibration its verdict, in the order in which they apply."""

from conjcheck.analytic.core.phrases import sentence
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.results.verdicts import Blame, Verdict
from conjcheck.validation.results.wording import plural, rounded_up

# An unsettled calibration is told to run at least so many times its simulations.
_LEAST_GROWTH = 3
# The simulations that a resolution calls for are raised by this factor, to be safe.
_MARGIN = 1.1


def of_calibration(evidence: Evidence, policy: Policy) -> Decision:
    finished = evidence.diagnostics["simulations"]
    total = (finished.value or 0) + (evidence.value("failures") or 0)
    out_of = f"of {plural(total, 'simulation')}"
    model_faults = evidence.faults("density")
    blame: Blame = "model" if model_faults else "sampler"

    if model_faults and model_faults[0].statistic == "audit":
        return Decision(Verdict.DISAGREE, sentence("the ranks are not uniform", model_faults[0].detail), blame)
    if missed := evidence.failed("second runs"):
        finding = f"in {missed.value:.0f} {out_of} two runs missed the exact posterior"
        return Decision(Verdict.DISAGREE, sentence(finding, f"in the first, {missed.detail}"), blame)
    if failed := evidence.failed("failures"):
        finding = f"{failed.value:.0f} {out_of} could not be judged"
        return Decision(Verdict.INCONCLUSIVE, sentence(finding, f"in the first, {failed.detail}"))
    if evidence.failed("simulations"):
        return Decision(Verdict.INCONCLUSIVE, f"Too few simulations to tell: run at least {finished.tolerance:.0f}.")

    worst = evidence.tests[0]
    if worst.outcome == Verdict.DISAGREE:
        where = f"the {worst.statistic} of {worst.quantity} (adjusted p = {worst.adjusted_p:.1g})"
        return Decision(Verdict.DISAGREE, f"The sampler is not calibrated: see {where}.", blame)
    resolution = evidence.value("resolution")
    # A resolution shrinks as the root of the number of simulations.
    growth = ((resolution or 0) / policy.wanted.resolution) ** 2
    if worst.outcome == Verdict.INCONCLUSIVE or growth > 1:
        needed = rounded_up(total * max(_LEAST_GROWTH, _MARGIN * growth))
        reason = f"The result is borderline or too coarse; about {needed:,.0f} simulations would settle it."
        return Decision(Verdict.INCONCLUSIVE, reason)

    finding = f"Over {plural(finished.value or 0, 'simulation')} the ranks are uniform"
    has_exact_posteriors = all(check.outcome != "skipped" for check in evidence.of_kind("moment"))
    if has_exact_posteriors:
        finding += " and the draws match their exact posteriors"
    reason = f"{finding}; a mean off by {resolution:.2g} sd would have been caught."
    return Decision(Verdict.AGREE, reason, is_clean=True)
