"""A search for what the grids of the independent scalars miss: a far or narrow mode, or a plateau.

Each scalar is scanned on a geometric grid. A peak's mass is its Laplace approximation, √(2π) · width · height.
Arrays are (scalar, value or peak, position), and a *height* in the code is a scalar's own log density.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.problem import Unknown, named
from conjcheck.analytic.solver.eliminators.scalar_search import NARROWEST
from conjcheck.analytic.solver.eliminators.separable import Grids, Separable
from conjcheck.analytic.solver.refusals import improper
from conjcheck.analytic.solver.search.between import WORK, FineLines
from conjcheck.analytic.solver.search.starts import PRIOR_DRAWS

if TYPE_CHECKING:
    from conjcheck.analytic.solver.eliminators.quadrature import Quadrature

# Maps values (scalar, value, position) to the heights there.
type _HeightsAt = Callable[[Array], Array]

_OUTWARD = np.sinh(np.r_[np.arange(0.25, 12, 0.25), np.arange(12, 29)])
# The offsets of a scan from its centre, in units of its scale.
_SCAN_OFFSETS = np.r_[-_OUTWARD[::-1], 0, _OUTWARD][:, None]
# The scale of the scan around the model's start. That around the known peak is the grid's finest cell.
_START_SCALE = 0.1
# About the number of values in both scans.
SCAN_VALUES = 2 * _SCAN_OFFSETS.size
# The most peaks that are kept: more than a scalar can have grids, so that too many modes are noticed.
_MOST_PEAKS = 10
# Each round of narrowing a peak down tries these shares of the way between each two of its three points.
_QUARTERS = np.arange(1, 4)[:, None, None, None] / 4
_MOST_NARROWINGS = 24
# A peak's width is sought at these multiples of the span of its three points.
_WIDTH_TRIALS = 2.0 ** np.arange(-6, 7)[:, None, None, None]
# A real peak falls by less than this at the first of those. Rounding noise never falls so gently.
_GENTLE_FALL = 0.1
# A grid does not see a peak that is narrower than this share of its cell.
_UNSEEN_WIDTH = 1 / 8
# The share of the tolerance that unseen peaks may hold.
_ALLOWED_SHARE = 0.1
# Far out, a height that falls by less than this as the distance triples is level: it cannot be integrated.
_LEAST_FALL = 0.5
# Nearer than this, the scan has ended at a wall or a failure, and shows no plateau.
_FAR_OUT = 100


class OtherModes(NamedTuple):
    """Arrays (scalar, mode, position). A mode that is not there has a NaN sd, and no share."""

    centres: Array
    sds: Array
    # Each one's mass over that which the scalar's first grid holds, up to 1.
    shares: Array


class _PeakBrackets(NamedTuple):
    """Three values around each peak, of which the middle is highest: (3, scalar, peak, position)."""

    values: Array
    heights: Array


def require_no_missed_modes(scalars: "Quadrature", positions: Array, tolerance: float) -> None:
    """Refuses scalars that have a plateau, or a mode or narrow feature that matters and that their grids do not see.

    `positions` are drawn from the posterior: that which the grids give, or another sampler's.
    """
    grids = scalars.grids(positions)
    _require_proper(scalars, positions, grids)
    modes = other_modes(scalars, positions, grids)
    # A peak that the grid sees, if badly, shows in the audit and between passes, or in the weights.
    is_missed = modes.sds < scalars.cell_widths(positions, modes.centres) * _UNSEEN_WIDTH
    missed_shares = np.where(is_missed, modes.shares, 0).sum(axis=1).mean(axis=1)
    if missed_shares.sum() > tolerance * _ALLOWED_SHARE:
        worst = _variable_of_each_scalar(scalars)[missed_shares.argmax()]
        raise OutOfReach(f"entries of {named([worst])} have several modes each, which their grids do not cover")
    if _share_between_nodes(scalars, positions, grids) > tolerance * _ALLOWED_SHARE:
        raise OutOfReach(f"the density of {named(scalars.unknowns)} has a feature too narrow for its grids")


def other_modes(scalars: Separable, positions: Array, grids: Grids) -> OtherModes:
    """Returns each scalar's modes, beside the one around which its first grid is laid."""

    def heights_at(values: Array) -> Array:
        return np.fmax(scalars.log_densities(positions, values), -np.inf)

    known_peak = grids.peak[:, None]
    values = _scan_values(scalars, positions, grids)
    brackets, is_peak = _highest_peaks(values, heights_at(values), known_peak)
    brackets = _narrowed(heights_at, brackets, is_peak)
    sds = _widths(heights_at, brackets, is_peak)
    log_totals = heights_at(known_peak) + grids.log_volume[:, None]
    shares = np.minimum(np.sqrt(2 * np.pi) * sds * np.exp(brackets.heights[1] - log_totals), 1)
    return OtherModes(brackets.values[1], sds, np.nan_to_num(shares))


