"""Data as the models take it: checked columns of floats, by role."""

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
_BINARY_WORDS = dict.fromkeys(("yes", "y", "true", "t"), 1) | dict.fromkeys(("no", "n", "false", "f"), 0)

type Impossible = tuple[str, Array, str]  # a role, the rows at fault, and why


@dataclass(frozen=True)
class Rows:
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
        return float(self.count.sum())

    def take(self, index: Array | slice) -> "Rows":
        return Rows({role: values[index] for role, values in self.columns.items()})

    def replace(self, **columns: Array) -> "Rows":
        return Rows({**self.columns, **columns})

    def spread_out(self) -> "Rows":
        """Each summary, of `count` values with mean y and sample sd `sd`, as two rows with those same statistics.

        A normal likelihood cannot tell them from the values that were summarised.
        """
        if "sd" not in self.columns:
            return self
        above = np.floor(self.count / 2)
        below = self.count - above
        step = self["sd"] * np.sqrt(np.maximum(self.count - 1, 0) / np.maximum(self.count * above * below, 1))
        doubled = {role: np.concatenate([values, values]) for role, values in self.columns.items() if role != "sd"}
        y = np.concatenate([self.y + step * below, self.y - step * above])
        return Rows(doubled | {"y": y, "count": np.concatenate([above, below])}, self.missing)

    def total(self, values: Values) -> Values:
        """The sum over rows, with their frequency weights."""
        if np.ndim(values) == 0:
            return self.n * values
        return (values.T * self.count).sum(axis=-1)

    def centred(self, values: Array) -> tuple[Values, Values]:
        """The mean, and the sum of squares (or of outer products) about it."""
        mean = values[0] + self.total(values - values[0]) / self.n
        return mean, self.scatter(values - mean)

    def scatter(self, deviations: Array) -> Values:
        return self.total(deviations**2) if deviations.ndim == 1 else (deviations.T * self.count) @ deviations


def as_numbers(role: str, values: Any, *, binary: bool = False) -> Array:
    """Floats, with NaN for what is missing. Binary data may be words."""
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
    flat = pd.Series(cells.ravel(), dtype=object)
    if binary:
        flat = flat.map(
            {cell: _BINARY_WORDS.get(str(cell).strip().casefold(), cell) for cell in flat.dropna().unique()}
        )
    numbers = pd.to_numeric(flat, errors="coerce")
    for position in np.flatnonzero(numbers.isna() & flat.notna())[:1]:
        row, column = divmod(int(position), cells.shape[1] if cells.ndim == 2 else 1)
        expected = "0 or 1, yes or no, true or false; name any other label as the success" if binary else "a number"
        raise RowError(role, row, f"{flat[position]!r} is not {expected}", column)
    return numbers.to_numpy(dtype=float, na_value=np.nan).reshape(cells.shape)


def aligned(data: Mapping[str, Any], roles: Mapping[str, Domain], wide: str | None) -> Rows:
    """Columns of equal length. Only the `wide` role has two axes, and a single number serves every row."""
    columns = {"y": np.atleast_1d(as_numbers("y", data["y"], binary=roles["y"] is BINARY))}
    length = len(columns["y"])
    require_within("rows", length)
    for role in (*roles, "count"):
        if role not in data and role not in OPTIONAL_ROLES and length:
            raise InputError(f"this model needs {role} beside y")
        values = (
            columns["y"] if role == "y" else as_numbers(role, data.get(role, 1.0), binary=roles.get(role) is BINARY)
        )
        if role != wide and values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if role != wide and values.ndim > 1:
            raise InputError(f"this model takes one column for {role}")
        if values.ndim and len(values) != length:
            raise InputError(f"{role} has {len(values)} rows, but y has {length}")
        columns[role] = values if values.ndim else np.broadcast_to(values, length)
    return Rows(columns)


def complete(rows: Rows, roles: Mapping[str, Domain], impossible: Iterable[Impossible]) -> Rows:
    """The rows without a missing value, once every value is known to be possible."""
    absent = np.zeros(len(rows), dtype=bool)
    for role, domain in {**roles, "count": COUNT}.items():
        values = rows[role] if rows[role].ndim == 2 else rows[role][:, None]
        gaps = np.isnan(values)
        for row, column in np.argwhere(~(gaps | domain.holds(values)))[:1]:
            raise RowError(role, int(row), domain.complaint(values[row, column]), int(column))
        absent |= gaps.any(axis=1)
    for role, at_fault, why in impossible:
        for row in np.flatnonzero(at_fault)[:1]:
            raise RowError(role, int(row), f"{rows[role][row]:.15g} {why}")
    return Rows(rows.take(~absent).columns, np.flatnonzero(absent)) if absent.any() else rows
