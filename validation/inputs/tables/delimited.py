"""Reads delimited text such as CSV. The first lines decide the separator and the header, and pandas parses the rest."""

import csv
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core import limits
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.decoding import NOT_TEXT, EncodedText
from conjcheck.validation.inputs.tables.grid import CHUNK_ROWS, Grid, numbered, too_many_cells
from conjcheck.validation.inputs.tables.headers import HEADER_WITHIN, Header, SplitLine, find_header
from conjcheck.validation.inputs.tables.numeric import is_number, marks_that_fit, plain_numbers

# Of two that fit equally well the earlier is taken. The comma is last, since it may also be a decimal mark.
_SEPARATORS = ("\t", ";", "|", ",")
# A character that no table holds, as the separator of one with a single column.
_NO_SEPARATOR = "\x1f"
# Any footer lies within this many bytes of the end.
_FOOTER_BYTES = 20_000
# The most columns that are parsed to the right of the header.
_MOST_SPARE_COLUMNS = 100

# Before 3.1, pandas rounds some numbers wrongly unless it is given this option. From 3.1 it deprecates the option.
_PANDAS_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {} if _PANDAS_VERSION >= (3, 1) else {"float_precision": "round_trip"}


class _TextLayout(NamedTuple):
    """The first lines of a file, as they read under one separator."""

    separator: str
    header: Header
    rows: list[SplitLine]

    def score(self) -> tuple[int, int, bool, int]:
        """Ranks layouts: by the wanted columns in the header, then by the rows that have its number of cells."""
        header_line = self.header.line
        n_cells = len(header_line.cells)
        has_word = not all(map(is_number, header_line.cells))
        n_matching_lines = 0
        if has_word and n_cells > 1:
            n_matching_lines = sum(len(line.cells) == n_cells for line in (header_line, *self.rows))
        return self.header.n_wanted, n_matching_lines, has_word, -header_line.first

    def decimal_marks(self) -> set[str]:
        """Returns the marks that some cell is sure to have. Where commas separate the cells, none is looked for."""
        marks: set[str] = set()
        if self.separator == ",":
            return marks
        for line in self.rows:
            for cell in line.cells:
                fitting_marks = marks_that_fit(cell)
                if len(fitting_marks) == 1:
                    marks.update(fitting_marks)
        return marks


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yields each row's first line number, its last, and its cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line = 1
    try:
        for cells in reader:
            yield first_line, reader.line_num, cells
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"not a table, at line {first_line}: {error}") from None


def _best_layout(opening_lines: Sequence[str], wanted: Collection[str], numeric: Collection[str]) -> _TextLayout:
    """Tries each separator, and returns the layout with the highest score."""
    layouts = []
    for separator in _SEPARATORS:
        lines = []
        for first, last, cells in _records(opening_lines, separator):
            stripped_cells = [cell.strip() for cell in cells]
            if any(stripped_cells):
                lines.append(SplitLine(first, last, stripped_cells))
        if lines:
            header = find_header(lines, wanted, numeric)
            layouts.append(_TextLayout(separator, header, rows=lines[len(header.titles) + 1 :]))
    if not layouts:
        raise InputError("the file is empty")
    return max(layouts, key=_TextLayout.score)


