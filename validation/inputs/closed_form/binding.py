"""Columns checked against the model, as one case."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.inputs.successes import successes
from conjcheck.validation.inputs.tables.cells import lookalikes
from conjcheck.validation.inputs.tables.table import Table


def bound(request: Request, columns: Mapping[str, Any], table: Table | None = None) -> TableCase:
    data = {role: values for role, values in columns.items() if role != "by"}
    notes: list[str] = []
    if request.reading.success is not None:
        if request.prior.roles["y"] is not domains.BINARY:
            raise InputError(f"success is for yes-or-no data, which {request.prior.name} does not take")
        data["y"], notes = successes(data.get("y", []), request.reading.success)
        # The note goes with the first group, but its counts are of them all.
        notes = [note.replace(":", " in the whole table:", 1) if "by" in columns else note for note in notes]
    prior, rows = request.prior.bind(data)
    if request.data is not None and not len(rows):
        names = (name for given in request.roles.values() if given is not None for name in np.atleast_1d(given))
        raise InputError(f"no row has a value in every one of: {', '.join(dict.fromkeys(names))}")
    alternatives = []
    for other in request.alternatives:
        if not isinstance(other, Model) or other.name != prior.name:
            raise InputError(f"an alternative prior must be for the {prior.name} model too")
        if getattr(prior, "labels", None) and not getattr(other, "labels", None):
            other = other.labelled(prior.labels)  # type: ignore[attr-defined]
        other = other.bind(data)[0]
        if other.variables != prior.variables or other.reference_prior() != prior.reference_prior():
            raise InputError("an alternative prior must have the same known values, labels and basis")
        alternatives.append(other)
    name = request.asking.name or prior.name
    if prior.roles["y"] is domains.LABEL:
        notes += lookalikes("y", getattr(prior, "labels", None) or ())
    if table:
        ungrouped = np.flatnonzero(pd.isna(columns["by"])) if "by" in columns else rows.missing
        notes = [*table.notes, *table.missing_note(np.union1d(rows.missing, ungrouped)), *notes]
    return TableCase(name, prior, rows, left_out=len(rows.missing), alternatives=alternatives, table_notes=notes)
