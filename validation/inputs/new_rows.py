"""The table of rows to predict. A fault in it is named by its file, row and column."""

import copy
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import REAL, Array, Domain
from conjcheck.analytic.core.errors import InputError, RowError, unknown
from conjcheck.analytic.core.rows import as_numbers
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Reading


def _plain(name: object) -> str:
    return " ".join(str(name).split()).casefold()


class NewRows:
    def __init__(self, source: Any, reading: Reading | None = None) -> None:
        self._title = f"predict: {source}" if isinstance(source, str | Path) else "predict"
        try:
            # A grid such as 1, 2, 3 is no column with its total.
            self.frame, _ = read_frame(source, replace(reading or Reading(), sheet=None, keep_totals=True))
        except InputError as error:
            raise InputError(f"predict: {error}") from None
        require_within("rows to predict", len(self.frame))
        self._places = np.arange(len(self.frame))
        self._names = {_plain(name): name for name in self.frame}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: object) -> bool:
        return _plain(name) in self._names

    def error(self, problem: object, row: int | None = None, column: str | None = None) -> InputError:
        where = "" if row is None else f", row {self._places[row] + 1}, column {column!r}"
        return InputError(f"{self._title}{where}: {problem}")

    def lacks(self, name: str) -> InputError:
        return self.error(f"the model needs the column {name!r}, and the table has only: {', '.join(self.frame)}")

    def __getitem__(self, name: str) -> pd.Series:
        if name not in self:
            raise self.lacks(name)
        return self.frame[name if name in self.frame else self._names[_plain(name)]]

    def numbers(self, name: str, domain: Domain = REAL) -> Array:
        try:
            values = as_numbers(name, self[name].astype(object).to_numpy())
        except RowError as error:
            raise self.error(error.problem, error.row, name) from None
        for row in np.flatnonzero(np.isnan(values) | ~domain.holds(values))[:1]:
            raise self.error(
                "the value is missing" if np.isnan(values[row]) else domain.complaint(values[row]), row, name
            )
        return values

    def labels(self, name: str) -> list[str | None]:
        return [None if pd.isna(cell) else label_text(cell) for cell in self[name]]

    def levels(self, name: str, known: Iterable[Any]) -> list[Any]:
        """Each row's, from among those that the data had."""
        by_text, labels = {label_text(level): level for level in known}, self.labels(name)
        for row, label in enumerate(labels):
            if label not in by_text:
                raise self.error(
                    "the value is missing" if label is None else unknown("level", label, by_text), row, name
                )
        return [by_text[str(label)] for label in labels]

    def by_group(self, by: object, groups: Sequence[str | None]) -> list["NewRows | None"]:
        """For each of some separate fits: the rows that name its group or, without such a column, all of them."""
        if not isinstance(by, str) or by not in self or None in groups:
            return [self] * len(groups)
        named, found = np.array(self.levels(by, groups)), list[NewRows | None]()
        for group in groups:
            own = copy.copy(self)
            own.frame, own._places = self.frame[named == group].reset_index(drop=True), np.flatnonzero(named == group)
            found.append(own if len(own) else None)
        return found

    @property
    def inputs(self) -> list[dict[str, Any]]:
        return json.loads(self.frame.to_json(orient="records", date_format="iso", double_precision=15))
