"""Gathers the advice on a prior: what it says, whether the data conflict with it, how much it matters, and the fit."""

import numpy as np

from conjcheck.validation.advice.conflict import alternative_findings, stated_prior_finding
from conjcheck.validation.advice.fit import check_fit
from conjcheck.validation.advice.meaning import explain_prior, intervals_text
from conjcheck.validation.advice.sensitivity import check_sensitivity
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.estimates import errors_in
from conjcheck.validation.results.records.advice import Finding, PriorCheck
from conjcheck.validation.results.records.base import Summary


def check_prior(update: Update, rng: np.random.Generator) -> PriorCheck:
    """All the advice on a closed form. Without data, that is only what its prior says."""
    advice = explain_prior(update)
    if not update.rows.n:
        return advice
    counted_rows = update.rows if update.rows.count.all() else update.rows.take(update.rows.count > 0)
    if not update.prior.improper_because():
        conflict = update.prior.conflict(counted_rows, rng)
        advice.conflict_p = conflict.p
        advice.conflict_error = conflict.error
        advice.findings.append(stated_prior_finding(conflict))

    advice.absorb(check_sensitivity(update, advice.weight))
    advice.sensitivity[0].conflict_p = advice.conflict_p
    advice.absorb(check_fit(update, rng))

    # The alternatives that were given are the last of the priors that were tried.
    first_given = len(advice.sensitivity) - len(update.alternatives)
    for prior, alternative in zip(update.alternatives, advice.sensitivity[first_given:], strict=True):
        if not prior.improper_because():
            conflict = prior.conflict(counted_rows, rng)
            alternative.conflict_p = conflict.p
            advice.findings += alternative_findings(alternative, conflict)
    return advice


def explain_solved_prior(posterior: Posterior) -> PriorCheck:
    """All that can be said of a solved model's prior without data, which is its intervals."""
    summaries = {}
    for name, row in posterior.shown(posterior.reference.described).items():
        summaries[name] = Summary(**row, errors=errors_in(posterior.reference, name))
    sentence = f"With 95% probability the prior puts {intervals_text(summaries)}."
    return PriorCheck(findings=[Finding(topic="meaning", flagged=False, sentence=sentence)])
