"""For a model in other parameters than the reference's: inverts the map between the two, and finds its Jacobian.

Only the map from the sampler's coordinates to the reference's parameters is known, so both are done numerically.
Positions are shaped (point, coordinate).
"""

import numpy as np
from scipy.special import logit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, Support, flatten
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.differences import log_volume, numerical_jacobian, spread_of

# A position has reached its point if it is within this many posterior sds.
_NEAR = 1e-3
_MOST_ITERATIONS = 60
# The shares of a full Gauss–Newton step that are tried. The first is no step at all.
_DAMPINGS = np.append(0, 0.5 ** np.arange(12))
# Most changes of parameter are nearly linear after these links.
_LINKS = {Support.POSITIVE: np.log, Support.UNIT: logit, Support.SIMPLEX: np.log}


def _linked(pairing: Pairing, points: Params) -> Array:
    """Values of the reference's parameters on the scale of their links, shaped (point, entry)."""
    variables = pairing.reference.variables
    linked = {}
    for variable in variables:
        link = _LINKS.get(variable.support, np.asarray)
        linked[variable.name] = link(points[variable.name])
    return np.column_stack(list(flatten(variables, linked).values()))


def find_positions(pairing: Pairing, points: Params) -> Array:
    """The model's position for each of the reference's points, by damped Gauss–Newton steps. NaN where none is near."""
    target = pairing.target
    with np.errstate(all="ignore"):
        goals = _linked(pairing, points)
        spread = spread_of(goals[np.isfinite(goals).all(axis=1)])

        def residuals_at(positions: Array) -> Array:
            """In posterior sds: (..., point, coordinate) -> (..., point, entry)."""
            reached = _linked(pairing, pairing.points(positions.reshape(-1, target.dim)))
            return (reached.reshape(*positions.shape[:-1], -1) - goals) / spread

        positions = np.tile(target.centre, (len(goals), 1))
        every_point = np.arange(len(goals))
        for _ in range(_MOST_ITERATIONS):
            residuals = residuals_at(positions)
            # Shaped (coordinate that is moved, point, coordinate).
            nudges = np.eye(target.dim)[:, None] * (1e-4 * np.diag(target.axes) + 1e-10 * np.abs(positions))
            changes = np.moveaxis(residuals_at(positions + nudges) - residuals, 0, -1)
            inverses = np.linalg.pinv(np.nan_to_num(changes, posinf=0, neginf=0))
            steps_in_nudges = (inverses @ np.nan_to_num(residuals)[..., None])[..., 0]
            candidates = positions - _DAMPINGS[:, None, None] * steps_in_nudges * nudges.sum(axis=0)
            distances = np.nan_to_num(np.linalg.norm(residuals_at(candidates), axis=-1), nan=np.inf, posinf=np.inf)
            best = distances.argmin(axis=0)
            positions = candidates[best, every_point]
            remaining = distances[best, every_point]
            is_stuck = best == 0
            if (is_stuck | (remaining < _NEAR**2)).all():
                break
    return np.where(remaining[:, None] < _NEAR, positions, np.nan)


def log_jacobian_to_reference(pairing: Pairing, positions: Array) -> tuple[Array, Array]:
    """At each position, the log Jacobian of the map to the reference's free entries, and its error."""

    def to_free_entries(moved: Array) -> Array:
        entries = flatten(pairing.reference.variables, pairing.points(moved))
        return np.column_stack([entries[name] for name in pairing.free_entries])

    spread = spread_of(positions)
    with np.errstate(all="ignore"):
        by_point = [log_volume(numerical_jacobian(to_free_entries, position, spread)) for position in positions]
    log_volumes, errors = np.array(by_point).T
    return log_volumes, errors
