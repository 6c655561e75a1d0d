"""Does a solved model's likelihood fit? Each statistic leaves out what the model's parameters could absorb."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from scipy import linalg, special, stats

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.solver.solution import Solution
from conjcheck.validation.advice.fit import (
    FEWEST_ROWS,
    MOST_ROWS,
    ByQuantity,
    add_fit,
    judge_fit,
    not_checked,
    single_rows,
)
from conjcheck.validation.advice.fit_statistics import Measured, censoring_times, correlation, logarithm, shape_of
from conjcheck.validation.cases.solved import ModelCase, Observed
from conjcheck.validation.results.records import Finding, PriorCheck

# The powers of the priors that stand for a reference prior: the first that can be solved.
_FAINT = (0.001, 0.1)
_CLEARLY_FITS = 0.05
_MOST_INPUTS = 20


def _of_groups(sets: Array, rows: Rows) -> Measured:
    if "trials" in rows.columns:
        sets = np.arcsin(np.sqrt((sets + 0.375) / (rows["trials"] + 0.75)))
    elif "exposure" in rows.columns:
        sets = np.cbrt(sets / rows["exposure"])
    # About each set's own middle, since the replicates' means vary with mu.
    sets = sets - np.median(sets, axis=1, keepdims=True)
    sets = (sets - np.median(sets[1:], axis=0)) / np.maximum(np.abs(sets[1:]).mean(axis=0), 1e-300)
    centred = sets - sets.mean(axis=1, keepdims=True)
    found = {"distance of the furthest group": np.abs(centred).max(axis=1) / centred.std(axis=1)}
    size = 1 / rows["se"] if "se" in rows.columns else rows["trials" if "trials" in rows.columns else "exposure"]
    if np.ptp(size):
        found["trend with precision"] = correlation(centred, stats.zscore(np.log(size)))
    return found | {"dispersion": centred.var(axis=1)}


def _design(observed: Observed, rows: Rows) -> tuple[Array, dict[str, Array]]:
    if observed.design is None:
        return np.ones((len(rows), 1)), {}
    design = observed.design[rows["row"]]
    inputs = {name: x[rows["row"]] for name, x in islice(observed.inputs.items(), _MOST_INPUTS)}
    used = design[:, np.unique(design.indices)].toarray()
    return used, {name: stats.zscore(x) for name, x in inputs.items() if np.ptp(x)}


def _unexplained(design: Array) -> tuple[Callable[[Array], Array], int]:
    """What least squares on these columns leaves of some values, and its degrees of freedom."""
    span = linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300))
    return lambda values: values - values @ span @ span.T, len(span) - span.shape[1]


def _of_regression(sets: Array, observed: Observed, rows: Rows, typical: Any) -> Measured:
    (design, inputs), kind, weights = _design(observed, rows), observed.kind, np.ones(len(rows))
    if isinstance(kind, str):
        sd = np.maximum(typical.std()[0], 1e-12)
        # As in iteratively reweighted least squares, under the log or logit link.
        weights = sd if "trials" in rows.columns or kind == "binary" else typical.mean()[0] / sd
        scaled = (sets - typical.mean()) / sd
    elif kind is domains.REAL:
        scaled = sets - typical.median()
    elif kind is domains.POSITIVE:
        scaled = logarithm(sets) - np.log(typical.mean())
    else:
        scaled = special.logit(sets.clip(1e-12, 1 - 1e-12)) - special.logit(typical.mean())
    unexplained, freedom = _unexplained(design * weights[:, None])
    if freedom < 3:
        return {}
    residuals, found = unexplained(scaled), dict[str, Array]()
    if kind == "counts":
        found = {"dispersion": residuals.var(axis=1), "largest residual": residuals.max(axis=1)}
        found["share of zeros"] = (sets == 0).mean(axis=1)
    elif kind != "binary":
        found = shape_of(residuals)
    fitted = typical.median()[0] if kind is domains.REAL else np.log(typical.mean()[0])
    sizes = np.abs(residuals) - np.abs(residuals).mean(axis=1, keepdims=True)
    for name, x in inputs.items():
        if np.linalg.norm(bend := unexplained(weights * x**2)) > 1e-6 * np.linalg.norm(weights):
            found[f"curvature along {name}"] = correlation(residuals, bend)
        if not isinstance(kind, str):
            found[f"growth in spread along {name}"] = correlation(sizes, x)
    if not isinstance(kind, str) and design.shape[1] > 2 and np.isfinite(fitted).all() and np.ptp(fitted):
        found["growth in spread along the fitted values"] = correlation(sizes, stats.zscore(fitted))
    return found


def _of_lifetimes(sets: Array, observed: Observed, rows: Rows, typical: Any, rng: np.random.Generator) -> Measured:
    """Score statistics for a hazard that drifts from the model's, with the replicates censored as the data were."""
    limits = censoring_times(rows, len(sets) - 1, rng)
    events, times = (
        np.vstack([rows["event"] == 1, sets[1:] <= limits]),
        np.vstack([rows.y, np.minimum(sets[1:], limits)]),
    )
    hazard = np.clip(-typical.logsf(times), 1e-300, 1e100)
    (design, inputs), log_hazard = _design(observed, rows), np.log(hazard)
    if rows["event"].sum() < design.shape[1] + FEWEST_ROWS:
        return {}
    level, rise = events - hazard, events * log_hazard - hazard * (log_hazard - 1)
    # What a change in the parameters would mend, as the replicates show it.
    absorbed = np.column_stack([np.ones(len(sets)), level @ design, *[rise.sum(axis=1)] * observed.has_shape])
    found = {} if observed.has_shape else {"rise in the hazard": rise.sum(axis=1)}
    # A root, unlike the logarithm's square, is not decided by how the shortest times were rounded.
    found["bend in the hazard"] = (np.sqrt(hazard) * (events - 2 / 3 * hazard)).sum(axis=1)
    for name, x in inputs.items():
        found[f"change in the hazard's rise along {name}"] = rise @ x
        if len(np.unique(x)) > 2 and np.linalg.norm(_unexplained(design)[0](x**2)) > 1e-6:
            found[f"curvature along {name}"] = level @ x**2
    unexplained = _unexplained(absorbed)[0]
    return {name: unexplained(values) / np.sqrt(np.maximum(events.sum(axis=1), 1)) for name, values in found.items()}


