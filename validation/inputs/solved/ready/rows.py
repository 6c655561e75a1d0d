"""A table's rows for a ready model, by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import BINARY
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.rows import Impossible, Rows, aligned, complete
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.catalogue.ready import Ready
from conjcheck.validation.inputs.columns import columns_of
from conjcheck.validation.inputs.successes import successes
from conjcheck.validation.inputs.tables.cells import as_labels
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import AnalysisOptions, Reading


class Grouped(NamedTuple):
    # In the table's order. Without `by`, under None.
    groups: dict[str | None, Rows]
    # Of a pooled model, a row for each group; of any other, all the groups' rows together.
    whole: Rows
    left_out: int
    notes: list[str]


def _impossible(rows: Rows) -> Iterator[Impossible]:
    if "trials" in rows.columns:
        yield "y", rows.y > rows["trials"], "successes are more than the trials"
    if "control_trials" in rows.columns:
        yield "control_y", rows["control_y"] > rows["control_trials"], "successes are more than the trials"


def _checked(ready: Ready, reading: Reading, columns: Mapping[str, Any]) -> tuple[Rows, list[str]]:
    data, notes = {role: values for role, values in columns.items() if role != "by" and values is not None}, list[str]()
    if "y" not in data:
        raise InputError(f"{ready.name} needs y")
    if reading.success is not None:
        if ready.roles["y"] is not BINARY:
            raise InputError(f"success is for yes-or-no data, which {ready.name} does not take with these columns")
        data["y"], notes = successes(data["y"], reading.success)
    rows = aligned(data, ready.roles, ready.wide_role)
    return complete(rows, ready.roles, _impossible(rows)), notes


def ready_rows(ready: Ready, data: Any, options: AnalysisOptions, given: Sequence[str]) -> Grouped:
    """`given` are the stated options that the model can take only if they are among its columns."""
    allowed = [*ready.roles, "by"]
    if ready.pooled != "theta":
        allowed.append("count")
    if unused := [name for name in given if name not in allowed]:
        raise InputError(f"{ready.name} takes no {unused[0]}; its data are: {', '.join(allowed)}")
    roles = options.columns()
    reading = options.reading
    is_binary = "trials" in ready.roles and "trials" not in roles and "by" in roles
    as_read = ready._replace(roles={"y": BINARY}) if is_binary else ready
    with columns_of(as_read, roles, data, reading) as (columns, table):
        rows, notes = _checked(as_read, reading, columns)
    size = len(rows) + len(rows.missing)
    labels = as_labels(pd.Series(columns["by"])).to_numpy() if "by" in columns else np.zeros(size)
    if len(labels) != size:
        raise InputError(f"by has {len(labels)} rows, but y has {size}")
    absent = np.union1d(rows.missing, np.flatnonzero(pd.isna(labels))).astype(int)
    notes = [*table.notes, *table.missing_note(absent), *notes] if table else notes
    codes, found = pd.factorize(np.delete(labels, rows.missing))
    if not len(found):
        raise InputError("no row has a value in every column that is used")
    if "by" not in columns and ready.pooled:
        codes, found = np.arange(len(rows)), np.delete(np.arange(1, size + 1), rows.missing)
    require_within("groups", len(found))
    members, rows = pd.Series(codes).groupby(codes).indices, replace(rows, missing=rows.missing[:0])
    is_named = "by" in columns or ready.pooled
    groups = {label_text(label) if is_named else None: rows.take(members[i]) for i, label in enumerate(found)}
    whole = (
        _totals(ready, groups) if ready.pooled else rows.take(np.concatenate([members[i] for i in range(len(found))]))
    )
    return Grouped(groups, whole, len(absent), notes)


def _totals(ready: Ready, groups: Mapping[str | None, Rows]) -> Rows:
    """One row for each group."""
    if len(groups) < 2:
        raise InputError(f"{ready.name} pools two groups or more, and there is only one")
    for label, rows in groups.items():
        if ready.pooled == "theta" and len(rows) > 1:
            raise InputError(f"{label!r} has {len(rows)} rows; {ready.name} takes one estimate for each study")
        if not rows.n:
            raise InputError(f"{label!r} has a count of zero in every row")
    found = {
        role: np.array([rows.total(rows.columns.get(role, 1.0)) for rows in groups.values()]) for role in ready.roles
    }
    return Rows(found | {"count": np.ones(len(groups))})
