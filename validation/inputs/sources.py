"""Which files and columns a case was read from, so that a report can say what was analysed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from conjcheck.validation.cases.case import Case
from conjcheck.validation.options import Reading, Roles, take
from conjcheck.validation.results.records.case import Sources


def sources_of(data: Any, options: Mapping[str, Any], draws: Sequence[Path] = ()) -> Sources | None:
    """Files are named without their folders, which mean nothing to a reader and differ between machines."""
    file = None if not isinstance(data, str | Path) else "standard input" if str(data) == "-" else Path(data).name
    if file and (sheet := take(dict(options), Reading).get("sheet")):
        file += f", sheet {sheet}"
    columns = {}
    control: dict[str, Any] = {role: options.get(role) for role in ("control_y", "control_trials")}
    for role, given in (take(dict(options), Roles) | control).items() if file else ():
        names = given if isinstance(given, list | tuple) else [given]
        if names and all(isinstance(name, str) for name in names):
            columns[role] = ", ".join(names)
    return Sources(data=file, columns=columns, draws=[path.name for path in draws]) if file or draws else None


def with_sources(cases: Sequence[Case], sources: Sources | None) -> list[Case]:
    return [case.described(read_from=sources) if sources else case for case in cases]
