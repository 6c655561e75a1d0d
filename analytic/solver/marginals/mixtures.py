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
from conjcheck.analytic.solver.marginals.moments import ConditionalMoments, transformed_normal_moments
from conjcheck.analytic.solver.marginals.tables import Extent, Tails, tabulate
from conjcheck.analytic.solver.nodes.base import Nodes
from conjcheck.analytic.solver.nodes.directions import Directions
from conjcheck.analytic.solver.nodes.lines import Lines, Segments, end_to_end, quantiles

# A Gauss-Hermite rule over a conditional, for its quantiles along a line.
_HERMITE_SCORES, _HERMITE_WEIGHTS = hermegauss(6)
_HERMITE_SHARES = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
# Normal scores that double outward, as far as any exponential's moment could lie.
_FAR_SCORES = np.r_[-(2.0 ** np.arange(24))[::-1], 0, 2.0 ** np.arange(24)]
# A conditional ends where its joint log weight is this low, below the rounding of 1.
_DEEPEST = 38.0
# The share of the tolerance for the ripple of a plain sum.
_RIPPLE_SHARE = 1 / 4
# Light nodes of a normal mixture are pooled up to this share of the least probability that is known.
_POOLED_SHARE_OF_FLOOR = 1 / 20
# Normal CDFs that are held at once.
_ROOM = 200_000

# A `Folded` gives this share of the tolerance to the table of its argument.
_INNER_TABLE_SHARE = 1 / 20
# It cuts its argument into so many slices for each tolerance of mass, and at most so many in all.
_SLICES = 6
_MOST_SLICES = 2e6

# A `Gridded` with more nodes than this pools the light ones, up to this share of the tolerance.
_MOST_UNPOOLED = 1_500
_POOLED_SHARE = 1 / 500
# A value that cannot be computed is left out of a conditional's moments if its weight is less than this.
_LEAST_WEIGHT = 1e-9


def _staircase(values: Array, weights: Array) -> Tails:
    """Returns the tails of point masses."""
    order = np.argsort(values)
    values = values[order]
    weights = weights[order]
    below = np.r_[0, np.cumsum(weights)]
    above = np.r_[np.cumsum(weights[::-1])[::-1], 0]
    tails = np.stack([below, above])
    return lambda at: tails[:, np.searchsorted(values, at, side="right")]


def _segments_along_lines(
    directions: Directions, values: Array, direction: Array, is_wanted: Array, share: float = 1.0
) -> list[Segments]:
    """Spreads `share` of each wanted node's mass along the line through it, in its own `direction`."""
    segments = []
    for k in np.flatnonzero(np.bincount(direction[is_wanted])):
        order, lines = directions.lines(int(k))
        # In `order`, −1 marks a gap in a line, and so picks this NaN.
        ordered_values = np.append(values, np.nan)[order]
        segments.append(lines.segments(ordered_values, (is_wanted & (direction == k))[order], share))
    return segments


def _joined_tails(parts: list[Segments]) -> Tails:
    fields = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    return Segments(*fields).tails


class DiscreteMixture(NamedTuple):
    """A discrete scalar's values and their conditional log weights (node, value)."""

    nodes: Nodes
    values: Array
    log_weights: Array


