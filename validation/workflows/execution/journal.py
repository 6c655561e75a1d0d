"""Finished work, kept on disk as it arrives, so that an interrupted run can resume."""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.results.storage import load_results, write_together


def _checksum(entries: object) -> int:
    return zlib.crc32(json.dumps(entries).encode())


class Journal:
    """Entries are filed under a fingerprint of all that they depend on, so a stale one is never found.

    Each line has a checksum. One that is cut short or damaged is passed over, and its work is done again.
    """

    def __init__(self, folder: Path | None = None, *, resume: bool = False) -> None:
        self.folder, self._path = folder, folder and folder / ".finished.jsonl"
        self._entries: dict[str, Any] = {}
        self._ours: set[str] = set()
        if folder is None or not resume:
            return
        with suppress(InputError):
            cases = load_results(folder / "results.json").cases
            self._entries = {
                case.fingerprint: case.model_dump() for case in cases if case.fingerprint and not case.error
            }
        for _, entries in self._lines():
            self._entries.update(entries)

    def _lines(self) -> Iterator[tuple[bytes, dict[str, Any]]]:
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                try:
                    entries = json.loads(line)
                except (ValueError, RecursionError):
                    continue
                if isinstance(entries, dict) and entries.pop("crc32", None) == _checksum(entries):
                    yield line, entries

    def get(self, fingerprint: str | None) -> Any:
        self._ours.add(fingerprint or "")
        return self._entries.get(fingerprint or "")

    def add(self, fingerprint: str, entry: Any) -> None:
        self._ours.add(fingerprint)
        if not self._path:
            return
        line = json.dumps({fingerprint: entry, "crc32": _checksum({fingerprint: entry})})
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{line}\n")
        except OSError as error:
            raise InputError(f"cannot note finished work in {self._path}: {error.strerror}") from None

    def clear(self) -> None:
        """For when the results are safely written. What another command left unfinished stays."""
        if not self._path:
            return
        with suppress(OSError):
            if others := [line for line, entries in self._lines() if entries.keys() - self._ours]:
                write_together({self._path: b"\n".join(others) + b"\n"})
            else:
                self._path.unlink(missing_ok=True)
