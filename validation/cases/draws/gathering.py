"""Anyone's draws, brought to one form: an array shaped (chain, draw, ...) for each of the model's variables."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.validation.cases.draws import spellings
from conjcheck.validation.cases.draws.dimensions import aligned, on_other_labels, require_unambiguous
from conjcheck.validation.cases.draws.tabular import by_chain
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.wording import listed

# From our name for a parameter to theirs, or to a function of all their draws.
type Names = Mapping[str, str | Callable[[Mapping[str, Any]], Any]]

# Other ways to state a spread, and the power that turns each into ours.
_POWERS = {
    "variance": {"sigma": 2, "sd": 2, "precision": -1},
    "precision": {"sigma": -2, "sd": -2, "variance": -1},
}


def variables_of(draws: Any, reserved: Collection[str] = ()) -> Mapping[str, Any]:
    """In a table, the `reserved` columns are never taken for a chain, a count or the like."""
    if isinstance(draws, pd.DataFrame):
        return by_chain(draws, reserved)
    if hasattr(draws, "dims") and not isinstance(draws, Mapping) and getattr(draws, "name", None):
        return {str(draws.name): draws}
    with suppress(KeyError, TypeError, IndexError):
        draws = draws["posterior"]
    draws = getattr(draws, "data_vars", draws)
    if not isinstance(draws, Mapping):
        raise InputError("draws must be a mapping from parameter to an array shaped (chain, draw, ...), or a DataTree")
    return draws


def as_array(name: str, values: Any, variable: Variable | None = None) -> Array:
    """Floats. Named dimensions are put in the variable's order, and their coordinates in the order of its labels."""
    values = aligned(name, values, variable)
    try:
        return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"the draws of {name} must be numbers, in chains of equal length") from None


