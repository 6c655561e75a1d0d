"""Writes a decision into its record. Nothing else sets a verdict."""

from collections.abc import Sequence

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.reference import Reference
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.remedies import Signs, accuracy_text, is_close, is_sound, remedy_for
from conjcheck.validation.decision.terms import Decision, Evidence, Policy
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.draws import Check, Mcmc
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import sentence


def policy_of(settings: Settings, reference: Reference, *, own_run: bool) -> Policy:
    return Policy(settings.resolution, settings.sd_resolution, own_run, reference.source == "model", reference.basis)


def _lead(record: CaseRecord, mcmc: Mcmc, decision: Decision, policy: Policy, evidence: Evidence) -> str | None:
    if policy.basis == "invariance":
        draws = mcmc.chains * mcmc.draws
        found = "A fault was found" if decision.verdict is Verdict.DISAGREE else "No fault was found"
        found = (
            "The draws are in doubt"
            if decision.verdict is Verdict.INCONCLUSIVE and not is_sound(evidence, draws)
            else found
        )
        return sentence(f"{found}, but the true errors are not known, as {policy.no_reference}")
    if decision.blame == "model" and policy.same_density:
        return "The model is at fault, so its posterior is no truth to measure errors from."
    errors = (
        [each.mcse_mean / each.sd for each in record.exact.parameters.values() if each.mcse_mean and each.sd]
        if record.exact
        else []
    )
    ess = (max(errors) ** -2 if errors else record.exact.ess) if record.exact and record.exact.ess else None
    return accuracy_text(mcmc.parameters, evidence, ess)


def conclude(record: CaseRecord, checks: Sequence[Check], policy: Policy, signs: Signs | None = None) -> None:
    decision = decide(checks, policy)
    if mcmc := record.mcmc:
        signs = (signs or Signs())._replace(draws=mcmc.chains * mcmc.draws)
        record.remedy = remedy = remedy_for(Evidence(checks), decision, policy, signs, is_close(mcmc.parameters))
        if remedy and remedy.draws is None:
            decision = decide(checks, policy._replace(draws_help=False))
        record.accuracy = _lead(record, mcmc, decision, policy, Evidence(checks))
    checks = [policy.held_to(check) for check in checks]
    record.verdict, record.blame, record.reason = decision.verdict, decision.blame, decision.reason
    if signs and signs.improper:
        record.reason = f"{sentence(signs.improper)} {record.reason}"
    record.checks, evidence = upheld(checks, decision), Evidence(checks)
    record.resolution, record.sd_resolution = evidence.value("resolution"), evidence.value("sd resolution")


def describe_error(error: BaseException) -> str:
    first_line = (str(error).strip().splitlines() or [""])[0]
    return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"


def conclude_failed(record: CaseRecord, problem: str, checks: Sequence[Check] = ()) -> None:
    record.error, record.mcmc, record.accuracy, record.remedy = problem, None, None, None
    conclude(record, [Check.diagnostic("case", "completion", False, detail=problem), *checks], Policy())
