"""A search for modes that takes few values of the density: for many dimensions, or a density that is costly.

It climbs by the BFGS quasi-Newton method (Nocedal and Wright, 2006, "Numerical Optimization", section 6.1), with
central differences, from a few starts. Then it climbs from each mode's *images*: its mirror images and relabellings,
which is where mixtures and factor models have their other modes.

Points are (point, coordinate), and a *height* is a log density.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.nodes.climbing import Climbs
from conjcheck.analytic.solver.nodes.peaks import Modes, together
from conjcheck.analytic.solver.search.modes import MOST_MODES
from conjcheck.analytic.solver.search.symmetries import folded

# The multiples of the quasi-Newton step that the line search tries.
_STRIDES = np.array([0.03, 0.15, 0.5, 1.0, 2.5])
_MOST_STEPS = 80
# A climb ends when two steps in a row gain less than this in height. The proposal adapts from there.
_LEAST_GAIN = 0.02
# The first step is at most so many differences long. The limit doubles with each step.
_LONGEST_STEP = 40.0
# The length of a difference changes by at most this factor in one step.
_MOST_RESCALING = 4.0
# Once in so many steps, the eliminators are restarted from the highest point.
_STEPS_BETWEEN_SETTLING = 3
# The inverse Hessian is built from at most so many steps. Older ones saw another curvature.
_MEMORY = 12
# A step is left out of it if it shows less than this share of the curvature that the conditional sds imply.
_LEAST_CURVATURE = 1e-3
# In the frames that are returned, no variance is less than this, in units of the differences.
_LEAST_VARIANCE = 1e-2
# A mode whose log mass is this far below the greatest holds less than any weighted error.
_NEGLIGIBLE = 14.0
# No climb is given up until after this step.
_FIRST_HOPELESS_STEP = 10
# One is then given up if so many more steps at its present pace would leave it far below the best.
_STEPS_OF_HOPE = 20
# That is, this far below in height.
_HOPELESS_MARGIN = 4 * _NEGLIGIBLE
# A mirror image is climbed from if it is within this of the main mode in height.
_PROMISING = 25.0
# Labels are swapped among at most so many components.
_MOST_LABELS = 5
# Two points within so many sds belong to one mode.
_SAME_MODE = 3

# The points that a climb has visited, each with its gradient.
type _History = list[tuple[Array, Array]]


def ascend(density: Collapsed, points: Array, steps: Array) -> Modes:
    """Climbs by BFGS from each start (start, coordinate) that has some density.

    `steps` (dimension) are the first lengths of the differences, which then adapt to half a conditional sd.
    """
    dimensions = density.dimensions
    heights = density(points.T)
    has_density = np.isfinite(heights)
    climbs = Climbs(points[has_density], heights[has_density], dimensions)
    spacings = np.tile(steps, (len(climbs.points), 1))
    inverse_hessians = spacings[:, None] ** 2 * np.eye(dimensions)
    histories: list[_History] = [[] for _ in climbs.points]
    for step in range(_MOST_STEPS):
        active = climbs.active
        if not active.size:
            break
        if step % _STEPS_BETWEEN_SETTLING == 1:
            density = density.started_from(climbs.points[climbs.heights.argmax()])
        gradients, rescaling = _differenced(density, climbs, spacings[active])
        spacings[active] *= rescaling
        for k, gradient in zip(active, gradients, strict=True):
            histories[k].append((climbs.points[k, :dimensions].copy(), gradient))
            inverse_hessians[k] = _inverse_hessian(2 * spacings[k], histories[k])

        directions = np.einsum("rij,rj->ri", inverse_hessians[active], gradients)
        lengths = np.abs(directions / spacings[active]).max(axis=1, keepdims=True)
        directions /= np.maximum(lengths / _LONGEST_STEP / 2**step, 1)
        moves, line_heights = climbs.try_line(density, directions, _STRIDES)
        gains = np.maximum(climbs.take_best(moves, line_heights), 0)
        # A direction that led nowhere came from a misleading history.
        for k in active[gains == 0]:
            histories[k] = histories[k][-1:]

        climbs.retire(
            has_progressed=gains > _LEAST_GAIN,
            is_steady=(np.abs(np.log(rescaling)) < 1).all(axis=1),
            patience=2,
            is_hopeless=climbs.is_hopeless(_STEPS_OF_HOPE * gains, _HOPELESS_MARGIN) & (step > _FIRST_HOPELESS_STEP),
        )
    return Modes(climbs.points, _frames(inverse_hessians, spacings), climbs.heights)


def _differenced(density: Collapsed, climbs: Climbs, spacings: Array) -> tuple[Array, Array]:
    """Returns the active climbs' gradients, and the factors that would bring `spacings` to half a conditional sd."""
    moves = spacings[:, None] * np.eye(density.dimensions)
    forward, backward = climbs.rises(climbs.try_moves(density, np.hstack([moves, -moves])))
    is_usable = np.isfinite(forward + backward)
    gradients = np.where(is_usable, forward - backward, 0) / (2 * spacings)
    rescaling = np.where(is_usable, np.abs(forward + backward) ** -0.5 / 2, 0)
    return gradients, rescaling.clip(1 / _MOST_RESCALING, _MOST_RESCALING)


