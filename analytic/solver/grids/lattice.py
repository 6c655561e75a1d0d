"""The trapezoid rule on a lattice that grows outward from the modes until the density has died away."""

from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import expm

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.grids.lines import Lines
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.grids.patches import Patches

MOST_NODES = 4_000_000
# In a patch's coordinates: 1e12 sds.
_FARTHEST = 82.0
_PATCH_BITS = 18


class Overgrown(Exception):
    """The lattice has more nodes than there is room for."""


def _turn(dimensions: int, rng: np.random.Generator) -> Array:
    """A slight rotation, so that no feature of the density lies along the lattice and meets all its lines alike."""
    angles = np.triu(rng.uniform(0.12, 0.24, (dimensions, dimensions)) * rng.choice([-1, 1], (dimensions,) * 2), 1)
    return expm((angles - angles.T) / np.sqrt(max(dimensions - 1, 1)))


def _missing(keys: Array, known: Array) -> Array:
    return keys[known[np.minimum(np.searchsorted(known, keys), known.size - 1)] != keys] if known.size else keys


class Lattice(Nodes):
    """Nodes at t = spacing · (k + shift) for whole k. A node's key packs its patch and its k into one integer."""

    def __init__(
        self, patches: Patches, step: float, drop: float, rng: np.random.Generator, guide: Nodes | None = None
    ) -> None:
        d = self.dimensions = patches.dimensions
        self.patches, self.step, self.drop = patches, step, drop
        self._bits = min((63 - _PATCH_BITS if patches.count > 64 else 57) // max(d, 1), 30)
        self._units = 1 << self._bits * np.arange(d, dtype=np.int64)
        self._spacing, self._shift = step * _turn(d, rng), rng.uniform(-0.5, 0.5, d)
        keys, log_masses = self._flood(self._seeds(guide))
        failed = np.sort(keys[np.isnan(log_masses)])
        self._blocked = np.sort(keys[log_masses == -np.inf])
        order = np.flatnonzero(np.isfinite(log_masses))
        order = order[np.argsort(keys[order])]
        self._keys = keys[order]
        super().__init__(patches, *self._unpacked(self._keys), log_masses[order] + d * np.log(step))
        self.floor = max(30 * np.exp(-drop), 1e-14) if d else 1e-14
        self.beside_failure = np.zeros(self.size, dtype=bool)
        for offset in np.r_[self._units, -self._units] if failed.size else ():
            self.beside_failure |= np.isin(self._keys + offset, failed)
        self.unbounded = np.abs(self.t).max(axis=1, initial=0) > self._farthest
        self.edge = (self.log_weights < self.log_weights.max() - drop) | self.beside_failure | self.unbounded
        self.lost = float(self.weights[self.edge].sum() * max(1, 1 / step)) if d else 0.0

    def behind_walls(self, least: float) -> Array:
        """Points (coordinate, point) of zero density next to nodes of more than this weight."""
        around = self._keys[self.weights > least, None] + np.r_[self._units, -self._units]
        return self.patches.points(*self._unpacked(np.intersect1d(around, self._blocked))).T

    @property
    def _farthest(self) -> float:
        return min(_FARTHEST, 0.6 * self.step * ((1 << self._bits - 1) - 16))

    def _packed(self, patch: Array, t: Array) -> Array:
        whole = np.rint(t @ np.linalg.inv(self._spacing).T - self._shift).astype(np.int64)
        return (patch.astype(np.int64) << self._bits * self.dimensions) + (whole + (1 << self._bits - 1)) @ self._units

    def _unpacked(self, keys: Array) -> tuple[Array, Array]:
        whole = (keys[:, None] // self._units) % (1 << self._bits) - (1 << self._bits - 1)
        return keys >> self._bits * self.dimensions, (whole + self._shift) @ self._spacing.T

    def _seeds(self, guide: Nodes | None) -> Array:
        """The modes, and all that an earlier set of nodes found, in each patch that has a real share of it."""
        patches = self.patches
        seeds = [self._packed(np.arange(patches.count), np.zeros((patches.count, self.dimensions)))]
        if guide is not None and self.dimensions:
            level = guide.log_weights - guide.log_weights.max() + self.drop
            felt = np.flatnonzero(level > 0)
            points = guide.points.T[felt]
            level = level[felt] - patches.log_factor(guide.patch[felt], guide.t[felt], points)
            for other in patches.siblings[guide.patch[felt]].T:
                t = patches.coordinates(other, points)
                wanted = (other >= 0) & (level + patches.log_factor(other, t, points) > 0)
                wanted &= np.abs(t).max(axis=1) < self._farthest
                seeds.append(self._packed(other[wanted], t[wanted]))
        return np.unique(np.concatenate(seeds))

    def _flood(self, fresh: Array) -> tuple[Array, Array]:
        d, cheap = self.dimensions, self.patches.density.work < 2e5 and self.patches.count < 10
        # In few dimensions a single layer is too small a batch.
        reach = int({1: 4 / self.step, 2: 1.2 / self.step}.get(d, 1) if cheap else 1) or 1
        moves = (
            [k for k in product(range(-reach, reach + 1), repeat=d) if 0 < np.abs(k).sum() <= min(reach, 12)]
            if d < 3
            else np.r_[np.eye(d), -np.eye(d)]
        )
        offsets = np.array(moves, dtype=np.int64).reshape(len(moves), d) @ self._units
        keys, values, known, top = [], [], fresh[:0], -np.inf
        while fresh.size:
            if known.size + fresh.size > MOST_NODES:
                raise Overgrown
            patch, t = self._unpacked(fresh)
            found = self.patches.log_density(patch, t)
            keys.append(fresh)
            values.append(found)
            known = np.sort(np.concatenate([known, fresh]), kind="stable")
            top = max(top, np.nan_to_num(found, nan=-np.inf, neginf=-np.inf).max())
            alive = (found > top - self.drop) & (np.abs(t).max(axis=1, initial=0) <= self._farthest)
            if len(keys) == 1:
                # The node nearest a mode may lie behind a wall.
                alive |= ~np.isfinite(found) & (np.abs(t).max(axis=1, initial=0) < self.step)
            around = np.sort((offsets[:, None] + fresh[alive]).ravel(), kind="stable")
            fresh = _missing(around[np.r_[True, np.diff(around) != 0][: around.size]], known)
        return np.concatenate(keys), np.concatenate(values)

    def _neighbours(self, side: int) -> Array:
        """(axis, node): the next node on one side, or the node itself."""
        wanted = self._keys + side * self._units[:, None]
        at = np.minimum(np.searchsorted(self._keys, wanted), self.size - 1)
        return np.where(self._keys[at] == wanted, at, np.arange(self.size))

    @cached_property
    def following(self) -> Array:
        return self._neighbours(1)

    @cached_property
    def _lines(self) -> dict[int, tuple[Array, Lines]]:
        return {}

    @cached_property
    def _directions(self) -> Array:
        """The axes, and then the diagonals of each pair of them."""
        axes = np.eye(self.dimensions, dtype=np.int64)
        return np.array(
            [*axes, *(axes[j] + side * axes[i] for j in range(len(axes)) for i in range(j) for side in (1, -1))]
        )

    def lines(self, direction: int) -> tuple[Array, Lines]:
        """The lines in one direction, and the node at each of their places, or -1 between lines."""
        if direction not in self._lines:
            move = self._directions[direction]
            offset, along = (
                move @ self._units,
                (self._keys // self._units[np.flatnonzero(move)[-1]]) % (1 << self._bits),
            )
            order = np.argsort(self._keys - along * offset, kind="stable")
            order = np.insert(order, np.flatnonzero(np.diff(self._keys[order]) != offset) + 1, -1)
            levels = 0 if self.step < 0.15 else 2 if self.size < 2_000 else 1
            if self.size * len(self._lines) > 1_500_000:
                self._lines.clear()
            self._lines[direction] = order, Lines(np.append(self.log_weights, np.nan)[order], levels)
        return self._lines[direction]

    @cached_property
    def _sampled(self) -> tuple[Array, Array, Array]:
        """Nodes from the shoulders as well as the peaks, their weights, and the nodes before them."""
        roots, count = np.sqrt(self.weights), 400 + 20 * self.patches.count
        some = np.unique(np.searchsorted(np.cumsum(roots), (np.arange(count) + 0.5) / count * roots.sum()))
        return some, roots[some] * np.maximum(roots[some], roots.sum() / count), self._neighbours(-1)[:, some]

    def steepest(self, values: Array) -> tuple[Array, Array]:
        """For each node: the direction in which the values are least often level in its patch, and their slope."""
        some, weights, before = self._sampled
        slopes = values[self.following[:, some]] - values[before]
        lengths = np.square(self._directions).sum(axis=1, keepdims=True)
        squared_cosines = np.square(self._directions @ slopes) / (lengths * np.square(slopes).sum(axis=0))
        costs = np.fmax(weights * lengths**2 / (squared_cosines + 0.03) ** 2, 0)
        if self.patches.count == 1:
            best = costs.sum(axis=1).argmin(keepdims=True)
        else:
            best = np.argmin([np.bincount(self.patch[some], cost, self.patches.count) for cost in costs], axis=0)
        return best[self.patch], np.abs(values[self.following] - values).max(axis=0)

    @cached_property
    def _envelope(self) -> tuple[Array, Array, Array]:
        """For each cell, a tilted plane above the log density: its slopes, its height, and the cumulative mass."""
        ahead, behind = (self.log_weights[each] - self.log_weights for each in (self.following, self._neighbours(-1)))
        slopes = np.clip((ahead - behind) / 2, -3, 3)
        slopes = np.where(np.abs(slopes) < 1e-6, 1e-6, slopes)
        spare = np.maximum(np.maximum(ahead - slopes, behind + slopes), 0).sum(axis=0) / 2
        heights = self.log_weights + np.minimum(spare, 3) + (0.25 + 0.05 * self.dimensions)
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
            excess = self.patches.log_density(patch, t) + offset - heights[cell] - (tilt * within).sum(axis=1)
            kept = excess > -rng.standard_exponential(cell.size)
            found.append(self.patches.points(patch[kept], t[kept]).T)
            needed -= int(kept.sum())
        return np.hstack(found)[:, :count]

    def describe(self) -> str:
        return f"a lattice of {self.size:,} nodes"
