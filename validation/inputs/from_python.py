"""Cases as Python states them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.frozen import Frozen
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import Solution, StoredSolution
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.front_ends.registry import KINDS_OF_MODEL, is_model
from conjcheck.validation.cases.case import Case
from conjcheck.validation.inputs.closed_form.building import closed_form_cases, require_closed_form_options
from conjcheck.validation.inputs.closed_form.splitting import OtherPriors
from conjcheck.validation.inputs.closed_form.updates import updates_of
from conjcheck.validation.inputs.rivals import side_by_side
from conjcheck.validation.inputs.solved.building import drafts_of, reusing, solved_cases
from conjcheck.validation.inputs.sources import sources_of, with_sources
from conjcheck.validation.models.known import KnownPosterior
from conjcheck.validation.options import AnalysisOptions, Task
from conjcheck.validation.results.records.case import CaseRecord

_ONLY_MARGINALS = "a stored solution has only marginals: solve the model again, or compare with its .marginals"


def conjugate_prior(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model such as conjcheck.GammaPoisson(shape=2, rate=1), not {model!r}")
    return model


def cases_of(model: Any, data: Any, options: AnalysisOptions, task: Task) -> list[Case]:
    """A list of models is set side by side."""
    models = list(model) if isinstance(model, list | tuple) and model else [model]
    by_parameter = all(isinstance(each, str) for each in models)
    cases = side_by_side(models, options, partial(_of_one_model, data, task), by_parameter=by_parameter)
    return with_sources(cases, sources_of(data, options))


def _of_one_model(data: Any, task: Task, model: Any, options: AnalysisOptions) -> list[Case]:
    if isinstance(model, StoredSolution):
        return _of_solution(model, data, options)
    if isinstance(model, str) or is_model(model):
        return solved_cases(drafts_of(model, data, options, task), options)
    if not isinstance(model, Model):
        raise InputError(
            f"expected a model such as a formula, conjcheck.GammaPoisson(shape=2, rate=1), {KINDS_OF_MODEL}; "
            f"not {model!r:.200}"
        )
    require_closed_form_options(options)
    if options.priors.prior:
        raise InputError("priors is for a model that is solved; a conjugate model is its own prior")
    group_priors = options.priors.group_priors or {}
    by_group = {label_text(group): conjugate_prior(own) for group, own in group_priors.items()}
    updates = updates_of(model, data, options, OtherPriors(options.priors.alternatives, own=by_group))
    return closed_form_cases(updates, options)


def _of_solution(solution: StoredSolution, data: Any, options: AnalysisOptions) -> list[Case]:
    if not isinstance(solution, Solution):
        raise InputError(_ONLY_MARGINALS)
    if solution._draft is None:
        raise InputError("this solution was made from another, and has no model of its own: give it to compare")
    if data is not None:
        raise InputError("a solution holds its own data, and takes no table")
    return reusing(solution, options)


def known_case(posterior: Any) -> Case:
    """Of a posterior that comes with no word of its prior or data."""
    reference = _reference(posterior)
    model = KnownPosterior(reference)
    description = CaseRecord(name=reference.name, model=reference.name, statement=reference.statement, n=0, prior={})
    if model.front_end is None:
        return Case(description, model, identity=[reference.name])
    description.model = model.front_end.describe().kind
    # A solution's streams do not depend on its name.
    return Case(description, model, identity=[None, None])


def _reference(posterior: Any) -> Reference:
    if type(posterior) is StoredSolution:
        raise InputError(_ONLY_MARGINALS)
    if isinstance(posterior, Reference):
        return posterior
    if isinstance(posterior, Model):
        bound, _ = posterior.require_proper().bind({})
        return ClosedForm(bound, posterior.evidence_of_update())
    if isinstance(posterior, Mapping):
        return Frozen(posterior)
    if is_model(posterior):
        raise InputError("this is a model, not its posterior: use check(model, draws), or solve it first")
    raise InputError(
        "expected a posterior such as conjcheck.GammaPoisson(shape=2, rate=1), a solution, or distributions by name "
        f"such as {{'x': scipy.stats.norm(0, 2)}}; not {posterior!r:.200}"
    )
