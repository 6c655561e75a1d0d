"""Advice on a prior: what it says, whether the data conflict with it, how much it matters, and the fit."""

from itertools import islice
from typing import Any

import numpy as np

from conjcheck.analytic.distributions.base import describe
from conjcheck.validation.advice.fit import check_fit
from conjcheck.validation.advice.sensitivity import check_sensitivity
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import Finding, PriorCheck, Summary
from conjcheck.validation.wording import interval, number

CONFLICT_BELOW = 0.01


def check_prior(case: TableCase, rng: np.random.Generator) -> PriorCheck:
    check = PriorCheck()
    if case.prior.improper_because():
        sentence = "The prior is improper: it has no interval, predicts no data, and cannot conflict with them."
        check.findings.append(Finding(topic="meaning", flagged=False, sentence=sentence))
    else:
        _explain(check, case)
        if case.rows.n:
            _check_conflict(check, case, rng)
    check_sensitivity(check, case)
    check_fit(check, case.posterior, case.rows, rng)
    return check


def _explain(check: PriorCheck, case: TableCase) -> None:
    prior = case.prior
    # The posterior's default row is the one that has the mean of x.
    predictive = prior.predictive_marginals(case.posterior.new_row())
    check.parameters = {name: Summary(**row) for name, row in prior.described.items()}
    check.predictive = {name: Summary(**describe(marginal)) for name, marginal in predictive.items()}
    weights = prior.weight(case.rows)
    check.weight = {name: float(weight) if np.isfinite(weight) else None for name, weight in weights.items()}

    def ranges(summaries: dict[str, Summary]) -> str:
        listed = [f"{name} from {interval(s.lower, s.upper)}" for name, s in islice(summaries.items(), 3)]
        return ", ".join(listed) + (f" (and {len(summaries) - 3} more)" if len(summaries) > 3 else "")

    worth = " and ".join(f"{number(weight, digits=3)} for {name}" for name, weight in weights.items())
    sentence = f"With 95% probability the prior puts {ranges(check.parameters)}, and a new {ranges(check.predictive)}"
    sentence += f"; its weight in observations is {worth}." if worth else "."
    (name, marginal), (column, predicted) = next(iter(prior.marginals.items())), next(iter(predictive.items()))
    pictures = [curves.curve(name, {"prior": marginal}), curves.curve(f"new {column}", {"prior": predicted})]
    check.findings.append(Finding(topic="meaning", flagged=False, sentence=sentence, curves=pictures))


def _check_conflict(check: PriorCheck, case: TableCase, rng: np.random.Generator) -> None:
    rows = case.rows if case.rows.count.all() else case.rows.take(case.rows.count > 0)
    conflict = case.prior.conflict(rows, rng)
    check.conflict_p, check.conflict_error = conflict.p, conflict.error
    flagged = conflict.p < CONFLICT_BELOW
    if conflict.error is None:
        size = f"{conflict.p:.2g}" if conflict.p else "below 1e-300"
    elif conflict.p <= 1.5 * conflict.error:
        size = f"below {3 * conflict.error:.1g} (by simulation)"
    else:
        size = f"{conflict.p:.2g} (simulated, standard error {conflict.error:.1g})"
    verb = "conflict" if flagged else "do not conflict"
    sentence = f"The data {verb} with the prior: under it, data this surprising have probability {size}."
    pictures = []
    if conflict.expected is not None and np.isfinite(conflict.observed):
        # The quantiles of our own count distributions cost a long sum each, and draws do for a picture.
        expected: Any = conflict.expected
        expected = expected.rvs(20_000, rng) if getattr(expected, "discrete", False) else expected
        pictures = [curves.curve(conflict.label, {"prior": expected}, mark=float(conflict.observed))]
    check.findings.append(Finding(topic="conflict", flagged=flagged, sentence=sentence, curves=pictures))
