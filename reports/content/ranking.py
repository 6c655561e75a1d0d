"""Orders the cases by how much attention they need, and chooses those that a report shows in full."""

import math
import re

from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict

# Past this many cases, only those that need attention are shown in full.
MOST_IN_FULL = 40
# Past this many cases, only the worst section is printed in full, and only this many at all.
MOST_PRINTED = 12
# The lowest comes first.
URGENCY: dict[Verdict | None, int] = {Verdict.DISAGREE: 0, Verdict.INCONCLUSIVE: 1, Verdict.AGREE: 2, None: 2}


def needs_attention(case: CaseRecord) -> bool:
    return case.verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE) or bool(case.flagged)


def _severity(case: CaseRecord) -> float:
    """Returns how far off a case is: its largest failed z if it disagrees, or its resolution if it is inconclusive."""
    if case.verdict == Verdict.INCONCLUSIVE:
        return case.resolution or math.inf
    if case.verdict != Verdict.DISAGREE:
        return 0
    failed = [check for check in case.checks if check.outcome == Verdict.DISAGREE]
    # A failure that chance plays no part in outranks any z.
    if any(check.z is None and check.adjusted_p is None for check in failed):
        return math.inf
    return max((abs(check.z or 0) for check in failed), default=0)


def concern(case: CaseRecord) -> tuple[float, float]:
    """Returns a key that sorts the most worrying advice first.

    It is the smallest p-value that was flagged, and then the largest shift under another prior, negated.
    """
    check = case.prior_check
    topics = {finding.topic for finding in case.flagged}
    if check is None or not topics:
        return math.inf, 0
    p_values = {"conflict": check.conflict_p, "fit": check.fit_p}
    smallest_p = min((p for topic, p in p_values.items() if topic in topics and p is not None), default=1)
    largest_shift = max((abs(prior.shift or 0) for prior in check.plausible), default=0)
    return smallest_p, -largest_shift


def natural_order(label: str) -> list[str | float]:
    """Returns a key by which "ward 2" comes before "ward 10", and -1.5 before 1."""
    if re.fullmatch(r"-?\d+(\.\d+)?", label):
        return ["", float(label)]
    # Splitting at a pattern with one group puts the numbers at the odd indices.
    parts = re.split(r"(\d+)", label.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def worst_first(results: Results) -> list[int]:
    """Returns the cases' positions, the worst first. Otherwise they keep their order, but groups go by label."""
    positions = list(range(len(results.cases)))
    if len({case.rival for case in results.cases}) == 1:
        groups = [position for position in positions if results.cases[position].group]
        by_label = sorted(groups, key=lambda position: natural_order(str(results.cases[position].group)))
        for place, position in zip(groups, by_label, strict=True):
            positions[place] = position
    ranks = [(URGENCY[case.verdict], -_severity(case), concern(case)) for case in results.cases]
    return sorted(positions, key=lambda position: ranks[position])


def in_full(results: Results) -> list[int]:
    """Returns the positions of the cases that get a section of their own, the worst first."""
    positions = worst_first(results)
    if len(positions) <= MOST_IN_FULL:
        return positions
    needing_attention = [position for position in positions if needs_attention(results.cases[position])]
    return needing_attention[:MOST_IN_FULL]
