"""Reads and checks a table's rows for a ready model, and divides them into groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import BINARY, Array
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
    # Each group's rows, in the table's order. A model that does not pool has them all under None, without `by`.
    groups: dict[str | None, Rows]
    # For a pooled model, one row of totals for each group. For any other, all the groups' rows together.
    whole: Rows
    # The number of rows that lack a value or a group.
    left_out: int
    notes: list[str]


def ready_rows(ready: Ready, data: Any, options: AnalysisOptions, given: Sequence[str]) -> Grouped:
    """The model's rows, by group. `given` are the stated options, which must all be among the model's columns."""
    _require_known_roles(ready, given)
    roles = options.columns()
    # Groups of single yes-or-no outcomes may stand in for successes among trials.
    is_binary = "trials" in ready.roles and "trials" not in roles and "by" in roles
    as_read = ready._replace(roles={"y": BINARY}) if is_binary else ready
    with columns_of(as_read, roles, data, options.reading) as (columns, table):
        rows, notes = _complete_rows(as_read, options.reading, columns)

    table_length = len(rows) + len(rows.missing)
    has_by = "by" in columns
    row_labels = as_labels(pd.Series(columns["by"])).to_numpy() if has_by else np.zeros(table_length)
    if len(row_labels) != table_length:
        raise InputError(f"by has {len(row_labels)} rows, but y has {table_length}")
    left_out = np.union1d(rows.missing, np.flatnonzero(pd.isna(row_labels))).astype(int)
    if table:
        notes = [*table.notes, *table.missing_note(left_out), *notes]

    if ready.pooled and not has_by:
        # Each row is a group, under its number in the table.
        row_labels = np.arange(1, table_length + 1)
    labels, members = _group_members(np.delete(row_labels, rows.missing))
    rows = replace(rows, missing=rows.missing[:0])
    groups: dict[str | None, Rows] = {}
    for label, indices in zip(labels, members, strict=True):
        name = label_text(label) if has_by or ready.pooled else None
        groups[name] = rows.take(indices)
    whole = _totals(ready, groups) if ready.pooled else rows.take(np.concatenate(members))
    return Grouped(groups, whole, len(left_out), notes)


def _require_known_roles(ready: Ready, given: Sequence[str]) -> None:
    allowed = [*ready.roles, "by"]
    if ready.pooled != "theta":  # a study's estimate cannot occur several times
        allowed.append("count")
    for name in given:
        if name not in allowed:
            raise InputError(f"{ready.name} takes no {name}; its data are: {', '.join(allowed)}")


def _complete_rows(ready: Ready, reading: Reading, columns: Mapping[str, Any]) -> tuple[Rows, list[str]]:
    """The rows that have every value, checked against the model's domains; and notes on how they were read."""
    data = {role: values for role, values in columns.items() if role != "by" and values is not None}
    if "y" not in data:
        raise InputError(f"{ready.name} needs y")
    notes: list[str] = []
    if reading.success is not None:
        if ready.roles["y"] is not BINARY:
            raise InputError(f"success is for yes-or-no data, which {ready.name} does not take with these columns")
        data["y"], notes = successes(data["y"], reading.success)
    rows = aligned(data, ready.roles, ready.wide_role)
    return complete(rows, ready.roles, _impossible(rows)), notes


def _impossible(rows: Rows) -> Iterator[Impossible]:
    """Each way in which a row's values may contradict each other: the role, the rows that do, and the complaint."""
    if "trials" in rows.columns:
        yield "y", rows.y > rows["trials"], "successes are more than the trials"
    if "control_trials" in rows.columns:
        yield "control_y", rows["control_y"] > rows["control_trials"], "successes are more than the trials"


def _group_members(row_labels: Array) -> tuple[Array, list[Array]]:
    """The distinct labels in the order of their first rows, and the indices of the rows that have each."""
    codes, labels = pd.factorize(row_labels)
    if not len(labels):
        raise InputError("no row has a value in every column that is used")
    require_within("groups", len(labels))
    indices_by_code = pd.Series(codes).groupby(codes).indices
    return labels, [indices_by_code[code] for code in range(len(labels))]


def _totals(ready: Ready, groups: Mapping[str | None, Rows]) -> Rows:
    """One row for each group, with the totals of its columns."""
    if len(groups) < 2:
        raise InputError(f"{ready.name} pools two groups or more, and there is only one")
    for label, rows in groups.items():
        if ready.pooled == "theta" and len(rows) > 1:
            raise InputError(f"{label!r} has {len(rows)} rows; {ready.name} takes one estimate for each study")
        if not rows.n:
            raise InputError(f"{label!r} has a count of zero in every row")
    totals = {}
    for role in ready.roles:
        # Rows without trials or an exposure have one each.
        totals[role] = np.array([rows.total(rows.columns.get(role, 1.0)) for rows in groups.values()])
    totals["count"] = np.ones(len(groups))
    return Rows(totals)
