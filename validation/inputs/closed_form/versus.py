"""Each group against the one that `versus` names."""

from collections.abc import Sequence

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, label_text
from conjcheck.analytic.questions.contrast import CONTRASTS, compared_parameter
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.contrast import ContrastCase
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.options import Asking


def questions(asking: Asking, prior: Model) -> tuple[Question | None, Question | None]:
    """The question as one for each group, or else as one for each contrast."""
    if asking.question is None:
        return None, None
    names = {name: variable.support for variable in prior.variables for name in variable.entries}
    if asking.versus is None:
        return Question.about(asking.question, asking.threshold, names), None
    contrasts = CONTRASTS.get(names[compared_parameter(prior.variables, asking.parameter)], CONTRASTS[Support.POSITIVE])
    question = Question.about(asking.question, asking.threshold, [*names, *contrasts])
    if question.terms.keys() <= names.keys():
        return question, None
    if len(question.terms) > 1:
        raise InputError(f"a question about a contrast is about that one alone, not {question}")
    return None, question


def contrasts(cases: Sequence[TableCase], asking: Asking) -> list[ContrastCase]:
    if asking.versus is None:
        if asking.parameter is not None:
            raise InputError("parameter says what versus compares, so it needs versus too")
        return []
    groups = {case.group: case for case in cases if case.group is not None and case.stage_of is None}
    if len(groups) < 2:
        raise InputError("versus compares groups, so it needs by, and a column that holds two groups or more")
    control = groups.get(label_text(asking.versus).strip())
    if control is None:
        raise InputError(f"versus: {unknown('group', asking.versus, groups)}")
    parameter = compared_parameter(control.prior.variables, asking.parameter)
    if next(v.support for v in control.prior.variables if parameter in v.entries) is Support.CIRCLE:
        raise InputError(f"versus cannot compare {parameter}, which is an angle")
    question, prefix = questions(asking, control.prior)[1], f"{asking.name}: " if asking.name else ""
    return [
        ContrastCase(
            f"{prefix}{group} vs {control.group}", (case, control), parameter, question, overrides=case.overrides
        )
        for group, case in groups.items()
        if case is not control
    ]
