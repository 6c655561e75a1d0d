"""Lines of prose below the last row."""

import re
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import is_missing, is_number, text_of
from conjcheck.validation.inputs.tables.grid import quoted

FOOTER_WITHIN = 50  # lines
_OPENING = re.compile(
    r"[#*†©].*\s|\(\d+ rows?|(data )?(sources?|notes?|quelle|fuente)\s*:"
    r"|(exported|generated|downloaded|(last )?updated)(:| on | by | at | from | \d)",
    re.IGNORECASE,
)


class _Cell(NamedTuple):
    """The first filled cell of a line, against those above it."""

    text: str
    column: int
    above: list[str]
    set_apart: bool  # by the only blank line so far

    @property
    def among_numbers(self) -> bool:
        return all(map(is_number, self.above))

    @property
    def opens_a_note(self) -> bool:
        return bool(_OPENING.match(self.text)) and not any(map(_OPENING.match, self.above))

    @property
    def is_prose(self) -> bool:
        """Unlike the cells above, it has a colon or more words. "less than 5" is no prose among numbers."""
        extra = len(self.text.split()) - max((len(text.split()) for text in self.above), default=1)
        if self.among_numbers and re.search(r"\d", self.text):
            extra -= 1
        colon = re.compile(r"\D:(\s|$)")
        new_colon = bool(colon.search(self.text)) and not any(map(colon.search, self.above))
        return self.text not in self.above and (new_colon or extra > 1 or (self.set_apart and extra > 0))


def _first_cell(tail: pd.DataFrame, position: int) -> _Cell:
    column, steps = tail.iloc[position].first_valid_index(), tail.index[1 : position + 1] - tail.index[:position]
    above = [text for text in map(text_of, tail[column].iloc[:position].unique()) if not is_missing(text)]
    return _Cell(text_of(tail[column].iloc[position]), column, above, steps[-1] > 1 and bool((steps[:-1] == 1).all()))


def _holds_a_value(tail: pd.DataFrame, position: int, used: Collection[int]) -> bool:
    """A used cell has a number, NA, or a label that was seen before."""
    for column in used:
        text = text_of(tail[column].iloc[position])
        if text and (is_number(text) or is_missing(text) or text in map(text_of, tail[column].iloc[:position])):
            return True
    return False


def footer_lines(tail: pd.DataFrame, used: Collection[int]) -> list[int]:
    """`tail` is the last rows that are not blank. A footer has no value in a used column, and starts as prose."""
    start = len(tail)
    for position in range(len(tail) - 1, max(0, len(tail) - 1 - FOOTER_WITHIN), -1):
        cell, alone = _first_cell(tail, position), tail.iloc[position].count() == 1
        is_note = cell.opens_a_note or (cell.is_prose and (alone or cell.set_apart))
        if _holds_a_value(tail, position, used):
            in_doubt = is_note and not alone
        elif set(used) == {cell.column} and not cell.among_numbers and not cell.opens_a_note:
            # Any text would do as a label.
            in_doubt = is_note
        else:
            # A new label with nothing beside it would only make an empty group.
            stray = cell.set_apart if cell.column not in used else not cell.among_numbers
            start = position if is_note or (alone and stray) else start
            continue
        if in_doubt:
            raise InputError(
                f"line {tail.index[position]} ({quoted(cell.text)}) could be a footer or a row: "
                "remove it, or move it up if it is data"
            )
        break
    return list(tail.index[start:])
