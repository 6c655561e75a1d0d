"""The seam for summing over the variables that the eliminators leave."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.reference import CdfError, Weighting
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.marginals.distributions import Marginal
from conjcheck.analytic.solver.marginals.entries import Group
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity

# Positions (coordinate, draw), in batches.
type Draw = Callable[[int, np.random.Generator], Iterator[Array]]


@dataclass
class Integral:
    marginals: dict[str, Marginal]
    errors: dict[str, CdfError]
    log_total: float
    # How the variables that were left were summed over, such as "on a lattice of 300 nodes".
    method: str
    # The patches around the modes, from which a like density may start.
    partition: PartitionOfUnity
    # Independent draws.
    draw: Draw
    # From points (point, coordinate), their log densities and a share: marks those that lead to more mass, left out.
    lacking: Callable[[Array, Array, float], Array]
    # The entries that were not given a marginal.
    unfinished: list[Group] = field(default_factory=list)
    # None where the error is deterministic.
    weighting: Weighting | None = None
    # Draws that are quicker, but may repeat and come in order.
    resample: Draw | None = None
    # From powers of some priors and the entries that are wanted: the integral under those, if it needs no new work.
    reweighted: Callable[[Mapping[str, float], Collection[str] | None], "Integral | None"] = lambda *_: None


class Integrator(ABC):
    # For a refusal, which lists what was tried.
    title: ClassVar[str] = "Quadrature"
    most_dimensions: ClassVar[int]

    def __init__(self, density: Collapsed, tolerance: float, spare: float = 0.0) -> None:
        """It may go on past the tolerance until it has spent `spare` counted seconds."""
        self.spare = spare
        self.density, self.tolerance, self.clock = density, tolerance, density.clock
        self.rng = np.random.default_rng(0)

    @classmethod
    def takes(cls, dimensions: int, tolerance: float) -> bool:
        return dimensions <= cls.most_dimensions

    @classmethod
    def require_room(cls, parameters: int, dimensions: int, tolerance: float) -> None:
        """Refuses a model by its size alone, before any work is done on its structure."""
        return

    @abstractmethod
    def projected_seconds(self) -> float:
        """The counted time that an easy posterior of this size takes. Raises `Unsolvable` if this one is too large."""

    @abstractmethod
    def run(self, like: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        """`like` comes from a density that is much like this one. `only` names the entries, if not all are wanted."""
