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


class Support(StrEnum):
    REAL = "real"
    POSITIVE = "positive"
    UNIT = "unit"
    CIRCLE = "circle"
    SIMPLEX = "simplex"
    DEFINITE = "positive definite"
    # Each entry has the support of its own marginal, which may be discrete, and the joint one is not stated.
    BY_ENTRY = "by entry"


BOUNDS = {
    Support.REAL: (-np.inf, np.inf),
    Support.POSITIVE: (0.0, np.inf),
    Support.UNIT: (0.0, 1.0),
    Support.CIRCLE: (-np.pi, np.pi),
}


@dataclass(frozen=True)
class Variable:
    name: str
    support: Support
    # Along the first axis, and along both of a positive definite matrix.
    labels: tuple[str, ...] = ()
    further_axes: tuple[tuple[str, ...], ...] = ()
    # The axes' names, where the model gives them.
    dims: tuple[str, ...] = field(default=(), compare=False)

    @property
    def axes(self) -> tuple[tuple[str, ...], ...]:
        if not self.labels:
            return ()
        return (self.labels, self.labels) if self.support is Support.DEFINITE else (self.labels, *self.further_axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @cached_property
    def entries(self) -> dict[str, tuple[int, ...]]:
        """Each scalar's name and index. A symmetric matrix lists its upper triangle."""
        if not self.labels:
            return {self.name: ()}
        indices = (i for i in np.ndindex(self.shape) if self.support is not Support.DEFINITE or i[0] <= i[1])
        return {f"{self.name}[{','.join(self.labels_at(index))}]": index for index in indices}

    def labels_at(self, index: tuple[int, ...]) -> list[str]:
        return [axis[i] for axis, i in zip(self.axes, index, strict=True)]


def label_text(value: object) -> str:
    """A label as text. A spreadsheet's 3.0 is the label 3."""
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def flatten(variables: Iterable[Variable], params: Params) -> dict[str, Array]:
    return {
        name: np.asarray(params[variable.name])[..., *index]  # type: ignore[arg-type]
        for variable in variables
        if variable.name in params
        for name, index in variable.entries.items()
    }


class Point(NamedTuple):
    """A mode or an ML estimate. Variables for which none exists are absent, and the note says why."""

    values: Params
    note: str | None = None
    unbounded: bool = False
