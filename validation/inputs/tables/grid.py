"""The cells under a header, whatever kind of file they came from."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.headers import Header

CHUNK = 500_000  # rows
_MOST_RANGES = 10


@dataclass(frozen=True)
class Grid:
    names: Sequence[Any]
    # Given the columns that must stay text: all rows, indexed by line, with columns by position and NaN where empty.
    chunks: Callable[[Collection[int]], Iterable[pd.DataFrame]]
    # None where columns are stored with their names, so that there are rows but no lines.
    header: Header | None = None
    separator: str | None = None
    # The decimal marks seen in any column.
    marks: Collection[str] = ()
    notes: Sequence[str] = ()

    @property
    def unit(self) -> str:
        return "line" if self.header else "row"


def too_many_cells(line: int) -> InputError:
    return InputError(f"line {line} has more cells than the header (a decimal comma?)")


def numbered(unit: str, numbers: Any) -> str:
    """Such as "lines 2, 5–7", of numbers that rise."""
    numbers = np.asarray(numbers)
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    starts, ends = numbers[np.append(0, breaks + 1)][:_MOST_RANGES], numbers[np.append(breaks, -1)][:_MOST_RANGES]
    ranges = ", ".join(f"{a}–{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))
    more = int((numbers > ends[-1]).sum())
    return f"{unit}{'s' * (len(numbers) > 1)} {ranges}" + (f" and {more:,} more" if more else "")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:39]}…")
