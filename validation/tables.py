"""Tables as people save them: delimited text, xlsx, Parquet, standard input and DataFrames."""

import csv
import io
import sys
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analytic import limits
from analytic.errors import InputError, unknown
from validation.cells import MISSING_SPELLINGS
from validation.limits import require_within

_SEPARATORS = (",", ";", "\t", "|")
_HEADER_WITHIN = 50  # lines
_CHUNK = 500_000
_TOTALS = {"total", "totals", "sum", "grand total"}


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


def _folded(name: object) -> str:
    return " ".join(str(name).replace("\ufeff", "").split()).casefold()


def _positions(header: Sequence[Any], wanted: Iterable[str]) -> dict[str, int]:
    positions = {}
    for name in wanted:
        alike = [i for i, cell in enumerate(header) if _folded(cell) == _folded(name)]
        matches = [i for i in alike if str(header[i]).strip() == name] or alike
        if not matches:
            raise unknown("column", name, (str(cell).strip() for cell in header if str(cell).strip()))
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {name!r}: rename all but one")
        positions[name] = matches[0]
    return positions


def _header_rank(cells: Sequence[Any], wanted: Collection[str]) -> tuple[int, int]:
    """The header names the most wanted columns; a title that names one has fewer cells."""
    names = {_folded(cell) for cell in cells} - {""}
    return len(names & set(map(_folded, wanted))), sum(not name[-1].isdigit() or name[0].isalpha() for name in names)


def _refuse_totals(cells: Iterable[Any], line: object) -> None:
    if any(_folded(cell).rstrip(":") in _TOTALS for cell in cells):
        raise InputError(f"line {line} looks like a row of totals, which would count every value twice: remove it")


def from_frame(frame: pd.DataFrame, wanted: Collection[str], name: str = "data") -> Table:
    try:
        positions = _positions(list(frame.columns), wanted)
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
        return _delimited(name, content, wanted, numeric, encoding)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _parquet(name: str, content: bytes, wanted: Collection[str]) -> Table:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        limits.require_within("rows", file.metadata.num_rows)
        header = file.schema_arrow.names
        stored = {column: header[i] for column, i in _positions(header, wanted).items()}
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
        (title, line): _header_rank(cells, wanted)
        for title, frame in sheets.items()
        for line, cells in enumerate(frame.head(_HEADER_WITHIN).to_numpy().tolist())
    }
    if not ranks:
        raise InputError("the workbook is empty")
    if len(holders := {title for (title, _), rank in ranks.items() if rank[0] == len(wanted)}) > 1:
        raise InputError(f"several sheets have these columns; choose one with --sheet: {', '.join(sorted(holders))}")
    title, line = max(ranks, key=ranks.__getitem__)
    positions = _positions(list(sheets[title].iloc[line]), wanted)
    body = sheets[title].iloc[line + 1 :]
    body = body[body.map(lambda cell: str(cell).strip() != "").any(axis=1)]
    body.index += 1
    if len(body):
        _refuse_totals(body.iloc[-1], body.index[-1])
    return Table(name, pd.DataFrame({column: body[i] for column, i in positions.items()}), has_lines=True)


def detect_encoding(content: bytes, stated: str | None = None) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=[stated] if stated else ["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError(f"not text in {stated or 'UTF-8, UTF-16 or Windows-1252'}: name its encoding with --encoding")
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def find_header(text: io.TextIOBase, wanted: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines through the header, and its cells."""
    lines, candidates = list(islice(text, _HEADER_WITHIN)), []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            candidates += [(separator, reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
        except csv.Error as error:
            raise InputError(f"not a table: {error}") from None
    if not candidates:
        raise InputError("the file is empty")
    best = max(candidates, key=lambda candidate: _header_rank(candidate[2], wanted))
    # With one column there is no separator, and a comma in a cell is a decimal mark.
    return ("\x1f", *best[1:]) if len(best[2]) == 1 else best


def _delimited(
    name: str, content: bytes, wanted: Collection[str], numeric: Collection[str], encoding: str | None
) -> Table:
    limits.require_within("rows", content.count(b"\n") - _HEADER_WITHIN)
    encoding = detect_encoding(content, encoding)

    def text() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(content), encoding)

    separator, skipped, header = find_header(text(), wanted)
    positions, width = _positions(header, wanted), len(header)

    def read(as_floats: Collection[str]) -> pd.DataFrame:
        body, parts, last = text(), [], None
        for _ in range(skipped):
            body.readline()
        floats = [positions[column] for column in as_floats]
        # A spare column lets a trailing separator pass, and shows a row that has too many cells.
        chunks = pd.read_csv(
            body,
            sep=separator,
            names=range(width + 1),
            index_col=False,
            dtype={i: float if i in floats else "category" if i == width else object for i in range(width + 1)},
            na_values={i: MISSING_SPELLINGS if i in floats else [""] for i in range(width + 1)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            float_precision="round_trip",
            chunksize=_CHUNK,
        )
        for chunk in chunks:
            chunk.index += skipped + 1
            if chunk[width].notna().any():
                raise InputError(
                    f"line {chunk[width].first_valid_index()} has more cells than the header (a decimal comma?)"
                )
            filled = chunk.notna().any(axis=1)
            # Parsed as numbers, a row of NA looks like a blank line, but must be counted as missing.
            if floats and not filled.all():
                raise ValueError
            chunk = chunk[filled]
            last = chunk.iloc[-1] if len(chunk) else last
            parts.append(pd.DataFrame({column: chunk[i] for column, i in positions.items()}))
        if last is not None:
            _refuse_totals(last, last.name)
        return pd.concat(parts) if parts else pd.DataFrame({column: np.empty(0) for column in positions})

    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                columns = read(() if separator == ";" else numeric)
            except (InputError, pd.errors.ParserError):
                raise
            except ValueError:
                columns = read(())
    except pd.errors.ParserError as error:
        raise InputError(
            f"counting from the line below the header, {str(error).split('C error: ')[-1].strip()}"
        ) from None
    return Table(name, columns, has_lines=True, semicolons=separator == ";")
