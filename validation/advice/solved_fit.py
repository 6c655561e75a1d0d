"""Does a solved model's likelihood fit? Each statistic leaves out what the model's parameters could absorb."""

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
from scipy import special, stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.analytic.solver.solution import Solution
from conjcheck.front_ends.rows import RowLikelihood
from conjcheck.validation.advice.fit import (
    MOST_ROWS,
    ByQuantity,
    judge_fit,
    not_checked,
    single_rows,
)
from conjcheck.validation.advice.fit_statistics import (
    FEWEST_FREE,
    FEWEST_ROWS,
    MOST_INPUTS,
    LeastSquares,
    Measured,
    logarithm,
    of_counts,
    of_groups,
    of_lifetimes,
    patterns,
    shape_of,
)
from conjcheck.validation.advice.power_scaling import EFFORT, FAINT
from conjcheck.validation.cases.parts import with_replicates
from conjcheck.validation.results.records.advice import Finding, PriorCheck

_CLEARLY_FITS = 0.05


def _design(likelihood: RowLikelihood, rows: Rows) -> tuple[Array, dict[str, Array]]:
    if likelihood.design is None:
        return np.ones((len(rows), 1)), {}
    design = likelihood.design[rows["row"]]
    inputs = {name: x[rows["row"]] for name, x in islice(likelihood.inputs.items(), MOST_INPUTS)}
    used = design[:, np.unique(design.indices)].toarray()
    return used, {name: stats.zscore(x) for name, x in inputs.items() if np.ptp(x)}


def _of_regression(sets: Array, likelihood: RowLikelihood, rows: Rows, typical: Any) -> Measured:
    (design, inputs), kind, weights = _design(likelihood, rows), likelihood.kind, np.ones(len(rows))
    if kind == "real":
        scaled = sets - typical.median()
    elif kind == "positive":
        scaled = logarithm(sets) - np.log(typical.mean())
    elif kind == "unit":
        scaled = special.logit(sets.clip(1e-12, 1 - 1e-12)) - special.logit(typical.mean())
    else:
        sd = np.maximum(typical.std()[0], 1e-12)
        # As in iteratively reweighted least squares, under the log or logit link.
        weights = sd if "trials" in rows.columns or kind == "binary" else typical.mean()[0] / sd
        scaled = (sets - typical.mean()) / sd
    fit = LeastSquares(design * weights[:, None])
    if fit.freedom < FEWEST_FREE:
        return {}
    residuals = fit.residuals(scaled)
    if kind in ("counts", "binary"):
        found = of_counts(sets, residuals) if kind == "counts" else {}
        return found | patterns(residuals, fit, {name: weights * x**2 for name, x in inputs.items()}, {})
    fitted, spreads = typical.median()[0] if kind == "real" else np.log(typical.mean()[0]), dict(inputs)
    if design.shape[1] > 2 and np.isfinite(fitted).all() and np.ptp(fitted):
        spreads["the fitted values"] = stats.zscore(fitted)
    return shape_of(residuals) | patterns(residuals, fit, {name: x**2 for name, x in inputs.items()}, spreads)


def _judged(solution: Solution, likelihood: RowLikelihood, rows: Rows, rng: np.random.Generator) -> PriorCheck:
    def measure(replicates: int) -> ByQuantity:
        draws = solution.resample(replicates, rng)
        sets = with_replicates(likelihood, draws, rows, rng)
        # Only means keep correlated coefficients in step, but a lone scale may have none.
        middle: Any = np.median if likelihood.design is None else np.mean
        typical = likelihood.law({name: middle(each, axis=0, keepdims=True) for name, each in draws.items()}, rows)
        if likelihood.kind == "groups":
            found = of_groups(sets, rows)
        elif not np.all(rows.columns.get("event", 1)):
            found = of_lifetimes(sets, rows, typical, *_design(likelihood, rows), likelihood.has_shape, rng)
        else:
            found = _of_regression(sets, likelihood, rows, typical)
        return {("y", statistic): np.nan_to_num(values) for statistic, values in found.items()}

    try:
        return judge_fit(measure, len(rows))
    except ValueError:
        # NumPy refuses a mean that overflows, or that the link let leave its range.
        return not_checked("the posterior allows values from which no data can be drawn")


def _under_faint_priors(solution: Solution, unscalable: Collection[str], progress: Progress) -> Solution | None:
    names = [name for name in solution.hyperpriors if name not in unscalable]
    for power in FAINT:
        progress(ProgressReport("Advice: solving again with faint priors, to tell a bad fit from a bad prior"))
        try:
            return solution.powered(dict.fromkeys(names, power), only=(), effort=EFFORT) if names else solution
        except InputError:
            continue
    return None


def check_solved_fit(
    solution: Solution,
    unscalable: Collection[str],
    likelihood: RowLikelihood | str,
    rng: np.random.Generator,
    progress: Progress,
) -> PriorCheck:
    """In place of the likelihood may stand the reason that it cannot be simulated."""
    if isinstance(likelihood, str) or likelihood.rows.n < FEWEST_ROWS:
        return not_checked(likelihood if isinstance(likelihood, str) else "there are too few rows")
    rows = single_rows(likelihood.rows, MOST_ROWS, rng)
    found = _judged(solution, likelihood, rows, rng)
    if found.findings[0].flagged:
        faint = _under_faint_priors(solution, unscalable, progress)
        again = faint and _judged(faint, likelihood, rows, rng)
        if not again or again.fit_p is None:
            found.findings[0].sentence += " A prior may be the cause: there is no answer under much weaker ones."
        else:
            # Two p-values on either side of the limit, but near it, are no sign of a conflict.
            if again.fit_p > _CLEARLY_FITS:
                sentence = (
                    f"The data conflict with the priors: they are unlike replicated data (p = {found.fit_p:.2g}), "
                    "unless the priors are made much weaker."
                )
                again.findings.insert(0, Finding(topic="conflict", flagged=True, sentence=sentence))
            found = again
    return found
