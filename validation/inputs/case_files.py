"""Reads case files, and selects among their cases. A case file is TOML: [[case]] tables whose keys are the options."""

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
from conjcheck.validation.inputs.from_flags import StatedAnalysis, jobs_from_flags, with_draws
from conjcheck.validation.inputs.tables.decoding import decode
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

# Each option of these groups is a key that a case may have.
_OPTION_GROUPS = (
    PriorOptions,
    Shape,
    Roles,
    Reading,
    Asking,
    DrawFiles,
    Drawing,
    Settings,
    Modelling,
    Solving,
    Deriving,
)


def read_case_file(
    path: Path, flagged_settings: Mapping[str, Any] | None = None, only: Sequence[str] = ()
) -> list[Job]:
    """Returns the jobs of every case. `flagged_settings` were given as flags, and outrank a case's own.

    A case that matches none of the patterns in `only` will not be run, so its draws are not read.
    """
    jobs: list[Job] = []
    for number, table in enumerate(_case_tables(path), 1):
        try:
            options = _validated_options({"name": f"case {number}"} | table)
            parse(Settings, options)  # a case's own settings must be valid, even where flags outrank them
            settings = parse(Settings, options | dict(flagged_settings or {}))
            analysis = StatedAnalysis.parse(options, path.parent)
            new_jobs = jobs_from_flags(analysis, settings)
            if not only or any(_matches(job, pattern) for job in new_jobs for pattern in only):
                new_jobs = with_draws(new_jobs, analysis.draws)
            earlier_names = {job.case.name for job in jobs}
            if any(job.case.name in earlier_names for job in new_jobs):
                raise InputError("an earlier case has this name")
        except InputError as error:
            raise InputError(f"{path}, case {table.get('name', number)!r}: {error}") from None
        jobs += [replace(job, files=[*job.files, path]) for job in new_jobs]
    return jobs


def matching(jobs: Sequence[Job], patterns: Sequence[str]) -> list[Job]:
    """Returns the jobs that match any of the patterns, in their own order. Each pattern must match some job."""
    chosen = set()
    for pattern in patterns:
        positions = [position for position, job in enumerate(jobs) if _matches(job, pattern)]
        if not positions:
            raise InputError(f"no case matches {pattern!r}; further built-in cases need --all or --hard")
        chosen.update(positions)
    return [jobs[position] for position in sorted(chosen)]


def _matches(job: Job, pattern: str) -> bool:
    """Whether the pattern is a glob for the case's name or model or, if it has no wildcard, any part of them."""
    pattern = pattern.casefold()
    texts = [job.case.name.casefold(), job.case.description.model.casefold()]
    if "*" in pattern or "?" in pattern:
        return any(fnmatchcase(text, pattern) for text in texts)
    return any(pattern in text for text in texts)


def _case_tables(path: Path) -> list[dict[str, Any]]:
    try:
        document = tomllib.loads(decode(read_bytes(path)))
    except (InputError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    tables = document.get("case")
    are_tables = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
    if set(document) != {"case"} or not tables or not are_tables:
        raise InputError(f"{path}: a case file holds [[case]] tables and nothing else")
    return tables


def _validated_options(table: dict[str, Any]) -> dict[str, Any]:
    """Returns the options that a case states, in their declared types. An empty list counts as not stated."""
    schema = _case_schema()
    stated = {key.replace("-", "_"): value for key, value in table.items()}
    for key in stated:
        if key not in schema.model_fields:
            raise unknown("key", key, schema.model_fields)
    try:
        validated = schema.model_validate(stated)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    return {key: value for key, value in validated if key in stated and value != []}


@cache
def _case_schema() -> type[BaseModel]:
    """Returns a pydantic model with a field for each option, and for `data`: a path, or inline columns."""
    option_fields: dict[str, Any] = {}
    for group in _OPTION_GROUPS:
        for option in declared(group):
            option_fields[option.name] = (_type_in_file(option), option.default)
    return create_model("Case", data=(str | dict[str, list[Any]] | None, None), **option_fields)


def _type_in_file(option: Field[Any]) -> Any:
    """Returns an option's type. What a flag would repeat may also be given once, without brackets."""
    # The type may be a union, such as Sequence[str] | None.
    type_and_first_member = (option.type, *get_args(option.type)[:1])
    if Sequence in map(get_origin, type_and_first_member):
        return Annotated[option.type, BeforeValidator(_as_list)]
    return option.type


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
