"""Two fits that come without a model. The first says which variables there are, and the second is read to match."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import UNNAMED_AXIS, Support, Variable, flatten, label_text
from conjcheck.validation.cases.draws.arrays import arrays_by_name, as_array
from conjcheck.validation.cases.draws.dimensions import aligned
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.fit_objects import is_fit_object, open_fit
from conjcheck.validation.cases.draws.gathering import Names
from conjcheck.validation.cases.draws.labels import counts_up
from conjcheck.validation.cases.draws.outside import DIVERGENCE_NAMES
from conjcheck.validation.cases.draws.spellings import stem_of
from conjcheck.validation.cases.draws.weighting import R_LOG_WEIGHT
from conjcheck.validation.inputs.draw_files.reading import arrays_in_file
from conjcheck.validation.inputs.given_draws import files_of, read_given
from conjcheck.validation.options import Drawing
from conjcheck.validation.results.wording import MOST_NAMED

# These differ between right fits, since they depend on each library's constants and transforms.
_NO_PARAMETER = {"lp", "lprior", R_LOG_WEIGHT, *DIVERGENCE_NAMES}
# As ArviZ and PyMC name a dimension that was given no name.
_NUMBERED_DIMENSION = re.compile(r".*_dim_\d+")


class TwoFits(NamedTuple):
    # The values of both are by entry, under the first's names.
    fits: list[Drawn]
    # For each, the sizes of the variables that the other lacks.
    unshared: list[dict[str, int]]


def is_fit(candidate: Any) -> bool:
    """Whether it holds draws, as opposed to a posterior that is known."""
    if is_fit_object(candidate) or isinstance(candidate, pd.DataFrame | list | tuple | str | Path):
        return True
    if hasattr(candidate, "data_vars") or hasattr(candidate, "dims"):
        return True
    if not isinstance(candidate, Mapping) or not candidate:
        return False
    return all(hasattr(each, "__array__") or isinstance(each, list | Mapping) for each in candidate.values())


def read_two_fits(first: Any, second: Any, names: Names, drawing: Drawing) -> TwoFits:
    """`drawing` is said of both."""
    if drawing.log_evidence:
        raise InputError("log_evidence is held to a known posterior, and two fits have none")
    weights = {name for name in drawing.weighting.values() if isinstance(name, str)}
    try:
        variables = _variables(_arrays(first), _NO_PARAMETER | weights)
        ours = read_given(first, variables, {}, drawing)
    except InputError as error:
        raise InputError(f"the first fit: {error}") from None
    try:
        theirs = read_given(second, variables, names, drawing, optional={variable.name for variable in variables})
    except InputError as error:
        raise InputError(f"the second fit: {error}") from None

    shared = [variable for variable in variables if variable.name in theirs.values]
    fits = []
    for fit in (ours, theirs):
        notes = [note for note in fit.notes if not note.startswith("Not judged")]
        fits.append(replace(fit, values=flatten(shared, fit.values), notes=notes))
    only_ours = {variable.name: len(variable.entries) for variable in variables if variable not in shared}
    only_theirs = {}
    if theirs.unmatched:
        their_variables = _variables(_arrays(second), _NO_PARAMETER | weights)
        only_theirs = {each.name: len(each.entries) for each in their_variables if each.name in theirs.unmatched}
    return TwoFits(fits, [only_ours, only_theirs])


def _arrays(fit: Any) -> Mapping[str, Any]:
    paths = files_of(fit)
    return arrays_in_file(paths) if paths else arrays_by_name(open_fit(fit).draws)


def _is_parameter(name: str, passed_over: set[str]) -> bool:
    return name not in passed_over and not name.endswith("__")


def _variables(arrays: Mapping[str, Any], passed_over: set[str]) -> list[Variable]:
    """Arrays are whole variables, and columns such as theta[1] or theta.1 are the entries of one."""
    names = [str(name) for name in arrays if _is_parameter(stem_of(str(name)), passed_over)]
    names = [name for name in names if not _is_text(arrays[name])]
    if not names:
        raise InputError(f"it has no parameter, but only {listed(list(map(str, arrays)), MOST_NAMED) or 'nothing'}")
    # If one array has no axis of chains, none has.
    leading_axes = min(2, *(_axis_count(name, arrays[name]) for name in names))
    columns_by_stem: dict[str, list[str]] = {}
    for name in names:
        columns_by_stem.setdefault(stem_of(name), []).append(name)
    variables = []
    for stem, columns in columns_by_stem.items():
        vector = _from_columns(stem, columns) if stem not in columns else None
        if vector and all(_axis_count(name, arrays[name]) == leading_axes for name in columns):
            variables.append(vector)
        else:
            variables += [_from_array(name, arrays[name], leading_axes) for name in columns]
    return variables


def _is_text(values: Any) -> bool:
    """A column of remarks or labels has no number at all. One with a few bad cells is reported by row, later."""
    if getattr(values, "dtype", None) is None or values.dtype.kind not in "OU":
        return False
    return bool(pd.isna(pd.to_numeric(np.ravel(values), errors="coerce")).all())


def _axis_count(name: str, values: Any) -> int:
    if isinstance(values, np.ndarray):
        return values.ndim
    return as_array(name, values).ndim


def _variable(name: str, axes: list[tuple[str, ...]], dims: list[str]) -> Variable:
    return Variable(name, Support.BY_ENTRY, axes[0] if axes else (), tuple(axes[1:]), tuple(dims))


def _from_array(name: str, values: Any, leading_axes: int) -> Variable:
    values = aligned(values, None, {})
    if "draw" not in getattr(values, "dims", ()):
        shape = np.shape(values)[leading_axes:]
        return _variable(name, [tuple(map(str, range(length))) for length in shape], [UNNAMED_AXIS] * len(shape))
    dimensions = values.dims[2:]
    axes = [tuple(map(label_text, values[dimension].values)) for dimension in dimensions]
    return _variable(name, axes, [UNNAMED_AXIS if _NUMBERED_DIMENSION.fullmatch(each) else each for each in dimensions])


def _from_columns(stem: str, columns: list[str]) -> Variable | None:
    """None unless they fill a whole array."""
    indices = [tuple(re.split(r",\s*|\.+(?=\d)", column[len(stem) :].strip("[]."))) for column in columns]
    if len({len(index) for index in indices}) > 1:
        return None
    axes = [tuple(dict.fromkeys(labels)) for labels in zip(*indices, strict=True)]
    axes = [tuple(sorted(axis, key=int)) if all(label.isdecimal() for label in axis) else axis for axis in axes]
    if len(indices) != np.prod([len(axis) for axis in axes]) or set(indices) != set(product(*axes)):
        return None
    return _variable(stem, axes, [UNNAMED_AXIS if counts_up(axis) else f"{stem} {k}" for k, axis in enumerate(axes)])
