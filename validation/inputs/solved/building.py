"""The cases of a model that is solved, however it was given: by name, by formula, or in a library of the user's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, Unsolvable, unknown
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.registry import open_model
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import pointing_to_check
from conjcheck.validation.cases.predictions import predicted, prediction_frame, prediction_records
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.new_rows import read_new_rows, rows_by_group
from conjcheck.validation.inputs.ranking import ranked
from conjcheck.validation.inputs.solved.drafts import Draft, draft_of
from conjcheck.validation.inputs.solved.formulas import formula_drafts
from conjcheck.validation.models.solved import SolvedModel, solution_of
from conjcheck.validation.options import AnalysisOptions, Solving, Task


def drafts_of(model: Any, data: Any, options: AnalysisOptions, task: Task) -> list[Draft]:
    """One for each group. It reads and checks the input, and solves nothing yet."""
    if not isinstance(model, str):
        return [_own_draft(model, data, options)]
    if "~" in model:
        return formula_drafts(model, data, options)
    if model not in READY:
        raise InputError(f"{unknown('ready model', model, READY)}; or a formula, such as 'y ~ x'")
    from conjcheck.validation.inputs.solved.ready.models import prior_draft, ready_drafts  # loads PyMC

    if task == "prior" and data is None and options.roles.y is None:
        return [prior_draft(READY[model], options)]
    return ready_drafts(READY[model], data, options)


def _own_draft(model: object, data: Any, options: AnalysisOptions) -> Draft:
    opened = open_model(model)
    unused = options.about_the_model()
    if data is not None:
        unused.append("data")
    if unused:
        raise InputError(f"a {opened.noun} holds its own data and priors, and takes no {unused[0]}")
    return draft_of(opened)


def solved_cases(
    drafts: Sequence[Draft], options: AnalysisOptions, contents: Sequence[Any] | None = None
) -> list[Case]:
    """`contents` has, for each draft, all else that its record depends on; or None where that is not known."""
    # Groups are ranked against each other, and a lone model's entries among themselves.
    is_ranked_within = options.deriving.best and len(drafts) == 1
    deriving = replace(options.deriving, predict=None, best=is_ranked_within)
    contents = contents or [None] * len(drafts)
    cases = []
    for draft, predictor, content in zip(drafts, _predictors(drafts, options), contents, strict=True):
        description = _named(draft, options.asking.name).description
        model = SolvedModel(
            draft.model, description, options.solving, options.asking, deriving, predictor, draft.table_rows
        )
        if content is not None and predictor:
            content = [content, predictor.inputs]
        cases.append(Case(description, model, [description.statement, description.data_sha256], content))
    if options.deriving.best and not is_ranked_within:
        return ranked(cases, options.asking.parameter)
    return cases


def reusing(solution: Solution, options: AnalysisOptions) -> list[Case]:
    """The case of the model that a solution was found for, with nothing left to solve."""
    draft = solution._draft
    assert isinstance(draft, Draft)
    unused = options.about_the_model()
    if options.solving.tolerance is not None:
        unused.append("tolerance")
    if unused:
        raise InputError(f"a solution is already solved, with its own data and priors, and takes no {unused[0]}")
    # The solution has the draft's notes itself.
    (case,) = solved_cases([draft.described(notes=[], table_notes=[])], options)
    assert isinstance(case.model, SolvedModel)
    return [replace(case, model=replace(case.model, solution=solution))]


def _named(draft: Draft, name: str | None) -> Draft:
    name = name or draft.description.name
    group = draft.description.group
    return draft.described(name=name if group is None else f"{name}: {group}")


def _predictors(drafts: Sequence[Draft], options: AnalysisOptions) -> list[Predictor | None]:
    """One for each draft, or None where it has no rows to predict."""
    if options.deriving.predict is None:
        return [None] * len(drafts)
    new_rows = read_new_rows(options.deriving.predict, options.reading)
    shares = rows_by_group(new_rows, options.roles.by, [draft.description.group for draft in drafts])
    return [None if rows is None else draft.model.predictor(rows) for draft, rows in zip(drafts, shares, strict=True)]


def solve_draft(draft: Draft, solving: Solving) -> Solution:
    """A solution that stands alone: it can predict, and it has the notes that a report would."""
    notes = list(draft.description.notes)
    if left_out := draft.description.left_out:
        notes.insert(0, f"Rows left out for a missing value: {left_out:,}.")
    request = Request(solving.tolerance, solving.budget)
    context = ModelContext(predict=partial(predict_table, draft.model), notes=notes, draft=draft)
    try:
        with draft.model.as_opened():
            return solution_of(draft.model, request, context)
    except Unsolvable as error:
        raise pointing_to_check(error) from None


def predict_table(model: ProbabilisticModel, reference: Reference, data: Any) -> pd.DataFrame:
    predictor = model.predictor(read_new_rows(data))
    predictions = predicted(reference, predictor, np.random.default_rng(0))
    return prediction_frame(prediction_records(predictor, predictions.marginals))
