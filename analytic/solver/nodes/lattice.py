"""The trapezoid rule, ∫ p ≈ hᵈ Σₖ p(h R (k + shift)), on a lattice that grows outward from the modes by flood fill.

For a smooth density that dies away, the error falls exponentially in 1 / h (Trefethen and Weideman, 2014, "The
exponentially convergent trapezoidal rule"). The rotation R and the shift are random, so that two passes err apart.

Each mode's patch (see `partition.py`) has the same lattice, in its own coordinates t. A node's *key* packs its patch
and its whole numbers k into one integer, so that sets of nodes are sorted arrays, and a neighbour is one addition away.
"""

from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.memory import most_nodes
from conjcheck.analytic.solver.nodes.base import Nodes, Rule
from conjcheck.analytic.solver.nodes.directions import Directions
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# The farthest that a lattice grows, in a patch's coordinates: 1e12 sds.
_FARTHEST = 82.0
# The bits of a key that hold the patch, where the patches are few.
_FEW_PATCH_BITS = 6
# The bits that hold it otherwise.
_MANY_PATCH_BITS = 18
_MOST_BITS_PER_AXIS = 30
# The range of the rotation's angles, in radians.
_ANGLES = (0.12, 0.24)
# The mass beyond the drop is at most about this multiple of e^-drop.
_TAIL_FACTOR = 30
# No tail is known below the rounding of 1.
_LEAST_FLOOR = 1e-14
# Between nodes, a peak that they resolve rises above them all by less than this in log density.
_MOST_RISE = 4.0
# Neighbours that one layer of the flood may list.
_MOST_NEIGHBOURS = 4_000_000
# In one or two dimensions a single layer is too small a batch, so the flood advances this far in t at a time.
_FLOOD_ADVANCE = {1: 4.0, 2: 1.2}
# But it advances no more layers than this.
_MOST_LAYERS = 12
# It advances only one layer if a point takes this many nanoseconds or more.
_COSTLY_WORK = 2e5
# Or if there are this many patches or more.
_MANY_PATCHES = 10
# A draw's envelope clears the log density in each cell by this.
_CLEARANCE = 0.25
# And by this more for each dimension.
_CLEARANCE_PER_DIMENSION = 0.05
# The most that the envelope slopes across a cell, and the most that it is raised for curvature, in log density.
_MOST_ENVELOPE_CHANGE = 3
# The formulas for a tilted cell divide by its slope, which is therefore at least this.
_LEAST_ENVELOPE_SLOPE = 1e-6


class Overgrown(Exception):
    """The lattice has more nodes than there is room for."""


class _Envelope(NamedTuple):
    """A tilted plane above the log weights in each cell, for rejection sampling."""

    # (cell, axis), for each step of the lattice.
    slopes: Array
    # At the cell's node.
    log_heights: Array
    cumulative_mass: Array


def _slight_rotation(dimensions: int, rng: np.random.Generator) -> Array:
    """Returns a rotation, so that no feature of the density lies along the lattice and meets all its lines alike."""
    shape = (dimensions, dimensions)
    angles = np.triu(rng.uniform(*_ANGLES, shape) * rng.choice([-1, 1], shape), 1)
    return expm((angles - angles.T) / np.sqrt(max(dimensions - 1, 1)))


def _without(keys: Array, sorted_known: Array) -> Array:
    """Returns the keys that are not among the known ones."""
    if not sorted_known.size:
        return keys
    nearest = np.minimum(np.searchsorted(sorted_known, keys), sorted_known.size - 1)
    return keys[sorted_known[nearest] != keys]


def _unique(keys: Array) -> Array:
    """Does as `np.unique`, but is quicker on runs that are already sorted."""
    keys = np.sort(keys, kind="stable")
    is_first = np.r_[True, np.diff(keys) != 0][: keys.size]
    return keys[is_first]


