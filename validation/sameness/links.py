"""Which quantity of the second model is which of the first: by name, or as the user maps them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.expressions import Expression, Scope, evaluate, names_in
from conjcheck.analytic.core.phrases import first_line
from conjcheck.analytic.core.variables import UNNAMED_AXIS, Params, Variable, label_text
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.cases.draws.gathering import SPREAD_POWERS, Names
from conjcheck.validation.cases.draws.labels import counts_up, positions_by_label, relabelled

# After a variable's name, this reverses the order of its axes.
TRANSPOSED = ".T"
# Every order of a variable's axes is tried only if it has at most this many.
_MOST_PERMUTED_AXES = 6


@dataclass(frozen=True, eq=False)
class Entries:
    """Some entries of one variable, by their places when it is flattened."""

    variable: Variable
    places: Array

    def of(self, values: Params) -> Array:
        """Their values, shaped (entry, point)."""
        whole = np.asarray(values[self.variable.name], dtype=float)
        return whole.reshape(len(whole), -1).T[self.places]

    def written_into(self, whole: Array, values: Array | float) -> Array:
        """A copy of the variable's values (point, ...), in which these entries have these `values` (entry, point)."""
        flat = whole.reshape(len(whole), -1).astype(float)
        flat[:, self.places] = np.transpose(values)
        return flat.reshape(whole.shape)

    @property
    def names(self) -> list[str]:
        every_name = list(self.variable.entries)
        return [every_name[place] for place in self.places]


@dataclass(frozen=True, eq=False)
class Link:
    """A variable or an entry of the first model, and what it is in the second."""

    # Both as `names` would state them.
    name: str
    text: str
    ours: Entries
    # From the second model's values to those of `ours`, shaped (entry, point).
    compute: Callable[[Params], Array]
    # The second model's own entries, unless it takes arithmetic to get ours from them.
    theirs: Entries | None = None
    is_stated: bool = False
    # The labels of the two differ, so that their order is a guess.
    has_guessed_order: bool = False
    # Nothing says in which order the axes stand, as in a square matrix or a flattened one.
    may_be_transposed: bool = False

    @property
    def is_transposed_square(self) -> bool:
        """Its matrices have one shape, so that to transpose one of them may as well be a slip."""
        if self.theirs is None or not self.text.endswith(TRANSPOSED):
            return False
        return self.ours.variable.shape == self.theirs.variable.shape


class _Arrangement(NamedTuple):
    # Of each of our entries among theirs.
    places: Array
    has_guessed_order: bool = False
    may_be_transposed: bool = False


