"""A division of the free variables by how each is integrated: by an eliminator, numerically, or by enumeration."""

from dataclasses import dataclass, field

from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.density.problem import Problem, Unknown


@dataclass(frozen=True)
class Split:
    # The variables that each kind of eliminator takes. No term of the density has variables of two blocks, so the
    # blocks are independent given the rest.
    blocks: dict[type[Eliminator], tuple[Unknown, ...]]
    # Continuous, and left to the integrator.
    integrated: tuple[Unknown, ...]
    # Discrete: each combination of their values is a state.
    enumerated: tuple[Unknown, ...]
    # An eliminator that integrates nothing here, but with which the integrator may search effects for hidden mass.
    inspector: type[Eliminator] | None = None
    _built: dict[Problem, tuple[Eliminator, ...]] = field(default_factory=dict, repr=False, compare=False)

    def eliminators(self, problem: Problem) -> tuple[Eliminator, ...]:
        """Returns an eliminator for each block.

        They never change, so those that were built to project a cost are kept, and serve for the work too.
        """
        if problem not in self._built:
            self._built[problem] = tuple(kind(problem, block) for kind, block in self.blocks.items())
        return self._built[problem]

    @property
    def eliminated(self) -> list[Unknown]:
        """The variables of all the blocks."""
        return [unknown for block in self.blocks.values() for unknown in block]

    @property
    def dimensions(self) -> int:
        """The number of continuous coordinates that are left to the integrator."""
        return sum(unknown.coordinates.size for unknown in self.integrated)
