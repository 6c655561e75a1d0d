"""Marginals from weighted draws, with Monte Carlo errors from independent replicates.

F(x) = Σ wᵢ [xᵢ ≤ x] / Σ wᵢ is a ratio, so by the delta method its variance is Σᵣ (Sᵣ − F Wᵣ)², where Sᵣ and Wᵣ are
replicate r's shares of the two sums (Owen, 2013, "Monte Carlo theory, methods and examples", section 9.2).
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.distributions import Continuous, Discrete, Marginal
from conjcheck.analytic.solver.marginals.entries import Core
from conjcheck.analytic.solver.marginals.tables import Table

# The chance that any marginal CDF is off by more than `error`. The promise is 1 in 100, and variances are estimates.
RISK = 0.005
# A tail is tabulated down to the mass of this many effective draws, and extrapolated beyond.
LEAST_DRAWS = 8
# The first intervals of a table, evenly spaced in normal score, and the rounds in which they may be cut.
_INTERVALS, _MOST_CUTS = 24, 12
# The intervals at each end whose slope a table is carried on at.
_STEADYING = 3
# A miss is the table's fault, and not chance, beyond so many standard errors.
_CHANCE = 4.0
# A value with more mass than this is an atom, which a table cannot hold.
_ATOM = 0.02
# A tail index ξ leaves moments finite up to the order 1 / ξ. Its estimate is rough, so these keep well clear.
_MOST_INDEX_FOR_MEAN, _MOST_INDEX_FOR_SD = 0.6, 0.4
# A moment is not determined if its standard error is above this share of the spread.
_MOST_MOMENT_ERROR = 0.05
# The index is taken where the tail holds this many effective draws, and ten times as many; but no nearer than 1%.
_DRAWS_IN_TAIL, _NEAREST_TAIL = 15, 0.01
_CENTRAL = np.array([0.16, 0.5, 0.84])


class Weights(NamedTuple):
    """They sum to 1."""

    weights: Array
    replicate: Array
    # Each replicate's sum.
    totals: Array

    def variance(self, sums: Array) -> Array:
        """Of weighted means, from each replicate's weighted sums (replicate, mean)."""
        count = self.totals.size
        return np.square(sums - self.totals[:, None] * sums.sum(axis=0)).sum(axis=0) * count / (count - 1)

    def binned(self, order: Array, ends: Array) -> Array:
        """(replicate, bin), for the draws in this order, cut after each of `ends`."""
        count = ends.size + 1
        bins = np.repeat(np.arange(count), np.diff(ends, prepend=-1, append=order.size - 1))
        sums = np.bincount(self.replicate[order] * count + bins, self.weights[order], self.totals.size * count)
        return sums.reshape(-1, count)


def bounds(errors: Mapping[str, CdfError]) -> dict[str, float]:
    """For each CDF, a bound such that all hold at once but for `RISK`.

    One with greatest variance v strays by x with a chance of at most 2 exp(−x² / 2v), as a Brownian bridge does
    (Kolmogorov, 1933; Massart, 1990), and the chances are added.
    """
    sds = np.sqrt([error.variance for error in errors.values()])
    if not sds.any():
        return {name: error.bias for name, error in errors.items()}
    shares = sds[sds > 0] / sds.max()
    reach = brentq(lambda x: 2 * np.exp(-((x / shares) ** 2) / 2).sum() - RISK, 0, 10)
    # The few that decide the bound share the risk. The others have their own, at no cost to it.
    own = np.sqrt(2 * np.log(2 * sds.size / RISK))
    return {
        name: float(errors[name].bias + min(own * sd, reach * sds.max())) for name, sd in zip(errors, sds, strict=True)
    }


