"""Several models or priors on one table: each is built as if alone, and then all must be of the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.parts import Response
from conjcheck.validation.inputs.priors.by_parameter import SharedPriors, rival_priors
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.digests import digest_of

# From one model and its priors to its cases.
type Build = Callable[[Any, Any], list[Case]]


def _is_formula(model: object) -> bool:
    return isinstance(model, str) and "~" in model


def _variants(models: Sequence[Any], priors: Sequence[Any], by_parameter: bool) -> list[tuple[Any, Any, str]]:
    """Each model with its priors, and with what tells it from the same model under others."""
    if len(models) > 1 and len(priors) == len(models) and not all(map(_is_formula, models)):
        return [(model, [prior], "") for model, prior in zip(models, priors, strict=True)]
    if not by_parameter:
        if len(models) > 1 and len(priors) > 1:
            raise InputError(f"{len(models)} models take one prior for all, or one each; not {len(priors)}")
        return [(model, priors, "") for model in models]
    sets = rival_priors(priors)
    return [(model, each, f"prior {i}" * (len(sets) > 1)) for model in models for i, each in enumerate(sets, 1)]


def _require_same_rows(first: Case, other: Case, names: tuple[str, str]) -> None:
    ours, theirs = (case.response() if case.response else Response(np.empty(0)) for case in (first, other))
    why = None
    if len(ours.values) != len(theirs.values):
        why = f"{names[0]!r} has {len(ours.values):,} rows and {names[1]!r} has {len(theirs.values):,}"
    elif ours.rows is not None and theirs.rows is not None and not np.array_equal(ours.rows, theirs.rows):
        why = f"{names[0]!r} and {names[1]!r} leave out different ones"
    elif not np.array_equal(ours.values, theirs.values) or np.any(ours.counts != theirs.counts):
        raise InputError(f"models are compared on the same response, and those of {names[0]!r} and {names[1]!r} differ")
    elif None not in (ours.is_discrete, theirs.is_discrete) and ours.is_discrete != theirs.is_discrete:
        raise InputError(
            f"{names[0]!r} and {names[1]!r} cannot be compared: one gives probabilities, and one a density"
        )
    if why:
        remedy = ". Remove the rows that have a missing value in any model's columns"
        has_gaps = first.description.left_out or other.description.left_out
        raise InputError(f"models are compared on the same rows, but {why}{remedy * bool(has_gaps)}")


def side_by_side(
    models: Sequence[Any], priors: Any, by_parameter: bool, build: Build, title: str | None = None
) -> list[Case]:
    """The cases of one model are just its own. `by_parameter` says that each prior names its parameters."""
    priors = list(priors) if isinstance(priors, list | tuple) else [] if priors is None else [priors]
    variants = _variants(models, priors, by_parameter)
    if len(variants) == 1:
        return build(*variants[0][:2])
    require_within("models side by side", len(variants))
    # A prior for a term goes to those formulas that have it.
    shared = {tag: SharedPriors(own) for model, own, tag in variants if own and _is_formula(model) and models[1:]}
    built = dict[str, list[Case]]()
    for model, own, tag in variants:
        cases = build(model, [shared[tag]] if tag in shared and _is_formula(model) else own)
        called = model if isinstance(model, str) else cases[0].description.name.partition(":")[0]
        stem = ", ".join(filter(None, [title, called * (len(models) > 1), tag]))
        name = next(name for i in count(1) if (name := stem + f" ({i})" * (i > 1)) not in built)
        built[name] = cases
    for each in shared.values():
        each.require_used()
    (leader, firsts), found = next(iter(built.items())), []
    for name, cases in built.items():
        if [case.group for case in cases] != [case.group for case in firsts]:
            raise InputError(f"models are compared on the same rows, but {leader!r} and {name!r} have different groups")
        for first, case in zip(firsts, cases, strict=True):
            if case.read_draws or case.draws:
                raise InputError("draws are of one posterior, so they cannot go with several models or priors")
            is_part = case.description.stage_of or case.description.contrast
            own_name = f"{name}: {case.name if is_part else case.group}" if is_part or case.group is not None else name
            stage_of = case.description.stage_of and (name if case.group is None else f"{name}: {case.group}")
            case = case.described(name=own_name, stage_of=stage_of)
            if case.description.ranked_with:
                case = case.described(ranked_with=digest_of({}, [name, case.description.ranked_with])[:12])
            if not is_part and case.score and not case.description.is_prior_alone:
                _require_same_rows(first, case, (leader, name))
                key = digest_of({}, [list(built), first.identity, case.group])[:12]
                case = replace(case, additions={**case.additions, "scores": case.score}).described(
                    compared_with=key, rival=name
                )
            found.append(case)
    return found
