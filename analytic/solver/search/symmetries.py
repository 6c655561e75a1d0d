"""Finds the symmetries of a density by trying them: no search for modes could count 120 or 2²⁰ copies of one.

The candidates come from the shapes of the variables. One holds if it changes the log density by nearly the same amount
at several points around a mode. It is of use only if it takes that mode elsewhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.symmetry import Reflection, Relabelling, Symmetry
from conjcheck.analytic.solver.nodes.peaks import Modes, distinct, together

# The points around the mode at which a candidate is tried, and the most sd that its changes of log density may have.
_TRIAL_POINTS = 8
_MOST_SCATTER = 0.35
# An image that is lower than this in log density holds no mass that matters.
_NEGLIGIBLE = 14.0
# In sds. An image that is nearer is part of the same mode.
_LEAST_MOVE = 3.5
# In log density, halfway to an image.
_LEAST_DIP = 0.2
# Counted seconds for each kind of candidate, and the least and most that are tried.
_SECONDS = 0.5
_CANDIDATES = (12, 3_000)
# Up to so many labels, each order is weighed by its own density. More must be exchangeable.
_MOST_WEIGHED_LABELS = 7
# The share of the chances that is spread evenly over the orders, in case the mode misjudges one.
_DEFENSIVE = 0.02
# Draws from a mode that show which other chambers it reaches into, and how many sds out they lie.
_WALL_DRAWS = 48
_WALL_REACH = 1.4


class _Trial:
    """The density at and around one mode."""

    def __init__(self, density: Collapsed, mode: Modes, rng: np.random.Generator) -> None:
        self.density = density
        self.point = mode.points[:1].T
        self.frame = mode.frames[0]
        self.sds = np.linalg.norm(self.frame, axis=1)
        self.around = self.point + self.frame @ rng.standard_normal((len(self.frame), _TRIAL_POINTS))
        self.top, *heights = density(np.hstack([self.point, self.around]))
        self.heights = np.array(heights)
        self.affordable = int(np.clip(1e9 * _SECONDS / density.work, *_CANDIDATES))

    def is_far(self, moves: Array) -> Array:
        return np.asarray(np.linalg.norm(np.linalg.solve(self.frame, moves), axis=0) > _LEAST_MOVE)

    def is_high(self, images: Array) -> Array:
        return np.asarray(self.density(images) > self.top - _NEGLIGIBLE)

    def is_another_mode(self, images: Array) -> Array:
        """Beside a wall a mode's frame is tiny, and a point on its own slope would seem far. So a dip is needed too."""
        heights = self.density(images)
        is_mode = heights > self.top - _NEGLIGIBLE
        halfway = np.fmax(self.density((images[:, is_mode] + self.point) / 2), -np.inf)
        is_mode[is_mode] = halfway < np.minimum(heights[is_mode], self.top) - _LEAST_DIP
        return is_mode

    def change(self, move: Reflection | Relabelling, element: Array) -> float | None:
        """Of the log density, if that is nearly the same all around the mode."""
        images = move.applied(np.repeat(element, _TRIAL_POINTS, axis=-1), self.around)
        changes = (self.density(images) - self.heights)[np.isfinite(self.heights)]
        if changes.size < _TRIAL_POINTS / 2 or not changes.std() < _MOST_SCATTER:
            return None
        return float(changes.mean())


def _arrays(density: Collapsed) -> tuple[list[Array], list[Array]]:
    """The places of each variable in its own shape, and those of the simplexes. mu1, mu2, ... count as one vector."""
    shapes = {quantity.name: tuple(map(len, quantity.axes)) for quantity in density.problem.quantities}
    arrays, simplexes, scalars = [], [], defaultdict(list)
    for unknown in density.split.integrated:
        places = np.flatnonzero(np.isin(density.at, unknown.coordinates))
        shape = shapes.get(unknown.name, places.shape)
        if shape == (places.size + 1,):
            simplexes.append(places)
        elif places.size == 1:
            scalars[re.sub(r"\d+", "", unknown.name)].append(places[0])
        else:
            arrays.append(places.reshape(shape) if np.prod(shape) == places.size else places)
    if len(arrays) == 1 and arrays[0].ndim == 1:
        # One vector for all parameters may hold a table of them, as a bare function's often does.
        size = arrays[0].size
        arrays += [arrays[0].reshape(rows, -1) for rows in range(2, size) if size % rows == 0]
    return arrays + [np.array(places) for places in scalars.values()], simplexes


