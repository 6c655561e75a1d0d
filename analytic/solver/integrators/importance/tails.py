"""Gives the proposal's components long tails where the density has them, since pilot draws never go there."""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.student import log_student
from conjcheck.analytic.solver.density.warp import VALUES_FOR_A_ROUND, long_tails
from conjcheck.analytic.solver.integrators.importance.proposal import Component, Proposal

# Counted seconds for the climbs of all components, and the most rounds of them for one.
_SECONDS = 1.5
_MOST_ROUNDS = 12
# The heaviest components are looked at: so many at most, and each with at least this share.
_MOST_COMPONENTS = 6
_LEAST_SHARE = 0.05
# The pilot draws have fitted the bulk, so a line is trusted only in part.
_TRUST = 0.6
# In sds, for a gradient by differences.
_DIFFERENCE = 0.02


def with_long_tails(
    proposal: Proposal, log_density: Callable[[Array], Array], work: float, rng: np.random.Generator
) -> Proposal:
    """`work` is the nanoseconds for one value of the density."""
    d = proposal.components[0].centre.size
    plain = proposal._replace(components=[each._replace(warp=None) for each in proposal.components])
    heaviest = [k for k in np.argsort(-plain.shares)[:_MOST_COMPONENTS] if d and plain.shares[k] > _LEAST_SHARE]
    round_work = work * VALUES_FOR_A_ROUND * (d + 1) * max(len(heaviest), 1)
    rounds = int(min(1e9 * _SECONDS / round_work, _MOST_ROUNDS)) if d > 1 else 0

    def warped(component: Component) -> Component:
        def heights(z: Array) -> Array:
            """Of the component's own part of the density, in the coordinates that it is drawn in."""
            flat = z.reshape(d, -1)
            points = component.placed(flat)
            return (log_density(points) - plain.log_density(points) + log_student(flat)).reshape(z.shape[1:])

        def slopes(z: Array) -> Array:
            steps = _DIFFERENCE * np.eye(d, d + 1, k=1)[..., None, None]
            values = heights(z[:, None] + steps)
            return np.concatenate([values[:1], (values[1:] - values[0]) / _DIFFERENCE])

        tails = long_tails(heights, slopes, d, 1, rounds, rng)
        return component._replace(warp=tails.warp(_TRUST, is_centred=True)) if tails else component

    return plain._replace(
        components=[warped(each) if k in heaviest else each for k, each in enumerate(plain.components)]
    )
