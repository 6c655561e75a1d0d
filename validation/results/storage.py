"""Writing files atomically, and reading results back."""

import json
import os
import platform
import uuid
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic import ValidationError

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.results.records.case import FORMAT, Results


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("conjcheck", "pymc", "pytensor", "nutpie", "numba", "arviz-stats", "numpy", "scipy", "pandas"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part, even after a power cut."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def load_results(path: Path) -> Results:
    try:
        stored = json.loads((path / "results.json" if path.is_dir() else path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} is not a conjcheck results file: it has no format number")
    if stored["format"] > FORMAT:
        raise InputError(f"{path} has format {stored['format']}, which needs a newer conjcheck")
    try:
        return Results.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
