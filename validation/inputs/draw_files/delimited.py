"""Draws as delimited text."""

import csv
import re
from collections.abc import Collection

import pandas as pd

from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.validation.cases.draws import tabular
from conjcheck.validation.cases.draws.spellings import stem_of
from conjcheck.validation.inputs.tables.cells import parse_numbers
from conjcheck.validation.inputs.tables.delimited import Delimited

_PLACES = (*tabular.CHAIN_NAMES, *tabular.DRAW_NAMES)
_TRUTHS = {"true": 1.0, "false": 0.0}
_QUOTED_HEADER = re.compile(r'"[^"\n]*"(?P<separator>[ \t,;])"[^"\n]*"(?:(?P=separator)"[^"\n]*")*\r?\n(?P<row>".*)?')


def _as_plain_table(text: str) -> str:
    """R's write.table parts cells with spaces, and gives the column of row names no heading."""
    if not (start := _QUOTED_HEADER.match(text)):
        return text
    separator = start["separator"]
    header, *rows = csv.reader(start[0].splitlines(), delimiter=separator)
    if rows and len(rows[0]) == len(header) + 1 and rows[0][-1]:
        text = f'""{separator}{text}'
    return re.sub(r'("[^"\n]*")| ', lambda cell: cell[1] or "\t", text) if separator == " " else text


def require_whole_last_row(text: str, separator: str) -> None:
    """A file that was cut off ends without a line break, in a row with too few cells or digits."""
    *earlier, last = (line.split(separator) for line in text[-200_000:].split("\n")[1:] or [""])
    earlier = [cells for cells in earlier[-200:] if "".join(cells).strip()]
    if not "".join(last).strip() or not earlier:
        return
    fewest_cells, fewest_digits = min(map(len, earlier)), min(len(cells[-1].strip()) for cells in earlier)
    if len(last) < fewest_cells or len(last[-1].strip()) < max(fewest_digits - 1, min(fewest_digits, 1)):
        raise InputError("the run is unfinished: its last row is cut off")


def _positions(header: list[str], stems: Collection[str]) -> dict[str, int]:
    """A column without a name holds row numbers. Of others that share a name, none is dropped unseen."""
    positions = dict[str, int]()
    for i, name in enumerate(cell.strip() for cell in header):
        if name.count("[") > name.count("]"):
            raise InputError(f"the header parts a name at its comma, after {name!r}: put such names in quotes")
        if name in positions and stem_of(name).casefold() in (*stems, *_PLACES):
            raise InputError(f"more than one column is named {name!r}")
        if name:
            positions[f"{name} (column {i + 1})" if name in positions else name] = i
    return positions


def _numbers(name: str, cells: pd.Series, separator: str) -> pd.Series:
    may_be_truths = cells.dtype.kind == "O" and str(cells.iloc[0]).strip().lower() in _TRUTHS
    if may_be_truths and (truths := cells.astype(str).str.strip().str.lower().map(_TRUTHS)).notna().all():
        return truths
    return pd.Series(parse_numbers(name, 0, cells, None, semicolons=separator == ";"), cells.index)


def read_frame(text: str, wanted: Collection[str]) -> pd.DataFrame:
    """The `wanted` columns must hold numbers, and others may hold anything."""
    stems = {stem_of(name).casefold() for name in (*wanted, *tabular.VALUE_NAMES)}
    text = _as_plain_table(text)
    table = Delimited(text.encode(), [*_PLACES, *tabular.VALUE_NAMES, "lp__", *wanted])
    require_whole_last_row(text, table.separator)
    positions = _positions(table.header, stems)
    labels = {name for name in positions if name.casefold() in (*_PLACES, *tabular.PARAMETER_NAMES)} - {*wanted}
    frame, columns = table.read(positions, positions.keys() - labels), {}
    for name, cells in frame.items():
        try:
            columns[name] = cells if name in labels or cells.empty else _numbers(name, cells, table.separator)
        except RowError as error:
            own = match["name"] if (match := tabular.OF_ONE_CHAIN.fullmatch(name)) else name
            if stem_of(own).casefold() in stems:
                raise InputError(f"column {error}") from None
            columns[name] = cells
    return pd.DataFrame(columns)
