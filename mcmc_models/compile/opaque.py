"""Wraps a density that is already a function in a PyMC model, so that PyMC's own methods can run on it."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from conjcheck.mcmc_models.tensors import Tensor, with_our_settings

# position -> (log density, gradient)
type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]


class _DensityOp(Op):
    """Calls the function. Its outputs are the log density and the gradient."""

    def __init__(self, density: Density) -> None:
        self._density = density

    def make_node(self, position: Tensor) -> Apply:
        return Apply(self, [position], [pt.dscalar(), position.type()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        logp, gradient = self._density(np.ascontiguousarray(inputs[0]))
        outputs[0][0] = np.array(logp)
        outputs[1][0] = gradient

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        _, gradient = outputs
        return [cotangents[0] * gradient]


@with_our_settings
def opaque_model(shapes: Sequence[tuple[int, ...]], density: Density, start: np.ndarray) -> pm.Model:
    """Returns a model with a free variable of each shape. End to end they are the position, which begins at `start`."""
    ends = np.cumsum([prod(shape) for shape in shapes])
    initial_values = np.split(start, ends[:-1])
    with pm.Model(model=None) as model:
        blocks = []
        for number, (shape, initial) in enumerate(zip(shapes, initial_values, strict=True)):
            blocks.append(pm.Flat(f"block {number}", shape=shape, initval=initial.reshape(shape)).ravel())
        logp, _ = _DensityOp(density)(pt.concatenate(blocks))
        pm.Potential("density", logp)
    return model
