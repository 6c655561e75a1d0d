"""The interface for integrating a block of variables out: p(rest) = ∫ p(block, rest) d block.

An eliminator finds that integral as a *volume*: its ratio to the density at one value of the block. So only the model's
own density is ever evaluated, with all its constants (Chib, 1995, "Marginal likelihood from the Gibbs output").

A *position* is a vector of all the model's coordinates, and `positions` is always (coordinate, position). To *move* the
block is to overwrite its rows of that array.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.clock import Clock
from conjcheck.analytic.solver.density.problem import Function, Problem, Unknown, coordinates

if TYPE_CHECKING:
    from conjcheck.analytic.solver.marginals.entries import Core, Group
    from conjcheck.analytic.solver.marginals.mixtures import ContinuousMixture, DiscreteMixture
    from conjcheck.analytic.solver.nodes.base import Nodes


# The most values that stand for a block in a conditional mean.
REPRESENTATIVES = 8


class Eliminator(ABC):
    """Integrates one block out. It never changes: methods such as `started_from` and `refined` return another."""

    # For the solution's `method`, after the variables' names.
    method: str
    # Whether the block's variables are discrete.
    discrete: ClassVar[bool] = False
    # Whether an affine function of the block is normal, and so has no bounds.
    is_normal: ClassVar[bool] = False
    # Whether the conditionals of many entries cost little more than those of one.
    shares_work: ClassVar[bool] = False
    # The calls of the density that one batch takes.
    calls: ClassVar[int] = 0
    # Whether `fill` gives the integral itself, and not an approximation that only weights can correct.
    is_exact: ClassVar[bool] = True
    # The draws that `weighted_draws` gives for each position.
    repeats: int = 1
    # The number of values that stand for one conditional distribution.
    order: int = 1

    def __init__(self, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        self.problem = problem
        self.unknowns = unknowns
        # The block's indices in a position.
        self.at = coordinates(unknowns)
        self.size = self.at.size

    @classmethod
    @abstractmethod
    def takes(cls, problem: Problem, unknowns: Sequence[Unknown]) -> bool:
        """Returns whether these variables can be its block, given that all but the last can."""

    @classmethod
    def is_worthwhile(cls, size: int, left: int, others: Sequence[Unknown]) -> bool:
        """Returns whether it pays to eliminate `size` coordinates.

        That would leave `left` to the integrator. `others` are the variables that other eliminators take.
        """
        return True

    @classmethod
    def require_room(cls, problem: Problem, unknowns: Sequence[Unknown]) -> None:
        """Refuses a block that is plainly too large, before the work of building it."""
        return

    @classmethod
    def degrees(cls, function: Function, chosen: Array) -> Array:
        """Grades each element: 0 if it ignores the marked block, 1 if `mixtures` can give its law, and else more."""
        return 2 * (function.pattern @ chosen)

    @property
    @abstractmethod
    def work(self) -> float:
        """Roughly the nanoseconds for one position."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The numbers held in memory for one position."""

    @property
    def audit_width(self) -> int:
        """The further numbers that `audit` holds for one position."""
        return 0

    @property
    def mixture_work(self) -> float:
        """The cost of one node in one entry's CDF, as a multiple of a normal CDF's."""
        return 1.0

    def started_from(self, position: Array) -> Self:
        """Returns an eliminator that starts its later work from what it finds at this one position."""
        return self

    def climb(self, positions: Array) -> Array:
        """Does what `fill` does. A search for the block's mode starts from the values that are there."""
        return self.fill(positions)

    def covering(self, nodes: "Nodes", tolerance: float) -> Self:
        """Returns an eliminator that cuts off less, if this one cuts off mass at some nodes; otherwise itself."""
        return self

    def refined(self, is_alone: bool) -> Self | None:
        """Returns a more accurate eliminator, or None at the limit. `is_alone` if the integrator has nothing left."""
        return self

    def reaching(self, step: float, reach: float) -> Self:
        """Returns an eliminator whose conditionals are not cut off until sinh(reach) sds out.

        Its grids have this `step` in asinh of the distance.
        """
        return self

    @abstractmethod
    def fill(self, positions: Array) -> Array:
        """Moves the block to a value of high density, and returns the log volume at each position."""

    def audit(self, positions: Array, rng: np.random.Generator) -> Array:
        """Does as `fill` by another route, so that the two disagree if the block is not what it was taken for."""
        return self.fill(positions)

    @abstractmethod
    def draw(self, positions: Array, rng: np.random.Generator) -> None:
        """Moves the block to a draw from its conditional distribution."""

    @property
    def draw_work(self) -> float:
        """Roughly the nanoseconds of `weighted_draws` for one position, with all its repeats."""
        return 2 * self.work

    def tuned(self, positions: Array, rng: np.random.Generator, clock: Clock, failures: int) -> Self:
        """Returns an eliminator whose weighted draws suit these positions from the posterior.

        `failures` is the number of times that the weights have so far proved too uneven.
        """
        return self

    def repeated(self, repeats: int) -> Self:
        """Returns an eliminator with about so many repeats, if repeats save it any work."""
        return self

    def weighted_draws(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Moves the block as `fill` does, and returns draws (coordinate, repeat, position) and their log volumes.

        Each volume is an unbiased estimate, and the weight under which its draw follows the conditional distribution.
        """
        log_volume = self.fill(positions)
        drawn = positions.copy()
        self.draw(drawn, rng)
        return drawn[self.at, None], log_volume[None]

    def representatives(self, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Does as `fill`, and returns values (coordinate, variant, position) of the block before the log volumes.

        The mean of a function over those values estimates its conditional mean. There are `REPRESENTATIVES`, or one.
        """
        drawn = positions.copy()
        self.draw(drawn, rng)
        return drawn[self.at, None], self.fill(positions)

    def require_complete(self, positions: Array, tolerance: float) -> None:
        """Refuses a block that has mass where `fill` does not look, at these positions from the posterior."""
        return

    def mixtures(
        self, nodes: "Nodes", wanted: Mapping["Group", Sequence["Core"]], tolerance: float
    ) -> Iterator["ContinuousMixture | DiscreteMixture"]:
        """Yields the law of each wanted scalar in turn, as a mixture of its conditionals over the nodes."""
        raise NotImplementedError("by its `degrees`, no entry is asked of this eliminator")
