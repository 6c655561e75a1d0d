"""Plans a study: its chance of success at each sample size, as a record.

A study succeeds if the posterior probability of a question reaches a threshold. The chance of that is found at each
true value that the user states, and also averaged over the prior, which is called the assurance.
"""

from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import POSITIVE, REAL, Array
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


class _Truth(NamedTuple):
    """The parameter's true value in each arm. Without one in the treated arm, the chance is the assurance."""

    treated: float | None = None
    control: float | None = None


def has_two_arms(prior: Model, asking: Asking) -> bool:
    """Whether the question is about a contrast, and not about the parameter itself."""
    return asking.question is not None and _question(prior, asking).parameters != [prior.variables[0].name]


def plan_record(prior: Model, control: Model | None, asking: Asking, planning: Planning) -> CaseRecord:
    """The record of a plan. `control` is the control arm's prior, if that differs from the treated arm's."""
    if asking.question is None or planning.n is None:
        raise InputError("a plan needs a question, such as 'p > 0.3' or 'difference > 0', and the sample sizes n")
    arms = [Arm(prior, size) for size in _sample_sizes(planning)]
    question = _question(prior, asking)
    if len(question.terms) > 1 or question.defined:
        raise InputError(f"a plan's question is about one quantity as it stands, not {question}")
    quantity, lower, upper = question.range_of_one()
    goal = Goal(lower, upper, question.threshold)
    contrast = None if quantity == prior.variables[0].name else quantity
    if not contrast and (control or planning.control_truth is not None or planning.allocation != 1):
        raise InputError("with a control arm, the question must be about a contrast, such as 'difference > 0'")
    control = control or prior
    if control.reference_prior().variables != prior.variables or control.roles.keys() != prior.roles.keys():
        raise InputError(f"the control's prior must be for the {prior.name} model too")

    design = _design(prior, control if contrast else None, question)
    record = _description(asking.name or f"plan for {question}", prior, control, design)
    truths = _stated_truths(prior, planning, two_arms=contrast is not None)
    if not (prior.improper_because() or control.improper_because()):
        truths.append(_Truth())
    elif truths:
        record.notes.append("There is no assurance, as an improper prior predicts no data.")
    else:
        raise InputError("an improper prior predicts no data, so it has no assurance: give truth")

    allocation = checked("allocation", planning.allocation, POSITIVE)
    rows = []
    with isolated():
        for arm in arms:
            if contrast:
                control_arm = Arm(control, _control_size(prior, arm.size, allocation))
                new_rows, notes = _two_arm_rows(arm, control_arm, contrast, goal, truths)
                rows += new_rows
                record.notes += notes
            else:
                rows += _one_arm_rows(arm, goal, truths)
    for row in rows:
        if row.truth is not None:
            row.is_true = is_true_at(row, contrast, lower, upper)
    record.plan = rows
    record.reason = f"The chance that the posterior probability of {question} will reach {question.threshold:g}."
    record.methods = plan_sentence(record, design, rows)
    return record


def _sample_sizes(planning: Planning) -> Array:
    sizes = np.atleast_1d(checked("n", planning.n, POSITIVE, 1))
    require_within("sample sizes in a plan", len(sizes))
    require_within("size of a planned study", sizes.max())
    return sizes


def _question(prior: Model, asking: Asking) -> Question:
    """The question, which may name the parameter or one of its contrasts."""
    variable = prior.variables[0]
    contrasts = CONTRASTS.get(variable.support, ["difference"])
    return Question.about(str(asking.question), asking.threshold, [variable.name, *contrasts])


def _design(prior: Model, control: Model | None, question: Question) -> Design:
    control_prior = None
    if control:
        control_prior = {} if control.is_reference else control.stated()
    return Design(
        question=str(question),
        threshold=question.threshold,
        parameter=prior.variables[0].name,
        unit=prior.likelihood_model().unit,
        control_prior=control_prior,
    )


def _description(name: str, prior: Model, control: Model, design: Design) -> CaseRecord:
    return CaseRecord(
        name=name,
        model=prior.name,
        statement=prior.statement,
        n=0,
        prior=prior.stated(),
        known=plain(prior.likelihood_model().given("known")),
        reference_prior=prior.is_reference,
        design=design,
        borrowed=Borrowing.of(control) or Borrowing.of(prior),
    )


def _stated_truths(prior: Model, planning: Planning, *, two_arms: bool) -> list[_Truth]:
    treated = _parameter_values("truth", planning.truth, prior)
    control = _parameter_values("control-truth", planning.control_truth, prior)
    if not two_arms:
        return [_Truth(value) for value in treated]
    if treated and len(control) == 1:
        control = control * len(treated)
    if len(control) != len(treated):
        raise InputError("two arms need truth and control-truth together: one control-truth, or one for each truth")
    return [_Truth(*pair) for pair in zip(treated, control, strict=True)]


def _parameter_values(option: str, given: Any, prior: Model) -> list[float]:
    """The numbers of an option, each of which must be a value that the model's parameter can take."""
    variable = prior.variables[0]
    lower, upper = BOUNDS[variable.support]
    if given is None or not np.size(given):
        return []
    values = np.atleast_1d(checked(option, given, REAL, 1)).tolist()
    for value in values:
        if not lower <= value <= upper:
            raise InputError(f"{option} must be a value of {variable.name}, from {lower:g} to {upper:g}; not {value:g}")
    return values


def _control_size(prior: Model, treated_size: float, allocation: float) -> float:
    """The control arm's size. An exposure may be any amount, but anything else is counted."""
    size = treated_size / allocation
    return size if "exposure" in prior.roles else max(1, round(size))


def _recorded_size(arm: Arm) -> float:
    return int(arm.size) if arm.size.is_integer() else arm.size


def _one_arm_rows(arm: Arm, goal: Goal, truths: list[_Truth]) -> list[PlanRow]:
    study = OneArm(arm, goal)
    can_succeed = study.first <= study.last
    least = study.first if can_succeed else None
    most = study.last if can_succeed else None
    rows = []
    for truth in truths:
        probability = study.probability(truth.treated)
        rows.append(
            PlanRow(n=_recorded_size(arm), truth=truth.treated, probability=probability, least=least, most=most)
        )
    return rows


def _two_arm_rows(
    treated: Arm, control: Arm, contrast: str, goal: Goal, truths: list[_Truth]
) -> tuple[list[PlanRow], list[str]]:
    """A row for each truth; and a note, if the assurance cannot be found and there are other rows to give."""
    study = TwoArms(treated, control, OPERATIONS[contrast], goal)
    rows = []
    notes = []
    for truth in truths:
        try:
            probability = study.probability(truth.treated, truth.control)
        except InputError as error:
            if truth.treated is not None or len(truths) == 1:
                raise
            notes.append(f"There is no assurance at n = {treated.size:,g}: {error}.")
            continue
        row = PlanRow(
            n=_recorded_size(treated),
            control_n=_recorded_size(control),
            truth=truth.treated,
            control_truth=truth.control,
            probability=probability,
        )
        rows.append(row)
    return rows, notes
