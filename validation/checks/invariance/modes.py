"""A search for mass that the draws never reached.

If the draws follow the density p, a one-to-one map T shows that a region has at least the mass
E[min(1, p(Tx) |T'| / p(x)); Tx in the region], which is the flow into it under a Metropolis move. The maps tried are
mirror images, relabellings, and shifts to the modes that a climb finds. A mode is never judged by its height alone.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.checks.invariance.moves import Moves

_STARTS, _MOST_STEPS, _MOST_MODES = 24, 120, 4
# How far from the draws climbs start, in their sds.
_REACHES = (3, 10, 30)
# A climb ends when its steps are this small, in sds.
_SETTLED = 0.03
# The draws that are mapped, and those that first say whether a map is worth it.
_MAPPED, _PILOT = 400, 16
# Differences stand in for a gradient, and a mode gets a shape of its own, in at most so many dimensions.
_MOST_DIFFERENCED, _MOST_SHAPED = 12, 60
_MOST_LABELS = 5
# A valley is sought at these shares of the way to an image, and is this deep in log density.
_WAYS, _VALLEY_DEPTH = (0.1, 0.3, 0.5, 0.7, 0.9), 1.0

# (coordinate, draw) -> their images, and the log Jacobian.
type Map = Callable[[Array], tuple[Array, float]]


class Missed(NamedTuple):
    coordinate: int
    # At least this share of the posterior lies beyond every draw of that coordinate.
    mass: float
    # Whether a valley parts it from the draws, so that it is another mode.
    is_apart: bool = False


def least_mass(masses: Array, ess: float) -> float:
    """Their mean, less three standard errors."""
    return max(float(masses.mean() - 3 * masses.std() / np.sqrt(np.clip(ess, 1, masses.size))), 0.0)


class Search:
    def __init__(self, moves: Moves, starts: Array | None, shares: Array, rng: np.random.Generator) -> None:
        """`starts` are draws from the prior, if it has any. `shares` are the draws' weights."""
        self._moves, self._starts, self._rng, self._at = moves, starts, rng, moves.continuous
        positions, self._density = moves.positions, moves.problem.log_density
        self._some = positions[:, rng.choice(len(shares), min(_MAPPED, len(shares)), p=shares)]
        self._centre, self._sds = positions[self._at].mean(axis=1), np.maximum(positions[self._at].std(axis=1), 1e-9)
        self._low, self._high = positions.min(axis=1, keepdims=True), positions.max(axis=1, keepdims=True)
        self._heights = self._density(self._some)[0]
        self.can_climb = bool(self._at.size) and (moves.slopes is not None or self._at.size <= _MOST_DIFFERENCED)

    def _slopes(self, points: Array) -> Array:
        if self._moves.slopes:
            return np.nan_to_num(self._moves.slopes(points))
        steps = np.eye(len(points))[:, self._at] * 1e-3 * self._sds
        up, down = (self._density((points[:, None] + s[..., None]).reshape(len(points), -1)) for s in (steps, -steps))
        return np.nan_to_num((up - down).reshape(len(self._at), -1) / (2e-3 * self._sds[:, None]))

    def _climbed(self) -> Array:
        """By resilient propagation (Riedmiller and Braun, 1993), which needs no scale, and takes all starts at once."""
        at, sds, points = self._at, self._sds[:, None], self._some[:, np.arange(_STARTS) % self._some.shape[1]]
        points[at] += sds * np.resize(_REACHES, _STARTS) * self._rng.standard_normal((len(at), _STARTS))
        if self._starts is not None:
            points = np.hstack([points, self._starts])
        points = points[:, np.isfinite(self._density(points)[0])]
        steps, before, ended = np.tile(sds, points.shape[1]), np.zeros_like(points[at]), [points[:, :0]]
        for _ in range(_MOST_STEPS):
            if not points.size:
                break
            signs = np.sign(self._slopes(points))
            steps *= np.select([signs * before > 0, (signs * before < 0) | (signs == 0)], [1.3, 0.5], 1)
            before = np.where(signs * before < 0, 0, signs)
            points[at] += before * steps
            is_home = (np.abs(points[at] - self._centre[:, None]) < sds).all(axis=0)
            goes_on = (steps > _SETTLED * sds).any(axis=0) & ~is_home
            ended.append(points[:, ~goes_on])
            points, steps, before = points[:, goes_on], steps[:, goes_on], before[:, goes_on]
        return np.hstack([*ended, points])

    def _onto(self, mode: Array, turn: Array | None = None) -> Map:
        def mapped(positions: Array) -> tuple[Array, float]:
            images, offsets = positions.copy(), positions[self._at] - self._centre[:, None]
            images[self._at] = mode[self._at, None] + (offsets if turn is None else turn @ offsets)
            return images, 0.0 if turn is None else float(np.linalg.slogdet(turn)[1])

        return mapped

    def _to_modes(self) -> Iterator[Map]:
        at, points = self._at, self._climbed()
        points = points[:, ((points < self._low) | (points > self._high))[at].any(axis=0)]
        points = points[:, np.argsort(-np.nan_to_num(self._density(points)[0], nan=-np.inf))] if points.size else points
        for _ in range(_MOST_MODES):
            if not points.size:
                return
            mode = points[:, 0]
            points = points[:, (np.abs(points[at] - mode[at, None]) > 3 * self._sds[:, None]).any(axis=0)]
            yield self._onto(mode)
            if len(at) <= _MOST_SHAPED:
                steps = np.eye(len(mode))[:, at] * (width := 0.01 * self._sds)
                bends = (self._slopes(mode[:, None] - steps) - self._slopes(mode[:, None] + steps)) / (2 * width)
                with suppress(np.linalg.LinAlgError):
                    theirs = np.linalg.cholesky(np.linalg.inv((bends + bends.T) / 2))
                    ours = np.linalg.cholesky(np.atleast_2d(np.cov(self._moves.positions[at])))
                    yield self._onto(mode, theirs @ np.linalg.inv(ours))

    def _symmetries(self) -> Iterator[Map]:
        size, blocks = len(self._some), [u.coordinates for u in self._moves.problem.unknowns if not u.discrete]
        pairs = (np.r_[pair] for pair in combinations(blocks[:8], 2))
        for block in (*blocks, *pairs, self._at):
            signs = np.where(np.isin(np.arange(size), block), -1.0, 1.0)[:, None]
            yield lambda positions, signs=signs: (positions * signs, 0.0)  # type: ignore[misc]
        alike = defaultdict[int, list[Array]](list)
        for block in blocks:
            alike[len(block)].append(block)
        for length, vectors in alike.items():
            for i, j in combinations(range(length if length <= _MOST_LABELS else 0), 2):
                order, places = np.arange(size), np.array(vectors)
                order[places[:, [i, j]]] = places[:, [j, i]]
                # The log odds of two weights change sign with their labels.
                for lone in [np.zeros(0), *alike.get(1, []) * (length == 2)]:
                    signs = np.where(np.isin(np.arange(size), lone), -1.0, 1.0)[:, None]
                    yield lambda positions, order=order, signs=signs: (positions[order] * signs, 0.0)  # type: ignore[misc]

    def _flows(self, mapped: Map, count: int) -> tuple[int, Array]:
        images, log_jacobian = mapped(self._some[:, :count])
        is_beyond = (images < self._low) | (images > self._high)
        if not is_beyond.any():
            return 0, np.zeros(1)
        accepted = np.exp(np.minimum(self._density(images)[0] + log_jacobian - self._heights[:count], 0))
        flows = is_beyond * np.nan_to_num(accepted)
        coordinate = int(flows.sum(axis=1).argmax())
        return coordinate, flows[coordinate]

    def _is_apart(self, mapped: Map, flows: Array) -> bool:
        """Whether most of the flow passes a point that is much lower than both of its ends."""
        points, images = self._some, mapped(self._some)[0]
        ends = np.minimum(self._heights, self._density(images)[0])
        lowest = np.min([self._density(points + way * (images - points))[0] for way in _WAYS], axis=0)
        return bool(flows[~(lowest > ends - _VALLEY_DEPTH)].sum() > flows.sum() / 2)

    def missed(self, ess: Array) -> Missed:
        """The most mass that any map shows. `ess` is by coordinate."""
        best = Missed(0, 0.0)
        for mapped in (*self._symmetries(), *(self._to_modes() if self.can_climb else ())):
            if self._flows(mapped, _PILOT)[1].mean() > max(best.mass / 2, 1e-4):
                coordinate, flows = self._flows(mapped, _MAPPED)
                # A flow is mass in proportion to the draws' own.
                flow = least_mass(flows, ess[coordinate])
                if flow / (1 + flow) > best.mass:
                    best = Missed(coordinate, flow / (1 + flow), self._is_apart(mapped, flows))
        return best
