"""The distribution of one scalar as a mixture of its conditionals over the nodes: F(x) = Σ wᵢ F(x | nodeᵢ).

This is Rao-Blackwellisation (Gelfand and Smith, 1990). Where the conditionals are too narrow to overlap, the sum would
ripple, so it is integrated along lines of nodes instead.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.moments import Terms, normal_terms
from conjcheck.analytic.solver.marginals.tables import Extent, tabulate
from conjcheck.analytic.solver.nodes.base import Nodes
from conjcheck.analytic.solver.nodes.directions import Directions
from conjcheck.analytic.solver.nodes.lines import Lines, Segments, end_to_end, quantiles

type Tails = Callable[[Array], Array]


def _hermite(order: int) -> tuple[Array, Array]:
    scores, weights = hermegauss(order)
    return scores, weights / weights.sum()


# A Gauss-Hermite rule over a conditional, for its quantiles along a line.
_COARSE_RULE = _hermite(6)
# Normal scores that double outward, as far as any exponential's moment could lie.
_FAR_SCORES = np.r_[-(2.0 ** np.arange(24))[::-1], 0, 2.0 ** np.arange(24)]
# A conditional ends where its joint log weight is this low, below the rounding of 1.
_DEEPEST = 38.0
# Shares of the tolerance: for the ripple of a plain sum, for the table inside a `Folded`, and for a pooled node.
_RIPPLE_SHARE, _INNER_TABLE_SHARE, _POOLED_SHARE = 1 / 4, 1 / 20, 1 / 500
# Light nodes of a normal mixture are pooled up to this share of the least probability that is known.
_POOLED_SHARE_OF_FLOOR = 1 / 20
# A `Folded` cuts its argument into so many slices for each tolerance of mass.
_SLICES = 6
# A value that cannot be computed is left out of a conditional's moments if its weight is less.
_LEAST_WEIGHT = 1e-9


def _staircase(values: Array, weights: Array) -> Tails:
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    sums = np.stack([np.r_[0, np.cumsum(weights)], np.r_[np.cumsum(weights[::-1])[::-1], 0]])
    return lambda at: sums[:, np.searchsorted(values, at, side="right")]


def _along_lines(
    directions: Directions, values: Array, axis: Array, wanted: Array, share: float = 1.0
) -> list[Segments]:
    found = []
    for k in np.flatnonzero(np.bincount(axis[wanted])):
        order, lines = directions.lines(int(k))
        found.append(lines.segments(np.append(values, np.nan)[order], (wanted & (axis == k))[order], share))
    return found


def _joined(parts: list[Segments]) -> Tails:
    return Segments(*map(np.concatenate, zip(*parts, strict=True))).tails


class Atoms(NamedTuple):
    """A discrete scalar's values and their conditional log weights (node, value)."""

    nodes: Nodes
    values: Array
    log_weights: Array