def _inverse_hessian(sds: Array, history: _History) -> Array:
    """Returns the conditional variances, updated by the BFGS formula with each of the latest steps."""
    inverse = np.diag(sds**2)
    recent = history[-min(sds.size, _MEMORY) - 1 :]
    for (before, gradient_before), (after, gradient_after) in pairwise(recent):
        move = after - before
        gradient_fall = gradient_before - gradient_after
        curvature = move @ gradient_fall
        if curvature > _LEAST_CURVATURE * np.square(move / sds).sum() > 0:
            projection = np.eye(sds.size) - np.outer(move, gradient_fall) / curvature
            inverse = projection @ inverse @ projection.T + np.outer(move, move) / curvature
    return inverse


def _frames(inverse_hessians: Array, spacings: Array) -> Array:
    """Returns a square root of each inverse Hessian, found in units of the differences so that scales do not matter."""
    variances, axes = np.linalg.eigh(inverse_hessians / spacings[:, None] / spacings[..., None])
    return spacings[..., None] * axes * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))[:, None]


def non_negligible(modes: Modes) -> Modes:
    """Returns the modes whose masses could matter to weighted draws."""
    return modes.heaviest(_NEGLIGIBLE)


def with_images(density: Collapsed, modes: Modes, relabel: bool) -> Modes:
    """Returns the modes that matter, with those that their images lead to, and so on until there are no more.

    Mirror images are always tried, and swaps of labels only with `relabel`.
    """
    examined = np.zeros((0, modes.points.shape[1]))
    while True:
        modes = non_negligible(folded(density, modes))
        waiting = [k for k, point in enumerate(modes.points) if not _is_among(point, examined, modes.frames[k])]
        if not waiting or not density.dimensions:
            return modes
        if len(examined) > MOST_MODES:
            raise OutOfReach(f"the posterior of {named(density.split.integrated)} has more than {MOST_MODES} modes")
        point = modes.points[waiting[0]]
        frame = modes.frames[waiting[0]]
        examined = np.vstack([examined, point])
        images = _images(density, point, modes.heights[0] - _PROMISING, relabel)
        starts = [image for image in images if not _is_among(image, modes.points, frame)]
        if starts:
            modes = together(modes, ascend(density, np.array(starts), np.linalg.norm(frame, axis=1) / 2))


def _images(density: Collapsed, point: Array, least_height: float, relabel: bool) -> list[Array]:
    """Returns a point's mirror images above a height, and its relabellings, folded by any known symmetry."""
    mirrored = _mirrored(density, point)
    images = list(mirrored[density(mirrored.T) > least_height])
    if relabel:
        images.extend(_relabelled(density, point))
    if images and density.symmetry:
        return list(density.symmetry.folded(np.transpose(images)).T)
    return images


def _mirrored(density: Collapsed, point: Array) -> Array:
    """Returns copies (image, coordinate) with the sign changed of one variable, of all, or of one coordinate."""
    one_variable = [np.isin(density.at, unknown.coordinates) for unknown in density.split.integrated]
    all_variables = np.any(one_variable, axis=0)
    one_coordinate = np.eye(point.size, dtype=bool)[: density.dimensions]
    return np.where([*one_variable, all_variables, *one_coordinate], -point, point)


def _relabelled(density: Collapsed, point: Array) -> Iterator[Array]:
    """Yields copies with two entries swapped in all vectors of one length.

    A simplex has one coordinate fewer than it has labels, and is left for the climb to put right.
    """
    vectors_by_length = defaultdict(list)
    for unknown in density.split.integrated:
        vectors_by_length[unknown.coordinates.size].append(density.places_of([unknown]))
    for length, vectors in vectors_by_length.items():
        if length > _MOST_LABELS:
            continue
        indices = np.array(vectors)
        for i, j in combinations(range(length), 2):
            swapped = point.copy()
            swapped[indices[:, [i, j]]] = point[indices[:, [j, i]]]
            yield swapped


def _is_among(point: Array, others: Array, frame: Array) -> bool:
    """Returns whether any of the others has the point's discrete state, and is near it in the sds of this frame."""
    dimensions = len(frame)
    gaps = others - point
    distances = np.linalg.norm(np.linalg.solve(frame, gaps[:, :dimensions].T), axis=0)
    has_same_state = ~gaps[:, dimensions:].any(axis=1)
    return bool(((distances < _SAME_MODE) & has_same_state).any())
