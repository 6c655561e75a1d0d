"""A division of the free variables by how each is integrated."""

from dataclasses import dataclass

from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Unknown


@dataclass(frozen=True)
class Split:
    # No term of the density has variables of two blocks, so they are independent given the rest.
    blocks: dict[type[Eliminator], tuple[Unknown, ...]]
    # Continuous, and left to the integrator.
    integrated: tuple[Unknown, ...]
    # Discrete: each combination of their values is a state.
    enumerated: tuple[Unknown, ...]

    @property
    def eliminated(self) -> list[Unknown]:
        return [unknown for block in self.blocks.values() for unknown in block]

    @property
    def dimensions(self) -> int:
        return sum(unknown.coordinates.size for unknown in self.integrated)
