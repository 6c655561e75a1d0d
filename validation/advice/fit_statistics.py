"""What to measure in the data and their replicates. Each function gives, by name, a value for every data set."""

import numpy as np
from scipy import linalg, stats

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.tabulated import wrapped
from conjcheck.analytic.updating.one_parameter import OneParameter

# Every argument named `sets` is shaped (data set, row), with the real data first.
type Measured = dict[str, Array]

_MOST_INPUTS = 20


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


def of_counts(sets: Array) -> Measured:
    residuals = standardised(sets)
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


def of_regression(sets: Array, model: Regression, rows: Rows) -> Measured:
    """Each set's own least-squares residuals, and the patterns in them that a residual plot would show."""
    design = model.design(rows["x"])
    span = linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300))
    if len(rows) < span.shape[1] + 3:
        return {}

    def unexplained(values: Array) -> Array:
        return values - values @ span @ span.T

    residuals = unexplained(sets)
    fitted = sets[0] - residuals[0]
    # An exact fit leaves only rounding, whose patterns mean nothing.
    if np.linalg.norm(residuals[0]) < 1e-13 * np.linalg.norm(sets[0]):
        return {"dispersion": residuals.var(axis=1)}
    found, inputs = shape_of(residuals), dict(zip(model.names[:_MOST_INPUTS], rows["x"].T, strict=False))
    for name, x in (inputs | ({"the fitted values": fitted} if len(inputs) > 1 else {})).items():
        if not np.ptp(x):
            continue
        x = stats.zscore(x)
        bend = unexplained(x ** (model.degree + 1))
        if np.linalg.norm(bend) > 1e-6:
            found[f"curvature along {name}"] = correlation(residuals, bend)
        sizes = np.abs(residuals)
        found[f"growth in spread along {name}"] = correlation(sizes - sizes.mean(axis=1, keepdims=True), x)
    return found


def censoring_times(rows: Rows, sets: int, rng: np.random.Generator) -> Array:
    """A censored row keeps its time. Any other draws a later one from the Kaplan-Meier estimate of censoring."""
    censored = rows["event"] == 0
    estimate = stats.ecdf(stats.CensoredData.right_censored(rows.y, ~censored)).sf
    survived = np.append(1, estimate.probabilities)[np.searchsorted(estimate.quantiles, rows.y)]
    reached = np.searchsorted(-estimate.probabilities, -survived * rng.random((sets, len(rows))))
    return np.where(censored, rows.y, np.append(estimate.quantiles, np.inf)[reached])


def of_censored(sets: Array, model: OneParameter, rows: Rows, rng: np.random.Generator) -> Measured:
    """Score statistics for a hazard that drifts from the model's, with the replicates censored as the data were."""
    limits = censoring_times(rows, len(sets) - 1, rng)
    events = np.vstack([rows["event"] == 1, sets[1:] <= limits])
    times = np.vstack([rows.y, np.minimum(sets[1:], limits)])
    log_hazard = logarithm(-model.likelihood(model.distribution.median(), {}).logsf(times))
    total = np.maximum(events.sum(axis=1), 1)
    # At each set's own ML estimate, the cumulative hazards add up to its events.
    log_hazard += np.log(total / np.exp(log_hazard).sum(axis=1))[:, None]
    hazard = np.exp(log_hazard)
    # Centred, so that the bend is not the rise over again.
    time = log_hazard - ((hazard * (log_hazard - 1)).sum(axis=1) / total)[:, None]
    return {
        "rise in the hazard": (events * time - hazard * (time - 1)).sum(axis=1) / np.sqrt(total),
        "bend in the hazard": (events * (time**2 + 2 * time) - hazard * time**2).sum(axis=1) / np.sqrt(total),
    }
