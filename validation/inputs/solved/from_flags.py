"""A model that is solved, as text gives it: a ready one's name, a formula, or a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.stan.definition import StanModel, read_json_data
from conjcheck.validation.cases.case import Case
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.columns import with_inline_roles
from conjcheck.validation.inputs.solved.building import drafts_of, solved_cases
from conjcheck.validation.inputs.solved.drafts import Draft, draft_of
from conjcheck.validation.inputs.solved.groups import in_groups, naming
from conjcheck.validation.inputs.solved.model_files import ModelFile
from conjcheck.validation.inputs.tables.files import Piped
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import AnalysisOptions, Reading, Task, names_of
from conjcheck.validation.results.digests import digest_of_files


class FileDrafts(NamedTuple):
    # One for each group.
    drafts: list[Draft]
    # A hash of the code that made them.
    code_digest: str


def named_cases(model: str, data: Any, options: AnalysisOptions, task: Task) -> list[Case]:
    """Of a ready model or a formula."""
    if data is None and model in READY and (task != "prior" or options.roles.y is not None):
        raise InputError(f"{model} needs a table: give DATA")
    if isinstance(data, dict):
        if len({len(column) for column in data.values()}) > 1:
            raise InputError("the columns of data must have the same length")
        if model in READY:
            options = with_inline_roles(options, data, [*READY[model].roles, "count"])
        data = pd.DataFrame(data)
    drafts = drafts_of(model, data, options, task)
    contents = []
    for draft in drafts:
        # The description has the hash of the data, but not their labels.
        labels = draft.model.observed.coords if draft.model.observed else None
        contents.append([repr(options), repr(labels)])
    return solved_cases(drafts, options, contents)


def file_cases(file: ModelFile, data: Any, options: AnalysisOptions) -> list[Case]:
    """It runs a Python file, which only a flag can name."""
    drafts, code_digest = file_drafts(file, data, options)
    contents = []
    for draft in drafts:
        # The file may read what we do not see, so the model that it made is looked at too.
        model_digest = draft.model.digest()
        contents.append([repr(options), code_digest, model_digest] if model_digest else None)
    asking = replace(options.asking, name=options.asking.name or file.path.stem)
    return solved_cases(drafts, replace(options, asking=asking), contents)


def file_drafts(file: ModelFile, data: Any, options: AnalysisOptions) -> FileDrafts:
    if file.is_stan:
        return FileDrafts([_stan_draft(file, data, options)], code_digest="")
    if unused := options.about_the_model(besides=["by", *names_of(Reading)]):
        raise InputError(f"--{unused[0].replace('_', '-')} does not go with a model in a Python file")
    is_json = isinstance(data, Path) and data.suffix.lower() == ".json"
    if data is not None and not is_json:
        drafts = _drafts_from_table(file, data, options)
    elif options.roles.by:
        raise InputError("by needs a table: give DATA")
    elif is_json:
        drafts = [draft_of(open_model(file.with_arguments(file.definition(), read_json_data(data))))]
    else:
        make = file.maker(file.definition(), takes_table=False)
        drafts = [draft_of(open_model(make(None)))]
    modules = file.own_modules()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)  # a worker could not import it
    return FileDrafts(drafts, digest_of_files([file.path, *(Path(str(module.__file__)) for module in modules)]))


def _stan_draft(file: ModelFile, data: Any, options: AnalysisOptions) -> Draft:
    """The model's own digest covers its code, with all that it includes."""
    if unused := options.about_the_model():
        raise InputError(f"--{unused[0].replace('_', '-')} does not go with a Stan program")
    if isinstance(data, Piped):
        raise InputError("a Stan program takes its data from a JSON file, and not from standard input")
    return draft_of(open_model(StanModel(file.path, data)))


def _drafts_from_table(file: ModelFile, data: Any, options: AnalysisOptions) -> list[Draft]:
    """The file's function is given each group's rows."""
    by = options.roles.by
    table, notes = read_frame(data, options.reading)
    groups, group_notes = in_groups(table, by)
    make = file.maker(file.definition(), takes_table=True)
    drafts = []
    for group, rows in groups.items():
        rows = rows.reset_index(drop=True)
        with naming(by, group):
            model = open_model(make(rows.copy())).made_from(rows, make)
        drafts.append(draft_of(model).described(group=group))
    drafts[0] = drafts[0].noted(of_table=[*notes, *group_notes])
    return drafts
