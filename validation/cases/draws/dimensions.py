"""An xarray's dimensions, put in the order of a variable's own."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable, label_text

_MOST_PERMUTED = 6


def require_unambiguous(name: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    """Numbers that count up from 0 or 1 may be labels or positions, which matters if our labels run otherwise."""
    counting = any(list(theirs) == [str(start + i) for i in range(len(theirs))] for start in (0, 1))
    if counting and list(ours) != list(theirs):
        raise InputError(
            f"the entries of {name} are numbered {', '.join(theirs[:8])}, which may be positions or the labels "
            f"{', '.join(ours[:8])}. Put the labels in rising order, or map each entry with names= or --var"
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


def _own_order(values: Any, variable: Variable) -> Sequence[str]:
    """By the dimensions' names; failing that by their labels, where those leave no doubt."""
    theirs = values.dims[2:]
    if sorted(map(str, theirs)) == sorted(variable.dims):
        return variable.dims
    if len(theirs) != len(variable.axes) or len(theirs) > _MOST_PERMUTED:
        return theirs
    labels = {key: sorted(_labels(values, key)) for key in theirs if key in values.coords}
    ours = [sorted(axis) for axis in variable.axes]
    fitting = [order for order in permutations(theirs) if list(map(labels.get, order)) == ours]
    return fitting[0] if len(fitting) == 1 else theirs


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
        if sorted(theirs) == sorted(labels) and theirs != list(labels):
            require_unambiguous(name, labels, theirs)
            values = values.isel({dimension: [theirs.index(label) for label in labels]})
    return values
