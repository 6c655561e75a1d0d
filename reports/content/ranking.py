"""Which cases need attention most."""

import math

from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict

# Past this many cases, only those that need attention are shown in full.
MOST_IN_FULL = 40
# Past this many cases, only the worst section is printed in full, and only this many at all.
MOST_PRINTED = 12
URGENCY: dict[Verdict | None, int] = {Verdict.DISAGREE: 0, Verdict.INCONCLUSIVE: 1, Verdict.AGREE: 2, None: 2}


def needs_attention(case: CaseRecord) -> bool:
    return case.verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE) or bool(case.flagged)


def _fault(case: CaseRecord) -> float:
    """How far off a case is that does not agree. A failure that chance plays no part in outranks any z."""
    if case.verdict == Verdict.DISAGREE:
        failed = [check for check in case.checks if check.outcome == Verdict.DISAGREE]
        sizes = [math.inf if c.z is None and c.adjusted_p is None else abs(c.z or 0) for c in failed]
        return max(sizes, default=0)
    return (case.resolution or math.inf) if case.verdict == Verdict.INCONCLUSIVE else 0


def concern(case: CaseRecord) -> tuple[float, float]:
    """The smallest p-value that was flagged, and then the largest shift under another prior, negated."""
    check, topics = case.prior_check, {finding.topic for finding in case.flagged}
    if check is None or not topics:
        return math.inf, 0
    found = {"conflict": check.conflict_p, "fit": check.fit_p}
    least = min((p for topic, p in found.items() if topic in topics and p is not None), default=1)
    return least, -max((abs(other.shift or 0) for other in check.plausible), default=0)


def worst_first(results: Results) -> list[int]:
    """The cases' positions. Those that need no attention keep their order."""
    ranks = [(URGENCY[case.verdict], -_fault(case), concern(case)) for case in results.cases]
    return sorted(range(len(ranks)), key=ranks.__getitem__)


def in_full(results: Results) -> list[int]:
    """The positions of the cases that get a section of their own."""
    positions = worst_first(results)
    if len(positions) <= MOST_IN_FULL:
        return positions
    return [i for i in positions if needs_attention(results.cases[i])][:MOST_IN_FULL]
