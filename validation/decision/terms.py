"""What a decision is made from, which is the `Evidence` of the checks and a `Policy`; and the `Decision` itself."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from conjcheck.analytic.reference import Basis
from conjcheck.validation.limits import COARSEST, Resolutions
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Blame, Verdict

# Chains with an R-hat above this, after so many draws each, may be slow or may never meet.
APART_R_HAT = 1.4
LONG_CHAIN = 1000


class Policy(NamedTuple):
    """What was asked for, and what is known of a case beyond its checks."""

    # Asked for, in place of the defaults.
    resolution: float | None = None
    sd_resolution: float | None = None
    # The draws are conjcheck's own, and it has sampled for as long as it may.
    own_run: bool = False
    # The draws came with no word of the density that their sampler was given.
    made_elsewhere: bool = False
    # The reference was found from the density that the sampler was given.
    same_density: bool = False
    # What the draws were held against.
    basis: Basis | Literal["invariance"] = "exact"
    # Why there is no reference, as a clause; and a keyword that is projected to give one, such as "budget=300".
    no_reference: str | None = None
    for_reference: str | None = None
    # False where the posterior's shape is at fault, so that a number of draws would be poor advice.
    draws_help: bool = True
    # The draws are weighted, and were taken for chains since their kind was not stated.
    may_be_independent: bool = False

    @property
    def wanted(self) -> Resolutions:
        """The resolutions that agreement needs."""
        return Resolutions(self.resolution or COARSEST.resolution, self.sd_resolution or COARSEST.sd_resolution)

    @property
    def is_loose(self) -> bool:
        """Whether either resolution is coarser than the default."""
        return any(aim > usual for aim, usual in zip(self.wanted, COARSEST, strict=True))

    @property
    def is_demanding(self) -> bool:
        """Whether either resolution is finer than the default."""
        return any(aim < usual for aim, usual in zip(self.wanted, COARSEST, strict=True))

    def held_to(self, check: Check) -> Check:
        """The check, judged again by any limit that follows from the resolutions that were asked for."""
        if check.kind != "diagnostic":
            return check
        if self.is_loose and check.statistic == "coverage" and check.outcome != Verdict.AGREE:
            return check.model_copy(update={"outcome": "skipped", "detail": "looser resolutions were asked for"})
        limit = self._limit_on(check.statistic)
        if not limit:
            return check
        passed = check.value is not None and abs(check.value) <= limit
        return Check.diagnostic(check.quantity, check.statistic, passed, value=check.value, tolerance=limit)

    def _limit_on(self, statistic: str) -> float | None:
        """The limit that takes the place of a diagnostic's usual one, if any does."""
        if statistic in ("resolution", "reference resolution"):
            return self.resolution
        if statistic in ("sd resolution", "reference sd resolution"):
            return self.sd_resolution
        if self.is_loose and statistic == "mean error":
            return max(self.wanted.resolution, COARSEST.resolution)
        if self.is_loose and statistic == "sd error":
            return max(self.wanted.sd_resolution, COARSEST.sd_resolution)
        return None


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    blame: Blame | None = None
    # Nothing is suspect, and more of the same draws would sharpen the verdict.
    is_clean: bool = False
    # What is wrong with the draws, as a clause.
    finding: str | None = None
    # The draws in each chain that would settle it.
    draws: int | None = None
    # The heart of the reason, as a clause, where the draws do not agree.
    cause: str | None = None


class Evidence:
    """Checks, looked up by what they measure."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = checks
        # By statistic. Two may measure one thing, as against a reference and against the density. Then the first that
        # fails counts, or else the last.
        self.diagnostics: dict[str, Check] = {}
        for check in checks:
            if check.kind == "diagnostic" and not self.failed(check.statistic):
                self.diagnostics[check.statistic] = check
        # The other checks that have a p-value, the most telling first.
        self.tests = [check for check in checks if check.kind != "diagnostic" and check.adjusted_p is not None]
        self.tests.sort(key=lambda check: (check.adjusted_p, -abs(check.z or 0)))

    def value(self, statistic: str) -> float | None:
        """The value of a diagnostic, if there is one."""
        return self.diagnostics[statistic].value if statistic in self.diagnostics else None

    def failed(self, *statistics: str) -> Check | None:
        """The first of these diagnostics that has failed or is in doubt."""
        for statistic in statistics:
            check = self.diagnostics.get(statistic)
            if check and check.outcome in (Verdict.DISAGREE, Verdict.INCONCLUSIVE):
                return check
        return None

    def of_kind(self, *kinds: str) -> list[Check]:
        return [check for check in self.checks if check.kind in kinds]

    def faults(self, kind: str) -> list[Check]:
        """The checks of one kind that disagree."""
        return [check for check in self.of_kind(kind) if check.outcome == Verdict.DISAGREE]
