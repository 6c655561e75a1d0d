"""A mean and variance with their errors, by the law of total expectation: E g = Σ wᵢ E[g | nodeᵢ].

A CDF that has converged says nothing of a moment, whose integrand may lie far out or be much narrower. So a moment has
errors of its own: its change between two passes, and the part of its own sum that lies at the end of the nodes.

Moments are taken about a centre, so g = f − centre for the function f whose moments are wanted.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.tables import CdfTable

# The rows of `ConditionalMoments.values` and of their sums: the expectations of 1, g, |g| and g².
MASS, SIGNED, ABSOLUTE, SQUARE = range(4)

# A moment is given if its error is within so many tolerances. That error is mostly the coarser pass's, and so far more
# than the moment's own.
_TOLERANCES = 5
# For this purpose no tolerance is tighter than four digits.
TIGHTEST = 1e-4

# The trapezoid rule over a normal score: its reach and step. Each serves the nodes for which the last fell short.
_NORMAL_RULES = ((7.0, 1 / 2), (14.0, 1 / 8), (38.0, 1 / 64), (38.0, 1 / 2048))
# All the nodes that keep a rule may leave this share of a sum in doubt.
_NORMAL_RULE_ERROR = 1e-6
# Numbers that are held at once.
_ROOM = 500_000
# The most values that one rule may take, over all its nodes.
_MOST_VALUES = 100_000_000
# A table is integrated over so many slices of each of its intervals, and over so many more of equal mass.
_SLICES_PER_KNOT = 64
_EVEN_SLICES = 20_000
# Terms that fall by a ratio nearer 1, or that rise, are taken to go on for a thousand more.
_SLOWEST_RATIO = 0.999
# A node of less weight may be left out if its conditional moments could not be computed.
_NEGLIGIBLE = 1e-9


def allowed_error(tolerance: float) -> float:
    """Returns the relative error within which a moment is given."""
    return _TOLERANCES * max(tolerance, TIGHTEST)


def remainder(inner: Array, outer: Array) -> Array:
    """Returns the rest of the geometric series whose last two terms are these."""
    ratio = np.fmin(outer / inner, _SLOWEST_RATIO)
    return outer * ratio / (1 - ratio)


def powers_of(offsets: Array) -> Array:
    """Returns 1, g, |g| and g², as four rows."""
    return np.array([np.ones(offsets.size), offsets, np.abs(offsets), offsets**2])


class ConditionalMoments(NamedTuple):
    """Conditional expectations, by node."""

    # (4, node): those of 1, g, |g| and g². That of |g| is only a scale for errors, and may be too large.
    values: Array
    # (2, node): the parts of the last two that the rule over the conditional leaves in doubt.
    doubts: Array

    @classmethod
    def of_normals(cls, means: Array, sds: Array | float) -> "ConditionalMoments":
        """Where g is normal at each node."""
        squares = means**2 + sds**2
        return cls(np.array([np.ones(means.size), means, np.sqrt(squares), squares]), np.zeros((2, means.size)))

    @classmethod
    def on_grid(cls, offsets: Array, weights: Array) -> "ConditionalMoments":
        """From g and its weights (node, value). What lies beyond a grid is extrapolated from its last two terms."""
        offsets = np.where(weights == 0, 0, offsets)
        signed = weights * offsets
        absolute = np.abs(signed)
        squares = signed * offsets
        values = np.array([np.ones(len(signed)), signed.sum(axis=1), absolute.sum(axis=1), squares.sum(axis=1)])

        # A grid also ends where arithmetic gives out, so each node's ends are its outermost positive weights.
        last = weights.shape[1] - 1
        has_weight = weights > 0
        ends = np.column_stack([has_weight.argmax(axis=1), last - has_weight[:, ::-1].argmax(axis=1)])
        next_to_ends = np.clip(ends + np.array([1, -1]), 0, last)
        rows = np.arange(len(weights))[:, None]
        doubts = [remainder(terms[rows, next_to_ends], terms[rows, ends]).sum(axis=1) for terms in (absolute, squares)]
        return cls(values, np.array(doubts))

    def weighted(self, log_weights: Array) -> "ConditionalMoments":
        """Returns each node's terms in the sums over the nodes."""
        weights = np.exp(log_weights)
        values = self.values * weights
        doubts = self.doubts * weights
        # Where a negligible node's conditional could not be computed, it is left out as a failed node is.
        is_left_out = (weights == 0) | (np.isnan(values[SQUARE]) & (weights < _NEGLIGIBLE))
        values[:, is_left_out] = 0
        doubts[:, is_left_out] = 0
        return ConditionalMoments(values, doubts)