class DelimitedText:
    """Delimited text whose separator and header have been found.

    The header is the first line that names the most `wanted` columns, of which the `numeric` ones must hold numbers.
    """

    def __init__(self, text: EncodedText, wanted: Collection[str], numeric: Collection[str] = ()) -> None:
        limits.require_within("rows", text.content.count(b"\n") - HEADER_WITHIN)
        self._text = text
        opening_lines = list(islice(text.open(), HEADER_WITHIN))
        # No header holds a null character, but binary data do, and so does UTF-16 without its byte-order mark.
        if opening_lines and "\0" in opening_lines[0]:
            raise InputError(NOT_TEXT)

        layout = _best_layout(opening_lines, wanted, numeric)
        self._header = layout.header
        self._decimal_marks = layout.decimal_marks()
        self.names = layout.header.line.cells
        # With one column there is no separator, and a comma in a cell is a decimal mark.
        self.separator = layout.separator if len(self.names) > 1 else _NO_SEPARATOR
        self._n_columns = len(self.names) + self._n_spare_columns(opening_lines)

    def _n_spare_columns(self, opening_lines: Sequence[str]) -> int:
        """Returns how many columns to parse beyond the header's.

        They let a trailing separator and a footer's commas pass, and show a row that has too many cells.
        """
        # The cut may fall inside a character. Latin-1 takes any byte, and only separators are counted.
        closing_text = self._text.content[-_FOOTER_BYTES:].decode("latin-1")
        closing_lines = closing_text.replace("\r", "\n").split("\n")
        most_cells = max(line.count(self.separator) for line in (*opening_lines, *closing_lines)) + 1
        return min(max(1, most_cells - len(self.names)), _MOST_SPARE_COLUMNS)

    def grid(self) -> Grid:
        """Returns all cells below the header, with a note if some quoted cell runs over several lines."""
        line_of_row = None
        notes = []
        if self._has_open_quote():
            spans = self._row_spans()
            multiline_spans = spans[spans[:, 1] > spans[:, 0]]
            if len(multiline_spans):
                line_of_row = spans[:, 0]
                continued_lines = np.concatenate([np.arange(first + 1, last + 1) for first, last in multiline_spans])
                notes.append(f"A quoted cell runs on from the line above in {numbered('line', continued_lines)}.")
        chunks = partial(self._chunks, line_of_row=line_of_row)
        return Grid(self.names, chunks, self._header, self.separator, self._decimal_marks, notes)

    def _has_open_quote(self) -> bool:
        """Whether some line has an odd number of quotes. Usually none has, and then each row is one line."""
        return b'"' in self._text.content and any(line.count('"') % 2 for line in self._text.open())

    def _row_spans(self) -> Array:
        """Returns the first and last line of each row below the header, shaped (row, 2)."""
        records = _records(self._text.open(), self.separator)
        spans = np.fromiter(((first, last) for first, last, _ in records), dtype=(int, 2))
        return spans[spans[:, 0] > self._header.line.last]

    def _chunks(self, text_columns: Collection[int], line_of_row: Array | None = None) -> Iterator[pd.DataFrame]:
        """Yields the rows as `Grid.chunks` describes. `line_of_row` is needed only if some row has several lines."""
        body = self._text.open()
        header_end = self._header.line.last
        for _ in range(header_end):
            body.readline()
        try:
            chunks = pd.read_csv(
                body,
                sep=self.separator,
                names=range(self._n_columns),
                index_col=False,
                dtype=dict.fromkeys(text_columns, object),
                na_values=[""],
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CHUNK_ROWS,
                **_EXACT_FLOATS,
            )
            for chunk in chunks:
                if line_of_row is None:
                    chunk.index = chunk.index + header_end + 1
                else:
                    chunk.index = line_of_row[chunk.index.astype(int)]
                yield chunk
        except pd.errors.ParserError as error:
            raise self._reworded(error, line_of_row) from None

    def _reworded(self, error: pd.errors.ParserError, line_of_row: Array | None) -> InputError:
        """Returns an error that names the line in the file. Pandas gives the row, and only in its message."""

        def line_of(row: int) -> int:
            if line_of_row is None:
                return self._header.line.last + 1 + row
            return line_of_row[min(row, len(line_of_row) - 1)]

        if overlong := re.search(r"fields in line (\d+)", str(error)):
            return too_many_cells(line_of(int(overlong[1]) - 1))
        if unclosed := re.search(r"string starting at row (\d+)", str(error)):
            return InputError(f"line {line_of(int(unclosed[1]))} opens a quote that never closes")
        return InputError(f"not a table: {error}")

    def read(self, positions: Mapping[str, int], numeric: Collection[str]) -> pd.DataFrame:
        """Returns these columns of every line that is not blank, indexed by line. No footer or total is looked for.

        The `numeric` columns come as floats if all of them hold plain numbers, and otherwise as text.
        """
        # Beside semicolons even 1.234 is not plain.
        plain_names = set() if self.separator == ";" else set(numeric)
        text_columns = [position for name, position in positions.items() if name not in plain_names]
        parts = []
        with warnings.catch_warnings(action="ignore"):
            for chunk in self._chunks(text_columns):
                is_overlong = chunk.iloc[:, len(self.names) :].notna().any(axis=1)
                if is_overlong.any():
                    raise too_many_cells(is_overlong.idxmax())
                rows = chunk[chunk.notna().any(axis=1)]
                columns = {}
                for name, position in positions.items():
                    cells = plain_numbers(rows[position]) if name in plain_names else rows[position]
                    if cells is None:
                        return self.read(positions, numeric=())
                    columns[name] = cells
                parts.append(pd.DataFrame(columns))
        if not parts:
            return pd.DataFrame(columns=list(positions), dtype=float)
        return pd.concat(parts)
