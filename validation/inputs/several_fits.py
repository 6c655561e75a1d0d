"""Tells one fit from several, which are then judged side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.fit_objects import is_fit_object
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.inputs.given_draws import read_fit
from conjcheck.validation.isolation import isolated
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Drawing


def read_fits(case: Case, draws: Any, names: Names, drawing: Drawing) -> dict[str | None, Drawn]:
    """By name. A fit that stands alone has the name None. All are read before anything is solved."""
    named = _by_name(case, draws)
    if named is None:
        return {None: read_fit(case, draws, names, drawing)}
    require_within("fits side by side", len(named))
    fits: dict[str | None, Drawn] = {}
    for name, fit in named.items():
        try:
            fits[name] = read_fit(case, fit, names, drawing)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return fits


def _by_name(case: Case, draws: Any) -> dict[str, Any] | None:
    """Several fits come as a list, or by name. None for one fit, which may itself be a list of chains or a dict."""
    if isinstance(draws, dict) and draws and "posterior" not in draws:
        is_several = all(_may_be_fit(fit) for fit in draws.values())
        return {str(name): fit for name, fit in draws.items()} if is_several else None
    if not isinstance(draws, list | tuple) or not draws:
        return None
    if not all(_may_be_fit(fit) for fit in draws):
        return None
    if all(isinstance(fit, dict) for fit in draws) and _is_chain(draws[0], _variables(case)):
        return None
    return {f"fit {number}": fit for number, fit in enumerate(draws, 1)}


def _may_be_fit(value: Any) -> bool:
    return isinstance(value, Mapping | pd.DataFrame) or is_fit_object(value)


def _variables(case: Case) -> Sequence[Variable]:
    if case.model.front_end is None:
        return case.model.variables
    with isolated():  # naming the variables reads the model
        return case.model.front_end.variables


def _is_chain(arrays: Mapping[str, Any], variables: Sequence[Variable]) -> bool:
    """Whether the arrays are shaped (draw, ...), and not (chain, draw, ...)."""
    if "posterior" in arrays:
        return False
    shapes = {variable.name: variable.shape for variable in variables}
    has_axis_of_chains = False
    for name, values in arrays.items():
        try:
            shape = np.shape(values)
        except ValueError:  # it is ragged, and reading it will say so
            return True
        if len(shape) < 2 or shape[1:] == shapes.get(name):
            return True
        if name in shapes and shape[1] > 1:
            has_axis_of_chains = True
    return not has_axis_of_chains
