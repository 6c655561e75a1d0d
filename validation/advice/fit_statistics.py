"""The statistics that a predictive check measures in the data and their replicates, for each kind of data.

Every argument named `sets` or `residuals` is shaped (data set, row), with the real data first. Each `of_` function
returns a value for every data set, under the statistic's name in the record.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import linalg, stats

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.tabulated import wrapped

# By statistic, a value for each data set.
type Measured = dict[str, Array]

# The two statistics that measure how large the residuals are, and not their pattern.
DISPERSION = "dispersion"
LARGEST_RESIDUAL = "largest residual"

# Patterns are looked for along at most so many of a regression's inputs.
MOST_INPUTS = 20
# Nothing can be told from fewer rows, or from a fit that leaves fewer degrees of freedom.
FEWEST_ROWS = 4
FEWEST_DEGREES_OF_FREEDOM = 3


class LeastSquares:
    """Projection on the columns of a design matrix, which is shaped (row, column) and need not have full rank."""

    def __init__(self, design: Array) -> None:
        self._basis = linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300))
        row_count, rank = self._basis.shape
        self.degrees_of_freedom = row_count - rank

    def residuals(self, values: Array) -> Array:
        """What the design leaves of values shaped (..., row)."""
        return values - values @ self._basis @ self._basis.T

    def lacks(self, column: Array) -> bool:
        """Whether the design leaves more of a column than rounding would."""
        return bool(np.linalg.norm(self.residuals(column)) > 1e-6 * np.linalg.norm(column))


def standardised(sets: Array) -> Array:
    """Each row's values, less their mean and over their sd."""
    sds = sets.std(axis=0)
    return (sets - sets.mean(axis=0)) / np.where(sds > 0, sds, 1)


def logarithm(sets: Array) -> Array:
    """A finite logarithm. A lifetime that was rounded to zero is only known to be short, and gets half the shortest."""
    data = sets[0]
    least = 1e-300 if data.all() else data[data > 0].min(initial=1e300) / 2
    return np.log(np.clip(sets, least, 1e300))


def correlation(values: Array, direction: Array) -> Array:
    """Each set's correlation with a direction, on Fisher's scale, where a perfect one stands out even in few rows."""
    cosine = values @ direction / np.linalg.norm(values, axis=1) / np.linalg.norm(direction)
    return np.arctanh(np.clip(cosine, -1 + 1e-12, 1 - 1e-12))


def centred_sizes(residuals: Array) -> Array:
    """The absolute residuals, about each set's own mean."""
    return np.abs(residuals) - np.abs(residuals).mean(axis=1, keepdims=True)


def is_censored(rows: Rows) -> bool:
    return not np.all(rows.columns.get("event", 1))


def of_shape(residuals: Array) -> Measured:
    """The second, third and fourth moments of each set's residuals."""
    centred = residuals - residuals.mean(axis=1, keepdims=True)
    squares = centred * centred
    variance = squares.mean(axis=1)
    return {
        DISPERSION: variance,
        "skewness": (squares * centred).mean(axis=1) / variance**1.5,
        "weight of the tails (kurtosis)": (squares * squares).mean(axis=1) / variance**2,
    }


def of_counts(sets: Array, residuals: Array) -> Measured:
    return {
        DISPERSION: residuals.var(axis=1),
        "share of zeros": (sets == 0).mean(axis=1),
        LARGEST_RESIDUAL: residuals.max(axis=1),
    }


def of_measurements(sets: Array, domain: domains.Domain) -> Measured:
    """The shape of continuous data that all have one distribution, on the scale that suits their domain."""
    if domain is domains.ANGLE:
        sets = wrapped(sets - stats.circmean(sets[1:]))
    elif domain in (domains.POSITIVE, domains.NONNEGATIVE):
        sets = logarithm(sets)
    replicates = sets[1:]
    return of_shape((sets - replicates.mean()) / replicates.std())


def of_patterns(
    residuals: Array, fit: LeastSquares, curves: Mapping[str, Array], trends: Mapping[str, Array]
) -> Measured:
    """What a residual plot would show. Both mappings hold a column for each of some inputs, by the input's name.

    The residuals may follow one of the `curves` that the design lacks, or their size may follow one of the `trends`.
    """
    sizes = centred_sizes(residuals)
    measured = {}
    for name in dict.fromkeys([*curves, *trends]):
        if name in curves and fit.lacks(curves[name]):
            measured[f"curvature along {name}"] = correlation(residuals, fit.residuals(curves[name]))
        if name in trends:
            measured[f"growth in spread along {name}"] = correlation(sizes, trends[name])
    return measured


