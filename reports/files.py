"""Writes a report's folder, in which only files that are as conjcheck wrote them are replaced.

A file is known to be conjcheck's by how it starts and ends, and to be unedited by its checksum (see `seal`).
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports import seal
from conjcheck.reports.figures import gallery, svg
from conjcheck.reports.formats import html, machine, markdown
from conjcheck.validation.results.records.case import FORMAT, Results
from conjcheck.validation.results.storage import write_together

_RESULTS = "results.json"
_FIGURES = "figures"
# How many bytes at each end of a file are read to recognise it.
_PEEK_BYTES = 4000


class _ReportFile(NamedTuple):
    """How a file is made, and patterns of how it starts and ends in every release, which tell it from a user's own."""

    render: Callable[[Results], str]
    start: bytes
    end: bytes = b""


# The record comes first: everything else can be made again from it.
_FILES = {
    _RESULTS: _ReportFile(machine.results_json, rb'\s*\{\s*"format":\s*(?P<format>\d+),\s*"seed":\s*\d+,\s*"versions"'),
    "checks.csv": _ReportFile(machine.checks_csv, rb"case,model,verdict,kind,quantity,statistic,outcome,"),
    "junit.xml": _ReportFile(machine.junit, rb'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="conjcheck" '),
    "report.md": _ReportFile(markdown.report, rb"# conjcheck report(: [^\n]*)?\r?\n", rb"\nSeed \d+\. [^\n]*\s*\Z"),
    "report.html": _ReportFile(html.report, rb"(?s)\s*<!doctype html>.*<title>conjcheck: "),
}


def _head_and_tail(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        head = file.read(_PEEK_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _PEEK_BYTES))
        return head, file.read()


def _objection(path: Path) -> str | None:
    """Returns why a report file or a figure is not ours to replace, or None if it is ours or is empty."""
    if path.name in _FILES:
        start_pattern = _FILES[path.name].start
        end_pattern = _FILES[path.name].end
    else:
        start_pattern = re.escape(svg.START).encode()
        end_pattern = b""
    head, tail = _head_and_tail(path)
    if not head:
        return None
    start = re.match(start_pattern, head)
    if not start or not re.search(end_pattern, tail):
        return f"{path} was not written by conjcheck, or has been changed since"
    if int(start.groupdict().get("format", 0)) > FORMAT:
        return f"{path} is from a newer conjcheck"
    return None


def _differs(path: Path, checksum: str) -> bool:
    """Returns whether a file holds something other than the content that has this checksum. An empty one does not."""
    content = path.read_bytes()
    return content != b"" and seal.checksum(content) != checksum


def _is_same_file(source: Path, target: Path) -> bool:
    """Returns whether two paths lead to one file. A source called - is standard input."""
    try:
        source_status = os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat()
        return os.path.samestat(source_status, target.stat())
    except (OSError, ValueError):
        return False


def _write_with_folders(changes: Mapping[Path, bytes | None]) -> None:
    """Makes all the changes, with any folders that they need. If the system refuses one, nothing is left of them."""
    new_folders = {path.parent for path in changes if not path.parent.exists()}
    try:
        for folder in new_folders:
            folder.mkdir()
        write_together(changes)
    except OSError:
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise


