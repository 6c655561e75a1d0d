"""The values that a hyperparameter or a data column may take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type Values = Any  # a float, or an array of them

# Squares of anything larger overflow.
LARGEST = 1e150


@dataclass(frozen=True)
class Domain:
    description: str
    test: Callable[[Array], Values]

    def holds(self, values: Array) -> Array:
        return (np.abs(values) <= LARGEST) & self.test(values)

    def complaint(self, value: float) -> str:
        return f"{value:.15g} is " + ("too large" if abs(value) > LARGEST else f"not {self.description}")


REAL = Domain("a finite number", np.isfinite)
POSITIVE = Domain("a positive number", lambda v: v > 0)
NONNEGATIVE = Domain("zero or a positive number", lambda v: v >= 0)
COUNT = Domain("a count (0, 1, 2, ...)", lambda v: (v >= 0) & (v == np.floor(v)))
POSITIVE_COUNT = Domain("a whole number from 1", lambda v: (v >= 1) & (v == np.floor(v)))
BINARY = Domain("0 or 1", lambda v: (v == 0) | (v == 1))
ANGLE = Domain("an angle in radians, between -2 pi and 2 pi", lambda v: np.abs(v) <= 2 * np.pi + 0.01)
LABEL = Domain("a label", np.isfinite)
