"""Checks whether a solved model's likelihood fits. Each statistic leaves out what the parameters could absorb.

A bad fit is checked again under faint priors, since a prior that conflicts with the data can cause one too. Every
argument named `sets` is shaped (data set, row), with the real data first.
"""

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
from scipy import special, stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.rows import RowLikelihood
from conjcheck.validation.advice import fit_statistics
from conjcheck.validation.advice.predictive import (
    MOST_ROWS,
    TOO_FEW_ROWS,
    ByQuantity,
    fits_badly,
    judge_fit,
    not_checked,
    single_rows,
    with_remark,
)
from conjcheck.validation.advice.tempering import EFFORT, FAINT_POWERS
from conjcheck.validation.cases.parts import with_replicates
from conjcheck.validation.results.records.advice import Finding, PriorCheck

# The priors are blamed only if faint ones raise the p-value above this. Two p-values on either side of the limit, but
# near it, are no sign of a conflict.
_CLEARLY_FITS = 0.05


def check_solved_fit(
    solution: Solution,
    unscalable: Collection[str],
    likelihood: RowLikelihood | str,
    rng: np.random.Generator,
) -> PriorCheck:
    """Runs the predictive check. In place of the `likelihood` may stand the reason that it cannot be simulated.

    The priors of the `unscalable` variables are never weakened.
    """
    if isinstance(likelihood, str):
        return not_checked(likelihood)
    if likelihood.rows.n < fit_statistics.FEWEST_ROWS:
        return not_checked(TOO_FEW_ROWS)
    rows = single_rows(likelihood.rows, MOST_ROWS, rng)
    as_stated = _predictive_check(solution, likelihood, rows, rng)
    if not fits_badly(as_stated):
        return as_stated

    faint = _under_faint_priors(solution, unscalable)
    under_faint = None if faint is None else _predictive_check(faint, likelihood, rows, rng)
    if under_faint is None or under_faint.fit_p is None:
        return with_remark(as_stated, "A prior may be the cause: there is no answer under much weaker ones.")
    if under_faint.fit_p <= _CLEARLY_FITS:
        return under_faint
    sentence = (
        f"The data conflict with the priors: they are unlike replicated data (p = {as_stated.fit_p:.2g}), "
        "unless the priors are made much weaker."
    )
    conflict = Finding(topic="conflict", flagged=True, sentence=sentence)
    return under_faint.model_copy(update={"findings": [conflict, *under_faint.findings]})


def _under_faint_priors(solution: Solution, unscalable: Collection[str]) -> Solution | None:
    """The solution under the faintest power of the priors that can be solved, if any can."""
    names = [name for name in solution.hyperpriors if name not in unscalable]
    for power in FAINT_POWERS:
        report(ProgressReport("Advice: solving again with faint priors, to tell a bad likelihood from a bad prior"))
        if not names:
            return solution
        try:
            return solution.with_prior_powers(dict.fromkeys(names, power), only=(), effort=EFFORT)
        except InputError:
            continue
    return None


def _predictive_check(
    solution: Solution, likelihood: RowLikelihood, rows: Rows, rng: np.random.Generator
) -> PriorCheck:
    def measure(replicates: int) -> ByQuantity:
        measured = _measure(solution, likelihood, rows, replicates, rng)
        return {("y", statistic): np.nan_to_num(values) for statistic, values in measured.items()}

    try:
        return judge_fit(measure, len(rows))
    except ValueError:
        # NumPy refuses a mean that overflows, or that the link let leave its range.
        return not_checked("the posterior allows values from which no data can be drawn")


def _measure(
    solution: Solution, likelihood: RowLikelihood, rows: Rows, replicates: int, rng: np.random.Generator
) -> fit_statistics.Measured:
    """Replicates the data, and measures the statistics that suit the likelihood."""
    draws = solution.resample(replicates, rng)
    sets = with_replicates(likelihood, draws, rows, rng)
    # Only means keep correlated coefficients in step, but a lone scale may have none.
    average: Any = np.median if likelihood.design is None else np.mean
    typical = likelihood.law({name: average(values, axis=0, keepdims=True) for name, values in draws.items()}, rows)
    if likelihood.kind == "groups":
        return fit_statistics.of_groups(sets, rows)
    design, inputs = _design_and_inputs(likelihood, rows)
    if fit_statistics.is_censored(rows):
        return fit_statistics.of_lifetimes(sets, rows, typical, design, inputs, likelihood.has_shape, rng)
    if likelihood.kind in ("counts", "binary"):
        return _of_discrete_response(sets, likelihood.kind, "trials" in rows.columns, typical, design, inputs)
    return _of_continuous_response(sets, likelihood.kind, typical, design, inputs)


def _design_and_inputs(likelihood: RowLikelihood, rows: Rows) -> tuple[Array, dict[str, Array]]:
    """The design's columns that these rows use, shaped (row, column); and the standardised inputs that vary in them."""
    if likelihood.design is None:
        return np.ones((len(rows), 1)), {}
    sparse_design = likelihood.design[rows["row"]]
    design = sparse_design[:, np.unique(sparse_design.indices)].toarray()
    inputs = {}
    for name, whole_column in islice(likelihood.inputs.items(), fit_statistics.MOST_INPUTS):
        column = whole_column[rows["row"]]
        if np.ptp(column):
            inputs[name] = stats.zscore(column)
    return design, inputs


def _of_discrete_response(
    sets: Array, kind: str, has_trials: bool, typical: Any, design: Array, inputs: dict[str, Array]
) -> fit_statistics.Measured:
    """The statistics of counts or binary data, from their Pearson residuals about the `typical` distribution."""
    sds = np.maximum(typical.std()[0], 1e-12)
    # The weights are those of iteratively reweighted least squares, under the logit link or else the log.
    weights = sds if has_trials or kind == "binary" else typical.mean()[0] / sds
    fit = fit_statistics.LeastSquares(design * weights[:, None])
    if fit.degrees_of_freedom < fit_statistics.FEWEST_DEGREES_OF_FREEDOM:
        return {}
    residuals = fit.residuals((sets - typical.mean()) / sds)
    measured = fit_statistics.of_counts(sets, residuals) if kind == "counts" else {}
    curves = {name: weights * column**2 for name, column in inputs.items()}
    return measured | fit_statistics.of_patterns(residuals, fit, curves, trends={})


def _of_continuous_response(
    sets: Array, kind: str, typical: Any, design: Array, inputs: dict[str, Array]
) -> fit_statistics.Measured:
    """The statistics of continuous data, from their deviations from the `typical` distribution on the link's scale."""
    fit = fit_statistics.LeastSquares(design)
    if fit.degrees_of_freedom < fit_statistics.FEWEST_DEGREES_OF_FREEDOM:
        return {}
    if kind == "real":
        deviations = sets - typical.median()
        fitted = typical.median()[0]
    elif kind == "positive":
        deviations = fit_statistics.logarithm(sets) - np.log(typical.mean())
        fitted = np.log(typical.mean()[0])
    else:
        deviations = special.logit(sets.clip(1e-12, 1 - 1e-12)) - special.logit(typical.mean())
        fitted = np.log(typical.mean()[0])
    residuals = fit.residuals(deviations)
    trends = dict(inputs)
    # With one input, the fitted values would only repeat it.
    if design.shape[1] > 2 and np.isfinite(fitted).all() and np.ptp(fitted):
        trends["the fitted values"] = stats.zscore(fitted)
    curves = {name: column**2 for name, column in inputs.items()}
    return fit_statistics.of_shape(residuals) | fit_statistics.of_patterns(residuals, fit, curves, trends)
