"""From a prior and a table to updates: read the columns, bind them to the prior, and split the result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.closed_form.splitting import OtherPriors, labelled_like, split
from conjcheck.validation.inputs.columns import columns_of
from conjcheck.validation.inputs.successes import successes
from conjcheck.validation.inputs.tables.cells import lookalikes
from conjcheck.validation.options import AnalysisOptions, Reading


def updates_of(prior: Model, data: Any, options: AnalysisOptions, others: OtherPriors | None = None) -> list[Update]:
    """One for each group and stage. With `data` the roles are the names of columns, and without it the values."""
    others = others or OtherPriors()
    asking = options.asking
    whole, groups = _bound(prior, data, options.columns(), options.reading, others.alternatives)
    whole = replace(whole, name=asking.name or whole.name, sequential=asking.sequential or bool(asking.sizes))
    group_column = None if data is None else options.roles.by
    return split(whole, groups, group_column, asking, others)


def _bound(
    stated: Model, data: Any, roles: Mapping[str, Any], reading: Reading, alternatives: Sequence[Model]
) -> tuple[Update, Any]:
    """The whole table under the prior, and each row's group if there are any."""
    with columns_of(stated, roles, data, reading) as (columns, table):
        values, notes = {role: column for role, column in columns.items() if role != "by"}, list[str]()
        if reading.success is not None:
            if stated.roles["y"] is not domains.BINARY:
                raise InputError(f"success is for yes-or-no data, which {stated.name} does not take")
            values["y"], notes = successes(values.get("y", []), reading.success)
            # The note goes with the first group, but its counts are of them all.
            notes = [note.replace(":", " in the whole table:", 1) if "by" in columns else note for note in notes]
        prior, rows = stated.bind(values)
        if data is not None and not len(rows):
            names = (name for given in roles.values() if given is not None for name in np.atleast_1d(given))
            raise InputError(f"no row has a value in every one of: {', '.join(dict.fromkeys(names))}")
        others = []
        for other in alternatives:
            if not isinstance(other, Model) or other.name != prior.name:
                raise InputError(f"an alternative prior must be for the {prior.name} model too")
            others.append(other := labelled_like(other, prior).bind(values)[0])
            if other.variables != prior.variables or other.reference_prior() != prior.reference_prior():
                raise InputError("an alternative prior must have the same known values, labels and basis")
    if prior.roles["y"] is domains.LABEL:
        notes += lookalikes("y", getattr(prior, "labels", None) or ())
    if table:
        ungrouped = np.flatnonzero(pd.isna(columns["by"])) if "by" in columns else rows.missing
        notes = [*table.notes, *table.missing_note(np.union1d(rows.missing, ungrouped)), *notes]
    whole = Update(prior.name, prior, rows, left_out=len(rows.missing), alternatives=others, table_notes=notes)
    return whole, columns.get("by")
