"""A model that is solved, however it was stated: by name, by formula, or in PyMC or Bambi."""

from dataclasses import replace
from typing import Any

from conjcheck.analytic.core.errors import InputError, Unsolvable, unknown
from conjcheck.mcmc_models.from_bambi import is_bambi
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.cases.solved import Draft, ModelCase
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.options import Asking, Reading, Settings, Solving, take
from conjcheck.validation.workflows.formulas import bambi_draft, formula_draft
from conjcheck.validation.workflows.own_model import model_case
from conjcheck.validation.workflows.ready_models import ready_drafts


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


def solved_case(draft: Draft, settings: Settings, solving: Solving, asking: Asking) -> ModelCase:
    def helped(refusal: Unsolvable) -> Unsolvable:
        return Unsolvable(f"{str(refusal).rstrip('.')}. {draft.nearest}") if draft.nearest else refusal

    group, name = draft.about.get("group"), asking.name or draft.about.get("model")
    name = name if group is None else f"{name}: {group}"
    try:
        case = model_case(draft.model, settings, solving, name, about=draft.about, notes=draft.notes)
    except Unsolvable as refusal:
        raise helped(refusal) from None
    case = replace(case, table_notes=draft.table_notes, hidden=draft.hidden, optional=draft.optional)
    if isinstance(case.solution, Unsolvable):
        return replace(case, solution=helped(case.solution))
    names = case.shown(case.solution.marginals)
    return replace(
        case,
        about={**case.about, **draft.more(case.solution)},
        unscalable={*case.unscalable, *draft.unscalable},
        question=None if asking.question is None else Question.about(asking.question, asking.threshold, names),
    )
