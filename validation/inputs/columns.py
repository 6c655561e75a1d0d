"""Gets the values of each of a model's roles, such as y or exposure, from a table or as they were passed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.validation.inputs.tables.cells import as_labels
from conjcheck.validation.inputs.tables.files import read_table
from conjcheck.validation.inputs.tables.table import DataTable
from conjcheck.validation.options import AnalysisOptions, Reading, Roles, stated


class TakesColumns(Protocol):
    """All that reading must know of a model."""

    @property
    def name(self) -> str: ...

    @property
    def roles(self) -> Mapping[str, domains.Domain]:
        """The values that each role may take."""

    @property
    def wide_role(self) -> str | None:
        """The role that may have several columns, if there is one."""


@contextmanager
def columns_of(
    model: TakesColumns, roles: Mapping[str, Any], data: Any, reading: Reading
) -> Iterator[tuple[dict[str, Any], DataTable | None]]:
    """Gives the values by role, and the table that they came from.

    With `data`, each of `roles` names its columns, and an error in using the values is reworded to name the file,
    line and column. Without it, `roles` holds the values themselves, and there is no table.
    """
    if data is None:
        if any(isinstance(value, str) for value in roles.values()):
            raise InputError("a column's name needs the table too: pass it as data")
        yield dict(roles), None
        return

    columns_by_role = _columns_by_role(model, roles)
    table = _read_columns(model, data, reading, columns_by_role)
    try:
        values_by_role = {role: _values(model, table, role, columns) for role, columns in columns_by_role.items()}
        yield values_by_role, table
    except RowError as error:
        column = columns_by_role[error.role][error.column]
        raise InputError(f"{table.place(error.row, column)}: {error.problem}") from None
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None


def with_inline_roles(options: AnalysisOptions, data: Mapping[str, Any], roles: Sequence[str]) -> AnalysisOptions:
    """Gives each of these roles the inline column of its own name, unless the case file says otherwise."""
    stated_roles = stated(options.roles)
    used_columns = [column for columns in stated_roles.values() for column in np.atleast_1d(columns)]
    implied_roles: dict[str, Any] = {role: role for role in roles if role in data and role not in used_columns}
    return replace(options, roles=Roles(**(implied_roles | stated_roles)))


def _columns_by_role(model: TakesColumns, roles: Mapping[str, Any]) -> dict[str, list[str]]:
    """Returns the names of each role's columns, and raises where they are not names or are too many."""
    columns_by_role = {}
    for role, given in roles.items():
        if given is None:
            continue
        columns = list(given) if isinstance(given, list | tuple) else [given]
        if not columns or not all(isinstance(column, str) for column in columns):
            raise InputError(f"beside data, {role} must name a column")
        if len(set(columns)) < len(columns):
            raise InputError(f"{role} names a column twice")
        if len(columns) > 1 and role != model.wide_role:
            raise InputError(f"{model.name} takes one column for {role}")
        columns_by_role[role] = columns
    if "y" not in columns_by_role:
        raise InputError("y must name the column that holds the data")
    return columns_by_role


def _takes_labels(model: TakesColumns, role: str) -> bool:
    return role == "by" or model.roles.get(role) in (domains.LABEL, domains.BINARY)


def _read_columns(
    model: TakesColumns, data: Any, reading: Reading, columns_by_role: Mapping[str, list[str]]
) -> DataTable:
    wanted = []
    label_columns = set()
    for role, columns in columns_by_role.items():
        wanted += columns
        if _takes_labels(model, role):
            label_columns.update(columns)
    wanted = list(dict.fromkeys(wanted))
    numeric = [column for column in wanted if column not in label_columns]
    return read_table(data, reading, wanted, numeric)


def _values(model: TakesColumns, table: DataTable, role: str, columns: list[str]) -> Any:
    """Returns one role's values: a Series of labels, an array shaped (row,), or for the wide role a DataFrame."""
    if _takes_labels(model, role):
        return as_labels(table.columns[columns[0]], role)
    numbers = {column: table.numbers(column, role, position) for position, column in enumerate(columns)}
    if role == model.wide_role:
        return pd.DataFrame(numbers)
    return numbers[columns[0]]
