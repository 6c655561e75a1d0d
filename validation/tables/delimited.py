"""Delimited text, with its encoding, separator and header found."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

import pandas as pd

from conjcheck.analytic.core import limits
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.tables.cells import MISSING_SPELLINGS
from conjcheck.validation.tables.headers import HEADER_WITHIN, header_rank, refuse_totals

_SEPARATORS = (",", ";", "\t", "|")
_CHUNK = 500_000


class _NotPlainNumbers(Exception):
    pass


def detect_encoding(content: bytes, stated: str | None = None) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=[stated] if stated else ["utf_8", "utf_16", "cp1252"], threshold=1)
    # Bytes that are valid UTF-8 are UTF-8, however tidy they look in another encoding.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(f"not text in {stated or 'UTF-8, UTF-16 or Windows-1252'}: name its encoding with --encoding")
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def find_header(text: io.TextIOBase, wanted: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines through the header, and its cells."""
    lines, candidates = list(islice(text, HEADER_WITHIN)), []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            candidates += [(separator, reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
        except csv.Error as error:
            raise InputError(f"not a table: {error}") from None
    if not candidates:
        raise InputError("the file is empty")
    best = max(candidates, key=lambda candidate: header_rank(candidate[2], wanted))
    # With one column there is no separator, and a comma in a cell is a decimal mark.
    return ("\x1f", *best[1:]) if len(best[2]) == 1 else best


def decoded(content: bytes, encoding: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding or detect_encoding(content))


def _too_many_cells(line: int) -> InputError:
    return InputError(f"line {line} has more cells than the header (a decimal comma?)")


def _filled_rows(
    body: io.TextIOBase, separator: str, skipped: int, width: int, inferred: Collection[int]
) -> Iterator[pd.DataFrame]:
    """The rows below the header that are not blank, in chunks, indexed by line."""
    for _ in range(skipped):
        body.readline()
    try:
        # A spare column lets a trailing separator pass, and shows a row that has too many cells.
        for chunk in pd.read_csv(
            body,
            sep=separator,
            names=range(width + 1),
            index_col=False,
            dtype={i: object for i in range(width) if i not in inferred},
            na_values=[""],
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=_CHUNK,
        ):
            chunk.index += skipped + 1
            if chunk[width].notna().any():
                raise _too_many_cells(chunk[width].first_valid_index())
            yield chunk[chunk.notna().any(axis=1)]
    except pd.errors.ParserError as error:
        line = re.search(r"fields in line (\d+)", str(error))
        raise _too_many_cells(skipped + int(line[1])) if line else InputError(f"not a table: {error}") from None


def _plain_numbers(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    try:
        return pd.to_numeric(cells.astype(str).mask(cells.isin(MISSING_SPELLINGS))).astype(float)
    except ValueError:
        raise _NotPlainNumbers from None


class Delimited:
    """Delimited text whose header, the line that names most of `expected`, has been found."""

    def __init__(self, content: bytes, expected: Collection[str], encoding: str | None = None) -> None:
        limits.require_within("rows", content.count(b"\n") - HEADER_WITHIN)
        self._content, self._encoding = content, detect_encoding(content, encoding)
        self.separator, self._skipped, self.header = find_header(decoded(content, self._encoding), expected)

    def read(self, positions: Mapping[str, int], numeric: Collection[str]) -> pd.DataFrame:
        """These columns, indexed by line. `numeric` ones come as floats if they are plain, and else as text."""
        with warnings.catch_warnings(action="ignore"):
            try:
                # Beside semicolons even 1.234 is not plain.
                return self._read(positions, [] if self.separator == ";" else [positions[name] for name in numeric])
            except _NotPlainNumbers:
                return self._read(positions, [])

    def _read(self, positions: Mapping[str, int], as_floats: Collection[int]) -> pd.DataFrame:
        parts, last, body = [], None, decoded(self._content, self._encoding)
        for chunk in _filled_rows(body, self.separator, self._skipped, len(self.header), as_floats):
            last = chunk.iloc[-1] if len(chunk) else last
            columns = {name: _plain_numbers(chunk[i]) if i in as_floats else chunk[i] for name, i in positions.items()}
            parts.append(pd.DataFrame(columns))
        if last is not None:
            refuse_totals(last, last.name)
        return pd.concat(parts) if parts else pd.DataFrame(columns=list(positions), dtype=float)
