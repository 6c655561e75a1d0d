"""Checks whether a closed form's estimates, and its answer to a question, depend on the prior.

The data are analysed again under a weaker prior, a stronger one, the reference prior and any alternatives that were
given. Nobody proposed the stronger one, so it is shown for comparison but never flags a result.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.distributions.base import Distribution, describe, moments
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.questions import WIDEST_STRENGTH, Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.curves import MOST_PLOTTED
from conjcheck.validation.results.records.advice import Alternative, Answer, Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.wording import chance, number, prior_label

# By the name of each alternative, the factor on the prior's weight.
STRENGTHS = {"weaker": 0.25, "stronger": 4.0}
# In posterior sds.
NOTABLE_SHIFT = 0.5
# A prior looks vague if it weighs less than this, and also less than this share of the data's weight.
VAGUE_WEIGHT = 0.1
VAGUE_SHARE = 0.01
# A normal's interquartile range, in sds.
_IQR_IN_SDS = 1.349


def check_sensitivity(update: Update, prior_weights: Mapping[str, float | None]) -> PriorCheck:
    """The results under each prior, and the findings on them. `prior_weights` are the stated prior's, by variable.

    The stated prior comes first, and any alternatives that were given come last.
    """
    log_evidence = update.prior.evidence(update.rows)
    alternatives = [_under_prior(name, prior, update, log_evidence) for name, prior in _priors_to_try(update).items()]
    # Any parameter that is shown for having moved most must be shown under the stated prior too.
    stated = alternatives[0]
    for alternative in alternatives:
        if name := alternative.shifted_parameter:
            stated.parameters.setdefault(name, Summary(**update.posterior.described[name]))

    check = PriorCheck(sensitivity=alternatives)
    plausible = [alternative for alternative in check.plausible if alternative.shift is not None]
    check.findings.append(_shift_finding(plausible, alternatives[1:]))
    has_reference_posterior = any(alternative.name == "reference" for alternative in plausible)
    if has_reference_posterior:
        check.findings += _vagueness_findings(update, prior_weights)
    if question := update.question:
        answer = question.answer(update.posterior)
        answer.crossing_strength = question.crossing_strength(update.prior, update.rows)
        crossing = _crossing_clause(question, answer, update.prior)
        flagged, text = conclusions(question, alternatives)
        check.question = answer
        check.findings.append(Finding(topic="question", flagged=flagged, sentence=f"{text}; {crossing}."))
    return check


def chances_under(question: Question, priors: Sequence[Alternative]) -> str:
    """A clause that gives the question's probability under each prior that has one."""
    chances = []
    for prior in priors:
        if prior.probability is not None:
            chances.append(f"{chance(prior.probability, prior.probability_error)} under {prior.called}")
    return f"P({question}) is {listed(chances)}"


def conclusions(question: Question, priors: Sequence[Alternative]) -> tuple[bool, str]:
    """Whether a plausible prior changes the conclusion, and what each prior says. The stated prior comes first."""
    answered = [(prior, prior.probability) for prior in priors if prior.probability is not None]
    _, stated_probability = answered[0]
    reaches = stated_probability >= question.threshold
    differing = [prior for prior, probability in answered if (probability >= question.threshold) != reaches]

    chances = chances_under(question, priors)
    verb = "reaches" if reaches else "does not reach"
    opening = f"{chances}. The conclusion, that it {verb} {question.threshold:g},"
    if any(prior.name != "stronger" for prior in differing):
        changed_under = listed([prior.called for prior in differing])
        return True, f"{opening} depends on the prior: it changes under {changed_under}"
    if differing:
        return False, f"{opening} changes only under the stronger prior, which is shown for comparison"
    if len(answered) > 1:
        return False, f"{opening} is the same under each"
    return False, chances


def _priors_to_try(update: Update) -> dict[str, Model]:
    priors = {"yours": update.prior}
    for name, strength in STRENGTHS.items():
        if tempered := update.prior.tempered(strength):
            priors[name] = tempered
    if not update.prior.is_reference:
        priors["reference"] = update.prior.reference_prior()
    for index, prior in enumerate(update.alternatives, 1):
        priors[f"alternative {index}"] = prior
    return priors


