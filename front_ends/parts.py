"""Two optional parts of a model: its priors, and a simulator.

Positions are shaped (coordinate, point), and the values of one variable (entry, point). Whatever reads the model's
density may raise `Untraceable`, if a piece of it cannot be read.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.solver.density.problem import Function
from conjcheck.mcmc_models.compile.tape.nodes import Untraceable as Untraceable
from conjcheck.mcmc_models.target import SamplerTarget


class Hierarchy(Protocol):
    """Which variables are centred on which others, as group effects are on their mean and sd."""

    @property
    def scales(self) -> Mapping[int, list[str]]:
        """By coordinate, the variables that it is a scale of."""

    def shifted(self, positions: Array, coordinate: int, by: Array | float) -> tuple[Array, Array]:
        """Moves one coordinate, and with it all that is centred on it. Also gives the log Jacobian of the move."""


class Priors(Protocol):
    """Each free variable's prior, apart from the likelihood."""

    @property
    def hierarchy(self) -> Hierarchy: ...

    @property
    def unscalable(self) -> Collection[str]:
        """The variables whose priors are no belief to vary: flat ones, and standardised effects."""

    def transform(self, name: str) -> str | None:
        """How the variable is mapped to the real line: "log", "interval", "ordered" and so on; None if it is not."""

    def log_density(self, name: str, draws: Params) -> Array:
        """The log prior of one variable, without a Jacobian, at draws of the free variables shaped (draw, ...)."""

    def draws(self, name: str, count: int, rng: np.random.Generator) -> Array:
        """Of a variable whose prior depends on no other. Raises `NotImplementedError` if it cannot be drawn from."""

    def joint_positions(self, count: int, rng: np.random.Generator) -> Array:
        """Positions drawn from the whole prior. A variable that cannot be drawn keeps its starting value."""


class Conditional(Protocol):
    """One variable, free or observed, given its parents: its log density, and its forward draws."""

    name: str
    size: int
    is_observed: bool

    @property
    def span(self) -> slice:
        """The coordinates of a free variable."""

    @property
    def parents(self) -> Array:
        """The coordinates on which its density depends."""

    @property
    def is_integer(self) -> bool: ...

    @property
    def is_bounded(self) -> bool:
        """Whether it is free, and its prior was given bounds, as a uniform or a truncated one is."""

    @property
    def is_elementwise(self) -> bool:
        """Whether its entries are independent, each with a term of its own."""

    @property
    def is_shared(self) -> bool:
        """Whether it is drawn together with another, as the missing and the observed part of one vector are."""

    @property
    def is_slow(self) -> bool:
        """Whether a forward draw takes a loop."""

    @property
    def has_faulty_draws(self) -> bool:
        """Whether the library's forward draws of this distribution are known to be wrong."""

    @property
    def value(self) -> Function:
        """Its entries at a position; of an observed variable, its data."""

    @property
    def density(self) -> Function:
        """The terms of its log density, with no transform, at a position followed by its entries."""

    @property
    def quadratic(self) -> tuple[Function, Function] | None:
        """A free variable's log prior and its gradient in its own coordinates, if it is Gaussian in those."""

    def draw(self, positions: Array, rng: np.random.Generator) -> Array:
        """One forward draw at each position, with NaN where there is none."""

    def draw_at(self, position: Array, count: int, rng: np.random.Generator) -> Array:
        """Many forward draws at one position."""

    def placed(self, values: Array, positions: Array) -> Array:
        """The coordinates of a free variable's values."""

    def reach(self, position: Array) -> tuple[Array, Array]:
        """The least and the greatest value of each entry that a free variable's transform allows."""


class Refitting(Protocol):
    """The model with its data as an input, so that one compiled function fits every simulated data set."""

    def draw(self, given: Params, rng: np.random.Generator) -> dict[str, Array]:
        """Every variable from the prior; or, where the real data are kept, new data from the `given` free ones."""

    def observations(self, data: Params) -> Array:
        """The entries of new data, end to end, as `Simulator.density` takes those of the observed variables."""

    def fitted_data(self, data: Params) -> dict[str, Array]:
        """All that the posterior is given: any real rows that are kept, and then the new ones."""

    def target(self, data: Params) -> SamplerTarget:
        """The posterior given these new data."""


class Simulator(Protocol):
    """The model run forwards."""

    @property
    def variables(self) -> Sequence[Conditional]:
        """The free variables and the observed ones."""

    @property
    def observed(self) -> Sequence[Conditional]: ...

    @property
    def potentials(self) -> Sequence[str]:
        """The terms of the log density that belong to no variable, and so cannot be simulated."""

    @property
    def flat_names(self) -> Sequence[str]:
        """The variables whose priors are flat."""

    def children(self, parent: Conditional) -> Sequence[Conditional]: ...

    def density(self, of: Sequence[Conditional], given: Sequence[Conditional]) -> Function:
        """The terms of some variables' log densities, at a position followed by the entries of those `given`."""

    def refitting(self, *, keeps_data: bool) -> Refitting:
        """With new data in place of the real ones or, with `keeps_data`, as well as them."""
