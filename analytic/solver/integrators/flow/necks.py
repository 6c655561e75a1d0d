"""The neck of a funnel: as a scale shrinks, its effects close in on their centres without end.

No regression could follow them there, since it would have to be exact. So the flow ends by drawing them in itself,
which is a partial non-centring (Papaspiliopoulos, Roberts and Sköld, 2007). Points are (coordinate, draw).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from conjcheck.analytic.core.domains import Array


class Neck(NamedTuple):
    # Places in a point.
    scale: int
    effects: Array
    parents: Array
    # (effect, 1 + parent): the effects' centres are linear in the parents.
    coefficients: Array
    # In the neck, their log width changes by this for each unit of the scale's coordinate.
    rate: float
    # The value of that coordinate at which the data hold them as tightly as the scale does,
    knee: float = 0.0
    # and the one at which the flow leaves them as they are.
    usual: float = 0.0

    def _centres(self, points: Array) -> Array:
        return self.coefficients[:, :1] + self.coefficients[:, 1:] @ points[self.parents]

    def log_factors(self, points: Array) -> Array:
        """Returns the log of their relative width, which is that of a normal prior times a normal likelihood."""
        at_points, at_usual = (log_expit(2 * self.rate * (x - self.knee)) for x in (points[self.scale], self.usual))
        return (at_points - at_usual) / 2

    def contract(self, points: Array, log_factors: Array | float) -> None:
        """Multiplies, in place, the effects' distances from their centres."""
        centres = self._centres(points)
        points[self.effects] = centres + np.exp(log_factors) * (points[self.effects] - centres)

    def pull_back(self, points: Array, gradient: Array) -> None:
        """Undoes the flow's contraction of the points, in place, and makes a log density's gradient one in those.

        The new gradient includes the log Jacobian.
        """
        log_factors = self.log_factors(points)
        factors = np.exp(log_factors)
        in_effects = gradient[self.effects]
        distances = points[self.effects] - self._centres(points)
        in_log_factors = (in_effects * distances).sum(axis=0) + self.effects.size
        gradient[self.scale] += in_log_factors * self.rate * expit(2 * self.rate * (self.knee - points[self.scale]))
        gradient[self.parents] += (1 - factors) * (self.coefficients[:, 1:].T @ in_effects)
        gradient[self.effects] = factors * in_effects
        self.contract(points, -log_factors)
