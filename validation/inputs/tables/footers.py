"""Finds a table's footer: lines of prose below the last row, such as "Source: the 2020 census"."""

import re
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import is_missing, text_of
from conjcheck.validation.inputs.tables.grid import quoted
from conjcheck.validation.inputs.tables.numeric import is_number

# A footer has at most this many lines.
_LONGEST_FOOTER = 50
# How notes usually start: with a footnote's sign, a count of rows, "Source:" or "Exported on".
# The fence that closes a block of Markdown counts as one.
_NOTE_OPENING = re.compile(
    r"```$|[#*†©].*\s|\(\d+ rows?|(data )?(sources?|notes?|quelle|fuente)\s*:"
    r"|(exported|generated|downloaded|(last )?updated)(:| on | by | at | from | \d)",
    re.IGNORECASE,
)
# A colon as in a sentence, and not as in 12:30.
_PROSE_COLON = re.compile(r"\D:(\s|$)")


class _LeadingCell(NamedTuple):
    """The first filled cell of a line, and what it is compared with."""

    text: str
    column: int
    # The distinct values higher up in its column.
    texts_above: list[str]
    # Whether a blank line comes just before it, and none before that.
    is_set_apart: bool

    @property
    def is_below_numbers(self) -> bool:
        return all(map(is_number, self.texts_above))

    @property
    def opens_a_note(self) -> bool:
        """Whether it starts as notes do, and no cell above it does."""
        return bool(_NOTE_OPENING.match(self.text)) and not any(map(_NOTE_OPENING.match, self.texts_above))

    @property
    def is_prose(self) -> bool:
        """Whether it has a colon or more words, unlike the cells above."""
        if self.text in self.texts_above:
            return False
        if _PROSE_COLON.search(self.text) and not any(map(_PROSE_COLON.search, self.texts_above)):
            return True
        most_words_above = max((len(text.split()) for text in self.texts_above), default=1)
        extra_words = len(self.text.split()) - most_words_above
        # Among numbers, "less than 5" is a mistyped value and not prose.
        if self.is_below_numbers and re.search(r"\d", self.text):
            extra_words -= 1
        return extra_words > 1 or (self.is_set_apart and extra_words > 0)


def footer_lines(tail: pd.DataFrame, used_columns: Collection[int]) -> list[int]:
    """Returns the line numbers of the footer, which has no value in a used column and starts as prose.

    `tail` holds the last rows that are not blank, indexed by line. They are tried from the bottom up, until one could
    be data. If that one also looks like a note, the user is asked to decide.
    """
    footer_start = len(tail)
    last_row = len(tail) - 1
    for row in range(last_row, max(0, last_row - _LONGEST_FOOTER), -1):
        cell = _leading_cell(tail, row)
        is_alone = tail.iloc[row].count() == 1
        is_note = cell.opens_a_note or (cell.is_prose and (is_alone or cell.is_set_apart))

        if _holds_a_value(tail, row, used_columns):
            if is_note and not is_alone:
                raise _footer_or_row(tail.index[row], cell)
            break
        # If only this column of labels is used, any text would do as a label.
        if set(used_columns) == {cell.column} and not cell.is_below_numbers and not cell.opens_a_note:
            if is_note:
                raise _footer_or_row(tail.index[row], cell)
            break

        # In a used column, a new label with nothing beside it would only make an empty group.
        is_stray = not cell.is_below_numbers if cell.column in used_columns else cell.is_set_apart
        if is_note or (is_alone and is_stray):
            footer_start = row
    return list(tail.index[footer_start:])


def _leading_cell(tail: pd.DataFrame, row: int) -> _LeadingCell:
    column = tail.iloc[row].first_valid_index()
    cells = tail[column]
    texts_above = [text for text in map(text_of, cells.iloc[:row].unique()) if not is_missing(text)]
    line_steps = tail.index[1 : row + 1] - tail.index[:row]
    is_set_apart = line_steps[-1] > 1 and bool((line_steps[:-1] == 1).all())
    return _LeadingCell(text_of(cells.iloc[row]), column, texts_above, is_set_apart)


def _holds_a_value(tail: pd.DataFrame, row: int, used_columns: Collection[int]) -> bool:
    """Whether a used cell of this row has a number, NA, or a label that was seen before."""
    for column in used_columns:
        cells = tail[column]
        text = text_of(cells.iloc[row])
        if not text:
            continue
        if is_number(text) or is_missing(text) or text in map(text_of, cells.iloc[:row]):
            return True
    return False


def _footer_or_row(line: int, cell: _LeadingCell) -> InputError:
    return InputError(
        f"line {line} ({quoted(cell.text)}) could be a footer or a row: remove it, or move it up if it is data"
    )
