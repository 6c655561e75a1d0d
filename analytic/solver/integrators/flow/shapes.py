"""Monotone maps from a normal score z to a value y of any skew, tails or humps, one for each of many axes.

Each is a quadratic spline (Müller, McWilliams, Rousselle, Gross and Novák, 2019, "Neural importance sampling"): its
slope is linear between fixed knots. Beyond them the slope keeps growing, so that every tail is exponential.

Scores and values are (axis, draw).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array

_SPACING = 0.5
KNOTS = _SPACING * np.arange(-6, 7)
# Over each unit of score beyond the knots, a slope grows by at least this share of its last value.
_LEAST_GROWTH = 0.3
# And by at most this share.
_MOST_GROWTH = 1.0
# The score at which each piece has its origin. The first lies to the left of its own, and the others to the right.
_ORIGINS = np.r_[KNOTS[0], KNOTS]
# A midpoint rule for the mean of a function of a normal score.
_SCORES = np.arange(-4.375, 4.5, 0.25)
_WEIGHTS = softmax(-(_SCORES**2) / 2)


class Shaped(NamedTuple):
    """The values at some scores, and their first two derivatives."""

    values: Array
    slopes: Array
    bends: Array


@dataclass(frozen=True)
class Shapes:
    # (axis, knot): each is positive.
    slopes: Array
    # (axis, 1): the value at the first knot.
    first_values: Array

    @classmethod
    def normal(cls, axes: int) -> "Shapes":
        return cls(np.ones((axes, KNOTS.size)), np.full((axes, 1), KNOTS[0]))

    @classmethod
    def standardised(cls, slopes: Array) -> "Shapes":
        """Returns the shapes with slopes in these proportions whose values have a mean of 0 and a variance of 1."""
        values = cls(slopes, np.zeros((len(slopes), 1))).at(_SCORES[None]).values
        means = values @ _WEIGHTS[:, None]
        sds = np.sqrt(np.square(values - means) @ _WEIGHTS[:, None])
        return cls(slopes / sds, -means / sds)

    @classmethod
    def with_medians(cls, slopes: Array, medians: Array) -> "Shapes":
        return cls(slopes, medians - cls(slopes, np.zeros(medians.shape)).at(np.zeros((1, 1))).values)

    @cached_property
    def _pieces(self) -> Shaped:
        """Each piece's parabola at its origin: (axis, piece)."""
        bends = np.diff(self.slopes) / _SPACING
        ends = self.slopes[:, [0, -1]]
        growths = np.clip(bends[:, [0, -1]] * [-1, 1], _LEAST_GROWTH * ends, _MOST_GROWTH * ends)
        rises = _SPACING * (self.slopes[:, 1:] + self.slopes[:, :-1]) / 2
        first = self.first_values
        return Shaped(
            values=np.hstack([first, first, first + np.cumsum(rises, axis=1)]),
            slopes=np.hstack([self.slopes[:, :1], self.slopes]),
            bends=np.hstack([-growths[:, :1], bends, growths[:, 1:]]),
        )

    def _parabolas(self, pieces: Array) -> Shaped:
        """Returns the parabolas of these pieces (axis or 1, draw)."""
        cells = pieces + _ORIGINS.size * np.arange(len(self.slopes))[:, None]
        return Shaped(*(table.take(cells) for table in self._pieces))

    def at(self, scores: Array) -> Shaped:
        places = np.fmin(np.fmax(scores / _SPACING + (1 - KNOTS[0] / _SPACING), 0), KNOTS.size)
        pieces = places.astype(np.intp)
        offsets = scores - _ORIGINS.take(pieces)
        at_origins = self._parabolas(pieces)
        slopes = at_origins.slopes + at_origins.bends * offsets
        values = at_origins.values + (at_origins.slopes + slopes) * offsets / 2
        return Shaped(values, slopes, at_origins.bends)

    def scores_of(self, values: Array) -> Array:
        """Inverts `at`."""
        pieces = np.zeros(values.shape, dtype=np.intp)
        for at_knot in self._pieces.values.T[1:]:
            pieces += values >= at_knot[:, None]
        at_origins = self._parabolas(pieces)
        rises = values - at_origins.values
        slopes = np.sqrt(at_origins.slopes**2 + 2 * at_origins.bends * rises)
        return _ORIGINS.take(pieces) + 2 * rises / (at_origins.slopes + slopes)

    @cached_property
    def information(self) -> Array:
        """Fisher's information (axis, 1) about a shift of the values, which is 1 for a standard normal."""
        shaped = self.at(_SCORES[None])
        return np.square((_SCORES + shaped.bends / shaped.slopes) / shaped.slopes) @ _WEIGHTS[:, None]