def _error(weights: Weights, masses: Array) -> CdfError:
    """From each replicate's masses in consecutive bins."""
    total = masses.sum(axis=0)
    scores = ndtri(np.clip(np.cumsum(total) - total / 2, 1e-12, 1 - 1e-12))
    moments = weights.variance(masses @ np.column_stack([scores, scores**2 / np.sqrt(2)])).max()
    # Neighbours are pooled, so that the worst is not the worst of many noisy variances.
    pooled = np.add.reduceat(masses, np.arange(0, total.size, -(-total.size // 12)), axis=1)
    shares = pooled.sum(axis=0)
    least = np.nan_to_num(weights.variance(pooled) / (shares * (1 - shares)), posinf=0).max()
    most = 1 / (weights.weights @ weights.weights)
    ess = min(1 / moments, most)
    # No CDF is known more closely than one draw's weight.
    variance = max(weights.variance(np.cumsum(masses, axis=1)).max(), most**-2.0)
    return CdfError(0.0, float(variance), float(ess), float(min(1 / least, ess)))


def _moments(values: Array, weights: Array, quantiles: Array, is_bounded: bool) -> tuple[float, float]:
    """NaN for one that the draws do not determine. `quantiles` are two in each tail, and three central."""
    low, lower, below, middle, above, upper, high = quantiles
    mean = float(weights @ values)
    terms = weights * (values - mean)
    squares = terms * (values - mean)
    variance = float(squares.sum())
    if is_bounded:
        return mean, variance
    # Pickands' (1975) index, from how fast the far quantiles spread.
    index = np.log10(max((high - middle) / (upper - middle), (middle - low) / (middle - lower)))
    has_sd = index < _MOST_INDEX_FOR_SD and np.sqrt(squares @ squares) < 2 * _MOST_MOMENT_ERROR * variance
    has_mean = index < _MOST_INDEX_FOR_MEAN and np.sqrt(terms @ terms) < _MOST_MOMENT_ERROR * abs(above - below)
    return mean if has_sd or has_mean else np.nan, variance if has_sd else np.nan


def _variances_of_misses(
    weights: Weights, order: Array, last: Array, left: Array, probes: Array, right: Array
) -> Array:
    """Of the CDF at each probe about the straight line between its knots. All are places among the distinct values."""
    places, index = np.unique([left, probes, right], return_inverse=True)
    below = np.cumsum(weights.binned(order, last[places]), axis=1)
    at_left, at_probe, at_right = (below[:, each] for each in index)
    shares = (at_probe - at_left).sum(axis=0) / (at_right - at_left).sum(axis=0)
    return weights.variance(at_probe - at_left - shares * (at_right - at_left))


def _table(
    distinct: Array, below: Array, masses: Array, at: Array, size: float, variances: Callable[..., Array]
) -> tuple[Table, float] | None:
    """For sorted values, their CDF, the places of the first knots and the draws that the CDF is worth: with its bias.

    An interval is cut where the table misses by more than chance, halfway in mass or in value. A table that followed
    chance would have modes that the posterior lacks, so each miss is also held against the replicates' `variances`.
    """
    levels, (lower, centre, upper) = below - masses / 2, distinct[np.searchsorted(below, _CENTRAL)]
    scale = 1.25 * (upper - lower)
    tables = []
    for _ in range(_MOST_CUTS):
        knots, scores = np.arcsinh((distinct[at] - centre) / scale), ndtri(levels[at])
        is_rising = np.r_[True, (np.diff(knots) > 0) & (np.diff(scores) > 0)]
        if is_rising.sum() < _INTERVALS / 3 or not np.isfinite(knots + scores).all():
            return None
        table, at = Table(centre, scale, knots[is_rising], scores[is_rising]), at[is_rising]
        beside = np.searchsorted(distinct, distinct[at[:-1]] / 2 + distinct[at[1:]] / 2)
        probes = np.array([np.searchsorted(below, (levels[at[:-1]] + levels[at[1:]]) / 2), beside - 1, beside])
        gaps = np.abs(ndtr(table.score(distinct[probes])) - levels[probes]) - masses[probes]
        misses = gaps - _CHANCE * np.sqrt(np.diff(levels[at]) / 4 / size)
        row, interval = np.nonzero(misses > 0)
        if interval.size:
            measured = variances(at[interval], probes[row, interval], at[interval + 1])
            misses[row, interval] = np.fmin(misses[row, interval], gaps[row, interval] - _CHANCE * np.sqrt(measured))
        tables.append((table, float(misses.max(initial=0))))
        if not (misses > 0).any():
            break
        at = np.union1d(at, probes[:, (misses > 0).any(axis=0)])
    table, bias = min(tables, key=lambda pair: pair[1])
    return _with_steady_ends(table), bias


def _with_steady_ends(table: Table) -> Table:
    """A table goes on at the slope of its last knots, which rest on few draws. These go on at that of several."""
    knots, scores = table.knots, table.scores
    ends, inner = np.array([0, -1]), np.array([_STEADYING, -1 - _STEADYING])
    slopes = (scores[ends] - scores[inner]) / (knots[ends] - knots[inner])
    steps = np.array([0.5, 1.0])
    knots = np.r_[knots[0] - steps[::-1] / slopes[0], knots, knots[-1] + steps / slopes[1]]
    scores = np.r_[scores[0] - steps[::-1], scores, scores[-1] + steps]
    return Table(table.centre, table.scale, knots, scores)


def empirical(core: Core, values: Array, weights: Weights) -> tuple[dict[str, Marginal], CdfError] | None:
    """The marginals of a scalar's entries, from its value at each draw. None if no table can hold it."""
    if np.isnan(line := np.clip(links.inverse(core.link, values), -1e300, 1e300)).any():
        return None
    order = np.argsort(line)
    # The last place of each distinct value. Draws that share their hyperparameters tie in those.
    last = np.append(np.flatnonzero(np.diff(line[order])), order.size - 1)
    below, found = np.cumsum(weights.weights[order])[last], dict[str, Marginal]()
    distinct, masses = line[order[last]], np.diff(below, prepend=0)
    if core.discrete:
        for name, steps in core.entries.items():
            rising = np.argsort(mapped := links.forward(steps, distinct))
            mean = float(masses @ mapped)
            found[name] = Discrete(mapped[rising], masses[rising], mean, float(masses @ (mapped - mean) ** 2))
        return found, _error(weights, weights.binned(order, last[: -1 : last.size // (2 * _INTERVALS) + 1]))
    size = 1 / (masses @ masses)
    deepest = -ndtri(min(LEAST_DRAWS / size, 0.02))
    knots = np.unique(np.searchsorted(below[:-1], ndtr(np.linspace(-deepest, deepest, _INTERVALS + 1))))
    error = _error(weights, weights.binned(order, last[knots[knots < last.size - 1]]))
    # Quasi-random points leave far less to chance than independent ones would.
    worth = max(size, 0.25 / error.variance)
    variances = partial(_variances_of_misses, weights, order, last)
    if masses.max() > _ATOM or not (made := _table(distinct, below, masses, knots, worth, variances)):
        return None
    (table, bias), tail = made, min(10 * _DRAWS_IN_TAIL / size, _NEAREST_TAIL) * np.array([0.1, 1])
    places = np.searchsorted(below[:-1], np.r_[tail, _CENTRAL, 1 - tail[::-1]])
    for name, steps in core.entries.items():
        chain = (*core.link, *steps)
        quantiles = links.forward(chain, distinct[places])
        is_bounded = bool(np.isfinite(links.forward(chain, np.array([-np.inf, np.inf]))).all())
        moments = _moments(links.forward(steps, values), weights.weights, quantiles, is_bounded)
        found[name] = Continuous(table, chain, *moments)
    return found, error._replace(bias=bias)
