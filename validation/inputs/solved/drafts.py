"""A model that is solved, however it was stated: by name, by formula, or in PyMC or Bambi."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from conjcheck.analytic.core.errors import InputError, Unsolvable, unknown
from conjcheck.mcmc_models.from_bambi import is_bambi
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.solved import Draft, ModelCase, PendingCase
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.closed_form.from_flags import inline_roles
from conjcheck.validation.inputs.draw_files.reading import read_draws
from conjcheck.validation.inputs.solved.bambi_models import bambi_draft, formula_draft
from conjcheck.validation.inputs.solved.model_files import ModelFile
from conjcheck.validation.inputs.solved.own_model import model_case
from conjcheck.validation.inputs.solved.ready_models import prior_draft, ready_drafts
from conjcheck.validation.inputs.tables.frames import read_frame
from conjcheck.validation.options import Asking, DrawFiles, Drawing, Reading, Roles, Settings, Solving, take


def take_asking(options: dict[str, Any], name: str | None = None) -> Asking:
    asked = {key: options.pop(key) for key in ("question", "threshold") if key in options}
    return Asking(options.pop("name", name), **asked)


def drafts_of(model: Any, data: Any, options: dict[str, Any]) -> list[Draft]:
    """Reads and checks the input, and solves nothing yet."""
    if not isinstance(model, str):
        for key in [*options, *["data"] * (data is not None)]:
            raise InputError(f"a PyMC model holds its own data and priors, and takes no {key}")
        return [bambi_draft(model) if is_bambi(model) else Draft(model, {})]
    reading = Reading(**take(options, Reading))
    if "~" in model:
        return [formula_draft(model, data, options, reading)]
    if model not in READY:
        raise InputError(f"{unknown('ready model', model, READY)}; or a formula, such as 'y ~ x'")
    return ready_drafts(READY[model], data, options, reading)


def _name(draft: Draft, asking: Asking) -> str | None:
    group, name = draft.about.get("group"), asking.name or draft.about.get("model")
    return name if group is None else f"{name}: {group}"


def solved_case(draft: Draft, settings: Settings, solving: Solving, asking: Asking) -> ModelCase:
    def helped(refusal: Unsolvable) -> Unsolvable:
        return Unsolvable(f"{str(refusal).rstrip('.')}. {draft.nearest}") if draft.nearest else refusal

    try:
        case = model_case(draft.model, settings, solving, _name(draft, asking), about=draft.about, notes=draft.notes)
    except Unsolvable as refusal:
        raise helped(refusal) from None
    case = replace(
        case, table_notes=draft.table_notes, hidden=draft.hidden, optional=draft.optional, observed=draft.observed
    )
    if isinstance(case.solution, Unsolvable):
        return replace(case, solution=helped(case.solution))
    names = case.shown(case.solution.marginals)
    return replace(
        case,
        about={**case.about, **draft.more(case.solution)},
        unscalable={*case.unscalable, *draft.unscalable},
        question=None if asking.question is None else Question.about(asking.question, asking.threshold, names),
    )


def _file_drafts(file: ModelFile, data: Any, options: dict[str, Any]) -> list[Draft]:
    reading = Reading(**take(options, Reading))
    for key in options:
        raise InputError(f"--{key.replace('_', '-')} does not go with a model in a Python file")
    table, notes = read_frame(data, reading) if data else (None, [])
    return [draft._replace(table_notes=notes) for draft in drafts_of(file.load(table), None, {})]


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
    return drafts_of(model, data, options)


def pending_cases(given: Mapping[str, Any], folder: Path, task: str, file: ModelFile | None = None) -> list[Case]:
    """From flags, or a table in a case file. No code is run but that of `file`, which only a flag can name."""
    options = dict(given)
    if "formula" in options and ("model" in options or "~" not in options["formula"]):
        raise InputError("a formula, such as 'y ~ x', stands in place of the model")
    model, data = options.pop("formula", None) or options.pop("model"), options.pop("data", None)
    asking, overrides = take_asking(options, file.path.stem if file else None), take(options, Settings)
    Settings(**overrides)
    solving, files = Solving(**take(options, Solving)), DrawFiles(**take(options, DrawFiles))
    drawing = Drawing(**take(options, Drawing))
    data = folder / data if isinstance(data, str) and data != "-" else data
    inputs = [folder / path for path in files.draws] + [p for p in (file and file.path, data) if isinstance(p, Path)]
    drafts = _file_drafts(file, data, options) if file else _named_drafts(model, data, options, task)
    if files.draws and len(drafts) > 1:
        raise InputError("draws are of one posterior, so they cannot go with by")

    def solve(draft: Draft, settings: Settings) -> ModelCase:
        case = solved_case(draft, settings, solving, asking)
        return case.with_draws(partial(read_draws, files, drawing, folder)) if files.draws else case

    return [
        PendingCase(
            str(_name(draft, asking)),
            draft.about.get("model", "PyMC"),
            partial(solve, draft),
            inputs=inputs,
            overrides=overrides,
        )
        for draft in drafts
    ]
