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
from conjcheck.analytic.solver.eliminators.quadrature import GridPlacement, Quadrature
from conjcheck.analytic.solver.eliminators.separable import WORK_PER_NODE, Grids

# The most grids that a scalar has beside its first.
_MOST_FURTHER_GRIDS = 8
# The least share of a scalar's mass that is worth a grid.
_LEAST_SHARE = 1e-7
# A mode has a grid of its own if the cells there are wider than so many of its sds.
_WIDEST_CELL = 1.5
# The nodes are doubled while the rule's squared error in the log is above this.
_MOST_SQUARED_ERROR = 0.08
# But they are not doubled past this number.
_MOST_ORDER = 400
# Each time that the weights have proved too uneven, the squared error must be this many times less.
_STRICTNESS_PER_FAILURE = 8.0
# The positions at which the scalars are scanned for modes and that error is measured.
_TRIAL_POSITIONS = 12
# The random shifts from which it is measured.
_TRIAL_SHIFTS = 4


class _Layer(NamedTuple):
    """One grid for each of some scalars."""

    # Their indices in the block, and a quadrature for them alone.
    scalars: Array
    quadrature: Quadrature


class _PlacedLayer(NamedTuple):
    """A layer, and where its grids lie at some positions."""

    scalars: Array
    quadrature: Quadrature
    placement: GridPlacement


class _ScalarSums(NamedTuple):
    """Arrays (scalar, position)."""

    # A value of high density, and the log of the integral over the density there.
    peak: Array
    log_volume: Array
    # A node, chosen in proportion to its weight.
    drawn: Array


def _chosen(values: Array, log_chances: Array, uniforms: Array) -> Array:
    """Picks one of each scalar's values (scalar, choice, position), by the inverse CDF at a uniform number."""
    cumulative = np.cumsum(np.exp(log_chances), axis=1)[:, :-1]
    return np.take_along_axis(values, (cumulative < uniforms).sum(axis=1, keepdims=True), axis=1)[:, 0]


