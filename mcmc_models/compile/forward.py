"""Random draws of an observed variable, given draws of its parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conjcheck.mcmc_models.compile.program import function_of, generators_in
from conjcheck.mcmc_models.tensors import Tensor


class ForwardSampler:
    """Draws the random graph `output`. A call takes the values of `inputs` and then of `data`, and a generator."""

    def __init__(self, inputs: list[Tensor], data: Sequence[Tensor], output: Tensor) -> None:
        self._generators = generators_in([output])
        self._function = function_of(inputs, [*data, *self._generators], [output])

    def __call__(self, arguments: Sequence[Any], rng: np.random.Generator) -> np.ndarray:
        with np.errstate(all="ignore"):
            (draw,) = self._function(*arguments, *rng.spawn(len(self._generators)))
            return np.asarray(draw, dtype=float)
