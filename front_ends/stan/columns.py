"""The variables of a Stan program, from the names of the columns that it writes, such as `Sigma.2.1`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array


class Columns(NamedTuple):
    """One variable's."""

    name: str
    # For each entry, in the variable's own shape: the number of its column.
    numbers: Array

    @property
    def axes(self) -> tuple[tuple[str, ...], ...]:
        """The labels along each axis, which count from 1."""
        return tuple(tuple(str(label) for label in range(1, length + 1)) for length in self.numbers.shape)


def _split(column: str) -> tuple[str, tuple[int, ...]]:
    """A column's variable and index. Each part of a tuple (`t:1`) or of a complex number (`z.real`) is a variable."""
    stem, *parts = column.replace(":", ".:").split(".")
    index = tuple(int(part) - 1 for part in parts if part.isdigit())
    suffix = "".join(part if part.startswith(":") else f".{part}" for part in parts if not part.isdigit())
    return stem + suffix, index


def by_variable(column_names: Sequence[str]) -> list[Columns]:
    """In the order of the program. A variable with no entries has no columns, and is left out."""
    numbers_by_variable: dict[str, dict[tuple[int, ...], int]] = defaultdict(dict)
    for number, column in enumerate(column_names):
        name, index = _split(column)
        numbers_by_variable[name][index] = number
    variables = []
    for name, number_by_index in numbers_by_variable.items():
        numbers = np.zeros([last + 1 for last in max(number_by_index)], dtype=int)
        for index, number in number_by_index.items():
            numbers[index] = number
        variables.append(Columns(name, numbers))
    return variables
