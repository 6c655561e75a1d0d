"""Keeps a PyMC model as it was, while its author goes on to add variables to it or to give it other data.

The graph is not cloned, since a user's function in it may refer to the graph's own tensors. Its data are copied, and
the copies are put in their places for as long as conjcheck works on it.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from conjcheck.mcmc_models.tensors import Tensor


def with_own_lists(model: pm.Model) -> pm.Model:
    """A model of the same graph, to which nothing is added when something is added to `model`."""
    twin = object.__new__(type(model))
    for name, value in vars(model).items():
        is_container = isinstance(value, list | dict) and type(value).__module__.startswith(("builtins", "pymc"))
        vars(twin)[name] = type(value)(value) if is_container else value
    return twin


class DataSnapshot:
    def __init__(self, model: pm.Model) -> None:
        outputs = [*model.named_vars.values(), *model.rvs_to_values.values(), *model.dim_lengths.values()]
        leaves = [tensor for tensor in ancestors(outputs) if _holds_data(tensor)]
        self._values = [(leaf, copy.copy(_value_of(leaf))) for leaf in leaves]

    @contextmanager
    def restored(self) -> Iterator[None]:
        present = [(leaf, _value_of(leaf)) for leaf, _ in self._values]
        try:
            for leaf, value in self._values:
                _put(leaf, value)
            yield
        finally:
            for leaf, value in present:
                _put(leaf, value)


def _holds_data(tensor: Tensor) -> bool:
    """A constant counts too, since it may share its memory with an array of the user's."""
    if isinstance(tensor, SharedVariable):
        return not isinstance(tensor.type, RandomType)
    return isinstance(tensor, Constant) and getattr(tensor.data, "ndim", 0) > 0


def _value_of(leaf: Tensor) -> Any:
    return leaf.get_value(borrow=True) if isinstance(leaf, SharedVariable) else leaf.data


def _put(leaf: Tensor, value: Any) -> None:
    if isinstance(leaf, SharedVariable):
        leaf.set_value(value, borrow=True)
    else:
        leaf.data = value
