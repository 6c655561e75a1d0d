"""The cases of a closed-form model: one for each update, and one for each contrast between two."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.expressions import Expression, Scope, names_in
from conjcheck.analytic.core.variables import Support, Variable, label_text
from conjcheck.analytic.questions.contrast import CONTRASTS, Contrast, compared_parameter
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.advice.contrast import check_contrast
from conjcheck.validation.advice.prior_check import check_prior
from conjcheck.validation.cases.case import Addition, Case, ReadDraws
from conjcheck.validation.cases.parts import TargetRecipe
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.closed_form.beyond import new_design, predictor_of, response_of, scores_of
from conjcheck.validation.inputs.closed_form.learning import learning_path
from conjcheck.validation.inputs.deriving import ranked, scope_of
from conjcheck.validation.inputs.new_rows import NewRows
from conjcheck.validation.limits import LIMITS, require_within
from conjcheck.validation.options import DEFAULT_SAMPLES, Asking, Deriving, Reading, Settings, take
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.analyses import Compared, ComparedArm
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Sequential
from conjcheck.validation.results.wording import plural

# Leave-one-out is run for each prior in up to so many groups.
_MOST_CROSS_VALIDATED = 20


def _scopes(
    prior: Model, contrasts: Sequence[str], deriving: Deriving
) -> tuple[Scope, dict[str, Expression], dict[str, Expression]]:
    """All that a question may name; the quantities derived for each group, and those for each contrast."""
    scope = scope_of([*prior.variables, *(Variable(name, Support.BY_ENTRY) for name in contrasts)], deriving.derive)
    between = {name: each for name, each in scope.defined.items() if set(names_in(each)) & set(contrasts)}
    for name in (name for name, each in between.items() if not set(names_in(each)) <= set(contrasts)):
        raise InputError(f"derive: {name} mixes a contrast with one group's parameter")
    return scope, {name: each for name, each in scope.defined.items() if name not in between}, between


def closed_form_cases(
    updates: Sequence[Update],
    asking: Asking,
    read: ReadDraws | None = None,
    deriving: Deriving | None = None,
    options: Mapping[str, Any] | None = None,
) -> list[Case]:
    """`options` are the roles and the ways of reading, which a table of new rows shares."""
    prior, deriving, options = updates[0].prior, deriving or Deriving(), dict(options or {})
    if asking.versus is None and asking.parameter is not None and not deriving.best:
        raise InputError("parameter says what versus or best compares, so it needs one of those too")
    names = {name: variable.support for variable in prior.variables for name in variable.entries}
    parameter = None if asking.versus is None else compared_parameter(prior.variables, asking.parameter)
    if parameter and names[parameter] is Support.CIRCLE:
        raise InputError(f"versus cannot compare {parameter}, which is an angle")
    contrasts = CONTRASTS.get(names[parameter], CONTRASTS[Support.POSITIVE]) if parameter else []
    scope, within, between = _scopes(prior, contrasts, deriving)
    question = None if asking.question is None else Question.about(asking.question, asking.threshold, scope)
    # A question is one for each group, or else one for each contrast.
    of_contrast = None if question is None or set(question.parameters) <= names.keys() else question
    if of_contrast and len(of_contrast.parameters) > 1:
        raise InputError(f"a question about a contrast is about that one alone, not {question}")
    if question and not of_contrast:
        updates = [update if update.stage_of else replace(update, question=question) for update in updates]
    cases = [case_of(update, len(updates) <= _MOST_CROSS_VALIDATED) for update in updates]
    cases = [replace(case, defined=within) for case in cases] if within else cases
    if deriving.predict is not None:
        new = NewRows(deriving.predict, Reading(**take(options, Reading)))
        parts = new.by_group(options.get("by"), [update.group for update in updates])
        cases = [
            replace(case, predictor=predictor_of(update, own, new_design(prior, own, options))) if own else case
            for case, update, own in zip(cases, updates, parts, strict=True)
        ]
    if deriving.best:
        cases = ranked(
            cases,
            asking.parameter if asking.parameter in within else compared_parameter(prior.variables, asking.parameter),
        )
    compared = _contrasts(updates, asking, parameter, of_contrast) if parameter else []
    if read is None:
        return [*cases, *(replace(case, defined=between) for case in compared)]
    if len(cases) > 1 or cases[0].group is not None:
        raise InputError("draws are of one posterior, so they cannot be split by group (by) or by row (sequential)")
    return [replace(cases[0], draws=read(updates[0].prior.variables, ()))]


def case_of(update: Update, with_loo: bool = True) -> Case:
    prior = update.prior
    size = sum(math.prod(variable.shape) for variable in prior.variables)
    description, score = update.description(), partial(scores_of, update, with_loo)
    additions: dict[str, Addition] = {"sequential": partial(_path, update)} if update.sequential else {}
    if update.alternatives and update.rows.n:
        description.compared_with, additions["scores"] = digest_of({}, [update.name, update.data_sha256])[:12], score
    return Case(
        description,
        [update.data_sha256, prior.name, update.group],
        target=TargetRecipe(update.twin, update.pairing, is_twin=True, form=prior.name, parameters=size),
        simulator=update,
        advisers=[partial(_advice, update)] * (update.stage_of is None),
        question=update.question,
        additions=additions,
        response=partial(response_of, update),
        score=score,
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
        borrowed=cases[1].description.borrowed,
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
