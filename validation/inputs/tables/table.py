"""From a grid of cells to the rows that are data, with a note for every line that is not."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.inputs.tables.cells import marks_in, numbers_in, parse_numbers, plain_numbers, text_of
from conjcheck.validation.inputs.tables.footers import footer_lines
from conjcheck.validation.inputs.tables.grid import Grid, numbered, quoted, too_many_cells
from conjcheck.validation.inputs.tables.headers import folded
from conjcheck.validation.inputs.tables.totals import labelled_totals, refuse_unlabelled_totals, summary_labels
from conjcheck.validation.options import Reading

_TAIL = 1000  # rows, against which a footer is judged


@dataclass(frozen=True)
class Table:
    """The wanted columns, under the names by which they were asked for."""

    name: str
    columns: pd.DataFrame  # its index is the line in the file or, where there are no lines, the row from 1
    unit: str
    notes: Sequence[str]
    decimal: str | None
    semicolons: bool
    marks: Collection[str]

    def place(self, row: int, column: str) -> str:
        line = self.columns.index[row]
        where = f"row {row + 1} (line {line})" if self.unit == "line" else f"row {line}"
        return f"{self.name}, {where}, column {column!r}"

    def numbers(self, column: str, role: str, position: int = 0) -> Array:
        cells = self.columns[column]
        return parse_numbers(role, position, cells, self.decimal, semicolons=self.semicolons, nearby=self.marks)

    def missing_note(self, rows: Array) -> list[str]:
        if self.unit != "line" or not len(rows):
            return []
        return [f"A value is missing in {numbered('line', self.columns.index[rows])}."]


@dataclass
class _Scan:
    """What one pass keeps: the wanted columns, and of the others only what tells which rows are data."""

    parts: list[pd.DataFrame] = field(default_factory=list)
    blank: list[int] = field(default_factory=list)
    overlong: list[int] = field(default_factory=list)
    labels: list[pd.Series] = field(default_factory=list)
    labelled_numbers: set[int] = field(default_factory=set)  # columns
    gaps: dict[int, list[int]] = field(default_factory=dict)  # by column of text, its first empty lines
    tail: pd.DataFrame = field(default_factory=pd.DataFrame)


def _refuse_second_header(grid: Grid, chunk: pd.DataFrame) -> None:
    named = [i for i, name in enumerate(grid.names) if name]
    if len(named) < 2 or any(chunk[i].dtype.kind != "O" for i in named):
        return
    for line, row in chunk[chunk[named[0]] == grid.names[named[0]]].head(100).iterrows():
        if all(folded(row[i]) == folded(grid.names[i]) for i in named):
            raise InputError(f"line {line} repeats the header: remove it, or split the file there")


def _scan(grid: Grid, positions: Mapping[str, int], plain: Collection[str], *, totals: bool) -> _Scan:
    scan = _Scan()
    for chunk in grid.chunks([i for name, i in positions.items() if name not in plain]):
        if grid.header:
            filled = chunk.notna().to_numpy()
            scan.overlong += list(chunk.index[filled[:, len(grid.names) :].any(axis=1)][:_TAIL])
            if not (kept := filled.any(axis=1)).all():
                scan.blank += list(chunk.index[~kept])
                chunk = chunk[kept]
            _refuse_second_header(grid, chunk)
            last = chunk.tail(_TAIL).astype(object)
            scan.tail = pd.concat([scan.tail, last]).tail(_TAIL) if len(scan.tail) else last
            for i in (i for i in chunk if chunk[i].dtype.kind == "O" and len(scan.gaps.get(i, ())) < 100):
                scan.gaps.setdefault(i, []).extend(chunk.index[chunk[i].isna()][:100])
        if totals and len(labels := summary_labels(chunk)):
            scan.labels.append(labels)
            rows = chunk.loc[labels.index[:100]].select_dtypes(exclude=["datetime", "datetimetz", "timedelta"])
            scan.labelled_numbers |= {i for i, cells in rows.items() if np.isfinite(numbers_in(cells)).any()}
        columns = {name: chunk[i] for name, i in positions.items()}
        # Where a footer keeps a chunk from being plain, there is a second try without it.
        numbers = {name: cells for name in plain if (cells := plain_numbers(columns[name])) is not None}
        scan.parts.append(pd.DataFrame(columns | numbers, index=chunk.index))
    return scan


def _totals(
    grid: Grid, scan: _Scan, used: Collection[int], footer: list[int], mark: str
) -> tuple[list[int], list[str]]:
    labels = pd.concat(scan.labels).drop(footer, errors="ignore") if scan.labels else []
    if not len(labels):
        return [], []
    parts = [
        pd.DataFrame({i: numbers_in(chunk[i], mark) for i in scan.labelled_numbers}, index=chunk.index)
        for chunk in grid.chunks(scan.labelled_numbers if mark == "," else ())
    ]
    return labelled_totals(labels, pd.concat(parts).drop([*footer, *scan.blank]), used, grid.unit)


def _joined(scan: _Scan, names: Collection[str], plain: Collection[str], dropped: list[int]) -> pd.DataFrame | None:
    """None if a column that was hoped to be plain is not."""
    parts = [part.drop(dropped, errors="ignore") if dropped else part for part in scan.parts if len(part)]
    for part in parts:
        for name in plain:
            if (numbers := plain_numbers(part[name])) is None:
                return None
            part[name] = numbers
    return pd.concat(parts) if parts else pd.DataFrame(columns=list(names), dtype=float)


def _accounts(grid: Grid, scan: _Scan, footer: list[int], totals: list[int]) -> list[str]:
    above = grid.header.above if grid.header else ()
    titles = [line for title in above for line in range(title.first, title.last + 1)]
    blank = [line for line in range(1, grid.header.line.first) if line not in titles] if grid.header else []
    kinds = {
        f"title, {quoted(next(filter(None, above[0].cells)))}" if above else "": titles,
        "blank": blank + scan.blank,
        "totals; --keep-totals reads them as data": totals,
        f"footer, {quoted(text_of(scan.tail.loc[footer[0]].dropna().iloc[0]))}" if footer else "footer": footer,
    }
    named = [f"{numbered(grid.unit, lines)} ({kind})" for kind, lines in kinds.items() if lines]
    return [f"Not data: {'; '.join(named)}."] if named else []


def table_of(
    name: str,
    grid: Grid,
    positions: Mapping[str, int],
    numeric: Collection[str],
    reading: Reading,
    *,
    fast: bool = True,
) -> Table:
    """`numeric` columns of delimited text come as floats where they are all plain, which is much faster."""
    if grid.header and grid.header.doubt:
        raise InputError(grid.header.doubt)
    mark, used = reading.decimal or ("," if grid.separator == ";" else "."), set(positions.values())
    # Beside semicolons or a decimal comma, even 1.234 is not plain.
    plain = numeric if fast and grid.separator and mark == "." and (reading.decimal or "," not in grid.marks) else ()
    with warnings.catch_warnings(action="ignore"):
        scan = _scan(grid, positions, plain, totals=not reading.keep_totals)
        footer = footer_lines(scan.tail, used)
        for line in (line for line in scan.overlong if line not in footer):
            raise too_many_cells(line)
        totals, remarks = _totals(grid, scan, used, footer, mark)
        columns = _joined(scan, positions, plain, footer + totals)
    if columns is None:
        return table_of(name, grid, positions, numeric, reading, fast=False)
    if grid.header and not reading.keep_totals:
        gaps = ([line for line in lines if line not in footer] for lines in scan.gaps.values())
        numbers = {column: numbers_in(columns[column], mark) for column in numeric}
        refuse_unlabelled_totals(numbers, columns.index, [lines[0] for lines in gaps if len(lines) == 1])
    marks = set(grid.marks).union(*(marks_in(columns[column]) for column in numeric if grid.separator))
    notes = [*_accounts(grid, scan, footer, totals), *grid.notes, *remarks]
    return Table(name, columns, grid.unit, notes, reading.decimal, grid.separator == ";", marks)
