"""Marginals from weighted draws, with Monte Carlo errors from independent replicates.

F(x) = Σ wᵢ [xᵢ ≤ x] / Σ wᵢ is a ratio, so by the delta method its variance is Σᵣ (Sᵣ − F Wᵣ)², where Sᵣ and Wᵣ are
replicate r's shares of the two sums (Owen, 2013, "Monte Carlo theory, methods and examples", section 9.2).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Discrete, Marginal
from conjcheck.analytic.solver.marginals.entries import Core
from conjcheck.analytic.solver.marginals.tables import CdfTable

# The chance that any marginal CDF is off by more than `error`. The promise is 1 in 100, and variances are estimates.
RISK = 0.005
# The probabilities of the median, and of about one sd on each side.
_CENTRAL = np.array([0.16, 0.5, 0.84])
# The bins in which the least effective size is measured.
_POOLED_BINS = 12

# A tail is tabulated down to the mass of this many effective draws, and extrapolated beyond.
_LEAST_DRAWS = 8
# It is always tabulated down to this mass.
_MOST_EXTRAPOLATED = 0.02
# The first intervals of a table, which are evenly spaced in normal score.
_INTERVALS = 24
# The rounds in which they may be cut.
_MOST_CUTS = 12
# The intervals at each end whose slope a table is carried on at.
_STEADYING = 3
# A miss is the table's fault, and not chance, beyond so many standard errors.
_CHANCE = 4.0
# A value with more mass than this is an atom, which a table cannot hold.
_ATOM = 0.02

# A tail index ξ leaves moments finite up to the order 1 / ξ. Its estimate is rough, so these keep well clear.
_MOST_INDEX_FOR_MEAN = 0.6
_MOST_INDEX_FOR_SD = 0.4
# The index is taken where the tail holds this many effective draws, and ten times as many.
_DRAWS_IN_TAIL = 15
# The second of those places is never nearer than this probability.
_NEAREST_TAIL = 0.01
# A moment is not determined if its standard error is above this share of the spread.
_MOST_MOMENT_ERROR = 0.05
# Past this index a standard error understates, since a few unseen draws may carry much of the moment. The error must
# then also be within so many times 1 / √ESS, which is the accuracy that the answer claims.
_HEAVY_INDEX = 0.25
_HEAVY_MEAN_ERRORS = 2.0
_HEAVY_SD_ERRORS = 5.0


class Weights(NamedTuple):
    """The weights of some draws, which sum to 1, and the replicates that they belong to."""

    weights: Array
    replicate: Array
    # Each replicate's sum.
    totals: Array

    def variance(self, sums: Array) -> Array:
        """Returns the variances of some weighted means, from each replicate's weighted sums (replicate, mean)."""
        count = self.totals.size
        residuals = sums - self.totals[:, None] * sums.sum(axis=0)
        return np.square(residuals).sum(axis=0) * count / (count - 1)

    def binned(self, order: Array, ends: Array) -> Array:
        """Returns the masses (replicate, bin), for the draws in this order, cut after each of the places `ends`."""
        count = ends.size + 1
        bins = np.repeat(np.arange(count), np.diff(ends, prepend=-1, append=order.size - 1))
        masses = np.bincount(self.replicate[order] * count + bins, self.weights[order], self.totals.size * count)
        return masses.reshape(-1, count)


