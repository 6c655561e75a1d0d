"""Anyone's draws, brought to one form: an array shaped (chain, draw, ...) for each of the model's variables."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.analytic.core.variables import Support, Variable, label_text
from conjcheck.validation.cases.draws.long_form import by_chain
from conjcheck.validation.limits import require_within

# From our name for a parameter to theirs, or to a function of all their draws.
type Names = Mapping[str, str | Callable[[Mapping[str, Any]], Any]]

# Other ways to state a spread, and the power that turns each into ours.
_POWERS = {
    "variance": {"sigma": 2, "sd": 2, "precision": -1},
    "precision": {"sigma": -2, "sd": -2, "variance": -1},
}


def variables_of(draws: Any) -> Mapping[str, Any]:
    if isinstance(draws, pd.DataFrame):
        return by_chain({str(name): cells for name, cells in draws.items()})
    with suppress(KeyError, TypeError, IndexError):
        draws = draws["posterior"]
    draws = getattr(draws, "data_vars", draws)
    if not isinstance(draws, Mapping):
        raise InputError("draws must be a mapping from parameter to an array shaped (chain, draw, ...), or a DataTree")
    return draws


def _require_unambiguous(name: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    """Numbers that count up from 0 or 1 may be labels or positions, which matters if our labels run otherwise."""
    counting = any(list(theirs) == [str(start + i) for i in range(len(theirs))] for start in (0, 1))
    if counting and list(ours) != list(theirs):
        raise InputError(
            f"the entries of {name} are numbered {', '.join(theirs[:8])}, which may be positions or the labels "
            f"{', '.join(ours[:8])}. Put the labels in rising order, or map each entry with names= or --var"
        )


def as_array(name: str, values: Any, axes: Sequence[Sequence[str]] = ()) -> Array:
    """Floats. Named dimensions are put in order, and their coordinates in the order of our labels."""
    if {"chain", "draw"} <= set(getattr(values, "dims", ())):
        values = values.transpose("chain", "draw", ...)
        for dimension, labels in zip(values.dims[2:], axes, strict=False):
            theirs = [label_text(label) for label in values[dimension].values]
            if sorted(theirs) == sorted(labels) and theirs != list(labels):
                _require_unambiguous(name, labels, theirs)
                values = values.isel({dimension: [theirs.index(label) for label in labels]})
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


def _position_spellings(name: str, index: tuple[int, ...], base: int) -> list[str]:
    """In brackets, and as CmdStan writes it."""
    return [f"{name}[{','.join(str(i + base) for i in index)}]", ".".join([name, *(str(i + 1) for i in index)])]


def _entry_spellings(variable: Variable, name: str, index: tuple[int, ...], base: int) -> list[str]:
    return [f"{name}[{','.join(variable.labels_at(index))}]", *_position_spellings(name, index, base)]


def _find(variable: Variable, available: Mapping[str, Any], names: Names) -> Array:
    def fetch(ours: str, spellings: list[str]) -> Any:
        source = names.get(ours)
        if callable(source):
            return source(available)
        return next((available[name] for name in ([source] if source else spellings) if name in available), None)

    by_entry = bool(variable.labels) and all(entry in names for entry in variable.entries)
    whole = None if by_entry else fetch(variable.name, [variable.name])
    if whole is not None:
        return _shaped(variable.name, as_array(variable.name, whole, variable.axes), variable.shape)
    stem = str(names.get(variable.name, variable.name))
    if not variable.labels:
        for other, power in _POWERS.get(stem, {}).items():
            if other in available:
                values = _shaped(other, as_array(other, available[other]), ())
                with np.errstate(divide="ignore"):
                    return np.where(values < 0, -1, np.abs(values) ** power)
        raise InputError(f"{unknown('variable', stem, map(str, available))}. Map its name with names= or --var")
    base = 0 if f"{stem}[{','.join('0' * len(variable.shape))}]" in available else 1
    by_label = all(_entry_spellings(variable, stem, index, base)[0] in available for index in variable.entries.values())
    if by_label and not by_entry and all(label.isdecimal() for label in variable.labels):
        _require_unambiguous(stem, variable.labels, sorted(variable.labels, key=int))
    beyond = (len(variable.labels), *[0] * (len(variable.shape) - 1))
    for spelling in () if by_label or by_entry else _position_spellings(stem, beyond, base):
        if spelling in available:
            raise InputError(f"the draws have {spelling}, but {variable.name} has only {len(variable.labels)} entries")
    entries = {}
    for ours, index in variable.entries.items():
        values = fetch(ours, [*_entry_spellings(variable, stem, index, base)[0 if by_label else 1 :], ours])
        if values is None:
            raise InputError(f"{unknown('variable', ours, map(str, available))}. Map its name with names= or --var")
        entries[index] = _shaped(ours, as_array(ours, values), ())
    if len({values.shape for values in entries.values()}) > 1:
        raise InputError(f"the entries of {variable.name} differ in their numbers of chains or draws")
    if variable.support is Support.DEFINITE:
        entries |= {index[::-1]: values for index, values in entries.items()}
    stacked = np.stack([entries[index] for index in np.ndindex(variable.shape)], axis=-1)
    return stacked.reshape(*stacked.shape[:2], *variable.shape)


def offered(variable: Variable, available: Mapping[str, Any], names: Names) -> bool:
    """Whether the draws have the variable, whole or by entry."""
    first = next(iter(variable.entries.values()))
    spellings = {*_entry_spellings(variable, variable.name, first, 0), f"{variable.name}[1]"} if first else set()
    return variable.name in names or any(name in available for name in (variable.name, *spellings))


def gather(variables: Sequence[Variable], draws: Any, names: Names | None = None) -> dict[str, Array]:
    names, available = names or {}, variables_of(draws)
    ours = [name for variable in variables for name in (variable.name, *variable.entries)]
    for name in names.keys() - set(ours):
        raise unknown("parameter", name, ours)
    found = {variable.name: _find(variable, available, names) for variable in variables}
    if len({values.shape[:2] for values in found.values()}) > 1:
        shapes = ", ".join(f"{name} {values.shape[:2]}" for name, values in found.items())
        raise InputError(f"the variables differ in their numbers of chains or draws: {shapes}")
    require_within("sampled values", sum(values.size for values in found.values()))
    return found
