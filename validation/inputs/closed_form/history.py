"""Tracks which tables a stored prior has absorbed, so that none is counted twice unnoticed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from conjcheck.validation.cases.update import Update
from conjcheck.validation.results.storage import load_results
from conjcheck.validation.results.wording import plural

# The fewest rows that are looked for at the start of a longer table. Fewer would too often match by chance.
_SHORTEST_PREFIX = 10


def with_history(updates: list[Update], stored: Path, name: str | None) -> list[Update]:
    """Tells the updates of one table which tables their priors hold. The first warns of rows that are repeated.

    The priors came from the results in `stored`: from the case called `name`, or else from each update's own group.
    """
    tables_by_group = _absorbed_tables(stored, name)
    shared_tables = tables_by_group.get(None, ())
    updates = [replace(update, in_prior=tables_by_group.get(update.group, shared_tables)) for update in updates]

    counts = [_repeated_observations(update) for update in updates if update.stage_of is None]
    repeats = [count for count in counts if count]
    if not repeats:
        return updates
    first, *rest = updates
    where = "" if first.group is None else f" in {plural(len(repeats), 'group')}"
    warning = (
        f"Warning: the prior already holds these rows ({plural(sum(repeats), 'observation')}{where}). "
        "Unless they are new data with the same values, they now count again."
    )
    return [replace(first, table_notes=[warning, *first.table_notes]), *rest]


def _absorbed_tables(stored: Path, name: str | None) -> dict[str | None, list[tuple[int, str]]]:
    """The size and hash of each table in a stored posterior, by group. One that serves every group is under None."""
    tables_by_group = {}
    for record in load_results(stored).cases:
        if name is None and record.stage_of is None:
            group = record.group
        elif record.name == name:
            group = None
        else:
            continue
        tables = [(table.n, table.data_sha256) for table in record.in_prior]
        if record.data_sha256:
            tables.append((record.n, record.data_sha256))
        tables_by_group[group] = tables
    return tables_by_group


def _repeated_observations(update: Update) -> int:
    """How many observations are in the prior already: all, or those that a file held before it grew."""
    running_counts = np.cumsum(update.rows.count)
    repeated = 0
    for n, digest in update.in_prior:
        if n == round(update.rows.n):
            candidate = update
        elif _SHORTEST_PREFIX <= n < update.rows.n:
            row_count = int(np.searchsorted(running_counts, n)) + 1
            candidate = replace(update, rows=update.rows.take(slice(row_count)))
        else:
            continue
        if candidate.data_sha256 == digest:
            repeated = max(repeated, n)
    return repeated
