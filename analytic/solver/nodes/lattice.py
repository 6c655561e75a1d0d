"""The trapezoid rule, ∫ p ≈ hᵈ Σₖ p(h R (k + shift)), on a lattice that grows outward from the modes by flood fill.

For a smooth density that dies away, the error falls exponentially in 1 / h (Trefethen and Weideman, 2014, "The
exponentially convergent trapezoidal rule"). The rotation R and the shift are random, so that two passes err apart.
"""

from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import expm

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.memory import most_nodes
from conjcheck.analytic.solver.nodes.base import Nodes, Rule
from conjcheck.analytic.solver.nodes.directions import Directions
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# In a patch's coordinates: 1e12 sds.
_FARTHEST = 82.0
_PATCH_BITS = 18
# The mass beyond the drop is at most about this multiple of e^-drop; and no tail is known below the rounding of 1.
_TAIL_FACTOR, _LEAST_FLOOR = 30, 1e-14
# Between nodes, a peak that they resolve rises above them all by less than this in log density.
_MOST_RISE = 4.0
# Neighbours that one layer of the flood may list.
_MOST_NEIGHBOURS = 4_000_000
# A draw's envelope clears the log density in each cell by the first, and by the second for each dimension.
_CLEARANCE, _CLEARANCE_PER_DIMENSION = 0.25, 0.05


class Overgrown(Exception):
    """The lattice has more nodes than there is room for."""


def _turn(dimensions: int, rng: np.random.Generator) -> Array:
    """A slight rotation, so that no feature of the density lies along the lattice and meets all its lines alike."""
    angles = np.triu(rng.uniform(0.12, 0.24, (dimensions, dimensions)) * rng.choice([-1, 1], (dimensions,) * 2), 1)
    return expm((angles - angles.T) / np.sqrt(max(dimensions - 1, 1)))


def _missing(keys: Array, known: Array) -> Array:
    return keys[known[np.minimum(np.searchsorted(known, keys), known.size - 1)] != keys] if known.size else keys


def _distinct(keys: Array) -> Array:
    """As `np.unique`, but quicker on runs that are already sorted."""
    keys = np.sort(keys, kind="stable")
    return keys[np.r_[True, np.diff(keys) != 0][: keys.size]]


