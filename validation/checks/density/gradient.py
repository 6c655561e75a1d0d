"""Checks the gradient that the sampler is given: that it is finite, and that it is the slope of the log density.

The gradient is integrated along a short segment by Simpson's rule, and must give the density's change between the
segment's ends. Positions are shaped (point, coordinate).
"""

from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.mcmc_models.target import Density, SamplerTarget
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Outcome, Verdict

# In log density, over a stride that changes the log density by about 1.
_TOLERANCE = 2e-4
# The half-lengths of the segments that are tried, in strides.
_STEPS = 3.7 ** -np.arange(2.0, 9.0)
# A stride is quartered at most so many times.
_MOST_SHORTENINGS = 40
# A variable's gradient passes only if floats resolve it at this many points.
_LEAST_POINTS = 3
# The factor by which `around` moves draws away from their mean.
_WIDER = 1.3


class GradientFault(NamedTuple):
    variable: str
    # What is wrong with its gradient, as "is not finite".
    problem: str
    # In log density.
    error: float | None = None

    @property
    def detail(self) -> str:
        return f"the gradient for {self.variable} {self.problem}"

    def as_check(self) -> Check:
        check = gradient_check(Verdict.DISAGREE, f"the model's gradient for {self.variable} {self.problem}")
        if self.error is None:
            return check
        return check.model_copy(update={"value": self.error, "tolerance": _TOLERANCE})


def gradient_check(outcome: Outcome, detail: str | None = None) -> Check:
    return Check(kind="density", quantity="gradient", statistic="finite differences", outcome=outcome, detail=detail)


def check_gradient(target: SamplerTarget, positions: Array) -> Check:
    """Holds each continuous variable's gradient to finite differences, along the way from each position to another."""
    if not target.has_gradient or target.discrete_names == target.free_names:
        return gradient_check("skipped", "the model has no gradient")
    errors = _errors_by_variable(target, positions)
    if fault := _first_fault(errors):
        return fault.as_check()
    unresolved = [name for name, of_variable in errors.items() if len(of_variable) < _LEAST_POINTS]
    if unresolved:
        return gradient_check("skipped", f"floats cannot resolve the slope along {', '.join(unresolved)}")
    worst = max((of_variable[-2] for of_variable in errors.values()), default=0.0)
    return gradient_check(Verdict.AGREE).model_copy(update={"value": worst, "tolerance": _TOLERANCE})


def wrong_slope(target: SamplerTarget, positions: Array) -> GradientFault | None:
    return _first_fault(_errors_by_variable(target, positions))


def _errors_by_variable(target: SamplerTarget, positions: Array) -> dict[str, list[float]]:
    density = target.density(jacobian=True)
    positions = positions[[_is_moderate(target, position) for position in positions]]
    errors = {}
    for name, block in target.blocks.items():
        if name not in target.discrete_names and block.stop > block.start:
            errors[name] = _sorted_errors(density, positions, block)
    return errors


def _first_fault(errors_by_variable: dict[str, list[float]]) -> GradientFault | None:
    for name, errors in errors_by_variable.items():
        # One point may lie right on a kink, so the second largest error decides.
        if len(errors) > 1 and np.isinf(errors[-2]):
            return GradientFault(name, "is not finite")
        if len(errors) > 1 and errors[-2] > _TOLERANCE:
            return GradientFault(name, "does not match the slope of its log density", errors[-2])
    return None


def non_finite_gradient(target: SamplerTarget, positions: Array, *, in_jax: bool) -> GradientFault | None:
    """A gradient that fails on a small part of the posterior takes many positions to find."""
    positions = positions[np.isfinite(positions).all(axis=1)]
    with np.errstate(all="ignore"):
        is_broken = ~np.isfinite(target.gradients(positions, in_jax=in_jax))
    for name, block in target.blocks.items():
        broken = positions[is_broken[:, block].any(axis=1)]
        count = sum(_is_moderate(target, position) for position in broken)
        if count and name not in target.discrete_names:
            return GradientFault(name, f"is not finite at {count:,} of {len(positions):,} likely points")
    return None


def around(target: SamplerTarget, positions: Array) -> Array:
    """Positions a little further out than some draws, but with no lower density than the lowest of them.

    The draws themselves would not do, since a sampler avoids the places where its gradient fails.
    """
    centre = positions.mean(axis=0)
    is_continuous = np.ones(target.dim, dtype=bool)
    for name in target.discrete_names:
        is_continuous[target.blocks[name]] = False
    widened = np.where(is_continuous, centre + _WIDER * (positions - centre), positions)
    lowest = min(target.value_and_grad(position)[0] for position in positions)
    return widened[[target.value_and_grad(position)[0] >= lowest for position in widened]]


def _is_moderate(target: SamplerTarget, position: Array) -> bool:
    """Whether the density is finite, and no value is near the ends of the floats, where a right gradient overflows."""
    values = np.concatenate([np.ravel(value) for value in target.constrain(position, target.free_names).values()])
    sizes = np.abs(values[values != 0])
    return bool(np.isfinite(target.value_and_grad(position)[0]) and ((sizes > 1e-50) & (sizes < 1e50)).all())


def _sorted_errors(density: Density, positions: Array, block: slice) -> list[float]:
    """The gradient's error in one variable's `block` of coordinates, at each position where it can be measured."""
    errors = []
    for position, neighbour in zip(positions, np.roll(positions, 1, axis=0), strict=True):
        with np.errstate(all="ignore"):
            error = _gradient_error(density, position, block, neighbour)
        if error is not None:
            errors.append(error)
    return sorted(errors)


def _gradient_error(density: Density, position: Array, block: slice, towards: Array) -> float | None:
    """By how much the gradient misses the density's change along one variable. None where differences cannot tell.

    A wrong gradient misses by the same amount at every step. Rounding misses by more as the step shrinks, and a
    kink or a jump by nothing once the step is short of it.
    """
    log_density, gradient = density(position)
    if not np.isfinite(gradient[block]).all():
        return np.inf
    direction = np.zeros_like(position)
    direction[block] = (towards - position)[block]
    if not direction.any():
        return None
    stride = _stride(density, position, log_density, direction)
    if stride is None:
        return None

    errors = []
    for step in _STEPS:
        forward = position + step * stride
        backward = position - step * stride
        forward_density, forward_gradient = density(forward)
        backward_density, backward_gradient = density(backward)
        by_simpson = (forward_gradient + 4 * gradient + backward_gradient)[block] @ (forward - backward)[block] / 6
        is_lost_to_rounding = forward_density == backward_density and by_simpson != 0
        error = np.nan if is_lost_to_rounding else (by_simpson - (forward_density - backward_density)) / (2 * step)
        if abs(error) <= _TOLERANCE:
            return abs(error)
        errors.append(error)
    for window in (errors[:4], errors[1:5]):
        is_steady = np.ptp(window) < 0.2 * np.abs(window).min()
        if is_steady:
            return abs(window[-1])
    return None


def _stride(density: Density, position: Array, log_density: float, direction: Array) -> Array | None:
    """The direction, shortened until a quarter of it either way changes the log density by less than 1."""
    for _ in range(_MOST_SHORTENINGS):
        if all(abs(density(position + sign * direction / 4)[0] - log_density) < 1 for sign in (1, -1)):
            return direction
        direction = direction / 4
    return None
