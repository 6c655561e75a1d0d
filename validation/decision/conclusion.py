"""A decision, with all that is said beside it: whether to use the draws, how far off they are, and what to do next."""

from collections.abc import Sequence
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import first_line, listed, sentence
from conjcheck.analytic.reference import Reference
from conjcheck.validation.decision.accuracy import accuracy_line
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.remedies import remedy_for
from conjcheck.validation.decision.signs import Signs
from conjcheck.validation.decision.terms import Evidence, Policy
from conjcheck.validation.decision.usability import usability
from conjcheck.validation.options import Settings
from conjcheck.validation.results.headline import headline
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check, Mcmc, Remedy
from conjcheck.validation.results.verdicts import Blame, Verdict
from conjcheck.validation.results.wording import MOST_NAMED


class Conclusion(NamedTuple):
    """Each field is one of the record's."""

    verdict: Verdict
    blame: Blame | None
    reason: str
    checks: list[Check]
    resolution: float | None
    sd_resolution: float | None
    usable: bool | None
    headline: str | None
    accuracy: str | None
    remedy: Remedy | None

    def write_into(self, record: CaseRecord) -> None:
        """Nothing else sets a record's verdict."""
        for name, value in self._asdict().items():
            setattr(record, name, value)


def policy_of(settings: Settings, reference: Reference, *, own_run: bool) -> Policy:
    same_density = reference.source == "model"
    return Policy(
        settings.resolution, settings.sd_resolution, own_run, same_density=same_density, basis=reference.basis
    )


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
    usable = None
    opening = None
    remedy = None
    accuracy = None
    if mcmc:
        evidence = Evidence(checks)
        signs = signs._replace(draws=mcmc.chains * mcmc.draws)
        usable, cause = usability(mcmc.parameters, evidence, decision, policy, signs)
        opening = headline(usable, Verdict.DISAGREE if signs.improper else decision.verdict, cause, policy.basis)
        remedy = remedy_for(evidence, decision, policy, signs, usable)
        if remedy.draws is None:
            # The reason must not ask for more draws either.
            decision = decide(checks, policy._replace(draws_help=False))
        accuracy = accuracy_line(mcmc.parameters, evidence, decision, policy, reference_ess)
        if usable and signs.unjudged and not signs.lacking:
            accuracy += f" The check left out {listed(signs.unjudged, MOST_NAMED)}."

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
        usable=usable,
        headline=opening,
        accuracy=accuracy,
        remedy=remedy,
    )


def conclude_failed(problem: str, checks: Sequence[Check] = ()) -> Conclusion:
    """For a case that could not be completed. Any `checks` that did run may still show a fault in the model."""
    return conclude([Check.diagnostic("case", "completion", False, detail=problem), *checks], Policy())


def describe_error(error: BaseException) -> str:
    """Its first line; and its type, unless it was worded for the user."""
    if isinstance(error, InputError):
        return first_line(error)
    return f"{type(error).__name__}: {first_line(error)}"
