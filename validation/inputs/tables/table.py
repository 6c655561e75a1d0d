"""Goes from a grid of raw cells to the rows that are data, with a note for every line that is not.

A file may be large, so it is read in chunks, and only the wanted columns are kept whole.
"""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import text_of
from conjcheck.validation.inputs.tables.footers import footer_lines
from conjcheck.validation.inputs.tables.grid import Grid, numbered, quoted, too_many_cells
from conjcheck.validation.inputs.tables.headers import folded
from conjcheck.validation.inputs.tables.numeric import marks_in, numbers_in, parse_numbers, plain_numbers
from conjcheck.validation.inputs.tables.totals import labelled_totals, refuse_unlabelled_totals, summary_labels
from conjcheck.validation.options import Reading

# How many of the last rows are kept, for a footer to be compared with.
_TAIL_ROWS = 1000
# How many rows of a chunk are looked into for each suspicion: a second header, an empty label, or a total.
_MOST_SUSPECTS = 100


@dataclass(frozen=True)
class DataTable:
    """The wanted columns of the rows that are data, under the names by which they were asked for."""

    # The source, as messages name it.
    name: str
    # Its index is the line in the file or, where there are no lines, the row from 1.
    columns: pd.DataFrame
    # What that index counts: "line" or "row".
    unit: str
    notes: Sequence[str]
    # The decimal mark that the user gave.
    stated_mark: str | None
    has_semicolons: bool
    # The decimal marks that some cell of the file is sure to have.
    decimal_marks: Collection[str]

    def place(self, row: int, column: str) -> str:
        """Returns where a cell is, for a message. `row` counts the rows of data from 0."""
        number = self.columns.index[row]
        where = f"row {row + 1} (line {number})" if self.unit == "line" else f"row {number}"
        return f"{self.name}, {where}, column {column!r}"

    def numbers(self, column: str, role: str, position: int = 0) -> Array:
        """Returns a column as floats, shaped (row,). A `RowError` carries `role`, and the column's `position` in it."""
        return parse_numbers(
            role,
            position,
            self.columns[column],
            self.stated_mark,
            has_semicolons=self.has_semicolons,
            nearby_marks=self.decimal_marks,
        )

    def missing_note(self, rows: Array) -> list[str]:
        """Returns a note that names the lines of these rows, if there are any and the source has lines."""
        if self.unit != "line" or not len(rows):
            return []
        return [f"A value is missing in {numbered('line', self.columns.index[rows])}."]


