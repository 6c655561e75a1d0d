"""What the commands share: where work runs, its progress, and where the results go."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import Any, Literal

from rich.console import Console

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports.files import ReportFolder
from conjcheck.reports.formats import machine, terminal
from conjcheck.validation.cases.case import Job
from conjcheck.validation.inputs.solved.model_files import stdout_to_stderr
from conjcheck.validation.options import Settings, parse
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.execution.journal import Journal
from conjcheck.validation.workflows.execution.outcomes import Stopped
from conjcheck.validation.workflows.execution.workers import Progress, Workers
from conjcheck.validation.workflows.progress import counting
from conjcheck.validation.workflows.run_case import Interrupted
from conjcheck.validation.workflows.runner import results_of, run_jobs, scheduled

# The flags that were given, by the names of their options.
type Flags = Mapping[str, Any]

_STATUS = {Verdict.DISAGREE: 1, Verdict.INCONCLUSIVE: 3}
_ADVICE_UNDER_STRICT = 4
# Under --require usable.
_UNUSABLE = 1
_UNJUDGED = 3


def console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else terminal.LOG_WIDTH)


@contextmanager
def _output_as(**settings: Any) -> Iterator[None]:
    """Standard output may also be a stream of text with no encoding, such as a StringIO."""
    stream = sys.stdout
    if not isinstance(stream, TextIOWrapper):
        yield
        return
    encoding = stream.encoding
    errors = stream.errors
    stream.reconfigure(**settings)
    try:
        yield
    finally:
        stream.reconfigure(encoding=encoding, errors=errors)


@dataclass(frozen=True)
class Output:
    """The flags that say where the results go, and what the exit status counts."""

    out: Path | None = None
    as_json: bool = False
    overwrite: bool = False
    figures: bool = False
    resume: bool = False
    strict: bool = False
    require: Literal["agree", "usable"] = "agree"


class Session:
    """One command's work, from its progress to its files and its exit status."""

    def __init__(self, output: Output, workers: Workers) -> None:
        self.output = output
        self.workers = workers
        # Open while work runs, so that nothing that a user's code prints gets among the results.
        self._redirection = ExitStack()
        self._has_printed_answer = False
        path = output.out
        if path is None and not output.as_json:
            path = Path("conjcheck-report")
        self.folder = ReportFolder(path, output.overwrite, figures=output.figures) if path else None
        if output.figures and self.folder is None:
            raise InputError("--figures with --json needs --out, the folder to write them in")
        if output.resume and self.folder is None:
            raise InputError("--resume with --json needs --out, the folder that holds the finished work")

    @classmethod
    def parse(cls, flags: Flags) -> "Session":
        return cls(parse(Output, flags), parse(Workers, flags))

    def protect(self, inputs: Iterable[Path]) -> None:
        """Names files that were read, which the report must never replace. `run_jobs` adds its jobs' own."""
        if self.folder:
            self.folder.inputs.update(inputs)

    def run(self, work: Callable[[Journal, Progress], Results], total: int, noun: str) -> int:
        """Does work that has `total` items, called by that noun, and finishes with its results."""
        if self.folder:
            self.folder.prepare()
        journal = Journal(self.folder.path if self.folder else None, resume=self.output.resume)
        try:
            with counting(total, noun) as progress, self._redirection:
                self._redirection.enter_context(stdout_to_stderr())
                results = work(journal, progress)
        except Stopped as error:
            if self.folder:
                raise InputError(f"{error}. Add --resume to the same command to keep the finished work.") from None
            raise InputError(f"{error}. With --out, --resume could keep the finished work.") from None
        status = self.finish(results)
        journal.clear()
        return status

    def run_jobs(self, jobs: Sequence[Job], settings: Settings) -> int:
        """`settings` are the command's own, which are stored with the results."""
        # This refuses bad input, before there is an empty report folder to leave behind.
        jobs = scheduled(jobs)
        self.protect(path for job in jobs for path in job.files)

        def work(journal: Journal, progress: Progress) -> Results:
            return results_of(run_jobs(jobs, self.workers, journal, progress, self._print_answer), settings)

        try:
            return self.run(work, len(jobs), "cases")
        except Interrupted as interrupted:
            # Of many cases, the journal has the finished ones.
            if len(jobs) == 1:
                self._finish_early(results_of(interrupted.records, settings))
            raise

    def _finish_early(self, results: Results) -> None:
        """An earlier report may be whole, and may be why the user interrupted, so it is not replaced."""
        if self.folder and (self.folder.path / "results.json").exists():
            self._print(results)
        else:
            self.finish(results)

    def _print_answer(self, record: CaseRecord) -> None:
        """The answer to a fit does not wait for the advice."""
        if self.output.as_json or not record.has_given_fit:
            return
        self._redirection.close()
        with _output_as(errors="replace"):
            terminal.print_answer(console(), record)
        self._has_printed_answer = True
        self._redirection.enter_context(stdout_to_stderr())

    def finish(self, results: Results) -> int:
        """Writes and prints the results. Returns the exit status."""
        if self.folder:
            for kept in self.folder.write(results):
                print(f"The earlier results are kept as {kept}.", file=sys.stderr)
        self._print(results)
        if self.folder and not self.output.as_json:
            with _output_as(errors="replace"):
                print(f"Report: {self.folder.path / 'report.html'}")
        return self._status(results)

    def _print(self, results: Results) -> None:
        if self.output.as_json:
            with _output_as(encoding="utf-8"):
                sys.stdout.write(machine.results_json(results))
        else:
            with _output_as(errors="replace"):
                terminal.print_results(console(), results, with_answer=not self._has_printed_answer)

    def _status(self, results: Results) -> int:
        if self.output.require == "usable":
            if not results.usable:
                return _UNJUDGED if results.usable is None else _UNUSABLE
        elif results.verdict in _STATUS:
            return _STATUS[results.verdict]
        if self.output.strict and any(case.flagged for case in results.cases):
            return _ADVICE_UNDER_STRICT
        return 0
