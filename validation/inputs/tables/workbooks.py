"""Reads one sheet of an xlsx file with openpyxl. Unless the user names the sheet, the wanted columns choose it."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection
from itertools import islice
from typing import Any

import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.inputs.tables.cells import text_of
from conjcheck.validation.inputs.tables.grid import Grid
from conjcheck.validation.inputs.tables.headers import HEADER_WITHIN, Header, SplitLine, find_header, folded


def sheet_grid(content: bytes, sheet_name: str | None, wanted: Collection[str], numeric: Collection[str]) -> Grid:
    """Returns the cells below a sheet's header. The `numeric` columns, of those `wanted`, must hold numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = _open_workbook(content)
            sheet, header = _choose_sheet(workbook, sheet_name, wanted, numeric)
            rows = _rows_below(header, sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its XML and zip readers do
        raise InputError(f"not a readable xlsx file: {error}") from None

    width = max([len(header.line.cells), *map(len, rows)])
    names = _padded(header.line.cells, width, "")
    body = pd.DataFrame([_padded(row, width, None) for row in rows], columns=range(width), dtype=object)
    body.index += header.line.last + 1
    _fill_merged_cells(body, sheet, names, numeric)
    return Grid(names, chunks=lambda text_columns: [body], header=header)


def _open_workbook(content: bytes) -> Any:
    """Opens the workbook in openpyxl's fast read-only mode, unless it has merged cells, which that mode omits."""
    import openpyxl

    archive = zipfile.ZipFile(io.BytesIO(content))
    sheet_files = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
    has_merged_cells = any(re.search(rb"<(\w+:)?mergeCell ", archive.read(name)) for name in sheet_files)
    read_only = not has_merged_cells
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=read_only, data_only=True, keep_links=False)
    if read_only:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
    return workbook


def _choose_sheet(
    workbook: Any, sheet_name: str | None, wanted: Collection[str], numeric: Collection[str]
) -> tuple[Any, Header]:
    """Returns the named sheet, or the one that has the most wanted columns, and its header."""
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if sheet_name is not None:
        if sheet_name not in sheets:
            raise unknown("sheet", sheet_name, sheets)
        sheets = {sheet_name: sheets[sheet_name]}

    headers = {}
    for title, sheet in sheets.items():
        if lines := _opening_lines(sheet):
            headers[title] = find_header(lines, wanted, numeric)
    if not headers:
        raise InputError("the workbook is empty" if sheet_name is None else f"the sheet {sheet_name!r} is empty")

    n_wanted = len(set(map(folded, wanted)))
    complete_sheets = sorted(title for title, header in headers.items() if header.n_wanted == n_wanted)
    if len(complete_sheets) > 1:
        contents = "these columns" if wanted else "data"
        raise InputError(f"several sheets have {contents}; choose one with --sheet: {', '.join(complete_sheets)}")
    best_title = max(headers, key=lambda title: headers[title].n_wanted)
    return sheets[best_title], headers[best_title]


def _opening_lines(sheet: Any) -> list[SplitLine]:
    """Returns the rows that could be the header: those near the top that are not blank."""
    lines = []
    for number, row in enumerate(islice(sheet.iter_rows(values_only=True), HEADER_WITHIN), 1):
        cells = [text_of(cell) for cell in row]
        if any(cells):
            lines.append(SplitLine(number, number, cells))
    return lines


def _rows_below(header: Header, sheet: Any) -> list[list[Any]]:
    """Returns the values of the rows below the header, with None for a cell that holds only spaces."""
    rows = []
    for row in islice(sheet.iter_rows(values_only=True), header.line.last, None):
        rows.append([None if isinstance(cell, str) and not cell.strip() else cell for cell in row])
    return rows


def _padded(cells: list[Any], width: int, filler: Any) -> list[Any]:
    return cells + [filler] * (width - len(cells))


def _fill_merged_cells(body: pd.DataFrame, sheet: Any, names: list[str], numeric: Collection[str]) -> None:
    """Copies a label that is merged down several rows into each of them, in place.

    A merged number is refused, since it might be each row's or their sum.
    """
    if not hasattr(sheet, "merged_cells"):  # it was opened read-only, and so has none
        return
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1
        spans_rows_of_body = merged.max_row > merged.min_row and merged.min_row in body.index
        has_heading = column < len(names) and bool(names[column])
        if not (spans_rows_of_body and has_heading):
            continue
        if folded(names[column]) in map(folded, numeric):
            raise InputError(f"the cells {merged.coord} are merged: give each line its own number")
        body.loc[merged.min_row : merged.max_row, column] = body.loc[merged.min_row, column]
