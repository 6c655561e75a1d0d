"""Indexing by a discrete variable, such as `means[z]`, `table[i, z]` or `table[z, w]`, on a tape.

A tape's indices are all known beforehand. So the lookup becomes a chain of switches, one for each value of the key:
`switch(z == 1, means[1], switch(z == 0, means[0], NaN))`. Each entry of the result then depends on one entry of z.
"""

from typing import Any

import numpy as np
from pytensor.tensor.subtensor import unflatten_index_variables

from conjcheck.mcmc_models.compile.tape.nodes import Array
from conjcheck.mcmc_models.compile.tape.views import View, elementwise, view

# The most combinations of the keys' values, each of which takes a switch.
_MOST_CHOICES = 500


def table_lookup(node: Any, table: View, indices: tuple[Any, ...]) -> View | None:
    """Translates PyTensor's indexing `node`. Returns None for a mask, a slice that varies, or too many choices."""
    index_by_axis = list(unflatten_index_variables(indices, node.op.idx_list))
    lookup = _Lookup(table, index_by_axis)
    is_mask = any(variable.type.dtype == "bool" for variable in node.inputs[1:])
    has_varying_slice = sum(isinstance(index, View) for index in indices) != len(lookup.keys)
    choices = np.prod([table.shape[axis] for axis in lookup.keys])
    if not lookup.keys or is_mask or has_varying_slice or choices > _MOST_CHOICES:
        return None
    return lookup.switches({axis: lookup.key_in_result_layout(axis) for axis in lookup.keys}, {})


class _Lookup:
    """`table[*index_by_axis]`, where the indices that vary are the keys."""

    def __init__(self, table: View, index_by_axis: list[Any]) -> None:
        self._table = table
        self._index_by_axis = index_by_axis
        self.keys = {axis: index for axis, index in enumerate(index_by_axis) if isinstance(index, View)}

    def _indexed(self, array: Array, key_values: dict[int, Any]) -> Array:
        """Indexes an array in the table's place, with these values for the keys by axis, and zero for the others."""
        index = list(self._index_by_axis)
        for axis, key in self.keys.items():
            index[axis] = np.broadcast_to(key_values.get(axis, 0), key.shape)
        return np.asarray(array[tuple(index)])

    def key_in_result_layout(self, axis: int) -> View:
        """Returns the value of one key for each entry of the result. A negative one has been counted from the end."""
        key = self.keys[axis]
        # Indexing a table of the key's own elements lays the key out as the result is.
        other_lengths = np.delete(self._table.shape, axis)
        elements = np.moveaxis(np.broadcast_to(key.at.ravel(), (*other_lengths, key.at.size)), -1, axis)
        entry_numbers = np.arange(key.at.size).reshape(key.shape)
        value = View(key.node, self._indexed(elements, {axis: entry_numbers}))
        from_end = elementwise("Add", value, self._table.shape[axis])
        return elementwise("Switch", elementwise("LT", value, 0), from_end, value)

    def switches(self, laid_out_keys: dict[int, View], chosen: dict[int, int]) -> View:
        """Returns the result when the first keys have the `chosen` values, with switches on the remaining keys."""
        if len(chosen) == len(self.keys):
            return View(self._table.node, self._indexed(self._table.at, chosen))
        axis = list(self.keys)[len(chosen)]
        result = view(np.nan)
        for value in range(self._table.shape[axis]):
            is_chosen = elementwise("EQ", laid_out_keys[axis], value)
            result = elementwise("Switch", is_chosen, self.switches(laid_out_keys, chosen | {axis: value}), result)
        return result
