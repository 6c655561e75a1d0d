"""Divides a table by one column, for a model that is fitted to each group by itself."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.inputs.tables.cells import as_labels
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.wording import plural


def in_groups(frame: pd.DataFrame, by: str | None) -> tuple[dict[str | None, pd.DataFrame], list[str]]:
    """Each group's rows, indexed by their places in the table; and notes. Without `by`, all are under None."""
    if by is None:
        return {None: frame}, []
    if by not in frame:
        raise InputError(f"by: {unknown('column', by, map(str, frame))}")
    labels = as_labels(frame[by], "by")
    require_within("groups", labels.nunique())
    if labels.isna().all():
        raise InputError(f"no row has a group in {by!r}")
    notes = []
    ungrouped = labels.isna().sum()
    if ungrouped:
        notes.append(f"{plural(ungrouped, 'row')} with no group left out.")
    groups = frame.groupby(labels, observed=True)
    return {label_text(label): rows for label, rows in groups}, notes


@contextmanager
def naming(by: str | None, group: str | None) -> Iterator[None]:
    """Makes an error in one group's input say which group it is in."""
    try:
        yield
    except InputError as error:
        if group is None:
            raise error from None
        raise InputError(f"{by} = {group}: {error}") from None
