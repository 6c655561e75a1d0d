"""The coordinates in which a careful run of nutpie moves."""

from typing import NamedTuple

import numpy as np

from conjcheck.mcmc_models.target import SamplerTarget


class SinhWhitening(NamedTuple):
    """The map from a sampler's `free` coordinates to a target's position: centre + axes @ (2 sinh(free / 2)).

    Whitening mends collinearity. The sinh draws in tails that run for thousands of units, as Gamma(0.001)'s does.
    """

    centre: np.ndarray
    axes: np.ndarray

    def position(self, free: np.ndarray) -> np.ndarray:
        """Maps coordinates shaped (..., dim) to positions."""
        return self.centre + 2 * np.sinh(free / 2) @ self.axes.T


def value_and_grad(target: SamplerTarget, warp: SinhWhitening | None, free: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the log density of the sampler's coordinates, up to a constant, and its gradient."""
    if warp is None:
        return target.value_and_grad(free)
    with np.errstate(all="ignore"):
        logp, gradient = target.value_and_grad(warp.position(free))
        stretch = np.cosh(free / 2)
        log_jacobian = np.log(stretch).sum()
        log_jacobian_gradient = np.tanh(free / 2) / 2
        return logp + log_jacobian, gradient @ warp.axes * stretch + log_jacobian_gradient
