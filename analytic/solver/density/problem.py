"""All that the solver knows of a model: batched functions of one vector of coordinates, and plain descriptions.

These are protocols, which a compiled model satisfies without importing them. Only the log density is needed. Sparsity,
degrees and terms make work cheaper; `black_box.py` does without them.

An argument called `chosen` or `others` is a Boolean mask over all the coordinates, as `marked` makes.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.phrases import listed

# A monotone function by name, and its two numbers.
type Step = tuple[str, float, float]

# The most items in a list of variables that a message shows.
_MOST_LISTED = 12


class Function(Protocol):
    """A vector-valued function of the model's coordinates, evaluated at many points at once."""

    @property
    def size(self) -> int:
        """The number of elements in its value."""

    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""

    @property
    def length(self) -> int:
        """The number of steps, each of which costs a call however few the points."""

    @property
    def pattern(self) -> Any:
        """A sparse matrix (element, coordinate) that marks the coordinates on which each element may depend."""

    def degrees(self, chosen: Array) -> Array:
        """Returns each element's degree as a polynomial in the chosen coordinates; above 2 if it is not quadratic."""

    def is_additive(self, chosen: Array, others: Array) -> bool:
        """Returns whether `others` enter some step that is affine in `chosen`, and leave all such steps affine."""

    def work_in(self, chosen: Array) -> float:
        """Returns the part of `work` that is done again for each variant of the chosen coordinates."""

    def linear_part(self, chosen: Array) -> "Function":
        """Returns a function with the same slopes, which may be cheaper. This one must be affine in `chosen`."""

    def rows(self, index: Array) -> "Function":
        """Returns the function that has only these elements."""

    def overflows(self, point: Array) -> int:
        """Returns how many steps are known to overflow at one point."""

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        """Maps (coordinate, point) to (element, point).

        `values` (inner coordinate, variant, point) gives variants of each point, which differ from it only in the
        coordinates whose indices are `inner`. The result is then (element, variant, point).
        """


class Unknown(Protocol):
    """A free variable. A continuous one has coordinates on the whole real line; a discrete one's are its values."""

    @property
    def name(self) -> str: ...

    @property
    def coordinates(self) -> Array:
        """Its indices among the model's coordinates."""

    @property
    def discrete(self) -> bool: ...

    @property
    def is_bounded(self) -> bool:
        """Whether its values are known to have a bound, as those of a scale or a correlation have."""

    @property
    def parents(self) -> tuple[str, ...] | None:
        """The names of the free variables on which its prior depends.

        An empty tuple says that there are none. None says that they are not known, because it has no prior that can
        be told from the rest of the density: any variable may then be a parent.
        """


class Quantity(Protocol):
    """A free variable or a function of them. Entry k of `value` is `steps[k]` applied to `inner`'s `elements[k]`."""

    @property
    def name(self) -> str: ...

    @property
    def axes(self) -> tuple[tuple[str, ...], ...]:
        """The labels along each axis."""

    @property
    def dims(self) -> tuple[str, ...]:
        """The names of the axes."""

    @property
    def discrete(self) -> bool: ...

    @property
    def value(self) -> Function:
        """Its entries, flattened."""

    @property
    def inner(self) -> Function:
        """What is left of the entries once their last monotone steps are taken off."""

    @property
    def elements(self) -> Array:
        """For each entry, the element of `inner` that it is made from."""

    @property
    def steps(self) -> Sequence[tuple[Step, ...]]:
        """For each entry, the monotone functions that make it from that element."""


class Structure(Protocol):
    """How the coordinates depend on each other, as far as a proposal needs. `at` holds the indices of some of them."""

    def links(self, at: Array) -> Any:
        """Returns a sparse matrix with a column for each of `at`. Those that share no row are independent."""

    def most_dependent(self, at: Array) -> int:
        """Returns about the most of these coordinates that all depend on each other."""

    def is_additive(self, chosen: Array, others: Array) -> bool:
        """Returns whether `others` are added to the `chosen` coordinates, and do not scale them."""

    def group_densities(self, at: Array, group: Array) -> tuple[Function, Function]:
        """Returns each independent group's own log density, up to a constant at each point. `group` labels `at`.

        The first function is the cheaper, and may be rough. The second is accurate far from the point, too.
        """