def _new_neighbours(keys: Array, key_offsets: Array, sorted_known: Array) -> Array:
    """Returns the sorted keys that lie at one of the offsets from one of `keys`, and are not yet known."""
    neighbours = keys[:0]
    for part in np.array_split(keys, keys.size * key_offsets.size // _MOST_NEIGHBOURS + 1):
        more = _without(_unique((key_offsets[:, None] + part).ravel()), sorted_known)
        neighbours = _unique(np.r_[neighbours, more]) if neighbours.size else more
    return neighbours


def _extent(t: Array) -> Array:
    """Returns the largest absolute coordinate of each row."""
    return np.abs(t).max(axis=1, initial=0)


class Lattice(Rule):
    """Nodes at t = spacing · (k + shift), for whole k, wherever the density is not negligible."""

    def __init__(
        self,
        partition: PartitionOfUnity,
        step: float,
        drop: float,
        rng: np.random.Generator,
        guide: Nodes | None = None,
        farthest: float = _FARTHEST,
    ) -> None:
        """Grows until the log density has fallen by `drop`, or t is `farthest` out.

        It starts from the modes, and from all that the earlier nodes `guide` found. Raises `Overgrown` if it does not
        fit in memory, or has no node at all.
        """
        dimensions = partition.dimensions
        self.dimensions = dimensions
        self.partition = partition
        self.step = step
        self.drop = drop
        self.log_cell = dimensions * np.log(step)
        self._spacing = step * _slight_rotation(dimensions, rng)
        self._shift = rng.uniform(-0.5, 0.5, dimensions)

        patch_bits = _MANY_PATCH_BITS if partition.count > 2**_FEW_PATCH_BITS else _FEW_PATCH_BITS
        self._bits = min((63 - patch_bits) // max(dimensions, 1), _MOST_BITS_PER_AXIS)
        # Each k is stored plus this, so that it is never negative.
        self._bias = 1 << (self._bits - 1)
        # What one step along each axis adds to a key.
        self._key_steps = 1 << (self._bits * np.arange(dimensions, dtype=np.int64))
        self._neighbour_offsets = np.r_[self._key_steps, -self._key_steps]
        # The margins keep k within its bits, in spite of the rotation and of the flood's last layers.
        self._farthest = min(farthest, 0.6 * step * (self._bias - 16))

        keys, log_densities = self._flood(self._seeds(guide))
        kept = np.flatnonzero(np.isfinite(log_densities))
        if not kept.size:
            raise Overgrown
        kept = kept[np.argsort(keys[kept])]
        self._keys = keys[kept]
        self._zero_density_keys = np.sort(keys[log_densities == -np.inf])
        patch, t = self._unpacked(self._keys)
        super().__init__(partition, patch, t, log_densities[kept] + self.log_cell)
        self._thinned: dict[float, Array] = {}

        # Marks the nodes at which growth stopped only because they are so far out.
        self.unbounded = _extent(self.t) > self._farthest
        is_beside_failure = self._is_beside(np.sort(keys[np.isnan(log_densities)]))
        self.edge = (self.log_weights < self.log_weights.max() - drop) | is_beside_failure | self.unbounded
        self.floor = _LEAST_FLOOR
        if dimensions:
            self.floor = max(_TAIL_FACTOR * np.exp(-drop), _LEAST_FLOOR)
            self.lost = float(self.weights[self.edge].sum() * max(1, 1 / step))

    def _packed(self, patch: Array, t: Array) -> Array:
        """Returns the key of the node that is nearest to each point t (point, dimension) of its patch."""
        k = np.rint(t @ np.linalg.inv(self._spacing).T - self._shift).astype(np.int64)
        return (patch.astype(np.int64) << (self._bits * self.dimensions)) + (k + self._bias) @ self._key_steps

    def _unpacked(self, keys: Array) -> tuple[Array, Array]:
        """Returns each key's patch, and its coordinates t (node, dimension)."""
        k = (keys[:, None] // self._key_steps) % (1 << self._bits) - self._bias
        return keys >> (self._bits * self.dimensions), (k + self._shift) @ self._spacing.T

    def _is_beside(self, keys: Array) -> Array:
        """Marks the nodes that have one of these keys as a neighbour."""
        is_beside = np.zeros(self.size, dtype=bool)
        if keys.size:
            for offset in self._neighbour_offsets:
                is_beside |= np.isin(self._keys + offset, keys)
        return is_beside

    def _seeds(self, guide: Nodes | None) -> Array:
        """Returns the keys of the modes, and of the guide's nodes in each patch that has a real share of them."""
        partition = self.partition
        seeds = [self._packed(np.arange(partition.count), np.zeros((partition.count, self.dimensions)))]
        if guide is None or not self.dimensions:
            return np.unique(seeds[0])
        # How far each node's log weight is above the level at which the lattice ends.
        headroom = guide.log_weights - guide.log_weights.max() + self.drop
        nodes = np.flatnonzero(headroom > 0)
        points = guide.points.T[nodes]
        # The node's own patch is taken out of that, and each sibling is put in.
        headroom = headroom[nodes] - partition.log_factor(guide.patch[nodes], guide.t[nodes], points)
        for sibling in partition.siblings[guide.patch[nodes]].T:
            t = partition.coordinates(sibling, points)
            is_wanted = (sibling >= 0) & (headroom + partition.log_factor(sibling, t, points) > 0)
            is_wanted &= _extent(t) < self._farthest
            seeds.append(np.unique(self._packed(sibling[is_wanted], t[is_wanted])))
            if sum(map(len, seeds)) > most_nodes(partition.density, has_lines=True):
                raise Overgrown
        return np.unique(np.concatenate(seeds))

    def _flood_offsets(self) -> Array:
        """Returns what to add to a node's key to reach all those that the flood visits next."""
        if self.dimensions not in _FLOOD_ADVANCE:
            return self._neighbour_offsets
        layers = 1
        if self.partition.density.work < _COSTLY_WORK and self.partition.count < _MANY_PATCHES:
            layers = int(np.clip(_FLOOD_ADVANCE[self.dimensions] / self.step, 1, _MOST_LAYERS))
        box = product(range(-layers, layers + 1), repeat=self.dimensions)
        moves = [move for move in box if 0 < np.abs(move).sum() <= layers]
        return np.array(moves, dtype=np.int64) @ self._key_steps

    def _flood(self, seeds: Array) -> tuple[Array, Array]:
        """Spreads from the seeds until the density dies away. Returns every key visited, and its log density."""
        offsets = self._flood_offsets()
        room = most_nodes(self.partition.density, has_lines=True)
        keys_by_layer = []
        log_densities_by_layer = []
        visited = seeds[:0]
        highest = -np.inf
        frontier = seeds
        while frontier.size:
            if visited.size + frontier.size > room:
                raise Overgrown
            patch, t = self._unpacked(frontier)
            log_densities = self.partition.log_density(patch, t)
            keys_by_layer.append(frontier)
            log_densities_by_layer.append(log_densities)
            visited = np.sort(np.concatenate([visited, frontier]), kind="stable")
            highest = max(highest, np.nan_to_num(log_densities, nan=-np.inf, neginf=-np.inf).max())
            is_spreading = (log_densities > highest - self.drop) & (_extent(t) <= self._farthest)
            if frontier is seeds:
                # The node nearest a mode may lie behind a wall.
                is_spreading |= ~np.isfinite(log_densities) & (_extent(t) < self.step)
            frontier = _new_neighbours(frontier[is_spreading], offsets, visited)
        return np.concatenate(keys_by_layer), np.concatenate(log_densities_by_layer)

    def behind_walls(self, least: float) -> Array:
        neighbours = self._keys[self.weights > least, None] + self._neighbour_offsets
        patch, t = self._unpacked(np.intersect1d(neighbours, self._zero_density_keys))
        return self.partition.points(patch, t).T

    def sees(self, patch: Array, t: Array, log_densities: Array) -> Array:
        """Marks the points that are not far higher than the highest of the nodes around them."""
        is_within = _extent(t) < self._farthest
        nearby = self._packed(patch, t * is_within[:, None])[:, None] + np.r_[0, self._neighbour_offsets]
        nodes = np.minimum(np.searchsorted(self._keys, nearby), self.size - 1)
        highest = np.where(self._keys[nodes] == nearby, self.log_weights[nodes], -np.inf).max(axis=1)
        return is_within & (log_densities + self.log_cell - self.log_total < highest + _MOST_RISE)

    @cached_property
    def directions(self) -> Directions | None:
        return Directions(self, self._keys, self._bits, self.step) if self.dimensions else None

    def thinned(self, least: float) -> Array:
        """Returns the weights, with the light ones rounded to 0 or `least` by systematic sampling."""
        if least not in self._thinned:
            is_light = self.weights < least
            pooled = least * np.diff(np.floor(np.cumsum(self.weights * is_light) / least), prepend=0)
            self._thinned[least] = np.where(is_light, pooled, self.weights)
        return self._thinned[least]

    @cached_property
    def _envelope(self) -> _Envelope:
        assert self.directions
        rise_ahead = self.log_weights[self.directions.neighbours(1)] - self.log_weights
        rise_behind = self.log_weights[self.directions.neighbours(-1)] - self.log_weights
        slopes = np.clip((rise_ahead - rise_behind) / 2, -_MOST_ENVELOPE_CHANGE, _MOST_ENVELOPE_CHANGE)
        slopes = np.where(np.abs(slopes) < _LEAST_ENVELOPE_SLOPE, _LEAST_ENVELOPE_SLOPE, slopes)
        # Where a neighbour lies above the plane, the cell's edge is taken to lie half as far above it.
        excess = np.maximum(np.maximum(rise_ahead - slopes, rise_behind + slopes), 0).sum(axis=0) / 2
        clearance = _CLEARANCE + _CLEARANCE_PER_DIMENSION * self.dimensions
        log_heights = self.log_weights + np.minimum(excess, _MOST_ENVELOPE_CHANGE) + clearance
        masses = np.exp(log_heights) * (np.sinh(slopes / 2) / (slopes / 2)).prod(axis=0)
        return _Envelope(slopes.T, log_heights, np.cumsum(masses))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        if not self.dimensions:
            return self.points[:, rng.choice(self.size, count, p=self.weights / self.weights.sum())]
        batches = [self.points[:, :0]]
        needed = count
        while needed > 0:
            batches.append(self._accepted_draws(needed, rng))
            needed -= batches[-1].shape[1]
        return np.hstack(batches)[:, :count]

    def _accepted_draws(self, wanted: int, rng: np.random.Generator) -> Array:
        """Proposes enough points from the envelope to give about `wanted`, and returns those that are accepted."""
        envelope = self._envelope
        total_mass = envelope.cumulative_mass[-1]
        # One proposal in `total_mass` is accepted. A few spare ones usually save a second round.
        proposals = int(wanted * total_mass * 1.02) + 8
        cells = np.searchsorted(envelope.cumulative_mass, total_mass * rng.random(proposals))
        slopes = envelope.slopes[cells]
        # The inverse CDF of an exponential that is cut to (-1/2, 1/2).
        within_cell = np.log1p(rng.random(slopes.shape) * np.expm1(slopes)) / slopes - 0.5
        patch = self.patch[cells]
        t = self.t[cells] + within_cell @ self._spacing.T
        log_weights = self.partition.log_density(patch, t) + (self.log_cell - self.log_total)
        log_ratios = log_weights - envelope.log_heights[cells] - (slopes * within_cell).sum(axis=1)
        is_accepted = log_ratios > -rng.standard_exponential(cells.size)
        return self.partition.points(patch[is_accepted], t[is_accepted]).T

    def describe(self) -> str:
        return f"a lattice of {self.size:,} nodes"
