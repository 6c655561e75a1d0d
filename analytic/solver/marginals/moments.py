"""A mean and variance with their errors, by the law of total expectation: E g = Σ wᵢ E[g | nodeᵢ].

A CDF that has converged says nothing of a moment, whose integrand may lie far out or be much narrower. So a moment has
errors of its own: its change between two passes, and the part of its own sum that lies at the end of the nodes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.tables import Table

# The rows of `Terms` and of their sums, for g = f − centre.
MASS, SIGNED, ABSOLUTE, SQUARE = range(4)
# The trapezoid rule over a normal score: its reach and step. Each serves the nodes for which the last fell short.
_NORMAL_RULES = ((7.0, 1 / 2), (14.0, 1 / 8), (38.0, 1 / 64), (38.0, 1 / 2048))
# All the nodes that keep a rule may leave this share of a sum in doubt.
_NORMAL_RULE_ERROR = 1e-6
# Numbers that are held at once, and that one rule may take.
_ROOM, _MOST_VALUES = 500_000, 100_000_000
# A table is integrated over so many slices of each of its intervals, and so many of equal mass.
_SLICES_PER_KNOT, _EVEN_SLICES = 64, 20_000
# Terms that fall by a ratio nearer 1, or that rise, are taken to go on for a thousand more.
_SLOWEST_RATIO = 0.999
_NEGLIGIBLE = 1e-9


class Terms(NamedTuple):
    """Conditional expectations by node."""

    # Of 1, g, |g| and g². That of |g| is only a scale for errors, and may be too large.
    values: Array
    # The parts of the last two that the rule over the conditional leaves in doubt.
    doubts: Array

    @classmethod
    def of_normals(cls, means: Array, sds: Array | float) -> "Terms":
        squares = means**2 + sds**2
        return cls(np.array([np.ones(means.size), means, np.sqrt(squares), squares]), np.zeros((2, means.size)))

    @classmethod
    def on_grid(cls, offsets: Array, weights: Array) -> "Terms":
        """From g and its weights (node, value). What lies beyond a grid is extrapolated from its last two terms."""
        offsets = np.where(weights == 0, 0, offsets)
        signed = weights * offsets
        parts = np.abs(signed), signed * offsets
        # A grid also ends where arithmetic gives out.
        rows, top = np.arange(len(weights))[:, None], weights.shape[1] - 1
        ends = np.column_stack([(weights > 0).argmax(axis=1), top - (weights[:, ::-1] > 0).argmax(axis=1)])
        inward = np.clip(ends + np.array([1, -1]), 0, top)
        doubts = [remainder(part[rows, inward], part[rows, ends]).sum(axis=1) for part in parts]
        return cls(np.array([np.ones(len(signed)), *(each.sum(axis=1) for each in (signed, *parts))]), np.array(doubts))

    def weighted(self, log_weights: Array) -> "Terms":
        weights = np.exp(log_weights)
        values, doubts = self.values * weights, self.doubts * weights
        # Where a negligible node's conditional could not be computed, it is left out as a failed node is.
        lost = (weights == 0) | (np.isnan(values[SQUARE]) & (weights < _NEGLIGIBLE))
        values[:, lost], doubts[:, lost] = 0, 0
        return Terms(values, doubts)


def remainder(inner: Array, outer: Array) -> Array:
    """The rest of the geometric series that has these two terms."""
    ratio = np.fmin(outer / inner, _SLOWEST_RATIO)
    return outer * ratio / (1 - ratio)


def normal_terms(steps: Sequence[Step], centre: float, means: Array, sds: Array, weights: Array) -> Terms:
    """For a function of a normal. A rule's error is its difference from every other point of itself."""
    values, doubts, open_ = np.zeros((4, means.size)), np.zeros((2, means.size)), np.arange(means.size)
    for number, (reach, step) in enumerate(_NORMAL_RULES):
        scores = np.arange(-reach, reach + step / 2, step)
        if not open_.size or (number and open_.size * scores.size > _MOST_VALUES):
            break
        rule = np.exp(-(scores**2) / 2) * step / np.sqrt(2 * np.pi)
        alternating = rule * (-1.0) ** np.arange(scores.size)
        for some in np.array_split(open_, open_.size * scores.size // _ROOM + 1):
            offsets = links.forward(steps, means[some, None] + sds[some, None] * scores) - centre
            # With the root of the weight inside it, a square overflows only if its term does.
            squares = np.square(offsets * np.sqrt(rule))
            values[:, some] = np.ones(some.size), offsets @ rule, np.abs(offsets) @ rule, squares.sum(axis=1)
            ends = np.abs(offsets[:, [0, -1]]).sum(axis=1) * rule[0], squares[:, 0] + squares[:, -1]
            changes = offsets @ alternating, squares @ np.sign(alternating)
            doubts[:, some] = np.abs(changes) + np.array(ends) / step
        shares = np.where(weights > 0, doubts * weights, 0)
        totals = np.nan_to_num(values[ABSOLUTE:] * weights, posinf=0).sum(axis=1, keepdims=True)
        shares = np.nan_to_num(shares / totals, posinf=0).max(axis=0)
        is_short = shares.sum() > _NORMAL_RULE_ERROR
        open_ = open_[is_short & (shares[open_] > _NORMAL_RULE_ERROR / means.size)]
    return Terms(values, doubts)


def table_sums(table: Table, steps: Sequence[Step], centre: float, error: float) -> tuple[Array, Array]:
    """The same sums from a CDF, by the midpoint rule. It resolves a function that is much narrower than the nodes.

    Also gives the parts of the last two that lie in tails of less probability than the CDF's `error`.
    """
    between = np.linspace(0, table.knots.size - 1, _SLICES_PER_KNOT * table.knots.size)
    even = np.interp(np.linspace(0, 1, _EVEN_SLICES), ndtr(table.scores), table.knots)
    knots = np.union1d(np.interp(between, np.arange(table.knots.size), table.knots), even)
    scores = table.score(table.values(knots))
    masses = np.where(scores[1:] < 0, np.diff(ndtr(scores)), -np.diff(ndtr(-scores)))
    offsets = links.forward(steps, table.values((knots[1:] + knots[:-1]) / 2)) - centre
    terms = masses * np.array([np.ones(masses.size), offsets, np.abs(offsets), offsets**2])
    return terms.sum(axis=1), terms[ABSOLUTE:] @ (ndtr(-np.abs(scores[1:] + scores[:-1]) / 2) < error)


class Estimate(NamedTuple):
    """Each error is a pair: the mean's as a share of E|f − centre|, and the sd's as a share of itself."""

    sums: Array
    # From the spacing of the nodes, from where they end, and from the rule over each conditional.
    change: Array
    truncation: Array
    conditional: Array

    @classmethod
    def of(cls, sums: Array, before: Array, truncation: Array, conditional: Array) -> "Estimate":
        """`truncation` and `conditional` are the doubtful parts of the sums of |g| and g²."""
        (shift, variance), (was_shift, was_variance) = central(sums), central(before)
        units = np.array([sums[ABSOLUTE] / sums[MASS], 2 * variance])
        errors = np.array([np.abs([shift - was_shift, variance - was_variance]), truncation, conditional]) / units
        return cls(sums, *np.where((errors >= 0) & np.isfinite(units), errors, np.inf))

    @property
    def errors(self) -> Array:
        return self.change + self.truncation + self.conditional


def central(sums: Array) -> tuple[float, float]:
    """The mean's distance from the centre, and the variance."""
    shift = sums[SIGNED] / sums[MASS]
    return shift, sums[SQUARE] / sums[MASS] - shift**2
