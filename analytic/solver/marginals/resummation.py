"""Sums again the means and variances that the posterior's own nodes leave in doubt.

The new nodes follow the moment's own integrand, p · (1 + |f| + f²), until that dies away: the idea of Tierney and
Kadane (1986), with a lattice in place of their Laplace approximation. The factor beside p is called the tilt. Each
round has finer nodes than the last, and its change from that one is its error.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from conjcheck.analytic.core.allowance import OutOfTime
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.marginals.claims import VARIANCE, Claim, Claims
from conjcheck.analytic.solver.marginals.moments import ABSOLUTE, MASS, ConditionalMoments, MomentEstimate, remainder
from conjcheck.analytic.solver.nodes.base import Nodes, Probes

# From the log tilt as a function of points, and the number of the round, to nodes for the density times that tilt.
type Tilting = Callable[[Callable[[Array], Array], int], Nodes | None]

_MOST_ROUNDS = 10
# From one round to the next, a change is believed to fall by at most this factor.
_MOST_GAIN = 10
# A sum that still lacks this share of itself in its third round is given up.
_HOPELESS = 0.1
# The most doubtful few moments shape the nodes. Each of the others still has its own errors on them.
_MOST_TILTING = 4
# A conditional moment past this multiple of the whole is about to overflow, and its integrand is followed no farther.
_LARGEST = 1e200

# An eliminator's grid is in asinh of sds. This is its first step, which each round divides by the second.
_GRID_STEP = 0.15
_GRID_SHRINK = 1.4
# Its first reach, the factor by which that is lengthened, and the longest.
_GRID_REACH = 8.0
_GRID_GROWTH = 5
_LONGEST_GRID = 200.0
# A grid is lengthened if it leaves this share of the allowed error in doubt.
_GRID_SHARE = 1 / 4
# The most values of one entry on all the grids, which is 80 MB.
_MOST_GRIDDED = 10_000_000

# The nodes past this share of the greatest depth show how fast a sum is dying away at its rim.
_OUTER_SHELL = 0.75
# To show that a sum diverges, its terms must be known over a range of so many e-folds of |f|,
_LEAST_SPAN = 12.0
# and keep this share of their size from one quarter of that range to the next.
_UNDIMINISHED = 0.98
# The nodes must fill so many even parts of the range, or a quarter's sum would be that of a node or two.
_LEAST_FILLED = 25
# A power law rises as much in one quarter as in the last. This share of that allows for a coarse lattice.
_CONSTANT_RISE = 0.8
# Nodes at a cut whose terms are a smaller share of the greatest there do not shorten the range.
_SIGNIFICANT = 1e-4


def resum_doubtful_moments(claims: Claims, nodes: Nodes, tilting: Tilting) -> None:
    """Improves the claims that are in doubt after the posterior's last `nodes`, for as long as the clock allows."""
    resummation = _Resummation(claims, nodes, tilting)
    with suppress(OutOfTime):
        for round_number in range(_MOST_ROUNDS):
            if not resummation.run_round(round_number):
                break


class _Resummation:
    def __init__(self, claims: Claims, nodes: Nodes, tilting: Tilting) -> None:
        self._claims = claims
        self._density = nodes.density
        self._log_total = nodes.log_total
        self._tilting = tilting
        # The latest estimate of each claim that has not been given up.
        self._latest = {claim: claim.estimates[VARIANCE] for claim in claims}
        self._grid_step = _GRID_STEP
        self._grid_reach = _GRID_REACH

    def run_round(self, round_number: int) -> bool:
        """Sums the doubtful moments on one set of tilted nodes. Returns False if none is left, or there is no room."""
        doubtful = [claim for claim in self._latest if claim.doubt > self._claims.allowed_error]
        if not doubtful:
            return False
        doubtful.sort(key=lambda claim: -claim.doubt)

        density = self._density
        is_cut = any(self._is_grid_short(claim, claim.estimates[claim.highest_order - 1]) for claim in doubtful)
        if is_cut or self._grid_reach > _GRID_REACH:
            density = density.reaching(self._grid_step, self._grid_reach)
        units = {claim: _units(claim, self._latest[claim].sums) for claim in doubtful[:_MOST_TILTING]}
        log_tilt = partial(self._log_tilt, density, units)
        tilted = self._tilting(log_tilt, round_number)
        grid_size = max((eliminator.order for eliminator in density.eliminators), default=1)
        if tilted is None or tilted.size * grid_size > _MOST_GRIDDED:
            return False

        # The nodes' weights under the posterior itself.
        log_weights = tilted.log_weights + tilted.log_total - self._log_total - log_tilt(tilted.points)
        needs_longer_grid = False
        for claim, mixture in self._claims.mixtures(Probes(density, tilted.points, log_weights), doubtful):
            moments = mixture.conditional_moments(claim.chain, claim.centre)
            estimate = _resum(claim, moments, log_weights, tilted, self._latest[claim])
            self._latest[claim] = estimate
            if self._is_grid_short(claim, estimate):
                needs_longer_grid = True
            # Where its nodes end for want of arithmetic or room, finer ones would end there too.
            lacking = estimate.truncation[claim.errors > self._claims.allowed_error]
            if claim in units and round_number > 1 and (lacking > _HOPELESS).all():
                del self._latest[claim]

        self._grid_step /= _GRID_SHRINK
        if needs_longer_grid:
            self._grid_reach = min(self._grid_reach * _GRID_GROWTH, _LONGEST_GRID)
        return True

    def _is_grid_short(self, claim: Claim, estimate: MomentEstimate) -> bool:
        """Whether the rule over the conditionals leaves too much of the claim's highest moment in doubt."""
        return bool(estimate.conditional[claim.highest_order - 1] > self._claims.allowed_error * _GRID_SHARE)

    def _log_tilt(self, density: Collapsed, units: Mapping[Claim, Array], points: Array) -> Array:
        """Returns the log of 1 plus the claims' conditional moments, each in its own unit. It is NaN near overflow."""
        tilt = np.ones(points.shape[1])
        for claim, mixture in self._claims.mixtures(Probes(density, points), list(units)):
            moments = mixture.conditional_moments(claim.chain, claim.centre)
            rows = slice(ABSOLUTE, ABSOLUTE + len(units[claim]))
            tilt += (moments.values[rows] / units[claim][:, None]).sum(axis=0)
        return np.where(tilt < _LARGEST, np.log(tilt), np.nan)


