"""Advice on a prior: what it says, whether the data conflict with it, how much it matters, and the fit."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from conjcheck.analytic.distributions.base import describe
from conjcheck.analytic.updating.conflict import Conflict
from conjcheck.validation.advice.fit import check_fit
from conjcheck.validation.advice.sensitivity import check_sensitivity
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results import curves
from conjcheck.validation.results.estimates import ends, errors_in
from conjcheck.validation.results.records.advice import Alternative, Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.wording import bayes_factor, is_unbounded, number

CONFLICT_BELOW = 0.01
_CHEAP_SUM = 2000
# Kass and Raftery's (1995) words, by the least Bayes factor that earns them.
_STRENGTH_OF_EVIDENCE = {150: "very strongly", 20: "strongly", 3: "moderately"}


def check_prior(update: Update, rng: np.random.Generator) -> PriorCheck:
    check = PriorCheck(weight_unit=update.prior.likelihood_model().unit)
    if update.prior.improper_because():
        sentence = "The prior is improper: it has no interval, predicts no data, and cannot conflict with them."
        check.findings.append(Finding(topic="meaning", flagged=False, sentence=sentence))
    else:
        _explain(check, update)
    if not update.rows.n:
        return check
    rows = update.rows if update.rows.count.all() else update.rows.take(update.rows.count > 0)
    if not update.prior.improper_because():
        _check_conflict(check, update.prior.conflict(rows, rng))
    check_sensitivity(check, update)
    check.sensitivity[0].conflict_p = check.conflict_p
    check.absorb(check_fit(update, rng))
    for prior, other in zip(update.alternatives, check.sensitivity[-len(update.alternatives) :], strict=False):
        if not prior.improper_because():
            _weigh_alternative(check, other, prior.conflict(rows, rng))
    return check


def _range(summary: Summary) -> str:
    if is_unbounded(summary.lower, summary.upper):
        return "in a range that is effectively unbounded"
    return f"from {ends(summary)}"


def _ranges(summaries: Mapping[str, Summary]) -> str:
    listed = [f"{name} {_range(summary)}" for name, summary in islice(summaries.items(), 3)]
    return ", ".join(listed) + (f" (and {len(summaries) - 3} more)" if len(summaries) > 3 else "")


def explain_solved_prior(posterior: Posterior) -> PriorCheck:
    """All that can be said of a solved model's prior without data."""
    summaries = {
        name: Summary(**row, errors=errors_in(posterior.reference, name))
        for name, row in posterior.shown(posterior.reference.described).items()
    }
    sentence = f"With 95% probability the prior puts {_ranges(summaries)}."
    return PriorCheck(findings=[Finding(topic="meaning", flagged=False, sentence=sentence)])


def _explain(check: PriorCheck, update: Update) -> None:
    prior = update.prior
    # The posterior's default row is the one that has the mean of x.
    predictive = prior.predictive_marginals(update.posterior.new_row())
    check.parameters = {name: Summary(**row) for name, row in prior.described.items()}
    check.predictive = {name: Summary(**describe(marginal)) for name, marginal in predictive.items()}
    weights = {name: float(weight) for name, weight in prior.weight(update.rows).items() if np.isfinite(weight)}
    check.weight = dict(weights)
    sentence = f"With 95% probability the prior puts {_ranges(check.parameters)}"
    # That a single trial is 0 or 1 is no news.
    sentence += "" if check.weight_unit == "trials" else f", and a new {_ranges(check.predictive)}"
    if weights:
        for_each = [f" for {name}" * (len(prior.variables) > 1) for name in weights]
        unit, sizes = str(check.weight_unit), [number(weight, digits=3) for weight in weights.values()]
        sizes = [f"{size} {re.sub(r's\b', '', unit, count=1) if size == '1' else unit}" for size in sizes]
        sentence += f"; it weighs as much as {' and '.join(map(str.__add__, sizes, for_each))}"
        amount = prior.likelihood_model().amount(update.rows)
        sentence += f", beside {number(amount)} in the data" if amount else ""
    name, column = next(iter(prior.marginals)), next(iter(predictive))
    drawn = [(name, prior.marginals[name], check.parameters[name])]
    drawn += [(f"new {column}", predictive[column], check.predictive[column])]
    pictures = [curves.curve(title, {"prior": d}) for title, d, summary in drawn if _range(summary).startswith("from")]
    check.findings.append(Finding(topic="meaning", flagged=False, sentence=f"{sentence}.", curves=pictures))


def _conflict_finding(conflict: Conflict, prior: str) -> Finding:
    flagged = conflict.p < CONFLICT_BELOW
    if conflict.error is None:
        size = f"{conflict.p:.2g}" if conflict.p else "below 1e-300"
    elif conflict.p <= 1.5 * conflict.error:
        size = f"below {3 * conflict.error:.1g} (by simulation)"
    else:
        size = f"{conflict.p:.2g} (simulated, standard error {conflict.error:.1g})"
    verb = "conflict" if flagged else "do not conflict"
    sentence = f"The data {verb} with {prior}: under it, data this surprising have probability {size}."
    return Finding(topic="conflict", flagged=flagged, sentence=sentence)


def _check_conflict(check: PriorCheck, conflict: Conflict) -> None:
    check.conflict_p, check.conflict_error = conflict.p, conflict.error
    finding = _conflict_finding(conflict, "the prior")
    if conflict.expected is not None and np.isfinite(conflict.observed):
        # A large quantile of our own count distributions costs a long sum, and then draws do for a picture.
        expected: Any = conflict.expected
        if getattr(expected, "discrete", False):
            draws = expected.rvs(20_000, 0)
            expected = expected if max(draws.max(), conflict.observed) <= _CHEAP_SUM else draws
        finding.curves = [curves.curve(conflict.label, {"prior": expected}, mark=float(conflict.observed))]
    check.findings.append(finding)


def _weigh_alternative(check: PriorCheck, other: Alternative, conflict: Conflict) -> None:
    other.conflict_p = conflict.p
    if conflict.p < CONFLICT_BELOW:
        check.findings.append(_conflict_finding(conflict, other.name))
    if other.log_bayes_factor is None:
        return
    size = abs(other.log_bayes_factor)
    how = next((words for least, words in _STRENGTH_OF_EVIDENCE.items() if size >= np.log(least)), "only slightly")
    better, worse = (other.name, "your prior") if other.log_bayes_factor > 0 else ("your prior", other.name)
    sentence = f"The data favour {better} over {worse} {how}, by a Bayes factor of {bayes_factor(size)}."
    check.findings.append(Finding(topic="evidence", flagged=False, sentence=sentence))
