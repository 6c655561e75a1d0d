"""Several models or priors on one table: each is built as if alone, and then all must be of the same rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.validation.cases.case import Case
from conjcheck.validation.inputs.priors.by_parameter import SharedPriors, rival_priors, stated_text
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import AnalysisOptions
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.wording import LONGEST_LABEL

# From one model, and options that hold its own priors, to its cases.
type Build = Callable[[Any, AnalysisOptions], list[Case]]


class _Variant(NamedTuple):
    model: Any
    priors: Sequence[Any]
    # What tells it from the same model under other priors, such as "tau ~ HalfNormal(1)".
    tag: str = ""


def side_by_side(models: Sequence[Any], options: AnalysisOptions, build: Build, *, by_parameter: bool) -> list[Case]:
    """The cases of every model under each of its priors. `by_parameter` says that each prior names its parameters."""
    variants = _variants(models, options.priors.listed, by_parameter)
    if len(variants) == 1:
        return build(variants[0].model, _with_priors(options, variants[0].priors))
    require_within("models side by side", len(variants))
    return _as_rivals(_build_each(variants, len(models) > 1, options, build))


def _is_formula(model: object) -> bool:
    return isinstance(model, str) and "~" in model


def _with_priors(options: AnalysisOptions, priors: Sequence[Any]) -> AnalysisOptions:
    return replace(options, priors=replace(options.priors, prior=tuple(priors)))


def _variants(models: Sequence[Any], priors: Sequence[Any], by_parameter: bool) -> list[_Variant]:
    has_one_each = len(models) > 1 and len(priors) == len(models) and not all(map(_is_formula, models))
    if has_one_each:
        return [_Variant(model, [prior]) for model, prior in zip(models, priors, strict=True)]
    if not by_parameter:
        if len(models) > 1 and len(priors) > 1:
            raise InputError(f"{len(models)} models take one prior for all, or one each; not {len(priors)}")
        return [_Variant(model, priors) for model in models]
    prior_sets = rival_priors(priors)
    variants = []
    for model in models:
        for number, prior_set in enumerate(prior_sets, 1):
            variants.append(_Variant(model, prior_set, _tag(prior_set, prior_sets, number)))
    return variants


def _tag(prior_set: Sequence[Any], prior_sets: Sequence[Sequence[Any]], number: int) -> str:
    """The statements that the other sets lack or, if those are long, the set's number."""
    if len(prior_sets) == 1:
        return ""
    own = [statement for statement in prior_set if not all(statement in other for other in prior_sets)]
    text = ", ".join(map(stated_text, own))
    return text if len(text) <= LONGEST_LABEL else f"prior {number}"


def _build_each(
    variants: Sequence[_Variant], has_several_models: bool, options: AnalysisOptions, build: Build
) -> dict[str, list[Case]]:
    """Each variant's cases, by its name in the comparison."""
    # A prior for a term goes to those formulas that have the term.
    shared = {}
    for model, priors, tag in variants:
        if has_several_models and priors and _is_formula(model):
            shared[tag] = SharedPriors(priors)
    built: dict[str, list[Case]] = {}
    for model, priors, tag in variants:
        if tag in shared and _is_formula(model):
            priors = [shared[tag]]
        cases = build(model, _with_priors(options, priors))
        parts = [options.asking.name]
        if has_several_models:
            parts.append(model if isinstance(model, str) else cases[0].name.partition(":")[0])
        parts.append(tag)
        built[_unused_name(", ".join(part for part in parts if part), built)] = cases
    for shared_priors in shared.values():
        shared_priors.require_used()
    return built


def _unused_name(stem: str, taken: Collection[str]) -> str:
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem} ({number})"
    return name


def _as_rivals(built: dict[str, list[Case]]) -> list[Case]:
    """Every case under its rival's name. Those of one group are marked to be compared."""
    leader, leading_cases = next(iter(built.items()))
    rivals = []
    for name, cases in built.items():
        if [case.group for case in cases] != [case.group for case in leading_cases]:
            raise InputError(f"models are compared on the same rows, but {leader!r} and {name!r} have different groups")
        for first, case in zip(leading_cases, cases, strict=True):
            case = _renamed(case, name)
            if not _is_part(case) and not case.description.is_prior_alone:
                _require_same_rows(first, case, leader, name)
                comparison = digest_of({}, [list(built), first.identity, case.group])[:12]
                case = case.described(compared_with=comparison, rival=name)
            rivals.append(case)
    return rivals


def _is_part(case: Case) -> bool:
    """Whether it is a stage of a table or a contrast, neither of which has scores of its own."""
    return bool(case.description.stage_of or case.description.contrast)


def _renamed(case: Case, rival: str) -> Case:
    description = case.description
    whole_name = rival if case.group is None else f"{rival}: {case.group}"
    case = case.described(name=f"{rival}: {case.name}" if _is_part(case) else whole_name)
    if description.stage_of:
        case = case.described(stage_of=whole_name)
    if description.ranked_with:
        case = case.described(ranked_with=digest_of({}, [rival, description.ranked_with])[:12])
    return case


def _require_same_rows(first: Case, other: Case, first_name: str, other_name: str) -> None:
    ours = first.model.response()
    theirs = other.model.response()
    both = f"{first_name!r} and {other_name!r}"
    if len(ours.values) != len(theirs.values):
        difference = f"{first_name!r} has {len(ours.values):,} rows and {other_name!r} has {len(theirs.values):,}"
        raise _other_rows(difference, first, other)
    if ours.rows is not None and theirs.rows is not None and not np.array_equal(ours.rows, theirs.rows):
        raise _other_rows(f"{both} leave out different ones", first, other)
    if not np.array_equal(ours.values, theirs.values) or np.any(ours.counts != theirs.counts):
        raise InputError(f"models are compared on the same response, and those of {both} differ")
    if None not in (ours.is_discrete, theirs.is_discrete) and ours.is_discrete != theirs.is_discrete:
        raise InputError(f"{both} cannot be compared: one gives probabilities, and one a density")


def _other_rows(difference: str, first: Case, other: Case) -> InputError:
    message = f"models are compared on the same rows, but {difference}"
    if first.description.left_out or other.description.left_out:
        message += ". Remove the rows that have a missing value in any model's columns"
    return InputError(message)
