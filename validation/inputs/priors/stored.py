"""A conjugate posterior that was stored in a results.json, opened again so that it can be the next prior."""

from collections.abc import Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.priors.densities import Density
from conjcheck.analytic.priors.nonconjugate import Mixture, NonConjugate
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.storage import load_results

# How many cases an error offers to choose from.
_MOST_CASES_LISTED = 30


def load_records(path: Path, case: str | None = None) -> dict[str | None, CaseRecord]:
    """Returns a file's records by group. The key is None where it holds one ungrouped result, or `case` names one."""
    records = load_results(path).cases
    if case is not None:
        record_by_name = {record.name: record for record in records}
        if case not in record_by_name:
            raise InputError(f"{path}: {unknown('case', case, record_by_name)}")
        return {None: record_by_name[case]}

    records = [record for record in records if record.stage_of is None and record.contrast is None]
    record_by_group = {record.group: record for record in records}
    if not records or len(record_by_group) < len(records):
        names = ", ".join(record.name for record in records[:_MOST_CASES_LISTED])
        raise InputError(f"{path}: choose one case with --prior-case: {names}")
    return record_by_group


def stored_posterior(record: CaseRecord) -> Model:
    """Returns a record's closed-form posterior as a model."""
    if record.exact is None or record.contrast:
        raise InputError(f"the case {record.name!r} has no posterior")
    if "solution" in record.exact.state:
        raise InputError(f"the case {record.name!r} is a solved model, whose posterior cannot be a prior")
    try:
        model = _from_state(record.exact.state)
        # Restoring checks no value, so any damage first shows when the model is used.
        _ = model.marginals
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"the stored posterior of {record.name!r} is damaged: {error}") from None
    return model


def _from_state(state: Mapping[str, Any]) -> Model:
    """Returns the model whose `state()` this is, with the same values to the last bit."""
    if "density" in state:
        conjugate: Any = _from_state(state["conjugate"])
        return NonConjugate(density=Density(**state["density"]), conjugate=conjugate)
    if "components" in state:
        components: list[Any] = [_from_state(component) for component in state["components"]]
        log_weights = np.array(state["log_weights"], dtype=float)
        return Mixture(components).changed(log_weights=log_weights)

    model_class = find_pair(state["model"]).model
    values = {field.name: _from_json(field, state[field.name]) for field in fields(model_class)}
    # The constructor takes only what a user may state, and a posterior carries more.
    model = object.__new__(model_class)
    model._set(**values)
    return model


def _from_json(field: Field[Any], value: Any) -> Any:
    """Returns a field's value in the type that it had before it was stored."""
    if field.name == "labels":
        return tuple(value) if value else value
    if isinstance(value, list):
        return np.array(value, dtype=float)
    if "domain" in field.metadata and value is not None:
        return float(value)
    return value
