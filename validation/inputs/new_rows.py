"""Reads the table of rows to predict, and shares it out among groups."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.front_ends.new_rows import NewRows
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Reading


def read_new_rows(source: Any, reading: Reading | None = None) -> NewRows:
    """`source` is a path or a DataFrame."""
    # A grid such as 1, 2, 3 is no column with its total.
    reading = replace(reading or Reading(), sheet=None, keep_totals=True)
    try:
        frame, _ = read_frame(source, reading)
    except InputError as error:
        raise InputError(f"predict: {error}") from None
    require_within("rows to predict", len(frame))
    title = f"predict: {source}" if isinstance(source, str | Path) else "predict"
    return NewRows(frame, title)


def rows_by_group(new_rows: NewRows, by: object, groups: Sequence[str | None]) -> list[NewRows | None]:
    """For each of some separate fits: the rows that name its group or, without a column `by`, all of them.

    A group that no row names gets None.
    """
    if not isinstance(by, str) or by not in new_rows or None in groups:
        return [new_rows] * len(groups)
    named = np.array(new_rows.levels(by, groups))
    return [new_rows.only(named == group) if group in named else None for group in groups]
