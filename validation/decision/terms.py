"""What a decision is made from, and what it is."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from conjcheck.analytic.reference import Basis
from conjcheck.validation.limits import COARSEST, Resolutions
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Blame, Verdict


class Policy(NamedTuple):
    # Asked for, in place of the defaults.
    resolution: float | None = None
    sd_resolution: float | None = None
    # The draws are conjcheck's own, and it has sampled for as long as it may.
    own_run: bool = False
    # The reference was found from the density that the sampler was given.
    same_density: bool = False
    basis: Basis | Literal["invariance"] = "exact"
    # Why there is no reference, as a clause.
    no_reference: str | None = None
    # False where the posterior's shape is at fault, so that a number of draws would be poor advice.
    draws_help: bool = True
    # The draws are weighted, and were taken for chains since their kind was not stated.
    may_be_independent: bool = False

    @property
    def wanted(self) -> Resolutions:
        return Resolutions(self.resolution or COARSEST.resolution, self.sd_resolution or COARSEST.sd_resolution)

    @property
    def is_loose(self) -> bool:
        return any(aim > usual for aim, usual in zip(self.wanted, COARSEST, strict=True))

    def held_to(self, check: Check) -> Check:
        """The check with the limit that follows from the resolutions that were asked for."""
        limits = {"resolution": self.resolution, "sd resolution": self.sd_resolution}
        if self.is_loose:
            limits |= {"mean error": max(self.wanted.resolution, COARSEST.resolution)}
            limits |= {"sd error": max(self.wanted.sd_resolution, COARSEST.sd_resolution)}
        if check.kind != "diagnostic":
            return check
        if self.is_loose and check.statistic == "coverage" and check.outcome != Verdict.AGREE:
            return check.model_copy(update={"outcome": "skipped", "detail": "looser resolutions were asked for"})
        if not (limit := limits.get(check.statistic.removeprefix("reference "))):
            return check
        passed = check.value is not None and abs(check.value) <= limit
        return Check.diagnostic(check.quantity, check.statistic, passed, value=check.value, tolerance=limit)


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    blame: Blame | None = None
    # Nothing is suspect, and more of the same draws would sharpen the verdict.
    is_clean: bool = False
    # What is wrong with the draws, as a clause.
    finding: str | None = None
    # In each chain, that would settle it.
    draws: int | None = None


class Evidence:
    """Checks, looked up by what they measure."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = checks
        # Of two that measure one thing, as against a reference and against the density, the first that fails counts.
        self.diagnostics: dict[str, Check] = {}
        for check in checks:
            if check.kind == "diagnostic" and not self.failed(check.statistic):
                self.diagnostics[check.statistic] = check
        # Those with a p-value, the most telling first.
        tests = (check for check in checks if check.kind != "diagnostic" and check.adjusted_p is not None)
        self.tests = sorted(tests, key=lambda check: (check.adjusted_p, -abs(check.z or 0)))

    def value(self, statistic: str) -> float | None:
        return self.diagnostics[statistic].value if statistic in self.diagnostics else None

    def failed(self, statistic: str) -> Check | None:
        check = self.diagnostics.get(statistic)
        return check if check and check.outcome in (Verdict.DISAGREE, Verdict.INCONCLUSIVE) else None

    def of_kind(self, *kinds: str) -> list[Check]:
        return [check for check in self.checks if check.kind in kinds]
