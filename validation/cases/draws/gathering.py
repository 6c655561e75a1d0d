"""Finds each of the model's variables among the arrays of a fit, and returns it shaped (chain, draw, ...).

A variable may be there whole, as a column for each entry, or on another scale, such as an sd in place of a variance.
It may also have another name, which the user then states. "Ours" is a name in the model, and "theirs" one in the draws.
"""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.phrases import listed
from conjcheck.analytic.core.variables import Support, Variable, label_text
from conjcheck.validation.cases.draws import spellings
from conjcheck.validation.cases.draws.arrays import arrays_by_name, as_array, with_shape
from conjcheck.validation.cases.draws.dimensions import notes_on_labels_in_order, split_into_entries
from conjcheck.validation.cases.draws.entries import entry_columns, has_other_labels
from conjcheck.validation.cases.draws.labels import Relabelling, match_axis
from conjcheck.validation.cases.draws.spellings import first_present
from conjcheck.validation.limits import require_within

# From our name for a parameter to theirs, or to a function of all their draws; or from our label to theirs.
type Names = Mapping[str, str | Callable[[Mapping[str, Any]], Any]]

# For each way to state a spread: the other ways, and the power that turns each of those into it.
SPREAD_POWERS = {
    "variance": {"sigma": 2, "sd": 2, "precision": -1},
    "precision": {"sigma": -2, "sd": -2, "variance": -1},
}


def gather(
    variables: Sequence[Variable], draws: Any, names: Names | None = None, absent: Collection[str] = ()
) -> dict[str, Array]:
    """Returns the draws of every variable but the `absent` ones, each shaped (chain, draw, *variable.shape)."""
    available = arrays_by_name(draws)
    names, relabelling = _split_names_from_labels(variables, names or {})
    model_names = {variable.name for variable in variables}
    gathered = {}
    for variable in variables:
        if variable.name not in absent:
            gathered[variable.name] = _find_variable(variable, available, names, relabelling, model_names)

    if len({values.shape[:2] for values in gathered.values()}) > 1:
        shapes = ", ".join(f"{name} {values.shape[:2]}" for name, values in gathered.items())
        raise InputError(f"the variables differ in their numbers of chains or draws: {shapes}")
    require_within("sampled values", sum(values.size for values in gathered.values()))
    return gathered


def has_variable(variable: Variable, available: Mapping[str, Any], names: Names, model_names: Collection[str]) -> bool:
    """Whether the draws have the variable: whole, on another scale, from its first entry on, or by other labels."""
    other_scales = _other_scales(variable.name, model_names)
    if any(ours in names for ours in (variable.name, *variable.entries, *other_scales)):
        return True
    if variable.name in names.values():  # the user has said that theirs of this name is another of ours
        return False
    first_index = next(iter(variable.entries.values()))
    candidates = [*spellings.of_entry(variable, ()), *spellings.of_entry(variable, first_index), *other_scales]
    if first_present(candidates, available):
        return True
    return bool(variable.labels) and has_other_labels(variable, available)


def missing_variable(name: str, available: Mapping[str, Any]) -> InputError:
    """Returns the error for a variable that the draws lack.

    It suggests none of their names, since a name that is nearly ours is often that of another quantity.
    """
    theirs = listed(spellings.abridged(map(str, available)), 40) or "none"
    message = f"the draws have no variable {name!r}; they have {theirs}. Map its name with names= or --var"
    if name in SPREAD_POWERS:
        # sd is only another word for sigma.
        keywords = [f"{other}=" for other in SPREAD_POWERS[name] if other != "sd"]
        message += f"; or, for a spread on another scale, with {' or '.join(keywords)}"
    return InputError(message)


def notes_on_entries(variables: Sequence[Variable], available: Mapping[str, Any], names: Names) -> list[str]:
    """Returns notes on entries that the draws call by other names than a result does."""
    names, relabelling = _split_names_from_labels(variables, names)
    label_notes = []
    numbering_notes = []
    for variable in variables:
        theirs = names.get(variable.name, variable.name)
        if not variable.labels or not isinstance(theirs, str) or _has_mapped_entries(variable, names):
            continue
        if theirs in available:
            label_notes += notes_on_labels_in_order(available[theirs], variable, relabelling)
        else:
            numbering_notes += _note_on_numbering(variable, theirs, available)
    # One example of the numbering serves for all variables.
    return [*dict.fromkeys(label_notes), *numbering_notes[:1]]


def _note_on_numbering(variable: Variable, stem: str, available: Mapping[str, Any]) -> list[str]:
    """Returns a note if the model counts this variable's entries from 0, and the draws' columns from 1."""
    first_entry, first_index = next(iter(variable.entries.items()))
    if set(variable.labels_at(first_index)) != {"0"}:
        return []
    column_from_0 = first_present(spellings.by_position(stem, first_index, base=0), available)
    column_from_1 = first_present(spellings.by_position(stem, first_index, base=1), available)
    if column_from_0 or not column_from_1:
        return []
    return [f"The draws count entries from 1 and this result from 0, so their {column_from_1} is {first_entry} here."]


