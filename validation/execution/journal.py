"""Finished work, kept on disk as it arrives, so that an interrupted run can resume."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.results.storage import load_results


class Journal:
    """Entries are filed under a fingerprint of all that they depend on, so a stale one is never found."""

    def __init__(self, folder: Path | None = None, *, resume: bool = False) -> None:
        self._path = folder and folder / ".finished.jsonl"
        self._entries: dict[str, Any] = {}
        if folder is None or self._path is None or not resume:
            return
        with suppress(InputError):
            cases = load_results(folder / "results.json").cases
            self._entries = {
                case.fingerprint: case.model_dump() for case in cases if case.fingerprint and not case.error
            }
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                self._entries.update(json.loads(line))

    def get(self, fingerprint: str | None) -> Any:
        return self._entries.get(fingerprint or "")

    def add(self, fingerprint: str, entry: Any) -> None:
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps({fingerprint: entry})}\n")

    def clear(self) -> None:
        """For when the results are safely written."""
        if self._path:
            self._path.unlink(missing_ok=True)
