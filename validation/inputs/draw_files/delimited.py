"""Reads draws from delimited text, such as CSV, into a DataFrame with the file's own rows and columns."""

import csv
import re
from collections.abc import Collection

import pandas as pd

from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.validation.cases.draws import tabular
from conjcheck.validation.cases.draws.spellings import stem_of
from conjcheck.validation.inputs.tables.decoding import EncodedText
from conjcheck.validation.inputs.tables.delimited import DelimitedText
from conjcheck.validation.inputs.tables.numeric import parse_numbers

# Columns that say which chain and draw a row is of.
_INDEX_NAMES = (*tabular.CHAIN_NAMES, *tabular.DRAW_NAMES)
_BOOLEAN_VALUES = {"true": 1.0, "false": 0.0}
# A header whose names are all in quotes, as R writes it, and the next line if that starts with a quoted row name.
_QUOTED_HEADER = re.compile(r'"[^"\n]*"(?P<separator>[ \t,;])"[^"\n]*"(?:(?P=separator)"[^"\n]*")*\r?\n(?:".*)?')
# The last row is compared with at most this many rows before it.
_ROWS_COMPARED = 200
# Those rows are looked for within this many characters of the end.
_TAIL_CHARACTERS = 200_000


def read_frame(text: str, wanted: Collection[str]) -> pd.DataFrame:
    """Returns every named column, indexed by line. The `wanted` ones must hold numbers; others may hold anything."""
    wanted_stems = {stem_of(name).casefold() for name in (*wanted, *tabular.VALUE_NAMES)}
    text = _undo_write_table(text)
    table = DelimitedText(
        EncodedText(text.encode(), "utf-8"), wanted=[*_INDEX_NAMES, *tabular.VALUE_NAMES, "lp__", *wanted]
    )
    require_whole_last_row(text, table.separator)

    positions = _column_positions(table.names, wanted_stems)
    label_names = {name for name in positions if name.casefold() in (*_INDEX_NAMES, *tabular.PARAMETER_NAMES)}
    label_names -= set(wanted)
    frame = table.read(positions, numeric=positions.keys() - label_names)

    columns = {}
    for name, cells in frame.items():
        if name in label_names or cells.empty:
            columns[name] = cells
            continue
        try:
            columns[name] = _as_numbers(name, cells, table.separator)
        except RowError as error:
            if stem_of(_without_chain_prefix(name)).casefold() in wanted_stems:
                raise InputError(f"column {error}") from None
            columns[name] = cells
    return pd.DataFrame(columns)


def require_whole_last_row(text: str, separator: str) -> None:
    """Raises if the file was cut off: it then ends without a line break, in a row with too few cells or digits."""
    # The first of these lines is the header, or only part of a line.
    lines = text[-_TAIL_CHARACTERS:].split("\n")[1:]
    if not lines:
        return
    *earlier_rows, last_row = [line.split(separator) for line in lines]
    earlier_rows = [cells for cells in earlier_rows[-_ROWS_COMPARED:] if not _is_blank(cells)]
    if _is_blank(last_row) or not earlier_rows:
        return

    fewest_cells = min(map(len, earlier_rows))
    shortest_ending = min(len(cells[-1].strip()) for cells in earlier_rows)
    # A whole number may be one character shorter than any before it, but not empty.
    shortest_allowed = shortest_ending - 1 if shortest_ending > 1 else shortest_ending
    if len(last_row) < fewest_cells or len(last_row[-1].strip()) < shortest_allowed:
        raise InputError("the run is unfinished: its last row is cut off")


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _undo_write_table(text: str) -> str:
    """Makes an ordinary table of what R's write.table writes. Any other text is returned as it is.

    That function separates cells with spaces, and gives the column of row names no heading.
    """
    opening = _QUOTED_HEADER.match(text)
    if not opening:
        return text
    separator = opening["separator"]
    header, *rows = csv.reader(opening[0].splitlines(), delimiter=separator)
    has_row_names = bool(rows) and len(rows[0]) == len(header) + 1 and rows[0][-1] != ""
    if has_row_names:
        text = f'""{separator}{text}'
    if separator == " ":
        # Each space outside quotes becomes a tab.
        text = re.sub(r'("[^"\n]*")| ', lambda match: match[1] or "\t", text)
    return text


def _column_positions(header: list[str], wanted_stems: Collection[str]) -> dict[str, int]:
    """Returns the position of each column by name. One without a name holds row numbers, and is left out.

    A name that recurs is an error if the column is needed. Otherwise it is made unique, so that a note can name it.
    """
    positions: dict[str, int] = {}
    for position, cell in enumerate(header):
        name = cell.strip()
        if not name:
            continue
        if name.count("[") > name.count("]"):
            raise InputError(f"the header parts a name at its comma, after {name!r}: put such names in quotes")
        if name in positions:
            if stem_of(name).casefold() in (*wanted_stems, *_INDEX_NAMES):
                raise InputError(f"more than one column is named {name!r}")
            name = f"{name} (column {position + 1})"
        positions[name] = position
    return positions


def _without_chain_prefix(name: str) -> str:
    match = tabular.COLUMN_OF_ONE_CHAIN.fullmatch(name)
    return match["name"] if match else name


def _as_numbers(name: str, cells: pd.Series, separator: str) -> pd.Series:
    """Returns a column as floats. One that holds only true and false becomes 1 and 0."""
    if cells.dtype.kind == "O" and str(cells.iloc[0]).strip().lower() in _BOOLEAN_VALUES:
        booleans = cells.astype(str).str.strip().str.lower().map(_BOOLEAN_VALUES)
        if booleans.notna().all():
            return booleans
    numbers = parse_numbers(name, 0, cells, stated_mark=None, has_semicolons=separator == ";")
    return pd.Series(numbers, cells.index)
