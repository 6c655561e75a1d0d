"""Decides whether a fit's numbers can be used. The verdict is a test of the sampler, which is another question.

Draws may be too few for `agree` and still have small errors; and they may agree with a model that is itself in doubt.
"""

from collections.abc import Mapping
from typing import NamedTuple

from conjcheck.analytic.core.phrases import listed
from conjcheck.validation.decision.draws import first_large_error
from conjcheck.validation.decision.findings import notable_missed_mass
from conjcheck.validation.decision.signs import Signs
from conjcheck.validation.decision.terms import APART_R_HAT, Decision, Evidence, Policy
from conjcheck.validation.results.closeness import is_close
from conjcheck.validation.results.records.draws import Sampled
from conjcheck.validation.results.verdicts import JOINT_DISTRIBUTION, Verdict, are_many_divergences
from conjcheck.validation.results.wording import MOST_NAMED, plural

# The worst of many entries may have this R-hat by chance, so it is excused if the least ESS is at least the next.
_CHANCE_R_HAT = 1.02
_AMPLE_ESS = 400


class Usability(NamedTuple):
    is_usable: bool
    # As a clause.
    cause: str | None


def usability(
    parameters: Mapping[str, Sampled], evidence: Evidence, decision: Decision, policy: Policy, signs: Signs
) -> Usability:
    if signs.improper:
        return Usability(False, "the posterior is improper")
    if decision.verdict is Verdict.DISAGREE:
        # A wrong dependence is harder to picture than a wrong interval.
        is_joint = bool(evidence.tests) and evidence.tests[0].quantity == JOINT_DISTRIBUTION
        is_plain = decision.blame == "model" or notable_missed_mass(evidence) is not None
        plainer = first_large_error(evidence) if is_joint and not is_plain else None
        return Usability(False, plainer or decision.cause)
    if signs.unnormalised:
        return Usability(False, f"the density of {signs.unnormalised} is not normalised")
    if evidence.failed("completion"):
        return Usability(False, decision.cause)
    if policy.basis == "invariance":
        return _without_reference(evidence, decision, signs)
    return _by_realised_errors(parameters, evidence, decision, signs)


def _by_realised_errors(
    parameters: Mapping[str, Sampled], evidence: Evidence, decision: Decision, signs: Signs
) -> Usability:
    if _may_be_close_by_luck(evidence):
        return Usability(False, decision.cause)
    if not is_close(parameters):
        return Usability(False, first_large_error(evidence) or decision.cause)
    cause = f"its errors are small{heavy_tail_exception(evidence)}"
    if signs.lacking:
        cause += f", as far as they were seen, for the draws lack {listed(signs.lacking, MOST_NAMED)}"
    return Usability(True, cause)


def _without_reference(evidence: Evidence, decision: Decision, signs: Signs) -> Usability:
    """R-hat and the ESS can be perfect for draws of another model, so they are never enough."""
    if not is_sound(evidence):
        return Usability(False, decision.cause)
    if has_many_divergences(evidence, signs.draws):
        divergences = plural(evidence.value("divergences") or 0, "divergence")
        return Usability(False, f"the sampler had {divergences}, so it may have missed part of the posterior")
    if not evidence.tests:
        return Usability(False, "its diagnostics pass, but it has not been held to the model's density")
    return Usability(True, "its draws follow the model's density, and nothing is suspect")


def is_sound(evidence: Evidence) -> bool:
    """Whether every check of draws that have no reference has passed, but for an R-hat that chance explains."""
    failed = {statistic for statistic in evidence.diagnostics if evidence.failed(statistic)}
    if (evidence.value("R-hat") or 0) <= _CHANCE_R_HAT and (evidence.value("least ESS") or 0) >= _AMPLE_ESS:
        failed.discard("R-hat")
    return not failed and all(check.outcome == Verdict.AGREE for check in evidence.tests)


def _may_be_close_by_luck(evidence: Evidence) -> bool:
    """Whether small realised errors would prove nothing.

    Chains that do not move, or do not meet, are close only by luck. And a test may fault what those errors do not
    measure, such as the dependence between entries.
    """
    if any(check.outcome == Verdict.DISAGREE for check in evidence.tests):
        return True
    return evidence.failed("independence") is not None or chains_are_apart(evidence)


def heavy_tail_exception(evidence: Evidence) -> str:
    heavy_tails = evidence.diagnostics.get("heavy tails")
    return f", but for the sd of {heavy_tails.quantity}" if heavy_tails else ""


def has_many_divergences(evidence: Evidence, draws: int) -> bool:
    return are_many_divergences(evidence.value("divergences"), draws)


def chains_are_apart(evidence: Evidence) -> bool:
    return (evidence.value("R-hat") or 0) > APART_R_HAT
