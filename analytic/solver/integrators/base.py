"""The interface of an integrator, which sums over the variables that the eliminators leave, and of its result."""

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

# From a count to so many positions (coordinate, draw), in batches.
type Draw = Callable[[int, np.random.Generator], Iterator[Array]]


@dataclass
class Integral:
    """All that an integrator finds out about a posterior."""

    # Both are by entry.
    marginals: dict[str, Marginal]
    errors: dict[str, CdfError]
    # The log integral of the density.
    log_total: float
    # How the variables that were left were summed over, such as "on a lattice of 300 nodes".
    method: str
    # The density as it was last tuned, and its modes (mode, coordinate).
    density: Collapsed
    mode_points: Array
    # Makes independent draws.
    draw: Draw
    # From points (point, coordinate), their log densities and a share of the mass: marks the points that lead to more
    # than that share, which this integral left out.
    lacking: Callable[[Array, Array, float], Array]
    # The entries that the integrator did not give a marginal.
    unfinished: list[Group] = field(default_factory=list)
    # A quadrature's patches around the modes, from which the search of a similar density may start.
    partition: PartitionOfUnity | None = None
    # None where the error is deterministic.
    weighting: Weighting | None = None
    # Makes draws more quickly, but they may repeat and come in order.
    resample: Draw | None = None
    # From powers of some priors and the entries that are wanted: the integral under those, if it needs no new work.
    reweighted: Callable[[Mapping[str, float], Collection[str] | None], "Integral | None"] = lambda *_: None

    def groups_without_marginals(self) -> Iterator[Group]:
        """Yields the unfinished groups, except for those whose marginals have since been added."""
        for group in self.unfinished:
            if any(entry not in self.marginals for core in group.cores for entry in core.entries):
                yield group


class Integrator(ABC):
    """One run of a method of integration on one density."""

    # For a refusal, which lists what was tried.
    title: ClassVar[str] = "Quadrature"
    most_dimensions: ClassVar[float] = np.inf

    def __init__(self, density: Collapsed, tolerance: float, spare: float = 0.0, is_trial: bool = False) -> None:
        """It may go on past the tolerance until it has spent `spare` counted seconds. In a trial, others wait."""
        self.is_trial = is_trial
        self.density = density
        self.tolerance = tolerance
        self.spare = spare
        self.clock = density.clock
        # The seed is fixed, so that a model always gets the same solution.
        self.rng = np.random.default_rng(0)

    @classmethod
    def takes(cls, dimensions: int, tolerance: float) -> bool:
        """Whether this method suits so many dimensions at this tolerance."""
        return dimensions <= cls.most_dimensions

    @classmethod
    def require_room(cls, parameters: int, tolerance: float) -> None:
        """Refuses a model by its size alone, before any work is done on its structure."""
        return

    @abstractmethod
    def projected_seconds(self) -> float:
        """Returns the counted time for an easy posterior of this size. Raises `Unsolvable` if it is too large."""

    @abstractmethod
    def run(self, similar: PartitionOfUnity | None = None, only: Collection[str] | None = None) -> Integral:
        """Integrates the density, or raises `Unsolvable`.

        `similar` has the modes of a density that is much like this one. `only` names the entries that are wanted, if
        not all are.
        """
