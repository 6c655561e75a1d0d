"""A sheet of an xlsx file."""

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
from conjcheck.validation.inputs.tables.headers import HEADER_WITHIN, Header, Line, find_header, folded


def _open(content: bytes) -> Any:
    import openpyxl

    # Only the slow way of reading knows of merged cells.
    archive = zipfile.ZipFile(io.BytesIO(content))
    sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
    merges = any(re.search(rb"<(\w+:)?mergeCell ", archive.read(name)) for name in sheets)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=not merges, data_only=True, keep_links=False)
    for sheet in () if merges else book.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    return book


def _header(sheet: Any, wanted: Collection[str], numeric: Collection[str]) -> Header | None:
    rows = enumerate(islice(sheet.iter_rows(values_only=True), HEADER_WITHIN), 1)
    lines = [Line(i, i, cells) for i, row in rows if any(cells := list(map(text_of, row)))]
    return find_header(lines, wanted, numeric) if lines else None


def _choose(book: Any, name: str | None, wanted: Collection[str], numeric: Collection[str]) -> tuple[Any, Header]:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is not None and name not in sheets:
        raise unknown("sheet", name, sheets)
    titles = sheets if name is None else [name]
    headers = {title: header for title in titles if (header := _header(sheets[title], wanted, numeric))}
    if not headers:
        raise InputError("the workbook is empty" if name is None else f"the sheet {name!r} is empty")
    if (
        len(holders := [title for title, header in headers.items() if header.named == len(set(map(folded, wanted)))])
        > 1
    ):
        have = "these columns" if wanted else "data"
        raise InputError(f"several sheets have {have}; choose one with --sheet: {', '.join(sorted(holders))}")
    title = max(headers, key=lambda title: headers[title].named)
    return sheets[title], headers[title]


def _fill_merged(body: pd.DataFrame, sheet: Any, names: list[str], numeric: Collection[str]) -> None:
    """A label that is merged down several rows belongs to each. A number might be each row's, or their sum."""
    for cells in sheet.merged_cells.ranges if hasattr(sheet, "merged_cells") else ():
        column = cells.min_col - 1
        if cells.max_row > cells.min_row and cells.min_row in body.index and any(names[column : column + 1]):
            if folded(names[column]) in map(folded, numeric):
                raise InputError(f"the cells {cells.coord} are merged: give each line its own number")
            body.loc[cells.min_row : cells.max_row, column] = body.loc[cells.min_row, column]


def sheet_grid(content: bytes, name: str | None, wanted: Collection[str], numeric: Collection[str]) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"):
            sheet, header = _choose(_open(content), name, wanted, numeric)
            rows = [
                [None if isinstance(cell, str) and not cell.strip() else cell for cell in row]
                for row in islice(sheet.iter_rows(values_only=True), header.line.last, None)
            ]
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its XML and zip readers do
        raise InputError(f"not a readable xlsx file: {error}") from None
    width = max([len(header.line.cells), *map(len, rows)])
    names = header.line.cells + [""] * (width - len(header.line.cells))
    body = pd.DataFrame([row + [None] * (width - len(row)) for row in rows], columns=range(width), dtype=object)
    body.index += header.line.last + 1
    _fill_merged(body, sheet, names, numeric)
    return Grid(names, lambda _: [body], header)