class _EmpiricalCdf:
    """The weighted draws of one scalar, in order. Draws that share their hyperparameters tie in those.

    An index is a place among the distinct `values`, which have these `masses` and this `cdf`.
    """

    def __init__(self, draws: Array, weights: Weights) -> None:
        self.weights = weights
        self._order = np.argsort(draws)
        # For each distinct value, the place of its last draw in that order.
        self._last_draw = np.append(np.flatnonzero(np.diff(draws[self._order])), draws.size - 1)
        self.values = draws[self._order[self._last_draw]]
        self.cdf = np.cumsum(weights.weights[self._order])[self._last_draw]
        self.masses = np.diff(self.cdf, prepend=0)

    def indices_at(self, probabilities: Array) -> Array:
        """Returns the indices of the quantiles."""
        return np.searchsorted(self.cdf[:-1], probabilities)

    def binned(self, ends: Array) -> Array:
        """Returns the masses (replicate, bin), with a bin ending at each of these indices."""
        return self.weights.binned(self._order, self._last_draw[ends])

    def variances_about_chords(self, left: Array, probes: Array, right: Array) -> Array:
        """Returns the variance of the CDF at each probe, about the straight line between the indices on each side."""
        ends, (left_bins, probe_bins, right_bins) = np.unique([left, probes, right], return_inverse=True)
        cdf_by_replicate = np.cumsum(self.binned(ends), axis=1)
        up_to_probe = cdf_by_replicate[:, probe_bins] - cdf_by_replicate[:, left_bins]
        up_to_right = cdf_by_replicate[:, right_bins] - cdf_by_replicate[:, left_bins]
        shares = up_to_probe.sum(axis=0) / up_to_right.sum(axis=0)
        return self.weights.variance(up_to_probe - shares * up_to_right)


def simultaneous_bounds(errors: Mapping[str, CdfError]) -> dict[str, float]:
    """Returns a bound on the error of each CDF, such that all hold at once but for `RISK`.

    One with greatest variance v strays by x with a chance of at most 2 exp(−x² / 2v), as a Brownian bridge does
    (Kolmogorov, 1933; Massart, 1990), and the chances are added.
    """
    sds = np.sqrt([error.variance for error in errors.values()])
    if not sds.any():
        return {entry: error.bias for entry, error in errors.items()}
    relative_sds = sds[sds > 0] / sds.max()

    def excess_risk(multiple: float) -> float:
        return 2 * np.exp(-((multiple / relative_sds) ** 2) / 2).sum() - RISK

    common_bound = brentq(excess_risk, 0, 10) * sds.max()
    # The few that decide that bound share the risk. The others have tighter ones by Bonferroni, at no cost to it.
    bonferroni_multiple = np.sqrt(2 * np.log(2 * sds.size / RISK))
    return {
        entry: float(error.bias + min(bonferroni_multiple * sd, common_bound))
        for (entry, error), sd in zip(errors.items(), sds, strict=True)
    }


def empirical(core: Core, values: Array, weights: Weights) -> tuple[dict[str, Marginal], CdfError] | None:
    """Returns the marginals of a core's entries and their error, from its value at each draw.

    Returns None if no table can hold it.
    """
    on_real_line = np.clip(links.inverse(core.link, values), -1e300, 1e300)
    if np.isnan(on_real_line).any():
        return None
    draws = _EmpiricalCdf(on_real_line, weights)
    if core.discrete:
        return _discrete_marginals(core, draws)
    return _continuous_marginals(core, values, draws)


