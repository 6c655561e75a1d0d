"""Reads a whole table as a DataFrame, for a model that may use any of its columns."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.validation.inputs.tables.cells import as_labels, lookalikes, text_of
from conjcheck.validation.inputs.tables.files import Source, grid_of, naming_source
from conjcheck.validation.inputs.tables.grid import Grid, quoted
from conjcheck.validation.inputs.tables.headers import column_positions
from conjcheck.validation.inputs.tables.numeric import all_numbers, marks_in, numbers_in
from conjcheck.validation.inputs.tables.table import DataTable, table_of
from conjcheck.validation.inputs.tables.totals import refuse_unlabelled_totals
from conjcheck.validation.options import Reading

# Below this, a float holds every whole number exactly.
_EXACT_INTEGER_BOUND = 2**53


def read_frame(source: Source, reading: Reading, wanted: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Returns every column or those `wanted`, and notes on the lines that are not data.

    A row with a missing value stays, with NaN.
    A column is numeric if all its cells are, and of integers if all are whole; any other is text. Columns that were
    stored with a type other than text keep it. One without a name is "column 1" and so on, or is dropped if empty.
    """
    with naming_source(source) as source_name:
        grid = grid_of(source, reading, wanted)
        positions = column_positions(grid.names, wanted) if wanted else _all_positions(grid)
        table = table_of(source_name, grid, positions, (), reading)
        if table.columns.empty:
            raise InputError("there are no rows below the header")

    kept_names = []
    for name, cells in table.columns.items():
        has_heading = bool(text_of(grid.names[positions[name]]))
        if has_heading or cells.notna().any():
            kept_names.append(name)
    numeric_names = [name for name in kept_names if _holds_numbers_as_text(table.columns[name])]

    if grid.separator:
        # One column's decimal mark may put another's in doubt.
        decimal_marks = set(table.decimal_marks)
        for name in numeric_names:
            decimal_marks |= marks_in(table.columns[name])
        table = replace(table, decimal_marks=decimal_marks)

    frame, column_notes = _converted(table, kept_names, numeric_names)
    if grid.header and not reading.keep_totals:
        with naming_source(source):
            _refuse_totals(frame, numeric_names, table.columns.index)
    incomplete_rows = np.flatnonzero(frame.isna().any(axis=1))
    return frame, [*table.notes, *column_notes, *table.missing_note(incomplete_rows)]


def _all_positions(grid: Grid) -> dict[str, int]:
    names = [text_of(name) or f"column {number}" for number, name in enumerate(grid.names, 1)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{names.count(name)} columns are named {name!r}: rename all but one")
    return {name: position for position, name in enumerate(names)}


def _has_stored_type(cells: pd.Series) -> bool:
    return cells.dtype.kind != "O" or cells.dtype == "category"


def _holds_numbers_as_text(cells: pd.Series) -> bool:
    return not _has_stored_type(cells) and all_numbers(cells)


def _converted(
    table: DataTable, names: Collection[str], numeric_names: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Returns these columns in their final types, indexed by row from 0, and notes on those that are text."""
    columns = {}
    notes = []
    try:
        for name in names:
            if _has_stored_type(table.columns[name]):
                columns[name] = table.columns[name].reset_index(drop=True)
            elif name in numeric_names:
                columns[name] = _number_column(table, name)
            else:
                columns[name], text_notes = _text_column(table, name)
                notes += text_notes
    except RowError as error:
        raise InputError(f"{table.place(error.row, error.role)}: {error.problem}") from None
    return pd.DataFrame(columns), notes


def _number_column(table: DataTable, name: str) -> pd.Series:
    values = table.numbers(name, role=name)
    if (np.abs(values) < _EXACT_INTEGER_BOUND).all() and (values % 1 == 0).all():
        return pd.Series(values.astype(np.int64))
    return pd.Series(values)


def _text_column(table: DataTable, name: str) -> tuple[pd.Series, list[str]]:
    """Returns a column's labels, and notes if some look alike, or if most of them are numbers."""
    labels = as_labels(table.columns[name], name).reset_index(drop=True)
    notes = lookalikes(repr(name), labels.dropna().unique())
    word_rows = np.flatnonzero(labels.notna() & np.isnan(numbers_in(labels)))
    if 0 < len(word_rows) < labels.count() / 2:
        first_word = quoted(str(labels[word_rows[0]]))
        # One word above nothing but numbers may be the true header.
        if table.unit == "line" and list(word_rows) == [0]:
            problem = f"{first_word} is not a number like the rest: mend it, or remove any title above the header"
            raise RowError(name, 0, problem)
        line = table.columns.index[word_rows[0]]
        notes.append(f"{name!r} is read as text, since {table.unit} {line} has {first_word}.")
    return labels, notes


def _refuse_totals(frame: pd.DataFrame, numeric_names: Collection[str], lines: pd.Index) -> None:
    """Raises if the first or last row, though not labelled so, is the sum of the others."""
    lines_lacking_label = []
    for name in frame:
        if name in numeric_names:
            continue
        empty_rows = np.flatnonzero(frame[name].isna())
        if len(empty_rows) == 1:
            lines_lacking_label.append(lines[empty_rows[0]])
    columns = [frame[name].to_numpy(dtype=float) for name in numeric_names]
    refuse_unlabelled_totals(columns, lines, lines_lacking_label)
