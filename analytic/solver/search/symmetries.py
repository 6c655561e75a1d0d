"""Finds the symmetries of a density by trying them: no search for modes could count 120 or 2²⁰ copies of one.

The candidates come from the shapes of the variables. One holds if it changes the log density by nearly the same amount
at several points around a mode. It is of use only if it takes that mode elsewhere.

`density/symmetry.py` defines the symmetries, and the *chamber*: the part of the space that holds one copy of each mode.
A *height* is a log density, an *image* is a point moved by a symmetry, and *places* are indices within a point.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.symmetry import Reflection, Relabelling, Symmetry
from conjcheck.analytic.solver.nodes.peaks import Modes, distinct, together

# Of more swaps of labels, so many are tried first.
_FIRST_SWAPS = 32
# The points around the mode at which a candidate is tried.
_TRIAL_POINTS = 8
# The most sd that its changes of height at those points may have.
_MOST_SCATTER = 0.35
# An image that is this far below the mode in height holds no mass that matters.
_NEGLIGIBLE = 14.0
# An image that is nearer than so many sds is part of the same mode.
_LEAST_MOVE = 3.5
# So is one unless the height dips by this halfway to it.
_LEAST_DIP = 0.2
# Counted seconds for each kind of candidate.
_SECONDS = 0.5
# The least and the most candidates of each kind that are tried.
_CANDIDATE_LIMITS = (12, 3_000)
# Single coordinates are all tried up to this number, whatever that costs.
_LEAST_SINGLES = 200
# Up to so many labels, each order is weighed by its own density. More must be exchangeable.
_MOST_WEIGHED_LABELS = 7
# The share of the chances that is spread evenly over the orders, in case the mode misjudges one.
_DEFENSIVE_SHARE = 0.02
# The draws from a mode that show which other chambers it reaches into.
_WALL_DRAWS = 48
# Their spread, as a multiple of the mode's.
_WALL_REACH = 1.4


class _Neighbourhood:
    """The density at and around one mode, where candidates are tried. Points are (coordinate, point).

    `frame` is a square root of the covariance at the mode or, in many dimensions, just a vector of the sds.
    """

    def __init__(self, density: Collapsed, mode: Array, frame: Array, trial_points: Array) -> None:
        self.density = density
        self.mode = mode[:, None]
        self._frame = frame
        self.sds = frame if frame.ndim == 1 else np.linalg.norm(frame, axis=1)
        self.trial_points = trial_points
        heights = density(np.hstack([self.mode, self.trial_points]))
        self._mode_height = heights[0]
        self._trial_heights = heights[1:]
        # The number of candidates of one kind that may be tried.
        self.affordable = int(np.clip(1e9 * _SECONDS / density.work, *_CANDIDATE_LIMITS))

    def is_far(self, images: Array) -> Array:
        """Marks the images that are many sds from the mode."""
        gaps = images - self.mode
        in_sds = gaps / self.sds[:, None] if self._frame.ndim == 1 else np.linalg.solve(self._frame, gaps)
        return np.asarray(np.linalg.norm(in_sds, axis=0) > _LEAST_MOVE)

    def wall_normal(self, places: Array, centres: Array) -> Array:
        """Returns the normal of the wall between the mode and its reflection. Raises `LinAlgError` on a flat ridge."""
        gaps = self.mode[places, 0] - centres
        if self._frame.ndim == 1:
            return gaps / self.sds[places] ** 2
        return np.linalg.solve(self._frame[places] @ self._frame[places].T, gaps)

    def is_high(self, images: Array) -> Array:
        """Marks the images that are high enough to matter."""
        return np.asarray(self.density(images) > self._mode_height - _NEGLIGIBLE)

    def is_another_mode(self, images: Array) -> Array:
        """Marks the images that are high, and parted from the mode by a dip.

        Distance is not enough: beside a wall a mode's frame is tiny, and a point on its own slope would seem far.
        """
        heights = self.density(images)
        is_high = heights > self._mode_height - _NEGLIGIBLE
        halfway_heights = np.fmax(self.density((images[:, is_high] + self.mode) / 2), -np.inf)
        is_another = np.zeros_like(is_high)
        is_another[is_high] = halfway_heights < np.minimum(heights[is_high], self._mode_height) - _LEAST_DIP
        return is_another

    def height_change(self, move: Reflection | Relabelling, element: Array) -> float | None:
        """Returns the change in height under one element of a move, or None if it is not alike all around the mode."""
        images = move.applied(np.repeat(element, _TRIAL_POINTS, axis=-1), self.trial_points)
        changes = (self.density(images) - self._trial_heights)[np.isfinite(self._trial_heights)]
        if changes.size < _TRIAL_POINTS / 2 or not changes.std() < _MOST_SCATTER:
            return None
        return float(changes.mean())

    def relabelled_modes(self, relabelling: Relabelling, orders: Array) -> Array:
        """Returns the mode's image under each of the orders (label, order)."""
        return relabelling.applied(orders, np.repeat(self.mode, orders.shape[1], axis=1))