@dataclass
class _TableScan:
    """What one pass over a grid keeps: the wanted columns, and of the others only what tells which rows are data."""

    # The wanted columns of each chunk.
    parts: list[pd.DataFrame] = field(default_factory=list)
    blank_lines: list[int] = field(default_factory=list)
    # Those with more cells than the header.
    overlong_lines: list[int] = field(default_factory=list)
    # Of each chunk, by line: the cells that say Total, Mean or the like.
    summary_labels: list[pd.Series] = field(default_factory=list)
    # The columns in which a row with such a label has a number.
    summary_columns: set[int] = field(default_factory=set)
    # By column of text: the first lines in which it is empty.
    empty_lines: dict[int, list[int]] = field(default_factory=dict)
    # The last rows that are not blank, with all their columns.
    tail: pd.DataFrame = field(default_factory=pd.DataFrame)

    def drop_blank_lines(self, chunk: pd.DataFrame, n_named_columns: int) -> pd.DataFrame:
        """Returns the chunk without its blank lines, and records those and the overlong ones."""
        is_filled = chunk.notna().to_numpy()
        is_overlong = is_filled[:, n_named_columns:].any(axis=1)
        self.overlong_lines.extend(chunk.index[is_overlong][:_TAIL_ROWS])
        is_blank = ~is_filled.any(axis=1)
        if not is_blank.any():
            return chunk
        self.blank_lines.extend(chunk.index[is_blank])
        return chunk[~is_blank]

    def record_tail(self, chunk: pd.DataFrame) -> None:
        last_rows = chunk.tail(_TAIL_ROWS).astype(object)
        if len(self.tail):
            last_rows = pd.concat([self.tail, last_rows]).tail(_TAIL_ROWS)
        self.tail = last_rows

    def record_empty_labels(self, chunk: pd.DataFrame) -> None:
        for column, cells in chunk.items():
            if cells.dtype.kind != "O":
                continue
            lines = self.empty_lines.setdefault(column, [])
            if len(lines) < _MOST_SUSPECTS:
                lines.extend(chunk.index[cells.isna()][:_MOST_SUSPECTS])

    def record_summary_labels(self, chunk: pd.DataFrame) -> None:
        labels = summary_labels(chunk)
        if labels.empty:
            return
        self.summary_labels.append(labels)
        labelled_rows = chunk.loc[labels.index[:_MOST_SUSPECTS]]
        for column, cells in labelled_rows.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"]).items():
            if np.isfinite(numbers_in(cells)).any():
                self.summary_columns.add(column)

    def keep_wanted(self, chunk: pd.DataFrame, positions: Mapping[str, int], plain_names: Collection[str]) -> None:
        columns = {name: chunk[position] for name, position in positions.items()}
        for name in plain_names:
            numbers = plain_numbers(columns[name])
            # Where a footer keeps a chunk from being plain, `wanted_columns` tries again without it.
            if numbers is not None:
                columns[name] = numbers
        self.parts.append(pd.DataFrame(columns, index=chunk.index))

    def wanted_columns(
        self, names: Collection[str], plain_names: Collection[str], dropped_lines: list[int]
    ) -> pd.DataFrame | None:
        """Returns the chunks joined, or None if a column that was expected to hold plain numbers does not."""
        parts = [part for part in self.parts if len(part)]
        if not parts:
            return pd.DataFrame(columns=list(names), dtype=float)
        if dropped_lines:
            parts = [part.drop(dropped_lines, errors="ignore") for part in parts]
        for part in parts:
            for name in plain_names:
                numbers = plain_numbers(part[name])
                if numbers is None:
                    return None
                part[name] = numbers
        return pd.concat(parts)


def table_of(
    name: str,
    grid: Grid,
    positions: Mapping[str, int],
    numeric: Collection[str],
    reading: Reading,
    *,
    try_plain: bool = True,
) -> DataTable:
    """Returns the columns at `positions`, without blank lines, totals and any footer.

    The `numeric` columns of delimited text come as floats if all of them hold plain numbers, which is much faster.
    If they do not, the grid is read again without `try_plain`, and they come as text.
    """
    if grid.header and grid.header.doubt:
        raise InputError(grid.header.doubt)
    has_semicolons = grid.separator == ";"
    usual_mark = "," if has_semicolons else "."
    presumed_mark = reading.decimal or usual_mark
    plain_names = numeric if try_plain and _may_be_plain(grid, reading) else ()
    used_columns = set(positions.values())

    with warnings.catch_warnings(action="ignore"):
        scan = _scan(grid, positions, plain_names, look_for_totals=not reading.keep_totals)
        footer = footer_lines(scan.tail, used_columns)
        for line in scan.overlong_lines:
            if line not in footer:
                raise too_many_cells(line)
        totals, notes_on_totals = _find_totals(grid, scan, used_columns, footer, presumed_mark)
        columns = scan.wanted_columns(positions, plain_names, dropped_lines=footer + totals)
    if columns is None:
        return table_of(name, grid, positions, numeric, reading, try_plain=False)

    if grid.header and not reading.keep_totals:
        numbers = [numbers_in(columns[column], presumed_mark) for column in numeric]
        refuse_unlabelled_totals(numbers, columns.index, _lines_lacking_label(scan, footer))

    decimal_marks = set(grid.decimal_marks)
    if grid.separator:
        for column in numeric:
            decimal_marks |= marks_in(columns[column])
    notes = [*_note_on_skipped_lines(grid, scan, footer, totals), *grid.notes, *notes_on_totals]
    return DataTable(name, columns, grid.unit, notes, reading.decimal, has_semicolons, decimal_marks)


