"""The report folder, in which only conjcheck's own files are replaced."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports.figures import gallery, svg
from conjcheck.reports.formats import html, machine, markdown
from conjcheck.validation.results.records.case import FORMAT, Results
from conjcheck.validation.results.storage import write_atomically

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

    def _write_figures(self, results: Results) -> None:
        """An earlier run's figures go, since they would pass for this one's."""
        earlier = self._earlier_figures()
        (self.path / _FIGURES).mkdir(exist_ok=True)
        charts = {f"{_FIGURES}/{exhibit.file}": exhibit.chart for exhibit in gallery.every_exhibit(results)}
        for name, chart in charts.items():
            write_atomically(self.path / name, svg.draw(chart))
        for name in earlier:
            if name not in charts and not _objection(self.path / name):
                (self.path / name).unlink()

    def _was_read(self, name: str) -> bool:
        return any(_is_same(path / _RESULTS if path.is_dir() else path, self.path / name) for path in self.inputs)

    def prepare(self) -> None:
        """Fails now, and not after the sampling, if the folder cannot be written or a file would be lost."""
        try:
            for name in (*_FILES, *self._earlier_figures()):
                if name not in self.spared and (self.path / name).exists():
                    self._require_replaceable(name)
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None

    def _require_replaceable(self, name: str) -> None:
        path = self.path / name
        if not path.is_file():
            raise InputError(f"cannot write {path}: it is not a file")
        objection = _objection(path)
        # Results that serve as the prior are kept under another name.
        if self._was_read(name) and (objection or name != _RESULTS):
            raise InputError(f"{path} is an input, and the report would replace it: choose another folder with --out")
        if objection and not self.overwrite:
            raise InputError(f"{objection}: choose another folder with --out, or replace it with --overwrite")

    def write(self, results: Results) -> Path | None:
        """Gives the new name of the earlier results, if they were the prior."""
        self.prepare()
        kept = None
        try:
            if _RESULTS not in self.spared and self._was_read(_RESULTS):
                kept = next(path for i in count(1) if not os.path.lexists(path := self.path / f"results-{i}.json"))
                write_atomically(kept, (self.path / _RESULTS).read_bytes())
            for name, kind in _FILES.items():
                if name not in self.spared:
                    write_atomically(self.path / name, kind.render(results))
            if self.figures:
                self._write_figures(results)
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        return kept
