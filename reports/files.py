"""The report folder, in which only files that are as conjcheck wrote them are replaced."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports import seal
from conjcheck.reports.figures import gallery, svg
from conjcheck.reports.formats import html, machine, markdown
from conjcheck.validation.results.records.case import FORMAT, Results
from conjcheck.validation.results.storage import write_together

_RESULTS, _FIGURES = "results.json", "figures"
_GLANCE = 4000  # bytes


class _Kind(NamedTuple):
    """How a file is made, and how it starts and ends in every release, which tells it from a user's own."""

    render: Callable[[Results], str]
    start: bytes
    end: bytes = b""


# The record comes first: everything else can be made again from it.
_FILES = {
    _RESULTS: _Kind(machine.results_json, rb'\s*\{\s*"format":\s*(?P<format>\d+),\s*"seed":\s*\d+,\s*"versions"'),
    "checks.csv": _Kind(machine.checks_csv, rb"case,model,verdict,kind,quantity,statistic,outcome,"),
    "junit.xml": _Kind(machine.junit, rb'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="conjcheck" '),
    "report.md": _Kind(markdown.report, rb"# conjcheck report(: [^\n]*)?\r?\n", rb"\nSeed \d+\. [^\n]*\s*\Z"),
    "report.html": _Kind(html.report, rb"(?s)\s*<!doctype html>.*<title>conjcheck: "),
}


def _objection(path: Path) -> str | None:
    """Why a file is not ours to replace."""
    _, first, last = _FILES.get(path.name) or (None, re.escape(svg.START).encode(), b"")
    with path.open("rb") as file:
        start = re.match(first, file.read(_GLANCE))
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _GLANCE))
        if size and not (start and re.search(last, file.read())):
            return f"{path} was not written by conjcheck, or has been changed since"
    return f"{path} is from a newer conjcheck" if start and int(start.groupdict().get("format", 0)) > FORMAT else None


def _is_edited(path: Path, checksum: str | None) -> bool:
    return checksum is not None and (content := path.read_bytes()) != b"" and seal.checksum(content) != checksum


def _is_same(source: Path, target: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat(), target.stat())
    except (OSError, ValueError):
        return False


@dataclass
class ReportFolder:
    path: Path
    overwrite: bool = False
    # The files that were read. A folder stands for its results.json, and - for standard input.
    inputs: set[Path] = field(default_factory=set)
    # The names of files that are not to be written.
    spared: Collection[str] = ()
    # Whether each figure is also written as a file.
    figures: bool = False

    def _earlier_figures(self) -> list[str]:
        folder = self.path / _FIGURES
        if not self.figures or not os.path.lexists(folder):
            return []
        if not folder.is_dir():
            raise InputError(f"cannot write figures to {folder}: it is not a folder")
        return [f"{_FIGURES}/{name}" for name in sorted(os.listdir(folder)) if gallery.FILE_NAME.fullmatch(name)]

    def _was_read(self, name: str) -> bool:
        return any(_is_same(path / _RESULTS if path.is_dir() else path, self.path / name) for path in self.inputs)

    def _at_stake(self) -> list[str]:
        names = (*_FILES, *self._earlier_figures())
        return [name for name in names if name not in self.spared and (self.path / name).exists()]

    def prepare(self) -> None:
        """Fails now, and not after the sampling, if the folder cannot be written or a file would be lost."""
        try:
            checksums = seal.checksums_in(self.path)
            for name in self._at_stake():
                self._require_replaceable(name, checksums.get(name))
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None

    def _require_replaceable(self, name: str, checksum: str | None) -> None:
        path = self.path / name
        if not path.is_file():
            raise InputError(f"cannot write {path}: it is not a file")
        objection = _objection(path)
        # Results that serve as the prior are kept under another name.
        if self._was_read(name) and (objection or name != _RESULTS):
            raise InputError(f"{path} is an input, and the report would replace it: choose another folder with --out")
        if not objection and not self._was_read(name) and _is_edited(path, checksum):
            objection = f"{path} has been changed since conjcheck wrote it"
        if objection and not self.overwrite:
            raise InputError(f"{objection}: choose another folder with --out, or replace it with --overwrite")

    def _unused(self, pattern: str) -> str:
        return next(name for i in count(1) if not os.path.lexists(self.path / (name := pattern.format(i))))

    def _rendered(self, results: Results, checksums: Mapping[str, str]) -> dict[str, bytes]:
        """By name. The files that stay keep their `checksums`."""
        texts = {name: kind.render(results) for name, kind in _FILES.items() if name not in self.spared}
        if self.figures:
            texts |= {f"{_FIGURES}/{each.file}": svg.draw(each.chart) for each in gallery.every_exhibit(results)}
        contents = {name: text.encode() for name, text in texts.items()}
        staying = {name: value for name, value in checksums.items() if os.path.lexists(self.path / name)}
        comment = seal.seal(staying | {name: seal.checksum(content) for name, content in contents.items()})
        return contents | {name: contents[name] + comment for name in seal.SEALED}

    def _copies(self, contents: Mapping[str, bytes], checksums: Mapping[str, str]) -> dict[str, bytes]:
        """Of results that were the prior; and of files with no checksum, which may have been edited."""
        copies = {}
        folder = self._unused("earlier-{}")
        for name in self._at_stake():
            if name == _RESULTS and self._was_read(name):
                copies[self._unused("results-{}.json")] = (self.path / name).read_bytes()
            elif name not in checksums and not self.overwrite:
                new = seal.checksum(contents.get(name, b""))
                if _is_edited(self.path / name, new):
                    copies[f"{folder}/{Path(name).name}"] = (self.path / name).read_bytes()
        return copies

    def write(self, results: Results) -> list[Path]:
        """Writes all the files, or none. Gives the places in which earlier ones were kept."""
        self.prepare()
        new_folders = set[Path]()
        try:
            checksums = seal.checksums_in(self.path)
            contents = self._rendered(results, checksums)
            copies = self._copies(contents, checksums)
            # An earlier run's figures go, since they would pass for this one's.
            stale = dict.fromkeys(name for name in self._earlier_figures() if not _objection(self.path / name))
            changes = {self.path / name: content for name, content in {**copies, **stale, **contents}.items()}
            new_folders = {path.parent for path in changes if not path.parent.exists()}
            for folder in new_folders:
                folder.mkdir()
            write_together(changes)
        except OSError as error:
            for folder in new_folders:
                with suppress(OSError):
                    folder.rmdir()
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        return list(dict.fromkeys(self.path / Path(name).parts[0] for name in copies))
