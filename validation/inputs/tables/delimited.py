"""Delimited text, with its encoding, separator and header found."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd

from conjcheck.analytic.core import limits
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import marks_that_fit, plain_numbers
from conjcheck.validation.inputs.tables.grid import CHUNK, Grid, numbered, too_many_cells
from conjcheck.validation.inputs.tables.headers import HEADER_WITHIN, Header, Line, find_header

# Of two that fit alike the earlier is taken: a comma may also be a decimal mark.
_SEPARATORS = ("\t", ";", "|", ",")
_NO_SEPARATOR = "\x1f"
_END = 20_000  # bytes, in which any footer lies
_MOST_SPARE = 100  # columns
# Earlier releases round some numbers wrongly unless asked not to, and later ones deprecate the asking.
_EXACTLY = {} if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1) else {"float_precision": "round_trip"}


def detect_encoding(content: bytes, stated: str | None = None) -> str:
    if stated:
        try:
            content.decode(stated)
            return "utf-8-sig" if codecs.lookup(stated).name == "utf-8" else stated
        except LookupError:
            raise InputError(f"unknown encoding {stated!r}") from None
        except ValueError as error:
            raise InputError(f"not text in {stated}: {error}") from None
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Bytes that are valid UTF-8 are UTF-8, however tidy they look in another encoding.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError("not text in UTF-8, UTF-16 or Windows-1252: name its encoding with --encoding")
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def decoded(content: bytes, encoding: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding or detect_encoding(content))


def _records(text: Iterable[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    reader, first = csv.reader(text, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield first, reader.line_num, cells
            first = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"not a table, at line {first}: {error}") from None


def _layout(text: list[str], wanted: Collection[str], numeric: Collection[str]) -> tuple[str, Header, list[Line]]:
    """The separator under which the header names the most columns, and has the most rows of its own length."""
    found = []
    for separator in _SEPARATORS:
        lines = [Line(a, b, [cell.strip() for cell in cells]) for a, b, cells in _records(text, separator)]
        if lines := [line for line in lines if any(line.cells)]:
            header = find_header(lines, wanted, numeric)
            rows, width = lines[len(header.above) :], len(header.line.cells)
            has_word = not all(map(marks_that_fit, header.line.cells))
            support = sum(len(line.cells) == width > 1 for line in rows) * has_word
            found.append(((header.named, support, has_word, -header.line.first), separator, header, rows[1:]))
    if not found:
        raise InputError("the file is empty")
    return max(found, key=lambda layout: layout[0])[1:]


class Delimited:
    """Delimited text whose header, the first line that names most of `expected`, has been found."""

    def __init__(
        self, content: bytes, expected: Collection[str], encoding: str | None = None, numeric: Collection[str] = ()
    ) -> None:
        self._line_ends = content.count(b"\n")
        limits.require_within("rows", self._line_ends - HEADER_WITHIN)
        self._content, self._encoding = content, detect_encoding(content, encoding)
        start = list(islice(decoded(content, self._encoding), HEADER_WITHIN))
        separator, self._header, rows = _layout(start, expected, numeric)
        self.header = self._header.line.cells
        # With one column there is no separator, and a comma in a cell is a decimal mark.
        self.separator = separator if len(self.header) > 1 else _NO_SEPARATOR
        fits = [marks_that_fit(cell) for line in rows for cell in line.cells if separator != ","]
        self._marks = {marks[0] for marks in fits if len(marks) == 1}
        # Spare columns let a trailing separator and a footer's commas pass, and show a row that has too many cells.
        ends = [*start, *content[-_END:].decode("latin-1").replace("\r", "\n").split("\n")]
        spare = max(line.count(self.separator) for line in ends) + 1 - len(self.header)
        self._columns = len(self.header) + min(max(1, spare), _MOST_SPARE)

    def grid(self) -> Grid:
        lines, notes = None, []
        if b'"' in self._content:
            spans = self._spans()
            if len(long := spans[spans[:, 1] > spans[:, 0]]):
                lines, later = spans[:, 0], np.concatenate([np.arange(a, b) + 1 for a, b in long])
                notes = [f"A quoted cell runs on from the line above in {numbered('line', later)}."]
        return Grid(
            self.header, lambda text: self._chunks(text, lines), self._header, self.separator, self._marks, notes
        )

    def _spans(self) -> Array:
        """The first and last line of each row; of none if no line has an open quote, as is usual."""
        if not any(line.count('"') % 2 for line in decoded(self._content, self._encoding)):
            return np.empty((0, 2), dtype=int)
        records = _records(decoded(self._content, self._encoding), self.separator)
        spans = np.fromiter((record[:2] for record in records), dtype=(int, 2))
        return spans[spans[:, 0] > self._header.line.last]

    def _chunks(self, as_text: Collection[int], lines: Array | None = None) -> Iterator[pd.DataFrame]:
        body, skipped = decoded(self._content, self._encoding), self._header.line.last
        for _ in range(skipped):
            body.readline()
        try:
            for chunk in pd.read_csv(
                body,
                sep=self.separator,
                names=range(self._columns),
                index_col=False,
                dtype=dict.fromkeys(as_text, object),
                na_values=[""],
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CHUNK,
                **_EXACTLY,
            ):
                chunk.index = chunk.index + skipped + 1 if lines is None else lines[chunk.index.astype(int)]
                yield chunk
        except pd.errors.ParserError as error:
            place = re.search(r"fields in line (\d+)|string starting at row (\d+)", str(error))
            if not place:
                raise InputError(f"not a table: {error}") from None
            row = int(place[1]) - 1 if place[1] else int(place[2])
            line = skipped + 1 + row if lines is None else lines[min(row, len(lines) - 1)]
            raise (
                too_many_cells(line) if place[1] else InputError(f"line {line} opens a quote that never closes")
            ) from None

    def read(self, positions: Mapping[str, int], numeric: Collection[str]) -> pd.DataFrame:
        """These columns of every line that is not blank, indexed by line, with no search for footers or totals.

        `numeric` ones come as floats if they are all plain, and else as text.
        """
        # Beside semicolons even 1.234 is not plain.
        plain, parts = [] if self.separator == ";" else list(numeric), []
        with warnings.catch_warnings(action="ignore"):
            for chunk in self._chunks([i for name, i in positions.items() if name not in plain]):
                if (over := chunk.iloc[:, len(self.header) :].notna().any(axis=1)).any():
                    raise too_many_cells(over.idxmax())
                chunk = chunk[chunk.notna().any(axis=1)]
                columns = {
                    name: plain_numbers(chunk[i]) if name in plain else chunk[i] for name, i in positions.items()
                }
                if any(cells is None for cells in columns.values()):
                    return self.read(positions, ())
                parts.append(pd.DataFrame(columns))
        return pd.concat(parts) if parts else pd.DataFrame(columns=list(positions), dtype=float)
