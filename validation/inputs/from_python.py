"""Cases as Python states them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable, label_text
from conjcheck.analytic.frozen import Frozen
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.solution import Solution, StoredSolution
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import ClosedForm
from conjcheck.validation.cases.case import Case, ReadDraws
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import collect
from conjcheck.validation.cases.own_model import OwnModel
from conjcheck.validation.inputs.closed_form.building import closed_form_cases
from conjcheck.validation.inputs.closed_form.splitting import OtherPriors
from conjcheck.validation.inputs.closed_form.updates import updates_of
from conjcheck.validation.inputs.rivals import side_by_side
from conjcheck.validation.inputs.sources import sources_of, with_sources
from conjcheck.validation.options import Asking, Deriving, Drawing, take
from conjcheck.validation.results.records.case import CaseRecord


def closed_form(model: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"expected a model such as conjcheck.GammaPoisson(shape=2, rate=1), not {model!r}")
    return model


def is_unsolved(model: object) -> bool:
    """Told without importing PyMC or Bambi."""
    return isinstance(model, LogDensity) or hasattr(model, "free_RVs") or hasattr(model, "backend")


def _reader(draws: Any, options: dict[str, Any]) -> ReadDraws:
    names, drawing = options.pop("names", {}), Drawing(**take(options, Drawing))
    if drawing.weighting and draws is None:
        raise InputError(f"{', '.join(drawing.weighting)} describes draws, so it needs draws too")

    def read(variables: Sequence[Variable], optional: Collection[str]) -> Drawn:
        return collect(variables, draws, names, drawing, optional)

    return read


def cases_of(model: Any, data: Any, options: dict[str, Any], task: str) -> list[Case]:
    """`options` holds only those that were given, and none that says how to run. A list of models is compared."""
    models = list(model) if isinstance(model, list | tuple) and model else [model]

    def build(one: Any, priors: Sequence[Any]) -> list[Case]:
        own = {key: value for key, value in options.items() if key != "priors"}
        return _of_one_model(one, data, own | ({"priors": priors} if priors else {}), task)

    by_parameter = all(isinstance(each, str) for each in models)
    return side_by_side(models, options.get("priors"), by_parameter, build, options.get("name"))


def _of_one_model(model: Any, data: Any, options: dict[str, Any], task: str) -> list[Case]:
    draws = options.pop("draws", None)
    reader = _reader(draws, options)
    read, sources = None if draws is None else reader, sources_of(data, options)
    if isinstance(model, str) or is_unsolved(model):
        from conjcheck.validation.inputs.solved.building import solved_cases  # loads PyMC

        return with_sources(solved_cases(model, data, options, task, read), sources)
    own = {label_text(group): closed_form(prior) for group, prior in options.pop("group_priors", {}).items()}
    others, asking = OtherPriors(options.pop("alternatives", ()), own=own), Asking(**take(options, Asking))
    deriving = Deriving(**take(options, Deriving))
    updates = updates_of(closed_form(model), data, options, asking, others)
    return with_sources(closed_form_cases(updates, asking, read, deriving, options), sources)


def _reference(truth: Any) -> Reference:
    if type(truth) is StoredSolution:
        raise InputError("a stored solution has only marginals: solve the model again, or compare with its .marginals")
    if isinstance(truth, Reference):
        return truth
    if isinstance(truth, Model):
        return ClosedForm(truth.require_proper().bind({})[0], truth.evidence_of_update())
    if isinstance(truth, Mapping):
        return Frozen(truth)
    if is_unsolved(truth):
        raise InputError("this is a model, not its posterior: use check(model, draws=draws), or solve it first")
    raise InputError(
        "expected a posterior such as conjcheck.GammaPoisson(shape=2, rate=1), a solution, or distributions by name "
        f"such as {{'x': scipy.stats.norm(0, 2)}}; not {truth!r:.200}"
    )


def answer_case(truth: Any, draws: Any, options: dict[str, Any]) -> Case:
    """An exact answer that comes with no word of its prior or data, and draws to hold against it."""
    reference, read = _reference(truth), _reader(draws, options)
    description = CaseRecord(name=reference.name, model=reference.name, statement=reference.statement, n=0, prior={})
    identity: list[str | None] = [reference.name]
    if isinstance(reference, Solution):
        description.model, description.notes, identity = "PyMC", list(reference.notes), [None, None]
    # The density stays at hand even if the draws cause the solution to be withdrawn.
    inspect = (lambda _: OwnModel.of_solution(reference)) if isinstance(reference, Solution) else None
    return Case(description, identity, reference, inspect=inspect, read_draws=read, has_methods=False).prepared()
