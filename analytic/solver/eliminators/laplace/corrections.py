"""Draws of a block with weights p(x) / q(x), where q is a Gaussian approximation, and two ways to make them even.

In n dimensions the variance of the log weights grows like n, and their efficiency falls like exp(−variance).
"""

from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.problem import Function, Problem
from conjcheck.analytic.solver.density.sparse_cholesky import Factors
from conjcheck.analytic.solver.density.student import degrees_of_freedom, log_student
from conjcheck.analytic.solver.density.warp import Warp

# The logistic proposal's scale, in sds. A little wider than the 0.55 that matches a normal, so that skew is covered.
LOGISTIC_SCALE = 0.62
# Nanoseconds for each coordinate of a candidate, or of an annealing step, beside the density's own.
_WORK_PER_COORDINATE = 80


class Gaussians(NamedTuple):
    """One for each position: x = mode + L⁻ᵀ (shift + scale · warp(v)), where v is about standard normal."""

    positions: Array
    at: Array
    factors: Factors
    shift: Array
    scale: Array
    warp: Warp | None = None

    def white(self, v: Array) -> Array:
        return self.shift[:, None] + self.scale[:, None, None] * (self.warp.forward(v)[0] if self.warp else v)

    def log_warping(self, v: Array) -> Array | float:
        """The part of the log Jacobian that depends on v."""
        return self.warp.forward(v)[1] if self.warp else 0.0

    def slopes(self, v: Array, gradient: Array) -> Array:
        """In v, of the log density and `log_warping`, from the gradient in x."""
        slopes = self.scale[:, None, None] * self.factors.whiten(gradient)
        return self.warp.pulled_back(v, slopes) if self.warp else slopes

    def placed(self, v: Array) -> Array:
        """(coordinate, repeat, position)."""
        return self.positions[self.at, None] + self.factors.colour(self.white(v))

    @property
    def log_jacobian(self) -> Array:
        return np.log(self.scale).sum() - self.factors.log_determinant / 2


class Correction(Protocol):
    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one draw."""

    @property
    def width(self) -> int:
        """The numbers held for each coordinate of one draw."""

    @property
    def method(self) -> str: ...

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """v (coordinate, repeat, position), and the log of an unbiased estimate of the density's integral over v."""


