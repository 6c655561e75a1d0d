"""A case as text states it: the flags of a command, or a table in a case file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.inputs.closed_form.history import with_history
from conjcheck.validation.inputs.closed_form.updates import build_cases
from conjcheck.validation.inputs.closed_form.versus import contrasts
from conjcheck.validation.inputs.draw_files.reading import read_draws
from conjcheck.validation.inputs.priors.closed_form import build_prior, load_posteriors, parse_keys, prior_keys
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.inputs.solved.model_files import ModelFile
from conjcheck.validation.options import (
    DrawFiles,
    Drawing,
    Keys,
    Modelling,
    Priors,
    Roles,
    Settings,
    Shape,
    Solving,
    take,
)


def take_priors(options: dict[str, Any], folder: Path = Path()) -> tuple[list[Model], dict[str, Model]]:
    """The prior and its alternatives; and stored posteriors by group."""
    stated = Priors(**take(options, Priors))
    constants = parse_keys("known", stated.known or {}) | take(options, Shape)
    constants |= {"intercept": False} if constants.pop("no_intercept", False) else {}
    if stated.prior_from is None:
        if stated.model is None or not stated.prior:
            raise InputError("give a model and a prior, or a stored posterior with prior-from")
        first, by_group = build_prior(stated.model, stated.prior[0], constants), dict[str, Model]()
    else:
        stored = load_posteriors(folder / stated.prior_from, stated.prior_case)
        first = next(iter(stored.values()))
        by_group = {group: model for group, model in stored.items() if group is not None}
        if by_group and "by" not in options:
            raise InputError(f"{stated.prior_from} holds groups: give by, or choose one with --prior-case")
        if stated.model not in (None, first.name):
            raise InputError(f"{stated.prior_from} holds a {first.name} posterior, not {stated.model}")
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


def priors_alone(given: Mapping[str, Any]) -> list[TableCase]:
    """A case without rows for each prior."""
    options, read = dict(given), [Path(given["prior_from"])] if "prior_from" in given else []
    if needing := [key for key in (*take(dict(given), Roles), "versus", "group_prior") if key in given]:
        raise InputError(f"{needing[0].replace('_', '-')} needs a table: give DATA")
    priors, _ = take_priors(options)
    cases = [replace(build_cases(Request.of(prior, None, options))[0], inputs=read) for prior in priors]
    return [replace(case, name=f"prior {i}") for i, case in enumerate(cases, 1)] if len(cases) > 1 else cases


def inline_roles(data: Mapping[str, Any], roles: Sequence[str], named: Mapping[str, Any]) -> dict[str, str]:
    """Inline columns that are named after a role need no key of their own."""
    taken = [name for names in named.values() for name in np.atleast_1d(names)]
    return {role: role for role in roles if role in data and role not in taken}


def is_solved(given: Mapping[str, Any]) -> bool:
    """Whether the options state a ready model or a formula. The solver's options go with nothing else."""
    if "formula" in given or given.get("model") in READY:
        return True
    if not ModelFile.named_by(given.get("model")):
        if "model" in given:
            find_pair(given["model"])
        for key in (*take(dict(given), Solving), *take(dict(given), Modelling)):
            raise InputError(f"{key} is for a model that is solved; this one has a closed form")
    return False


def stated_cases(given: Mapping[str, Any], folder: Path = Path()) -> list[Case]:
    """`given` holds only the options that were stated. Paths start from `folder`."""
    options = dict(given)
    if ModelFile.named_by(options.get("model")):
        raise InputError("a case file never runs code: give a Python file to --model on the command line")
    data = options.pop("data", None)
    if data is None:
        raise InputError("data must be a path or a table of columns")
    (prior, *alternatives), by_group = take_priors(options, folder)
    overrides, files = take(options, Settings), DrawFiles(**take(options, DrawFiles))
    Settings(**overrides)
    if (drawing := take(options, Drawing)) and not files.draws:
        raise InputError(f"{', '.join(drawing)} describes draws from a file, so it needs draws too")
    own_priors = _own_priors(prior, given.get("group_prior", ()))
    request = Request.of(prior, data, options, alternatives=alternatives, group_priors=by_group, own_priors=own_priors)
    if isinstance(data, dict):
        own = inline_roles(data, (*prior.roles, "count", "sd"), request.roles)
        request = replace(request, roles=own | dict(request.roles))
    elif data != "-":
        request = replace(request, data=folder / data)
    read = [folder / path for path in (*files.draws, given.get("prior_from")) if path]
    cases = [replace(case, overrides=overrides, inputs=[*case.inputs, *read]) for case in build_cases(request)]
    if given.get("prior_from"):
        cases = with_history(cases, folder / given["prior_from"], given.get("prior_case"))
    compared = contrasts(cases, request.asking)
    if not files.draws:
        return [*cases, *compared]
    if "by" in options or len(cases) > 1:
        raise InputError("draws are of one posterior, so they cannot go with by or sequential")
    return [replace(cases[0], draws=read_draws(files, Drawing(**drawing), folder, cases[0].prior.variables))]
