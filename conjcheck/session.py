"""What the commands share: where work runs, its progress, and where the results go."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from rich.console import Console

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports.files import ReportFolder
from conjcheck.reports.formats import machine, terminal
from conjcheck.validation.cases.case import Case
from conjcheck.validation.inputs.solved.own.model_files import output_aside
from conjcheck.validation.options import Settings, take
from conjcheck.validation.results.records.case import Results
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.outcomes import Stopped
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.runner import entered, run_entered

type Flags = dict[str, Any]

_STATUS = {Verdict.DISAGREE: 1, Verdict.INCONCLUSIVE: 3}
_ADVICE_UNDER_STRICT = 4


def console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 160)


@contextmanager
def _output_as(**settings: Any) -> Iterator[None]:
    """Standard output may also be a stream of text with no encoding, such as a StringIO."""
    stream = sys.stdout
    if not isinstance(stream, TextIOWrapper):
        yield
        return
    encoding, errors = stream.encoding, stream.errors
    stream.reconfigure(**settings)
    try:
        yield
    finally:
        stream.reconfigure(encoding=encoding, errors=errors)


@contextmanager
def _progress(total: int, noun: str) -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line every ten seconds."""
    if sys.stderr.isatty():
        import rich.progress

        columns = (*rich.progress.Progress.get_default_columns()[:2], rich.progress.MofNCompleteColumn())
        with rich.progress.Progress(
            *columns, rich.progress.TimeElapsedColumn(), console=Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task(noun, total=total)
            yield lambda count: bar.advance(task, count)
        return
    done, last = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, last
        done += count
        if time.monotonic() - last > 10:
            last = time.monotonic()
            print(f"{done:,} of {total:,} {noun}", file=sys.stderr, flush=True)

    yield advance


class Session:
    """Takes the flags that say how to run and where the results go."""

    def __init__(self, flags: Flags) -> None:
        self.as_json, self.strict, self.resume = (flags.pop(key, False) for key in ("as_json", "strict", "resume"))
        out = flags.pop("out", None if self.as_json else Path("conjcheck-report"))
        overwrite, figures = flags.pop("overwrite", False), flags.pop("figures", False)
        self.folder = ReportFolder(out, overwrite, figures=figures) if out else None
        self.workers = Workers(**take(flags, Workers))
        if figures and self.folder is None:
            raise InputError("--figures with --json needs --out, the folder to write them in")
        if self.resume and self.folder is None:
            raise InputError("--resume with --json needs --out, the folder that holds the finished work")

    def protect(self, inputs: Iterable[Path]) -> None:
        """Names files that were read. `run_cases` adds its cases' own."""
        if self.folder:
            self.folder.inputs.update(inputs)

    def run(self, work: Callable[[Journal, Progress], Results], total: int, noun: str) -> int:
        if self.folder:
            self.folder.prepare()
        journal = Journal(self.folder.path if self.folder else None, resume=self.resume)
        try:
            with _progress(total, noun) as progress, output_aside():
                results = work(journal, progress)
        except Stopped as error:
            kept = "Add --resume to the same command to keep the finished work." if self.folder else ""
            raise InputError(f"{error}. {kept or 'With --out, --resume could keep the finished work.'}") from None
        status = self.finish(results)
        journal.clear()
        return status

    def run_cases(self, cases: Sequence[Case], settings: Settings) -> int:
        # Bad input must not leave an empty report folder behind.
        cases = entered(cases, settings)
        self.protect(path for case in cases for path in case.inputs)
        return self.run(lambda *tracking: run_entered(cases, settings, self.workers, *tracking), len(cases), "cases")

    def finish(self, results: Results) -> int:
        for kept in self.folder.write(results) if self.folder else ():
            print(f"The earlier results are kept as {kept}.", file=sys.stderr)
        if self.as_json:
            with _output_as(encoding="utf-8"):
                sys.stdout.write(machine.results_json(results))
        else:
            assert self.folder
            with _output_as(errors="replace"):
                terminal.print_results(console(), results)
                print(f"Report: {self.folder.path / 'report.html'}")
        advised = self.strict and any(case.flagged for case in results.cases)
        return _STATUS.get(results.verdict or Verdict.AGREE, _ADVICE_UNDER_STRICT if advised else 0)
