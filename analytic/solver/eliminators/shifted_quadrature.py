"""Quadrature for weighted draws, in which the rule's own error is corrected by the weights.

A rule whose nodes are all shifted by one uniform amount is unbiased (Cranley and Patterson, 1976), and so is the
product over independent scalars. A fixed rule's small errors would add up over the scalars, unseen by any weight.

A scalar with several modes has a grid around each. Where grids overlap they share the density by the power heuristic
(Veach and Guibas, 1995), so that each part is summed by the grid that is finest there.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.problem import Problem, Unknown
from conjcheck.analytic.solver.eliminators.missed_modes import SCAN_VALUES, other_modes
from conjcheck.analytic.solver.eliminators.quadrature import Layout, Quadrature
from conjcheck.analytic.solver.eliminators.separable import WORK_PER_NODE, Grids

# The most grids that a scalar has beside its first, and the least share of its mass that is worth one.
_MOST_FURTHER_GRIDS = 8
_LEAST_SHARE = 1e-7
# A mode has a grid of its own if the cells there are wider than so many of its sds.
_WIDEST_CELL = 1.5
# The nodes are doubled, up to the first number, while the rule's squared error in the log is above the second.
_MOST_ORDER = 400
_MOST_VARIANCE = 0.08
# Each time that the weights have proved too uneven, that variance must be this many times less.
_FOR_EACH_FAILURE = 8.0
# The positions at which the scalars are scanned for modes and the variance is measured.
_TRIAL_POSITIONS = 12


class _Further(NamedTuple):
    """A further grid for some of the scalars."""

    scalars: Array
    quadrature: Quadrature


class _Sums(NamedTuple):
    """By scalar and position: a value of high density, the log of the integral over the density there, and a draw."""

    peak: Array
    log_volume: Array
    drawn: Array


class ShiftedQuadrature(Quadrature):
    # It is unbiased wherever it is centred.
    needs_mode = False

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        self._further: tuple[_Further, ...] = ()

    @property
    def work(self) -> float:
        grids = np.ones(self.size)
        for each in self._further:
            grids[each.scalars] += 1
        # Each node is also held against its scalar's other grids.
        return float(super().work * grids.mean() + WORK_PER_NODE * self.order * (grids @ (grids - 1)))

    @property
    def draw_work(self) -> float:
        return self.work

    def _grids_around_modes(self, positions: Array) -> list[tuple[Array, Quadrature, Layout]]:
        grids = [(np.arange(self.size), self), *self._further]
        return [(scalars, quadrature, quadrature.layout(positions)) for scalars, quadrature in grids]

    def cell_widths(self, positions: Array, values: Array) -> Array:
        widths = np.full(values.shape, np.inf)
        for scalars, _, layout in self._grids_around_modes(positions):
            widths[scalars] = np.minimum(widths[scalars], layout.cell_widths(values[scalars], self.order))
        return widths

    def _sums(self, positions: Array, rng: np.random.Generator | None) -> _Sums:
        """With no `rng` the nodes lie at the middles of their cells, and each draw is the median node."""

        def uniforms(count: int) -> Array:
            shape = (count, 1, positions.shape[1])
            return rng.random(shape) if rng else np.full(shape, 0.5)

        grids = self._grids_around_modes(positions)
        shape = (len(grids), self.size, positions.shape[1])
        log_totals, tops = np.full(shape, -np.inf), np.full(shape, -np.inf)
        peaks, drawn = np.zeros(shape), np.zeros(shape)
        for k, (scalars, quadrature, layout) in enumerate(grids):
            values, widths = layout.nodes((np.arange(self.order)[:, None] + uniforms(scalars.size)) / self.order)
            widths /= self.order
            heights = quadrature.density(positions, quadrature.at, values)
            rivals = np.zeros(values.shape)
            for others, _, other in (*grids[:k], *grids[k + 1 :]):
                _, own, theirs = np.intersect1d(scalars, others, return_indices=True)
                rivals[own] += np.square(widths[own] / other.some(theirs).cell_widths(values[own], self.order))
            grid = Grids.of(values, heights, np.log(widths / (1 + rivals)))
            tops[k, scalars] = np.fmax(heights, -np.inf).max(axis=1)
            log_totals[k, scalars] = tops[k, scalars] + grid.log_volume
            peaks[k, scalars] = grid.peak
            drawn[k, scalars] = _chosen(values, grid.log_weights, uniforms(scalars.size))
        # A further mode need not be there at every position, and then no grid was laid around it.
        log_totals[1:][tops[1:] == -np.inf] = -np.inf
        log_total = log_sum(log_totals)
        peak = np.take_along_axis(peaks, tops.argmax(axis=0)[None], axis=0)[0]
        draw = _chosen(drawn.swapaxes(0, 1), (log_totals - log_total).swapaxes(0, 1), uniforms(self.size))
        return _Sums(peak, log_total - tops.max(axis=0), draw)

    def fill(self, positions: Array, wide: bool = False) -> Array:
        sums = self._sums(positions, None)
        positions[self.at] = sums.peak
        return sums.log_volume.sum(axis=0)

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        sums = self._sums(positions, rng)
        positions[self.at] = sums.peak
        return sums.drawn[:, None], sums.log_volume.sum(axis=0)[None]

    def settled(self, position: Array) -> Self:
        return super().settled(position)._suiting(position[:, None], _MOST_VARIANCE)

    def tuned(self, positions: Array, rng: np.random.Generator, clock: Clock, rigour: int) -> Self:
        positions = positions[:, np.linspace(0, positions.shape[1] - 1, _TRIAL_POSITIONS).astype(int)]
        clock.tick(self.work * _TRIAL_POSITIONS * SCAN_VALUES / self.order)
        return self._suiting(positions, _MOST_VARIANCE / _FOR_EACH_FAILURE**rigour)

    def _suiting(self, positions: Array, most_variance: float) -> Self:
        """The cheapest that is fine enough at these positions: more nodes may save grids. It is itself, if that is."""
        finer, best = self, None
        while best is None or finer.work < best.work:
            candidate = finer._with_every_mode(positions)
            is_finest = 2 * finer.order > _MOST_ORDER
            is_cheaper = best is None or candidate.work < best.work
            if is_cheaper and (is_finest or candidate._squared_error(positions) <= most_variance):
                best = candidate
            if is_finest:
                break
            finer = copy.copy(finer)
            finer.order *= 2
        return best or candidate

    def _squared_error(self, positions: Array) -> float:
        """In the log density: the variance of a shifted rule, and the bias of the fixed one that guides the search."""
        rng, logs = np.random.default_rng(0), []
        for shifts in (None, rng, rng, rng, rng):
            sums = self._sums(positions, shifts)
            logs.append(sums.log_volume + self.density(positions, self.at, sums.peak[:, None])[:, 0])
        fixed, *shifted = logs
        variance = np.var(shifted, axis=0, ddof=1).sum(axis=0)
        bias = (fixed - np.mean(shifted, axis=0)).sum(axis=0)
        return float(np.median(np.nan_to_num(variance + bias**2)))

    def _with_every_mode(self, positions: Array) -> Self:
        """Itself, if its grids already suit every mode that a scan shows at these positions."""
        modes = other_modes(self, positions, self.grids(positions))
        centres, sds = modes.centres.reshape(self.size, -1), modes.sds.reshape(self.size, -1)
        is_wanted = modes.shares > _LEAST_SHARE
        covering = self
        while is_wanted.any() and len(covering._further) < _MOST_FURTHER_GRIDS:
            for scalars, _, layout in covering._grids_around_modes(positions):
                is_wanted[scalars] &= ~(np.abs(modes.centres[scalars] - layout.centre) < modes.sds[scalars])
            is_wanted &= covering.cell_widths(positions, modes.centres) > _WIDEST_CELL * modes.sds
            shares = np.where(is_wanted, modes.shares, 0).reshape(self.size, -1)
            scalars = np.flatnonzero(shares.any(axis=1))
            if not scalars.size:
                break
            heaviest = scalars, shares[scalars].argmax(axis=1)
            is_wanted[scalars, *np.unravel_index(heaviest[1], is_wanted.shape[1:])] = False
            further = _Further(scalars, self.only(scalars).starting_at(centres[heaviest], sds[heaviest]))
            covering = copy.copy(covering)
            covering._further += (further,)
        return covering


def _chosen(values: Array, log_chances: Array, uniforms: Array) -> Array:
    """One of each scalar's values (scalar, choice, position)."""
    below = np.cumsum(np.exp(log_chances), axis=1)[:, :-1]
    return np.take_along_axis(values, (below < uniforms).sum(axis=1, keepdims=True), axis=1)[:, 0]
