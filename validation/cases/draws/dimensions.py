"""An xarray's dimensions, put in the order of a variable's own."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from conjcheck.analytic.core.variables import Variable, label_text
from conjcheck.validation.cases.draws.labels import (
    Relabelling,
    counts_up,
    is_unlabelled,
    places,
    places_by_label,
    relabelled,
    shown,
)

_MOST_PERMUTED = 6
# As ArviZ and PyMC name a dimension that was given no name.
_NUMBERED = re.compile(r".*_dim_(\d+)")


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


def _by_name(theirs: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Those with one of our names take its place, and the others follow their numbers, if they have any."""
    named = {place: name for place, name in enumerate(ours[: len(theirs)]) if name in theirs}
    others = [name for name in theirs if name not in named.values()]
    numbers = {name: int(match[1]) for name in others if (match := _NUMBERED.fullmatch(str(name)))}
    rest = iter(sorted(others, key=numbers.__getitem__) if len(numbers) == len(others) else others)
    return [named[place] if place in named else next(rest) for place in range(len(theirs))]


def _own_order(values: Any, variable: Variable, relabelling: Relabelling) -> Sequence[str]:
    """By name; but where their names are not all ours, in the order in which the most labels match."""
    theirs = values.dims[2:]
    if len(theirs) != len(variable.axes):
        return theirs
    by_name = _by_name(theirs, variable.dims)
    if by_name == list(variable.dims) or len(theirs) > _MOST_PERMUTED:
        return by_name

    def likeness(dimension: str, ours: Sequence[str]) -> float:
        if dimension not in values.coords or values.sizes[dimension] != len(ours):
            return 0
        labels = _labels(values, dimension)
        if places_by_label(ours, labels) or places_by_label(relabelled(ours, relabelling), labels):
            return 1
        # Words that differ may well be those of this axis, and must then be mapped.
        return 0 if counts_up(labels) or counts_up(ours) else 0.5

    # Of orders that match alike, the first is that by name.
    return max(permutations(by_name), key=lambda order: sum(map(likeness, order, variable.axes)))


def aligned(values: Any, variable: Variable | None, relabelling: Relabelling) -> Any:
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
    values = values.transpose("chain", "draw", *_own_order(values, variable, relabelling))
    # Either side may have axes of one entry that the other lacks.
    dimensions = [dimension for dimension in values.dims[2:] if values.sizes[dimension] > 1]
    axes = [axis for axis, length in enumerate(variable.shape) if length > 1]
    for dimension, axis in zip(dimensions, axes, strict=False):
        if values.sizes[dimension] == variable.shape[axis]:
            order = places(variable, axis, _labels(values, dimension), relabelling)
            if order != sorted(order):
                values = values.isel({dimension: order})
    return values


def by_entry(name: str, values: Any) -> dict[str, Any]:
    """An xarray's entries, under names such as theta[a]. Nothing else has labels."""
    values = aligned(values, None, {})
    if "draw" not in getattr(values, "dims", ()):
        return {}
    axes = [_labels(values, dimension) for dimension in values.dims[2:]]
    array = values.values
    return {
        f"{name}[{','.join(axis[i] for axis, i in zip(axes, index, strict=True))}]": array[:, :, *index]
        for index in np.ndindex(array.shape[2:])
    }


def on_labels_in_order(values: Any, variable: Variable, relabelling: Relabelling) -> list[str]:
    """A note for each dimension that the draws label and the model does not."""
    values = aligned(values, variable, relabelling)
    dims = values.dims[2:] if "draw" in getattr(values, "dims", ()) else ()
    notes = []
    for axis, (ours, dimension) in enumerate(zip(variable.axes, dims, strict=False)):
        theirs = _labels(values, dimension)
        if is_unlabelled(variable, axis) and not counts_up(theirs):
            notes.append(f"Entries labelled {shown(theirs)} were taken, in that order, as the model's {shown(ours)}.")
    return notes
