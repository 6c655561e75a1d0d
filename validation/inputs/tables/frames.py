"""A whole table as a DataFrame, for a model that may use any of its columns."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.validation.inputs.tables.cells import all_numbers, as_labels, lookalikes, marks_in, numbers_in, text_of
from conjcheck.validation.inputs.tables.files import Source, grid_of, named
from conjcheck.validation.inputs.tables.grid import Grid, quoted
from conjcheck.validation.inputs.tables.headers import column_positions
from conjcheck.validation.inputs.tables.table import Table, table_of
from conjcheck.validation.inputs.tables.totals import refuse_unlabelled_totals
from conjcheck.validation.options import Reading


def _positions(grid: Grid) -> dict[str, int]:
    names = [text_of(name) or f"column {i + 1}" for i, name in enumerate(grid.names)]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"{names.count(name)} columns are named {name!r}: rename all but one")
    return {name: i for i, name in enumerate(names)}


def _numbers(table: Table, name: str) -> pd.Series:
    values = table.numbers(name, name)
    whole = (np.abs(values) < 2**53).all() and (values % 1 == 0).all()
    return pd.Series(values.astype(np.int64) if whole else values)


def _text(table: Table, name: str) -> tuple[pd.Series, list[str]]:
    labels = as_labels(table.columns[name], name).reset_index(drop=True)
    words = np.flatnonzero(labels.notna() & np.isnan(numbers_in(labels)))
    notes = lookalikes(repr(name), labels.dropna().unique())
    if 0 < len(words) < labels.count() / 2:
        line, word = table.columns.index[words[0]], quoted(str(labels[words[0]]))
        if table.unit == "line" and list(words) == [0]:
            raise RowError(
                name, 0, f"{word} is not a number like the rest: mend it, or remove any title above the header"
            )
        notes.append(f"{name!r} is read as text, since {table.unit} {line} has {word}.")
    return labels, notes


def read_frame(source: Source, reading: Reading, wanted: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Every column or those `wanted`, and notes on the lines that are not data.

    A row with a missing value stays, with NaN.
    A column is numeric if all its cells are, and of integers if all are whole; any other is text. Columns that were
    stored with a type other than text keep it. One without a name is "column 1" and so on, or is dropped if empty.
    """
    with named(source) as title:
        grid = grid_of(source, reading, wanted)
        positions = column_positions(grid.names, wanted) if wanted else _positions(grid)
        table = table_of(title, grid, positions, (), reading)
        cells = {
            name: column
            for name, column in table.columns.items()
            if text_of(grid.names[positions[name]]) or column.notna().any()
        }
        if table.columns.empty:
            raise InputError("there are no rows below the header")
    typed = {name for name, column in cells.items() if column.dtype.kind != "O" or column.dtype == "category"}
    numeric = [name for name in cells if name not in typed and all_numbers(cells[name])]
    table = replace(table, marks=set(table.marks).union(*(marks_in(cells[name]) for name in numeric if grid.separator)))
    columns, notes = {}, list(table.notes)
    try:
        for name, column in cells.items():
            if name in typed:
                columns[name] = column.reset_index(drop=True)
            elif name in numeric:
                columns[name] = _numbers(table, name)
            else:
                columns[name], remarks = _text(table, name)
                notes += remarks
    except RowError as error:
        raise InputError(f"{table.place(error.row, error.role)}: {error.problem}") from None
    frame = pd.DataFrame(columns)
    if grid.header and not reading.keep_totals:
        with named(source):
            gaps = (np.flatnonzero(frame[name].isna()) for name in frame if name not in numeric)
            unnamed = [table.columns.index[rows[0]] for rows in gaps if len(rows) == 1]
            numbers = {name: frame[name].to_numpy(dtype=float) for name in numeric}
            refuse_unlabelled_totals(numbers, table.columns.index, unnamed)
    return frame, [*notes, *table.missing_note(np.flatnonzero(frame.isna().any(axis=1)))]
