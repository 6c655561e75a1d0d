"""The free variables and Deterministics of a model, as functions of its coordinates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from conjcheck.mcmc_models.compile.ancestral import AncestralSampler
from conjcheck.mcmc_models.compile.coordinates import Coordinates
from conjcheck.mcmc_models.compile.tape.function import Function
from conjcheck.mcmc_models.compile.tape.nodes import Array, Node, Untraceable, join, take
from conjcheck.mcmc_models.compile.tape.ragged import Ragged
from conjcheck.mcmc_models.compile.tape.terms import Step, peeled
from conjcheck.mcmc_models.compile.tape.tracing import read
from conjcheck.mcmc_models.compile.tape.views import View, view

# At which a shape that may depend on a variable is seen not to.
_PRIOR_DRAWS = 100


class Quantity(NamedTuple):
    """A free variable or a Deterministic. Entry k is `steps[k]` applied to element `elements[k]` of `inner`."""

    name: str
    axes: tuple[tuple[str, ...], ...]
    discrete: bool
    value: Function
    inner: Function
    elements: Array
    steps: list[tuple[Step, ...]]
    dims: tuple[str, ...] = ()


def quantity(variable: Any, coordinates: Coordinates, sampler: AncestralSampler) -> Quantity:
    value = _value(variable, coordinates, sampler)
    function = Function(value.flat, coordinates.size)
    function(coordinates.start[:, None])
    distinct, back = np.unique(value.at.ravel(), return_inverse=True)
    cores = [peeled(value.node, int(at)) for at in distinct]
    wanted: dict[Node, dict[int, None]] = {}
    for node, at, _ in cores:
        wanted.setdefault(node, {})[at] = None
    place = {key: k for k, key in enumerate((node, at) for node, ats in wanted.items() for at in ats)}
    inner = Function(join([take(node, np.array(list(ats))) for node, ats in wanted.items()]), coordinates.size)
    elements = np.array([place[node, at] for node, at, _ in cores], dtype=int)[back]
    discrete = not variable.type.dtype.startswith("float")
    axes = axes_of(coordinates.model, variable.name, value.shape)
    dims = dims_of(coordinates.model, variable.name)
    return Quantity(variable.name, axes, discrete, function, inner, elements, [cores[k][2] for k in back], dims)


def _value(variable: Any, coordinates: Coordinates, sampler: AncestralSampler) -> View:
    value = coordinates.trace(variable)
    if "complex" in variable.type.dtype:
        raise Untraceable("it is not a real number")
    if not isinstance(value, Ragged):
        return view(value)
    draws, _ = sampler.joint(_PRIOR_DRAWS, np.random.default_rng(0), loops=False)
    shapes = Function(view(coordinates.trace(variable.shape)).flat, coordinates.size)(draws).T
    shapes = np.unique(shapes[np.isfinite(shapes).all(axis=1)], axis=0).astype(int)
    if len(shapes) != 1:
        raise Untraceable("its shape depends on the value of a variable")
    return value.fixed(tuple(shapes[0]), read)


def dims_of(model: pm.Model, name: str) -> tuple[str, ...]:
    return tuple(map(str, model.named_vars_to_dims.get(name) or ()))


def axes_of(model: pm.Model, name: str, shape: Sequence[int]) -> tuple[tuple[str, ...], ...]:
    dims = model.named_vars_to_dims.get(name) or ()
    axes = []
    for axis, length in enumerate(shape):
        coords = model.coords.get(dims[axis]) if len(dims) == len(shape) else None
        labels = tuple(map(str, coords or ()))
        axes.append(labels if len(set(labels)) == len(labels) == length else tuple(map(str, range(length))))
    return tuple(axes)
