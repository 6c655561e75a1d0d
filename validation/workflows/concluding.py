"""Writes a decision into its record. Nothing else sets a verdict."""

from collections.abc import Sequence

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.reference import Reference
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.terms import Evidence, Policy
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import CaseRecord, Check


def policy_of(settings: Settings, reference: Reference, *, own_run: bool) -> Policy:
    return Policy(settings.resolution, settings.sd_resolution, own_run, reference.source == "model", reference.basis)


def conclude(record: CaseRecord, checks: Sequence[Check], policy: Policy) -> None:
    decision = decide(checks, policy)
    record.verdict, record.blame, record.reason = decision.verdict, decision.blame, decision.reason
    record.checks, evidence = upheld(checks, decision), Evidence(checks)
    record.resolution, record.sd_resolution = evidence.value("resolution"), evidence.value("sd resolution")


def describe_error(error: BaseException) -> str:
    first_line = (str(error).strip().splitlines() or [""])[0]
    return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"


def conclude_failed(record: CaseRecord, problem: str, checks: Sequence[Check] = ()) -> None:
    record.error, record.mcmc = problem, None
    conclude(record, [Check.diagnostic("case", "completion", False, detail=problem), *checks], Policy())
