"""A model's unknowns, and the names of their scalar entries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array, Values

# Values by variable. Leading axes, such as chain and draw, come before the variable's own.
type Params = Mapping[str, Values]

# The name of an axis whose model gives it none, so that its labels are mere positions.
UNNAMED_AXIS = "None"


class Support(StrEnum):
    """The set in which a variable lies."""

    REAL = "real"
    POSITIVE = "positive"
    UNIT = "unit"
    CIRCLE = "circle"
    SIMPLEX = "simplex"
    DEFINITE = "positive definite"
    # Each entry has the support of its own marginal, which may be discrete, and the joint one is not stated.
    BY_ENTRY = "by entry"


# The ends of each support that a scalar can have.
BOUNDS = {
    Support.REAL: (-np.inf, np.inf),
    Support.POSITIVE: (0.0, np.inf),
    Support.UNIT: (0.0, 1.0),
    Support.CIRCLE: (-np.pi, np.pi),
}


@dataclass(frozen=True)
class Variable:
    """A scalar, vector or array of unknowns. Its scalar entries have names such as "tau", "w[x]" or "cov[a,b]"."""

    name: str
    support: Support
    # The labels along the first axis, and along both of a positive definite matrix. A scalar has none.
    labels: tuple[str, ...] = ()
    # The labels along each later axis.
    further_axes: tuple[tuple[str, ...], ...] = ()
    # The axes' names, where the model gives them.
    dims: tuple[str, ...] = field(default=(), compare=False)

    @property
    def axes(self) -> tuple[tuple[str, ...], ...]:
        """The labels along every axis."""
        if not self.labels:
            return ()
        if self.support is Support.DEFINITE:
            return (self.labels, self.labels)
        return (self.labels, *self.further_axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @cached_property
    def entries(self) -> dict[str, tuple[int, ...]]:
        """Each scalar entry's index, by name. A symmetric matrix lists only its upper triangle."""
        if not self.labels:
            return {self.name: ()}
        indices = list(np.ndindex(self.shape))
        if self.support is Support.DEFINITE:
            indices = [(row, column) for row, column in indices if row <= column]
        return {f"{self.name}[{','.join(self.labels_at(index))}]": index for index in indices}

    def labels_at(self, index: tuple[int, ...]) -> list[str]:
        return [axis[position] for axis, position in zip(self.axes, index, strict=True)]


def label_text(value: object) -> str:
    """Return a label as text. A spreadsheet's 3.0 is the label 3."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def flatten(variables: Iterable[Variable], params: Params) -> dict[str, Array]:
    """Split values by variable into values by scalar entry. Variables that `params` lacks are left out."""
    by_entry = {}
    for variable in variables:
        if variable.name not in params:
            continue
        values = np.asarray(params[variable.name])
        for name, index in variable.entries.items():
            by_entry[name] = values[..., *index]  # type: ignore[arg-type]
    return by_entry


class Point(NamedTuple):
    """A mode or a maximum likelihood estimate. Variables for which none exists are absent, and the note says why."""

    values: Params
    note: str | None = None
    # Whether the density grows without bound there.
    unbounded: bool = False
