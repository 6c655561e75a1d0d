"""Does the answer about a contrast depend on the groups' priors?"""

from collections.abc import Sequence

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.questions.contrast import Contrast
from conjcheck.validation.advice.sensitivity import STRENGTHS
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.records import Finding, PriorCheck
from conjcheck.validation.results.wording import chance


def check_contrast(arms: Sequence[Update], parameter: str, case: Case, rng: np.random.Generator) -> PriorCheck:
    question = case.question or Question.about("difference > 0", 0.5, ["difference"])
    own, found = question.probability(case.exact), {}
    others = {
        "weaker priors": [arm.prior.tempered(STRENGTHS["weaker"]) or arm.prior for arm in arms],
        "reference priors": [arm.prior.reference_prior() for arm in arms],
    }
    others |= {f"alternative {i}": [prior, prior] for i, prior in enumerate(arms[0].alternatives, 1)}
    for name, priors in others.items():
        if priors != [arm.prior for arm in arms]:
            try:
                first, second = (prior.posterior(arm.rows) for prior, arm in zip(priors, arms, strict=True))
                found[name] = question.probability(Contrast(first, second, parameter))
            except InputError:
                continue
    if not found:
        return PriorCheck()
    listed = ", ".join(f"{chance(probability)} under {name}" for name, probability in found.items())
    flagged = bool(case.question) and min(own, *found.values()) < question.threshold < max(own, *found.values())
    sentence = f"P({question}) is {chance(own)} under your priors, {listed}"
    sentence += f"; whether it reaches {question.threshold:g} depends on the prior." if flagged else "."
    return PriorCheck(findings=[Finding(topic="question", flagged=flagged, sentence=sentence)])
