"""Which tables a stored prior has absorbed, so that none is counted twice unnoticed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.wording import plural

# A shorter table is too often the start of the next one by chance.
_TELLING_START = 10


def _repeated(update: Update) -> int:
    """How many observations are in the prior already: all, or those that a file held before it grew."""
    seen, most = np.cumsum(update.rows.count), 0
    for n, digest in update.in_prior:
        if n == round(update.rows.n):
            most = max(most, n * (update.data_sha256 == digest))
        elif _TELLING_START <= n < update.rows.n:
            start = replace(update, rows=update.rows.take(slice(int(np.searchsorted(seen, n)) + 1)))
            most = max(most, n * (start.data_sha256 == digest))
    return most


def with_history(updates: list[Update], stored: Path, name: str | None) -> list[Update]:
    """The updates of one table, whose priors came from `stored`; the first warns of rows that it holds already."""
    records = [r for r in load_results(stored).cases if (r.stage_of is None if name is None else r.name == name)]
    history = {
        record.group if name is None else None: [
            *((table.n, table.data_sha256) for table in record.in_prior),
            *([(record.n, record.data_sha256)] if record.data_sha256 else []),
        ]
        for record in records
    }
    updates = [replace(update, in_prior=history.get(update.group, history.get(None, ()))) for update in updates]
    repeats = [n for update in updates if update.stage_of is None and (n := _repeated(update))]
    if not repeats:
        return updates
    where = "" if updates[0].group is None else f" in {plural(len(repeats), 'group')}"
    warning = (
        f"Warning: the prior already holds these rows ({plural(sum(repeats), 'observation')}{where}). "
        "Unless they are new data with the same values, they now count again."
    )
    return [replace(updates[0], table_notes=[warning, *updates[0].table_notes]), *updates[1:]]
