"""What can be said only once several cases have finished: which model the data favour, and which group is best."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.derived import Derived
from conjcheck.analytic.questions.best import of_independent
from conjcheck.validation.results.records.analyses import Rival, Score
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import number
from conjcheck.validation.workflows.methods import methods_sentence

# A prior drives a Bayes factor if a narrower one would change it by the first factor, or reverse it by the second.
_DRIVES, _REVERSES = np.log(10), np.log(3)


def _on_vagueness(score: Score, best: Score) -> list[str]:
    """Priors that two models share cost both alike."""
    assert score.log_evidence is not None and best.log_evidence is not None
    change = sum(score.vagueness.values()) - sum(best.vagueness.values())
    if abs(change) < _DRIVES and change < max(_REVERSES, best.log_evidence - score.log_evidence):
        return []
    vaguer, other = (score, best) if change > 0 else (best, score)
    name = max(vaguer.vagueness, key=lambda name: vaguer.vagueness[name] - other.vagueness.get(name, 0))
    reverse = ", and reverse it" * (change > best.log_evidence - score.log_evidence)
    return [
        f"The Bayes factor between “{best.name}” and “{score.name}” depends on a vague prior, above all that of {name} "
        f"in “{vaguer.name}”: priors as narrow as the data allow would change it by a factor of about "
        f"{number(np.exp(min(abs(change), 700)), digits=2)}{reverse}."
    ]


def _rivals(scores: Sequence[Score], group: str | None) -> list[Rival]:
    rows = [Rival(**score.model_dump(include=set(Rival.model_fields)), group=group) for score in scores]
    by_evidence = max(
        (s for s in scores if s.log_evidence is not None), key=lambda s: s.log_evidence or 0, default=None
    )
    by_loo = max((s for s in scores if s.elpd_loo is not None), key=lambda s: s.elpd_loo or 0, default=None)
    for row, score in zip(rows, scores, strict=True):
        if by_evidence and score.log_evidence is not None:
            if score.unnormalised != by_evidence.unnormalised:
                row.warnings.append(
                    f"There is no Bayes factor for {row.name}: its ordered prior lacks another constant."
                )
            else:
                row.log_bayes_factor = score.log_evidence - (by_evidence.log_evidence or 0)
                row.warnings += _on_vagueness(score, by_evidence)
        if by_loo and score.elpd_loo is not None:
            gaps, counts = (
                np.subtract(score.pointwise, by_loo.pointwise),
                np.array(score.counts or [1] * len(score.pointwise)),
            )
            row.elpd_difference = score.elpd_loo - (by_loo.elpd_loo or 0)
            row.elpd_difference_se = float(np.sqrt(counts @ (gaps - np.average(gaps, weights=counts)) ** 2))
    return rows


def _compare(cases: Sequence[CaseRecord]) -> list[Rival]:
    scores = [
        score
        for case in cases
        for score in case.scores or [Score(name=case.rival or case.name, warnings=[f"{case.name} has no answer."])]
    ]
    # Several samplers may have run on each model.
    rivals = _rivals(list({score.name: score for score in scores}.values()), cases[0].group)
    for case in cases:
        case.comparison = rivals
    return rivals


def _rank(cases: Sequence[CaseRecord]) -> None:
    entrants = {case.group: case.best for case in cases}
    try:
        if lost := [str(group) for group, best in entrants.items() if best is None]:
            raise InputError(f"{', '.join(lost[:5])} has no answer")
        laws = [Derived.from_state(best.state) for best in entrants.values() if best]
        standing, places = of_independent(laws), {group: i for i, group in enumerate(entrants)}
    except InputError as why:
        cases[0].notes = list(dict.fromkeys([*cases[0].notes, f"No group is named the best: {why}."]))
        return
    for case in cases:
        assert case.best
        loss = standing.expected_loss[places[case.group]]
        case.best.probability = float(standing.probability[places[case.group]])
        case.best.expected_loss = float(loss) if np.isfinite(loss) else None
        case.best.error = min(standing.error + sum(law.error for law in laws), 1.0)


def _sets(records: Iterable[CaseRecord], key: Callable[[CaseRecord], str | None]) -> list[list[CaseRecord]]:
    found = defaultdict(list)
    for record in records:
        found[key(record)].append(record)
    return [cases for name, cases in found.items() if name]


def set_side_by_side(records: Sequence[CaseRecord]) -> list[Rival]:
    """Completes the records, and gives the rows of every comparison."""
    rivals = [row for cases in _sets(records, lambda case: case.compared_with) for row in _compare(cases)]
    for cases in _sets(records, lambda case: case.ranked_with):
        _rank(cases)
    for record in records:
        if record.methods and (record.comparison or record.best):
            record.methods = methods_sentence(record)
    return rivals