def _arrays_and_simplexes(density: Collapsed) -> tuple[list[Array], list[Array]]:
    """Returns the places of each variable in its own shape, and those of each simplex.

    Scalars whose names differ only in their digits, such as mu1 and mu2, count as one vector.
    """
    shapes = {quantity.name: tuple(map(len, quantity.axes)) for quantity in density.problem.quantities}
    arrays = []
    simplexes = []
    scalars_by_stem = defaultdict(list)
    for unknown in density.split.integrated:
        places = density.places_of([unknown])
        shape = shapes.get(unknown.name, (places.size,))
        if shape == (places.size + 1,):
            simplexes.append(places)
        elif places.size == 1:
            scalars_by_stem[re.sub(r"\d+", "", unknown.name)].append(places[0])
        elif np.prod(shape) == places.size:
            arrays.append(places.reshape(shape))
        else:
            arrays.append(places)
    if len(arrays) == 1 and arrays[0].ndim == 1:
        # One vector for all parameters may hold a table of them, as a bare function's often does.
        vector = arrays[0]
        arrays += [vector.reshape(rows, -1) for rows in range(2, vector.size) if vector.size % rows == 0]
    arrays += [np.array(places) for places in scalars_by_stem.values()]
    return arrays, simplexes


def _tables_by_length(arrays: Sequence[Array]) -> dict[int, list[Array]]:
    """Returns, for each length of an axis, the arrays that have one, rearranged as (label, feature)."""
    tables = defaultdict(list)
    for array in arrays:
        for axis, length in enumerate(array.shape):
            if length > 1:
                tables[length].append(np.moveaxis(array, axis, 0).reshape(length, -1))
    return tables


def _all_places(parts: Sequence[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts])


def _disjoint_subsets(parts: Sequence[Array]) -> Iterator[tuple[Array, ...]]:
    """Yields the subsets whose parts share no place: each part alone, then all, and then the others by size."""
    sizes = [1]
    if len(parts) > 1:
        sizes += [len(parts), *range(2, len(parts))]
    places = [frozenset(part.ravel().tolist()) for part in parts]

    def completed(chosen: tuple[int, ...], taken: frozenset[int], size: int) -> Iterator[tuple[int, ...]]:
        """Extends only subsets that are disjoint so far. A vector's many reshapes have millions that are not."""
        if len(chosen) == size:
            yield chosen
            return
        first = chosen[-1] + 1 if chosen else 0
        last = len(parts) - (size - len(chosen))
        for index in range(first, last + 1):
            if taken.isdisjoint(places[index]):
                yield from completed((*chosen, index), taken | places[index], size)

    for size in sizes:
        for chosen in completed((), frozenset(), size):
            yield tuple(parts[index] for index in chosen)


def _places_of_each_label(arrays: Sequence[Array]) -> Iterator[Array]:
    """Yields the places that one label has in some of the arrays, such as one factor's loadings."""
    for tables in _tables_by_length(arrays).values():
        for subset in _disjoint_subsets(tables):
            yield from np.hstack(subset)


def _candidate_reflections(around: _Neighbourhood, arrays: Sequence[Array]) -> list[Reflection]:
    """Returns reflections of single coordinates, of one label's coordinates, and of whole arrays; smallest first."""
    density = around.density
    singles = np.arange(0, density.dimensions, density.dimensions // max(around.affordable, _LEAST_SINGLES) + 1)[
        :, None
    ]
    labels = islice(_places_of_each_label(arrays), around.affordable)
    wholes = islice(map(_all_places, _disjoint_subsets(arrays)), around.affordable)
    place_sets = {tuple(np.sort(places)) for places in chain(singles, labels, wholes)}
    start = density.problem.start[density.at]
    candidates = []
    for place_set in sorted(place_sets, key=lambda place_set: (len(place_set), place_set)):
        places = np.array(place_set)
        # A prior's own centre is where the model starts, unless the user has chosen a start.
        for centres in np.unique([np.zeros(places.size), start[places]], axis=0):
            try:
                normal = around.wall_normal(places, centres)
            except np.linalg.LinAlgError:
                continue  # a flat ridge has no such wall
            candidates.append(Reflection(places, centres, normal))
    return candidates


