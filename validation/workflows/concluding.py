"""Writes a decision into its record. Nothing else sets a verdict."""

from collections.abc import Sequence

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.decision.decide import decide, upheld
from conjcheck.validation.decision.terms import Evidence, Policy
from conjcheck.validation.results.records import CaseRecord, Check


def conclude(record: CaseRecord, checks: Sequence[Check], policy: Policy) -> None:
    decision = decide(checks, policy)
    record.verdict, record.blame, record.reason = decision.verdict, decision.blame, decision.reason
    record.checks, record.resolution = upheld(checks, decision), Evidence(checks).value("resolution")


def describe_error(error: BaseException) -> str:
    first_line = (str(error).strip().splitlines() or [""])[0]
    return first_line if isinstance(error, InputError) else f"{type(error).__name__}: {first_line}"


def conclude_failed(record: CaseRecord, problem: str) -> None:
    record.error, record.mcmc = problem, None
    conclude(record, [Check.diagnostic("case", "completion", False, detail=problem)], Policy())
