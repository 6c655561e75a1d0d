"""The report folder."""

from pathlib import Path

from conjcheck.analytic.core.errors import InputError
from conjcheck.reports import html, machine, markdown
from conjcheck.validation.results.records import Results
from conjcheck.validation.results.storage import write_atomically

# The record comes first: everything else can be made again from it.
_FILES = {
    "results.json": machine.results_json,
    "checks.csv": machine.checks_csv,
    "junit.xml": machine.junit,
    "report.md": markdown.report,
    "report.html": html.report,
}


def prepare(folder: Path) -> None:
    """Fails now, and not after the sampling, if the folder cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / ".probe", "")
        (folder / ".probe").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def write_all(results: Results, folder: Path, *, keep_results: bool = False) -> None:
    prepare(folder)
    for name, render in _FILES.items():
        try:
            if not (keep_results and name == "results.json"):
                write_atomically(folder / name, render(results))
        except OSError as error:
            raise InputError(f"cannot write {folder / name}: {error.strerror}") from None