def _may_be_plain(grid: Grid, reading: Reading) -> bool:
    """Whether this is delimited text in which 1.234 is surely a decimal. Beside semicolons or 0,5 it is not."""
    if not grid.separator:
        return False
    if reading.decimal:
        return reading.decimal == "."
    return grid.separator != ";" and "," not in grid.decimal_marks


def _scan(
    grid: Grid, positions: Mapping[str, int], plain_names: Collection[str], *, look_for_totals: bool
) -> _TableScan:
    scan = _TableScan()
    text_columns = [position for name, position in positions.items() if name not in plain_names]
    for chunk in grid.chunks(text_columns):
        if grid.header:
            chunk = scan.drop_blank_lines(chunk, len(grid.names))
            _refuse_second_header(grid, chunk)
            scan.record_tail(chunk)
            scan.record_empty_labels(chunk)
        if look_for_totals:
            scan.record_summary_labels(chunk)
        scan.keep_wanted(chunk, positions, plain_names)
    return scan


def _refuse_second_header(grid: Grid, chunk: pd.DataFrame) -> None:
    """Raises if a row repeats the header, as when files were put end to end."""
    named_columns = [column for column, name in enumerate(grid.names) if name]
    if len(named_columns) < 2 or any(chunk[column].dtype.kind != "O" for column in named_columns):
        return
    first_column = named_columns[0]
    suspects = chunk[chunk[first_column] == grid.names[first_column]].head(_MOST_SUSPECTS)
    for line, row in suspects.iterrows():
        if all(folded(row[column]) == folded(grid.names[column]) for column in named_columns):
            raise InputError(f"line {line} repeats the header: remove it, or split the file there")


def _find_totals(
    grid: Grid, scan: _TableScan, used_columns: Collection[int], footer: list[int], presumed_mark: str
) -> tuple[list[int], list[str]]:
    """Returns the lines that are labelled totals, and notes. If any line has such a label, the grid is read again."""
    if not scan.summary_labels:
        return [], []
    labels = pd.concat(scan.summary_labels).drop(footer, errors="ignore")
    if labels.empty:
        return [], []

    # Left to itself, pandas would read 1.234 as a decimal.
    text_columns = scan.summary_columns if presumed_mark == "," else ()
    parts = []
    for chunk in grid.chunks(text_columns):
        columns = {column: numbers_in(chunk[column], presumed_mark) for column in scan.summary_columns}
        parts.append(pd.DataFrame(columns, index=chunk.index))
    numbers = pd.concat(parts).drop([*footer, *scan.blank_lines])
    return labelled_totals(labels, numbers, used_columns, grid.unit)


def _lines_lacking_label(scan: _TableScan, footer: list[int]) -> list[int]:
    """Returns the lines that are the only empty one in some column of text."""
    lines = []
    for empty_lines in scan.empty_lines.values():
        above_footer = [line for line in empty_lines if line not in footer]
        if len(above_footer) == 1:
            lines.append(above_footer[0])
    return lines


def _note_on_skipped_lines(grid: Grid, scan: _TableScan, footer: list[int], totals: list[int]) -> list[str]:
    """Returns one note that names every line that is not data, if there are any."""
    titles = grid.header.titles if grid.header else ()
    title_lines = [line for title in titles for line in range(title.first, title.last + 1)]
    header_line = grid.header.line.first if grid.header else 1
    blank_lines = [line for line in range(1, header_line) if line not in title_lines] + scan.blank_lines

    clauses = []
    if titles:
        opening = next(cell for cell in titles[0].cells if cell)
        clauses.append(f"{numbered(grid.unit, title_lines)} (title, {quoted(opening)})")
    if blank_lines:
        clauses.append(f"{numbered(grid.unit, blank_lines)} (blank)")
    if totals:
        clauses.append(f"{numbered(grid.unit, totals)} (totals; --keep-totals reads them as data)")
    if footer:
        opening = text_of(scan.tail.loc[footer[0]].dropna().iloc[0])
        clauses.append(f"{numbered(grid.unit, footer)} (footer, {quoted(opening)})")
    if not clauses:
        return []
    return [f"Not data: {'; '.join(clauses)}."]
