"""Which files and columns a case was read from, so that a report can say what was analysed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conjcheck.validation.cases.case import Case
from conjcheck.validation.inputs.tables.files import Piped
from conjcheck.validation.options import AnalysisOptions
from conjcheck.validation.results.records.case import Sources


def sources_of(data: Any, options: AnalysisOptions, draw_files: Sequence[Path] = ()) -> Sources | None:
    """None if no file was read. Files are named without their folders, which differ between machines."""
    draws = [path.name for path in draw_files]
    if not isinstance(data, str | Path | Piped):
        return Sources(draws=draws) if draws else None
    file = "standard input" if isinstance(data, Piped) or str(data) == "-" else Path(data).name
    if options.reading.sheet:
        file += f", sheet {options.reading.sheet}"
    columns = {}
    for role, given in options.columns().items():
        names = given if isinstance(given, list | tuple) else [given]
        if names and all(isinstance(name, str) for name in names):
            columns[role] = ", ".join(names)
    return Sources(data=file, columns=columns, draws=draws)


def with_sources(cases: Sequence[Case], sources: Sources | None) -> list[Case]:
    if sources is None:
        return list(cases)
    return [case.described(read_from=sources) for case in cases]