def _under_prior(name: str, prior: Model, update: Update, stated_log_evidence: float | None) -> Alternative:
    """The results of the same data under another prior, or a note that says why it has no posterior."""
    record = Alternative(name=name, prior=prior.stated())
    if record.is_stated:
        record.label = prior_label(record.prior)
    try:
        posterior = prior.posterior(update.rows).require_proper()
        stated_marginals = update.posterior.marginals
        shifts = {entry: _shift(marginal, posterior.marginals[entry]) for entry, marginal in stated_marginals.items()}
    except InputError as error:
        record.note = str(error)
        return record

    shifted = max(shifts, key=lambda entry: abs(shifts[entry]))
    record.shifted_parameter = shifted
    record.shift = shifts[shifted]
    stated_mean, stated_sd = moments(stated_marginals[shifted])
    other_mean, _ = moments(posterior.marginals[shifted])
    has_moments = stated_mean is not None and other_mean is not None and stated_sd
    record.shifted_centre = "mean" if has_moments else "median"
    shown = [*islice(shifts, MOST_PLOTTED), shifted]
    record.parameters = {entry: Summary(**describe(posterior.marginals[entry])) for entry in shown}
    if stated_log_evidence is not None:
        log_evidence = prior.evidence(update.rows)
        if log_evidence is not None:
            record.log_bayes_factor = log_evidence - stated_log_evidence
    if update.question:
        answer = update.question.answer(posterior)
        record.probability = answer.probability
        record.probability_error = answer.error
    return record


def _shift(first: Distribution, second: Distribution) -> float:
    """How far the second mean is from the first, in the first's sds. Without moments, quartiles stand in."""
    first_centre, unit = moments(first)
    second_centre, _ = moments(second)
    if first_centre is None or second_centre is None or not unit:
        lower, first_centre, upper = first.ppf([0.25, 0.5, 0.75])
        second_centre = second.median()
        unit = max((upper - lower) / _IQR_IN_SDS, 1e-300)
    return float((comparable(first, second_centre) - first_centre) / unit)


def _size_of_shift(alternative: Alternative) -> float:
    return abs(alternative.shift or 0)


def _shift_predicate(alternative: Alternative) -> str:
    centre = f"the {alternative.shifted_centre} of {alternative.shifted_parameter}"
    return f"moves {centre} by {alternative.shift:+z.2f} posterior sd"


def _shift_finding(plausible: Sequence[Alternative], others: Sequence[Alternative]) -> Finding:
    """The finding on the `plausible` prior that moves an estimate most. `others` are all but the stated one."""
    if not plausible:
        sentence = "There is no other prior to compare with; give one as an alternative."
        return Finding(topic="sensitivity", flagged=False, sentence=sentence)
    largest = max(plausible, key=_size_of_shift)
    flagged = _size_of_shift(largest) > NOTABLE_SHIFT
    verb = "depends" if flagged else "depends little"
    sentence = f"The estimate {verb} on the prior: {largest.called} {_shift_predicate(largest)}"
    largest_of_all = max(others, key=_size_of_shift)
    if _size_of_shift(largest_of_all) > _size_of_shift(largest):
        effect = _shift_predicate(largest_of_all)
        sentence += f". Only {largest_of_all.called}, which is shown for comparison, does more: it {effect}"
    elif len(others) > 1:
        sentence += ", and no other does more"
    return Finding(topic="sensitivity", flagged=flagged, sentence=f"{sentence}.")


def _vagueness_findings(update: Update, prior_weights: Mapping[str, float | None]) -> list[Finding]:
    """A warning, if a prior of next to no weight still moves an estimate from where the reference prior has it."""
    vague_below = min(VAGUE_WEIGHT, VAGUE_SHARE * update.prior.likelihood_model().amount(update.rows))
    entries: list[str] = []
    for variable in update.prior.variables:
        if (prior_weights.get(variable.name) or np.inf) < vague_below:
            entries += variable.entries
    if not entries:
        return []
    under_reference = update.prior.reference_prior().posterior(update.rows).marginals
    under_stated = update.posterior.marginals
    shifts = {entry: abs(_shift(under_reference[entry], under_stated[entry])) for entry in entries}
    moved = [entry for entry in entries if shifts[entry] > NOTABLE_SHIFT]
    if not moved:
        return []
    # The first entry is the intercept where there is one, which is the easiest to recognise.
    name = next(entry for entry in moved if shifts[entry] > 0.9 * max(shifts.values()))
    sentence = (
        f"The prior looks vague but is not, at the scale of these data: it moves {name} from "
        f"{_centre_text(under_reference[name])} under the reference prior to {_centre_text(under_stated[name])}."
    )
    return [Finding(topic="vagueness", flagged=True, sentence=sentence)]


def _centre_text(marginal: Distribution) -> str:
    summary = Summary(**describe(marginal))
    return number(summary.median if summary.mean is None else summary.mean, summary.sd)


def _crossing_clause(question: Question, answer: Answer, prior: Model) -> str:
    """Says at what weight of the prior the answer would cross its threshold, or why that is not known."""
    if answer.crossing_strength is not None:
        strength = number(answer.crossing_strength, digits=3)
        return f"it crosses {question.threshold:g} at {strength} times your prior's weight"
    if answer.error is not None:
        return f"these come from exact draws, with a standard error of {answer.error:.1g}"
    if prior.tempered(1.0) is None:
        return "this prior has no strength to vary"
    return f"no prior up to {WIDEST_STRENGTH:,.0f} times weaker or stronger takes it across {question.threshold:g}"
