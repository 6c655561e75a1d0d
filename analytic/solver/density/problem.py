"""All that the solver knows of a model: batched functions of one vector of coordinates, and plain descriptions.

Only the log density is needed. Sparsity, degrees and terms make work cheaper; `black_box.py` does without them.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array

# A monotone function by name, and its two numbers.
type Step = tuple[str, float, float]


class Function(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def work(self) -> float:
        """Roughly the nanoseconds for one point."""

    @property
    def length(self) -> int:
        """The number of steps, each of which costs a call however few the points."""

    @property
    def pattern(self) -> Any:
        """A sparse matrix that marks the coordinates on which each element may depend."""

    def degrees(self, chosen: Array) -> Array:
        """Each element's degree as a polynomial in the marked coordinates; above 2 if it is not quadratic."""

    def is_additive(self, chosen: Array, others: Array) -> bool:
        """Whether `others` enter some step that is affine in the `chosen` coordinates, and leave all such affine."""

    def work_in(self, chosen: Array) -> float:
        """The part of `work` that is done again for each variant of the marked coordinates."""

    def linear_part(self, chosen: Array) -> "Function":
        """For a function that is affine in the marked coordinates: one with the same slopes, which may be cheaper."""

    def rows(self, index: Array) -> "Function": ...

    def overflows(self, point: Array) -> int:
        """How many steps are known to overflow at one point."""

    def __call__(self, points: Array, inner: Array | None = None, values: Array | None = None) -> Array:
        """(coordinate, point) -> (element, point).

        With `values` (inner coordinate, variant, point) for the coordinates `inner`: (element, variant, point).
        """


class Unknown(Protocol):
    """A free variable. A continuous one has coordinates on the whole real line; a discrete one is its own."""

    @property
    def name(self) -> str: ...

    @property
    def coordinates(self) -> Array: ...

    @property
    def discrete(self) -> bool: ...

    @property
    def parents(self) -> tuple[str, ...] | None:
        """The free variables on which its prior depends; None if it has no prior of its own."""


class Quantity(Protocol):
    """A free variable or a function of them. Entry k of `value` is `steps[k]` applied to `inner`'s `elements[k]`."""

    @property
    def name(self) -> str: ...

    @property
    def axes(self) -> tuple[tuple[str, ...], ...]: ...

    @property
    def dims(self) -> tuple[str, ...]: ...

    @property
    def discrete(self) -> bool: ...

    @property
    def value(self) -> Function: ...

    @property
    def inner(self) -> Function: ...

    @property
    def elements(self) -> Array: ...

    @property
    def steps(self) -> Sequence[tuple[Step, ...]]: ...


class Problem(Protocol):
    size: int
    start: Array
    # The variables whose priors are known not to integrate.
    improper: list[str]
    # Whether all priors are known to integrate, with no Potential to undo that.
    surely_proper: bool
    notes: list[str]

    @property
    def unknowns(self) -> Sequence[Unknown]: ...

    @property
    def quantities(self) -> Sequence[Quantity]: ...

    @property
    def log_density(self) -> Function:
        """With every constant and the Jacobian: -inf where the density is zero, NaN where arithmetic fails."""

    @property
    def terms(self) -> Function:
        """The smallest parts of which the log density is a weighted sum."""

    def sums(self, groups: Any) -> Function:
        """For each row of a sparse matrix, the part of the log density in the terms that it marks."""

    def log_prior(self, name: str, jacobian: bool = True) -> Function: ...

    def prior_draws(self, name: str, count: int) -> Array:
        """(coordinate of that variable, draw); none where it cannot be drawn."""

    def positions(self, values: Mapping[str, Array]) -> Array:
        """From draws of each free variable (draw, ...) to (coordinate, draw), which is not finite out of bounds."""

    def is_differentiable(self, names: Sequence[str]) -> bool: ...

    def gradient(self, names: Sequence[str]) -> Function:
        """In the coordinates of these variables. It means nothing where the density is not finite."""

    def value_and_gradient(self, names: Sequence[str]) -> Function:
        """Element 0 is the log density, and the rest are its gradient."""

    def confirm(self, positions: Array) -> None:
        """Raises an error unless, at these positions, the functions above give what the model itself does."""

    def powered(self, powers: Mapping[str, float]) -> "Problem": ...


def coordinates(unknowns: Iterable[Unknown]) -> Array:
    return np.concatenate([np.zeros(0, dtype=int), *(unknown.coordinates for unknown in unknowns)])


def marked(problem: Problem, unknowns: Iterable[Unknown]) -> Array:
    return np.isin(np.arange(problem.size), coordinates(unknowns))


def widest_term(problem: Problem, unknowns: Iterable[Unknown]) -> int:
    """The most of their coordinates that one term has. Those all depend on each other."""
    return int((problem.terms.pattern @ marked(problem, unknowns).astype(int)).max(initial=0))


def named(unknowns: Iterable[Unknown]) -> str:
    """Such as "theta (8), mu and tau"."""
    names = [f"{u.name} ({u.coordinates.size:,})" if u.coordinates.size > 1 else u.name for u in unknowns]
    names = [*names[:11], f"{len(names) - 11} more"] if len(names) > 12 else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