def _reflections(around: _Neighbourhood, arrays: Sequence[Array]) -> list[Reflection]:
    """Returns reflections that hold and lead to another mode, no two of which share a place."""
    candidates = _candidate_reflections(around, arrays)
    reflect = np.array([True])
    images = np.hstack([candidate.applied(reflect, around.mode) for candidate in candidates])
    far = np.flatnonzero(around.is_far(images))
    reflections = []
    used_places: set[int] = set()
    for k in far[around.is_another_mode(images[:, far])]:
        candidate = candidates[k]
        if not used_places.isdisjoint(candidate.places):
            continue
        change = around.height_change(candidate, reflect)
        if change is not None:
            reflections.append(replace(candidate, log_odds=change))
            used_places.update(candidate.places)
    return reflections


def _adjacent_swaps(count: int) -> Array:
    """Returns the orders (label, swap) in which two neighbouring labels change places. They generate all orders."""
    orders = np.tile(np.arange(count)[:, None], count - 1)
    swap = np.arange(count - 1)
    orders[swap, swap] += 1
    orders[swap + 1, swap] -= 1
    return orders


def _with_chances(around: _Neighbourhood, candidate: Relabelling) -> Relabelling | None:
    """Returns the candidate with its orders' chances, or None unless all swaps of neighbouring labels hold."""
    swaps = _adjacent_swaps(len(candidate.places))
    # Among thousands of labels, a few swaps nearly always settle the matter.
    few_images = around.relabelled_modes(candidate, swaps[:, :: swaps.shape[1] // _FIRST_SWAPS + 1])
    if swaps.shape[1] > _FIRST_SWAPS and not around.is_high(few_images).all():
        return None
    images = around.relabelled_modes(candidate, swaps)
    far_images = images[:, around.is_far(images)]
    if not far_images.size or not around.is_high(images).all() or not around.is_another_mode(far_images).any():
        return None
    changes = []
    for swap in swaps.T:
        change = around.height_change(candidate, swap[:, None])
        if change is None:
            return None
        changes.append(change)
    if np.abs(changes).sum() < _MOST_SCATTER:
        # The labels are exchangeable, so all orders are equally likely.
        return candidate
    if len(candidate.places) > _MOST_WEIGHED_LABELS:
        return None
    heights = around.density(around.relabelled_modes(candidate, candidate.orders()))
    chances = (1 - _DEFENSIVE_SHARE) * softmax(np.fmax(heights, -np.inf)) + _DEFENSIVE_SHARE / candidate.copies
    return replace(candidate, log_chances=np.log(chances))


def _with_chamber(
    around: _Neighbourhood, candidate: Relabelling, reflections: Sequence[Reflection]
) -> Relabelling | None:
    """Returns the candidate with the template that defines its chamber.

    The chamber holds the points whose labels, in their own order, match the mode's better than in any other. Where a
    coordinate may be reflected, only its size is matched. So this returns None if such a coordinate has a centre other
    than zero; or if no size tells the labels apart, as when the reflections already reach every copy.
    """
    is_reflected = np.zeros(around.density.dimensions, dtype=bool)
    for reflection in reflections:
        is_reflected[reflection.places] = True
        if reflection.centres.any() and np.isin(reflection.places, candidate.places).any():
            return None
    candidate = replace(candidate, unsigned=is_reflected[candidate.places].any(axis=0))
    variances = np.square(around.sds[candidate.places]).mean(axis=0)
    features = candidate.features(around.mode)[0]
    if not (np.ptp(features, axis=0) > _LEAST_MOVE / 2 * np.sqrt(variances)).any():
        return None
    # Labels that the mode itself has alike are told apart by a small step away from it.
    nearby = candidate.features(0.99 * around.mode + 0.01 * around.trial_points[:, :1])[0]
    return replace(candidate, template=(nearby - nearby.mean(axis=0)) / variances)


def _relabellings(
    around: _Neighbourhood, arrays: Sequence[Array], simplexes: Sequence[Array], reflections: Sequence[Reflection]
) -> list[Relabelling]:
    """Returns relabellings that hold and lead to another mode, no two of which share a place."""
    relabellings = []
    used_places: set[int] = set()
    for labels, tables in _tables_by_length(arrays).items():
        parts = [*tables, *(simplex for simplex in simplexes if simplex.size == labels - 1)]
        # However costly the density, each part is tried alone, and all are tried together.
        most_subsets = max(around.affordable // labels, len(parts) + 1)
        for subset in islice(_disjoint_subsets(parts), most_subsets):
            subset_tables = [part for part in subset if part.ndim == 2]
            subset_simplexes = tuple(part for part in subset if part.ndim == 1)
            places = _all_places(subset)
            if not subset_tables or not used_places.isdisjoint(places):
                continue
            candidate = _with_chances(around, Relabelling(np.hstack(subset_tables), subset_simplexes))
            if candidate is None:
                continue
            relabelling = _with_chamber(around, candidate, reflections)
            if relabelling is not None:
                relabellings.append(relabelling)
                used_places.update(places)
    return relabellings


def _symmetry_around(around: _Neighbourhood) -> Symmetry:
    arrays, simplexes = _arrays_and_simplexes(around.density)
    reflections = _reflections(around, arrays)
    relabellings = _relabellings(around, arrays, simplexes, reflections)
    return Symmetry((*relabellings, *reflections))


def symmetry_among(density: Collapsed, centre: Array, draws: Array) -> Symmetry:
    """Returns the symmetry that shows around one mode, from its centre and some draws (coordinate, draw) of it."""
    return _symmetry_around(_Neighbourhood(density, centre, draws.std(axis=1), draws[:, :_TRIAL_POINTS]))


def with_symmetry(density: Collapsed, modes: Modes, rng: np.random.Generator) -> tuple[Collapsed, Modes]:
    """Returns the density with the symmetry that its first mode shows, and the modes in that symmetry's chamber.

    Nothing changes for a density that wants every copy (its `symmetry` is None), or that has discrete states.
    """
    if density.symmetry is None or not density.dimensions or density.split.enumerated or not len(modes.points):
        return density, modes
    mode = modes.points[0]
    trial_points = mode[:, None] + modes.frames[0] @ rng.standard_normal((mode.size, _TRIAL_POINTS))
    symmetry = _symmetry_around(_Neighbourhood(density, mode, modes.frames[0], trial_points))
    # Modes were dropped as copies under the old symmetry, so it gives way only to one that is as large.
    if symmetry.copies >= density.symmetry.copies:
        density = replace(density, symmetry=symmetry)
    return density, folded(density, modes)


def _carried(density: Collapsed, symmetry: Symmetry, modes: Modes, like: Array) -> Modes:
    """Moves each mode, and its frame, as its own point of `like` (mode, coordinate) moves into the chamber."""
    points = symmetry.folded(modes.points.T, like.T).T
    tips = [symmetry.folded((modes.points + column).T, like.T).T for column in modes.frames.transpose(2, 0, 1)]
    frames = np.stack(tips, axis=2) - points[..., None]
    return Modes(points, frames, density(points.T))


def folded(density: Collapsed, modes: Modes) -> Modes:
    """Carries the modes into the chamber, and returns the distinct ones."""
    if density.symmetry and density.symmetry.moves and len(modes.points):
        modes = _carried(density, density.symmetry, modes, modes.points)
    return distinct(modes, density.dimensions)


def with_copies_at_walls(density: Collapsed, modes: Modes, rng: np.random.Generator) -> Modes:
    """Adds the copies of modes that lie just outside the chamber.

    What spills from a mode over a wall of the chamber comes back in from such a copy.
    """
    if not density.symmetry or not density.symmetry.moves:
        return modes
    sources = modes.some(np.repeat(np.arange(len(modes.points)), _WALL_DRAWS))
    offsets = np.einsum("nij,nj->ni", sources.frames, rng.standard_normal(sources.points.shape))
    draws = sources.points + _WALL_REACH * offsets
    is_outside = ~density.symmetry.is_in_chamber(draws.T)
    if not is_outside.any():
        return modes
    copies = _carried(density, density.symmetry, sources.some(is_outside), draws[is_outside])
    return distinct(together(modes, copies), density.dimensions)
