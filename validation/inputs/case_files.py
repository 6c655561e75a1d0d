"""Case files: [[case]] tables whose keys are the options."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import Field, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ValidationError, create_model

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.cases.case import Job
from conjcheck.validation.inputs.from_flags import StatedAnalysis, jobs_from_flags
from conjcheck.validation.inputs.tables.delimited import decoded
from conjcheck.validation.inputs.tables.files import read_bytes
from conjcheck.validation.options import (
    Asking,
    Deriving,
    DrawFiles,
    Drawing,
    Modelling,
    PriorOptions,
    Reading,
    Roles,
    Settings,
    Shape,
    Solving,
    declared,
    parse,
)
from conjcheck.validation.results.storage import first_problem

_GROUPS = (PriorOptions, Shape, Roles, Reading, Asking, DrawFiles, Drawing, Settings, Modelling, Solving, Deriving)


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


def read_case_file(path: Path, flagged_settings: Mapping[str, Any] | None = None) -> list[Job]:
    """`flagged_settings` are those that were given as flags, which outrank a case's own."""
    jobs: list[Job] = []
    for position, table in enumerate(_tables(path), 1):
        try:
            given = _options({"name": f"case {position}"} | table)
            parse(Settings, given)  # a case's own settings must be valid, even where flags outrank them
            settings = parse(Settings, given | dict(flagged_settings or {}))
            added = jobs_from_flags(StatedAnalysis.parse(given, path.parent), settings)
            if {job.case.name for job in added} & {job.case.name for job in jobs}:
                raise InputError("an earlier case has this name")
        except InputError as error:
            raise InputError(f"{path}, case {table.get('name', position)!r}: {error}") from None
        jobs += [replace(job, files=[*job.files, path]) for job in added]
    return jobs


def _tables(path: Path) -> list[dict[str, Any]]:
    try:
        document = tomllib.loads(decoded(read_bytes(path)).read())
    except (InputError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    tables = document.get("case")
    are_tables = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
    if set(document) != {"case"} or not tables or not are_tables:
        raise InputError(f"{path}: a case file holds [[case]] tables and nothing else")
    return tables


def matching(jobs: Sequence[Job], patterns: Sequence[str]) -> list[Job]:
    """The jobs that match any of the patterns, in their own order."""
    chosen = {id(job) for pattern in patterns for job in _matching(jobs, pattern)}
    return [job for job in jobs if id(job) in chosen]


def _matching(jobs: Sequence[Job], pattern: str) -> list[Job]:
    """A pattern is a glob over the name or the model; without wildcards, any part of them."""
    glob = pattern.casefold()
    if "*" not in glob and "?" not in glob:
        glob = f"*{glob.replace('[', '[[]')}*"
    chosen = []
    for job in jobs:
        if any(fnmatchcase(text.casefold(), glob) for text in (job.case.name, job.case.description.model)):
            chosen.append(job)
    if not chosen:
        raise InputError(f"no case matches {pattern!r}; further built-in cases need --all or --hard")
    return chosen
