"""Data as the models take it: checked columns of floats.

A column is named by its role in the model, such as `y`, `x`, `trials` or `exposure`. Every table has a `count` column,
which says how many observations each row stands for.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import BINARY, COUNT, Array, Domain, Values
from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.analytic.core.limits import require_within

# The roles that may be left out; each then is 1 in every row.
OPTIONAL_ROLES = ("count", "exposure", "event")
_BINARY_WORDS = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}

type Impossible = tuple[str, Array, str]  # a role, a mask of the rows at fault, and why


@dataclass(frozen=True)
class Rows:
    """Columns of equal length, by role. Each is shaped (row,), or (row, column) if it is a table of its own."""

    columns: Mapping[str, Array]
    # Positions, in the data as given, of the rows left out for a missing value.
    missing: Array = field(default_factory=lambda: np.empty(0, dtype=int))

    def __getitem__(self, role: str) -> Array:
        return self.columns[role]

    def __len__(self) -> int:
        return len(self.count)

    @property
    def y(self) -> Array:
        return self.columns["y"]

    @property
    def count(self) -> Array:
        return self.columns["count"]

    @cached_property
    def n(self) -> float:
        """The number of observations, which is the total count."""
        return float(self.count.sum())

    def take(self, index: Array | slice) -> "Rows":
        return Rows({role: values[index] for role, values in self.columns.items()})

    def replace(self, **columns: Array) -> "Rows":
        return Rows({**self.columns, **columns})

    def expand_summaries(self) -> "Rows":
        """Replace each summary, of `count` values with mean y and sample sd `sd`, by two rows with those statistics.

        One row lies above the mean and one below. A normal likelihood cannot tell them from the values that were
        summarised.
        """
        if "sd" not in self.columns:
            return self
        count_above = np.floor(self.count / 2)
        count_below = self.count - count_above
        degrees_of_freedom = np.maximum(self.count - 1, 0)
        step = self["sd"] * np.sqrt(degrees_of_freedom / np.maximum(self.count * count_above * count_below, 1))
        columns = {role: np.concatenate([values, values]) for role, values in self.columns.items() if role != "sd"}
        columns["y"] = np.concatenate([self.y + step * count_below, self.y - step * count_above])
        columns["count"] = np.concatenate([count_above, count_below])
        return Rows(columns, self.missing)

    def total(self, values: Values) -> Values:
        """Sum `values` (row, ...) over the rows, weighted by their counts. A single number serves every row."""
        if np.ndim(values) == 0:
            return self.n * values
        return (values.T * self.count).sum(axis=-1)

    def centred(self, values: Array) -> tuple[Values, Values]:
        """Return the mean of `values`, and their `scatter` about it."""
        # Subtracting the first value keeps the digits of data that are far from zero.
        mean = values[0] + self.total(values - values[0]) / self.n
        return mean, self.scatter(values - mean)

    def scatter(self, deviations: Array) -> Values:
        """Return the weighted sum of squares of (row,) deviations, or of outer products of (row, d) ones."""
        if deviations.ndim == 1:
            return self.total(deviations**2)
        return (deviations.T * self.count) @ deviations


def as_numbers(role: str, values: Any, *, binary: bool = False) -> Array:
    """Convert a column or table to floats, with NaN for what is missing. Binary data may be words such as yes or no."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        cells = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {role} differ in length") from None
    if cells.dtype.kind in "biuf":
        return cells.astype(float, copy=False)
    if cells.dtype.kind not in "OUS":
        raise InputError(f"{role} must hold numbers, not {cells.dtype}")
    return _parse_cells(role, cells, binary)


def _parse_cells(role: str, cells: Array, binary: bool) -> Array:
    """Convert an array of text or Python objects to floats, and name the first cell that is not a number."""
    flat = pd.Series(cells.ravel(), dtype=object)
    if binary:
        meanings = {cell: _BINARY_WORDS.get(str(cell).strip().casefold(), cell) for cell in flat.dropna().unique()}
        flat = flat.map(meanings)
    numbers = pd.to_numeric(flat, errors="coerce")
    unreadable = np.flatnonzero(numbers.isna() & flat.notna())
    if len(unreadable):
        position = int(unreadable[0])
        width = cells.shape[1] if cells.ndim == 2 else 1
        row, column = divmod(position, width)
        expected = "0 or 1, yes or no, true or false; name any other label as the success" if binary else "a number"
        raise RowError(role, row, f"{flat[position]!r} is not {expected}", column)
    return numbers.to_numpy(dtype=float, na_value=np.nan).reshape(cells.shape)


def aligned(data: Mapping[str, Any], roles: Mapping[str, Domain], wide: str | None) -> Rows:
    """Convert the data for each role to columns of equal length, without checking their values.

    Only the `wide` role may have several columns. A single number serves every row.
    """
    y = np.atleast_1d(as_numbers("y", data["y"], binary=roles["y"] is BINARY))
    length = len(y)
    require_within("rows", length)
    columns = {"y": y}
    for role in (*roles, "count"):
        if role not in data and role not in OPTIONAL_ROLES and length:
            raise InputError(f"this model needs {role} beside y")
        is_binary = roles.get(role) is BINARY
        values = y if role == "y" else as_numbers(role, data.get(role, 1.0), binary=is_binary)
        if role != wide:
            values = _single_column(role, values)
        if values.ndim == 0:
            values = np.broadcast_to(values, length)
        elif len(values) != length:
            raise InputError(f"{role} has {len(values)} rows, but y has {length}")
        columns[role] = values
    return Rows(columns)


def _single_column(role: str, values: Array) -> Array:
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim > 1:
        raise InputError(f"this model takes one column for {role}")
    return values


def complete(rows: Rows, roles: Mapping[str, Domain], impossible: Iterable[Impossible]) -> Rows:
    """Return the rows that have no missing value.

    Raises a `RowError` for the first value that is outside its role's domain, or that `impossible` marks.
    """
    is_incomplete = np.zeros(len(rows), dtype=bool)
    for role, domain in {**roles, "count": COUNT}.items():
        table = rows[role] if rows[role].ndim == 2 else rows[role][:, None]
        is_missing = np.isnan(table)
        invalid_cells = np.argwhere(~(is_missing | domain.holds(table)))
        if len(invalid_cells):
            row, column = invalid_cells[0]
            raise RowError(role, int(row), domain.complaint(table[row, column]), int(column))
        is_incomplete |= is_missing.any(axis=1)
    for role, is_at_fault, reason in impossible:
        faulty_rows = np.flatnonzero(is_at_fault)
        if len(faulty_rows):
            row = faulty_rows[0]
            raise RowError(role, int(row), f"{rows[role][row]:.15g} {reason}")
    if not is_incomplete.any():
        return rows
    return Rows(rows.take(~is_incomplete).columns, missing=np.flatnonzero(is_incomplete))
