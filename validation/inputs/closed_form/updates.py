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
    """One update for each group and stage. With `data` the roles name columns, and without it they are the values."""
    others = others or OtherPriors()
    asking = options.asking
    whole, groups = _whole_update(prior, data, options.columns(), options.reading, others.alternatives)
    whole = replace(whole, name=asking.name or whole.name, sequential=asking.sequential or bool(asking.sizes))
    group_column = None if data is None else options.roles.by
    return split(whole, groups, group_column, asking, others)


def _whole_update(
    stated: Model, data: Any, roles: Mapping[str, Any], reading: Reading, alternatives: Sequence[Model]
) -> tuple[Update, Any]:
    """The update by the whole table, and each row's group if there are any."""
    with columns_of(stated, roles, data, reading) as (columns, table):
        values, notes = _values_by_role(stated, columns, reading)
        prior, rows = stated.bind(values)
        if data is not None and not len(rows):
            raise InputError(f"no row has a value in every one of: {', '.join(_column_names(roles))}")
        alternatives = [_bound_alternative(alternative, prior, values) for alternative in alternatives]
    if prior.roles["y"] is domains.LABEL:
        notes += lookalikes("y", getattr(prior, "labels", None) or ())
    if table:
        left_out = rows.missing
        if "by" in columns:
            left_out = np.union1d(left_out, np.flatnonzero(pd.isna(columns["by"])))
        notes = [*table.notes, *table.missing_note(left_out), *notes]
    whole = Update(prior.name, prior, rows, left_out=len(rows.missing), alternatives=alternatives, table_notes=notes)
    return whole, columns.get("by")


def _values_by_role(prior: Model, columns: Mapping[str, Any], reading: Reading) -> tuple[dict[str, Any], list[str]]:
    """The columns that the model takes, with any labels of success turned into 1 and 0; and notes on that."""
    values = {role: column for role, column in columns.items() if role != "by"}
    if reading.success is None:
        return values, []
    if prior.roles["y"] is not domains.BINARY:
        raise InputError(f"success is for yes-or-no data, which {prior.name} does not take")
    values["y"], notes = successes(values.get("y", []), reading.success)
    if "by" in columns:
        # The note goes with the first group, but its counts are of them all.
        notes = [note.replace(":", " in the whole table:", 1) for note in notes]
    return values, notes


def _column_names(roles: Mapping[str, Any]) -> list[str]:
    """Every column that the roles name, once each. A role such as x may name several."""
    names: list[str] = []
    for named in roles.values():
        if named is not None:
            names.extend(np.atleast_1d(named))
    return list(dict.fromkeys(names))


def _bound_alternative(alternative: Model, prior: Model, values: Mapping[str, Any]) -> Model:
    """Another prior, bound to the same data. It may differ from the main one only in its beliefs."""
    if not isinstance(alternative, Model) or alternative.name != prior.name:
        raise InputError(f"an alternative prior must be for the {prior.name} model too")
    bound, _ = labelled_like(alternative, prior).bind(values)
    if bound.variables != prior.variables or bound.reference_prior() != prior.reference_prior():
        raise InputError("an alternative prior must have the same known values, labels and basis")
    return bound
