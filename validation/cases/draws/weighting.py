"""Applies importance weights and repeat counts to draws.

They are used only where the user states them, since a column of any name may hold a quantity of the model.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, unknown
from conjcheck.validation.cases.draws.arrays import as_array
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.limits import require_within
from conjcheck.validation.options import Drawing

# R's posterior package reserves this name for log weights, so a column of that name counts as stated.
R_LOG_WEIGHT = ".log_weight"
# Names that samplers give to weights and counts. An unused column with one of them gets a note.
_USUAL_NAMES = ("weight", "weights", "log_weight", "log_weights", "logwt", "logw", "count", "counts", "repeats")
# A weight whose log is this far below the largest is close to underflow, and counts as none.
_NEGLIGIBLE_LOG_RATIO = 700
_THINNING_NOTE = "The chains differ in length, so the longer ones were thinned evenly to that of the shortest."
HOW_TO_NAME_WEIGHTS = "name it with weights=, log_weights= or repeats=, or the flag of that name"


def apply_weights(drawn: Drawn, available: Mapping[str, Any], drawing: Drawing) -> Drawn:
    """Returns the draws with the weights that `drawing` states, or repeated by its counts.

    `drawing` holds either the values, or their name among the `available` arrays.
    """
    if drawing.log_weights is not None:
        log_weights = _value_of_each_draw("log_weights", drawing.log_weights, available, drawn.shape)
        drawn = _with_log_weights(drawn, log_weights)
    elif drawing.weights is not None:
        weights = _value_of_each_draw("weights", drawing.weights, available, drawn.shape)
        with np.errstate(all="ignore"):
            drawn = _with_log_weights(drawn, np.log(weights))
    elif R_LOG_WEIGHT in available:
        log_weights = _value_of_each_draw(R_LOG_WEIGHT, R_LOG_WEIGHT, available, drawn.shape)
        drawn = _with_note(_with_log_weights(drawn, log_weights), f"The draws were weighted by {R_LOG_WEIGHT!r}.")
    if drawing.repeats is not None:
        counts = _value_of_each_draw("repeats", drawing.repeats, available, drawn.shape)
        drawn = _repeated(drawn, counts)
    return drawn


def thinned(drawn: Drawn, length: int) -> Drawn:
    """Returns the draws with each chain thinned evenly to this length, and a note if that changes them."""
    if drawn.shape[1] == length:
        return drawn
    kept_draws = _evenly_spaced(drawn.shape[1], length)
    return _with_note(_indexed(drawn, slice(None), kept_draws), _THINNING_NOTE)


def is_weightless(log_weights: Array) -> Array:
    """Returns, in the same shape, whether each weight is as good as zero beside the largest."""
    return log_weights < log_weights.max() - _NEGLIGIBLE_LOG_RATIO


def like_weights(names: Iterable[str]) -> list[str]:
    """Returns those of the names that suggest weights."""
    return [name for name in names if name.casefold() in _USUAL_NAMES]


def note_on_unused_weights(name: str) -> str:
    return (
        f"Each draw was counted once, and {name!r} was not used. If it holds weights, log weights or repeat counts, "
        f"this verdict is void: {HOW_TO_NAME_WEIGHTS}."
    )


def _value_of_each_draw(option: str, stated: Any, available: Mapping[str, Any], shape: tuple[int, int]) -> Array:
    """Returns an option's values, shaped (chain, draw). `stated` is an array's name, or the values themselves."""
    if isinstance(stated, str):
        if stated not in available:
            raise InputError(f"{option}: {unknown('variable', stated, map(str, available))}")
        stated = available[stated]
    values = as_array(option, stated)
    flat_shape = (shape[0] * shape[1],)
    if values.shape not in (shape, flat_shape):
        raise InputError(f"{option}: there must be one weight for each draw, shaped {shape}, not {values.shape}")
    return values.reshape(shape)


def _with_log_weights(drawn: Drawn, log_weights: Array) -> Drawn:
    """Returns the draws with these log weights, shaped (chain, draw).

    A draw of no weight may be anything, even NaN, so the heaviest draw is put in its place.
    """
    # NaN, which is the log of a negative weight, fails the first test too.
    if not (log_weights < np.inf).all() or not np.isfinite(log_weights).any():
        raise InputError("the weights must be finite, not negative, and not all zero")
    weightless = is_weightless(log_weights)
    heaviest = np.unravel_index(log_weights.argmax(), log_weights.shape)
    values = {}
    for name, array in drawn.values.items():
        entry_axes = tuple(range(2, array.ndim))
        values[name] = np.where(np.expand_dims(weightless, entry_axes), array[heaviest], array)
    return replace(drawn, values=values, log_weights=log_weights)


def _repeated(drawn: Drawn, counts: Array) -> Drawn:
    """Returns each draw as many times as a Metropolis chain stayed there. `counts` is shaped (chain, draw).

    A chain whose counts are all zero is left out, and the others are thinned to the length of the shortest.
    """
    are_whole_numbers = np.isfinite(counts).all() and (counts >= 0).all() and (counts % 1 == 0).all()
    if not are_whole_numbers or not counts.any():
        raise InputError("repeats must be whole numbers from 0, and not all zero. For importance weights, use weights")
    n_entries = sum(values[0, 0].size for values in drawn.values.values())
    require_within("draws in a run", counts.sum())
    require_within("sampled values", counts.sum() * n_entries)

    chains = np.flatnonzero(counts.any(axis=1))
    # For each of those chains, the draw at which it was in each step.
    paths = [np.repeat(np.arange(counts.shape[1]), counts[chain].astype(int)) for chain in chains]
    shortest = min(map(len, paths))
    kept_draws = np.array([path[_evenly_spaced(len(path), shortest)] for path in paths])
    repeated = _indexed(drawn, chains[:, None], kept_draws)
    if shortest < max(map(len, paths)):
        return _with_note(repeated, _THINNING_NOTE)
    return repeated


def _evenly_spaced(length: int, n_kept: int) -> Array:
    """Returns `n_kept` positions spread over a chain of this length."""
    return np.arange(n_kept) * length // n_kept


def _indexed(drawn: Drawn, chains: Array | slice, draws: Array) -> Drawn:
    """Returns every variable, and any weights, at `[chains, draws]`."""
    values = {name: array[chains, draws] for name, array in drawn.values.items()}
    log_weights = None if drawn.log_weights is None else drawn.log_weights[chains, draws]
    return replace(drawn, values=values, log_weights=log_weights)


def _with_note(drawn: Drawn, note: str) -> Drawn:
    return replace(drawn, notes=[*drawn.notes, note])
