"""The Gaussian approximations to a latent block at several positions, and the block's small independent groups.

A draw x of the block is made from a vector v that is about standard normal:

    x = mode + L⁻ᵀ (shift + scale · warp(v)),

where L Lᵀ is the precision at the mode. The bracket is the *whitened* draw. The shift, scale and warp are tuned to
bring the Gaussian nearer the true conditional. Both v and x are (coordinate of the block, repeat, position).
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Function, Problem
from conjcheck.analytic.solver.density.sparse_cholesky import Factors
from conjcheck.analytic.solver.density.structure import group_labels, structure_of
from conjcheck.analytic.solver.density.warp import Warp


class Gaussians(NamedTuple):
    """One Gaussian for each position."""

    # (coordinate of the model, position), with the block at its modes.
    positions: Array
    # The block's rows in that array.
    at: Array
    factors: Factors
    # (coordinate of the block, position)
    shift: Array
    # One for each coordinate of the block.
    scale: Array
    warp: Warp | None = None

    @property
    def position_count(self) -> int:
        return self.positions.shape[1]

    def whitened(self, v: Array) -> Array:
        """Returns shift + scale · warp(v)."""
        warped = self.warp.forward(v)[0] if self.warp else v
        return self.shift[:, None] + self.scale[:, None, None] * warped

    def placed(self, v: Array) -> Array:
        """Returns the block's values x."""
        return self.positions[self.at, None] + self.factors.colour(self.whitened(v))

    def evaluate(self, function: Function, v: Array) -> Array:
        """Returns a function's values (element, repeat, position), with the block at the x that v stands for."""
        return function(self.positions, self.at, self.placed(v))

    @property
    def log_jacobian(self) -> Array:
        """The part of the log Jacobian from v to x that does not depend on v, for each position."""
        return np.log(self.scale).sum() - self.factors.log_determinant / 2

    def log_warp_jacobian(self, v: Array) -> Array | float:
        """Returns the part of the log Jacobian that depends on v."""
        return self.warp.forward(v)[1] if self.warp else 0.0

    def gradient_in_v(self, v: Array, gradient_in_x: Array) -> Array:
        """Returns the gradient in v of the log density plus the log Jacobian."""
        gradient = self.scale[:, None, None] * self.factors.whiten(gradient_in_x)
        return self.warp.pulled_back(v, gradient) if self.warp else gradient


class IndependentGroups(NamedTuple):
    """Small sets of a block's coordinates that share no term, and so are independent given all the others."""

    # For each grouped coordinate: its place in the block, its group, and its rank within that group.
    places: Array
    group: Array
    rank: Array
    # Each group's own part of the log density: as far as choosing among its draws needs, and accurately.
    rough_density: Function
    density: Function

    @classmethod
    def of(cls, problem: Problem, at: Array, places: Array) -> "IndependentGroups":
        """Groups some `places` of the block whose coordinates are `at`."""
        structure = structure_of(problem)
        group = group_labels(structure.links(at[places]))
        order = np.argsort(group, kind="stable")
        rank = np.empty_like(group)
        rank[order] = np.arange(group.size) - np.searchsorted(group[order], group[order])
        return cls(places, group, rank, *structure.group_densities(at[places], group))

    @property
    def largest(self) -> int:
        """The number of coordinates in the largest group."""
        return int(self.rank.max()) + 1

    def moves(self, gaussians: Gaussians, steps: Array) -> Array:
        """Maps steps in v to moves in x. Both are (grouped coordinate, node, repeat, position).

        The groups come first in the factorisation, so a step in one group's v moves that group alone.
        """
        unit_steps = np.zeros((gaussians.at.size, self.largest, gaussians.position_count))
        unit_steps[self.places, self.rank] = gaussians.scale[self.places, None]
        # (grouped coordinate, rank, position): its move for a unit step of its own group's member of that rank.
        slopes = gaussians.factors.colour(unit_steps)[self.places]
        members = np.zeros((self.group.max() + 1, self.largest), dtype=int)
        members[self.group, self.rank] = np.arange(self.group.size)
        moves = slopes[:, 0, None, None] * steps[members[self.group, 0]]
        for rank in range(1, self.largest):
            moves = moves + slopes[:, rank, None, None] * steps[members[self.group, rank]]
        return moves
