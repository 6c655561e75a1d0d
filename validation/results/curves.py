"""The numbers behind the figures. They are stored, so that a report can be drawn again without sampling."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, Support, Variable
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import Reference
from conjcheck.validation.results.records.plots import Curve, Ecdf, Simplex

# The most parameters that get a figure of one kind.
MOST_PLOTTED = 6
# The probabilities at which an ECDF is shown.
ECDF_LEVELS = np.linspace(0, 1, 41)
# About this many points make a cloud on a simplex.
SIMPLEX_POINTS = 300
_BINS = 50
# The probability that the bins may leave out on either side.
_TAIL = 0.001
# The bins reach at most this many interquartile ranges past a quartile, so that a heavy tail cannot squeeze the bulk.
_MOST_REACH = 6
# A quantity spans magnitudes if the ends of its 95% interval have a greater ratio than this.
_WIDE_RATIO = 20
# Values are clipped to this, so that their differences stay finite.
_LARGEST = 1e150

# A distribution, or draws.
type Source = Distribution | Array


def rounded(values: Any) -> list[Any]:
    """Nested lists with four digits, which are enough to draw with. What is not finite becomes 0."""
    if np.ndim(values) > 1:
        return [rounded(row) for row in values]
    return [float(f"{value:.4g}") for value in np.nan_to_num(values, posinf=0, neginf=0)]


def curve(
    title: str,
    series: Mapping[str, Source],
    *,
    backdrop: Mapping[str, Source] | None = None,
    mark: float | None = None,
    covering: Array | None = None,
) -> Curve:
    """Distributions and draws as densities in the same bins.

    Those cover `series`, the mark, and the bulk of any values in `covering`, but not the backdrop.
    """
    first = next(iter(series.values()))
    sources: dict[str, Source] = {}
    for name, source in series.items():
        sources[name] = comparable(first, source) if isinstance(source, np.ndarray) else source
    discrete = bool(np.all(first == np.round(first))) if isinstance(first, np.ndarray) else is_discrete(first)

    with np.errstate(all="ignore"):
        covered = list(sources.values())
        if covering is not None:
            covered.append(covering)
        lower, upper = _plotted_range(covered, mark)
        edges = _discrete_edges(lower, upper) if discrete else _continuous_edges(lower, upper)
        widths = np.diff(edges)
        if discrete and not isinstance(first, np.ndarray) and first.cdf(upper) > 1 - 1e-12:
            # The last bin may reach past the values that are possible.
            widths[-1] = np.clip(upper + 0.5 - edges[-2], 1, widths[-1])
        sources.update(backdrop or {})
        densities = {name: rounded(_bin_masses(source, edges) / widths) for name, source in sources.items()}
    return Curve(title=title, lower=edges[0], upper=edges[-1], discrete=discrete, series=densities, mark=mark)


def spans_magnitudes(distribution: Distribution) -> bool:
    """Whether it is of a positive quantity whose small values a linear axis would squeeze into a bin or two."""
    if is_discrete(distribution):
        return False
    lowest, lower, upper = distribution.ppf([_TAIL, 0.025, 0.975])
    return bool(lowest > 0 and np.inf > upper > _WIDE_RATIO * lower)


def log_curve(title: str, series: Mapping[str, Source], backdrop: Mapping[str, Source] | None = None) -> Curve:
    """As `curve`, for the logarithm of a positive quantity. The first of the `series` must be a distribution."""
    with np.errstate(all="ignore"):
        ends = np.array([_quantiles(source, [_TAIL, 1 - _TAIL]) for source in series.values()])
        ends = ends[(ends > 0) & np.isfinite(ends)]
        edges = np.geomspace(ends.min(), ends.max(), _BINS + 1)
        widths = np.diff(np.log(edges))
        sources = {**series, **(backdrop or {})}
        densities = {name: rounded(_bin_masses(source, edges) / widths) for name, source in sources.items()}
    return Curve(title=title, lower=edges[0], upper=edges[-1], series=densities, scale="log")


def of_probabilities(title: str, name: str, probabilities: Array) -> Curve:
    """One series, in bins from 0 to 1."""
    edges = np.linspace(0, 1, _BINS + 1)
    densities = _bin_masses(np.clip(probabilities, 0, 1), edges) * _BINS
    return Curve(title=title, lower=0, upper=1, series={name: rounded(densities)})


def _plotted_range(sources: Iterable[Source], mark: float | None) -> tuple[float, float]:
    """The least and the greatest value that the bins must cover."""
    levels = [_TAIL, 0.25, 0.75, 1 - _TAIL]
    quantiles = np.clip([_quantiles(source, levels) for source in sources], -_LARGEST, _LARGEST)
    lowest, lower_quartile, upper_quartile, highest = quantiles.T
    reach = np.where(upper_quartile > lower_quartile, _MOST_REACH * (upper_quartile - lower_quartile), np.inf)
    ends = [*np.maximum(lowest, lower_quartile - reach), *np.minimum(highest, upper_quartile + reach)]
    if mark is not None:
        ends.append(mark)
    return np.nanmin(ends), np.nanmax(ends)


def _quantiles(source: Source, levels: list[float]) -> Array:
    if isinstance(source, np.ndarray):
        return np.nanquantile(np.clip(source, -_LARGEST, _LARGEST), levels)
    return np.asarray(source.ppf(levels), dtype=float)


def _discrete_edges(lower: float, upper: float) -> Array:
    """The edges of two bins or more, which fall between whole numbers and hold equally many of them."""
    value_count = upper - lower + 1
    width = max(1, np.ceil(value_count / _BINS))
    bin_count = max(2, np.ceil(value_count / width))
    return np.floor(lower) - 0.5 + width * np.arange(bin_count + 1)


def _continuous_edges(lower: float, upper: float) -> Array:
    # Floats must be able to tell the edges apart, even where all the values are the same.
    least_range = max(1e-300, 1e-13 * abs(lower))
    return np.linspace(lower, max(upper, lower + least_range), _BINS + 1)


def _bin_masses(source: Source, edges: Array) -> Array:
    if isinstance(source, np.ndarray):
        counts, _ = np.histogram(source, edges)
        return counts / source.size
    return np.diff(source.cdf(edges))


def ecdf(title: str, uniform: Array, size: float) -> Ecdf:
    """The ECDF of values that should be uniform, less the uniform CDF. `size` is their effective number.

    The 95% band is binomial, with Bonferroni's share of the error for each level.
    """
    size = max(1, round(size))
    tail = 0.025 / (len(ECDF_LEVELS) - 2)
    lower = stats.binom.ppf(tail, size, ECDF_LEVELS) / size - ECDF_LEVELS
    upper = stats.binom.ppf(1 - tail, size, ECDF_LEVELS) / size - ECDF_LEVELS
    share_below = np.searchsorted(np.sort(uniform, axis=None), ECDF_LEVELS, side="right") / uniform.size
    return Ecdf(title=title, difference=rounded(share_below - ECDF_LEVELS), lower=rounded(lower), upper=rounded(upper))


def simplex(variable: Variable, clouds: Mapping[str, Params | Reference], rng: np.random.Generator) -> Simplex | None:
    """Points from each cloud, which is draws or a distribution. None unless the variable is three probabilities."""
    if variable.support is not Support.SIMPLEX or variable.shape != (3,):
        return None
    points = {}
    for title, cloud in clouds.items():
        draws = cloud.sample(SIMPLEX_POINTS, rng) if isinstance(cloud, Reference) else cloud
        values = draws[variable.name].reshape(-1, 3)
        thinning = max(1, len(values) // SIMPLEX_POINTS)
        points[title] = rounded(values[::thinning])
    return Simplex(labels=list(variable.labels), points=points)
