"""A density that is already a function, as a PyMC model, so that PyMC's own methods can run on it."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]


class _Evaluated(Op):
    def __init__(self, density: Density) -> None:
        self._density = density

    def make_node(self, position: Tensor) -> Apply:
        return Apply(self, [position], [pt.dscalar(), position.type()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        logp, gradient = self._density(np.ascontiguousarray(inputs[0]))
        outputs[0][0], outputs[1][0] = np.array(logp), gradient

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]


@with_our_settings
def opaque_model(shapes: Sequence[tuple[int, ...]], density: Density, start: np.ndarray) -> pm.Model:
    """The position is the variables of these shapes, end to end."""
    starts = np.split(start, np.cumsum([prod(shape) for shape in shapes])[:-1])
    with pm.Model(model=None) as model:
        pieces = [
            pm.Flat(f"block {i}", shape=shape, initval=starts[i].reshape(shape)).ravel()
            for i, shape in enumerate(shapes)
        ]
        pm.Potential("density", _Evaluated(density)(pt.concatenate(pieces))[0])
    return model
