"""The values that a hyperparameter or a data column may take."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type Values = Any  # a float, or an array of them

# Squares of anything larger overflow.
LARGEST = 1e150
# A full turn in radians, with room for one that was rounded up.
_LARGEST_ANGLE = 2 * np.pi + 0.01


@dataclass(frozen=True)
class Domain:
    """A set of numbers, with the words that describe one of them in an error message."""

    description: str
    test: Callable[[Array], Values]

    def holds(self, values: Array) -> Array:
        """Return whether each value is in the domain, and small enough to be squared."""
        return (np.abs(values) <= LARGEST) & self.test(values)

    def complaint(self, value: float) -> str:
        """Say what is wrong with a value that is not in the domain."""
        if abs(value) > LARGEST:
            return f"{value:.15g} is too large"
        return f"{value:.15g} is not {self.description}"


REAL = Domain("a finite number", np.isfinite)
POSITIVE = Domain("a positive number", lambda x: x > 0)
NONNEGATIVE = Domain("zero or a positive number", lambda x: x >= 0)
COUNT = Domain("a count (0, 1, 2, ...)", lambda x: (x >= 0) & (x == np.floor(x)))
POSITIVE_COUNT = Domain("a whole number from 1", lambda x: (x >= 1) & (x == np.floor(x)))
BINARY = Domain("0 or 1", lambda x: (x == 0) | (x == 1))
ANGLE = Domain("an angle in radians, between -2 pi and 2 pi", lambda x: np.abs(x) <= _LARGEST_ANGLE)
# By the time that it is checked, a label has been replaced by its position among the categories.
LABEL = Domain("a label", np.isfinite)