class ContinuousMixture(ABC):
    """A continuous scalar's conditionals, whose means and sds are given by node. A subclass knows their shape."""

    def __init__(self, nodes: Nodes, means: Array, sds: Array, tolerance: float) -> None:
        self.nodes = nodes
        self._tolerance = tolerance
        self._is_known = np.isfinite(means) & np.isfinite(sds)
        self._means = np.where(self._is_known, means, np.nan)
        self._sds = np.where(self._is_known, sds, np.nan)
        # The probability of the nodes at which this scalar could not be computed.
        self.lost = float(nodes.weights[~self._is_known].sum())

    @abstractmethod
    def _plain_sum(self, is_included: Array) -> Tails:
        """Returns the tails of the plain mixture over the marked nodes."""

    @abstractmethod
    def _quantiles(self, chosen: Array, scores: Array) -> Array:
        """Returns the chosen nodes' conditional quantiles at some normal scores: (node, score)."""

    @abstractmethod
    def conditional_moments(self, steps: Sequence[Step], centre: float) -> ConditionalMoments:
        """Returns the conditional moments of a function of this scalar, about a centre."""

    @abstractmethod
    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        """Returns values and their conditional log weights (node, value), enough to tell the size of those moments."""

    def tails(self, at: Array) -> Array:
        """Returns the probabilities below and above each of some increasing values: (2, value)."""
        return np.sum([part(at) for part in self._parts], axis=0)

    @cached_property
    def extent(self) -> Extent:
        typical = self.nodes.typical[self._is_known[self.nodes.typical]]
        if not typical.size:
            return Extent(np.nan, np.nan, np.nan, np.nan)
        means = np.sort(self._means[typical])
        lower, median, upper = means[(np.array([0.16, 0.5, 0.84]) * typical.size).astype(int)]
        median_sd = np.sort(self._sds[typical])[typical.size // 2]
        scale = np.hypot((upper - lower) / 2, median_sd)
        if scale == 0:
            scale = np.ptp(means)
        lows, highs = self._ends(self._is_significant)
        return Extent(float(median), float(scale), lows.min(), highs.max())

    def _ends(self, is_included: Array) -> tuple[Array, Array]:
        """Returns values among which are the least that the marked nodes reach, and the same for the greatest."""
        scores = np.sqrt(2 * np.maximum(self.nodes.log_weights[is_included] + _DEEPEST, 0))
        reach = scores * self._sds[is_included]
        return self._means[is_included] - reach, self._means[is_included] + reach

    @cached_property
    def _is_significant(self) -> Array:
        """Marks the nodes that are heavy enough to matter to the least probability that is known."""
        return self._is_known & (self.nodes.weights > self.nodes.floor * 1e-2 / self.nodes.size**0.5)

    @cached_property
    def _parts(self) -> list[Tails]:
        """The tails of the parts of the mixture, which add up to its own.

        Where a conditional is narrower than its move from node to node, each of its quantiles follows a line. The other
        nodes make a plain sum.
        """
        directions = self.nodes.directions
        if not directions:
            return [self._plain_sum(self._is_significant)]
        direction, move = directions.steepest(self._means)
        is_narrow = self._narrow_nodes(directions, direction, move)
        if not is_narrow.any():
            return [self._plain_sum(self._is_significant)]

        values = np.full((self.nodes.size, _HERMITE_SCORES.size), np.nan)
        values[is_narrow & self._is_known] = self._quantiles(is_narrow & self._is_known, _HERMITE_SCORES)
        segments = []
        for quantile, share in zip(values.T, _HERMITE_SHARES, strict=True):
            segments += _segments_along_lines(directions, quantile, direction, is_narrow, share)
        parts = [_joined_tails(segments)]
        is_wide = self._is_significant & ~is_narrow
        if is_wide.any():
            parts.append(self._plain_sum(is_wide))
        return parts

    def _narrow_nodes(self, directions: Directions, direction: Array, move: Array) -> Array:
        """Marks the nodes on whose lines a plain sum would ripple.

        By node, `direction` is that in which the conditional mean changes fastest, and `move` is its change in a step.
        """
        nodes = self.nodes
        is_narrow = np.zeros(nodes.size, dtype=bool)
        # By Poisson summation, this is the ripple in a sum of evenly spaced normals.
        ripple = np.nan_to_num(nodes.weights * np.exp(-2 * (np.pi * self._sds / move) ** 2))
        if ripple.sum() < self._tolerance * _RIPPLE_SHARE:
            return is_narrow
        for k in np.flatnonzero(np.bincount(direction)):
            order, lines = directions.lines(int(k))
            members = order[order >= 0]
            line = lines.line[order >= 0]
            is_narrow_line = self._narrow_lines(members, line, ripple[members])
            is_narrow[members] |= is_narrow_line[line] & (direction[members] == k)
        return is_narrow

    def _narrow_lines(self, members: Array, line: Array, ripple: Array) -> Array:
        """Marks the lines that ripple, and on which the conditionals are narrow beside the spread of their means."""

        def by_line(terms: Array) -> Array:
            return np.bincount(line, np.nan_to_num(terms))

        weights = self.nodes.weights[members]
        offsets = self._means[members] - self.extent.centre
        masses = by_line(weights)
        variance_within = by_line(weights * self._sds[members] ** 2)
        variance_between = by_line(weights * offsets**2) - by_line(weights * offsets) ** 2 / masses
        ripples = by_line(ripple) > self._tolerance * _RIPPLE_SHARE * np.maximum(masses, 1e-3)
        return (variance_within < 0.5 * variance_between) & ripples


class Normals(ContinuousMixture):
    """A scalar that is normal at each node."""

    def _plain_sum(self, is_included: Array) -> Tails:
        weights = self.nodes.thinned(self.nodes.floor * _POOLED_SHARE_OF_FLOOR)
        is_included = is_included & (weights > 0)
        weights = weights[is_included]
        means = self._means[is_included]
        inverse_sds = 1 / np.maximum(self._sds[is_included], 1e-300)
        centre = self.extent.centre
        total = weights.sum()
        batch_size = max(_ROOM // max(weights.size, 1), 1)

        def tails(at: Array) -> Array:
            # Only the nearer tail is summed; the other is large enough to be a difference.
            signs = np.where(at < centre, 1.0, -1.0)
            sums = []
            for start in range(0, at.size, batch_size):
                batch = slice(start, start + batch_size)
                sums.append(ndtr((at[batch, None] - means) * inverse_sds * signs[batch, None]) @ weights)
            nearer = np.concatenate(sums)
            return np.where(at < centre, [nearer, total - nearer], [total - nearer, nearer])

        return tails

    def _quantiles(self, chosen: Array, scores: Array) -> Array:
        return self._means[chosen, None] + self._sds[chosen, None] * scores

    def conditional_moments(self, steps: Sequence[Step], centre: float) -> ConditionalMoments:
        if not links.is_affine(steps):
            return transformed_normal_moments(steps, centre, self._means, self._sds, self.nodes.weights)
        slope = np.prod([factor for _, _, factor in steps])
        return ConditionalMoments.of_normals(links.forward(steps, self._means) - centre, slope * self._sds)

    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        scores = np.array([-1.0, 1.0]) if links.is_affine(steps) else _FAR_SCORES
        return self._quantiles(np.arange(self.nodes.size), scores), -(scores[None] ** 2) / 2


class Points(Normals):
    """A function of the nodes alone, so that each conditional is a point."""

    def __init__(self, nodes: Nodes, values: Array, tolerance: float) -> None:
        super().__init__(nodes, values, np.zeros(nodes.size), tolerance)
        # A value that has rounded to its bound is infinite here, and still counts toward a moment.
        self._values = values

    @cached_property
    def _parts(self) -> list[Tails]:
        directions = self.nodes.directions
        if not directions:
            return [_staircase(self._means[self._is_known], self.nodes.weights[self._is_known])]
        direction, _ = directions.steepest(self._means)
        return [_joined_tails(_segments_along_lines(directions, self._means, direction, self._is_known))]

    def conditional_moments(self, steps: Sequence[Step], centre: float) -> ConditionalMoments:
        return ConditionalMoments.of_normals(links.forward(steps, self._values) - centre, 0.0)

    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        return self._values[:, None], np.zeros((1, 1))


class Folded(Points):
    """Any function of one coordinate, from the CDF of that `argument` cut into very thin slices.

    Working out its tails adds the error of the slicing to `lost`.
    """

    def __init__(self, argument: Points, function: Callable[[Array], Array], values: Array, tolerance: float) -> None:
        super().__init__(argument.nodes, values, tolerance)
        self._argument = argument
        self._function = function

    @cached_property
    def _parts(self) -> list[Tails]:
        argument = self._argument
        tabulated = tabulate(argument.tails, argument.extent, self.nodes.floor, self._tolerance * _INNER_TABLE_SHARE)
        if tabulated is None:
            return super()._parts
        table, table_error = tabulated

        # Slices of equal mass, and others that are even in normal score, for the tails.
        count = int(min(_SLICES / self._tolerance, _MOST_SLICES))
        scores = np.union1d(np.linspace(-7, 7, 2_000), ndtri(np.arange(1, count) / count))
        edges = np.unique(table.values(np.interp(scores, table.scores, table.knots)))
        values = self._function(edges)
        masses = np.diff(ndtr(table.score(edges)))
        self.lost += 2 * table_error + masses.max()

        # Each slice's mass is spread evenly between the function's values at its edges.
        lows, highs = np.sort([values[:-1], values[1:]], axis=0)
        is_known = np.isfinite(lows) & np.isfinite(highs)
        self.lost += masses[~is_known].sum()
        even = np.ones(is_known.sum())
        return [Segments(masses[is_known], lows[is_known], highs[is_known], even, even).tails]


class Gridded(ContinuousMixture):
    """A function of the nodes and of one independent scalar, on that scalar's grid (node, value)."""

    def __init__(self, nodes: Nodes, values: Array, log_weights: Array, tolerance: float) -> None:
        self._values = values
        self._log_weights = log_weights
        weights = np.exp(log_weights)
        counted = np.where(np.isfinite(values) | (weights > _LEAST_WEIGHT), values, 0)
        means = (weights * counted).sum(axis=1)
        sds = np.sqrt((weights * (counted - means[:, None]) ** 2).sum(axis=1))
        super().__init__(nodes, means, sds, tolerance)

    def _ends(self, is_included: Array) -> tuple[Array, Array]:
        values = self._values[is_included]
        joint_log_weights = self._log_weights[is_included] + self.nodes.log_weights[is_included, None]
        values = values[np.isfinite(values) & (joint_log_weights > -_DEEPEST)]
        return values, values

    def _plain_sum(self, is_included: Array) -> Tails:
        weights = self.nodes.weights
        if self.nodes.size > _MOST_UNPOOLED:
            # Each node costs a whole grid, so the light ones are pooled. The error shows between passes.
            weights = self.nodes.thinned(self._tolerance * _POOLED_SHARE)
        is_included = is_included & (weights > 0)
        if not is_included.any():
            return lambda at: np.zeros((2, at.size))

        # Each node's grid is a line. Where they are few, their spacing is halved once more.
        values = self._values[is_included]
        log_weights = self._log_weights[is_included] + np.log(weights[is_included, None])
        halvings = 1 if is_included.sum() > 50 else 2
        lines = Lines(end_to_end(np.where(np.isfinite(values), log_weights, np.nan)), halvings)
        return lines.segments(end_to_end(values)).tails

    def _quantiles(self, chosen: Array, scores: Array) -> Array:
        return quantiles(self._log_weights[chosen], self._values[chosen], scores[None])

    def conditional_moments(self, steps: Sequence[Step], centre: float) -> ConditionalMoments:
        return ConditionalMoments.on_grid(links.forward(steps, self._values) - centre, np.exp(self._log_weights))

    def far_outcomes(self, steps: Sequence[Step]) -> tuple[Array, Array]:
        return self._values, self._log_weights


type ScalarMixture = ContinuousMixture | DiscreteMixture
