"""What each command does. Each takes the flags that were given, and returns the exit status."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports import files, machine, tables, terminal
from conjcheck.validation.cases.case import Case
from conjcheck.validation.catalogue.registry import PAIRS
from conjcheck.validation.execution.journal import Journal
from conjcheck.validation.execution.workers import Progress, Workers
from conjcheck.validation.inputs.case_files import matching, read_case_file
from conjcheck.validation.inputs.examples import built_in_cases, example_case
from conjcheck.validation.inputs.stated import stated_cases, take_priors
from conjcheck.validation.options import Roles, Settings, Simulating, take
from conjcheck.validation.results.records import Results
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.workflows.runner import require_feasible, results_of, run_cases

type Flags = dict[str, Any]

_STATUS = {Verdict.DISAGREE: 1, Verdict.INCONCLUSIVE: 3}
_ADVICE_UNDER_STRICT = 4


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 160)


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


class _Session:
    """Takes the flags that say how to run and where the results go."""

    def __init__(self, flags: Flags) -> None:
        self.as_json, self.strict, self.resume = (flags.pop(key, False) for key in ("as_json", "strict", "resume"))
        self.folder = flags.pop("out", None if self.as_json else Path("conjcheck-report"))
        self.workers = Workers(**take(flags, Workers))
        if self.resume and self.folder is None:
            raise InputError("--resume with --json needs --out, the folder that holds the finished work")

    def run(self, work: Callable[[Journal, Progress], Results], total: int, noun: str) -> int:
        if self.folder:
            files.prepare(self.folder)
        journal = Journal(self.folder, resume=self.resume)
        with _progress(total, noun) as progress, redirect_stdout(sys.stderr):
            results = work(journal, progress)
        status = self.finish(results)
        journal.clear()
        return status

    def run_cases(self, cases: Sequence[Case], settings: Settings) -> int:
        # Bad input must not leave an empty report folder behind.
        for case in cases:
            require_feasible(case, settings)
        return self.run(lambda *tracking: run_cases(cases, settings, self.workers, *tracking), len(cases), "cases")

    def finish(self, results: Results, *, keep_results: bool = False) -> int:
        if self.folder:
            files.write_all(results, self.folder, keep_results=keep_results)
        if self.as_json:
            sys.stdout.buffer.write(machine.results_json(results).encode())
        else:
            sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
            terminal.print_results(_console(), results)
            print(f"Report: {self.folder / 'report.html'}")
        advised = self.strict and any(case.flagged for case in results.cases)
        return _STATUS.get(results.verdict or Verdict.AGREE, _ADVICE_UNDER_STRICT if advised else 0)


def suite(flags: Flags) -> int:
    session, chosen = _Session(flags), take(flags, Settings)
    cases = read_case_file(flags["cases"]) if "cases" in flags else built_in_cases(everything="everything" in flags)
    cases = matching(cases, flags["only"]) if "only" in flags else cases
    # A flag outranks a case file's own setting.
    cases = [replace(case, overrides={k: v for k, v in case.overrides.items() if k not in chosen}) for case in cases]
    return session.run_cases(cases, Settings("check", **chosen))


def on_table(task: Any, flags: Flags) -> int:
    session, settings = _Session(flags), Settings(task, **take(flags, Settings))
    if task == "exact" and len(flags.get("prior", ())) + ("prior_from" in flags) > 1:
        raise InputError("exact takes one prior; `conjcheck prior` compares several")
    return session.run_cases(stated_cases(flags), settings)


def calibrate(flags: Flags) -> int:
    from conjcheck.validation.workflows import calibration

    session = _Session(flags)
    flags.setdefault("chains", calibration.CHAINS)
    settings = Settings("calibrate", **take(flags, Settings))
    size, (priors, _) = Simulating(**take(flags, Simulating)), take_priors(flags)
    if len(priors) > 1:
        raise InputError("calibrate takes one prior")
    study = calibration.Study.of(priors[0], size.n, take(flags, Roles), settings, size.simulations)

    def work(journal: Journal, progress: Progress) -> Results:
        return results_of([calibration.calibrate(study, session.workers, journal, progress)], settings)

    return session.run(work, size.simulations, "simulations")


def report(flags: Flags) -> int:
    source = flags["results"] / "results.json" if flags["results"].is_dir() else flags["results"]
    results = load_results(source)
    if "as_json" not in flags:
        flags.setdefault("out", source.parent)
    # A results.json beside the source is the source itself or someone else's, and is never replaced.
    beside = "out" in flags and flags["out"].resolve() == source.parent.resolve()
    return _Session(flags).finish(results, keep_results=beside)


def models(flags: Flags) -> int:
    listed = [
        {
            "model": name,
            "class": pair.model.__name__,
            "prior": pair.model.keys("prior"),
            "known": pair.model.keys("known"),
            "data": list(pair.model.roles),
            "parameters": [variable.name for variable in example_case(pair).prior.variables],
            "statement": pair.model.statement,
        }
        for name, pair in PAIRS.items()
    ]
    if "as_json" in flags:
        print(json.dumps(listed, indent=1))
        return 0
    rows = [
        [str(row["model"]), *(", ".join(row[key]) for key in ("prior", "known", "data", "parameters"))]
        for row in listed
    ]
    terminal.print_table(
        _console(), tables.Table("Models", ["Model", "Prior keys", "Known", "Data", "Parameters"], rows)
    )
    return 0
