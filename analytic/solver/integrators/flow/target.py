"""A collapsed density as a flow sees it: the log weight at each vector of scores, and its gradient, the *force*.

Where there are several modes, each has a flow. A draw is then weighed against their mixture, so that each flow answers
for its own share of the density (Veach and Guibas, 1995).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.integrators.flow.transport import Flow, FlowDraws


@dataclass(frozen=True)
class FlowTarget:
    """Scores are (coordinate, draw). A log weight is -inf where the density is zero or cannot be computed."""

    density: Collapsed
    flow: Flow
    # Its share of the mixture, and the other flows with theirs.
    share: float = 1.0
    others: Sequence[tuple[float, Flow]] = ()

    @property
    def work(self) -> float:
        """Roughly the nanoseconds of `log_weights` for one draw."""
        return self.density.work + self._flow_work

    @property
    def step_work(self) -> float:
        """The same for `log_weights_and_forces`."""
        return self.density.gradient_work + self._flow_work + self.flow.work

    @property
    def _flow_work(self) -> float:
        return self.flow.work * (1 + 2 * len(self.others))

    def drawn(self, scores: Array) -> FlowDraws:
        """Returns the flow's draws, with the mixture's log density at them."""
        self.density.clock.tick(self._flow_work * scores.shape[1])
        draws = self.flow.drawn(scores)
        log_densities = np.log(self.share) + draws.log_densities
        for share, flow in self.others:
            log_densities = np.logaddexp(log_densities, np.log(share) + flow.log_density(draws.points))
        return draws._replace(log_densities=log_densities)

    def log_weights(self, scores: Array) -> Array:
        draws = self.drawn(scores)
        return np.fmax(self.density(draws.points) - draws.log_densities, -np.inf)

    def log_weights_and_forces(self, scores: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        self.density.clock.tick(self.flow.work * scores.shape[1])
        draws = self.drawn(scores)
        log_densities, gradient = self.density.with_gradient(draws.points, rng)
        return np.fmax(log_densities - draws.log_densities, -np.inf), self.flow.forces(draws, gradient)


def mixture(density: Collapsed, flows: Sequence[Flow], shares: Array) -> list[FlowTarget]:
    """Returns the target of each flow."""
    components = list(zip(shares.tolist(), flows, strict=True))
    return [
        FlowTarget(density, flow, share, components[:k] + components[k + 1 :])
        for k, (share, flow) in enumerate(components)
    ]
