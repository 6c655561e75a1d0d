"""The values of each role, from a table or as they were passed."""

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
from conjcheck.validation.inputs.tables.table import Table
from conjcheck.validation.options import AnalysisOptions, Reading, Roles, stated


class TakesColumns(Protocol):
    """All that reading must know of a model."""

    @property
    def name(self) -> str: ...

    @property
    def roles(self) -> Mapping[str, domains.Domain]: ...

    @property
    def wide_role(self) -> str | None: ...


def _column_names(model: TakesColumns, roles: Mapping[str, Any]) -> dict[str, list[str]]:
    names = {}
    for role, given in roles.items():
        if given is None:
            continue
        names[role] = [given] if isinstance(given, str) else list(given) if isinstance(given, list | tuple) else []
        if not names[role] or not all(isinstance(name, str) for name in names[role]):
            raise InputError(f"beside data, {role} must name a column")
        if len(set(names[role])) < len(names[role]):
            raise InputError(f"{role} names a column twice")
        if len(names[role]) > 1 and role != model.wide_role:
            raise InputError(f"{model.name} takes one column for {role}")
    if "y" not in names:
        raise InputError("y must name the column that holds the data")
    return names


def _is_text(model: TakesColumns, role: str) -> bool:
    return role == "by" or model.roles.get(role) in (domains.LABEL, domains.BINARY)


def _open(model: TakesColumns, data: Any, reading: Reading, names: Mapping[str, list[str]]) -> Table:
    wanted = list(dict.fromkeys(name for columns in names.values() for name in columns))
    text = {name for role, columns in names.items() if _is_text(model, role) for name in columns}
    return read_table(data, reading, wanted, [name for name in wanted if name not in text])


def _values(model: TakesColumns, table: Table, role: str, columns: list[str]) -> Any:
    if _is_text(model, role):
        return as_labels(table.columns[columns[0]], role)
    parsed = {name: table.numbers(name, role, i) for i, name in enumerate(columns)}
    return pd.DataFrame(parsed) if role == model.wide_role else parsed[columns[0]]


@contextmanager
def columns_of(
    model: TakesColumns, roles: Mapping[str, Any], data: Any, reading: Reading
) -> Iterator[tuple[dict[str, Any], Table | None]]:
    """Values by role, and their table. An error in using them is reworded to name the file, line and column."""
    if data is None:
        if any(isinstance(value, str) for value in roles.values()):
            raise InputError("a column's name needs the table too: pass it as data")
        yield dict(roles), None
        return
    names = _column_names(model, roles)
    table = _open(model, data, reading, names)
    try:
        yield {role: _values(model, table, role, columns) for role, columns in names.items()}, table
    except RowError as error:
        raise InputError(f"{table.place(error.row, names[error.role][error.column])}: {error.problem}") from None
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None


def with_inline_roles(options: AnalysisOptions, data: Mapping[str, Any], roles: Sequence[str]) -> AnalysisOptions:
    """A case file's inline columns need no key of their own, where they are named after one of these roles."""
    named = stated(options.roles)
    taken = [name for names in named.values() for name in np.atleast_1d(names)]
    implied: dict[str, Any] = {role: role for role in roles if role in data and role not in taken}
    return replace(options, roles=Roles(**(implied | named)))
