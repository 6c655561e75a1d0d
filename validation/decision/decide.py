"""The one place where a verdict is given."""

from collections.abc import Sequence

from conjcheck.analytic.core.phrases import sentence
from conjcheck.validation.decision.calibration import of_calibration
from conjcheck.validation.decision.draws import of_draws
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict


def decide(checks: Sequence[Check], policy: Policy) -> Decision:
    evidence = Evidence(checks)
    if "simulations" in evidence.diagnostics:
        return of_calibration(evidence, policy)
    # A wrong density needs no draws to show it, and explains whatever they do.
    for check in evidence.of_kind("density"):
        if check.outcome == Verdict.DISAGREE:
            return Decision(Verdict.DISAGREE, sentence(check.detail), "model", cause=check.detail)
    if stopped := evidence.failed("completion"):
        cause = f"the case could not be completed: {stopped.detail}"
        return Decision(Verdict.INCONCLUSIVE, sentence(cause), cause=cause)
    return of_draws(evidence, policy)


def upheld(checks: Sequence[Check], decision: Decision) -> list[Check]:
    """The checks as they are recorded: a difference that the decision does not uphold is only in doubt."""
    if decision.verdict is not Verdict.INCONCLUSIVE:
        return list(checks)
    in_doubt = {"outcome": Verdict.INCONCLUSIVE}
    return [check.model_copy(update=in_doubt) if check.outcome == Verdict.DISAGREE else check for check in checks]