def transformed_normal_moments(
    steps: Sequence[Step], centre: float, means: Array, sds: Array, weights: Array
) -> ConditionalMoments:
    """Returns the conditional moments of a function of a normal, which has these means and sds at the nodes.

    Finer and longer rules are used in turn, at the nodes whose doubts matter under these `weights`.
    """
    moments = ConditionalMoments(np.zeros((4, means.size)), np.zeros((2, means.size)))
    pending = np.arange(means.size)
    for number, (reach, step) in enumerate(_NORMAL_RULES):
        scores = np.arange(-reach, reach + step / 2, step)
        count = pending.size * scores.size
        if not pending.size or (number > 0 and count > _MOST_VALUES):
            break
        for batch in np.array_split(pending, count // _ROOM + 1):
            offsets = links.forward(steps, means[batch, None] + sds[batch, None] * scores) - centre
            moments.values[:, batch], moments.doubts[:, batch] = _normal_rule(offsets, scores, step)

        doubtful_shares = _doubtful_shares(moments, weights)
        if not doubtful_shares.sum() > _NORMAL_RULE_ERROR:
            break
        pending = pending[doubtful_shares[pending] > _NORMAL_RULE_ERROR / means.size]
    return moments


def _normal_rule(offsets: Array, scores: Array, step: float) -> ConditionalMoments:
    """Integrates g (node, score) over a normal by the trapezoid rule.

    The rule's error is its difference from the rule on every other point, and its terms at the two ends.
    """
    rule = np.exp(-(scores**2) / 2) * step / np.sqrt(2 * np.pi)
    # With the root of the weight inside it, a square overflows only if its term does.
    squares = np.square(offsets * np.sqrt(rule))
    values = np.array([np.ones(len(offsets)), offsets @ rule, np.abs(offsets) @ rule, squares.sum(axis=1)])

    alternating = rule * (-1.0) ** np.arange(scores.size)
    changes = np.array([offsets @ alternating, squares @ np.sign(alternating)])
    end_terms = np.array([np.abs(offsets[:, [0, -1]]).sum(axis=1) * rule[0], squares[:, 0] + squares[:, -1]])
    return ConditionalMoments(values, np.abs(changes) + end_terms / step)


def _doubtful_shares(moments: ConditionalMoments, weights: Array) -> Array:
    """Returns the share of the sum of |g| or of g², whichever is greater, that each node leaves in doubt."""
    doubts = np.where(weights > 0, moments.doubts * weights, 0)
    totals = np.nan_to_num(moments.values[ABSOLUTE:] * weights, posinf=0).sum(axis=1, keepdims=True)
    return np.nan_to_num(doubts / totals, posinf=0).max(axis=0)


def table_sums(table: CdfTable, steps: Sequence[Step], centre: float, error: float) -> tuple[Array, Array]:
    """Returns the four sums from a CDF, by the midpoint rule. That resolves a function much narrower than the nodes.

    Also returns the parts of the last two that lie in tails of less probability than the CDF's `error`.
    """
    knot_count = table.knots.size
    between_knots = np.linspace(0, knot_count - 1, _SLICES_PER_KNOT * knot_count)
    edges_by_knot = np.interp(between_knots, np.arange(knot_count), table.knots)
    edges_by_mass = np.interp(np.linspace(0, 1, _EVEN_SLICES), ndtr(table.scores), table.knots)
    edges = np.union1d(edges_by_knot, edges_by_mass)

    scores = table.score(table.values(edges))
    # Each mass is a difference within the nearer tail, which is the more precise.
    masses = np.where(scores[1:] < 0, np.diff(ndtr(scores)), -np.diff(ndtr(-scores)))
    offsets = links.forward(steps, table.values((edges[1:] + edges[:-1]) / 2)) - centre
    terms = masses * powers_of(offsets)
    is_far_out = ndtr(-np.abs(scores[1:] + scores[:-1]) / 2) < error
    return terms.sum(axis=1), terms[ABSOLUTE:] @ is_far_out


def shift_and_variance(sums: Array) -> tuple[float, float]:
    """Returns the mean's distance from the centre, and the variance."""
    shift = sums[SIGNED] / sums[MASS]
    return shift, sums[SQUARE] / sums[MASS] - shift**2


class MomentEstimate(NamedTuple):
    """The four sums, and three kinds of error in them.

    Each error is a pair: the mean's as a share of E|g|, and the sd's as a share of itself.
    """

    sums: Array
    # From the spacing of the nodes.
    change: Array
    # From where the nodes end.
    truncation: Array
    # From the rule over each conditional.
    conditional: Array

    @classmethod
    def of(cls, sums: Array, previous_sums: Array, truncation: Array, conditional: Array) -> "MomentEstimate":
        """Here `truncation` and `conditional` are the doubtful parts of the sums of |g| and g², not yet as shares."""
        shift, variance = shift_and_variance(sums)
        previous_shift, previous_variance = shift_and_variance(previous_sums)
        change = np.abs([shift - previous_shift, variance - previous_variance])
        units = np.array([sums[ABSOLUTE] / sums[MASS], 2 * variance])
        errors = np.array([change, truncation, conditional]) / units
        # An error that is NaN, or whose unit is not a positive number, counts as infinite.
        errors = np.where((errors >= 0) & np.isfinite(units), errors, np.inf)
        return cls(sums, *errors)

    @property
    def errors(self) -> Array:
        """The whole errors of the mean and of the sd."""
        return self.change + self.truncation + self.conditional
