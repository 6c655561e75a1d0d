"""The values of each role, from a table or as they were passed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.errors import InputError, RowError
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.tables.cells import as_labels, parse_numbers
from conjcheck.validation.tables.files import Table, from_columns, from_frame, read_table


def _column_names(request: Request) -> dict[str, list[str]]:
    names = {}
    for role, given in request.roles.items():
        if given is None:
            continue
        names[role] = [given] if isinstance(given, str) else list(given) if isinstance(given, list | tuple) else []
        if not names[role] or not all(isinstance(name, str) for name in names[role]):
            raise InputError(f"beside data, {role} must name a column")
        if len(set(names[role])) < len(names[role]):
            raise InputError(f"{role} names a column twice")
        if len(names[role]) > 1 and role != request.prior.wide_role:
            raise InputError(f"{request.prior.name} takes one column for {role}")
    if "y" not in names:
        raise InputError("y must name the column that holds the data")
    return names


def _is_text(request: Request, role: str) -> bool:
    return role == "by" or request.prior.roles.get(role) in (domains.LABEL, domains.BINARY)


def _open(request: Request, names: Mapping[str, list[str]]) -> Table:
    wanted = list(dict.fromkeys(name for columns in names.values() for name in columns))
    if isinstance(request.data, pd.DataFrame):
        return from_frame(request.data, wanted)
    if isinstance(request.data, Mapping):
        return from_columns(request.data, wanted)
    if not isinstance(request.data, str | Path):
        raise InputError("data must be a path, a DataFrame or a mapping of columns")
    text = {name for role, columns in names.items() if _is_text(request, role) for name in columns}
    numeric = [] if request.reading.decimal == "," else [name for name in wanted if name not in text]
    return read_table(request.data, wanted, numeric, sheet=request.reading.sheet, encoding=request.reading.encoding)


def _values(request: Request, table: Table, role: str, columns: list[str]) -> Any:
    if _is_text(request, role):
        return as_labels(table.columns[columns[0]])
    parsed = {
        name: parse_numbers(role, i, table.columns[name], request.reading.decimal, semicolons=table.semicolons)
        for i, name in enumerate(columns)
    }
    return pd.DataFrame(parsed) if role == request.prior.wide_role else parsed[columns[0]]


@contextmanager
def columns_of(request: Request) -> Iterator[dict[str, Any]]:
    """Values by role. An error in using them is reworded to name the file, line and column."""
    if request.data is None:
        if any(isinstance(value, str) for value in request.roles.values()):
            raise InputError("a column's name needs the table too: pass it as data")
        yield dict(request.roles)
        return
    names = _column_names(request)
    table = _open(request, names)
    try:
        yield {role: _values(request, table, role, columns) for role, columns in names.items()}
    except RowError as error:
        raise InputError(f"{table.place(error.row, names[error.role][error.column])}: {error.problem}") from None
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