class Lattice(Rule):
    """Nodes at t = spacing · (k + shift) for whole k. A node's key packs its patch and its k into one integer."""

    def __init__(
        self,
        partition: PartitionOfUnity,
        step: float,
        drop: float,
        rng: np.random.Generator,
        guide: Nodes | None = None,
        farthest: float = _FARTHEST,
    ) -> None:
        d = self.dimensions = partition.dimensions
        self.partition, self.step, self.drop = partition, step, drop
        self._bits = min((63 - _PATCH_BITS if partition.count > 64 else 57) // max(d, 1), 30)
        self._farthest = min(farthest, 0.6 * step * ((1 << self._bits - 1) - 16))
        self.log_cell = d * np.log(step)
        self._units = 1 << self._bits * np.arange(d, dtype=np.int64)
        self._spacing, self._shift = step * _turn(d, rng), rng.uniform(-0.5, 0.5, d)
        keys, log_masses = self._flood(self._seeds(guide))
        failed = np.sort(keys[np.isnan(log_masses)])
        self._blocked = np.sort(keys[log_masses == -np.inf])
        if not (order := np.flatnonzero(np.isfinite(log_masses))).size:
            raise Overgrown
        order = order[np.argsort(keys[order])]
        self._keys = keys[order]
        super().__init__(partition, *self._unpacked(self._keys), log_masses[order] + self.log_cell)
        self._thinned: dict[float, Array] = {}
        self.floor = max(_TAIL_FACTOR * np.exp(-drop), _LEAST_FLOOR) if d else _LEAST_FLOOR
        self.beside_failure = np.zeros(self.size, dtype=bool)
        for offset in np.r_[self._units, -self._units] if failed.size else ():
            self.beside_failure |= np.isin(self._keys + offset, failed)
        self.unbounded = np.abs(self.t).max(axis=1, initial=0) > self._farthest
        self.edge = (self.log_weights < self.log_weights.max() - drop) | self.beside_failure | self.unbounded
        self.lost = float(self.weights[self.edge].sum() * max(1, 1 / step)) if d else 0.0

    def behind_walls(self, least: float) -> Array:
        around = self._keys[self.weights > least, None] + np.r_[self._units, -self._units]
        return self.partition.points(*self._unpacked(np.intersect1d(around, self._blocked))).T

    def sees(self, patch: Array, t: Array, log_densities: Array) -> Array:
        is_within = np.abs(t).max(axis=1, initial=0) < self._farthest
        around = self._packed(patch, t * is_within[:, None])[:, None] + np.r_[0, self._units, -self._units]
        at = np.minimum(np.searchsorted(self._keys, around), self.size - 1)
        highest = np.where(self._keys[at] == around, self.log_weights[at], -np.inf).max(axis=1)
        return is_within & (log_densities + self.log_cell - self.log_total < highest + _MOST_RISE)

    def _packed(self, patch: Array, t: Array) -> Array:
        whole = np.rint(t @ np.linalg.inv(self._spacing).T - self._shift).astype(np.int64)
        return (patch.astype(np.int64) << self._bits * self.dimensions) + (whole + (1 << self._bits - 1)) @ self._units

    def _unpacked(self, keys: Array) -> tuple[Array, Array]:
        whole = (keys[:, None] // self._units) % (1 << self._bits) - (1 << self._bits - 1)
        return keys >> self._bits * self.dimensions, (whole + self._shift) @ self._spacing.T

    def _seeds(self, guide: Nodes | None) -> Array:
        """The modes, and all that an earlier set of nodes found, in each patch that has a real share of it."""
        partition = self.partition
        seeds = [self._packed(np.arange(partition.count), np.zeros((partition.count, self.dimensions)))]
        if guide is not None and self.dimensions:
            level = guide.log_weights - guide.log_weights.max() + self.drop
            felt = np.flatnonzero(level > 0)
            points = guide.points.T[felt]
            level = level[felt] - partition.log_factor(guide.patch[felt], guide.t[felt], points)
            for other in partition.siblings[guide.patch[felt]].T:
                t = partition.coordinates(other, points)
                wanted = (other >= 0) & (level + partition.log_factor(other, t, points) > 0)
                wanted &= np.abs(t).max(axis=1) < self._farthest
                seeds.append(np.unique(self._packed(other[wanted], t[wanted])))
                if sum(map(len, seeds)) > most_nodes(partition.density, has_lines=True):
                    raise Overgrown
        return np.unique(np.concatenate(seeds))

    def _flood(self, fresh: Array) -> tuple[Array, Array]:
        d, cheap = self.dimensions, self.partition.density.work < 2e5 and self.partition.count < 10
        # In few dimensions a single layer is too small a batch.
        reach = int({1: 4 / self.step, 2: 1.2 / self.step}.get(d, 1) if cheap else 1) or 1
        moves = (
            [k for k in product(range(-reach, reach + 1), repeat=d) if 0 < np.abs(k).sum() <= min(reach, 12)]
            if d < 3
            else np.r_[np.eye(d), -np.eye(d)]
        )
        offsets = np.array(moves, dtype=np.int64).reshape(len(moves), d) @ self._units
        most = most_nodes(self.partition.density, has_lines=True)
        keys, values, known, top = [], [], fresh[:0], -np.inf
        while fresh.size:
            if known.size + fresh.size > most:
                raise Overgrown
            patch, t = self._unpacked(fresh)
            found = self.partition.log_density(patch, t)
            keys.append(fresh)
            values.append(found)
            known = np.sort(np.concatenate([known, fresh]), kind="stable")
            top = max(top, np.nan_to_num(found, nan=-np.inf, neginf=-np.inf).max())
            alive = (found > top - self.drop) & (np.abs(t).max(axis=1, initial=0) <= self._farthest)
            if len(keys) == 1:
                # The node nearest a mode may lie behind a wall.
                alive |= ~np.isfinite(found) & (np.abs(t).max(axis=1, initial=0) < self.step)
            parts = np.array_split(fresh[alive], int(alive.sum()) * offsets.size // _MOST_NEIGHBOURS + 1)
            fresh = fresh[:0]
            for part in parts:
                around = _missing(_distinct((offsets[:, None] + part).ravel()), known)
                fresh = _distinct(np.r_[fresh, around]) if fresh.size else around
        return np.concatenate(keys), np.concatenate(values)

    @cached_property
    def directions(self) -> Directions | None:
        return Directions(self, self._keys, self._bits, self.step) if self.dimensions else None

    def thinned(self, least: float) -> Array:
        if least not in self._thinned:
            light = self.weights < least
            pooled = least * np.diff(np.floor(np.cumsum(self.weights * light) / least), prepend=0)
            self._thinned[least] = np.where(light, pooled, self.weights)
        return self._thinned[least]

    @cached_property
    def _envelope(self) -> tuple[Array, Array, Array]:
        """For each cell, a tilted plane above the log density: its slopes, its height, and the cumulative mass."""
        assert self.directions
        ahead, behind = (self.log_weights[self.directions.neighbours(side)] - self.log_weights for side in (1, -1))
        slopes = np.clip((ahead - behind) / 2, -3, 3)
        slopes = np.where(np.abs(slopes) < 1e-6, 1e-6, slopes)
        spare = np.maximum(np.maximum(ahead - slopes, behind + slopes), 0).sum(axis=0) / 2
        heights = self.log_weights + np.minimum(spare, 3) + (_CLEARANCE + _CLEARANCE_PER_DIMENSION * self.dimensions)
        return slopes.T, heights, np.cumsum(np.exp(heights) * (np.sinh(slopes / 2) / (slopes / 2)).prod(axis=0))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        if not self.dimensions:
            return self.points[:, rng.choice(self.size, count, p=self.weights / self.weights.sum())]
        slopes, heights, cumulative = self._envelope
        offset, found, needed = self.dimensions * np.log(self.step) - self.log_total, [self.points[:, :0]], count
        while needed > 0:
            cell = np.searchsorted(cumulative, cumulative[-1] * rng.random(int(needed * cumulative[-1] * 1.02) + 8))
            tilt = slopes[cell]
            within = np.log1p(rng.random(tilt.shape) * np.expm1(tilt)) / tilt - 0.5
            patch, t = self.patch[cell], self.t[cell] + within @ self._spacing.T
            excess = self.partition.log_density(patch, t) + offset - heights[cell] - (tilt * within).sum(axis=1)
            kept = excess > -rng.standard_exponential(cell.size)
            found.append(self.partition.points(patch[kept], t[kept]).T)
            needed -= int(kept.sum())
        return np.hstack(found)[:, :count]

    def describe(self) -> str:
        return f"a lattice of {self.size:,} nodes"
