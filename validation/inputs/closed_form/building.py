"""The cases of a closed-form model: one for each update, and one for each contrast between two."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, label_text
from conjcheck.analytic.questions.contrast import CONTRASTS, Contrast, compared_parameter
from conjcheck.validation.advice.contrast import check_contrast
from conjcheck.validation.advice.prior_check import check_prior
from conjcheck.validation.cases.case import Case, ReadDraws
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.closed_form.learning import learning_path
from conjcheck.validation.limits import LIMITS, require_within
from conjcheck.validation.options import DEFAULT_SAMPLES, Asking, Settings
from conjcheck.validation.results.records import CaseRecord, Compared, ComparedArm, PriorCheck, Sequential
from conjcheck.validation.results.wording import plural


def closed_form_cases(updates: Sequence[Update], asking: Asking, read: ReadDraws | None = None) -> list[Case]:
    prior = updates[0].prior
    if asking.versus is None and asking.parameter is not None:
        raise InputError("parameter says what versus compares, so it needs versus too")
    names = {name: variable.support for variable in prior.variables for name in variable.entries}
    parameter = None if asking.versus is None else compared_parameter(prior.variables, asking.parameter)
    if parameter and names[parameter] is Support.CIRCLE:
        raise InputError(f"versus cannot compare {parameter}, which is an angle")
    contrasts = CONTRASTS.get(names[parameter], CONTRASTS[Support.POSITIVE]) if parameter else []
    question = (
        None if asking.question is None else Question.about(asking.question, asking.threshold, [*names, *contrasts])
    )
    # A question is one for each group, or else one for each contrast.
    of_contrast = None if question is None or question.terms.keys() <= names.keys() else question
    if of_contrast and len(of_contrast.terms) > 1:
        raise InputError(f"a question about a contrast is about that one alone, not {question}")
    if question and not of_contrast:
        updates = [update if update.stage_of else replace(update, question=question) for update in updates]
    cases = [case_of(update) for update in updates]
    compared = _contrasts(updates, asking, parameter, of_contrast) if parameter else []
    if read is None:
        return [*cases, *compared]
    if len(cases) > 1 or cases[0].group is not None:
        raise InputError("draws are of one posterior, so they cannot go with by or sequential")
    return [replace(cases[0], draws=read(updates[0].prior.variables, ()))]


def case_of(update: Update) -> Case:
    prior = update.prior
    size = sum(math.prod(variable.shape) for variable in prior.variables)
    return Case(
        update.description(),
        [update.data_sha256, prior.name, update.group],
        target=TargetRecipe(update.twin, update.pairing, is_twin=True, form=prior.name, parameters=size),
        simulator=update,
        advisers=[partial(_advice, update)] * (update.stage_of is None),
        question=update.question,
        additions={"sequential": partial(_path, update)} if update.sequential else {},
        require=partial(_require_feasible, update),
        prepare=partial(_updated, update),
        content=update.content,
    )


def _updated(update: Update, case: Case) -> Case:
    try:
        return replace(case, reference=update.reference)
    except InputError as refusal:
        return replace(case, refusal=refusal)


def _advice(update: Update, case: Case, rng: np.random.Generator) -> PriorCheck:
    return check_prior(update, rng)


def _path(update: Update, case: Case, rng: np.random.Generator) -> Sequential:
    return learning_path(update, rng)


def _require_feasible(update: Update, case: Case, settings: Settings) -> None:
    """A group with an improper posterior fails alone; a whole table with one is bad input."""
    variables, rows = update.prior.variables, update.rows
    if update.group is None:
        _ = update.reference
    if settings.task != "check" or case.draws:
        return
    parameters = sum(len(variable.entries) for variable in variables)
    require_within("sampled values", parameters * settings.chains * (settings.samples or DEFAULT_SAMPLES))
    width, limit = max(variables[0].shape, default=1), "distinct data values for MCMC"
    if len(rows) * width > LIMITS[limit]:
        table = pd.DataFrame(np.column_stack([values for role, values in rows.columns.items() if role != "count"]))
        require_within(limit, len(table.drop_duplicates()) * width)


def _contrasts(updates: Sequence[Update], asking: Asking, parameter: str, question: Question | None) -> list[Case]:
    """Each group against the one that `versus` names."""
    groups = {update.group: update for update in updates if update.group is not None and update.stage_of is None}
    if len(groups) < 2:
        raise InputError("versus compares groups, so it needs by, and a column that holds two groups or more")
    control = groups.get(label_text(asking.versus).strip())
    if control is None:
        raise InputError(f"versus: {unknown('group', asking.versus, groups)}")
    prefix = f"{asking.name}: " if asking.name else ""
    return [
        replace(_contrast(f"{prefix}{group} vs {control.group}", (update, control), parameter), question=question)
        for group, update in groups.items()
        if update is not control
    ]


def _arm(record: CaseRecord) -> ComparedArm:
    amount = record.amount or plural(record.n, "observation")
    prior = {} if record.reference_prior else record.prior
    return ComparedArm(group=record.group or "", amount=amount, events=record.events, prior=prior)


def _contrast(name: str, updates: tuple[Update, Update], parameter: str) -> Case:
    cases = [case_of(update) for update in updates]
    first, arms = cases[0].description, [_arm(case.description) for case in cases]
    description = CaseRecord(
        name=name,
        model=first.model,
        statement=first.statement.split(";")[0],
        n=round(sum(update.rows.n for update in updates)),
        amount=first.amount and " vs ".join(arm.amount for arm in arms),
        prior={},
        known=first.known,
        contrast=Compared(parameter=parameter, arms=arms),
    )
    return Case(
        description,
        [parameter, *(case.identity for case in cases)],
        arms=cases,
        advisers=[partial(check_contrast, updates, parameter)],
        prepare=partial(_compared, updates, Compared(parameter=parameter, arms=arms)),
        content=lambda: [[update.data_sha256, update.content()] for update in updates],
    )


def _compared(updates: tuple[Update, Update], compared: Compared, case: Case) -> Case:
    try:
        contrast = Contrast(updates[0].posterior, updates[1].posterior, compared.parameter)
    except InputError as refusal:
        return replace(case, refusal=refusal)
    found = Compared(parameter=compared.parameter, arms=compared.arms, probability_greater=contrast.probability_greater)
    return replace(case, reference=contrast).described(contrast=found)
