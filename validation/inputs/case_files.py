"""Case files: [[case]] tables whose keys are the options."""

import tomllib
from collections.abc import Sequence
from dataclasses import Field, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ValidationError, create_model

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.cases.case import Case
from conjcheck.validation.inputs.from_flags import cases_from_flags
from conjcheck.validation.inputs.tables.delimited import decoded
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import (
    Asking,
    Deriving,
    DrawFiles,
    Drawing,
    Modelling,
    Priors,
    Reading,
    Roles,
    Settings,
    Shape,
    Solving,
    declared,
)
from conjcheck.validation.results.storage import first_problem

_GROUPS = (Priors, Shape, Roles, Reading, Asking, DrawFiles, Drawing, Settings, Modelling, Solving, Deriving)


def _type(key: Field[Any]) -> Any:
    """What a flag would repeat may be given once, without brackets."""
    listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
    repeats = Sequence in map(get_origin, (key.type, *get_args(key.type)[:1]))
    return Annotated[key.type, listed] if repeats else key.type


@cache
def _schema() -> type[BaseModel]:
    keys: dict[str, Any] = {key.name: (_type(key), key.default) for group in _GROUPS for key in declared(group)}
    return create_model("Case", data=(str | dict[str, list[Any]] | None, None), **keys)


def _options(table: dict[str, Any]) -> dict[str, Any]:
    keys = {key.replace("-", "_"): value for key, value in table.items()}
    for key in keys.keys() - _schema().model_fields.keys():
        raise unknown("key", key, _schema().model_fields)
    try:
        checked = _schema().model_validate(keys)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    return {key: value for key, value in checked if key in keys and value != []}


def read_case_file(path: Path) -> list[Case]:
    try:
        document = tomllib.loads(decoded(read_bytes(path)).read())
    except (InputError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    tables = document.get("case")
    if (
        set(document) != {"case"}
        or not isinstance(tables, list)
        or not tables
        or not all(isinstance(t, dict) for t in tables)
    ):
        raise InputError(f"{path}: a case file holds [[case]] tables and nothing else")
    cases: list[Case] = []
    for position, table in enumerate(tables, 1):
        try:
            found = cases_from_flags(_options({"name": f"case {position}"} | table), path.parent)
            if {case.name for case in found} & {case.name for case in cases}:
                raise InputError("an earlier case has this name")
        except InputError as error:
            raise InputError(f"{path}, case {table.get('name', position)!r}: {error}") from None
        cases += [replace(case, inputs=[*case.inputs, path]) for case in found]
    return cases


def matching(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    chosen = {id(case) for pattern in patterns for case in _matching(cases, pattern)}
    return [case for case in cases if id(case) in chosen]


def _matching(cases: Sequence[Case], pattern: str) -> list[Case]:
    """A pattern is a glob over the name or the model; without wildcards, any part of them."""
    glob = pattern.casefold() if set(pattern) & set("*?") else f"*{pattern.casefold().replace('[', '[[]')}*"
    chosen = [
        case
        for case in cases
        if any(fnmatchcase(text.casefold(), glob) for text in (case.name, case.description.model))
    ]
    if not chosen:
        raise InputError(f"no case matches {pattern!r}; further built-in cases need --all or --hard")
    return chosen
