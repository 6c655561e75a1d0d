"""Checks that each derived variable among the draws is what the model computes from the free ones in the same draw."""

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.density import ModelDensity
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.checks.draws.scores import Precision
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Verdict

# The random draws that are recomputed, besides the extreme ones.
_RANDOM_DRAWS = 500
# A value is wrong if it is off by this share of the entry's sd, plus so many times what rounding could move it by.
_SHARE_OF_SD = 0.01
_TIMES_ROUNDING = 100
# This share of the values may be wrong, since rounding may tip a few draws over a threshold.
_TOLERATED_SHARE = 0.02


def check_derived(model: ModelDensity, drawn: Drawn, positions: Array, rng: np.random.Generator) -> list[Check]:
    """Returns a failed check for the first derived variable that is wrong, and otherwise none.

    `positions` are the draws in the model's coordinates, shaped (coordinate, draw).
    """
    draw_count = positions.shape[1]
    # By derived variable, shaped (draw, entry).
    given = {}
    for variable in model.variables:
        if variable.name in drawn.values and variable.name not in model.free_names:
            given[variable.name] = drawn.values[variable.name].reshape(draw_count, -1)
    candidates = [rng.permutation(draw_count)[:_RANDOM_DRAWS]]
    for values in given.values():
        # A single wild value is among the extremes.
        candidates += [values.argmin(axis=0), values.argmax(axis=0)]
    chosen = np.unique(np.concatenate(candidates))

    points = positions[:, chosen]
    step = Precision.of(drawn.values).step
    is_continuous = points != np.round(points)
    nudged = points + is_continuous * step * (1 + np.abs(points)) * rng.standard_normal(points.shape)
    for quantity, variable in zip(model.problem.quantities, model.variables, strict=True):
        if variable.name not in given:
            continue
        fault = _find_fault(given[variable.name][chosen].T, quantity.value(points), quantity.value(nudged), step)
        if fault is not None:
            entry, detail = fault
            name = list(variable.entries)[entry]
            check = Check(
                kind="diagnostic", quantity=name, statistic="derived", outcome=Verdict.DISAGREE, detail=detail
            )
            return [check]
    return []


def _find_fault(given: Array, computed: Array, nudged: Array, step: float) -> tuple[int, str] | None:
    """The index of an entry whose `given` values are not the `computed` ones, and a clause that says so.

    The arrays are shaped (entry, draw). `nudged` was computed from draws that were moved by their rounding `step`.
    """
    rounding_of_inputs = np.median(np.abs(nudged - computed), axis=1, keepdims=True)
    rounding = rounding_of_inputs + max(step, 1e-8) * np.abs(computed)
    allowed = _SHARE_OF_SD * computed.std(axis=1, keepdims=True) + _TIMES_ROUNDING * rounding
    errors = np.abs(given - computed)
    wrong_shares = (errors > allowed).mean(axis=1)
    if wrong_shares.max(initial=0) > _TOLERATED_SHARE:
        detail = f"{wrong_shares.max():.0%} of them are not what the model computes from the other draws"
        return int(wrong_shares.argmax()), detail
    ranges = np.ptp(computed, axis=1, keepdims=True)
    has_wild_value = ((errors > allowed + 2 * ranges) & (ranges > 0)).any(axis=1)
    if has_wild_value.any():
        return int(has_wild_value.argmax()), "at least one is far from what the model computes from the other draws"
    return None
