"""Opens a table from any source: delimited text, xlsx, Parquet, standard input, a DataFrame or a mapping of columns.

A file's content, not its name, says which format it has.
"""

import io
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core import limits
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.decoding import as_encoded_text
from conjcheck.validation.inputs.tables.delimited import DelimitedText
from conjcheck.validation.inputs.tables.grid import CHUNK_ROWS, Grid
from conjcheck.validation.inputs.tables.headers import column_positions
from conjcheck.validation.inputs.tables.table import DataTable, table_of
from conjcheck.validation.inputs.tables.workbooks import sheet_grid
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Reading

# The bytes with which each format starts. An xlsx file is a zip archive.
PARQUET_SIGNATURE = b"PAR1"
ZIP_SIGNATURE = b"PK\x03\x04"
OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Piped:
    """What came in on standard input. That can be read only once, so it is kept."""

    content: bytes

    @classmethod
    def read(cls) -> "Piped":
        if hasattr(sys.stdin, "buffer"):
            return cls(sys.stdin.buffer.read())
        # A program that calls the command line may have put a stream of text there.
        return cls(sys.stdin.read().encode())


type Source = str | Path | Piped | pd.DataFrame | Mapping[str, Any]


def read_table(source: Source, reading: Reading, wanted: Collection[str], numeric: Collection[str]) -> DataTable:
    """Returns the `wanted` columns of the rows that are data. The `numeric` ones are expected to hold numbers."""
    with naming_source(source) as name:
        grid = grid_of(source, reading, wanted, numeric)
        positions = column_positions(grid.names, wanted)
        return table_of(name, grid, positions, numeric, reading)


@contextmanager
def naming_source(source: Source) -> Iterator[str]:
    """Gives the source's name, and starts the message of any `InputError` with it."""
    if isinstance(source, pd.DataFrame | Mapping):
        name = "data"
    elif not isinstance(source, str | Path | Piped):
        raise InputError("data must be a path, a DataFrame or a mapping of columns")
    elif isinstance(source, Piped) or str(source) == "-":
        name = "standard input"
    else:
        name = str(source)
    try:
        yield name
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_bytes(source: str | Path | Piped) -> bytes:
    """Returns the content of a file. The path "-" is standard input."""
    if isinstance(source, Piped):
        return source.content
    if str(source) == "-":
        return Piped.read().content
    path = Path(source)
    try:
        require_within("bytes in a file", path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def grid_of(source: Source, reading: Reading, wanted: Collection[str] = (), numeric: Collection[str] = ()) -> Grid:
    """Returns the raw cells of a table. `wanted` and `numeric` help to find its header."""
    if isinstance(source, pd.DataFrame | Mapping):
        return _frame_grid(source)
    content = read_bytes(source)
    if content.startswith(PARQUET_SIGNATURE):
        return _parquet_grid(content)
    if content.startswith(ZIP_SIGNATURE):
        return sheet_grid(content, reading.sheet, wanted, numeric)
    if content.startswith(OLD_EXCEL_SIGNATURE):
        raise InputError("this is an old or protected Excel file: save it as xlsx or CSV")
    return DelimitedText(as_encoded_text(content, reading.encoding), wanted, numeric).grid()


def _as_chunk(frame: pd.DataFrame, first_row: int = 1) -> pd.DataFrame:
    """Returns the frame with its columns by position, and its rows numbered from `first_row`.

    Labels in the index come last, as further columns, since one of them may say Total.
    """
    columns = [cells.reset_index(drop=True) for _, cells in frame.items()]
    for level in range(frame.index.nlevels):
        labels = frame.index.get_level_values(level)
        if labels.dtype.kind == "O":
            columns.append(pd.Series(labels))
    row_numbers = range(first_row, first_row + len(frame)) if columns else []
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(row_numbers)


def _frame_grid(source: pd.DataFrame | Mapping[str, Any]) -> Grid:
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(dict(source))
    except (ValueError, TypeError):
        raise InputError("the columns must be of equal length") from None
    return Grid(list(frame.columns), chunks=lambda text_columns: [_as_chunk(frame)])


@contextmanager
def reading_parquet() -> Iterator[None]:
    """Turns Arrow's errors into an `InputError`."""
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file: {error}") from None


def _parquet_grid(content: bytes) -> Grid:
    import pyarrow.parquet

    with reading_parquet():
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.require_within("rows", file.metadata.num_rows)

    def chunks(text_columns: Collection[int]) -> Iterator[pd.DataFrame]:
        with reading_parquet():
            # Without pandas' metadata, a stored index stays a column, in the position that the schema gives it.
            table = file.read().replace_schema_metadata()
            for start in range(0, len(table), CHUNK_ROWS):
                yield _as_chunk(table.slice(start, CHUNK_ROWS).to_pandas(), first_row=start + 1)

    return Grid(file.schema_arrow.names, chunks)
