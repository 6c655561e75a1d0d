"""Checks whether the answer about a contrast between two groups depends on their priors."""

from collections.abc import Sequence

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.advice.sensitivity import STRENGTHS, chances_under, conclusions
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck
from conjcheck.validation.results.wording import prior_label


def check_contrast(arms: Sequence[Update], parameter: str, posterior: Posterior) -> PriorCheck:
    """Answers the question under other priors for the two `arms`.

    If none was asked, the chance that the difference is positive is shown, and is never flagged.
    """
    asked = posterior.queries.question
    question = asked or Question.about("difference > 0", 0.5, ["difference"])
    answer = question.answer(posterior.reference)
    stated_priors = [arm.prior for arm in arms]
    alternatives = [_record("yours", arms, stated_priors, answer.probability)]
    for name, priors in _other_priors(arms).items():
        if priors == stated_priors:
            continue
        try:
            first, second = (prior.posterior(arm.rows) for prior, arm in zip(priors, arms, strict=True))
            probability = question.probability(Contrast(first, second, parameter))
        except InputError:
            continue
        alternatives.append(_record(name, arms, priors, probability))
    if len(alternatives) == 1:
        return PriorCheck()

    if asked:
        flagged, text = conclusions(question, alternatives)
    else:
        flagged = False
        text = chances_under(question, alternatives)
    finding = Finding(topic="question", flagged=flagged, sentence=f"{text}.")
    return PriorCheck(sensitivity=alternatives, question=answer if asked else None, findings=[finding])


def _other_priors(arms: Sequence[Update]) -> dict[str, list[Model]]:
    """By the name of each alternative, a prior for each arm. One that has no strength to vary stays as it is."""
    priors = {}
    for name, strength in STRENGTHS.items():
        priors[name] = [arm.prior.tempered(strength) or arm.prior for arm in arms]
    priors["reference"] = [arm.prior.reference_prior() for arm in arms]
    for index, prior in enumerate(arms[0].alternatives, 1):
        priors[f"alternative {index}"] = [prior, prior]
    return priors


def _record(name: str, arms: Sequence[Update], priors: Sequence[Model], probability: float) -> Alternative:
    by_group = {str(arm.group): prior.stated() for prior, arm in zip(priors, arms, strict=True)}
    record = Alternative(name=name, prior=by_group, probability=probability)
    if record.is_stated:
        record.label = prior_label(priors[0].stated())
    return record
