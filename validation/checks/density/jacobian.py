"""The log Jacobian that each transform states, against finite differences of the transform itself."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.checks.density.differences import (
    LOOSEST,
    MOST_COORDINATES,
    Slopes,
    leading_rows,
    log_volume,
    slopes,
    spread_of,
    worst_departure,
)
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

_LEAST_POINTS = 3


def _slopes_of(target: Target, name: str, position: Array, spread: Array) -> Slopes:
    block = target.blocks[name]

    def backward(coordinates: Array) -> Array:
        moved = np.tile(position, (len(coordinates), 1))
        moved[:, block] = coordinates
        return target.constrain(moved, [name])[name].reshape(len(moved), -1)

    return slopes(backward, position[block], spread)


def _departure(stated: Array, found: list[Slopes]) -> tuple[float, float] | None:
    volumes, errors = np.array([log_volume(one) for one in found]).T
    tolerance = 1e-6 + 10 * errors + 1e-12 * np.abs(volumes)
    kept = tolerance < LOOSEST
    return worst_departure((stated - volumes)[kept], tolerance[kept]) if kept.sum() >= _LEAST_POINTS else None


def _of_variable(target: Target, name: str, positions: Array, stated: Array) -> tuple[float, float] | None:
    """The departure from a constant, which no sampler can feel, and its tolerance. None where floats cannot tell."""
    spread = spread_of(positions[:, target.blocks[name]])
    count = len(positions) if len(spread) <= 30 else _LEAST_POINTS + 1
    found, stated = [_slopes_of(target, name, position, spread) for position in positions[:count]], stated[:count]
    if len(found[0].matrix) == len(spread):
        return _departure(stated, found)
    if (rows := leading_rows(found, spread)) is None:
        return None
    over_rows = _departure(stated, [Slopes(one.matrix[rows], one.error[rows]) for one in found])
    if over_rows is None or over_rows[0] <= over_rows[1]:
        return over_rows
    # On a curved surface, such as a sphere, a density may be stated over its area instead.
    over_area = _departure(stated, found)
    return over_area if over_area and over_area[0] <= over_area[1] else over_rows


def check_jacobian(target: Target, positions: Array) -> Check:
    check = Check(kind="density", quantity="Jacobian", statistic="finite differences", outcome="skipped")
    stated = [target.log_jacobians(position) for position in positions]
    measured, passed_over = [], []
    for name in stated[0]:
        block = target.blocks[name]
        if block.stop - block.start > MOST_COORDINATES:
            passed_over.append(f"{name} has over {MOST_COORDINATES} coordinates")
        elif block.stop == block.start:
            continue
        elif found := _of_variable(target, name, positions, np.array([terms[name] for terms in stated])):
            measured.append((name, *found))
        else:
            passed_over.append(f"floats cannot resolve the transform of {name}")
    check.detail = "; ".join(passed_over) or (None if measured else "no variable has a transform")
    if not measured:
        return check
    name, departure, allowed = max(measured, key=lambda found: found[1] / found[2])
    check.value, check.tolerance = departure if np.isfinite(departure) else None, allowed
    if departure > allowed:
        size = f"by {departure:.2g} in log density" if np.isfinite(departure) else "and not finite"
        check.outcome, check.detail = (
            Verdict.DISAGREE,
            f"the log Jacobian of the model's transform of {name} is wrong, {size}",
        )
    elif not passed_over:
        check.outcome = Verdict.AGREE
    return check
