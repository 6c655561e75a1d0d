"""The order and grouping of a report's cases, worked out once for all its parts.

Where samplers are compared, several cases share one *target*: the same model and data, under different samplers.
Otherwise each case is its own target.
"""

import re

from conjcheck.reports.content import ranking
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict


def _merged(cases: list[CaseRecord]) -> CaseRecord:
    """Returns the cases of one target as one, under the target's name and with the worst sampler's verdict."""
    # Only one of them holds the advice.
    fullest = max(cases, key=lambda case: (case.exact is not None, case.prior_check is not None))
    if fullest.contest is None or len(cases) == 1:
        return fullest
    worst = min(cases, key=lambda case: ranking.URGENCY[case.verdict])
    return fullest.model_copy(update={"name": fullest.contest.target, "verdict": worst.verdict})


def _plainly_named(case: CaseRecord) -> CaseRecord:
    """Returns the case as "ward 17" if it is called "ward = ward 17", where the group's label repeats its column."""
    if not case.group:
        return case
    pattern = (
        r"(?P<prefix>(?:.*: )?)(?P<column>.+) = "
        r"(?=(?P=column)(?![^\W\d_]))"  # the column's name follows, and no letter follows that
        rf"(?={re.escape(case.group)})"  # and what follows is the group's label
    )
    match = re.match(pattern, case.name, re.IGNORECASE)
    if match is None:
        return case
    return case.model_copy(update={"name": match["prefix"] + case.name[match.end() :]})


def _is_about_verdict(case: CaseRecord) -> bool:
    """Returns whether a case was run for its verdict, or has one that must come before any estimate."""
    if case.has_given_fit or case.sameness or case.calibration or case.contest or case.verdict is Verdict.DISAGREE:
        return True
    if case.exact is None:
        return case.verdict is not None
    # Only a formula or a ready model says which of its variables to report.
    is_own_model = case.exact.method is not None and not case.reported
    return is_own_model and case.mcmc is not None


class Overview:
    """Results, with their cases ranked and gathered by target."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.cases = [_plainly_named(case) for case in results.cases]
        # Both are lists of positions among the cases.
        self.worst_first = ranking.worst_first(results)
        self.in_full = ranking.in_full(results)

        self._target_keys: list[str | int] = []
        cases_by_target: dict[str | int, list[CaseRecord]] = {}
        for position, case in enumerate(self.cases):
            key = case.contest.target if case.contest else position
            self._target_keys.append(key)
            cases_by_target.setdefault(key, []).append(case)
        self._targets = {key: _merged(cases) for key, cases in cases_by_target.items()}
        # For all that no sampler changes: one case for each target, however many samplers ran on it.
        self.targets = list(self._targets.values())

    @property
    def is_analysis(self) -> bool:
        """Whether the reader came for estimates, so that any MCMC is only a check on the side."""
        if any(_is_about_verdict(case) for case in self.cases):
            return False
        # Cases that have nothing in common, as in a suite, are there to be sampled.
        are_related = all(
            case.group or case.contrast or case.rival or case.stage_of or case.sequential for case in self.cases
        )
        return len(self.cases) == 1 or are_related or self.results.verdict is None

    def target_of(self, position: int) -> CaseRecord:
        return self._targets[self._target_keys[position]]

    def targets_of(self, positions: list[int]) -> list[CaseRecord]:
        """Returns the targets of these cases in the same order, each once."""
        keys = dict.fromkeys(self._target_keys[position] for position in positions)
        return [self._targets[key] for key in keys]