def _student(size: int, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws with their log density."""
    df = degrees_of_freedom(size)
    v = rng.standard_normal((size, *shape)) * np.sqrt(df / rng.chisquare(df, shape))
    return v, log_student(v)


@dataclass(frozen=True)
class Plain:
    """Importance sampling from a multivariate t (Geweke, 1989)."""

    density: Function
    work: float
    width = 4
    method = ""

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        v, log_proposal = _student(gaussians.at.size, (repeats, gaussians.positions.shape[1]), rng)
        heights = self.density(gaussians.positions, gaussians.at, gaussians.placed(v))[0]
        return v, heights + gaussians.log_warping(v) - log_proposal


@dataclass(frozen=True)
class Annealing:
    """Annealed importance sampling (Neal, 2001) along q¹⁻ᵝ pᵝ. The log weights' variance falls like 1 / steps.

    Each step is Hamiltonian Monte Carlo in which the Gaussian part is solved exactly, as a rotation by `angle` (Beskos,
    Pinski, Sanz-Serna and Stuart, 2011). The momentum is partly kept (Horowitz, 1991), so short steps add up.
    """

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

    def _ratio(self, gaussians: Gaussians, v: Array) -> tuple[Array, Array]:
        """log p − log q, and its gradient in v."""
        found = self.value_and_gradient(gaussians.positions, gaussians.at, gaussians.placed(v))
        ratio = found[0] + gaussians.log_warping(v) + (np.square(v).sum(axis=0) + len(v) * np.log(2 * np.pi)) / 2
        slope = gaussians.slopes(v, found[1:]) + v
        # Any force that depends on v alone keeps the step exact.
        return ratio, np.where(np.isfinite(slope).all(axis=0), slope, 0)

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        v, momentum = rng.standard_normal((2, gaussians.at.size, repeats, gaussians.positions.shape[1]))
        ratio, slope = self._ratio(gaussians, v)
        total, cosine, sine, kept = ratio.copy(), np.cos(self.angle), np.sin(self.angle), max(1 - self.angle, 0)
        for beta in np.arange(1, self.steps + 1) / (self.steps + 1):
            kick = beta * self.angle / 2
            pushed = momentum + kick * slope
            moved = cosine * v + sine * pushed
            moved_ratio, moved_slope = self._ratio(gaussians, moved)
            pushed = cosine * pushed - sine * v + kick * moved_slope
            energy = (np.square(moved) + np.square(pushed) - np.square(v) - np.square(momentum)).sum(axis=0) / 2
            accepted = beta * (moved_ratio - ratio) - energy > -rng.standard_exponential(ratio.shape)
            pairs = (moved, v), (moved_ratio, ratio), (moved_slope, slope), (pushed, -momentum)
            v, ratio, slope, momentum = (np.where(accepted, new, old) for new, old in pairs)
            momentum = kept * momentum + np.sqrt(1 - kept**2) * rng.standard_normal(v.shape)
            total += ratio
        return v, total / (self.steps + 1)


class Groups(NamedTuple):
    """Small sets of a block's coordinates that share no term, and so are independent given all the others."""

    # The coordinates' places in the block, and each one's group and rank within it.
    places: Array
    group: Array
    rank: Array
    # Each group's own part of the log density.
    density: Function

    @staticmethod
    def labels(terms: sparse.csr_array) -> Array:
        """For a pattern (term, coordinate): each coordinate's group."""
        return connected_components(terms.T @ terms, directed=False)[1]

    @classmethod
    def of(cls, problem: Problem, at: Array, places: Array) -> "Groups":
        terms = problem.terms.pattern[:, at[places]]
        group = cls.labels(terms)
        order = np.argsort(group, kind="stable")
        rank = np.empty_like(group)
        rank[order] = np.arange(group.size) - np.searchsorted(group[order], group[order])
        members = sparse.csr_array((np.ones(group.size, dtype=bool), (group, np.arange(group.size))))
        return cls(places, group, rank, problem.sums(sparse.csr_array(members @ terms.T)))

    def moves(self, gaussians: Gaussians, steps: Array) -> Array:
        """The groups are eliminated first, so a step in one group's v moves that group alone."""
        places, group, rank, _ = self
        units = np.zeros((gaussians.at.size, rank.max() + 1, gaussians.positions.shape[1]))
        units[places, rank] = gaussians.scale[places, None]
        slopes = gaussians.factors.colour(units)[places]
        table = np.zeros((group.max() + 1, rank.max() + 1), dtype=int)
        table[group, rank] = np.arange(group.size)
        return reduce(np.add, (slopes[:, k, None, None] * steps[table[group, k]] for k in range(table.shape[1])))


@cache
def _korobov(count: int, dimensions: int) -> Array:
    """The rank-1 lattice (dimension, point) with generator (1, a, a², ...) whose figure of merit P₂ is least."""
    generators = np.array([[pow(a, j, count) for j in range(dimensions)] for a in range(1, count, 2)])
    points = generators[..., None] * np.arange(count) % count / count
    return points[(1 + np.pi**2 * (points**2 - points + 1 / 6)).prod(axis=1).sum(axis=1).argmin()]


@dataclass(frozen=True)
class GroupResampling:
    """Each group is integrated by a rule of its own, and one of its nodes is kept in proportion to its weight.

    The rule is a randomly shifted lattice (Cranley and Patterson, 1976), so it is unbiased, and so is the product over
    the groups (Tran, Scharth, Pitt and Kohn, 2014, "Importance sampling squared"). The groups' errors add, where their
    weights would multiply.
    """

    plain: Plain
    groups: Groups
    node_work: float
    nodes: int
    # By coordinate: a logistic step s becomes sinh(stretch · s) / stretch, whose tails fall like a power.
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

    def drawn(self, gaussians: Gaussians, repeats: int, rng: np.random.Generator) -> tuple[Array, Array]:
        (places, group, rank, density), at, shape = self.groups, gaussians.at, (repeats, gaussians.positions.shape[1])
        v, shared = np.zeros((at.size, *shape)), np.setdiff1d(np.arange(at.size), places)
        v[shared], log_proposal = _student(shared.size, shape, rng)
        centres = np.repeat(gaussians.positions[:, None], repeats, axis=1)
        centres[at] = gaussians.placed(v)
        # (coordinate, node, repeat, position)
        u = _korobov(self.nodes, int(rank.max()) + 1)[rank, :, None, None] + rng.random((rank.size, 1, *shape))
        u -= u >= 1
        below, above = np.log(u), np.log1p(-u)
        steps, log_slopes = below - above, np.log(LOGISTIC_SCALE) - below - above
        if self.stretches is not None:
            stretches = self.stretches[:, None, None, None]
            log_slopes += np.log(np.cosh(stretches * steps))
            steps = np.sinh(stretches * steps) / stretches
        steps *= LOGISTIC_SCALE
        members = sparse.csr_array((np.ones(group.size), (group, np.arange(group.size))))
        log_slopes = members @ log_slopes.reshape(group.size, -1)
        nodes = centres[at[places], None] + self.groups.moves(gaussians, steps)
        heights = density(centres.reshape(len(centres), -1), at[places], nodes.reshape(rank.size, self.nodes, -1))
        heights = np.fmax(heights, -np.inf).reshape(density.size, self.nodes, *shape)
        log_weights = heights + log_slopes.reshape(heights.shape)
        totals = log_sum(log_weights.swapaxes(0, 1))[:, None]
        chosen = (np.cumsum(np.exp(log_weights - totals), axis=1)[:, :-1] < rng.random(totals.shape)).sum(1)[:, None]
        v[places] = np.take_along_axis(steps, chosen[group], axis=1)[:, 0]
        values = centres[at]
        values[places] = np.take_along_axis(nodes, chosen[group], axis=1)[:, 0]
        volumes = (totals - np.log(self.nodes) - np.take_along_axis(heights, chosen, axis=1)).sum(axis=(0, 1))
        estimates = self.plain.density(gaussians.positions, at, values)[0] + volumes
        estimates += gaussians.log_warping(v) - log_proposal
        return v, np.where((totals == -np.inf).any(axis=(0, 1)), -np.inf, estimates)
