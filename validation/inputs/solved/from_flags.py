"""A model that is solved, as text gives it: a ready one's name, a formula, or a Python file."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.log_density import LogDensity
from conjcheck.mcmc_models.describing import graph_digest
from conjcheck.validation.cases.case import Case, ReadDraws
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.columns import inline_roles
from conjcheck.validation.inputs.solved.building import Wishes, cases_of_drafts, drafts_of, own_draft
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.groups import in_groups, naming
from conjcheck.validation.inputs.solved.own.model_files import ModelFile
from conjcheck.validation.inputs.solved.own.predictions import from_function
from conjcheck.validation.inputs.solved.ready.models import prior_draft
from conjcheck.validation.inputs.solved.simulations import OwnSimulations
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import Reading, Roles, Simulating, take
from conjcheck.validation.results.digests import digest_of_files

# The positions at which a LogDensity is asked for its value, which shows a change in data that it read for itself.
_PROBES = 16


def solved_from_flags(
    options: dict[str, Any], data: Any, task: str, file: ModelFile | None, read: ReadDraws | None
) -> list[Case]:
    """No code is run but that of `file`, which only a flag can name."""
    stated, model = repr(sorted(options.items())), options.pop("formula", None) or options.pop("model")
    wishes = Wishes.taken(options)
    if file:
        drafts, sources = _file_drafts(file, data, options)
        wishes = wishes._replace(asking=replace(wishes.asking, name=wishes.asking.name or file.path.stem))
        contents = [partial(_of_own_model, draft.model, [stated, sources]) for draft in drafts]
    else:
        drafts = _named_drafts(model, data, options, task)
        # The description has the data's hash, but not their labels.
        contents = [partial(list, (stated, repr(draft.model.coords))) for draft in drafts]
    cases = cases_of_drafts(drafts, wishes, read)
    return [replace(case, content=content) for case, content in zip(cases, contents, strict=True)]


def simulations_from_flags(file: ModelFile, given: dict[str, Any], size: Simulating) -> OwnSimulations:
    options = {key: value for key, value in (given | {"n": size.n}).items() if key != "model" and value is not None}
    (draft,), _ = _file_drafts(file, options.pop("data", None), options)
    return OwnSimulations.of(draft.model, file.path.stem, given_data=size.given_data)


def _of_own_model(model: Any, known: list[str]) -> list[str] | None:
    """A file may read what we do not see, so the model that it made is looked at too."""
    try:
        if isinstance(model, LogDensity):
            probes = np.random.default_rng(0).normal(size=(_PROBES, model.dim))
            values = np.array([model.lenient(position) for position in probes])
            digest = repr([model.names, values.tolist()]) if np.isfinite(values).any() else None
        else:
            digest = graph_digest(model)
    except Exception:  # solving will say what is wrong with it
        return None
    return [*known, digest] if digest else None


def _file_drafts(file: ModelFile, data: Any, options: dict[str, Any]) -> tuple[list[Draft], str]:
    """With a hash of the code that made them."""
    reading, by = Reading(**take(options, Reading)), options.pop("by", None)
    for key in options:
        raise InputError(f"--{key.replace('_', '-')} does not go with a model in a Python file")
    if by and not data:
        raise InputError("by needs a table: give DATA")
    table, notes = read_frame(data, reading) if data else (None, [])
    tables, remarks = ({None: None}, []) if table is None else in_groups(table, by)
    make = file.load(takes_table=table is not None)
    drafts = []
    for group, own in tables.items():
        with naming(by, group):
            rows = own if own is None else own.reset_index(drop=True)
            draft = own_draft(make(rows if rows is None else rows.copy())).described(group=group)
        if rows is not None and hasattr(draft.model, "free_RVs") and draft.description.model == "PyMC":
            draft = draft._replace(predicting=partial(from_function, draft.model, rows, make))
        drafts.append(draft)
    modules = file.own_modules()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)  # a worker could not import it
    sources = digest_of_files([file.path, *(Path(str(module.__file__)) for module in modules)])
    return [drafts[0].noted(of_table=[*notes, *remarks]), *drafts[1:]], sources


def _named_drafts(model: str, data: Any, options: dict[str, Any], task: str) -> list[Draft]:
    options = {"priors" if key == "prior" else key: value for key, value in options.items()}
    if data is None and model in READY:
        if task != "prior":
            raise InputError(f"{model} needs a table: give DATA")
        return [prior_draft(READY[model], options)]
    if isinstance(data, dict):
        if len({len(column) for column in data.values()}) > 1:
            raise InputError("the columns of data must have the same length")
        roles = [*READY[model].roles, "count"] if model in READY else []
        options = inline_roles(data, roles, take(dict(options), Roles)) | options
        data = pd.DataFrame(data)
    return drafts_of(model, data, options, task)
