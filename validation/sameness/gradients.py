"""Checks a model's gradient where its density was compared. Equal densities may have a NaN gradient on one side."""

from typing import NoReturn

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.constrained_target import ConstrainedTarget
from conjcheck.validation.checks.density.gradient import GradientFault, non_finite_gradient, wrong_slope
from conjcheck.validation.sameness.side import Side

# The positions at which the gradient is held to finite differences.
_DIFFERENCED_POINTS = 4


def gradient_faults(side: Side, positions: Array) -> list[GradientFault]:
    """At most one. A quick look comes first, and the model's own compiled form confirms it."""
    if not side.has_gradient:
        return []
    positions = positions[:, np.isfinite(side.log_density(positions))]
    model = side.model
    if model.may_lack_gradient(positions):
        target = model.target()
        if fault := non_finite_gradient(target, _in_target(side, positions), in_jax=False):
            return [fault]
    # A solver's gradient is only as good as its tolerance.
    if model.has_inner_solver or side.is_discrete.any():
        return []

    def evaluate(position: Array) -> tuple[float, Array]:
        values, gradients = side.value_and_gradient(position[:, None])
        return float(values[0]), gradients[:, 0]

    few = positions[:, np.linspace(0, positions.shape[1] - 1, _DIFFERENCED_POINTS).astype(int)]
    if wrong_slope(ConstrainedTarget(side.density, evaluate, _not_in_jax), few.T) is None:
        return []
    fault = wrong_slope(model.target(), _in_target(side, few))
    return [fault] if fault else []


def _in_target(side: Side, positions: Array) -> Array:
    """A sampler's coordinates need not be the density's. They are shaped (point, coordinate)."""
    return side.model.target().unconstrain(side.density.free_values(positions))


def _not_in_jax() -> NoReturn:
    raise NotImplementedError
