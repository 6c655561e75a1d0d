"""Checks the log Jacobian that each transform states against finite differences of the transform itself.

The two may differ by a constant, which no sampler can feel.
"""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.checks.density.differences import (
    LOOSEST_TOLERANCE,
    MOST_COORDINATES,
    Departure,
    NumericalJacobian,
    leading_rows,
    log_volume,
    numerical_jacobian,
    spread_of,
    worst_departure,
)
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# A transform is judged only if floats resolve it at this many points.
_LEAST_POINTS = 3
# A variable with more coordinates is differenced at only a few points, to save time.
_MANY_COORDINATES = 30


def check_jacobian(target: SamplerTarget, positions: Array) -> Check:
    """Checks every transform at `positions`, shaped (point, coordinate), and reports the worst."""
    stated_by_point = [target.log_jacobians(position) for position in positions]
    departures = {}
    reasons_to_skip = []
    for name in stated_by_point[0]:
        block = target.blocks[name]
        if block.stop == block.start:
            continue
        if block.stop - block.start > MOST_COORDINATES:
            reasons_to_skip.append(f"{name} has over {MOST_COORDINATES} coordinates")
            continue
        stated = np.array([log_jacobians[name] for log_jacobians in stated_by_point])
        departure = _departure_of_variable(target, name, positions, stated)
        if departure is None:
            reasons_to_skip.append(f"floats cannot resolve the transform of {name}")
        else:
            departures[name] = departure

    check = Check(kind="density", quantity="Jacobian", statistic="finite differences", outcome="skipped")
    if reasons_to_skip:
        check.detail = "; ".join(reasons_to_skip)
    elif not departures:
        check.detail = "no variable has a transform"
    if not departures:
        return check

    name = max(departures, key=lambda name: departures[name].size / departures[name].allowed)
    size, allowed = departures[name]
    check.value = size if np.isfinite(size) else None
    check.tolerance = allowed
    if size > allowed:
        how_far = f"by {size:.2g} in log density" if np.isfinite(size) else "and not finite"
        check.outcome = Verdict.DISAGREE
        check.detail = f"the log Jacobian of the model's transform of {name} is wrong, {how_far}"
    elif not reasons_to_skip:
        check.outcome = Verdict.AGREE
    return check


def _departure_of_variable(target: SamplerTarget, name: str, positions: Array, stated: Array) -> Departure | None:
    """How far one variable's `stated` log Jacobians are from the numerical ones. None where floats cannot tell."""
    spread = spread_of(positions[:, target.blocks[name]])
    count = len(positions) if len(spread) <= _MANY_COORDINATES else _LEAST_POINTS + 1
    stated = stated[:count]
    jacobians = [_transform_jacobian(target, name, position, spread) for position in positions[:count]]
    if len(jacobians[0].matrix) == len(spread):
        return _departure(stated, jacobians)

    # There are more values than coordinates, so the density is usually stated over the first few values.
    rows = leading_rows(jacobians, spread)
    if rows is None:
        return None
    over_rows = _departure(stated, [NumericalJacobian(matrix[rows], error[rows]) for matrix, error in jacobians])
    if over_rows is None or over_rows.is_allowed:
        return over_rows
    # On a curved surface, such as a sphere, a density may be stated over its area instead.
    over_area = _departure(stated, jacobians)
    if over_area is not None and over_area.is_allowed:
        return over_area
    return over_rows


def _transform_jacobian(target: SamplerTarget, name: str, position: Array, spread: Array) -> NumericalJacobian:
    """The Jacobian of the map from one variable's coordinates to its values, with the other variables held fixed."""
    block = target.blocks[name]

    def to_values(coordinates: Array) -> Array:
        moved = np.tile(position, (len(coordinates), 1))
        moved[:, block] = coordinates
        return target.constrain(moved, [name])[name].reshape(len(moved), -1)

    return numerical_jacobian(to_values, position[block], spread)


def _departure(stated: Array, jacobians: list[NumericalJacobian]) -> Departure | None:
    """The worst departure among the points that floats resolve, or None if they are too few."""
    log_volumes, errors = np.array([log_volume(jacobian) for jacobian in jacobians]).T
    tolerance = 1e-6 + 10 * errors + 1e-12 * np.abs(log_volumes)
    is_resolved = tolerance < LOOSEST_TOLERANCE
    if is_resolved.sum() < _LEAST_POINTS:
        return None
    return worst_departure((stated - log_volumes)[is_resolved], tolerance[is_resolved])
