"""Which tables a stored prior has absorbed, so that none is counted twice unnoticed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.wording import plural

# A shorter table is too often the start of the next one by chance.
_TELLING_START = 10


def _repeated(case: TableCase) -> int:
    """How many observations are in the prior already: all, or those that a file held before it grew."""
    seen, most = np.cumsum(case.rows.count), 0
    for n, digest in case.in_prior:
        if n == round(case.rows.n):
            most = max(most, n * (case.data_sha256 == digest))
        elif _TELLING_START <= n < case.rows.n:
            start = replace(case, rows=case.rows.take(slice(int(np.searchsorted(seen, n)) + 1)))
            most = max(most, n * (start.data_sha256 == digest))
    return most


def with_history(cases: list[TableCase], stored: Path, name: str | None) -> list[TableCase]:
    """The cases of one table, whose priors came from `stored`; the first warns of rows that it holds already."""
    records = [r for r in load_results(stored).cases if (r.stage_of is None if name is None else r.name == name)]
    history = {
        record.group if name is None else None: [
            *((table.n, table.data_sha256) for table in record.in_prior),
            *([(record.n, record.data_sha256)] if record.data_sha256 else []),
        ]
        for record in records
    }
    cases = [replace(case, in_prior=history.get(case.group, history.get(None, ()))) for case in cases]
    repeats = [n for case in cases if case.stage_of is None and (n := _repeated(case))]
    if not repeats:
        return cases
    where = "" if cases[0].group is None else f" in {plural(len(repeats), 'group')}"
    warning = (
        f"Warning: the prior already holds these rows ({plural(sum(repeats), 'observation')}{where}). "
        "Unless they are new data with the same values, they now count again."
    )
    return [replace(cases[0], table_notes=[warning, *cases[0].table_notes]), *cases[1:]]
