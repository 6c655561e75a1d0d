"""The names that brms gives to a formula's parameters, which go by Bambi's names here.

brms has b_x for x, b_armB for arm[B], sd_g__x for x|g_sigma, r_g[a,x] for x|g[a] and cor_g__Intercept__x for
corr(1,x|g). Its b_Intercept is our Intercept, while its own Intercept is that at the predictors' means.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.spellings import as_in_r, in_short, stem_of
from conjcheck.validation.results.wording import listed

_INTERCEPT = "Intercept"
_SIGNS_OF_BRMS = ("b_Intercept", "lprior", "lp__")
# Of the negative binomial, gamma and Weibull families; the beta and beta-binomial; and the inverse Gaussian.
_FAMILY_PARAMETERS = {"alpha": "shape", "kappa": "phi", "lam": "shape"}
_SPELLED_OUT = {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ"}
_RENAMING = str.maketrans(dict.fromkeys(" ()[],\"'?", "") | _SPELLED_OUT)
_CORRELATION = re.compile(r"corr\((?P<first>.+?),(?P<second>.+)\|(?P<factor>.+)\)")
_VARYING = re.compile(r"(?P<term>.+)\|(?P<factor>.+?)(?P<spread>_sigma)?")


def _in_r(predictor: str) -> list[str]:
    """The ways in which R's formulas write one predictor."""
    if categorical := re.fullmatch(r"C\((.+)\)", predictor):
        column = categorical[1]
        return [column, f"factor({column})", f"as.factor({column})"]
    return [predictor.replace("np.", "").replace("**", "^")]


def _coefficients(term: str, label: str = "") -> Iterator[str]:
    """A level follows its factor's name. R may put the parts of an interaction in any order."""
    if term == "1":
        yield _INTERCEPT
        return
    predictors = term.split(":")
    levels = label.split(", ", len(predictors) - 1) if label else []
    for factors in combinations(range(len(predictors)), len(levels)):
        level_of = dict(zip(factors, levels, strict=True))
        for spelled in product(*map(_in_r, predictors)):
            parts = [(name + level_of.get(i, "")).translate(_RENAMING) for i, name in enumerate(spelled)]
            yield from map(":".join, permutations(parts))


def _effects(label: str) -> Iterator[str]:
    """Of a varying effect such as 1, x or arm[B]."""
    term, _, level = label.removesuffix("]").partition("[")
    return _coefficients(term, level)


def _spellings(variable: Variable, index: tuple[int, ...]) -> Iterator[str]:
    labels = variable.labels_at(index)
    if correlation := _CORRELATION.fullmatch(variable.name):
        for pair in product(_effects(correlation["first"]), _effects(correlation["second"])):
            yield from (f"cor_{correlation['factor']}__{one}__{other}" for one, other in permutations(pair))
    elif (varying := _VARYING.fullmatch(variable.name)) and varying["spread"]:
        yield from (f"sd_{varying['factor']}__{effect}" for effect in _coefficients(varying["term"], *labels[:1]))
    elif varying and labels:
        group = re.sub(r"\s", ".", labels[0])
        group = group.replace(":", "_") if ":" in varying["factor"] else group
        yield from (f"r_{varying['factor']}[{group},{each}]" for each in _coefficients(varying["term"], *labels[1:2]))
    elif variable.name == "threshold" and len(index) == 1:
        yield f"b_{_INTERCEPT}[{index[0] + 1}]"
    elif len(labels) <= 1:
        yield from (f"b_{coefficient}" for coefficient in _coefficients(variable.name, *labels))


def _columns(variable: Variable, available: Mapping[str, Any]) -> dict[str, str]:
    """By entry, for those that the draws have."""
    columns = {}
    for entry, index in variable.entries.items():
        forms = (form for name in _spellings(variable, index) for form in (name, as_in_r(name)))
        if column := next((form for form in forms if form in available), None):
            columns[entry] = column
    return columns


def _require_same_coding(variable: Variable, lacking: Sequence[str], spare: Sequence[str]) -> None:
    """With another baseline level, the intercept and the other levels' coefficients mean something else too."""
    starts = tuple(f"b_{name.translate(_RENAMING)}" for name in _in_r(variable.name.partition(":")[0]))
    if others := [column for column in spare if column.startswith(starts)]:
        raise InputError(
            f"the draws have {listed(others, 4)}, where the model has {listed(lacking, 4)}. Fit both with the same "
            "baseline level, which versus sets here; or, if only the names differ, map each with names= or --var"
        )


def _require_known_intercept(available: Mapping[str, Any]) -> None:
    if not np.array_equal(available[_INTERCEPT], available[f"b_{_INTERCEPT}"]):
        raise InputError(
            "the draws have b_Intercept, which brms takes where the predictors are zero, and Intercept, which it takes "
            "at their means. Say which the model's is with names= or --var: a formula needs Intercept=b_Intercept"
        )


def names_in_brms(variables: Sequence[Variable], available: Mapping[str, Any], stated: Names) -> dict[str, str]:
    """From our entries to the columns of brms, but for those whose names the user has `stated`."""
    stems = {stem_of(str(column)) for column in available}
    ours = {variable.name for variable in variables}
    # A model with names such as b_Intercept is already written as brms writes it.
    if stems.isdisjoint(_SIGNS_OF_BRMS) or any(name.startswith("b_") for name in ours & stems):
        return {}
    columns = {variable.name: _columns(variable, available) for variable in variables}
    if not any(columns.values()):
        return {}
    used = {column for own in columns.values() for column in own.values()}
    used |= {column for column in stated.values() if isinstance(column, str)}
    spare = [str(column) for column in available if column not in used]
    names = dict[str, str]()
    for variable in variables:
        name = variable.name
        if name in stated or (name in stems and name != _INTERCEPT):
            continue
        if name == _INTERCEPT and columns[name] and name in available and sum(map(bool, columns.values())) == 1:
            _require_known_intercept(available)
        if lacking := [entry for entry in variable.entries if entry not in columns[name] and entry not in stated]:
            _require_same_coding(variable, lacking, spare if variable.labels else [])
        names |= {entry: column for entry, column in columns[name].items() if entry not in stated}
        if not columns[name] and _FAMILY_PARAMETERS.get(name) in spare:
            names[name] = _FAMILY_PARAMETERS[name]
    return names


def on_names(names: Mapping[str, str]) -> list[str]:
    if not names:
        return []
    return [f"The draws were read by the names that brms gives: {listed(in_short(names.values()), 8)}."]
