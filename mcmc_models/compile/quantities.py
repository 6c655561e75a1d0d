"""The free variables and Deterministics of a model, as functions of its coordinates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.coordinates import Coordinates
from conjcheck.mcmc_models.compile.tape.function import TapeFunction
from conjcheck.mcmc_models.compile.tape.monotone import MonotoneChain, Step, monotone_chain
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, join, take
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.views import View, view

# A shape that may depend on a variable counts as fixed if it is the same at this many draws from the prior.
_PRIOR_DRAWS = 100


class TracedQuantity(NamedTuple):
    """A free variable or a Deterministic.

    Entry k of `value` is the monotone `steps[k]` applied to element `elements[k]` of the simpler function `inner`.
    """

    name: str
    # The labels along each axis.
    axes: tuple[tuple[str, ...], ...]
    discrete: bool
    value: TapeFunction
    inner: TapeFunction
    elements: Array
    steps: list[tuple[Step, ...]]
    # The names of the axes, if the model gives any.
    dims: tuple[str, ...] = ()


def trace_quantity(variable: Any, coordinates: Coordinates, sampler: AncestralSampler) -> TracedQuantity:
    """Raises `Untraceable` if the variable is no fixed function of the coordinates."""
    tensor = _traced_value(variable, coordinates, sampler)
    value = TapeFunction(tensor.flat, coordinates.size)
    # Some steps, such as random draws, fail only when they are run.
    value(coordinates.start[:, None])
    distinct_elements, chain_of_entry = np.unique(tensor.at.ravel(), return_inverse=True)
    chains = [monotone_chain(tensor.node, int(element)) for element in distinct_elements]
    inner, element_of_chain = _innermost_elements(chains)
    return TracedQuantity(
        name=variable.name,
        axes=axes_of(coordinates.model, variable.name, tensor.shape),
        discrete=not variable.type.dtype.startswith("float"),
        value=value,
        inner=TapeFunction(inner, coordinates.size),
        elements=element_of_chain[chain_of_entry],
        steps=[chains[k].steps for k in chain_of_entry],
        dims=dims_of(coordinates.model, variable.name),
    )


def _innermost_elements(chains: Sequence[MonotoneChain]) -> tuple[Node, Array]:
    """Returns a step that holds each element from which a chain starts, once, and each chain's place in it."""
    elements_by_node: dict[Node, list[int]] = {}
    for node, element in dict.fromkeys((chain.node, chain.element) for chain in chains):
        elements_by_node.setdefault(node, []).append(element)
    places: dict[tuple[Node, int], int] = {}
    for node, elements in elements_by_node.items():
        for element in elements:
            places[node, element] = len(places)
    inner = join([take(node, np.array(elements)) for node, elements in elements_by_node.items()])
    return inner, np.array([places[chain.node, chain.element] for chain in chains], dtype=int)


def _traced_value(variable: Any, coordinates: Coordinates, sampler: AncestralSampler) -> View:
    value = coordinates.trace(variable)
    if "complex" in variable.type.dtype:
        raise Untraceable("it is not a real number")
    if not isinstance(value, Ragged):
        return view(value)
    draws, _ = sampler.joint(_PRIOR_DRAWS, np.random.default_rng(0), loops=False)
    shapes = TapeFunction(view(coordinates.trace(variable.shape)).flat, coordinates.size)(draws).T
    distinct_shapes = np.unique(shapes[np.isfinite(shapes).all(axis=1)], axis=0).astype(int)
    if len(distinct_shapes) != 1:
        raise Untraceable("its shape depends on the value of a variable")
    return value.with_shape(tuple(distinct_shapes[0]), read)


def dims_of(model: pm.Model, name: str) -> tuple[str, ...]:
    """Returns the names of a variable's axes, if the model gives any."""
    return tuple(map(str, model.named_vars_to_dims.get(name) or ()))


def axes_of(model: pm.Model, name: str, shape: Sequence[int]) -> tuple[tuple[str, ...], ...]:
    """Returns the labels along each of a variable's axes: the model's coords if they are distinct, or else numbers."""
    dims = model.named_vars_to_dims.get(name) or ()
    axes = []
    for axis, length in enumerate(shape):
        coords = model.coords.get(dims[axis]) if len(dims) == len(shape) else None
        labels = tuple(map(str, coords or ()))
        if not len(set(labels)) == len(labels) == length:
            labels = tuple(map(str, range(length)))
        axes.append(labels)
    return tuple(axes)
