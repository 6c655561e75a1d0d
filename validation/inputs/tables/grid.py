"""The raw cells under a header, in one form for every kind of file, and how messages refer to them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.headers import Header

# How many rows of a large file are parsed at a time.
CHUNK_ROWS = 500_000
# How many ranges of lines a message lists.
_MOST_RANGES = 10
# How many characters of a cell a message quotes.
_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class Grid:
    """A table whose column names are known, but whose rows may still include blank lines, totals and a footer."""

    names: Sequence[Any]
    # Takes the positions of the columns that must stay text, and gives all rows in one or more DataFrames. Each is
    # indexed by line, has its columns by position, and holds NaN where a cell is empty.
    chunks: Callable[[Collection[int]], Iterable[pd.DataFrame]]
    # None where columns are stored with their names, so that there are rows but no lines.
    header: Header | None = None
    # None unless the file is delimited text.
    separator: str | None = None
    # The decimal marks that were seen in any column.
    decimal_marks: Collection[str] = ()
    notes: Sequence[str] = ()

    @property
    def unit(self) -> str:
        """The word by which messages count this table's rows."""
        return "line" if self.header else "row"


def too_many_cells(line: int) -> InputError:
    return InputError(f"line {line} has more cells than the header (a decimal comma?)")


def numbered(unit: str, numbers: Any) -> str:
    """Returns a phrase such as "lines 2, 5–7", for numbers that rise."""
    numbers = np.asarray(numbers)
    before_gaps = np.flatnonzero(np.diff(numbers) != 1)
    starts = numbers[np.append(0, before_gaps + 1)][:_MOST_RANGES]
    ends = numbers[np.append(before_gaps, -1)][:_MOST_RANGES]
    ranges = [f"{start}–{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True)]

    noun = f"{unit}s" if len(numbers) > 1 else unit
    phrase = f"{noun} {', '.join(ranges)}"
    n_unlisted = int((numbers > ends[-1]).sum())
    if n_unlisted:
        phrase += f" and {n_unlisted:,} more"
    return phrase


def quoted(text: str) -> str:
    """Returns a cell's text in quotes, cut short if it is long."""
    if len(text) > _LONGEST_QUOTE:
        text = f"{text[: _LONGEST_QUOTE - 1]}…"
    return repr(text)