def _variable_of_each_scalar(scalars: Separable) -> list[Unknown]:
    return [unknown for unknown in scalars.unknowns for _ in unknown.coordinates]


def _share_between_nodes(scalars: Separable, positions: Array, grids: Grids) -> float:
    """Returns the sum of the scalars' shares of mass in notches or spikes that no grid shows, at the first position."""
    peak = grids.peak[:, :1]
    # A first grid's finest cells are about half an sd.
    sd = 2 * np.diff(grids.values[..., :1], axis=1).min(axis=1)

    def log_density(distances: Array) -> Array:
        return scalars.log_densities(positions[:, :1], (peak + sd * distances)[..., None])[..., 0]

    return float(FineLines(log_density, WORK / scalars.node_work).hidden().sum())


def _scan_values(scalars: Separable, positions: Array, grids: Grids) -> Array:
    """Returns the sorted values to scan.

    They lie around the known peak, at its mirror image, around the model's start, and at the positions' own values. A
    prior that may have several modes adds its draws.
    """
    problem = scalars.problem
    peak = grids.peak[:, None]
    finest_cell = np.diff(grids.values, axis=1).min(axis=1, keepdims=True)
    parts = [
        peak + finest_cell * _SCAN_OFFSETS,
        -peak,
        problem.start[scalars.at, None, None] + _START_SCALE * _SCAN_OFFSETS,
        positions[scalars.at][..., None],
    ]
    draws_by_variable = [problem.prior_draws(unknown.name, PRIOR_DRAWS) for unknown in scalars.unknowns]
    if any(draws.size for draws in draws_by_variable):
        padded = np.vstack(
            [draws if draws.size else np.zeros((len(draws), PRIOR_DRAWS)) for draws in draws_by_variable]
        )
        parts.append(np.where(np.isfinite(padded), padded, 0)[..., None])
    parts = [np.broadcast_to(part, (scalars.size, part.shape[1], positions.shape[1])) for part in parts]
    return np.sort(np.hstack(parts), axis=1)


def _require_proper(scalars: Separable, positions: Array, grids: Grids) -> None:
    """Refuses a scalar with a flat prior unless its density is still falling where it is last known."""
    variables = _variable_of_each_scalar(scalars)
    is_flat = np.array([variable.name in scalars.problem.improper for variable in variables])
    if not is_flat.any():
        return
    values = _scan_values(scalars, positions, grids)
    heights = scalars.log_densities(positions, values)
    offsets = values - grids.peak[:, None]

    def height_nearest(distances: Array, wanted: Array) -> Array:
        return np.take_along_axis(heights, np.abs(distances - wanted).argmin(axis=1)[:, None], axis=1)

    for side in (1, -1):
        distances = np.where(np.isfinite(heights), side * offsets, 0)
        farthest = distances.max(axis=1, keepdims=True)
        fall = height_nearest(distances, farthest / 3) - height_nearest(distances, farthest)
        is_level = ((farthest > _FAR_OUT) & (fall < _LEAST_FALL))[:, 0]
        is_improper = is_level.any(axis=1) & is_flat
        if is_improper.any():
            raise improper(scalars.problem, named([variables[is_improper.argmax()]]))


