"""The one kind of table that HTML, Markdown and the terminal all render."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

from conjcheck.validation.results.verdicts import Verdict

# What a cell's colour stands for.
type Tone = Verdict | Literal["advice"] | None

# The text of a cell that has no value.
MISSING = "–"
# Control characters, surrogates, non-characters, and the marks that change the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


class Cell(str):
    """Text with a colour, the position of the case that it links to, and the number that it sorts by."""

    tone: Tone
    case: int | None
    order: float | None

    def __new__(cls, text: str, *, tone: Tone = None, case: int | None = None, order: float | None = None) -> Self:
        cell = super().__new__(cls, text)
        cell.tone = tone
        cell.case = case
        cell.order = order
        return cell


class Table(NamedTuple):
    """Each cell is plain text or a `Cell`. A row whose first cell is empty continues the one above."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Explains the table's terms.
    note: str = ""
    # Whether a browser offers to sort and filter the rows.
    sortable: bool = False
    # Whether a browser shows every row of a long table, rather than a box that scrolls.
    whole: bool = False
    # Whether a row is two labels and then like cells, as in a target, a measure, and its value for each sampler. A
    # narrow screen sets those out in a grid.
    is_matrix: bool = False


class TableColumn(NamedTuple):
    """One column of a table that is built column by column."""

    heading: str
    cells: Sequence[str]
    # The key of the glossary's entry that explains the column, if any does.
    term: str | None = None


def filled(columns: Iterable[TableColumn]) -> list[TableColumn]:
    """Returns the columns, without those whose every cell is missing."""
    return [column for column in columns if set(column.cells) != {MISSING}]


def header_of(columns: Sequence[TableColumn]) -> list[str]:
    return [column.heading for column in columns]


def rows_of(columns: Sequence[TableColumn]) -> list[list[str]]:
    return [list(row) for row in zip(*(column.cells for column in columns), strict=True)]


def omission_row(count: int, width: int) -> list[str]:
    """Returns a row of `width` cells that stands for `count` rows that are left out."""
    return [f"{count:,} more in results.json"] + [""] * (width - 1)


def printable(text: object) -> str:
    """Returns the text with spaces for control characters, which would break XML and drive terminals."""
    return _UNPRINTABLE.sub(" ", str(text))