def _split_names_from_labels(variables: Sequence[Variable], names: Names) -> tuple[Names, Relabelling]:
    """Returns what `names` says of parameters, and what it says of labels. Any other key is an error."""
    our_names = []
    other_scales: set[str] = set()
    our_labels: set[str] = set()
    for variable in variables:
        our_names += [variable.name, *variable.entries]
        our_labels.update(*variable.axes)
        if not variable.labels:
            other_scales.update(SPREAD_POWERS.get(variable.name, ()))
    parameters = {*our_names, *other_scales}

    parameter_names = {}
    relabelling = {}
    for ours, theirs in names.items():
        if ours in parameters:
            parameter_names[ours] = theirs
        elif label_text(ours) in our_labels and not callable(theirs):
            relabelling[label_text(ours)] = label_text(theirs)
        else:
            raise unknown("parameter", ours, our_names)
    return parameter_names, relabelling


def _has_mapped_entries(variable: Variable, names: Names) -> bool:
    return bool(variable.labels) and any(entry in names for entry in variable.entries)


def _other_scales(name: str, model_names: Collection[str]) -> dict[str, int]:
    """Returns the other names under which a spread may be given, each with the power that turns it into this one.

    A name that the model has means a variable of its own, and never this one on another scale.
    """
    return {other: power for other, power in SPREAD_POWERS.get(name, {}).items() if other not in model_names}


def _look_up(theirs: str | Callable[[Mapping[str, Any]], Any], available: Mapping[str, Any]) -> Any:
    """Returns the values under a name, or those that a function makes of all draws. None if the name is not there."""
    if callable(theirs):
        return theirs(available)
    name = first_present([theirs, spellings.as_in_r(theirs)], available)
    return available[name] if name else None


def _find_variable(
    variable: Variable,
    available: Mapping[str, Any],
    names: Names,
    relabelling: Relabelling,
    model_names: Collection[str],
) -> Array:
    """Returns one variable's draws, shaped (chain, draw, *variable.shape). What the user has mapped comes first."""
    theirs = names.get(variable.name, variable.name)
    powers = _other_scales(str(theirs), model_names)
    if mapped_scale := first_present(powers, names):
        values = _look_up(names[mapped_scale], available)
        if values is None:
            raise missing_variable(str(names[mapped_scale]), available)
        return _from_other_scale(variable, mapped_scale, values, powers[mapped_scale])

    if _has_mapped_entries(variable, names):
        their_entries = [names.get(entry, entry) for entry in variable.entries]
        return _from_entries(variable, str(theirs), _with_entries(available, their_entries), names, relabelling)

    values = _look_up(theirs, available)
    if values is not None:
        return _from_whole(variable, values, relabelling)
    if variable.labels:
        return _from_entries(variable, str(theirs), available, names, relabelling)
    if scale := first_present(powers, available):
        return _from_other_scale(variable, scale, available[scale], powers[scale])
    raise missing_variable(str(theirs), available)


def _from_whole(variable: Variable, values: Any, relabelling: Relabelling) -> Array:
    array = with_shape(variable.name, as_array(variable.name, values, variable, relabelling), variable.shape)
    if relabelling and not hasattr(values, "dims"):
        # A plain array's labels are its positions.
        for axis, length in enumerate(variable.shape):
            their_labels = [str(position) for position in range(length)]
            array = array.take(match_axis(variable, axis, their_labels, relabelling), axis=axis + 2)
    return array


def _from_other_scale(variable: Variable, name: str, values: Any, power: int) -> Array:
    array = with_shape(name, as_array(name, values), variable.shape)
    with np.errstate(divide="ignore"):
        # A negative sd is impossible, and must stay so when it is squared.
        return np.where(array < 0, -1, np.abs(array) ** power)


def _from_entries(
    variable: Variable, stem: str, available: Mapping[str, Any], names: Names, relabelling: Relabelling
) -> Array:
    """Assembles a variable from a column for each entry. `stem` is their name for it."""
    unmapped_entries = {entry: index for entry, index in variable.entries.items() if entry not in names}
    sources = {**entry_columns(variable, stem, unmapped_entries, available, relabelling), **names}
    values_by_index = {}
    for entry, index in variable.entries.items():
        theirs = sources[entry]
        values = None if theirs is None else _look_up(theirs, available)
        if values is None:
            raise missing_variable(theirs if isinstance(theirs, str) else entry, available)
        values_by_index[index] = with_shape(entry, as_array(entry, values), ())
    if len({values.shape for values in values_by_index.values()}) > 1:
        raise InputError(f"the entries of {variable.name} differ in their numbers of chains or draws")

    if variable.support is Support.DEFINITE:
        # A symmetric matrix has entries for only one triangle.
        values_by_index |= {index[::-1]: values for index, values in values_by_index.items()}
    stacked = np.stack([values_by_index[index] for index in np.ndindex(variable.shape)], axis=-1)
    return stacked.reshape(*stacked.shape[:2], *variable.shape)


def _with_entries(available: Mapping[str, Any], their_entries: Iterable[Any]) -> Mapping[str, Any]:
    """Adds entries such as theta[a] to the arrays, so that they can be mapped even where the draws hold theta whole."""
    stems = {entry.partition("[")[0] for entry in their_entries if isinstance(entry, str) and entry not in available}
    entries_of_stems = [split_into_entries(stem, available[stem]) for stem in sorted(stems) if stem in available]
    return ChainMap[str, Any](available, *entries_of_stems)  # type: ignore[arg-type]
