"""Puts the dimensions of an xarray of draws, and the entries along each, in the order of the model's variable.

Every function also takes values that are not an xarray, and leaves them alone.
"""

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
    labels_text,
    match_axis,
    positions_by_label,
    relabelled,
)

# Every order of a variable's dimensions is tried only if it has at most this many.
_MOST_PERMUTED_DIMENSIONS = 6
# As ArviZ and PyMC name a dimension that was given no name.
_NUMBERED_DIMENSION = re.compile(r".*_dim_(\d+)")


def aligned(values: Any, variable: Variable | None, relabelling: Relabelling) -> Any:
    """Returns an xarray with chain and draw first, and the rest in the order of `variable` if one is given.

    Values without a dimension of draws or samples are returned as they are.
    """
    dimensions = set(getattr(values, "dims", ()))
    if "sample" in dimensions and dimensions.isdisjoint({"chain", "draw"}):
        values = _unstacked(values)
    elif "draw" in dimensions:
        if "chain" not in dimensions:
            values = values.expand_dims("chain")
        values = values.transpose("chain", "draw", ...)
    else:
        return values
    if variable is None:
        return values

    values = values.transpose("chain", "draw", *_dimension_order(values, variable, relabelling))
    # Either side may have axes of one entry that the other lacks.
    their_dimensions = [dimension for dimension in values.dims[2:] if values.sizes[dimension] > 1]
    our_axes = [axis for axis, length in enumerate(variable.shape) if length > 1]
    for dimension, axis in zip(their_dimensions, our_axes, strict=False):
        if values.sizes[dimension] != variable.shape[axis]:
            continue  # the shape is refused later
        positions = match_axis(variable, axis, _labels_along(values, dimension), relabelling)
        if positions != sorted(positions):
            values = values.isel({dimension: positions})
    return values


def split_into_entries(name: str, values: Any) -> dict[str, Any]:
    """Returns an xarray's entries under names such as theta[a], each shaped (chain, draw). Nothing else has labels."""
    values = aligned(values, None, {})
    if not _has_draw_dimension(values):
        return {}
    labels_by_axis = [_labels_along(values, dimension) for dimension in values.dims[2:]]
    array = values.values
    entries = {}
    for index in np.ndindex(array.shape[2:]):
        labels = [axis_labels[position] for axis_labels, position in zip(labels_by_axis, index, strict=True)]
        entries[f"{name}[{','.join(labels)}]"] = array[:, :, *index]
    return entries


def notes_on_labels_in_order(values: Any, variable: Variable, relabelling: Relabelling) -> list[str]:
    """Returns a note for each dimension that the draws label and the model does not."""
    values = aligned(values, variable, relabelling)
    if not _has_draw_dimension(values):
        return []
    notes = []
    for axis, (ours, dimension) in enumerate(zip(variable.axes, values.dims[2:], strict=False)):
        theirs = _labels_along(values, dimension)
        if is_unlabelled(variable, axis) and not counts_up(theirs):
            notes.append(
                f"Entries labelled {labels_text(theirs)} were taken, in that order, as the model's {labels_text(ours)}."
            )
    return notes


def _has_draw_dimension(values: Any) -> bool:
    return "draw" in getattr(values, "dims", ())


def _labels_along(values: Any, dimension: str) -> list[str]:
    return [label_text(label) for label in values[dimension].values]


def _unstacked(values: Any) -> Any:
    """Splits the dimension "sample", which ArviZ's extract makes, into chain and draw.

    A subset whose chains differ in length becomes one chain.
    """
    import xarray

    values = values.transpose("sample", ...)
    zeros = np.zeros(len(values))
    chain = values["chain"].values if "chain" in values.coords else zeros
    draw = values["draw"].values if "draw" in values.coords else zeros
    _, chain_lengths = np.unique(chain, return_counts=True)
    n_chains = len(chain_lengths) if np.ptp(chain_lengths) == 0 else 1
    # Either coordinate may be a single number for all samples.
    draw, chain, _ = np.broadcast_arrays(draw, chain, zeros)
    order = np.lexsort((draw, chain)).reshape(n_chains, -1)

    other_dimensions = values.dims[1:]
    coords = {dimension: values[dimension].values for dimension in other_dimensions if dimension in values.coords}
    return xarray.DataArray(values.values[order], coords, ["chain", "draw", *other_dimensions])


def _dimension_order(values: Any, variable: Variable, relabelling: Relabelling) -> Sequence[str]:
    """Returns their dimensions after chain and draw, in the order of the variable's axes.

    The names decide. If those are not all ours, the order is that in which the most labels match.
    """
    their_dimensions = values.dims[2:]
    if len(their_dimensions) != len(variable.axes):
        return their_dimensions
    order_by_name = _order_by_name(their_dimensions, variable.dims)
    if order_by_name == list(variable.dims) or len(their_dimensions) > _MOST_PERMUTED_DIMENSIONS:
        return order_by_name

    def total_score(order: Sequence[str]) -> float:
        pairs = zip(order, variable.axes, strict=True)
        return sum(_match_score(values, dimension, ours, relabelling) for dimension, ours in pairs)

    # Of orders that score alike, the first is that by name.
    return max(permutations(order_by_name), key=total_score)


def _order_by_name(theirs: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Returns their dimensions, with each that has one of our names in its place.

    The others fill the gaps: by their numbers if all have one, and otherwise in their own order.
    """
    shared_by_axis = {axis: name for axis, name in enumerate(ours[: len(theirs)]) if name in theirs}
    others = [name for name in theirs if name not in shared_by_axis.values()]
    numbers = {}
    for name in others:
        if match := _NUMBERED_DIMENSION.fullmatch(str(name)):
            numbers[name] = int(match[1])
    if len(numbers) == len(others):
        others.sort(key=lambda name: numbers[name])
    return [shared_by_axis[axis] if axis in shared_by_axis else others.pop(0) for axis in range(len(theirs))]


def _match_score(values: Any, dimension: str, ours: Sequence[str], relabelling: Relabelling) -> float:
    """Returns 1 if a dimension has the labels `ours`, 0.5 if both have as many words but others, and otherwise 0."""
    if dimension not in values.coords or values.sizes[dimension] != len(ours):
        return 0
    theirs = _labels_along(values, dimension)
    if positions_by_label(ours, theirs) or positions_by_label(relabelled(ours, relabelling), theirs):
        return 1
    if counts_up(theirs) or counts_up(ours):
        return 0
    # Words that differ may well be those of this axis, and must then be mapped.
    return 0.5
