"""A closed-form model and its priors as text gives them: in flags, or in a case file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.questions.borrowing import Borrowed, vague_beside
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.case import Case
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.inputs.closed_form.building import closed_form_cases, require_closed_form_options
from conjcheck.validation.inputs.closed_form.history import with_history
from conjcheck.validation.inputs.closed_form.splitting import OtherPriors
from conjcheck.validation.inputs.closed_form.updates import updates_of
from conjcheck.validation.inputs.columns import with_inline_roles
from conjcheck.validation.inputs.priors.borrowed import borrowed_prior
from conjcheck.validation.inputs.priors.closed_form import build_prior, parse_keys, prior_keys
from conjcheck.validation.inputs.priors.stored import load_records, stored_posterior
from conjcheck.validation.options import AnalysisOptions, Keys, PriorOptions, Task, stated

_ROBUST = "robust is for a prior that prior-from takes from a pooled model"


class StatedPriors(NamedTuple):
    # The prior, and then its alternatives.
    priors: list[Model]
    # Stored posteriors by group, each of which is that group's prior.
    stored: dict[str, Model]


def closed_form_from_flags(data: Any, options: AnalysisOptions, task: Task, folder: Path) -> list[Case]:
    """`options` name one model at most. The path of a stored prior starts from `folder`."""
    if isinstance(options.priors.model, str):
        find_pair(options.priors.model)
    require_closed_form_options(options)
    if data is not None:
        return _table_cases(data, options, folder)
    if task != "prior":
        raise InputError("data must be a path or a table of columns")
    return _priors_alone(options)


def _priors_alone(options: AnalysisOptions) -> list[Case]:
    """A case without rows for each prior."""
    needing_table = [*stated(options.roles), *(name for name in ("versus", "group_prior") if name in options.stated())]
    if needing_table:
        raise InputError(f"{needing_table[0].replace('_', '-')} needs a table: give DATA")
    priors, _ = stated_priors(options)
    cases = [closed_form_cases(updates_of(prior, None, options), options)[0] for prior in priors]
    if len(cases) == 1:
        return cases
    return [case.described(name=f"prior {number}") for number, case in enumerate(cases, 1)]


def _table_cases(data: Any, options: AnalysisOptions, folder: Path) -> list[Case]:
    priors, stored = stated_priors(options, folder)
    versus = options.asking.versus
    borrowed = None
    if versus is not None:
        priors, borrowed = arms_priors(priors)
    prior, *alternatives = priors
    by_group = _group_priors(prior, options.priors.group_prior)
    if borrowed:
        control = label_text(versus).strip()
        if control in by_group:
            raise InputError(f"{versus} takes the borrowed prior, so it cannot have a group-prior too")
        by_group[control] = borrowed
    if isinstance(data, dict):
        options = with_inline_roles(options, data, (*prior.roles, "count", "sd"))
    updates = updates_of(prior, data, options, OtherPriors(alternatives, stored, by_group))
    if options.priors.prior_from:
        updates = with_history(updates, folder / options.priors.prior_from, options.priors.prior_case)
    return closed_form_cases(updates, options)


def arms_priors(priors: Sequence[Model]) -> tuple[list[Model], Model | None]:
    """Where two arms are compared, a borrowed prior is the control's alone. Returns the others, and that one."""
    first, *others = priors
    if not isinstance(first, Borrowed):
        return list(priors), None
    return others or [vague_beside(first)], first


def stated_priors(options: AnalysisOptions, folder: Path = Path()) -> StatedPriors:
    given = options.priors
    model, *other_models = [given.model] if isinstance(given.model, str | None) else given.model
    if other_models:
        raise InputError("only check, exact and prior take several models")
    constants = _constants(options)
    if given.prior_from is not None:
        stored = _stored_priors(folder / given.prior_from, given, model, constants)
        first = next(iter(stored.values()))
        by_group = {group: prior for group, prior in stored.items() if group is not None}
        if by_group and options.roles.by is None:
            raise InputError(f"{given.prior_from} holds groups: give by, or choose one with --prior-case")
        _require_as_stored(first, model, constants, given.prior_from)
        return StatedPriors([first, *(_beside(first, keys) for keys in given.prior)], by_group)
    if given.robust is not None:
        raise InputError(_ROBUST)
    if model is None or not given.prior:
        raise InputError("give a model and a prior, or a stored posterior with prior-from")
    first = build_prior(model, given.prior[0], constants)
    return StatedPriors([first, *(_beside(first, keys) for keys in given.prior[1:])], {})


def _constants(options: AnalysisOptions) -> dict[str, Any]:
    """The known values and the options, as the model's class takes them."""
    constants = parse_keys("known", options.priors.known or {})
    for name, value in stated(options.shape).items():
        if name == "no_intercept":
            constants["intercept"] = False
        else:
            constants[name] = value
    return constants


def _stored_priors(
    path: Path, given: PriorOptions, model: str | None, constants: Mapping[str, Any]
) -> dict[str | None, Model]:
    """By group, or under None. A pooled model lends its new group."""
    records = load_records(path, given.prior_case)
    whole = records.get(None)
    try:
        if whole and whole.exact and "solution" in whole.exact.state:
            return {None: borrowed_prior(whole, model, constants, given.robust)}
        if given.robust is not None:
            raise InputError(_ROBUST)
        return {group: stored_posterior(record) for group, record in records.items()}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _require_as_stored(prior: Model, model: str | None, constants: Mapping[str, Any], file: str) -> None:
    if model not in (None, prior.name):
        raise InputError(f"{file} holds a {prior.name} posterior, not {model}")
    restated = build_prior(prior.name, "reference", prior.likelihood_model().given("known", "option") | dict(constants))
    if restated != prior.reference_prior():
        raise InputError(f"{', '.join(constants)} must be as stored in {file}, or be left out")


def _beside(first: Model, keys: Keys) -> Model:
    """Another prior, with the first one's known values and options unless it states its own."""
    shared = first.likelihood_model().given("known", "option")
    own_keys = prior_keys(first.name, keys)
    if "family" not in own_keys:
        shared = {key: value for key, value in shared.items() if key not in own_keys}
    return build_prior(first.name, keys, shared)


def _group_priors(first: Model, texts: Sequence[str]) -> dict[str, Model]:
    priors = {}
    for text in texts:
        group, _, keys = (part.strip() for part in text.rpartition(":"))
        if not group or group in priors:
            raise InputError(f"group-prior must name a group, once, as in 'control: Beta(11, 32)'; not {text!r}")
        priors[group] = _beside(first, keys)
    return priors
