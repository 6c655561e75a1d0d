"""Tables as people save them: delimited text, xlsx, Parquet, standard input and DataFrames."""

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
from conjcheck.validation.inputs.tables.delimited import Delimited
from conjcheck.validation.inputs.tables.grid import CHUNK, Grid
from conjcheck.validation.inputs.tables.headers import column_positions
from conjcheck.validation.inputs.tables.table import Table, table_of
from conjcheck.validation.inputs.tables.workbooks import sheet_grid
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Reading


@dataclass(frozen=True)
class Piped:
    """What came in on standard input. That can be read only once, so it is kept."""

    content: bytes

    @classmethod
    def read(cls) -> "Piped":
        # A program that calls the command line may have put a stream of text there.
        return cls(sys.stdin.buffer.read() if hasattr(sys.stdin, "buffer") else sys.stdin.read().encode())


type Source = str | Path | Piped | pd.DataFrame | Mapping[str, Any]


def read_bytes(source: str | Path | Piped) -> bytes:
    if isinstance(source, Piped):
        return source.content
    if str(source) == "-":
        return Piped.read().content
    try:
        require_within("bytes in a file", Path(source).stat().st_size)
        return Path(source).read_bytes()
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None


def _by_position(frame: pd.DataFrame, first_row: int = 1) -> pd.DataFrame:
    """Labels in the index come last, as columns without a name, since one may say Total."""
    columns = [cells.reset_index(drop=True) for _, cells in frame.items()]
    levels = (frame.index.get_level_values(level) for level in range(frame.index.nlevels))
    columns += [pd.Series(labels) for labels in levels if labels.dtype.kind == "O"]
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(
        range(first_row, first_row + len(frame)) if columns else []
    )


def _frame_grid(source: pd.DataFrame | Mapping[str, Any]) -> Grid:
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(dict(source))
    except (ValueError, TypeError):
        raise InputError("the columns must be of equal length") from None
    return Grid(list(frame.columns), lambda _: [_by_position(frame)])


def _parquet_grid(content: bytes) -> Grid:
    import pyarrow.parquet

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"not a readable Parquet file: {error}") from None

    def chunks(_: Collection[int]) -> Iterator[pd.DataFrame]:
        with reading():
            table = file.read().replace_schema_metadata()
            for start in range(0, len(table), CHUNK):
                yield _by_position(table.slice(start, CHUNK).to_pandas(), start + 1)

    with reading():
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    limits.require_within("rows", file.metadata.num_rows)
    return Grid(file.schema_arrow.names, chunks)


def grid_of(source: Source, reading: Reading, wanted: Collection[str] = (), numeric: Collection[str] = ()) -> Grid:
    if isinstance(source, pd.DataFrame | Mapping):
        return _frame_grid(source)
    content = read_bytes(source)
    if content.startswith(b"PAR1"):
        return _parquet_grid(content)
    if content.startswith(b"PK\x03\x04"):
        return sheet_grid(content, reading.sheet, wanted, numeric)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this is an old or protected Excel file: save it as xlsx or CSV")
    return Delimited(content, wanted, reading.encoding, numeric).grid()


@contextmanager
def named(source: Source) -> Iterator[str]:
    """Gives the source's name, and starts any error with it."""
    if not isinstance(source, str | Path | Piped | pd.DataFrame | Mapping):
        raise InputError("data must be a path, a DataFrame or a mapping of columns")
    if isinstance(source, pd.DataFrame | Mapping):
        name = "data"
    elif isinstance(source, Piped) or str(source) == "-":
        name = "standard input"
    else:
        name = str(source)
    try:
        yield name
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_table(source: Source, reading: Reading, wanted: Collection[str], numeric: Collection[str]) -> Table:
    with named(source) as name:
        grid = grid_of(source, reading, wanted, numeric)
        return table_of(name, grid, column_positions(grid.names, wanted), numeric, reading)
