"""A Deterministic among someone's draws must be what the model computes from the same draws."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.density import ModelDensity
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.scores import Precision
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

_LOOKED_AT = 500
# A value is wrong if it is off by this share of the entry's sd, and by far more than rounding could move it.
_SHARE_OF_SD, _TIMES_ROUNDING = 0.01, 100
# Rounding may tip a few draws over a threshold.
_TOLERATED = 0.02


def check_derived(model: ModelDensity, drawn: Drawn, positions: Array, rng: np.random.Generator) -> list[Check]:
    some, step = rng.permutation(positions.shape[1])[:_LOOKED_AT], Precision.of(drawn.values).step
    # A single wild value is among the extremes.
    given = [drawn.values[v.name] for v in model.variables if v.name in drawn.values and v.name not in model.free_names]
    columns = [values.reshape(positions.shape[1], -1) for values in given]
    extremes = [pick(column, axis=0) for column in columns for pick in (np.argmin, np.argmax)]
    some = np.unique(np.concatenate([some, *extremes]))
    points = positions[:, some]
    is_whole = points == np.round(points)
    nudged = points + ~is_whole * step * (1 + np.abs(points)) * rng.standard_normal(points.shape)
    for quantity, variable in zip(model.problem.quantities, model.variables, strict=True):
        if quantity.name in model.free_names or quantity.name not in drawn.values:
            continue
        ours, theirs = quantity.value(points), drawn.values[quantity.name].reshape(positions.shape[1], -1)[some].T
        rounding = np.median(np.abs(quantity.value(nudged) - ours), axis=1, keepdims=True) + max(step, 1e-8) * np.abs(
            ours
        )
        allowed = _SHARE_OF_SD * ours.std(axis=1, keepdims=True) + _TIMES_ROUNDING * rounding
        misses = np.abs(theirs - ours)
        shares = (misses > allowed).mean(axis=1)
        spans = np.ptp(ours, axis=1, keepdims=True)
        is_wild = ((misses > allowed + 2 * spans) & (spans > 0)).any(axis=1)
        if shares.max(initial=0) > _TOLERATED:
            entry = shares.argmax()
            detail = f"{shares.max():.0%} of them are not what the model computes from the other draws"
        elif is_wild.any():
            entry = is_wild.argmax()
            detail = "at least one is far from what the model computes from the other draws"
        else:
            continue
        name = list(variable.entries)[entry]
        return [Check(kind="diagnostic", quantity=name, statistic="derived", outcome=Verdict.DISAGREE, detail=detail)]
    return []
