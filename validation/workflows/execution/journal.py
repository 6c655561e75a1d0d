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
        """Without a folder it keeps nothing. With `resume` it loads the folder's results and its unfinished run."""
        self.folder = folder
        self._path = None if folder is None else folder / ".finished.jsonl"
        self._entries: dict[str, Any] = {}
        # The fingerprints that this run has asked for or added.
        self._used: set[str] = set()
        if folder is None or not resume:
            return
        with suppress(InputError):
            for case in load_results(folder / "results.json").cases:
                if case.fingerprint and not case.error:
                    self._entries[case.fingerprint] = case.model_dump()
        for _, entries in self._intact_lines():
            self._entries.update(entries)

    def _intact_lines(self) -> Iterator[tuple[bytes, dict[str, Any]]]:
        """Each line whose checksum holds, with its entries by fingerprint."""
        if not self._path:
            return
        try:
            lines = self._path.read_bytes().splitlines()
        except OSError:
            return
        for line in lines:
            try:
                entries = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if not isinstance(entries, dict):
                continue
            stored_checksum = entries.pop("crc32", None)
            if stored_checksum == _checksum(entries):
                yield line, entries

    def get(self, fingerprint: str | None) -> Any:
        """The entry that an earlier run left under this fingerprint, or None."""
        self._used.add(fingerprint or "")
        return self._entries.get(fingerprint or "")

    def add(self, fingerprint: str, entry: Any) -> None:
        """Appends an entry, which JSON must be able to hold, to the file."""
        self._used.add(fingerprint)
        if not self._path:
            return
        line = json.dumps({fingerprint: entry, "crc32": _checksum({fingerprint: entry})})
        try:
            with self._path.open("a", encoding="utf-8") as file:
                # The first newline ends any line that a killed run cut short.
                file.write(f"\n{line}\n")
        except OSError as error:
            raise InputError(f"cannot note finished work in {self._path}: {error.strerror}") from None

    def clear(self) -> None:
        """Removes this run's entries, once its results are safely written. What another command left stays."""
        if not self._path:
            return
        with suppress(OSError):
            others = [line for line, entries in self._intact_lines() if entries.keys() - self._used]
            if others:
                write_together({self._path: b"\n".join(others) + b"\n"})
            else:
                self._path.unlink(missing_ok=True)
