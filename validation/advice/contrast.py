"""Does the answer about a contrast depend on the groups' priors?"""

from collections.abc import Sequence
from contextlib import suppress

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.advice.sensitivity import STRENGTHS, chances_under, conclusions
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck


def check_contrast(arms: Sequence[Update], parameter: str, posterior: Posterior) -> PriorCheck:
    asked = posterior.queries.question
    question = asked or Question.about("difference > 0", 0.5, ["difference"])
    own = [arm.prior for arm in arms]
    others = {name: [prior.tempered(strength) or prior for prior in own] for name, strength in STRENGTHS.items()}
    others |= {"reference": [prior.reference_prior() for prior in own]}
    others |= {f"alternative {i}": [prior, prior] for i, prior in enumerate(arms[0].alternatives, 1)}

    def under(name: str, priors: Sequence[Model], probability: float) -> Alternative:
        keys = {str(arm.group): prior.stated() for prior, arm in zip(priors, arms, strict=True)}
        return Alternative(name=name, prior=keys, probability=probability)

    answer = question.answer(posterior.reference)
    found = [under("yours", own, answer.probability)]
    for name, priors in others.items():
        if priors != own:
            with suppress(InputError):
                first, second = (prior.posterior(arm.rows) for prior, arm in zip(priors, arms, strict=True))
                found.append(under(name, priors, question.probability(Contrast(first, second, parameter))))
    if not found[1:]:
        return PriorCheck()
    flagged, said = conclusions(question, found) if asked else (False, chances_under(question, found))
    finding = Finding(topic="question", flagged=flagged, sentence=f"{said}.")
    return PriorCheck(sensitivity=found, question=answer if asked else None, findings=[finding])
