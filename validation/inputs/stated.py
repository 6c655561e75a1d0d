"""A case as text states it: the flags of a command, or a table in a case file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.cases.table import TableCase
from conjcheck.validation.draws.files import read_draws
from conjcheck.validation.inputs.assembly import build_cases
from conjcheck.validation.inputs.history import with_history
from conjcheck.validation.inputs.model_files import ModelFile
from conjcheck.validation.inputs.priors import build_prior, load_posteriors, parse_keys, prior_keys
from conjcheck.validation.inputs.request import Request
from conjcheck.validation.options import DrawFiles, Drawing, Priors, Settings, Shape, take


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
    shared = first.likelihood_model().given("known", "option")
    others = []
    for keys in stated.prior[stated.prior_from is None :]:
        own = prior_keys(first.name, keys)
        unstated = shared if "family" in own else {key: value for key, value in shared.items() if key not in own}
        others.append(build_prior(first.name, keys, unstated))
    return [first, *others], by_group


def stated_cases(given: Mapping[str, Any], folder: Path = Path()) -> list[TableCase]:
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
    request = Request.of(prior, data, options, alternatives=alternatives, group_priors=by_group)
    if isinstance(data, dict):
        # Inline columns that are named after a role need no key of their own.
        taken = [name for names in request.roles.values() for name in np.atleast_1d(names)]
        own = {role: role for role in (*prior.roles, "count", "sd") if role in data and role not in taken}
        request = replace(request, roles=own | dict(request.roles))
    elif data != "-":
        request = replace(request, data=folder / data)
    read = [folder / path for path in (*files.draws, given.get("prior_from")) if path]
    cases = [replace(case, overrides=overrides, inputs=[*case.inputs, *read]) for case in build_cases(request)]
    if given.get("prior_from"):
        cases = with_history(cases, folder / given["prior_from"], given.get("prior_case"))
    if not files.draws:
        return cases
    if "by" in options or len(cases) > 1:
        raise InputError("draws are of one posterior, so they cannot go with by or sequential")
    return [replace(cases[0], draws=read_draws(files, Drawing(**drawing), folder, cases[0].prior.variables))]
