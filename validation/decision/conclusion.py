"""A decision, with all that is said beside it: how far off the draws are, and what to do next."""

from collections.abc import Sequence
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import first_line, sentence
from conjcheck.analytic.reference import Reference
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.remedies import Signs, accuracy_text, is_close, is_sound, remedy_for
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check, Mcmc, Remedy
from conjcheck.validation.results.verdicts import Blame, Verdict


class Conclusion(NamedTuple):
    """Each field is one of the record's."""

    verdict: Verdict
    blame: Blame | None
    reason: str
    checks: list[Check]
    resolution: float | None
    sd_resolution: float | None
    accuracy: str | None
    remedy: Remedy | None

    def write_into(self, record: CaseRecord) -> None:
        """Nothing else sets a record's verdict."""
        for name, value in self._asdict().items():
            setattr(record, name, value)


def policy_of(settings: Settings, reference: Reference, *, own_run: bool) -> Policy:
    return Policy(settings.resolution, settings.sd_resolution, own_run, reference.source == "model", reference.basis)


def conclude(
    checks: Sequence[Check],
    policy: Policy,
    mcmc: Mcmc | None = None,
    signs: Signs | None = None,
    reference_ess: float | None = None,
) -> Conclusion:
    """`mcmc` summarises any draws that were judged. `reference_ess` is that of a weighted reference's worst mean."""
    signs = signs or Signs()
    decision = decide(checks, policy)
    remedy = None
    accuracy = None
    if mcmc:
        evidence = Evidence(checks)
        signs = signs._replace(draws=mcmc.chains * mcmc.draws)
        remedy = remedy_for(evidence, decision, policy, signs, is_close(mcmc.parameters))
        if remedy and remedy.draws is None:
            # The reason must not ask for more draws either.
            decision = decide(checks, policy._replace(draws_help=False))
        accuracy = _accuracy(mcmc, decision, policy, evidence, reference_ess)

    reason = decision.reason
    if signs.improper:
        reason = f"{sentence(signs.improper)} {reason}"
    held = [policy.held_to(check) for check in checks]
    evidence = Evidence(held)
    return Conclusion(
        verdict=decision.verdict,
        blame=decision.blame,
        reason=reason,
        checks=upheld(held, decision),
        resolution=evidence.value("resolution"),
        sd_resolution=evidence.value("sd resolution"),
        accuracy=accuracy,
        remedy=remedy,
    )


def _accuracy(
    mcmc: Mcmc, decision: Decision, policy: Policy, evidence: Evidence, reference_ess: float | None
) -> str | None:
    """How far the draws' numbers are from the truth, or why that is not known."""
    if policy.basis == "invariance":
        if decision.verdict is Verdict.DISAGREE:
            finding = "A fault was found"
        elif decision.verdict is Verdict.INCONCLUSIVE and not is_sound(evidence, mcmc.chains * mcmc.draws):
            finding = "The draws are in doubt"
        else:
            finding = "No fault was found"
        return sentence(f"{finding}, but the true errors are not known, as {policy.no_reference}")
    if decision.blame == "model" and policy.same_density:
        return "The model is at fault, so its posterior is no truth to measure errors from."
    return accuracy_text(mcmc.parameters, evidence, reference_ess)


def conclude_failed(problem: str, checks: Sequence[Check] = ()) -> Conclusion:
    """For a case that could not be completed. Any `checks` that did run may still show a fault in the model."""
    return conclude([Check.diagnostic("case", "completion", False, detail=problem), *checks], Policy())


def describe_error(error: BaseException) -> str:
    """Its first line; and its type, unless it was worded for the user."""
    if isinstance(error, InputError):
        return first_line(error)
    return f"{type(error).__name__}: {first_line(error)}"