@dataclass
class ReportFolder:
    """The folder that a report goes into. Files are named by their paths within it."""

    path: Path
    overwrite: bool = False
    # The files that were read. A folder stands for its results.json, and - for standard input.
    inputs: set[Path] = field(default_factory=set)
    # The names of files that are not to be written.
    spared: Collection[str] = ()
    # Whether each figure is also written as a file.
    figures: bool = False

    def prepare(self) -> None:
        """Makes the folder, before any sampling. Fails if it cannot be written or a file would be lost."""
        try:
            checksums = seal.checksums_in(self.path)
            for name in self._files_to_replace():
                self._require_replaceable(name, checksums.get(name))
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None

    def write(self, results: Results) -> list[Path]:
        """Writes all the files, or none. Returns the places in which earlier ones were kept."""
        self.prepare()
        try:
            checksums = seal.checksums_in(self.path)
            contents = self._rendered(results, checksums)
            backups = self._backups(contents, checksums)
            # An earlier run's figures go, since they would pass for this one's.
            removals = {name: None for name in self._earlier_figures() if not _objection(self.path / name)}
            changes = {**backups, **removals, **contents}
            _write_with_folders({self.path / name: content for name, content in changes.items()})
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        return list(dict.fromkeys(self.path / Path(name).parts[0] for name in backups))

    def _earlier_figures(self) -> list[str]:
        """Returns the files that are named like figures, if figures are to be written."""
        folder = self.path / _FIGURES
        if not self.figures or not os.path.lexists(folder):
            return []
        if not folder.is_dir():
            raise InputError(f"cannot write figures to {folder}: it is not a folder")
        return [f"{_FIGURES}/{name}" for name in sorted(os.listdir(folder)) if gallery.FILE_NAME.fullmatch(name)]

    def _was_read(self, name: str) -> bool:
        sources = [path / _RESULTS if path.is_dir() else path for path in self.inputs]
        return any(_is_same_file(source, self.path / name) for source in sources)

    def _files_to_replace(self) -> list[str]:
        names = [*_FILES, *self._earlier_figures()]
        return [name for name in names if name not in self.spared and (self.path / name).exists()]

    def _require_replaceable(self, name: str, checksum: str | None) -> None:
        """Raises an `InputError` if replacing the file would lose an input or, without `overwrite`, someone's work."""
        path = self.path / name
        if not path.is_file():
            raise InputError(f"cannot write {path}: it is not a file")
        objection = _objection(path)
        if self._was_read(name):
            # Results that serve as the prior are kept under another name.
            if name == _RESULTS and not objection:
                return
            raise InputError(f"{path} is an input, and the report would replace it: choose another folder with --out")
        if not objection and checksum is not None and _differs(path, checksum):
            objection = f"{path} has been changed since conjcheck wrote it"
        if objection and not self.overwrite:
            raise InputError(f"{objection}: choose another folder with --out, or replace it with --overwrite")

    def _unused_name(self, template: str) -> str:
        """Returns the template with the first number, from 1, that gives a name not in the folder."""
        number = 1
        while os.path.lexists(self.path / template.format(number)):
            number += 1
        return template.format(number)

    def _rendered(self, results: Results, earlier_checksums: Mapping[str, str]) -> dict[str, bytes]:
        """Returns the content of each file by name, with the seals. Files that stay keep their earlier checksums."""
        contents = {name: file.render(results).encode() for name, file in _FILES.items() if name not in self.spared}
        if self.figures:
            for exhibit in gallery.every_exhibit(results):
                contents[f"{_FIGURES}/{exhibit.file}"] = svg.draw(exhibit.chart).encode()
        checksums = {name: value for name, value in earlier_checksums.items() if os.path.lexists(self.path / name)}
        checksums |= {name: seal.checksum(content) for name, content in contents.items()}
        for name in seal.SEALED:
            contents[name] += seal.seal(checksums)
        return contents

    def _backups(self, contents: Mapping[str, bytes], checksums: Mapping[str, str]) -> dict[str, bytes]:
        """Returns copies under new names: of results that were the prior, and of files that may have been edited.

        A file may have been edited if it has no checksum, and is not the same as its replacement.
        """
        backups = {}
        folder = self._unused_name("earlier-{}")
        for name in self._files_to_replace():
            path = self.path / name
            if name == _RESULTS and self._was_read(name):
                backups[self._unused_name("results-{}.json")] = path.read_bytes()
            elif name not in checksums and not self.overwrite:
                new_checksum = seal.checksum(contents.get(name, b""))
                if _differs(path, new_checksum):
                    backups[f"{folder}/{path.name}"] = path.read_bytes()
        return backups