def _highest_peaks(values: Array, heights: Array, known_peak: Array) -> tuple[_PeakBrackets, Array]:
    """Returns brackets for a scan's highest few local maxima, other than the known one.

    Every scalar gets as many brackets, so it also returns a mask of those that do hold a peak.
    """
    is_peak = (heights[:, 1:-1] > heights[:, :-2]) & (heights[:, 1:-1] >= heights[:, 2:])
    is_peak &= (values[:, :-2] > known_peak) | (values[:, 2:] < known_peak)
    count = int(np.clip(is_peak.sum(axis=1).max(), 1, _MOST_PEAKS))
    lefts = np.argsort(np.where(is_peak, -heights[:, 1:-1], np.inf), axis=1)[:, :count]

    def triples(scanned: Array) -> Array:
        return np.stack([np.take_along_axis(scanned, lefts + k, axis=1) for k in range(3)])

    return _PeakBrackets(triples(values), triples(heights)), np.take_along_axis(is_peak, lefts, axis=1)


def _at_each_trial(heights_at: _HeightsAt, trials: Array) -> Array:
    """Evaluates trials (trial, scalar, peak, position) in one call."""
    return np.stack(np.split(heights_at(np.hstack(list(trials))), len(trials), axis=1))


def _narrowed(heights_at: _HeightsAt, brackets: _PeakBrackets, is_peak: Array) -> _PeakBrackets:
    """Narrows each bracket until its ends are within 1 of its middle in height."""
    values, heights = brackets
    for _ in range(_MOST_NARROWINGS):
        is_wide = is_peak & (heights[1] - heights.min(axis=0) > 1)
        if not is_wide.any():
            break
        trials = np.concatenate([values[k] + _QUARTERS * (values[k + 1] - values[k]) for k in (0, 1)])
        # The three old points and the six new ones, in order.
        nine_values = np.insert(trials, [0, 3, 6], values, axis=0)
        nine_heights = np.insert(_at_each_trial(heights_at, trials), [0, 3, 6], heights, axis=0)
        best_three = nine_heights[1:-1].argmax(axis=0) + np.arange(3)[:, None, None, None]
        values = np.where(is_wide, np.take_along_axis(nine_values, best_three, axis=0), values)
        heights = np.where(is_wide, np.take_along_axis(nine_heights, best_three, axis=0), heights)
    return _PeakBrackets(values, heights)


def _widths(heights_at: _HeightsAt, brackets: _PeakBrackets, is_peak: Array) -> Array:
    """Returns each peak's sd, from where its height has fallen by a half on both sides; NaN if it is not real."""
    left, centre, right = brackets.values
    if not is_peak.any():
        return np.full(centre.shape, np.nan)
    reaches = (right - left) * _WIDTH_TRIALS
    below = _at_each_trial(heights_at, centre - reaches)
    above = _at_each_trial(heights_at, centre + reaches)
    falls = brackets.heights[1] - np.maximum(below, above)
    first_fallen = (falls > 0.5).argmax(axis=0)[None]
    reach = np.take_along_axis(reaches, first_fallen, axis=0)[0]
    fall = np.take_along_axis(falls, first_fallen, axis=0)[0]
    is_real = is_peak & (fall > 0.5) & (np.abs(falls[0]) < _GENTLE_FALL) & (reach > NARROWEST * np.abs(centre))
    # A normal falls by (reach / sd)² / 2. That is at most 2 here, since it was at most a half at half the reach.
    return np.where(is_real, reach / np.sqrt(2 * np.minimum(fall, 2)), np.nan)
