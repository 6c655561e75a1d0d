"""The coordinates of a careful run."""

from typing import NamedTuple

import numpy as np

from conjcheck.mcmc_models.target import Target


class Warp(NamedTuple):
    """Whitening mends collinearity. The sinh draws in tails that run for thousands of units, as Gamma(0.001)'s does."""

    centre: np.ndarray
    axes: np.ndarray

    def position(self, free: np.ndarray) -> np.ndarray:
        return self.centre + 2 * np.sinh(free / 2) @ self.axes.T


def value_and_grad(target: Target, warp: Warp | None, free: np.ndarray) -> tuple[float, np.ndarray]:
    """What the sampler sees."""
    if warp is None:
        return target.value_and_grad(free)
    with np.errstate(all="ignore"):
        logp, slope = target.value_and_grad(warp.position(free))
        stretch = np.cosh(free / 2)
        return logp + np.log(stretch).sum(), slope @ warp.axes * stretch + np.tanh(free / 2) / 2
