"""The cases of a closed-form model: one for each update, and one for each contrast between two."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.expressions import names_in
from conjcheck.analytic.core.variables import Support, Variable, label_text
from conjcheck.analytic.questions.contrast import CONTRASTS, compared_parameter
from conjcheck.analytic.updating.model import Model
from conjcheck.front_ends.rows import Predictor
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import Queries
from conjcheck.validation.cases.questions import Question, scope_of
from conjcheck.validation.cases.update import Update
from conjcheck.validation.inputs.closed_form.predicting import new_design, predictor_of
from conjcheck.validation.inputs.new_rows import read_new_rows, rows_by_group
from conjcheck.validation.inputs.ranking import ranked
from conjcheck.validation.models.conjugate import ConjugateModel
from conjcheck.validation.models.contrast import ContrastModel
from conjcheck.validation.options import AnalysisOptions, Asking, stated
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.analyses import Compared, ComparedArm
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import plural

# Leave-one-out is run for each prior in up to so many groups.
_MOST_CROSS_VALIDATED = 20


class _SortedQueries(NamedTuple):
    """A question, and each derived quantity, is either about each group or about each contrast."""

    of_groups: Queries
    of_contrasts: Queries


def require_closed_form_options(options: AnalysisOptions) -> None:
    if unused := [*stated(options.solving), *stated(options.modelling)]:
        raise InputError(f"{unused[0]} is for a model that is solved; this one has a closed form")


def closed_form_cases(updates: Sequence[Update], options: AnalysisOptions) -> list[Case]:
    prior = updates[0].prior
    asking = options.asking
    parameter = _contrasted_parameter(prior, options)
    of_groups, of_contrasts = _sorted_queries(prior, parameter, options)
    # The first rows of a table are there to be sampled, and are not asked the question.
    updates = [update if update.stage_of else replace(update, question=of_groups.question) for update in updates]

    cases = []
    for update, predictor in zip(updates, _predictors(updates, options), strict=True):
        queries = Queries(update.question, of_groups.derived, predictor)
        cases.append(case_of(update, queries, may_cross_validate=len(updates) <= _MOST_CROSS_VALIDATED))
    if options.deriving.best:
        is_derived = asking.parameter in of_groups.derived
        cases = ranked(cases, asking.parameter if is_derived else compared_parameter(prior.variables, asking.parameter))
    if parameter:
        cases += _contrast_cases(updates, asking, parameter, of_contrasts)
    return cases


def case_of(update: Update, queries: Queries | None = None, *, may_cross_validate: bool = True) -> Case:
    queries = queries or Queries(update.question)
    description = update.description()
    if update.alternatives and update.rows.n:
        description.compared_with = digest_of({}, [update.name, update.data_sha256])[:12]
    model = ConjugateModel(update, queries, may_cross_validate)
    content = [update.content(), _content_of(queries), may_cross_validate]
    return Case(description, model, _identity(update), content)


def _identity(update: Update) -> list[Any]:
    return [update.data_sha256, update.prior.name, update.group]


def _content_of(queries: Queries) -> list[Any]:
    return [queries.question, queries.derived, queries.predictor.inputs if queries.predictor else None]


def _supports(prior: Model) -> dict[str, Support]:
    return {entry: variable.support for variable in prior.variables for entry in variable.entries}


def _contrasted_parameter(prior: Model, options: AnalysisOptions) -> str | None:
    """The parameter that groups are compared on, if they are."""
    asking = options.asking
    if asking.versus is None:
        if asking.parameter is not None and not options.deriving.best:
            raise InputError("parameter says what versus or best compares, so it needs one of those too")
        return None
    parameter = compared_parameter(prior.variables, asking.parameter)
    if _supports(prior)[parameter] is Support.CIRCLE:
        raise InputError(f"versus cannot compare {parameter}, which is an angle")
    return parameter


def _sorted_queries(prior: Model, parameter: str | None, options: AnalysisOptions) -> _SortedQueries:
    supports = _supports(prior)
    contrasts = CONTRASTS.get(supports[parameter], CONTRASTS[Support.POSITIVE]) if parameter else []
    contrast_variables = [Variable(name, Support.BY_ENTRY) for name in contrasts]
    scope = scope_of([*prior.variables, *contrast_variables], options.deriving.derive)

    within = {}
    between = {}
    for name, expression in scope.defined.items():
        names = set(names_in(expression))
        if names.isdisjoint(contrasts):
            within[name] = expression
        elif names <= set(contrasts):
            between[name] = expression
        else:
            raise InputError(f"derive: {name} mixes a contrast with one group's parameter")

    asking = options.asking
    question = None if asking.question is None else Question.about(asking.question, asking.threshold, scope)
    if question is None or set(question.parameters) <= supports.keys():
        return _SortedQueries(Queries(question, within), Queries(None, between))
    if len(question.parameters) > 1:
        raise InputError(f"a question about a contrast is about that one alone, not {question}")
    return _SortedQueries(Queries(None, within), Queries(question, between))


def _predictors(updates: Sequence[Update], options: AnalysisOptions) -> list[Predictor | None]:
    """One for each update, or None where it has no rows to predict."""
    if options.deriving.predict is None:
        return [None] * len(updates)
    new_rows = read_new_rows(options.deriving.predict, options.reading)
    shares = rows_by_group(new_rows, options.roles.by, [update.group for update in updates])
    predictors: list[Predictor | None] = []
    for update, rows in zip(updates, shares, strict=True):
        if rows is None:
            predictors.append(None)
        else:
            predictors.append(predictor_of(update, rows, new_design(updates[0].prior, rows, options.columns())))
    return predictors


def _contrast_cases(updates: Sequence[Update], asking: Asking, parameter: str, queries: Queries) -> list[Case]:
    """Each group against the one that `versus` names."""
    groups = {update.group: update for update in updates if update.group is not None and update.stage_of is None}
    if len(groups) < 2:
        raise InputError("versus compares groups, so it needs by, and a column that holds two groups or more")
    control = groups.get(label_text(asking.versus).strip())
    if control is None:
        raise InputError(f"versus: {unknown('group', asking.versus, groups)}")
    prefix = f"{asking.name}: " if asking.name else ""
    return [
        _contrast_case(f"{prefix}{group} vs {control.group}", treated, control, parameter, queries)
        for group, treated in groups.items()
        if treated is not control
    ]


def _contrast_case(name: str, treated: Update, control: Update, parameter: str, queries: Queries) -> Case:
    of_treated = treated.description()
    of_control = control.description()
    compared = Compared(parameter=parameter, arms=[_arm(of_treated), _arm(of_control)])
    description = CaseRecord(
        name=name,
        model=of_treated.model,
        statement=of_treated.statement.split(";")[0],
        n=round(treated.rows.n + control.rows.n),
        amount=" vs ".join(arm.amount for arm in compared.arms) if of_treated.amount else None,
        prior={},
        known=of_treated.known,
        borrowed=of_control.borrowed,
        contrast=compared,
    )
    identity = [parameter, _identity(treated), _identity(control)]
    content = [identity, treated.content(), control.content(), _content_of(queries)]
    return Case(description, ContrastModel(treated, control, compared, queries), identity, content)


def _arm(record: CaseRecord) -> ComparedArm:
    amount = record.amount or plural(record.n, "observation")
    prior = {} if record.reference_prior else record.prior
    return ComparedArm(group=record.group or "", amount=amount, events=record.events, prior=prior)
