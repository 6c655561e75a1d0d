"""Anyone's draws, brought to one form: an array shaped (chain, draw, ...) for each of the model's variables."""

from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, Variable, label_text
from conjcheck.validation.cases.draws import spellings
from conjcheck.validation.cases.draws.dimensions import aligned, by_entry, on_labels_in_order
from conjcheck.validation.cases.draws.labels import Relabelling, counts_up, mismatch, places, require_unambiguous
from conjcheck.validation.cases.draws.tabular import by_chain
from conjcheck.validation.limits import require_within
from conjcheck.validation.results.wording import listed

# From our name for a parameter to theirs, or to a function of all their draws; or from our label to theirs.
type Names = Mapping[str, str | Callable[[Mapping[str, Any]], Any]]

# Other ways to state a spread, and the power that turns each into ours.
_POWERS = {
    "variance": {"sigma": 2, "sd": 2, "precision": -1},
    "precision": {"sigma": -2, "sd": -2, "variance": -1},
}


def _stacked_chains(chains: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """As posteriordb stores draws: a list of chains, each by entry."""
    for number, chain in enumerate(chains, 1):
        if differing := chain.keys() ^ chains[0].keys():
            raise InputError(f"only one of chains 1 and {number} has {min(map(str, differing))}")
    return {name: as_array(name, [chain[name] for chain in chains]) for name in chains[0]}


def variables_of(draws: Any, reserved: Collection[str] = ()) -> Mapping[str, Any]:
    """In a table, the `reserved` columns are never taken for a chain or the like."""
    if isinstance(draws, pd.DataFrame):
        return by_chain(draws, reserved)
    if isinstance(draws, list | tuple) and draws and all(isinstance(chain, dict) for chain in draws):
        return _stacked_chains(draws)
    if hasattr(draws, "dims") and not isinstance(draws, Mapping) and getattr(draws, "name", None):
        return {str(draws.name): draws}
    with suppress(KeyError, TypeError, IndexError):
        draws = draws["posterior"]
    draws = getattr(draws, "data_vars", draws)
    if not isinstance(draws, Mapping):
        raise InputError("draws must be a mapping from parameter to an array shaped (chain, draw, ...), or a DataTree")
    return draws


def as_array(name: str, values: Any, variable: Variable | None = None, relabelling: Relabelling | None = None) -> Array:
    """Floats. Named dimensions are put in the variable's order, and their coordinates in the order of its labels."""
    values = aligned(values, variable, relabelling or {})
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


def missing(name: str, available: Mapping[str, Any]) -> InputError:
    """It suggests none of their names, since a name that is nearly ours is often that of another quantity."""
    how = ""
    if others := [f"{other}=" for other in _POWERS.get(name, ()) if other != "sd"]:
        how = f"; or, for a spread on another scale, with {' or '.join(others)}"
    has = listed(spellings.in_short(map(str, available)), 40) or "none"
    return InputError(f"the draws have no variable {name!r}; they have {has}. Map its name with names= or --var{how}")


def _mapped(source: str | Callable[[Mapping[str, Any]], Any], available: Mapping[str, Any]) -> Any:
    if callable(source):
        return source(available)
    return available[name] if (name := _first([source, spellings.as_in_r(source)], available)) else None


def _labelled_columns(variable: Variable, stem: str, available: Mapping[str, Any]) -> dict[tuple[str, ...], str]:
    """The columns that hold entries of `stem`, by their labels."""
    labelled = ((spellings.labels_in(str(column), stem, len(variable.shape)), column) for column in available)
    return {tuple(labels): column for labels, column in labelled if labels}


def _matched_columns(
    variable: Variable, columns: Mapping[tuple[str, ...], str], relabelling: Relabelling
) -> dict[str, str | None]:
    """By our name for an entry, with each axis matched by itself."""
    axes = []
    for axis, ours in enumerate(variable.axes):
        theirs = list(dict.fromkeys(labels[axis] for labels in columns))
        if all(label.isdecimal() for label in theirs):
            theirs.sort(key=int)
        # Columns may stand in any order, so their labels never give one.
        if counts_up(ours) and not counts_up(theirs) and relabelling.keys().isdisjoint(ours):
            raise mismatch(variable.name, ours, theirs)
        axes.append([theirs[place] for place in places(variable, axis, theirs, relabelling)])
    return {
        entry: columns.get(tuple(axis[i] for axis, i in zip(axes, index, strict=True)))
        for entry, index in variable.entries.items()
    }


def _has_words(columns: Iterable[tuple[str, ...]]) -> bool:
    return not all(label.isdecimal() for labels in columns for label in labels)


def _entry_columns(
    variable: Variable,
    stem: str,
    wanted: Mapping[str, tuple[int, ...]],
    available: Mapping[str, Any],
    relabelling: Relabelling,
) -> dict[str, str | None]:
    """By our name for an entry: by their labels, or else by their positions."""
    columns = _labelled_columns(variable, stem, available) if wanted else {}
    if columns and any(label in relabelling for axis in variable.axes for label in axis):
        return _matched_columns(variable, columns, relabelling)
    labelled = {ours: _first(spellings.by_label(variable, stem, index), available) for ours, index in wanted.items()}
    if all(labelled.values()):
        if len(set(labelled.values())) < len(labelled):
            raise InputError(f"R has made two of the names of {stem} alike: export them with check.names=FALSE")
        are_numbers = wanted and all(label.isdecimal() for axis in variable.axes for label in axis)
        for labels in variable.axes if are_numbers else ():
            require_unambiguous(stem, labels, sorted(labels, key=int))
        return labelled
    if _has_words(columns):
        return _matched_columns(variable, columns, relabelling)
    origin = (0,) * len(variable.shape)
    base = 0 if _first(spellings.by_position(stem, origin, 0), available) else 1
    for axis, length in enumerate(variable.shape):
        beyond = (*origin[:axis], length, *origin[axis + 1 :])
        if column := _first(spellings.by_position(stem, beyond, base), available):
            size = " by ".join(map(str, variable.shape))
            raise InputError(f"the draws have {column}, but {variable.name} has only {size} entries")
    forms = {ours: spellings.by_position(stem, index, base) for ours, index in wanted.items()}
    if not any(_first(each, available) for each in forms.values()):
        return _matched_columns(variable, columns, relabelling) if columns else labelled
    # One that is missing is then reported as they would number it.
    return {ours: _first(each, available) or each[0] for ours, each in forms.items()}


def _by_entry(
    variable: Variable, stem: str, available: Mapping[str, Any], names: Names, relabelling: Relabelling
) -> Array:
    unmapped = {ours: index for ours, index in variable.entries.items() if ours not in names}
    sources = {**_entry_columns(variable, stem, unmapped, available, relabelling), **names}
    entries = {}
    for ours, index in variable.entries.items():
        if (source := sources[ours]) is None or (values := _mapped(source, available)) is None:
            raise missing(source if isinstance(source, str) else ours, available)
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


def _whole(variable: Variable, theirs: Any, relabelling: Relabelling) -> Array:
    values = _shaped(variable.name, as_array(variable.name, theirs, variable, relabelling), variable.shape)
    if relabelling and not hasattr(theirs, "dims"):
        # A plain array's labels are its positions.
        for axis, length in enumerate(variable.shape):
            values = values.take(places(variable, axis, list(map(str, range(length))), relabelling), axis + 2)
    return values


def _with_entries(available: Mapping[str, Any], sources: Iterable[Any]) -> Mapping[str, Any]:
    """Entries such as theta[a] can be mapped even where the draws hold theta whole."""
    stems = {source.partition("[")[0] for source in sources if isinstance(source, str) and source not in available}
    entries = [by_entry(stem, available[stem]) for stem in sorted(stems) if stem in available]
    return ChainMap[str, Any](available, *entries)  # type: ignore[arg-type]


def _powers(source: object, taken: Collection[str]) -> dict[str, int]:
    """The names that are `taken` mean variables of their own, and never this one on another scale."""
    return {other: power for other, power in _POWERS.get(str(source), {}).items() if other not in taken}


def _find(
    variable: Variable, available: Mapping[str, Any], names: Names, relabelling: Relabelling, taken: Collection[str]
) -> Array:
    source = names.get(variable.name, variable.name)
    powers = _powers(source, taken)
    if mapped := _first(powers, names):
        if (theirs := _mapped(names[mapped], available)) is None:
            raise missing(str(names[mapped]), available)
        return _raised(mapped, theirs, powers[mapped], variable)
    if variable.labels and any(entry in names for entry in variable.entries):
        available = _with_entries(available, (names.get(entry, entry) for entry in variable.entries))
    elif (whole := _mapped(source, available)) is not None:
        return _whole(variable, whole, relabelling)
    if variable.labels:
        return _by_entry(variable, str(source), available, names, relabelling)
    if other := _first(powers, available):
        return _raised(other, available[other], powers[other], variable)
    raise missing(str(source), available)


def offered(variable: Variable, available: Mapping[str, Any], names: Names, taken: Collection[str]) -> bool:
    """Whether the draws have the variable: whole, on another scale, from its first entry on, or by other labels."""
    powers = _powers(variable.name, taken)
    if any(ours in names for ours in (variable.name, *variable.entries, *powers)):
        return True
    if variable.name in names.values():  # the user has said that theirs of this name is another of ours
        return False
    first = next(iter(variable.entries.values()))
    candidates = [*spellings.every(variable, variable.name, ()), *spellings.every(variable, variable.name, first)]
    if _first([*candidates, *powers], available):
        return True
    columns = _labelled_columns(variable, variable.name, available) if variable.labels else {}
    return _has_words(columns) or len(columns) >= len(variable.entries)


def _parted(variables: Sequence[Variable], names: Names) -> tuple[Names, Relabelling]:
    """What `names` says of parameters, and what it says of labels."""
    ours = [name for variable in variables for name in (variable.name, *variable.entries)]
    spreads = [other for variable in variables if not variable.labels for other in _POWERS.get(variable.name, ())]
    parameters = {*ours, *spreads}
    labels = {label for variable in variables for axis in variable.axes for label in axis}
    relabelling = {}
    for name, theirs in names.items():
        if name in parameters:
            continue
        if label_text(name) not in labels or callable(theirs):
            raise unknown("parameter", name, ours)
        relabelling[label_text(name)] = label_text(theirs)
    return {name: theirs for name, theirs in names.items() if name in parameters}, relabelling


def on_entries(variables: Sequence[Variable], available: Mapping[str, Any], names: Names) -> list[str]:
    """Notes on entries that the draws call by other names than a result does."""
    names, relabelling = _parted(variables, names)
    labelled, numbered = list[str](), list[str]()
    for variable in variables:
        if not variable.labels or not isinstance(source := names.get(variable.name, variable.name), str):
            continue
        if any(entry in names for entry in variable.entries):
            continue
        ours, origin = next(iter(variable.entries.items()))
        if source in available:
            labelled += on_labels_in_order(available[source], variable, relabelling)
        elif set(variable.labels_at(origin)) == {"0"}:
            from_0, from_1 = (_first(spellings.by_position(source, origin, base), available) for base in (0, 1))
            note = f"The draws count entries from 1 and this result from 0, so their {from_1} is {ours} here."
            numbered += [note] * bool(from_1 and not from_0)
    return [*dict.fromkeys(labelled), *numbered[:1]]


def gather(
    variables: Sequence[Variable], draws: Any, names: Names | None = None, absent: Collection[str] = ()
) -> dict[str, Array]:
    """Of every variable but the `absent` ones."""
    available = variables_of(draws)
    names, relabelling = _parted(variables, names or {})
    taken = {variable.name for variable in variables}
    present = [variable for variable in variables if variable.name not in absent]
    found = {variable.name: _find(variable, available, names, relabelling, taken) for variable in present}
    if len({values.shape[:2] for values in found.values()}) > 1:
        shapes = ", ".join(f"{name} {values.shape[:2]}" for name, values in found.items())
        raise InputError(f"the variables differ in their numbers of chains or draws: {shapes}")
    require_within("sampled values", sum(values.size for values in found.values()))
    return found
