"""A study's chances by sample size, as a record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import POSITIVE, REAL
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.fields import checked
from conjcheck.analytic.core.variables import BOUNDS
from conjcheck.analytic.questions.contrast import CONTRASTS, OPERATIONS
from conjcheck.analytic.questions.planning import Arm, Goal, OneArm, TwoArms
from conjcheck.analytic.updating.model import Model, plain
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.isolation import isolated
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Asking, Planning
from conjcheck.validation.results.plans import is_true_at
from conjcheck.validation.results.records.analyses import Borrowing, Design, PlanRow
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.workflows.methods import plan_sentence

type Truths = list[tuple[float | None, float | None]]


def _values(key: str, given: Any, prior: Model) -> list[float]:
    values = [] if given is None or not np.size(given) else np.atleast_1d(checked(key, given, REAL, 1)).tolist()
    variable = prior.variables[0]
    lower, upper = BOUNDS[variable.support]
    for value in values:
        if not lower <= value <= upper:
            raise InputError(f"{key} must be a value of {variable.name}, from {lower:g} to {upper:g}; not {value:g}")
    return values


def _truths(prior: Model, planning: Planning, *, two_arms: bool) -> Truths:
    own, control = _values("truth", planning.truth, prior), _values("control-truth", planning.control_truth, prior)
    if not two_arms:
        return [(truth, None) for truth in own]
    if len(control) not in (min(1, len(own)), len(own)):
        raise InputError("two arms need truth and control-truth together: one control-truth, or one for each truth")
    return list(zip(own, control * len(own) if len(control) == 1 else control, strict=True))


def _size(arm: Arm) -> float:
    return int(arm.size) if arm.size.is_integer() else arm.size


def _one_arm(arm: Arm, goal: Goal, truths: Truths) -> list[PlanRow]:
    study = OneArm(arm, goal)
    rule: dict[str, Any] = {"least": study.first, "most": study.last} if study.first <= study.last else {}
    return [PlanRow(n=_size(arm), truth=truth, probability=study.probability(truth), **rule) for truth, _ in truths]


def _two_arms(arms: Sequence[Arm], contrast: str, goal: Goal, truths: Truths, notes: list[str]) -> list[PlanRow]:
    study, rows = TwoArms(arms[0], arms[1], OPERATIONS[contrast], goal), []
    for truth, control_truth in truths:
        try:
            probability = study.probability(truth, control_truth)
        except InputError as error:
            if truth is not None or len(truths) == 1:
                raise
            notes.append(f"There is no assurance at n = {arms[0].size:,g}: {error}.")
            continue
        sizes: dict[str, Any] = {"n": _size(arms[0]), "control_n": _size(arms[1])}
        rows.append(PlanRow(**sizes, truth=truth, control_truth=control_truth, probability=probability))
    return rows


def _question(prior: Model, asking: Asking) -> Question:
    variable = prior.variables[0]
    contrasts = CONTRASTS.get(variable.support, ["difference"])
    return Question.about(str(asking.question), asking.threshold, [variable.name, *contrasts])


def has_two_arms(prior: Model, asking: Asking) -> bool:
    return asking.question is not None and _question(prior, asking).parameters != [prior.variables[0].name]


def plan_record(prior: Model, control: Model | None, asking: Asking, planning: Planning) -> CaseRecord:
    if asking.question is None or planning.n is None:
        raise InputError("a plan needs a question, such as 'p > 0.3' or 'difference > 0', and the sample sizes n")
    sizes = np.atleast_1d(checked("n", planning.n, POSITIVE, 1))
    require_within("sample sizes in a plan", len(sizes))
    require_within("size of a planned study", sizes.max())
    arms, variable = [Arm(prior, size) for size in sizes], prior.variables[0]
    question = _question(prior, asking)
    if len(question.terms) > 1 or question.defined:
        raise InputError(f"a plan's question is about one quantity as it stands, not {question}")
    name, lower, upper = question.range_of_one()
    goal, two_arms = Goal(lower, upper, question.threshold), name != variable.name
    if not two_arms and (control or planning.control_truth is not None or planning.allocation != 1):
        raise InputError("with a control arm, the question must be about a contrast, such as 'difference > 0'")
    control = control or prior
    if control.reference_prior().variables != prior.variables or control.roles.keys() != prior.roles.keys():
        raise InputError(f"the control's prior must be for the {prior.name} model too")
    design = Design(
        question=str(question),
        threshold=question.threshold,
        parameter=variable.name,
        unit=prior.likelihood_model().unit,
        control_prior=None if not two_arms else {} if control.is_reference else control.stated(),
    )
    record = CaseRecord(
        name=asking.name or f"plan for {question}",
        model=prior.name,
        statement=prior.statement,
        n=0,
        prior=prior.stated(),
        known=plain(prior.likelihood_model().given("known")),
        reference_prior=prior.is_reference,
        design=design,
        borrowed=Borrowing.of(control) or Borrowing.of(prior),
    )
    truths = _truths(prior, planning, two_arms=two_arms)
    if not (prior.improper_because() or control.improper_because()):
        truths.append((None, None))
    elif truths:
        record.notes.append("There is no assurance, as an improper prior predicts no data.")
    else:
        raise InputError("an improper prior predicts no data, so it has no assurance: give truth")
    share, record.plan = checked("allocation", planning.allocation, POSITIVE), []
    with isolated():
        for arm in arms:
            if two_arms:
                size = arm.size / share if "exposure" in prior.roles else max(1, round(arm.size / share))
                record.plan += _two_arms((arm, Arm(control, size)), name, goal, truths, record.notes)
            else:
                record.plan += _one_arm(arm, goal, truths)
    for row in record.plan:
        if row.truth is not None:
            row.is_true = is_true_at(row, name if two_arms else None, lower, upper)
    record.reason = f"The chance that the posterior probability of {question} will reach {question.threshold:g}."
    record.methods = plan_sentence(record, design, record.plan)
    return record
