"""A search for modes that takes few values of the density: for many dimensions, or a density that is costly.

It climbs by the BFGS quasi-Newton method (Nocedal and Wright, 2006, "Numerical Optimization", section 6.1), with
central differences, from a few starts. Then it climbs from each mode's mirror images and relabellings, which is where
mixtures and factor models have their other modes.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.peaks import Modes, around, together
from conjcheck.analytic.solver.search.modes import MOST_MODES
from conjcheck.analytic.solver.search.symmetries import folded

_STRIDES = np.array([0.03, 0.15, 0.5, 1.0, 2.5])
_MOST_STEPS = 80
# A climb ends when two steps gain less than this in log density. The proposal adapts from there.
_LEAST_GAIN = 0.02
# A step is at most so many differences long, and a difference changes by at most this factor in one step.
_LONGEST_STEP, _MOST_RESCALING = 40.0, 4.0
# A mode whose log mass is this far below the greatest holds less than any weighted error.
_NEGLIGIBLE = 14.0
# A mirror image is climbed from if it is within this of the mode in log density.
_PROMISING = 25.0
# Labels are swapped among at most so many components.
_MOST_LABELS = 5


def ascend(density: Collapsed, points: Array, steps: Array) -> Modes:
    """From (start, coordinate). `steps` are the first differences, which adapt to half a conditional sd."""
    d, heights = density.dimensions, np.fmax(density(points.T), -np.inf)
    points, heights = points[np.isfinite(heights)], heights[np.isfinite(heights)]
    steps, open_ = np.tile(steps, (len(points), 1)), np.arange(len(points) if d else 0)
    inverses, idle = steps[:, None] ** 2 * np.eye(d), np.zeros(len(points), dtype=int)
    history: list[list[tuple[Array, Array]]] = [[] for _ in points]
    for attempt in range(_MOST_STEPS):
        if not open_.size:
            break
        if attempt % 3 == 1:
            density = density.settled(points[heights.argmax()])
        axes = steps[open_, None] * np.eye(d)
        up, down = np.split(around(density, points[open_], np.hstack([axes, -axes])) - heights[open_, None], 2, axis=1)
        is_clear = np.isfinite(up + down)
        slopes = np.where(is_clear, up - down, 0) / (2 * steps[open_])
        change = np.where(is_clear, np.abs(up + down) ** -0.5 / 2, 0).clip(1 / _MOST_RESCALING, _MOST_RESCALING)
        steps[open_] *= change
        for k, slope in zip(open_, slopes, strict=True):
            history[k].append((points[k, :d].copy(), slope))
            inverses[k] = _inverse_hessian(2 * steps[k], history[k])
        moves = np.einsum("rij,rj->ri", inverses[open_], slopes)
        moves /= np.maximum(np.abs(moves / steps[open_]).max(axis=1, keepdims=True) / _LONGEST_STEP / 2**attempt, 1)
        found = around(density, points[open_], moves[:, None] * _STRIDES[:, None])
        gain = np.maximum(found.max(axis=1) - heights[open_], 0)
        points[open_, :d] += moves * (_STRIDES[found.argmax(axis=1)] * (gain > 0))[:, None]
        heights[open_] += gain
        for k in open_[gain == 0]:
            history[k] = history[k][-1:]
        is_steady = (np.abs(np.log(change)) < 1).all(axis=1)
        idle[open_] = np.where(gain > _LEAST_GAIN, 0, idle[open_] + 1)
        is_hopeless = (attempt > 10) & (heights[open_] + 20 * gain < heights.max() - 4 * _NEGLIGIBLE)
        open_ = open_[(idle[open_] < np.where(is_steady, 2, 8)) & ~is_hopeless]
    values, vectors = np.linalg.eigh(inverses / steps[:, None] / steps[..., None])
    return Modes(points, steps[..., None] * vectors * np.sqrt(np.maximum(values, 1e-2))[:, None], heights)


def _inverse_hessian(sds: Array, history: list[tuple[Array, Array]]) -> Array:
    """From the conditional sds, and the latest points and slopes. Older ones saw another curvature."""
    inverse, recent = np.diag(sds**2), history[-min(sds.size, 12) - 1 :]
    for (before, slope_before), (after, slope_after) in pairwise(recent):
        move, change = after - before, slope_before - slope_after
        if (bend := move @ change) > 1e-3 * np.square(move / sds).sum() > 0:
            turn = np.eye(sds.size) - np.outer(move, change) / bend
            inverse = turn @ inverse @ turn.T + np.outer(move, move) / bend
    return inverse


def _mirrored(density: Collapsed, point: Array) -> Array:
    """With the sign changed of one variable, of all, or of one coordinate."""
    masks = [np.isin(density.at, unknown.coordinates) for unknown in density.split.integrated]
    return np.where(
        [*masks, np.any(masks, axis=0), *np.eye(point.size, dtype=bool)[: density.dimensions]], -point, point
    )


def _relabelled(density: Collapsed, point: Array) -> Iterator[Array]:
    """With two entries swapped in all vectors of one length. A simplex is shorter, and is left for the climb."""
    alike = defaultdict(list)
    for unknown in density.split.integrated:
        alike[unknown.coordinates.size].append(np.flatnonzero(np.isin(density.at, unknown.coordinates)))
    for length, vectors in alike.items():
        for i, j in combinations(range(length if length <= _MOST_LABELS else 0), 2):
            swapped, places = point.copy(), np.array(vectors)
            swapped[places[:, [i, j]]] = point[places[:, [j, i]]]
            yield swapped


def weighty(modes: Modes) -> Modes:
    return modes.some(np.flatnonzero(modes.log_masses > modes.log_masses.max(initial=-np.inf) - _NEGLIGIBLE))


def with_images(density: Collapsed, modes: Modes, relabel: bool) -> Modes:
    """The modes that matter, with those that their images lead to, and so on until there are no more."""
    d, done = density.dimensions, np.zeros((0, modes.points.shape[1]))
    while True:
        modes = weighty(folded(density, modes))
        fresh = [k for k, point in enumerate(modes.points) if not _is_among(point, done, modes.frames[k])]
        if not fresh or not d:
            return modes
        if len(done) > MOST_MODES:
            raise OutOfReach(f"the posterior of {named(density.split.integrated)} has more than {MOST_MODES} modes")
        point, frame = modes.points[fresh[0]], modes.frames[fresh[0]]
        mirrored = _mirrored(density, point)
        images = list(mirrored[density(mirrored.T) > modes.heights[0] - _PROMISING])
        images += _relabelled(density, point) if relabel else ()
        done = np.vstack([done, point])
        if images and density.symmetry:
            images = list(density.symmetry.folded(np.transpose(images)).T)
        if images := [image for image in images if not _is_among(image, modes.points, frame)]:
            modes = together(modes, ascend(density, np.array(images), np.linalg.norm(frame, axis=1) / 2))


def _is_among(point: Array, others: Array, frame: Array) -> bool:
    gaps, d = others - point, len(frame)
    distances = np.linalg.norm(np.linalg.solve(frame, gaps[:, :d].T), axis=0)
    return bool(((distances < 3) & ~gaps[:, d:].any(axis=1)).any())
