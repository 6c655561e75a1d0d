"""The seam for summing over the variables that the eliminators leave."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.marginals.distributions import Marginal
from conjcheck.analytic.solver.marginals.entries import Group
from conjcheck.analytic.solver.nodes.base import Rule
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity


@dataclass
class Integral:
    marginals: dict[str, Marginal]
    errors: dict[str, CdfError]
    log_total: float
    # How the variables that were left were summed over, such as "on a lattice of 300 nodes".
    method: str
    # The patches around the modes, from which a like density may start.
    partition: PartitionOfUnity
    # Independent positions (coordinate, draw), in batches.
    draw: Callable[[int, np.random.Generator], Iterator[Array]]
    # The entries that were not given a marginal.
    unfinished: list[Group] = field(default_factory=list)
    # The nodes, if they can say what they do not see.
    nodes: Rule | None = None


class Integrator(ABC):
    def __init__(self, density: Collapsed, tolerance: float) -> None:
        self.density, self.tolerance, self.clock = density, tolerance, density.clock
        self.rng = np.random.default_rng(0)

    @abstractmethod
    def projected_seconds(self) -> float:
        """The counted time that an easy posterior of this size takes. Raises `Unsolvable` if this one is too large."""

    @abstractmethod
    def run(self, like: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        """`like` comes from a density that is much like this one. `only` names the entries, if not all are wanted."""
