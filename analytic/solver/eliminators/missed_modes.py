"""A search for what the grids of the independent scalars miss: a far or narrow mode, or a plateau.

Each scalar is scanned on a geometric grid. A peak's mass is its Laplace approximation, √(2π) · width · height.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.eliminators.separable import WORK_PER_NODE, Grids, Separable
from conjcheck.analytic.solver.refusals import improper
from conjcheck.analytic.solver.search.between import WORK, FineLines
from conjcheck.analytic.solver.search.modes import PRIOR_DRAWS

if TYPE_CHECKING:
    from conjcheck.analytic.solver.eliminators.quadrature import Quadrature

# From (scalar, value, position) to the log densities there.
type Heights = Callable[[Array], Array]

_OUTWARD = np.sinh(np.r_[np.arange(0.25, 12, 0.25), np.arange(12, 29)])
_AROUND = np.r_[-_OUTWARD[::-1], 0, _OUTWARD][:, None]
_QUARTERS = np.arange(1, 4)[:, None, None, None] / 4
SCAN_VALUES = 2 * _AROUND.size
# More than a scalar can have grids, so that too many modes are noticed.
_MOST_PEAKS = 10
# A grid does not see a peak that is narrower than this share of its cell.
_UNSEEN_WIDTH = 1 / 8
# The share of the tolerance that unseen peaks may hold.
_ALLOWED_SHARE = 0.1
# Far out, a log density that falls by less than this as the distance triples is level: it cannot be integrated.
_LEAST_FALL = 0.5
# Nearer than this, the scan has ended at a wall or a failure, and shows no plateau.
_FAR_OUT = 100


class OtherModes(NamedTuple):
    """(scalar, mode, position). A mode that is not there has no share."""

    centres: Array
    sds: Array
    # Each one's mass over that which the scalar's first grid holds, up to 1.
    shares: Array


def other_modes(scalars: Separable, positions: Array, grids: Grids) -> OtherModes:
    """Those beside the one around which each scalar's first grid is laid."""

    def heights(values: Array) -> Array:
        return np.fmax(scalars.density(positions, scalars.at, values), -np.inf)

    values = _scan(scalars, grids.values, grids.peak[:, None], positions[scalars.at])
    centres, sds, tops = _other_peaks(heights, values, heights(values), grids.peak[:, None])
    log_totals = heights(grids.peak[:, None]) + grids.log_volume[:, None]
    shares = np.minimum(np.sqrt(2 * np.pi) * sds * np.exp(tops - log_totals), 1)
    return OtherModes(centres, sds, np.nan_to_num(shares))


def require_no_missed_modes(scalars: "Quadrature", positions: Array, tolerance: float) -> None:
    """`positions` are drawn from the posterior: that which the grids give, or another sampler's."""
    grids = scalars.grids(positions)
    _require_proper(scalars, positions, grids)
    modes = other_modes(scalars, positions, grids)
    # A peak that the grid sees, if badly, shows in the audit and between passes, or in the weights.
    is_missed = modes.sds < scalars.cell_widths(positions, modes.centres) * _UNSEEN_WIDTH
    shares = np.where(is_missed, modes.shares, 0).sum(axis=1).mean(axis=1)
    if shares.sum() > tolerance * _ALLOWED_SHARE:
        owner = [unknown for unknown in scalars.unknowns if scalars.at[shares.argmax()] in unknown.coordinates]
        raise OutOfReach(f"entries of {named(owner)} have several modes each, which their grids do not cover")
    if _between_nodes(scalars, grids.values[..., :1], grids.peak[:, :1], positions[:, :1]) > tolerance * _ALLOWED_SHARE:
        raise OutOfReach(f"the density of {named(scalars.unknowns)} has a feature too narrow for its grids")


def _between_nodes(scalars: Separable, grid: Array, peak: Array, position: Array) -> float:
    """At one position, the shares of all the scalars' masses that lie in notches or spikes which no grid shows."""
    # A first grid's finest cells are about half an sd.
    sd = 2 * np.diff(grid, axis=1).min(axis=1)

    def log_density(along: Array) -> Array:
        return scalars.density(position, scalars.at, (peak + sd * along)[..., None])[..., 0]

    return float(FineLines(log_density, WORK / (scalars.density.work + WORK_PER_NODE * scalars.size)).hidden().sum())


