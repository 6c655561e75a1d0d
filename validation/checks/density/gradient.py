"""The gradient that the sampler is given, against finite differences of its log density."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.mcmc_models.target import Density, Target
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# In log density, over a stride that changes the density by about 1.
_TOLERANCE = 2e-4
_STEPS = 3.7 ** -np.arange(2.0, 9.0)
_LEAST_POINTS = 3
_WIDER = 1.3


def _stride(density: Density, position: Array, height: float, direction: Array) -> Array | None:
    for _ in range(40):
        if all(abs(density(position + sign * direction / 4)[0] - height) < 1 for sign in (1, -1)):
            return direction
        direction = direction / 4
    return None


def _miss(density: Density, position: Array, block: slice, towards: Array) -> float | None:
    """By how much the gradient misses the density's change along one variable. None where differences cannot tell.

    A wrong gradient misses by the same amount at every step. Rounding misses by more as the step shrinks, and a
    kink or a jump by nothing once the step is short of it.
    """
    height, slope = density(position)
    if not np.isfinite(slope[block]).all():
        return np.inf
    direction = np.zeros_like(position)
    direction[block] = (towards - position)[block]
    if not direction.any() or (stride := _stride(density, position, height, direction)) is None:
        return None
    misses = []
    for step in _STEPS:
        ends = position + step * stride, position - step * stride
        (above, slope_above), (below, slope_below) = map(density, ends)
        simpson = (slope_above + 4 * slope + slope_below)[block] @ (ends[0] - ends[1])[block] / 6
        misses.append((simpson - (above - below)) / (2 * step) if above != below or simpson == 0 else np.nan)
        if abs(misses[-1]) <= _TOLERANCE:
            return abs(misses[-1])
    steady = (window for window in (misses[:4], misses[1:5]) if np.ptp(window) < 0.2 * np.abs(window).min())
    return next((abs(window[-1]) for window in steady), None)


def _is_tame(target: Target, position: Array) -> bool:
    """Near the ends of the floats, a right formula for a gradient overflows."""
    values = np.concatenate([np.ravel(value) for value in target.constrain(position, target.free_names).values()])
    sizes = np.abs(values[values != 0])
    return bool(np.isfinite(target.value_and_grad(position)[0]) and ((sizes > 1e-50) & (sizes < 1e50)).all())


def check_gradient(target: Target, positions: Array) -> Check:
    check = Check(kind="density", quantity="gradient", statistic="finite differences", outcome="skipped")
    if not target.has_gradient or target.discrete_names == target.free_names:
        check.detail = "the model has no gradient"
        return check
    density, positions = target.density(jacobian=True), positions[[_is_tame(target, x) for x in positions]]
    pairs, unresolved, worst = list(zip(positions, np.roll(positions, 1, axis=0), strict=True)), [], 0.0
    for name, block in target.blocks.items():
        if name in target.discrete_names or block.stop == block.start:
            continue
        with np.errstate(all="ignore"):
            misses = sorted(miss for x, other in pairs if (miss := _miss(density, x, block, other)) is not None)
        # One point may lie right on a kink.
        if len(misses) > 1 and misses[-2] > _TOLERANCE:
            problem = "is not finite" if np.isinf(misses[-2]) else "does not match the slope of its log density"
            check.outcome, check.detail = Verdict.DISAGREE, f"the model's gradient for {name} {problem}"
            check.value, check.tolerance = misses[-2] if np.isfinite(misses[-2]) else None, _TOLERANCE
            return check
        if len(misses) >= _LEAST_POINTS:
            worst = max(worst, misses[-2])
        else:
            unresolved.append(name)
    if unresolved:
        check.detail = f"floats cannot resolve the slope along {', '.join(unresolved)}"
    else:
        check.outcome, check.value, check.tolerance = Verdict.AGREE, worst, _TOLERANCE
    return check


def check_finite_gradient(target: Target, positions: Array, *, in_jax: bool) -> list[Check]:
    """A failed check, if any. A gradient that fails on a small part of the posterior takes many positions to find."""
    positions = positions[np.isfinite(positions).all(axis=1)]
    with np.errstate(all="ignore"):
        is_broken = ~np.isfinite(target.gradients(positions, in_jax=in_jax))
    for name, block in target.blocks.items():
        broken = positions[is_broken[:, block].any(axis=1)]
        count = sum(_is_tame(target, position) for position in broken)
        if count and name not in target.discrete_names:
            detail = f"the model's gradient for {name} is not finite at {count:,} of {len(positions):,} likely points"
            check = Check(kind="density", quantity="gradient", statistic="finite differences", outcome=Verdict.DISAGREE)
            return [check.model_copy(update={"detail": detail})]
    return []


def around(target: Target, positions: Array) -> Array:
    """Points beyond some draws, but no lower than the lowest: a sampler avoids those where its gradient fails."""
    centre = positions.mean(axis=0)
    is_continuous = np.ones(target.dim, dtype=bool)
    for name in target.discrete_names:
        is_continuous[target.blocks[name]] = False
    beyond = np.where(is_continuous, centre + _WIDER * (positions - centre), positions)
    lowest = min(target.value_and_grad(position)[0] for position in positions)
    return beyond[[target.value_and_grad(position)[0] >= lowest for position in beyond]]
