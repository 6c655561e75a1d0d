"""Draws of a block with weights p(x) / q(x), where q is a Gaussian approximation, and two ways to make them even.

In n dimensions the variance of the log weights grows like n, and their efficiency falls like exp(−variance).

Draws are made as v (coordinate, repeat, position), which is about standard normal; `gaussians.py` maps it to x.
"""

from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.annealing import Particles, log_normal
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.analytic.solver.density.student import degrees_of_freedom, log_student
from conjcheck.analytic.solver.eliminators.laplace.gaussians import Gaussians, IndependentGroups

# The logistic proposal's scale, in sds. A little wider than the 0.55 that matches a normal, so that skew is covered.
LOGISTIC_SCALE = 0.62
# Nanoseconds for each coordinate of a candidate, or of an annealing step, beside the density's own.
_WORK_PER_COORDINATE = 80


class Correction(Protocol):
    """A way to make weighted draws from the Gaussians."""

    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one draw."""

    @property
    def width(self) -> int:
        """The numbers held for each coordinate of one draw."""

    @property
    def method(self) -> str:
        """What it adds to the solution's `method`."""

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns draws v, and for each (repeat, position) the log of an unbiased estimate of the integral over v."""


def _student_draws(size: int, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    """Returns draws (size, *shape) of the multivariate t, and their log densities."""
    df = degrees_of_freedom(size)
    v = rng.standard_normal((size, *shape)) * np.sqrt(df / rng.chisquare(df, shape))
    return v, log_student(v)


@dataclass(frozen=True)
class PlainSampling:
    """Importance sampling from a multivariate t (Geweke, 1989), with no correction."""

    density: Function
    work: float
    width = 4
    method = ""

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        v, log_proposal = _student_draws(gaussians.at.size, (repeats, gaussians.position_count), rng)
        log_densities = gaussians.evaluate(self.density, v)[0]
        return v, log_densities + gaussians.log_warp_jacobian(v) - log_proposal


@dataclass(frozen=True)
class Annealing:
    """Annealed importance sampling, as `density/annealing.py` does it."""

    value_and_gradient: Function
    step_work: float
    steps: int
    angle: float
    width = 12

    @property
    def work(self) -> float:
        return (self.steps + 1) * (self.step_work + _WORK_PER_COORDINATE * self.value_and_gradient.size)

    @property
    def method(self) -> str:
        return f", annealed in {self.steps} steps"

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        def log_ratios_and_forces(v: Array) -> tuple[Array, Array]:
            evaluated = gaussians.evaluate(self.value_and_gradient, v)
            log_ratios = evaluated[0] + gaussians.log_warp_jacobian(v) - log_normal(v)
            return log_ratios, gaussians.gradient_in_v(v, evaluated[1:]) + v

        v = rng.standard_normal((gaussians.at.size, repeats, gaussians.position_count))
        particles = Particles(log_ratios_and_forces, v, rng)
        log_estimates = particles.anneal(self.steps, self.angle)
        return particles.v, log_estimates


@cache
def _korobov(count: int, dimensions: int) -> Array:
    """Returns the rank-1 lattice (dimension, point) with generator (1, a, a², ...) of least figure of merit P₂."""
    generators = np.array([[pow(a, j, count) for j in range(dimensions)] for a in range(1, count, 2)])
    lattices = generators[..., None] * np.arange(count) % count / count
    merits = (1 + np.pi**2 * (lattices**2 - lattices + 1 / 6)).prod(axis=1).sum(axis=1)
    return lattices[merits.argmin()]


@dataclass(frozen=True)
class GroupResampling:
    """Each group is integrated by a rule of its own, and one of its nodes is kept in proportion to its weight.

    The rule is a randomly shifted lattice (Cranley and Patterson, 1976), so it is unbiased, and so is the product over
    the groups (Tran, Scharth, Pitt and Kohn, 2014, "Importance sampling squared"). The groups' errors add, where their
    weights would multiply. The coordinates that are in no group are drawn plainly.

    The groups' own densities only choose the nodes. The weight is the whole density there over the chance of that
    choice, so it is unbiased even if those densities are rough, or the groups are not independent after all.
    """

    plain: PlainSampling
    groups: IndependentGroups
    # Nanoseconds for the groups' densities at one node.
    node_work: float
    nodes: int
    # By grouped coordinate: a logistic step s becomes sinh(stretch · s) / stretch, whose tails fall like a power.
    stretches: Array | None = None

    @property
    def work(self) -> float:
        return self.plain.work + self.nodes * (self.node_work + _WORK_PER_COORDINATE * self.groups.places.size)

    @property
    def width(self) -> int:
        return 4 + 3 * self.nodes

    @property
    def method(self) -> str:
        return f", with {self.nodes} nodes for each of {self.groups.density.size:,} groups"

    def _node_steps(self, shape: tuple[int, int], rng: np.random.Generator) -> tuple[Array, Array]:
        """Returns the nodes in v (grouped coordinate, node, repeat, position), for this (repeats, positions).

        It also returns the log Jacobian (group, node, repeat, position) of the map to them from the unit cube.
        """
        group = self.groups.group
        lattice = _korobov(self.nodes, self.groups.largest)[self.groups.rank, :, None, None]
        u = lattice + rng.random((group.size, 1, *shape))
        u -= u >= 1
        log_u = np.log(u)
        log_complement = np.log1p(-u)
        steps = log_u - log_complement
        log_slopes = np.log(LOGISTIC_SCALE) - log_u - log_complement
        if self.stretches is not None:
            stretches = self.stretches[:, None, None, None]
            log_slopes += np.log(np.cosh(stretches * steps))
            steps = np.sinh(stretches * steps) / stretches
        steps *= LOGISTIC_SCALE
        sum_by_group = sparse.csr_array((np.ones(group.size), (group, np.arange(group.size))))
        log_jacobians = sum_by_group @ log_slopes.reshape(group.size, -1)
        return steps, log_jacobians.reshape(-1, self.nodes, *shape)

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        groups = self.groups
        places = groups.places
        at = gaussians.at
        shape = (repeats, gaussians.position_count)

        # Draw the ungrouped coordinates, and centre each group's rule given those.
        ungrouped = np.setdiff1d(np.arange(at.size), places)
        v = np.zeros((at.size, *shape))
        v[ungrouped], log_proposal = _student_draws(ungrouped.size, shape, rng)
        centres = np.repeat(gaussians.positions[:, None], repeats, axis=1)
        centres[at] = gaussians.placed(v)

        # Sum each group over its nodes. The axes are (group or grouped coordinate, node, repeat, position).
        steps, log_jacobians = self._node_steps(shape, rng)
        nodes = centres[at[places], None] + groups.moves(gaussians, steps)
        flat_nodes = nodes.reshape(places.size, self.nodes, -1)
        log_densities = groups.rough_density(centres.reshape(len(centres), -1), at[places], flat_nodes)
        log_densities = np.fmax(log_densities, -np.inf).reshape(log_jacobians.shape)
        log_weights = log_densities + log_jacobians
        log_totals = log_sum(log_weights.swapaxes(0, 1))[:, None]

        # Keep one node of each group.
        cumulative = np.cumsum(np.exp(log_weights - log_totals), axis=1)[:, :-1]
        chosen = (cumulative < rng.random(log_totals.shape)).sum(axis=1, keepdims=True)
        v[places] = np.take_along_axis(steps, chosen[groups.group], axis=1)[:, 0]
        x = centres[at]
        x[places] = np.take_along_axis(nodes, chosen[groups.group], axis=1)[:, 0]

        # The estimate is the whole density at the kept nodes, times each group's integral over its density there.
        log_volumes = log_totals - np.log(self.nodes) - np.take_along_axis(log_densities, chosen, axis=1)
        log_estimates = self.plain.density(gaussians.positions, at, x)[0] + log_volumes.sum(axis=(0, 1))
        log_estimates += gaussians.log_warp_jacobian(v) - log_proposal
        has_empty_group = (log_totals == -np.inf).any(axis=(0, 1))
        return v, np.where(has_empty_group, -np.inf, log_estimates)
