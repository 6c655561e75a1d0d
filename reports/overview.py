"""Results as the opening of a report sees them, worked out once for all its parts."""

from conjcheck.reports import ranking
from conjcheck.validation.results.records import CaseRecord, Results


def _as_one(entered: list[CaseRecord]) -> CaseRecord:
    """The cases of one target, under its name and with the worst sampler's verdict."""
    # Only one of them holds the advice.
    case = max(entered, key=lambda case: (case.exact is not None, case.prior_check is not None))
    if not (case.contest and entered[1:]):
        return case
    verdict = min((each.verdict for each in entered), key=ranking.URGENCY.__getitem__)
    return case.model_copy(update={"name": case.contest.target, "verdict": verdict})


class Overview:
    def __init__(self, results: Results) -> None:
        self.results, self.cases = results, results.cases
        # Positions among the cases.
        self.worst_first, self.in_full = ranking.worst_first(results), ranking.in_full(results)
        self._keys = [case.contest.target if case.contest else i for i, case in enumerate(self.cases)]
        entered: dict[str | int, list[CaseRecord]] = {}
        for key, case in zip(self._keys, self.cases, strict=True):
            entered.setdefault(key, []).append(case)
        self._targets = {key: _as_one(own) for key, own in entered.items()}
        # For all that no sampler changes: one case for each target, however many samplers ran on it.
        self.targets = list(self._targets.values())

    def target_of(self, position: int) -> CaseRecord:
        return self._targets[self._keys[position]]

    def targets_of(self, positions: list[int]) -> list[CaseRecord]:
        return [self._targets[key] for key in dict.fromkeys(self._keys[i] for i in positions)]