def _scan(scalars: Separable, grid: Array, peak: Array, drawn: Array) -> Array:
    """Values around the known peak, its mirror image and the start; those `drawn`; and draws from a prior of many."""
    problem, scale = scalars.problem, np.diff(grid, axis=1).min(axis=1, keepdims=True)
    start = problem.start[scalars.at, None, None]
    parts = [peak + scale * _AROUND, -peak, start + 0.1 * _AROUND, drawn[..., None]]
    draws = [problem.prior_draws(unknown.name, PRIOR_DRAWS) for unknown in scalars.unknowns]
    if any(each.size for each in draws):
        filled = np.vstack([each if each.size else np.zeros((len(each), PRIOR_DRAWS)) for each in draws])
        parts.append(np.where(np.isfinite(filled), filled, 0)[..., None])
    return np.sort(np.hstack([np.broadcast_to(part, (len(peak), part.shape[1], peak.shape[2])) for part in parts]), 1)


def _require_proper(scalars: Separable, positions: Array, grids: Grids) -> None:
    """Under a flat prior, the density must still be falling where it is last known."""
    owners = [unknown for unknown in scalars.unknowns for _ in unknown.coordinates]
    is_flat = np.array([unknown.name in scalars.problem.improper for unknown in owners])
    if not is_flat.any():
        return
    values = _scan(scalars, grids.values, grids.peak[:, None], positions[scalars.at])
    offsets, found = values - grids.peak[:, None], scalars.density(positions, scalars.at, values)
    for side in (1, -1):
        distances = np.where(np.isfinite(found), side * offsets, 0)
        farthest = distances.max(axis=1, keepdims=True)
        last, earlier = (
            np.take_along_axis(found, np.abs(distances - farthest / part).argmin(axis=1)[:, None], axis=1)
            for part in (1, 3)
        )
        is_level = ((farthest > _FAR_OUT) & (earlier - last < _LEAST_FALL))[:, 0]
        if (is_level := is_level.any(axis=1) & is_flat).any():
            raise improper(scalars.problem, named([owners[is_level.argmax()]]))


def _other_peaks(heights: Heights, values: Array, found: Array, known: Array) -> tuple[Array, Array, Array]:
    """The highest few peaks of the scan, each narrowed down: their places, widths and heights; NaN widths if none."""
    is_peak = (found[:, 1:-1] > found[:, :-2]) & (found[:, 1:-1] >= found[:, 2:])
    is_peak &= (values[:, :-2] > known) | (values[:, 2:] < known)
    count = int(np.clip(is_peak.sum(axis=1).max(), 1, _MOST_PEAKS))
    at = np.argsort(np.where(is_peak, -found[:, 1:-1], np.inf), axis=1)[:, :count]
    is_peak = np.take_along_axis(is_peak, at, axis=1)
    # (left, middle and right; scalar, peak, position)
    x, y = (np.stack([np.take_along_axis(each, at + k, axis=1) for k in range(3)]) for each in (values, found))

    def several(trials: Array) -> Array:
        return np.stack(np.split(heights(np.hstack(list(trials))), len(trials), axis=1))

    for _ in range(24):
        if not (open_ := is_peak & (y[1] - y.min(axis=0) > 1)).any():
            break
        trials = np.concatenate([x[k] + _QUARTERS * (x[k + 1] - x[k]) for k in (0, 1)])
        xs, ys = (np.insert(new, [0, 3, 6], old, axis=0) for new, old in ((trials, x), (several(trials), y)))
        best = ys[1:-1].argmax(axis=0) + np.arange(3)[:, None, None, None]
        x, y = (np.where(open_, np.take_along_axis(new, best, axis=0), old) for new, old in ((xs, x), (ys, y)))
    if not is_peak.any():
        return x[1], np.nan * x[1], y[1]
    # The width is where the density has fallen by a half or more on both sides. Rounding noise never falls gently.
    reaches = (x[2] - x[0]) * 2.0 ** np.arange(-6, 7)[:, None, None, None]
    falls = y[1] - np.maximum(several(x[1] - reaches), several(x[1] + reaches))
    first = (falls > 0.5).argmax(axis=0)[None]
    reach, fall = (np.take_along_axis(each, first, axis=0)[0] for each in (reaches, falls))
    is_real = is_peak & (fall > 0.5) & (np.abs(falls[0]) < 0.1) & (reach > 1e-11 * np.abs(x[1]))
    return x[1], np.where(is_real, reach / np.sqrt(2 * np.minimum(fall, 2)), np.nan), y[1]
