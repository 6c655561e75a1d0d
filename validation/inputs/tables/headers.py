"""Finds the header among the first lines of a file, which may start with titles, and the wanted columns in it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.inputs.tables.cells import text_of
from conjcheck.validation.inputs.tables.numeric import is_number

# The header must be within this many lines of the top.
HEADER_WITHIN = 50


class SplitLine(NamedTuple):
    """A line that is not blank, split into cells."""

    # Line numbers, from 1. They differ where a quoted cell runs over several lines.
    first: int
    last: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells up to the last that is filled."""
        return max(position for position, cell in enumerate(self.cells, 1) if cell)

    @property
    def has_number(self) -> bool:
        return any(map(is_number, self.cells))

    def follows(self, other: "SplitLine") -> bool:
        """Whether this comes straight after `other`, with no blank line between."""
        return self.first == other.last + 1


class Header(NamedTuple):
    """The line that names the columns."""

    line: SplitLine
    # The lines above it.
    titles: Sequence[SplitLine]
    # How many of the wanted columns it names.
    n_wanted: int = 0
    # If it may not be the header, the message that says why.
    doubt: str | None = None


def folded(name: object) -> str:
    """Returns a column's name in the form in which names are compared: without case, or stray spaces and marks."""
    words = text_of(name).replace("\ufeff", "").split()
    return unicodedata.normalize("NFC", " ".join(words).casefold())


def column_positions(header: Sequence[Any], wanted: Iterable[str]) -> dict[str, int]:
    """Returns the position of each wanted column. An exact match outranks those that differ in case or spaces."""
    positions = {}
    for name in wanted:
        loose_matches = [i for i, cell in enumerate(header) if folded(name) in (folded(cell), folded(str(cell)))]
        exact_matches = [i for i in loose_matches if text_of(header[i]) == name]
        matches = exact_matches or loose_matches
        if not matches:
            raise unknown("column", name, [text for text in map(text_of, header) if text])
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {name!r}: rename all but one")
        positions[name] = matches[0]
    return positions


def find_header(lines: Sequence[SplitLine], wanted: Collection[str], numeric: Collection[str] = ()) -> Header:
    """Returns the first line that names the most `wanted` columns, and is neither a title nor a row.

    `numeric` are those of the wanted columns that must hold numbers. If no line names any, the lines' shape decides.
    """
    wanted_names = set(map(folded, wanted))
    names_by_line = [wanted_names.intersection(map(folded, line.cells)) for line in lines]
    n_wanted = max(map(len, names_by_line))
    if n_wanted == 0:
        header = _header_by_shape(lines)
        # The message that a wanted column is not there helps more than any doubt.
        return header._replace(doubt=None) if wanted else header

    first, *later = [i for i, names in enumerate(names_by_line) if len(names) == n_wanted]
    names = names_by_line[first]
    # The name of a column of numbers, if it is a word, cannot be one of its values.
    cannot_be_row = any(name in names and not is_number(name) for name in map(folded, numeric))
    first_positions = _positions_of(names, lines[first])
    later_positions = [_positions_of(names, lines[i]) for i in later]

    if later:
        second = later[0]
        is_wider = all(lines[second].width > line.width for line in lines[first:second])
        is_set_apart = not lines[second].follows(lines[second - 1])
        if is_wider or (second == first + 1 and is_set_apart):
            # The first is either a title that names a column, or a header over a row that has its name as a value.
            names_move = len(later) == 1 and later_positions[0] != first_positions
            is_certain = cannot_be_row or (is_wider and (is_set_apart or names_move))
            doubt = None if is_certain else _either_could_be_header(lines[first], lines[second])
            return Header(lines[second], lines[:second], n_wanted, doubt)

    if not cannot_be_row and _continues_block(lines, first):
        # It may be one row among others, which has the name as a value.
        by_shape = _header_by_shape(lines)
        names_recur = first_positions in later_positions
        is_among_rows = lines[first].width > 1 and by_shape.line.first < lines[first - 1].first
        names_are_numbers = all(map(is_number, names))
        is_more_like_row = lines[first].has_number and not by_shape.line.has_number
        if names_recur or is_among_rows or names_are_numbers or is_more_like_row:
            return by_shape._replace(doubt=None)
    return Header(lines[first], lines[:first], n_wanted)


def _positions_of(names: Collection[str], line: SplitLine) -> list[int]:
    return [position for position, cell in enumerate(line.cells) if folded(cell) in names]


def _continues_block(lines: Sequence[SplitLine], index: int) -> bool:
    """Whether a line comes straight after one that is at least as wide."""
    if index == 0:
        return False
    previous = lines[index - 1]
    return lines[index].follows(previous) and previous.width >= lines[index].width


def _starts_block(lines: Sequence[SplitLine], index: int) -> bool:
    """Whether a line has a blank line above it, and none between it and the next."""
    if lines[index].follows(lines[index - 1]):
        return False
    is_last = index == len(lines) - 1
    return is_last or lines[index + 1].follows(lines[index])


def _usual_width(lines: Sequence[SplitLine]) -> int:
    """Returns the commonest width of the lines with several filled cells, and the greater in a tie."""
    counts = Counter(line.width for line in lines if sum(map(bool, line.cells)) > 1)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _header_by_shape(lines: Sequence[SplitLine]) -> Header:
    """Returns the first line that is as wide as the rows, unless a blank line and another line of words follow it."""
    usual_width = _usual_width(lines)
    chosen, *later = [i for i, line in enumerate(lines) if line.width >= usual_width]
    doubt = None
    for index in later:
        line = lines[index]
        if not _starts_block(lines, index) or all(map(is_number, line.cells)):
            break
        # Only words above numbers are surely a header.
        if line.has_number or not any(below.has_number for below in lines[index:]):
            doubt = _either_could_be_header(lines[chosen], line)
        chosen = index

    line = lines[chosen]
    if all(map(is_number, line.cells[: line.width])):
        doubt = f"line {line.first} holds only numbers: add a header that names the columns"
    return Header(line, lines[:chosen], doubt=doubt)


def _either_could_be_header(upper: SplitLine, lower: SplitLine) -> str:
    return f"line {upper.first} or line {lower.first} could be the header: remove what stands above the header"
