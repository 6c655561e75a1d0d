"""A whole table, parted by one column, for a model that is fitted to each group by itself."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.validation.inputs.tables.cells import as_labels
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.wording import plural


def in_groups(frame: pd.DataFrame, by: str | None) -> tuple[dict[str | None, pd.DataFrame], list[str]]:
    """The groups' rows, which keep their places as an index, and notes. Without `by`, all are under None."""
    if by is None:
        return {None: frame}, []
    if by not in frame:
        raise InputError(f"by: {unknown('column', by, map(str, frame))}")
    labels = as_labels(frame[by], "by")
    require_within("groups", labels.nunique())
    if labels.isna().all():
        raise InputError(f"no row has a group in {by!r}")
    notes = [f"{plural(labels.isna().sum(), 'row')} with no group left out."] * bool(labels.isna().any())
    return {label_text(label): rows for label, rows in frame.groupby(labels, observed=True)}, notes


@contextmanager
def naming(by: str | None, group: str | None) -> Iterator[None]:
    """An error in one group's input says which."""
    try:
        yield
    except InputError as error:
        raise error if group is None else InputError(f"{by} = {group}: {error}") from None