def _judged(solution: Solution, observed: Observed, rows: Rows, rng: np.random.Generator) -> PriorCheck:
    def measure(replicates: int) -> ByQuantity:
        draws = solution.sample(replicates, rng)
        sets = np.vstack([rows.y, observed.law(draws, rows).rvs((replicates, len(rows)), random_state=rng)])
        # Only means keep correlated coefficients in step, but a lone scale may have none.
        middle: Any = np.median if observed.design is None else np.mean
        typical = observed.law({name: middle(each, axis=0, keepdims=True) for name, each in draws.items()}, rows)
        if observed.kind == "groups":
            found = _of_groups(sets, rows)
        elif not np.all(rows.columns.get("event", 1)):
            found = _of_lifetimes(sets, observed, rows, typical, rng)
        else:
            found = _of_regression(sets, observed, rows, typical)
        return {("y", statistic): np.nan_to_num(values) for statistic, values in found.items()}

    try:
        return judge_fit(measure, len(rows))
    except ValueError:
        # NumPy refuses a mean that overflows, or that the link let leave its range.
        return PriorCheck(findings=[not_checked("the posterior allows values from which no data can be drawn")])


def _under_faint_priors(case: ModelCase) -> Solution | None:
    names = [name for name in case.reference.hyperpriors if name not in case.unscalable]
    for power in _FAINT:
        case.say("Advice: solving again with faint priors, to tell a bad fit from a bad prior")
        try:
            return case.reference.powered(dict.fromkeys(names, power)) if names else case.reference
        except InputError:
            continue
    return None


def check_solved_fit(check: PriorCheck, case: ModelCase, rng: np.random.Generator) -> None:
    observed = case.observed
    if observed is None:
        return
    if isinstance(observed, str) or observed.rows.n < FEWEST_ROWS:
        check.findings.append(not_checked(observed if isinstance(observed, str) else "there are too few rows"))
        return
    rows = single_rows(observed.rows, MOST_ROWS, rng)
    found = _judged(case.reference, observed, rows, rng)
    if found.findings[0].flagged:
        faint = _under_faint_priors(case)
        again = faint and _judged(faint, observed, rows, rng)
        if not again or again.fit_p is None:
            found.findings[0].sentence += " A prior may be the cause: there is no answer under much weaker ones."
        else:
            # Two p-values on either side of the limit, but near it, are no sign of a conflict.
            if again.fit_p > _CLEARLY_FITS:
                sentence = (
                    f"The data conflict with the priors: they are unlike replicated data (p = {found.fit_p:.2g}), "
                    "unless the priors are made much weaker."
                )
                check.findings.append(Finding(topic="conflict", flagged=True, sentence=sentence))
            found = again
    add_fit(check, found)
