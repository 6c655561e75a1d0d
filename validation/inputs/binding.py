"""Columns checked against the model, as one case."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.tables.cells import as_labels


def _successes(y: Any, success: Any) -> np.ndarray:
    labels = pd.Categorical(as_labels(pd.Series(y)))
    seen, wanted = [label_text(label).casefold() for label in labels.categories], label_text(success).strip().casefold()
    # A column of one other label is all failures, unless that label looks like a slip of the pen.
    if wanted not in seen and (len(seen) > 1 or get_close_matches(wanted, seen, cutoff=0.75)):
        raise InputError(f"success: {unknown('label', success, map(label_text, labels.categories))}")
    return np.array([*(label == wanted for label in seen), np.nan])[labels.codes]


def bound(request: Request, columns: Mapping[str, Any]) -> TableCase:
    data = {role: values for role, values in columns.items() if role != "by"}
    if request.reading.success is not None:
        if request.prior.roles["y"] is not domains.BINARY:
            raise InputError(f"success is for yes-or-no data, which {request.prior.name} does not take")
        data["y"] = _successes(data.get("y", []), request.reading.success)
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
    return TableCase(name, prior, rows, left_out=len(rows.missing), alternatives=alternatives)
