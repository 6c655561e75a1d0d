"""An invertible map from independent normal scores to points: a normalising flow (Rezende and Mohamed, 2015).

Its tiers are drawn in turn, each given earlier ones, and then its necks draw effects in.
Scores and points are both (coordinate, draw).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.annealing import log_normal
from conjcheck.analytic.solver.integrators.flow.necks import Neck
from conjcheck.analytic.solver.integrators.flow.tiers import Tier, TierDraws

# Nanoseconds for one coordinate of a draw, beside the products of matrices.
_WORK_PER_COORDINATE = 60
# Nanoseconds for one element of such a matrix.
_WORK_PER_ELEMENT = 0.15


class FlowDraws(NamedTuple):
    points: Array
    # The flow's own log density at them.
    log_densities: Array
    by_tier: list[TierDraws]
    # The points as the tiers left them.
    before_necks: Array


@dataclass(frozen=True)
class Flow:
    tiers: Sequence[Tier]
    necks: Sequence[Neck] = ()

    def with_tiers(self, tiers: Sequence[Tier]) -> "Flow":
        return replace(self, tiers=tiers)

    @property
    def dimensions(self) -> int:
        return sum(tier.places.size for tier in self.tiers)

    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one draw, or for pulling one gradient back."""
        elements = sum(2 * tier.means.size + tier.frames.size for tier in self.tiers)
        contracted = sum(neck.effects.size for neck in self.necks)
        return _WORK_PER_COORDINATE * (self.dimensions + contracted / 3) + _WORK_PER_ELEMENT * elements

    @property
    def centre(self) -> Array:
        """The point whose scores are zero."""
        return self.drawn(np.zeros((self.dimensions, 1))).points[:, 0]

    def drawn(self, scores: Array) -> FlowDraws:
        points = np.empty(scores.shape)
        log_densities = log_normal(scores)
        by_tier = []
        for tier in self.tiers:
            draws = tier.drawn(scores[tier.places], points)
            points[tier.places] = draws.values
            log_densities -= tier.log_jacobian(draws)
            by_tier.append(draws)
        contracted = points.copy() if self.necks else points
        for neck in self.necks:
            log_factors = neck.log_factors(contracted)
            neck.contract(contracted, log_factors)
            log_densities -= neck.effects.size * log_factors
        return FlowDraws(contracted, log_densities, by_tier, points)

    def scores_of(self, points: Array) -> Array:
        """Inverts `drawn`."""
        points = points.astype(float)
        for neck in self.necks[::-1]:
            neck.contract(points, -neck.log_factors(points))
        scores = np.empty(points.shape)
        for tier in self.tiers:
            scores[tier.places] = tier.scores_of(points)
        return scores

    def log_density(self, points: Array) -> Array:
        return np.fmax(self.drawn(self.scores_of(points)).log_densities, -np.inf)

    def forces(self, draws: FlowDraws, gradient: Array) -> Array:
        """Returns the gradient of the log weight in the scores, from that of a log density in the points.

        It is zero everywhere if the flow has that density.
        """
        gradient = gradient.copy()
        points = draws.points.copy() if self.necks else draws.points
        for neck in self.necks[::-1]:
            neck.pull_back(points, gradient)
        forces = np.empty(gradient.shape)
        for tier, tier_draws in zip(self.tiers[::-1], draws.by_tier[::-1], strict=True):
            in_scores, in_parents = tier.pulled_back(tier_draws, gradient[tier.places])
            gradient[tier.features.parents] += in_parents
            forces[tier.places] = in_scores + tier_draws.scores
        return forces
