"""Gets arrays by name from whatever holds a sampler's draws, and brings each to floats of the expected shape."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Variable
from conjcheck.validation.cases.draws.dimensions import aligned
from conjcheck.validation.cases.draws.labels import Relabelling
from conjcheck.validation.cases.draws.tabular import by_chain


def arrays_by_name(draws: Any) -> Mapping[str, Any]:
    """Returns the arrays in a DataFrame, a list of chains, a named DataArray, a Dataset, a DataTree or a mapping.

    They keep their own names, types and order of axes.
    """
    if isinstance(draws, pd.DataFrame):
        return by_chain(draws)
    if isinstance(draws, list | tuple) and draws and all(isinstance(chain, dict) for chain in draws):
        return _stacked_chains(draws)
    is_data_array = hasattr(draws, "dims") and not isinstance(draws, Mapping)
    if is_data_array and getattr(draws, "name", None):
        return {str(draws.name): draws}

    with suppress(KeyError, TypeError, IndexError):
        draws = draws["posterior"]
    arrays = getattr(draws, "data_vars", draws)
    if not isinstance(arrays, Mapping):
        raise InputError(
            "draws must be a mapping from parameter to an array shaped (chain, draw, ...), a DataTree, a DataFrame or "
            "a list of chains"
        )
    return arrays


def _stacked_chains(chains: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
    """Returns arrays shaped (chain, draw, ...) from a list of chains, each by entry, as posteriordb stores draws."""
    for number, chain in enumerate(chains, 1):
        if unshared_names := chain.keys() ^ chains[0].keys():
            raise InputError(f"only one of chains 1 and {number} has {min(map(str, unshared_names))}")
    return {name: as_array(name, [chain[name] for chain in chains]) for name in chains[0]}


def as_array(name: str, values: Any, variable: Variable | None = None, relabelling: Relabelling | None = None) -> Array:
    """Returns the values as floats, with NaN for any that are masked. `name` is for an error.

    An xarray's chain and draw come first. With a `variable`, its other dimensions and their entries follow that one's.
    """
    values = aligned(values, variable, relabelling or {})
    try:
        return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"the draws of {name} must be numbers, in chains of equal length") from None


def with_shape(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    """Returns the array shaped (chain, draw, *shape). It may lack the axis of chains, or differ in axes of length 1."""
    is_one_chain = array.ndim == len(shape) + 1 and array.shape[1:] == shape
    if is_one_chain:
        array = array[None]
    if array.ndim < 2 or array.size == 0 or _squeezed(array.shape[2:]) != _squeezed(shape):
        expected = ", ".join(["chain", "draw", *map(str, shape)])
        raise InputError(f"the draws of {name} must be shaped ({expected}), not {array.shape}")
    return array.reshape(*array.shape[:2], *shape)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length > 1]
