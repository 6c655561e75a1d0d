"""The one kind of table that HTML, Markdown and the terminal all render."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from conjcheck.validation.results.verdicts import Verdict

type Tone = Verdict | Literal["advice"] | None

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


class Cell(str):
    """Text with a colour, the position of the case that it links to, and the number that it sorts by."""

    tone: Tone
    case: int | None
    order: float | None

    def __new__(cls, text: str, *, tone: Tone = None, case: int | None = None, order: float | None = None) -> Self:
        cell = super().__new__(cls, text)
        cell.tone, cell.case, cell.order = tone, case, order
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
    # Whether its first two cells label a row of like cells, which a narrow screen sets out in a grid.
    is_matrix: bool = False


def printable(text: object) -> str:
    """Control characters would break XML and drive terminals."""
    return _UNPRINTABLE.sub(" ", str(text))
