"""Says what a prior means: its 95% intervals, the data that it predicts, and how much data it weighs as much as."""

import re
from collections.abc import Mapping
from itertools import islice

import numpy as np

from conjcheck.analytic.distributions.base import describe
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results import curves
from conjcheck.validation.results.estimates import ends
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.wording import is_unbounded, number

# The intervals that a sentence lists. Any others are counted.
_MOST_LISTED = 3


def explain_prior(update: Update) -> PriorCheck:
    """The summaries of a closed form's prior, and a finding that words them."""
    prior = update.prior
    unit = prior.likelihood_model().unit
    if prior.improper_because():
        sentence = "The prior is improper: it has no interval, predicts no data, and cannot conflict with them."
        return PriorCheck(weight_unit=unit, findings=[Finding(topic="meaning", flagged=False, sentence=sentence)])

    # The posterior's default row is the one that has the mean of x.
    predictive_marginals = prior.predictive_marginals(update.posterior.new_row())
    parameters = {name: Summary(**row) for name, row in prior.described.items()}
    predictive = {name: Summary(**describe(marginal)) for name, marginal in predictive_marginals.items()}
    weights = {name: float(weight) for name, weight in prior.weight(update.rows).items() if np.isfinite(weight)}

    sentence = f"With 95% probability the prior puts {intervals_text(parameters)}"
    # That a single trial is 0 or 1 is no news.
    if unit != "trials":
        sentence += f", and a new {intervals_text(predictive)}"
    if weights:
        sentence += f"; {_weight_clause(update, weights, unit)}"

    # The first parameter and the first column of a new row are drawn, unless they are too wide to draw.
    parameter = next(iter(prior.marginals))
    column = next(iter(predictive))
    pictures = []
    if _is_bounded(parameters[parameter]):
        pictures.append(curves.curve(parameter, {"prior": prior.marginals[parameter]}))
    if _is_bounded(predictive[column]):
        pictures.append(curves.curve(f"new {column}", {"prior": predictive_marginals[column]}))
    return PriorCheck(
        parameters=parameters,
        predictive=predictive,
        weight=dict(weights),
        weight_unit=unit,
        findings=[Finding(topic="meaning", flagged=False, sentence=f"{sentence}.", curves=pictures)],
    )


def intervals_text(summaries: Mapping[str, Summary]) -> str:
    """The first few quantities with their 95% intervals, as in "rate from 1 to 3"."""
    phrases = []
    for name, summary in islice(summaries.items(), _MOST_LISTED):
        if _is_bounded(summary):
            phrases.append(f"{name} from {ends(summary)}")
        else:
            phrases.append(f"{name} in a range that is effectively unbounded")
    text = ", ".join(phrases)
    if len(summaries) > _MOST_LISTED:
        text += f" (and {len(summaries) - _MOST_LISTED} more)"
    return text


def _is_bounded(summary: Summary) -> bool:
    return not is_unbounded(summary.lower, summary.upper)


def _weight_clause(update: Update, weights: Mapping[str, float], unit: str) -> str:
    """States the prior's weight for each variable, beside the data's. `unit` is a plural, such as "observations"."""
    singular_unit = re.sub(r"s\b", "", unit, count=1)
    phrases = []
    for name, weight in weights.items():
        size = number(weight, digits=3)
        phrase = f"{size} {singular_unit if size == '1' else unit}"
        if len(update.prior.variables) > 1:
            phrase += f" for {name}"
        phrases.append(phrase)
    clause = f"it weighs as much as {' and '.join(phrases)}"
    if amount := update.prior.likelihood_model().amount(update.rows):
        clause += f", beside {number(amount)} in the data"
    return clause
