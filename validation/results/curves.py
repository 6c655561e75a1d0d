"""The numbers behind the figures. They are stored, so that a report can be drawn again without sampling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, Support, Variable
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import Reference
from conjcheck.validation.results.records.plots import Curve, Ecdf, Simplex

MOST_PLOTTED = 6
_BINS = 50
ECDF_LEVELS = np.linspace(0, 1, 41)
SIMPLEX_POINTS = 300


def rounded(values: Any) -> list[Any]:
    """Four digits are enough to draw with."""
    if np.ndim(values) > 1:
        return [rounded(row) for row in values]
    return [float(f"{value:.4g}") for value in np.nan_to_num(values, posinf=0, neginf=0)]


def _range(source: Distribution | Array, tail: float) -> Array:
    if not isinstance(source, np.ndarray):
        return np.asarray(source.ppf([tail, 0.25, 0.75, 1 - tail]), dtype=float)
    return np.nanquantile(np.clip(source, -1e150, 1e150), [tail, 0.25, 0.75, 1 - tail])


def curve(
    title: str,
    series: Mapping[str, Distribution | Array],
    *,
    backdrop: Mapping[str, Distribution] | None = None,
    mark: float | None = None,
) -> Curve:
    """Distributions and draws in the same bins, which cover `series` and the mark but not the backdrop."""
    first = next(iter(series.values()))
    series = {name: comparable(first, s) if isinstance(s, np.ndarray) else s for name, s in series.items()}
    discrete = bool(np.all(first == np.round(first))) if isinstance(first, np.ndarray) else is_discrete(first)
    with np.errstate(all="ignore"):
        low, left, right, high = np.clip(
            np.array([_range(source, 0.001) for source in series.values()]).T, -1e150, 1e150
        )
        # A heavy tail must not squeeze the bulk into one bin.
        reach = np.where(right > left, 6 * (right - left), np.inf)
        ends = [*np.maximum(low, left - reach), *np.minimum(high, right + reach), *([] if mark is None else [mark])]
        lower, upper = np.nanmin(ends), np.nanmax(ends)
        if discrete:
            width = max(1, np.ceil((upper - lower + 1) / _BINS))
            edges = np.floor(lower) - 0.5 + width * np.arange(max(2, np.ceil((upper - lower + 1) / width)) + 1)
        else:
            edges = np.linspace(lower, max(upper, lower + max(1e-300, 1e-13 * abs(lower))), _BINS + 1)
        densities, widths = {}, np.diff(edges)
        if discrete and not isinstance(first, np.ndarray) and first.cdf(upper) > 1 - 1e-12:
            # The last bin may reach past the values that are possible.
            widths[-1] = np.clip(upper + 0.5 - edges[-2], 1, widths[-1])
        for name, source in {**series, **(backdrop or {})}.items():
            if isinstance(source, np.ndarray):
                mass = np.histogram(source, edges)[0] / source.size
            else:
                mass = np.diff(source.cdf(edges))
            densities[name] = rounded(mass / widths)
    return Curve(title=title, lower=edges[0], upper=edges[-1], discrete=discrete, series=densities, mark=mark)


def ecdf(title: str, uniform: Array, size: float) -> Ecdf:
    """`size` is the number of independent values. The band is binomial, with Bonferroni's share for each level."""
    size, share = max(1, round(size)), 0.025 / (len(ECDF_LEVELS) - 2)
    lower, upper = (stats.binom.ppf(q, size, ECDF_LEVELS) / size - ECDF_LEVELS for q in (share, 1 - share))
    below = np.searchsorted(np.sort(uniform, axis=None), ECDF_LEVELS, side="right") / uniform.size
    return Ecdf(title=title, difference=rounded(below - ECDF_LEVELS), lower=rounded(lower), upper=rounded(upper))


def simplex(variable: Variable, clouds: Mapping[str, Params | Reference], rng: np.random.Generator) -> Simplex | None:
    """Points from each cloud, where the variable is three probabilities."""
    if variable.support is not Support.SIMPLEX or variable.shape != (3,):
        return None
    points = {}
    for title, cloud in clouds.items():
        draws = cloud.sample(SIMPLEX_POINTS, rng) if isinstance(cloud, Reference) else cloud
        values = draws[variable.name].reshape(-1, 3)
        points[title] = rounded(values[:: max(1, len(values) // SIMPLEX_POINTS)])
    return Simplex(labels=list(variable.labels), points=points)
