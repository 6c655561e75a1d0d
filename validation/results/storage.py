"""Writing files atomically, and reading results back."""

import json
import os
import platform
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from pydantic import ValidationError

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.results.migrations import migrate
from conjcheck.validation.results.records.case import FORMAT, Results

_REQUIRED = ("conjcheck", "pymc", "pytensor", "nutpie", "numba", "llvmlite", "arviz-stats", "numpy", "scipy", "pandas")
# These change results too, but only work that needs one needs it installed.
OPTIONAL_PACKAGES = ("bambi", "formulae", "jax", "jaxlib", "numpyro", "blackjax")


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in (*_REQUIRED, *OPTIONAL_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


def _keep_as(path: Path, backup: Path) -> None:
    try:
        os.link(path, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):  # some file systems have no links
        shutil.copy2(path, backup, follow_symlinks=False)


def write_together(contents: Mapping[Path, bytes | None]) -> None:
    """Writes every file or, if that fails or is interrupted, none. A file whose content is None is removed.

    A reader sees each old file or its new one, never a part, even after a power cut.
    """
    drafts = {path: _hidden_beside(path) for path, content in contents.items() if content is not None}
    backups = {path: _hidden_beside(path) for path in contents if os.path.lexists(path)}
    changed: list[Path] = []
    try:
        for path, draft in drafts.items():
            with draft.open("wb") as file:
                file.write(contents[path] or b"")
                file.flush()
                os.fsync(file.fileno())
        for path, backup in backups.items():
            _keep_as(path, backup)
        for path in contents:
            changed.append(path)
            if path in drafts:
                os.replace(drafts[path], path)
            else:
                path.unlink()
    except BaseException:
        # A draft that is still there has replaced nothing.
        for path in (path for path in changed if not (path in drafts and drafts[path].exists())):
            if path in backups:
                shutil.move(backups.pop(path), path)
            else:
                path.unlink()
        raise
    finally:
        for path in (*drafts.values(), *backups.values()):
            path.unlink(missing_ok=True)


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def load_results(path: Path) -> Results:
    """Opens a results.json, or the folder that holds one. This is the only place where old results are migrated."""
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
        results = Results.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
    migrate(results)
    return results