def _units(claim: Claim, sums: Array) -> Array:
    """Returns the likely sizes of the sums of |g| and g² that may exist, so that the tilt's parts have like masses."""
    sizes = sums[ABSOLUTE:]
    fallback = claim.scale ** np.arange(1, 3)
    return np.where((sizes > 0) & np.isfinite(sizes), sizes, fallback)[: claim.highest_order]


def _times_weights(values: Array, log_weights: Array) -> Array:
    """Multiplies in logs, since a weight far out may underflow where its product does not."""
    return np.sign(values) * np.exp(np.log(np.abs(values)) + log_weights)


def _resum(
    claim: Claim, moments: ConditionalMoments, log_weights: Array, tilted: Nodes, previous: MomentEstimate
) -> MomentEstimate:
    """Returns the estimate from the tilted nodes, and offers it to the claim. A sum that diverges is ruled out."""
    terms = _times_weights(moments.values, log_weights)
    doubts = _times_weights(moments.doubts, log_weights)

    # The nodes end at a rim, where the tilted density has died away, or are cut short by arithmetic or by room.
    depths = tilted.log_weights.max() - tilted.log_weights
    is_rim = tilted.edge & (depths > tilted.drop)
    is_cut = tilted.edge & ~is_rim
    rim = terms[ABSOLUTE:] @ is_rim
    outer_shell = terms[ABSOLUTE:] @ (depths > _OUTER_SHELL * tilted.drop)
    truncation = rim + remainder(outer_shell, rim)
    for order in range(claim.highest_order, 0, -1):
        row = ABSOLUTE + order - 1
        log_sizes = np.log(moments.values[row]) / order - np.log(claim.scale)
        lacking, is_divergent = _ratio_test(terms[row], log_sizes, is_cut)
        truncation[order - 1] += lacking
        if is_divergent and not claim.is_bounded:
            claim.highest_order = order - 1

    sums = terms.sum(axis=1)
    # The posterior's own total is known, and these nodes need not cover all of it.
    sums[MASS] = 1.0
    estimate = MomentEstimate.of(sums, previous.sums, truncation, doubts.sum(axis=1))
    # Near a singularity two sums may agree by luck, so a change is believed to fall only so fast.
    believed_change = np.maximum(estimate.change, np.minimum(previous.change, 1) / _MOST_GAIN)
    claim.offer(estimate._replace(change=believed_change))
    return estimate


def _ratio_test(terms: Array, log_sizes: Array, is_cut: Array) -> tuple[float, bool]:
    """Returns what a sum lacks past the nodes where it is cut, and whether it diverges.

    Both come from its sums over the last three quarters of the range of log |f| that it covers.
    """
    at_cut = terms[is_cut].sum()
    is_significant = is_cut & (terms > terms[is_cut].max(initial=0) * _SIGNIFICANT)
    span = log_sizes[is_significant].min() if is_significant.any() else 0.0
    if not span > _LEAST_SPAN or not _fills_range(log_sizes, span):
        return float(remainder(at_cut, at_cut)), False

    quarters, _ = np.histogram(log_sizes, span * np.arange(1, 5) / 4, weights=terms)
    earlier_rise, last_rise = np.diff(np.log(quarters))
    least_rise = np.log(_UNDIMINISHED)
    # Terms that rise ever more slowly may yet turn and fall, as a log-normal's do.
    is_divergent = last_rise > least_rise and last_rise > earlier_rise * _CONSTANT_RISE + least_rise
    return float(remainder(quarters[1], quarters[2]) + at_cut), bool(is_divergent)


def _fills_range(log_sizes: Array, span: float) -> bool:
    counts, _ = np.histogram(log_sizes, np.linspace(span / 4, span, _LEAST_FILLED))
    return bool(counts.all())