def _by_label(arrays: Sequence[Array]) -> dict[int, list[Array]]:
    """For each length of an axis: the arrays that have one, as (label, feature)."""
    tables = defaultdict(list)
    for array in arrays:
        for axis, length in enumerate(array.shape):
            if length > 1:
                tables[length].append(np.moveaxis(array, axis, 0).reshape(length, -1))
    return tables


def _subsets(parts: Sequence[Array]) -> Iterator[tuple[Array, ...]]:
    """Of parts that share no coordinate: each alone, then all, and then the others by size."""
    sizes = dict.fromkeys([1, len(parts), *range(2, len(parts))])
    for subset in chain.from_iterable(combinations(parts, size) for size in sizes if size):
        places = np.concatenate([part.ravel() for part in subset])
        if np.unique(places).size == places.size:
            yield subset


def _reflections(trial: _Trial, arrays: Sequence[Array]) -> list[Reflection]:
    """Of single coordinates, of one label's coordinates in some arrays, and of whole arrays."""
    slices = (
        np.hstack(subset)[label]
        for length, tables in _by_label(arrays).items()
        for subset in _subsets(tables)
        for label in range(length)
    )
    wholes = (np.concatenate([array.ravel() for array in subset]) for subset in _subsets(arrays))
    singles = np.arange(trial.density.dimensions)[:, None]
    tried = chain(singles, islice(slices, trial.affordable), islice(wholes, trial.affordable))
    start = trial.density.problem.start[trial.density.at]
    candidates = []
    for key in sorted({tuple(np.sort(places)) for places in tried}, key=lambda key: (len(key), key)):
        places = np.array(key)
        # A prior's own centre is where the model starts, unless the user has chosen a start.
        for centres in np.unique([np.zeros(places.size), start[places]], axis=0):
            offsets = trial.point[places, 0] - centres
            covariance = trial.frame[places] @ trial.frame[places].T
            candidates.append(Reflection(places, centres, np.linalg.solve(covariance, offsets)))
    reflect = np.array([True])
    images = np.hstack([each.applied(reflect, trial.point) for each in candidates])
    promising = np.flatnonzero(trial.is_far(images - trial.point))
    reflections, taken = [], set[int]()
    for k in promising[trial.is_another_mode(images[:, promising])]:
        if taken.isdisjoint(candidates[k].places) and (change := trial.change(candidates[k], reflect)) is not None:
            reflections.append(replace(candidates[k], log_odds=change))
            taken.update(candidates[k].places)
    return reflections


def _neighbours_swapped(count: int) -> Array:
    """(label, swap)."""
    orders = np.tile(np.arange(count)[:, None], count - 1)
    swap = np.arange(count - 1)
    orders[swap, swap] += 1
    orders[swap + 1, swap] -= 1
    return orders


def _weighed(trial: _Trial, candidate: Relabelling) -> Relabelling | None:
    """The candidate with its orders' chances, if all swaps of neighbouring labels hold."""
    swaps, changes = _neighbours_swapped(len(candidate.places)), []
    images = candidate.applied(swaps, np.repeat(trial.point, swaps.shape[1], axis=1))
    far = images[:, trial.is_far(images - trial.point)]
    if not far.size or not trial.is_high(images).all() or not trial.is_another_mode(far).any():
        return None
    for swap in swaps.T:
        if (change := trial.change(candidate, swap[:, None])) is None:
            return None
        changes.append(change)
    if np.abs(changes).sum() < _MOST_SCATTER:
        return candidate
    if len(candidate.places) > _MOST_WEIGHED_LABELS:
        return None
    heights = trial.density(candidate.applied(candidate.orders(), np.repeat(trial.point, candidate.copies, axis=1)))
    chances = (1 - _DEFENSIVE) * softmax(np.fmax(heights, -np.inf)) + _DEFENSIVE / candidate.copies
    return replace(candidate, log_chances=np.log(chances))


