"""Finds a density's necks by moving each hyperparameter far out, and measures the mass in them.

That mass lies along *orbits*, on which a scale and its effects shrink together. The density along an orbit, times its
Jacobian, is an exact conditional distribution (Liu and Sabatti, 2000), whether or not the neck was described well.

Points have the density's coordinates, and positions the whole model's. Both are (coordinate, draw).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Unknown, named
from conjcheck.analytic.solver.integrators.flow.necks import Neck
from conjcheck.analytic.solver.integrators.flow.tiers import LONGEST_HYPERPARAMETER
from conjcheck.analytic.solver.integrators.flow.transport import Flow

# The flow's draws by which a coordinate's tails are judged.
_DRAWS = 200
# Any coordinate may be the log of a scale if its 1% quantile is this far from its median.
_LEAST_REACH = 0.4
# A scale is moved out in so many steps of this length, with its effects at their mode. If they are still
# moving, as under a variance, it goes up to twice as far.
_DEPTHS = 5
_STEP = 2.0
# That far out, the slope in effects that have been left behind is so many times its usual size.
_STEEP = 2_000.0
# Effects are nudged by these shares of their sd, far out and in the bulk, to see how their curvature grows with depth.
_SMALL_NUDGE = 1e-5
_LARGE_NUDGE = 0.3
# They are in the neck if its log grows by this share of the most. In any neck, that is between the next two.
_LEAST_SHARE = 0.75
_GROWTH_LIMITS = (1.0, 2.0)
# A scale is an sd, or else a variance or a precision.
_RATES = (1.0, 0.5)
# The most parents of a centre, and the draws beyond their number from which it is fitted.
_MOST_PARENTS = 100
_SPARE_DRAWS = 4
# A centre is linear if it is fitted to this share of the effects' sd.
_LINEAR = 3e-4
# The scale's share in holding the effects is taken to lie within these.
_SHARE_LIMITS = (0.002, 0.999)
# With less than this, the data keep them far from the neck.
_HARMLESS_SHARE = 0.5
# A number of dimensions that is so near a whole number is no accident of a kink.
_WHOLE = 0.05
# A flow needs a neck if this much mass lies beyond its draws there.
_LEAST_MASS = 1e-4

# The changes in log width along an orbit.
_ORBIT = np.arange(-6.0, 1.1, 0.5)
# Mass is counted from the draws' quantile at this level, less this margin in log width.
_EDGE = 0.002
_MARGIN = 0.7
_ORBIT_DRAWS = 100


class _Tail(NamedTuple):
    """Some coordinates of one variable, which are moved out together."""

    unknown: Unknown
    places: Array
    # 1 or -1.
    side: float


def _may_be_effects(unknown: Unknown) -> bool:
    size = unknown.coordinates.size
    return size > LONGEST_HYPERPARAMETER or (size > 1 and not unknown.is_bounded)


class Funnels:
    """The `necks` around a flow's draws. Raises `OutOfReach` for one with mass that no flow could follow."""

    def __init__(self, density: Collapsed, flow: Flow, rng: np.random.Generator) -> None:
        self._density = density
        self._gradient = density.problem.gradient([unknown.name for unknown in density.split.integrated])
        self._blocks: dict[tuple[str, ...], Eliminator] = {}
        self._points = flow.drawn(rng.standard_normal((flow.dimensions, _DRAWS))).points
        self._sds = self._points.std(axis=1, keepdims=True)
        self._signs = np.sign(rng.standard_normal((flow.dimensions, 1)))
        self._positions = np.hstack(list(density.completed(self._points, rng)))
        self._usual_slopes = np.abs(self._slopes(self._positions[:, :_SPARE_DRAWS])).max(axis=1)
        necks = [neck for tail in self._tails() for neck in self._necks_in(tail)]
        # The top of a hierarchy comes first, since its effects are the parents of the next level's.
        self.necks = sorted(necks, key=lambda neck: neck.effects.size)

    @property
    def needed(self) -> list[Neck]:
        """Those that have mass. Elsewhere the data hold the effects, and a neck would only make the flow worse."""
        return [neck for neck in self.necks if self._has_mass(neck)]

    def _slopes(self, positions: Array) -> Array:
        self._density.clock.tick(self._gradient.work * positions.shape[1])
        return self._gradient(positions)

    def _tails(self) -> Iterator[_Tail]:
        """Yields those that may hold a neck. One that seems short may do so only because the flow has cut it off."""
        low, median, high = np.quantile(self._points, [0.01, 0.5, 0.99], axis=1)
        for unknown in self._density.split.integrated:
            places = self._density.places_of([unknown])
            has_children = bool(self._children(unknown))
            for side, reaches in ((-1.0, median - low), (1.0, high - median)):
                if places.size > LONGEST_HYPERPARAMETER:
                    if unknown.is_bounded and has_children:
                        yield _Tail(unknown, places, side)
                    continue
                for place in places:
                    if has_children or unknown.is_bounded or reaches[place] > _LEAST_REACH:
                        yield _Tail(unknown, place[None], side)

    def _children(self, parent: Unknown) -> list[Unknown]:
        return [unknown for unknown in self._density.split.integrated if parent.name in (unknown.parents or ())]

    def _moved(self, positions: Array, places: Array, distance: float) -> Array:
        moved = positions.copy()
        moved[self._density.at[places]] += distance
        return moved

    def _necks_in(self, tail: _Tail) -> Iterator[Neck]:
        """All that a scale spreads must shrink together, or what is left behind would block its orbits."""
        children = self._children(tail.unknown)
        names = {name for child in children for name in child.parents or ()}
        parents = self._density.places_of(
            [unknown for unknown in self._density.split.integrated if unknown.name in names]
        )
        pulled, is_steep = self._pulled_on(tail, children)
        if pulled:
            parents = np.union1d(parents, np.flatnonzero(is_steep))
        if variables := sorted([*children, *pulled], key=lambda unknown: unknown.coordinates[0]):
            parents = np.setdiff1d(parents, self._density.places_of([*variables, tail.unknown]))
            yield from self._necks_of(variables, parents[:_MOST_PARENTS], tail)

    def _pulled_on(self, tail: _Tail, children: list[Unknown]) -> tuple[list[Unknown], Array]:
        """Finds the effects whose priors are unknown or in a Potential, and marks all places that the scale pulls on.

        The longest such variable is taken for effects. So is the next, if it is still pulled once those are at rest.
        """
        improper = self._density.problem.improper
        candidates = []
        for unknown in sorted(self._density.split.integrated, key=lambda unknown: -unknown.coordinates.size):
            is_unexplained = unknown.parents is None or unknown.name in improper
            if is_unexplained and _may_be_effects(unknown) and unknown.name != tail.unknown.name:
                candidates.append(unknown)
        if not candidates:
            return [], np.zeros(0, dtype=bool)

        is_steep = self._is_steep(self._moved(self._positions[:, :1], tail.places, tail.side * _STEP * _DEPTHS))
        pulled: list[Unknown] = []
        for candidate in candidates:
            places = self._density.places_of([candidate])
            is_pulled = is_steep[places].any()
            if is_pulled and (children or pulled):
                at_rest = sorted([*children, *pulled], key=lambda unknown: unknown.coordinates[0])
                modes, _ = self._at_modes(at_rest, tail, 1)
                is_pulled = self._is_steep(modes[-1])[places].any()
            if is_pulled:
                pulled.append(candidate)
        return pulled, is_steep

    def _is_steep(self, position: Array) -> Array:
        return np.abs(self._slopes(position)[:, 0]) > _STEEP * self._usual_slopes

    def _at_modes(self, variables: list[Unknown], tail: _Tail, count: int) -> tuple[list[Array], list[Array]]:
        """Returns, for each depth, some positions with the variables at their mode, and the log volumes of those."""
        density = self._density
        assert density.split.inspector
        names = tuple(variable.name for variable in variables)
        if names not in self._blocks:
            self._blocks[names] = density.split.inspector(density.problem, variables)
        block = self._blocks[names]
        positions = self._positions[:, :count]
        least_moves = _LINEAR / 2 * self._sds[self._density.places_of(variables)]
        modes = []
        log_volumes = []
        for depth in range(1, 2 * _DEPTHS + 1):
            positions = self._moved(positions, tail.places, tail.side * _STEP)
            density.clock.tick(block.work * count)
            log_volumes.append(block.climb(positions))
            # Newton's method cannot find a kink, but a prior that has one usually has it at zero.
            at_zero = positions.copy()
            at_zero[block.at] = 0
            is_higher = density.problem.log_density(at_zero)[0] > density.problem.log_density(positions)[0]
            modes.append(np.where(is_higher, at_zero, positions))
            if depth >= _DEPTHS and (np.abs(modes[-1] - modes[-2])[block.at] < least_moves).all():
                break
        return modes, log_volumes

    def _necks_of(self, variables: list[Unknown], parents: Array, tail: _Tail) -> Iterator[Neck]:
        at = self._density.at
        places = self._density.places_of(variables)
        modes, log_volumes = self._at_modes(variables, tail, parents.size + _SPARE_DRAWS)
        coefficients, is_linear = self._centres(places, parents, *modes[-2:])
        volume_slope = np.median(log_volumes[-2] - log_volumes[-1]) / _STEP
        deep = modes[-1][:, :1]
        usual = deep.copy()
        usual[at[tail.places], 0] = np.median(self._points[tail.places], axis=1)

        for scale in tail.places:
            growths = self._growths(deep, places, _SMALL_NUDGE, scale, tail.side)
            is_held = growths > _LEAST_SHARE * np.clip(growths.max(), *_GROWTH_LIMITS)
            if not is_held.any():
                continue
            kinds = [Neck(scale, places[is_held], parents, coefficients[is_held], -tail.side * rate) for rate in _RATES]
            neck = max(kinds, key=self._height_far_out)
            # In the bulk, only the scale's share of their curvature grows.
            shares = self._growths(usual, places, _LARGE_NUDGE, scale, tail.side) / growths
            share = np.clip(np.median(shares[is_held]), *_SHARE_LIMITS)
            usual_scale = usual[at[scale], 0]
            neck = neck._replace(knee=usual_scale + logit(share) / (2 * neck.rate), usual=usual_scale)

            is_curved = not is_linear[is_held].all()
            if self._escapes_flow(neck, tail, volume_slope, share, is_curved=is_curved):
                raise OutOfReach(f"a flow cannot follow {named(variables)} as {named([tail.unknown])} shrinks them")
            yield neck

    def _escapes_flow(self, neck: Neck, tail: _Tail, volume_slope: float, share: float, *, is_curved: bool) -> bool:
        """Whether the neck has a shape that non-centring cannot straighten, and matters."""
        # Orbits about the wrong centres show little, so the scale's share must speak for those too.
        if is_curved and share > _HARMLESS_SHARE:
            return True
        # A prior that leaves some combinations of its effects free, as an intrinsic one does, loses less volume.
        free = np.nan_to_num(neck.effects.size - volume_slope / abs(neck.rate))
        has_free_part = tail.places.size == 1 and round(free) > 0 and abs(free - round(free)) < _WHOLE
        return bool(is_curved or has_free_part) and self._has_mass(neck)

    def _centres(self, places: Array, parents: Array, shallower: Array, deepest: Array) -> tuple[Array, Array]:
        """Regresses the deepest modes on the parents. Also marks the effects for which that holds at both depths."""
        at = self._density.at
        positions = np.hstack([deepest, shallower])
        design = np.vstack([np.ones(positions.shape[1]), positions[at[parents]]])
        coefficients = np.linalg.lstsq(design[:, : deepest.shape[1]].T, deepest[at[places]].T)[0].T
        misses = np.abs(coefficients @ design - positions[at[places]])
        return coefficients, (misses < _LINEAR * self._sds[places]).all(axis=1)

    def _growths(self, position: Array, places: Array, nudge: float, scale: int, side: float) -> Array:
        """Returns the growth in some effects' log curvatures, over a unit of the scale toward one side."""
        nudged = np.repeat(position, 2, axis=1)
        nudged[self._density.at[places]] += nudge * self._sds[places] * self._signs[places] * [1, -1]
        log_curvatures = []
        for distance in (-side / 2, side / 2):
            ahead, behind = self._slopes(self._moved(nudged, np.array([scale]), distance))[places].T
            log_curvatures.append(np.log(np.abs(ahead - behind)))
        return np.nan_to_num(log_curvatures[1] - log_curvatures[0], posinf=0)

    def _has_mass(self, neck: Neck) -> bool:
        return mass_beyond(self._density, neck, self._positions) > _LEAST_MASS

    def _height_far_out(self, neck: Neck) -> float:
        steps = np.array([-_STEP * _DEPTHS * abs(neck.rate)])
        heights = _log_masses_on_orbits(self._density, neck, self._positions[:, :_SPARE_DRAWS], steps)
        return float(np.median(heights))


def _log_masses_on_orbits(density: Collapsed, neck: Neck, positions: Array, steps: Array) -> Array:
    """Returns (step, draw), where a step is a change in the effects' log width."""
    log_masses = []
    for step in steps:
        points = positions[density.at]
        neck.contract(points, step)
        points[neck.scale] += step / neck.rate
        density.clock.tick(density.problem.log_density.work * points.shape[1])
        log_masses.append(density.problem.log_density(positions, density.at, points[:, None])[0, 0])
    return np.fmax(log_masses, -np.inf) + neck.effects.size * steps[:, None]


def mass_beyond(density: Collapsed, neck: Neck, positions: Array) -> float:
    """Returns the mass in the neck, well beyond these equally weighted draws, to which their orbits lead."""
    log_widths = neck.rate * positions[density.at[neck.scale]]
    edge = np.quantile(log_widths, _EDGE)
    few = np.flatnonzero(log_widths >= edge)[:: log_widths.size // _ORBIT_DRAWS]
    shares = softmax(_log_masses_on_orbits(density, neck, positions[:, few], _ORBIT), axis=0)
    is_beyond = log_widths[few] + _ORBIT[:, None] < edge - _MARGIN
    return float(np.nanmean((shares * is_beyond).sum(axis=0)))