def of_regression(sets: Array, model: Regression, rows: Rows) -> Measured:
    """The shape and the patterns of each set's own least-squares residuals."""
    fit = LeastSquares(model.design(rows["x"]))
    if fit.degrees_of_freedom < FEWEST_DEGREES_OF_FREEDOM:
        return {}
    residuals = fit.residuals(sets)
    # An exact fit leaves only rounding, whose patterns mean nothing.
    if np.linalg.norm(residuals[0]) < 1e-13 * np.linalg.norm(sets[0]):
        return {DISPERSION: residuals.var(axis=1)}
    inputs = dict(zip(model.names[:MOST_INPUTS], rows["x"].T, strict=False))
    if len(inputs) > 1:
        inputs["the fitted values"] = sets[0] - residuals[0]
    trends = {name: stats.zscore(column) for name, column in inputs.items() if np.ptp(column)}
    curves = {name: column ** (model.degree + 1) for name, column in trends.items()}
    return of_shape(residuals) | of_patterns(residuals, fit, curves, trends)


def of_groups(sets: Array, rows: Rows) -> Measured:
    """For a model that pools one row from each group: an outlying group, a trend with precision, and the dispersion."""
    # Proportions and rates are first given a nearly constant variance.
    if "trials" in rows.columns:
        sets = np.arcsin(np.sqrt((sets + 0.375) / (rows["trials"] + 0.75)))
    elif "exposure" in rows.columns:
        sets = np.cbrt(sets / rows["exposure"])
    # Each set is taken about its own median, since the replicates' means vary with mu.
    sets = sets - np.median(sets, axis=1, keepdims=True)
    replicates = sets[1:]
    sets = (sets - np.median(replicates, axis=0)) / np.maximum(np.abs(replicates).mean(axis=0), 1e-300)
    centred = sets - sets.mean(axis=1, keepdims=True)

    measured = {"distance of the furthest group": np.abs(centred).max(axis=1) / centred.std(axis=1)}
    precision = _group_precision(rows)
    if np.ptp(precision):
        measured["trend with precision"] = correlation(centred, stats.zscore(np.log(precision)))
    measured[DISPERSION] = centred.var(axis=1)
    return measured


def _group_precision(rows: Rows) -> Array:
    """A number for each group that grows with how well it is measured."""
    if "se" in rows.columns:
        return 1 / rows["se"]
    if "trials" in rows.columns:
        return rows["trials"]
    return rows["exposure"]


def _censoring_times(rows: Rows, replicates: int, rng: np.random.Generator) -> Array:
    """The time at which each row of each replicate is censored, shaped (replicate, row).

    A censored row keeps its time. Any other draws a later one from the Kaplan-Meier estimate of censoring.
    """
    was_censored = rows["event"] == 0
    estimate = stats.ecdf(stats.CensoredData.right_censored(rows.y, ~was_censored)).sf
    chance_still_followed = np.append(1, estimate.probabilities)[np.searchsorted(estimate.quantiles, rows.y)]
    levels = chance_still_followed * rng.random((replicates, len(rows)))
    drawn_times = np.append(estimate.quantiles, np.inf)[np.searchsorted(-estimate.probabilities, -levels)]
    return np.where(was_censored, rows.y, drawn_times)


def of_lifetimes(
    sets: Array,
    rows: Rows,
    typical: Any,
    design: Array,
    inputs: Mapping[str, Array],
    has_shape: bool,
    rng: np.random.Generator,
) -> Measured:
    """Score statistics for a hazard that drifts from that of the `typical` distribution.

    The replicates are censored as the data were. `has_shape` says that a parameter sets the rise in the hazard.
    """
    if rows["event"].sum() < design.shape[1] + FEWEST_ROWS:
        return {}
    limits = _censoring_times(rows, len(sets) - 1, rng)
    events = np.vstack([rows["event"] == 1, sets[1:] <= limits])
    times = np.vstack([rows.y, np.minimum(sets[1:], limits)])
    cumulative_hazard = np.clip(-typical.logsf(times), 1e-300, 1e100)
    log_hazard = np.log(cumulative_hazard)
    # Each row's score for a change in the hazard's level, in its rise over time, and for a bend in it.
    level_scores = events - cumulative_hazard
    rise_scores = events * log_hazard - cumulative_hazard * (log_hazard - 1)
    # A root, unlike the logarithm's square, is not decided by how the shortest times were rounded.
    bend_scores = np.sqrt(cumulative_hazard) * (events - 2 / 3 * cumulative_hazard)

    measured = {}
    parameter_scores = [np.ones(len(sets)), level_scores @ design]
    if has_shape:
        parameter_scores.append(rise_scores.sum(axis=1))
    else:
        measured["rise in the hazard"] = rise_scores.sum(axis=1)
    measured["bend in the hazard"] = bend_scores.sum(axis=1)
    for name, column in inputs.items():
        measured[f"change in the hazard's rise along {name}"] = rise_scores @ column
        if len(np.unique(column)) > 2 and LeastSquares(design).lacks(column**2):
            measured[f"curvature along {name}"] = level_scores @ column**2

    # Whatever a change in the parameters would mend, as the replicates show it, is taken out.
    on_parameters = LeastSquares(np.column_stack(parameter_scores))
    scale = np.sqrt(np.maximum(events.sum(axis=1), 1))
    return {statistic: on_parameters.residuals(values) / scale for statistic, values in measured.items()}
