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

# A prior drives a Bayes factor if a narrower or a better placed one would change its logarithm by this much.
_DRIVING_CHANGE = np.log(10)
# A change of this much is enough, if it would reverse the factor.
_REVERSING_CHANGE = np.log(3)


def set_side_by_side(records: Sequence[CaseRecord]) -> list[Rival]:
    """Writes the comparisons and the rankings into the records, and returns the rows of every comparison."""
    rivals = []
    for cases in _grouped(records, lambda case: case.compared_with):
        rivals += _compare(cases)
    for cases in _grouped(records, lambda case: case.ranked_with):
        _rank(cases)
    for record in records:
        if record.methods and (record.comparison or record.best):
            record.methods = methods_sentence(record)
    return rivals


def _grouped(records: Iterable[CaseRecord], key: Callable[[CaseRecord], str | None]) -> list[list[CaseRecord]]:
    """The sets of records that share a key. Those without one are left out."""
    records_by_key = defaultdict(list)
    for record in records:
        if key(record):
            records_by_key[key(record)].append(record)
    return list(records_by_key.values())


def _compare(cases: Sequence[CaseRecord]) -> list[Rival]:
    """Compares the models of these cases, and gives each case the rows of the comparison."""
    # By name, since several samplers may have run on each model.
    scores = {}
    for case in cases:
        for score in case.scores:
            scores[score.name] = score
        if not case.scores:
            name = case.rival or case.name
            scores[name] = Score(name=name, warnings=[f"{case.name} has no answer."])
    rivals = _rivals(list(scores.values()), cases[0].group)
    for case in cases:
        case.comparison = rivals
    return rivals


def _rivals(scores: Sequence[Score], group: str | None) -> list[Rival]:
    """Each model against the one with the greatest evidence, and against the one with the greatest elpd."""
    with_evidence = [score for score in scores if score.log_evidence is not None]
    best_by_evidence = max(with_evidence, key=lambda score: score.log_evidence or 0, default=None)
    with_elpd = [score for score in scores if score.elpd_loo is not None]
    best_by_elpd = max(with_elpd, key=lambda score: score.elpd_loo or 0, default=None)

    rivals = []
    for score in scores:
        rival = Rival(**score.model_dump(include=set(Rival.model_fields)), group=group)
        if best_by_evidence and score.log_evidence is not None:
            if score.unnormalised == best_by_evidence.unnormalised:
                rival.log_bayes_factor = score.log_evidence - (best_by_evidence.log_evidence or 0)
                rival.warnings += _misplacement_warnings(score, best_by_evidence)
                rival.warnings += _vagueness_warnings(score, best_by_evidence)
            else:
                warning = f"There is no Bayes factor for {rival.name}: its ordered prior lacks another constant."
                rival.warnings.append(warning)
        # Where a model's outcome could not be read, only the number of its terms shows that its rows are others.
        if best_by_elpd and score.elpd_loo is not None and len(score.pointwise) == len(best_by_elpd.pointwise):
            rival.elpd_difference = score.elpd_loo - (best_by_elpd.elpd_loo or 0)
            rival.elpd_difference_se = _elpd_difference_error(score, best_by_elpd)
        rivals.append(rival)
    return rivals


def _elpd_difference_error(score: Score, best: Score) -> float:
    """The standard error of the difference in elpd, from the spread of its terms over the rows."""
    differences = np.subtract(score.pointwise, best.pointwise)
    counts = np.array(score.counts or [1] * len(score.pointwise))
    deviations = differences - np.average(differences, weights=counts)
    return float(np.sqrt(counts @ deviations**2))


def _misplacement_warnings(score: Score, best: Score) -> list[str]:
    """A warning, if a model loses to the best partly because a prior lies away from the data."""
    if sum(score.misplacement.values()) - sum(best.misplacement.values()) < _DRIVING_CHANGE:
        return []
    name = max(score.misplacement, key=lambda name: score.misplacement[name] - best.misplacement.get(name, 0))
    return [
        f"The Bayes factor between “{best.name}” and “{score.name}” depends on a prior that lies away from the data: "
        f"that of {name} in “{score.name}”."
    ]


def _vagueness_warnings(score: Score, best: Score) -> list[str]:
    """A warning, if the Bayes factor between two models depends on how vague their priors are."""
    assert score.log_evidence is not None and best.log_evidence is not None
    log_factor = best.log_evidence - score.log_evidence
    # What narrower priors would take from the log factor. Priors that the two models share cost both alike.
    change = sum(score.vagueness.values()) - sum(best.vagueness.values())
    if abs(change) < _DRIVING_CHANGE and change < max(_REVERSING_CHANGE, log_factor):
        return []
    vaguer = score if change > 0 else best
    other = best if change > 0 else score
    name = max(vaguer.vagueness, key=lambda name: vaguer.vagueness[name] - other.vagueness.get(name, 0))
    factor = np.exp(min(abs(change), 700))  # a float holds little more
    reversal = ", and reverse it" if change > log_factor else ""
    return [
        f"The Bayes factor between “{best.name}” and “{score.name}” depends on a vague prior, above all that of {name} "
        f"in “{vaguer.name}”: priors as narrow as the data allow would change it by a factor of about "
        f"{number(factor, digits=2)}{reversal}."
    ]


def _rank(cases: Sequence[CaseRecord]) -> None:
    """Gives each group its chance of being the best, and its expected loss; or notes why there is no ranking."""
    entrants = {case.group: case.best for case in cases}
    unanswered = [str(group) for group, best in entrants.items() if best is None]
    if unanswered:
        _note_no_ranking(cases[0], f"{', '.join(unanswered[:5])} has no answer")
        return
    try:
        laws = [Derived.from_state(best.state) for best in entrants.values() if best]
        standing = of_independent(laws)
    except InputError as error:
        _note_no_ranking(cases[0], str(error))
        return

    index_by_group = {group: i for i, group in enumerate(entrants)}
    total_error = min(standing.error + sum(law.error for law in laws), 1.0)
    for case in cases:
        assert case.best
        index = index_by_group[case.group]
        loss = standing.expected_loss[index]
        case.best.probability = float(standing.probability[index])
        case.best.expected_loss = float(loss) if np.isfinite(loss) else None
        case.best.error = total_error


def _note_no_ranking(case: CaseRecord, reason: str) -> None:
    # A resumed run may have the note already.
    case.notes = list(dict.fromkeys([*case.notes, f"No group is named the best: {reason}."]))
