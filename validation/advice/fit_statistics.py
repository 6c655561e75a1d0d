"""What to measure in the data and their replicates. Each function gives, by name, a value for every data set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import linalg, stats

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.tabulated import wrapped

# Every argument named `sets` is shaped (data set, row), with the real data first.
type Measured = dict[str, Array]

MOST_INPUTS = 20
# Rows, and degrees of freedom that a fit leaves, below which nothing can be told.
FEWEST_ROWS, FEWEST_FREE = 4, 3


def standardised(sets: Array) -> Array:
    spread = sets.std(axis=0)
    return (sets - sets.mean(axis=0)) / np.where(spread > 0, spread, 1)


def shape_of(residuals: Array) -> Measured:
    centred = residuals - residuals.mean(axis=1, keepdims=True)
    squares = centred * centred
    variance = squares.mean(axis=1)
    return {
        "dispersion": variance,
        "skewness": (squares * centred).mean(axis=1) / variance**1.5,
        "weight of the tails (kurtosis)": (squares * squares).mean(axis=1) / variance**2,
    }


def logarithm(sets: Array) -> Array:
    # A lifetime rounded to zero is only known to be short.
    least = 1e-300 if sets[0].all() else sets[0][sets[0] > 0].min(initial=1e300) / 2
    return np.log(np.clip(sets, least, 1e300))


def of_counts(sets: Array, residuals: Array) -> Measured:
    return {
        "dispersion": residuals.var(axis=1),
        "share of zeros": (sets == 0).mean(axis=1),
        "largest residual": residuals.max(axis=1),
    }


def of_measurements(sets: Array, domain: domains.Domain) -> Measured:
    if domain is domains.ANGLE:
        sets = wrapped(sets - stats.circmean(sets[1:]))
    elif domain in (domains.POSITIVE, domains.NONNEGATIVE):
        sets = logarithm(sets)
    return shape_of((sets - sets[1:].mean()) / sets[1:].std())


def correlation(values: Array, direction: Array) -> Array:
    """On Fisher's scale, where a perfect one stands out however few the rows."""
    cosine = values @ direction / np.linalg.norm(values, axis=1) / np.linalg.norm(direction)
    return np.arctanh(np.clip(cosine, -1 + 1e-12, 1 - 1e-12))


class LeastSquares:
    def __init__(self, design: Array) -> None:
        self._span = linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300))
        self.freedom = len(self._span) - self._span.shape[1]

    def residuals(self, values: Array) -> Array:
        return values - values @ self._span @ self._span.T

    def misses(self, column: Array) -> bool:
        """Whether the design leaves more of it than rounding would."""
        return bool(np.linalg.norm(self.residuals(column)) > 1e-6 * np.linalg.norm(column))


def patterns(residuals: Array, fit: LeastSquares, bends: Mapping[str, Array], spreads: Mapping[str, Array]) -> Measured:
    """What a residual plot would show: a bend that the design lacks, or a spread that grows along an input."""
    sizes = np.abs(residuals) - np.abs(residuals).mean(axis=1, keepdims=True)
    found = {}
    for name in dict.fromkeys([*bends, *spreads]):
        if name in bends and fit.misses(bends[name]):
            found[f"curvature along {name}"] = correlation(residuals, fit.residuals(bends[name]))
        if name in spreads:
            found[f"growth in spread along {name}"] = correlation(sizes, spreads[name])
    return found


def of_regression(sets: Array, model: Regression, rows: Rows) -> Measured:
    """Of each set's own least-squares residuals."""
    fit = LeastSquares(model.design(rows["x"]))
    if fit.freedom < FEWEST_FREE:
        return {}
    residuals = fit.residuals(sets)
    # An exact fit leaves only rounding, whose patterns mean nothing.
    if np.linalg.norm(residuals[0]) < 1e-13 * np.linalg.norm(sets[0]):
        return {"dispersion": residuals.var(axis=1)}
    inputs = dict(zip(model.names[:MOST_INPUTS], rows["x"].T, strict=False))
    inputs |= {"the fitted values": sets[0] - residuals[0]} if len(inputs) > 1 else {}
    inputs = {name: stats.zscore(x) for name, x in inputs.items() if np.ptp(x)}
    bends = {name: x ** (model.degree + 1) for name, x in inputs.items()}
    return shape_of(residuals) | patterns(residuals, fit, bends, inputs)


def of_groups(sets: Array, rows: Rows) -> Measured:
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


def censoring_times(rows: Rows, sets: int, rng: np.random.Generator) -> Array:
    """A censored row keeps its time. Any other draws a later one from the Kaplan-Meier estimate of censoring."""
    censored = rows["event"] == 0
    estimate = stats.ecdf(stats.CensoredData.right_censored(rows.y, ~censored)).sf
    survived = np.append(1, estimate.probabilities)[np.searchsorted(estimate.quantiles, rows.y)]
    reached = np.searchsorted(-estimate.probabilities, -survived * rng.random((sets, len(rows))))
    return np.where(censored, rows.y, np.append(estimate.quantiles, np.inf)[reached])


def of_lifetimes(
    sets: Array,
    rows: Rows,
    typical: Any,
    design: Array,
    inputs: Mapping[str, Array],
    has_shape: bool,
    rng: np.random.Generator,
) -> Measured:
    """Score statistics for a hazard that drifts from the `typical` law's, with replicates censored as the data were.

    `has_shape` says that a parameter sets the rise in the hazard.
    """
    if rows["event"].sum() < design.shape[1] + FEWEST_ROWS:
        return {}
    limits = censoring_times(rows, len(sets) - 1, rng)
    events = np.vstack([rows["event"] == 1, sets[1:] <= limits])
    times = np.vstack([rows.y, np.minimum(sets[1:], limits)])
    hazard = np.clip(-typical.logsf(times), 1e-300, 1e100)
    log_hazard = np.log(hazard)
    level, rise = events - hazard, events * log_hazard - hazard * (log_hazard - 1)
    found = {} if has_shape else {"rise in the hazard": rise.sum(axis=1)}
    # A root, unlike the logarithm's square, is not decided by how the shortest times were rounded.
    found["bend in the hazard"] = (np.sqrt(hazard) * (events - 2 / 3 * hazard)).sum(axis=1)
    for name, x in inputs.items():
        found[f"change in the hazard's rise along {name}"] = rise @ x
        if len(np.unique(x)) > 2 and LeastSquares(design).misses(x**2):
            found[f"curvature along {name}"] = level @ x**2
    # What a change in the parameters would mend, as the replicates show it.
    absorbed = LeastSquares(np.column_stack([np.ones(len(sets)), level @ design, *[rise.sum(axis=1)] * has_shape]))
    scale = np.sqrt(np.maximum(events.sum(axis=1), 1))
    return {name: absorbed.residuals(values) / scale for name, values in found.items()}
