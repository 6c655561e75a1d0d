"""A table of rows to predict. A fault in it is named by its file, row and column."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import REAL, Array, Domain
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.rows import as_numbers
from conjcheck.analytic.core.variables import label_text


def _folded(name: object) -> str:
    """A column's name without its letter case and spare spaces."""
    return " ".join(str(name).split()).casefold()


class NewRows:
    def __init__(self, frame: pd.DataFrame, title: str = "predict", places: Array | None = None) -> None:
        """Errors start with `title`. `places` are the rows' positions in the file, if they are only some of it."""
        self.frame = frame
        self._title = title
        self._places = np.arange(len(frame)) if places is None else places
        self._names = {_folded(name): name for name in frame}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: object) -> bool:
        return _folded(name) in self._names

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self:
            raise self.lacks(name)
        if name in self.frame:
            return self.frame[name]
        return self.frame[self._names[_folded(name)]]

    def only(self, is_kept: Array) -> "NewRows":
        return NewRows(self.frame[is_kept].reset_index(drop=True), self._title, self._places[is_kept])

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """Each row's cells, as JSON."""
        return json.loads(self.frame.to_json(orient="records", date_format="iso", double_precision=15))

    def error(self, problem: object, row: int | None = None, column: str | None = None) -> InputError:
        where = "" if row is None else f", row {self._places[row] + 1}, column {column!r}"
        return InputError(f"{self._title}{where}: {problem}")

    def lacks(self, name: str) -> InputError:
        """The error for a column that is needed, but is not there."""
        return self.error(f"the model needs the column {name!r}, and the table has only: {', '.join(self.frame)}")

    def numbers(self, name: str, domain: Domain = REAL) -> Array:
        """A column that must hold a number of that domain in every row."""
        try:
            values = as_numbers(name, self[name].astype(object).to_numpy())
        except RowError as error:
            raise self.error(error.problem, error.row, name) from None
        is_bad = np.isnan(values) | ~domain.holds(values)
        if is_bad.any():
            row = int(is_bad.argmax())
            problem = "the value is missing" if np.isnan(values[row]) else domain.complaint(values[row])
            raise self.error(problem, row, name)
        return values

    def labels(self, name: str) -> list[str | None]:
        """A column as text, with None where it is empty."""
        return [None if pd.isna(cell) else label_text(cell) for cell in self[name]]

    def levels(self, name: str, known: Iterable[Any]) -> list[Any]:
        """A column that must hold one of the `known` levels in every row."""
        by_label = {label_text(level): level for level in known}
        levels = []
        for row, label in enumerate(self.labels(name)):
            if label is None:
                raise self.error("the value is missing", row, name)
            if label not in by_label:
                raise self.error(unknown("level", label, by_label), row, name)
            levels.append(by_label[label])
        return levels
