"""Moves that carry standard normal draws v toward a density p, and the weights that make up for what is left.

A *log ratio* is log p − log q, where q is the standard normal, and a *force* is its gradient in v. A move is
Hamiltonian Monte Carlo in which the normal part is solved exactly, as a rotation by an angle (Beskos, Pinski,
Sanz-Serna and Stuart, 2011). The momentum is partly kept (Horowitz, 1991), so short moves add up.

A force only steers a move. One that is rough, or even random, leaves every move and weight exact.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array

# Maps v (coordinate, ...) to the log ratios (...) and the forces (coordinate, ...).
type RatiosAndForces = Callable[[Array], tuple[Array, Array]]


def log_normal(v: Array) -> Array:
    """Returns log q."""
    return -(np.square(v).sum(axis=0) + len(v) * np.log(2 * np.pi)) / 2


class Particles:
    """Draws `v`, as they are moved."""

    def __init__(self, evaluate: RatiosAndForces, v: Array, rng: np.random.Generator) -> None:
        self._evaluate = evaluate
        self._rng = rng
        self.v = v
        self.log_ratios, self._forces = self._evaluated(v)
        self._momenta = rng.standard_normal(v.size).reshape(v.shape)

    def _evaluated(self, v: Array) -> tuple[Array, Array]:
        log_ratios, forces = self._evaluate(v)
        has_force = np.isfinite(forces.sum(axis=0))
        if not has_force.all():
            forces = np.where(has_force, forces, 0)
        return log_ratios, forces

    def move(self, angle: Array | float, beta: float = 1.0) -> Array:
        """Makes one move that leaves q¹⁻ᵝ pᵝ invariant, and marks the particles that accepted it.

        It is half a kick, the rotation, and half a kick. Each particle may have an angle of its own.
        """
        cosine = np.cos(angle)
        sine = np.sin(angle)
        half_kick = beta * angle / 2
        kicked = self._momenta + half_kick * self._forces
        v = cosine * self.v + sine * kicked
        rotated = cosine * kicked - sine * self.v
        log_ratios, forces = self._evaluated(v)
        momenta = rotated + half_kick * forces

        # The rotation keeps the normal's energy, so only the kicks change it.
        kicks = self._forces * (self._momenta + kicked) + forces * (rotated + momenta)
        log_acceptance = beta * (log_ratios - self.log_ratios) - half_kick * kicks.sum(axis=0) / 2
        is_accepted = np.greater(log_acceptance, -self._rng.standard_exponential(log_ratios.shape))
        is_rejected = ~is_accepted
        v[:, is_rejected] = self.v[:, is_rejected]
        forces[:, is_rejected] = self._forces[:, is_rejected]
        momenta[:, is_rejected] = -self._momenta[:, is_rejected]
        self.v = v
        self._forces = forces
        self.log_ratios = np.where(is_accepted, log_ratios, self.log_ratios)

        persistence = np.maximum(1 - angle, 0)
        self._momenta = persistence * momenta + np.sqrt(1 - persistence**2) * self._rng.standard_normal(v.shape)
        return is_accepted

    def anneal(self, steps: int, angle: Array | float) -> Array:
        """Moves draws of q along q¹⁻ᵝ pᵝ, and returns their log weights (Neal, 2001).

        The variance of those falls like 1 / steps.
        """
        summed_log_ratios = self.log_ratios.copy()
        for beta in np.arange(1, steps + 1) / (steps + 1):
            self.move(angle, beta)
            summed_log_ratios += self.log_ratios
        return summed_log_ratios / (steps + 1)