class Problem(Protocol):
    """A posterior to be solved."""

    # The number of coordinates.
    size: int
    # The model's initial value of each coordinate.
    start: Array
    # The variables whose priors are known not to integrate.
    improper: list[str]
    # Whether all priors are known to integrate, with no Potential to undo that.
    surely_proper: bool
    # Remarks for the user, which the solution passes on.
    notes: list[str]

    @property
    def is_thread_safe(self) -> bool:
        """Whether its functions may run on several threads at once. A user's own code is never assumed to."""

    @property
    def has_evidence(self) -> bool:
        """Whether the density's integral is the evidence: no constant is left out, and no prior is flat."""

    @property
    def probed_structure(self) -> Structure | None:
        """What probing the gradient shows. None where the terms show the structure, or there is no gradient."""

    @property
    def unknowns(self) -> Sequence[Unknown]: ...

    @property
    def quantities(self) -> Sequence[Quantity]: ...

    @property
    def log_density(self) -> Function:
        """The log density with the Jacobian: -inf where it is zero, NaN where arithmetic fails."""

    @property
    def terms(self) -> Function:
        """The smallest parts of which the log density is a weighted sum."""

    def sums(self, groups: Any) -> Function:
        """Returns, for each row of a sparse matrix (group, term), the part of the log density in its marked terms."""

    def log_prior(self, name: str, jacobian: bool = True) -> Function:
        """Returns one variable's log prior, as a function with one element."""

    def prior_draws(self, name: str, count: int) -> Array:
        """Returns draws (coordinate of that variable, draw), of which there are none where it cannot be drawn."""

    def positions(self, values: Mapping[str, Array]) -> Array:
        """Maps draws of each free variable (draw, ...) to (coordinate, draw), which is not finite out of bounds."""

    def is_differentiable(self, names: Sequence[str]) -> bool:
        """Returns whether `gradient` can be had for these variables."""

    def gradient(self, names: Sequence[str]) -> Function:
        """Returns the log density's gradient in these variables. It means nothing where the density is not finite."""

    def value_and_gradient(self, names: Sequence[str]) -> Function:
        """Returns a function whose element 0 is the log density, and whose other elements are its gradient."""

    def confirm(self, positions: Array) -> None:
        """Raises an error unless, at these positions, the functions above give what the model itself does."""

    def allow_more_steps(self) -> bool:
        """Raises any limit that has been put on the solvers inside the model, and returns whether it could."""

    def with_prior_powers(self, powers: Mapping[str, float]) -> "Problem":
        """Returns the problem with the named variables' priors raised to these powers."""


def coordinates(unknowns: Iterable[Unknown]) -> Array:
    """Returns the indices of these variables' coordinates, in order."""
    return np.concatenate([np.zeros(0, dtype=int), *(unknown.coordinates for unknown in unknowns)])


def marked(problem: Problem, unknowns: Iterable[Unknown]) -> Array:
    """Returns a mask over all the coordinates that is true for those of these variables."""
    return np.isin(np.arange(problem.size), coordinates(unknowns))


def widest_term(problem: Problem, unknowns: Iterable[Unknown]) -> int:
    """Returns the most of these variables' coordinates that any one term has. Those all depend on each other."""
    counts = problem.terms.pattern @ marked(problem, unknowns).astype(int)
    return int(counts.max(initial=0))


def named(unknowns: Iterable[Unknown]) -> str:
    """Lists variables for a message, such as "theta (8), mu and tau"."""
    names = []
    for unknown in unknowns:
        size = unknown.coordinates.size
        names.append(f"{unknown.name} ({size:,})" if size > 1 else unknown.name)
    if len(names) > _MOST_LISTED:
        shown = _MOST_LISTED - 1
        names = [*names[:shown], f"{len(names) - shown} more"]
    return listed(names)
