"""A model in other parameters than the reference's: where its coordinates reach ours, and how they stretch."""

import numpy as np
from scipy.special import logit

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, Support, flatten
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.differences import log_volume, slopes, spread_of

_NEAR = 1e-3  # posterior sds
_SHARES = 0.5 ** np.arange(12)
# Most changes of parameter are nearly straight after these.
_LINKS = {Support.POSITIVE: np.log, Support.UNIT: logit, Support.SIMPLEX: np.log}


def _linked(pairing: Pairing, params: Params) -> Array:
    variables = pairing.reference.variables
    values = {v.name: _LINKS.get(v.support, np.asarray)(params[v.name]) for v in variables}
    return np.column_stack(list(flatten(variables, values).values()))


def reach(pairing: Pairing, points: Params) -> Array:
    """The model's positions for these points of ours, by damped Gauss–Newton steps. NaN where none was found."""
    target = pairing.target
    with np.errstate(all="ignore"):
        goals = _linked(pairing, points)
        spread = spread_of(goals[np.isfinite(goals).all(axis=1)])

        def misses(positions: Array) -> Array:
            found = _linked(pairing, pairing.points(positions.reshape(-1, target.dim)))
            return (found.reshape(*positions.shape[:-1], -1) - goals) / spread

        positions, each = np.tile(target.centre, (len(goals), 1)), np.arange(len(goals))
        for _ in range(60):
            miss = misses(positions)
            steps = np.eye(target.dim)[:, None] * (1e-4 * np.diag(target.axes) + 1e-10 * np.abs(positions))
            change = np.moveaxis(misses(positions + steps) - miss, 0, -1)
            newton = np.linalg.pinv(np.nan_to_num(change, posinf=0, neginf=0)) @ np.nan_to_num(miss)[..., None]
            tried = positions - np.append(0, _SHARES)[:, None, None] * newton[..., 0] * steps.sum(axis=0)
            sizes = np.nan_to_num(np.linalg.norm(misses(tried), axis=-1), nan=np.inf, posinf=np.inf)
            best = sizes.argmin(axis=0)
            positions, left = tried[best, each], sizes[best, each]
            if ((best == 0) | (left < _NEAR**2)).all():
                break
    return np.where(left[:, None] < _NEAR, positions, np.nan)


def log_stretch(pairing: Pairing, positions: Array) -> tuple[Array, Array]:
    """The log Jacobian of the map from the sampler's coordinates to our parameters, and its error."""

    def ours(moved: Array) -> Array:
        entries = flatten(pairing.reference.variables, pairing.points(moved))
        return np.column_stack([entries[name] for name in pairing.free_entries])

    spread = spread_of(positions)
    with np.errstate(all="ignore"):
        volumes, errors = np.array([log_volume(slopes(ours, position, spread)) for position in positions]).T
    return volumes, errors