def _discrete_marginals(core: Core, draws: _EmpiricalCdf) -> tuple[dict[str, Marginal], CdfError]:
    marginals: dict[str, Marginal] = {}
    for entry, steps in core.entries.items():
        values = links.forward(steps, draws.values)
        mean = float(draws.masses @ values)
        variance = float(draws.masses @ (values - mean) ** 2)
        order = np.argsort(values)
        marginals[entry] = Discrete(values[order], draws.masses[order], mean, variance)
    count = draws.values.size
    bin_ends = np.arange(0, count - 1, count // (2 * _INTERVALS) + 1)
    return marginals, _monte_carlo_error(draws.weights, draws.binned(bin_ends))


def _continuous_marginals(
    core: Core, values: Array, draws: _EmpiricalCdf
) -> tuple[dict[str, Marginal], CdfError] | None:
    """`values` are the core's own, and `draws` are of the same on the real line."""
    if draws.masses.max() > _ATOM:
        return None
    ess = 1 / (draws.masses @ draws.masses)
    deepest_score = -ndtri(min(_LEAST_DRAWS / ess, _MOST_EXTRAPOLATED))
    knots = np.unique(draws.indices_at(ndtr(np.linspace(-deepest_score, deepest_score, _INTERVALS + 1))))
    error = _monte_carlo_error(draws.weights, draws.binned(knots[knots < draws.values.size - 1]))
    # Quasi-random points leave far less to chance than independent ones would.
    fitted = _fitted_table(draws, knots, ess=max(ess, 0.25 / error.variance))
    if fitted is None:
        return None
    table, bias = fitted

    tail = min(10 * _DRAWS_IN_TAIL / ess, _NEAREST_TAIL) * np.array([0.1, 1])
    quantiles = draws.values[draws.indices_at(np.r_[tail, _CENTRAL, 1 - tail[::-1]])]
    marginals: dict[str, Marginal] = {}
    for entry, steps in core.entries.items():
        chain = (*core.link, *steps)
        mean, variance = _moments(
            links.forward(steps, values),
            draws.weights.weights,
            links.forward(chain, quantiles),
            links.is_bounded(chain),
        )
        marginals[entry] = Continuous(table, chain, mean, variance)
    return marginals, error._replace(bias=bias)


def _monte_carlo_error(weights: Weights, masses: Array) -> CdfError:
    """Returns a CDF's error, with no bias, from each replicate's masses in consecutive bins (replicate, bin)."""
    kish_ess = 1 / (weights.weights @ weights.weights)
    # No CDF is known more closely than one draw's weight.
    variance = max(weights.variance(np.cumsum(masses, axis=1)).max(), kish_ess**-2.0)

    # The effective size for the mean and sd of the normal score. One independent draw gives each a variance of 1.
    bin_masses = masses.sum(axis=0)
    scores = ndtri(np.clip(np.cumsum(bin_masses) - bin_masses / 2, 1e-12, 1 - 1e-12))
    moment_variance = weights.variance(masses @ np.column_stack([scores, scores**2 / np.sqrt(2)])).max()
    ess = min(1 / moment_variance, kish_ess)

    # That for an interval's probability. Neighbours are pooled, so that the worst is not of many noisy variances.
    bins_per_pool = -(-bin_masses.size // _POOLED_BINS)
    pooled = np.add.reduceat(masses, np.arange(0, bin_masses.size, bins_per_pool), axis=1)
    probabilities = pooled.sum(axis=0)
    relative_variances = np.nan_to_num(weights.variance(pooled) / (probabilities * (1 - probabilities)), posinf=0)
    least_ess = min(1 / relative_variances.max(), ess)
    return CdfError(0.0, float(variance), float(ess), float(least_ess))


def _moments(values: Array, weights: Array, quantiles: Array, is_bounded: bool) -> tuple[float, float]:
    """Returns the mean and variance, with NaN for one that the draws do not determine.

    `quantiles` are seven, in order: two in one tail, three central, and two in the other tail.
    """
    mean = float(weights @ values)
    mean_terms = weights * (values - mean)
    variance_terms = mean_terms * (values - mean)
    variance = float(variance_terms.sum())
    if is_bounded:
        return mean, variance

    far_low, low, below, median, above, high, far_high = quantiles
    # Pickands' (1975) index, from how fast the far quantiles spread.
    tail_index = np.log10(max((far_high - median) / (high - median), (median - far_low) / (median - low)))
    allowed_in_mean = allowed_in_sd = _MOST_MOMENT_ERROR
    if tail_index > _HEAVY_INDEX:
        usual_error = float(np.sqrt(weights @ weights))
        allowed_in_mean = min(allowed_in_mean, _HEAVY_MEAN_ERRORS * usual_error)
        allowed_in_sd = min(allowed_in_sd, _HEAVY_SD_ERRORS * usual_error)
    variance_error = np.sqrt(variance_terms @ variance_terms)
    if tail_index < _MOST_INDEX_FOR_SD and variance_error < 2 * allowed_in_sd * variance:
        return mean, variance
    mean_error = np.sqrt(mean_terms @ mean_terms)
    if tail_index < _MOST_INDEX_FOR_MEAN and mean_error < allowed_in_mean * abs(above - below):
        return mean, np.nan
    return np.nan, np.nan


def _fitted_table(draws: _EmpiricalCdf, knots: Array, ess: float) -> tuple[CdfTable, float] | None:
    """Returns a table and its bias, from the indices of its first knots and the draws that the CDF is worth.

    Intervals are cut where the table misses by more than chance, and the best of the tables so made is kept.
    """
    # At each value, the CDF is taken halfway up its jump.
    levels = draws.cdf - draws.masses / 2
    lower, centre, upper = draws.values[np.searchsorted(draws.cdf, _CENTRAL)]
    scale = 1.25 * (upper - lower)
    tables_and_biases = []
    for _ in range(_MOST_CUTS):
        v = np.arcsinh((draws.values[knots] - centre) / scale)
        scores = ndtri(levels[knots])
        is_rising = np.r_[True, (np.diff(v) > 0) & (np.diff(scores) > 0)]
        if is_rising.sum() < _INTERVALS / 3 or not np.isfinite(v + scores).all():
            return None
        table = CdfTable(centre, scale, v[is_rising], scores[is_rising])
        knots = knots[is_rising]

        probes, misses = _misses(table, draws, levels, knots, ess)
        tables_and_biases.append((table, float(misses.max(initial=0))))
        is_missed = (misses > 0).any(axis=0)
        if not is_missed.any():
            break
        knots = np.union1d(knots, probes[:, is_missed])
    table, bias = min(tables_and_biases, key=lambda pair: pair[1])
    return _with_steady_ends(table), bias


def _misses(table: CdfTable, draws: _EmpiricalCdf, levels: Array, knots: Array, ess: float) -> tuple[Array, Array]:
    """Returns indices (probe, interval) within each interval, and by how much more than chance the table misses there.

    The probes are halfway in mass, and on each side of halfway in value. A table that followed chance would have modes
    that the posterior lacks, so each miss is also held against the scatter of the replicates.
    """
    left = knots[:-1]
    right = knots[1:]
    halfway_in_mass = np.searchsorted(draws.cdf, (levels[left] + levels[right]) / 2)
    halfway_in_value = np.searchsorted(draws.values, draws.values[left] / 2 + draws.values[right] / 2)
    probes = np.array([halfway_in_mass, halfway_in_value - 1, halfway_in_value])

    gaps = np.abs(ndtr(table.score(draws.values[probes])) - levels[probes]) - draws.masses[probes]
    misses = gaps - _CHANCE * np.sqrt(np.diff(levels[knots]) / 4 / ess)
    probe, interval = np.nonzero(misses > 0)
    if interval.size:
        variances = draws.variances_about_chords(left[interval], probes[probe, interval], right[interval])
        measured_misses = gaps[probe, interval] - _CHANCE * np.sqrt(variances)
        misses[probe, interval] = np.fmin(misses[probe, interval], measured_misses)
    return probes, misses


def _with_steady_ends(table: CdfTable) -> CdfTable:
    """Adds two knots beyond each end, at the slope of the last several intervals.

    A table goes on at the slope of its last knots, which would otherwise rest on few draws.
    """
    ends = np.array([0, -1])
    inner = np.array([_STEADYING, -1 - _STEADYING])
    low_slope, high_slope = (table.scores[ends] - table.scores[inner]) / (table.knots[ends] - table.knots[inner])
    steps = np.array([0.5, 1.0])
    knots = np.r_[table.knots[0] - steps[::-1] / low_slope, table.knots, table.knots[-1] + steps / high_slope]
    scores = np.r_[table.scores[0] - steps[::-1], table.scores, table.scores[-1] + steps]
    return CdfTable(table.centre, table.scale, knots, scores)
