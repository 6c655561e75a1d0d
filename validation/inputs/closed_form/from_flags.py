"""A closed-form model and its priors as text gives them: in flags, or in a case file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import label_text
from conjcheck.analytic.questions.borrowing import Borrowed, vague_beside
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.case import Case, ReadDraws
from conjcheck.validation.inputs.closed_form.building import closed_form_cases
from conjcheck.validation.inputs.closed_form.history import with_history
from conjcheck.validation.inputs.closed_form.splitting import OtherPriors
from conjcheck.validation.inputs.closed_form.updates import updates_of
from conjcheck.validation.inputs.columns import inline_roles
from conjcheck.validation.inputs.priors.borrowed import borrowed_prior
from conjcheck.validation.inputs.priors.closed_form import (
    build_prior,
    load_records,
    parse_keys,
    prior_keys,
    stored_posterior,
)
from conjcheck.validation.options import (
    Asking,
    Deriving,
    Keys,
    Priors,
    Roles,
    Shape,
    take,
)

_ROBUST = "robust is for a prior that prior-from takes from a pooled model"


def _stored(path: Path, stated: Priors, model: str | None, constants: Mapping[str, Any]) -> dict[str | None, Model]:
    records = load_records(path, stated.prior_case)
    try:
        if (record := records.get(None)) and record.exact and "solution" in record.exact.state:
            return {None: borrowed_prior(record, model, constants, stated.robust)}
        if stated.robust is not None:
            raise InputError(_ROBUST)
        return {group: stored_posterior(each) for group, each in records.items()}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def arms_priors(priors: Sequence[Model]) -> tuple[list[Model], Model | None]:
    """Where two arms are compared, a borrowed prior is the control's alone."""
    first, *others = priors
    return (others or [vague_beside(first)], first) if isinstance(first, Borrowed) else (list(priors), None)


def take_priors(options: dict[str, Any], folder: Path = Path()) -> tuple[list[Model], dict[str, Model]]:
    """The prior and its alternatives; and stored posteriors by group."""
    stated = Priors(**take(options, Priors))
    constants = parse_keys("known", stated.known or {}) | take(options, Shape)
    constants |= {"intercept": False} if constants.pop("no_intercept", False) else {}
    model, *others = [stated.model] if isinstance(stated.model, str | None) else stated.model
    if others:
        raise InputError("only check, exact and prior take several models")
    if stated.prior_from is None:
        if stated.robust is not None:
            raise InputError(_ROBUST)
        if model is None or not stated.prior:
            raise InputError("give a model and a prior, or a stored posterior with prior-from")
        first, by_group = build_prior(model, stated.prior[0], constants), dict[str, Model]()
    else:
        stored = _stored(folder / stated.prior_from, stated, model, constants)
        first = next(iter(stored.values()))
        by_group = {group: each for group, each in stored.items() if group is not None}
        if by_group and "by" not in options:
            raise InputError(f"{stated.prior_from} holds groups: give by, or choose one with --prior-case")
        if model not in (None, first.name):
            raise InputError(f"{stated.prior_from} holds a {first.name} posterior, not {model}")
        restated = build_prior(first.name, "reference", first.likelihood_model().given("known", "option") | constants)
        if restated != first.reference_prior():
            raise InputError(f"{', '.join(constants)} must be as stored in {stated.prior_from}, or be left out")
    return [first, *(_beside(first, keys) for keys in stated.prior[stated.prior_from is None :])], by_group


def _beside(first: Model, keys: Keys) -> Model:
    """Another prior, with the first one's known values and options unless it states its own."""
    shared, own = first.likelihood_model().given("known", "option"), prior_keys(first.name, keys)
    unstated = shared if "family" in own else {key: value for key, value in shared.items() if key not in own}
    return build_prior(first.name, keys, unstated)


def _own_priors(first: Model, stated: Sequence[str]) -> dict[str, Model]:
    found = {}
    for text in stated:
        group, _, keys = (part.strip() for part in text.rpartition(":"))
        if not group or group in found:
            raise InputError(f"group-prior must name a group, once, as in 'control: Beta(11, 32)'; not {text!r}")
        found[group] = _beside(first, keys)
    return found


def priors_alone(given: Mapping[str, Any]) -> list[Case]:
    """A case without rows for each prior."""
    options = dict(given)
    if needing := [key for key in (*take(dict(given), Roles), "versus", "group_prior") if key in given]:
        raise InputError(f"{needing[0].replace('_', '-')} needs a table: give DATA")
    priors, _ = take_priors(options)
    asking, deriving = Asking(**take(options, Asking)), Deriving(**take(options, Deriving))
    cases = [closed_form_cases(updates_of(each, None, options, asking), asking, None, deriving)[0] for each in priors]
    return [case.described(name=f"prior {i}") for i, case in enumerate(cases, 1)] if len(cases) > 1 else cases


def table_cases(options: dict[str, Any], data: Any, folder: Path, read: ReadDraws | None) -> list[Case]:
    if data is None:
        raise InputError("data must be a path or a table of columns")
    stored, case, own = (options.get(key) for key in ("prior_from", "prior_case", "group_prior"))
    priors, by_group = take_priors(options, folder)
    asking, deriving = Asking(**take(options, Asking)), Deriving(**take(options, Deriving))
    (prior, *alternatives), control = (priors, None) if asking.versus is None else arms_priors(priors)
    own_priors = _own_priors(prior, own or ())
    if control and own_priors.setdefault(label_text(asking.versus).strip(), control) is not control:
        raise InputError(f"{asking.versus} takes the borrowed prior, so it cannot have a group-prior too")
    if isinstance(data, dict):
        options = inline_roles(data, (*prior.roles, "count", "sd"), take(dict(options), Roles)) | options
    updates = updates_of(prior, data, options, asking, OtherPriors(alternatives, by_group, own_priors))
    updates = with_history(updates, folder / stored, case) if stored else updates
    return closed_form_cases(updates, asking, read, deriving, options)
