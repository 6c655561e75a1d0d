"""A model's unknowns, and the names of their scalar entries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from analytic.domains import Array, Values

# Values by variable. Leading axes, such as chain and draw, come before the variable's own.
type Params = Mapping[str, Values]


class Support(StrEnum):
    REAL = "real"
    POSITIVE = "positive"
    UNIT = "unit"
    CIRCLE = "circle"
    SIMPLEX = "simplex"
    DEFINITE = "positive definite"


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
    labels: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        if not self.labels:
            return ()
        return (len(self.labels),) * (2 if self.support is Support.DEFINITE else 1)

    @property
    def entries(self) -> dict[str, tuple[int, ...]]:
        """Each scalar's name and index. A symmetric matrix lists its upper triangle."""
        if not self.labels:
            return {self.name: ()}
        indices = (index for index in np.ndindex(self.shape) if index[0] <= index[-1])
        return {f"{self.name}[{','.join(self.labels[i] for i in index)}]": index for index in indices}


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
