"""Fills in what earlier releases did not store, so that no reader needs to know which release wrote a file.

A migration only adds to a record. It leaves a record of the present release as it is.
"""

import math
import re

from conjcheck.analytic.core.phrases import sentence
from conjcheck.validation.results.headline import headline
from conjcheck.validation.results.plans import is_true_at
from conjcheck.validation.results.records.analyses import Estimate
from conjcheck.validation.results.records.base import Errors
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.records.reference import ExactParameter
from conjcheck.validation.results.verdicts import Verdict

# The standard error of a normal's 2.5% quantile, over that of its mean.
_END_PER_MEAN = 2.7
# A plan's question as it is stored: "p > 0.3", "ratio < 1" or "0.1 < p < 0.2".
_NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"
_QUESTION = re.compile(rf"(?:(?P<lower>{_NUMBER}) <=? )?(?P<name>\w+) (?P<sign>[<>])=? (?P<bound>{_NUMBER})")
_CENTRING = re.compile(rf"(?P<name>.+) was centred at its mean, (?P<mean>{_NUMBER})")
_OPENING = re.compile(r"^(Do not [^:]*: |This fit is usable; )")


def migrate(results: Results) -> None:
    for case in results.cases:
        _add_question(case)
        _add_standard_errors(case)
        _add_shifted_centres(case)
        _add_posterior_extents(case)
        _add_sides_of_truths(case)
        _add_usability(case)
        _add_centres(case)


def _add_centres(case: CaseRecord) -> None:
    """Where a moderator was centred was said only among the choices."""
    if case.pooling is None or case.pooling.centres:
        return
    for choice in case.choices:
        if centring := _CENTRING.fullmatch(choice):
            case.pooling.centres[centring["name"]] = float(centring["mean"])


def _add_usability(case: CaseRecord) -> None:
    """Whether a fit could be used was said only by the opening of its remedy or, before remedies, by its verdict."""
    if case.mcmc is None or case.usable is not None:
        return
    if case.remedy:
        case.usable = not case.remedy.sentence.startswith("Do not")
        case.remedy.step = sentence(_OPENING.sub("", case.remedy.sentence))
    else:
        case.usable = case.verdict is Verdict.AGREE
    case.headline = headline(case.usable, case.verdict, None, case.basis)


def _add_question(case: CaseRecord) -> None:
    """The answer to a question was stored with the advice alone."""
    if case.question is None and case.prior_check:
        case.question = case.prior_check.question


def _add_standard_errors(case: CaseRecord) -> None:
    """A weighted answer had only the error of each mean. The others are taken to be as a normal's."""
    parameters = case.exact.parameters if case.exact else {}
    alternatives = case.prior_check.sensitivity if case.prior_check else []
    for name, parameter in parameters.items():
        if not _add_errors_from_mean(parameter):
            continue
        # Under another prior, a summary is known no better.
        for alternative in alternatives:
            summary = alternative.parameters.get(name)
            if summary and summary.errors is None:
                summary.errors = parameter.errors
    for prediction in case.predictions or []:
        for estimate in (prediction.mean, prediction.new):
            if estimate:
                _add_errors_from_mean(estimate)


def _add_errors_from_mean(summary: ExactParameter | Estimate) -> bool:
    """Returns whether it had to."""
    error = summary.mcse_mean
    if summary.errors or not error:
        return False
    end_error = _END_PER_MEAN * error
    summary.errors = Errors(mean=error, sd=error, median=error, lower=end_error, upper=end_error)
    return True


def _add_shifted_centres(case: CaseRecord) -> None:
    """A shift under another prior was one of means in a closed form; in a solved model, of medians in half-widths."""
    if case.prior_check is None:
        return
    for alternative in case.prior_check.sensitivity:
        if alternative.shift is not None and alternative.shifted_centre is None:
            alternative.shifted_centre = "median" if alternative.scaled else "mean"
        if alternative.scaled and "is_shift_in_sds" not in alternative.model_fields_set:
            alternative.is_shift_in_sds = False


def _add_posterior_extents(case: CaseRecord) -> None:
    """A posterior's shading covered its whole panel."""
    if case.sequential is None:
        return
    for frame in case.sequential.frames:
        if frame.posterior and frame.posterior_extent is None:
            frame.posterior_extent = frame.extent


def _add_sides_of_truths(case: CaseRecord) -> None:
    """A plan did not say on which side of its question each truth lies."""
    if not (case.plan and case.design and (question := _QUESTION.fullmatch(case.design.question))):
        return
    if question["sign"] == ">":
        lower = float(question["bound"])
        upper = math.inf
    else:
        lower = float(question["lower"] or -math.inf)
        upper = float(question["bound"])
    contrast = None if question["name"] == case.design.parameter else question["name"]
    for row in case.plan:
        if row.truth is not None and row.is_true is None:
            row.is_true = is_true_at(row, contrast, lower, upper)
