"""Tables as people save them: delimited text, xlsx, Parquet, standard input and DataFrames."""

import io
import sys
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core import limits
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.limits import require_within
from conjcheck.validation.tables.delimited import Delimited
from conjcheck.validation.tables.headers import HEADER_WITHIN, column_positions, header_rank, refuse_totals


@dataclass(frozen=True)
class Table:
    """The wanted columns, under the names by which they were asked for."""

    name: str
    columns: pd.DataFrame  # its index is the line in the file, where there are lines
    has_lines: bool = False
    semicolons: bool = False

    def place(self, row: int, column: str) -> str:
        line = f" (line {self.columns.index[row]})" if self.has_lines else ""
        return f"{self.name}, row {row + 1}{line}, column {column!r}"


def from_frame(frame: pd.DataFrame, wanted: Collection[str], name: str = "data") -> Table:
    try:
        positions = column_positions(list(frame.columns), wanted)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return Table(
        name, pd.DataFrame({column: frame.iloc[:, i].reset_index(drop=True) for column, i in positions.items()})
    )


def from_columns(columns: Mapping[str, Any], wanted: Collection[str]) -> Table:
    try:
        frame = pd.DataFrame(dict(columns))
    except (ValueError, TypeError):
        raise InputError("data must be columns of equal length") from None
    return from_frame(frame, wanted)


def read_bytes(source: str | Path) -> bytes:
    if str(source) == "-":
        return sys.stdin.buffer.read()
    try:
        require_within("bytes in a file", Path(source).stat().st_size)
        return Path(source).read_bytes()
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def read_table(
    source: str | Path,
    wanted: Collection[str],
    numeric: Collection[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """`numeric` columns are parsed on the way in where they are plain numbers, which is much faster."""
    name = "standard input" if str(source) == "-" else str(source)
    try:
        content = read_bytes(source)
        if content.startswith(b"PAR1"):
            return _parquet(name, content, wanted)
        if content.startswith(b"PK\x03\x04"):
            return _workbook(name, content, wanted, sheet)
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError("this is an old or protected Excel file: save it as xlsx or CSV")
        text = Delimited(content, wanted, encoding)
        columns = text.read(column_positions(text.header, wanted), numeric)
        return Table(name, columns, has_lines=True, semicolons=text.separator == ";")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _parquet(name: str, content: bytes, wanted: Collection[str]) -> Table:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        limits.require_within("rows", file.metadata.num_rows)
        header = file.schema_arrow.names
        stored = {column: header[i] for column, i in column_positions(header, wanted).items()}
        table = file.read(list(set(stored.values())))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file: {error}") from None
    return Table(name, pd.DataFrame({column: table[key].to_pandas() for column, key in stored.items()}))


def _workbook(name: str, content: bytes, wanted: Collection[str], sheet: str | None) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"):
            sheets = pd.read_excel(
                io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except Exception as error:  # openpyxl raises whatever its XML and zip readers do
        raise InputError(f"not a readable xlsx file: {error}") from None
    if sheet is not None:
        if sheet not in sheets:
            raise unknown("sheet", sheet, sheets)
        sheets = {sheet: sheets[sheet]}
    ranks = {
        (title, line): header_rank(cells, wanted)
        for title, frame in sheets.items()
        for line, cells in enumerate(frame.head(HEADER_WITHIN).to_numpy().tolist())
    }
    if not ranks:
        raise InputError("the workbook is empty")
    if len(holders := {title for (title, _), rank in ranks.items() if rank[0] == len(wanted)}) > 1:
        raise InputError(f"several sheets have these columns; choose one with --sheet: {', '.join(sorted(holders))}")
    title, line = max(ranks, key=ranks.__getitem__)
    positions = column_positions(list(sheets[title].iloc[line]), wanted)
    body = sheets[title].iloc[line + 1 :]
    body = body[body.map(lambda cell: str(cell).strip() != "").any(axis=1)]
    body.index += 1
    if len(body):
        refuse_totals(body.iloc[-1], body.index[-1])
    return Table(name, pd.DataFrame({column: body[i] for column, i in positions.items()}), has_lines=True)
