"""Does the answer depend on the prior?"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.distributions.base import Distribution, describe, moments
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.questions import WIDEST_STRENGTH, Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.curves import MOST_PLOTTED
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.wording import chance, listed, number

STRENGTHS = {"weaker": 0.25, "stronger": 4.0}
NOTABLE_SHIFT = 0.5  # posterior sds
# A prior looks vague under this weight, if that is also a small share of the data's.
VAGUE_WEIGHT, VAGUE_SHARE = 0.1, 0.01


def _shift(own: Distribution, other: Distribution) -> float:
    """In the first one's sds. Without two moments, medians and the interquartile range stand in."""
    (mean, sd), (other_mean, _) = moments(own), moments(other)
    if mean is None or other_mean is None or not sd:
        lower, mean, upper = own.ppf([0.25, 0.5, 0.75])
        other_mean, sd = other.median(), max((upper - lower) / 1.349, 1e-300)
    return float((comparable(own, other_mean) - mean) / sd)


def _alternative(name: str, prior: Model, update: Update, own_evidence: float | None) -> Alternative:
    record = Alternative(name=name, prior=prior.stated())
    try:
        posterior = prior.posterior(update.rows).require_proper()
        shifts = {key: _shift(own, posterior.marginals[key]) for key, own in update.posterior.marginals.items()}
    except InputError as error:
        record.note = str(error)
        return record
    record.shifted_parameter = max(shifts, key=lambda key: abs(shifts[key]))
    record.shift = shifts[record.shifted_parameter]
    own_mean, own_sd = moments(update.posterior.marginals[record.shifted_parameter])
    has_means = own_sd and None not in (own_mean, moments(posterior.marginals[record.shifted_parameter])[0])
    record.shifted_centre = "mean" if has_means else "median"
    shown = [*islice(shifts, MOST_PLOTTED), record.shifted_parameter]
    record.parameters = {key: Summary(**describe(posterior.marginals[key])) for key in shown}
    if own_evidence is not None and (evidence := prior.evidence(update.rows)) is not None:
        record.log_bayes_factor = evidence - own_evidence
    if update.question:
        answer = update.question.answer(posterior)
        record.probability = answer.probability
        record.probability_error = answer.error
    return record


def _centre(summary: Summary) -> str:
    return number(summary.median if summary.mean is None else summary.mean, summary.sd)


def _moves(other: Alternative) -> str:
    return f"moves the {other.shifted_centre} of {other.shifted_parameter} by {other.shift:+z.2f} posterior sd"


def chances_under(question: Question, priors: Sequence[Alternative]) -> str:
    each = [
        f"{chance(other.probability, other.probability_error)} under {other.called}"
        for other in priors
        if other.probability is not None
    ]
    return f"P({question}) is {listed(each)}"


def conclusions(question: Question, priors: Sequence[Alternative]) -> tuple[bool, str]:
    """Whether a plausible prior changes the conclusion, and what each prior says. Yours comes first."""
    found = [(other, other.probability) for other in priors if other.probability is not None]
    reaches = found[0][1] >= question.threshold
    differing = [other for other, probability in found if (probability >= question.threshold) != reaches]
    flagged = any(other.name != "stronger" for other in differing)
    text = chances_under(question, priors)
    conclusion = f"The conclusion, that it {'reaches' if reaches else 'does not reach'} {question.threshold:g},"
    if flagged:
        where = listed([other.called for other in differing])
        return True, f"{text}. {conclusion} depends on the prior: it changes under {where}"
    if differing:
        return False, f"{text}. {conclusion} changes only under the stronger prior, which is shown for comparison"
    return False, f"{text}. {conclusion} is the same under each" if found[1:] else text


def check_sensitivity(check: PriorCheck, update: Update) -> None:
    priors = {"yours": update.prior} | {name: update.prior.tempered(strength) for name, strength in STRENGTHS.items()}
    priors |= {} if update.prior.is_reference else {"reference": update.prior.reference_prior()}
    priors |= {f"alternative {i}": prior for i, prior in enumerate(update.alternatives, 1)}
    evidence = update.prior.evidence(update.rows)
    check.sensitivity = [_alternative(name, prior, update, evidence) for name, prior in priors.items() if prior]
    for name in filter(None, (other.shifted_parameter for other in check.sensitivity)):
        check.sensitivity[0].parameters.setdefault(name, Summary(**update.posterior.described[name]))
    others = [other for other in check.plausible if other.shift is not None]
    if others:
        most = max(others, key=lambda other: abs(other.shift or 0))
        flagged = abs(most.shift or 0) > NOTABLE_SHIFT
        sentence = (
            f"The estimate {'depends' if flagged else 'depends little'} on the prior: {most.called} {_moves(most)}"
        )
        furthest = max(check.sensitivity[1:], key=lambda other: abs(other.shift or 0))
        if abs(furthest.shift or 0) > abs(most.shift or 0):
            sentence += f". Only {furthest.called}, which is shown for comparison, does more: it {_moves(furthest)}."
        else:
            sentence += ", and no other does more." if check.sensitivity[2:] else "."
    else:
        flagged, sentence = False, "There is no other prior to compare with; give one as an alternative."
    check.findings.append(Finding(topic="sensitivity", flagged=flagged, sentence=sentence))
    if any(other.name == "reference" for other in others):
        _warn_if_not_vague(check, update)
    if update.question:
        _answer(check, update)


def _warn_if_not_vague(check: PriorCheck, update: Update) -> None:
    vague = min(VAGUE_WEIGHT, VAGUE_SHARE * update.prior.likelihood_model().amount(update.rows))
    light = [v for v in update.prior.variables if (check.weight.get(v.name) or np.inf) < vague]
    flat = update.prior.reference_prior().posterior(update.rows).marginals if light else {}
    shifts = {name: _shift(flat[name], update.posterior.marginals[name]) for v in light for name in v.entries}
    moved = [name for name, shift in shifts.items() if abs(shift) > NOTABLE_SHIFT]
    if moved:
        # The first entry is the intercept where there is one, which is the easiest to recognise.
        name = next(name for name in moved if abs(shifts[name]) > 0.9 * max(map(abs, shifts.values())))
        before, after = (Summary(**describe(marginals[name])) for marginals in (flat, update.posterior.marginals))
        sentence = (
            f"The prior looks vague but is not, at the scale of these data: it moves {name} from "
            f"{_centre(before)} under the reference prior to {_centre(after)}."
        )
        check.findings.append(Finding(topic="vagueness", flagged=True, sentence=sentence))


def _answer(check: PriorCheck, update: Update) -> None:
    question = update.question
    assert question is not None
    answer = check.question = question.answer(update.posterior)
    strength = answer.crossing_strength = question.crossing_strength(update.prior, update.rows)
    if strength is not None:
        crossing = f"it crosses {question.threshold:g} at {number(strength, digits=3)} times your prior's weight"
    elif answer.error is not None:
        crossing = f"these come from exact draws, with a standard error of {answer.error:.1g}"
    elif update.prior.tempered(1.0) is None:
        crossing = "this prior has no strength to vary"
    else:
        crossing = (
            f"no prior up to {WIDEST_STRENGTH:,.0f} times weaker or stronger takes it across {question.threshold:g}"
        )
    flagged, said = conclusions(question, check.sensitivity)
    check.findings.append(Finding(topic="question", flagged=flagged, sentence=f"{said}; {crossing}."))
