"""What happens far beyond the nodes: whether the posterior is proper, and whether a moment exists.

This is Cauchy's condensation test along rays from the mode: ∫ p(r) dr is finite just when Σ 2ᵏ p(2ᵏ) is.
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.peaks import Modes
from conjcheck.analytic.solver.refusals import improper

# A log density this far below the mode's counts as none.
GONE = 700.0
# A log-scale coordinate overflows past this, and then a density of zero says nothing.
_OVERFLOW = 300.0
# To be integrable, a log density must fall by more than log 2 as the distance doubles.
_LEAST_FALL = 1.01 * np.log(2)
# One that falls by less than this, just before arithmetic gives out, has reached a plateau.
_PLATEAU_FALL = 0.05
# Under priors that are known to be proper, a plateau this far down in log mass is left alone.
_HARMLESS_DEPTH = 15.0


class Rays(NamedTuple):
    """The last two points at which the density is known, along rays from the main mode: (coordinate, ray, 2)."""

    points: Array
    # The log of the density times the distance, which is the mass for each doubling of the distance.
    log_masses: Array


def follow_rays(density: Collapsed, modes: Modes) -> Rays:
    """Refuses a posterior that levels off or rises along any coordinate or axis of the frame, however far down."""
    d, point, frame, top = density.dimensions, modes.points[0], modes.frames[0], modes.heights[0]
    directions = np.unique(np.vstack([np.diag(np.linalg.norm(frame, axis=1)), frame.T]), axis=0)
    directions = np.vstack([directions, -directions])
    distances = 2.0 ** np.arange(48)

    def along(direction: Array, reach: Array) -> Array:
        return point + reach[:, None] * np.append(direction, np.zeros(point.size - d))

    points = np.array([along(each, distances) for each in directions]).reshape(
        len(directions), distances.size, point.size
    )
    heights, open_ = np.full(points.shape[:2], np.nan), np.arange(len(directions))
    for low in range(0, distances.size if d else 0, 6):
        found = density(points[open_, low : low + 6].reshape(-1, point.size).T).reshape(-1, 6)
        heights[open_, low : low + 6] = found
        open_ = open_[(found > top - GONE).all(axis=1)]
        if not open_.size:
            break
    owners = [unknown for unknown in density.split.integrated for _ in unknown.coordinates]
    ends = []
    for line, direction in zip(heights, directions, strict=True):
        stop = int(np.argmin(np.append(line > top - GONE, False)))
        ending = line[stop] if stop < line.size else np.inf
        walled = ending == -np.inf and np.abs(direction * distances[stop]).max() < _OVERFLOW
        last = stop + 1 if np.isfinite(ending) else stop
        if walled or last < 2:
            continue
        pair, reach = line[last - 2 : last], distances[last - 2 : last]
        least_fall = _LEAST_FALL if ending == np.inf else -np.inf
        if not ending > -np.inf:
            # Arithmetic gave out, and a plateau may begin just before it did.
            closer = distances[stop] * np.linspace(0.25, 1, 13)
            found = density(along(direction, closer).T)
            end = max(int(np.argmin(np.append(np.isfinite(found), False))) - 2, 2)
            pair, reach, least_fall = found[[end - 2, end]], closer[[end - 2, end]], _PLATEAU_FALL
        matters = not density.problem.surely_proper or pair[1] + np.log(reach[1]) > top - _HARMLESS_DEPTH
        if matters and pair[0] - pair[1] < least_fall:
            raise improper(
                density.problem, named([owners[np.argmax(np.abs(direction) / np.linalg.norm(frame, axis=1))]])
            )
        ends.append((along(direction, reach), pair + np.log(reach)))
    kept = np.array([end for end, _ in ends]).reshape(len(ends), 2, point.size)
    return Rays(kept.transpose(2, 0, 1), np.array([mass for _, mass in ends]).reshape(-1, 2))


def finite_moments(sizes: Array, log_weights: Array, edge: Array) -> int:
    """How many of the first two moments exist, from values in units of their typical spread.

    A moment diverges if the outermost nodes still add as much to it as any that lie halfway out, on a log scale.
    """
    far = edge & (sizes > 30) & np.isfinite(log_weights)
    if not far.any():
        return 2
    log_sizes = np.log(np.minimum(sizes, 1e300))
    for power in (1, 2):
        terms = log_weights + power * log_sizes
        outermost = np.flatnonzero(far)[np.argmax(terms[far])]
        if terms[outermost] > np.nanmax(terms[log_sizes >= log_sizes[outermost] / 2]) - 1.5:
            return power - 1
    return 2


def finite_along(rays: Rays, sizes: Array) -> int:
    """The same, from the sizes (ray, 2) at the ends of the rays."""
    growth, change = np.diff(np.log(sizes), axis=1)[:, 0], np.diff(rays.log_masses, axis=1)[:, 0]
    grows = (sizes[:, 1] > 30) & (growth > 0.3) & np.isfinite(growth)
    return next((power - 1 for power in (1, 2) if (grows & (change + power * growth > -0.02)).any()), 2)
