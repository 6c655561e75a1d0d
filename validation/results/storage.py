"""Results on disk: writing files atomically, reading them back, and the package versions that they state."""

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
OPTIONAL_PACKAGES = ("bambi", "formulae", "jax", "jaxlib", "numpyro", "funsor", "blackjax", "stanli", "bridgestan")


@cache
def versions() -> dict[str, str]:
    """The versions of Python, and of each installed package on which results depend."""
    installed = {"python": platform.python_version()}
    for package in (*_REQUIRED, *OPTIONAL_PACKAGES):
        with suppress(metadata.PackageNotFoundError):
            installed[package] = metadata.version(package)
    return installed


def _hidden_beside(path: Path) -> Path:
    """A fresh name in the same folder, from which a rename is atomic."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


def _write_to_disk(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _back_up(path: Path, backup: Path) -> None:
    try:
        os.link(path, backup, follow_symlinks=False)
    except (OSError, NotImplementedError):  # some file systems have no links
        shutil.copy2(path, backup, follow_symlinks=False)


def write_together(contents: Mapping[Path, bytes | None]) -> None:
    """Writes every file or, if that fails or is interrupted, none. A file whose content is None is removed.

    A reader sees each old file or its new one, never a part. A power cut may leave some old and some new.
    """
    drafts = {path: _hidden_beside(path) for path, content in contents.items() if content is not None}
    backups = {path: _hidden_beside(path) for path in contents if os.path.lexists(path)}
    # A path is noted before it is changed, since an interrupt may come between the two.
    attempted: list[Path] = []
    try:
        for path, draft in drafts.items():
            _write_to_disk(draft, contents[path] or b"")
        for path, backup in backups.items():
            _back_up(path, backup)
        for path in contents:
            attempted.append(path)
            if path in drafts:
                os.replace(drafts[path], path)
            else:
                path.unlink(missing_ok=True)
    except BaseException:
        # A draft that is still there has replaced nothing.
        replaced = [path for path in attempted if not (path in drafts and drafts[path].exists())]
        # These backups are the only copies of their files, so they are kept if putting one back fails.
        originals = {path: backups.pop(path) for path in replaced if path in backups}
        for path in replaced:
            if path in originals:
                shutil.move(originals[path], path)
            else:
                path.unlink(missing_ok=True)
        raise
    finally:
        for path in (*drafts.values(), *backups.values()):
            path.unlink(missing_ok=True)


def first_problem(error: ValidationError) -> str:
    """The first of Pydantic's complaints, after the dotted path of its field."""
    problem = error.errors()[0]
    where = ".".join(str(part) for part in problem["loc"])
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def load_results(path: Path) -> Results:
    """Opens a results.json, or the folder that holds one. This is the only place where old results are migrated."""
    try:
        file = path / "results.json" if path.is_dir() else path
        stored = json.loads(file.read_bytes())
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
    migrate(results)  # old results are valid as they are, and only lack some values
    return results