class Linker:
    """Makes the links between two models. Bad `names` are raised."""

    def __init__(self, a: ProbabilisticModel, b: ProbabilisticModel, names: Names) -> None:
        self.ours = _variables(a)
        self.theirs = _variables(b)
        self._our_parts = _parts(self.ours)
        self._their_parts = _parts(self.theirs)
        self._our_free = set(a.free_names)
        self._their_free = set(b.free_names)
        self._scope = Scope(self.theirs.values())
        self._relabelling: dict[str, str] = {}
        self._names = self._parsed(names)

    def _parsed(self, names: Names) -> Names:
        """Sets aside what is said of labels, and restates a spread that is given on another scale."""
        our_labels = {label for variable in self.ours.values() for axis in variable.axes for label in axis}
        parsed = {}
        for name, theirs in names.items():
            spreads = [ours for ours, powers in SPREAD_POWERS.items() if ours in self.ours and name in powers]
            if name in self._our_parts:
                parsed[name] = theirs
            elif spreads:
                parsed[spreads[0]] = _raised(theirs, SPREAD_POWERS[spreads[0]][name])
            elif label_text(name) in our_labels and not callable(theirs):
                self._relabelling[label_text(name)] = label_text(theirs)
            else:
                raise InputError(f"names goes from the first model to the second: {unknown('name', name, self.ours)}")
        return parsed

    def named(self) -> list[Link]:
        """Those that the user states, and then those of equal names. Free variables come before derived ones."""
        stated = [self._stated(name, theirs) for name, theirs in self._names.items()]
        our_used = {link.ours.variable.name for link in stated}
        their_used = {link.theirs.variable.name for link in stated if link.theirs}
        links = []
        for name in self.ours:
            if name not in our_used and name not in their_used and (link := self._by_name(name)):
                links.append(link)
        return stated + sorted(links, key=self.free_ends, reverse=True)

    def free_ends(self, link: Link) -> int:
        """How many of its two ends are free variables."""
        is_theirs_free = link.theirs is None or link.theirs.variable.name in self._their_free
        return (link.ours.variable.name in self._our_free) + is_theirs_free

    def declared(self) -> tuple[list[str], list[str]]:
        """Each model's variables and entries, in its own order."""
        return list(self._our_parts), list(self._their_parts)

    def has_free_end(self, ours: str, theirs: str) -> bool:
        return ours in self._our_free or theirs in self._their_free

    def unlinked(self, links: Sequence[Link]) -> tuple[list[str], list[str]]:
        """Each model's free variables that these links leave out. A vector is given with its shape, as "theta (8)"."""
        ours = {link.ours.variable.name for link in links}
        theirs = {link.theirs.variable.name for link in links if link.theirs}
        return (
            [_with_shape(each) for name, each in self.ours.items() if name in self._our_free - ours],
            [_with_shape(each) for name, each in self.theirs.items() if name in self._their_free - theirs],
        )

    def _by_name(self, name: str) -> Link | None:
        if name in self.theirs:
            return self.link(name, name)
        for other, power in SPREAD_POWERS.get(name, {}).items():
            if other in self.theirs and other not in self.ours:
                return self.link(name, f"{other}^{power}")
        return None

    def _stated(self, name: str, theirs: Any) -> Link:
        ours = self._our_parts[name]
        if callable(theirs):
            return Link(name, "a function", ours, partial(_by_function, name, theirs, ours.places.size), is_stated=True)
        if not isinstance(theirs, str):
            raise InputError(f"names[{name!r}] must be a name, an expression or a function, not {theirs!r:.100}")
        try:
            link = self.link(name, theirs, is_stated=True)
        except InputError as error:
            raise InputError(f"names[{name!r}] is read in the second model: {error}") from None
        if link is None:
            raise InputError(f"names[{name!r}]: {theirs} does not have the shape of {name}, {_shape(name, ours)}")
        return link

    def link(self, name: str, text: str, *, is_stated: bool = False) -> Link | None:
        """`text` is a variable, an entry or an expression in the second model. None if the shapes differ."""
        ours = self._our_parts[name]
        plain = text if text in self._their_parts else text.removesuffix(TRANSPOSED)
        if plain not in self._their_parts:
            return self._by_expression(name, text, is_stated)
        theirs = self._their_parts[plain]
        if theirs.places.size != ours.places.size:
            return None
        if theirs.places.size == 1:
            return Link(name, text, ours, theirs.of, theirs, is_stated)
        arranged = self._arrangement(ours.variable, theirs.variable, is_transposed=plain != text)
        if arranged is None:
            return None
        theirs = Entries(theirs.variable, arranged.places)
        return Link(
            name, text, ours, theirs.of, theirs, is_stated, arranged.has_guessed_order, arranged.may_be_transposed
        )

    def with_sorted_labels(self, link: Link) -> Link | None:
        """Where one model counts the labels of the other, it may have sorted them first. None if that is no change."""
        if link.theirs is None or link.theirs.places.size == 1:
            return None
        theirs = link.theirs.variable
        is_transposed = link.text != theirs.name
        arranged = self._arrangement(link.ours.variable, theirs, is_transposed=is_transposed, sorts_labels=True)
        if arranged is None or np.array_equal(arranged.places, link.theirs.places):
            return None
        entries = Entries(theirs, arranged.places)
        return replace(link, compute=entries.of, theirs=entries)

    def _by_expression(self, name: str, text: str, is_stated: bool) -> Link | None:
        ours = self._our_parts[name]
        parsed = self._scope.parsed(self._scope.tokens(text))
        expressions = list(parsed.values()) if isinstance(parsed, dict) else [parsed]
        if len(expressions) != ours.places.size:
            return None
        used = {entry: self._their_parts[entry] for expression in expressions for entry in names_in(expression)}
        if not used:
            raise InputError(f"{text} has no variable in it")
        # The result has the axes of any vector that it is computed from.
        vectors = [part.variable for part in used.values() if len(part.variable.entries) == len(expressions) > 1]
        arranged = self._arrangement(ours.variable, vectors[0]) if vectors else None
        if arranged:
            expressions = [expressions[place] for place in arranged.places]
        return Link(name, text, ours, partial(_evaluated, expressions, used), is_stated=is_stated)

    def _arrangement(
        self, ours: Variable, theirs: Variable, *, is_transposed: bool = False, sorts_labels: bool = False
    ) -> _Arrangement | None:
        """Of two variables with as many entries. None if no order of their axes fits."""
        our_axes = [axis for axis, length in enumerate(ours.shape) if length > 1]
        their_axes = [axis for axis, length in enumerate(theirs.shape) if length > 1]
        if 1 in (len(our_axes), len(their_axes)) and len(our_axes) != len(their_axes):
            return _Arrangement(_flattened(ours, theirs, by_columns=is_transposed), may_be_transposed=True)
        if is_transposed:
            their_axes.reverse()
        orders = [tuple(their_axes)]
        if len(their_axes) <= _MOST_PERMUTED_AXES and not is_transposed:
            orders = list(permutations(their_axes))
        our_lengths = [ours.shape[axis] for axis in our_axes]
        orders = [order for order in orders if [theirs.shape[axis] for axis in order] == our_lengths]
        if not orders:
            return None

        def likeness(order: Sequence[int]) -> int:
            return sum(self._are_alike(ours, mine, theirs, other) for mine, other in zip(our_axes, order, strict=True))

        order = max(orders, key=likeness)
        single_axes = [axis for axis in range(len(theirs.shape)) if axis not in order]
        places = np.arange(math.prod(theirs.shape)).reshape(theirs.shape).transpose(*order, *single_axes)
        is_guess = False
        for number, (mine, other) in enumerate(zip(our_axes, order, strict=True)):
            by_label = self._by_label(ours.axes[mine], theirs.axes[other])
            if by_label:
                places = places.take(by_label, axis=number)
            elif not counts_up(ours.axes[mine]) and not counts_up(theirs.axes[other]):
                is_guess = True
            elif sorts_labels:
                our_ranks = np.argsort(_sorting(ours.axes[mine]))
                places = places.take(_sorting(theirs.axes[other])[our_ranks], axis=number)
        return _Arrangement(places.ravel(), is_guess, may_be_transposed=len(orders) > 1 and not likeness(order))

    def _by_label(self, ours: Sequence[str], theirs: Sequence[str]) -> list[int] | None:
        """Labels that only count, from 0 or from 1, are positions, and give no order but their own."""
        mapped = relabelled(ours, self._relabelling)
        if mapped == list(ours) and (counts_up(ours) or counts_up(theirs)):
            return None
        return positions_by_label(mapped, theirs)

    def _are_alike(self, ours: Variable, our_axis: int, theirs: Variable, their_axis: int) -> bool:
        """Whether two axes have one name, or the same labels."""
        our_name = ours.dims[our_axis : our_axis + 1]
        if our_name not in ((), (UNNAMED_AXIS,)) and our_name == theirs.dims[their_axis : their_axis + 1]:
            return True
        return self._by_label(ours.axes[our_axis], theirs.axes[their_axis]) is not None


