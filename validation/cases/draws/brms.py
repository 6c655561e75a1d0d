"""Matches the names that brms gives to a formula's parameters with ours, which are Bambi's.

    Ours            In brms
    x               b_x
    arm[B]          b_armB
    x|g_sigma       sd_g__x
    x|g[a]          r_g[a,x]
    corr(1,x|g)     cor_g__Intercept__x
    Intercept       b_Intercept

The column that brms calls Intercept is another quantity: the intercept at the predictors' means.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.spellings import abridged, as_in_r, first_present, stem_of

# Draws with none of these columns are not from brms.
_TYPICAL_COLUMNS = ("b_Intercept", "lprior", "lp__")
# From our name for a family's own parameter to that in brms.
_FAMILY_PARAMETERS = {
    "alpha": "shape",  # negative binomial, gamma and Weibull
    "kappa": "phi",  # beta and beta-binomial
    "lam": "shape",  # inverse Gaussian
}
# In a coefficient's name, brms drops punctuation and spells out operators.
_DROPPED_CHARACTERS = dict.fromkeys(" ()[],\"'?", "")
_SPELLED_OPERATORS = {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ"}
_BRMS_RENAMING = str.maketrans(_DROPPED_CHARACTERS | _SPELLED_OPERATORS)

# Our names for a correlation of two varying effects, and for a varying effect or its sd.
_CORRELATION = re.compile(r"corr\((?P<first>.+?),(?P<second>.+)\|(?P<factor>.+)\)")
_VARYING_EFFECT = re.compile(r"(?P<term>.+)\|(?P<factor>.+?)(?P<sd>_sigma)?")


def names_in_brms(variables: Sequence[Variable], available: Mapping[str, Any], stated: Names) -> dict[str, str]:
    """Maps our entries to the columns of brms, except those whose names the user has `stated`.

    The result is empty if the `available` columns are not from brms.
    """
    stems = {stem_of(str(column)) for column in available}
    our_names = {variable.name for variable in variables}
    # A model with names such as b_Intercept is already written as brms writes it.
    if stems.isdisjoint(_TYPICAL_COLUMNS) or any(name.startswith("b_") for name in our_names & stems):
        return {}
    columns_by_variable = {variable.name: _columns_of_entries(variable, available) for variable in variables}
    matched_variables = [name for name, columns in columns_by_variable.items() if columns]
    if not matched_variables:
        return {}

    used_columns = {column for column in stated.values() if isinstance(column, str)}
    for columns in columns_by_variable.values():
        used_columns.update(columns.values())
    spare_columns = [str(column) for column in available if column not in used_columns]

    names: dict[str, str] = {}
    for variable in variables:
        name = variable.name
        has_our_name = name in stems and name != "Intercept"
        if name in stated or has_our_name:
            continue
        # With no other coefficient to go by, the model's Intercept may be either of the two.
        if name == "Intercept" and matched_variables == [name] and name in available:
            _require_equal_intercepts(available)

        columns = columns_by_variable[name]
        unstated_entries = [entry for entry in variable.entries if entry not in stated]
        lacking_entries = [entry for entry in unstated_entries if entry not in columns]
        if lacking_entries and variable.labels:
            _require_same_baseline(variable, lacking_entries, spare_columns)
        names |= {entry: columns[entry] for entry in unstated_entries if entry in columns}
        if not columns and _FAMILY_PARAMETERS.get(name) in spare_columns:
            names[name] = _FAMILY_PARAMETERS[name]
    return names


def note_on_names(names: Mapping[str, str]) -> list[str]:
    """Returns a note that lists the columns that `names_in_brms` matched, if there are any."""
    if not names:
        return []
    return [f"The draws were read by the names that brms gives: {listed(abridged(names.values()), 8)}."]


def _columns_of_entries(variable: Variable, available: Mapping[str, Any]) -> dict[str, str]:
    """Returns the column of each entry that the draws have."""
    columns = {}
    for entry, index in variable.entries.items():
        for name in _possible_names(variable, index):
            if column := first_present([name, as_in_r(name)], available):
                columns[entry] = column
                break
    return columns


def _possible_names(variable: Variable, index: tuple[int, ...]) -> Iterator[str]:
    """Yields each name that brms might give to one entry of a variable."""
    labels = variable.labels_at(index)
    correlation = _CORRELATION.fullmatch(variable.name)
    varying = _VARYING_EFFECT.fullmatch(variable.name)
    if correlation:
        factor = correlation["factor"]
        for first, second in product(_effect_names(correlation["first"]), _effect_names(correlation["second"])):
            yield f"cor_{factor}__{first}__{second}"
            yield f"cor_{factor}__{second}__{first}"
    elif varying and varying["sd"]:
        level = labels[0] if labels else ""
        for coefficient in _coefficient_names(varying["term"], level):
            yield f"sd_{varying['factor']}__{coefficient}"
    elif varying and labels:
        group = re.sub(r"\s", ".", labels[0])
        if ":" in varying["factor"]:
            group = group.replace(":", "_")
        level = labels[1] if len(labels) > 1 else ""
        for coefficient in _coefficient_names(varying["term"], level):
            yield f"r_{varying['factor']}[{group},{coefficient}]"
    elif variable.name == "threshold" and len(index) == 1:
        # The thresholds of an ordinal model are its intercepts.
        yield f"b_Intercept[{index[0] + 1}]"
    elif len(labels) <= 1:
        level = labels[0] if labels else ""
        for coefficient in _coefficient_names(variable.name, level):
            yield f"b_{coefficient}"


def _effect_names(effect: str) -> Iterator[str]:
    """Yields the names of a varying effect that we write as 1, x or arm[B]."""
    term, _, level = effect.removesuffix("]").partition("[")
    return _coefficient_names(term, level)


def _coefficient_names(term: str, label: str) -> Iterator[str]:
    """Yields the names of a term's coefficient, such as armB:x for the term arm:x and the label B.

    The label has a level for each predictor that is a factor, but does not say which those are. A level follows its
    factor's name, and R may put the parts of an interaction in any order.
    """
    if term == "1":
        yield "Intercept"
        return
    predictors = term.split(":")
    levels = label.split(", ", len(predictors) - 1) if label else []
    for factor_positions in combinations(range(len(predictors)), len(levels)):
        level_by_position = dict(zip(factor_positions, levels, strict=True))
        for predictors_in_r in product(*map(_spellings_in_r, predictors)):
            parts = [name + level_by_position.get(position, "") for position, name in enumerate(predictors_in_r)]
            for ordered_parts in permutations(parts):
                yield ":".join(ordered_parts).translate(_BRMS_RENAMING)


def _spellings_in_r(predictor: str) -> list[str]:
    """Returns the ways in which R's formulas write one predictor."""
    if categorical := re.fullmatch(r"C\((.+)\)", predictor):
        column = categorical[1]
        return [column, f"factor({column})", f"as.factor({column})"]
    return [predictor.replace("np.", "").replace("**", "^")]


def _require_same_baseline(variable: Variable, lacking_entries: Sequence[str], spare_columns: Sequence[str]) -> None:
    """Raises if the draws have other levels of a factor in place of those that they lack.

    With another baseline level, the intercept and the other levels' coefficients mean something else too.
    """
    first_predictor, _, _ = variable.name.partition(":")
    prefixes = tuple(f"b_{name.translate(_BRMS_RENAMING)}" for name in _spellings_in_r(first_predictor))
    other_levels = [column for column in spare_columns if column.startswith(prefixes)]
    if other_levels:
        raise InputError(
            f"the draws have {listed(other_levels, 4)}, where the model has {listed(lacking_entries, 4)}. "
            "Fit both with the same baseline level, which versus sets here; or, if only the names differ, "
            "map each with names= or --var"
        )


def _require_equal_intercepts(available: Mapping[str, Any]) -> None:
    if not np.array_equal(available["Intercept"], available["b_Intercept"]):
        raise InputError(
            "the draws have b_Intercept, which brms takes where the predictors are zero, and Intercept, which it takes "
            "at their means. Say which the model's is with names= or --var: a formula needs Intercept=b_Intercept"
        )