def _shaped(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    if array.ndim == len(shape) + 1 and array.shape[1:] == shape:
        array = array[None]
    if array.ndim < 2 or array.size == 0 or [n for n in array.shape[2:] if n > 1] != [n for n in shape if n > 1]:
        expected = ", ".join(["chain", "draw", *map(str, shape)])
        raise InputError(f"the draws of {name} must be shaped ({expected}), not {array.shape}")
    return array.reshape(*array.shape[:2], *shape)


def _first(candidates: Iterable[str], available: Mapping[str, Any]) -> str | None:
    return next((name for name in candidates if name in available), None)


def _missing(name: str, available: Mapping[str, Any]) -> InputError:
    theirs = list(map(str, available))
    stem, stems = spellings.stem_of(name), set(map(spellings.stem_of, theirs))
    nearest = [] if stem in stems else get_close_matches(stem, sorted(stems), 1)
    how = f", as in {stem}={nearest[0]}" if nearest else ""
    if others := [f"{other}=" for other in _POWERS.get(name, ()) if other != "sd"]:
        how += f"; or, for a spread on another scale, with {' or '.join(others)}"
    has = listed(spellings.in_short(theirs), 40) or "none"
    return InputError(f"the draws have no variable {name!r}; they have {has}. Map its name with names= or --var{how}")


def _mapped(source: str | Callable[[Mapping[str, Any]], Any], available: Mapping[str, Any]) -> Any:
    if callable(source):
        return source(available)
    return available[name] if (name := _first([source, spellings.as_in_r(source)], available)) else None


def _entry_columns(
    variable: Variable, stem: str, wanted: Mapping[str, tuple[int, ...]], available: Mapping[str, Any]
) -> dict[str, str | None]:
    """By our name for an entry: all by their labels, or else all by their positions."""
    labelled = {ours: _first(spellings.by_label(variable, stem, index), available) for ours, index in wanted.items()}
    if all(labelled.values()):
        if len(set(labelled.values())) < len(labelled):
            raise InputError(f"R has made two of the names of {stem} alike: export them with check.names=FALSE")
        are_numbers = wanted and all(label.isdecimal() for axis in variable.axes for label in axis)
        for labels in variable.axes if are_numbers else ():
            require_unambiguous(stem, labels, sorted(labels, key=int))
        return labelled
    origin = (0,) * len(variable.shape)
    base = 0 if _first(spellings.by_position(stem, origin, 0), available) else 1
    for axis, length in enumerate(variable.shape):
        beyond = (*origin[:axis], length, *origin[axis + 1 :])
        if column := _first(spellings.by_position(stem, beyond, base), available):
            size = " by ".join(map(str, variable.shape))
            raise InputError(f"the draws have {column}, but {variable.name} has only {size} entries")
    forms = {ours: spellings.by_position(stem, index, base) for ours, index in wanted.items()}
    if not any(_first(each, available) for each in forms.values()):
        return labelled
    # One that is missing is then reported as they would number it.
    return {ours: _first(each, available) or each[0] for ours, each in forms.items()}


def _by_entry(variable: Variable, stem: str, available: Mapping[str, Any], names: Names) -> Array:
    unmapped = {ours: index for ours, index in variable.entries.items() if ours not in names}
    sources, entries = {**_entry_columns(variable, stem, unmapped, available), **names}, {}
    for ours, index in variable.entries.items():
        if (source := sources[ours]) is None or (values := _mapped(source, available)) is None:
            raise _missing(source if isinstance(source, str) else ours, available)
        entries[index] = _shaped(ours, as_array(ours, values), ())
    if len({values.shape for values in entries.values()}) > 1:
        raise InputError(f"the entries of {variable.name} differ in their numbers of chains or draws")
    if variable.support is Support.DEFINITE:
        entries |= {index[::-1]: values for index, values in entries.items()}
    stacked = np.stack([entries[index] for index in np.ndindex(variable.shape)], axis=-1)
    return stacked.reshape(*stacked.shape[:2], *variable.shape)


def _raised(name: str, theirs: Any, power: int, variable: Variable) -> Array:
    values = _shaped(name, as_array(name, theirs), variable.shape)
    with np.errstate(divide="ignore"):
        return np.where(values < 0, -1, np.abs(values) ** power)


def _find(variable: Variable, available: Mapping[str, Any], names: Names, taken: Collection[str]) -> Array:
    """The names that are `taken` mean variables of their own, and never this one on another scale."""
    source = names.get(variable.name, variable.name)
    powers = {other: power for other, power in _POWERS.get(str(source), {}).items() if other not in taken}
    if mapped := _first(powers, names):
        if (theirs := _mapped(names[mapped], available)) is None:
            raise _missing(str(names[mapped]), available)
        return _raised(mapped, theirs, powers[mapped], variable)
    by_entry = bool(variable.labels) and all(entry in names for entry in variable.entries)
    if not by_entry and (whole := _mapped(source, available)) is not None:
        return _shaped(variable.name, as_array(variable.name, whole, variable), variable.shape)
    if variable.labels:
        return _by_entry(variable, str(source), available, names)
    if other := _first(powers, available):
        return _raised(other, available[other], powers[other], variable)
    raise _missing(str(source), available)


def offered(variable: Variable, available: Mapping[str, Any], names: Names) -> bool:
    """Whether the draws have the variable, whole or from its first entry on."""
    first = next(iter(variable.entries.values()))
    candidates = [*spellings.every(variable, variable.name, ()), *spellings.every(variable, variable.name, first)]
    return any(ours in names for ours in (variable.name, *variable.entries)) or bool(_first(candidates, available))


def on_entries(variables: Sequence[Variable], available: Mapping[str, Any], names: Names) -> list[str]:
    """Notes on entries that the draws call by other names than a result does."""
    labelled, numbered = list[str](), list[str]()
    for variable in variables:
        if not variable.labels or not isinstance(source := names.get(variable.name, variable.name), str):
            continue
        ours, origin = next(iter(variable.entries.items()))
        if source in available:
            labelled += on_other_labels(available[source], variable)
        elif ours not in names and set(variable.labels_at(origin)) == {"0"}:
            from_0, from_1 = (_first(spellings.by_position(source, origin, base), available) for base in (0, 1))
            note = f"The draws count entries from 1 and this result from 0, so their {from_1} is {ours} here."
            numbered += [note] * bool(from_1 and not from_0)
    return [*dict.fromkeys(labelled), *numbered[:1]]


def gather(variables: Sequence[Variable], draws: Any, names: Names | None = None) -> dict[str, Array]:
    names, available = names or {}, variables_of(draws)
    ours = [name for variable in variables for name in (variable.name, *variable.entries)]
    spreads = [other for variable in variables if not variable.labels for other in _POWERS.get(variable.name, ())]
    for name in names.keys() - {*ours, *spreads}:
        raise unknown("parameter", name, ours)
    taken = {variable.name for variable in variables}
    found = {variable.name: _find(variable, available, names, taken) for variable in variables}
    if len({values.shape[:2] for values in found.values()}) > 1:
        shapes = ", ".join(f"{name} {values.shape[:2]}" for name, values in found.items())
        raise InputError(f"the variables differ in their numbers of chains or draws: {shapes}")
    require_within("sampled values", sum(values.size for values in found.values()))
    return found