class Mixture(ABC):
    """`centres` and `spreads` are the conditional means and sds, by node."""

    def __init__(self, nodes: Nodes, centres: Array, spreads: Array, tolerance: float) -> None:
        self.nodes, self._tolerance = nodes, tolerance
        self._known = np.isfinite(centres) & np.isfinite(spreads)
        # The probability of the nodes at which this scalar could not be computed.
        self.lost = float(nodes.weights[~self._known].sum())
        self._centres, self._spreads = np.where(self._known, centres, np.nan), np.where(self._known, spreads, np.nan)

    @abstractmethod
    def _direct(self, which: Array) -> Tails:
        """The plain mixture over some nodes."""

    @abstractmethod
    def _quantiles(self, which: Array, scores: Array) -> Array:
        """(node, score)."""

    @abstractmethod
    def terms(self, steps: Sequence[Step], centre: float) -> Terms:
        """The conditional moments of a function of this scalar, about a centre."""

    @abstractmethod
    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        """Values and their conditional log weights (node, value), enough to tell the size of those moments."""

    def _ends(self, felt: Array) -> tuple[Array, Array]:
        depth = np.sqrt(2 * np.maximum(self.nodes.log_weights[felt] + _DEEPEST, 0)) * self._spreads[felt]
        return self._centres[felt] - depth, self._centres[felt] + depth

    @cached_property
    def _felt(self) -> Array:
        return self._known & (self.nodes.weights > self.nodes.floor * 1e-2 / self.nodes.size**0.5)

    @cached_property
    def extent(self) -> Extent:
        typical = self.nodes.typical[self._known[self.nodes.typical]]
        if not typical.size:
            return Extent(np.nan, np.nan, np.nan, np.nan)
        centres, spreads = np.sort(self._centres[typical]), np.sort(self._spreads[typical])
        lower, middle, upper = centres[(np.array([0.16, 0.5, 0.84]) * typical.size).astype(int)]
        low, high = self._ends(self._felt)
        scale = np.hypot((upper - lower) / 2, spreads[typical.size // 2]) or np.ptp(centres)
        return Extent(float(middle), float(scale), low.min(), high.max())

    @cached_property
    def _parts(self) -> list[Tails]:
        """Where a conditional is narrower than its move from node to node, each of its quantiles follows a line."""
        nodes = self.nodes
        if not (directions := nodes.directions):
            return [self._direct(self._felt)]
        axis, change = directions.steepest(self._centres)
        # By Poisson summation, this is the ripple in a sum of evenly spaced normals.
        ripple = np.nan_to_num(nodes.weights * np.exp(-2 * (np.pi * self._spreads / change) ** 2))
        if ripple.sum() < self._tolerance * _RIPPLE_SHARE:
            return [self._direct(self._felt)]
        narrow = np.zeros(nodes.size, dtype=bool)
        for k in np.flatnonzero(np.bincount(axis)):
            order, lines = directions.lines(int(k))
            members, line = order[order >= 0], lines.line[order >= 0]
            weights, offsets = nodes.weights[members], self._centres[members] - self.extent.centre
            total, first, second, own, rippled = (
                np.bincount(line, np.nan_to_num(each))
                for each in (
                    weights,
                    weights * offsets,
                    weights * offsets**2,
                    weights * self._spreads[members] ** 2,
                    ripple[members],
                )
            )
            chosen = (own < 0.5 * (second - first**2 / total)) & (
                rippled > self._tolerance * _RIPPLE_SHARE * np.maximum(total, 1e-3)
            )
            narrow[members] |= chosen[line] & (axis[members] == k)
        if not narrow.any():
            return [self._direct(self._felt)]
        values = np.full((nodes.size, _COARSE_RULE[0].size), np.nan)
        values[narrow & self._known] = self._quantiles(narrow & self._known, _COARSE_RULE[0])
        pairs = zip(values.T, _COARSE_RULE[1], strict=True)
        segments = [each for column, share in pairs for each in _along_lines(directions, column, axis, narrow, share)]
        return [_joined(segments), *([self._direct(rest)] if (rest := self._felt & ~narrow).any() else [])]

    def tails(self, at: Array) -> Array:
        """The probabilities below and above each of some increasing values."""
        return np.sum([part(at) for part in self._parts], axis=0)


class Normals(Mixture):
    def _direct(self, which: Array) -> Tails:
        weights = self.nodes.thinned(self.nodes.floor * _POOLED_SHARE_OF_FLOOR)
        which = which & (weights > 0)
        weights, centres = weights[which], self._centres[which]
        inverse, middle = 1 / np.maximum(self._spreads[which], 1e-300), self.extent.centre
        total, step = weights.sum(), max(200_000 // max(weights.size, 1), 1)

        def tails(at: Array) -> Array:
            # Only the nearer tail is summed; the other is large enough to be a difference.
            side = np.where(at < middle, 1.0, -1.0)[:, None]
            chunks = [slice(k, k + step) for k in range(0, at.size, step)]
            near = np.concatenate(
                [ndtr((at[some, None] - centres) * inverse * side[some]) @ weights for some in chunks]
            )
            return np.where(at < middle, [near, total - near], [total - near, near])

        return tails

    def _quantiles(self, which: Array, scores: Array) -> Array:
        return self._centres[which, None] + self._spreads[which, None] * scores

    def terms(self, steps: Sequence[Step], centre: float) -> Terms:
        if not links.is_affine(steps):
            return normal_terms(steps, centre, self._centres, self._spreads, self.nodes.weights)
        slope = np.prod([b for _, _, b in steps])
        return Terms.of_normals(links.forward(steps, self._centres) - centre, slope * self._spreads)

    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        scores = np.array([-1.0, 1.0]) if links.is_affine(steps) else _FAR_SCORES
        return self._quantiles(np.arange(self.nodes.size), scores), -(scores[None] ** 2) / 2


class Points(Normals):
    """A function of the nodes alone."""

    def __init__(self, nodes: Nodes, values: Array, tolerance: float) -> None:
        super().__init__(nodes, values, np.zeros(nodes.size), tolerance)
        # A value that has rounded to its bound is infinite here, and still counts toward a moment.
        self._values = values

    @cached_property
    def _parts(self) -> list[Tails]:
        nodes, values = self.nodes, self._centres
        if not (directions := nodes.directions):
            return [_staircase(values[self._known], nodes.weights[self._known])]
        return [_joined(_along_lines(directions, values, directions.steepest(values)[0], self._known))]

    def terms(self, steps: Sequence[Step], centre: float) -> Terms:
        return Terms.of_normals(links.forward(steps, self._values) - centre, 0.0)

    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        return self._values[:, None], np.zeros((1, 1))


class Folded(Points):
    """Any function of one coordinate, from that coordinate's own CDF cut into very thin slices."""

    def __init__(self, inner: Points, outer: Callable[[Array], Array], values: Array, tolerance: float) -> None:
        super().__init__(inner.nodes, values, tolerance)
        self._inner, self._outer = inner, outer

    @cached_property
    def _parts(self) -> list[Tails]:
        made = tabulate(self._inner.tails, self._inner.extent, self.nodes.floor, self._tolerance * _INNER_TABLE_SHARE)
        if made is None:
            return super()._parts
        table, count = made[0], int(min(_SLICES / self._tolerance, 2e6))
        scores = np.union1d(np.linspace(-7, 7, 2_000), ndtri(np.arange(1, count) / count))
        at = np.unique(table.values(np.interp(scores, table.scores, table.knots)))
        values, mass = self._outer(at), np.diff(ndtr(table.score(at)))
        self.lost += 2 * made[1] + mass.max()
        ends, even = np.sort([values[:-1], values[1:]], axis=0), np.ones(mass.size)
        known = np.isfinite(ends).all(axis=0)
        self.lost += mass[~known].sum()
        return [Segments(*(each[known] for each in (mass, *ends, even, even))).tails]


class Gridded(Mixture):
    """A function of the nodes and of one independent scalar, on that scalar's grid (node, value)."""

    def __init__(self, nodes: Nodes, values: Array, log_weights: Array, tolerance: float) -> None:
        self._values, self._log_weights = values, log_weights
        weights = np.exp(log_weights)
        felt = np.where(np.isfinite(values) | (weights > _LEAST_WEIGHT), values, 0)
        centres = (weights * felt).sum(axis=1)
        super().__init__(nodes, centres, np.sqrt((weights * (felt - centres[:, None]) ** 2).sum(axis=1)), tolerance)

    def _ends(self, felt: Array) -> tuple[Array, Array]:
        values = self._values[felt]
        values = values[
            np.isfinite(values) & (self._log_weights[felt] + self.nodes.log_weights[felt, None] > -_DEEPEST)
        ]
        return values, values

    def _direct(self, which: Array) -> Tails:
        # Each node costs a whole grid, so of many nodes the light ones are pooled. The error shows between passes.
        nodes = self.nodes
        weights = nodes.thinned(self._tolerance * _POOLED_SHARE) if nodes.size > 1_500 else nodes.weights
        which = which & (weights > 0)
        if not which.any():
            return lambda at: np.zeros((2, at.size))
        log_weights = self._log_weights[which] + np.log(weights[which, None])
        lines = Lines(
            end_to_end(np.where(np.isfinite(self._values[which]), log_weights, np.nan)), 1 if which.sum() > 50 else 2
        )
        return lines.segments(end_to_end(self._values[which])).tails

    def _quantiles(self, which: Array, scores: Array) -> Array:
        return quantiles(self._log_weights[which], self._values[which], scores[None])

    def terms(self, steps: Sequence[Step], centre: float) -> Terms:
        return Terms.on_grid(links.forward(steps, self._values) - centre, np.exp(self._log_weights))

    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        return self._values, self._log_weights
