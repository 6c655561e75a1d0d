"""An xarray's dimensions, put in the order of a variable's own."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable, label_text

_MOST_PERMUTED = 6
# As ArviZ and PyMC name a dimension that was given no name.
_NUMBERED = re.compile(r".*_dim_(\d+)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _counts_up(labels: Sequence[str], starts: Iterable[int] = (0, 1)) -> bool:
    return any(list(labels) == [str(start + i) for i in range(len(labels))] for start in starts)


def _shown(labels: Sequence[str]) -> str:
    return ", ".join(labels[:8]) + ", …" * (len(labels) > 8)


def require_unambiguous(name: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    """Numbers that count up from 0 or 1 may be labels or positions, which matters if our labels run otherwise."""
    if _counts_up(theirs) and list(ours) != list(theirs):
        raise InputError(
            f"the entries of {name} are numbered {_shown(theirs)}, which may be positions or the labels "
            f"{_shown(ours)}. Put the labels in rising order, or map each entry with names= or --var"
        )


def _unstacked(values: Any) -> Any:
    """ArviZ's extract joins chain and draw in one dimension. A subset that is uneven in chains becomes one chain."""
    import xarray

    values = values.transpose("sample", ...)
    chain, draw = (values[key].values if key in values.coords else np.zeros(len(values)) for key in ("chain", "draw"))
    lengths = np.unique(chain, return_counts=True)[1]
    order = np.lexsort(np.broadcast_arrays(draw, chain, np.zeros(len(values))))
    order = order.reshape(len(lengths) if np.ptp(lengths) == 0 else 1, -1)
    coords = {key: values[key].values for key in values.dims[1:] if key in values.coords}
    return xarray.DataArray(values.values[order], coords, ["chain", "draw", *values.dims[1:]])


def _labels(values: Any, dimension: str) -> list[str]:
    return [label_text(label) for label in values[dimension].values]


def _key(label: str) -> str:
    """The same for a label's spellings: in any letter case, and as any type of number or date."""
    label = label.strip()
    with suppress(ValueError):
        if _DATE.match(label):
            return str(pd.Timestamp(label))
    return re.sub(r"(?<=\d)\.0$", "", label).casefold()


def _keys(labels: Sequence[str], others: Sequence[str]) -> list[str]:
    """Spellings are only passed over where that leaves each side's labels distinct."""
    are_distinct = all(len(set(map(_key, side))) == len(set(side)) for side in (labels, others))
    return list(map(_key, labels) if are_distinct else labels)


def _by_name(theirs: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Those with one of our names take its place, and the others follow their numbers, if they have any."""
    named = {place: name for place, name in enumerate(ours[: len(theirs)]) if name in theirs}
    others = [name for name in theirs if name not in named.values()]
    numbers = {name: int(match[1]) for name in others if (match := _NUMBERED.fullmatch(str(name)))}
    rest = iter(sorted(others, key=numbers.__getitem__) if len(numbers) == len(others) else others)
    return [named[place] if place in named else next(rest) for place in range(len(theirs))]


def _own_order(values: Any, variable: Variable) -> Sequence[str]:
    """By the dimensions' labels, where their names are not all ours and the labels leave no doubt; else by name."""
    theirs = values.dims[2:]
    if len(theirs) != len(variable.axes):
        return theirs
    by_name = _by_name(theirs, variable.dims)
    if by_name == list(variable.dims) or len(theirs) > _MOST_PERMUTED:
        return by_name
    labels = {key: sorted(map(_key, _labels(values, key))) for key in theirs if key in values.coords}
    ours = [sorted(map(_key, axis)) for axis in variable.axes]
    fitting = [order for order in permutations(theirs) if list(map(labels.get, order)) == ours]
    return fitting[0] if len(fitting) == 1 else by_name


def _places(name: str, ours: Sequence[str], theirs: Sequence[str]) -> list[int] | None:
    """Where each of our labels is among theirs. None where the entries can only be taken in order."""
    our_keys, their_keys = _keys(ours, theirs), _keys(theirs, ours)
    place = {key: i for i, key in enumerate(their_keys)}
    if sorted(our_keys) == sorted(their_keys):
        require_unambiguous(name, our_keys, their_keys)
        return [place[key] for key in our_keys]
    are_positions = _counts_up(our_keys, [0]) or _counts_up(their_keys)
    if not are_positions and any(place.get(key, i) != i for i, key in enumerate(our_keys)):
        lacking = [label for label, key in zip(ours, our_keys, strict=True) if key not in place]
        raise InputError(
            f"the entries of {name} are labelled {_shown(theirs)}, which are in another order than the model's "
            f"{_shown(ours)}, and lack {_shown(lacking)}. Give them the model's labels"
        )
    return None


def aligned(name: str, values: Any, variable: Variable | None) -> Any:
    """Chain and draw come first. Anything that has no such dimensions is left as it is."""
    dims = set(getattr(values, "dims", ()))
    if "sample" in dims and not dims & {"chain", "draw"}:
        values = _unstacked(values)
    elif "draw" in dims:
        values = (values if "chain" in dims else values.expand_dims("chain")).transpose("chain", "draw", ...)
    else:
        return values
    if variable is None:
        return values
    values = values.transpose("chain", "draw", *_own_order(values, variable))
    for dimension, labels in zip(values.dims[2:], variable.axes, strict=False):
        theirs = _labels(values, dimension)
        if len(theirs) == len(labels) and theirs != list(labels) and (places := _places(name, labels, theirs)):
            values = values.isel({dimension: places})
    return values


def on_other_labels(values: Any, variable: Variable) -> list[str]:
    """A note for each dimension whose entries were taken in order, though both sides name them."""
    values = aligned(variable.name, values, variable)
    dims = values.dims[2:] if "draw" in getattr(values, "dims", ()) else ()
    return [
        f"Entries labelled {_shown(theirs)} were taken, in that order, as the model's {_shown(ours)}."
        for ours, theirs in zip(variable.axes, (_labels(values, key) for key in dims), strict=False)
        if _keys(ours, theirs) != _keys(theirs, ours) and not (_counts_up(ours, [0]) or _counts_up(theirs))
    ]