def _with_chamber(trial: _Trial, candidate: Relabelling, reflections: Sequence[Reflection]) -> Relabelling | None:
    """None if the reflections already reach every copy, or if they leave no way to tell the labels apart."""
    is_reflected = np.zeros(trial.density.dimensions, dtype=bool)
    for reflection in reflections:
        is_reflected[reflection.places] = True
        if reflection.centres.any() and np.isin(reflection.places, candidate.places).any():
            return None
    candidate = replace(candidate, unsigned=is_reflected[candidate.places].any(axis=0))
    variances = np.square(trial.sds[candidate.places]).mean(axis=0)
    features = candidate.features(trial.point)[0]
    if not (np.ptp(features, axis=0) > _LEAST_MOVE / 2 * np.sqrt(variances)).any():
        return None
    # Labels that the mode itself has alike are told apart by a small step away from it.
    nearby = candidate.features(0.99 * trial.point + 0.01 * trial.around[:, :1])[0]
    return replace(candidate, template=(nearby - nearby.mean(axis=0)) / variances)


def _relabellings(
    trial: _Trial, arrays: Sequence[Array], simplexes: Sequence[Array], reflections: Sequence[Reflection]
) -> list[Relabelling]:
    relabellings, taken = [], set[int]()
    for length, tables in _by_label(arrays).items():
        parts = [*tables, *(simplex for simplex in simplexes if simplex.size == length - 1)]
        for subset in islice(_subsets(parts), max(trial.affordable // length, len(parts) + 1)):
            own = [part for part in subset if part.ndim == 2]
            places = np.concatenate([part.ravel() for part in subset])
            if not own or not taken.isdisjoint(places):
                continue
            weighed = _weighed(trial, Relabelling(np.hstack(own), tuple(part for part in subset if part.ndim == 1)))
            if weighed and (relabelling := _with_chamber(trial, weighed, reflections)):
                relabellings.append(relabelling)
                taken.update(places)
    return relabellings


def with_symmetry(density: Collapsed, modes: Modes, rng: np.random.Generator) -> tuple[Collapsed, Modes]:
    """The density with the symmetry that its first mode shows, if it takes one, and the modes in that one's chamber."""
    if density.symmetry is None or not density.dimensions or density.split.enumerated or not len(modes.points):
        return density, modes
    trial = _Trial(density, modes, rng)
    arrays, simplexes = _arrays(density)
    reflections = _reflections(trial, arrays)
    symmetry = Symmetry((*_relabellings(trial, arrays, simplexes, reflections), *reflections))
    # Modes were dropped as copies under the old symmetry, so it gives way only to one that is as large.
    if symmetry.copies >= density.symmetry.copies:
        density = replace(density, symmetry=symmetry)
    return density, folded(density, modes)


def _carried(density: Collapsed, symmetry: Symmetry, modes: Modes, like: Array) -> Modes:
    """Each mode, moved as its own point of `like` (mode, coordinate) is on the way into the chamber."""
    points = symmetry.folded(modes.points.T, like.T).T
    tips = [symmetry.folded((modes.points + column).T, like.T).T for column in modes.frames.transpose(2, 0, 1)]
    return Modes(points, np.stack(tips, axis=2) - points[..., None], density(points.T))


def folded(density: Collapsed, modes: Modes) -> Modes:
    """The distinct modes in the chamber."""
    if not density.symmetry or not density.symmetry.moves or not len(modes.points):
        return distinct(modes, density.dimensions)
    return distinct(_carried(density, density.symmetry, modes, modes.points), density.dimensions)


def with_copies_at_walls(density: Collapsed, modes: Modes, rng: np.random.Generator) -> Modes:
    """What spills from a mode over a wall of the chamber comes back in from a copy of that mode, which is added."""
    if not density.symmetry or not density.symmetry.moves:
        return modes
    each = modes.some(np.repeat(np.arange(len(modes.points)), _WALL_DRAWS))
    draws = each.points + _WALL_REACH * np.einsum("nij,nj->ni", each.frames, rng.standard_normal(each.points.shape))
    if not (is_outside := ~density.symmetry.is_in_chamber(draws.T)).any():
        return modes
    copies = _carried(density, density.symmetry, each.some(is_outside), draws[is_outside])
    return distinct(together(modes, copies), density.dimensions)
