"""Finding the header and the wanted columns among the first lines of a file."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.inputs.tables.cells import is_number, text_of

HEADER_WITHIN = 50  # lines


class Line(NamedTuple):
    """One that is not blank. A quoted cell may run on to `last`."""

    first: int
    last: int
    cells: list[str]

    @property
    def reach(self) -> int:
        """How far to the right it is filled."""
        return max(i for i, cell in enumerate(self.cells, 1) if cell)

    def follows(self, other: "Line") -> bool:
        return self.first == other.last + 1


class Header(NamedTuple):
    line: Line
    above: Sequence[Line]
    named: int = 0  # how many of the wanted columns
    doubt: str | None = None


def folded(name: object) -> str:
    return unicodedata.normalize("NFC", " ".join(text_of(name).replace("\ufeff", "").split()).casefold())


def column_positions(header: Sequence[Any], wanted: Iterable[str]) -> dict[str, int]:
    positions = {}
    for name in wanted:
        alike = [i for i, cell in enumerate(header) if folded(name) in (folded(cell), folded(str(cell)))]
        matches = [i for i in alike if text_of(header[i]) == name] or alike
        if not matches:
            raise unknown("column", name, filter(None, map(text_of, header)))
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {name!r}: rename all but one")
        positions[name] = matches[0]
    return positions


def _either(one: Line, other: Line) -> str:
    return f"line {one.first} or line {other.first} could be the header: remove what stands above the header"


def _has_number(line: Line) -> bool:
    return any(map(is_number, line.cells))


def _by_shape(lines: Sequence[Line]) -> Header:
    """The first line that is as wide as the rows, unless it is set apart from a line of words above them."""
    reaches = Counter(line.reach for line in lines if sum(map(bool, line.cells)) > 1)
    usual = max(reaches, key=lambda reach: (reaches[reach], reach), default=1)
    wide = [i for i, line in enumerate(lines) if line.reach >= usual]
    i, doubt = wide[0], None
    for j in wide[1:]:
        apart = not lines[j].follows(lines[j - 1]) and all(after.follows(lines[j]) for after in lines[j + 1 : j + 2])
        if not apart or all(map(is_number, lines[j].cells)):
            break
        if _has_number(lines[j]) or not any(map(_has_number, lines[j:])):
            doubt = _either(lines[i], lines[j])
        i = j
    if all(map(is_number, lines[i].cells[: lines[i].reach])):
        doubt = f"line {lines[i].first} holds only numbers: add a header that names the columns"
    return Header(lines[i], lines[:i], 0, doubt)


def find_header(lines: Sequence[Line], wanted: Collection[str], numeric: Collection[str] = ()) -> Header:
    """The first line that can be the header: it names the most wanted columns, and is neither a title nor a row."""
    names = set(map(folded, wanted))
    found = [names.intersection(map(folded, line.cells)) for line in lines]
    if not (most := max(map(len, found))):
        # Better than any doubt is the message that a wanted column is not there.
        return _by_shape(lines)._replace(doubt=None) if wanted else _by_shape(lines)
    i, *later = (i for i, held in enumerate(found) if len(held) == most)
    # The name of a column of numbers, if it is a word, cannot be one of its values.
    sure = any(name in found[i] and not is_number(name) for name in map(folded, numeric))

    def places(k: int) -> list[int]:
        return [p for p, cell in enumerate(lines[k].cells) if folded(cell) in found[i]]

    if later:
        j = later[0]
        wider = all(lines[j].reach > line.reach for line in lines[i:j])
        apart = not lines[j].follows(lines[j - 1])
        if wider or (j == i + 1 and apart):
            # A title that names a column, or a header over a row that has its name as a value.
            clear = sure or (wider and (apart or (places(i) != places(j) and len(later) == 1)))
            return Header(lines[j], lines[:j], most, None if clear else _either(lines[i], lines[j]))
    if not sure and i and lines[i].follows(lines[i - 1]) and lines[i - 1].reach >= lines[i].reach:
        # It is one row among others, and the name is one of its values.
        shaped = _by_shape(lines)
        recurs = any(places(j) == places(i) for j in later)
        among_rows = lines[i].reach > 1 and shaped.line.first < lines[i - 1].first
        if recurs or among_rows or all(map(is_number, found[i])) or _has_number(lines[i]) > _has_number(shaped.line):
            return shaped._replace(doubt=None)
    return Header(lines[i], lines[:i], most)