class ShiftedQuadrature(Quadrature):
    # It is unbiased wherever it is centred.
    needs_mode = False

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        super().__init__(problem, unknowns)
        # The grids around further modes, beside the first grid that every scalar has.
        self._further_layers: tuple[_Layer, ...] = ()

    @property
    def work(self) -> float:
        grid_counts = np.ones(self.size)
        for layer in self._further_layers:
            grid_counts[layer.scalars] += 1
        # Each node is also compared with its scalar's other grids.
        comparisons = grid_counts @ (grid_counts - 1)
        return float(super().work * grid_counts.mean() + WORK_PER_NODE * self.order * comparisons)

    @property
    def draw_work(self) -> float:
        return self.work

    def _placed_layers(self, positions: Array) -> list[_PlacedLayer]:
        """Returns the first layer, which has every scalar, and then the further ones."""
        layers = [_Layer(np.arange(self.size), self), *self._further_layers]
        return [_PlacedLayer(scalars, quadrature, quadrature.placement(positions)) for scalars, quadrature in layers]

    def cell_widths(self, positions: Array, values: Array) -> Array:
        """Returns the width at each value (scalar, value, position) of the finest of its scalar's grids."""
        widths = np.full(values.shape, np.inf)
        for scalars, _, placement in self._placed_layers(positions):
            widths[scalars] = np.minimum(widths[scalars], placement.cell_widths(values[scalars], self.order))
        return widths

    def _shared_widths(self, scalars: Array, values: Array, widths: Array, rivals: Sequence[_PlacedLayer]) -> Array:
        """Returns the widths of one layer's nodes, times that layer's share of each by the power heuristic."""
        rival_claims = np.zeros(values.shape)
        for rival in rivals:
            _, rows, rival_rows = np.intersect1d(scalars, rival.scalars, return_indices=True)
            rival_widths = rival.placement.some(rival_rows).cell_widths(values[rows], self.order)
            rival_claims[rows] += np.square(widths[rows] / rival_widths)
        return widths / (1 + rival_claims)

    def _sums(self, positions: Array, rng: np.random.Generator | None) -> _ScalarSums:
        """Sums each scalar over all its grids, shifted at random.

        With no `rng` the nodes lie at the middles of their cells, and each draw is the median node.
        """

        def uniforms(count: int) -> Array:
            shape = (count, 1, positions.shape[1])
            return rng.random(shape) if rng else np.full(shape, 0.5)

        layers = self._placed_layers(positions)
        # Each grid's log integral, its greatest log density, the node that has that, and a drawn node.
        shape = (len(layers), self.size, positions.shape[1])
        log_totals = np.full(shape, -np.inf)
        highest = np.full(shape, -np.inf)
        peaks = np.zeros(shape)
        draws = np.zeros(shape)
        for k, (scalars, quadrature, placement) in enumerate(layers):
            values, slopes = placement.nodes((np.arange(self.order)[:, None] + uniforms(scalars.size)) / self.order)
            log_densities = quadrature.log_densities(positions, values)
            widths = self._shared_widths(scalars, values, slopes / self.order, layers[:k] + layers[k + 1 :])
            grids = Grids.of(values, log_densities, np.log(widths))
            highest[k, scalars] = np.fmax(log_densities, -np.inf).max(axis=1)
            log_totals[k, scalars] = highest[k, scalars] + grids.log_volume
            peaks[k, scalars] = grids.peak
            draws[k, scalars] = _chosen(values, grids.log_weights, uniforms(scalars.size))
        # A further mode need not be there at every position, and then no grid was laid around it.
        log_totals[1:][highest[1:] == -np.inf] = -np.inf
        log_total = log_sum(log_totals)
        return _ScalarSums(
            peak=np.take_along_axis(peaks, highest.argmax(axis=0)[None], axis=0)[0],
            log_volume=log_total - highest.max(axis=0),
            drawn=_chosen(draws.swapaxes(0, 1), (log_totals - log_total).swapaxes(0, 1), uniforms(self.size)),
        )

    def fill(self, positions: Array, wide: bool = False) -> Array:
        sums = self._sums(positions, None)
        positions[self.at] = sums.peak
        return sums.log_volume.sum(axis=0)

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        sums = self._sums(positions, rng)
        positions[self.at] = sums.peak
        return sums.drawn[:, None], sums.log_volume.sum(axis=0)[None]

    def started_from(self, position: Array) -> Self:
        return super().started_from(position)._cheapest_fine_enough(position[:, None], _MOST_SQUARED_ERROR)

    def tuned(self, positions: Array, rng: np.random.Generator, clock: Clock, failures: int) -> Self:
        positions = positions[:, np.linspace(0, positions.shape[1] - 1, _TRIAL_POSITIONS).astype(int)]
        clock.tick(self.work * _TRIAL_POSITIONS * SCAN_VALUES / self.order)
        return self._cheapest_fine_enough(positions, _MOST_SQUARED_ERROR / _STRICTNESS_PER_FAILURE**failures)

    def _cheapest_fine_enough(self, positions: Array, most_squared_error: float) -> Self:
        """Returns the cheapest rule that is fine enough at these positions, which may be this one itself.

        A finer rule may be cheaper than the first that will do, because more nodes may save further grids.
        """
        finer = self
        best = None
        while best is None or finer.work < best.work:
            candidate = finer._with_every_mode(positions)
            is_finest = 2 * finer.order > _MOST_ORDER
            is_cheaper = best is None or candidate.work < best.work
            if is_cheaper and (is_finest or candidate._squared_error(positions) <= most_squared_error):
                best = candidate
            if is_finest:
                break
            finer = copy.copy(finer)
            finer.order *= 2
        return candidate if best is None else best

    def _log_integrals(self, positions: Array, rng: np.random.Generator | None) -> Array:
        """Returns (scalar, position)."""
        sums = self._sums(positions, rng)
        return sums.log_volume + self.log_densities(positions, sums.peak[:, None])[:, 0]

    def _squared_error(self, positions: Array) -> float:
        """Returns the median squared error in the log density.

        It adds the variance of a shifted rule to the squared bias of the fixed one that guides the search.
        """
        rng = np.random.default_rng(0)
        fixed = self._log_integrals(positions, None)
        shifted = [self._log_integrals(positions, rng) for _ in range(_TRIAL_SHIFTS)]
        variance = np.var(shifted, axis=0, ddof=1).sum(axis=0)
        bias = (fixed - np.mean(shifted, axis=0)).sum(axis=0)
        return float(np.median(np.nan_to_num(variance + bias**2)))

    def _with_every_mode(self, positions: Array) -> Self:
        """Returns a rule whose grids suit every mode that a scan shows at these positions, which may be this one."""
        modes = other_modes(self, positions, self.grids(positions))
        # The modes at all the positions compete for each new grid.
        centres = modes.centres.reshape(self.size, -1)
        sds = modes.sds.reshape(self.size, -1)
        needs_grid = modes.shares > _LEAST_SHARE
        rule = self
        while needs_grid.any() and len(rule._further_layers) < _MOST_FURTHER_GRIDS:
            for scalars, _, placement in rule._placed_layers(positions):
                is_grid_centre = np.abs(modes.centres[scalars] - placement.centre) < modes.sds[scalars]
                needs_grid[scalars] &= ~is_grid_centre
            needs_grid &= rule.cell_widths(positions, modes.centres) > _WIDEST_CELL * modes.sds
            shares = np.where(needs_grid, modes.shares, 0).reshape(self.size, -1)
            scalars = np.flatnonzero(shares.any(axis=1))
            if not scalars.size:
                break
            heaviest = shares[scalars].argmax(axis=1)
            mode_index, position_index = np.unravel_index(heaviest, needs_grid.shape[1:])
            needs_grid[scalars, mode_index, position_index] = False
            quadrature = self.only(scalars).starting_at(centres[scalars, heaviest], sds[scalars, heaviest])
            rule = copy.copy(rule)
            rule._further_layers += (_Layer(scalars, quadrature),)
        return rule
