"""Gives the proposal's components long tails where the density has them, since pilot draws never go there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.student import log_student
from conjcheck.analytic.solver.density.warp import VALUES_FOR_A_ROUND, long_tails
from conjcheck.analytic.solver.integrators.importance.proposal import Component, Proposal

# Counted seconds for the climbs of all components.
_SECONDS = 1.5
# The most rounds of climbs for one component.
_MOST_ROUNDS = 12
# Only the heaviest components are looked at: so many at most, and each with more than this share.
_MOST_COMPONENTS = 6
_LEAST_SHARE = 0.05
# The pilot draws have fitted the bulk, so a line is trusted only in part.
_TRUST = 0.6
# The step, in sds, for a gradient by differences.
_DIFFERENCE = 0.02


@dataclass(frozen=True)
class _ComponentDensity:
    """One component's part of the posterior density, in the standard coordinates z (axis, ...) that it is drawn in."""

    component: Component
    proposal: Proposal
    log_posterior: Callable[[Array], Array]

    def log_density(self, z: Array) -> Array:
        flat = z.reshape(len(z), -1)
        points = self.component.placed(flat)
        log_densities = self.log_posterior(points) - self.proposal.log_density(points) + log_student(flat)
        return log_densities.reshape(z.shape[1:])

    def value_and_gradient(self, z: Array) -> Array:
        """Row 0 is the log density, and the rest are its gradient by forward differences."""
        dimensions = len(z)
        steps = _DIFFERENCE * np.eye(dimensions, dimensions + 1, k=1)[..., None, None]
        values = self.log_density(z[:, None] + steps)
        return np.concatenate([values[:1], (values[1:] - values[0]) / _DIFFERENCE])


def with_long_tails(
    proposal: Proposal, log_density: Callable[[Array], Array], work: float, rng: np.random.Generator
) -> Proposal:
    """Returns the proposal with fresh warps for its heaviest components. One value of the density takes `work` ns."""
    plain = proposal._replace(components=[component._replace(warp=None) for component in proposal.components])
    dimensions = plain.dimensions
    if dimensions == 0:
        return plain

    heaviest = [k for k in np.argsort(-plain.shares)[:_MOST_COMPONENTS] if plain.shares[k] > _LEAST_SHARE]
    rounds = 0
    if dimensions > 1:
        round_work = work * VALUES_FOR_A_ROUND * (dimensions + 1) * max(len(heaviest), 1)
        rounds = int(min(1e9 * _SECONDS / round_work, _MOST_ROUNDS))

    components = list(plain.components)
    for k in sorted(heaviest):
        part = _ComponentDensity(components[k], plain, log_density)
        tails = long_tails(part.log_density, part.value_and_gradient, dimensions, 1, rounds, rng)
        if tails:
            components[k] = components[k]._replace(warp=tails.warp(_TRUST, is_centred=True))
    return plain._replace(components=components)