def _sorting(labels: Sequence[str]) -> Array:
    if all(label.isdecimal() for label in labels):
        return np.argsort([int(label) for label in labels])
    return np.argsort(labels)


def _flattened(ours: Variable, theirs: Variable, *, by_columns: bool) -> Array:
    """The places of our entries, where one variable is a vector that holds the other's rows or columns end to end."""
    places = np.arange(len(ours.entries))
    if not by_columns:
        return places
    if max(theirs.shape) == places.size:
        return places.reshape(ours.shape, order="F").ravel()
    return places.reshape(theirs.shape).ravel(order="F")


def _variables(model: ProbabilisticModel) -> dict[str, Variable]:
    """By name. An empty vector has no entry to match."""
    empty = set()
    if model.density:
        empty = {quantity.name for quantity in model.density.problem.quantities if not quantity.value.size}
    return {variable.name: variable for variable in model.variables if variable.name not in empty}


def _parts(variables: Mapping[str, Variable]) -> dict[str, Entries]:
    """Each variable and each of its entries, by name."""
    parts: dict[str, Entries] = {}
    for name, variable in variables.items():
        parts |= {entry: Entries(variable, np.array([place])) for place, entry in enumerate(variable.entries)}
        parts[name] = Entries(variable, np.arange(len(variable.entries)))
    return parts


def _with_shape(variable: Variable) -> str:
    return f"{variable.name} ({' × '.join(map(str, variable.shape))})" if variable.shape else variable.name


def _shape(name: str, entries: Entries) -> str:
    if name != entries.variable.name or not entries.variable.shape:
        return "which is one number"
    return f"which is {entries.variable.shape}"


def _raised(theirs: Any, power: int) -> Any:
    if callable(theirs):
        return lambda values: np.asarray(theirs(values)) ** power
    return f"({theirs})^{power}"


def _evaluated(expressions: Sequence[Expression], used: Mapping[str, Entries], values: Params) -> Array:
    by_entry = {name: entry.of(values)[0] for name, entry in used.items()}
    return np.array([evaluate(expression, by_entry) for expression in expressions])


class _AsOneChain(Mapping[str, Array]):
    """Values shaped (chain, draw, ...), which is how a user's function gets the draws of a fit too."""

    def __init__(self, values: Params) -> None:
        self._values = values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self._values[name])[None]


def _by_function(name: str, function: Callable[[Params], Any], size: int, values: Params) -> Array:
    try:
        result = np.asarray(function(_AsOneChain(values)), dtype=float)
    except Exception as error:
        problem = f"names[{name!r}] raised {type(error).__name__}: {first_line(error)}"
        raise InputError(f"{problem}. It is given one mapping, of arrays shaped (chain, draw, ...)") from error
    if result.ndim < 2 or result.shape[0] != 1 or math.prod(result.shape[2:]) != size:
        raise InputError(f"names[{name!r}] must map arrays shaped (chain, draw, ...) to the draws of {name}")
    return result.reshape(-1, size).T
