"""Checks whether a closed form's likelihood fits the data.

The replicates come from the posterior under the reference prior, so that a bad prior is not blamed on the likelihood.
"""

from dataclasses import replace

import numpy as np

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.one_parameter import OneParameter
from conjcheck.validation.advice import fit_statistics
from conjcheck.validation.advice.predictive import (
    MOST_ROWS,
    MOST_VALUES,
    ONLY_LABELS,
    REPLICATES,
    TOO_FEW_ROWS,
    ByQuantity,
    judge_fit,
    not_checked,
    single_rows,
)
from conjcheck.validation.cases.parts import with_replicates
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.records.advice import PriorCheck

# However many values a row holds, there is room for so many rows.
_LEAST_ROW_LIMIT = 20


def check_fit(update: Update, rng: np.random.Generator) -> PriorCheck:
    reference_prior = update.prior.reference_prior()
    posterior = reference_prior.posterior(update.rows)
    if reason := _reason_to_skip(update, posterior):
        return not_checked(reason)
    values_per_row = update.rows.y[0].size
    most_rows = min(MOST_ROWS, max(_LEAST_ROW_LIMIT, MOST_VALUES // REPLICATES // values_per_row))
    rows = single_rows(update.rows, most_rows, rng)
    simulator = replace(update, prior=reference_prior)

    def measure(replicates: int) -> ByQuantity:
        sets = with_replicates(simulator, posterior.sample(replicates, rng), rows, rng)
        measured = {}
        for name, column in zip(posterior.predictives, posterior.predictive_columns(sets), strict=True):
            for statistic, values in _statistics(column, posterior, rows, rng).items():
                measured[name, statistic] = np.nan_to_num(values)
        return measured

    return judge_fit(measure, rows.y.size)


def _reason_to_skip(update: Update, posterior: Model) -> str | None:
    if posterior.roles["y"] in (domains.BINARY, domains.LABEL):
        return ONLY_LABELS
    if update.summarised:
        return "a mean and an sd do not show the shape of the data"
    if update.rows.n < fit_statistics.FEWEST_ROWS:
        return TOO_FEW_ROWS
    if posterior.improper_because():
        return "the data alone do not determine the parameters"
    return None


def _statistics(sets: Array, posterior: Model, rows: Rows, rng: np.random.Generator) -> fit_statistics.Measured:
    """The statistics that suit one column of the data. `sets` are shaped (data set, row), with the real data first."""
    if isinstance(posterior, Regression):
        return fit_statistics.of_regression(sets, posterior, rows)
    if isinstance(posterior, OneParameter) and fit_statistics.is_censored(rows):
        typical = posterior.likelihood(posterior.distribution.median(), {})
        intercept = np.ones((len(rows), 1))
        return fit_statistics.of_lifetimes(sets, rows, typical, design=intercept, inputs={}, has_shape=False, rng=rng)
    domain = posterior.roles["y"]
    if domain is domains.COUNT:
        return fit_statistics.of_counts(sets, fit_statistics.standardised(sets))
    return fit_statistics.of_measurements(sets, domain)
