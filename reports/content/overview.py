"""Results as the opening of a report sees them, worked out once for all its parts."""

import re

from conjcheck.reports.content import ranking
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict


def _as_one(entered: list[CaseRecord]) -> CaseRecord:
    """The cases of one target, under its name and with the worst sampler's verdict."""
    # Only one of them holds the advice.
    case = max(entered, key=lambda case: (case.exact is not None, case.prior_check is not None))
    if not (case.contest and entered[1:]):
        return case
    verdict = min((each.verdict for each in entered), key=ranking.URGENCY.__getitem__)
    return case.model_copy(update={"name": case.contest.target, "verdict": verdict})


def _plainly_named(case: CaseRecord) -> CaseRecord:
    """A group that says its own column, as "ward 17" does, is not called "ward = ward 17"."""
    named = re.match(
        rf"((?:.*: )?)(.+) = (?=\2(?![^\W\d_]))(?={re.escape(case.group or '')})", case.name, re.IGNORECASE
    )
    return case.model_copy(update={"name": named[1] + case.name[named.end() :]}) if named and case.group else case


class Overview:
    def __init__(self, results: Results) -> None:
        self.results, self.cases = results, list(map(_plainly_named, results.cases))
        # Positions among the cases.
        self.worst_first, self.in_full = ranking.worst_first(results), ranking.in_full(results)
        self._keys = [case.contest.target if case.contest else i for i, case in enumerate(self.cases)]
        entered: dict[str | int, list[CaseRecord]] = {}
        for key, case in zip(self._keys, self.cases, strict=True):
            entered.setdefault(key, []).append(case)
        self._targets = {key: _as_one(own) for key, own in entered.items()}
        # For all that no sampler changes: one case for each target, however many samplers ran on it.
        self.targets = list(self._targets.values())

    @property
    def tone(self) -> str:
        """Advice is not hidden behind the colour of agreement."""
        verdict = self.results.verdict
        needs_a_look = verdict in (None, Verdict.AGREE) and any(case.flagged for case in self.cases)
        return "advice" if needs_a_look else verdict or "none"

    def target_of(self, position: int) -> CaseRecord:
        return self._targets[self._keys[position]]

    def targets_of(self, positions: list[int]) -> list[CaseRecord]:
        return [self._targets[key] for key in dict.fromkeys(self._keys[i] for i in positions)]
